//! The screen of a release: one verdict, a row for each member, the evidence, its pods over time and its revisions.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};

use super::canvas::{FRAME, Row, Rows, length, padded, panel};
use super::release_panels::{self, SMALLEST_PANEL};
use super::strip::{self, ROOM_FOR_STRIPS, Strips};
use super::why::{self, Why};
use super::{application, theme, verdict};
use crate::document;
use crate::document::line::{Ink, Line, brief, line};
use crate::rollout::Count;
use crate::rollout::diagnosis::causes::Severity;
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::health::{Judged, Owned};
use crate::rollout::model::ObjectId;
use crate::rollout::report::list::{Harm, WorkloadRow};
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::tracker::Freshness;
use crate::text::{out_of, span};
use crate::tui::state::App;
use crate::tui::state::chart::Window;
use crate::tui::state::drawn::DrawnList;
use crate::tui::state::list::List;

/// The most dots in a row.
pub const DOTS: Count = 16;
/// The columns that hold the code of any cause, so that the strips seldom move.
const CODE: usize = 28;
const ROOM_FOR_WHY: usize = 18;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &App, list: &List) -> DrawnList {
    let (width, height, release) = (usize::from(padded(area).width), usize::from(area.height), &list.release);
    let mut top = vec![headline(release, width)];
    // The causes have a panel of their own, unless the screen is too short for it.
    let why = Why::of_release(list, app.may_write())
        .filter(|_| release.freshness == Freshness::Live && height >= ROOM_FOR_WHY);
    top.extend(reasons(release, why.is_none(), width, (height / 5).max(1)));
    top.extend(application::steps(release).iter().flat_map(|steps| verdict::indent(steps).wrap_to(width, 2)));
    let rows = rows(list, release, width.saturating_sub(2), (height / 4).max(2));

    // The members give up their last rows, which are the healthy ones, before the other panels go.
    let rest = height.saturating_sub(top.len());
    let has_revisions = rest >= 16 && !list.revisions.is_empty();
    let revisions = if has_revisions { list.revisions.len().min((rest / 6).max(2)) + FRAME } else { 0 };
    let kept = if why.is_some() { (rest - revisions) / 2 } else { 0 }.clamp(SMALLEST_PANEL + 1, SMALLEST_PANEL * 2);
    let least = if why.is_some() { 0 } else { rest / 2 };
    let members = (rows.height(height) + FRAME).min((rest - revisions).saturating_sub(kept).max(least));
    let spare = (rest - revisions).saturating_sub(members);
    let middle = if spare >= SMALLEST_PANEL { spare } else { 0 };
    let [top_area, members, under] =
        Layout::vertical([length(top.len()), Fill(1), length(middle + revisions)]).areas(area);
    let [middle, bottom] = release_panels::split(under, Some(list), revisions);
    verdict::band(buffer, top_area, top, release.state);

    let filter = if list.filter.is_empty() { String::new() } else { format!("  /{}", list.filter) };
    let count = release.members.len() + list.children.len() + attention(release).count();
    let quiet = release.quiet_objects().map(|quiet| format!("  {quiet}")).unwrap_or_default();
    let title = line(Ink::Accent, format!("Members ({count})")).and(Ink::Faint, quiet).and(Ink::Warn, filter);
    panel(buffer, members, title, true);
    let drawn = rows.draw(buffer, members, list.cursor, true, app.drawn.list(None).map_or(0, DrawnList::first));
    if !middle.is_empty() {
        release_panels::details(buffer, middle, if has_revisions { bottom } else { middle }, list, why, true);
    }
    if has_revisions {
        release_panels::revisions(buffer, bottom, list);
    }
    if matches!(release.freshness, Freshness::Stale(_)) {
        theme::dim(buffer, members.union(under));
    }
    drawn
}

