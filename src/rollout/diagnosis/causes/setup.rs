//! The kubelet cannot get the container going: `missing-config`, `sandbox` and `start-failed`.

use std::sync::Arc;

use chrono::TimeDelta;

use super::crash::Crash;
use super::{
    Cause, CauseCode, Severity, alters, between, did_you_mean, mounted_command, patience, runtime, sentence, subject,
    touches,
};
use crate::rollout::diagnosis::pending::{Group, Stage};
use crate::rollout::diagnosis::rule::PodRule;
use crate::rollout::diagnosis::{Context, commands, message};
use crate::rollout::model::Event;
use crate::rollout::model::change::Feed;
use crate::rollout::model::difference::Difference;
use crate::rollout::model::pod::{ContainerStatus, Pod};
use crate::rollout::model::spec::{ConfigKind, ConfigRef, Route};
use crate::text::some_of;

/// How long a pod may be creating before its volumes' sources are looked up.
const CREATING: TimeDelta = TimeDelta::seconds(10);

const SANDBOX_FAILURES: &[&str] = &["FailedCreatePodSandBox", "NetworkNotReady", "FailedCreatePodContainer"];

/// No container has been tried yet. Mount and sandbox failures hide behind this, and only events tell them.
pub fn creating(group: &Group) -> bool {
    let untried = |status: &ContainerStatus| {
        status.previous.is_none() && status.waiting().is_some_and(|waiting| waiting.is_normal())
    };
    group.stage == Stage::Stopped && group.pods.first().is_some_and(|pod| pod.containers.iter().all(untried))
}

/// The events with these reasons that a creating pod has not got past, oldest first.
pub fn obstacles<'a>(context: &Context<'a>, group: &Group, reasons: &[&str]) -> Vec<&'a Arc<Event>> {
    let Some(pod) = group.pods.first().filter(|_| creating(group)) else { return Vec::new() };
    let events = context.tracker.events.of(&pod.uid);
    let passed = |event: &Event| {
        events.iter().any(|later| match later.reason.as_str() {
            "Pulling" | "Pulled" => true,
            "SuccessfulAttachVolume" => event.reason == "FailedAttachVolume" && later.last > event.last,
            "FailedCreatePodSandBox" => event.reason != later.reason && event.reason != "NetworkNotReady",
            _ => false,
        })
    };
    events.iter().filter(|event| reasons.contains(&event.reason.as_str()) && !passed(event)).collect()
}

/// Only a pod's ordinary events tell whether it has got past a warning with one of these reasons.
pub fn needs_for_obstacles(context: &Context, group: &Group, reasons: &[&str]) -> Vec<Feed> {
    let warned = |pod: &&Arc<Pod>| {
        creating(group)
            && context.tracker.events.of(&pod.uid).iter().any(|event| reasons.contains(&event.reason.as_str()))
    };
    group.pods.first().filter(warned).map(|pod| vec![Feed::EventsOf(pod.name.clone())]).unwrap_or_default()
}

/// What the kubelet says is missing.
pub enum Missing<'a> {
    Object(ConfigRef),
    Key(&'a str, Option<ConfigRef>),
}

pub fn config_in(message: &str) -> Option<Missing<'_>> {
    if let Some((_, key)) =
        ["non-existent config key: ", "non-existent secret key: "].iter().find_map(|mark| message.split_once(mark))
    {
        return Some(Missing::Key(key, None));
    }
    [(ConfigKind::ConfigMap, "configmap"), (ConfigKind::Secret, "secret")].into_iter().find_map(|(kind, word)| {
        let reference = |name: &str| ConfigRef { kind, name: name.into() };
        if let Some((_, path)) = message.split_once(&format!(" in {kind:?} ")) {
            return Some(Missing::Key(
                between(message, "couldn't find key ", " ")?,
                path.rsplit('/').next().map(reference),
            ));
        }
        let name = between(message, &format!("{word} \""), "\"")?;
        message.contains(&format!("\"{name}\" not found")).then(|| Missing::Object(reference(name)))
    })
}

fn reported_missing<'a>(context: &Context<'a>, group: &'a Group) -> Option<Missing<'a>> {
    let waiting =
        group.status().and_then(|status| status.waiting()).filter(|w| w.reason == "CreateContainerConfigError");
    let mounts = obstacles(context, group, &["FailedMount"]).into_iter().rev().map(|event| &event.message);
    waiting.map(|waiting| &waiting.message).into_iter().chain(mounts).find_map(|message| config_in(message))
}

pub struct MissingConfig;

