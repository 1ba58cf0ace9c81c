//! Update frequency is a ceiling.

use super::*;

fn with_a_clock() -> (Rig, Actor) {
    let mut rig = one_player(64_000);
    let clock = rig.server.spawn(Clock { time: 0 }).unwrap();
    rig.run(30);
    (rig, clock)
}

/// Writes the time, ticks, and says whether the client has it.
fn arrives(rig: &mut Rig, clock: Actor, time: u32) -> bool {
    rig.server.set(clock, Clock::TIME, time).unwrap();
    rig.tick();
    rig.client(ME).get(rig.id(clock), Clock::TIME) == Some(time)
}

#[test]
fn a_change_after_a_quiet_spell_goes_at_once_and_the_next_ones_ten_times_a_second() {
    let (mut rig, clock) = with_a_clock();
    for time in 1..=90 {
        assert_eq!(arrives(&mut rig, clock, time), time % 3 == 1, "at {time}");
    }
}

#[test]
fn the_last_change_always_goes_out() {
    let (mut rig, clock) = with_a_clock();
    assert_eq!([1, 2].map(|time| arrives(&mut rig, clock, time)), [true, false]);
    rig.run(2);
    assert_eq!(rig.client(ME).get(rig.id(clock), Clock::TIME), Some(2));
}

#[test]
fn forcing_an_update_skips_one_wait() {
    let (mut rig, clock) = with_a_clock();
    assert_eq!([1, 2].map(|time| arrives(&mut rig, clock, time)), [true, false]);
    rig.server.force_update(clock).unwrap();
    assert_eq!([2, 3].map(|time| arrives(&mut rig, clock, time)), [true, false]);
}

#[test]
fn a_new_frequency_takes_effect_on_the_next_tick() {
    let (mut rig, clock) = with_a_clock();
    assert!(arrives(&mut rig, clock, 1));
    rig.server.set_frequency(clock, None).unwrap();
    assert!((2..10).all(|time| arrives(&mut rig, clock, time)));
    rig.server.set_frequency(clock, Some(1.0)).unwrap();
    assert_eq!((10..100).filter(|&time| arrives(&mut rig, clock, time)).count(), 3);
}

#[test]
fn a_lost_update_is_repaired_without_waiting_out_the_period() {
    let (mut rig, clock) = with_a_clock();
    rig.server.set_frequency(clock, Some(0.1)).unwrap();
    rig.run(300);
    rig.server.set(clock, Clock::TIME, 1).unwrap();
    rig.tick_and_lose_downlink();
    assert!(rig.tick_until(|rig| rig.client(ME).get(rig.id(clock), Clock::TIME) == Some(1)) < 30);
}

#[test]
fn priorities_scales_and_frequencies_must_be_positive() {
    let (mut rig, clock) = with_a_clock();
    for bad in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        let results = [
            rig.server.set_priority(clock, bad),
            rig.server.set_priority_scale(rig.connection(ME), clock, bad),
            rig.server.set_frequency(clock, Some(bad)),
        ];
        assert!(results.into_iter().all(|result| result.unwrap_err().to_string().contains("must be positive")));
    }
}
