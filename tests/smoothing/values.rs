//! How each type of property gets from one state to the next.

use std::f32::consts::{PI, TAU};

use repgraph::{ActorId, Property, Quat, Value, Vec3};
use repgraph_sim::LinkConfig;

use crate::{Drone, Frame, Stage};

/// What is drawn as a property goes from one value to another. Each frame's `tick` is how far through that it is.
fn change<T: Value>(property: Property<Drone, T>, from: T, to: T) -> Vec<Frame<T>> {
    let mut stage = Stage::new(LinkConfig::perfect(), None);
    stage.set(property, from);
    stage.rest(60);
    stage.set(property, to);
    let start = stage.next_tick() - 1.0;
    let mut frames = stage.film(property, 5, |_| ());
    frames.iter_mut().for_each(|frame| frame.tick = (frame.tick - start).clamp(0.0, 1.0));
    assert!(frames.iter().any(|frame| (0.3..0.7).contains(&frame.tick)));
    frames
}

#[test]
fn floats_and_vectors_go_straight_and_finer_than_their_precision() {
    for Frame { tick, value } in change(Drone::HEAT, 10.0, 11.0) {
        assert!((value - 10.0 - tick as f32).abs() < 1e-4);
    }
    for Frame { tick, value } in change(Drone::FUEL, 1e12, 1e12 + 1.0) {
        assert!((value - 1e12 - tick).abs() < 1e-3);
    }
    let (from, to) = (Vec3::new(1.0, -2.0, 3.0), Vec3::new(-4.0, 5.0, 3.0));
    for Frame { tick, value } in change(Drone::POSITION, from, to) {
        assert!(value.distance(from.lerp(to, tick as f32)) < 1e-4);
    }
}

#[test]
fn an_infinite_float_is_stepped() {
    for Frame { tick, value } in change(Drone::FUEL, f64::INFINITY, 1.0) {
        assert_eq!(value, if tick < 1.0 { f64::INFINITY } else { 1.0 });
    }
}

#[test]
fn an_angle_turns_the_short_way_through_zero() {
    for (from, turn) in [(TAU - PI / 8.0, PI / 4.0), (PI / 8.0, -PI / 4.0)] {
        for Frame { tick, value } in change(Drone::YAW, from, from + turn) {
            assert!((value - from - turn * tick as f32).cos() > 0.99999 && (0.0..=TAU).contains(&value), "{value}");
        }
    }
}

#[test]
fn a_rotation_turns_the_short_way() {
    let axis = Vec3::new(1.0, 2.0, -3.0).normalize();
    for from in [0.0, 1.0, 2.5, 4.0, 5.5] {
        let turned = |by: f32| Quat::from_axis_angle(axis, from + by * 1.5);
        for Frame { tick, value } in change(Drone::TILT, turned(0.0), -turned(1.0)) {
            assert!(value.is_normalized() && value.dot(turned(tick as f32)).abs() > 0.99999, "from {from}, at {tick}");
        }
    }
}

#[test]
fn an_integer_changes_when_render_time_reaches_it() {
    for Frame { tick, value } in change(Drone::LAPS, 1, 100) {
        assert_eq!(value, if tick < 1.0 { 1 } else { 100 });
    }
}

#[test]
fn a_string_is_always_the_newest() {
    assert!(change(Drone::NAME, "old".into(), "new".into()).iter().all(|frame| frame.value == "new"));
}

#[test]
fn extrapolation_stays_in_the_declared_range() {
    let mut stage = Stage::new(LinkConfig::lossy(0.2), None);
    stage.fly(90);
    stage.rig.set_links(LinkConfig::perfect());
    stage
        .film(Drone::HEAT, 9, |stage| stage.rig.server.update(stage.drone, Drone::HEAT, |heat| *heat += 10.0).unwrap());
    stage.rig.peers[0].down.set_partitioned(true);
    assert_eq!(stage.film(Drone::HEAT, 20, |_| ()).iter().map(|frame| frame.value).fold(0.0, f32::max), 100.0);
}

#[test]
fn a_property_that_is_hidden_or_shown_does_not_glide_through_its_default() {
    let mut stage = Stage::new(LinkConfig::perfect(), None);
    stage.set(Drone::SIGNAL, 7.0);
    stage.fly(30);
    for (is_on, expected) in [(false, 0.0), (true, 7.0)] {
        stage.rig.server.set_switch(stage.drone, Drone::SIGNAL, is_on).unwrap();
        assert!(stage.film(Drone::SIGNAL, 10, Stage::step).iter().all(|frame| frame.value == expected));
    }
}

#[test]
fn an_actor_that_is_not_held_has_no_sample() {
    let stage = Stage::new(LinkConfig::perfect(), None);
    assert_eq!(stage.client().sample(ActorId(999), Drone::POSITION), None);
    assert_eq!(stage.client().render_tick(ActorId(999)), None);
}
