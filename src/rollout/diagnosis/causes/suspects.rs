//! For an app that ran and failed: what its own words point to, and what the template does not show.
//!
//! Words alone give a hint. They change the fix only beside a fact from the cluster.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use serde_json::json;

use super::{Cause, Severity, UndoHelps, old_pod_holds};
use crate::command::Command;
use crate::rollout::diagnosis::pending::Group;
use crate::rollout::diagnosis::{Context, commands, config, logs};
use crate::rollout::model::Config;
use crate::rollout::model::change::Feed;
use crate::rollout::model::difference::Difference;
use crate::rollout::model::spec::Role;
use crate::rollout::model::template::container_in;
use crate::text::{count, some_of};

pub enum Suspect {
    /// A sentence that only the log's words speak for.
    Hint(String),
    /// A probable reason that a fact bears out, and its fix.
    Found { reason: String, fix: String, command: Option<Command> },
}

impl Suspect {
    fn explaining(self, cause: Cause) -> Cause {
        match self {
            Self::Hint(hint) => Cause { summary: format!("{} {hint}", cause.summary), ..cause },
            Self::Found { reason, fix, command } => {
                Cause { summary: format!("{} {reason}", cause.summary), fix, ..cause }.with_command(command)
            }
        }
    }
}

/// The kubelet takes a minute or two to refresh a mounted file, and a probe some more to fail.
const EDIT_ARRIVES: TimeDelta = TimeDelta::minutes(5);
const PEERS: &[&str] = &["peers", "members"];
const DIALS: &[&str] = &["connect", "connecting", "connection", "dial", "refused", "unreachable"];
const TOO_FEW: &[&str] = &["waiting", "enough", "insufficient", "reach", "join", "discover"];

pub fn needs(context: &Context, said: &str) -> Vec<Feed> {
    old_pod_holds::needs(context, said)
}

/// `said` is what tells most in the container's log.
pub fn add(context: &Context, group: &Group, cause: Cause, said: &str) -> Cause {
    let cause = cause.noting(injected(context, group));
    let of_order = withheld_peers(context, said).or_else(|| old_pod_holds::find(context, group, said));
    // The fault is in the order of the pods, so even where an undo ends it, the next release meets it again.
    let cause = if of_order.is_some() { Cause { undo_helps: UndoHelps::Maybe, ..cause } } else { cause };
    let suspect = of_order
        .or_else(|| read_only_root(context, group, said))
        .or_else(|| same_port(context, said))
        .or_else(|| service_link(context, group, said))
        .or_else(|| unfilled_variable(context, group, said));
    match suspect {
        Some(found @ Suspect::Found { .. }) => found.explaining(cause),
        Some(hint) => hint.explaining(edited_config(context, group, cause)),
        None => edited_config(context, group, cause),
    }
}

fn injected(context: &Context, group: &Group) -> Option<String> {
    let names = group.pods.first()?.admitted.containers.iter().map(|container| &container.name);
    let names: Vec<_> = names.filter(|name| context.workload.template.spec.container(name).is_none()).collect();
    (!names.is_empty()).then(|| format!("added to the pod by a webhook, and not in the template: {}", some_of(names)))
}

/// The absolute paths in a line, other than places in source code such as `/src/main.go:12`.
pub fn paths_in(said: &str) -> Vec<&str> {
    let words = said.split([' ', '\n', '"', '\'', '=', '[', ']', '(', ')', ',']);
    words.map(|word| word.trim_end_matches(':')).filter(|word| word.starts_with('/') && !word.contains(':')).collect()
}

pub fn is_port_taken(said: &str) -> bool {
    said.to_lowercase().contains("address already in use") || said.contains("Address in use")
}

/// The pod waits for others, which the controller makes only once it is Ready.
fn withheld_peers(context: &Context, said: &str) -> Option<Suspect> {
    let misses_peers =
        logs::has_word(said, &["quorum"]) || (logs::has_word(said, PEERS) && logs::has_word(said, TOO_FEW));
    // A pod that is Ready shows that one can be without the others.
    let withheld =
        Some(context.progress.withheld).filter(|pods| *pods > 0 && misses_peers && context.available() == 0)?;
    Some(Suspect::Found {
        reason: format!("It probably needs {}, but the controller waits for this pod first.", count(withheld, "more pod")),
        fix: "If this pod needs the others, set podManagementPolicy: Parallel, or let its probe pass without them. To change the policy, delete the StatefulSet with --cascade=orphan and apply it again.".into(),
        command: None,
    })
}

fn read_only_root(context: &Context, group: &Group, said: &str) -> Option<Suspect> {
    let container = context.workload.template.spec.container(group.container.as_ref()?)?;
    let is_mounted = |path: &&str| container.volume_mounts.iter().any(|mount| path.starts_with(&mount.mount_path));
    let complains = said.to_lowercase().contains("read-only file system") && !paths_in(said).iter().any(is_mounted);
    (complains && container.security_context.read_only_root_filesystem).then(|| Suspect::Found {
        reason: "It has readOnlyRootFilesystem: true.".into(),
        fix: "Mount an emptyDir where it writes, or turn readOnlyRootFilesystem off.".into(),
        command: None,
    })
}

