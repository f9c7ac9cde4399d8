//! A line of text whose parts have meanings. Whatever goes in is cleaned, so no line can carry an escape sequence.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::rollout::diagnosis::state::State;
use crate::{secret, text};

/// What a piece of text means. The theme decides how that looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ink {
    #[default]
    Plain,
    Strong,
    Faint,
    Accent,
    Good,
    Warn,
    Bad,
    /// One of several things that need only be told apart, such as revisions or pods.
    Series(u8),
}

impl Ink {
    /// For changes and their new values.
    pub const CHANGE: Self = Self::Series(1);

    /// For a code or a name, which masking must not alter.
    pub fn verbatim(self, text: impl ToString) -> Line {
        Line::default().and_verbatim(self, text.to_string())
    }

    pub fn of(state: State) -> Self {
        match state {
            State::Failed | State::Degraded | State::Stuck => Self::Bad,
            State::Unknown | State::Paused | State::Held | State::Draining => Self::Warn,
            State::Progressing => Self::Accent,
            State::Complete => Self::Good,
        }
    }

    /// For pods that are not Ready: they fail, or they are still starting.
    pub fn of_unready(state: State) -> Self {
        if state.troubled() { Self::Bad } else { Self::Warn }
    }
}

/// What a whole line means. It gets a mark, since text output has no colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Heading,
    /// Less important than the lines around it.
    Aside,
    Good,
    Bad,
    Warning,
    Unknown,
    Added,
    Removed,
}

impl Tone {
    pub fn line(self, text: impl AsRef<str>) -> Line {
        let (ink, mark) = match self {
            Self::Plain => return line(Ink::Plain, text),
            Self::Heading => return line(Ink::Strong, text),
            Self::Aside => return line(Ink::Faint, text),
            Self::Good => (Ink::Good, "✓ "),
            Self::Bad => (Ink::Bad, "✗ "),
            Self::Warning => (Ink::Warn, "! "),
            Self::Unknown => (Ink::Warn, "? "),
            Self::Added => (Ink::Good, "+ "),
            Self::Removed => (Ink::Bad, "- "),
        };
        line(ink, mark).hang().and(ink, text)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub ink: Ink,
    /// Drawn in reverse: a badge, a match, the part of a line that changed.
    pub marked: bool,
    text: String,
    /// The text with its secrets, if any are masked in it.
    revealed: Option<Box<str>>,
}

impl Span {
    pub fn text(&self) -> &str {
        &self.text
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    spans: Vec<Span>,
    /// The column at which wrapped rows begin. By default, the line's own indent.
    hang: Option<usize>,
}

pub fn line(ink: Ink, text: impl AsRef<str>) -> Line {
    Line::default().and(ink, text)
}

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        line(Ink::Plain, text)
    }
}

impl Line {
    /// Adds text, with what looks secret in it masked.
    pub fn and(self, ink: Ink, text: impl AsRef<str>) -> Self {
        self.and_hiding(ink, &secret::mask(text.as_ref()), text.as_ref())
    }

    /// Adds text that is masked already, and what stands behind its masks.
    pub fn and_hiding(mut self, ink: Ink, masked: &str, revealed: &str) -> Self {
        if masked == revealed {
            return self.and_verbatim(ink, masked);
        }
        let revealed = Some(text::clean(revealed).into());
        self.spans.push(Span { ink, marked: false, text: text::clean(masked).into(), revealed });
        self
    }

    /// With the secrets in place of their masks.
    pub fn revealed(&self) -> Self {
        self.spans.iter().fold(Self::default().hanging(self.hang), |line, span| {
            line.with_clean(span.ink, span.marked, span.revealed.as_deref().unwrap_or(&span.text))
        })
    }

    /// Colours what follows each arrow, so that the new values of a change stand out.
    pub fn with_new_values(self) -> Self {
        self.spans.into_iter().fold(Self::default().hanging(self.hang), |mut line, span| {
            if span.revealed.is_some() {
                line.spans.push(span);
                return line;
            }
            span.text.split_inclusive(", ").fold(line, |line, part| {
                let new = part.rfind(" → ").map_or(part.len(), |at| at + " → ".len());
                let end = part.trim_end_matches(", ").len().max(new);
                let parts = [(span.ink, &part[..new]), (Ink::CHANGE, &part[new..end]), (span.ink, &part[end..])];
                parts.into_iter().fold(line, |line, (ink, text)| line.with_clean(ink, span.marked, text))
            })
        })
    }

    pub fn has_masks(&self) -> bool {
        self.spans.iter().any(|span| span.revealed.is_some())
    }

