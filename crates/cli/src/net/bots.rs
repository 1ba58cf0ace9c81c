//! `repgraph bots`: joins real clients to a server, and reports what they saw.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::value_parser;
use cpu_time::ProcessTime;
use repgraph_quic::{Fingerprint, QuicClientConfig, Trust};
use serde_json::{Value, json};

use super::control::{Order, Orders, say};
use super::swarm::{Habits, Swarm};
use super::tally::Tally;
use super::{describe, game, milliseconds, round};

/// The pause between a thread's frames.
const FRAME: Duration = Duration::from_millis(2);
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The server's host and port. Given several times, such as for gateways, the bots are shared out
    #[arg(long, value_name = "ADDR", required = true)]
    connect: Vec<String>,
    /// The fingerprint that the server printed, or one for each [default: trust the system's authorities]
    #[arg(long, value_name = "F")]
    fingerprint: Vec<Fingerprint>,
    /// Trust the authorities in this PEM file instead
    #[arg(long, value_name = "FILE", conflicts_with = "fingerprint")]
    ca: Option<PathBuf>,
    /// How many clients. They all connect at once
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=60_000))]
    count: u32,
    /// How long they walk once all have joined. Ctrl-C ends it sooner
    #[arg(long, value_name = "N", default_value_t = 10)]
    seconds: u32,
    /// Threads to run them on
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1_024))]
    threads: u32,
    /// Play with a `serve --game`: send input, with late acks and 1% loss
    #[arg(long)]
    game: bool,
    /// The server's ticks a second
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u32).range(1..=1_000))]
    hz: u32,
    #[command(flatten)]
    rates: Rates,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    #[arg(long, hide = true)]
    controlled: bool,
}

// The options that `load` passes on.
#[derive(clap::Args)]
pub(super) struct Rates {
    /// How many inputs a bot makes a second, by its own clock [default: --hz]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000))]
    input_hz: Option<u32>,
    /// The most packets that a bot sends a second, or 0 for no limit [default: --hz]
    #[arg(long, value_name = "N", value_parser = parse_send_rate)]
    send_rate: Option<u32>,
}

fn parse_send_rate(text: &str) -> std::result::Result<u32, &'static str> {
    text.parse().ok().filter(|rate| matches!(rate, 0 | 2..=1_000)).ok_or("it must be 0, or from 2 to 1000")
}

impl Rates {
    pub(super) fn to_arguments(&self) -> Vec<String> {
        let input = self.input_hz.map(|hz| format!("--input-hz={hz}"));
        input.into_iter().chain(self.send_rate.map(|rate| format!("--send-rate={rate}"))).collect()
    }
}

/// All the threads' bots, and where the present measurement began.
struct Crowd<'a> {
    swarms: &'a [Mutex<Swarm>],
    count: usize,
    began: Instant,
    since: (Instant, ProcessTime),
    bytes: [u64; 2],
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let orders = Orders::listen(args.controlled)?;
    if args.fingerprint.len() > 1 && args.fingerprint.len() != args.connect.len() {
        bail!("give --fingerprint once, or once for each --connect");
    }
    let server = |(place, address): (usize, &String)| {
        let trust = match (args.fingerprint.get(place).or(args.fingerprint.first()), &args.ca) {
            (Some(&fingerprint), _) => Trust::fingerprint(fingerprint),
            (None, Some(path)) => Trust::authorities_from_pem_file(path)?,
            (None, None) => Trust::system()?,
        };
        Ok(QuicClientConfig::new(address, trust))
    };
    let servers = args.connect.iter().enumerate().map(server).collect::<Result<Vec<_>>>()?;
    let (schema, began) = (game::schema(args.game)?, Instant::now());
    let share = |thread: u32| ((args.count + thread) / args.threads) as usize;
    let habits = Habits {
        is_game: args.game,
        server_hz: args.hz,
        input_hz: args.rates.input_hz.unwrap_or(args.hz),
        send_rate: Some(args.rates.send_rate.unwrap_or(args.hz.max(2)) as f32).filter(|&rate| rate > 0.0),
        are_checked: args.controlled,
    };
    let connect = |thread: u32| {
        let first = (0..thread).map(share).sum();
        Swarm::connect(first..first + share(thread), &schema, &servers, habits, thread.into()).map(Mutex::new)
    };
    let swarms = (0..args.threads).map(connect).collect::<Result<Vec<_>>>()?;
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for swarm in &swarms {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    lock(swarm).run_frame();
                    thread::sleep(FRAME);
                }
            });
        }
        let since = (began, ProcessTime::now());
        let crowd = Crowd { swarms: &swarms, count: args.count as usize, began, since, bytes: [0; 2] };
        let outcome = if args.controlled { crowd.obey(&orders) } else { crowd.walk(&orders, args) };
        is_over.store(true, Relaxed);
        outcome
    })
}

