//! What the simulated cluster says when asked: checks of a write, logs and manifests.

use std::collections::BTreeSet;

use serde_json::Value;

use super::cluster::Cluster;
use super::scenario::MOST_PODS;
use crate::rollout::kinds::edit::Advance;
use crate::rollout::model::change::Feed;
use crate::rollout::revisions::finding::{Checked, Finding, FindingCode};
use crate::rollout::revisions::undo::{UndoPlan, Write};
use crate::rollout::{Target, Time};
use crate::source::{Object, ObjectRef};
use crate::text::span;

impl Cluster {
    pub fn target(&self) -> Target {
        let settings = &self.deployment.settings;
        Target { namespace: settings.namespace().into(), name: settings.name().into(), kind: settings.kind }
    }

    pub fn want(&mut self, feeds: &BTreeSet<Feed>) {
        for feed in feeds {
            if let Feed::Log(log) = feed {
                let lines = self.log(&log.pod, log.previous).unwrap_or_default();
                self.api.answer(feed, Object::Log(lines.into_iter().map(|(_, line)| line).collect()));
            } else {
                self.api.open(feed);
            }
        }
    }

    pub(super) fn refusal(&self, write: &Write) -> Option<String> {
        let (previewed, now) = (write.workload(), &self.deployment);
        let published = Object::decode_workload(now.settings.kind, now.manifest("")).ok()?.workload()?;
        let changed = match write {
            // It follows an undo, which has just changed the template.
            Write::Advance(_, Advance::SkipSteps(_)) => return None,
            Write::Restart(..) if previewed.promotion.is_some() => {
                return Some(format!("The demo does not simulate the restart of a {}.", now.settings.kind));
            }
            Write::Pause(_) => return None,
            _ if !previewed.template.same_as(&published.template) => "The template has changed",
            _ if previewed.paused != now.paused => "The workload has been paused or resumed",
            Write::Settings(change) if change.replicas > Some(MOST_PODS.into()) => {
                return Some(format!("A demo is limited to {MOST_PODS} replicas."));
            }
            _ => return None,
        };
        Some(format!("{changed} since the preview. Nothing was changed; look again."))
    }

    /// What a real cluster's checks would add to the findings that the write has already.
    pub(super) fn check(&self, write: &Write) -> Checked {
        let findings = if let Write::Undo(plan) = write { self.findings(plan) } else { Vec::new() };
        Checked { findings, refused: self.refusal(write), ..Checked::default() }
    }

    fn findings(&self, plan: &UndoPlan) -> Vec<Finding> {
        let heals = self.deployment.settings.self_heal.map(|delay| {
            let summary = format!("Argo CD has selfHeal on, and will put the template back within {}.", span(delay.0));
            Finding::new(FindingCode::GitopsWillRevert, summary)
        });
        let began = plan.target.began_about;
        let used = plan.target.template.spec.config_uses();
        let edited = self
            .configs
            .iter()
            .filter(|(name, (_, written))| *written > began && used.iter().any(|used| used.config.name == name));
        let edited = plan.config_not_restored(edited.map(|(name, _)| format!("ConfigMap {name}")).collect());
        heals.into_iter().chain(edited).collect()
    }

    pub(super) fn log(&self, pod: &str, previous: bool) -> Result<Vec<(Time, String)>, NoLog> {
        let pod = self.pods().find(|known| known.id.name == pod).ok_or(NoLog::Gone)?;
        pod.log(previous, self.api.now).ok_or(if previous { NoLog::FirstRun } else { NoLog::NotStarted })
    }

    pub(super) fn manifest(&self, object: &ObjectRef) -> Result<Value, String> {
        let (cluster, namespace) = (self, &self.api.namespace);
        let found = match object {
            ObjectRef::Workload => Some(cluster.deployment.manifest(namespace)),
            ObjectRef::Revision(name) => {
                cluster.sets.iter().find(|set| set.id.name == *name).map(|set| set.manifest(namespace))
            }
            ObjectRef::Pod(name) => cluster.pods().find(|pod| pod.id.name == *name).map(|pod| pod.manifest(namespace)),
        };
        found.ok_or_else(|| "It has been deleted.".into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoLog {
    #[error("the pod is gone")]
    Gone,
    #[error("the container has not started")]
    NotStarted,
    #[error("the container has had no run before this one")]
    FirstRun,
}
