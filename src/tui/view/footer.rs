//! The bottom line: the keys that matter here, a remark, or the filter being typed.

use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::state::State;
use crate::rollout::report::overview::Screen;
use crate::text::clip;
use crate::tui::state::App;
use crate::tui::state::action::{self, Action, Binding, Scope};
use crate::tui::state::board::Board;
use crate::tui::state::overview::Overview;

pub fn footer(app: &App, width: usize) -> Vec<Line> {
    if let Some(prompt) = &app.prompt {
        let mut rest = prompt.value().chars().skip(prompt.cursor());
        let (before, under) =
            (prompt.value().chars().take(prompt.cursor()).collect::<String>(), rest.next().unwrap_or(' '));
        let typed = line(Ink::Accent, "/").and(Ink::Plain, before).and_marked(Ink::Plain, under.to_string());
        return vec![
            typed.and(Ink::Plain, rest.collect::<String>()).spread(line(Ink::Faint, "enter keep  esc clear"), width),
        ];
    }
    if app.awaits_undo() && app.remark.is_none() {
        return vec![line(Ink::Warn, "Reading what the undo would change…").and(Ink::Faint, "  Any key cancels it.")];
    }
    app.remark.as_ref().map_or_else(|| vec![hints(app, width)], |remark| remark.text.wrap_to(width, 3))
}

fn hints(app: &App, width: usize) -> Line {
    let scope = app.scope();
    let here = action::bindings().filter(|binding| binding.hint.1.contains(&scope) && app.offers(binding.action));
    let mut hints: Vec<_> = here.map(|binding| (binding.action, hint(app, binding))).collect();
    let is_held = app.board.as_ref().is_some_and(|board| board.report.state() == State::Held);
    hints.retain(|(action, _)| *action != Action::Promote || is_held);
    if app.playback.is_none() {
        hints.retain(|(action, _)| !matches!(action, Action::Replay(control) if !control.goes_back()));
        hints.sort_by_key(|(action, _)| match action {
            Action::Back | Action::Help | Action::Quit => 2,
            Action::Replay(_) => 1,
            _ => 0,
        });
    }
    if scope == Scope::Board && app.is_rewound() {
        hints.insert(0, (Action::Back, line(Ink::Accent, "esc").and(Ink::Plain, " back to the present")));
    } else if (scope == Scope::Board && app.can_go_back()) || (scope == Scope::Release && app.overview.is_some()) {
        hints.insert(hints.len().saturating_sub(2), (Action::Back, line(Ink::Accent, "esc").and(Ink::Faint, " back")));
    }
    // The ways out stay; of the rest, the last go first.
    while hints.iter().map(|(_, hint)| hint.width() + 2).sum::<usize>() > width + 2 {
        let spare = hints.iter().rposition(|(action, _)| !matches!(action, Action::Back | Action::Help | Action::Quit));
        let Some(spare) = spare else { break };
        hints.remove(spare);
    }
    hints.into_iter().map(|(_, hint)| hint).reduce(|all, hint| all.and(Ink::Plain, "  ").then(hint)).unwrap_or_default()
}

fn hint(app: &App, binding: &Binding) -> Line {
    let word = match (binding.action, app.board.as_ref().and_then(Board::undo_target)) {
        (Action::Undo, _) if let Some(release) = app.release_to_undo() => format!("undo {release}"),
        (Action::Undo, _) if app.edit_to_undo().is_some() => "undo".into(),
        (Action::Undo, _) if app.scope() == Scope::List && app.overview.as_ref().is_some_and(Overview::is_on_edit) => {
            "undo the edit".into()
        }
        (Action::Undo, Some(target)) if app.scope() == Scope::Board => format!("undo to rev {}", target.number),
        (Action::Undo, _) if app.scope() == Scope::List => {
            match app.overview.as_ref().and_then(Overview::undo_target) {
                Some(Screen::Release(release)) => format!("undo {}", clip(&release.to_string(), 24)),
                Some(Screen::Workload(target)) => format!("undo {}", clip(&target.reference(), 24)),
                None => "undo".into(),
            }
        }
        (Action::Undo, _)
            if let Some(release) =
                app.release().filter(|it| app.scope() == Scope::Release && !it.is_undone_by_members()) =>
        {
            format!("undo {}", clip(&release.subject.name, 24))
        }
        (Action::Open, _) if app.board.is_none() => "open".into(),
        (Action::NextPane, _) if app.board.is_none() => "changes".into(),
        (Action::Filter, _) if app.scope() == Scope::Logs => "filter".into(),
        (Action::Diff, _) if app.board.is_none() => "what changed".into(),
        _ => binding.hint.0.into(),
    };
    line(Ink::Accent, binding.keys.first().unwrap_or(&"")).and(Ink::Faint, format!(" {word}"))
}
