//! What rolltop says, before it becomes a page of the dashboard, text or Markdown.
//!
//! All text enters through [`line::Line`], which cleans it and masks its secrets, so no view can forget to.

pub mod diff;
pub mod line;
mod markdown;
pub mod release;

use crate::command::Command;
use crate::rollout::model::diff::FieldChange;
use crate::secret;
use line::{Ink, Line, line};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq)]
enum Block {
    Line(Line),
    Section(Line, Document),
    List(Vec<(Line, Document)>),
    /// The first row is the head, if there is one.
    Table(Vec<Vec<Line>>),
    /// Lines whose layout matters, with the language that Markdown gives them.
    Preformatted(&'static str, Vec<Line>),
    /// A line of a changed file. Under `--show-secrets` the change itself quotes them all.
    PageOnly(Line),
}

#[derive(Clone, Copy, PartialEq)]
enum Medium {
    Page,
    Text,
}

impl Document {
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    fn add(&mut self, block: Block) -> &mut Self {
        self.blocks.push(block);
        self
    }

    /// A styled line, or any text.
    pub fn line(&mut self, line: impl Into<Line>) -> &mut Self {
        self.add(Block::Line(line.into()))
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = impl Into<Line>>) -> &mut Self {
        self.blocks.extend(lines.into_iter().map(|line| Block::Line(line.into())));
        self
    }

    pub fn blank(&mut self) -> &mut Self {
        self.line(Line::default())
    }

    pub fn append(&mut self, other: Self) -> &mut Self {
        self.blocks.extend(other.blocks);
        self
    }

    /// Left out if its body is empty.
    pub fn section(&mut self, title: impl Into<Line>, body: Self) -> &mut Self {
        if body.is_empty() { self } else { self.add(Block::Section(title.into(), body)) }
    }

    /// An item of a list, with what stands under it.
    pub fn item(&mut self, head: impl Into<Line>, body: Self) -> &mut Self {
        let Some(Block::List(items)) = self.blocks.last_mut() else {
            return self.add(Block::List(vec![(head.into(), body)]));
        };
        items.push((head.into(), body));
        self
    }

    /// Items that have nothing under them.
    pub fn items(&mut self, heads: impl IntoIterator<Item: Into<Line>>) -> &mut Self {
        heads.into_iter().fold(self, |list, head| list.item(head, Self::default()))
    }

    /// Columns are as wide as their widest cell. `head` may be empty, but not for Markdown.
    pub fn table<Row>(&mut self, head: &[&str], rows: impl IntoIterator<Item = Row>) -> &mut Self
    where
        Row: IntoIterator<Item: Into<Line>>,
    {
        let head = (!head.is_empty()).then(|| head.iter().map(|title| line(Ink::Faint, title)).collect());
        let rows = rows.into_iter().map(|row| row.into_iter().map(Into::into).collect());
        self.add(Block::Table(head.into_iter().chain(rows).collect()))
    }

    /// Lines that Markdown must keep as they are: a log, a chart, a diff.
    pub fn preformatted(&mut self, language: &'static str, lines: impl IntoIterator<Item: Into<Line>>) -> &mut Self {
        let lines: Vec<_> = lines.into_iter().map(Into::into).collect();
        if lines.is_empty() { self } else { self.add(Block::Preformatted(language, lines)) }
    }

    /// On a line of its own, ready to copy. Masking never alters it.
    pub fn command(&mut self, command: &Command) -> &mut Self {
        self.preformatted("sh", [line(Ink::Plain, "  ").hang().and_verbatim(Ink::Accent, command.to_string())])
    }

    /// A changed field. On a page, a file's changed lines follow it.
    pub fn change(&mut self, change: &FieldChange) -> &mut Self {
        self.line(diff::field(change));
        self.blocks.extend(diff::file_lines(change).map(Block::PageOnly));
        self
    }

    /// The lines of a page of the dashboard.
    pub fn page(&self) -> Vec<Line> {
        self.layout(Medium::Page)
    }

    /// For a terminal or a CI log, with no line break at the end.
    pub fn text(&self) -> String {
        self.text_lines().iter().map(|line| line.text().trim_end().to_owned()).collect::<Vec<_>>().join("\n")
    }

    /// The lines of [`Self::text`].
    pub fn text_lines(&self) -> Vec<Line> {
        self.layout(Medium::Text)
    }

    fn layout(&self, medium: Medium) -> Vec<Line> {
        let indented = |body: &Self| body.layout(medium).into_iter().map(|line| line.indented(2));
        let mut lines = Vec::new();
        for block in &self.blocks {
            match block {
                Block::Line(line) => lines.push(line.clone()),
                Block::Section(title, body) => {
                    lines.extend([Line::default(), Line::default().and_verbatim(Ink::Strong, title.text())]);
                    match medium {
                        Medium::Page => lines.extend(body.page()),
                        Medium::Text => lines.extend(indented(body)),
                    }
                }
                Block::List(items) => {
                    lines
                        .extend(items.iter().flat_map(|(head, body)| [head.clone()].into_iter().chain(indented(body))));
                }
                Block::Table(rows) => lines.extend(columns(rows)),
                Block::Preformatted(_, block) => lines.extend(block.iter().cloned()),
                Block::PageOnly(line) if medium == Medium::Page && !secret::shown() => lines.push(line.clone()),
                Block::PageOnly(_) => {}
            }
        }
        lines
    }
}

impl<T: Into<Line>> FromIterator<T> for Document {
    fn from_iter<I: IntoIterator<Item = T>>(lines: I) -> Self {
        Self { blocks: lines.into_iter().map(|line| Block::Line(line.into())).collect() }
    }
}

fn columns(rows: &[Vec<Line>]) -> impl Iterator<Item = Line> {
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max().unwrap_or(0);
    let widths: Vec<_> = (0..count).map(width).collect();
    rows.iter().map(move |row| {
        let Some((last, first)) = row.split_last() else { return Line::default() };
        let cells = first.iter().zip(&widths).map(|(cell, width)| cell.clone().pad(width + 2));
        cells.fold(Line::default(), Line::then).hang().then(last.clone())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rollout::model::diff;

    #[test]
    fn each_exit_masks_and_only_a_page_has_the_lines_of_a_file() {
        let file = |word| json!({"data": {"a.conf": format!("host {word}\nrequirepass {word}-pw\n")}});
        let mut body = Document::default();
        body.change(&FieldChange::from(&diff::objects(&file("old"), &file("new"))[0]));
        body.table(&["A", "B"], [["password=hunter2", "x"]]).command(&Command::new("sh", &["--token", "name"]));
        let mut document = Document::default();
        document.section("Title", body);
        let text =
            "\nTitle\n  a.conf changed in 2 lines\n  A                  B\n  password=<masked>  x\n    sh --token name";
        assert_eq!(document.text(), text);
        assert!(!["hunter2", "new"].iter().any(|word| document.markdown().contains(word)));
        let page: String = document.page().iter().map(Line::text).collect();
        assert!(page.contains("+ host new") && !page.contains("new-pw") && !page.contains("hunter2"), "{page}");
        let revealed: String = document.page().iter().map(|line| line.revealed().text()).collect();
        assert!(revealed.contains("requirepass new-pw") && revealed.contains("hunter2"), "{revealed}");
    }
}
