//! The layer of actors that move: sorted by cell anew each tick.

use std::array::from_fn;
use std::ops::Range;

use smallvec::SmallVec;

use super::Cells;
use super::kernel::{Columns, Entry, Hits, Probe, SimdLevel, cull};
use crate::ids::Row;

/// So few are one or two vectors, and faster to test than to look up.
const MAX_UNSORTED: usize = 32;

/// Lines of cells are wound round one flat array, with about a cell for each actor. Far cells share a bucket, which
/// costs a few lanes and no correctness, and the layer needs no bounds.
pub(crate) struct MovingLayer {
    cells: Cells,
    members: Vec<Row>,
    /// Odd, so that a column of cells also goes round the whole array.
    stride: usize,
    /// For each bucket, where its actors start in the columns. Two more than the buckets, which are a power of two.
    starts: Vec<u32>,
    /// By member.
    buckets: Vec<u32>,
    columns: Columns,
    max_cull_distance: f32,
    /// `None` if the actors are too far apart for any one viewer to see them all.
    bounds: Option<Bounds>,
}

/// The box around a layer's actors, and their shortest cull distance.
#[derive(Clone, Copy)]
struct Bounds {
    low: [f32; 3],
    high: [f32; 3],
    cull_distance: f32,
}

impl Bounds {
    /// Gives up as soon as the box is too large, which in a wide world is after a few actors.
    fn of(mut entries: impl Iterator<Item = Entry>) -> Option<Self> {
        let empty = Self { low: [f32::INFINITY; 3], high: [f32::NEG_INFINITY; 3], cull_distance: f32::INFINITY };
        entries.try_fold(empty, |Self { low, high, cull_distance }, entry| {
            let low = from_fn(|axis| low[axis].min(entry.position[axis]));
            let high = from_fn(|axis| high[axis].max(entry.position[axis]));
            let bounds = Self { low, high, cull_distance: cull_distance.min(entry.cull_distance) };
            (0..3).all(|axis| high[axis] - low[axis] <= 2.0 * bounds.cull_distance).then_some(bounds)
        })
    }
}

impl MovingLayer {
    pub(crate) fn new(cells: Cells) -> Self {
        let (members, buckets, columns) = Default::default();
        Self { cells, members, stride: 1, starts: vec![0; 3], buckets, columns, max_cull_distance: 0.0, bounds: None }
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    /// Returns the index to remove it by. The actor is found from the next sort on.
    pub(crate) fn insert(&mut self, row: Row) -> u32 {
        self.members.push(row);
        self.members.len() as u32 - 1
    }

    /// Returns the member that has this index now.
    pub(crate) fn swap_remove(&mut self, index: u32) -> Option<Row> {
        self.members.swap_remove(index as usize);
        self.members.get(index as usize).copied()
    }

    #[inline]
    fn bucket_of(&self, [x, y]: [u32; 2]) -> usize {
        (y as usize).wrapping_mul(self.stride).wrapping_add(x as usize) & (self.starts.len() - 3)
    }

    /// A counting sort. Being stable, it lets an unchanged neighbourhood gather the same list as before.
    pub(crate) fn sort(&mut self, entry_of: impl Fn(Row) -> Entry) {
        let len = self.members.len();
        let count = if len <= MAX_UNSORTED { 1 } else { len.next_power_of_two().max(256) };
        self.stride = count.isqrt() | 1;
        self.starts.clear();
        self.starts.resize(count + 2, 0);
        self.columns.resize(len);
        self.buckets.clear();
        for &row in &self.members {
            let bucket = self.bucket_of(self.cells.of(entry_of(row).position));
            self.buckets.push(bucket as u32);
            self.starts[bucket + 2] += 1;
        }
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }
        // Only the rows are scattered. The other columns are then written in order, which the processor fetches ahead.
        let sorted = &mut self.columns.rows[..len];
        sorted.fill(Row::default());
        for (&row, &bucket) in self.members.iter().zip(&self.buckets) {
            let next = &mut self.starts[bucket as usize + 1];
            sorted[*next as usize] = row;
            *next += 1;
        }
        self.max_cull_distance = self.columns.fill_in(len, entry_of);
        self.bounds = Bounds::of((0..len).map(|at| self.columns.get(at)));
    }

    /// True only if every actor is in range. Rounding never reverses an order, so none is further than the far corner.
    #[inline]
    pub(crate) fn is_all_in_range(&self, eye: [f32; 3]) -> bool {
        self.bounds.is_some_and(|Bounds { low, high, cull_distance }| {
            let further = |axis: usize| {
                if (low[axis] - eye[axis]).abs() > (high[axis] - eye[axis]).abs() { low[axis] } else { high[axis] }
            };
            Probe::exact(eye).finds(Entry { position: from_fn(further), cull_distance, row: Row::default() })
        })
    }

    #[inline]
    pub(crate) fn cull(&self, level: SimdLevel, probe: Probe, hits: &mut Hits) {
        let (count, mut spans) = (self.starts.len() - 2, SmallVec::<[Range<usize>; 8]>::new());
        let mut add = |from: usize, to: usize| spans.push(self.starts[from] as usize..self.starts[to] as usize);
        let (low, high) = self.cells.around(probe.eye, probe.reach(self.max_cull_distance));
        let [width, height] = [0, 1].map(|axis| u64::from(high[axis] - low[axis]) + 1);
        if width > self.stride as u64 || height * self.stride as u64 > count as u64 {
            add(0, count);
        } else {
            for line in 0..height as u32 {
                let from = self.bucket_of([low[0], low[1] + line]);
                let to = from + width as usize;
                add(from, to.min(count));
                if to > count {
                    add(0, to - count);
                }
            }
        }
        cull(level, &self.columns, &spans, probe, hits);
    }
}
