//! The layer of actors that stay put: pages of 8×8 cells, each kept sorted as actors come and go.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Cells;
use super::kernel::{Columns, Entry, Hits, Probe, SimdLevel, cull};
use crate::bits::{low_bits, ones};
use crate::ids::Row;

const SIDE: u32 = 8;
const CELLS: usize = (SIDE * SIDE) as usize;
/// Past this many edits of a page in a tick, its viewers gather it anew.
const MAX_LOGGED_EDITS: usize = 16;
/// A page gets an index for the rest of a tick once removals have searched this many times what it holds.
const SEARCHES_BEFORE_INDEX: usize = 32;

/// Actors that went and came in this tick. One that came and went again is in neither.
#[derive(Default)]
pub(crate) struct Edits {
    pub(crate) gone: SmallVec<[Entry; 2]>,
    pub(crate) came: SmallVec<[Entry; 2]>,
}

/// What happened to a page in this tick.
#[derive(Default)]
struct Changes {
    /// A bit for each cell.
    cells: u64,
    /// Complete unless they reach [`MAX_LOGGED_EDITS`].
    edits: Edits,
    searched: usize,
    /// Where each row is in the columns, or empty. A crowded cell would otherwise empty in quadratic time.
    index: FxHashMap<Row, u32>,
}

impl Changes {
    fn is_complete(&self) -> bool {
        self.edits.gone.len() + self.edits.came.len() < MAX_LOGGED_EDITS
    }

    fn note_insertion(&mut self, cell: usize, entry: Entry) {
        self.cells |= 1 << cell;
        if self.is_complete() {
            self.edits.came.push(entry);
        }
    }

    fn note_removal(&mut self, cell: usize, entry: Entry) {
        self.cells |= 1 << cell;
        if self.is_complete() {
            match self.edits.came.iter().position(|came| came.row == entry.row) {
                Some(at) => _ = self.edits.came.swap_remove(at),
                None => self.edits.gone.push(entry),
            }
        }
    }

    fn find(&mut self, page: &Page, span: Range<usize>, row: Row) -> Option<usize> {
        let rows = &page.columns.rows[..page.starts[CELLS] as usize];
        if self.index.is_empty() && self.searched > SEARCHES_BEFORE_INDEX * rows.len() {
            self.index.extend(rows.iter().copied().zip(0..));
        }
        if !self.index.is_empty() {
            return self.index.get(&row).map(|&at| at as usize);
        }
        let found = rows[span.clone()].iter().position(|&other| other == row)?;
        self.searched += found;
        Some(span.start + found)
    }

    fn put(&mut self, page: &mut Page, at: usize, entry: Entry) {
        page.columns.set(at, entry);
        if !self.index.is_empty() {
            self.index.insert(entry.row, at as u32);
        }
    }
}

struct Page {
    /// A bit for each cell that holds anything.
    occupied: u64,
    starts: [u32; CELLS + 1],
    columns: Columns,
}

pub(crate) struct PagedLayer {
    cells: Cells,
    pages: FxHashMap<[u32; 2], Box<Page>>,
    changed: FxHashMap<[u32; 2], Changes>,
    /// The largest that the layer ever held, which is at most twice the smallest.
    max_cull_distance: f32,
}

fn split([x, y]: [u32; 2]) -> ([u32; 2], usize) {
    ([x / SIDE, y / SIDE], (y % SIDE * SIDE + x % SIDE) as usize)
}

/// A rectangle of cells.
struct Area([u32; 2], [u32; 2]);

impl Area {
    /// The bits of a page's cells that lie inside.
    fn mask(&self, page: [u32; 2]) -> u64 {
        let lines = |axis: usize, bits: u32| {
            let first = u64::from(page[axis] * SIDE);
            let clip = |line: u64| line.saturating_sub(first).min(SIDE.into()) as u32 * bits;
            low_bits(clip(u64::from(self.1[axis]) + 1)) & !low_bits(clip(self.0[axis].into()))
        };
        (lines(0, 1) * 0x0101_0101_0101_0101) & lines(1, SIDE)
    }

    /// Visits the entries of the pages that it touches, by look-ups or by a walk, whichever is fewer.
    #[inline]
    fn visit<T>(&self, pages: &FxHashMap<[u32; 2], T>, mut visit: impl FnMut(&T, u64)) {
        let (low, high) = (split(self.0).0, split(self.1).0);
        if u64::from(high[0] - low[0] + 1) * u64::from(high[1] - low[1] + 1) > pages.len() as u64 {
            return pages.iter().for_each(|(&key, page)| visit(page, self.mask(key)));
        }
        for key in (low[1]..=high[1]).flat_map(|y| (low[0]..=high[0]).map(move |x| [x, y])) {
            if let Some(page) = pages.get(&key) {
                visit(page, self.mask(key));
            }
        }
    }
}

