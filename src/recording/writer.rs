//! Writes one recording: private, redacted, and readable up to the last flush whatever happens next.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::Value;

use super::format::{Entry, Header, MAX_BYTES, MAX_ENTRIES, MAX_LINE, Op};
use super::redact::Redactor;
use crate::rollout::Time;
use crate::{platform, text};

enum Sink {
    Plain(BufWriter<File>),
    Gzip(GzEncoder<File>),
}

pub struct Writer {
    pub path: PathBuf,
    sink: Sink,
    redactor: Redactor,
    bytes: u64,
    entries: usize,
}

impl Writer {
    pub fn create(path: &Path, overwrite: bool, header: &Header) -> io::Result<Self> {
        let redactor = Redactor::new(header.masked)?;
        let file = open(path, overwrite)?;
        let sink = match path.extension().is_some_and(|end| end.eq_ignore_ascii_case("gz")) {
            true => Sink::Gzip(GzEncoder::new(file, Compression::new(3))),
            false => Sink::Plain(BufWriter::new(file)),
        };
        let mut header = header.clone();
        header.origin.context = redactor.addresses(&header.origin.context);
        let mut writer = Self { path: path.into(), sink, redactor, bytes: 0, entries: 0 };
        writer.line(&header)?;
        Ok(writer)
    }

    /// Takes an entry as unredacted JSON. `not_before` moves an earlier one up to that time.
    pub fn write(&mut self, json: &[u8], not_before: Option<Time>) -> io::Result<()> {
        let mut entry: Entry<Value> = serde_json::from_slice(json)?;
        entry.at.0 = not_before.map_or(entry.at.0, |earliest| earliest.max(entry.at.0));
        self.redactor.entry(&mut entry);
        self.line(&entry)
    }

    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        // Someone will look at the file with cat.
        let line = text::clean_json(&serde_json::to_string(value)?) + "\n";
        self.bytes += line.len() as u64;
        self.entries += 1;
        if self.bytes > MAX_BYTES || self.entries > MAX_ENTRIES || line.len() > MAX_LINE {
            return Err(io::Error::other("it has reached the size limit of a recording"));
        }
        self.out().write_all(line.as_bytes())
    }

    fn out(&mut self) -> &mut dyn Write {
        match &mut self.sink {
            Sink::Plain(out) => out,
            Sink::Gzip(out) => out,
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out().flush()
    }

    pub fn finish(mut self, at: Time) -> io::Result<()> {
        self.line(&Entry::<()>::new(at, 0, Op::End))?;
        match self.sink {
            Sink::Plain(mut out) => out.flush(),
            Sink::Gzip(out) => out.finish().map(drop),
        }
    }
}

fn open(path: &Path, overwrite: bool) -> io::Result<File> {
    match path.metadata() {
        // A pipe or a device has no contents to lose.
        Ok(found) if !found.is_file() => return OpenOptions::new().write(true).open(path),
        // Truncating would keep the old file's permissions.
        Ok(_) if overwrite => std::fs::remove_file(path)?,
        _ => {}
    }
    platform::private(OpenOptions::new().write(true).create_new(true)).open(path)
}
