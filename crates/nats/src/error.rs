//! Why a bus could not be opened.

/// The result of opening a bus.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a bus could not be opened. None shows a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting makes no sense, or names a file that cannot be used.
    #[error("{0}")]
    Config(String),
    /// The server was not reached, or did not let this client in.
    #[error("cannot connect to NATS at {address}: {cause}")]
    #[non_exhaustive]
    Connect {
        /// Its host and port.
        address: String,
        /// What went wrong, and what to check.
        cause: String,
    },
    /// The server has no key-value store that this client may use.
    #[error("cannot use NATS's key-value store (start the server with --jetstream, and let this user at it): {0}")]
    Store(String),
    /// The system would not start the bus's thread.
    #[error("cannot start the thread for NATS: {0}")]
    Thread(std::io::Error),
}
