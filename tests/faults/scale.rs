//! Sizes that the simulation does not reach: thousands of channels on one connection, and many connections at once.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use repgraph::rayon::ThreadPoolBuilder;
use repgraph::{Actor, Client, ConnectionId, Dormancy, Error, Routing, ServerEvent, SpaceId, Vec3, Viewer};
use repgraph_sim::{LinkConfig, Rig};

use crate::fixture::{Scenario, Unit, schema, schema_with};

fn place(random: &mut Rng, reach: i32) -> Vec3 {
    Vec3::new(random.i32(-reach..reach) as f32, random.i32(-reach..reach) as f32, 0.0)
}

/// The units within the default cull distance of a viewer in their space.
fn in_sight(rig: &Rig, units: &[Actor], viewers: &[Viewer]) -> Vec<Actor> {
    let world = rig.server.world();
    let sees = |viewer: &Viewer, unit| {
        world.space(unit) == Some(viewer.space())
            && viewer.position().unwrap().distance_squared(world.position(unit).unwrap()) <= 150.0 * 150.0
    };
    units.iter().copied().filter(|&unit| viewers.iter().any(|viewer| sees(viewer, unit))).collect()
}

/// Channels lie in blocks of 64, and blocks that are 64 apart share the bit that says whether to look at them.
#[test]
fn no_change_is_missed_among_thousands_of_channels_that_rest_move_and_sleep() {
    for (routing, budget) in [(Routing::Static, Some(40_000)), (Routing::DormancyDriven, None)] {
        let mut rig = Rig::with_config(schema_with(|class| class.routing = routing), |config| config.budget = budget);
        rig.link = LinkConfig::lossy(0.1).with_delay(Duration::from_millis(40));
        let (player, random) = (rig.join(), &mut Rng::with_seed(1));
        let spawn = |rig: &mut Rig, random: &mut Rng| {
            let unit = rig.server.spawn(Unit { position: place(random, 200), ..Unit::default() }).unwrap();
            rig.server.set_space(unit, SpaceId(random.u32(..2))).unwrap();
            unit
        };
        let mut units: Vec<_> = (0..10_000).map(|_| spawn(&mut rig, random)).collect();
        // Many writes are found by a scan of the blocks, and a few by look-ups.
        for writes in [3000, 1, 3000, 40] {
            let viewers = [0, 1, 1].map(|space| Viewer::at(place(random, 50)).facing(Vec3::X).in_space(SpaceId(space)));
            rig.server.set_viewers(rig.connection(player), &viewers).unwrap();
            rig.settle();
            assert!(rig.channels(player) > 64 * 64, "{} channels", rig.channels(player));
            for _ in 0..12 {
                let some: Vec<_> = (0..writes).map(|_| (units[random.usize(..units.len())], random.u32(..))).collect();
                rig.server.set_many(Unit::X, some).unwrap();
                for _ in 0..writes.min(40) {
                    let at = random.usize(..units.len());
                    match random.u8(..5) {
                        0 => rig.server.despawn(units[at]),
                        1 => rig.server.set_dormancy(units[at], Dormancy::All),
                        2 => rig.server.set_dormancy(units[at], Dormancy::Awake),
                        _ => rig.server.set_position(units[at], place(random, 200)),
                    }
                    .unwrap();
                    if !rig.server.contains(units[at]) {
                        units[at] = spawn(&mut rig, random);
                    }
                }
                rig.tick();
            }
            rig.assert_converges(player, &in_sight(&rig, &units, &viewers));
            rig.take_events(player);
        }
    }
}

