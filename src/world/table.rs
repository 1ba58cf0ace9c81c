//! One class's property values, and when they changed.

use super::history::{History, Past};
use super::{NONE, Record};
use crate::codec::short_update::Change;
use crate::growth::reserve_for;
use crate::ids::Row;
use crate::schema::class::Class;
use crate::schema::state::{StateView, Stored};
use crate::wire::bunch::MAX_AGE;

/// An actor that never changed costs its values alone. One that did has stamps, and one that did lately has a past.
pub(crate) struct Table {
    pub(crate) lane_count: usize,
    heap_count: usize,
    field_count: usize,
    /// The world's row of each of the table's.
    pub(crate) rows: Vec<Row>,
    pub(crate) lanes: Vec<u32>,
    pub(crate) heap: Vec<Stored>,
    /// Runs of the tick at which an actor last warmed up, then the tick of each field's last change.
    stamps: Vec<u64>,
    free_stamps: Vec<u32>,
    pub(super) history: History,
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
            lane_count: class.defaults.words.len(),
            heap_count: class.defaults.heap.len(),
            field_count: class.fields.len(),
            rows: Vec::new(),
            lanes: Vec::new(),
            heap: Vec::new(),
            stamps: Vec::new(),
            free_stamps: Vec::new(),
            history: History::new(class.defaults.words.len()),
        }
    }

    pub(crate) fn push(&mut self, row: Row, state: StateView) -> u32 {
        self.rows.push(row);
        reserve_for(&mut self.lanes, self.rows.len() * self.lane_count);
        self.lanes.extend_from_slice(state.words);
        self.heap.extend_from_slice(state.heap);
        self.rows.len() as u32 - 1
    }

    /// Returns the world's row of the actor that took its place.
    pub(crate) fn swap_remove(&mut self, index: u32) -> Option<Row> {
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

    /// Keeps the past of an actor that is not hot, before a write to it in `tick`.
    #[cold]
    pub(super) fn keep_past(&mut self, row: &mut Record, tick: u64) {
        if row.stamps == NONE {
            row.stamps = self.free_stamps.pop().unwrap_or_else(|| {
                let start = self.stamps.len();
                reserve_for(&mut self.stamps, start + 1 + self.field_count);
                self.stamps.resize(start + 1 + self.field_count, 0);
                start as u32
            });
        }
        let lanes = &self.lanes[row.index as usize * self.lane_count..][..self.lane_count];
        let warmed = &mut self.stamps[row.stamps as usize];
        if row.past == Past::NONE || tick - *warmed >= MAX_AGE {
            (row.past, *warmed) = (self.history.warm(lanes, tick), tick);
        } else if *warmed != tick {
            row.past = self.history.heat(self.rows[row.index as usize], row.past, lanes, *warmed, tick);
        }
    }

    pub(crate) fn release_stamps(&mut self, stamps: u32) {
        self.stamps[stamps as usize..][..1 + self.field_count].fill(0);
        self.free_stamps.push(stamps);
    }

    /// Records the leading rows that are of one class. Returns how many there are.
    #[inline]
    pub(super) fn record_run(&mut self, rows: &[Record], written: &[Row], tick: u64) -> usize {
        let (count, class) = (self.lane_count, rows[written[0].index()].class);
        let (frame, lanes) = (self.history.frame_mut(tick), self.lanes.as_slice());
        let run = written.iter().map(|&row| &rows[row.index()]).take_while(|row| row.class == class);
        run.map(|row| {
            if let Some(hot) = row.past.hot() {
                copy_lanes(&mut frame[hot * count..][..count], &lanes[row.index as usize * count..][..count]);
            }
        })
        .count()
    }

    /// An actor's lanes at a tick that is at most [`MAX_AGE`] old.
    #[inline]
    pub(super) fn lanes_at(&self, row: &Record, tick: u64) -> &[u32] {
        let then = || self.history.lanes_at(row.past, self.stamps[row.stamps as usize], tick);
        (row.past != Past::NONE).then(then).flatten().unwrap_or_else(|| self.lanes_of(row.index))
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
        Since { table: self, tick, frame: self.history.frame(tick) }
    }
}

impl Since<'_> {
    /// For an actor that has stamps.
    #[inline(always)]
    pub(super) fn change(&self, row: &Record, live: u64) -> Change<'_> {
        let (table, count) = (self.table, self.table.lane_count);
        let (warmed, stamps) = (table.stamps[row.stamps as usize], &table.stamps[row.stamps as usize + 1..]);
        let base = match row.past.hot() {
            Some(hot) if warmed <= self.tick => &self.frame[hot * count..],
            _ => table.lanes_at(row, self.tick),
        };
        Change { live, stamps, base, now: &table.lanes[row.index as usize * count..] }
    }
}
