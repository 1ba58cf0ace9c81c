//! What changed since the last tick, and the commit that readies it for every connection to read.

use super::history::Past;
use super::links::Relation;
use super::public_changes::PublicChanges;
use super::{Flags, World};
use crate::bits::BitSet;
use crate::ids::{Actor, Row};
use crate::wire::bunch::MAX_AGE;

/// A set of rows that can be tested, walked, and cleared in the time that it took to fill.
#[derive(Default)]
pub(crate) struct RowSet {
    rows: Vec<Row>,
    bits: BitSet,
}

impl RowSet {
    #[inline]
    pub(crate) fn rows(&self) -> &[Row] {
        &self.rows
    }

    #[inline]
    pub(crate) fn insert(&mut self, row: Row) {
        if self.bits.insert(row.get()) {
            self.rows.push(row);
        }
    }

    #[inline]
    pub(crate) fn contains(&self, row: Row) -> bool {
        self.bits.contains(row.get())
    }

    pub(crate) fn clear(&mut self) {
        self.bits.clear(Row::numbers(&self.rows));
        self.rows.clear();
    }
}

#[derive(Default)]
pub(crate) struct ChangeSet {
    pub(super) born: Vec<Row>,
    pub(super) written: RowSet,
    pub(crate) moved: RowSet,
    pub(crate) refiled: RowSet,
    pub(crate) forced: RowSet,
    /// The game made a call on them.
    pub(crate) called: RowSet,
    pub(super) dying: Vec<Row>,
    /// Something that others may be attached to moved.
    pub(super) carriers_moved: bool,
    /// Something changed about an actor that is linked.
    pub(super) links_changed: bool,
    /// Awake actors of which only this happened: a property changed that strangers see.
    pub(super) public: PublicChanges,
    /// Actors to which anything else happened, and which each holder must look at.
    pub(super) to_review: RowSet,
    /// They died in the last tick, and leave the driver in this one.
    pub(super) buried_next: Vec<Row>,
    /// They have left the driver, and are freed once no connection needs them.
    buried: Vec<Row>,
    /// The dead rows that some connection still needed in the last tick.
    pub(super) needed: RowSet,
}

impl ChangeSet {
    #[inline]
    pub(crate) fn public(&self) -> &PublicChanges {
        &self.public
    }

    #[inline]
    pub(crate) fn to_review(&self) -> &RowSet {
        &self.to_review
    }

    #[inline]
    pub(crate) fn was_forced(&self, row: Row) -> bool {
        self.forced.contains(row)
    }

    #[inline]
    pub(crate) fn was_called(&self, row: Row) -> bool {
        self.called.contains(row)
    }

    #[inline]
    pub(crate) fn links_changed(&self) -> bool {
        self.links_changed
    }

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
        self.readable = Flags::PRESENT;
        self.free_unneeded();
        for row in std::mem::take(&mut self.changes.buried_next) {
            if self.rows[row.index()].is(Flags::IN_DRIVER) {
                tell(Filing::Remove, self.handle(row), self);
            }
            self.unlink(row);
            self.rows[row.index()].set(Flags::PRESENT | Flags::IN_DRIVER, false);
            self.changes.buried.push(row);
        }
        self.carry_attached();
        self.follow_targets();
        for &row in self.changes.refiled.rows.iter().filter(|&&row| self.rows[row.index()].is(Flags::IN_DRIVER)) {
            tell(Filing::Change, self.handle(row), self);
        }
        for index in 0..self.changes.born.len() {
            let row = self.changes.born[index];
            if self.rows[row.index()].is(Flags::PRESENT) {
                self.rows[row.index()].flags |= Flags::IN_DRIVER;
                tell(Filing::Add, self.handle(row), self);
            }
        }
        self.publish();
    }

    /// Tells a new driver of every actor that the old one knew of.
    pub(crate) fn refile_all(&mut self, mut add: impl FnMut(Actor, &World)) {
        self.readable = Flags::PRESENT;
        (0..self.rows.len() as u32)
            .map(Row::new)
            .filter(|&row| self.rows[row.index()].is(Flags::IN_DRIVER))
            .for_each(|row| add(self.handle(row), self));
        self.readable = Flags::ALIVE;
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
            if !self.rows[row.index()].is(Flags::LINKED) {
                continue;
            }
            self.poses[row.index()].position = self.poses[self.anchor(row).index()].position;
            let extra = &self.extras[self.rows[row.index()].extra as usize];
            for &child in extra.sources(Relation::Parent) {
                if self.extras[self.rows[child.index()].extra as usize].attached {
                    self.changes.moved.insert(child);
                }
            }
        }
    }

    fn publish(&mut self) {
        let mut changes = std::mem::take(&mut self.changes);
        let others = changes.refiled.rows.iter().chain(&changes.forced.rows).chain(&changes.dying);
        others.for_each(|&row| changes.to_review.insert(row));
        self.tables.iter_mut().for_each(|table| table.history.begin_frame(self.tick));
        changes.public.cover(self.rows.len());
        let mut written = changes.written.rows.as_slice();
        while let Some(&first) = written.first() {
            let class = self.rows[first.index()].class.index();
            let (run, rest) = written.split_at(self.tables[class].record_run(&self.rows, written, self.tick));
            let (conditional, any_odd) = (self.classes[class].conditional, !changes.to_review.rows.is_empty());
            for &row in run {
                let public = || self.changed_since(row, self.tick - 1) & self.public_fields(row) != 0;
                let is_sleepy = self.rows[row.index()].is(Flags::SLEEPY);
                if is_sleepy || any_odd && changes.to_review.contains(row) || conditional && !public() {
                    changes.to_review.insert(row);
                } else {
                    changes.public.insert(row, self.patches[row.index()]);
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
                if let Some(row) = self.rows.get_mut(table.history.hot_rows[hot].index())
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
        let ChangeSet { written, moved, refiled, forced, called, to_review, .. } = changes;
        [written, moved, refiled, forced, called, to_review].into_iter().for_each(RowSet::clear);
        changes.public.clear();
        changes.born.clear();
        changes.born.shrink_to(4096);
        changes.buried_next.append(&mut changes.dying);
        (changes.carriers_moved, changes.links_changed) = (false, false);
        for sight in &mut self.sights {
            sight.rescan = false;
            sight.details.iter_mut().for_each(|details| details.reviews.clear());
        }
        self.readable = Flags::ALIVE;
        self.tick += 1;
    }
}
