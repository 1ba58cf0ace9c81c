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
    /// How many clients it takes on.
    pub limits: Limits,
    /// The size to ask for, for each of the socket's two buffers. 8 MiB by default. The system may grant less.
    pub socket_buffer: usize,
    /// How long [`shutdown`](crate::QuicServer::shutdown) waits for clients to confirm its reason. 1 s by default.
    pub shutdown_patience: Duration,
}

impl QuicServerConfig {
    /// The defaults, with this identity.
    pub fn new(identity: Identity) -> Self {
        Self {
            identity,
            listen: (Ipv4Addr::LOCALHOST, 4433).into(),
            limits: Limits::default(),
            socket_buffer: 8 << 20,
            shutdown_patience: Duration::from_secs(1),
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
