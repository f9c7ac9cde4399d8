//! The panel under a list that explains one release or workload: each fact once, under a label.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::command::Command;
use crate::document::line::{Ink, Line, first_sentence, line};
use crate::rollout::diagnosis::causes::{Cause, Severity, UndoHelps};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::ObjectId;
use crate::rollout::report::Rollout;
use crate::rollout::report::list::{Harm, WorkloadRow};
use crate::rollout::report::overview::Row;
use crate::rollout::report::release::{ReleaseReport, SharedCause};
use crate::rollout::{Count, Report};
use crate::text::{out_of, some_of};
use crate::tui::state::evidence::Evidence;
use crate::tui::state::list::List;

/// The rows for the log of the failing member.
const LOG: usize = 12;

pub struct Why<'a> {
    pub title: Line,
    /// In the order in which they are read.
    facts: Vec<(Rank, Line)>,
    /// With the cause's summary, which may quote it.
    log: Option<(&'a Evidence, &'a str)>,
}

/// Where room is short, the first of these are kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Cause,
    Impact,
    Undo,
    OtherCause,
    RestOfCause,
    Fix,
    Evidence,
}

impl<'a> Why<'a> {
    /// None for a release that has no trouble. `has_key` tells whether `u` would now make the undo that is advised.
    pub fn of_release(list: &'a List, has_key: bool) -> Option<Self> {
        let mut failing = failing(list);
        let (first, release) = (failing.next()?, &list.release);
        let members = release.members.iter().filter(|it| it.counts).map(|it| Row::of_workload(&it.row));
        let names = some_of(first.members.iter().map(ObjectId::reference));
        let summary = first.cause.summary.strip_prefix(&format!("{names}: ")).unwrap_or(&first.cause.summary);
        let mut facts = sentences("Cause", summary);
        let context = first.context.iter().take(2 - facts.len());
        facts.extend(context.map(|context| (Rank::RestOfCause, labelled("", Ink::Faint, context))));
        facts.extend(failing.map(|shared| (Rank::OtherCause, labelled("Also", Ink::Plain, &shared.cause.summary))));
        facts.extend(impact(&Vec::from_iter(members)));
        let log = Some((&list.evidence, summary));
        facts.extend(advice(&first.cause, Some(list), true, has_key));
        Some(Self { title: line(Ink::Bad, "Why").and_verbatim(Ink::Plain, format!("  {names}")), facts, log })
    }

    /// `members` are those of a release's row. `list` is the release that the row is or belongs to, if it has been read.
    pub fn of_row(row: &Row, members: &[Arc<Row>], list: Option<&'a List>, has_key: bool) -> Self {
        let is_release = list.is_some_and(|list| list.release.subject.name == row.name.as_str());
        if let Some(why) = list.filter(|_| is_release).and_then(|list| Self::of_release(list, has_key)) {
            return why;
        }
        let worst = members.first().filter(|member| member.needs_attention()).map_or(row, |member| member);
        let is_its = |shared: &SharedCause| shared.members.iter().any(|id| id.reference() == worst.name);
        let shared = list.and_then(|list| failing(list).enumerate().find(|(_, shared)| is_its(shared)));
        // The log is that of the release's first cause.
        let log = list.filter(|_| shared.is_some_and(|(place, _)| place == 0)).map(|list| &list.evidence);
        let title = |ink, word| line(ink, word).and_verbatim(Ink::Plain, format!("  {}", worst.name));
        let (title, mut facts) = match worst.state.troubled() {
            true => (title(Ink::Bad, "Why"), sentences("Cause", &worst.headline)),
            false if worst.warns => (title(Ink::Warn, "Why"), sentences("Seen", &worst.headline)),
            false => {
                let state = labelled("State", Ink::of(row.state), row.state.to_string());
                (title(Ink::Accent, "Now"), vec![(Rank::Cause, state.and(Ink::Plain, format!("  {}", row.headline)))])
            }
        };
        facts.extend(if members.is_empty() { impact(&[row]) } else { impact(members) });
        if let Some(cause) = shared.map(|(_, shared)| &shared.cause).or(worst.why.as_deref()) {
            facts.extend(advice(cause, list, log.is_some(), has_key));
        }
        Self { title, facts, log: log.zip(shared.map(|(_, shared)| shared.cause.summary.as_str())) }
    }

