//! The health of the objects of a release that are not workloads: that each exists, and what it says of itself.

mod built_in;
mod context;
mod custom;
mod findings;
pub mod object;
mod owned;
mod references;
pub mod routes;
mod signs;
pub mod table;
#[cfg(test)]
mod tests;

use crate::rollout::Time;
use crate::rollout::diagnosis::causes::CauseCode;
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::diagnosis::traffic::Traffic;
use crate::rollout::health::object::{Answers, Lookup};
pub use crate::rollout::model::release::{Asked, Touch};
use crate::rollout::model::{ObjectId, Workload};
use context::{Context, Seen};
pub use findings::{Findings, Judged, ONE_APPLY, Standing};
pub use owned::{Owned, Say};

pub const OLDER: &str = "This is older than the release, which did not change it.";

impl Asked {
    /// False for a workload, which has its own rules, and for what the release has taken out.
    pub fn is_judged_by_lookup(&self) -> bool {
        self.touch != Touch::Deleted && self.id.target().is_none()
    }

    pub fn lookup(&self) -> Lookup {
        Lookup { id: self.id.clone(), api_version: self.api_version.clone(), ..Lookup::default() }
    }
}

/// All that the rules go by.
pub struct Release<'a> {
    pub asked: &'a [Asked],
    pub answers: &'a Answers,
    pub workloads: Vec<Followed<'a>>,
    /// When the latest revision began, if the owner knows.
    pub began: Option<Time>,
    /// The owner is still applying it, so what is missing may yet come.
    pub is_applying: bool,
    /// A Job is among its members or its hooks.
    pub has_jobs: bool,
    pub now: Time,
}

/// A workload of the release, with its own verdict.
pub struct Followed<'a> {
    pub id: ObjectId,
    pub workload: &'a Workload,
    pub traffic: &'a Traffic,
    pub state: State,
    /// When its current revision was created.
    pub template_created: Option<Time>,
}

impl Followed<'_> {
    fn is_finished(&self) -> bool {
        self.state >= State::Held
    }
}

/// What a rule says of one object.
enum Health {
    /// There is no health to read, or none that can be trusted.
    Exists,
    Healthy,
    /// As `Exists`, with something that is worth knowing.
    Note(String),
    /// As `Note`, and worth a place on the screen.
    Warning(NoteCode, String),
    Working {
        why: String,
        since: Time,
    },
    Trouble(Trouble),
    Unknown(String),
    Forbidden,
    /// It is not there, and need not be.
    Absent,
}

struct Trouble {
    code: CauseCode,
    state: State,
    summary: String,
    fix: &'static str,
    evidence: Vec<String>,
    /// None where the cluster keeps no trace of when it began.
    since: Option<Time>,
    /// The other object that it needs, and that is missing or does not fit.
    lacks: Option<ObjectId>,
}

impl Trouble {
    fn new(code: CauseCode, state: State, summary: String, fix: &'static str) -> Self {
        Self { code, state, summary, fix, evidence: Vec::new(), since: None, lacks: None }
    }
}
