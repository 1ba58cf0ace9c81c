//! The cull-and-compact kernel, three ways. None fuses a multiply with an add, so all give the same answers.

use std::ops::Range;
use std::sync::LazyLock;

use fearless_simd::{Level, dispatch, prelude::*};
use wide::f32x8;

use crate::growth::reserve_for;
use crate::ids::Row;
use crate::prefetch::prefetch;

/// The widest vector, so that a load or a store at the end of a column stays inside it.
const PADDING: usize = 16;

/// Which version of the kernels runs. All give the same bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SimdLevel {
    /// The best instructions that this processor has, chosen at run time.
    #[default]
    Auto,
    /// What the build's target guarantees.
    Portable,
    /// One actor at a time.
    Scalar,
}

static DETECTED: LazyLock<Level> = LazyLock::new(Level::new);

impl SimdLevel {
    /// Runs code that is compiled for each instruction set, if it is all inlined. Even scalar code gains, from the
    /// shifts and bit counts that came with AVX2.
    #[inline(always)]
    pub(crate) fn run<R>(self, work: impl FnOnce() -> R) -> R {
        dispatch!(self.level(), _simd => work())
    }

    #[inline(always)]
    pub(crate) fn level(self) -> Level {
        if self == Self::Auto { *DETECTED } else { Level::baseline() }
    }

    /// The name of the instruction set that it comes to on this processor, such as `avx2`.
    pub fn instruction_set(self) -> String {
        let name = match self {
            Self::Auto => format!("{:?}", *DETECTED),
            Self::Portable => "portable".into(),
            Self::Scalar => "scalar".into(),
        };
        name.split('(').next().unwrap_or_default().to_lowercase()
    }
}

/// An actor as a layer holds it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) position: [f32; 3],
    pub(crate) cull_distance: f32,
    pub(crate) row: Row,
}

#[derive(Default)]
pub(crate) struct Columns {
    x: Vec<f32>,
    y: Vec<f32>,
    z: Vec<f32>,
    cull: Vec<f32>,
    pub(super) rows: Vec<Row>,
}

impl Columns {
    pub(crate) fn resize(&mut self, len: usize) {
        fn resize<T: Copy + Default>(column: &mut Vec<T>, len: usize) {
            reserve_for(column, len);
            column.resize(len, T::default());
        }
        for column in [&mut self.x, &mut self.y, &mut self.z, &mut self.cull] {
            resize(column, len + PADDING);
        }
        resize(&mut self.rows, len + PADDING);
    }

    #[inline]
    pub(crate) fn set(&mut self, at: usize, entry: Entry) {
        [self.x[at], self.y[at], self.z[at]] = entry.position;
        // A probe may multiply the distance by zero, which for infinity gives NaN.
        self.cull[at] = entry.cull_distance.min(f32::MAX);
        self.rows[at] = entry.row;
    }

    /// Fills the other columns of the first `len` rows, and returns their largest cull distance.
    #[inline]
    pub(crate) fn fill_in(&mut self, len: usize, entry_of: impl Fn(Row) -> Entry) -> f32 {
        let [x, y, z, cull] = [&mut self.x, &mut self.y, &mut self.z, &mut self.cull].map(|column| &mut column[..len]);
        // Distances are not negative, so their bits are in the same order, and are faster to compare.
        let mut largest = 0;
        for (at, &row) in self.rows[..len].iter().enumerate() {
            let entry = entry_of(row);
            let bits = entry.cull_distance.abs().to_bits().min(f32::MAX.to_bits());
            [x[at], y[at], z[at]] = entry.position;
            cull[at] = f32::from_bits(bits);
            largest = largest.max(bits);
        }
        f32::from_bits(largest)
    }

    /// The kernel's stores depend on its loads, so on its own it would wait for one line of cells at a time.
    #[inline]
    pub(crate) fn prefetch(&self, span: Range<usize>) {
        [&self.x, &self.y, &self.z, &self.cull].into_iter().for_each(|column| prefetch(&column[span.clone()], 64));
        prefetch(&self.rows[span], 64);
    }

