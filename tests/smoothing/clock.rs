//! The estimate of the server's clock, and the delay behind it.

use std::time::Duration;

use repgraph::Time;
use repgraph_sim::LinkConfig;

use crate::{Drone, FRAMES_PER_TICK, Stage, ms};

#[test]
fn the_clock_finds_any_tick_rate_through_jitter_and_loss() {
    for rate in [10, 30, 64, 128] {
        let mut stage = Stage::new(LinkConfig::lossy(0.05).with_delay(ms(50)).with_jitter(ms(10)), None);
        stage.rig.tick_length = Duration::from_secs(1) / rate;
        stage.fly(400);
        let (clock, length) = (stage.clock.unwrap(), stage.rig.tick_length.as_secs_f64());
        assert!((clock.tick_length.as_secs_f64() / length - 1.0).abs() < 0.01, "{rate} Hz: {clock:?}");
        // The last frame was three quarters of the way through a tick.
        let trip = (stage.next_tick() - 0.25 - clock.tick) * length;
        assert!((0.04..0.065 + length / 4.0).contains(&trip), "{rate} Hz: {trip} s behind");
    }
}

#[test]
fn the_clock_keeps_time_on_keep_alives_alone() {
    let mut stage = Stage::new(LinkConfig::perfect(), None);
    stage.rest(607);
    assert!((stage.next_tick() - 0.25 - stage.clock.unwrap().tick).abs() < 0.05);
}

#[test]
fn the_delay_grows_with_jitter_and_shrinks_when_that_ends() {
    let calm = LinkConfig::perfect().with_delay(ms(60));
    let mut stage = Stage::new(calm, None);
    stage.fly(150);
    let before = stage.delay();
    assert!((1.0..1.5).contains(&before), "{before}");

    stage.rig.set_links(calm.with_jitter(ms(60)));
    stage.fly(150);
    assert!(stage.delay() > before + 0.4 && stage.clock.unwrap().jitter > ms(15), "{:?}", stage.clock);

    stage.rig.set_links(calm);
    stage.fly(200);
    assert!((stage.delay() - before).abs() < 0.1);
}

#[test]
fn the_delay_follows_the_actors_update_rate() {
    let mut stage = Stage::new(LinkConfig::perfect(), None);
    for (frequency, period) in [(10.0, 3.0), (1.0, 30.0), (5.0, 6.0), (30.0, 1.0)] {
        stage.rig.server.set_frequency(stage.drone, Some(frequency)).unwrap();
        stage.fly(240);
        let frames = stage.fly(90);
        stage.assert_on_course(&frames);
        assert!((period..period + 0.5).contains(&stage.delay()), "{frequency} Hz: {}", stage.delay());
    }
}

#[test]
fn render_time_never_jumps_or_runs_backwards() {
    for seed in 0..4 {
        let (mut stage, mut random) = (Stage::new(LinkConfig::perfect(), None), fastrand::Rng::with_seed(seed));
        let mut frames = Vec::new();
        for _ in 0..30 {
            let link = LinkConfig::lossy(random.f64() * 0.3).with_delay(ms(random.u64(..300)));
            stage.rig.set_links(link.with_jitter(ms(random.u64(..80))));
            stage.rig.server.set_frequency(stage.drone, Some(random.u8(1..=30).into())).unwrap();
            frames.extend(if random.u8(..4) == 0 { stage.rest(60) } else { stage.fly(60) });
        }
        for pair in frames.windows(2) {
            let speed = (pair[1].tick - pair[0].tick) * f64::from(FRAMES_PER_TICK);
            assert!((0.0..2.6).contains(&speed), "seed {seed}: {pair:?}");
        }
    }
}

#[test]
fn a_time_that_goes_back_leaves_render_time_where_it_is() {
    let mut stage = Stage::new(LinkConfig::perfect(), None);
    let last = stage.fly(30).pop().unwrap();
    stage.rig.peers[0].client.advance_clock(Time::ZERO);
    assert_eq!(stage.client().render_tick(stage.rig.id(stage.drone)), Some(last.tick));
}

#[test]
fn a_hitch_on_the_client_does_not_upset_the_clock() {
    let mut stage = Stage::new(LinkConfig::perfect().with_delay(ms(50)), None);
    stage.fly(150);
    let before = stage.delay();
    stage.rig.peers[0].is_stalled = true;
    stage.fly(45);
    stage.rig.peers[0].is_stalled = false;
    let frames = stage.fly(20);
    stage.assert_on_course(&frames);
    assert!(stage.delay() < before + 1.5, "{}", stage.delay());
}

#[test]
fn render_time_waits_for_a_server_that_had_a_hitch() {
    let mut stage = Stage::new(LinkConfig::perfect(), None);
    stage.fly(150);
    stage.rig.now += ms(700);
    stage.fly(90);
    let frames = stage.fly(30);
    stage.assert_on_course(&frames);
    assert!(stage.clock.unwrap().tick_length.abs_diff(stage.rig.tick_length) < Duration::from_micros(100));
}

#[test]
fn a_client_that_never_advances_its_clock_samples_the_newest_state() {
    let mut stage = Stage::new(LinkConfig::perfect(), None);
    let other = stage.rig.join();
    stage.fly(10);
    assert_eq!(stage.rig.client(other).sample(stage.rig.id(stage.drone), Drone::POSITION).unwrap().x, stage.x());
}
