//! The one table of actions. Keys, the footer, the help page and `--readonly` all come from it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::board::Pane;
use crate::recording::player::Control;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
    Left,
    Right,
    NextPane,
    PreviousPane,
    Focus(Pane),
    Zoom,
    Open,
    Back,
    Filter,
    NextMatch,
    PreviousMatch,
    Wrap,
    Reveal,
    NextContainer,
    Diagnosis,
    Lives,
    Logs,
    PreviousLogs,
    Events,
    Yaml,
    Diff,
    Mark,
    Values,
    Warnings,
    Copy,
    Undo,
    Pause,
    Restart,
    Promote,
    PromoteFully,
    DeletePod,
    Apply,
    Confirm,
    SkipChecks,
    /// In a preview that is blocked, the smaller change that is on offer.
    Instead,
    Save,
    Replay(Control),
    WhatIf,
    NextSetting,
    PreviousSetting,
    More,
    Less,
    Unit,
    Help,
    Quit,
    Suspend,
}

/// What is in front.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    List,
    Release,
    Board,
    Page,
    Logs,
    Preview,
    WhatIf,
}

pub struct Binding {
    pub action: Action,
    /// As the help page writes them.
    pub keys: &'static [&'static str],
    pub scopes: &'static [Scope],
    /// The word in the footer, and the scopes whose footer has room for it.
    pub hint: (&'static str, &'static [Scope]),
    /// Neighbours that have the same text share a row of the help.
    pub help: &'static str,
}

impl Action {
    /// It leads to a write, so `--readonly` removes it.
    pub fn writes(self) -> bool {
        matches!(
            self,
            Self::Undo
                | Self::Pause
                | Self::Restart
                | Self::Promote
                | Self::PromoteFully
                | Self::DeletePod
                | Self::Apply
                | Self::Confirm
                | Self::SkipChecks
        )
    }

    /// It writes or reads the cluster as it is now, so the past does not have it.
    pub fn needs_the_present(self) -> bool {
        self.writes() || matches!(self, Self::Logs | Self::PreviousLogs | Self::Yaml | Self::Values)
    }
}

const ALL: &[Scope] =
    &[Scope::List, Scope::Release, Scope::Board, Scope::Page, Scope::Logs, Scope::Preview, Scope::WhatIf];
const BOARD: &[Scope] = &[Scope::Board];
const LISTS: &[Scope] = &[Scope::List, Scope::Release, Scope::Board];
const LISTS_AND_PAGES: &[Scope] = &[Scope::List, Scope::Release, Scope::Board, Scope::Page];
const PANES: &[Scope] = &[Scope::List, Scope::Board];
const TEXT: &[Scope] = &[Scope::Page, Scope::Logs];
const ROLLOUT: &[Scope] = &[Scope::Board, Scope::Page, Scope::Logs];
const DETAILS: &[Scope] = &[Scope::Board, Scope::Page];
/// A rollout or a whole release.
const OVERVIEWS: &[Scope] = &[Scope::Release, Scope::Board];
const OVERVIEWS_AND_PAGES: &[Scope] = &[Scope::Release, Scope::Board, Scope::Page];
/// Wherever a workload is in front or under the cursor.
const WORKLOAD: &[Scope] = &[Scope::List, Scope::Release, Scope::Board, Scope::Page, Scope::Logs];
const PREVIEW: &[Scope] = &[Scope::Preview];
const WHAT_IF: &[Scope] = &[Scope::WhatIf];
const NO_HINT: (&str, &[Scope]) = ("", &[]);

const fn bind(
    action: Action,
    keys: &'static [&'static str],
    scopes: &'static [Scope],
    hint: (&'static str, &'static [Scope]),
    help: &'static str,
) -> Binding {
    Binding { action, keys, scopes, hint, help }
}

