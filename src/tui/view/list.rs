//! The list of workloads.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};

use super::canvas::{Row, Rows, length, padded, panel, put};
use super::theme;
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::list::{Harm, WorkloadRow};
use crate::rollout::tracker::Health;
use crate::text::age;
use crate::tui::state::App;
use crate::tui::state::drawn::DrawnList;
use crate::tui::state::list::List;

pub fn draw(buffer: &mut Buffer, area: Rect, app: &App, list: &List) -> DrawnList {
    let width = usize::from(area.width).saturating_sub(4);
    let trouble = match &list.workloads.health {
        Health::Broken(outage) => Some(&outage.why),
        Health::Denied(why) => Some(why),
        Health::Loading | Health::Live => None,
    };
    let mut warnings = Vec::new();
    if let Some(why) = trouble {
        warnings.extend(line(Ink::Warn, "Trying again. ").and(Ink::Plain, why).wrap_to(width, 3));
    }
    let troubled = list.workloads.rows.values().filter(|row| row.state.troubled()).count();
    warnings.extend(list.workloads.not_checked().into_iter().flat_map(|it| line(Ink::Warn, it).wrap_to(width, 2)));
    let [above, area] = Layout::vertical([length(warnings.len()), Fill(1)]).areas(area);
    put(buffer, padded(above), warnings);
    let mut kinds = list.workloads.rows.values().map(|row| row.target.kind);
    let first = kinds.next().unwrap_or_default();
    let noun = if kinds.all(|kind| kind == first) { first.name() } else { "Workload" };
    let title = line(Ink::Strong, format!("{noun}s ({})", list.workloads.rows.len()))
        .and(Ink::Bad, if troubled > 0 { format!("  {troubled} in trouble") } else { String::new() })
        .and(Ink::Warn, if list.filter.is_empty() { String::new() } else { format!("  /{}", list.filter) });
    panel(buffer, area, title, false);
    let first = app.drawn.list(None).map_or(0, DrawnList::first);
    let drawn = rows(list, width).draw(buffer, area, list.cursor, true, first);
    if trouble.is_some() {
        theme::dim(buffer, area);
    }
    drawn
}

fn rows(list: &List, width: usize) -> Rows<'_> {
    match &list.workloads.health {
        _ if !list.rows.is_empty() => {}
        Health::Loading | Health::Broken(_) => return Rows::remark("Loading…", width),
        Health::Denied(why) => {
            return Rows::remark(&format!("You may not list workloads here. The server said: {why}"), width);
        }
        Health::Live if !list.workloads.rows.is_empty() => {
            return Rows::remark("Nothing matches. Esc clears the filter.", width);
        }
        Health::Live => {
            return Rows::remark("There are no workloads here. Try -n NAMESPACE, or -A for all of them.", width);
        }
    }
    let name = move |row: &WorkloadRow| match list.namespace {
        Some(_) => line(Ink::Plain, row.target.short_name()),
        None => line(Ink::Faint, format!("{}/", row.target.namespace)).and(Ink::Plain, row.target.short_name()),
    };
    let name_width = |row: &WorkloadRow| {
        row.target.short_name().len() + list.namespace.as_ref().map_or(row.target.namespace.len() + 1, |_| 0)
    };
    let names = list.rows.iter().map(|row| name_width(row)).max().unwrap_or(0).clamp(4, (width * 2 / 5).max(4));
    // The name, the state, and three figures; the headline has the rest.
    let widths = [names + 1, 13, 4, 7, 4];
    let used = widths.iter().sum::<usize>() + widths.len();
    let cells = |name: Line, state: Line, [held, available, revision]: [&str; 3], headline: Line| {
        let figures = [format!("{held:>4}"), format!("{available:>7}"), format!("{revision:>3}")];
        let [held, available, revision] = figures.map(|figure| line(Ink::Faint, figure));
        Row::Cells(vec![name, state, held, available, revision, headline])
    };
    let mut rows = Rows::new(list.rows.len(), move |at| {
        let Some(row) = list.rows.get(at) else { return Vec::new() };
        let state = state(row);
        let held = row.since.map(|since| age(list.now - since)).unwrap_or_default();
        let available = format!("{}/{}", row.available, row.replicas);
        let revision = row.revision.map(|number| number.to_string()).unwrap_or_default();
        let figures = [held.as_str(), available.as_str(), revision.as_str()];
        let headline = match row.state {
            _ if row.warns => line(Ink::Warn, format!("! {}", row.headline)),
            State::Complete => line(Ink::Faint, &row.headline),
            _ => line(Ink::Plain, &row.headline),
        };
        // Where a cause does not fit beside its row, its code stands there and the sentence goes below.
        match row.cause {
            Some(code) if used + headline.width() > width => vec![
                cells(name(row), state, figures, line(Ink::of(row.state), code.to_string())),
                Row::Text(line(Ink::Faint, format!("  {}", row.headline))),
            ],
            _ => vec![cells(name(row), state, figures, headline)],
        }
    });
    rows.columns = widths.into_iter().map(length).chain([Fill(1)]).collect();
    rows.head.push(cells(
        line(Ink::Faint, "NAME"),
        line(Ink::Faint, "STATE"),
        ["FOR", "AVAIL", "REV"],
        Line::default(),
    ));
    rows
}

/// An outage stands out from a rollout that is stuck at full strength.
pub fn state(row: &WorkloadRow) -> Line {
    let symbol = theme::symbol(row.state);
    match (row.harm, row.label) {
        (Harm::Outage, _) => Line::default().and_marked(Ink::Bad, format!("{symbol} OUTAGE")),
        (_, Some(label)) => {
            line(Ink::Faint, format!("{} {label}", if row.state == State::Complete { symbol } else { "·" }))
        }
        _ => line(Ink::of(row.state), format!("{symbol} {}", row.state)),
    }
}
