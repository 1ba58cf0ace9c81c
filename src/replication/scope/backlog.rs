//! Spreads a burst of actors that come into range or go out of it over several ticks, nearest first.
//!
//! Only offers by distance wait. To the later stages, one that waits has not yet begun, or not yet ended.

use std::collections::VecDeque;

use crate::graph::interest::{Gathering, Hold};
use crate::ids::Row;
use crate::replication::Frame;
use crate::wire::handshake::mix;
use crate::world::{Flags, Mark, RowSet};

/// A connection with no backlog takes this many at once, so that walking never waits.
const ALWAYS_TAKEN: usize = 8;
/// With fewer in a turn, most of its work would be reaching the connection's memory.
const MIN_TURN: usize = 16;
/// So few latecomers are put in their places one by one.
const MAX_INSERTED: usize = 16;

/// How the cap is shared among the connections that have a backlog.
#[derive(Clone, Copy)]
pub(crate) struct Turns {
    size: usize,
    /// Each connection has a turn in one of this many ticks.
    period: u64,
}

impl Turns {
    pub(crate) fn new(cap: usize, waiting: usize) -> Self {
        let size = (cap / waiting.max(1)).max(MIN_TURN.min(cap));
        Self { size, period: (size * waiting).div_ceil(cap).max(1) as u64 }
    }

    /// The hash keeps connections whose indices have a pattern from all having the same tick.
    fn size_for(self, frame: &Frame) -> usize {
        let phase = mix(frame.view.connection().index() as u64, 0) % self.period;
        if frame.tick % self.period == phase { self.size } else { 0 }
    }
}

type Queue = VecDeque<(Row, Hold)>;

#[derive(Default)]
struct Queues {
    entering: Queue,
    leaving: Queue,
    /// How many joined `entering` since it was sorted.
    unsorted: usize,
}

/// Boxed, since a connection seldom has one.
#[derive(Default)]
pub(crate) struct Backlog(Option<Box<Queues>>);

/// A worker's memory for backlogs.
#[derive(Default)]
pub(crate) struct BacklogScratch {
    fresh: RowSet,
    urgent: RowSet,
    by_distance: Vec<(u32, Row, Hold)>,
}

impl Backlog {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn is_any_entering(&self) -> bool {
        self.0.as_ref().is_some_and(|queues| !queues.entering.is_empty())
    }

    pub(crate) fn is_entering(&self, row: Row) -> bool {
        self.0.as_ref().is_some_and(|queues| queues.entering.iter().any(|offer| offer.0 == row))
    }

    /// Leaves in `offers` those that are taken in this tick.
    #[inline(never)]
    pub(crate) fn pace(&mut self, frame: &Frame, turns: Turns, offers: &mut Gathering, scratch: &mut BacklogScratch) {
        if self.is_empty() && offers.entered.len() + offers.left.len() <= ALWAYS_TAKEN {
            return;
        }
        // The turns were shared among those that waited already.
        let turn = if self.is_empty() { 0 } else { turns.size_for(frame) };
        let queues = self.0.get_or_insert_default();
        queues.add(frame, offers, scratch);
        if turn > 0 {
            queues.take(frame, turn, offers, &mut scratch.by_distance);
        }
        if queues.entering.is_empty() && queues.leaving.is_empty() {
            self.0 = None;
        }
    }

    #[cfg(feature = "internals")]
    pub(crate) fn validate(&self, world: &crate::world::World) {
        let Some(queues) = &self.0 else { return };
        let mut entering = RowSet::default();
        queues.entering.iter().for_each(|offer| entering.insert(offer.0));
        assert!(!queues.leaving.iter().any(|offer| entering.contains(offer.0)), "an actor waits one way only");
        let mut all = queues.entering.iter().chain(&queues.leaving);
        assert!(all.all(|&(row, hold)| hold.is_by_range() && !world.is_dead(row)), "only living actors wait, by range");
    }
}

impl Queues {
    /// Swaps the offers that can wait for those that can wait no longer. All of an actor's go at once if their order
    /// could matter, if it was called, or if anything but its distance may have changed.
    fn add(
        &mut self,
        frame: &Frame,
        offers: &mut Gathering,
        BacklogScratch { fresh, urgent, .. }: &mut BacklogScratch,
    ) {
        let (world, changes) = (frame.world, frame.world.changes());
        let Gathering { entered, left, .. } = offers;
        let (reviewed, called, view) = (changes.to_review(), changes.marked(Mark::Called), &frame.view);
        let is_quiet = reviewed.rows().is_empty() && called.rows().is_empty() && !view.needs_rescan();
        if entered.is_empty() && left.is_empty() && is_quiet {
            return;
        }
        for &(row, hold) in entered.iter().chain(&*left) {
            if !hold.is_by_range() || fresh.contains(row) && !left.is_empty() {
                urgent.insert(row);
            }
            fresh.insert(row);
        }
        let is_elsewhere = |row: Row| view.viewers().iter().all(|viewer| viewer.space != world.space_of(row));
        let is_touched =
            |row: Row| reviewed.contains(row) || called.contains(row) || view.needs_rescan() && is_elsewhere(row);
        let (fresh_entered, fresh_left) = (entered.len(), left.len());
        for (queue, taken) in [(&mut self.entering, &mut *entered), (&mut self.leaving, &mut *left)] {
            queue.retain(|&offer| {
                let waits = !fresh.contains(offer.0) && !is_touched(offer.0);
                if !waits {
                    urgent.insert(offer.0);
                    taken.push(offer);
                }
                waits
            });
        }
        let is_gone = |row: Row| changes.has_dead() && !world.is(row, Flags::PRESENT);
        let can_wait = |&mut (row, _): &mut (Row, Hold)| !(urgent.contains(row) || is_touched(row) || is_gone(row));
        let before = self.entering.len();
        self.entering.extend(entered.extract_if(..fresh_entered, can_wait));
        self.leaving.extend(left.extract_if(..fresh_left, can_wait));
        self.unsorted += self.entering.len() - before;
        fresh.clear();
        urgent.clear();
    }

    fn take(&mut self, frame: &Frame, turn: usize, offers: &mut Gathering, by_distance: &mut Vec<(u32, Row, Hold)>) {
        let distance = |row| frame.view.distance_squared(row).map_or(u32::MAX, f32::to_bits);
        let unsorted = std::mem::take(&mut self.unsorted).min(self.entering.len());
        let sorted = if unsorted > MAX_INSERTED { 0 } else { self.entering.len() - unsorted };
        by_distance.extend(self.entering.drain(sorted..).map(|(row, hold)| (distance(row), row, hold)));
        by_distance.sort_unstable_by_key(|&(distance, row, _)| (distance, row));
        for (own, row, hold) in by_distance.drain(..) {
            let at = if sorted == 0 {
                self.entering.len()
            } else {
                self.entering.partition_point(|it| distance(it.0) <= own)
            };
            self.entering.insert(at, (row, hold));
        }
        let leaving = self.leaving.len().min(turn - self.entering.len().min(turn.div_ceil(2)));
        offers.left.extend(self.leaving.drain(..leaving));
        offers.entered.extend(self.entering.drain(..self.entering.len().min(turn - leaving)));
    }
}
