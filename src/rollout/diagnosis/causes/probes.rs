//! Probes that kill a container or keep it from being Ready, and readiness gates.

use chrono::TimeDelta;

use super::crash::Crash;
use super::{Cause, CauseCode, Severity, agreeing, alters, between, patience, sentence, subject, suspects, touches};
use crate::rollout::diagnosis::pending::{Group, Stage};
use crate::rollout::diagnosis::rule::PodRule;
use crate::rollout::diagnosis::{Context, commands, logs, message};
use crate::rollout::model::change::Feed;
use crate::rollout::model::spec::{Container, IntOrString, Probe};
use crate::rollout::seconds;
use crate::text::{some_of, span};

const REFUSED: &str = "connection refused";
const TIMED_OUT: &str = "timed out";
const NO_PROGRAM: &str = "is not in the image";
const NO_TLS: &str = "it asks for HTTPS, and the port speaks plain HTTP";

/// The port of an HTTP, TCP or gRPC probe.
pub fn port(probe: &Probe) -> Option<&IntOrString> {
    [&probe.http_get, &probe.tcp_socket, &probe.grpc].into_iter().flatten().next().map(|endpoint| &endpoint.port)
}

/// What a probe tries, in brackets.
pub fn target(probe: Option<&Probe>) -> String {
    match probe.map(|probe| (&probe.http_get, &probe.tcp_socket, &probe.grpc)) {
        Some((Some(http), ..)) => {
            format!(" (GET {} on port {})", if http.path.is_empty() { "/" } else { &http.path }, http.port)
        }
        Some((_, Some(tcp), _)) => format!(" (TCP port {})", tcp.port),
        Some((.., Some(grpc))) => format!(" (gRPC port {})", grpc.port),
        Some(_) => " (exec)".into(),
        None => String::new(),
    }
}

/// The kubelet's latest complaint from this kind of probe.
fn failure<'a>(context: &Context<'a>, group: &Group, kind: &str) -> Option<&'a str> {
    let mut events = context.tracker.events.of(&group.pods.first()?.uid).iter();
    let event = events.rfind(|event| {
        event.reason == "Unhealthy" && event.container == group.container && event.message.contains(kind)
    })?;
    Some(&event.message)
}

/// The gist of the latest complaint from any of a group's probes.
pub fn complaint(context: &Context, group: &Group) -> Option<String> {
    failure(context, group, " probe").map(gist)
}

/// The program that an exec probe, or the shell that it runs, could not find.
fn missing_program(error: &str) -> Option<&str> {
    let is_missing = error.contains("executable file not found") || error.ends_with("no such file or directory");
    let by_runtime = between(error, "exec: \"", "\"").filter(|_| is_missing);
    let by_shell = || {
        let start = error.strip_suffix(": not found").or(error.strip_suffix(": command not found"))?;
        start.rsplit(": ").next().filter(|_| start.contains("sh: "))
    };
    by_runtime.or_else(by_shell)
}

/// A probe's complaint without the pod's address, which differs from pod to pod and says nothing.
fn gist(message: &str) -> String {
    let error = message::of_runtime(message.split_once(": ").map_or(message, |(_, why)| why));
    let error = error.lines().next().unwrap_or_default();
    if let Some(program) = missing_program(error) {
        return format!("its command {program} {NO_PROGRAM}");
    }
    let known = [
        ("connection refused", REFUSED),
        ("deadline exceeded", TIMED_OUT),
        ("timeout", TIMED_OUT),
        ("timed out", TIMED_OUT),
        ("HTTP response to HTTPS client", NO_TLS),
    ];
    match (message.split_once("statuscode: "), known.iter().find(|(mark, _)| message.contains(mark))) {
        (Some((_, status)), _) => format!("HTTP {}", status.lines().next().unwrap_or_default()),
        (_, Some((_, gist))) => (*gist).into(),
        _ => error.into(),
    }
}

/// A complaint whole, but for the runtime's wrappers.
fn as_evidence(complaint: &str) -> String {
    complaint.split_once(": ").map_or(complaint.into(), |(probe, why)| format!("{probe}: {}", message::of_runtime(why)))
}