impl PodRule for MissingConfig {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        let mut feeds = needs_for_obstacles(context, group, &["FailedMount"]);
        if let Some(Missing::Object(config)) = reported_missing(context, group) {
            feeds.push(Feed::Config(config));
        }
        feeds
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let uses = context.workload.template.spec.config_uses();
        let exists = |config: &ConfigRef| {
            context.has(&Feed::Config(config.clone())).then(|| context.tracker.configs.contains_key(config))
        };
        let missing = reported_missing(context, group).or_else(|| {
            let mounted = uses.iter().filter(|used| !used.optional && used.route != Route::Env);
            let mut mounted = mounted.filter(|_| creating(group) && context.now - group.since > CREATING);
            Some(Missing::Object(mounted.find(|used| exists(&used.config) == Some(false))?.config.clone()))
        })?;
        let who = subject(context, group);
        let asking_for =
            |key: &str| uses.iter().find(|used| used.keys.iter().any(|name| name == key)).map(|used| &used.config);
        let (summary, fix, severity) = match &missing {
            Missing::Object(config) if exists(config) == Some(true) => (
                format!("{config} was missing for {who}, and is there now."),
                "Wait: the kubelet tries again within two minutes.",
                patience::of_slow_start(context, group),
            ),
            Missing::Object(config) => (
                format!("{config} does not exist, and {who} cannot start without it."),
                "Create it in this namespace, or correct its name. The pods then start by themselves.",
                Severity::Blocking,
            ),
            Missing::Key(key, config) => {
                let config =
                    config.as_ref().or(asking_for(key)).map_or("A ConfigMap or Secret".into(), ToString::to_string);
                let summary = format!("{config} has no key {key}, and {who} cannot start without it.");
                (summary, "Add the key, or correct its name. The pods then start by themselves.", Severity::Blocking)
            }
        };
        let needed_before = context.previous().is_some_and(|revision| {
            revision.template.spec.config_uses().iter().filter(|used| !used.optional).any(|used| match &missing {
                Missing::Object(config) => used.config == *config,
                Missing::Key(key, config) => {
                    used.keys.iter().any(|name| name == key) && config.as_ref().is_none_or(|c| *c == used.config)
                }
            })
        });
        let cause = Cause::of(group, CauseCode::MissingConfig, summary, fix).severity(severity);
        let cause = match &missing {
            Missing::Key(key, config) => with_keys(context, cause, key, config.as_ref().or(asking_for(key))),
            Missing::Object(config) => {
                let kind = format!("{:?}s", config.kind).to_lowercase();
                cause.with_command(commands::kubectl(context, &["get", &kind]))
            }
        };
        if needed_before {
            return Some(cause.noting(["the old revision needs it too: its pods could not be replaced".into()]));
        }
        Some(cause.blaming(context, |change| {
            matches!(change, Difference::Env { .. } | Difference::ContainerAdded(_))
                || touches(change, &["envFrom", "volumes", "volumeMounts"])
        }))
    }
}

/// Adds the keys that do exist, and the nearest of them.
fn with_keys(context: &Context, cause: Cause, missing: &str, config: Option<&ConfigRef>) -> Cause {
    let cause = cause.with_command(config.map(|config| commands::describe_config(context, config)));
    let known = config.and_then(|config| context.tracker.configs.get(config));
    let Some(keys) = known.map(|config| &config.keys).filter(|keys| !keys.is_empty() && !keys.contains(missing)) else {
        return cause;
    };
    let in_other_case = keys.iter().find(|key| key.replace('-', "_").eq_ignore_ascii_case(&missing.replace('-', "_")));
    let near = match in_other_case {
        Some(key) => format!(" Did you mean {key}?"),
        None => did_you_mean(missing, keys.iter().map(|key| key.as_str())),
    };
    Cause { fix: format!("{}{near}", cause.fix), ..cause }.noting([format!("its keys: {}", some_of(keys))])
}

pub struct Sandbox;

impl PodRule for Sandbox {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        needs_for_obstacles(context, group, SANDBOX_FAILURES)
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let event = *obstacles(context, group, SANDBOX_FAILURES).last()?;
        if let Some(meaning) = runtime::meaning(&event.message) {
            let summary = format!("The sandbox of {} cannot be set up: {}.", subject(context, group), meaning.plainly);
            let cause = Cause::of(group, CauseCode::Sandbox, summary, meaning.fix);
            return Some(cause.blaming(context, |change| matches!(change, Difference::PodField(_))));
        }
        // What comes before differs with every try, since it holds the sandbox's id.
        let why = ["desc = ", "\": "]
            .iter()
            .fold(event.message.as_str(), |text, mark| text.split_once(mark).map_or(text, |(_, rest)| rest));
        let summary = sentence(format!("The node cannot set up the sandbox of {}: {why}", subject(context, group)));
        let fix = "Check the node's container runtime and network plugin, and that it has pod addresses left.";
        let cause = Cause::of(group, CauseCode::Sandbox, summary, fix)
            .with_command(commands::describe_pod(context, group))
            .severity(patience::of_slow_start(context, group));
        Some(cause.blaming(context, |change| touches(change, &["runtimeClassName", "securityContext", "hostUsers"])))
    }
}

