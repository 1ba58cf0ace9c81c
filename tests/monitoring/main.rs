//! Statistics, profiles and metrics, against the datagrams themselves and a clock that the test moves.

#[path = "../common/mod.rs"]
mod common;

mod bits;
mod metrics;
mod stats;
mod time;

use std::sync::Arc;
use std::time::Duration;

use repgraph::rayon::ThreadPoolBuilder;
use repgraph::{Actor, Call, Client, Cost, Dormancy, Replicate, Schema, Vec3, Viewer};
use repgraph_sim::Rig;

#[derive(Replicate, Default)]
#[net(linger = 0)]
struct Soldier {
    #[net(position, precision = 0.01)]
    position: Vec3,
    alert: bool,
    heat: f32,
    name: String,
    cargo: Vec<u32>,
    #[net(component)]
    shield: Option<Shield>,
}

#[derive(Replicate, Default)]
struct Shield {
    charge: u8,
}

#[derive(Replicate, Default)]
struct Lamp {
    lit: bool,
}

#[derive(Call)]
#[net(multicast, after_state)]
struct Explode(u32);

#[derive(Call)]
#[net(multicast, unreliable)]
struct Spark(u32);

#[derive(Call)]
#[net(message, stream = "terrain")]
struct Terrain(Vec<u8>);

#[derive(Call)]
#[net(message)]
struct Chat(String);

fn schema() -> Schema {
    let classes = Schema::builder().class::<Soldier>().class::<Lamp>();
    classes.call::<Explode>().call::<Spark>().call::<Terrain>().call::<Chat>().build().unwrap()
}

fn stopped_clock() -> Duration {
    Duration::ZERO
}

/// A rig with two threads, and this many clients that have yet to shake hands.
fn crowd(players: usize) -> Rig {
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(2).build().unwrap());
    let mut rig = Rig::with_config(schema(), |config| config.thread_pool = Some(pool));
    connect(&mut rig, players);
    rig
}

fn connect(rig: &mut Rig, players: usize) {
    for _ in 0..players {
        let peer = rig.connect(Client::new(schema(), rig.client_config()).unwrap());
        rig.server.set_viewers(rig.connection(peer), &[Viewer::at(Vec3::ZERO)]).unwrap();
    }
}

/// Ticks, and returns what the server sent.
fn tick(rig: &mut Rig) -> Vec<Vec<u8>> {
    rig.tick();
    rig.peers.iter().flat_map(|peer| peer.last_sent.clone()).collect()
}

/// Plays with every kind of bunch until all is acked, and returns every datagram that the server sent.
fn play(rig: &mut Rig) -> Vec<Vec<u8>> {
    let mut sent = Vec::new();
    while rig.server.connections().count() < rig.peers.len() {
        sent.extend(tick(rig));
    }
    rig.server.set_budget(rig.connection(0), Some(8000)).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut soldiers: Vec<Actor> = (0..20).map(|_| rig.server.spawn(Soldier::default()).unwrap()).collect();
    rig.server.spawn(Lamp::default()).unwrap();
    for _ in 0..60 {
        for _ in 0..12 {
            let (at, connection) = (random.usize(..soldiers.len()), rig.connection(random.usize(..rig.peers.len())));
            let (server, soldier) = (&mut rig.server, soldiers[at]);
            let result = match random.u8(..40) {
                0 => {
                    soldiers[at] = server.spawn(Soldier::default()).unwrap();
                    server.despawn(soldier)
                }
                1 => server.call(soldier, Explode(random.u32(..))),
                2 | 3 => server.call(soldier, Spark(random.u32(..))),
                4 => server.send(connection, Terrain(vec![7; random.usize(..1500)])),
                5 => server.set(soldier, Soldier::NAME, "x".repeat(random.usize(..40))),
                6 => server.set(soldier, Soldier::CARGO, vec![random.u32(..); random.choice([1, 5, 400]).unwrap()]),
                7 => server.write(soldier, Shield { charge: random.u8(..) }),
                8 => server.possess(connection, soldier),
                9 => server.set_dormancy(soldier, if random.bool() { Dormancy::All } else { Dormancy::Awake }),
                _ => server.set_position(soldier, Vec3::new(random.f32() * 170.0, random.f32(), 0.0)),
            };
            result.unwrap();
        }
        sent.extend(tick(rig));
    }
    let is_settled = |rig: &Rig| rig.server.connections().all(|id| rig.server.connection_stats(id).unwrap().is_settled);
    while !is_settled(rig) {
        sent.extend(tick(rig));
        assert!(rig.now < Duration::from_secs(600), "it does not settle");
    }
    sent
}

fn bytes_in(datagrams: &[Vec<u8>]) -> u64 {
    datagrams.iter().map(|datagram| datagram.len() as u64).sum()
}

#[track_caller]
fn amount<T: Copy + std::fmt::Debug>(cost: &Cost<T>, path: &[&str]) -> T {
    cost.part(path).unwrap_or_else(|| panic!("no {path:?} in {cost:#?}")).amount
}

fn names<T>(cost: &Cost<T>) -> Vec<&str> {
    cost.parts.iter().map(|part| &*part.name).collect()
}
