//! For an app that ran and failed: what its own words point to, and what the template does not show.

use chrono::TimeDelta;
use serde_json::json;

use super::{Cause, Severity, UndoHelps};
use crate::command::Command;
use crate::rollout::diagnosis::pending::Group;
use crate::rollout::diagnosis::{Context, commands, config, logs};
use crate::rollout::model::Config;
use crate::rollout::model::spec::{PodSpec, Role};
use crate::text::{count, some_of};

/// A probable reason, and its fix.
struct Suspect {
    reason: String,
    fix: String,
    command: Option<Command>,
}

impl Suspect {
    fn explaining(self, cause: Cause) -> Cause {
        Cause { summary: format!("{} {}", cause.summary, self.reason), fix: self.fix, ..cause }
            .with_command(self.command)
    }
}

/// The kubelet takes a minute or two to refresh a mounted file, and a probe some more to fail.
const EDIT_ARRIVES: TimeDelta = TimeDelta::minutes(5);
const HOLDS: &[&str] = &["lock", "locked", "lockfile", "flock"];
const ELECTIONS: &[&str] = &["lease", "leader", "leaderelection"];
const PEERS: &[&str] = &["quorum", "peers", "members"];

/// `said` is the line of the container's log that tells most.
pub fn add(context: &Context, group: &Group, cause: Cause, said: &str) -> Cause {
    let cause = cause.noting(injected(context, group));
    if let Some(suspect) = withheld_peers(context, said).or_else(|| old_pod(context, said)) {
        // The fault is in the order of the pods, so even where an undo ends it, the next release meets it again.
        return Cause { undo_helps: UndoHelps::Maybe, ..suspect.explaining(cause) };
    }
    let found = read_only_root(context, group, said)
        .or_else(|| same_port(context, said))
        .or_else(|| service_link(context, said))
        .or_else(|| unfilled_variable(context, group, said));
    match found {
        Some(suspect) => suspect.explaining(cause),
        None => edited_config(context, group, cause),
    }
}

fn injected(context: &Context, group: &Group) -> Option<String> {
    let names = group.pods.first()?.admitted.containers.iter().map(|container| &container.name);
    let names: Vec<_> = names.filter(|name| context.workload.template.spec.container(name).is_none()).collect();
    (!names.is_empty()).then(|| format!("added to the pod by a webhook, and not in the template: {}", some_of(names)))
}

fn is_port_taken(said: &str) -> bool {
    said.to_lowercase().contains("address already in use") || said.contains("Address in use")
}

/// The new pod waits for something that only one may have, and the old one stops only once the new one is Ready.
fn old_pod(context: &Context, said: &str) -> Option<Suspect> {
    let new = &context.workload.template.spec;
    // Where a new pod is Ready beside the old ones, they are in nobody's way.
    context.current().filter(|current| context.progress.overlaps && current.counts.available == 0)?;
    let (old, pod) =
        context.old().find_map(|old| Some((old, old.pods.iter().find(|pod| pod.active() && pod.ready)?)))?;
    let held = if logs::has_word(said, ELECTIONS) {
        "the leader's lease".into()
    } else if is_port_taken(said) && new.host_network {
        "that port of the node".into()
    } else if logs::has_word(said, HOLDS) || said.contains("another process") {
        format!("a lock on {}, which both mount", shared_storage(new, &old.template.spec)?)
    } else {
        return None;
    };
    let recreate = json!({"strategy": {"type": "Recreate", "rollingUpdate": null}});
    let (remedy, command) = match context.kind().controller().is_per_node() {
        true => ("Set maxSurge to 0 and maxUnavailable to 1", None),
        false => ("Use the Recreate strategy", Some(commands::patch_spec(context, recreate))),
    };
    Some(Suspect {
        reason: format!("The old pod {} probably holds {held}.", pod.name),
        fix: format!(
            "If so, waiting will not help: the old pod must stop first. {remedy} (w in the dashboard), at the cost of a short outage."
        ),
        command,
    })
}

