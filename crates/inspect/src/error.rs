//! Why an inspector could not start.

use std::io;
use std::net::SocketAddr;

/// The result of starting an [`Inspector`](crate::Inspector).
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an [`Inspector`](crate::Inspector) could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The page would be open to other machines, and there is no token.
    #[error("the inspector shows hidden state, so it needs a token at {host}, which is not loopback")]
    #[non_exhaustive]
    TokenRequired {
        /// The address or the name that is not loopback.
        host: String,
    },
    /// The token is too short or too long, or has a character that a URL cannot carry as it is.
    #[error("the inspector's token must be 16 to 256 characters, each a letter, a digit or one of -._~")]
    BadToken,
    /// One of the host names is not a DNS name.
    #[error("the inspector's host name {name:?} is not a DNS name; give it with no scheme and no port")]
    #[non_exhaustive]
    BadHostName {
        /// The name at fault.
        name: String,
    },
    /// The system refused the socket or its thread. Most often the port is in use.
    #[error("the inspector cannot listen on {address}: {cause}")]
    #[non_exhaustive]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
}