fn same_port(context: &Context, said: &str) -> Option<Suspect> {
    let spec = &context.workload.template.spec;
    let lasting: Vec<_> = spec.all_containers().filter(|(role, _)| *role != Role::Init).map(|(_, it)| it).collect();
    if !is_port_taken(said) || lasting.len() < 2 || spec.host_network {
        return None;
    }
    let names = some_of(lasting.iter().map(|container| &container.name));
    let mut declared = BTreeSet::new();
    let mut ports = lasting.iter().flat_map(|container| &container.ports);
    let is_declared_twice = ports.any(|port| !declared.insert((port.container_port, &port.protocol)));
    if !is_declared_twice && !context.changes.iter().any(|change| matches!(change, Difference::ContainerAdded(_))) {
        return Some(Suspect::Hint(format!("Another of the pod's containers ({names}) may have that port.")));
    }
    Some(Suspect::Found {
        reason: format!("Another of the pod's containers ({names}) probably has that port."),
        fix: "Give each container a port of its own: those of one pod share an address.".into(),
        command: None,
    })
}

/// For a Service `redis`, the kubelet sets `REDIS_PORT=tcp://10.0.0.7:6379` in every pod of the namespace.
fn service_link(context: &Context, group: &Group, said: &str) -> Option<Suspect> {
    let (_, address) = said.split_once("tcp://").filter(|_| !logs::has_word(said, DIALS))?;
    let has_address = |ip: &str| [format!("{ip}:"), format!("[{ip}]:")].iter().any(|host| address.starts_with(host));
    let service = context.tracker.services.values().find(|service| has_address(&service.cluster_ip))?;
    let variable = format!("{}_PORT", service.name.to_uppercase().replace('-', "_"));
    let template = &context.workload.template;
    let is_set = template.env_names(group.container.as_ref()?).iter().any(|name| *name == variable);
    (template.spec.enable_service_links != Some(false) && !is_set).then(|| Suspect::Found {
        reason: format!("That is the value of {variable}, which the kubelet sets for the Service {}.", service.name),
        fix: format!(
            "Set {variable} in env, or set enableServiceLinks: false if the app uses none of these variables."
        ),
        command: commands::patch_spec(context, json!({"template": {"spec": {"enableServiceLinks": false}}})),
    })
}

/// The kubelet leaves `$(NAME)` as it is unless NAME is set earlier in `env`.
fn unfilled_variable(context: &Context, group: &Group, said: &str) -> Option<Suspect> {
    let (name, _) = said.split_once("$(")?.1.split_once(')')?;
    let template = context.workload.template.json();
    let env = container_in(&template, group.container.as_ref()?)?["env"].as_array()?;
    let earlier = env.get(..env.iter().position(|variable| variable["name"] == name)?)?;
    let uses_it = |value: &str| value.contains(&format!("$({name})"));
    let user = earlier.iter().find(|variable| variable["value"].as_str().is_some_and(uses_it))?["name"].as_str()?;
    Some(Suspect::Found {
        reason: format!("$({name}) was not filled in, because env sets {name} too late."),
        fix: format!("In env, move {name} before {user}, which uses it."),
        command: None,
    })
}

/// The rollout had finished before the edit, and the pods stopped being Ready soon after it. That clears the template.
fn failed_after_edit(context: &Context, group: &Group, config: &Config) -> bool {
    let edited = config.written();
    let dropped = group.pods.first().and_then(|pod| pod.ready_changed);
    context.progress.finished_at.is_some_and(|at| at < edited)
        && dropped.is_some_and(|at| (edited..edited + EDIT_ARRIVES).contains(&at))
}

fn edited_config(context: &Context, group: &Group, cause: Cause) -> Cause {
    let edited = context.previous().map(|previous| config::untested(context, previous)).unwrap_or_default();
    if edited.is_empty() {
        return cause;
    }
    let names = some_of(edited.iter().map(|config| &config.reference));
    let reason = format!("{names} was edited, and no pod has started well since");
    let is_template_suspect = context.changes.iter().any(|change| change.is_in_spec())
        && !edited.iter().any(|config| failed_after_edit(context, group, config));
    // Every release of a new config looks like this until its first pod is Ready.
    if cause.severity == Severity::Waiting || is_template_suspect {
        return Cause { undo_helps: UndoHelps::Maybe, ..cause }.noting([reason]);
    }
    let rollback = config::rollback(context, &edited);
    let restore = match rollback {
        Some(_) => format!("Undo the Helm release, which restores {names}."),
        None => format!("Restore {names}: an undo of the pods leaves it as it is."),
    };
    Cause {
        summary: format!("{} {reason}.", cause.summary),
        fix: format!("{restore} Until then, keep the old pods running."),
        undo_helps: UndoHelps::No,
        ..cause
    }
    .with_command(rollback)
}
