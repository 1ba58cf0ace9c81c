//! What changed since the last tick, and how far each despawn has come.

use super::Flags;
use super::links::{Links, Relation};
use super::locations::Locations;
use super::public_changes::PublicChanges;
use super::registry::Registry;
use super::tables::Tables;
use crate::bits::BitSet;
use crate::ids::Row;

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

/// What can happen to an actor within a tick, any number of times.
#[derive(Clone, Copy)]
pub(crate) enum Mark {
    Written,
    Moved,
    /// Who may see the actor, or how it is sent, may have changed.
    Reconfigured,
    Forced,
    /// The game made a call on the actor.
    Called,
    /// A setting changed that only the journal need hear of.
    Tuned,
    /// It ended on a gateway, and lives on at the authority.
    Withdrawn,
}

#[derive(Default)]
pub(crate) struct ChangeSet {
    spawned: Vec<Row>,
    /// By [`Mark`].
    marked: [RowSet; 7],
    carriers_moved: bool,
    relinked: RowSet,
    public: PublicChanges,
    private: RowSet,
    to_review: RowSet,
    /// Despawned since the last tick. They are offered once more.
    dying: Vec<Row>,
    /// Despawned before the last tick. They leave the driver in the next commit.
    leaving: Vec<Row>,
    /// Out of the driver, and freed once no connection needs them.
    dead: Vec<Row>,
    /// The dead rows that some connection still needed in the last tick.
    needed: RowSet,
    /// Those that some connection has needed since the last roll call.
    needed_for_long: RowSet,
}

impl ChangeSet {
    /// Awake actors of which only this happened: a property changed that strangers see.
    #[inline]
    pub(crate) fn public(&self) -> &PublicChanges {
        &self.public
    }

    /// Awake actors of which only this happened: a property changed that strangers do not see.
    #[inline]
    pub(crate) fn private(&self) -> &RowSet {
        &self.private
    }

    /// Actors to which anything else happened, and which each holder must look at.
    #[inline]
    pub(crate) fn to_review(&self) -> &RowSet {
        &self.to_review
    }

    #[inline]
    pub(crate) fn marked(&self, mark: Mark) -> &RowSet {
        &self.marked[mark as usize]
    }

    #[inline]
    pub(crate) fn was_forced(&self, row: Row) -> bool {
        self.marked(Mark::Forced).contains(row)
    }

    #[inline]
    pub(crate) fn was_called(&self, row: Row) -> bool {
        self.marked(Mark::Called).contains(row)
    }

    /// Every member of each family in which a link or a setting changed.
    #[inline]
    pub(crate) fn relinked(&self) -> &RowSet {
        &self.relinked
    }

    /// Whether any row waits for the connections to let go of it.
    #[inline]
    pub(crate) fn has_dead(&self) -> bool {
        !self.dead.is_empty()
    }

    pub(crate) fn dying(&self) -> &[Row] {
        &self.dying
    }

    pub(crate) fn spawned(&self) -> &[Row] {
        &self.spawned
    }

    #[inline]
    pub(super) fn mark(&mut self, row: Row, mark: Mark) {
        self.marked[mark as usize].insert(row);
    }

    /// As [`Mark::Moved`], for an actor that others may be attached to.
    pub(super) fn mark_carrier_moved(&mut self, row: Row) {
        self.mark(row, Mark::Moved);
        self.carriers_moved = true;
    }

    pub(super) fn note_link_change(&mut self, row: Row) {
        self.relinked.insert(row);
    }

    pub(super) fn note_spawn(&mut self, row: Row) {
        self.spawned.push(row);
    }

    pub(super) fn note_despawn(&mut self, row: Row) {
        self.dying.push(row);
    }

    pub(super) fn keep_dead_row(&mut self, row: Row, for_long: bool) {
        if for_long { &mut self.needed_for_long } else { &mut self.needed }.insert(row);
    }

    /// After a reset no connection needs any row, and the dying are not offered again.
    pub(super) fn hasten_despawns(&mut self) {
        self.needed.clear();
        self.needed_for_long.clear();
        self.leaving.append(&mut self.dying);
    }

