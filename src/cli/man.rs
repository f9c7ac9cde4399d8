//! `rolltop man`: one page, made from the same definitions as `--help` and the dashboard's keys.

use std::io::Write;

use anyhow::Result;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::Exit;
use crate::tui::state::action;

pub fn run() -> Result<Exit> {
    let (mut out, command) = (std::io::stdout().lock(), <super::Cli as clap::CommandFactory>::command());
    let page = Man::new(command.clone());
    page.render_title(&mut out)?;
    page.render_name_section(&mut out)?;
    page.render_synopsis_section(&mut out)?;
    page.render_options_section(&mut out)?;

    let mut roff = Roff::new();
    roff.control("SH", ["COMMANDS"]);
    for subcommand in command.get_subcommands() {
        roff.control("SS", [format!("rolltop {}", subcommand.get_name()).as_str()]);
        roff.text([roman(
            subcommand.get_long_about().or(subcommand.get_about()).map(ToString::to_string).unwrap_or_default(),
        )]);
        for arg in subcommand.get_arguments().filter(|arg| !arg.is_hide_set()) {
            let flags = arg
                .get_short()
                .map(|short| format!("-{short}"))
                .into_iter()
                .chain(arg.get_long().map(|long| format!("--{long}")));
            let values =
                arg.get_value_names().filter(|_| arg.get_action().takes_values()).unwrap_or_default().join(" ");
            let term = format!("{} {values}", flags.collect::<Vec<_>>().join(", "));
            roff.control("TP", [])
                .text([bold(term.trim())])
                .text([roman(arg.get_help().map(ToString::to_string).unwrap_or_default())]);
        }
    }
    roff.control("SH", ["KEYS"]);
    for (title, bindings) in action::SECTIONS {
        roff.control("SS", [*title]);
        for (keys, help) in action::by_meaning(*bindings) {
            roff.control("TP", []).text([bold(keys.join(" "))]).text([roman(help)]);
        }
    }
    roff.control("SH", ["EXIT STATUS"]);
    for (exit, meaning) in Exit::MEANINGS {
        roff.control("TP", []).text([bold((exit as u8).to_string())]).text([roman(meaning)]);
    }
    out.write_all(roff.render().as_bytes())?;
    Ok(Exit::Done)
}
