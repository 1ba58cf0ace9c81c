//! The records of CSV text, each with the line that it starts on.

use std::fmt::Display;
use std::io::{self, Read, Take};

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::{FileError, Result};

/// Keeps a quote that is never closed from taking the rest of the file into memory.
const MAX_ROW_BYTES: u64 = 1 << 20;
/// The most that is read past the end of a row.
const BUFFER_BYTES: usize = 8 << 10;
/// An hour of 100 players at 60 Hz is about a gigabyte.
const MAX_BYTES: u64 = 32 << 30;

pub(super) struct Records<R> {
    reader: Reader<Take<LineFeeds<R>>>,
}

/// Ends every line in a line feed, the last one too. The CSV reader counts no other ending as a line.
struct LineFeeds<R> {
    text: R,
    /// The last byte of `text` so far.
    last: u8,
    /// Whether the CSV reader has asked for more than there is.
    is_exhausted: bool,
}

impl<R: Read> Records<R> {
    pub(super) fn new(text: R, separator: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator).buffer_capacity(BUFFER_BYTES);
        Self { reader: builder.from_reader(LineFeeds { text, last: b'\n', is_exhausted: false }.take(0)) }
    }

    /// Reads the next record, and returns the line that it starts on.
    pub(super) fn read(&mut self, record: &mut ByteRecord) -> Result<Option<u64>> {
        let start = self.reader.position().clone();
        self.reader.get_mut().set_limit(MAX_ROW_BYTES + BUFFER_BYTES as u64);
        let is_found = self.reader.read_byte_record(record).map_err(unreadable)?;
        let (end, line) = (self.reader.position(), start.line());
        if end.byte() - start.byte() > MAX_ROW_BYTES {
            let limit = MAX_ROW_BYTES >> 20;
            return Err(FileError(format!("line {line}: the row is over {limit} MiB; look for an unclosed quote")));
        }
        if end.byte() > MAX_BYTES {
            return Err(FileError(format!("line {line}: the file is over the limit of {} GiB", MAX_BYTES >> 30)));
        }
        // Counted back from the end, since the start is that of any empty lines before the record.
        let inner_breaks = record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        // A quote that is never closed takes in the last line feed too.
        let last_break = u64::from(!self.reader.get_ref().get_ref().is_exhausted);
        Ok(is_found.then(|| end.line() - inner_breaks - last_break))
    }
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut kept = 0;
        while kept == 0 && !buffer.is_empty() {
            let count = self.text.read(buffer)?;
            if count == 0 {
                buffer[0] = b'\n';
                self.is_exhausted = matches!(std::mem::replace(&mut self.last, b'\n'), b'\n' | b'\r');
                return Ok(usize::from(!self.is_exhausted));
            }
            for at in 0..count {
                let byte = buffer[at];
                if (self.last, byte) != (b'\r', b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.last = byte;
            }
        }
        Ok(kept)
    }
}

pub(super) fn unreadable(cause: impl Display) -> FileError {
    FileError(format!("it cannot be read: {cause}"))
}
