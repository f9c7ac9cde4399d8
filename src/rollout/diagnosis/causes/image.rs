//! `image-pull`.

use super::{Cause, CauseCode, Severity, patience, touches};
use crate::rollout::Name;
use crate::rollout::diagnosis::pending::Group;
use crate::rollout::diagnosis::rule::PodRule;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::model::change::Feed;
use crate::rollout::model::difference::Difference;
use crate::rollout::model::pod::{ContainerStatus, is_rate_limit};

const CHECK_NAME_AND_LOGIN: &str = "Check the repository's name, then imagePullSecrets.";
const CHECK_LOGIN: &str = "Check imagePullSecrets, and that their login has not expired.";

/// Words that runtimes and registries use, what they mean, and what to do. The first that matches wins.
const FAULTS: &[(&[&str], &str, &str)] = &[
    (
        &["invalid reference format", "couldn't parse image"],
        "that is not a valid image name",
        "Correct the image's name.",
    ),
    (
        &["pull policy of never"],
        "it is not on the node, and imagePullPolicy is Never",
        "Load it onto the node, or change the policy.",
    ),
    (
        &["no match for platform", "no matching manifest", "no image found in"],
        "it was not built for the node's platform",
        "Build it for the node's architecture.",
    ),
    (&["no space left"], "the node's disk is full", "Free disk space on the node."),
    (
        &["x509:", "tls:", "http response to https"],
        "TLS to the registry fails",
        "Check the registry's certificate, and that the node trusts it.",
    ),
    (
        &["may require authorization", "may require 'docker login'"],
        "the repository does not exist, or needs a login",
        CHECK_NAME_AND_LOGIN,
    ),
    (
        &["unauthorized", "403 forbidden", "denied", "authentication required", "no basic auth", "failed to authorize"],
        "the registry refuses access",
        CHECK_LOGIN,
    ),
    (
        &[
            "dial tcp",
            "no such host",
            "i/o timeout",
            "deadline exceeded",
            "connection reset",
            "service unavailable",
            "bad gateway",
        ],
        "the node cannot reach the registry",
        "Check the registry's name, and that it is up and reachable from the node.",
    ),
    (
        &["not found", "manifest unknown", "name unknown"],
        "the registry has no such image or tag",
        "Correct the tag, or push the image.",
    ),
];

/// The name and image of the volume that a container's error is about. The kubelet reports a volume's failed pull on
/// each container that mounts it.
fn image_volume<'a>(context: &'a Context, status: &ContainerStatus, own_image: &str) -> Option<(&'a Name, &'a Name)> {
    let errors = [status.pull_error.as_deref(), status.waiting().map(|waiting| waiting.message.as_str())];
    let is_named = |image: &str| errors.iter().flatten().any(|error| error.contains(&format!("{image}\"")));
    let volumes = context.workload.template.spec.volumes.iter();
    let mut images = volumes.filter_map(|volume| Some((&volume.name, &volume.image.as_ref()?.reference)));
    images.find(|(_, image)| is_named(image) && *image != own_image)
}

pub struct ImagePull;

impl PodRule for ImagePull {
    fn needs(&self, _: &Context, group: &Group) -> Vec<Feed> {
        // Once the kubelet backs off, only an event still holds the registry's words.
        let unexplained = |status: &&ContainerStatus| status.pull_error.is_none() && status.waiting().is_some();
        group.status().filter(unexplained).map(|_| vec![Feed::Events]).unwrap_or_default()
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let pod = group.pods.first()?;
        let status = group.status()?;
        let waiting = status.waiting().filter(|_| status.cannot_pull())?;
        let own_image = &pod.admitted.containers.iter().find(|container| container.name == status.name)?.image;
        let volume = image_volume(context, status, own_image);
        let image = volume.map_or(own_image, |(_, image)| image);
        let of_volume = volume.map(|(name, _)| format!(" of the volume {name}")).unwrap_or_default();
        let events = context.tracker.events.of(&pod.uid);
        let event = events
            .iter()
            .find(|event| event.message.starts_with("Failed to pull image") && event.message.contains(image.as_str()));
        let error =
            status.pull_error.as_deref().or(event.map(|event| event.message.as_str())).unwrap_or(&waiting.message);
        // An image may be called anything, `denied` included.
        let words = error.replace(image.as_str(), "").to_lowercase();
        let fault = FAULTS.iter().find(|(marks, ..)| marks.iter().any(|mark| words.contains(mark)));
        let is_passing = is_rate_limit(&words);
        let (summary, fix) = match fault {
            _ if is_passing => (
                format!("The image {image}{of_volume} cannot be pulled yet: pulls are being rate-limited."),
                "Wait: the kubelet tries again. If it lasts, log in to the registry, or use a mirror.",
            ),
            Some((_, why, fix)) => (format!("The image {image}{of_volume} cannot be pulled: {why}."), *fix),
            None => (
                format!("The image {image}{of_volume} cannot be pulled."),
                "Check the image's name and tag, and imagePullSecrets.",
            ),
        };
        let secrets = context
            .tracker
            .events
            .latest(&pod.uid, "FailedToRetrieveImagePullSecret")
            .map(|event| event.message.clone());
        let command = matches!(fix, CHECK_NAME_AND_LOGIN | CHECK_LOGIN).then(|| {
            commands::kubectl(context, &["get", "secrets", "--field-selector", "type=kubernetes.io/dockerconfigjson"])
        });
        let cause =
            Cause { command, evidence: vec![error.into()], ..Cause::of(group, CauseCode::ImagePull, summary, fix) }
                .noting(secrets);
        let changed = |change: &Difference| match change {
            _ if volume.is_some() => touches(change, &["volumes", "imagePullSecrets"]),
            Difference::Image { container, .. } | Difference::ContainerAdded(container) => *container == status.name,
            _ => touches(change, &["imagePullSecrets", "imagePullPolicy", "serviceAccountName"]),
        };
        let severity = if is_passing { patience::of_slow_start(context, group) } else { Severity::Blocking };
        Some(cause.severity(severity).blaming(context, changed))
    }
}
