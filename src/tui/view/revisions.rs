//! Pane 4: the timeline.

use super::board::View;
use super::canvas::Rows;
use super::theme;
use crate::document::line::{Ink, Line, line};
use crate::rollout::Time;
use crate::rollout::report::Rollout;
use crate::rollout::revisions::history::{Entry, RevisionInfo};
use crate::rollout::revisions::last_good::Why;
use crate::text::age;
use crate::tui::state::board::{Item, Pane};
use crate::tui::state::chart::Layer;

pub fn rows(view: View) -> Rows {
    let View { board, rollout, width, .. } = view;
    let widest =
        |cell: &dyn Fn(&RevisionInfo) -> Line| rollout.history.revisions().map(|r| cell(r).width()).max().unwrap_or(0);
    let number = move |revision: &RevisionInfo| {
        let (ink, swatch) = board.palette.find(&revision.pod_key).map_or((Ink::Plain, " "), Layer::symbol);
        line(ink, swatch).then(number(revision))
    };
    let (numbers, outcomes) = (widest(&number) + 1, widest(&|revision| outcome(revision, rollout)) + 2);
    let with_pods = rollout.history.revisions().any(|revision| revision.counts.active() > 0);
    let (pod_counts, causes) = (if with_pods { widest(&pods) + 2 } else { 0 }, widest(&cause));
    let config = board.helm.config_changes(rollout).map(|_| board.helm.changes(rollout));
    let summary = move |revision: &RevisionInfo| {
        let config = config.clone().filter(|_| revision.current);
        line(Ink::Plain, config.unwrap_or_else(|| revision.summary().to_string())).with_new_values()
    };
    let summaries = || widest(&summary);
    let when = move |at: Option<Time>| {
        line(Ink::Faint, at.map_or("earlier  ".into(), |at| format!("{:>3} ago  ", age(rollout.now - at))))
    };
    let rest = width.saturating_sub(numbers + 9 + outcomes + pod_counts);
    // What really changed comes before what somebody said of it.
    let summary_width = if causes == 0 { rest } else { (summaries() + 2).min(rest - causes.min(rest * 2 / 5)) };

    let mut rows = view.rows(Pane::Revisions, move |_, item| {
        let entry = if let Item::Entry(at) = item { rollout.history.entries.get(*at) } else { None };
        let revision = if let Item::Revision(uid) = item { rollout.revision_of(uid) } else { None };
        let aside = line(Ink::Faint, "  ·").pad(numbers);
        vec![match (revision, entry) {
            (Some(revision), _) => {
                let row = number(revision)
                    .pad(numbers)
                    .then(when(revision.began))
                    .then(outcome(revision, rollout).pad(outcomes));
                let marked = line(Ink::Accent, if board.mark.as_ref() == Some(&revision.uid) { "◆ " } else { "" });
                let summary =
                    marked.then(summary(revision)).clip(summary_width.saturating_sub(usize::from(causes > 0)));
                row.then(pods(revision).pad(pod_counts)).then(summary.pad(summary_width)).then(cause(revision))
            }
            (_, Some(Entry::Edit(edit))) => {
                let by = edit.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
                aside
                    .then(when(Some(edit.at).filter(|_| edit.dated)))
                    .and(Ink::Plain, edit.kind.to_string())
                    .and(Ink::Faint, format!("{by}: no new revision{}", edit.reach(&rollout.workload.template)))
            }
            (_, Some(Entry::Pruned(gap))) => {
                let which = if gap.start() == gap.end() {
                    format!("{} is", gap.start())
                } else {
                    format!("{}–{} are", gap.start(), gap.end())
                };
                let limit = rollout.workload.history_limit.map(|limit| format!(" (revisionHistoryLimit is {limit})"));
                aside.and(Ink::Faint, format!("{which} pruned{}", limit.unwrap_or_default()))
            }
            _ => Line::default(),
        }]
    });
    if rollout.current().is_none() {
        let waiting = rollout.history.waiting_summary(&rollout.workload.template);
        rows.head.push(line(Ink::Warn, "no revision yet: ").and(Ink::Plain, waiting).into());
    }
    rows
}

fn number(revision: &RevisionInfo) -> Line {
    let formerly = match revision.formerly.as_slice() {
        [] => String::new(),
        [only] => format!(" (was {only})"),
        [first, last] => format!(" (was {first},{last})"),
        [.., last] => format!(" (was …{last})"),
    };
    line(Ink::Strong, format!(" rev {}", revision.number)).and(Ink::Faint, formerly)
}

fn outcome(revision: &RevisionInfo, rollout: &Rollout) -> Line {
    if revision.current {
        let state = rollout.state;
        return if rollout.pods_known {
            line(Ink::of(state), format!("{} {state}", theme::symbol(state)))
        } else {
            line(Ink::Faint, "  current")
        };
    }
    match revision.outcome() {
        Some(_) if revision.failed() => line(Ink::Bad, "✗ failed"),
        Some(outcome) if revision.undone => line(Ink::Warn, format!("← {outcome}")),
        Some(outcome) if revision.counts.available > 0 => line(Ink::Good, format!("✓ {outcome}")),
        _ if rollout.last_good().is_some_and(|good| good.uid == revision.uid && good.why != Why::Guess) => {
            line(Ink::Plain, "✓ last good")
        }
        outcome => line(Ink::Faint, format!("  {}", outcome.unwrap_or_default())),
    }
}

/// Available, of those wanted.
fn pods(revision: &RevisionInfo) -> Line {
    let (counts, size) = (revision.counts, revision.size);
    line(
        Ink::Plain,
        if size + counts.active() > 0 {
            format!("{}/{}", counts.available, size.max(counts.active()))
        } else {
            String::new()
        },
    )
}

fn cause(revision: &RevisionInfo) -> Line {
    let inherited = if revision.inherited_cause { "inherited: " } else { "" };
    line(Ink::Faint, format!("{inherited}{}", revision.change_cause().unwrap_or_default()))
}
