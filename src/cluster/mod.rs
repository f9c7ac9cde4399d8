//! The only network code: connects, watches, looks things up and writes.

pub mod application;
mod backoff;
mod client;
mod clock;
mod connect;
pub mod deprecations;
mod discovery;
mod error;
mod feeds;
pub mod find;
mod follow;
mod headers;
pub mod helm;
pub mod helm_program;
pub mod helm_watch;
mod link;
mod log_samples;
mod logs;
pub mod members;
pub mod past;
mod polling;
mod reads;
mod reply;
pub mod stored;
#[cfg(test)]
mod tests;
mod watch;
pub mod write;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use client::Client;
pub use connect::{ConnectOptions, Destination, TerminalRequest, connect, context_names};
pub use discovery::Served;
pub use error::{ApiError, Failure};
pub use follow::{follow, follow_all, follow_listed, follow_services};
pub use link::Link;
pub use polling::Polling;
pub use reads::Resource;

/// Nothing here panics while it holds a lock, so poisoning is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
