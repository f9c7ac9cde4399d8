//! rolltop: watch a Kubernetes Deployment roll out, and undo it when it goes wrong.

mod cli;
mod cluster;
mod demo;
mod deprecation;
mod diff;
mod helm;
mod input;
mod platform;
mod rollout;
mod source;
#[cfg(test)]
mod testing;
mod text;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::run()
}
