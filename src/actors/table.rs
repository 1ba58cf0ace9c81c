//! One class's property values, when they changed, and what they were over the last ticks.

use super::{NONE, Row};
use crate::schema::class::Class;
use crate::schema::state::{StateView, Stored};
use crate::wire::bunch::MAX_AGE;
use crate::wire::short_update::Change;

const FRAMES: usize = MAX_AGE as usize + 1;

/// An actor that never changed costs its values alone. One that did has stamps, and one that did lately is hot: it has
/// a place in each frame of the history. So the history's size follows what moves, not the size of the world.
pub(crate) struct Table {
    pub(crate) lane_count: usize,
    heap_count: usize,
    field_count: usize,
    /// The world's row of each of the table's.
    pub(crate) rows: Vec<u32>,
    pub(crate) lanes: Vec<u32>,
    pub(crate) heap: Vec<Stored>,
    /// Runs of the tick at which an actor last became hot, then the tick of each field's last change.
    stamps: Vec<u64>,
    free_stamps: Vec<u32>,
    /// For each of the last ticks, the lanes of the hot actors.
    frames: [Vec<u32>; FRAMES],
    /// The world's row of each hot place.
    pub(crate) hot_rows: Vec<u32>,
    free_hot: Vec<u32>,
}

#[inline]
fn frame_of(tick: u64) -> usize {
    tick as usize % FRAMES
}

/// A few words, for which a call to `memcpy` would cost more than the copy.
#[inline(always)]
pub(crate) fn copy_lanes(to: &mut [u32], from: &[u32]) {
    match (to, from) {
        ([a], [from]) => *a = *from,
        (to @ [_, _, _], [a, b, c]) => to.copy_from_slice(&[*a, *b, *c]),
        (to, from) if (4..=8).contains(&from.len()) => {
            let back = from.len() - 4;
            to[..4].copy_from_slice(&from[..4]);
            to[back..][..4].copy_from_slice(&from[back..][..4]);
        }
        (to, from) => to.copy_from_slice(from),
    }
}

impl Table {
    pub(crate) fn new(class: &Class) -> Self {
        Self {
            lane_count: class.defaults.lanes.len(),
            heap_count: class.defaults.heap.len(),
            field_count: class.fields.len(),
            rows: Vec::new(),
            lanes: Vec::new(),
            heap: Vec::new(),
            stamps: Vec::new(),
            free_stamps: Vec::new(),
            frames: Default::default(),
            hot_rows: Vec::new(),
            free_hot: Vec::new(),
        }
    }

    pub(crate) fn push(&mut self, row: u32, state: StateView) -> u32 {
        self.rows.push(row);
        self.lanes.extend_from_slice(state.lanes);
        self.heap.extend_from_slice(state.heap);
        self.rows.len() as u32 - 1
    }

    /// Returns the world's row of the actor that took its place.
    pub(crate) fn swap_remove(&mut self, index: u32) -> Option<u32> {
        let (index, last) = (index as usize, self.rows.len() - 1);
        self.rows.swap_remove(index);
        self.lanes.copy_within(last * self.lane_count.., index * self.lane_count);
        self.lanes.truncate(last * self.lane_count);
        for value in (0..self.heap_count).rev() {
            self.heap.swap_remove(index * self.heap_count + value);
        }
        self.rows.get(index).copied()
    }

    #[inline]
    pub(crate) fn lanes_of(&self, index: u32) -> &[u32] {
        &self.lanes[index as usize * self.lane_count..][..self.lane_count]
    }

    #[inline]
    pub(crate) fn heap_of(&self, index: u32) -> &[Stored] {
        &self.heap[index as usize * self.heap_count..][..self.heap_count]
    }

    pub(crate) fn stored_mut(&mut self, index: u32, value: usize) -> &mut Stored {
        &mut self.heap[index as usize * self.heap_count + value]
    }

    #[inline]
    pub(crate) fn stamp(&mut self, stamps: u32, field: usize, tick: u64) {
        self.stamps[stamps as usize + 1 + field] = tick;
    }

    #[inline]
    pub(crate) fn changed_since(&self, stamps: u32, tick: u64) -> u64 {
        if stamps == NONE {
            return 0;
        }
        let ticks = &self.stamps[stamps as usize + 1..][..self.field_count];
        ticks.iter().rev().fold(0, |mask, &changed| mask << 1 | u64::from(changed > tick))
    }