/// By section of the man page. The footer keeps this order.
#[rustfmt::skip]
pub const SECTIONS: &[(&str, &[Binding])] = &[
    ("Change the rollout", &[
        bind(Action::Undo, &["u"], WORKLOAD, ("undo", &[Scope::List, Scope::Release, Scope::Board, Scope::Page]), "undo, after a preview"),
        bind(Action::Promote, &["A"], ROLLOUT, ("promote", BOARD), "promote past the pause"),
        bind(Action::PromoteFully, &["F"], ROLLOUT, NO_HINT, "promote past every step"),
        bind(Action::Pause, &["P"], ROLLOUT, NO_HINT, "pause or resume"),
        bind(Action::Restart, &["r"], ROLLOUT, NO_HINT, "restart every pod"),
        bind(Action::DeletePod, &["x"], ROLLOUT, NO_HINT, "delete a stuck pod"),
        bind(Action::Apply, &["enter"], WHAT_IF, ("apply", WHAT_IF), "preview these settings"),
        bind(Action::Confirm, &["enter"], PREVIEW, NO_HINT, "make the change"),
        bind(Action::SkipChecks, &["s"], PREVIEW, NO_HINT, "skip the slow checks"),
        bind(Action::Instead, &["o", "tab"], PREVIEW, NO_HINT, "take the other way back"),
    ]),
    ("Rewind and replay", &[
        bind(Action::Replay(Control::PlayOrPause), &["space"], OVERVIEWS_AND_PAGES, ("play", BOARD), "play or stop"),
        bind(Action::Replay(Control::Back), &["←"], OVERVIEWS, ("rewind", BOARD), "rewind, forward"),
        bind(Action::Replay(Control::Forward), &["→"], OVERVIEWS, ("seek", BOARD), "rewind, forward"),
        bind(Action::Replay(Control::PreviousMoment), &["["], OVERVIEWS_AND_PAGES, NO_HINT, "previous, next moment"),
        bind(Action::Replay(Control::NextMoment), &["]"], OVERVIEWS_AND_PAGES, ("next moment", BOARD), "previous, next moment"),
        bind(Action::Replay(Control::ToStart), &["<"], OVERVIEWS_AND_PAGES, NO_HINT, "the start, the present"),
        bind(Action::Replay(Control::ToEnd), &[">"], OVERVIEWS_AND_PAGES, NO_HINT, "the start, the present"),
        bind(Action::Replay(Control::Slower), &["-"], OVERVIEWS_AND_PAGES, NO_HINT, "play slower, faster"),
        bind(Action::Replay(Control::Faster), &["+", "="], OVERVIEWS_AND_PAGES, ("faster", BOARD), "play slower, faster"),
    ]),
    ("Look closer", &[
        bind(Action::Open, &["enter"], LISTS, ("details", LISTS), "open"),
        bind(Action::Diagnosis, &["i"], LISTS_AND_PAGES, ("why", LISTS), "why: every cause and note"),
        bind(Action::Logs, &["l"], WORKLOAD, ("logs", LISTS), "logs"),
        bind(Action::PreviousLogs, &["p"], ROLLOUT, ("crashed run", &[Scope::Logs]), "log of the crashed run"),
        bind(Action::Events, &["e"], ROLLOUT, ("events", BOARD), "events"),
        bind(Action::Diff, &["d"], LISTS_AND_PAGES, ("diff", OVERVIEWS), "what changed"),
        bind(Action::Lives, &["t"], DETAILS, ("time", BOARD), "each pod's life"),
        bind(Action::Mark, &["m"], BOARD, NO_HINT, "mark a revision to compare"),
        bind(Action::Yaml, &["y"], DETAILS, NO_HINT, "YAML"),
        bind(Action::Values, &["v"], DETAILS, NO_HINT, "Helm values and manifest"),
        bind(Action::Warnings, &["!"], DETAILS, NO_HINT, "API warnings"),
        bind(Action::Copy, &["c"], ALL, ("copy", &[Scope::Page, Scope::Preview]), "copy"),
        bind(Action::Save, &["ctrl-s"], ALL, NO_HINT, "save a recording"),
    ]),
    ("Move", &[
        bind(Action::Down, &["j", "↓"], ALL, NO_HINT, "down, up"),
        bind(Action::Up, &["k", "↑"], ALL, NO_HINT, "down, up"),
        bind(Action::PageDown, &["pgdn"], ALL, NO_HINT, "a page down, up"),
        bind(Action::PageUp, &["pgup"], ALL, NO_HINT, "a page down, up"),
        bind(Action::Top, &["g", "home"], ALL, NO_HINT, "top, bottom"),
        bind(Action::Bottom, &["G", "end"], ALL, NO_HINT, "top, bottom"),
        bind(Action::NextPane, &["tab"], PANES, ("pane", PANES), "next pane"),
        bind(Action::PreviousPane, &["shift-tab"], PANES, NO_HINT, "next pane"),
        bind(Action::Focus(Pane::Budgets), &["1"], BOARD, NO_HINT, "go to that pane"),
        bind(Action::Focus(Pane::Pending), &["2"], BOARD, NO_HINT, "go to that pane"),
        bind(Action::Focus(Pane::Terminating), &["3"], BOARD, NO_HINT, "go to that pane"),
        bind(Action::Focus(Pane::Revisions), &["4"], BOARD, NO_HINT, "go to that pane"),
        bind(Action::Focus(Pane::Pods), &["5"], BOARD, NO_HINT, "go to that pane"),
        bind(Action::Focus(Pane::Events), &["6"], BOARD, NO_HINT, "go to that pane"),
        bind(Action::Zoom, &["z"], BOARD, ("zoom", BOARD), "zoom the pane"),
    ]),
    ("Find and read", &[
        bind(Action::Filter, &["/"], WORKLOAD, ("find", &[Scope::List, Scope::Page, Scope::Logs]), "filter or find"),
        bind(Action::NextMatch, &["n"], TEXT, NO_HINT, "next, previous match"),
        bind(Action::PreviousMatch, &["N"], TEXT, NO_HINT, "next, previous match"),
        bind(Action::NextContainer, &["tab"], &[Scope::Logs], ("container", &[Scope::Logs]), "next container"),
        bind(Action::Wrap, &["w"], TEXT, ("wrap", TEXT), "wrap long lines or not"),
        bind(Action::Reveal, &["s"], TEXT, NO_HINT, "show or mask secrets"),
        bind(Action::Left, &["←"], TEXT, NO_HINT, "left, right"),
        bind(Action::Right, &["→"], TEXT, NO_HINT, "left, right"),
    ]),
    ("What if", &[
        bind(Action::WhatIf, &["w"], BOARD, ("what-if", BOARD), "what if: other settings"),
        bind(Action::NextSetting, &["→", "tab"], WHAT_IF, ("next setting", WHAT_IF), "next, previous setting"),
        bind(Action::PreviousSetting, &["←", "shift-tab"], WHAT_IF, NO_HINT, "next, previous setting"),
        bind(Action::More, &["+", "="], WHAT_IF, ("more", WHAT_IF), "raise, lower the setting"),
        bind(Action::Less, &["-"], WHAT_IF, ("less", WHAT_IF), "raise, lower the setting"),
        bind(Action::Unit, &["%"], WHAT_IF, ("pods or %", WHAT_IF), "pods or a percentage"),
    ]),
    ("Leave", &[
        bind(Action::Back, &["esc"], ALL, ("back", &[Scope::WhatIf, Scope::Page, Scope::Logs, Scope::Preview]), "back"),
        bind(Action::Help, &["?"], ALL, ("help", ALL), "the keys of this screen"),
        bind(Action::Quit, &["q", "ctrl-c"], ALL, ("quit", LISTS), "quit"),
        bind(Action::Suspend, &["ctrl-z"], ALL, NO_HINT, "suspend"),
    ]),
];