impl PagedLayer {
    pub(crate) fn new(cells: Cells) -> Self {
        Self { cells, pages: FxHashMap::default(), changed: FxHashMap::default(), max_cull_distance: 0.0 }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// Moves one actor of each later cell in the page, whatever the page holds. Returns the cell, for removing it by.
    pub(crate) fn insert(&mut self, entry: Entry) -> [u32; 2] {
        let at = self.cells.of(entry.position);
        let (key, cell) = split(at);
        let page = self.pages.entry(key);
        let page =
            page.or_insert_with(|| Box::new(Page { occupied: 0, starts: [0; CELLS + 1], columns: Columns::default() }));
        page.columns.resize(page.starts[CELLS] as usize + 1);
        let (changes, mut hole) = (self.changed.entry(key).or_default(), page.starts[CELLS] as usize);
        for later in ones((page.occupied & !low_bits(cell as u32 + 1)).reverse_bits()).map(|bit| CELLS - 1 - bit) {
            let first = page.starts[later] as usize;
            let moved = page.columns.get(first);
            changes.put(page, hole, moved);
            hole = first;
        }
        changes.put(page, hole, entry);
        page.starts[cell + 1..].iter_mut().for_each(|start| *start += 1);
        page.occupied |= 1 << cell;
        self.max_cull_distance = self.max_cull_distance.max(entry.cull_distance.min(f32::MAX));
        changes.note_insertion(cell, entry);
        at
    }

    pub(crate) fn remove(&mut self, at: [u32; 2], row: Row) {
        let (key, cell) = split(at);
        let Some(page) = self.pages.get_mut(&key) else { return };
        let span = page.starts[cell] as usize..page.starts[cell + 1] as usize;
        let changes = self.changed.entry(key).or_default();
        let Some(mut hole) = changes.find(page, span.clone(), row) else { return };
        changes.note_removal(cell, page.columns.get(hole));
        for cell in ones(page.occupied & !low_bits(cell as u32)) {
            let last = page.starts[cell + 1] as usize - 1;
            if last != hole {
                let moved = page.columns.get(last);
                changes.put(page, hole, moved);
            }
            hole = last;
        }
        changes.index.remove(&row);
        page.starts[cell + 1..].iter_mut().for_each(|start| *start -= 1);
        if span.len() == 1 {
            page.occupied &= !(1 << cell);
        }
        if page.occupied == 0 {
            self.pages.remove(&key);
        }
    }

    pub(crate) fn forget_changes(&mut self) {
        self.changed.clear();
        self.changed.shrink_to(256);
    }

    fn area(&self, probe: Probe) -> Area {
        let (low, high) = self.cells.around(probe.eye, probe.reach(self.max_cull_distance));
        Area(low, high)
    }

    #[inline]
    pub(crate) fn has_edits(&self) -> bool {
        !self.changed.is_empty()
    }

    /// The edits that the probe finds, or `None` if there were too many near it to be logged.
    #[inline]
    pub(crate) fn edits_near(&self, probe: Probe) -> Option<Edits> {
        let (mut near, mut is_complete) = (Edits::default(), true);
        self.area(probe).visit(&self.changed, |changes, inside| {
            if changes.cells & inside != 0 {
                is_complete &= changes.is_complete();
                near.gone.extend(changes.edits.gone.iter().copied().filter(|&entry| probe.finds(entry)));
                near.came.extend(changes.edits.came.iter().copied().filter(|&entry| probe.finds(entry)));
            }
        });
        is_complete.then_some(near)
    }

    /// Runs several probes over the cells that `bounds` reaches. Each finds its rows in the same order.
    pub(crate) fn cull(&self, level: SimdLevel, bounds: Probe, probes: &mut [(Probe, &mut Hits)]) {
        self.area(bounds).visit(&self.pages, |page, inside| {
            let spans: [Range<usize>; SIDE as usize] = std::array::from_fn(|line| {
                let (first, cells) = (line * SIDE as usize, ((page.occupied & inside) >> (line as u32 * SIDE)) as u8);
                let start = |cell: u32| page.starts[first + cell as usize] as usize;
                if cells == 0 { 0..0 } else { start(cells.trailing_zeros())..start(SIDE - cells.leading_zeros()) }
            });
            spans.iter().filter(|span| !span.is_empty()).for_each(|span| page.columns.prefetch(span.clone()));
            probes.iter_mut().for_each(|(probe, hits)| cull(level, &page.columns, &spans, *probe, hits));
        });
    }
}