    pub fn indented(self, columns: usize) -> Self {
        Self::default().pad(columns).then(self)
    }

    /// Adds text that masking must not alter: a command, a name, a drawing.
    pub fn and_verbatim(self, ink: Ink, text: impl AsRef<str>) -> Self {
        self.with(ink, false, text.as_ref())
    }

    pub fn and_marked(self, ink: Ink, text: impl AsRef<str>) -> Self {
        self.with(ink, true, text.as_ref())
    }

    fn with(self, ink: Ink, marked: bool, text: &str) -> Self {
        self.with_clean(ink, marked, &text::clean(text))
    }

    fn with_clean(mut self, ink: Ink, marked: bool, text: &str) -> Self {
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if (last.ink, last.marked) == (ink, marked) && last.revealed.is_none() => {
                last.text.push_str(text)
            }
            _ => self.spans.push(Span { ink, marked, text: text.into(), revealed: None }),
        }
        self
    }

    pub fn then(mut self, other: Self) -> Self {
        self.hang = self.hang.or(other.hang.map(|hang| hang + self.width()));
        self.spans.extend(other.spans);
        self
    }

    /// Wrapped rows will begin under whatever is added next.
    pub fn hang(mut self) -> Self {
        self.hang = Some(self.width());
        self
    }

    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    pub fn width(&self) -> usize {
        self.spans.iter().map(|span| span.text.width()).sum()
    }

    pub fn text(&self) -> String {
        self.spans.iter().map(Span::text).collect()
    }

    /// Filled with spaces up to a column.
    pub fn pad(self, width: usize) -> Self {
        let gap = width.saturating_sub(self.width());
        self.and_verbatim(Ink::Plain, " ".repeat(gap))
    }

    pub fn clip(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        self.columns(0, width.saturating_sub(1)).and(Ink::Faint, if width > 0 { "…" } else { "" })
    }

    /// Of a list of changes, keeps only whole ones, since half a value misleads.
    pub fn clip_changes(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let kept = self.columns(0, width.saturating_sub(1)).text();
        match kept.rfind(", ").map(|end| &kept[..end]).filter(|whole| whole.contains(" → ")) {
            Some(whole) => self.columns(0, whole.width()).and(Ink::Faint, ", …"),
            None => self.clip(width),
        }
    }

    /// This at the left and `right` at the right. The left gives way.
    pub fn spread(self, right: Self, width: usize) -> Self {
        let room = width.saturating_sub(right.width());
        self.clip(room.saturating_sub(usize::from(right.width() > 0))).pad(room).then(right)
    }

    /// Keeps its end.
    pub fn clip_start(self, width: usize) -> Self {
        match self.width().saturating_sub(width) {
            0 => self,
            over => line(Ink::Faint, "…").then(self.columns(over + 1, width)),
        }
    }

    /// What falls within `width` columns from `start`.
    pub fn columns(&self, start: usize, width: usize) -> Self {
        let mut at = 0;
        let cells = self.cells().map_while(|cell| {
            let from = at;
            at += cell.1.width();
            (at <= start + width).then_some((from, cell))
        });
        Self::of_cells(cells.filter(|(from, _)| *from >= start).map(|(_, cell)| cell))
    }

    /// Breaks at spaces where it can.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        if self.width() <= width || width < 2 {
            return vec![self.clone()];
        }
        let cells: Vec<_> = self.cells().collect();
        let indent = cells.iter().take_while(|(_, grapheme)| *grapheme == " ").count();
        let hang = self.hang.unwrap_or(indent).min(width / 2);
        let (mut rows, mut rest) = (Vec::new(), cells.as_slice());
        while !rest.is_empty() {
            let (margin, first_break) = if rows.is_empty() { (0, hang) } else { (hang, 0) };
            let mut used = margin;
            let fits = |(_, grapheme): &&(&Span, &str)| {
                used += grapheme.width();
                used <= width
            };
            let most = rest.iter().take_while(fits).count().max(1);
            let space = rest.iter().take(most + 1).rposition(|(_, grapheme)| *grapheme == " ");
            // A break far back would waste the row on a word that has to be split anyway.
            let space = space.filter(|at| most < rest.len() && *at > first_break && *at >= most / 3);
            let (row, after) = rest.split_at(space.unwrap_or(most));
            rows.push(Self::default().pad(margin).then(Self::of_cells(row.iter().copied())));
            rest = after.get(usize::from(space.is_some())..).unwrap_or_default();
        }
        rows
    }

    /// Wrapped to at most `most` rows, with an ellipsis if there was more.
    pub fn wrap_to(&self, width: usize, most: usize) -> Vec<Self> {
        if self.width() <= width && most > 0 {
            return vec![self.clone()];
        }
        let mut rows = self.columns(0, (width + 1) * (most + 1)).hanging(self.hang).wrap(width);
        if rows.len() > most {
            rows.truncate(most);
            if let Some(last) = rows.last_mut() {
                *last = last.columns(0, width.saturating_sub(1)).and(Ink::Faint, "…");
            }
        }
        rows
    }

    /// With each occurrence of `query` marked, whatever its ASCII case.
    pub fn highlight(&self, query: &str) -> Self {
        let (text, query) = (self.text().to_ascii_lowercase(), query.to_ascii_lowercase());
        let found: Vec<_> = text.match_indices(&query).map(|(at, _)| at..at + query.len()).collect();
        let mut at = 0;
        self.cells().fold(Self::default().hanging(self.hang), |line, (span, grapheme)| {
            let next = found.get(found.partition_point(|range| range.end <= at));
            let hit = next.is_some_and(|range| range.contains(&at));
            at += grapheme.len();
            line.with(if hit { Ink::Warn } else { span.ink }, hit || span.marked, grapheme)
        })
    }

    fn hanging(self, hang: Option<usize>) -> Self {
        Self { hang, ..self }
    }

    fn cells(&self) -> impl Iterator<Item = (&Span, &str)> {
        self.spans.iter().flat_map(|span| span.text.graphemes(true).map(move |grapheme| (span, grapheme)))
    }

    fn of_cells<'a>(cells: impl Iterator<Item = (&'a Span, &'a str)>) -> Self {
        cells.fold(Self::default(), |line, (span, grapheme)| line.with_clean(span.ink, span.marked, grapheme))
    }
}

