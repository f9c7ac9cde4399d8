//! A log as lines of bounded length, whether it is plain or gzipped.

use std::io::{self, BufRead, BufReader, Read};

/// A longer line is counted as bad and skipped.
pub const MAX_LINE: u64 = 32 << 20;
/// This much without one audit event means that the input is something else.
pub const MAX_BARREN: u64 = 128 << 20;

pub fn open<'a>(mut source: impl Read + 'a) -> io::Result<impl BufRead + 'a> {
    let mut magic = Vec::new();
    source.by_ref().take(2).read_to_end(&mut magic)?;
    let is_gzip = magic == [0x1f, 0x8b];
    let source = io::Cursor::new(magic).chain(source);
    let bytes: Box<dyn Read> =
        if is_gzip { Box::new(flate2::read::MultiGzDecoder::new(source)) } else { Box::new(source) };
    Ok(BufReader::with_capacity(
        256 << 10,
        encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes),
    ))
}

/// Reads a line and gives its length. Of one over [`MAX_LINE`], only the start is kept.
pub fn next_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<u64> {
    line.clear();
    let mut length = 0;
    while length < MAX_BARREN {
        let buffer = reader.fill_buf()?;
        let end = memchr::memchr(b'\n', buffer);
        let part = end.and_then(|end| buffer.get(..=end)).unwrap_or(buffer);
        if length <= MAX_LINE {
            line.extend_from_slice(part);
        }
        let taken = part.len();
        reader.consume(taken);
        length += taken as u64;
        if end.is_some() || taken == 0 {
            break;
        }
    }
    Ok(length)
}
