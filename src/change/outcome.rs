//! How a change ended. Every view words it from this value.

use serde::Serialize;

/// Each text is in whole sentences, and says what to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    NotMade(String),
    Made,
    PartlyMade(String),
    /// A write was sent, and nothing shows whether it was made.
    Unknown(String),
}

impl Outcome {
    /// Whether anything is known to have been changed.
    pub fn has_written(&self) -> bool {
        matches!(self, Self::Made | Self::PartlyMade(_))
    }

    pub fn problem(&self) -> Option<&str> {
        match self {
            Self::Made => None,
            Self::NotMade(why) | Self::PartlyMade(why) | Self::Unknown(why) => Some(why),
        }
    }

    /// The outcome of the whole, where this step came after others that were made. `done` says what those did.
    pub(super) fn after(self, done: &str) -> Self {
        match self.problem() {
            Some(why) => Self::PartlyMade(format!("{done} But {why}")),
            None => self,
        }
    }
}

impl Serialize for Outcome {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::NotMade(_) => "not-made",
            Self::Made => "made",
            Self::PartlyMade(_) => "partly-made",
            Self::Unknown(_) => "unknown",
        })
    }
}
