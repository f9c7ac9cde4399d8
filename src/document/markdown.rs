//! A document as Markdown. All its text is escaped, or goes inside a fence.

use super::line::{Ink, Line, Span};
use super::{Block, Document};

impl Document {
    /// A section at the top is a first-level heading. Strong text is bold, accented text is code, and a warning is a quote.
    pub fn markdown(&self) -> String {
        self.paragraphs(1).join("\n\n")
    }

    fn paragraphs(&self, level: usize) -> Vec<String> {
        let mut paragraphs = Vec::new();
        for block in &self.blocks {
            match block {
                Block::Line(line) if matches!(line.spans(), [only] if only.ink == Ink::Warn) => {
                    paragraphs.push(format!("> {}", paragraph(line)));
                }
                Block::Line(line) if line.width() > 0 => paragraphs.push(paragraph(line)),
                Block::Line(_) | Block::PageOnly(_) => {}
                Block::Section(title, body) => {
                    paragraphs.push(format!("{} {}", "#".repeat(level), paragraph(title)));
                    paragraphs.extend(body.paragraphs(level + 1));
                }
                Block::List(items) => {
                    let items = items.iter().map(|(head, body)| {
                        let parts = [format!("- {}", paragraph(head))].into_iter().chain(body.paragraphs(level));
                        parts.collect::<Vec<_>>().join("\n").replace('\n', "\n  ")
                    });
                    paragraphs.push(items.collect::<Vec<_>>().join("\n"));
                }
                Block::Table(rows) => paragraphs.push(table(rows)),
                Block::Preformatted(language, lines) => paragraphs.push(fenced(language, lines)),
            }
        }
        paragraphs
    }
}

fn paragraph(line: &Line) -> String {
    let styled = |span: &Span| match (span.ink, span.text().trim()) {
        (Ink::Strong, core) if !core.is_empty() => span.text().replace(core, &format!("**{}**", escape(core))),
        (Ink::Accent, core) if !core.contains('`') => format!("`{}`", span.text()),
        _ => escape(span.text()),
    };
    let text: String = line.spans().iter().map(styled).collect();
    // At a line's start these would begin a list or underline a heading.
    if text.trim_start().starts_with(['-', '+', '=']) { format!("\\{}", text.trim()) } else { text.trim().into() }
}

fn table(rows: &[Vec<Line>]) -> String {
    let row = |cells: &Vec<Line>| {
        format!("| {} |", cells.iter().map(|cell| escape(&cell.text())).collect::<Vec<_>>().join(" | "))
    };
    let rule = rows.first().map(|head| format!("|{}", "---|".repeat(head.len())));
    rows.iter().take(1).map(row).chain(rule).chain(rows.iter().skip(1).map(row)).collect::<Vec<_>>().join("\n")
}

/// The fence is longer than any run of backticks inside it.
fn fenced(language: &str, lines: &[Line]) -> String {
    let text = lines.iter().map(|line| line.text().trim_end().to_owned()).collect::<Vec<_>>().join("\n");
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// Text that no Markdown reader takes for markup, HTML, a table's edge or a link.
fn escape(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        if "\\`*_[]<>|#&~$".contains(c) {
            out.push('\\');
        }
        out.push(c);
    }
    // No backslash stops a mention or a mail link; a word joiner does. A digest stays fit to copy.
    let out = out.replace('@', "@&#8288;").replace("@&#8288;sha256:", "@sha256:");
    out.replace("://", "\\://").replace("www.", "www\\.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_become_markup() {
        assert_eq!(
            Document::from_iter(["- ![x](http://a.example) <b>|`c`\n# d\x1b"]).markdown(),
            r"\- !\[x\](http\://a.example) \<b\>\|\`c\` \# d\\x1b"
        );
    }

    #[test]
    fn text_cannot_close_its_fence() {
        let markdown = Document::default().preformatted("text", ["````", "a\n```"]).markdown();
        assert_eq!(markdown, "`````text\n````\na ```\n`````");
    }
}
