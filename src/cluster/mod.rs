//! The only network code: connects, watches, looks things up and writes.

mod client;
mod connect;
mod error;
mod request;

pub use client::{Client, Notice};
pub use connect::{ConnectOptions, connect};
pub use error::{ApiError, Failure};
pub use request::{Request, Resource};