    pub(crate) fn get(&self, at: usize) -> Entry {
        Entry { position: [self.x[at], self.y[at], self.z[at]], cull_distance: self.cull[at], row: self.rows[at] }
    }
}

/// Finds the actors within `cull distance × scale + grow` of the eye.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Probe {
    pub(crate) eye: [f32; 3],
    pub(crate) scale: f32,
    pub(crate) grow: f32,
}

/// The definition of distance, which every kernel follows to the bit.
#[inline]
pub(crate) fn distance_squared([x, y, z]: [f32; 3], eye: [f32; 3]) -> f32 {
    let (dx, dy, dz) = (x - eye[0], y - eye[1], z - eye[2]);
    dx * dx + dy * dy + dz * dz
}

impl Probe {
    #[inline]
    pub(crate) fn scaled(eye: [f32; 3], scale: f32) -> Self {
        Self { eye, scale, grow: 0.0 }
    }

    #[inline]
    pub(crate) fn reach(&self, cull_distance: f32) -> f32 {
        cull_distance * self.scale + self.grow
    }

    #[inline]
    pub(crate) fn finds(&self, entry: Entry) -> bool {
        let reach = self.reach(entry.cull_distance);
        distance_squared(entry.position, self.eye) <= reach * reach.abs()
    }
}

/// A list of rows with spare room behind it, for a kernel to store whole vectors into.
#[derive(Default)]
pub(crate) struct Hits {
    buffer: Vec<Row>,
    len: usize,
}

impl Hits {
    #[inline]
    pub(crate) fn rows(&self) -> &[Row] {
        &self.buffer[..self.len]
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.len = 0;
    }

    #[inline]
    pub(crate) fn push(&mut self, row: Row) {
        self.reserve(1);
        self.buffer[self.len] = row;
        self.len += 1;
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(Row) -> bool) {
        for at in 0..std::mem::take(&mut self.len) {
            self.buffer[self.len] = self.buffer[at];
            self.len += usize::from(keep(self.buffer[at]));
        }
    }

    #[inline]
    fn reserve(&mut self, more: usize) {
        if self.buffer.len() < self.len + more + PADDING {
            self.buffer.resize((self.len + more + PADDING).next_power_of_two(), Row::default());
        }
    }
}

/// Appends the rows in `spans` of the columns that the probe finds.
#[inline]
pub(crate) fn cull(level: SimdLevel, columns: &Columns, spans: &[Range<usize>], probe: Probe, hits: &mut Hits) {
    match level {
        SimdLevel::Auto => cull_at(*DETECTED, columns, spans, probe, hits),
        SimdLevel::Portable => spans.iter().for_each(|span| cull_portable(columns, span.clone(), probe, hits)),
        SimdLevel::Scalar => {
            let entries = spans.iter().cloned().flatten().map(|at| columns.get(at));
            entries.filter(|&entry| probe.finds(entry)).for_each(|entry| hits.push(entry.row));
        }
    }
}

fn cull_at(level: Level, columns: &Columns, spans: &[Range<usize>], probe: Probe, hits: &mut Hits) {
    hits.reserve(spans.iter().map(|span| span.len()).sum());
    let out = bytemuck::cast_slice_mut(&mut hits.buffer[hits.len..]);
    hits.len += dispatch!(level, simd => cull_vectors(simd, columns, spans, probe, out));
}

