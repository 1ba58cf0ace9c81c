//! `repgraph load`: a server, any gateways and its bots as processes on loopback, measured and then checked.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::value_parser;
use repgraph_quic::relay::{Conditions, Relay};
use serde_json::{Value, json};

use super::bots::{Rates, describe_report};
use super::control::{Order, Process, say};
use super::hosting::Hosting;
use super::nats::{Access, URL_VARIABLE};
use super::station::describe_station;
use super::{describe, round, ruler};

/// Lets the last bots to join receive their part of the world.
const WARM_UP: Duration = Duration::from_secs(2);
/// How long the server is given to adapt to a cut link before the measurement starts.
const ADAPTATION: Duration = Duration::from_secs(3);
const OVERLOAD: Duration = Duration::from_secs(20);
/// How long the server is given to recover from that before the measurement starts.
const RECOVERY: Duration = Duration::from_secs(5);
/// How long the clients may take to catch up with a still world.
const SETTLING: Duration = Duration::from_secs(20);
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// The relay is one plain thread, and must not be what is measured.
const MAX_RELAYED: usize = 100;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    hosting: Hosting,
    /// How long to measure, once all have joined
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..))]
    seconds: u32,
    /// Threads for the bots
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1_024))]
    bot_threads: u32,
    #[command(flatten)]
    rates: Rates,
    /// First tick this fast for 20 s, and measure from 5 s after that
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000))]
    overload_hz: Option<u32>,
    /// Add this round trip to the link
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u32).range(..=5_000))]
    rtt_ms: u32,
    /// Lose this share of packets, each way
    #[arg(long, value_name = "0..1", default_value_t = 0.0, value_parser = parse_share)]
    loss: f64,
    /// Cut the link to the clients to this rate, 3 s before the measurement
    #[arg(long, value_name = "BYTES_PER_SECOND", value_parser = value_parser!(u32).range(1..))]
    link_rate: Option<u32>,
    /// How much the cut link queues before it drops
    #[arg(long, value_name = "N", default_value_t = 1_000, requires = "link_rate")]
    link_queue_ms: u32,
    /// Put the bots behind this many gateways, on a bus within the server's process
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=64))]
    #[arg(conflicts_with_all = ["rtt_ms", "loss", "link_rate"])]
    gateways: Option<u8>,
    /// Use this NATS server as their bus, with a process for each
    #[arg(long, value_name = "URL", requires = "gateways")]
    nats: Option<String>,
    #[command(flatten)]
    access: Access,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let count = args.hosting.scene()?.connections;
    let is_relayed = args.rtt_ms > 0 || args.loss > 0.0 || args.link_rate.is_some();
    if is_relayed && count > MAX_RELAYED {
        bail!("--rtt-ms, --loss and --link-rate take at most {MAX_RELAYED} --connections");
    }
    let progress = |what: &str| _ = (!args.json).then(|| eprintln!("{what}"));

    let (mut server, doors) = Servers::start(args, count)?;
    let text_of = |door: &Value, field: &str| door[field].as_str().unwrap_or_default().to_owned();
    let address = text_of(&doors[0], "address").parse()?;
    let relay = is_relayed.then(|| Relay::start(address, args.hosting.seed)).transpose()?;
    let link = Conditions::default().with_loss(args.loss).with_delay(Duration::from_millis(args.rtt_ms.into()) / 2);
    relay.iter().for_each(|relay| relay.set_conditions(link, link));

    progress(&format!("Joining {count} bots"));
    let mut arguments = vec![format!("--count={count}"), format!("--threads={}", args.bot_threads)];
    for door in &doors {
        let address = relay.as_ref().map_or_else(|| text_of(door, "address"), |relay| relay.local_addr().to_string());
        arguments.extend([format!("--connect={address}"), format!("--fingerprint={}", text_of(door, "fingerprint"))]);
    }
    let mut bots =
        Process::start("bots", &[arguments, args.hosting.bot_arguments(), args.rates.to_arguments()].concat())?;
    bots.answer()?;
    sleep(WARM_UP);
    if let Some((relay, rate)) = relay.as_ref().zip(args.link_rate) {
        relay.set_conditions(link, link.with_rate(rate, Duration::from_millis(args.link_queue_ms.into())));
        sleep(ADAPTATION);
    }

    let mut overloaded = Value::Null;
    if let Some(hz) = args.overload_hz {
        progress(&format!("Overloading it at {hz} Hz"));
        server.authority.ask(Order::Overload)?;
        overloaded = measure(&mut server, &mut bots, &args.hosting, hz, OVERLOAD)?;
        server.authority.ask(Order::Ease)?;
        sleep(RECOVERY);
    }

    progress(&format!("Measuring for {} s", args.seconds));
    let length = Duration::from_secs(args.seconds.into());
    let mut report = measure(&mut server, &mut bots, &args.hosting, args.hosting.hz, length)?;
    report["overloaded"] = overloaded;
    progress("Checking every client against the still world");
    let (checks, exact) = check(&mut server.authority, &mut bots)?;
    (report["replica_checks"], report["replica_exact"]) = (checks.into(), exact.into());
    drop((bots, server));
    let datagram_bytes = report["bytes_down_per_conn_s"].as_u64().unwrap_or(0) as usize / args.hosting.hz as usize;
    report["ruler_us"] = round(ruler::measure(datagram_bytes)?.as_secs_f64() * 1e6).into();
    say(if args.json { report.to_string() } else { describe_run(&report) })?;
    if report["connections_held"] != count || checks != count || exact != checks {
        bail!("of {count} clients, {} were held and {exact} exact", report["connections_held"]);
    }
    Ok(())
}

