//! What can go wrong while a server or a client is set up.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// The result of setting up a server or a client.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a server or a client could not be set up. A connection that fails later ends with the engine's own event.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another socket holds the address.
    #[error("UDP port {} is already in use on {} (stop the other server, or choose another port)", .0.port(), .0.ip())]
    PortInUse(SocketAddr),
    /// The system would not open a socket there.
    #[error("cannot open a UDP socket on {address}: {cause}")]
    #[non_exhaustive]
    Socket {
        /// The local address.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The system would not open the health check's TCP port.
    #[error("cannot serve the health check on {address}: {cause}")]
    #[non_exhaustive]
    Health {
        /// The local address.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// A PEM file is missing, unreadable, or does not hold what it should.
    #[error("cannot read the {what} in {}: {cause}", path.display())]
    #[non_exhaustive]
    Pem {
        /// What the file should hold.
        what: &'static str,
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The certificate or the key was read, but TLS cannot use it.
    #[error("{0}")]
    Certificate(String),
    /// The text is not a SHA-256 fingerprint.
    #[error("{0:?} is not a fingerprint: expected the 64 hexadecimal digits that the server prints")]
    Fingerprint(String),
    /// The server's name or address leads nowhere.
    #[error("cannot reach {server:?}: {cause}")]
    #[non_exhaustive]
    Address {
        /// What the client was told to connect to.
        server: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A setting is outside its range.
    #[error("{0}")]
    Config(String),
    /// The system would not start an I/O thread.
    #[error("cannot start an I/O thread: {0}")]
    Thread(io::Error),
}
