//! Where the bits go.

use super::common::{LOSSY, is_clean, on_each_link};
use super::*;

fn assert_adds_up(cost: &Cost<u64>) {
    assert!(cost.parts.is_empty() || cost.parts.iter().map(|part| part.amount).sum::<u64>() == cost.amount);
    cost.parts.iter().for_each(assert_adds_up);
}

#[test]
fn the_parts_add_up_to_the_datagrams_to_the_bit() {
    on_each_link(&schema(), |rig| {
        rig.server.start_profiling(3, stopped_clock);
        connect(rig, 3);
        let sent = play(rig);
        let profile = rig.server.take_profile().unwrap();
        let bits = &profile.bits;
        assert!(profile.is_exact);
        assert_eq!(bits.amount, 8 * bytes_in(&sent));
        assert_adds_up(bits);
        assert_eq!(names(bits.part(&["classes"]).unwrap()), ["Soldier", "Lamp"]);
        assert_eq!(names(bits.part(&["calls"]).unwrap()), ["Explode", "Spark", "Terrain"]);
        assert!(amount(bits, &["classes", "Soldier", "Shield.charge"]) > 0);
        assert_eq!(bits.part(&["overhead", "resends"]).is_none(), is_clean(rig));
    });
}

#[test]
fn the_parts_add_up_across_threads() {
    let mut rig = crowd(70);
    rig.server.start_profiling(usize::MAX, stopped_clock);
    let sent = play(&mut rig);
    assert_eq!(rig.server.take_profile().unwrap().bits.amount, 8 * bytes_in(&sent));
}

#[test]
fn a_connection_that_is_profiled_apart_is_counted_to_the_bit_whatever_the_sample() {
    let profile_of = |per_tick, is_apart: bool| {
        let mut rig = crowd(70);
        let (stingy, other) = (rig.connection(0), rig.connection(69));
        rig.server.start_profiling(per_tick, stopped_clock);
        rig.server.profile_apart(&[other, stingy, other][..if is_apart { 3 } else { 0 }]);
        play(&mut rig);
        let profile = rig.server.take_profile().unwrap();
        for (connection, bits) in &profile.bits_apart {
            assert_adds_up(bits);
            assert_eq!(bits.amount, 8 * rig.server.connection_stats(*connection).unwrap().link.bytes_sent);
        }
        assert!(rig.server.take_profile().unwrap().bits_apart.iter().all(|(_, bits)| bits.amount == 0));
        profile
    };
    for per_tick in [0, 5] {
        let (with, without) = (profile_of(per_tick, true), profile_of(per_tick, false));
        assert_eq!((with.bits_apart.len(), without.bits_apart.len()), (2, 0));
        assert_eq!(with.bits, without.bits);
    }
}

#[test]
fn each_property_and_call_is_charged_its_own_bits() {
    let mut rig = Rig::new(schema());
    let (player, soldier) = (rig.join(), rig.server.spawn(Soldier::default()).unwrap());
    rig.settle();
    rig.server.start_profiling(1, stopped_clock);
    for step in 1..=10 {
        rig.server.set(soldier, Soldier::HEAT, step as f32).unwrap();
        rig.server.set(soldier, Soldier::ALERT, step % 2 == 1).unwrap();
        rig.tick();
    }
    rig.server.send(rig.connection(player), Terrain(vec![0; 5000])).unwrap();
    rig.settle();

    let bits = rig.server.take_profile().unwrap().bits;
    let soldier = bits.part(&["classes", "Soldier"]).unwrap();
    assert_eq!(names(soldier), ["Soldier.alert", "Soldier.heat", "framing"]);
    assert_eq!([amount(soldier, &["Soldier.alert"]), amount(soldier, &["Soldier.heat"])], [10, 320]);
    assert!((5000..5010).contains(&(amount(&bits, &["calls", "Terrain"]) / 8)));
}

#[test]
fn profiling_changes_no_byte() {
    let sent_with = |connections_per_tick: Option<usize>| {
        let mut rig = crowd(40);
        rig.set_links(LOSSY);
        connections_per_tick.inspect(|&count| rig.server.start_profiling(count, stopped_clock));
        play(&mut rig)
    };
    let unwatched = sent_with(None);
    assert!(sent_with(Some(40)) == unwatched && sent_with(Some(7)) == unwatched);
}

#[test]
fn a_sample_is_scaled_up_and_meets_every_connection() {
    let mut rig = crowd(40);
    let soldier = rig.server.spawn(Soldier::default()).unwrap();
    rig.settle();
    rig.server.start_profiling(5, stopped_clock);
    // Each connection is measured once in each round of 8 ticks.
    rig.tick_until(|rig| rig.server.world().tick().0.is_multiple_of(8));
    rig.server.take_profile();
    for step in 1..=16 {
        rig.server.set(soldier, Soldier::HEAT, step as f32).unwrap();
        rig.server.send(rig.connection(13), Terrain(vec![0; 1000])).unwrap();
        rig.tick();
    }
    let profile = rig.server.take_profile().unwrap();
    assert_eq!((profile.ticks, profile.is_exact), (16, false));
    assert_eq!(amount(&profile.bits, &["classes", "Soldier", "Soldier.heat"]), 40 * 16 * 32);
    assert!((1000..1010).contains(&(amount(&profile.bits, &["calls", "Terrain"]) / 8 / 16)));
}

#[test]
fn a_profile_is_taken_once_and_only_while_profiling_is_on() {
    let mut rig = crowd(1);
    rig.tick();
    assert_eq!(rig.server.take_profile(), None);
    rig.server.start_profiling(1, stopped_clock);
    rig.run(3);
    let [first, second] = [(); 2].map(|()| rig.server.take_profile().unwrap());
    assert!(first.ticks == 3 && first.bits.amount > 0);
    assert_eq!((second.ticks, second.bits.amount, second.time.parts.len()), (0, 0, 0));
    rig.server.stop_profiling();
    assert_eq!(rig.server.take_profile(), None);
}
