//! Whole screens.

use ratatui::style::Color;

use super::{Colours, Theme};
use crate::demo::{Audience, START, Simulation, Stepper};
use crate::rollout::diagnosis::state::State;
use crate::rollout::model::change::{Change, Feed, Update};
use crate::rollout::revisions::finding::Checked;
use crate::rollout::seconds;
use crate::tui::state::tests::Rig;

#[test]
fn a_stuck_release_at_three_sizes() {
    for size in [(50, 14), (80, 24), (150, 44)] {
        let mut rig = Rig::new("tour", 14);
        rig.size = size;
        insta::assert_snapshot!(format!("stuck_{}x{}", size.0, size.1), rig.screen());
    }
}

#[test]
fn an_undo_preview() {
    let mut rig = Rig::new("tour", 14);
    rig.preview("u", Checked::default());
    insta::assert_snapshot!(rig.screen());
}

#[test]
fn nothing_happening() {
    insta::assert_snapshot!(Rig::new("tour", 0).screen());
}

#[test]
fn recreate_waiting_for_its_old_pods() {
    insta::assert_snapshot!(Rig::new("recreate", 10).screen());
}

#[test]
fn ascii_and_no_colour_leave_nothing_else_on_any_page() {
    for keys in ["", "3z", "5", "\n", "i", "e", "d", "t", "u", "?"] {
        let mut rig = Rig::new("tour", 14);
        rig.theme = Theme { ascii: true, ..rig.theme };
        rig.size = (150, 90);
        rig.press(keys);
        let screen = rig.screen();
        assert!(screen.contains("STUCK"), "{screen}");
        assert!(screen.is_ascii() && !screen.contains("??"), "{screen}");
        assert!(rig.frame().content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
    }
}

#[test]
fn every_size_shows_the_verdict_or_on_a_short_terminal_the_open_page() {
    let panes = ["", "1", "3z", "4G", "5", "6", "/x"].map(|keys| (keys, None));
    let pages = [("\n", "Pod"), ("e", "Events"), ("t", "Each"), ("u", "Undo"), ("?", "Keys")]
        .map(|(keys, title)| (keys, Some(title)));
    for (keys, title) in panes.into_iter().chain(pages) {
        let mut rig = Rig::new("tour", 14);
        rig.press(keys);
        assert_eq!(rig.app.pages.len(), usize::from(title.is_some()), "{keys:?}");
        for width in [1, 2, 3, 5, 12, 30, 69, 70, 121] {
            for height in [1, 2, 3, 4, 6, 9, 13, 17, 19, 33] {
                rig.size = (width, height);
                let screen = rig.screen();
                // A narrower screen holds neither, and must only be drawn without a panic.
                if width < 12 {
                    continue;
                }
                if title.is_none() || height >= 13 {
                    assert!(screen.contains("STUCK"), "{keys:?} at {width}x{height}\n{screen}");
                }
                // In a single row, a page's lower border covers its title.
                if let Some(title) = title.filter(|_| height > 1) {
                    assert!(screen.contains(title), "{keys:?} at {width}x{height}\n{screen}");
                }
            }
        }
    }
}

#[test]
fn pods_over_time_tell_a_release_a_stall_a_dip_and_an_overshoot() {
    for (scenario, second) in [("healthy", 40), ("crash", 60), ("recreate", 40), ("draining", 30)] {
        let mut rig = Rig::new(scenario, second);
        insta::assert_snapshot!(format!("{scenario}_80x24"), rig.screen());
        let screen = rig.screen();
        assert_eq!(screen.contains('▼'), scenario == "recreate", "{screen}");
    }
}

#[test]
fn a_rollout_that_is_opened_halfway_has_a_reconstructed_past_and_no_false_dip() {
    let mut simulation = Simulation::built_in("tour", Audience::Viewer);
    simulation.run_until(START + seconds(14));
    let mut stepper = Stepper::new(simulation);
    // As with a list, no change of the template is seen, and the pods count only once they are all there.
    let mut changes: Vec<_> = stepper.simulation.take_deliveries().into_iter().map(|it| it.change).collect();
    let mut templates: Vec<_> =
        changes.extract_if(.., |it| matches!(it, Change::Feed(Feed::Workload, Update::Put(_)))).collect();
    changes.extend(templates.pop());
    changes.sort_by_key(|change| matches!(change, Change::Feed(_, Update::Listed)));
    for change in changes {
        stepper.trackers[0].apply(change.map(|object| object.fact()), START + seconds(14));
    }
    let mut rig = Rig::of(stepper);
    rig.size = (160, 45);
    let screen = rig.screen();
    assert!(screen.contains("· reconstructed") && screen.contains("◆ release") && !screen.contains('▼'), "{screen}");
}

#[test]
fn spare_room_shows_the_log_of_a_crash() {
    let mut rig = Rig::new("crash", 30);
    rig.size = (160, 45);
    insta::assert_snapshot!(rig.screen());
}

#[test]
fn the_life_of_each_pod() {
    let mut rig = Rig::new("draining", 200);
    rig.press("t");
    insta::assert_snapshot!(rig.screen());
}

#[test]
fn a_rollout_says_that_it_is_recovering_only_from_the_undo_until_it_has_finished() {
    let mut stepper = Stepper::watched("tour", Audience::Nobody, 0);
    let mut phases = Vec::new();
    for second in 1..120 {
        let report = stepper.step_to(second, |_| {});
        phases.push((report.state(), report.sure().unwrap().waiting_for.starts_with("Recovering")));
    }
    phases.dedup();
    let recovering: Vec<_> = phases.windows(3).filter(|phases| phases[1].1).collect();
    assert!(matches!(recovering[..], [[(State::Stuck, _), _, (State::Draining, _)]]), "{phases:?}");
}

#[test]
fn the_undo_key_is_advised_only_while_it_makes_that_undo() {
    let mut rig = Rig::new("crash", 30);
    rig.size = (160, 45);
    assert!(rig.screen().contains("Undo     u  An undo"), "{}", rig.screen());
    rig.press("4jj");
    assert!(rig.screen().contains("Undo    An undo"), "{}", rig.screen());
    rig.press("g");
    rig.app.session.readonly = true;
    assert!(rig.screen().contains("Undo    An undo"), "{}", rig.screen());
}

#[test]
fn in_colour_a_chart_is_lines_over_fills_of_any_background() {
    for (colours, background) in [(Colours::All, Some([0xff; 3])), (Colours::All, None), (Colours::Indexed, None)] {
        let mut rig = Rig::new("crash", 30);
        (rig.size, rig.theme) = ((160, 45), Theme { colours, ascii: false, background });
        assert!(!rig.screen().contains(['█', '▒', '░']), "{}", rig.screen());
        let frame = rig.frame();
        let filled = frame.content.iter().filter(|cell| cell.symbol() == "▔" && cell.bg != Color::Reset);
        let layers: std::collections::HashSet<_> = filled.map(|cell| cell.fg).collect();
        assert!(layers.len() >= 3, "available, not available and terminating: {layers:?}");
    }
}
