//! The keys of the screen in front, on one page, and what its symbols mean.

use crate::document::line::{Ink, Line, line};
use crate::tui::state::action::{self, Action, Scope};

/// These come first, and the rest as the table of actions has them.
const COMMONEST: [Action; 10] = [
    Action::Confirm,
    Action::Undo,
    Action::Open,
    Action::Back,
    Action::Diagnosis,
    Action::Logs,
    Action::Diff,
    Action::Events,
    Action::Filter,
    Action::Quit,
];
const COLUMN: usize = 38;
const KEYS: usize = 10;

pub fn lines(scope: Scope, width: usize, offered: impl Fn(Action) -> bool) -> Vec<Line> {
    let here = action::bindings().filter(|binding| binding.scopes.contains(&scope) && offered(binding.action));
    let mut here: Vec<_> = here.filter(|binding| binding.action != Action::Help).collect();
    here.sort_by_key(|binding| COMMONEST.iter().position(|it| *it == binding.action).unwrap_or(COMMONEST.len()));
    let cell = |(keys, help): &(Vec<&str>, &str)| {
        let keys = match keys.as_slice() {
            [first, _, _, _, .., last] => format!("{first}–{last}"),
            keys => keys.join(" "),
        };
        line(Ink::Accent, format!("{keys} ")).pad(KEYS).and(Ink::Plain, help).pad(COLUMN)
    };
    let cells: Vec<_> = action::by_meaning(here).iter().map(cell).collect();
    let rows = cells.len().div_ceil((width / COLUMN).clamp(1, 2));
    let row = |at| cells.iter().skip(at).step_by(rows).cloned().fold(Line::default(), Line::then);
    let pods = [
        (Ink::Good, "●", "available"),
        (Ink::Accent, "◐", "only Ready"),
        (Ink::Warn, "○", "not Ready"),
        (Ink::Warn, "·", "not created"),
        (Ink::Faint, "◌", "terminating"),
    ];
    let symbol = |all: Line, (ink, symbol, meaning)| all.and(ink, symbol).and(Ink::Faint, format!(" {meaning}  "));
    let legend = (scope == Scope::Board).then(|| pods.into_iter().fold(Line::default(), symbol));
    (0..rows).map(row).chain(legend).collect()
}
