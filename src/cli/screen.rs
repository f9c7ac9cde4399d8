//! The flags of every command that draws the dashboard.

use std::io::IsTerminal;

use crate::tui::view::{Colours, Theme};

/// How the dashboard looks, whatever feeds it.
#[derive(clap::Args, Clone, Copy)]
pub struct Looks {
    /// Draw with ASCII characters only
    #[arg(long, global = true)]
    ascii: bool,
}

impl Looks {
    pub fn theme(self) -> Theme {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let colours = match variable("COLORTERM").as_str() {
            _ if !variable("NO_COLOR").is_empty() => Colours::None,
            "truecolor" | "24bit" => Colours::All,
            _ => Colours::Indexed,
        };
        Theme { colours, ascii: self.ascii, background: None }
    }
}

/// Whether there is a screen to draw on.
pub fn has_terminal() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}
