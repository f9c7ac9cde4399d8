//! The page of a preview, its title, and what Enter would do.

use super::typed_name::enter;
use super::{Preview, Stage};
use crate::change::FindingCode;
use crate::change::policy::{Consent, Decision};
use crate::change::preview::{self, marked};
use crate::document::Document;
use crate::document::line::{Ink, Line, line};
use crate::rollout::Time;
use crate::tui::state::action::Action;

impl Preview {
    pub fn title(&self) -> String {
        let chosen = self.choices.iter().find(|choice| choice.pick.is_some() && choice.pick == self.chosen);
        match (self.change(), self.action) {
            (Some(change), _) => change.words.title.clone(),
            (_, Action::DeletePod) => "Delete a stuck pod".into(),
            (_, Action::Apply) => "Change the settings".into(),
            (_, Action::Pause) => "Pause".into(),
            (_, Action::Promote | Action::PromoteFully) => "Promote".into(),
            (_, Action::Restart) => "Restart".into(),
            _ => chosen.map_or("Undo".into(), |choice| format!("Undo to {}", choice.label)),
        }
    }

    fn is_in_vain(&self) -> bool {
        let mut findings = self.checked().into_iter().flat_map(|checked| &checked.findings);
        self.beyond_undo.is_some() || findings.any(|finding| finding.code == FindingCode::BadConfig)
    }

    /// Its title, its page and its button, without the values and the commands that a recording must not hold.
    pub fn for_a_recording(&self, now: Time) -> Vec<Line> {
        let mut document = Document::from_iter([self.title()]);
        document.append(preview::revisions(&self.choices, self.chosen.as_ref(), now)).blank();
        if let Some(change) = self.change() {
            let findings = self.checked().map_or(&change.findings, |checked| &checked.findings).iter().cloned();
            let findings = findings.map(|mut finding| {
                finding.commands.clear();
                preview::finding(&finding)
            });
            document.append(preview::change(&change.without_values(), self.checked(), findings));
        }
        document.blank().line(self.prompt()).page()
    }

    /// What Enter would do now.
    pub fn prompt(&self) -> Line {
        let change = match &self.stage {
            Stage::Closed(_) => return line(Ink::Faint, "Esc goes back."),
            Stage::Planning if self.edited.is_some() => return line(Ink::Faint, "Reading what was last applied…"),
            Stage::Planning => return line(Ink::Faint, "Reading the release and its objects…"),
            Stage::Open(_, None) => return line(Ink::Faint, "Checking…"),
            Stage::Making(_) => return line(Ink::Warn, "Writing…"),
            Stage::Open(change, Some(_)) => change,
        };
        let (verb, consent) = (&change.words.verb, self.consent());
        let has_skipped = self.decision(Consent { skips_checks: false, ..consent }) == Some(Decision::Wait);
        match self.decision(consent) {
            Some(Decision::Wait) => {
                line(Ink::Faint, "Checking…  ").and(Ink::Accent, "s").and(Ink::Faint, " skips the wait")
            }
            // A button would read as advice, under a warning that says that this will not help.
            Some(Decision::Go) if self.is_in_vain() && !consent.overrides_blockers => {
                line(Ink::Warn, format!("Enter: {verb} anyway")).and(Ink::Faint, "  Esc cancels")
            }
            Some(Decision::Go) if has_skipped => enter(Ink::Warn, format!("{verb} without those checks")),
            Some(Decision::Go) => enter(if consent.overrides_blockers { Ink::Bad } else { Ink::Accent }, verb.clone()),
            _ => self.typed.prompt(&change.subject.name, verb),
        }
    }
}

pub(super) fn place(context: &str, namespace: &str, reference: &str) -> Line {
    let cluster = line(Ink::Faint, "context ").and(Ink::Strong, context);
    cluster.and(Ink::Faint, "   namespace ").and(Ink::Strong, namespace).and(Ink::Strong, format!("   {reference}"))
}

pub(super) fn document(preview: &Preview, place: Line, now: Time) -> Document {
    let others = preview.choices.iter().filter(|choice| choice.pick.is_some() && choice.pick != preview.chosen).count();
    let mut document =
        Document::from_iter([place.and(Ink::Faint, if others > 0 { "   j older, k newer" } else { "" })]);
    document.append(preview::revisions(&preview.choices, preview.chosen.as_ref(), now)).blank();
    if let Some(cause) = &preview.beyond_undo {
        document.line(marked(Ink::Warn, "! ", format!("{} {} {}", cause.outlook(), cause.summary, cause.fix)));
        if let Some(command) = &cause.command {
            document.command(command);
        }
        document.blank();
    }
    match &preview.stage {
        Stage::Planning => {}
        Stage::Closed(why) => drop(document.lines(why.lines().map(|text| line(Ink::Warn, text)))),
        Stage::Open(change, _) | Stage::Making(change) => {
            let findings = preview.checked().map_or(&change.findings, |checked| &checked.findings);
            let findings = findings.iter().chain(preview.room.iter().flatten()).map(preview::finding);
            // A name that begins with this key takes it.
            let key = if change.subject.name.starts_with('o') { "Tab" } else { "o" };
            let of_application =
                preview.application().map(|id| format!(" to undo app/{} instead, with its config.", id.name));
            let other = preview.instead().map(|it| match &it.words.verb {
                verb if it.is_abort() || change.skipping_steps().is_some() => format!(" to {verb} instead."),
                verb => format!(" to undo only what is failing: {}.", verb.trim_start_matches("undo ")),
            });
            let instead = of_application.or(other).map(|words| {
                let offer = line(Ink::Faint, "· ").hang().and(Ink::Plain, "Press ").and(Ink::Accent, key);
                Document::from_iter([offer.and(Ink::Plain, words)])
            });
            document.append(preview::change(change, preview.checked(), findings.chain(instead)));
        }
    }
    document
}
