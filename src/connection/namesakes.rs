//! Actors that share an id. A client holds one at a time, and the spawn of a later one ends the earlier.

use super::channels::{Block, has_bit};
use super::holdings::{Holdings, state};
use super::reconcile::has_last_word;
use crate::ids::Row;
use crate::schema::BULK_STREAM;
use crate::world::{Flags, World};

impl Holdings {
    /// Those whose closes are not acked.
    fn closing_namesakes(&self, world: &World, row: Row) -> impl Iterator<Item = Row> {
        world.same_id(row).filter(|&other| {
            let channel = self.slot(other).channel().map(|channel| self.channels.at(channel));
            channel.is_some_and(|(block, lane)| has_bit(block.closing, lane))
        })
    }

    pub(super) fn has_namesake(&self, world: &World, row: Row) -> bool {
        self.closing_namesakes(world, row).next().is_some()
    }

    /// The first of the earlier ones that died in this tick and are still to be removed.
    pub(super) fn unburied_namesake(&self, world: &World, row: Row) -> Option<Row> {
        world
            .same_id(row)
            .find(|&other| world.incarnation(other) < world.incarnation(row) && self.slot(other).is(state::WANTED))
    }

    /// An earlier one that may have a call or a last state to come in this tick, and that the client has or can be given.
    pub(super) fn stand_in_for(&self, world: &World, row: Row, tick: u64) -> Option<Row> {
        let has_just_left = |other: Row| {
            let channel = self.slot(other).channel().map(|channel| self.channels.at(channel));
            let is_closing = |(block, lane): (&Block, _)| {
                has_bit(block.closing & block.dirty, lane) && block.began_after(lane, tick - 1)
            };
            // If its spawn was lost, the child would come with no parent. That is worse than a missed last call.
            channel.is_some_and(is_closing) && !self.is_unsent(other)
        };
        let mut earlier = world.same_id(row).filter(|&other| world.incarnation(other) < world.incarnation(row));
        earlier
            .find(|&other| has_last_word(world, other) && (self.slot(other).is(state::WANTED) || has_just_left(other)))
    }

    /// Whether a later one is in the calls' stream, and would get a call that is meant for this.
    pub(super) fn is_superseded(&self, world: &World, row: Row) -> bool {
        world
            .same_id(row)
            .any(|other| world.incarnation(other) > world.incarnation(row) && self.detail(other).streamed != 0)
    }

    /// Whether the client may lack an actor that is leaving, and still hold an earlier one with its id.
    pub(super) fn may_be_mistaken(&self, world: &World, row: Row) -> bool {
        let channel = self.slot(row).channel().map(|channel| self.channels.at(channel));
        world.is(row, Flags::REPLACES)
            && channel.is_none_or(|(block, lane)| !has_bit(block.bound, lane))
            && self.detail(row).streamed == 0
            && self.has_namesake(world, row)
    }

    /// Whether the bulk stream still speaks of an actor, or of an earlier namesake. Only while the client holds the
    /// later one can it tell that the earlier one's state is out of date.
    pub(super) fn awaits_bulk(&self, world: &World, row: Row) -> bool {
        let in_bulk = |row: Row| self.detail(row).pins[BULK_STREAM] > 0;
        let is_earlier = |other: Row| world.incarnation(other) < world.incarnation(row);
        in_bulk(row) || self.closing_namesakes(world, row).any(|other| in_bulk(other) && is_earlier(other))
    }

    /// Whether an actor's spawn would end a namesake that still has calls to run.
    pub(super) fn is_overtaking(&self, world: &World, row: Row) -> bool {
        world.is(row, Flags::REPLACES)
            && self.closing_namesakes(world, row).any(|other| self.detail(other).pins != [0; 2])
    }
}
