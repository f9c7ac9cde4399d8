//! Notes on what lingers: pods past their time, and settings that pods read long ago.

use std::collections::BTreeSet;

use super::{Note, NoteCode};
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::diagnosis::rule::NoteRule;
use crate::rollout::diagnosis::terminating::{Holder, Terminating};
use crate::rollout::diagnosis::{Context, config};
use crate::rollout::model::change::Feed;
use crate::rollout::model::spec::Route;
use crate::text::{count, some_of};

pub struct Finalizer;

impl NoteRule for Finalizer {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let held: Vec<_> = context
            .terminating
            .iter()
            .filter(|stopping| matches!(stopping.held_by, Some(Holder::Finalizers(_))))
            .collect();
        let names = some_of(held.iter().flat_map(|stopping| &stopping.pod.finalizers).collect::<BTreeSet<_>>());
        let pods = count(held.len(), "stopped pod");
        let summary =
            format!("The finalizer {names} keeps {pods} listed. Nothing runs there; its controller should remove it.");
        (!held.is_empty()).then(|| NoteCode::Finalizer.saying(summary))
    }
}

/// A node that was down before the release, and that the rollout has gone on without.
pub struct NodeWasLost;

impl NoteRule for NodeWasLost {
    fn needs(&self, context: &Context) -> Vec<Feed> {
        if context.progress.may_have_lost_node { vec![Feed::Nodes] } else { Vec::new() }
    }

    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let nodes = &context.progress.skipped_nodes;
        let (was, it) = if nodes.len() == 1 { ("was", "it") } else { ("were", "they") };
        let summary = format!(
            "{} {was} down before this release, within the budget. The new revision follows when {it} can run it.",
            some_of(nodes)
        );
        (!nodes.is_empty()).then(|| NoteCode::NodeWasLost.saying(summary))
    }
}

pub struct PastGrace;

impl NoteRule for PastGrace {
    fn needs(&self, context: &Context) -> Vec<Feed> {
        let on_a_node =
            |stopping: &Terminating| matches!(stopping.held_by, Some(Holder::Kubelet | Holder::LostNode(_)));
        if context.terminating.iter().any(on_a_node) { vec![Feed::Nodes] } else { Vec::new() }
    }

    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let holders = context.terminating.iter().filter_map(|stopping| stopping.held_by.as_ref());
        let holders: Vec<_> = holders.filter(|holder| !matches!(holder, Holder::Finalizers(_))).collect();
        let pods = count(holders.len(), "pod");
        let by = some_of(holders.iter().collect::<BTreeSet<_>>());
        let summary = format!("{pods} past the grace period and perhaps still running, held by {by}.");
        (!holders.is_empty()).then(|| NoteCode::PastGrace.saying(summary))
    }
}

/// Env and subPath mounts are read once, when a container starts. Whole mounts follow later edits.
pub struct ConfigNewerThanPods;

impl NoteRule for ConfigNewerThanPods {
    fn find(&self, context: &Context, _: &[Cause]) -> Option<Note> {
        let revision = context.current()?;
        let read_once = revision.template.spec.config_uses().into_iter().filter(|used| used.route != Route::Mount);
        let configs: BTreeSet<_> = read_once.map(|used| used.config).collect();
        let written: Vec<_> = configs
            .iter()
            .filter_map(|config| Some((config, context.tracker.configs.get(config)?.written())))
            .collect();
        let latest = written.iter().map(|(_, at)| *at).max()?;
        let starts = revision.pods.iter().filter(|pod| pod.active()).filter_map(|pod| config::started(pod));
        let behind: Vec<_> = starts.filter(|started| *started < latest).collect();
        let earliest = behind.iter().min()?;
        let names = some_of(written.iter().filter(|(_, at)| at > earliest).map(|(config, _)| config));
        let pods = count(behind.len(), "pod");
        let summary = format!(
            "{names} changed after {pods} started. That makes no revision: env and subPath keep the old values until a restart (r)."
        );
        Some(NoteCode::ConfigNewerThanPods.saying(summary))
    }
}
