//! How a new revision takes the place of the stable one step by step, as in a canary or a blue-green release.

use std::sync::Arc;

use chrono::TimeDelta;

use super::service::Service;
use super::template::Template;
use super::{Count, Name, Revision, Time};
use crate::text::span;

/// What the spec asks for, and how far the controller says it has come.
#[derive(Clone, Debug)]
pub struct Promotion {
    pub style: Style,
    pub steps: Vec<Step>,
    /// An index of `steps`, or their number once all are done.
    pub step: usize,
    /// The [`Revision::hash`] of the revision that is wanted, and of the last one that was promoted.
    pub current: Name,
    pub stable: Name,
    /// The status is about to change, since the controller has yet to act on a write.
    pub is_stale: bool,
    /// The controller has had all replicas of the current revision promoted and available.
    pub has_completed: bool,
    pub pause: Option<Pause>,
    pub trouble: Option<Trouble>,
    /// Somebody has asked to skip the remaining steps.
    pub is_skipping: bool,
    /// The `restartAt` that the controller has yet to finish.
    pub restart: Option<Time>,
    /// The names of the analyses that belong to this moment.
    pub analyses: Vec<Name>,
    pub is_step_inconclusive: bool,
    /// A return to one of this many revisions before the stable one skips the steps.
    pub rollback_window: Count,
    /// The keys of the labels that the controller adds to pods, and that Services select to tell revisions apart.
    pub managed_labels: Vec<Name>,
    pub source: TemplateSource,
    /// `spec.paused` and `status.abort` as they are stored, since the test in a patch tells false from absent.
    pub written_pause: Option<bool>,
    pub written_abort: Option<bool>,
}

#[derive(Clone, Debug)]
pub enum Style {
    Canary(Canary),
    BlueGreen {
        /// The hash of the revision that the active Service selects.
        active: Name,
        preview_replicas: Option<Count>,
    },
}

#[derive(Clone, Debug)]
pub struct Canary {
    /// What stands for all of the traffic in a weight.
    pub full_weight: Count,
    /// None where traffic follows the number of pods.
    pub routing: Option<Routing>,
}

#[derive(Clone, Debug)]
pub struct Routing {
    /// The weights that the router was told, by revision hash. They are not measured.
    pub weights: Vec<(Name, Count)>,
    pub is_unverified: bool,
    pub least_pods: Count,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Weight(Count),
    Scale(Scale),
    /// Without a length, it lasts until somebody promotes.
    Pause(Option<TimeDelta>),
    Analysis,
    Experiment,
    Plugin(Name),
    Route,
    /// Blue-green: the new pods start, and get no traffic.
    Preview,
    /// Blue-green: the active Service moves to the new pods.
    Switch,
    Unknown,
}

/// The canary's size, where it does not follow the weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Pods(Count),
    Weight(Count),
    MatchTraffic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    /// False where the controller stopped by itself, as after an inconclusive analysis.
    pub is_planned: bool,
    pub since: Time,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub kind: TroubleKind,
    pub since: Time,
    /// The controller's words.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TroubleKind {
    Aborted,
    InvalidSpec,
    TimedOut,
}

/// Where the pod template is written.
#[derive(Clone, Debug)]
pub enum TemplateSource {
    /// In the workload, here without the API's defaults.
    Own(Arc<Template>),
    /// In another object. The workload's template is then known only from its current revision.
    Reference { kind: Name, name: Name, generation: Option<i64> },
}

impl Promotion {
    pub fn is_promoted(&self) -> bool {
        !self.current.is_empty() && self.current == self.stable
    }

    pub fn has(&self, kind: TroubleKind) -> bool {
        self.trouble.as_ref().is_some_and(|trouble| trouble.kind == kind)
    }

    pub fn is_stable(&self, revision: &Revision) -> bool {
        !self.stable.is_empty() && revision.hash == self.stable
    }

    pub fn is_canary(&self) -> bool {
        matches!(self.style, Style::Canary(_))
    }

    /// A Service without the labels that the controller adds to both the pods and its selector.
    pub fn as_written(&self, service: &Service) -> Service {
        let mut service = service.clone();
        service.selector.retain(|key, _| !self.managed_labels.contains(key));
        service
    }

    pub fn has_reference(&self) -> bool {
        matches!(self.source, TemplateSource::Reference { .. })
    }

    /// None once it is promoted or aborted, or every step is done.
    pub fn running_step(&self) -> Option<&Step> {
        self.steps.get(self.step).filter(|_| !self.is_promoted() && !self.has(TroubleKind::Aborted))
    }

    /// What the new revision is called until it is promoted.
    pub fn candidate(&self) -> &'static str {
        if self.is_canary() { "canary" } else { "preview" }
    }

    /// A weight, as a share of the traffic.
    pub fn percent(&self, weight: Count) -> String {
        let full = if let Style::Canary(canary) = &self.style { canary.full_weight } else { 100 };
        format!("{}%", (weight as f64 * 10_000.0 / full as f64).round() / 100.0)
    }

    /// A step in a word or two.
    pub fn label(&self, step: &Step) -> String {
        match step {
            Step::Weight(weight) => self.percent(*weight),
            Step::Scale(_) => "scale".into(),
            Step::Pause(None) => "pause".into(),
            Step::Pause(Some(length)) => span(*length),
            Step::Analysis => "analysis".into(),
            Step::Experiment => "experiment".into(),
            Step::Plugin(_) => "plugin".into(),
            Step::Route => "route".into(),
            Step::Preview => "preview".into(),
            Step::Switch => "switch".into(),
            Step::Unknown => "step".into(),
        }
    }
}