/// The pod waits for others, which the controller makes only once it is Ready.
fn withheld_peers(context: &Context, said: &str) -> Option<Suspect> {
    let withheld = Some(context.progress.withheld).filter(|pods| *pods > 0 && logs::has_word(said, PEERS))?;
    Some(Suspect {
        reason: format!(
            "It probably needs {}, but the controller waits for this pod first.",
            count(withheld, "more pod")
        ),
        fix: "If this pod needs the others, set podManagementPolicy: Parallel, or let its probe pass without them. To change the policy, delete the StatefulSet with --cascade=orphan and apply it again.".into(),
        command: None,
    })
}

fn shared_storage(new: &PodSpec, old: &PodSpec) -> Option<String> {
    let claim = new.claims().find(|claim| old.claims().any(|used| used == *claim));
    let mut paths = new.volumes.iter().filter_map(|volume| volume.host_path.as_ref());
    let path = paths.find(|path| old.volumes.iter().any(|volume| volume.host_path.as_ref() == Some(*path)));
    claim.map(|claim| format!("the claim {claim}")).or(path.map(|path| format!("the node's {}", path.path)))
}

fn read_only_root(context: &Context, group: &Group, said: &str) -> Option<Suspect> {
    let container = context.workload.template.spec.container(group.container.as_ref()?)?;
    let complains = said.to_lowercase().contains("read-only file system");
    (complains && container.security_context.read_only_root_filesystem).then(|| Suspect {
        reason: "It has readOnlyRootFilesystem: true.".into(),
        fix: "Mount an emptyDir where it writes, or turn readOnlyRootFilesystem off.".into(),
        command: None,
    })
}

fn same_port(context: &Context, said: &str) -> Option<Suspect> {
    let spec = &context.workload.template.spec;
    let names: Vec<_> = spec.all_containers().filter(|(role, _)| *role != Role::Init).map(|(_, c)| &c.name).collect();
    (is_port_taken(said) && names.len() > 1 && !spec.host_network).then(|| Suspect {
        reason: format!("Another of the pod's containers ({}) probably has that port.", some_of(names)),
        fix: "Give each container a port of its own: those of one pod share an address.".into(),
        command: None,
    })
}

/// For a Service `redis`, the kubelet sets `REDIS_PORT=tcp://10.0.0.7:6379` in every pod of the namespace.
fn service_link(context: &Context, said: &str) -> Option<Suspect> {
    let (_, address) = said.split_once("tcp://")?;
    let linked = context.workload.template.spec.enable_service_links != Some(false);
    let is_parsed = !logs::has_word(said, &["connect", "connecting", "connection", "dial", "refused", "unreachable"]);
    let is_a_services = address.starts_with(|c: char| matches!(c, '1'..='9')) && !address.starts_with("127.");
    (linked && is_parsed && is_a_services).then(|| Suspect {
        reason: "That value is probably a NAME_PORT variable, which the kubelet sets for each Service.".into(),
        fix: "Set enableServiceLinks: false in the pod's spec, or set that variable yourself.".into(),
        command: Some(commands::patch_spec(context, json!({"template": {"spec": {"enableServiceLinks": false}}}))),
    })
}

/// The kubelet leaves `$(NAME)` as it is unless NAME is set earlier in `env`.
fn unfilled_variable(context: &Context, group: &Group, said: &str) -> Option<Suspect> {
    let (name, _) = said.split_once("$(")?.1.split_once(')')?;
    let names = context.workload.template.env_names(group.container.as_ref()?);
    let place = names.iter().position(|known| known == name).filter(|place| *place > 0)?;
    Some(Suspect {
        reason: format!("$({name}) was not filled in, probably because env sets {name} too late."),
        fix: format!(
            "In env, move {name} before the variable that uses it. It now follows {}.",
            some_of(names.iter().take(place))
        ),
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
    let how = if rollback.is_some() { " by rolling back the Helm release" } else { "" };
    Cause {
        summary: format!("{} {reason}.", cause.summary),
        fix: format!("Restore {names}{how}: an undo leaves it as it is. Until then, keep the old pods running."),
        undo_helps: UndoHelps::No,
        ..cause
    }
    .with_command(rollback)
}
