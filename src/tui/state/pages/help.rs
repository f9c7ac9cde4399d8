//! The keys, from the action table, and what the symbols mean.

use super::heading;
use crate::document::line::{Ink, Line, line};
use crate::tui::state::action::{Action, SECTIONS};

pub fn lines(offered: impl Fn(Action) -> bool) -> Vec<Line> {
    let row = |keys: String, help: &str| line(Ink::Accent, format!("  {keys:<11} ")).hang().and(Ink::Plain, help);
    let mut lines = Vec::new();
    for (title, bindings) in SECTIONS {
        let offered = bindings.iter().filter(|binding| offered(binding.action));
        let rows: Vec<_> = offered.map(|binding| row(binding.keys.join(" "), binding.help)).collect();
        if !rows.is_empty() {
            lines.extend(heading(title).into_iter().chain(rows));
        }
    }
    lines.extend(heading("Mouse"));
    lines.push(row("click".into(), "move there; click again for details. Hold Shift to select text"));
    lines.push(row("wheel".into(), "scroll what is under the pointer"));
    lines.extend(heading("Pods"));
    let symbols = [
        ("●", "available"),
        ("◐", "Ready, but not yet for minReadySeconds"),
        ("○", "not Ready"),
        ("·", "wanted, and not created"),
        ("◌", "terminating: it holds room, and counts toward neither budget"),
    ];
    lines.extend(symbols.map(|(symbol, meaning)| row(symbol.into(), meaning)));
    lines.extend(heading("Pods over time"));
    let symbols = [
        ("█ ▓ ▚", "available: of the current revision, the one that it replaces, and older ones"),
        ("▒", "starting, or not available for another reason"),
        ("░", "terminating"),
        ("▼", "fewer are available than the strategy's minimum"),
        ("?", "rolltop was not watching, so there may have been a pod"),
    ];
    lines.extend(symbols.map(|(symbol, meaning)| row(symbol.into(), meaning)));
    lines.split_off(1)
}
