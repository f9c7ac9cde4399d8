//! Why a rollout is held up. Each cause is a small rule, and `rules.rs` lists them.

mod admission;
mod blame;
mod check;
mod conflicts;
mod controller;
mod crash;
mod deletion;
mod exits;
mod failed_pods;
mod flapping;
mod hooks;
mod image;
mod job;
mod limit_ranges;
mod limits;
mod mounted_command;
mod no_node;
mod node;
mod node_choice;
mod node_name;
mod old_pod_holds;
mod outdated_pod;
mod own_pods;
mod patience;
mod paused;
mod peers;
mod pod_churn;
mod probe_port;
mod probes;
mod promotion;
mod provisioning;
mod quota;
mod room;
mod rules;
mod runtime;
mod scheduling;
mod setup;
mod side_effects;
mod stale_annotation;
mod starting;
mod sub_path;
mod suspects;
mod termination;
pub mod traffic;
mod unknown;
mod volumes;

pub use blame::{Blame, clear_the_release};
pub use rules::find;
pub use side_effects::SUSPECT_FOR;

use crate::command::Command;
use crate::rollout::diagnosis::pending::{Group, Stage};
use crate::rollout::diagnosis::{Context, changes};
use crate::rollout::model::difference::Difference;
use crate::rollout::model::shape::codes;
use crate::rollout::{Name, Time};
use crate::text::{count, near_misses};

const CHANGED_SINCE: &str = "changed since revision";

codes! {
    /// Of two causes with the same severity, the earlier here is nearer the root, and is shown first.
    enum CauseCode {
        BeingDeleted = "being-deleted",
        InvalidSpec = "invalid-spec",
        AnalysisFailed = "analysis-failed",
        Aborted = "aborted",
        Paused = "paused",
        JobFailed = "job-failed",
        ReplicaSetChurn = "replicaset-churn",
        ReplicasConflict = "replicas-conflict",
        StaleAnnotation = "stale-annotation",
        ControllerSilent = "controller-silent",
        OutdatedPod = "outdated-pod",
        NodeLost = "node-lost",
        LimitTooSmall = "limit-too-small",
        NodeRejected = "node-rejected",
        WaitingForTermination = "waiting-for-termination",
        MissingServiceAccount = "missing-service-account",
        WebhookUnreachable = "webhook-unreachable",
        AdmissionDenied = "admission-denied",
        ImagePull = "image-pull",
        MissingConfig = "missing-config",
        StartFailed = "start-failed",
        OomKilled = "oom-killed",
        InitFailed = "init-failed",
        StartupProbe = "startup-probe",
        LivenessProbe = "liveness-probe",
        CrashLoop = "crash-loop",
        PodChurn = "pod-churn",
        VolumeMount = "volume-mount",
        Sandbox = "sandbox",
        ReadinessProbe = "readiness-probe",
        ReadinessGate = "readiness-gate",
        StillStarting = "still-starting",
        Quota = "quota",
        SchedulingGate = "scheduling-gate",
        NodeUnavailable = "node-unavailable",
        Taint = "taint",
        NodeSelector = "node-selector",
        HostPort = "host-port",
        InsufficientResources = "insufficient-resources",
        VolumeClaim = "volume-claim",
        TopologySpread = "topology-spread",
        Affinity = "affinity",
        AntiAffinity = "anti-affinity",
        WaitingForNode = "waiting-for-node",
        NoTraffic = "no-traffic",
        CheckFailed = "check-failed",
        ResourceNotReady = "resource-not-ready",
        MissingMember = "missing-member",
        DeployFailed = "deploy-failed",
        NotApplied = "not-applied",
        RolledBack = "rolled-back",
        SyncFailed = "sync-failed",
        SyncBlocked = "sync-blocked",
        ReleaseFailed = "release-failed",
        ReleasePending = "release-pending",
        Unknown = "unknown",
    }
}

impl CauseCode {
    /// The app ran and failed, so what it read may be at fault.
    pub fn is_in_the_app(self) -> bool {
        matches!(
            self,
            Self::InitFailed | Self::StartupProbe | Self::LivenessProbe | Self::CrashLoop | Self::ReadinessProbe
        )
    }

