//! The Applications of an Application. Each is judged by what it says itself, and opens for the rest.

use super::{by_its_health, command, stage};
use crate::rollout::Time;
use crate::rollout::diagnosis::causes::{Cause, CauseCode, UndoHelps};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::ObjectId;
use crate::rollout::model::application::{Application, Watched};

#[derive(Clone, Debug)]
pub struct Child {
    pub id: ObjectId,
    pub state: State,
    pub commits: String,
    /// What it waits for, or what is wrong.
    pub headline: String,
    /// Its summary begins with the child's name.
    pub cause: Option<Cause>,
}

impl Child {
    pub fn reference(&self) -> String {
        format!("app/{}", self.id.name)
    }

    /// How it stands is about an earlier commit than the one that its parent is asked for.
    fn behind(self, parent: &Watched, now: Time) -> Self {
        let headline = format!("It has yet to see {}.", parent.application.status.sync.commits);
        let cause = parent.has_outlasted_polls(now).then(|| {
            Cause::new(CauseCode::SyncBlocked, now, format!("{}: {headline}", self.reference()), super::CHECK)
        });
        Self { state: if cause.is_some() { State::Stuck } else { State::Progressing }, headline, cause, ..self }
    }

    fn of(app: &Application, now: Time) -> Self {
        let mut watched = Watched::default();
        watched.observe(app.clone(), now);
        watched.compared_at = app.status.reconciled_at;
        let mut stage = stage(&watched, false, &[], now);
        // A child that is synced by hand holds nothing of its parent up.
        let held = stage.cause.take_if(|_| stage.state == Some(State::Paused));
        if stage.state.is_none() || held.is_some() {
            stage = by_its_health(app, now);
        }
        let own = stage.cause.as_ref().or(held.as_ref()).map(|cause| cause.summary.clone());
        let cause = stage.cause.map(|cause| Cause {
            summary: format!("{}: {}", app.reference(), cause.summary),
            fix: if cause.code == CauseCode::Unknown { "Open it to see the cause.".into() } else { cause.fix.clone() },
            // The parent's own commit may have nothing to do with it.
            undo_helps: UndoHelps::No,
            command: Some(command(app, "status")),
            ..cause
        });
        Self {
            id: app.id(),
            state: stage.state.unwrap_or(State::Complete),
            commits: super::commits::before_and_latest(&watched).1.to_string(),
            headline: own.or(stage.waiting_for).unwrap_or_default(),
            cause,
        }
    }
}

/// Those in most trouble first.
pub fn of(watched: &Watched, now: Time) -> Vec<Child> {
    let behind: Vec<_> = watched.children_behind().map(Application::id).collect();
    let judge = |app: &Application| match Child::of(app, now) {
        child if behind.contains(&child.id) => child.behind(watched, now),
        child => child,
    };
    let mut children: Vec<_> = watched.children.iter().map(judge).collect();
    children.sort_by(|a, b| (a.state, &a.id).cmp(&(b.state, &b.id)));
    children
}
