//! `repgraph serve`: hosts a scene.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::value_parser;
use repgraph::rayon::ThreadPoolBuilder;
use repgraph::{Server, ServerConfig};
use repgraph_quic::{Identity, QuicServer, QuicServerConfig};
use serde_json::{Value, json};
use signal_hook::consts::SIGTERM;

use super::control::{Order, Orders, say};
use super::figures::{Figures, resident_bytes};
use super::host::Host;
use super::hosting::Hosting;
use super::{game, prometheus};
use crate::record::Recording;

const STATUS_INTERVAL: Duration = Duration::from_secs(1);
/// About what one small packet takes of a socket's buffer.
const PACKET_BUFFER_BYTES: usize = 512;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    hosting: Hosting,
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
    /// Answer health checks over HTTP at this address, such as 127.0.0.1:8086: /live and /ready
    #[arg(long, value_name = "ADDR")]
    health: Option<SocketAddr>,
    /// After SIGTERM, how long those inside may stay. Nobody new gets in
    #[arg(long, value_name = "N", default_value_t = 25)]
    drain_seconds: u32,
    /// Record it to this file, for `repgraph replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_name = "N")]
    seconds: Option<u32>,
    #[arg(long, hide = true)]
    controlled: bool,
    #[arg(long, hide = true, value_parser = value_parser!(u32).range(1..))]
    overload_hz: Option<u32>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let orders = Orders::listen(args.controlled)?.on_signal(SIGTERM, Order::Drain)?;
    #[cfg(unix)]
    let orders =
        if args.cert.is_some() { orders.on_signal(signal_hook::consts::SIGHUP, Order::Renew)? } else { orders };
    let metrics = args.metrics.map(prometheus::listen).transpose()?;
    let mut host = open(args)?;
    // The first tick files the whole world, which is no part of any connection's time or memory.
    host.tick()?;
    let empty_memory = resident_bytes();
    if metrics.is_some() {
        prometheus::publish(&mut host.server);
    }
    let mut recording = args.record.as_ref().map(|path| Recording::start(&mut host.server, path)).transpose()?;
    announce(&host, args, metrics)?;

    let (mut hz, started) = (args.hosting.hz, Instant::now());
    let (mut due, mut figures) = (started, Figures::start(&host));
    while !host.server.is_drained() && args.seconds.is_none_or(|seconds| started.elapsed().as_secs() < seconds.into()) {
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        let began = Instant::now();
        host.tick()?;
        due = figures.count_tick(due, began, Instant::now(), Duration::from_secs(1) / hz);
        recording.iter_mut().for_each(Recording::watch);
        match orders.poll() {
            Some(Order::Stop) => break,
            Some(Order::Drain) => {
                host.server.drain(Duration::from_secs(args.drain_seconds.into()));
                eprintln!(
                    "\nDraining: {} clients may stay until {} s after the first SIGTERM. Ctrl-C stops now.",
                    host.players(),
                    args.drain_seconds
                );
            }
            Some(Order::Renew) => match identity(args) {
                Ok(identity) => {
                    host.server.set_identity(identity);
                    eprintln!("\nNew clients get the certificate with the fingerprint {}.", host.server.fingerprint());
                }
                Err(error) => eprintln!("\nwarning: the certificate stays as it was: {error}"),
            },
            Some(order @ (Order::Overload | Order::Ease)) => {
                hz = args.overload_hz.filter(|_| order == Order::Overload).unwrap_or(args.hosting.hz);
                say(Value::Null)?;
            }
            Some(Order::Measure) => {
                figures = Figures::start(&host);
                say(Value::Null)?;
            }
            Some(Order::Report) => say(figures.report(&host, empty_memory))?,
            Some(Order::Still) => {
                host.is_still = true;
                say(Value::Null)?;
            }
            Some(Order::Check) => say(host.expected_replicas()?)?,
            None if !args.controlled && figures.age() >= STATUS_INTERVAL => {
                show_status(&figures.report(&host, empty_memory));
                figures = Figures::start(&host);
            }
            None => {}
        }
    }
    if !args.controlled {
        eprintln!("\nShutting down, and telling {} clients.", host.players());
    }
    host.server.shutdown("the server was shut down");
    recording.map(Recording::finish).transpose().map(drop)
}

fn identity(args: &Args) -> repgraph_quic::Result<Identity> {
    match args.cert.as_ref().zip(args.key.as_ref()) {
        Some((certificate, key)) => Identity::from_pem_files(certificate, key),
        None => Identity::generate(),
    }
}

fn open(args: &Args) -> Result<Host> {
    let (hosting, scene) = (&args.hosting, args.hosting.scene()?);
    let mut transport = QuicServerConfig::new(identity(args)?);
    (transport.listen, transport.health) = (args.listen, args.health);
    transport.limits.connections = transport.limits.connections.max(scene.connections);
    // On loopback, all the bots have one address.
    let per_host = if args.listen.ip().is_loopback() { usize::MAX } else { transport.limits.joining_per_host };
    transport.limits.joining_per_host = args.joining_per_host.map_or(per_host, |count| count as usize);
    let mut config = ServerConfig::default();
    (config.budget, config.outbound_shards) = (Some(hosting.budget), hosting.io_threads.into());
    if let Some(threads) = hosting.threads {
        config.thread_pool = Some(Arc::new(ThreadPoolBuilder::new().num_threads(threads.into()).build()?));
    }
    let server = QuicServer::bind(Server::new(game::schema(hosting.game)?, config)?, transport)?;
    let (granted, needed) = (server.transport_stats().receive_buffer, scene.connections * PACKET_BUFFER_BYTES);
    if granted < needed {
        eprintln!(
            "warning: the system granted a socket buffer of {granted} bytes, and a packet from each of {} clients \
             needs {needed} (on Linux, raise net.core.rmem_max)",
            scene.connections
        );
    }
    let mut host = Host::new(server, scene, hosting.seed, hosting.game)?;
    host.is_still = hosting.idle;
    Ok(host)
}

fn announce(host: &Host, args: &Args, metrics: Option<SocketAddr>) -> Result<()> {
    let (address, fingerprint) = (host.server.local_addr(), host.server.fingerprint());
    if args.controlled {
        return say(json!({ "address": address.to_string(), "fingerprint": fingerprint.to_string() }));
    }
    let target = if address.ip().is_unspecified() { format!("HOST:{}", address.port()) } else { address.to_string() };
    say(format!("Serving {} at {} Hz on {address}. Join it with:", args.hosting.scene, args.hosting.hz))?;
    let flags: String = args.hosting.bot_arguments().iter().map(|flag| format!(" {flag}")).collect();
    say(format!("  repgraph bots --connect {target} --fingerprint {fingerprint} --count 100{flags}"))?;
    metrics.map_or(Ok(()), |address| say(format!("Metrics are at http://{address}/metrics")))?;
    host.server.health_addr().map_or(Ok(()), |address| say(format!("The health check is at http://{address}/ready")))
}

fn show_status(report: &Value) {
    let line = format!(
        "{} clients | tick {} ms | {}% late | {} packets/s out | {}% CPU",
        report["connections"],
        report["tick_ms"]["median"],
        report["ticks_late_percent"],
        report["packets_out_per_s"],
        report["server_cpu_percent"],
    );
    if std::io::stderr().is_terminal() {
        eprint!("\r{line:<79}");
    } else {
        eprintln!("{line}");
    }
}
