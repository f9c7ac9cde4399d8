//! The first screen: the releases by harm, the one under the cursor explained, and what has changed.

use std::collections::{BTreeMap, BTreeSet};

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};

use super::canvas::{FRAME, Row as Drawn, Rows, corner, length, padded, panel, put};
use super::strip::{self, ROOM_FOR_STRIPS, Strips};
use super::why::{self, Why};
use super::{release, release_panels, theme, verdict};
use crate::document::line::{Ink, Line, brief, line};
use crate::rollout::Count;
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::list::Harm;
use crate::rollout::report::overview::{Entry, Group, Row, Screen};
use crate::rollout::tracker::Health;
use crate::text::{age, count, some_of, span};
use crate::tui::state::App;
use crate::tui::state::drawn::DrawnList;
use crate::tui::state::overview::Overview;

/// These count their frames. The taller is for a screen with no release, which has no chart or pods to show.
const SMALLEST_DETAILS: usize = 6;
const TALLEST_WHY: usize = 12;
/// It is taller only where nothing else wants the room.
const TALLEST_TIMELINE: usize = 10;
/// The columns that a cause's code needs. The dots give way to it.
const LEAST_DETAIL: usize = 22;
/// The least of a long sentence that is worth showing.
const CLIPPED: usize = 50;
const ROOM_FOR_WHY: usize = 16;
const ROOM_FOR_HEADLINE: u16 = 20;
const METER: Count = 24;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &App, overview: &Overview) -> Vec<DrawnList> {
    let (width, report) = (usize::from(area.width).saturating_sub(4), &overview.report);
    let trouble = match &report.health {
        Health::Broken(outage) => Some(&outage.why),
        Health::Denied(why) => Some(why),
        Health::Loading | Health::Live => None,
    };
    let mut warnings = Vec::new();
    warnings.extend(
        trouble.iter().flat_map(|why| line(Ink::Warn, "Trying again. ").and(Ink::Plain, why).wrap_to(width, 3)),
    );
    warnings.extend(report.not_checked.iter().flat_map(|it| line(Ink::Warn, it).wrap_to(width, 2)));
    let worst = report.groups.first().filter(|_| area.height >= ROOM_FOR_HEADLINE && trouble.is_none());
    let [above, band, area] =
        Layout::vertical([length(warnings.len()), length(worst.iter().len()), Fill(1)]).areas(area);
    put(buffer, padded(above), warnings);
    if let Some(worst) = worst {
        verdict::band(buffer, band, vec![headline(overview, width + 2)], worst.row.state);
    }

    let height = usize::from(area.height);
    let releases = releases(overview, width, height >= ROOM_FOR_WHY);
    let has_timeline = report.timeline.is_some() && height >= 12;
    let timeline = if has_timeline {
        (overview.entries.len() + FRAME).clamp(FRAME + 2, (height * 3 / 10).clamp(FRAME + 2, TALLEST_TIMELINE))
    } else {
        0
    };
    // Trouble keeps room for its cause, however long the lists are. The room does not follow the cursor, so nothing jumps.
    let has_trouble = overview.rows.iter().any(|(row, _)| row.needs_attention());
    let kept = if has_trouble && height >= ROOM_FOR_WHY { (height / 4).max(SMALLEST_DETAILS) } else { 0 };
    let top = (releases.height(height) + FRAME).min(height - timeline - kept);
    let has_release = overview.rows.iter().any(|(row, _)| matches!(row.opens, Screen::Release(_)));
    let spare = (height - top - timeline).min(if has_release { height } else { TALLEST_WHY });
    let explained = overview.explained().filter(|_| spare >= SMALLEST_DETAILS && (has_trouble || has_release));
    // On a wide screen, the timeline has all the room under the Why panel.
    let most = if usize::from(area.width) >= release_panels::WIDE_FOR_A_TABLE { TALLEST_WHY } else { spare };
    let details = if explained.is_some() { spare.min(if has_timeline { most } else { spare }) } else { 0 };
    let top = if has_timeline { top } else { height - details };
    let [top, under] = Layout::vertical([length(top), Fill(1)]).areas(area);
    let rows = usize::from(under.height).saturating_sub(details);
    let [details, bottom] = release_panels::split(under, overview.details.as_ref(), rows);
    if let Some((row, members)) = explained {
        // In the timeline, `u` is about the change under the cursor.
        let has_key = app.may_write() && overview.entry().is_none();
        let why = Why::of_row(row, members, overview.details.as_ref(), has_key);
        match &overview.details {
            Some(list) => release_panels::details(buffer, details, bottom, list, Some(why), false),
            None => {
                let inner = panel(buffer, details, why.title.clone(), false);
                put(buffer, padded(inner), why.lines(width, inner.height.into()));
                corner(buffer, details, Why::legend());
            }
        }
    }

    let (count, is_above) = (overview.rows.len(), overview.entry().is_none());
    let first = |list: usize| app.drawn.lists.get(list).map_or(0, DrawnList::first);
    let troubled = report.groups.iter().filter(|group| group.row.state.troubled()).count();
    let noun = if report.timeline.is_some() { "Releases" } else { "Workloads" };
    let title = line(Ink::Accent, format!("{noun} ({})", report.groups.len()))
        .and(Ink::Bad, if troubled > 0 { format!("  {troubled} in trouble") } else { String::new() })
        .and(Ink::Warn, if overview.filter.is_empty() { String::new() } else { format!("  /{}", overview.filter) });
    panel(buffer, top, title, has_timeline && is_above);
    let cursor = overview.cursor.min(count.saturating_sub(1));
    let mut drawn = vec![releases.draw(buffer, top, cursor, is_above, first(0))];
    if has_timeline {
        panel(buffer, bottom, line(Ink::CHANGE, "Changed in the last hour"), !is_above);
        let cursor = overview.cursor.saturating_sub(count);
        let changes = changes(overview, usize::from(bottom.width).saturating_sub(4));
        let mut list = changes.draw(buffer, bottom, cursor, !is_above, first(1).saturating_sub(count));
        list.items.iter_mut().for_each(|(_, item)| *item += count);
        drawn.push(list);
    }
    if trouble.is_some() {
        theme::dim(buffer, area);
    }
    drawn
}

