//! `repgraph serve`: hosts a scene.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::value_parser;
use cpu_time::ProcessTime;
use hdrhistogram::Histogram;
use repgraph::rayon::ThreadPoolBuilder;
use repgraph::{Server, ServerConfig};
use repgraph_quic::{Identity, QuicServer, QuicServerConfig};
use repgraph_sim::scenes::drift::Scene;
use serde_json::{Value, json};

use super::control::{Order, Orders, say};
use super::host::Host;
use super::{game, milliseconds, new_histogram, prometheus, round};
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
    /// A PEM certificate chain [default: a new self-signed certificate]
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// How many clients of one address may be joining at once [default: 64, and no limit on loopback]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    joining_per_host: Option<u32>,
    /// Offer metrics to Prometheus over HTTP at this address, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    metrics: Option<SocketAddr>,
    /// Record it to this file, for `repgraph replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_name = "N")]
    seconds: Option<u32>,
    #[arg(long, hide = true)]
    controlled: bool,
}

// The options that `load` passes on.
#[derive(clap::Args)]
pub(super) struct Hosting {
    /// The world to host
    #[arg(default_value = "medium", value_parser = ["small", "medium", "large", "huge", "crowd", "battle"])]
    pub(super) scene: String,
    /// How many clients there are to be [default: the scene's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=60_000))]
    connections: Option<u32>,
    /// Ticks a second
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u32).range(1..=1_000))]
    pub(super) hz: u32,
    /// Bytes a second to each client
    #[arg(long, value_name = "BYTES_PER_SECOND", default_value_t = 64_000)]
    budget: u32,
    /// Threads for the tick [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1_024))]
    threads: Option<u16>,
    /// Threads for encryption and the socket
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=256))]
    io_threads: u16,
    /// Seeds the world
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(super) seed: u64,
    /// Keep the world still, so that every connection is idle
    #[arg(long)]
    pub(super) idle: bool,
    /// Play it as a game does: possessed characters, input, late acks and 1% loss
    #[arg(long)]
    pub(super) game: bool,
}

/// The server's figures since some moment.
struct Figures {
    since: Instant,
    cpu: ProcessTime,
    tick_micros: Histogram<u64>,
    ticks: u64,
    late: u64,
    calls: u64,
    packets: u64,
}

impl Hosting {
    /// The named scene, with a mover for every client.
    pub(super) fn scene(&self) -> Result<Scene> {
        let mut scene = Scene::named(&self.scene).with_context(|| format!("there is no scene {:?}", self.scene))?;
        scene.connections = self.connections.map_or(scene.connections, |count| count as usize);
        scene.movers = scene.movers.max(scene.connections);
        scene.actors = scene.actors.max(scene.movers);
        Ok(scene)
    }

    pub(super) fn to_arguments(&self) -> Vec<String> {
        let Self { scene, connections, hz, budget, threads, io_threads, seed, idle, game } = self;
        let always = format!("{scene} --hz={hz} --budget={budget} --io-threads={io_threads} --seed={seed}");
        let mut arguments: Vec<_> = always.split(' ').map(String::from).collect();
        arguments.extend(connections.map(|count| format!("--connections={count}")));
        arguments.extend(threads.map(|count| format!("--threads={count}")));
        arguments.extend(idle.then(|| "--idle".into()));
        arguments.extend(game.then(|| "--game".into()));
        arguments
    }

    /// What `bots` must be told to play with this server.
    pub(super) fn bot_arguments(&self) -> Vec<String> {
        if self.game { vec!["--game".into(), format!("--hz={}", self.hz)] } else { Vec::new() }
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let orders = Orders::listen(args.controlled)?;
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

    let (period, started) = (Duration::from_secs(1) / args.hosting.hz, Instant::now());
    let (mut due, mut figures) = (started, Figures::start(&host));
    while args.seconds.is_none_or(|seconds| started.elapsed().as_secs() < seconds.into()) {
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        let began = Instant::now();
        host.tick()?;
        due = figures.count_tick(due, began, Instant::now(), period);
        recording.iter_mut().for_each(Recording::watch);
        match orders.poll() {
            Some(Order::Stop) => break,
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
            None if !args.controlled && figures.since.elapsed() >= STATUS_INTERVAL => {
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

fn open(args: &Args) -> Result<Host> {
    let (hosting, scene) = (&args.hosting, args.hosting.scene()?);
    let mut transport = QuicServerConfig::new(match args.cert.as_ref().zip(args.key.as_ref()) {
        Some((certificate, key)) => Identity::from_pem_files(certificate, key)?,
        None => Identity::generate()?,
    });
    transport.listen = args.listen;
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
    metrics.map_or(Ok(()), |address| say(format!("Metrics are at http://{address}/metrics")))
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

fn resident_bytes() -> Option<usize> {
    memory_stats::memory_stats().map(|stats| stats.physical_mem)
}

impl Figures {
    fn start(host: &Host) -> Self {
        Self { calls: host.calls, packets: host.server.transport_stats().packets_sent, ..Self::empty() }
    }

    fn empty() -> Self {
        let (since, cpu) = (Instant::now(), ProcessTime::now());
        Self { since, cpu, tick_micros: new_histogram(), ticks: 0, late: 0, calls: 0, packets: 0 }
    }

    /// A tick is late if it ends after the next is due. A tick whose whole period has passed is skipped, and is late
    /// too. Returns when the next one is due.
    fn count_tick(&mut self, due: Instant, began: Instant, ended: Instant, period: Duration) -> Instant {
        let overrun = (ended.duration_since(due).as_nanos() / period.as_nanos()) as u32;
        self.tick_micros.saturating_record((ended - began).as_micros() as u64);
        self.ticks += u64::from(overrun.max(1));
        self.late += u64::from(overrun);
        due + period * overrun.max(1)
    }

    fn report(&self, host: &Host, empty_memory: Option<usize>) -> Value {
        let (seconds, transport, memory) =
            (self.since.elapsed().as_secs_f64(), host.server.transport_stats(), resident_bytes());
        let growth =
            memory.zip(empty_memory).filter(|_| host.players() > 0).map(|(now, then)| now.saturating_sub(then));
        json!({
            "connections": host.players(),
            "ticks": self.ticks,
            "ticks_late_percent": round(100.0 * self.late as f64 / self.ticks.max(1) as f64),
            "tick_ms": milliseconds(&self.tick_micros),
            "server_cpu_percent": round(100.0 * self.cpu.elapsed().as_secs_f64() / seconds),
            "server_memory_mb": memory.map(|bytes| round(bytes as f64 / 1e6)),
            "server_kb_per_conn": growth.map(|bytes| round(bytes as f64 / 1e3 / host.players() as f64)),
            "calls_per_s": ((host.calls - self.calls) as f64 / seconds) as u64,
            "packets_out_per_s": ((transport.packets_sent - self.packets) as f64 / seconds) as u64,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_that_overruns_is_late_and_so_is_each_that_it_pushes_out() {
        let (mut figures, start) = (Figures::empty(), Instant::now());
        let at = |millis| start + Duration::from_millis(millis);
        let mut tick = |due, ended| figures.count_tick(at(due), at(due), at(ended), Duration::from_millis(100));
        assert_eq!([tick(0, 99), tick(100, 210), tick(200, 550)], [at(100), at(200), at(500)]);
        assert_eq!((figures.ticks, figures.late), (5, 4));
    }
}
