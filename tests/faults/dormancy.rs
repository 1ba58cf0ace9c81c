//! Sleepers against loss and lag.

use std::time::Duration;

use repgraph::RemoveReason::Destroyed;
use repgraph::{ActorId, Client, Dormancy, Map, Presence, Vec3};
use repgraph_sim::{LinkConfig, Rig};

use crate::fixture::{FAR, Ping, Scenario, Seen, Unit, schema_with, with_unit};

fn is_closing(rig: &Rig, player: usize, unit: repgraph::Actor) -> bool {
    let explained = rig.server.explain(rig.connection(player), unit).unwrap();
    explained.presence == Presence::Dormant && explained.wait.is_some()
}

#[test]
fn nobody_keeps_a_destroyed_sleeper_though_the_first_despawn_is_lost() {
    for (keep, is_on_map) in [(false, false), (true, false), (false, true)] {
        let schema = schema_with(|class| (class.dormancy, class.keep) = (Dormancy::All, keep));
        let mut map = Map::builder(&schema);
        map.add(ActorId(1), Unit::default()).unwrap();
        let mut rig = Rig::with_config(schema, |config| config.map = map.build().ok().filter(|_| is_on_map));
        let unit = rig.server.world().find(ActorId(1)).unwrap_or_else(|| rig.spawn_unit());
        let (near, wanderer) = (rig.join(), rig.join());
        rig.assert_converges(wanderer, &[unit]);
        rig.look_from(wanderer, FAR);
        rig.settle();
        rig.take_events(near);

        rig.server.despawn(unit).unwrap();
        rig.tick_and_lose_downlink();
        rig.look_from(wanderer, Vec3::ZERO);
        rig.tick_and_lose_downlink();
        rig.assert_converges(near, &[]);
        rig.assert_converges(wanderer, &[]);
        assert_eq!(rig.seen(near), [Seen::Removed(Destroyed)]);
    }
}

#[test]
fn a_thousand_rounds_of_sleep_flush_and_wake_mix_nothing_up() {
    const UNITS: u32 = 8;
    for manual_flush in [false, true] {
        let mut rig = Rig::new(schema_with(|class| (class.hold, class.manual_flush) = (Duration::ZERO, manual_flush)));
        let link = LinkConfig::lossy(0.2).with_delay(Duration::from_millis(40)).with_duplicates(0.1);
        rig.link = link.with_reordering(0.1, Duration::from_millis(100));
        let (player, mut random) = (rig.join(), fastrand::Rng::with_seed(1));
        // A value's remainder says whose it is.
        let units: Vec<_> = (0..UNITS).map(|x| rig.server.spawn(Unit { x, ..Unit::default() }).unwrap()).collect();
        let (mut while_closing, mut once_closed) = (0, 0);
        for step in 1..=3000 {
            for (&unit, own) in units.iter().zip(0..) {
                while_closing += u32::from(is_closing(&rig, player, unit));
                let is_shown_asleep = rig.client(player).actor(rig.id(unit)).is_some_and(|unit| unit.is_dormant());
                once_closed += u32::from(is_shown_asleep && !is_closing(&rig, player, unit));
                rig.server.set(unit, Unit::X, step * UNITS + own).unwrap();
                match (step + own) % 3 {
                    0 => rig.server.set_dormancy(unit, Dormancy::All),
                    1 => rig.server.flush(unit),
                    _ => rig.server.set_dormancy(unit, Dormancy::Awake),
                }
                .unwrap();
            }
            for _ in 0..random.u32(1..16) {
                rig.tick();
                assert!(rig.channels(player) <= UNITS as usize);
                for (&unit, own) in units.iter().zip(0..) {
                    assert!(rig.client(player).get(rig.id(unit), Unit::X).is_none_or(|x| x % UNITS == own));
                }
            }
        }
        assert!(while_closing > 1000 && once_closed > 1000, "{while_closing}, {once_closed}");
        units.iter().for_each(|&unit| rig.server.flush(unit).unwrap());
        rig.assert_converges(player, &units);
        assert_eq!(rig.seen(player), [Seen::Spawned; UNITS as usize]);
    }
}

#[test]
fn fifty_multicasts_run_though_each_is_made_while_a_close_is_in_flight() {
    for loss in [0.0, 0.2] {
        let (mut rig, player, unit) = with_unit(|class| (class.dormancy, class.hold) = (Dormancy::All, Duration::ZERO));
        rig.set_links(LinkConfig::lossy(loss).with_delay(Duration::from_millis(200)));
        for number in 0..50 {
            rig.server.set(unit, Unit::X, number + 1).unwrap();
            rig.tick();
            rig.tick_until(|rig| is_closing(rig, player, unit));
            rig.run(number as usize % 10);
            assert!(is_closing(&rig, player, unit));
            rig.server.call(unit, Ping(number)).unwrap();
            // Every other call has a tick to itself, with no write to reopen the channel.
            rig.run(number as usize % 2);
        }
        rig.assert_converges(player, &[unit]);
        assert_eq!(rig.seen(player), (0..50).map(Seen::Called).collect::<Vec<_>>());
        assert_eq!(rig.channels(player), 0);
    }
}

#[test]
fn ten_thousand_sleepers_cost_the_same_bytes_as_ten() {
    let bytes_with = |units: usize| {
        let mut rig = Rig::new(schema_with(|class| class.dormancy = Dormancy::All));
        // The acks of a client's own keep-alives would depend on when the join happened to end.
        let mut config = rig.client_config();
        (config.keep_alive, config.timeout) = (Duration::from_secs(100), Duration::from_secs(200));
        let player = rig.connect(Client::new(rig.server.world().schema().clone(), config).unwrap());
        rig.look_from(player, Vec3::ZERO);
        let units: Vec<_> = (0..units).map(|_| rig.spawn_unit()).collect();
        rig.assert_converges(player, &units);
        rig.tick_until(|rig| !rig.peers[player].last_sent.is_empty());
        rig.bytes_in(player, 1000)
    };
    assert_eq!(bytes_with(10_000), bytes_with(10));
}
