//! The options that `serve` and `gateway` share: where they listen, and how a host steers them.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::value_parser;
use repgraph::rayon::ThreadPoolBuilder;
use repgraph::{Server, ServerConfig};
use repgraph_quic::{Identity, QuicServer, QuicServerConfig};
use serde_json::{Value, json};
use signal_hook::consts::SIGTERM;

use super::control::{Order, Orders, say};
use super::prometheus;

/// About what one small packet takes of a socket's buffer.
const PACKET_BUFFER_BYTES: usize = 512;

#[derive(clap::Args)]
pub(super) struct Listening {
    /// The UDP address. 0.0.0.0 or [::] lets other machines in
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:4433")]
    listen: SocketAddr,
    /// A PEM certificate chain, which SIGHUP has it read again [default: a new self-signed certificate]
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// How many clients of one address may be in their handshake at once [default: 64, and no limit on loopback]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    joining_per_host: Option<u32>,
    /// Offer metrics to Prometheus over HTTP at this address, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    metrics: Option<SocketAddr>,
    /// Answer health checks over HTTP at this address, such as 127.0.0.1:8086: /live, /ready and /load
    #[arg(long, value_name = "ADDR")]
    health: Option<SocketAddr>,
    /// After SIGTERM, how long those inside may stay. Nobody new gets in
    #[arg(long, value_name = "N", default_value_t = 25)]
    drain_seconds: u32,
}

#[derive(clap::Args)]
pub(super) struct Threads {
    /// Threads for the tick [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1_024))]
    threads: Option<u16>,
    /// Threads for encryption and the socket
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=256))]
    io_threads: u16,
}

impl Threads {
    pub(super) fn server_config(&self) -> Result<ServerConfig> {
        let mut config = ServerConfig::default();
        config.outbound_shards = self.io_threads.into();
        if let Some(threads) = self.threads {
            config.thread_pool = Some(Arc::new(ThreadPoolBuilder::new().num_threads(threads.into()).build()?));
        }
        Ok(config)
    }

    pub(super) fn to_arguments(&self) -> Vec<String> {
        let threads = self.threads.map(|count| format!("--threads={count}"));
        threads.into_iter().chain([format!("--io-threads={}", self.io_threads)]).collect()
    }
}

impl Listening {
    pub(super) fn orders(&self, is_controlled: bool) -> Result<Orders> {
        let orders = Orders::listen(is_controlled)?.on_signal(SIGTERM, Order::Drain)?;
        #[cfg(unix)]
        if self.cert.is_some() {
            return orders.on_signal(signal_hook::consts::SIGHUP, Order::Renew);
        }
        Ok(orders)
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.listen
    }

    pub(super) fn offer_metrics(&self) -> Result<Option<SocketAddr>> {
        self.metrics.map(prometheus::listen).transpose()
    }

    fn identity(&self) -> repgraph_quic::Result<Identity> {
        match self.cert.as_ref().zip(self.key.as_ref()) {
            Some((certificate, key)) => Identity::from_pem_files(certificate, key),
            None => Identity::generate(),
        }
    }

    /// Opens the socket, with room for at least so many clients. Pages of these origins may connect.
    pub(super) fn bind(&self, server: Server, connections: usize, origins: &[String]) -> Result<QuicServer> {
        let mut transport = QuicServerConfig::new(self.identity()?);
        (transport.listen, transport.health, transport.origins) = (self.listen, self.health, origins.into());
        transport.limits.connections = transport.limits.connections.max(connections);
        // On loopback, all the bots have one address.
        let per_host = if self.listen.ip().is_loopback() { usize::MAX } else { transport.limits.joining_per_host };
        transport.limits.joining_per_host = self.joining_per_host.map_or(per_host, |count| count as usize);
        let server = QuicServer::bind(server, transport)?;
        let (granted, needed) = (server.transport_stats().receive_buffer, connections * PACKET_BUFFER_BYTES);
        if granted < needed {
            eprintln!(
                "warning: the system granted a socket buffer of {granted} bytes, and a packet from each of \
                 {connections} clients needs {needed} (on Linux, raise net.core.rmem_max)"
            );
        }
        Ok(server)
    }

    pub(super) fn announce_pages(server: &QuicServer, metrics: Option<SocketAddr>) -> Result<()> {
        metrics.map_or(Ok(()), |address| say(format!("Metrics are at http://{address}/metrics")))?;
        server.health_addr().map_or(Ok(()), |address| say(format!("The health check is at http://{address}/ready")))
    }

    pub(super) fn drain(&self, server: &mut QuicServer) {
        server.drain(Duration::from_secs(self.drain_seconds.into()));
        eprintln!(
            "\nDraining: {} clients may stay until {} s after the first SIGTERM. Ctrl-C stops now.",
            server.connections().count(),
            self.drain_seconds
        );
    }

    pub(super) fn renew(&self, server: &mut QuicServer) {
        match self.identity() {
            Ok(identity) => {
                server.set_identity(identity);
                eprintln!("\nNew clients get the certificate with the fingerprint {}.", server.fingerprint());
            }
            Err(error) => eprintln!("\nwarning: the certificate stays as it was: {error}"),
        }
    }
}

/// What `load` must know to send bots to a server.
pub(super) fn door_of(server: &QuicServer) -> Value {
    json!({ "address": server.local_addr().to_string(), "fingerprint": server.fingerprint().to_string() })
}