    /// For the frame.
    pub fn legend() -> Line {
        line(Ink::Accent, "i").and(Ink::Faint, " shows all")
    }

    /// The facts, and the log in the room that they leave.
    pub fn lines(&self, width: usize, height: usize) -> Vec<Line> {
        let mut ranked: Vec<_> = self.facts.iter().enumerate().collect();
        ranked.sort_by_key(|(_, (rank, _))| *rank);
        let (mut shown, mut left) = (BTreeMap::new(), height);
        for (place, (_, fact)) in ranked {
            left -= shown.entry(place).or_insert(fact.wrap_to(width, left)).len();
        }
        let log = self.log.map(|(log, summary)| log.lines(summary, width, left.min(LOG))).unwrap_or_default();
        // Spare rows set the parts apart: the cause, its impact, what to do, and the evidence.
        let (mut lines, mut gaps) = (Vec::new(), Some(left - log.len()).filter(|spare| *spare >= 3).unwrap_or(0));
        let mut last = Rank::Cause;
        for (place, rows) in shown.into_iter().filter(|(_, rows)| !rows.is_empty()) {
            let rank = self.facts[place].0;
            if gaps > 0 && rank != last && (rank == Rank::Impact || last == Rank::Impact || rank == Rank::Evidence) {
                lines.push(Line::default());
                gaps -= 1;
            }
            last = rank;
            lines.extend(rows);
        }
        lines.extend(log);
        lines
    }
}

fn failing(list: &List) -> impl Iterator<Item = &SharedCause> {
    list.release.causes.iter().filter(|shared| shared.cause.severity > Severity::Waiting)
}

fn edit_to_undo(List { release, .. }: &List) -> Option<ObjectId> {
    release.failing().next().and_then(Rollout::edit_to_undo).filter(|_| release.is_undone_by_members())
}

/// A hook may have migrated data, so the advice to undo does not stand without it.
fn hooks_that_stay(release: &ReleaseReport) -> Option<(Rank, Line)> {
    let hooks = release.members.iter().filter(|it| it.hook.is_some() && it.row.state == State::Complete);
    let names = some_of(hooks.map(|hook| hook.id.reference()));
    let caution = labelled("", Ink::Warn, format!("It does not reverse what {names} did."));
    (!names.is_empty() && !release.is_undone_by_members()).then_some((Rank::Undo, caution))
}

pub fn labelled(label: &str, ink: Ink, text: impl AsRef<str>) -> Line {
    line(Ink::Faint, format!("{label:<8}")).hang().and(ink, text)
}

/// The first sentence of a cause says what is wrong, so it stands out.
fn sentences(label: &str, summary: &str) -> Vec<(Rank, Line)> {
    let [first, rest] = first_sentence([Ink::Strong, Ink::Faint], summary);
    let rest = (rest.width() > 0).then(|| (Rank::RestOfCause, labelled("", Ink::Plain, "").then(rest)));
    [(Rank::Cause, labelled(label, Ink::Plain, "").then(first))].into_iter().chain(rest).collect()
}

/// For a headline: `7 of 8 available  2 not Ready`.
pub fn counts([available, wanted]: [Count; 2], unready: Count, state: State) -> Line {
    let unready = if unready > 0 { format!("  {unready} not Ready") } else { String::new() };
    let ink = match available {
        _ if available < wanted => Ink::Warn,
        0 => Ink::Faint,
        _ => Ink::Good,
    };
    line(ink, out_of(available, wanted, "available")).and(Ink::of_unready(state), unready)
}

/// The cause, its impact and its fix, to begin a workload's own pane with. They take at most `most` rows.
pub fn of_workload(report: &Report, has_key: bool, width: usize, most: usize) -> Vec<Line> {
    let cause = report.sure().and_then(|rollout| rollout.causes.first());
    let mut facts = cause.map(|cause| sentences("Cause", &cause.summary)).unwrap_or_default();
    facts.extend(impact(&[Row::of_workload(&WorkloadRow::of(report))]));
    if let Some(cause) = cause {
        let helps = cause.undo_helps == UndoHelps::Yes;
        facts.extend(helps.then(|| (Rank::Fix, advised("Undo", &cause.outlook(), has_key))));
        let is_an_undo = !helps && cause.command.as_ref().is_some_and(is_undo);
        facts.push((
            Rank::Undo,
            if is_an_undo { advised("Fix", &cause.fix, has_key) } else { labelled("Fix", Ink::Plain, &cause.fix) },
        ));
    }
    Why { title: Line::default(), facts, log: None }.lines(width, most)
}