    /// The way out of a deadlock that stops no pod, where there is one.
    pub fn more_room(self, context: &Context) -> Option<&'static str> {
        match self {
            Self::Quota => Some("raise the quota"),
            Self::VolumeClaim | Self::VolumeMount => None,
            _ if context.kind().controller().is_per_node() => None,
            _ => Some("add a node"),
        }
    }
}

/// How surely a cause holds the rollout up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// It may be a slow start, or a wait that ends by itself.
    Waiting,
    /// A first exit or kill, which one restart may cure. Enough for `degraded`, not for `stuck`.
    Failing,
    /// It will not clear by itself.
    Blocking,
}

codes! {
    /// Declared from most to least hopeful.
    enum UndoHelps { Yes = "yes", Maybe = "maybe", No = "no" }
}

/// No text in a cause changes with the clock alone, so that a tick is never news.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub code: CauseCode,
    pub summary: String,
    pub evidence: Vec<String>,
    pub fix: String,
    /// The command that carries the fix out, or that shows more.
    pub command: Option<Command>,
    pub undo_helps: UndoHelps,
    pub blame: Blame,
    /// `undo_helps` is about a rollback of the whole Helm release.
    pub is_of_helm: bool,
    /// What the cluster or the app said, where a rule knows. Workloads whose facts are equal fail for one reason.
    pub facts: Vec<String>,
    pub pods: Vec<Name>,
    pub since: Time,
    pub severity: Severity,
    /// What the workload's own old pods hold, if they are in the way and may not stop first.
    pub deadlock: Option<String>,
    /// It is about pods of an older revision.
    pub is_old: bool,
    /// When the container last ended, if it has had so few tries that the kubelet's next may yet succeed.
    pub early_exit: Option<Time>,
}

impl Cause {
    /// `An undo would help.`
    pub fn outlook(&self) -> String {
        let helps = match self.undo_helps {
            UndoHelps::Yes => "would help",
            UndoHelps::Maybe => "may help",
            UndoHelps::No if self.code == CauseCode::NoTraffic && !self.is_of_helm => {
                "would not help, since it changes only the pods"
            }
            UndoHelps::No if self.is_old && self.is_of_helm => "to its last revision would not help",
            UndoHelps::No => "would not help",
        };
        format!("{} {helps}.", if self.is_of_helm { "An undo of the release" } else { "An undo" })
    }

    /// It counts against the revision.
    pub fn is_failure(&self) -> bool {
        use CauseCode::{BeingDeleted, PodChurn, ReplicasConflict, StaleAnnotation};
        use CauseCode::{ControllerSilent, NodeLost, Paused, WaitingForTermination};
        let is_any_revisions =
            matches!(self.code, CauseCode::CheckFailed | CauseCode::NoTraffic) && self.undo_helps == UndoHelps::No;
        self.severity >= Severity::Failing
            && !self.is_old
            && self.blame != Blame::Cleared
            && !is_any_revisions
            && !matches!(self.code, BeingDeleted | PodChurn | ReplicasConflict | StaleAnnotation)
            && !matches!(self.code, Paused | ControllerSilent | NodeLost | WaitingForTermination)
    }

    pub fn new(code: CauseCode, since: Time, summary: String, fix: impl Into<String>) -> Self {
        Self {
            code,
            summary,
            evidence: Vec::new(),
            fix: fix.into(),
            command: None,
            undo_helps: UndoHelps::No,
            blame: Blame::Open,
            is_of_helm: false,
            facts: Vec::new(),
            pods: Vec::new(),
            since,
            severity: Severity::Blocking,
            deadlock: None,
            is_old: false,
            early_exit: None,
        }
    }

