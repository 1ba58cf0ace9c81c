//! What changed since the last tick, and the commit that readies it for every connection to read.

use super::history::Past;
use super::links::Relation;
use super::simple_changes::SimpleChanges;
use super::{World, flag};
use crate::bits::BitSet;
use crate::ids::Actor;
use crate::wire::bunch::MAX_AGE;

/// A set of rows that can be tested, walked, and cleared in the time that it took to fill.
#[derive(Default)]
pub(crate) struct RowSet {
    pub(crate) rows: Vec<u32>,
    pub(crate) bits: BitSet,
}

impl RowSet {
    #[inline]
    pub(crate) fn insert(&mut self, row: u32) {
        if self.bits.insert(row) {
            self.rows.push(row);
        }
    }

    #[inline]
    pub(crate) fn contains(&self, row: u32) -> bool {
        self.bits.contains(row)
    }

    pub(crate) fn clear(&mut self) {
        self.bits.clear(&self.rows);
        self.rows.clear();
    }
}

#[derive(Default)]
pub(crate) struct Changes {
    pub(super) born: Vec<u32>,
    pub(super) written: RowSet,
    pub(crate) moved: RowSet,
    pub(crate) refiled: RowSet,
    pub(crate) forced: RowSet,
    /// The game made a call on them.
    pub(crate) called: RowSet,
    pub(super) dying: Vec<u32>,
    /// Something that others may be attached to moved.
    pub(super) carriers_moved: bool,
    /// Something changed about an actor that is linked.
    pub(crate) links_changed: bool,
    /// Awake actors of which only this happened: a property changed that strangers see.
    pub(crate) simple: SimpleChanges,
    /// Actors to which anything else happened, and which each holder must look at.
    pub(crate) odd: RowSet,
    /// They died in the last tick, and leave the driver in this one.
    pub(super) buried_next: Vec<u32>,
    /// They have left the driver, and are freed once no connection needs them.
    buried: Vec<u32>,
    /// The dead rows that some connection still needed in the last tick.
    pub(crate) needed: RowSet,
}

impl Changes {
    /// Whether any row waits for the connections to let go of it.
    #[inline]
    pub(crate) fn has_dead(&self) -> bool {
        !self.buried.is_empty()
    }
}

/// What the driver is told.
#[derive(Clone, Copy)]
pub(crate) enum Filing {
    Add,
    Change,
    Remove,
}

impl World {
    /// Readies the tick. `tell` hears of each actor that came, went, or changed its settings.
    pub(crate) fn commit(&mut self, mut tell: impl FnMut(Filing, Actor, &World)) {
        self.readable = flag::PRESENT;
        self.free_unneeded();
        for row in std::mem::take(&mut self.changes.buried_next) {
            if self.rows[row as usize].is(flag::FILED) {
                tell(Filing::Remove, self.handle(row), self);
            }
            self.unlink(row);
            self.rows[row as usize].set(flag::PRESENT | flag::FILED, false);
            self.changes.buried.push(row);
        }
        self.carry_attached();
        self.follow_targets();
        for &row in self.changes.refiled.rows.iter().filter(|&&row| self.rows[row as usize].is(flag::FILED)) {
            tell(Filing::Change, self.handle(row), self);
        }
        for index in 0..self.changes.born.len() {
            let row = self.changes.born[index];
            if self.rows[row as usize].is(flag::PRESENT) {
                self.rows[row as usize].flags |= flag::FILED;
                tell(Filing::Add, self.handle(row), self);
            }
        }
        self.publish();
    }

    /// Tells a new driver of every actor that the old one knew of.
    pub(crate) fn refile_all(&mut self, mut add: impl FnMut(Actor, &World)) {
        self.readable = flag::PRESENT;
        (0..self.rows.len() as u32)
            .filter(|&row| self.rows[row as usize].is(flag::FILED))
            .for_each(|row| add(self.handle(row), self));
        self.readable = flag::ALIVE;
    }

    fn free_unneeded(&mut self) {
        let mut buried = std::mem::take(&mut self.changes.buried);
        buried.retain(|&row| {
            let needed = self.changes.needed.contains(row);
            if !needed {
                self.free_row(row);
            }
            needed
        });
        buried.iter().for_each(|&row| self.reclaim_id(row));
        self.changes.buried = buried;
        self.changes.needed.clear();
    }

    fn carry_attached(&mut self) {
        let mut next = 0;
        while let Some(&row) = self.changes.moved.rows.get(next).filter(|_| self.changes.carriers_moved) {
            next += 1;
            if !self.rows[row as usize].is(flag::LINKED) {
                continue;
            }
            self.places[row as usize].position = self.places[self.anchor(row) as usize].position;
            let extra = &self.extras[self.rows[row as usize].extra as usize];
            for &child in extra.sources(Relation::Parent) {
                if self.extras[self.rows[child as usize].extra as usize].attached {
                    self.changes.moved.insert(child);
                }
            }
        }
    }

    fn publish(&mut self) {
        let mut changes = std::mem::take(&mut self.changes);
        let others = changes.refiled.rows.iter().chain(&changes.forced.rows).chain(&changes.dying);
        others.for_each(|&row| changes.odd.insert(row));
        self.tables.iter_mut().for_each(|table| table.history.begin_frame(self.tick));
        changes.simple.cover(self.rows.len());
        let mut written = changes.written.rows.as_slice();
        while let Some(&first) = written.first() {
            let class = self.rows[first as usize].class.index();
            let (run, rest) = written.split_at(self.tables[class].record_run(&self.rows, written, self.tick));
            let (conditional, any_odd) = (self.classes[class].conditional, !changes.odd.rows.is_empty());
            for &row in run {
                let public = || self.changed_since(row, self.tick - 1) & self.public_fields(row) != 0;
                let is_sleepy = self.rows[row as usize].is(flag::SLEEPY);
                if is_sleepy || any_odd && changes.odd.contains(row) || conditional && !public() {
                    changes.odd.insert(row);
                } else {
                    changes.simple.insert(row, self.patches[row as usize]);
                }
            }
            written = rest;
        }
        self.changes = changes;
        self.cool_a_share();
    }

    /// Each tick looks at one part of the hot actors, and lets go of those whose history no baseline can ask for.
    fn cool_a_share(&mut self) {
        let (part, oldest) = ((self.tick % MAX_AGE) as usize, self.tick.saturating_sub(MAX_AGE));
        for table in &mut self.tables {
            let share = |part: usize| table.history.hot_rows.len() * part / MAX_AGE as usize;
            for hot in share(part)..share(part + 1) {
                if let Some(row) = self.rows.get_mut(table.history.hot_rows[hot] as usize)
                    && table.changed_since(row.stamps, oldest) == 0
                {
                    table.history.forget(std::mem::replace(&mut row.past, Past::NONE));
                }
            }
        }
    }

    /// Ends the tick.
    pub(crate) fn advance(&mut self) {
        let changes = &mut self.changes;
        let Changes { written, moved, refiled, forced, called, odd, .. } = changes;
        [written, moved, refiled, forced, called, odd].into_iter().for_each(RowSet::clear);
        changes.simple.clear();
        changes.born.clear();
        changes.born.shrink_to(4096);
        changes.buried_next.append(&mut changes.dying);
        (changes.carriers_moved, changes.links_changed) = (false, false);
        for sight in &mut self.sights {
            sight.rescan = false;
            sight.details.iter_mut().for_each(|details| details.reviews.clear());
        }
        self.readable = flag::ALIVE;
        self.tick += 1;
    }
}