/// The state, how long it has held, and what the release changed.
pub fn headline(release: &ReleaseReport, width: usize) -> Line {
    let word = if release.freshness == Freshness::Loading {
        "LOADING".into()
    } else {
        release.state.to_string().to_uppercase()
    };
    let held = release.since.map(|since| format!(" {}", span(release.now - since))).unwrap_or_default();
    let revisions = release.owner.as_ref().map(|owner| format!("  {}", owner.revisions)).unwrap_or_default();
    let harm = release.members.iter().filter(|it| it.counts).map(|it| it.row.harm).min().unwrap_or(Harm::None);
    let left = verdict::badge(release.state, &word, harm).and(Ink::of(release.state), held).and(Ink::Strong, revisions);
    let changes = match (release.changes(), &release.record) {
        (whole, Some(record)) if left.width() + whole.chars().count() + 2 > width => record.brief(),
        (whole, _) => whole,
    };
    let left = left.then(line(Ink::Plain, format!("  {changes}")).with_new_values());
    let rows = || release.members.iter().map(|it| &it.row).filter(|row| row.target.kind.rolls_out());
    let counts = why::counts(
        [rows().map(|it| it.available).sum(), rows().map(|it| it.replicas).sum()],
        rows().map(|it| it.unready).sum(),
        release.state,
    );
    let fits = left.width() + counts.width() + 2 <= width;
    if fits && release.freshness == Freshness::Live && rows().next().is_some() {
        left.spread(counts, width)
    } else {
        left.clip_changes(width)
    }
}

/// The sentences under the headline, most pressing first.
fn reasons(release: &ReleaseReport, with_causes: bool, width: usize, most: usize) -> Vec<Line> {
    let is_live = release.freshness == Freshness::Live;
    let mut causes = release.causes.iter().filter(|shared| is_live && shared.cause.severity > Severity::Waiting);
    let mut sentences = match causes.next() {
        Some(first) => [line(Ink::Strong, &first.cause.summary)]
            .into_iter()
            .chain(first.context.iter().map(|it| line(Ink::Plain, it)))
            .collect(),
        None => vec![line(if is_live { Ink::Plain } else { Ink::Warn }, release.summary())],
    };
    sentences.extend(causes.map(|shared| line(Ink::Warn, "also: ").and(Ink::Plain, &shared.cause.summary)));
    sentences.retain(|_| with_causes);
    for note in release.notes.iter().filter(|note| is_live && note.code != NoteCode::ResourceState) {
        sentences.push(document::release::note(note));
    }
    sentences.iter().flat_map(|sentence| verdict::indent(sentence).wrap_to(width, 2)).take(most).collect()
}

/// A pod that is not Ready has a dot even beyond those that are wanted, since a stuck surge is such a pod.
pub fn dots([available, wanted]: [Count; 2], unready: Count, state: State, most: Count) -> Line {
    let wanted = wanted.max(available + unready);
    let all = wanted.min(most);
    // Rounded down, so that one missing pod shows.
    let filled = (available * all / wanted.max(1)).max((available > 0 && all > 0).into());
    let repeat = |dot: &str, times: i64| dot.repeat(times.try_into().unwrap_or_default());
    // A dot is one pod. Where they do not fit, a bar shows the share.
    let [up, down] = if wanted > most { ["■", "□"] } else { ["●", "○"] };
    line(Ink::Good, repeat(up, filled)).and(Ink::of_unready(state), repeat(down, all - filled))
}

/// An outage stands out from a rollout that is stuck at full strength. `label` says more than the state.
pub fn state(state: State, harm: Harm, label: Option<&str>) -> Line {
    let symbol = theme::symbol(state);
    match (harm, label) {
        (Harm::Outage, _) => Line::default().and_marked(Ink::Bad, format!("{symbol} OUTAGE")),
        (_, Some(label)) => {
            line(Ink::Faint, format!("{} {label}", if state == State::Complete { symbol } else { "·" }))
        }
        _ => line(Ink::of(state), format!("{symbol} {state}")),
    }
}

/// The objects that are not workloads, and are in trouble or at work.
fn attention(release: &ReleaseReport) -> impl Iterator<Item = &Judged> {
    release.objects.objects.iter().filter(|object| object.needs_attention())
}

/// Such a row opens nothing, so it stands above those that the cursor moves on.
fn object_row(object: &Judged, width: usize) -> Row {
    let state = object.state().unwrap_or(State::Unknown);
    let last = match &object.cause {
        Some(cause) => Ink::Bad
            .verbatim(cause.code)
            .and(Ink::Plain, if width > 110 { format!("  {}", object.headline) } else { String::new() }),
        None => line(Ink::Plain, &object.headline),
    };
    let state = self::state(state, Harm::None, None);
    Row::Cells(vec![line(Ink::Plain, object.id.reference()), state, Line::default(), Line::default(), last])
}

