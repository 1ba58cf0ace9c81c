//! Measures how far from their true paths a client draws actors that are updated ten times a second, with 5% loss.
//!
//! `cargo run --example smoothing`

use std::f64::consts::TAU;
use std::time::Duration;

use repgraph::{Replicate, Result, Schema, Vec2};
use repgraph_sim::{LinkConfig, Rig};

#[derive(Replicate)]
#[net(frequency = 10, always_relevant)]
struct Runner {
    #[net(position, precision = 0.01)]
    position: Vec2,
}

const LINK: LinkConfig =
    LinkConfig::lossy(0.05).with_delay(Duration::from_millis(50)).with_jitter(Duration::from_millis(20));
const SEEDS: u64 = 5;
const RUNNERS: usize = 20;
/// Two minutes at 30 Hz, after two seconds that are not counted.
const TICKS: usize = 3600;
const WARM_UP_TICKS: usize = 60;
const FRAMES_PER_TICK: u32 = 2;
/// Metres a second.
const SPEED: f64 = 6.0;

/// Where a runner is after so many seconds.
type Path = fn(f64) -> Vec2;

fn circle(time: f64) -> Vec2 {
    let radius = 5.0;
    Vec2::from_angle((time * SPEED / radius % TAU) as f32) * radius as f32
}

/// A right angle every second, with no slowing down.
fn zigzag(time: f64) -> Vec2 {
    let along_each_axis = SPEED / 2_f64.sqrt();
    Vec2::new((time * along_each_axis) as f32, ((time % 2.0 - 1.0).abs() * along_each_axis) as f32)
}

/// In centimetres, and in milliseconds behind the server.
#[derive(Default)]
struct Samples {
    errors: Vec<f64>,
    delays: Vec<f64>,
}

fn run(path: Path, seed: u64, samples: &mut Samples) -> Result<()> {
    let mut rig = Rig::new(Schema::builder().class::<Runner>().build()?);
    (rig.link, rig.seed) = (LINK, seed);
    let peer = rig.join();
    let tick_length = rig.tick_length.as_secs_f64();
    // Each is at another point of the path.
    let truth = |runner: usize, tick: f64| path(tick * tick_length + runner as f64 * 0.137);
    let mut runners = Vec::new();
    for count in 0..WARM_UP_TICKS + TICKS {
        let tick = rig.server.world().tick().0 as f64;
        // One a tick, so that their updates do not all share a datagram.
        if runners.len() < RUNNERS {
            runners.push(rig.server.spawn(Runner { position: Vec2::ZERO })?);
        }
        let writes = runners.iter().enumerate().map(|(runner, &actor)| (actor, truth(runner, tick)));
        rig.server.set_many(Runner::POSITION, writes)?;
        rig.tick_server();

        let start = rig.now;
        for frame in 0..FRAMES_PER_TICK {
            rig.now = start + rig.tick_length * frame / FRAMES_PER_TICK;
            rig.tick_clients();
            rig.peers[peer].client.advance_clock(rig.now.into());
            let (client, server_tick) = (rig.client(peer), tick + f64::from(frame) / f64::from(FRAMES_PER_TICK));
            for (runner, &actor) in runners.iter().enumerate().filter(|_| count >= WARM_UP_TICKS) {
                let id = rig.id(actor);
                let (drawn, at) = client.sample(id, Runner::POSITION).zip(client.render_tick(id)).expect("it is held");
                samples.errors.push(f64::from(drawn.distance(truth(runner, at))) * 100.0);
                samples.delays.push((server_tick - at) * tick_length * 1000.0);
            }
        }
        rig.now = start;
        rig.take_events(peer);
    }
    Ok(())
}

fn percentiles(mut values: Vec<f64>) -> [f64; 3] {
    values.sort_unstable_by(f64::total_cmp);
    [50, 99, 100].map(|percent| values[(values.len() - 1) * percent / 100])
}

fn main() -> Result<()> {
    println!("{SPEED} m/s, 10 Hz, 5% loss, 50 to 70 ms each way. The delay is behind the server, the trip included.");
    println!("path    median cm  p99 cm  worst cm  median delay ms  p99 delay ms");
    for (name, path) in [("circle", circle as Path), ("zigzag", zigzag)] {
        let mut samples = Samples::default();
        (1..=SEEDS).try_for_each(|seed| run(path, seed, &mut samples))?;
        let ([median, p99, worst], [delay, long_delay, _]) = (percentiles(samples.errors), percentiles(samples.delays));
        println!("{name:7} {median:9.1} {p99:7.1} {worst:9.1} {delay:16.0} {long_delay:13.0}");
    }
    Ok(())
}
