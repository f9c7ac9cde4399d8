//! A row for each group of a workload's ordinals or nodes.

use crate::document::line::{Ink, Line, line};
use crate::rollout::Count;
use crate::rollout::kinds::places::{PlaceGroup, PlaceState};

const MOST_SYMBOLS: Count = 6;

/// At most `most` groups, wrapped if `height` allows. Those with a remark are the last to be left out.
pub fn rows(places: &[PlaceGroup], width: usize, most: usize, height: usize) -> Vec<Line> {
    let mut shown: Vec<_> = places.iter().enumerate().collect();
    shown.sort_by_key(|(at, group)| {
        (group.remark.is_none(), matches!(group.state, PlaceState::Updated | PlaceState::Old), *at)
    });
    // The last row counts what is left out.
    let hidden = shown.split_off(if places.len() > most { most.saturating_sub(1).max(1) } else { places.len() });
    let rest = hidden.iter().map(|(_, group)| format!("{} {}", group.count, group.state.describe()));
    let rest = rest.reduce(|all, next| format!("{all}, {next}")).map(|rest| line(Ink::Faint, format!("and {rest}")));
    shown.sort_by_key(|(at, _)| *at);
    let names = shown.iter().map(|(_, group)| group.names.len()).max().unwrap_or(0).min(width / 3);
    let symbols = shown.iter().map(|(_, group)| group.count.min(MOST_SYMBOLS)).max().unwrap_or(0) as usize;
    let row = |(_, group): &(usize, &PlaceGroup)| {
        let (symbol, ink) = match group.state {
            PlaceState::Updated => ("●", Ink::Good),
            PlaceState::Old => ("●", Ink::Faint),
            PlaceState::Starting | PlaceState::OldUnavailable => ("○", Ink::Warn),
            PlaceState::Terminating => ("◌", Ink::Faint),
            PlaceState::Empty => ("·", Ink::Warn),
            PlaceState::Lost => ("✗", Ink::Bad),
        };
        let drawn = line(ink, symbol.repeat(group.count.min(MOST_SYMBOLS) as usize)).pad(symbols + 1);
        let remark = group.remark.as_ref().map(|remark| format!(": {remark}")).unwrap_or_default();
        line(Ink::Plain, &group.names)
            .clip(names)
            .pad(names + 1)
            .then(drawn)
            .hang()
            .and(Ink::Plain, group.state.describe())
            .and(Ink::Accent, remark)
            .wrap_to(width, if height > shown.len() + usize::from(!hidden.is_empty()) { 2 } else { 1 })
    };
    shown.iter().flat_map(row).chain(rest).collect()
}