    /// Gives `free` each dead row that no connection needs, and returns the others.
    pub(super) fn release_dead(&mut self, is_roll_call: bool, free: impl FnMut(Row)) -> &[Row] {
        self.dead
            .extract_if(.., |row| !self.needed.contains(*row) && !self.needed_for_long.contains(*row))
            .for_each(free);
        self.needed.clear();
        if is_roll_call {
            self.needed_for_long.clear();
        }
        &self.dead
    }

    /// The rows that leave the driver now.
    pub(super) fn take_leaving(&mut self) -> Vec<Row> {
        self.dead.extend(&self.leaving);
        std::mem::take(&mut self.leaving)
    }

    /// Moves whatever is attached to an actor that moved.
    pub(super) fn carry_attached(&mut self, registry: &Registry, links: &Links, locations: &mut Locations) {
        let (moved, mut next) = (&mut self.marked[Mark::Moved as usize], 0);
        while self.carriers_moved && next < moved.rows.len() {
            let row = moved.rows[next];
            next += 1;
            if registry.is(row, Flags::LINKED) {
                locations.poses_mut()[row.index()].position = locations.position_of(links.anchor(registry, row));
                let children = links.of(registry, row).sources(Relation::Parent).iter();
                children.filter(|&&child| links.of(registry, child).attached).for_each(|&child| moved.insert(child));
            }
        }
    }

    /// Sorts the changed actors into public changes, private ones and those to review. The same pass copies the
    /// written ones into the history, while their records are in the cache.
    pub(super) fn publish(
        &mut self,
        registry: &Registry,
        tables: &mut Tables,
        links: &Links,
        locations: &Locations,
        tick: u64,
    ) {
        let [written, _, reconfigured, forced, ..] = &self.marked;
        for &row in reconfigured.rows.iter().chain(&forced.rows).chain(&self.dying) {
            self.to_review.insert(row);
        }
        links.add_families(registry, &mut self.relinked, 0);
        tables.begin_frame(tick);
        self.public.cover(registry.records().len());
        let mut written = written.rows();
        while let Some(&first) = written.first() {
            let id = registry[first].class;
            let (run, rest) = written.split_at(tables.of_mut(id).record_run(registry.records(), written, tick));
            let (class, table) = (tables.class(id), tables.of(id));
            let (conditional, any_to_review) = (class.conditional, !self.to_review.rows.is_empty());
            for &row in run {
                let withheld = || if class.withholdable == 0 { 0 } else { links.of(registry, row).withheld() };
                let is_public =
                    || table.any_changed_since(registry[row].values, class.public.live & !withheld(), tick - 1);
                if registry.is(row, Flags::SLEEPY) || any_to_review && self.to_review.contains(row) {
                    self.to_review.insert(row);
                } else if conditional && !is_public() {
                    self.private.insert(row);
                } else {
                    self.public.insert(row, locations.patch_of(row));
                }
            }
            written = rest;
        }
    }

    pub(super) fn end_tick(&mut self) {
        self.marked.iter_mut().for_each(RowSet::clear);
        self.to_review.clear();
        self.public.clear();
        self.private.clear();
        self.spawned.clear();
        // Loading a map spawns all of its actors in one tick.
        self.spawned.shrink_to(4096);
        self.leaving.append(&mut self.dying);
        self.carriers_moved = false;
        self.relinked.clear();
    }

    #[cfg(feature = "internals")]
    pub(super) fn validate(&self, registry: &Registry) {
        let mut listed = [&self.dying[..], &self.leaving, &self.dead].concat();
        listed.sort_unstable();
        let rows = (0..registry.records().len() as u32).map(Row::new);
        let despawned =
            rows.filter(|&row| registry.is_dead(row) && registry[row].values != super::tables::ValuesKey::NONE);
        assert_eq!(listed, despawned.collect::<Vec<_>>(), "the despawns that are under way");
        let is_present = |&row: &Row| registry.is(row, Flags::PRESENT);
        assert!(self.dying.iter().chain(&self.leaving).all(is_present), "an actor left before its last tick");
        assert!(!self.dead.iter().any(is_present), "an actor that left the driver can still be offered");
        let unknown = registry.rows_with(Flags::PRESENT, 0).filter(|&row| !registry.is(row, Flags::IN_DRIVER));
        assert_eq!(unknown.count(), self.spawned.len(), "the actors that the driver has yet to hear of");
    }
}