/// The lines about the bots that `bots` and `load` both print.
pub(super) fn describe_report(report: &Value) -> String {
    let mut lines = vec![format!("join time      {}", describe(&report["join_ms"]))];
    if report["input_echo_ms"]["median"].is_null() {
        lines.push(format!("update age     {}", describe(&report["update_age_ms"])));
        lines.push(format!("shown age      {}", describe(&report["shown_age_ms"])));
    } else {
        lines.push(format!("input echo     {}", describe(&report["input_echo_ms"])));
    }
    lines.extend([
        format!(
            "each client    {} bytes/s down, {} bytes/s up, {} updates/s",
            report["bytes_down_per_conn_s"], report["bytes_up_per_conn_s"], report["updates_per_conn_s"],
        ),
        format!("bots' CPU      {}% of a core", report["bots_cpu_percent"]),
    ]);
    let endings = report["endings"].as_object().into_iter().flatten();
    lines.extend(endings.map(|(reason, count)| format!("{count} ended: {reason}")));
    lines.join("\n")
}

fn lock(swarm: &Mutex<Swarm>) -> MutexGuard<'_, Swarm> {
    swarm.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Crowd<'_> {
    fn walk(mut self, orders: &Orders, args: &Args) -> Result<()> {
        self.wait_until(orders, Self::have_all_tried);
        let Tally { join, endings, .. } = self.tally();
        if let Some(reason) = endings.keys().next().filter(|_| join.is_empty()) {
            bail!("no bot could join: {}", reason.trim_start_matches("transport: "));
        }
        self.measure();
        self.wait_until(orders, |crowd| crowd.since.0.elapsed().as_secs() >= args.seconds.into() || crowd.held() == 0);
        let (report, held) = (self.report(), self.held());
        if args.json {
            say(&report)?;
        } else {
            say(format!("connections    {held} of {} held\n{}", self.count, describe_report(&report)))?;
        }
        if held < self.count {
            bail!("{} of {} bots are not connected", self.count - held, self.count);
        }
        Ok(())
    }

    fn obey(mut self, orders: &Orders) -> Result<()> {
        self.wait_until(orders, Self::have_all_tried);
        say(json!({ "held": self.held() }))?;
        loop {
            match orders.poll() {
                Some(Order::Stop) => return Ok(()),
                Some(Order::Measure) => {
                    self.measure();
                    say(Value::Null)?;
                }
                Some(Order::Report) => say(self.report())?,
                Some(Order::Check) => {
                    self.catch_up();
                    say(self.swarms.iter().flat_map(|swarm| lock(swarm).replicas()).collect::<Value>())?;
                }
                Some(_) => say(Value::Null)?,
                None => thread::sleep(LOOK_INTERVAL / 5),
            }
        }
    }

    fn wait_until(&self, orders: &Orders, is_done: impl Fn(&Self) -> bool) {
        while !is_done(self) && orders.poll() != Some(Order::Stop) {
            thread::sleep(LOOK_INTERVAL);
        }
    }

    fn have_all_tried(&self) -> bool {
        let tried = |swarm: MutexGuard<'_, Swarm>| swarm.tally.join.len() as usize + swarm.tally.never_joined;
        self.swarms.iter().map(lock).map(tried).sum::<usize>() == self.count
    }

    fn held(&self) -> usize {
        let held =
            |tally: &Tally| tally.join.len() as usize + tally.never_joined - tally.endings.values().sum::<usize>();
        self.swarms.iter().map(|swarm| held(&lock(swarm).tally)).sum()
    }

    fn total_bytes(&self) -> [u64; 2] {
        self.swarms.iter().map(|swarm| lock(swarm).bytes()).fold([0; 2], |sum, one| [sum[0] + one[0], sum[1] + one[1]])
    }

    fn tally(&self) -> Tally {
        let mut tally = Tally::new();
        for mut swarm in self.swarms.iter().map(lock) {
            swarm.sample();
            tally.add(&swarm.tally);
        }
        tally
    }

    fn catch_up(&self) {
        self.swarms.iter().for_each(|swarm| lock(swarm).start_catching_up());
        while !self.swarms.iter().all(|swarm| lock(swarm).has_caught_up()) {
            thread::sleep(LOOK_INTERVAL);
        }
    }

    fn measure(&mut self) {
        self.swarms.iter().for_each(|swarm| lock(swarm).forget_ages());
        (self.since, self.bytes) = ((Instant::now(), ProcessTime::now()), self.total_bytes());
    }

    fn report(&self) -> Value {
        let (tally, bytes, seconds) = (self.tally(), self.total_bytes(), self.since.0.elapsed().as_secs_f64());
        let each = |total: u64| (total as f64 / seconds / tally.join.len().max(1) as f64) as u64;
        let last_joined = tally.last_joined.filter(|_| tally.join.len() == self.count as u64);
        json!({
            "connections": self.count,
            "connections_held": self.held(),
            "all_joined_seconds": last_joined.map(|last| round((last - self.began).as_secs_f64())),
            "join_ms": milliseconds(&tally.join),
            "update_age_ms": milliseconds(&tally.update_age),
            "shown_age_ms": milliseconds(&tally.shown_age),
            "input_echo_ms": milliseconds(&tally.input_echo),
            "bytes_down_per_conn_s": each(bytes[0] - self.bytes[0]),
            "bytes_up_per_conn_s": each(bytes[1] - self.bytes[1]),
            "updates_per_conn_s": (tally.updates as f64 / seconds / tally.timed.max(1) as f64) as u64,
            "bots_cpu_percent": round(100.0 * self.since.1.elapsed().as_secs_f64() / seconds),
            "endings": tally.endings,
        })
    }
}
