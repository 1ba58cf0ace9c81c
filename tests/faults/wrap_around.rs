//! Counters that wrap.

use repgraph::{Dormancy, Tick, Vec3};
use repgraph_sim::{LinkConfig, Rig};

use crate::fixture::{Order, Ping, Scenario, Seen, Unit, schema};

/// Just under the wraps of sequence numbers, ticks and stream offsets on the wire, and of 32 bits.
const FIRST_TICKS: [u64; 5] = [(1 << 15) - 20, (1 << 16) - 20, (1 << 24) - 20, (1 << 31) - 20, (1 << 32) - 20];

#[test]
fn a_change_after_a_long_rest_arrives_at_the_usual_delay() {
    for first_tick in [1, FIRST_TICKS[4]] {
        let mut rig = Rig::with_config(schema(), |config| config.first_tick = Tick(first_tick));
        let (player, busy) = (rig.join(), rig.spawn_unit());
        let rests = [32_768, 40_000, 65_536, 70_000].map(|rest| {
            let units @ [_, asleep, throttled] = [(); 3].map(|()| rig.spawn_unit());
            rig.server.set_dormancy(asleep, Dormancy::All).unwrap();
            rig.server.set_frequency(throttled, Some(2.0)).unwrap();
            (rest, units)
        });
        let mut first_update = Vec::new();
        for tick in 0..=70_000 {
            rig.server.set(busy, Unit::X, tick).unwrap();
            let due = rests.iter().filter(|(rest, _)| tick == *rest).flat_map(|(_, units)| *units);
            for unit in due.clone() {
                let changed =
                    Unit { position: Vec3::X, x: tick, friends: vec![rig.id(busy).into()], ..Unit::default() };
                rig.server.write(unit, changed).unwrap();
            }
            // An old datagram comes again whenever the low bits of its numbers could pass for new.
            if tick % (1 << 15) < 20 {
                rig.release(player, &first_update);
            }
            rig.tick();
            if tick == 10 {
                first_update = rig.peers[player].last_sent.clone();
            }
            due.for_each(|unit| assert_eq!(rig.shown(player, unit), rig.server.world().read(unit).ok(), "tick {tick}"));
            assert_eq!(rig.client(player).get(rig.id(busy), Unit::X), Some(tick));
            rig.take_events(player);
        }
    }
}

#[test]
fn state_and_calls_cross_each_wrap_on_a_lossy_link() {
    for first_tick in FIRST_TICKS {
        let mut rig = Rig::with_config(schema(), |config| config.first_tick = Tick(first_tick));
        let (player, unit) = (rig.join(), rig.spawn_unit());
        let id = rig.id(unit);
        rig.server.set_owner(unit, rig.connection(player)).unwrap();
        rig.settle();
        assert!(rig.server.world().tick().0 < first_tick + 20);
        rig.take_events(player);
        rig.set_links(LinkConfig::lossy(0.3).with_delay(rig.tick_length).with_duplicates(0.2));
        for number in 0..100 {
            rig.server.set(unit, Unit::X, number).unwrap();
            rig.server.call(unit, Ping(number)).unwrap();
            rig.peers[player].client.call(id, Order(number)).unwrap();
            rig.tick();
        }
        rig.assert_converges(player, &[unit]);
        assert_eq!(rig.seen(player), (0..100).map(Seen::Called).collect::<Vec<_>>());
        assert_eq!(rig.orders(), (0..100).collect::<Vec<_>>());
    }
}