pub struct StartFailed;

impl PodRule for StartFailed {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        Crash::needs(context, group)
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let status = group.status()?;
        let name = &status.name;
        let crash = Crash::of(context, group);
        let refusals =
            ["CreateContainerConfigError", "CreateContainerError", "PreCreateHookError", "PreStartHookError"];
        let waiting = |reasons: &[&str]| status.waiting().filter(|waiting| reasons.contains(&waiting.reason.as_str()));
        let command = "Correct the command, or the image that should hold it.";
        let run_error = waiting(&["RunContainerError"]).map(|waiting| &waiting.message).or_else(|| {
            let exit = crash.as_ref()?.exit;
            matches!(exit.reason.as_str(), "StartError" | "ContainerCannotRun").then_some(&exit.message)
        });
        let error = waiting(&refusals).map(|waiting| &waiting.message).or(run_error);
        let meaning = error.and_then(|error| runtime::meaning(error));
        let is_certain = meaning.is_some() || run_error.is_some_and(|error| error.contains("exec: \""));
        let (summary, fix) = if let Some(meaning) = meaning {
            (format!("Container {name} cannot be started: {}", meaning.plainly), meaning.fix)
        } else if let Some(waiting) = waiting(&refusals) {
            let why = waiting.message.split_once(" (pod: ").map_or(waiting.message.as_str(), |(why, _)| why);
            let why = message::of_runtime(why);
            let fix = if why.contains("runAsNonRoot") {
                "Set a numeric runAsUser other than 0."
            } else {
                "Correct the container's settings."
            };
            (format!("Container {name} cannot be created: {why}"), fix)
        } else if let Some(error) = run_error {
            let why = message::of_runtime(error);
            match between(why, "exec: \"", "\"") {
                Some(program) if program.contains(' ') => (
                    format!("Container {name} looks for one program named \"{program}\""),
                    "Give command a list with one word in each item, or run it with sh -c.",
                ),
                Some(program) => {
                    let why = why.rsplit(": ").next().unwrap_or(why);
                    let mounted = mounted_command::explain(&context.workload.template.spec, name, program, why);
                    let (why, fix) = mounted.unwrap_or((why.into(), command));
                    (format!("Container {name} cannot run its command {program}: {why}"), fix)
                }
                None => (
                    format!("Container {name} cannot be started: {why}"),
                    "Correct the container's settings or mounts.",
                ),
            }
        } else {
            let crash = crash.as_ref()?;
            let said = crash.error_line();
            let said = said.as_deref().unwrap_or_default();
            match crash.exit.code {
                _ if said.contains("exec format error") => (
                    format!("Container {name} was not built for its node's architecture: {said}"),
                    "Build the image for the node's platform.",
                ),
                _ if lacks_interpreter(said) => (
                    format!("Container {name} finds its command, but not the program that must run it: {said}"),
                    "For a script, check its #! line, and that it has no Windows line endings. For a binary, use an image with the C library that it was built for.",
                ),
                code @ (126 | 127) if crash.was_brief() => {
                    (format!("Container {name} cannot run its command (exit {code}): {said}"), command)
                }
                _ => return None,
            }
        };
        let cause = Cause::of(group, CauseCode::StartFailed, sentence(summary), fix);
        let cause = match crash.filter(|_| waiting(&refusals).is_none()) {
            Some(crash) => crash.as_evidence_for(cause),
            None => cause,
        };
        let cause = if is_certain { cause.severity(Severity::Blocking) } else { cause };
        Some(cause.blaming(context, |change| alters(change, name)).undo_may_help(context))
    }
}

/// runc looks for the command before it starts the container, so a later "no such file" is about the command's interpreter.
fn lacks_interpreter(said: &str) -> bool {
    let program = said.strip_prefix("exec ").and_then(|rest| rest.strip_suffix(": no such file or directory"));
    program.is_some_and(|program| !program.contains(' ')) || said.contains("bad interpreter")
}
