//! The weight of an actor to a viewer, by where it stands against the view direction.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use wide::f32x4;

use super::lanes::{GROUP, GROUPS, group, group_mut};
use crate::bits::ones;
use crate::error::{Error, Result};
use crate::replication::Frame;
use crate::replication::channels::{Block, LANES};
use crate::schema::descriptor::check_positive;
use crate::spatial::kernel::SimdLevel;
use crate::world::viewer::Viewer;

/// How fast a changed actor's score grows, as a factor on its priority. Distances are from the viewer.
///
/// The first row that matches counts, and otherwise the weight is 1. With several viewers the best counts.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PriorityWeights {
    /// The view target, and what it instigated. 4 by default.
    pub view_target: f32,
    /// Within 45° of the view direction and nearer than the distance. (80, 2) by default.
    pub in_view: (f32, f32),
    /// In front, beyond the distance. (32, 0.4) by default.
    pub far_ahead: (f32, f32),
    /// Behind, beyond the distance. (20, 0.2) by default.
    pub far_behind: (f32, f32),
    /// Behind, beyond the distance. (5, 0.4) by default.
    pub near_behind: (f32, f32),
}

impl Default for PriorityWeights {
    fn default() -> Self {
        Self {
            view_target: 4.0,
            in_view: (80.0, 2.0),
            far_ahead: (32.0, 0.4),
            far_behind: (20.0, 0.2),
            near_behind: (5.0, 0.4),
        }
    }
}

impl PriorityWeights {
    /// Each row as the square of its distance, and its weight.
    fn rows(&self) -> [(f32, f32); 4] {
        [self.in_view, self.far_ahead, self.far_behind, self.near_behind]
            .map(|(distance, weight)| (distance * distance, weight))
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.rows().iter().any(|row| row.0.is_nan()) {
            return Err(Error::invalid("a distance in the priority weights is NaN"));
        }
        self.rows()
            .iter()
            .map(|row| row.1)
            .chain([self.view_target])
            .try_for_each(|weight| check_positive("a priority weight", weight))
    }
}

/// The positions of a block's actors, by axis. NaN is no position, and fails every comparison, so its weight is 1.
pub(crate) type Positions = [[f32; LANES]; 3];

/// Raises each of the first `count` of `best` to that actor's weight for a viewer. A few more may be raised too.
#[inline(always)]
pub(crate) fn weigh<S: Simd>(
    (level, simd): (SimdLevel, S),
    weights: &PriorityWeights,
    viewer: &Viewer,
    at: &Positions,
    count: usize,
    best: &mut [f32; LANES],
) {
    match level {
        SimdLevel::Auto => weigh_vectors(simd, weights, viewer, at, count, best),
        SimdLevel::Portable => weigh_portable(weights, viewer, at, count, best),
        SimdLevel::Scalar => weigh_scalar(weights, viewer, at, count, best),
    }
}

#[inline(never)]
fn weigh_scalar(weights: &PriorityWeights, viewer: &Viewer, at: &Positions, count: usize, best: &mut [f32; LANES]) {
    let ([in_view, far_ahead, far_behind, near_behind], eye, forward) = (weights.rows(), viewer.eye, viewer.forward);
    for (lane, best) in best[..count].iter_mut().enumerate() {
        let (dx, dy, dz) = (at[0][lane] - eye[0], at[1][lane] - eye[1], at[2][lane] - eye[2]);
        let (squared, ahead) = (dx * dx + dy * dy + dz * dz, dx * forward[0] + dy * forward[1] + dz * forward[2]);
        *best = best.max(match () {
            _ if ahead > 0.0 && ahead * ahead >= squared * 0.5 && squared < in_view.0 => in_view.1,
            _ if ahead >= 0.0 && squared > far_ahead.0 => far_ahead.1,
            _ if ahead < 0.0 && squared > far_behind.0 => far_behind.1,
            _ if ahead < 0.0 && squared > near_behind.0 => near_behind.1,
            _ => 1.0,
        });
    }
}

#[inline(always)]
fn weigh_vectors<S: Simd>(
    simd: S,
    weights: &PriorityWeights,
    viewer: &Viewer,
    at: &Positions,
    count: usize,
    best: &mut [f32; LANES],
) {
    let ([in_view, far_ahead, far_behind, near_behind], eye, forward) = (weights.rows(), viewer.eye, viewer.forward);
    for index in 0..count.div_ceil(GROUP).min(GROUPS) {
        let dx = f32x8::load_array_ref(simd, group(&at[0], index)) - eye[0];
        let dy = f32x8::load_array_ref(simd, group(&at[1], index)) - eye[1];
        let dz = f32x8::load_array_ref(simd, group(&at[2], index)) - eye[2];
        let (squared, ahead) = (dx * dx + dy * dy + dz * dz, dx * forward[0] + dy * forward[1] + dz * forward[2]);
        let (behind, in_cone) = (ahead.simd_lt(0.0), ahead.simd_gt(0.0) & (ahead * ahead).simd_ge(squared * 0.5));
        let mut weight = f32x8::splat(simd, 1.0);
        for (applies, value) in [
            (behind & squared.simd_gt(near_behind.0), near_behind.1),
            (behind & squared.simd_gt(far_behind.0), far_behind.1),
            (ahead.simd_ge(0.0) & squared.simd_gt(far_ahead.0), far_ahead.1),
            (in_cone & squared.simd_lt(in_view.0), in_view.1),
        ] {
            weight = applies.select(f32x8::splat(simd, value), weight);
        }
        weight.max(f32x8::load_array_ref(simd, group(best, index))).store_array(group_mut(best, index));
    }
}

