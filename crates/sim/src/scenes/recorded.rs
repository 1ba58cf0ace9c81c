//! Recordings of real matches and real links, read from CSV files. docs/bench.md has the formats.

mod link;
mod movement;
mod records;
mod replay;
mod table;
#[cfg(test)]
mod tests;

pub use self::link::RecordedLink;
pub use self::movement::{Contents, Recording};
pub use self::replay::Replay;

/// Why a file cannot be used. The text names the line and the column, if one is at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FileError(String);

type Result<T> = std::result::Result<T, FileError>;
