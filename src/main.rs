//! rolltop: watch a Kubernetes Deployment roll out, and undo it when it goes wrong.

mod app;
mod cli;
mod cluster;
mod dashboard;
mod demo;
mod deprecation;
mod diff;
mod driver;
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
mod ui;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::run()
}
