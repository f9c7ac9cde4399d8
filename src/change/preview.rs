//! What a change would do, as a document: a table of revisions, the findings, and a table of effects.

use super::offer::{Choice, Fared, Pick};
use super::policy::{self, Consent, Decision};
use super::{Change, Checked, Effect, Finding, Reader, Verb};
use crate::document::Document;
use crate::document::line::{Ink, Line, line};
use crate::rollout::Time;
use crate::text::{age, count};

/// How many revisions are shown round the chosen one, besides the current one.
const NEIGHBOURS: usize = 3;
const NAME_WIDTH: usize = 30;
const SUMMARY_WIDTH: usize = 44;

/// `mark` is a symbol and a space.
pub fn marked(ink: Ink, mark: &str, text: impl AsRef<str>) -> Line {
    line(ink, mark).hang().and(Ink::Plain, text)
}

/// The current revision, and those round the chosen one.
pub fn revisions(choices: &[Choice], chosen: Option<&Pick>, now: Time) -> Document {
    let is_chosen = |choice: &Choice| choice.pick.is_some() && choice.pick.as_ref() == chosen;
    let (current, earlier): (Vec<_>, Vec<_>) = choices.iter().partition(|choice| choice.pick.is_none());
    let at = earlier.iter().position(|choice| is_chosen(choice)).unwrap_or(0);
    let first = at.saturating_sub(1).min(earlier.len().saturating_sub(NEIGHBOURS));
    let row = |choice: &&Choice| {
        let label = match is_chosen(choice) {
            true => line(Ink::Accent, "▸ ").and(Ink::Strong, &choice.label),
            false => line(Ink::Plain, format!("  {}", choice.label)),
        };
        let [when, outcome] = fate(choice, now);
        [label, when, outcome, line(Ink::Plain, &choice.summary).with_new_values().clip_changes(SUMMARY_WIDTH)]
    };
    let mut document = Document::default();
    document.table(&[], current.iter().chain(earlier.iter().skip(first).take(NEIGHBOURS)).map(row));
    document
}

/// When a revision began, and how it fared.
pub fn fate(choice: &Choice, now: Time) -> [Line; 2] {
    let (ink, mark) = match choice.fared {
        Fared::Well => (Ink::Good, "✓"),
        Fared::Badly => (Ink::Bad, "✗"),
        Fared::Unknown => (Ink::Faint, " "),
    };
    let when = choice.began.map(|began| format!("{:>3} ago", age(now - began))).unwrap_or_default();
    [line(Ink::Faint, when), line(ink, format!("{mark} {}", choice.outcome))]
}

/// A finding on a page.
pub fn finding(finding: &Finding) -> Document {
    match finding.blocks(Reader::Person) {
        true => with_commands(line(Ink::Bad, "✗ ").hang().and(Ink::Bad, "Blocked: "), Ink::Plain, finding),
        false => with_commands(line(Ink::Warn, "! ").hang(), Ink::Warn, finding),
    }
}

/// A finding with its code, for a log in which somebody may search for that.
pub fn coded_finding(finding: &Finding, reader: Reader) -> Document {
    let weight = if finding.blocks(reader) { "Blocker" } else { "Warning" };
    with_commands(line(Ink::Plain, format!("{weight} ({}): ", finding.code)), Ink::Plain, finding)
}

fn with_commands(head: Line, ink: Ink, finding: &Finding) -> Document {
    let mut document = Document::from_iter([head.and(ink, &finding.summary)]);
    for command in &finding.commands {
        document.command(command);
    }
    document
}

