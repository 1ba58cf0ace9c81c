//! The same calls and datagrams give the same bytes.

use std::sync::Arc;

use repgraph::rayon::ThreadPoolBuilder;
use repgraph::{Dormancy, GroupId, SimdLevel};
use repgraph_sim::LinkConfig;

use super::*;

/// Enough that two threads each take several turns.
const PLAYERS: usize = 100;

/// For each tick and each connection, the datagrams of a busy world in which half the links are saturated.
fn play(threads: usize, simd: SimdLevel, loss: f64) -> Vec<Vec<Vec<u8>>> {
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let mut rig = Rig::with_config(schema(), |config| (config.thread_pool, config.simd) = (Some(pool), simd));
    let mut random = fastrand::Rng::with_seed(1);
    let place = |random: &mut fastrand::Rng| Vec3::new(random.f32() - 0.5, random.f32() - 0.5, 0.01) * 600.0;
    let spawn = |rig: &mut Rig, random: &mut fastrand::Rng| {
        let drone = drone(rig, place(random));
        rig.server.set_cull_distance(drone, random.choice([30.0, 150.0, 400.0]).unwrap()).unwrap();
        rig.server.set_dormancy(drone, if random.bool() { Dormancy::All } else { Dormancy::Awake }).unwrap();
        rig.server.set_frequency(drone, (random.u8(..4) == 0).then_some(10.0)).unwrap();
        drone
    };
    for peer in 0..PLAYERS {
        rig.connect(repgraph::Client::new(schema(), rig.client_config()).unwrap());
        rig.server.set_budget(rig.connection(peer), Some([4000, 64_000][peer % 2])).unwrap();
        rig.server.subscribe(rig.connection(peer), GroupId(peer as u64 % 10)).unwrap();
    }
    rig.settle();
    rig.set_links(LinkConfig::lossy(loss));
    let mut drones = Vec::from_iter((0..300).map(|_| spawn(&mut rig, &mut random)));
    let mut sent = Vec::new();
    for _ in 0..80 {
        for _ in 0..100 {
            let (at, other) = (random.usize(..drones.len()), drones[random.usize(..drones.len())]);
            let (actor, connection) = (drones[at], rig.connection(random.usize(..PLAYERS)));
            let result = match random.u8(..50) {
                0 | 1 => {
                    drones[at] = spawn(&mut rig, &mut random);
                    rig.server.despawn(actor)
                }
                2 => rig.server.attach(actor, other),
                3 => rig.server.possess(connection, actor),
                4 => rig.server.add_to_group(actor, GroupId(random.u64(..10))),
                5..=15 => rig.server.move_viewer(connection, place(&mut random), place(&mut random)),
                16..=25 => rig.server.set_position(actor, place(&mut random)),
                _ => rig.server.set(actor, Drone::NOISE, random.u64(..)),
            };
            assert!(matches!(result, Ok(()) | Err(repgraph::Error::Cycle)));
        }
        rig.tick();
        for peer in &mut rig.peers {
            peer.events.clear();
            sent.push(peer.last_sent.clone());
        }
    }
    assert!(rig.server.connection_stats(rig.connection(0)).unwrap().longest_wait > 5, "no link was saturated");
    sent
}

fn assert_same_bytes_everywhere(loss: f64) {
    let expected = play(1, SimdLevel::Auto, loss);
    for simd in [SimdLevel::Auto, SimdLevel::Portable, SimdLevel::Scalar] {
        for threads in [1, 2] {
            let differs = play(threads, simd, loss).iter().zip(&expected).position(|(one, other)| one != other);
            assert_eq!(differs.map(|at| (at / PLAYERS, at % PLAYERS)), None, "{threads} threads, {simd:?}");
        }
    }
}

#[test]
fn threads_and_simd_levels_do_not_change_the_bytes() {
    assert_same_bytes_everywhere(0.0);
}

#[test]
fn threads_and_simd_levels_do_not_change_the_bytes_under_loss() {
    assert_same_bytes_everywhere(0.3);
}
