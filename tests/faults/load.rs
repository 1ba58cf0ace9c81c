//! Large payloads, and more to send than the budget allows.

use std::time::Duration;

use repgraph::{Actor, Client, ClientEvent, ServerEvent, Vec3};
use repgraph_sim::{LinkConfig, Rig};

use crate::fixture::{Parcel, Scenario, Unit, noise, schema};

const LIMIT: usize = 1 << 20;

/// Takes the parcels that a peer's client got, and those that the server got.
fn parcels(rig: &mut Rig, player: usize) -> [Vec<Vec<u8>>; 2] {
    let down = rig.take_events(player).into_iter().filter_map(|event| match event {
        ClientEvent::Message { payload, .. } => payload.get().map(|Parcel(bytes)| bytes),
        _ => None,
    });
    let up = rig.events.drain(..).filter_map(|event| match event {
        ServerEvent::Message { payload, .. } => payload.get().map(|Parcel(bytes)| bytes),
        _ => None,
    });
    [down.collect(), up.collect()]
}

/// How many ticks old a client's state of an actor is.
fn age(rig: &Rig, player: usize, actor: Actor) -> u64 {
    rig.server.world().tick().0 - 1 - rig.client(player).actor(rig.id(actor)).unwrap().tick().0
}

#[test]
fn payloads_of_every_awkward_size_arrive_once_and_whole_both_ways() {
    for budget in [Some(64_000), None] {
        let mut rig = Rig::with_config(schema(), |config| config.budget = budget);
        rig.link = LinkConfig::lossy(0.1).with_delay(Duration::from_millis(20));
        let mut config = rig.client_config();
        config.budget = budget;
        let player = rig.connect(Client::new(schema(), config).unwrap());
        rig.settle();
        // A piece is a datagram less some 10 to 20 bytes, so these ranges hold one piece ± 1 byte, and 255 to 257.
        let many_pieces = (252 * 1180..259 * 1190).step_by(1100);
        for size in [0, 1].into_iter().chain(1150..=1201).chain(many_pieces).chain([LIMIT - 1, LIMIT]) {
            rig.server.send(rig.connection(player), Parcel(noise(size))).unwrap();
            rig.peers[player].client.send(Parcel(noise(size))).unwrap();
            rig.settle();
            assert!(parcels(&mut rig, player) == [[noise(size)], [noise(size)]], "{size} bytes");
        }
        let down = rig.server.send(rig.connection(player), Parcel(noise(LIMIT + 1))).unwrap_err();
        let up = rig.peers[player].client.send(Parcel(noise(LIMIT + 1))).unwrap_err();
        assert!([down, up].iter().all(|error| error.to_string().contains("1048576")));
        rig.settle();
        assert!(rig.client(player).is_connected() && parcels(&mut rig, player).iter().all(Vec::is_empty));
    }
}

#[test]
fn an_actor_that_outgrows_a_ticks_budget_arrives_while_the_others_keep_updating() {
    for keeps_changing in [false, true] {
        let mut rig = Rig::with_config(schema(), |config| config.budget = Some(15_000));
        let (player, giant) = (rig.join(), rig.spawn_unit());
        let mut units: Vec<_> = (0..20).map(|_| rig.spawn_unit()).collect();
        rig.settle();
        rig.server.set(giant, Unit::CARGO, noise(3400)).unwrap();
        let mut step = 0;
        let ticks = rig.tick_until(|rig| {
            assert!(step == 0 || units.iter().all(|&unit| age(rig, player, unit) <= 1), "step {step}");
            step += 1;
            let movers = units.iter().chain(keeps_changing.then_some(&giant));
            rig.server.set_positions(movers.map(|&unit| (unit, Vec3::X * step as f32))).unwrap();
            rig.shown(player, giant).unwrap().cargo == noise(3400)
        });
        // At 500 bytes a tick, of which it is sure of half.
        assert!((3..=15).contains(&ticks), "{ticks} ticks");
        units.push(giant);
        rig.assert_converges(player, &units);
    }
}

#[test]
fn a_long_transfer_and_important_actors_do_not_starve_an_unimportant_one() {
    const RATE: u32 = 20_000;
    const HIGHEST: f32 = 5.0;
    let mut rig = Rig::with_config(schema(), |config| config.budget = None);
    let (player, mut random) = (rig.join(), fastrand::Rng::with_seed(1));
    let units: Vec<_> = (0..201).map(|_| rig.spawn_unit()).collect();
    units[1..].iter().for_each(|&unit| rig.server.set_priority(unit, HIGHEST).unwrap());
    let mut stir = |rig: &mut Rig| rig.server.set_many(Unit::X, units.iter().map(|&it| (it, random.u32(..)))).unwrap();
    rig.settle();
    stir(&mut rig);
    let ticks_a_pass = rig.bytes_in(player, 1) as f32 / (RATE as f32 / 30.0);
    assert!(ticks_a_pass > 1.0);

    let connection = rig.connection(player);
    rig.server.set_budget(connection, Some(RATE)).unwrap();
    rig.server.send(connection, Parcel(noise(1_000_000))).unwrap();
    let mut longest = [0; 2];
    let ticks = rig.tick_until(|rig| {
        for (place, &unit) in units.iter().enumerate() {
            longest[place.min(1)] = longest[place.min(1)].max(age(rig, player, unit));
        }
        stir(rig);
        rig.peers[player].events.retain(|event| matches!(event, ClientEvent::Message { .. }));
        !rig.peers[player].events.is_empty()
    });
    // Half of the budget carries it in 100 seconds, and frames take a little more.
    assert!(ticks < 110 * 30, "{ticks} ticks");
    let bounds = [HIGHEST, 1.0].map(|ratio| 1 + (2.0 * ratio * ticks_a_pass).ceil() as u64);
    assert!(longest[0] <= bounds[0] && longest[1] <= bounds[1], "waits of {longest:?}, against {bounds:?}");
    assert!(parcels(&mut rig, player)[0] == [noise(1_000_000)]);
    rig.assert_converges(player, &units);
}

#[test]
fn traffic_falls_to_keep_alives_though_one_pass_is_longer_than_the_ack_history() {
    for budget in [Some(64_000), None] {
        let mut rig = Rig::with_config(schema(), |config| (config.budget, config.datagram_size) = (budget, 256));
        rig.link = LinkConfig::lossy(0.05).with_delay(Duration::from_millis(100));
        let units: Vec<_> = (0..10_000).map(|x| rig.server.spawn(Unit { x, ..Unit::default() }).unwrap()).collect();
        let player = rig.join();
        rig.assert_converges(player, &units);
        // An ack speaks of 256 datagrams.
        assert!(rig.server.connection_stats(rig.connection(player)).unwrap().link.datagrams_sent > 256);
        rig.assert_idle(player);
    }
}
