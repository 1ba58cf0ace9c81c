//! A server's settings.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use crate::io::routing::MAX_SHARDS;
use crate::io::settings::check_timeout;
use crate::{Error, Identity, Limits, Result};

/// How a [`QuicServer`](crate::QuicServer) meets the network.
///
/// It runs one I/O thread for each of the engine's [`outbound_shards`](repgraph::ServerConfig::outbound_shards).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QuicServerConfig {
    /// The certificate and its key.
    pub identity: Identity,
    /// `127.0.0.1:4433` by default, which only this machine can reach. `0.0.0.0` is every IPv4 address, `[::]` is
    /// every address of both kinds, and port 0 is any free one.
    pub listen: SocketAddr,
    /// The origins of the pages that may connect by WebTransport, such as `https://play.example.com`. With none, which
    /// is the default, browsers are not served.
    pub origins: Vec<String>,
    /// How many clients it takes on.
    pub limits: Limits,
    /// The size to ask for, for each of the socket's two buffers. 8 MiB by default. The system may grant less.
    pub socket_buffer: usize,
    /// How long [`shutdown`](crate::QuicServer::shutdown) waits for clients to confirm its reason. 1 s by default.
    pub shutdown_patience: Duration,
    /// The TCP address of the health check, which answers HTTP at `/live`, `/ready`, `/load` and `/fingerprints`. There
    /// is none by default.
    pub health: Option<SocketAddr>,
    /// Tells this server from others that have the same private key and `listen`. The host's name by default.
    ///
    /// A server that restarts with the same three can tell its old clients so at once. Two that run side by side must
    /// differ in one, or whoever sees a client's packets can have one server end its connection to the other.
    pub instance: String,
}

impl QuicServerConfig {
    /// The defaults, with this identity.
    pub fn new(identity: Identity) -> Self {
        Self {
            identity,
            listen: (Ipv4Addr::LOCALHOST, 4433).into(),
            origins: Vec::new(),
            limits: Limits::default(),
            socket_buffer: 8 << 20,
            shutdown_patience: Duration::from_secs(1),
            health: None,
            instance: gethostname::gethostname().to_string_lossy().into_owned(),
        }
    }

    pub(super) fn check(&self, shards: usize) -> Result<()> {
        let Limits { connections, handshakes, waiting, joining_per_host, handshake_timeout, .. } = self.limits;
        let counts = [
            ("limits.connections", connections),
            ("limits.handshakes", handshakes),
            ("limits.waiting", waiting),
            ("limits.joining_per_host", joining_per_host),
            ("socket_buffer", self.socket_buffer),
        ];
        if let Some((name, _)) = counts.into_iter().find(|(_, count)| *count == 0) {
            return Err(Error::Config(format!("{name} is 0; it must be at least 1")));
        } else if shards > MAX_SHARDS {
            return Err(Error::Config(format!("outbound_shards is {shards}; over QUIC the most is {MAX_SHARDS}")));
        }
        check_timeout("limits.handshake_timeout", handshake_timeout)
    }
}
