//! One row of the first screen: a release, a workload, or another object that is in trouble.

use std::sync::Arc;

use crate::rollout::diagnosis::causes::{Cause, CauseCode};
use crate::rollout::diagnosis::state::State;
use crate::rollout::health::Judged;
use crate::rollout::model::edited::HelmRevision;
use crate::rollout::model::release::{ReleaseName, Status};
use crate::rollout::report::list::{Harm, Urgency, WorkloadRow};
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::{Count, Name, Target, Time};
use crate::text::count;

/// What has a screen of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Screen {
    Release(ReleaseName),
    Workload(Target),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub opens: Screen,
    /// What to undo in its place: a workload's release, where it alone would not be enough, or the one workload of a
    /// release that was broken by hand.
    pub undone_with: Option<Screen>,
    pub namespace: Name,
    /// Such as `helm/shop` or `deploy/api`.
    pub name: Name,
    pub state: State,
    pub harm: Harm,
    pub urgency: Urgency,
    pub since: Option<Time>,
    pub cause_since: Option<Time>,
    /// `#14`, a commit, or `rev 9`.
    pub revision: Name,
    /// Those that are available, and those that are wanted.
    pub pods: Option<[Count; 2]>,
    pub unready: Count,
    pub cause: Option<CauseCode>,
    /// That cause in full, for a workload that the list has looked at by itself.
    pub why: Option<Arc<Cause>>,
    pub headline: String,
    /// The headline casts doubt on a rollout that has passed.
    pub warns: bool,
}

impl Row {
    pub fn of_workload(row: &WorkloadRow) -> Self {
        let rolls_out = row.target.kind.rolls_out();
        Self {
            opens: Screen::Workload(row.target.clone()),
            undone_with: None,
            namespace: row.target.namespace.as_str().into(),
            name: row.target.reference().into(),
            state: row.state,
            harm: row.harm,
            urgency: row.urgency(),
            since: row.since,
            cause_since: row.cause_since,
            revision: row.revision.filter(|_| rolls_out).map(|it| format!("rev {it}")).unwrap_or_default().into(),
            pods: (rolls_out && !row.counts().is_empty()).then_some([row.available, row.replicas]),
            unready: row.unready,
            cause: row.cause,
            why: None,
            headline: row.headline.clone(),
            warns: row.warns,
        }
    }

    fn in_state(release: &ReleaseName, namespace: Name, name: String, state: State) -> Self {
        Self {
            opens: Screen::Release(release.clone()),
            undone_with: None,
            namespace,
            name: name.into(),
            state,
            harm: Harm::None,
            urgency: (Harm::None, false, state, 0),
            since: None,
            cause_since: None,
            revision: Name::default(),
            pods: None,
            unready: 0,
            cause: None,
            why: None,
            headline: String::new(),
            warns: false,
        }
    }

    /// It has no screen, so it opens its release.
    pub(super) fn of_object(release: &ReleaseName, object: &Judged) -> Self {
        let state = object.state().unwrap_or(State::Unknown);
        Self {
            since: object.since,
            cause: object.cause.as_ref().map(|cause| cause.code),
            headline: object.headline.clone(),
            ..Self::in_state(release, object.id.namespace.clone(), object.id.reference(), state)
        }
    }

    /// `members` have the worst first. Without a report, the release is judged by them and by Helm's status.
    pub(super) fn of_release(
        name: &ReleaseName,
        members: &[Arc<Self>],
        latest: Option<&HelmRevision>,
        report: Option<&ReleaseReport>,
    ) -> Self {
        let of_helm = latest.map(|latest| match latest.status {
            Status::Failed => State::Failed,
            status if status.is_pending() => State::Progressing,
            _ => State::Complete,
        });
        let glance = members.iter().map(|member| member.state).chain(of_helm).min().unwrap_or(State::Unknown);
        let (state, worst) = (report.map_or(glance, |report| report.state), members.first());
        let namespace = worst.map_or(&name.namespace, |member| &member.namespace).clone();
        let mut row = Self::in_state(name, namespace, name.to_string(), state);
        row.urgency = worst.map_or(row.urgency, |worst| worst.urgency.min(row.urgency));
        row.harm = row.urgency.0;
        row.pods = members.iter().filter_map(|member| member.pods).reduce(|[a, b], [c, d]| [a + c, b + d]);
        row.unready = members.iter().filter(|member| member.pods.is_some()).map(|member| member.unready).sum();
        row.cause_since = members.iter().filter(|it| it.state.troubled()).filter_map(|it| it.began()).min();
        row.why = worst.and_then(|worst| worst.why.clone());
        let Some(report) = report else {
            row.since = worst.and_then(|worst| worst.since).or(latest.and_then(|latest| latest.created));
            row.revision = latest.map(|latest| format!("#{}", latest.number)).unwrap_or_default().into();
            row.headline = match latest.filter(|latest| !latest.status.succeeded()) {
                Some(latest) => format!("Helm says that it is {}.", latest.status.word()),
                None => count(members.len(), "workload"),
            };
            return row;
        };
        let revisions = report.owner.as_ref().map_or("", |owner| &owner.revisions);
        row.revision = revisions.rsplit(' ').next().unwrap_or_default().into();
        row.since = report.since;
        if let ([only], true) = (&Vec::from_iter(report.failing())[..], report.is_undone_by_members()) {
            row.undone_with = Some(Screen::Workload(only.workload.target.clone()));
        }
        // A member's row tells its own cause, so the release's tells what changed.
        let is_told = members.iter().any(|member| member.needs_attention());
        row.cause = report.causes.first().filter(|_| state.troubled() && !is_told).map(|shared| shared.cause.code);
        let compared = report.record.as_ref().filter(|record| record.from.is_some());
        row.headline = match compared.map_or_else(|| report.changes(), |record| record.brief()) {
            _ if state != State::Complete && !is_told => report.summary(),
            _ if report.is_undone_by_members() => format!("Changed by hand after {}", row.revision),
            changes if changes.is_empty() => count(report.rollouts().count(), "workload"),
            changes => changes,
        };
        row
    }

    pub fn needs_attention(&self) -> bool {
        self.state.troubled() || self.warns
    }

    /// When its state began. A missed deadline only confirms trouble that began before.
    pub fn began(&self) -> Option<Time> {
        self.cause_since.filter(|_| self.state == State::Failed).into_iter().chain(self.since).min()
    }

    /// Its state in a word.
    pub fn word(&self) -> String {
        if self.harm == Harm::Outage { "outage".into() } else { self.state.to_string() }
    }

    /// `3/4`.
    pub fn counts(&self) -> String {
        self.pods.map(|[available, wanted]| format!("{available}/{wanted}")).unwrap_or_default()
    }
}