/// A tick with many changes far away must still find the one change here, made to an actor that rested far away.
#[test]
fn an_actor_that_moved_far_from_where_it_rested_keeps_updating() {
    for (routing, dormancy) in [(Routing::Static, Dormancy::Awake), (Routing::DormancyDriven, Dormancy::All)] {
        let mut rig = Rig::new(schema_with(|class| (class.routing, class.dormancy) = (routing, dormancy)));
        let spawn = |rig: &mut Rig, x| rig.server.spawn(Unit { position: Vec3::X * x, ..Unit::default() }).unwrap();
        let (player, traveller) = (rig.join(), spawn(&mut rig, -3000.0));
        let distant: Vec<_> = (0..100).map(|_| spawn(&mut rig, 5000.0)).collect();
        distant.iter().for_each(|&unit| rig.server.set_dormancy(unit, Dormancy::Awake).unwrap());
        rig.settle();
        rig.server.set_position(traveller, Vec3::X).unwrap();
        rig.settle();
        rig.server.set_dormancy(traveller, Dormancy::Awake).unwrap();
        // Each newcomer takes a channel, so what the connection knows of its resting actors is often made anew.
        for x in 1..60 {
            spawn(&mut rig, 2.0);
            rig.server.set_many(Unit::X, distant.iter().chain([&traveller]).map(|&unit| (unit, x))).unwrap();
            rig.tick();
            assert_eq!(rig.shown(player, traveller).unwrap().x, x, "{routing:?}");
        }
    }
}

/// The server sorts its connections by where they look from, and fills the place of one that leaves with another.
/// Returns each client's datagrams, tick by tick.
fn come_and_go_on(threads: usize) -> Vec<Vec<Vec<u8>>> {
    const PLAYERS: usize = 100;
    let pool = Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let mut rig = Rig::with_config(schema(), |config| config.thread_pool = Some(pool));
    let random = &mut Rng::with_seed(1);
    let units: Vec<_> =
        (0..200).map(|_| rig.server.spawn(Unit { position: place(random, 600), ..Unit::default() }).unwrap()).collect();
    let connect = |rig: &mut Rig| rig.connect(Client::new(schema(), rig.client_config()).unwrap());
    let mut players: Vec<_> = (0..PLAYERS).map(|_| connect(&mut rig)).collect();
    let (mut eyes, mut sent) = ([Vec3::ZERO; PLAYERS], Vec::new());
    let mut gone: Vec<ConnectionId> = Vec::new();
    for tick in 0..100 {
        let seat = random.usize(..PLAYERS);
        let connection = rig.connection(players[seat]);
        if tick % 2 == 0 { rig.server.abort(connection, "lost") } else { rig.server.disconnect(connection, "kicked") }
            .unwrap();
        gone.push(connection);
        players[seat] = connect(&mut rig);
        for (at, (&player, eye)) in players.iter().zip(&mut eyes).enumerate() {
            if tick % 10 == 0 || at == seat {
                *eye = place(random, 600);
                rig.look_from(player, *eye);
            }
        }
        rig.server.set_many(Unit::X, units.iter().map(|&unit| (unit, random.u32(..1000)))).unwrap();
        rig.tick();
        sent.extend(players.iter().map(|&player| rig.peers[player].last_sent.clone()));
        for &stale in &gone {
            assert_eq!(rig.server.move_viewer(stale, Vec3::ZERO, Vec3::X), Err(Error::StaleConnection(stale)));
        }
    }
    rig.peers.iter_mut().enumerate().for_each(|(at, peer)| peer.is_stalled = !players.contains(&at));
    for (&player, eye) in players.iter().zip(eyes) {
        rig.assert_converges(player, &in_sight(&rig, &units, &[Viewer::at(eye)]));
    }
    let ended = rig.events.iter().filter(|event| matches!(event, ServerEvent::Disconnected { .. }));
    assert!(ended.map(ServerEvent::connection).eq(gone.iter().copied()));
    for stale in gone {
        assert_eq!(rig.server.handle_datagram(stale, &[0; 8], rig.time()), Err(Error::StaleConnection(stale)));
    }
    sent
}

#[test]
fn clients_that_come_go_and_roam_get_their_own_actors_and_the_same_bytes_on_any_threads() {
    assert!(come_and_go_on(1) == come_and_go_on(3));
}
