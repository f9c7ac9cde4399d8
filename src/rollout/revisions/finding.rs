//! What the checks of a change find, and whom each finding stops.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::command::Command;
use crate::rollout::diagnosis::causes::Cause;
use crate::rollout::model::shape::codes;
use crate::rollout::model::{ObjectId, Owner, Workload};

codes! {
    /// In the order on screen.
    enum FindingCode {
        CannotBeApplied = "cannot-be-applied",
        MissingReference = "missing-reference",
        Outage = "outage",
        AutoscalerWillRevert = "autoscaler-will-revert",
        NoTraffic = "no-traffic",
        HelmRunning = "helm-running",
        DeletesData = "deletes-data",
        OverwritesLiveChange = "overwrites-live-change",
        RerunsJob = "reruns-job",
        GitopsWillRevert = "gitops-will-revert",
        NotRead = "not-read",
        DeletesCustomResource = "deletes-custom-resource",
        BadConfig = "bad-config",
        TargetFailedBefore = "target-failed-before",
        PodNotDeleted = "pod-not-deleted",
        SameTrouble = "same-trouble",
        StaysTerminating = "stays-terminating",
        MissingPullSecret = "missing-pull-secret",
        PodsRefused = "pods-refused",
        WillNotFit = "will-not-fit",
        EmptiesService = "empties-service",
        StartsBesideTerminating = "starts-beside-terminating",
        Autoscaled = "autoscaled",
        OperatorManaged = "operator-managed",
        GitopsManaged = "gitops-managed",
        HelmManaged = "helm-managed",
        MutableTag = "mutable-tag",
        ConfigNotRestored = "config-not-restored",
        HookNotReversed = "hook-not-reversed",
        LastAppliedStale = "last-applied-stale",
        Unchecked = "unchecked",
    }
}

/// Who reads the preview of a change. What stops one of these also stops those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reader {
    /// In the dashboard, or at a prompt.
    Person,
    /// Somebody asked for this very change, with `--yes` or with no terminal.
    Script,
    /// `--undo-on-failure`.
    Nobody,
}

impl FindingCode {
    /// None for a warning.
    fn stops(self) -> Option<Reader> {
        match self {
            Self::CannotBeApplied
            | Self::MissingReference
            | Self::Outage
            | Self::AutoscalerWillRevert
            | Self::NoTraffic
            | Self::HelmRunning
            | Self::DeletesData
            | Self::OverwritesLiveChange
            | Self::RerunsJob
            | Self::GitopsWillRevert => Some(Reader::Person),
            Self::NotRead => Some(Reader::Script),
            Self::DeletesCustomResource => Some(Reader::Nobody),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub code: FindingCode,
    pub summary: String,
    /// To copy and to run in this order. rolltop never runs them.
    #[serde(rename = "command", skip_serializing_if = "Vec::is_empty", serialize_with = "as_one_line")]
    pub commands: Vec<Command>,
    /// The Argo CD Application whose own undo is the way past it.
    #[serde(skip)]
    pub application: Option<ObjectId>,
    #[serde(skip)]
    stops: Option<Reader>,
}

fn one_line(commands: &[Command]) -> String {
    Vec::from_iter(commands.iter().map(ToString::to_string)).join(" && ")
}

fn as_one_line<S: Serializer>(commands: &[Command], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&one_line(commands))
}

impl Finding {
    pub fn new(code: FindingCode, summary: String) -> Self {
        Self { code, summary, commands: Vec::new(), application: None, stops: code.stops() }
    }

    pub fn with_command(mut self, command: Command) -> Self {
        self.commands.push(command);
        self
    }

    pub fn of_application(self, application: ObjectId) -> Self {
        Self { application: Some(application), ..self }
    }

    /// Marks it as the result of a check that can block and got no answer. Only a person may go ahead without one.
    pub fn unanswered(self) -> Self {
        self.stopping(Reader::Script)
    }

    /// It stops this reader and those after it, whatever its code.
    pub fn stopping(self, reader: Reader) -> Self {
        Self { stops: Some(reader), ..self }
    }

    /// `verb` is what to do to the owner too.
    pub fn operator(workload: &Workload, verb: &str) -> Option<Self> {
        let (Owner { kind, name, .. }, owned) = (workload.owner.as_ref()?, workload.target.kind);
        let summary =
            format!("{kind} {name} owns this {owned}, so its operator may revert this. Also {verb} the {kind}.");
        Some(Self::new(FindingCode::OperatorManaged, summary))
    }

    pub fn same_trouble(cause: &Cause) -> Self {
        Self::new(FindingCode::SameTrouble, format!("A new pod may meet the same trouble: {}", cause.summary))
    }

    /// Something else owns the template, and may put it back.
    pub fn may_revert(&self) -> bool {
        matches!(self.code, FindingCode::GitopsWillRevert | FindingCode::GitopsManaged | FindingCode::OperatorManaged)
    }

    pub fn blocks(&self, reader: Reader) -> bool {
        self.stops.is_some_and(|first| reader >= first)
    }

    /// Its commands as one line for a shell.
    pub fn command(&self) -> Option<String> {
        (!self.commands.is_empty()).then(|| one_line(&self.commands))
    }
}

/// Why something could not be looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Forbidden,
    NoAnswer,
    /// A webhook with side effects refuses every dry run, and may still take the write.
    NoDryRun,
    NotUnderstood,
    TooManyNodes,
}

impl Gap {
    /// A check that the user's Role forbids stays a warning, so that the smallest Role can still undo.
    pub fn finding(self, subjects: &[&str], can_block: bool) -> Finding {
        let finding = Finding::new(FindingCode::Unchecked, format!("Not checked ({self}): {}.", subjects.join(", ")));
        if can_block && self == Self::NoAnswer { finding.unanswered() } else { finding }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Forbidden => "forbidden",
            Self::NoAnswer => "no answer",
            Self::NoDryRun => "a webhook allows no dry run",
            Self::NotUnderstood => "not valid YAML",
            Self::TooManyNodes => "too many nodes",
        })
    }
}

/// All that has been learnt of a change before it is made.
#[derive(Clone, Debug, Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    /// Why it cannot be made at all.
    pub refused: Option<String>,
    /// The checks that have not answered yet.
    pub awaited: Vec<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Check {
    /// What it looks at, such as `Argo CD`.
    pub subject: &'static str,
    /// Its answer may stop the change. The others only warn.
    pub can_block: bool,
}