/// The first sentence, and the rest. The text is masked as a whole, since a secret may hold a full stop.
pub fn first_sentence([first, rest]: [Ink; 2], text: &str) -> [Line; 2] {
    let text = secret::mask(text);
    let starts_another = |(at, _): &(usize, &str)| text[at + 2..].starts_with(char::is_uppercase);
    let (one, others) =
        text.split_at(text.match_indices(". ").find(starts_another).map_or(text.len(), |(at, _)| at + 1));
    [first.verbatim(one), rest.verbatim(others.trim_start())]
}

/// The first sentence alone, for a cell of a table.
pub fn brief(ink: Ink, text: &str) -> Line {
    let [first, _] = first_sentence([ink; 2], text);
    first
}

/// How filters and searches match.
pub fn matches(text: &str, query: &str) -> bool {
    query.is_empty() || text.to_ascii_lowercase().contains(&query.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn wraps_at_spaces_under_its_hang() {
        let rows = line(Ink::Faint, "fix ").hang().and(Ink::Plain, "lower the request or add nodes").wrap(18);
        assert_eq!(
            rows.iter().map(Line::text).collect::<Vec<_>>(),
            ["fix lower the", "    request or add", "    nodes"]
        );
    }

    #[test]
    fn a_secret_is_masked_before_its_sentences_are_parted() {
        let parted = |text| first_sentence([Ink::Plain; 2], text).map(|line| line.text());
        assert_eq!(parted("It exits at 2.5 s. e.g. now. See why."), ["It exits at 2.5 s. e.g. now.", "See why."]);
        let [first, rest] = parted(r#"It logs password="Open. Sesame42" and exits. See why."#);
        assert!(!first.contains("Open") && rest == "See why.", "{first} / {rest}");
    }

    #[test]
    fn a_list_of_changes_is_cut_between_two_of_them() {
        let cut = |text, width| Line::from(text).clip_changes(width).text();
        assert_eq!(cut("a → b, agent 1 → 2", 12), "a → b, …");
        assert_eq!(cut("one, two and three", 12), "one, two an…");
    }

    #[test]
    fn marks_matches_across_spans() {
        let found = line(Ink::Plain, "an Err").and(Ink::Bad, "or here").highlight("error");
        assert_eq!(found.spans().iter().filter(|span| span.marked).map(Span::text).collect::<String>(), "Error");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_text_stays_clean_and_within_its_width(text in "[ a日😀\u{301}\u{202e}\x1b\n]{0,80}", width in 4..40_usize) {
            let whole = line(Ink::Plain, &text);
            let rows = whole.wrap(width);
            prop_assert!(rows.iter().chain([&whole.clone().clip(width)]).all(|row| row.width() <= width));
            let kept: String = rows.iter().map(Line::text).collect();
            prop_assert!(!kept.contains(text::is_unsafe));
            prop_assert_eq!(kept.replace(' ', ""), whole.text().replace(' ', ""));
        }
    }
}