/// `checked` is None until a check has answered. `findings` are its findings, as the caller words them.
pub fn change(change: &Change, checked: Option<&Checked>, findings: impl IntoIterator<Item = Document>) -> Document {
    let words = &change.words;
    let mut document = Document::from_iter([line(Ink::Strong, &words.headline)]);
    if let Some(standing) = &change.standing {
        // A tick beside a blocker, or before the checks have answered, would read as leave to go ahead.
        let decision = checked.map(|checked| policy::decide(checked, None, Consent::of(Reader::Person)));
        let (ink, mark) = if standing.is_proven && decision == Some(Decision::Go) {
            (Ink::Good, "✓ ")
        } else {
            (Ink::Faint, "· ")
        };
        document.line(marked(ink, mark, &standing.sentence));
    }
    document.lines(words.details.iter().map(|detail| marked(Ink::Faint, "· ", detail)));
    document.lines(words.cautions.iter().map(|caution| marked(Ink::Warn, "! ", caution)));
    for finding in findings {
        document.append(finding);
    }
    if let Some(checked) = checked.filter(|checked| !checked.awaited.is_empty()) {
        let subjects: Vec<_> = checked.awaited.iter().map(|check| check.subject).collect();
        document.line(marked(Ink::Faint, "… ", format!("Still checking: {}.", subjects.join(", "))));
    }
    if !change.effects.is_empty() {
        document.blank().append(effects(change));
    }
    if words.limits.is_some() || change.command.is_some() {
        document.blank().lines(words.limits.iter().map(|limits| line(Ink::Faint, limits)));
    }
    if let Some(command) = &change.command {
        document.command(command);
    }
    document
}

fn effects(change: &Change) -> Document {
    let mut rows: Vec<_> = change.effects.iter().flat_map(|effect| rows(effect, &change.subject.namespace)).collect();
    rows.sort_by_key(|(needs_attention, _)| !needs_attention);
    let mut document = Document::default();
    document.table(&[], rows.into_iter().map(|(_, cells)| cells));
    let relabelled = change.effects.iter().filter(|effect| effect.fields.iter().any(|field| field.is_version_label()));
    if let relabelled @ 1.. = relabelled.count() {
        document
            .line(line(Ink::Faint, format!("  The chart's version labels change on {}.", count(relabelled, "object"))));
    }
    for effect in &change.effects {
        for file in effect.fields.iter().filter(|field| field.shown.line_count > 0) {
            document.change(&file.shown);
        }
    }
    document
}

/// Each with whether it needs attention.
fn rows(effect: &Effect, namespace: &str) -> Vec<(bool, [Line; 3])> {
    let object = &effect.object;
    let is_elsewhere = !object.namespace.is_empty() && object.namespace != namespace;
    let name =
        if is_elsewhere { format!("{} -n {}", object.reference(), object.namespace) } else { object.reference() };
    let row = |needs_attention: bool, what: Line, rest: Line| {
        let mark = line(Ink::Warn, if needs_attention { "! " } else { "  " });
        (needs_attention, [mark.then(line(Ink::Plain, &name).clip_start(NAME_WIDTH + 12)), what, rest])
    };
    let by = |author: Option<&super::managers::Author>| author.map(|author| format!("  {author}")).unwrap_or_default();
    let whole = |ink, word: &str, rest: &str| {
        let needs_attention = effect.edited_by.is_some() || (effect.deletes() && object.kind != "Pod");
        let rest = format!("{rest}{}", by(effect.edited_by.as_ref()));
        row(needs_attention, line(ink, word), line(Ink::Faint, rest.trim_start()))
    };
    match effect.verb {
        Verb::Deletes => vec![whole(Ink::Bad, "deleted", "")],
        Verb::Creates => vec![whole(Ink::Good, "created", "")],
        Verb::Runs if effect.deletes() => vec![whole(Ink::Plain, "hook", "runs, and replaces the live one")],
        Verb::Runs => vec![whole(Ink::Plain, "hook", "runs")],
        Verb::Changes => {
            let fields = effect.fields.iter().filter(|field| !field.is_version_label());
            let cells = fields.map(|field| {
                let (key, text) = (&field.shown.key, field.shown.to_string());
                let values =
                    text.strip_prefix(key).map_or(text.as_str(), |rest| rest.trim_start_matches(':').trim_start());
                let values = line(Ink::Plain, values).with_new_values().and(Ink::Warn, by(field.set_by.as_ref()));
                row(field.set_by.is_some(), line(Ink::Faint, key).clip_start(NAME_WIDTH), values)
            });
            let taken = effect.edited_by.is_some().then(|| whole(Ink::Warn, "taken over", ""));
            taken.into_iter().chain(cells).collect()
        }
    }
}
