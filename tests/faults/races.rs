//! Spawns, changes, calls and destroys against loss and delay.

use repgraph::RemoveReason::Destroyed;
use repgraph::{Dormancy, Error, Vec3};
use repgraph_sim::Rig;

use crate::fixture::{Order, Ping, Puff, Scenario, Seen, Unit, schema_with, with_unit};

const MODES: [Dormancy; 2] = [Dormancy::Awake, Dormancy::All];

#[test]
fn a_short_life_shows_as_nothing_or_as_a_spawn_and_a_despawn() {
    let whole_life = [Seen::Spawned, Seen::Removed(Destroyed)];
    // How many ticks it lives, and how many ticks after its destroy its spawn arrives, if ever.
    let cases = [(0, None), (1, None), (2, None), (1, Some(0)), (2, Some(0)), (1, Some(1)), (1, Some(5))];
    for (dormancy, (life, delay)) in MODES.into_iter().flat_map(|mode| cases.map(|case| (mode, case))) {
        let mut rig = Rig::new(schema_with(|class| class.dormancy = dormancy));
        let (player, unit) = (rig.join(), rig.spawn_unit());
        let spawn: Vec<_> = (0..life).flat_map(|_| rig.tick_and_hold(player)).collect();
        rig.server.despawn(unit).unwrap();
        if let Some(ticks) = delay {
            rig.run(ticks);
            rig.release(player, &spawn);
        }
        rig.assert_converges(player, &[]);
        assert_eq!(rig.seen(player), if delay == Some(0) { &whole_life[..] } else { &[] }, "{life}, {delay:?}");
        assert_eq!(rig.channels(player), 0);
    }
}

#[test]
fn calls_in_the_tick_of_a_destroy_run_in_order_before_it_though_datagrams_are_lost() {
    let ending = [Seen::Called(1), Seen::Called(2), Seen::Called(3), Seen::Removed(Destroyed)];
    for (dormancy, losses) in MODES.into_iter().flat_map(|mode| [0, 1, 5].map(|losses| (mode, losses))) {
        for is_newborn in [false, true] {
            let mut rig = Rig::new(schema_with(|class| class.dormancy = dormancy));
            let (player, unit) = (rig.join(), rig.spawn_unit());
            if !is_newborn {
                rig.settle();
            }
            (1..=3).for_each(|number| rig.server.call(unit, Ping(number)).unwrap());
            rig.server.despawn(unit).unwrap();
            (0..losses).for_each(|_| rig.tick_and_lose_downlink());
            rig.settle();
            assert_eq!(rig.seen(player), [&[Seen::Spawned][..], &ending].concat());
        }
    }
}

#[test]
fn a_lost_change_is_not_forgotten_when_a_later_one_is_acked() {
    for dormancy in MODES {
        let (mut rig, player, unit) = with_unit(|class| class.dormancy = dormancy);
        let other = rig.spawn_unit();
        rig.settle();
        // The later change is to the same actor, and then to another.
        for (value, later) in [(1, unit), (2, other)] {
            rig.server.set(unit, Unit::X, value).unwrap();
            rig.tick_and_lose_downlink();
            rig.server.set(later, Unit::Y, value).unwrap();
            rig.tick();
            assert_eq!(rig.shown(player, later), rig.server.world().read(later).ok());
            rig.assert_converges(player, &[unit, other]);
        }
    }
}

#[test]
fn a_value_that_returns_to_the_acked_one_is_sent_though_the_ack_between_was_lost() {
    let (mut rig, player, unit) = with_unit(|_| ());
    rig.peers[player].up.set_partitioned(true);
    for value in [1, 0] {
        rig.server.set(unit, Unit::X, value).unwrap();
        rig.tick();
        assert_eq!(rig.shown(player, unit).unwrap().x, value);
    }
}

#[test]
fn the_last_position_of_an_actor_that_stops_survives_its_loss() {
    for (dormancy, frequency) in MODES.into_iter().flat_map(|mode| [(mode, None), (mode, Some(5.0))]) {
        for losses in [1, 8, 50] {
            let (mut rig, player, unit) = with_unit(|class| class.frequency = frequency);
            for step in 1..10 {
                rig.server.set_position(unit, Vec3::X * step as f32).unwrap();
                rig.tick();
            }
            rig.server.set_position(unit, Vec3::X * 10.0).unwrap();
            rig.server.set_dormancy(unit, dormancy).unwrap();
            (0..losses).for_each(|_| rig.tick_and_lose_downlink());
            rig.assert_converges(player, &[unit]);
            rig.assert_idle(player);
        }
    }
}

#[test]
fn what_was_held_back_for_a_dead_actor_does_not_touch_the_heir_of_its_slot_and_channel() {
    let (mut rig, player, dead) = with_unit(|_| ());
    let (connection, dead_id) = (rig.connection(player), rig.id(dead));
    rig.server.set_owner(dead, connection).unwrap();
    rig.settle();
    rig.server.set(dead, Unit::X, 7).unwrap();
    rig.server.call(dead, Puff(1)).unwrap();
    rig.server.call(dead, Ping(2)).unwrap();
    let down = rig.tick_and_hold(player);
    let (time, client) = (rig.time(), &mut rig.peers[player].client);
    client.call(dead_id, Order(3)).unwrap();
    let up = client.poll_datagram(time).unwrap().to_vec();
    rig.server.despawn(dead).unwrap();
    rig.settle();
    rig.run(2);

    // Its channel was the only one, and the lowest free one is taken.
    let heir = rig.spawn_unit();
    assert_eq!((heir.index(), rig.channels(player)), (dead.index(), 0));
    rig.server.set_owner(heir, connection).unwrap();
    rig.settle();
    assert_eq!(rig.seen(player), [Seen::Called(2), Seen::Removed(Destroyed), Seen::Spawned]);
    rig.release(player, &down);
    rig.peers[player].up.inject(&up, rig.now);
    rig.assert_converges(player, &[heir]);
    assert_eq!((rig.seen(player), rig.orders(), rig.shown(player, heir)), (vec![], vec![], Some(Unit::default())));
    assert_eq!(rig.server.set(dead, Unit::X, 8), Err(Error::StaleActor(dead)));
    assert_eq!(rig.server.call(dead, Ping(4)), Err(Error::StaleActor(dead)));
    assert_eq!(rig.server.despawn(dead), Err(Error::StaleActor(dead)));
}

#[test]
fn an_heir_with_the_same_id_gets_none_of_the_dead_actors_state_or_calls() {
    for (dormancy, gap) in MODES.into_iter().flat_map(|mode| [0, 1, 3].map(|gap| (mode, gap))) {
        let (mut rig, player, dead) = with_unit(|class| class.dormancy = dormancy);
        let id = rig.id(dead);
        rig.server.set(dead, Unit::X, 7).unwrap();
        rig.server.call(dead, Ping(1)).unwrap();
        let mut held = rig.tick_and_hold(player);
        rig.server.despawn(dead).unwrap();
        (0..gap).for_each(|_| held.extend(rig.tick_and_hold(player)));
        let heir = rig.server.spawn_with_id(id, Unit::default()).unwrap();
        rig.tick();
        rig.release(player, &held);
        rig.assert_converges(player, &[heir]);
        assert_eq!(rig.seen(player), [Seen::Called(1), Seen::Removed(Destroyed), Seen::Spawned], "{dormancy:?}, {gap}");
    }
}