/// The fix, where a probe's complaint shows that the probe itself may be wrong.
fn correction(why: &str, container: &Container, probe: &Probe, has_passed: bool) -> Option<String> {
    // A probe that has passed has the right path, port and command.
    if has_passed && why != TIMED_OUT {
        return None;
    }
    let declared: Vec<_> = container.ports.iter().map(|port| port.container_port).collect();
    let host = [&probe.http_get, &probe.tcp_socket].into_iter().flatten().next().map_or("", |endpoint| &endpoint.host);
    Some(match (why, port(probe)) {
        (REFUSED | "", _) if matches!(host, "localhost" | "127.0.0.1" | "::1") => {
            format!("Remove the probe's host, unless the pod has hostNetwork: to the kubelet, {host} is the node.")
        }
        ("HTTP 404", _) => "Correct the probe's path.".into(),
        ("HTTP 401" | "HTTP 403", _) => "Probe a path that needs no login.".into(),
        (TIMED_OUT, _) => format!(
            "The probe gives up after {}s. Raise its timeoutSeconds, or find why the answer is slow.",
            probe.timeout_seconds.unwrap_or(1)
        ),
        _ if why.ends_with(NO_PROGRAM) => "Use a command that the image has, or an httpGet or tcpSocket probe.".into(),
        (NO_TLS, _) => "Set the probe's scheme to HTTP.".into(),
        (REFUSED | "", Some(IntOrString::Int(port))) if !declared.is_empty() && !declared.contains(port) => {
            format!("Check the probe's port: it asks for {port}, and the container declares {}.", some_of(declared))
        }
        _ => return None,
    })
}

/// Without events, a kill shows only in the exit code and in a run that lasted as long as the probe allows.
fn timed_by(context: &Context, crash: &Crash, probe: Option<&Probe>, at_start: bool) -> bool {
    let (Some(probe), Some(lasted)) = (probe, crash.lasted()) else { return false };
    let period = seconds(probe.period_seconds.unwrap_or(10).into());
    let grace = if crash.exit.code == 137 { context.workload.template.spec.grace_seconds() } else { 0 };
    let earliest = patience::allowance(probe) - period - TimeDelta::seconds(1);
    let latest = patience::allowance(probe) + period + seconds(grace) + TimeDelta::seconds(5);
    lasted >= earliest && (!at_start || lasted <= latest)
}

/// `startup-probe` and `liveness-probe`.
pub struct Killed;

impl PodRule for Killed {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        Crash::needs(context, group)
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let crash = Crash::of(context, group)?;
        let name = &crash.status.name;
        let unlisted = Container::default();
        let container = context.workload.template.spec.container(name).unwrap_or(&unlisted);
        let startup = container.startup_probe.as_ref();
        let liveness = container.liveness_probe.as_ref();
        let told = |words| crash.event("Killing", words).map(|event| event.last);
        let (at_startup, guess) = match (told("failed startup probe"), told("failed liveness probe")) {
            (None, None) if !crash.was_signalled() => return None,
            (None, None) if timed_by(context, &crash, startup, true) => (true, " probably"),
            (None, None) if timed_by(context, &crash, liveness, false) => (false, " probably"),
            (None, None) => return None,
            (startup, liveness) => (startup > liveness, ""),
        };
        let (code, kind, probe, complaint) = match at_startup {
            true => (CauseCode::StartupProbe, "startup", startup, failure(context, group, "Startup probe")),
            false => (CauseCode::LivenessProbe, "liveness", liveness, failure(context, group, "Liveness probe")),
        };
        let never_passed = at_startup || (startup.is_none() && timed_by(context, &crash, liveness, true));
        let (when, fix) = match probe.map(patience::allowance).filter(|_| never_passed).map(span) {
            Some(allowed) if at_startup => (
                format!(" when {allowed} are up"),
                "If it needs longer to start, raise failureThreshold. Or correct the probe.",
            ),
            Some(allowed) => (
                format!(" {allowed} after it starts"),
                "If it is only slow to start, add a startupProbe. Or correct the probe.",
            ),
            None => (
                String::new(),
                "Find why it stops answering, or give the probe a longer timeout. A slow start needs a startupProbe.",
            ),
        };
        let why = complaint.map(gist).unwrap_or_default();
        let has_passed = !never_passed && crash.pod.relapse.is_some();
        let fix = probe.and_then(|probe| correction(&why, container, probe, has_passed)).unwrap_or(fix.into());
        let summary = sentence(format!("The {kind} probe{}{guess} kills {name}{when}: {why}", target(probe)));
        let cause = crash.as_evidence_for(Cause::of(group, code, summary, fix)).noting(complaint.map(as_evidence));
        let cause = Cause { facts: vec![target(probe), why], ..cause };
        let cause = cause.blaming(context, |change| alters(change, name)).undo_may_help(context);
        Some(suspects::add(context, group, cause, &crash.error_line().unwrap_or_default()))
    }
}

