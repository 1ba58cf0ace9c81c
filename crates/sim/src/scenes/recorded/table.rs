//! The rows of a CSV file, with columns found by their headers.

use std::cell::Cell;
use std::fmt::Display;
use std::io::Read;

use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::records::{Records, unreadable};
use super::{FileError, Result};

/// An hour of 100 players at 60 Hz is about 22 million rows.
const MAX_ROWS: usize = 200_000_000;
/// The header must end within this many bytes of the start.
const HEAD_BYTES: u64 = 64 << 10;
const SEPARATORS: [u8; 4] = *b",;\t|";
/// How much of a bad value an error quotes.
const QUOTED_CHARS: usize = 40;

/// The names of the columns to read.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    pub(super) required: &'static [&'static str],
    pub(super) optional: &'static [&'static str],
}

/// A row below the header that is not empty.
pub(super) struct Row<'a> {
    record: &'a ByteRecord,
    line: u64,
    header: &'a Header,
}

struct Header {
    separator: u8,
    line: u64,
    record: ByteRecord,
    /// Where each wanted column that the file has is.
    places: Vec<(&'static str, usize)>,
    /// The first decimal mark that the file used. A file with both may be grouping thousands with one of them.
    decimal_mark: Cell<Option<char>>,
    /// Whether a number such as `0.125` or `2.5` has shown that the mark does not group thousands.
    is_mark_certain: Cell<bool>,
}

/// Gives each row to `take`, and stops at the first error. A file with no rows is an error.
pub(super) fn read_rows(file: impl Read, columns: Columns, mut take: impl FnMut(&Row) -> Result<()>) -> Result<()> {
    let mut text = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
    let mut head = Vec::new();
    text.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(unreadable)?;
    let header = Header::find(&head, columns)?;

    let (mut records, mut record) = (Records::new(head.chain(text), header.separator), ByteRecord::new());
    let mut rows = 0;
    while let Some(line) = records.read(&mut record)? {
        // Files that were joined end to end repeat their header.
        if line <= header.line || width(&record) == 0 || record == header.record {
            continue;
        }
        rows += 1;
        if rows > MAX_ROWS {
            return Err(FileError(format!("line {line}: the file is over the limit of {MAX_ROWS} rows")));
        }
        let row = Row { record: &record, line, header: &header };
        row.check_width()?;
        take(&row)?;
    }
    if rows == 0 {
        return Err(FileError(format!("there are no rows below the header on line {}", header.line)));
    }
    Ok(())
}

/// Whether a cell such as `1,234` could be a whole number with its thousands grouped.
fn looks_grouped(cell: &[u8]) -> bool {
    matches!(cell, [b'1'..=b'9', .., b'.' | b',', _, _, _]) && cell.len() <= "123,456".len()
}

/// How many cells a record has, without the empty ones at its end.
fn width(record: &ByteRecord) -> usize {
    record.iter().rposition(|cell| !cell.trim_ascii().is_empty()).map_or(0, |last| last + 1)
}

/// Whether a header's cell is this name, in any letter case and however its words are joined.
fn is_named(cell: &[u8], name: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|it: char| it.is_whitespace() || "_-\"".contains(it), "");
    letters(&String::from_utf8_lossy(cell)) == letters(name)
}

impl Header {
    /// The first line that has every required column, by any separator.
    fn find(head: &[u8], columns: Columns) -> Result<Self> {
        let mut nearest: Option<(u64, Vec<&str>)> = None;
        for separator in SEPARATORS {
            let (mut records, mut record) = (Records::new(head, separator), ByteRecord::new());
            while let Some(line) = records.read(&mut record)? {
                let is_missing = |name: &&str| !record.iter().any(|cell| is_named(cell, name));
                let missing: Vec<&str> = columns.required.iter().copied().filter(is_missing).collect();
                if missing.is_empty() {
                    return Self::new(record, separator, line, columns);
                }
                if missing.len() < nearest.as_ref().map_or(columns.required.len(), |(_, fewest)| fewest.len()) {
                    nearest = Some((line, missing));
                }
            }
        }
        let wanted = columns.required.join(", ");
        Err(FileError(match nearest {
            Some((line, missing)) => {
                format!("line {line}: the header has no column {}; it needs {wanted}", missing.join(" or "))
            }
            None => format!(
                "there is no header with the columns {wanted} in its first {} KiB; it must be text, with commas, \
                 semicolons, tabs or bars between the columns",
                HEAD_BYTES >> 10
            ),
        }))
    }

