//! Commands that go with a fix, ready to copy.

use super::Context;
use super::pending::Group;
use crate::command::Command;
use crate::rollout::model::helm_release;
use crate::rollout::model::spec::ConfigRef;

pub fn node_labels() -> Command {
    Command::kubectl(&["get", "nodes", "--show-labels"])
}

/// In the workload's namespace.
pub fn kubectl(context: &Context, words: &[&str]) -> Command {
    Command::kubectl(words).in_namespace(&context.workload.target.namespace)
}

pub fn rolltop(context: &Context, verb: &str) -> Command {
    Command::rolltop(&[verb, &context.workload.target.reference()]).in_namespace(&context.workload.target.namespace)
}

/// None unless Helm installed the workload.
pub fn roll_back(context: &Context) -> Option<Command> {
    let (namespace, name) = helm_release(&context.workload.annotations)?;
    Some(Command::rolltop(&["undo", &format!("helm/{name}")]).in_namespace(namespace))
}

pub fn logs(context: &Context, pod: &str, container: &str, previous: bool) -> Command {
    let mut words = vec!["logs", pod, "-c", container];
    words.extend(previous.then_some("--previous"));
    kubectl(context, &words)
}

pub fn events(context: &Context) -> Command {
    kubectl(context, &["get", "events", "--sort-by=.lastTimestamp"])
}

/// The first pod of the group, with its events.
pub fn describe_pod(context: &Context, group: &Group) -> Option<Command> {
    Some(kubectl(context, &["describe", "pod", &group.pods.first()?.name]))
}

/// For an object that has no namespace.
pub fn describe_global(kind: &str, name: &str) -> Command {
    Command::kubectl(&["describe", kind, name])
}

/// A merge patch of the workload's spec. None if its template is in another object.
pub fn patch_spec(context: &Context, spec: serde_json::Value) -> Option<Command> {
    if context.workload.promotion.as_ref().is_some_and(|promotion| promotion.has_reference()) {
        return None;
    }
    let patch = serde_json::json!({"spec": spec}).to_string();
    let command = kubectl(context, &["patch", &context.workload.target.reference(), "-p", &patch]);
    // A custom resource takes no strategic merge patch, which is kubectl's default.
    Some(command.with((!context.kind().is_built_in()).then_some("--type=merge")))
}

/// Who wrote each field of the workload.
pub fn show_writers(context: &Context) -> Command {
    kubectl(context, &["get", &context.workload.target.reference(), "-o", "yaml", "--show-managed-fields"])
}

/// For a Secret it shows the keys and no value.
pub fn describe_config(context: &Context, config: &ConfigRef) -> Command {
    kubectl(context, &["describe", &format!("{:?}", config.kind).to_lowercase(), &config.name])
}