/// The worst release and its pods if it is in trouble, or else all of them.
fn headline(Overview { report, .. }: &Overview, width: usize) -> Line {
    let rows = || report.groups.iter().map(|group| &group.row);
    let Some(first @ Group { row: worst, .. }) = report.groups.first() else { return Line::default() };
    let left = match worst.state.troubled() {
        true => verdict::badge(worst.state, &worst.state.to_string().to_uppercase(), worst.harm)
            .and(Ink::Bad, worst.since.map(|since| format!(" {}", span(report.now - since))).unwrap_or_default())
            .and_verbatim(Ink::Strong, format!("  {}  ", worst.name))
            .then(failure(first)),
        false => {
            let states = rows().fold(BTreeMap::<State, usize>::new(), |mut states, row| {
                *states.entry(row.state).or_default() += 1;
                states
            });
            let told = |(state, rows)| line(Ink::of(state), format!(" {} {rows} {state} ", theme::symbol(state)));
            let all = report.groups.iter().flat_map(|group| group.members.iter().chain([&group.row]));
            let warnings = match all.filter(|row| row.warns).count() {
                0 => String::new(),
                rows => format!(" ! {} ", count(rows, "warning")),
            };
            states.into_iter().map(told).fold(line(Ink::Warn, warnings), Line::then)
        }
    };
    let rows = || rows().take(if worst.state.troubled() { 1 } else { usize::MAX });
    let pods = rows().filter_map(|row| row.pods).reduce(|[a, b], [c, d]| [a + c, b + d]);
    let Some([available, wanted]) = pods else { return left };
    let unready = rows().map(|row| row.unready).sum();
    let counts = why::counts([available, wanted], unready, worst.state);
    match release::dots([available, wanted], unready, worst.state, METER).and(Ink::Plain, "  ") {
        dots if width > 3 * dots.width() + 2 * counts.width() => left.spread(dots.then(counts), width),
        _ if left.width() + counts.width() < width => left.spread(counts, width),
        _ => left.spread(why::counts([available, wanted], 0, worst.state), width),
    }
}