pub struct NotReady;

impl PodRule for NotReady {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        let mut feeds = vec![Feed::Events];
        if group.stage == Stage::NotReady && group.status().is_some_and(|status| status.started) {
            feeds.extend(logs::needs_while_running(context, group));
            feeds.extend(suspects::needs(context, &logs::Said::by(context, group).words()));
        }
        feeds
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let pod = group.pods.first()?;
        let status = group.status().filter(|status| group.stage == Stage::NotReady && status.started)?;
        let name = &status.name;
        let started = status.running_since()?;
        let container = context.workload.template.spec.container(name);
        let probe = container.and_then(|container| container.readiness_probe.as_ref());
        let complaint = failure(context, group, "Readiness probe");
        if complaint.is_none() && context.now - started <= patience::allowance(probe.unwrap_or(&Probe::default())) {
            return None;
        }
        let why = complaint.map(gist).unwrap_or_default();
        let summary = sentence(format!(
            "The readiness probe of {name}{} fails in {}: {why}",
            target(probe),
            subject(context, group)
        ));
        // A pod that has been Ready is not starting slowly.
        let relapsed = pod.ready_changed > Some(started + TimeDelta::seconds(1));
        let fix = container.zip(probe).and_then(|(container, probe)| correction(&why, container, probe, relapsed));
        let fix = fix.as_deref().unwrap_or(match why.as_str() {
            _ if relapsed => "The probe passed before. Read the log to see what has changed.",
            REFUSED => {
                "Wait if it is still starting. If not, check that it listens on the probe's port, on all addresses."
            }
            _ => "Read its log to see what it is waiting for.",
        });
        let least = match why.as_str() {
            why if why == NO_TLS || why.ends_with(NO_PROGRAM) => Severity::Blocking,
            _ if relapsed => Severity::Failing,
            _ => Severity::Waiting,
        };
        let said = logs::Said::by(context, group);
        let cause = Cause::of(group, CauseCode::ReadinessProbe, summary, fix)
            .with_command(commands::logs(context, &pod.name, name, false))
            .noting(complaint.map(as_evidence))
            .noting(said.quoted().map(|said| format!("its {said}")))
            .severity(patience::of_slow_start(context, group).max(least));
        let cause = Cause { facts: [target(probe), why].into_iter().chain(said.warning.clone()).collect(), ..cause };
        let cause = cause.blaming(context, |change| alters(change, name)).undo_may_help(context);
        Some(suspects::add(context, group, cause, &said.words()))
    }
}

pub struct ReadinessGate;

impl PodRule for ReadinessGate {
    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let pod = group.pods.first().filter(|pod| {
            group.stage == Stage::NotReady && group.container.is_none() && !pod.closed_gates.is_empty()
        })?;
        let who = subject(context, group);
        let gates = some_of(&pod.closed_gates);
        let summary = format!(
            "{who} {} for the readiness gate {gates}; the containers are ready.",
            agreeing(group, "waits", "wait")
        );
        let fix = "Check the controller that sets this condition, such as a load balancer's, and its health check.";
        let cause = Cause::of(group, CauseCode::ReadinessGate, summary, fix)
            .with_command(commands::describe_pod(context, group))
            .severity(patience::of_slow_start(context, group));
        Some(cause.blaming(context, |change| touches(change, &["readinessGates"])).undo_may_help(context))
    }
}
