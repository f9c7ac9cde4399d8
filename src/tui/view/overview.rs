//! The first screen: the releases by harm, and under them what has changed.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};

use super::canvas::{Row as Drawn, Rows, length, padded, panel, put};
use super::release_panels::{self, FRAME};
use super::{release, theme};
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::overview::{Entry, Row};
use crate::rollout::tracker::Health;
use crate::text::age;
use crate::tui::state::App;
use crate::tui::state::drawn::DrawnList;
use crate::tui::state::overview::Overview;

const SMALLEST_DETAILS: usize = 7;
/// With no more rows than this, a long cause is wrapped.
const FEW_ROWS: usize = 8;
/// From this width, or where they are so few, the pods get dots beside their count.
const WIDE: usize = 110;
const FEW_DOTS: usize = 4;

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
    let [above, area] = Layout::vertical([length(warnings.len()), Fill(1)]).areas(area);
    put(buffer, padded(above), warnings);

    let (height, releases, changes) = (usize::from(area.height), releases(overview, width), changes(overview, width));
    let has_timeline = report.timeline.is_some() && height >= 12;
    let kept = if has_timeline { (changes.height(height) + FRAME).min(height * 2 / 5) } else { 0 };
    let wanted = if has_timeline { releases.height(height) + FRAME } else { height };
    let [top, bottom] = Layout::vertical([length(wanted.min(height - kept)), Fill(1)]).areas(area);
    // What the two lists leave is for the row under the cursor.
    let why = overview.row().and_then(|row| row.why.as_deref());
    let listed = if has_timeline { kept.max(FRAME + 2) } else { 0 };
    let has_details = overview.details.is_some() || why.is_some();
    let spare = usize::from(bottom.height).saturating_sub(listed);
    let spare = if has_details && spare >= SMALLEST_DETAILS { spare } else { 0 };
    let [bottom, details] = Layout::vertical([Fill(1), length(spare)]).areas(bottom);
    match (&overview.details, why) {
        _ if details.is_empty() => {}
        (Some(list), _) => release_panels::details(buffer, details, list),
        (None, why) => {
            let lines = why
                .into_iter()
                .flat_map(|cause| release_panels::facts(cause, false, None))
                .flat_map(|line| line.wrap(width));
            let inner = panel(buffer, details, line(Ink::Strong, "Why"), false);
            put(buffer, padded(inner), lines);
        }
    }

    let (count, is_above) = (overview.rows.len(), overview.entry().is_none());
    let first = |list: usize| app.drawn.lists.get(list).map_or(0, DrawnList::first);
    let troubled = report.groups.iter().filter(|group| group.row.state.troubled()).count();
    let noun = if report.timeline.is_some() { "Releases" } else { "Workloads" };
    let title = line(Ink::Strong, format!("{noun} ({})", report.groups.len()))
        .and(Ink::Bad, if troubled > 0 { format!("  {troubled} in trouble") } else { String::new() })
        .and(Ink::Warn, if overview.filter.is_empty() { String::new() } else { format!("  /{}", overview.filter) });
    panel(buffer, top, title, has_timeline && is_above);
    let cursor = overview.cursor.min(count.saturating_sub(1));
    let mut drawn = vec![releases.draw(buffer, top, cursor, is_above, first(0))];
    if has_timeline {
        panel(buffer, bottom, line(Ink::Strong, "Changed in the last hour"), !is_above);
        let cursor = overview.cursor.saturating_sub(count);
        let mut list = changes.draw(buffer, bottom, cursor, !is_above, first(1).saturating_sub(count));
        list.items.iter_mut().for_each(|(_, item)| *item += count);
        drawn.push(list);
    }
    if trouble.is_some() {
        theme::dim(buffer, area);
    }
    drawn
}

