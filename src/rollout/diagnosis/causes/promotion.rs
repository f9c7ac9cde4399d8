//! What stops a release that goes step by step: `analysis-failed`, `aborted`, `invalid-spec`, and `paused` after an
//! inconclusive analysis.

use super::{Cause, CauseCode, UndoHelps, sentence};
use crate::command::Command;
use crate::rollout::diagnosis::rule::WorkloadRule;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::model::analysis::{Analysis, Metric, Phase};
use crate::rollout::model::change::Feed;
use crate::rollout::model::promotion::{Promotion, Trouble, TroubleKind};

pub struct Stopped;

impl WorkloadRule for Stopped {
    fn needs(&self, context: &Context) -> Vec<Feed> {
        let promotion = context.workload.promotion.as_ref().filter(|it| !it.is_promoted() && !it.current.is_empty());
        let measured = promotion.filter(|it| !it.analyses.is_empty() || it.has(TroubleKind::Aborted));
        Vec::from_iter(measured.map(|promotion| Feed::Analyses(promotion.current.clone())))
    }

    fn find(&self, context: &Context) -> Option<Cause> {
        let promotion = context.workload.promotion.as_ref()?;
        let worst = context.progress.steps.as_ref()?.analyses.iter().min_by_key(|analysis| analysis.phase);
        let trouble = promotion.trouble.as_ref().filter(|_| context.progress.failure.is_some());
        match (trouble, worst) {
            (Some(trouble), _) if trouble.kind == TroubleKind::InvalidSpec => Some(invalid(context, trouble)),
            (Some(_), Some(analysis)) if analysis.phase <= Phase::Error => Some(failed(context, promotion, analysis)),
            (Some(trouble), _) if trouble.kind == TroubleKind::Aborted => Some(aborted(context, trouble)),
            // The controller is about to abort it, and a gate must not pass in between.
            (None, Some(analysis)) if analysis.phase <= Phase::Error && is_judged(context, promotion) => {
                Some(failed(context, promotion, analysis))
            }
            _ => inconclusive(context, promotion, worst.map(|analysis| &**analysis)),
        }
    }
}

/// Whether the status, and so the analyses that it names, are about the present template.
fn is_judged(context: &Context, promotion: &Promotion) -> bool {
    context.workload.observed() && context.current().is_some_and(|current| current.hash == promotion.current)
}

fn invalid(context: &Context, trouble: &Trouble) -> Cause {
    let summary = sentence(format!("The controller refuses the spec: {}", trouble.message));
    let command = commands::kubectl(context, &["edit", &context.workload.target.reference()]);
    Cause::new(CauseCode::InvalidSpec, trouble.since, summary, "Correct the spec, or create what it refers to.")
        .with_command(command)
}

fn retry(context: &Context) -> Command {
    let patch = r#"{"status":{"abort":false}}"#;
    let target = context.workload.target.reference();
    commands::kubectl(context, &["patch", &target, "--subresource=status", "--type=merge", "-p", patch])
}

/// With no analysis to go by, the controller's message tells whether one was the reason.
fn aborted(context: &Context, trouble: &Trouble) -> Cause {
    let why = trouble.message.trim_start_matches("RolloutAborted: ").split_once(": ").map(|(_, why)| why);
    let (code, summary) = match why {
        Some(why) if ["analysis phase", "assessed"].iter().any(|words| why.contains(words)) => {
            (CauseCode::AnalysisFailed, format!("An analysis aborted it: {why}"))
        }
        Some(why) => (CauseCode::Aborted, format!("The release was aborted: {why}")),
        None => (CauseCode::Aborted, "Somebody aborted the release".into()),
    };
    let fix = "Undo it to put the stable template back, or release a fix.";
    let cause =
        Cause::new(code, trouble.since, sentence(summary), fix).with_command(commands::rolltop(context, "undo"));
    let is_unread = why.is_some_and(|why| why.contains("assessed Error"));
    Cause { undo_helps: if is_unread { UndoHelps::Maybe } else { UndoHelps::Yes }, ..cause }
}

fn deciding_metric(analysis: &Analysis) -> Option<&Metric> {
    analysis.metrics.iter().find(|metric| metric.phase == analysis.phase && !metric.is_dry_run)
}

/// `error-rate was 0.07 (needs result < 0.05)`.
fn measured(metric: &Metric) -> String {
    let last = metric.last(metric.phase);
    let value = last.map(|last| last.short_value()).filter(|value| !value.is_empty());
    let condition = metric.condition().map(|condition| format!(" ({condition})")).unwrap_or_default();
    match (value, last.map(|last| &last.message).filter(|message| !message.is_empty())) {
        (Some(value), _) => format!("{} was {value}{condition}", metric.name),
        (None, Some(message)) => format!("{}: {message}", metric.name),
        (None, None) => format!("{} gave no value", metric.name),
    }
}

fn failed(context: &Context, promotion: &Promotion, analysis: &Analysis) -> Cause {
    let metric = deciding_metric(analysis);
    let last = metric.and_then(|metric| metric.last(metric.phase));
    let since = last.and_then(|last| last.at).unwrap_or(analysis.created);
    let cause = if analysis.phase == Phase::Failed {
        let why = metric.map_or(analysis.message.clone(), measured);
        let summary = sentence(format!("The {} failed its analysis: {why}", promotion.candidate()));
        let fix = "Undo it to put the stable template back, or release a fix.";
        Cause { undo_helps: UndoHelps::Yes, ..Cause::new(CauseCode::AnalysisFailed, since, summary, fix) }
            .with_command(commands::rolltop(context, "undo"))
    } else {
        let what = metric.map_or("The analysis could not run".into(), |it| format!("{} could not be read", it.name));
        let why = last.map(|last| &last.message).filter(|message| !message.is_empty()).unwrap_or(&analysis.message);
        let summary = sentence(format!("{what}, so the release was not judged: {why}"));
        let fix = "Repair the metric's query or its provider, and then try the release again.";
        Cause::new(CauseCode::AnalysisFailed, since, summary, fix).with_command(retry(context))
    };
    let values = metric.filter(|_| analysis.phase == Phase::Failed).map(|it| format!("{}: {}", it.name, it.values()));
    cause.noting(values).noting([format!("AnalysisRun {}: {}", analysis.name, analysis.message)])
}

fn inconclusive(context: &Context, promotion: &Promotion, analysis: Option<&Analysis>) -> Option<Cause> {
    let pause = promotion.pause.filter(|pause| !pause.is_planned && context.progress.paused)?;
    let metric = analysis.filter(|analysis| analysis.phase == Phase::Inconclusive).and_then(deciding_metric);
    let summary = match metric {
        Some(metric) => format!("Paused, since the analysis was inconclusive: {}.", measured(metric)),
        None => "Paused, since an analysis or an experiment was inconclusive.".into(),
    };
    let fix = "Judge the release yourself, and then promote it or undo it.";
    Some(Cause::new(CauseCode::Paused, pause.since, summary, fix).with_command(commands::rolltop(context, "promote")))
}