    fn new(record: ByteRecord, separator: u8, line: u64, columns: Columns) -> Result<Self> {
        let mut places = Vec::new();
        for &name in columns.required.iter().chain(columns.optional) {
            let mut found = (0..record.len()).filter(|&place| is_named(&record[place], name));
            places.extend(found.next().map(|place| (name, place)));
            if found.next().is_some() {
                return Err(FileError(format!("line {line}: the header has two columns {name}; rename one")));
            }
        }
        Ok(Self { separator, line, record, places, decimal_mark: Cell::new(None), is_mark_certain: Cell::new(false) })
    }

    fn place(&self, column: &str) -> Option<usize> {
        self.places.iter().find(|(name, _)| *name == column).map(|&(_, place)| place)
    }
}

impl Row<'_> {
    pub(super) fn line(&self) -> u64 {
        self.line
    }

    /// A cell without the spaces around it, or nothing if the file has no such column.
    pub(super) fn text(&self, column: &str) -> &[u8] {
        self.header.place(column).and_then(|place| self.record.get(place)).unwrap_or_default().trim_ascii()
    }

    /// A finite number, with a decimal point or comma, or `None` for an empty cell.
    pub(super) fn optional_number(&self, column: &str) -> Result<Option<f64>> {
        let cell = String::from_utf8_lossy(self.text(column));
        let text = cell.trim();
        if text.is_empty() {
            return Ok(None);
        }
        let mark = text.chars().find(|it| matches!(it, '.' | ','));
        // Spreadsheets in some languages write a decimal comma, and the minus sign of Unicode.
        let parsed = text.parse::<f64>().or_else(|_| text.replace(',', ".").replace('\u{2212}', "-").parse());
        let number = parsed.ok().filter(|it| it.is_finite()).ok_or_else(|| self.error(column, "is not a number"))?;
        let usual_mark = self.header.decimal_mark.get().or(mark);
        self.header.decimal_mark.set(usual_mark);
        if mark.is_some() && mark != usual_mark {
            return Err(self.error(column, "has another decimal mark than the numbers before it; use one throughout"));
        }
        if mark.is_some() && !looks_grouped(text.trim_start_matches(['-', '+', '\u{2212}']).as_bytes()) {
            self.header.is_mark_certain.set(true);
        }
        Ok(Some(number))
    }

    pub(super) fn number(&self, column: &str) -> Result<f64> {
        self.optional_number(column)?.ok_or_else(|| self.error(column, "is empty, and needs a number"))
    }

    /// Fails on a cell such as `1,234`, in a column whose numbers are mostly whole and often over a thousand.
    pub(super) fn refuse_grouping(&self, column: &str) -> Result<()> {
        if looks_grouped(self.text(column)) && !self.header.is_mark_certain.get() {
            return Err(
                self.error(column, "may be a fraction or thousands; write it as a whole number, with no grouping")
            );
        }
        Ok(())
    }

    /// An error that names a cell's line and column, and quotes it before `problem`.
    pub(super) fn error(&self, column: &str, problem: impl Display) -> FileError {
        let value: String = String::from_utf8_lossy(self.text(column)).chars().take(QUOTED_CHARS).collect();
        let number = self.header.place(column).map_or(0, |place| place + 1);
        FileError(format!("line {}, column {number} ({column}): {value:?} {problem}", self.line))
    }

    /// A cell too many or too few would put values under the wrong headers.
    fn check_width(&self) -> Result<()> {
        let (line, cells, columns) = (self.line, self.record.len(), self.header.record.len());
        if let Some((name, place)) = self.header.places.iter().find(|&&(_, place)| place >= cells) {
            let number = place + 1;
            return Err(FileError(format!(
                "line {line}, column {number} ({name}): the row ends before it; look for a missing separator or quote"
            )));
        }
        if width(self.record) > columns {
            return Err(FileError(format!(
                "line {line}, column {}: the header has only {columns} columns; quote any value that holds a separator",
                columns + 1
            )));
        }
        Ok(())
    }
}