fn releases(overview: &Overview, width: usize) -> Rows<'_> {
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

    let start = move |row: &Row, is_member| match namespace {
        _ if is_member => "  ".into(),
        Some(_) => String::new(),
        None => format!("{} ", row.namespace),
    };
    let widest = |cell: &dyn Fn(&Row, bool) -> usize| rows.iter().map(|(row, it)| cell(row, *it)).max().unwrap_or(0);
    let names = widest(&|row, is_member| start(row, is_member).len() + row.name.len()).clamp(4, (width * 2 / 5).max(4));
    let dots = widest(&|row, _| row.pods.map_or(0, |pods| release::dot_count(pods, row.unready)));
    let has_dots = width >= WIDE || dots <= FEW_DOTS;
    let pods = move |row: &Row| match row.pods.filter(|_| has_dots) {
        Some(pods) => {
            line(Ink::Faint, format!("{:>5} ", row.counts())).then(release::dots(pods, row.unready, row.state))
        }
        None => line(Ink::Faint, format!("{:>5}", row.counts())),
    };
    let states = rows.iter().map(|(row, _)| row.state).collect::<std::collections::BTreeSet<_>>();
    let widths = [
        names + 1,
        states.iter().map(|state| state.to_string().len()).fold("OUTAGE".len(), usize::max) + 2,
        5,
        widest(&|row, _| row.revision.len()).clamp(3, 10),
        if has_dots { 7 + dots } else { 6 },
    ];
    let used = widths.iter().sum::<usize>() + widths.len();

    let mut list = Rows::new(rows.len(), move |at| {
        let Some((row, is_member)) = rows.get(at) else { return Vec::new() };
        let above = at.checked_sub(1).and_then(|above| rows.get(above)).filter(|(_, it)| *it && *is_member);
        let headline = match row.state {
            _ if above.is_some_and(|(above, _)| above.headline == row.headline) => line(Ink::Faint, "the same"),
            _ if row.warns => line(Ink::Warn, "! ").and(Ink::Plain, &row.headline),
            State::Complete => line(Ink::Faint, &row.headline),
            _ if row.cause.is_none() => line(Ink::Plain, &row.headline).with_new_values(),
            _ => line(Ink::Plain, &row.headline),
        };
        let name = line(Ink::Faint, start(row, *is_member)).and_verbatim(Ink::Plain, &row.name);
        let held =
            line(Ink::Faint, format!("{:>4}", row.since.map(|since| age(report.now - since)).unwrap_or_default()));
        let state = release::state(row.state, row.harm, None);
        let cells = |last| Drawn::Cells(vec![name, state, held, line(Ink::Faint, &row.revision), pods(row), last]);
        // Where a cause does not fit beside its row, its code stands there and the sentence goes below.
        match row.cause {
            _ if used + headline.width() <= width || (row.cause.is_none() && !row.warns) => vec![cells(headline)],
            code => {
                let code = cells(code.map(|code| Ink::of(row.state).verbatim(code)).unwrap_or_default());
                let most = if rows.len() <= FEW_ROWS { 3 } else { 1 };
                let below = headline.indented(if *is_member { 4 } else { 2 }).wrap_to(width, most);
                [code].into_iter().chain(below.into_iter().map(Drawn::Text)).collect()
            }
        }
    });
    list.columns = widths.into_iter().map(length).chain([Fill(1)]).collect();
    list.head.push(Drawn::Cells(["NAME", "STATE", " FOR", "REV", " PODS"].map(|title| line(Ink::Faint, title)).into()));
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
    let writers = widest(&|entry| entry.by.len()).min(width / 6);
    let mut list = Rows::new(entries.len(), move |at| {
        let cells = |entry: &Entry| {
            let what = match entry.is_trouble {
                true => line(Ink::Bad, format!("✗ {}", entry.what)),
                false => Line::from(&entry.what).with_new_values(),
            };
            let time = line(Ink::Faint, entry.at.format("%T").to_string());
            Drawn::Cells(vec![time, name(entry), line(Ink::Faint, &entry.by), what])
        };
        Vec::from_iter(entries.get(at).map(cells))
    });
    list.columns = vec![length(9), length(names), length(writers + 1), Fill(1)];
    Rows { legend, ..list }
}
