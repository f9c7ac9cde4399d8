//! The API server refuses to create the pods, or their revision.

use super::{Cause, CauseCode, Severity, UndoHelps, between, limit_ranges, quota, sentence, touches};
use crate::command::Command;
use crate::rollout::Time;
use crate::rollout::diagnosis::pending::{Group, Stage};
use crate::rollout::diagnosis::rule::PodRule;
use crate::rollout::diagnosis::rule::WorkloadRule;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::model::change::Feed;
use crate::rollout::model::difference::Difference;

/// The API server names a webhook, and not the configuration that holds it.
const LIST_WEBHOOKS: &[&str] = &[
    "get",
    "validatingwebhookconfigurations,mutatingwebhookconfigurations",
    "-o",
    "custom-columns=NAME:.metadata.name,WEBHOOKS:.webhooks[*].name,SERVICES:.webhooks[*].clientConfig.service.name",
];

pub struct PodsRefused;

impl PodRule for PodsRefused {
    fn needs(&self, context: &Context, group: &Group) -> Vec<Feed> {
        let Some((message, _)) = refusal(context, group) else { return Vec::new() };
        let is_about_resources = is_out_of_range(message) || is_over_its_limit(message);
        quota::needs(message).into_iter().chain(is_about_resources.then_some(Feed::LimitRanges)).collect()
    }

    fn find(&self, context: &Context, group: &Group) -> Option<Cause> {
        let (message, since) = refusal(context, group)?;
        Some(explain(context, if context.progress.finished { "pods" } else { "new pods" }, message, since))
    }
}

pub struct RevisionRefused;

impl WorkloadRule for RevisionRefused {
    fn needs(&self, context: &Context) -> Vec<Feed> {
        context.progress.revision_refused.as_ref().map(|refusal| quota::needs(&refusal.message)).unwrap_or_default()
    }

    fn find(&self, context: &Context) -> Option<Cause> {
        let refusal = context.progress.revision_refused.as_ref()?;
        let what = format!("the new {}", context.kind().revision_kind());
        let cause = explain(context, &what, &refusal.message, refusal.since);
        // The old revision exists, so going back to it creates nothing.
        Some(Cause { undo_helps: if context.previous().is_some() { UndoHelps::Yes } else { UndoHelps::No }, ..cause })
    }
}

/// The API server's words about pods that do not exist, and since when it has refused them.
fn refusal<'a>(context: &'a Context, group: &Group) -> Option<(&'a str, Time)> {
    let revision = context.current().filter(|_| group.stage == Stage::Uncreated)?;
    let failure = revision.failure.as_ref()?;
    // The condition keeps the first failure's words, even when another has taken its place.
    let latest =
        context.tracker.events.latest(&revision.uid, "FailedCreate").filter(|event| event.last > failure.since);
    Some((latest.map_or(&failure.message, |event| &event.message), failure.since))
}

/// Without the preamble, whose generated pod name differs on every try.
fn reason(message: &str) -> &str {
    let marks = ["Error creating: ", "\" is forbidden: ", "\" is invalid: ", "Internal error occurred: "];
    marks.iter().fold(message, |text, mark| text.split_once(mark).map_or(text, |(_, rest)| rest))
}

fn is_out_of_range(reason: &str) -> bool {
    [" usage per ", " limit to request ratio per "].iter().any(|mark| reason.contains(mark))
}

/// A request is over its limit. A template that said so would have been refused, so admission has added one of them.
fn is_over_its_limit(reason: &str) -> bool {
    reason.contains(".resources.requests") && reason.contains("must be less than or equal to")
}

