//! rolltop: watch a Kubernetes rollout, and undo it when it goes wrong.
//!
//! ```text
//! cluster ───┐                                  ┌─► tui
//! demo ──────┼─► watch ──► Tracker ─► Report ───┤
//! recording ─┘                                  └─► cli: status, history, export
//! ```
//!
//! - [`rollout`] is the core: the Tracker, the rules and the Report. It does no I/O. Start there.
//! - [`cluster`], [`demo`] and [`recording`] are the three kinds of [`source`]; [`watch`] connects one to a Tracker
//!   for each member of a release, and holds the gate.
//! - [`tui`] is the dashboard: its state, its view and its event loop. [`document`] holds what it and the commands say.
//! - [`cli`] has a file for each command. [`helm`] reads releases, and [`deprecation`] finds removed APIs.
//! - [`command`], [`input`], [`platform`], [`secret`], [`text`] and [`yaml`] are small helpers.
//!
//! docs/architecture.md says which may use which, and how to add a cause or a pane.

mod change;
mod cli;
mod cluster;
mod command;
mod demo;
mod deprecation;
mod document;
mod helm;
mod input;
mod platform;
mod recording;
mod rollout;
mod secret;
mod source;
#[cfg(test)]
mod testing;
mod text;
mod tui;
mod watch;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::run()
}
