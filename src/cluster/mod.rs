//! The only network code: connects, watches, looks things up and writes.

mod backoff;
pub mod checks;
mod client;
mod clock;
mod connect;
mod decode;
pub mod deprecations;
mod error;
mod feeds;
pub mod find;
mod follow;
mod headers;
pub mod helm;
pub mod helm_watch;
mod lines;
mod link;
mod logs;
mod reply;
mod request;
mod watch;
pub mod write;

pub use client::{Client, Notice};
pub use connect::{ConnectOptions, TerminalRequest, connect, context_names};
pub use error::{ApiError, Failure};
pub use follow::{follow, follow_all};
pub use link::Link;
pub use request::{Request, Resource};