fn explain(context: &Context, what: &str, message: &str, since: Time) -> Cause {
    let reason = reason(message);
    let cause = |code, summary, fix: &str| Cause::new(code, since, sentence(summary), fix).noting([reason.into()]);
    let denied = |summary, fix| cause(CauseCode::AdmissionDenied, summary, fix);
    let resources = |change: &Difference| matches!(change, Difference::Resource { .. } | Difference::ContainerAdded(_));
    if let Some(webhook) = between(reason, "admission webhook \"", "\"") {
        let why = reason.split_once("denied the request: ").map(|(_, why)| why);
        let summary = format!("The webhook {webhook} refuses {what}: {}", why.unwrap_or(reason).trim());
        denied(summary, "Change the template to meet the policy, or ask its owner for an exception.")
            .with_command(Command::kubectl(LIST_WEBHOOKS))
            .undo_may_help(context)
    } else if let Some(cause) = quota::refusal(context, what, reason, since) {
        cause
    } else if let Some(webhook) = between(reason, "failed calling webhook \"", "\"") {
        let why = reason.rsplit_once("\": ").map_or(reason, |(_, why)| why);
        let summary = format!("The admission webhook {webhook} does not answer, so {what} cannot be created: {why}");
        let fix = "Bring the webhook's service back. Until then, keep the old pods: they cannot be replaced either.";
        cause(CauseCode::WebhookUnreachable, summary, fix).with_command(Command::kubectl(LIST_WEBHOOKS))
    } else if let Some(account) = between(reason, "serviceaccount \"", "\" not found") {
        let summary = format!("The ServiceAccount {account} does not exist, so {what} cannot be created");
        cause(CauseCode::MissingServiceAccount, summary, "Create it in this namespace, or correct serviceAccountName.")
            .with_command(commands::kubectl(context, &["create", "serviceaccount", account]))
            .blaming(context, |change| touches(change, &["serviceAccountName"]))
    } else if let Some(level) = between(reason, "violates PodSecurity \"", "\"") {
        let summary = format!("Pod Security level {level} refuses {what}: {}", violations(reason));
        let fix = "Set the securityContext that it asks for, or relax the namespace's pod-security enforce label.";
        let matters = |change: &Difference| {
            let fields = ["securityContext", "volumes", "ports", "hostNetwork", "hostPID", "hostIPC"];
            touches(change, &fields) || matches!(change, Difference::ContainerAdded(_))
        };
        let cause = denied(summary, fix)
            .with_command(commands::describe_global("namespace", &context.workload.target.namespace));
        if context.previous().is_some() && !context.changes.iter().any(matters) {
            return cause.noting(["the old revision has the same settings: its pods could not be replaced".into()]);
        }
        cause.blaming(context, matters)
    } else if is_over_its_limit(reason) {
        let is_meant = |resource: &str| reason.contains(&format!("to {resource} limit"));
        let filled_in = limit_ranges::filled_in(context, is_meant).into_iter().find(|line| line.contains(" limit of "));
        let by = filled_in.unwrap_or("A LimitRange or a webhook fills in a limit".into());
        let summary = format!("{by}, which is less than the request, so the API server refuses {what}");
        denied(summary, "State a limit that is no less than the request, or lower the request.")
            .with_command(commands::kubectl(context, &["describe", "limitrange"]))
            .blaming(context, resources)
    } else if is_out_of_range(reason) {
        let fix = "Bring the container's resources within the LimitRange, or change it.";
        denied(format!("{} refuses {what}: {reason}", limit_ranges::refusing(context, reason)), fix)
            .noting(limit_ranges::filled_in(context, |resource| reason.contains(resource)))
            .with_command(commands::kubectl(context, &["describe", "limitrange"]))
            .blaming(context, resources)
    } else if let Some(policy) = between(reason, "ValidatingAdmissionPolicy '", "'") {
        let why = reason.split_once("denied request: ").map_or(reason, |(_, why)| why);
        let fix = "Change the template to meet the policy, or ask its owner for an exception.";
        denied(format!("The admission policy {policy} refuses {what}: {why}"), fix)
            .with_command(commands::describe_global("validatingadmissionpolicy", policy))
            .undo_may_help(context)
    } else if message.contains("is forbidden") || message.contains("is invalid") {
        denied(format!("The API server refuses {what}: {reason}"), "Correct the template, or create what it names.")
            .with_command(reason.contains("no PriorityClass").then(|| Command::kubectl(&["get", "priorityclasses"])))
            .blaming(context, |change| touches(change, &["priorityClassName", "runtimeClassName"]))
            .undo_may_help(context)
    } else {
        let passing = ["timeout", "Timeout", "too many requests", "try again"].iter().any(|mark| reason.contains(mark));
        cause(
            CauseCode::Unknown,
            format!("Creating {what} fails: {reason}"),
            "The API server may be unwell. Check its health.",
        )
        .with_command(Command::kubectl(&["get", "--raw", "/readyz?verbose"]))
        .undo_may_help(context)
        .severity(if passing { Severity::Failing } else { Severity::Blocking })
    }
}

/// Pod Security's findings, without the advice in brackets that follows each.
fn violations(reason: &str) -> String {
    let findings = reason.split_once("\": ").map_or(reason, |(_, findings)| findings);
    let mut depth = 0_usize;
    let outside = findings.chars().filter(|c| {
        depth += usize::from(*c == '(');
        let keep = depth == 0;
        depth = depth.saturating_sub(usize::from(*c == ')'));
        keep
    });
    outside.collect::<String>().replace(" ,", ",")
}
