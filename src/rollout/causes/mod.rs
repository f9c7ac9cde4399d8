//! Why a rollout is held up. Each cause is a small rule.

mod image;
mod paused;

use super::change::Feed;
use super::pending::{Group, Stage};
use super::scene::Scene;
use super::shape::codes;
use super::terminating::Terminating;
use super::{Name, Time};

codes! {
    /// Declared from the root outward.
    enum CauseCode {
        Paused = "paused",
        ControllerSilent = "controller-silent",
        ImagePull = "image-pull",
        Unknown = "unknown",
    }
}

/// How firmly a cause holds the rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grip {
    /// It may be a slow start, or a wait that ends by itself.
    Waiting,
    /// A first exit or kill, which one restart may cure. Enough for `degraded`, not for `stuck`.
    Failing,
    /// It will not clear by itself.
    Holds,
}

codes! {
    enum UndoHelps { Yes = "yes", No = "no", Maybe = "maybe" }
}

impl UndoHelps {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Yes => "An undo would help.",
            Self::No => "An undo would not help.",
            Self::Maybe => "An undo may help.",
        }
    }
}

/// No text in a cause changes with the clock alone, so that a tick is never news.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub code: CauseCode,
    pub summary: String,
    pub evidence: Vec<String>,
    pub fix: String,
    pub undo_helps: UndoHelps,
    pub pods: Vec<Name>,
    pub since: Time,
    pub grip: Grip,
}

impl Cause {
    /// It counts against the revision.
    pub fn is_failure(&self) -> bool {
        self.grip >= Grip::Failing && !matches!(self.code, CauseCode::Paused | CauseCode::ControllerSilent)
    }

    /// A cause that holds a group of pods.
    fn of(group: &Group, code: CauseCode, summary: String, fix: String) -> Self {
        Self {
            code,
            summary,
            evidence: group.details.clone(),
            fix,
            undo_helps: UndoHelps::Maybe,
            pods: group.pods.iter().map(|pod| pod.name.clone()).collect(),
            since: group.since,
            grip: Grip::Holds,
        }
    }
}

/// The first that recognises a group of pods explains it.
const POD_RULES: &[fn(&Scene, &Group) -> Option<Cause>] = &[image::pull, unknown];

/// The root first.
pub fn diagnose(scene: &Scene, _terminating: &[Terminating]) -> Vec<Cause> {
    let mut causes: Vec<_> = paused::paused(scene).into_iter().collect();
    for group in &scene.groups {
        scene.need(Feed::Events);
        let Some(cause) = POD_RULES.iter().find_map(|rule| rule(scene, group)) else { continue };
        match causes.iter_mut().find(|known| known.code == cause.code) {
            Some(known) => known.pods.extend(cause.pods),
            None => causes.push(cause),
        }
    }
    causes.sort_by_key(|cause| cause.code);
    causes
}

fn unknown(_: &Scene, group: &Group) -> Option<Cause> {
    let normal = matches!(group.reason.as_str(), "ContainerCreating" | "PodInitializing") || group.details.is_empty();
    let summary = format!("{}: {}", group.reason, group.details.join("; "));
    (group.stage <= Stage::Stopped && !normal)
        .then(|| Cause::of(group, CauseCode::Unknown, summary, "Read the pod's events.".into()))
}
