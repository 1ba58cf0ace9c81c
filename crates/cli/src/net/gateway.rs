//! `repgraph gateway`: holds connections for an authority on NATS.

use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::value_parser;
use cpu_time::ProcessTime;
use repgraph::gateway::{BusState, GatewayConfig};
use serde_json::Value;

use super::control::{Order, STATUS_INTERVAL, say, show_status};
use super::listening::{Listening, Threads, door_of};
use super::nats::Nats;
use super::prometheus;
use super::station::{PAUSE, Station, describe_station};

#[derive(clap::Args)]
#[command(mut_arg("world", |world| world.required(true)))]
pub(crate) struct Args {
    #[command(flatten)]
    nats: Nats,
    /// What the authority's game knows it by [default: its --listen]
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    #[command(flatten)]
    listening: Listening,
    /// Let pages from here connect, such as https://play.example.com. It may be given several times
    #[arg(long, value_name = "ORIGIN")]
    origin: Vec<String>,
    /// The most clients that it takes
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    connections: u32,
    #[command(flatten)]
    threads: Threads,
    /// Take every actor, and not only the regions that its viewers are near
    #[arg(long)]
    whole_world: bool,
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_name = "N")]
    seconds: Option<u32>,
    #[arg(long, hide = true)]
    controlled: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (orders, metrics) = (args.listening.orders(args.controlled)?, args.listening.offer_metrics()?);
    let mut station = open(args)?;
    if metrics.is_some() {
        prometheus::publish(&mut station.server);
    }
    if !args.controlled {
        announce(&station, metrics)?;
    }
    let (started, mut cpu, mut state) = (Instant::now(), ProcessTime::now(), None);
    let (mut is_announced, mut failure) = (false, None);
    while !station.server.is_drained()
        && args.seconds.is_none_or(|seconds| started.elapsed().as_secs() < seconds.into())
    {
        std::thread::sleep(PAUSE);
        station.run_frame();
        if station.server.bus_state() != state.as_ref() {
            state = station.server.bus_state().cloned();
            match &state {
                Some(BusState::Failed(error)) => {
                    failure = Some(error.clone());
                    break;
                }
                Some(BusState::Live) if args.controlled && !std::mem::replace(&mut is_announced, true) => {
                    say(door_of(&station.server))?;
                }
                _ if args.controlled => {}
                Some(BusState::Joining(reason)) => eprintln!("\nWaiting for the world: {reason}."),
                Some(BusState::Live) => eprintln!("\nLive, at tick {}.", station.server.world().tick()),
                _ => eprintln!("\nStalled: no tick comes from the authority."),
            }
        }
        match orders.poll() {
            Some(Order::Stop) => break,
            Some(Order::Drain) => args.listening.drain(&mut station.server),
            Some(Order::Renew) => args.listening.renew(&mut station.server),
            Some(Order::Report) => say(station.report(Some(cpu.elapsed())))?,
            Some(_) => {
                station.measure();
                cpu = ProcessTime::now();
                say(Value::Null)?;
            }
            None if !args.controlled && state == Some(BusState::Live) && station.age() >= STATUS_INTERVAL => {
                show_status(&describe_station(&station.report(Some(cpu.elapsed()))));
                station.measure();
                cpu = ProcessTime::now();
            }
            None => {}
        }
    }
    if !args.controlled && failure.is_none() {
        let what = if station.server.is_drained() { "Drained" } else { "Shutting down" };
        eprintln!("\n{what}, and telling {} clients.", station.server.connections().count());
    }
    station.server.shutdown("the gateway was shut down");
    if let Some(error) = failure {
        bail!("this gateway cannot serve the world: {error}");
    }
    Ok(())
}

fn open(args: &Args) -> Result<Station> {
    let bus = args.nats.connect()?.context("a gateway needs --world")?;
    let mut gateway = GatewayConfig::new(args.name.clone().unwrap_or_else(|| args.listening.address().to_string()));
    gateway.whole_world = args.whole_world.then_some(true);
    let mut config = args.threads.server_config()?;
    config.max_connections = args.connections as usize;
    Station::open(bus, (gateway, config), |server| args.listening.bind(server, args.connections as usize, &args.origin))
}

fn announce(Station { server, .. }: &Station, metrics: Option<SocketAddr>) -> Result<()> {
    say(format!("A gateway on {}, with the fingerprint {}", server.local_addr(), server.fingerprint()))?;
    Listening::announce_pages(server, metrics)
}
