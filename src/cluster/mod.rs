//! The only network code: connects, watches, looks things up and writes.

mod client;
mod connect;
mod error;
mod headers;
pub mod helm;
mod request;

pub use client::{Client, Notice};
pub use connect::{ConnectOptions, TerminalRequest, connect, context_names};
pub use error::{ApiError, Failure};
pub use request::{Request, Resource};
