//! `demo --measure`: what the inspector costs the tick.
//!
//! One world is played on one thread. The cases take turns, so that whatever else changes falls on all alike. The two
//! with no page differ by far less than a busy machine does from second to second, so their turns are one tick each.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use repgraph::ServerConfig;
use repgraph_inspect::{Inspector, InspectorConfig};

use super::host::Host;
use super::stage::Scene;

/// For the clients to join, and to be sent their surroundings.
const WARMUP_TICKS: usize = 90;
/// After a page opens or closes, these are not timed.
const SETTLING_TICKS: usize = 3;
const TICKS_IN_TURN: usize = 30;
/// As the page does.
const FRAMES_A_SECOND: u32 = 15;

#[derive(Clone, Copy, PartialEq)]
enum Case {
    NoInspector,
    NoPage,
    PageOpen,
}

const CASES: [(Case, &str); 3] =
    [(Case::NoInspector, "no inspector"), (Case::NoPage, "no page open"), (Case::PageOpen, "a page open")];

#[derive(Default)]
struct Times {
    /// Of `Server::tick` and `Inspector::update` together.
    whole: Vec<Duration>,
    update: Vec<Duration>,
}

pub(super) fn run(scene: Scene, length: Duration) -> Result<()> {
    let mut config = ServerConfig::default();
    config.thread_pool = Some(Arc::new(rayon::ThreadPoolBuilder::new().num_threads(1).build()?));
    let mut host = Host::new(scene.stage()?, config)?;
    (0..WARMUP_TICKS).try_for_each(|_| host.frame(|server, now| server.tick(now)))?;

    let (mut times, mut answers, start) = (<[Times; 3]>::default(), 0, Instant::now());
    let mut random = fastrand::Rng::with_seed(0);
    loop {
        for _ in 0..TICKS_IN_TURN {
            // In a random order, so that no periodic work of the tick falls on one case.
            let first = random.usize(..2);
            for index in [first, 1 - first] {
                take_turn(&mut host, CASES[index].0, 0..1, &mut times[index])?;
            }
        }
        answers += take_turn(&mut host, Case::PageOpen, SETTLING_TICKS..SETTLING_TICKS + TICKS_IN_TURN, &mut times[2])?;
        (0..SETTLING_TICKS).try_for_each(|_| host.frame(|server, now| server.tick(now)))?;
        if start.elapsed() >= length {
            break;
        }
    }
    ensure!(answers > 0, "the page was never answered, so its cost was not measured");
    print(scene, &mut times, answers)
}

/// Plays ticks up to the end of `timed`. Gives how many requests were answered.
fn take_turn(host: &mut Host, case: Case, timed: Range<usize>, times: &mut Times) -> Result<usize> {
    let mut config = InspectorConfig::default();
    config.listen = (Ipv4Addr::LOCALHOST, 0).into();
    let mut inspector = (case != Case::NoInspector).then(|| Inspector::with_config(config)).transpose()?;
    let address = inspector.as_ref().map(Inspector::local_addr).filter(|_| case == Case::PageOpen);
    let picked = host.server().connections().next().context("no client has joined")?.to_string();
    let is_over = AtomicBool::new(false);

    std::thread::scope(|scope| {
        let (picked, is_over) = (&picked, &is_over);
        let page = address.map(|address| scope.spawn(move || play_page(address, picked, is_over)));
        let played = (0..timed.end).try_for_each(|tick| {
            host.frame(|server, now| {
                let start = Instant::now();
                server.tick(now);
                let ticked = Instant::now();
                if let Some(inspector) = &mut inspector {
                    inspector.update(server);
                }
                let end = Instant::now();
                if timed.contains(&tick) {
                    times.whole.push(end - start);
                    times.update.push(end - ticked);
                }
            })
        });
        is_over.store(true, Ordering::SeqCst);
        drop(inspector);
        host.server().stop_profiling();
        played?;
        page.map_or(Ok(0), |page| page.join().map_err(|_| anyhow!("the page's thread panicked"))?)
    })
}

/// Asks as a page does at its most costly: zoomed out over the whole world, with a connection picked.
fn play_page(address: SocketAddr, picked: &str, is_over: &AtomicBool) -> Result<usize> {
    let frame = format!("frame?left=-1000&bottom=-1000&right=21000&top=21000&cell=75&connection={picked}&actor=1");
    let mut answers = 0;
    for round in 0.. {
        let start = Instant::now();
        for path in (round % FRAMES_A_SECOND == 0).then_some("report").into_iter().chain([frame.as_str()]) {
            let outcome = get(address, path);
            if is_over.load(Ordering::SeqCst) {
                return Ok(answers);
            }
            outcome?;
            answers += 1;
        }
        std::thread::sleep((Duration::from_secs(1) / FRAMES_A_SECOND).saturating_sub(start.elapsed()));
    }
    Ok(answers)
}

fn get(address: SocketAddr, path: &str) -> Result<()> {
    let (mut socket, mut response) = (TcpStream::connect(address)?, String::new());
    socket.write_all(format!("GET /api/{path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").as_bytes())?;
    socket.read_to_string(&mut response)?;
    ensure!(response.starts_with("HTTP/1.1 200"), "the inspector refused {path}: {response}");
    Ok(())
}

fn print(scene: Scene, times: &mut [Times; 3], answers: usize) -> Result<()> {
    let mut out = std::io::stdout().lock();
    let ticks = times[0].whole.len();
    writeln!(out, "{}: {ticks} ticks of each case. The page was answered {answers} times.\n", scene.name())?;
    writeln!(out, "{:14}{:^42}{:^26}", "", "tick and update, ms", "update alone, µs")?;
    let [a, b, c, d, e, f] = ["median", "change", "mean", "change", "mean", "most"];
    writeln!(out, "{:14}{a:>12}{b:>9}{c:>12}{d:>9}{e:>14}{f:>12}", "")?;
    let mut base = None;
    for ((_, name), Times { whole, update }) in CASES.iter().zip(times) {
        whole.sort();
        let (median, mean) = (whole[ticks / 2].as_secs_f64() * 1e3, mean_seconds(whole) * 1e3);
        let (base_median, base_mean) = *base.get_or_insert((median, mean));
        let [median_change, mean_change] = [median / base_median, mean / base_mean].map(|ratio| (ratio - 1.0) * 100.0);
        let (usual, most) = (mean_seconds(update) * 1e6, update.iter().max().map_or(0.0, |it| it.as_secs_f64() * 1e6));
        writeln!(
            out,
            "{name:14}{median:12.3}{median_change:+8.1}%{mean:12.3}{mean_change:+8.1}%{usual:14.2}{most:12.2}"
        )?;
    }
    Ok(())
}

fn mean_seconds(times: &[Duration]) -> f64 {
    times.iter().sum::<Duration>().as_secs_f64() / times.len() as f64
}
