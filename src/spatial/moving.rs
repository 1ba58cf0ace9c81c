//! The layer of actors that move: sorted by cell anew in each tick in which more than a few do.

use std::array::from_fn;
use std::ops::Range;

use smallvec::SmallVec;

use super::Cells;
use super::kernel::{Columns, Entry, Hits, Probe, SimdLevel, cull};
use crate::ids::Row;

/// So few are one or two vectors, and faster to test than to look up.
const MAX_UNSORTED: usize = 32;
/// Past this many changes in a tick, the layer is sorted anew.
pub(crate) const MAX_PATCHES: usize = 32;
/// In place of a bucket, for an actor that lies behind the sorted ones, where every viewer tests it.
const STRAY: u32 = u32::MAX;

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
    strays: usize,
    /// How many changes this tick has had. Past [`MAX_PATCHES`] the columns are out of date.
    patches: usize,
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
        entries.try_fold(empty, Self::with)
    }

    #[inline]
    fn with(self, entry: Entry) -> Option<Self> {
        let low = from_fn(|axis| self.low[axis].min(entry.position[axis]));
        let high = from_fn(|axis| self.high[axis].max(entry.position[axis]));
        let bounds = Self { low, high, cull_distance: self.cull_distance.min(entry.cull_distance) };
        (0..3).all(|axis| high[axis] - low[axis] <= 2.0 * bounds.cull_distance).then_some(bounds)
    }
}

impl MovingLayer {
    pub(crate) fn new(cells: Cells) -> Self {
        let (members, buckets, columns) = Default::default();
        let (starts, patches) = (vec![0; 3], usize::MAX);
        Self {
            cells,
            members,
            stride: 1,
            starts,
            buckets,
            columns,
            strays: 0,
            patches,
            max_cull_distance: 0.0,
            bounds: None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    /// Returns the index to know it by. Like every change, it shows once the layer has settled.
    pub(crate) fn insert(&mut self, entry: Entry) -> u32 {
        self.members.push(entry.row);
        if self.may_patch() {
            self.buckets.push(STRAY);
            self.add_stray(entry);
        }
        self.members.len() as u32 - 1
    }

    /// Returns the member that has this index now.
    pub(crate) fn swap_remove(&mut self, index: u32) -> Option<Row> {
        if self.may_patch() {
            self.erase(index as usize);
            self.buckets.swap_remove(index as usize);
        }
        self.members.swap_remove(index as usize);
        self.members.get(index as usize).copied()
    }

    pub(crate) fn note_move(&mut self, index: u32, entry: Entry) {
        if self.may_patch() {
            self.erase(index as usize);
            self.buckets[index as usize] = STRAY;
            self.add_stray(entry);
        }
    }

    pub(crate) fn note_many_moves(&mut self) {
        self.patches = usize::MAX;
    }

    fn may_patch(&mut self) -> bool {
        self.patches = if self.strays == MAX_UNSORTED { usize::MAX } else { self.patches.saturating_add(1) };
        self.patches <= MAX_PATCHES
    }

    #[inline]
    fn stray_span(&self) -> Range<usize> {
        let sorted = self.starts[self.starts.len() - 1] as usize;
        sorted..sorted + self.strays
    }

    fn add_stray(&mut self, entry: Entry) {
        let end = self.stray_span().end;
        self.strays += 1;
        self.columns.resize(end + 1);
        self.columns.set(end, entry);
        self.bounds = self.bounds.and_then(|bounds| bounds.with(entry));
    }

    /// A sorted actor leaves a hole that no probe finds.
    fn erase(&mut self, index: usize) {
        let (row, bucket) = (self.members[index], self.buckets[index] as usize);
        let is_stray = bucket == STRAY as usize;
        let span =
            if is_stray { self.stray_span() } else { self.starts[bucket] as usize..self.starts[bucket + 1] as usize };
        let Some(at) = span.clone().find(|&at| self.columns.rows[at] == row) else { return };
        let hole = Entry { position: [f32::NAN; 3], cull_distance: 0.0, row: Row::new(u32::MAX) };
        self.columns.set(at, if is_stray { self.columns.get(span.end - 1) } else { hole });
        self.strays -= usize::from(is_stray);
    }

    #[inline]
    fn bucket_of(&self, [x, y]: [u32; 2]) -> usize {
        (y as usize).wrapping_mul(self.stride).wrapping_add(x as usize) & (self.starts.len() - 3)
    }

    /// Ends the tick's changes.
    pub(crate) fn settle(&mut self, entry_of: impl Fn(Row) -> Entry) {
        if std::mem::take(&mut self.patches) > MAX_PATCHES {
            self.sort(entry_of);
        }
    }

    /// A counting sort. Being stable, it lets an unchanged neighbourhood gather the same list as before.
    fn sort(&mut self, entry_of: impl Fn(Row) -> Entry) {
        let len = self.members.len();
        let count = if len <= MAX_UNSORTED { 1 } else { len.next_power_of_two().max(256) };
        self.stride = count.isqrt() | 1;
        self.strays = 0;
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
    pub(crate) fn is_all_in_range(&self, probe: Probe) -> bool {
        let eye = probe.eye;
        self.bounds.is_some_and(|Bounds { low, high, cull_distance }| {
            let further = |axis: usize| {
                if (low[axis] - eye[axis]).abs() > (high[axis] - eye[axis]).abs() { low[axis] } else { high[axis] }
            };
            probe.finds(Entry { position: from_fn(further), cull_distance, row: Row::default() })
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
        if self.strays > 0 {
            spans.push(self.stray_span());
        }
        cull(level, &self.columns, &spans, probe, hits);
    }
}
