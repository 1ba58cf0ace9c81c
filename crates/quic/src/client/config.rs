//! A client's settings, and how they lead to an address.

use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::time::Duration;

use crate::{Error, Result, Trust};

/// Which server a client connects to, and how it knows that server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QuicClientConfig {
    /// A host and a port, such as `play.example.com:4433`, `127.0.0.1:4433` or `[::1]:4433`.
    pub server: String,
    /// Which certificates to accept.
    pub trust: Trust,
    /// The name that the certificate must hold, if that is not the host in `server`. A pinned one needs none.
    pub server_name: Option<String>,
    /// How long QUIC's whole handshake may take, with any wait for a turn at a busy server. 30 s by default, since
    /// a server allows [`handshake_timeout`](crate::Limits::handshake_timeout) for each of the two.
    pub connect_timeout: Duration,
    /// The size to ask for, for each of the socket's two buffers. 1 MiB by default. The system may grant less.
    pub socket_buffer: usize,
}

impl QuicClientConfig {
    /// The defaults, for this server.
    pub fn new(server: impl Display, trust: Trust) -> Self {
        let (server, connect_timeout) = (server.to_string(), Duration::from_secs(30));
        Self { server, trust, server_name: None, connect_timeout, socket_buffer: 1 << 20 }
    }

    /// The first of the server's addresses to which there is a route. IPv4 goes first, as it does for the server.
    pub(super) fn resolve(&self) -> Result<SocketAddr> {
        let mut addresses: Vec<_> = match self.server.to_socket_addrs() {
            Ok(addresses) => addresses.collect(),
            Err(error) => return Err(self.unreachable(format!("{error} (expected a host and a port, as HOST:PORT)"))),
        };
        addresses.sort_by_key(SocketAddr::is_ipv6);
        let mut cause = "the name has no address".to_owned();
        for address in addresses {
            if address.port() == 0 || address.ip().is_unspecified() {
                cause = "a client needs the server's own address and port, not a wildcard".into();
                continue;
            }
            // Connecting a UDP socket sends nothing. It only looks for a route.
            match UdpSocket::bind(local_for(address)).and_then(|probe| probe.connect(address)) {
                Ok(()) => return Ok(address),
                Err(error) => cause = error.to_string(),
            }
        }
        Err(self.unreachable(cause))
    }

    pub(super) fn name(&self) -> &str {
        let host = self.server.rsplit_once(':').map_or(&*self.server, |(host, _)| host).trim_matches(['[', ']']);
        self.server_name.as_deref().unwrap_or(host.split_once('%').map_or(host, |(address, _zone)| address))
    }

    pub(super) fn unreachable(&self, cause: impl Display) -> Error {
        Error::Address { server: self.server.clone(), cause: cause.to_string() }
    }
}

/// Where a client's socket goes. It is tied to no interface, so that it outlives a change of network.
pub(super) fn local_for(server: SocketAddr) -> SocketAddr {
    let ip: IpAddr = match (server.is_ipv4(), server.ip().is_loopback()) {
        (true, true) => Ipv4Addr::LOCALHOST.into(),
        (true, false) => Ipv4Addr::UNSPECIFIED.into(),
        (false, true) => Ipv6Addr::LOCALHOST.into(),
        (false, false) => Ipv6Addr::UNSPECIFIED.into(),
    };
    (ip, 0).into()
}