fn is_undo(command: &Command) -> bool {
    command.to_string().starts_with("rolltop undo ")
}

/// An undo that would help, with its key.
fn advised(label: &str, text: &str, has_key: bool) -> Line {
    let key = if has_key { Line::default().and_marked(Ink::Good, " u ").and(Ink::Plain, " ") } else { Line::default() };
    labelled(label, Ink::Plain, "").then(key).and(Ink::Good, text)
}

/// What is left of these workloads. Those that do most harm are named, if there are several.
fn impact(rows: &[impl Borrow<Row>]) -> Option<(Rank, Line)> {
    let with_pods = || rows.iter().map(Borrow::borrow).filter_map(|row: &Row| Some((row, row.pods?)));
    let (worst, _) = with_pods().min_by_key(|(row, _)| row.urgency)?;
    let alike = || with_pods().filter(|(row, _)| row.harm == worst.harm);
    let [available, wanted] = [0, 1].map(|which| alike().map(|(_, pods)| pods[which]).sum::<Count>());
    let name =
        if rows.len() > 1 { format!(" of {}", some_of(alike().map(|(row, _)| &row.name))) } else { String::new() };
    let (ink, sentence) = match worst.harm {
        Harm::Outage => (Ink::Bad, format!("Outage: no request reaches a pod{name}.")),
        Harm::Short if available == 0 => (Ink::Warn, format!("No pod{name} is available.")),
        Harm::Short => (Ink::Warn, format!("Only {available} of {wanted} pods{name} are available.")),
        Harm::None => {
            let sum = |of: &dyn Fn(&Row, [Count; 2]) -> Count| with_pods().map(|(row, pods)| of(row, pods)).sum();
            let (available, wanted): (Count, Count) = (sum(&|_, pods| pods[0]), sum(&|_, pods| pods[1]));
            // Available pods may still answer with errors, so this says nothing of requests.
            let (still, more) =
                if worst.state.troubled() && available >= wanted { ("still ", "more ") } else { ("", "") };
            let unready = match sum(&|row, _| row.unready) {
                0 => String::new(),
                pods => format!(", {pods} {more}not Ready"),
            };
            (Ink::Plain, format!("{}{unready}.", out_of(available, wanted, &format!("pods {still}available"))))
        }
    };
    Some((Rank::Impact, labelled(if worst.state.troubled() { "Impact" } else { "Pods" }, ink, sentence)))
}

/// What to do about a cause, and its evidence. Where an undo helps, the other fixes are left to the page of `i`.
/// `is_first` tells that it is the first cause of the release in `list`.
fn advice(cause: &Cause, list: Option<&List>, is_first: bool, has_key: bool) -> Vec<(Rank, Line)> {
    let first = list.filter(|_| is_first);
    let (has_log, edited) = (first.is_some_and(|list| list.evidence.has_log()), first.and_then(edit_to_undo));
    let hooks = list.and_then(|list| hooks_that_stay(&list.release));
    let hooks = hooks.filter(|_| cause.undo_helps != UndoHelps::No && (is_first || cause.is_of_helm));
    let helps = edited.is_some() || cause.undo_helps == UndoHelps::Yes;
    let outlook = edited.map_or_else(|| cause.outlook(), |id| format!("An undo of the edit of {id} would help."));
    let undo = match helps {
        true => advised("Undo", &outlook, has_key),
        false => labelled("Undo", Ink::Warn, outlook),
    };
    let command = cause.command.iter().filter(|command| !is_undo(command)).map(ToString::to_string);
    let command = command.map(|command| labelled("", Ink::Plain, "").and_verbatim(Ink::Accent, command));
    let seen = cause.evidence.iter().filter(|text| !(has_log && text.starts_with("log: ")));
    let seen = seen.enumerate().map(|(at, text)| labelled(if at == 0 { "Seen" } else { "" }, Ink::Faint, text));
    let fix = [labelled("Fix", Ink::Plain, &cause.fix)].into_iter().chain(command);
    let fix = fix.filter(|_| !(helps && has_key)).map(|line| (Rank::Fix, line));
    [(Rank::Undo, undo)].into_iter().chain(hooks).chain(fix).chain(seen.map(|line| (Rank::Evidence, line))).collect()
}
