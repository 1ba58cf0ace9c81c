//! What spectators cost an authority, and what regions save a gateway. docs/gateways.md has the figures.
//!
//! `cargo bench --bench gateways -- [spectators] [regions]`. Each part runs on this one thread, and is timed apart.

mod cluster;

use std::time::Duration;

use repgraph::{Result, Viewer};
use repgraph_sim::scenes::drift::Scene;

use self::cluster::{Cluster, Spent};

const SPECTATORS: usize = 100_000;
const SPECTATORS_PER_GATEWAY: usize = 5_000;
/// Half of the spectators follow one of so many players, and the others stand about the world.
const STARS: usize = 100;
/// One period of the regions, in which the authority looks at every player once.
const TICKS: u32 = 120;
const WARM_UP_TICKS: u32 = 10;

fn main() -> Result<()> {
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);
    let large = Scene::named("large").expect("it is one of the scenes");
    if is_wanted("spectators") {
        spectators(large)?;
    }
    if is_wanted("regions") {
        regions(large)?;
    }
    Ok(())
}

fn per_tick(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3 / f64::from(TICKS)
}

fn spectators(scene: Scene) -> Result<()> {
    let with_players = || {
        let mut cluster = Cluster::new(scene)?;
        (0..2).try_for_each(|_| cluster.add_gateway(None).map(drop))?;
        let players = (0..scene.connections).map(|player| (player % 2, None));
        cluster.join(players.collect()).map(|()| cluster)
    };
    let (mut alone, mut watched, mut random) = (with_players()?, with_players()?, fastrand::Rng::with_seed(1));
    for _ in 0..SPECTATORS / SPECTATORS_PER_GATEWAY {
        let gateway = watched.add_gateway(None)?;
        let spectator = |number| match number % 2 {
            0 => (gateway, Some(Viewer::following(watched.mover(random.usize(..STARS))))),
            _ => (gateway, Some(Viewer::at([random.f32() * scene.side, random.f32() * scene.side, 0.0]))),
        };
        let spectators = (0..SPECTATORS_PER_GATEWAY).map(spectator).collect();
        watched.join(spectators)?;
    }
    for tick in 0..WARM_UP_TICKS + TICKS {
        for cluster in [&mut alone, &mut watched] {
            if tick == WARM_UP_TICKS {
                cluster.forget_costs();
            }
            cluster.tick()?;
        }
    }
    for (what, cluster) in [("players alone", &alone), ("with spectators", &watched)] {
        let (spent, stats) = (cluster.authority_spent(), cluster.authority().stats());
        println!(
            "the authority, {what:<16}{:>7.2} ms and {} kB in {} messages a tick, for {} connections on {} gateways",
            per_tick(spent.time),
            spent.bytes / u64::from(TICKS) / 1_000,
            spent.messages / u64::from(TICKS),
            stats.connections,
            cluster.authority().gateways().count(),
        );
    }
    println!("  {:.3} times", watched.authority_spent().time.div_duration_f64(alone.authority_spent().time));
    Ok(())
}

fn regions(large: Scene) -> Result<()> {
    let (actors, movers, side) = (10 * large.actors, 10 * large.movers, large.side * 10_f32.sqrt());
    let mut cluster = Cluster::new(Scene { connections: 0, actors, movers, side })?;
    let is_in_corner = |&mover: &usize| cluster.place(mover).iter().all(|&axis| axis < side / 20_f32.sqrt());
    let followed = (0..movers).filter(is_in_corner).take(10 * large.connections / 20);
    let viewers: Vec<_> = followed.map(|mover| Some(Viewer::following(cluster.mover(mover)))).collect();
    let gateways = [cluster.add_gateway(Some(false))?, cluster.add_gateway(Some(true))?];
    cluster.keep_clients = true;
    cluster
        .join(gateways.iter().flat_map(|&gateway| viewers.iter().map(move |&viewer| (gateway, viewer))).collect())?;
    (0..WARM_UP_TICKS).try_for_each(|_| cluster.tick())?;
    cluster.forget_costs();
    (0..TICKS).try_for_each(|_| cluster.tick())?;
    let [part, whole] = gateways.map(|gateway| cluster.gateway_spent(gateway));
    for (what, Spent { time, serving, bytes, .. }) in [("its regions", part), ("the whole world", whole)] {
        let (time, serving, kilobytes) = (per_tick(time), per_tick(serving), bytes / u64::from(TICKS) / 1_000);
        println!(
            "a gateway with {what:<16}{time:>7.2} ms a tick, {serving:.2} of it for {} viewers, and {kilobytes} kB",
            viewers.len()
        );
    }
    println!(
        "  {:.3} of the bytes, {:.3} of the time, and {:.3} of the time that is not for viewers",
        part.bytes as f64 / whole.bytes as f64,
        part.time.div_duration_f64(whole.time),
        (part.time - part.serving).div_duration_f64(whole.time - whole.serving),
    );
    Ok(())
}
