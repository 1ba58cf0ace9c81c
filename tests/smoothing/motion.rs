//! Starting, stopping, jumping, and carrying on through a loss.

use repgraph::{Client, Schema, Vec3};
use repgraph_sim::{LinkConfig, Rig};

use crate::{Drone, SPEED, Stage, ms};

/// A drone in flight, on a link that has been seen to lose something.
fn flying_after_a_loss(frequency: Option<f32>) -> Stage {
    fly_through_a_loss(Stage::new(LinkConfig::perfect().with_delay(ms(50)), frequency))
}

fn fly_through_a_loss(mut stage: Stage) -> Stage {
    stage.fly(30);
    stage.rig.peers[0].down.set_partitioned(true);
    stage.fly(3);
    stage.rig.peers[0].down.set_partitioned(false);
    stage.fly(90);
    stage
}

#[test]
fn a_straight_flight_at_ten_hertz_is_drawn_on_course_through_lost_updates() {
    let mut stage = flying_after_a_loss(Some(10.0));
    for _ in 0..5 {
        stage.rig.peers[0].down.set_partitioned(true);
        let mut frames = stage.fly(3);
        stage.rig.peers[0].down.set_partitioned(false);
        frames.extend(stage.fly(31));
        stage.assert_on_course(&frames);
    }
}

#[test]
fn an_actor_that_the_game_writes_on_every_third_tick_does_not_stutter() {
    let mut stage = Stage::new(LinkConfig::perfect(), None);
    let (busy, mut ticks) = (stage.rig.server.spawn(Drone::default()).unwrap(), 0);
    let frames = stage.film(Drone::POSITION, 120, |stage| {
        ticks += 1;
        stage.rig.server.set(busy, Drone::LAPS, ticks).unwrap();
        if ticks % 3 == 0 {
            (0..3).for_each(|_| stage.step());
        }
    });
    stage.assert_on_course(&frames[frames.len() / 2..]);
}

#[test]
fn in_an_outage_it_goes_only_so_far_and_then_returns_to_what_is_known() {
    let mut stage = flying_after_a_loss(None);
    let last = stage.x();
    stage.rig.peers[0].down.set_partitioned(true);
    let frames = stage.fly(60);
    let furthest = frames.iter().map(|frame| frame.value.x - last).fold(0.0, f32::max);
    // 0.2 s is six ticks.
    assert!((5.5 * SPEED..6.1 * SPEED).contains(&furthest), "{furthest}");
    assert!((frames.last().unwrap().value.x - last).abs() < 1e-4);
}

#[test]
fn with_extrapolation_off_it_stops_at_what_is_known() {
    let schema = Schema::builder().class::<Drone>().build().unwrap();
    let mut rig = Rig::new(schema.clone());
    let mut config = rig.client_config();
    config.max_extrapolation = ms(0);
    let player = rig.connect(Client::new(schema, config).unwrap());
    rig.tick_until(|rig| rig.client(player).is_connected());

    let mut stage = fly_through_a_loss(Stage::on(rig));
    let last = stage.x();
    stage.rig.peers[player].down.set_partitioned(true);
    let furthest = stage.fly(60).iter().map(|frame| frame.value.x).fold(0.0, f32::max);
    assert!((furthest - last).abs() < 1e-4, "{furthest} against {last}");
}

#[test]
fn an_actor_that_stops_does_not_overshoot() {
    let clean = |frequency| Stage::new(LinkConfig::perfect(), frequency);
    for mut stage in [clean(None), clean(Some(10.0)), flying_after_a_loss(None), flying_after_a_loss(Some(10.0))] {
        stage.fly(60);
        let frames = stage.rest(30);
        assert!(frames.iter().all(|frame| frame.value.x <= stage.x()));
        assert_eq!(frames.last().unwrap().value.x, stage.x());
    }
}

#[test]
fn an_actor_that_starts_after_a_rest_does_not_glide_from_long_ago() {
    for (rest, delay) in [8, 14, 25, 100, 607].into_iter().flat_map(|rest| [(rest, 0), (rest, 80)]) {
        let mut stage = Stage::new(LinkConfig::perfect().with_delay(ms(delay)), None);
        stage.fly(60);
        let (still, stopped) = (stage.x(), stage.next_tick() - 1.0);
        let mut frames = stage.rest(rest);
        let start = stage.next_tick() - 1.0;
        frames.extend(stage.fly(20));
        let (resting, flying) = frames.split_at(frames.partition_point(|frame| frame.tick <= start));
        assert!(resting.iter().all(|frame| frame.tick < stopped || frame.value.x == still), "after {rest} ticks");
        stage.assert_on_course(flying);
        assert!(stage.delay() < 1.6, "a rest is not a rate");
    }
}

#[test]
fn a_single_move_after_a_rest_is_not_carried_on() {
    let mut stage = flying_after_a_loss(None);
    stage.rest(90);
    stage.set(Drone::POSITION, Vec3::X * 100.0);
    let mut frames = stage.rest(1);
    stage.rig.peers[0].down.set_partitioned(true);
    frames.extend(stage.rest(20));
    assert_eq!(frames.iter().map(|frame| frame.value.x).fold(0.0, f32::max), 100.0);
}

#[test]
fn teleports_are_jumps_at_their_own_ticks_however_close_together() {
    let mut stage = flying_after_a_loss(None);
    let (first, mut frames) = (stage.next_tick(), Vec::new());
    for y in [50.0, 100.0] {
        stage.rig.server.teleport(stage.drone, [stage.x(), y, 0.0]).unwrap();
        frames.extend(stage.fly(1));
    }
    stage.rig.peers[0].down.set_partitioned(true);
    frames.extend(stage.fly(20));
    for frame in frames {
        let jumps = (frame.tick - first + 1.0).floor().clamp(0.0, 2.0);
        assert_eq!(frame.value.y, 50.0 * jumps as f32, "{frame:?}");
    }
}

#[test]
fn a_position_from_before_an_attachment_is_never_drawn_as_an_offset() {
    for teleports in [false, true] {
        let mut stage = Stage::new(LinkConfig::perfect(), None);
        let dock = Vec3::X * 100.0;
        let carrier = stage.rig.server.spawn(Drone { position: dock, ..Drone::default() }).unwrap();
        stage.fly(60);
        let left = stage.x();
        stage.rig.server.attach(stage.drone, carrier).unwrap();
        stage.set(Drone::POSITION, Vec3::Z);
        if teleports {
            stage.rig.server.teleport(stage.drone, Vec3::Z).unwrap();
        }
        let (arrival, frames) = (stage.next_tick(), stage.rest(10));
        for crate::Frame { tick, value } in frames {
            let flown = Vec3::X * (left + SPEED * (tick - arrival + 1.0).min(0.0) as f32);
            let share = if teleports { f64::from(tick >= arrival) } else { (tick - arrival + 1.0).clamp(0.0, 1.0) };
            assert!((dock + value).abs_diff_eq(flown.lerp(dock + Vec3::Z, share as f32), 0.01), "{value} at {tick}");
        }
    }
}
