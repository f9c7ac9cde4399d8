//! Drives the app with keys, on a simulated cluster.

use crossterm::event::{Event, KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::*;
use crate::demo::{Audience, Stepper};
use crate::rollout::revisions::undo::Write;
use crate::tui::view::{self, Theme};

pub struct Rig {
    pub app: App,
    pub stepper: Stepper,
    pub size: (u16, u16),
    pub theme: Theme,
}

impl Rig {
    pub fn new(scenario: &str, second: i64) -> Self {
        Self::of(Stepper::watched(scenario, Audience::Viewer, second))
    }

    pub fn of(stepper: Stepper) -> Self {
        let session = Session { context: "prod-eu".into(), mode: Mode::Simulated, readonly: false };
        let mut rig = Self {
            app: App::new(session),
            stepper,
            size: (80, 24),
            theme: Theme { colours: view::Colours::None, ascii: false, background: None },
        };
        rig.frame();
        rig
    }

    pub fn frame(&mut self) -> Buffer {
        let mut buffer = Buffer::empty(Rect::new(0, 0, self.size.0, self.size.1));
        let report = self.stepper.report();
        self.app.refresh(Some(report), &self.stepper.trackers[0], view::has_extras(buffer.area.as_size()));
        self.app.drawn = view::draw(&mut buffer, &self.app, self.theme);
        buffer
    }

    pub fn screen(&mut self) -> String {
        let buffer = self.frame();
        let row = |cells: &[ratatui::buffer::Cell]| {
            cells.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned()
        };
        buffer.content.chunks(self.size.0.into()).map(row).collect::<Vec<_>>().join("\n")
    }

    /// A line feed is Enter.
    pub fn press(&mut self, keys: &str) -> Vec<Effect> {
        let code = |key| match key {
            '\n' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            '\x1b' => KeyCode::Esc,
            key => KeyCode::Char(key),
        };
        let mut effects = Vec::new();
        for key in keys.chars() {
            effects.extend(self.app.update(Message::Input(Event::Key(KeyEvent::from(code(key))))));
            self.frame();
        }
        effects
    }

    /// Presses keys that ask for a check, and answers the last one.
    pub fn preview(&mut self, keys: &str, checked: Checked) -> Write {
        let Some(Effect::Check(ticket, change)) = self.press(keys).pop() else { panic!("{}", self.screen()) };
        self.app.update(Message::Checked(ticket, checked));
        change.writes().next().unwrap().clone()
    }
}

fn writes(effects: &[Effect]) -> usize {
    effects.iter().filter(|effect| matches!(effect, Effect::Make(..))).count()
}

fn undone_to(write: Write) -> i64 {
    let Write::Undo(plan) = write else { panic!("{write:?}") };
    plan.target.number
}

#[test]
fn enter_does_nothing_until_the_checks_are_in_and_then_writes_once() {
    let mut rig = Rig::new("tour", 14);
    assert_eq!(writes(&rig.press("u\n\x1b")), 0);
    assert_eq!(undone_to(rig.preview("u", Checked::default())), 3);
    assert_eq!(writes(&rig.app.update(Message::Input(Event::Paste("\r\n".into())))), 0);
    assert_eq!(writes(&rig.press("\n\n")), 1);
}

#[test]
fn a_check_that_can_block_is_awaited_or_skipped_and_its_late_blocker_still_holds() {
    use crate::rollout::revisions::finding::{Check, Finding, FindingCode};
    let awaiting = |can_block| Checked { awaited: vec![Check { subject: "Flux", can_block }], ..Checked::default() };
    let mut rig = Rig::new("tour", 14);
    let Some(Effect::Check(ticket, _)) = rig.press("u").pop() else { panic!() };
    rig.app.update(Message::Checked(ticket, awaiting(true)));
    assert_eq!(writes(&rig.press("\n\ns")), 0);
    assert!(rig.screen().contains("Enter: undo to rev 3 without those checks"));
    let findings = vec![Finding::new(FindingCode::GitopsWillRevert, "Flux will revert this.".into())];
    rig.app.update(Message::Checked(ticket, Checked { findings, ..Checked::default() }));
    assert_eq!(writes(&rig.press("\n\x1b")), 0);

    rig.preview("u", awaiting(false));
    assert!(rig.screen().contains("Still checking: Flux."));
    assert_eq!(writes(&rig.press("\n")), 1);
}

#[test]
fn a_late_check_of_another_revision_does_not_arm_the_preview() {
    let mut rig = Rig::new("tour", 14);
    let Some(Effect::Check(first, _)) = rig.press("u").pop() else { panic!() };
    rig.press("j");
    rig.app.update(Message::Checked(first, Checked::default()));
    assert_eq!(writes(&rig.press("\n")), 0);
}

#[test]
fn u_takes_the_revision_that_was_moved_to() {
    let mut rig = Rig::new("tour", 14);
    assert_eq!(undone_to(rig.preview("4Gu", Checked::default())), 1);
    assert_eq!(undone_to(rig.preview("k", Checked::default())), 2);
}

#[test]
fn a_cursor_left_on_a_bad_release_does_not_choose_it_once_someone_has_undone_it() {
    let mut rig = Rig::new("tour", 14);
    let undo = rig.preview("u", Checked::default());
    rig.press("\x1b4jk\n");
    rig.stepper.simulation.write(&undo).unwrap();
    rig.stepper.step_to(20, |_| ());
    rig.frame();
    assert!(rig.press("u").is_empty());
    assert!(rig.screen().contains("An undo was already made 6s ago"), "{}", rig.screen());
}

#[test]
fn readonly_removes_every_write_from_keys_footer_and_help() {
    let mut rig = Rig::new("tour", 14);
    rig.app.session.readonly = true;
    rig.size = (120, 100);
    assert!(rig.press("uPrx").is_empty() && rig.app.pages.is_empty());
    rig.press("w+\n");
    assert!(matches!(rig.app.pages[..], [Page::WhatIf(_)]) && !rig.screen().contains("Enter"));
    rig.press("\x1b1");
    assert!(!rig.screen().contains("u undo"));
    rig.press("?");
    assert!(rig.screen().contains("what changed") && !rig.screen().contains("undo"), "{}", rig.screen());
}

#[test]
fn the_what_if_applies_the_way_out_of_a_deadlock_and_stops_reading_nodes() {
    let mut rig = Rig::new("no-room", 14);
    let Some(Effect::Check(ticket, change)) = rig.press("w\n").pop() else { panic!("{}", rig.screen()) };
    assert!(rig.screen().contains("maxUnavailable 0 → 1") && rig.screen().contains("from 4 to 3"), "{}", rig.screen());
    rig.stepper.simulation.write(change.writes().next().unwrap()).unwrap();
    let effects = rig.app.update(Message::Made(ticket, change, Outcome::Made));
    assert!(effects.iter().any(|effect| matches!(effect, Effect::Unpin(Feed::Neighbours))));
    assert_eq!(rig.stepper.step_to(120, |_| ()).state(), State::Complete);
}

#[test]
fn settings_that_stop_every_pod_are_blocked() {
    for keys in ["w\t\t\t\t+\n", "w\t\t\t\t\t\t----\n"] {
        let Some(Effect::Check(_, change)) = Rig::new("no-room", 14).press(keys).pop() else { panic!("{keys}") };
        assert!(change.findings.iter().any(|finding| finding.blocks(crate::change::Reader::Person)), "{change:?}");
    }
}

#[test]
fn x_takes_a_pod_that_is_not_ready_and_says_what_replaces_it() {
    let mut rig = Rig::new("stateful-set", 14);
    rig.preview("x", Checked::default());
    assert!(rig.screen().contains("makes db-2 again, with revision 2"), "{}", rig.screen());
    assert!(rig.press("\x1b5Gx\n").is_empty());
    assert!(rig.screen().contains("is Ready, and rolltop deletes only"), "{}", rig.screen());
}

#[test]
fn a_filter_narrows_a_pane_and_esc_clears_it() {
    let mut rig = Rig::new("tour", 14);
    rig.press("4/LOG_lev\n");
    assert!(rig.screen().contains("release 2.4.0") && !rig.screen().contains("release 2.3.1"));
    rig.press("\x1b");
    assert!(rig.screen().contains("release 2.3.1"));
}

#[test]
fn the_bell_rings_once_for_each_change_of_verdict() {
    let mut rig = Rig::new("tour", 0);
    let (mut states, mut bells) = (vec![rig.stepper.report().state()], 0);
    for second in 1..20 {
        let report = rig.stepper.step_to(second, |_| ());
        states.push(report.state());
        bells += rig
            .app
            .refresh(Some(report), &rig.stepper.trackers[0], false)
            .iter()
            .filter(|e| matches!(e, Effect::Bell))
            .count();
    }
    states.dedup();
    assert_eq!((bells, states.last()), (states.len() - 1, Some(&State::Stuck)));
    assert_eq!(rig.app.title(), "stuck: shop/api - rolltop");
}

#[test]
fn the_log_buffer_is_bounded_and_merges_pods_by_time() {
    let mut rig = Rig::new("healthy", 0);
    rig.press("l");
    let Some(Page::Logs(logs)) = rig.app.pages.last_mut() else { panic!() };
    for second in (1..=10_500).chain([10_000]) {
        let at = Some(crate::demo::START + crate::rollout::seconds(second));
        logs.add(LogLine { pod: "api-x".into(), at, text: format!("n{second}") });
    }
    let text = |at: usize| logs.pager.lines[at].text().rsplit(' ').next().unwrap().to_owned();
    assert_eq!((logs.pager.lines.len(), text(9_499), text(9_999)), (10_000, "n10000".into(), "n10500".into()));
}

#[test]
fn a_log_shows_the_message_of_json_with_its_secrets_masked_and_is_filtered() {
    let mut rig = Rig::new("healthy", 0);
    rig.press("l/order\n");
    let Some(Page::Logs(logs)) = rig.app.pages.last_mut() else { panic!() };
    let json = r#"{"ts":1,"level":"error","msg":"order lost","id":7,"password":"hunter2-hunter2"}"#;
    for text in [json, "plain and quiet"] {
        logs.add(LogLine { pod: "api-x".into(), at: Some(crate::demo::START), text: text.into() });
    }
    let screen = rig.screen();
    assert!(screen.contains("ERROR order lost  id=7 password=<masked>") && !screen.contains("quiet"), "{screen}");
    rig.press("\x1b");
    assert!(rig.screen().contains("plain and quiet"));
}

#[test]
fn help_has_only_the_keys_of_the_screen_in_front_and_fits_a_small_one() {
    let mut rig = Rig::new("tour", 14);
    rig.press("?");
    let (screen, pager) = (rig.screen(), rig.app.pages[0].pager());
    assert!(pager.lines[0].text().starts_with("u ") && pager.lines.len() <= rig.app.drawn.page.height, "{screen}");
    assert!(!screen.contains("next container"), "{screen}");
    rig.press("?4l?");
    assert!(rig.screen().contains("next container") && !rig.screen().contains("zoom"), "{}", rig.screen());
}

#[test]
fn a_revision_keeps_its_colour_across_an_undo_and_none_is_green() {
    let mut rig = Rig::new("crash", 20);
    let inks = |rig: &Rig| {
        let (board, mut revisions) = (rig.app.board.as_ref().unwrap(), rig.app.rollout().unwrap().active_revisions());
        revisions.sort_by_key(|revision| revision.created);
        Vec::from_iter(revisions.iter().map(|revision| board.palette.layer(&revision.pod_key).symbol().0))
    };
    let before = inks(&rig);
    let undo = rig.preview("u", Checked::default());
    rig.stepper.simulation.write(&undo).unwrap();
    rig.stepper.step_to(60, |_| ());
    rig.frame();
    assert_eq!((before, inks(&rig)), (vec![Ink::Series(0), Ink::Series(1)], vec![Ink::Series(0)]));
}

#[test]
fn an_undo_that_leaves_the_bad_config_has_no_highlighted_button() {
    use crate::rollout::revisions::finding::{Finding, FindingCode};
    let is_highlighted = |findings| {
        let mut rig = Rig::new("tour", 14);
        rig.preview("u", Checked { findings, ..Checked::default() });
        let Some(Page::Preview(preview)) = rig.app.pages.last() else { panic!() };
        preview.prompt().spans().iter().any(|span| span.marked)
    };
    assert!(is_highlighted(Vec::new()));
    assert!(!is_highlighted(vec![Finding::new(FindingCode::BadConfig, "Any new pod will fail.".into())]));
}

#[test]
fn the_manual_lists_every_key() {
    let manual = include_str!("../../../docs/dashboard.md");
    let table = manual.split("## Keys").nth(1).unwrap().split("\n## ").next().unwrap();
    let cells = table.lines().filter_map(|row| row.split('|').nth(1));
    let mut documented: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let mut bound: Vec<_> = action::bindings().flat_map(|binding| binding.keys).copied().collect();
    for keys in [&mut documented, &mut bound] {
        keys.sort_unstable();
        keys.dedup();
    }
    assert_eq!(documented, bound);
}

#[test]
fn the_past_looks_as_it_did_and_takes_no_write_while_the_present_still_rings() {
    let mut rig = Rig::new("crash", 0);
    rig.size = (160, 45);
    let body = |rig: &Rig| {
        let mut buffer = Buffer::empty(Rect::new(0, 0, 160, 45));
        view::draw(&mut buffer, &rig.app, rig.theme);
        let header: String = buffer.content[..160].iter().map(|cell| cell.symbol()).collect();
        (header, buffer.content[160..160 * 44].to_vec())
    };
    let mut tracker = rig.stepper.trackers[0].clone();
    let mut rewind = crate::recording::Rewind::new(&tracker, crate::demo::START);
    let mut seen = Vec::new();
    for second in 1..=40 {
        let report = rig.stepper.step_to(second, |delivery| {
            let mut change = delivery.change.clone().map(|object| object.fact());
            rewind.keep(&mut change, delivery.at, &tracker);
            tracker.apply(change, delivery.at);
        });
        rewind.see(&report, &tracker);
        rig.frame();
        seen.push(body(&rig).1);
    }
    let now = rig.stepper.simulation.now();
    for live in seen.iter().rev().skip(1) {
        rewind.control(Control::Back, &tracker, now);
        let (playback, past) = rewind.shown().unwrap();
        rig.app.playback = Some(playback.clone());
        assert!(rig.app.refresh(Some(Report::new(past, playback.position)), past, true).is_empty());
        let (header, rewound) = body(&rig);
        assert!(header.contains("PAST") && header.contains("now  ✗ stuck"), "{header}");
        assert!(rewound == *live, "at {}", playback.position);
    }

    let mut press = |code| rig.app.update(Message::Input(Event::Key(KeyEvent::from(code))));
    assert!("uPrly".chars().all(|key| press(KeyCode::Char(key)).is_empty()));
    assert!(matches!(press(KeyCode::Esc)[..], [Effect::Replay(Control::ToEnd)]));
    let healthy = Rig::new("tour", 0).stepper.report();
    rig.app.announce(&healthy, &tracker);
    assert!(matches!(rig.app.effects[..], [Effect::Bell]));
}
