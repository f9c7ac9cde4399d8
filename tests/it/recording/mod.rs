//! Recording, replaying and exporting.

mod cluster;
mod exports;
mod files;
mod replay;

use std::path::Path;

use crate::support::{Output, rolltop};

/// Made by rolltop 0.1.0 on a real cluster: a crash, an undo, then an image that cannot be pulled. Never record it
/// again: it stands for the files that users have kept.
const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings/v1.jsonl.gz");

fn export(file: impl AsRef<Path>, format: &str) -> Output {
    rolltop(["export", "--format", format]).arg(file.as_ref()).run()
}

/// A recording's text, unpacked if need be.
fn text(file: impl AsRef<Path>) -> String {
    let bytes = std::fs::read(file).unwrap();
    match bytes.starts_with(&[0x1f, 0x8b]) {
        true => std::io::read_to_string(flate2::read::GzDecoder::new(&bytes[..])).unwrap(),
        false => String::from_utf8(bytes).unwrap(),
    }
}