/// `crash-loop in api, web`, or else what its row says.
fn failure(Group { row, members, .. }: &Group) -> Line {
    let Some(code) = members.iter().filter(|it| it.state.troubled()).find_map(|it| it.cause) else {
        return brief(Ink::Plain, &row.headline).with_new_values();
    };
    let names =
        members.iter().filter(|it| it.cause == Some(code)).map(|it| it.name.split('/').next_back().unwrap_or_default());
    Ink::Plain.verbatim(format!("{code} in {}", some_of(names)))
}

fn releases(overview: &Overview, width: usize, has_panel: bool) -> Rows<'_> {
    let Overview { report, rows, namespace, .. } = overview;
    let remark = match &report.health {
        _ if !rows.is_empty() => None,
        Health::Loading | Health::Broken(_) => Some("Loading…".into()),
        Health::Denied(why) => Some(format!("You may not list workloads here. The server said: {why}")),
        Health::Live if !report.groups.is_empty() => Some("Nothing matches. Esc clears the filter.".into()),
        Health::Live => Some("There are no workloads here. Try -n NAMESPACE, or -A for all of them.".into()),
    };
    if let Some(remark) = remark {
        return Rows::remark(&remark, width);
    }

    let start = move |at: usize, row: &Row, is_member| match namespace {
        _ if is_member && rows.get(at + 1).is_some_and(|(_, is_member)| *is_member) => line(Ink::Faint, "├ "),
        _ if is_member => line(Ink::Faint, "└ "),
        Some(_) => Line::default(),
        None => line(Ink::Faint, format!("{} ", row.namespace)),
    };
    let widest = |cell: &dyn Fn(&Row, bool) -> usize| rows.iter().map(|(row, it)| cell(row, *it)).max().unwrap_or(0);
    let places = |row: &Row| if namespace.is_some() { 0 } else { row.namespace.len() + 1 };
    let names = widest(&|row, is_member| if is_member { 2 } else { places(row) } + row.name.len());
    let states = rows.iter().map(|(row, _)| row.state).collect::<BTreeSet<_>>();
    let mut widths = [
        names.clamp(4, (width * 2 / 5).max(4)) + 1,
        states.iter().map(|state| state.to_string().len()).fold("OUTAGE".len(), usize::max) + 2,
        5,
        widest(&|row, _| row.revision.len()).clamp(3, 10),
        6,
    ];
    let free = width.saturating_sub(widths.iter().sum::<usize>() + widths.len() + 1 + LEAST_DETAIL);
    let pods = |row: &Row| row.pods.map_or(0, |[available, wanted]| wanted.max(available + row.unready));
    let wanted = rows.iter().map(|(row, _)| pods(row)).max().unwrap_or(0);
    let dots = wanted.min(release::DOTS).min(if free >= 4 { free as Count } else { 0 });
    widths[4] += if dots > 0 { dots as usize + 1 } else { 0 };
    let room = width.saturating_sub(widths.iter().sum::<usize>() + widths.len());
    let timeline = report.timeline.as_deref().filter(|_| room >= ROOM_FOR_STRIPS);
    let has_long_text = widest(&|row, _| row.headline.len() + row.cause.map_or(0, |_| LEAST_DETAIL)) >= room / 2;
    let cells = if has_long_text { room / 3 } else { room / 2 };
    let strips = timeline.and_then(|entries| Strips::of_timeline(entries, report.now, cells));

    let room = room - strips.map_or(0, |strips| strips.cells + 1);

    let first_cause = overview.details.as_ref().and_then(|list| list.release.causes.first()).filter(|_| has_panel);
    let is_in_the_panel = move |row: &Row| {
        let mut members = first_cause.into_iter().flat_map(|shared| &shared.members);
        members.any(|id| id.namespace == row.namespace && id.reference() == row.name)
    };
    let mut list = Rows::new(rows.len(), move |at| {
        let Some((row, is_member)) = rows.get(at) else { return Vec::new() };
        let detail = match row.cause {
            // A panel has the whole sentence of the row under the cursor, unless the screen is too short for one.
            Some(code) => match (Ink::of(row.state).verbatim(code), brief(Ink::Faint, &row.headline)) {
                (code, _) if is_in_the_panel(row) => code,
                (code, sentence) if has_panel && code.width() + 2 + sentence.width().min(CLIPPED) > room => code,
                (code, sentence) => code.and(Ink::Plain, "  ").then(sentence),
            },
            None if row.warns => line(Ink::Warn, "! ").and(Ink::Plain, &row.headline),
            None if row.state == State::Complete => line(Ink::Faint, &row.headline),
            None => line(Ink::Plain, &row.headline).with_new_values(),
        };
        let ink = if row.state.troubled() { Ink::Bad } else { Ink::Plain };
        let held = row.since.map(|since| age(report.now - since)).unwrap_or_default();
        let dots = row.pods.map(|pods| release::dots(pods, row.unready, row.state, dots));
        vec![Drawn::Cells(vec![
            start(at, row, *is_member).and_verbatim(ink, &row.name),
            release::state(row.state, row.harm, None),
            line(Ink::Faint, format!("{held:>4}")),
            line(Ink::Faint, &row.revision),
            line(if row.harm == Harm::None { Ink::Faint } else { Ink::Bad }, format!("{:>5} ", row.counts()))
                .then(dots.unwrap_or_default()),
            detail,
            strips.zip(timeline).map(|(strips, entries)| strips.of_row(row, entries)).unwrap_or_default(),
        ])]
    });
    list.columns = widths.into_iter().map(length).chain([Fill(1)]).chain(strips.map(|it| length(it.cells))).collect();
    let titles = ["NAME", "STATE", " FOR", "REV", " PODS", "DETAIL"].map(|title| line(Ink::Faint, title));
    list.head.push(Drawn::Cells(titles.into_iter().chain(strips.map(Strips::head)).collect()));
    list.legend = strips.map(|_| strip::legend(strip::ROW_LEGEND));
    list
}