    /// Gives an actor a hot place, before its first write in `tick`. Returns its stamps and that place.
    #[cold]
    pub(crate) fn heat(&mut self, index: u32, mut stamps: u32, tick: u64) -> (u32, u32) {
        if stamps == NONE {
            stamps = self.free_stamps.pop().unwrap_or_else(|| {
                self.stamps.resize(self.stamps.len() + 1 + self.field_count, 0);
                (self.stamps.len() - 1 - self.field_count) as u32
            });
        }
        self.stamps[stamps as usize] = tick;
        let hot = self.free_hot.pop().unwrap_or_else(|| {
            self.hot_rows.push(NONE);
            self.hot_rows.len() as u32 - 1
        });
        self.hot_rows[hot as usize] = self.rows[index as usize];
        let (frame, len) = (&mut self.frames[frame_of(tick - 1)], self.hot_rows.len() * self.lane_count);
        if frame.len() < len {
            frame.resize(len, 0);
        }
        self.record(index, hot, tick - 1);
        (stamps, hot)
    }

    pub(crate) fn cool(&mut self, hot: u32) {
        self.hot_rows[hot as usize] = NONE;
        self.free_hot.push(hot);
    }

    pub(crate) fn release_stamps(&mut self, stamps: u32) {
        self.stamps[stamps as usize..][..1 + self.field_count].fill(0);
        self.free_stamps.push(stamps);
    }

    /// Starts the tick's frame as a copy of the last one.
    pub(crate) fn begin_frame(&mut self, tick: u64) {
        if self.hot_rows.len() == self.free_hot.len() {
            return;
        }
        let Ok([last, frame]) = self.frames.get_disjoint_mut([frame_of(tick - 1), frame_of(tick)]) else { return };
        frame.clear();
        // Doubling would waste up to half of the largest thing that the server holds.
        if frame.capacity() < last.len() {
            *frame = Vec::with_capacity(last.len() + last.len() / 8);
        }
        frame.extend_from_slice(last);
    }

    fn record(&mut self, index: u32, hot: u32, tick: u64) {
        let count = self.lane_count;
        copy_lanes(
            &mut self.frames[frame_of(tick)][hot as usize * count..][..count],
            &self.lanes[index as usize * count..][..count],
        );
    }

    /// Records the leading rows that are of one class. Returns how many there are.
    #[inline]
    pub(super) fn record_run(&mut self, rows: &[Row], written: &[u32], tick: u64) -> usize {
        let (count, class) = (self.lane_count, rows[written[0] as usize].class);
        let (frame, lanes) = (self.frames[frame_of(tick)].as_mut_slice(), self.lanes.as_slice());
        let run = written.iter().map(|&row| &rows[row as usize]).take_while(|row| row.class == class);
        run.map(|row| {
            copy_lanes(&mut frame[row.hot as usize * count..][..count], &lanes[row.index as usize * count..][..count]);
        })
        .count()
    }

    /// The lanes of a hot actor at a tick that is at most [`MAX_AGE`] old.
    #[inline]
    pub(crate) fn lanes_at(&self, stamps: u32, hot: u32, tick: u64) -> &[u32] {
        let tick = tick.max(self.stamps[stamps as usize] - 1);
        &self.frames[frame_of(tick)][hot as usize * self.lane_count..][..self.lane_count]
    }
}

/// A table as seen from one recent tick, with what a pass over many actors needs at hand.
pub(super) struct Since<'a> {
    table: &'a Table,
    tick: u64,
    frame: &'a [u32],
}

impl Table {
    #[inline]
    pub(super) fn since(&self, tick: u64) -> Since<'_> {
        Since { table: self, tick, frame: &self.frames[frame_of(tick)] }
    }
}

impl Since<'_> {
    /// For a hot actor.
    #[inline(always)]
    pub(super) fn change(&self, row: &Row, live: u64) -> Change<'_> {
        let (table, count) = (self.table, self.table.lane_count);
        let (heated, stamps) = (table.stamps[row.stamps as usize], &table.stamps[row.stamps as usize + 1..]);
        let base = match heated <= self.tick {
            true => &self.frame[row.hot as usize * count..],
            false => table.lanes_at(row.stamps, row.hot, self.tick),
        };
        Change { live, stamps, base, now: &table.lanes[row.index as usize * count..] }
    }
}