    /// A cause that holds a group of pods.
    fn of(group: &Group, code: CauseCode, summary: String, fix: impl Into<String>) -> Self {
        let pods = group.pods.iter().map(|pod| pod.name.clone()).collect();
        Self {
            evidence: group.details.clone(),
            // What holds a pod that runs is in its log or its probes, which only its rule knows.
            facts: if group.stage <= Stage::Stopped { group.details.clone() } else { Vec::new() },
            pods,
            is_old: group.is_old,
            ..Self::new(code, group.since, summary, fix)
        }
    }

    fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// `None` keeps the command that it has.
    pub fn with_command(self, command: impl Into<Option<Command>>) -> Self {
        Self { command: command.into().or(self.command), ..self }
    }

    /// Adds lines of evidence.
    pub fn noting(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        for line in evidence {
            if !line.is_empty() && !self.evidence.contains(&line) {
                self.evidence.push(line);
            }
        }
        self
    }

    /// Ties it to the changes that could have brought it about. An undo helps if there are any. If there are none, it
    /// may still help a rollout that changes anything at all, since a rule knows only the usual ways.
    fn blaming(mut self, context: &Context, could_cause: impl Fn(&Difference) -> bool) -> Self {
        if self.is_old {
            return self;
        }
        let suspects: Vec<_> = context.changes.iter().filter(|change| could_cause(change)).collect();
        let Some(previous) = context.previous().filter(|_| !suspects.is_empty()) else {
            let changes = context.changes.iter().any(|change| *change != Difference::Restart);
            return if changes && !context.progress.finished { self.undo_may_help(context) } else { self };
        };
        let ailing = previous.counts.unready > 0 && previous.counts.available == 0;
        self.undo_helps = if ailing { UndoHelps::Maybe } else { UndoHelps::Yes };
        let changed = changes::exactly(&suspects);
        self.noting([format!("{CHANGED_SINCE} {}: {changed}", previous.number)])
    }

    /// Where no change explains it, an undo may still help.
    fn undo_may_help(mut self, context: &Context) -> Self {
        if self.undo_helps == UndoHelps::No && context.previous().is_some() && !self.is_old {
            self.undo_helps = UndoHelps::Maybe;
        }
        self
    }
}

/// `2 new pods`, or `2 pods` once the rollout is over.
fn subject(context: &Context, group: &Group) -> String {
    count(
        group.count,
        if group.is_old {
            "old pod"
        } else if context.progress.finished {
            "pod"
        } else {
            "new pod"
        },
    )
}

/// The verb's form that goes with [`subject`].
fn agreeing<'a>(group: &Group, one: &'a str, many: &'a str) -> &'a str {
    if group.count == 1 { one } else { many }
}

/// Ends with one full stop, whatever the cluster's words ended with.
fn sentence(text: String) -> String {
    format!("{}.", text.trim_end_matches(['.', ' ', '\n', ':']))
}

/// The text between two marks, or from the first to the end.
fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(open)?;
    Some(rest.split_once(close).map_or(rest, |(inner, _)| inner))
}

/// ` Did you mean app.yml?`, or nothing.
fn did_you_mean<'a>(written: &str, existing: impl IntoIterator<Item = &'a str>) -> String {
    near_misses(written, existing).first().map(|near| format!(" Did you mean {near}?")).unwrap_or_default()
}

/// Whether a change is to one of these fields, of the pod or of a container.
fn touches(change: &Difference, fields: &[&str]) -> bool {
    match change {
        Difference::PodField(field) | Difference::ContainerField { field, .. } => fields.contains(&field.as_str()),
        _ => false,
    }
}

/// Whether a change could alter how this container runs.
fn alters(change: &Difference, name: &str) -> bool {
    match change {
        Difference::Image { container, .. }
        | Difference::Resource { container, .. }
        | Difference::Env { container, .. }
        | Difference::ContainerField { container, .. } => container == name,
        // The containers of a pod share its ports and its volumes.
        Difference::ContainerAdded(_) | Difference::ContainerRemoved(_) => true,
        _ => touches(
            change,
            &[
                "volumes",
                "securityContext",
                "serviceAccountName",
                "hostNetwork",
                "dnsPolicy",
                "automountServiceAccountToken",
            ],
        ),
    }
}
