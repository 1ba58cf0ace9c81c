//! Late joins and reconnects.

use std::time::Duration;

use repgraph::{Client, ClientEvent, Dormancy, ServerEvent, Vec3};
use repgraph_sim::{LinkConfig, Rig};

use crate::fixture::{Marker, Order, Ping, Scenario, Seen, Unit, schema, with_unit};

#[test]
fn a_join_into_a_large_and_changing_world_is_paced_and_the_important_come_first() {
    const ACTORS: usize = 20_000;
    let mut rig = Rig::with_config(schema(), |config| config.budget = Some(32_000));
    rig.link = LinkConfig::lossy(0.05).with_delay(Duration::from_millis(40));
    let mut random = fastrand::Rng::with_seed(1);
    let mut crowd: Vec<_> = (0..ACTORS - 100).map(|_| rig.spawn_unit()).collect();
    let important: Vec<_> = (0..100).map(|_| rig.spawn_unit()).collect();
    important.iter().for_each(|&unit| rig.server.set_priority(unit, 100.0).unwrap());

    // The rig checks the budget on every tick.
    let player = rig.join();
    let mut held_by_then = None;
    rig.tick_until(|rig| {
        for _ in 0..5 {
            let place = random.usize(..crowd.len());
            rig.server.despawn(crowd[place]).unwrap();
            crowd[place] = rig.spawn_unit();
        }
        // Its spawn goes ahead of it in the stream, and no others do.
        rig.server.call(crowd[random.usize(..crowd.len())], Ping(0)).unwrap();
        if held_by_then.is_none() && important.iter().all(|&unit| rig.holds(player, unit)) {
            held_by_then = Some(rig.client(player).len());
        }
        let stats = rig.server.connection_stats(rig.connection(player)).unwrap();
        assert!(stats.channels.max(stats.slots) < ACTORS + ACTORS / 20, "{stats:?}");
        assert!(rig.server.backlog::<Ping>(rig.connection(player)).unwrap() < 1000);
        rig.client(player).len() > ACTORS - 100
    });
    assert!(held_by_then.is_some_and(|held| held < ACTORS / 10), "{held_by_then:?}");
    rig.assert_converges(player, &[crowd, important].concat());
    assert!(rig.client(player).is_caught_up());
}

#[test]
fn a_client_that_joins_between_a_slow_actors_change_and_its_send_does_not_take_it_from_the_first() {
    for dormancy in [Dormancy::Awake, Dormancy::All] {
        let (mut rig, first, unit) = with_unit(|class| (class.frequency, class.dormancy) = (Some(1.0), dormancy));
        rig.server.set(unit, Unit::X, 1).unwrap();
        rig.tick_until(|rig| rig.shown(first, unit).unwrap().x == 1);
        rig.server.set(unit, Unit::X, 2).unwrap();
        let second = rig.join();
        assert_eq!([first, second].map(|player| rig.shown(player, unit).unwrap().x), [1, 2]);
        rig.assert_converges(first, &[unit]);
        rig.assert_converges(second, &[unit]);
    }
}

#[test]
fn empty_default_and_dormant_actors_from_before_anyone_joined_all_appear() {
    for ticks_alone in [0, 1, 100] {
        let mut rig = Rig::new(schema());
        let actors @ [_, _, dormant] = [rig.server.spawn(Marker).unwrap(), rig.spawn_unit(), rig.spawn_unit()];
        rig.server.set_dormancy(dormant, Dormancy::All).unwrap();
        rig.run(ticks_alone);
        let player = rig.join();
        rig.assert_converges(player, &actors);
        assert_eq!(rig.seen(player), [Seen::Spawned; 3]);
    }
}

#[test]
fn an_old_connections_datagrams_are_ignored_during_and_after_the_new_handshake() {
    let mut rig = Rig::new(schema());
    // The delay leaves each datagram on its link for long enough to be copied.
    rig.link = LinkConfig::perfect().with_delay(Duration::from_millis(1));
    let (unit, old) = (rig.spawn_unit(), rig.connect(Client::new(schema(), rig.client_config()).unwrap()));
    let (id, mut down, mut up) = (rig.id(unit), Vec::new(), Vec::new());
    rig.server.set_owner(unit, rig.connection(old)).unwrap();
    for tick in 0..30 {
        if tick == 25 {
            rig.peers[old].client.disconnect("bye");
        } else if rig.client(old).is_connected() {
            rig.peers[old].client.call(id, Order(tick)).unwrap();
            rig.server.call(unit, Ping(tick)).unwrap();
            rig.server.set(unit, Unit::X, tick).unwrap();
        }
        rig.tick();
        down.extend(rig.peers[old].last_sent.clone());
        for datagram in rig.peers[old].up.take_in_flight() {
            rig.peers[old].up.inject(&datagram, rig.now);
            up.push(datagram);
        }
    }
    assert!(rig.orders().len() > 10);

    let new = rig.connect(Client::new(schema(), rig.client_config()).unwrap());
    assert_eq!(rig.connection(new).index(), rig.connection(old).index());
    rig.server.set_owner(unit, rig.connection(new)).unwrap();
    rig.server.write(unit, Unit { position: Vec3::X, ..Unit::default() }).unwrap();
    for _ in 0..40 {
        rig.release(new, &down);
        up.iter().for_each(|datagram| rig.peers[new].up.inject(datagram, rig.now));
        rig.tick();
    }
    assert!(rig.client(new).is_connected());
    rig.assert_converges(new, &[unit]);
    assert!(matches!(rig.events[..], [ServerEvent::Login { .. }]), "{:?}", rig.events);
    let events = rig.take_events(new);
    assert!(matches!(events[..], [ClientEvent::Connected, ClientEvent::Spawned(_)]), "{events:?}");
}
