//! The rules that both sides run. Prediction is exact because they run the same code.

use std::f32::consts::FRAC_1_SQRT_2;
use std::time::Duration;

use repgraph::Vec2;

use crate::protocol::Step;

/// The length of a frame, on both sides.
pub const TICK: Duration = Duration::from_nanos(1_000_000_000 / 30);
/// From the middle of the arena to a wall.
pub(crate) const HALF_WIDTH: f32 = 20.0;
pub(crate) const WEAPON_RANGE: f32 = 12.0;
/// Six metres a second.
const STRIDE: f32 = 0.2;

/// The component that says where an entity is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position(pub Vec2);

pub(crate) fn walk(from: Vec2, Step([x, y]): Step) -> Vec2 {
    let stride = if x != 0 && y != 0 { STRIDE * FRAC_1_SQRT_2 } else { STRIDE };
    place(from + Vec2::new(x.into(), y.into()) * stride)
}

/// Keeps a point inside the walls, and on the centimetres that the wire carries, so that both sides go on from the
/// same place.
pub(crate) fn place(point: Vec2) -> Vec2 {
    (point.clamp(Vec2::splat(-HALF_WIDTH), Vec2::splat(HALF_WIDTH)) * 100.0).round() / 100.0
}

pub(crate) fn anywhere(random: &mut fastrand::Rng) -> Vec2 {
    place((Vec2::new(random.f32(), random.f32()) * 2.0 - 1.0) * HALF_WIDTH)
}
