//! The list of the rules that find causes, and how they are run.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::*;
use crate::rollout::diagnosis::rule::{PodRule, WorkloadRule};
use crate::rollout::model::change::Feed;

/// In each list, the first rule that finds a cause is the last that runs.
const WORKLOAD_RULES: &[&[&dyn WorkloadRule]] = &[
    &[&promotion::Stopped],
    &[&paused::Paused],
    &[
        &deletion::BeingDeleted,
        &conflicts::TemplateConflict,
        &controller::Churn,
        &conflicts::EndlessRevisions,
        &admission::RevisionRefused,
        &stale_annotation::StaleAnnotation,
        &controller::Silent,
    ],
    &[&conflicts::ReplicasConflict, &pod_churn::PodChurn],
    &[&termination::WaitingForTermination],
    &[&outdated_pod::OutdatedPod],
    &[&no_node::MatchesNoNode],
    &[&traffic::NoTraffic],
    &[&check::CheckFailed],
];

/// In their place for a Job, which neither rolls out nor serves.
const JOB_RULES: &[&[&dyn WorkloadRule]] = &[&[&job::JobFailed]];

/// The first that recognises a group of pods explains it.
const POD_RULES: &[&dyn PodRule] = &[
    &admission::PodsRefused,
    &scheduling::Gated,
    &scheduling::NodeComing,
    &provisioning::Provisioning,
    &scheduling::Unschedulable,
    &limits::TooSmall,
    &failed_pods::FailedPods,
    &node::Rejected,
    &node_name::NoSuchNode,
    &node::Lost,
    &image::ImagePull,
    &setup::MissingConfig,
    &exits::OomKilled,
    &sub_path::NoSuchKey,
    &hooks::PostStartFailed,
    &setup::StartFailed,
    &probes::Killed,
    &hooks::KilledAtStart,
    &exits::Crashed,
    &volumes::Mount,
    &setup::Sandbox,
    &probe_port::NoSuchPort,
    &flapping::NeverAvailable,
    &flapping::Flapping,
    &probes::NotReady,
    &probes::ReadinessGate,
    &starting::StillStarting,
    &unknown::Unknown,
];

/// The root first. Adds to `needs` the feeds of each rule that ran.
pub fn find(context: &Context, needs: &mut BTreeSet<Feed>) -> Vec<Cause> {
    let mut causes = Vec::new();
    for rules in if context.kind().rolls_out() { WORKLOAD_RULES } else { JOB_RULES } {
        causes.extend(rules.iter().find_map(|rule| settle(context, rule.find(context), rule.needs(context), needs)));
    }
    let matters = |cause: &Cause| context.kind().rolls_out() || job::holds_up(context, cause);
    causes.extend(of_pods(context, needs).into_iter().filter(matters));
    causes.sort_by_key(|cause| (Reverse(cause.severity), cause.code));
    if !causes.is_empty() || !context.groups.is_empty() {
        context.learn_secrets();
    }
    causes
}

/// Keeps what one rule needs, and says in its cause which of that is forbidden.
fn settle(context: &Context, found: Option<Cause>, wanted: Vec<Feed>, needs: &mut BTreeSet<Feed>) -> Option<Cause> {
    let forbidden = wanted.iter().filter(|feed| context.is_forbidden(feed));
    let found =
        found.map(|cause| cause.noting(forbidden.map(|feed| format!("not checked: you may not read {}", feed.noun()))));
    needs.extend(wanted);
    found
}

/// Pods at different points of one failure, such as running and backing off, make one cause, told by the most severe.
fn of_pods(context: &Context, needs: &mut BTreeSet<Feed>) -> Vec<Cause> {
    let mut explain = |group: &Group| {
        needs.insert(Feed::Events);
        let mut rules = POD_RULES.iter();
        let cause =
            rules.find_map(|rule| settle(context, rule.find(context, group), rule.needs(context, group), needs))?;
        let wanted = blame::needs(context, group, &cause);
        settle(context, Some(blame::weigh(context, group, cause)), wanted, needs)
    };
    let mut found: Vec<_> = context.groups.iter().filter_map(|group| Some((explain(group)?, group))).collect();
    found.sort_by_key(|(cause, group)| (cause.code, cause.is_old, group.container.clone(), Reverse(cause.severity)));
    let alike = found.chunk_by(|(a, in_a), (b, in_b)| {
        (a.code, a.is_old, &in_a.container) == (b.code, b.is_old, &in_b.container)
            && (a.code != CauseCode::Unknown || a.summary == b.summary)
    });
    let merge = |alike: &[(Cause, &Group)]| {
        let ((first, group), rest) = alike.split_first()?;
        if rest.is_empty() {
            return Some(first.clone());
        }
        let mut all = (*group).clone();
        for (_, other) in rest {
            all.pods.extend(other.pods.iter().cloned());
            all.count += other.count;
            all.since = all.since.min(other.since);
        }
        explain(&all).or_else(|| Some(first.clone()))
    };
    alike.filter_map(merge).collect()
}
