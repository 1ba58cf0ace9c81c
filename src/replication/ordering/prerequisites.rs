//! What must reach the client before what: a parent before its child, and a predecessor's last word before the spawn
//! of the next actor with its id. A client holds one actor for each id, so that spawn ends the predecessor.

use smallvec::SmallVec;

use crate::ids::{ChannelIndex, Row};
use crate::replication::channels::{Channels, Knowledge, Phase};
use crate::replication::lifecycle::closing_with_id_of;
use crate::replication::pins::Pins;
use crate::replication::scope::{Scope, has_last_word};
use crate::schema::BULK_STREAM;
use crate::world::{Flags, World};

/// Answers those questions, and changes nothing.
#[derive(Clone, Copy)]
pub(in crate::replication) struct Prerequisites<'a> {
    world: &'a World,
    scope: &'a Scope,
    channels: &'a Channels,
    pins: &'a Pins,
}

impl<'a> Prerequisites<'a> {
    #[inline]
    pub(in crate::replication) fn new(
        world: &'a World,
        scope: &'a Scope,
        channels: &'a Channels,
        pins: &'a Pins,
    ) -> Self {
        Self { world, scope, channels, pins }
    }

    /// The channels of the parents that the client is not known to have, from the top down.
    #[inline]
    pub(in crate::replication) fn unsure_ancestors(self, channel: ChannelIndex) -> SmallVec<[ChannelIndex; 4]> {
        let channel = self.channels.get(channel);
        if !channel.has_parent() {
            return SmallVec::new();
        }
        let is_unsure = |&parent: &ChannelIndex| self.channels.get(parent).client_may_lack_actor();
        let parents = self.world.ancestors(channel.row());
        let mut unsure: SmallVec<_> =
            parents.map_while(|row| self.scope.slot(row).channel().filter(is_unsure)).collect();
        unsure.reverse();
        unsure
    }

    /// Whether any of these binds is in a stream, or waits for one.
    pub(in crate::replication) fn is_any_held_back(self, binds: &[ChannelIndex]) -> bool {
        let mut binds = binds.iter().map(|&channel| self.channels.get(channel));
        binds.any(|channel| channel.is_frozen() || self.would_overtake(channel.row()))
    }

    /// Whether an actor's spawn would end a predecessor that still has calls to run.
    pub(in crate::replication) fn would_overtake(self, row: Row) -> bool {
        self.world.is(row, Flags::REPLACES) && self.closing_with_id_of(row).any(|other| self.pins.holds(other))
    }

    fn closing_with_id_of(self, row: Row) -> impl Iterator<Item = Row> {
        closing_with_id_of(self.world, self.scope, self.channels, row)
    }

    /// Oldest first.
    fn predecessors(self, row: Row) -> impl Iterator<Item = Row> {
        self.world.same_id(row).filter(move |&other| self.world.incarnation(other) < self.world.incarnation(row))
    }

    /// The first predecessor that died in this tick and is still to be removed.
    pub(super) fn dying_predecessor(self, row: Row) -> Option<Row> {
        self.predecessors(row).find(|&other| self.scope.slot(other).is_wanted())
    }

    /// A predecessor that may have a call or a last state to come in this tick, and that the client has or can be given.
    pub(super) fn stand_in_for(self, row: Row, tick: u64) -> Option<Row> {
        let has_just_left = |other: Row| {
            let channel = self.channels.of(self.scope, other);
            // If its spawn was lost, the child would come with no parent. That is worse than a missed last call.
            channel.is_some_and(|it| it.phase() == Phase::Closing && it.is_dirty() && it.began_after(tick - 1))
                && !self.may_be_missing(other)
        };
        let is_there = |other: Row| self.scope.slot(other).is_wanted() || has_just_left(other);
        self.predecessors(row).find(|&other| has_last_word(self.world, other) && is_there(other))
    }

    /// Whether a message that is added to the calls' stream could find the actor missing.
    pub(super) fn may_be_missing(self, row: Row) -> bool {
        self.channels.of(self.scope, row).is_some_and(|channel| channel.client_may_lack_actor())
            && self.pins.streamed_at(row).is_none()
    }

    /// Whether a call on an actor that is leaving could run on another with its id: on a successor that is in the
    /// calls' stream, or on a predecessor that the client still holds in its place.
    pub(super) fn may_be_mistaken(self, row: Row) -> bool {
        let is_streamed = |row: Row| self.pins.streamed_at(row).is_some();
        let is_successor = |other: Row| self.world.incarnation(other) > self.world.incarnation(row);
        let may_hold_predecessor = self.world.is(row, Flags::REPLACES)
            && self.channels.of(self.scope, row).is_none_or(|channel| channel.client_has() < Knowledge::Channel)
            && !is_streamed(row)
            && self.closing_with_id_of(row).next().is_some();
        may_hold_predecessor || self.world.same_id(row).any(|other| is_successor(other) && is_streamed(other))
    }

    /// Whether the bulk stream still speaks of an actor, or of a predecessor. Only while the client holds the later
    /// one can it tell that the earlier one's state is out of date.
    pub(super) fn awaits_bulk(self, row: Row) -> bool {
        let in_bulk = |row: Row| self.pins.holds_in(BULK_STREAM, row);
        let is_earlier = |other: Row| self.world.incarnation(other) < self.world.incarnation(row);
        in_bulk(row) || self.closing_with_id_of(row).any(|other| in_bulk(other) && is_earlier(other))
    }
}
