//! The ConfigMaps and Secrets that pods read. An edit of one makes no revision, and no undo takes it back.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::{Context, commands};
use crate::command::Command;
use crate::rollout::Time;
use crate::rollout::model::change::Feed;
use crate::rollout::model::diff::RenamedConfig;
use crate::rollout::model::difference::Difference;
use crate::rollout::model::pod::Pod;
use crate::rollout::model::spec::ConfigRef;
use crate::rollout::model::template::Template;
use crate::rollout::model::{Area, Config, last_writer};
use crate::rollout::tracker::RevisionPods;

/// Each costs a watch.
const MOST_WATCHED: usize = 24;
/// An edit this long before a release may be part of it.
const SAME_RELEASE: TimeDelta = TimeDelta::minutes(10);

pub fn used_by(template: &Template) -> BTreeSet<ConfigRef> {
    template.spec.config_uses().into_iter().map(|used| used.config).collect()
}

pub(super) fn feeds(context: &Context) -> BTreeSet<Feed> {
    let changes = context.changes.iter().filter_map(Difference::field).flat_map(|field| field.changes.iter());
    let renamed = changes.filter_map(RenamedConfig::of).map(Feed::ConfigDiff);
    used_by(&context.workload.template).into_iter().take(MOST_WATCHED).map(Feed::Config).chain(renamed).collect()
}

/// Those of the workload's template that were edited after `older` was made, which uses them too, and that no pod has
/// started well with since.
pub fn untested<'a>(context: &Context<'a>, older: &RevisionPods) -> Vec<&'a Config> {
    let edited = |config: &&Config| config.written() > older.created;
    let mut configs: Vec<_> = context.tracker.configs.values().filter(edited).collect();
    if configs.is_empty() {
        return configs;
    }
    let shared = &used_by(&context.workload.template) & &used_by(&older.template);
    let steady = context.pods().filter(|(_, pod)| pod.ready && pod.just_restarted(context.now).is_none());
    let last_good_start = steady.filter_map(|(_, pod)| started(pod)).max();
    // With no pod left to compare, only the edit's time ties it to the release.
    let limit = last_good_start.or(context.began().map(|began| began - SAME_RELEASE));
    configs.retain(|config| shared.contains(&config.reference) && limit.is_some_and(|at| config.written() > at));
    configs
}

/// The command that restores these, if the workload's own Helm release wrote them.
pub fn rollback(context: &Context, configs: &[&Config]) -> Option<Command> {
    let is_helms = |config: &&Config| last_writer(&config.writers, Area::Data).is_some_and(|it| it.manager == "helm");
    commands::roll_back(context).filter(|_| configs.iter().all(is_helms))
}

/// When its containers last read their env.
pub fn started(pod: &Pod) -> Option<Time> {
    pod.containers.iter().filter_map(|container| container.running_since()).max()
}