fn changes(overview: &Overview, width: usize) -> Rows<'_> {
    let Overview { entries, namespace, report, .. } = overview;
    let legend = report.not_in_timeline.as_ref().map(|unread| line(Ink::Faint, unread));
    if entries.is_empty() {
        return Rows { legend, ..Rows::remark("No change was found.", width) };
    }
    let name = move |entry: &Entry| {
        let place = if namespace.is_some() || entry.namespace.is_empty() {
            String::new()
        } else {
            format!("{} ", entry.namespace)
        };
        line(Ink::Faint, place).and_verbatim(if entry.is_trouble { Ink::Bad } else { Ink::Plain }, &entry.object)
    };
    let widest = |cell: &dyn Fn(&Entry) -> usize| entries.iter().take(100).map(cell).max().unwrap_or(0);
    let names = widest(&|entry| name(entry).width()).min(width * 3 / 10) + 1;
    // The writer stands last, and has at most a third of the room.
    let room = width.saturating_sub(names + 12);
    let whats = widest(&|entry| entry.what.chars().count() + 2).min(room - widest(&|it| it.by.len()).min(room / 3));
    let mut list = Rows::new(entries.len(), move |at| {
        let cells = |entry: &Entry| {
            let what = match entry.is_trouble {
                true => line(Ink::Bad, format!("✗ {}", entry.what)),
                false => line(Ink::CHANGE, "◆ ").then(Line::from(&entry.what).with_new_values()),
            };
            let time = line(Ink::Faint, entry.at.format("%T").to_string());
            Drawn::Cells(vec![time, name(entry), what, line(Ink::Faint, &entry.by)])
        };
        Vec::from_iter(entries.get(at).map(cells))
    });
    list.columns = vec![length(9), length(names), length(whats), Fill(1)];
    Rows { legend, ..list }
}
