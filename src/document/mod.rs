//! What rolltop says, before it becomes a screen, text or Markdown.

pub mod line;
