//! `repgraph serve`: hosts a scene.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::value_parser;
use repgraph::Server;
use repgraph::gateway::BusState;
use serde_json::{Value, json};

use super::control::{Order, STATUS_INTERVAL, say, show_status};
use super::figures::{Figures, resident_bytes};
use super::host::Host;
use super::hosting::Hosting;
use super::listening::{Listening, door_of};
use super::nats::Nats;
use super::station::LocalStations;
use super::{game, prometheus};
use crate::record::Recording;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    hosting: Hosting,
    #[command(flatten)]
    listening: Listening,
    #[command(flatten)]
    nats: Nats,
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
    #[arg(long, hide = true)]
    gateways: Option<u8>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (orders, metrics) = (args.listening.orders(args.controlled)?, args.listening.offer_metrics()?);
    let bus = args.nats.connect()?;
    let (mut host, mut stations) = open(args)?;
    // The first tick files the whole world, which is no part of any connection's time or memory.
    host.tick()?;
    let empty_memory = resident_bytes();
    if metrics.is_some() {
        prometheus::publish(&mut host.server);
    }
    let mut recording = args.record.as_ref().map(|path| Recording::start(&mut host.server, path)).transpose()?;
    // Last, since it takes the world from any authority that is running.
    bus.map(|bus| host.server.open_to_gateways(bus)).transpose()?;
    while stations.as_ref().is_some_and(|stations| !stations.are_live()) {
        std::thread::sleep(Duration::from_secs(1) / args.hosting.hz);
        host.tick()?;
    }
    announce(&host, args, metrics, stations.as_ref())?;

    let (mut hz, started) = (args.hosting.hz, Instant::now());
    let (mut due, mut figures) = (started, Figures::start(&host));
    while !host.server.is_drained() && args.seconds.is_none_or(|seconds| started.elapsed().as_secs() < seconds.into()) {
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        let began = Instant::now();
        host.tick()?;
        due = figures.count_tick(due, began, Instant::now(), Duration::from_secs(1) / hz);
        recording.iter_mut().for_each(Recording::watch);
        ensure!(host.server.bus_state() != Some(&BusState::Superseded), "another authority has taken the world over");
        match orders.poll() {
            Some(Order::Stop) => break,
            Some(Order::Drain) => args.listening.drain(&mut host.server),
            Some(Order::Renew) => args.listening.renew(&mut host.server),
            Some(order @ (Order::Overload | Order::Ease)) => {
                hz = args.overload_hz.filter(|_| order == Order::Overload).unwrap_or(args.hosting.hz);
                say(Value::Null)?;
            }
            Some(Order::Measure) => {
                figures = Figures::start(&host);
                stations.iter_mut().for_each(LocalStations::measure);
                say(Value::Null)?;
            }
            Some(Order::Report) => {
                let mut report = figures.report(&host, empty_memory);
                stations.iter().for_each(|stations| stations.add_to_report(&mut report));
                say(report)?;
            }
            Some(Order::Still) => {
                host.is_still = true;
                say(Value::Null)?;
            }
            Some(Order::Check) => say(host.expected_replicas()?)?,
            None if !args.controlled && figures.age() >= STATUS_INTERVAL => {
                show_figures(&figures.report(&host, empty_memory));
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

fn open(args: &Args) -> Result<(Host, Option<LocalStations>)> {
    let (hosting, scene) = (&args.hosting, args.hosting.scene()?);
    let mut config = hosting.threads.server_config()?;
    config.budget = Some(hosting.budget);
    let mut server = args.listening.bind(Server::new(game::schema(hosting.game)?, config)?, scene.connections, &[])?;
    let start = |count| LocalStations::start(&mut server, count, &args.listening, hosting, scene.connections);
    let stations = args.gateways.map(start).transpose()?;
    let mut host = Host::new(server, scene, hosting.seed, hosting.game)?;
    host.is_still = hosting.idle;
    Ok((host, stations))
}

fn announce(host: &Host, args: &Args, metrics: Option<SocketAddr>, stations: Option<&LocalStations>) -> Result<()> {
    let (address, fingerprint) = (host.server.local_addr(), host.server.fingerprint());
    if args.controlled {
        return say(stations.map_or_else(|| json!([door_of(&host.server)]), |stations| stations.doors().into()));
    }
    let target = if address.ip().is_unspecified() { format!("HOST:{}", address.port()) } else { address.to_string() };
    say(format!("Serving {} at {} Hz on {address}. Join it with:", args.hosting.scene, args.hosting.hz))?;
    let flags: String = args.hosting.bot_arguments().iter().map(|flag| format!(" {flag}")).collect();
    say(format!("  repgraph bots --connect {target} --fingerprint {fingerprint} --count 100{flags}"))?;
    if let Some(world) = args.nats.world() {
        say(format!("Gateways can join it with:\n  repgraph gateway --nats URL --world {world}"))?;
    }
    Listening::announce_pages(&host.server, metrics)
}

fn show_figures(report: &Value) {
    let line = format!(
        "{} clients | tick {} ms | {}% late | {} packets/s out | {}% CPU",
        report["connections"],
        report["tick_ms"]["median"],
        report["ticks_late_percent"],
        report["packets_out_per_s"],
        report["server_cpu_percent"],
    );
    show_status(&line);
}