fn rows<'a>(list: &'a List, release: &'a ReleaseReport, width: usize, most_objects: usize) -> Rows<'a> {
    let objects: Vec<_> = attention(release).filter(|object| object.id.reference().contains(&list.filter)).collect();
    if list.length() == 0 && objects.is_empty() {
        return Rows::remark(
            if list.filter.is_empty() { "" } else { "Nothing matches. Esc clears the filter." },
            width,
        );
    }
    let first = release.causes.first().into_iter().flat_map(|shared| &shared.members);
    let is_explained = move |row: &WorkloadRow| first.clone().any(|id| *id == ObjectId::from(&row.target));
    let dots = |row: &WorkloadRow| dots([row.available, row.replicas], row.unready, row.state, DOTS);
    let has_pods = |row: &WorkloadRow| row.target.kind.rolls_out() && !row.counts().is_empty();
    let available = move |row: &WorkloadRow| match has_pods(row) {
        true => out_of(row.available, row.replicas, "available"),
        false => String::new(),
    };
    let widest = |text: &dyn Fn(&WorkloadRow) -> usize| list.rows.iter().map(text).max().unwrap_or(0);
    let widths = [
        objects
            .iter()
            .map(|it| it.id.reference().len())
            .chain(list.children.iter().map(|child| child.reference().len()))
            .fold(widest(&|row| row.target.reference().len()), usize::max)
            .min(width * 2 / 5)
            + 1,
        13,
        widest(&|row| row.replicas.max(row.available + row.unready).clamp(0, DOTS) as usize).max("PODS".len()),
        widest(&|row| available(row).len()) + 1,
    ];
    let detail = move |row: &WorkloadRow| {
        let last = match row.cause {
            Some(code) if row.state.troubled() && width > 110 && !is_explained(row) => {
                Ink::Bad.verbatim(code).and(Ink::Plain, "  ").then(brief(Ink::Faint, &row.headline))
            }
            Some(code) if row.state.troubled() => Ink::Bad.verbatim(code),
            _ => line(
                if row.state == State::Complete || row.label.is_some() { Ink::Faint } else { Ink::Plain },
                &row.headline,
            ),
        };
        let is_owned = |owned: &&Owned| owned.target == row.target;
        match release.objects.owned.iter().find(is_owned) {
            Some(owned) => line(Ink::Faint, format!("of {}  ", owned.owner.reference())).then(last),
            None => last,
        }
    };
    let room = width.saturating_sub(widths.iter().sum::<usize>() + widths.len());
    // On a narrow screen, the strips have only what the details leave.
    let is_wide = room >= ROOM_FOR_STRIPS;
    let least = if objects.is_empty() && list.children.is_empty() { "DETAIL".len() } else { room / 2 };
    let details = list.rows.iter().take(100).map(|row| detail(row).width()).fold(least, usize::max) + 2;
    let cells =
        if is_wide { (room / 2).max(room.saturating_sub(details.max(CODE))) } else { room.saturating_sub(details) };
    let strips = Window::covering(&list.pod_histories, release.now).and_then(|it| Strips::over(it, release.now, cells));
    let mut rows = Rows::new(list.length(), move |at| {
        let Some(row) = list.rows.get(at) else {
            return list.child(at).map(application::child_row).into_iter().collect();
        };
        let counts = line(if row.harm == Harm::None { Ink::Faint } else { Ink::Bad }, available(row));
        let dots = if has_pods(row) { dots(row) } else { Line::default() };
        vec![Row::Cells(vec![
            line(if row.state.troubled() { Ink::Bad } else { Ink::Plain }, row.target.reference()),
            state(row.state, row.harm, row.label),
            dots,
            counts,
            detail(row),
            strips
                .zip(list.pod_history_of(&row.target))
                .map(|(it, pods)| it.of_workload(pods, row.state))
                .unwrap_or_default(),
        ])]
    });
    let titles = ["NAME", "STATE", "PODS", "", "DETAIL"].map(|title| line(Ink::Faint, title));
    rows.head.push(Row::Cells(titles.into_iter().chain(strips.map(Strips::head)).collect()));
    rows.head.extend(objects.iter().take(most_objects).map(|object| object_row(object, width)));
    if objects.len() > most_objects {
        rows.head.push(Row::Text(line(Ink::Faint, format!("and {} more; i lists them", objects.len() - most_objects))));
    }
    rows.legend = strips.filter(|_| is_wide).map(|_| strip::legend(strip::WORKLOAD_LEGEND));
    rows.columns = widths.into_iter().map(length).chain([Fill(1)]).chain(strips.map(|it| length(it.cells))).collect();
    rows
}
