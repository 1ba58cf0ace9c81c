//! What can go wrong.

use std::io;
use std::path::Path;

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be written, read or played.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The reader or the writer failed. A function that was given a path names it.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is of another kind.
    #[error("this is not a repgraph {wanted}{}", .found.map(|found| format!(", but a {found}")).unwrap_or_default())]
    #[non_exhaustive]
    Foreign {
        /// `"save"` or `"replay"`.
        wanted: &'static str,
        /// The other of those, if it is that.
        found: Option<&'static str>,
    },
    /// A later release wrote the file.
    #[error("the file has format {found}, and this release of repgraph reads format {known}")]
    #[non_exhaustive]
    Format {
        /// The file's.
        found: u32,
        /// This release's.
        known: u32,
    },
    /// The file's bytes are not those that were written.
    #[error("the file is damaged at byte {offset}: {cause}")]
    #[non_exhaustive]
    Damaged {
        /// Where the chunk begins that is wrong.
        offset: u64,
        /// What is wrong with it.
        cause: String,
    },
    /// The file ends before its first world does.
    #[error("the file is cut short, and holds no whole world")]
    CutShort,
    /// Reading it would take more memory than was allowed.
    #[error("reading the file would take more than its max_memory of {limit} bytes")]
    #[non_exhaustive]
    TooLarge {
        /// What was allowed.
        limit: usize,
    },
    /// The writer fell so far behind the game that the recording was ended.
    #[error("the recording ended, since its writer fell more than {limit} bytes behind the game")]
    #[non_exhaustive]
    TooSlow {
        /// The most memory that waiting ticks may take.
        limit: usize,
    },
    /// The engine refused something, such as a save of a schema that has changed too much.
    #[error(transparent)]
    Engine(#[from] repgraph::Error),
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Engine(repgraph::Error::Invalid(message.into()))
    }
}

/// Runs some work on a file, and puts its path in what the system reports.
pub(crate) fn at_path<T>(path: &Path, work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    work(path).map_err(|error| match error {
        Error::Io(cause) => io::Error::new(cause.kind(), format!("{}: {cause}", path.display())).into(),
        other => other,
    })
}
