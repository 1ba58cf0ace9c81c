//! Finds who is near: cells with actors in columns sorted by cell, and the kernels that cull them.
//!
//! A layer holds one tier of cull distances, in cells of half the tier's radius. No layer has bounds: the moving one
//! wraps its cells round a flat array, and the static one keeps flat pages of cells wherever there are actors.

pub(crate) mod kernel;
pub(crate) mod moving;
pub(crate) mod paged;
pub(crate) mod patches;

/// The largest cull distance of the tier whose number is zero. Each tier above doubles it.
const BASE_RADIUS: f32 = 150.0;
const LOWEST_TIER: i8 = -4;
/// Beyond this, some 150,000 km, everything is in one cell.
const HIGHEST_TIER: i8 = 20;

/// Which axis points up. The grid's cells lie along the other two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum UpAxis {
    /// As in Unity, Godot and Bevy.
    Y,
    /// As in Unreal.
    #[default]
    Z,
}

pub(crate) fn tier_of(cull_distance: f32) -> i8 {
    (LOWEST_TIER..HIGHEST_TIER).find(|&tier| cull_distance <= radius_of(tier)).unwrap_or(HIGHEST_TIER)
}

pub(crate) fn radius_of(tier: i8) -> f32 {
    BASE_RADIUS / (1 << -LOWEST_TIER) as f32 * (1 << (tier - LOWEST_TIER)) as f32
}

/// Turns positions into cell coordinates.
#[derive(Clone, Copy)]
pub(crate) struct Cells {
    per_unit: f64,
    second_axis: usize,
}

impl Cells {
    pub(crate) fn new(tier: i8, up: UpAxis) -> Self {
        let per_unit = if tier == HIGHEST_TIER { 0.0 } else { 2.0 / f64::from(radius_of(tier)) };
        Self { per_unit, second_axis: if up == UpAxis::Z { 1 } else { 2 } }
    }

    /// Never decreases as the coordinate grows, and saturates. The offset makes the cast a floor.
    #[inline]
    fn line(&self, coordinate: f64) -> u32 {
        (coordinate * self.per_unit + 2_147_483_648.0) as u32
    }

    #[inline]
    pub(crate) fn of(&self, position: [f32; 3]) -> [u32; 2] {
        [position[0], position[self.second_axis]].map(|coordinate| self.line(coordinate.into()))
    }

    /// The lowest and the highest cell that a kernel could find anything in.
    #[inline]
    pub(crate) fn around(&self, eye: [f32; 3], reach: f32) -> ([u32; 2], [u32; 2]) {
        // The kernels round, and a square can underflow to zero or overflow to infinity.
        let reach = if reach > 1e19 { 1e300 } else { f64::from(reach) * 1.000_001 + 1e-18 };
        let centre = [eye[0], eye[self.second_axis]].map(f64::from);
        (centre.map(|at| self.line(at - reach)), centre.map(|at| self.line(at + reach)))
    }
}
