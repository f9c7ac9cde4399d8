//! Why a request failed, in terms that decide what to do next.

use std::error::Error;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Unauthorized,
    Forbidden,
    NotFound,
    /// 410: the resource version or continue token has expired.
    Expired,
    Throttled,
    /// Any other 4xx: the server understood and said no.
    Refused(u16),
    /// A 5xx, after which a write may or may not have happened.
    Server(u16),
    /// No connection was made, so nothing was sent.
    Unreachable,
    /// The request may have arrived, but no whole reply did.
    Lost,
    Undecodable,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub failure: Failure,
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl ApiError {
    pub fn new(failure: Failure, message: impl Into<String>) -> Self {
        Self { failure, message: message.into(), retry_after: None }
    }

    /// The error for a request that could not be built, so nothing was sent.
    pub(super) fn unsendable(error: impl std::fmt::Display) -> Self {
        Self::new(Failure::Refused(400), error.to_string())
    }

    /// Finds one that a layer raised, under whatever kube and its I/O have wrapped around it.
    pub(super) fn inside(error: &(dyn Error + 'static)) -> Option<Self> {
        if let Some(found) = error.downcast_ref::<Self>() {
            return Some(found.clone());
        }
        // An I/O error's `source` skips the error that it holds.
        match error.downcast_ref::<std::io::Error>() {
            Some(error) => Self::inside(error.get_ref()?),
            None => Self::inside(error.source()?),
        }
    }

    /// Whether it may be over in a moment, as when the API server restarts.
    pub fn may_pass(&self) -> bool {
        matches!(self.failure, Failure::Unreachable | Failure::Lost | Failure::Server(_) | Failure::Throttled)
    }

    /// A 500 that is a refusal all the same: admission comes before anything is stored.
    pub fn is_webhook_failure(&self) -> bool {
        matches!(self.failure, Failure::Server(_)) && self.message.contains("failed calling webhook")
    }

    /// A webhook with side effects refuses every dry run, and may still take the write.
    pub fn is_dry_run_unsupported(&self) -> bool {
        self.message.contains("does not support dry run")
    }

    /// For the error of a dry run: whether the write itself would be refused too.
    pub fn refuses_the_write(&self) -> bool {
        let is_answer = matches!(self.failure, Failure::Forbidden | Failure::NotFound | Failure::Refused(_));
        (is_answer || self.is_webhook_failure()) && !self.is_dry_run_unsupported()
    }

    /// For the error of a write: whether it may have been made all the same.
    pub fn leaves_a_write_unknown(&self) -> bool {
        matches!(self.failure, Failure::Lost | Failure::Server(_) | Failure::Undecodable) && !self.is_webhook_failure()
    }

    /// From an HTTP status, or the code of a `Status` object inside a watch.
    pub fn from_status(code: u16, message: impl Into<String>) -> Self {
        let failure = match code {
            401 => Failure::Unauthorized,
            403 => Failure::Forbidden,
            404 => Failure::NotFound,
            410 => Failure::Expired,
            429 => Failure::Throttled,
            ..500 => Failure::Refused(code),
            _ => Failure::Server(code),
        };
        Self::new(failure, message)
    }
}