/// The server, and the gateways that have processes of their own.
struct Servers {
    gateways: Vec<Process>,
    authority: Process,
}

impl Servers {
    /// Returns them with where bots can join.
    fn start(args: &Args, connections: usize) -> Result<(Self, Vec<Value>)> {
        let (mut own, mut shared) = (args.hosting.to_arguments(), vec!["--listen=127.0.0.1:0".to_owned()]);
        own.extend(args.overload_hz.map(|hz| format!("--overload-hz={hz}")));
        let url = args.nats.as_deref().map(|url| (URL_VARIABLE, url));
        if url.is_some() {
            shared.push(format!("--world=load-{:016x}", fastrand::u64(..)));
            shared.extend(args.access.to_arguments());
        } else {
            own.extend(args.gateways.map(|count| format!("--gateways={count}")));
        }
        let mut authority = Process::start_with("serve", &[own, shared.clone()].concat(), url)?;
        let mut doors = serde_json::from_value(authority.answer()?)?;
        shared.extend([args.hosting.threads.to_arguments(), vec![format!("--connections={connections}")]].concat());
        let start = |_| Process::start_with("gateway", &shared, url);
        let mut gateways = (0..url.and(args.gateways).unwrap_or(0)).map(start).collect::<Result<Vec<_>>>()?;
        if url.is_some() {
            doors = gateways.iter_mut().map(Process::answer).collect::<Result<_>>()?;
        }
        Ok((Self { gateways, authority }, doors))
    }

    /// The authority's answer, with those of the gateways in it.
    fn ask(&mut self, order: Order) -> Result<Value> {
        let mut answer = self.authority.ask(order)?;
        if !self.gateways.is_empty() {
            answer["gateways"] = self.gateways.iter_mut().map(|gateway| gateway.ask(order)).collect::<Result<_>>()?;
        }
        Ok(answer)
    }
}

fn measure(server: &mut Servers, bots: &mut Process, hosting: &Hosting, hz: u32, length: Duration) -> Result<Value> {
    server.ask(Order::Measure)?;
    bots.ask(Order::Measure)?;
    sleep(length);
    let (of_server, of_bots) = (server.ask(Order::Report)?, bots.ask(Order::Report)?);
    let held = of_bots["connections_held"].as_u64().min(of_server["connections"].as_u64());
    let run = json!({
        "scene": hosting.scene, "hz": hz, "seconds": length.as_secs(), "idle": hosting.idle,
        "game": hosting.game, "connections_held": held,
    });
    Ok([of_server, of_bots, run]
        .iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(name, value)| (name, value.clone()))
        .collect())
}

/// Stills the world. Returns how many clients were compared with the server, and how many came to match it.
fn check(server: &mut Process, bots: &mut Process) -> Result<(usize, usize)> {
    server.ask(Order::Still)?;
    let (expected, mut began) = (server.ask(Order::Check)?, None);
    loop {
        sleep(CHECK_INTERVAL);
        let (checks, exact) = compare(&expected, &bots.ask(Order::Check)?);
        // From the first answer, for which the bots had all their reading to do.
        if exact == checks || began.get_or_insert_with(Instant::now).elapsed() > SETTLING {
            return Ok((checks, exact));
        }
    }
}

fn compare(expected: &Value, held: &Value) -> (usize, usize) {
    let pawns = || expected.as_object().into_iter().flatten();
    (pawns().count(), pawns().filter(|&(pawn, digest)| held[pawn] == *digest).count())
}

fn describe_run(report: &Value) -> String {
    let overloaded = Some(&report["overloaded"]).filter(|it| !it.is_null()).map(|it| {
        format!(
            "overloaded     {}% of ticks late, and {} clients held\n",
            it["ticks_late_percent"], it["connections_held"]
        )
    });
    let lines = [
        format!("connections    {} of {} held", report["connections_held"], report["connections"]),
        format!("replicas       {} of {} exact", report["replica_exact"], report["replica_checks"]),
        format!("ticks          {}% late; {}", report["ticks_late_percent"], describe(&report["tick_ms"])),
        format!("server's CPU   {}% of a core", report["server_cpu_percent"]),
        format!(
            "a client tick  {} µs in the engine, {} µs of I/O, and {} µs in a bare loop",
            report["engine_us_per_conn_tick"], report["io_us_per_conn_tick"], report["ruler_us"],
        ),
        format!("packets        {} a second out, {} in", report["packets_out_per_s"], report["packets_in_per_s"]),
        format!("server memory  {} MB, {} kB a connection", report["server_memory_mb"], report["server_kb_per_conn"]),
        describe_report(report),
    ];
    let gateways = report["gateways"].as_array().into_iter().flatten();
    let gateways: String = gateways.map(|gateway| format!("\ngateway        {}", describe_station(gateway))).collect();
    overloaded.unwrap_or_default() + &lines.join("\n") + &gateways
}

fn parse_share(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("it must be a number from 0 to 1")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_that_differs_or_is_missing_is_not_exact() {
        let expected = json!({ "1": "a", "2": "b", "3": "c" });
        assert_eq!(compare(&expected, &expected), (3, 3));
        assert_eq!(compare(&expected, &json!({ "1": "a", "2": "x" })), (3, 1));
    }
}
