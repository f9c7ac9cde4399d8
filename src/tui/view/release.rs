//! The screen of a release: one verdict, what changed, and a row for each member.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};

use super::canvas::{Row, Rows, length, padded, panel, put};
use super::{application, list, theme, verdict};
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::causes::Severity;
use crate::rollout::diagnosis::notes::NoteCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::health::{Judged, Owned};
use crate::rollout::report::list::{Harm, WorkloadRow};
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::tracker::Freshness;
use crate::text::{out_of, span};
use crate::tui::state::App;
use crate::tui::state::drawn::DrawnList;
use crate::tui::state::list::List;
use crate::tui::state::pages;

/// With more pods than this, a dot stands for a share of them.
const DOTS: i64 = 8;
/// The diagnosis goes below the members if it gets at least so many rows.
const LEAST_FOR_DIAGNOSIS: usize = 5;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &App, list: &List, release: &ReleaseReport) -> DrawnList {
    let (width, height) = (usize::from(padded(area).width), usize::from(area.height));
    let mut top = vec![headline(release, width)];
    top.extend(reasons(release, width, (height / 4).max(1)));
    top.extend(application::steps(release).iter().flat_map(|steps| verdict::indent(steps).wrap_to(width, 2)));
    let rows = rows(list, release, width.saturating_sub(2), (height / 4).max(2));
    let (below_top, for_members) = (height.saturating_sub(top.len()), rows.height(height) + 2);
    let details = details(release, width.saturating_sub(2));
    let spare = below_top.saturating_sub(for_members);
    let for_details = if details.is_some() && spare >= LEAST_FOR_DIAGNOSIS { spare } else { 0 };
    let [top_area, members, bottom] = Layout::vertical([length(top.len()), Fill(1), length(for_details)]).areas(area);
    put(buffer, padded(top_area), top);

    let filter = if list.filter.is_empty() { String::new() } else { format!("  /{}", list.filter) };
    panel(
        buffer,
        members,
        line(
            Ink::Strong,
            format!("Members ({})", release.members.len() + list.children.len() + attention(release).count()),
        )
        .and(Ink::Faint, release.quiet_objects().map(|quiet| format!("  {quiet}")).unwrap_or_default())
        .and(Ink::Warn, filter),
        false,
    );
    let drawn = rows.draw(buffer, members, list.cursor, true, app.drawn.list(None).map_or(0, DrawnList::first));
    if let Some((title, lines)) = details.filter(|_| for_details > 0) {
        let inner = panel(buffer, bottom, line(Ink::Strong, title), false);
        put(buffer, padded(inner), lines);
    }
    if matches!(release.freshness, Freshness::Stale(_)) {
        theme::dim(buffer, members.union(bottom));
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
    let left = verdict::badge(release.state, &word).and(Ink::of(release.state), held).and(Ink::Strong, revisions);
    left.and(Ink::Plain, format!("  {}", release.changes())).clip(width)
}

/// The sentences under the headline, most pressing first.
fn reasons(release: &ReleaseReport, width: usize, most: usize) -> Vec<Line> {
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
    for note in release.notes.iter().filter(|note| is_live && note.code != NoteCode::ResourceState) {
        sentences.push(
            line(if note.code == NoteCode::Outage { Ink::Bad } else { Ink::Warn }, "! ")
                .hang()
                .and(Ink::Plain, &note.summary),
        );
    }
    sentences.iter().flat_map(|sentence| verdict::indent(sentence).wrap_to(width, 2)).take(most).collect()
}

/// For the room that the members leave: the causes in full, or else what changed.
fn details(release: &ReleaseReport, width: usize) -> Option<(&'static str, Vec<Line>)> {
    let failing = release.causes.iter().filter(|shared| shared.cause.severity > Severity::Waiting);
    let causes: Vec<_> = failing.flat_map(pages::release::cause).skip(1).collect();
    let (title, lines) = match causes.is_empty() {
        true => ("What changed", release.record.as_ref()?.from.map(|_| pages::release::changes(release))?),
        false => ("Why", causes),
    };
    Some((title, lines.iter().flat_map(|line| line.wrap(width)).collect()))
}

fn dots(row: &WorkloadRow) -> Line {
    let all = row.replicas.min(DOTS);
    // Rounded down, so that one missing pod shows.
    let filled =
        (row.available.min(row.replicas) * all / row.replicas.max(1)).max((row.available > 0 && all > 0).into());
    let repeat = |dot: &str, times: i64| dot.repeat(times.try_into().unwrap_or_default());
    line(Ink::Good, repeat("●", filled))
        .and(if row.state.troubled() { Ink::Bad } else { Ink::Faint }, repeat("○", all - filled))
}

/// The objects that are not workloads, and are in trouble or at work.
fn attention(release: &ReleaseReport) -> impl Iterator<Item = &Judged> {
    release.objects.objects.iter().filter(|object| object.needs_attention())
}

/// Such a row opens nothing, so it stands above those that the cursor moves on.
fn object_row(object: &Judged, width: usize) -> Row {
    let state = object.state().unwrap_or(State::Unknown);
    let last = match &object.cause {
        Some(cause) => line(Ink::Bad, cause.code.to_string())
            .and(Ink::Plain, if width > 110 { format!("  {}", object.headline) } else { String::new() }),
        None => line(Ink::Plain, &object.headline),
    };
    let state = line(Ink::of(state), format!("{} {state}", theme::symbol(state)));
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
    let has_pods = |row: &WorkloadRow| row.target.kind.rolls_out() && !row.counts().is_empty();
    let available = move |row: &WorkloadRow| match has_pods(row) {
        true => out_of(row.available, row.replicas, "available"),
        false => String::new(),
    };
    let widest = |text: &dyn Fn(&WorkloadRow) -> usize| list.rows.iter().map(|row| text(row)).max().unwrap_or(0);
    let widths = [
        objects
            .iter()
            .map(|it| it.id.reference().len())
            .chain(list.children.iter().map(|child| child.reference().len()))
            .fold(widest(&|row| row.target.reference().len()), usize::max)
            .min(width * 2 / 5)
            + 1,
        13,
        widest(&|row| dots(row).width()),
        widest(&|row| available(row).len()) + 1,
    ];
    let mut rows = Rows::new(list.length(), move |at| {
        let Some(row) = list.rows.get(at) else {
            return list.child(at).map(application::child_row).into_iter().collect();
        };
        let last = match row.cause {
            Some(code) if row.state.troubled() => line(Ink::Bad, code.to_string())
                .and(Ink::Plain, if width > 110 { format!("  {}", row.headline) } else { String::new() }),
            _ => line(
                if row.state == State::Complete || row.label.is_some() { Ink::Faint } else { Ink::Plain },
                &row.headline,
            ),
        };
        let is_owned = |owned: &&Owned| owned.target == row.target;
        let last = match release.objects.owned.iter().find(is_owned) {
            Some(owned) => line(Ink::Faint, format!("of {}  ", owned.owner.reference())).then(last),
            None => last,
        };
        let counts = line(if row.harm == Harm::None { Ink::Faint } else { Ink::Bad }, available(row));
        let dots = if has_pods(row) { dots(row) } else { Line::default() };
        vec![Row::Cells(vec![line(Ink::Plain, row.target.reference()), list::state(row), dots, counts, last])]
    });
    rows.head.extend(objects.iter().take(most_objects).map(|object| object_row(object, width)));
    if objects.len() > most_objects {
        rows.head.push(Row::Text(line(Ink::Faint, format!("and {} more; i lists them", objects.len() - most_objects))));
    }
    rows.columns = widths.into_iter().map(length).chain([Fill(1)]).collect();
    rows
}
