//! Recordings: what a source delivered, written to a file and played back. The format is in docs/recording.md.

mod answers;
mod buffer;
mod compaction;
mod feed_names;
mod format;
mod logs;
pub mod moments;
pub mod player;
mod reader;
mod recorder;
mod redact;
mod release;
mod release_rewind;
mod rewind;
pub mod summary;
mod target_recorder;
#[cfg(test)]
mod tests;
pub mod timeline;
pub mod view;
mod writer;

pub use answers::{AnswerLog, AnswerRecorder};
pub use format::Origin;
pub use logs::KeptLogs;
pub use reader::Recording;
pub use recorder::{Recorder, Saved, Setup};
pub use release::{ReleasePlayer, ReleaseRecorder};
pub use release_rewind::ReleaseRewind;
pub use rewind::Rewind;
pub use target_recorder::TargetRecorder;