pub fn bindings() -> impl Iterator<Item = &'static Binding> {
    SECTIONS.iter().flat_map(|(_, bindings)| *bindings)
}

/// Each text of the help, with the first key of every binding that shares it.
pub fn by_meaning<'a>(bindings: impl IntoIterator<Item = &'a Binding>) -> Vec<(Vec<&'a str>, &'a str)> {
    let bindings: Vec<_> = bindings.into_iter().collect();
    let row = |alike: &[&'a Binding]| {
        let keys = alike.iter().filter_map(|binding| binding.keys.first().copied()).filter(|key| *key != "shift-tab");
        Some((keys.collect(), alike.first()?.help))
    };
    bindings.chunk_by(|a, b| a.help == b.help).filter_map(row).collect()
}

pub fn lookup(key: KeyEvent, scope: Scope) -> Option<Action> {
    let name = name(key)?;
    bindings()
        .find(|binding| binding.scopes.contains(&scope) && binding.keys.contains(&name.as_str()))
        .map(|b| b.action)
}

fn name(key: KeyEvent) -> Option<String> {
    Some(match key.code {
        _ if key.modifiers.contains(KeyModifiers::ALT) => return None,
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => format!("ctrl-{c}"),
        KeyCode::Char(' ') => "space".into(),
        KeyCode::Char(c) => c.into(),
        KeyCode::Enter => "enter".into(),
        KeyCode::Esc => "esc".into(),
        KeyCode::Tab => "tab".into(),
        KeyCode::BackTab => "shift-tab".into(),
        KeyCode::Up => "↑".into(),
        KeyCode::Down => "↓".into(),
        KeyCode::Left => "←".into(),
        KeyCode::Right => "→".into(),
        KeyCode::PageUp => "pgup".into(),
        KeyCode::PageDown => "pgdn".into(),
        KeyCode::Home => "home".into(),
        KeyCode::End => "end".into(),
        _ => return None,
    })
}

/// Where a cursor among `count` items goes, if the action is a move.
pub fn moved(action: Action, cursor: usize, count: usize, page: usize) -> Option<usize> {
    let to = match action {
        Action::Up => cursor.saturating_sub(1),
        Action::Down => cursor + 1,
        Action::PageUp => cursor.saturating_sub(page),
        Action::PageDown => cursor + page,
        Action::Top => 0,
        Action::Bottom => count,
        _ => return None,
    };
    Some(to.min(count.saturating_sub(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_means_two_things_in_one_place() {
        let mut seen = Vec::new();
        for binding in bindings() {
            for taken in binding.keys.iter().flat_map(|key| binding.scopes.iter().map(move |scope| (key, scope))) {
                assert!(!seen.contains(&taken), "{taken:?}");
                seen.push(taken);
            }
            assert!(binding.hint.1.iter().all(|scope| binding.scopes.contains(scope)), "{:?}", binding.action);
        }
    }
}
