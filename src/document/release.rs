//! What a revision of a Helm release changed, and the mark of a note.

use super::Document;
use super::line::{Ink, Line, line};
use crate::rollout::diagnosis::notes::{Note, NoteCode};
use crate::rollout::model::release::{ObjectChange, Verb};

/// Each object, with its changed fields under it.
pub fn changes<'a>(changes: impl IntoIterator<Item = &'a ObjectChange>) -> Document {
    let mut document = Document::default();
    for change in changes {
        let ink = if change.verb == Verb::Creates { Ink::Good } else { Ink::Bad };
        let fate = change.fate().map(|fate| format!("  {fate}")).unwrap_or_default();
        let mut fields = Document::default();
        for field in &change.fields {
            fields.change(field);
        }
        document.item(line(Ink::Strong, change.subject()).and(ink, fate), fields);
    }
    document
}

/// `!` is only for what needs attention.
pub fn note(note: &Note) -> Line {
    let mark = match note.code {
        NoteCode::Outage => line(Ink::Bad, "! "),
        code if code.needs_attention() => line(Ink::Warn, "! "),
        _ => line(Ink::Faint, "· "),
    };
    mark.hang().and(Ink::Plain, &note.summary)
}