#[inline(never)]
fn weigh_portable(weights: &PriorityWeights, viewer: &Viewer, at: &Positions, count: usize, best: &mut [f32; LANES]) {
    let ([in_view, far_ahead, far_behind, near_behind], eye, forward) = (weights.rows(), viewer.eye, viewer.forward);
    let splat = f32x4::splat;
    for (group, best) in best.as_chunks_mut::<4>().0.iter_mut().enumerate().take(count.div_ceil(4)) {
        let offset = |axis: usize| f32x4::from_array(at[axis].as_chunks().0[group]) - eye[axis];
        let (dx, dy, dz) = (offset(0), offset(1), offset(2));
        let (squared, ahead) = (dx * dx + dy * dy + dz * dz, dx * forward[0] + dy * forward[1] + dz * forward[2]);
        let (behind, in_front) = (ahead.simd_lt(splat(0.0)), ahead.simd_ge(splat(0.0)));
        let in_cone = ahead.simd_gt(splat(0.0)) & (ahead * ahead).simd_ge(squared * 0.5);
        let mut weight = splat(1.0);
        weight = (behind & squared.simd_gt(splat(near_behind.0))).select(splat(near_behind.1), weight);
        weight = (behind & squared.simd_gt(splat(far_behind.0))).select(splat(far_behind.1), weight);
        weight = (in_front & squared.simd_gt(splat(far_ahead.0))).select(splat(far_ahead.1), weight);
        weight = (in_cone & squared.simd_lt(splat(in_view.0))).select(splat(in_view.1), weight);
        *best = weight.fast_max(f32x4::from_array(*best)).to_array();
    }
}

/// Gives each channel that is due its best weight, where they and the viewers are not all in one space. One space's
/// coordinates mean nothing in another, so only the viewers in an actor's own space count.
#[cold]
pub(super) fn weigh_by_space(frame: &Frame, block: &Block, at: &Positions, best: &mut [f32; LANES]) {
    let world = frame.world;
    let mut unweighed = block.due();
    for viewer in frame.view.viewers() {
        let mut weights = [0.0; LANES];
        weigh_portable(&frame.limits.weights, viewer, at, LANES, &mut weights);
        for lane in ones(block.due()).filter(|&lane| world.space_of(block.rows()[lane]) == viewer.space) {
            best[lane] = best[lane].max(weights[lane]);
            unweighed &= !(1 << lane);
        }
    }
    ones(unweighed).for_each(|lane| best[lane] = 1.0);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn weights_at(level: SimdLevel, viewer: &Viewer, positions: &[[f32; 3]]) -> Vec<f32> {
        let at = [0, 1, 2]
            .map(|axis| std::array::from_fn(|lane| positions.get(lane).map_or(0.0, |position| position[axis])));
        let mut best = [0.0; LANES];
        let weights = PriorityWeights::default();
        fearless_simd::dispatch!(level.level(), simd => weigh((level, simd), &weights, viewer, &at, positions.len(), &mut best));
        best[..positions.len()].to_vec()
    }

    #[test]
    fn each_row_of_the_table_gives_its_weight() {
        let viewer = Viewer::at([0.0; 3]).facing([2.0, 0.0, 0.0]);
        let cases = [
            ([79.0, 0.0, 0.0], 2.0),
            ([30.0, 29.0, 0.0], 2.0),
            ([81.0, 0.0, 0.0], 0.4),
            ([29.0, 30.0, 0.0], 0.4),
            ([10.0, 0.0, 20.0], 1.0),
            ([-21.0, 0.0, 0.0], 0.2),
            ([-6.0, 0.0, 0.0], 0.4),
            ([-4.0, 0.0, 0.0], 1.0),
            ([f32::NAN; 3], 1.0),
        ];
        assert_eq!(weights_at(SimdLevel::Auto, &viewer, &cases.map(|case| case.0)), cases.map(|case| case.1));
        assert_eq!(weights_at(SimdLevel::Auto, &Viewer::at([0.0; 3]), &cases.map(|case| case.0)), [1.0; 9]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]

        #[test]
        fn vectors_agree_with_scalar_at_every_length(
            positions in prop::collection::vec(prop::array::uniform3((-90..90).prop_map(|whole| whole as f32)), 0..=LANES),
            direction in prop::array::uniform3((-2..3).prop_map(|whole| whole as f32)),
        ) {
            let viewer = Viewer::at([1.0, 2.0, 0.0]).facing(direction);
            let expected = weights_at(SimdLevel::Scalar, &viewer, &positions);
            prop_assert_eq!(&weights_at(SimdLevel::Portable, &viewer, &positions), &expected);
            prop_assert_eq!(&weights_at(SimdLevel::Auto, &viewer, &positions), &expected);
        }
    }
}