#[inline(always)]
fn cull_vectors<S: Simd>(simd: S, columns: &Columns, spans: &[Range<usize>], probe: Probe, out: &mut [u32]) -> usize {
    let (lanes, len) = (S::f32s::LEN, columns.rows.len());
    let (x, y, z, cull) = (&columns.x[..len], &columns.y[..len], &columns.z[..len], &columns.cull[..len]);
    let rows = Row::numbers(&columns.rows[..len]);
    let lane_numbers = S::u32s::from_fn(simd, |lane| lane as u32);
    let mut count = 0_u32;
    for span in spans {
        // In 32 bits, so that no sum needs a check for overflow.
        let mut next = span.start as u32;
        while next < span.end as u32 {
            let at = next as usize;
            let dx = S::f32s::from_slice(simd, &x[at..at + lanes]) - probe.eye[0];
            let dy = S::f32s::from_slice(simd, &y[at..at + lanes]) - probe.eye[1];
            let dz = S::f32s::from_slice(simd, &z[at..at + lanes]) - probe.eye[2];
            let reach = S::f32s::from_slice(simd, &cull[at..at + lanes]) * probe.scale + probe.grow;
            let near = (dx * dx + dy * dy + dz * dz).simd_le(reach * reach.abs());
            let keep = near & lane_numbers.simd_lt(span.end as u32 - next);
            let rows = S::u32s::from_slice(simd, &rows[at..at + lanes]);
            rows.compress(keep).store_slice(&mut out[count as usize..count as usize + lanes]);
            count += keep.to_bitmask().count_ones();
            next += lanes as u32;
        }
    }
    count as usize
}

fn cull_portable(columns: &Columns, span: Range<usize>, probe: Probe, hits: &mut Hits) {
    hits.reserve(span.len());
    for at in span.clone().step_by(8) {
        let load = |column: &[f32]| f32x8::from_array(column[at..].first_chunk().copied().unwrap_or_default());
        let (dx, dy, dz) =
            (load(&columns.x) - probe.eye[0], load(&columns.y) - probe.eye[1], load(&columns.z) - probe.eye[2]);
        let reach = load(&columns.cull) * probe.scale + probe.grow;
        let near = (dx * dx + dy * dy + dz * dz).simd_le(reach * reach.abs()).to_bitmask();
        for (lane, &row) in columns.rows[at..span.end.min(at + 8)].iter().enumerate() {
            hits.buffer[hits.len] = row;
            hits.len += (near >> lane & 1) as usize;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Every level that this processor can run.
    fn levels() -> Vec<Level> {
        let best = Level::new();
        let mut levels = vec![best];
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        levels.extend(
            [best.as_sse2().map(Level::Sse2), best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2)]
                .into_iter()
                .flatten(),
        );
        levels.push(Level::baseline());
        levels
    }

    /// Whole numbers often land exactly on the boundary, and fractions round.
    fn coordinate() -> impl Strategy<Value = f32> {
        prop_oneof![(-6..6).prop_map(|whole| whole as f32), -6.0..6.0_f32]
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(64))]

        #[test]
        fn every_level_agrees_with_scalar_at_every_tail_length(
            actors in prop::collection::vec(([coordinate(), coordinate(), coordinate()], coordinate()), 50),
            eye in [coordinate(), coordinate(), coordinate()],
            grow in prop_oneof![Just(0.0), coordinate()],
        ) {
            let mut columns = Columns::default();
            columns.resize(actors.len());
            for (at, &(position, cull)) in actors.iter().enumerate() {
                columns.set(at, Entry { position, cull_distance: cull.abs() * 2.0, row: Row::new(at as u32) });
            }
            let probe = Probe { eye, scale: 1.0, grow };
            for end in 3..=actors.len() {
                let (spans, mut expected, mut hits) = ([0..2, 3..end], Hits::default(), Hits::default());
                cull(SimdLevel::Scalar, &columns, &spans, probe, &mut expected);
                cull(SimdLevel::Portable, &columns, &spans, probe, &mut hits);
                prop_assert_eq!(hits.rows(), expected.rows());
                for level in levels() {
                    hits.clear();
                    cull_at(level, &columns, &spans, probe, &mut hits);
                    prop_assert_eq!(hits.rows(), expected.rows(), "{:?}", level);
                }
            }
        }
    }
}
