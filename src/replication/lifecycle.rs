//! Between the scope and the channels: each verdict, ack and sleep becomes a channel's transition.
//! docs/dormancy.md has the diagram of what an actor goes through.

use super::Frame;
use super::channels::{Channels, Knowledge, Phase, Traits, has_bit};
use super::pins::{Carries, Pin, Pins};
use super::scope::{KeptActor, Scope, Shown, Slot, Verdict, is_merely_far, is_unvisited};
use crate::codec::bind::ActorHeader;
use crate::ids::{ChannelIndex, Row};
use crate::schema::descriptor::Routing;
use crate::wire::bunch::RemoveReason;
use crate::world::links::Relation;
use crate::world::{Flags, Mark, World};

pub(super) struct Lifecycle<'a> {
    frame: &'a Frame<'a>,
    scope: &'a mut Scope,
    channels: &'a mut Channels,
    pins: &'a mut Pins,
}

impl<'a> Lifecycle<'a> {
    #[inline]
    pub(super) fn new(frame: &'a Frame, scope: &'a mut Scope, channels: &'a mut Channels, pins: &'a mut Pins) -> Self {
        Self { frame, scope, channels, pins }
    }

    /// Leaves in `left`, sorted, the actors that stopped being relevant and that the client may still hold.
    #[inline(never)]
    pub(super) fn apply(&mut self, verdicts: &[(Row, Verdict)], left: &mut Vec<Row>) {
        for &(row, verdict) in verdicts {
            let mut slot = self.scope.slot(row);
            match verdict {
                Verdict::Came => self.enter(row, &mut slot),
                Verdict::Stayed => self.review(row, &mut slot, self.frame.tick - 1),
                Verdict::StayedAway => self.review_absent(row, &mut slot),
                Verdict::Went => {
                    self.leave(row, &mut slot);
                    if slot.channel().is_some() || slot.is_kept() {
                        left.push(row);
                    }
                }
            }
            self.scope.put_slot(row, slot);
        }
        left.sort_unstable();
    }

    fn enter(&mut self, row: Row, slot: &mut Slot) {
        let (world, was_in_line) = (self.frame.world, slot.is_in_line());
        let kept = self.scope.stop_keeping(row, slot);
        slot.set_wanted(true);
        self.remove_kept_predecessors(row);
        if world.is(row, Flags::GHOST) {
            self.correct_map(row, slot);
        } else if world.is(row, Flags::ON_MAP) && self.frame.paused {
            // The client may lack the map, and yet be sent this actor as the parent of one that is called.
            self.spawn(row, slot);
        } else if let Some(KeptActor { left_at, is_exact }) = kept {
            self.resume(row, slot, left_at - 1, is_exact);
        } else if world.is(row, Flags::ON_MAP) {
            let is_exact = !world.is(row, Flags::HEADER_CHANGED);
            if is_exact && !world.is_plain(row) {
                // The map has told the client which components are absent.
                self.scope.edit_shown(row, |shown| shown.header = Some(self.frame.view.header(row)));
            }
            self.resume(row, slot, 0, is_exact);
        } else if self.may_open_channel(row, *slot) {
            self.spawn(row, slot);
        } else {
            slot.set_starved(true);
            if !was_in_line {
                self.scope.join_line(row);
            }
        }
    }

    /// A client holds one actor for each id.
    #[inline]
    fn remove_kept_predecessors(&mut self, row: Row) {
        let world = self.frame.world;
        for other in world.same_id(row).filter(|&other| world.is_dead(other)) {
            let mut slot = self.scope.slot(other);
            if slot.is_kept() {
                self.remove(other, &mut slot, RemoveReason::Destroyed);
                self.scope.put_slot(other, slot);
            }
        }
    }

    /// A parent may go over the limit, since its children could otherwise hold every channel and wait for it.
    fn may_open_channel(&self, row: Row, slot: Slot) -> bool {
        self.channels.len() < self.frame.limits.max_channels
            || slot.channel().is_some()
            || self.frame.world.is(row, Flags::FROM_MAP)
            || !self.frame.world.sources(row, Relation::Parent).is_empty()
    }

    /// Takes up an actor that the client has as of the tick `since`, if that `is_exact`.
    fn resume(&mut self, row: Row, slot: &mut Slot, since: u64, is_exact: bool) {
        if !is_exact {
            self.wake(row, slot, since);
            self.scope.edit_shown(row, |shown| shown.doubtful_fields = u64::MAX);
        }
        self.review(row, slot, since);
    }

    /// Gives a channel to an actor that waits for one, whatever the limit.
    pub(super) fn spawn_if_starved(&mut self, row: Row) {
        let mut slot = self.scope.slot(row);
        if slot.is_starved() {
            slot.set_starved(false);
            self.spawn(row, &mut slot);
            self.scope.put_slot(row, slot);
        }
    }

    fn spawn(&mut self, row: Row, slot: &mut Slot) {
        let (world, header) = (self.frame.world, self.frame.view.header(row));
        let may_have = slot.channel().is_some() || world.is(row, Flags::FROM_MAP);
        let channel = self.ensure_channel(row, slot);
        self.channels.get_mut(channel).spawn(may_have, self.frame.tick);
        self.scope.edit_shown(row, |shown| shown.header = unless_plain(world, row, header));
        self.pins.forget_streamed_state(row);
        self.set_traits(row, *slot, channel, &header);
    }

    fn wake(&mut self, row: Row, slot: &mut Slot, since: u64) -> ChannelIndex {
        let channel = self.ensure_channel(row, slot);
        self.channels.get_mut(channel).wake(since, self.frame.tick);
        channel
    }

    fn ensure_channel(&mut self, row: Row, slot: &mut Slot) -> ChannelIndex {
        let world = self.frame.world;
        let channel = slot.channel().unwrap_or_else(|| {
            let rests = world.class_of(row).settings.routing == Routing::Static || world.is(row, Flags::SLEEPY);
            self.channels.open(row, world.patch_of(row).filter(|_| rests), world)
        });
        slot.set_channel(Some(channel));
        channel
    }

    /// The slot's channel, unless that is closing.
    fn awake_channel(&self, slot: Slot) -> Option<ChannelIndex> {
        slot.channel().filter(|&channel| self.channels.get(channel).phase() != Phase::Closing)
    }

    /// Something may have happened after the tick `since` to an actor that the client holds.
    fn review(&mut self, row: Row, slot: &mut Slot, since: u64) {
        let Frame { view, world, tick, now, .. } = self.frame;
        if world.is(row, Flags::GHOST) {
            return;
        }
        let class = world.class_of(row);
        let (header, shown) = (view.header(row), self.scope.header(row, class));
        let changed = world.changed_since(row, since) & header.audience.live != 0;
        let index = match self.awake_channel(*slot) {
            Some(channel) => channel,
            None if header == shown && !changed && view.wants_asleep(row) => return,
            None => self.wake(row, slot, since),
        };
        if header != shown {
            let (old, new) = (shown.audience, header.audience);
            self.scope.edit_shown(row, |shown| {
                shown.doubtful_fields |= !(old.visible & new.visible) | new.live & !old.live;
                shown.header = unless_plain(world, row, header);
            });
            self.channels.get_mut(index).rebind(*tick);
        }
        self.set_traits(row, *slot, index, &header);
        let mut channel = self.channels.get_mut(index);
        if changed {
            channel.mark_dirty();
        }
        if world.changes().was_forced(row) {
            channel.force();
        }
        // By what this connection sees, so that a hidden write does not show in when the channel closes.
        if channel.wants_sleep() && world.changed_since(row, tick - 1) & header.audience.live != 0 {
            self.channels.hold_until(index, *now + class.settings.hold);
        }
    }

    fn set_traits(&mut self, row: Row, slot: Slot, channel: ChannelIndex, header: &ActorHeader) {
        let traits = Traits {
            wants_sleep: self.frame.view.wants_asleep(row),
            is_private: header.audience.live != self.frame.world.public_fields(row),
            is_paced: slot.is_paced(),
            is_throttled: self.frame.world.frequency_of(row).is_some(),
            has_parent: header.parent != 0,
        };
        self.channels.set_traits(channel, &traits, header);
    }

    fn leave(&mut self, row: Row, slot: &mut Slot) {
        let (world, tick) = (self.frame.world, self.frame.tick);
        slot.set_wanted(false);
        if world.is(row, Flags::GHOST) {
            return;
        }
        let awake = self.awake_channel(*slot);
        let channel = awake.map(|channel| self.channels.get(channel));
        // The client may lack it, or still have it under a parent whose removal would then wait for ever.
        let is_unsure = channel.is_some_and(|channel| {
            channel.client_may_lack_actor() || channel.phase() == Phase::Binding && world.is(row, Flags::HEADER_CHANGED)
        });
        if world.is(row, Flags::ON_MAP) {
            self.scope.edit_shown(row, |shown| *shown = Shown::default());
        } else if !is_unsure
            && !world.is_dead(row)
            && self.may_keep(row, channel.map_or(tick - 1, |channel| channel.baseline()))
        {
            let is_exact = awake.is_none_or(|channel| !is_behind(world, self.scope, self.channels, channel));
            self.keep(row, slot, is_exact);
        } else {
            return self.remove(row, slot, reason_for(self.frame, row));
        }
        if let Some(channel) = awake {
            self.channels.get_mut(channel).sleep(tick);
        }
    }

    /// One that has moved since the tick that the client is known to have is not kept: the client would show it where
    /// it no longer is.
    fn may_keep(&self, row: Row, known_at: u64) -> bool {
        let Frame { view, world, limits, .. } = self.frame;
        let class = world.class_of(row);
        class.settings.keep
            && limits.max_kept_actors > 0
            && view.wants_asleep(row)
            && class.position.is_some_and(|field| !has_bit(world.changed_since(row, known_at), field))
            && self.scope.header(row, class).parent == 0
            && is_merely_far(view, row)
            && !self.shares_id_with_closing(row)
    }

    fn shares_id_with_closing(&self, row: Row) -> bool {
        closing_with_id_of(self.frame.world, self.scope, self.channels, row).next().is_some()
    }

    fn keep(&mut self, row: Row, slot: &mut Slot, is_exact: bool) {
        self.scope.keep(row, slot, KeptActor { left_at: self.frame.tick, is_exact });
        while let Some(oldest) = self.scope.oldest_kept_past(self.frame.limits.max_kept_actors) {
            let mut slot = self.scope.slot(oldest);
            self.remove(oldest, &mut slot, reason_for(self.frame, oldest));
            self.scope.put_slot(oldest, slot);
        }
    }

    /// Something may have happened to an actor that is not relevant, and that the client may still hold.
    fn review_absent(&mut self, row: Row, slot: &mut Slot) {
        slot.set_wanted(false);
        let must_go = if slot.is_kept() && !self.frame.world.is(row, Flags::PRESENT) {
            !is_unvisited(&self.frame.view, row)
        } else if slot.is_kept() {
            !self.may_keep(row, self.frame.tick - 1)
        } else {
            let falls_asleep =
                slot.channel().is_some_and(|channel| self.channels.get(channel).close_reason().is_none());
            falls_asleep && !self.frame.world.is(row, Flags::ON_MAP)
        };
        if must_go {
            self.remove(row, slot, reason_for(self.frame, row));
        }
    }

    /// Takes an actor from the client, or merely frees its channel if the client never heard of it.
    fn remove(&mut self, row: Row, slot: &mut Slot, reason: RemoveReason) {
        self.scope.stop_keeping(row, slot);
        match slot.channel() {
            Some(channel) if self.channels.get(channel).client_has() == Knowledge::Nothing => {
                self.channels.free(channel);
                slot.set_channel(None);
            }
            _ => {
                let channel = self.ensure_channel(row, slot);
                self.channels.get_mut(channel).remove(reason, self.frame.tick);
            }
        }
    }

    /// Removes an actor that died in this tick.
    pub(super) fn remove_dead(&mut self, row: Row) {
        let mut slot = self.scope.slot(row);
        if slot.is_served() {
            let is_torn_off = self.frame.world.is(row, Flags::TORN_OFF);
            self.remove(row, &mut slot, if is_torn_off { RemoveReason::TornOff } else { reason_for(self.frame, row) });
        }
        self.scope.forget_dead(row, slot);
    }

    /// A viewer came to where a map actor used to be. Its client still shows it there, unless it follows the real one.
    fn correct_map(&mut self, ghost: Row, slot: &mut Slot) {
        let origin = self.frame.world.origin_of(ghost);
        let of_origin = origin.map(|row| self.scope.slot(row)).unwrap_or_default();
        let follows_origin = of_origin.channel().is_some() || of_origin.is_wanted() || of_origin.is_kept();
        if !follows_origin && slot.channel().is_none() {
            self.remove(ghost, slot, origin.map_or(RemoveReason::Destroyed, |row| reason_for(self.frame, row)));
        }
    }

    /// Closes the channel of each actor that wants to sleep, once the client has acked everything about it.
    #[inline]
    pub(super) fn put_to_sleep(&mut self, ready_to_sleep: &mut Vec<ChannelIndex>) {
        ready_to_sleep.clear();
        self.channels.ready_to_sleep(self.frame.now).for_each(|channel| ready_to_sleep.push(channel));
        for &channel in &*ready_to_sleep {
            let row = self.channels.get(channel).row();
            let is_acked = !self.pins.holds(row) && !is_behind(self.frame.world, self.scope, self.channels, channel);
            if is_acked && !self.shares_id_with_closing(row) {
                self.channels.get_mut(channel).sleep(self.frame.tick);
            }
        }
    }

    /// The client has acked a channel's bind or close.
    pub(super) fn finish_phase(&mut self, index: ChannelIndex) {
        let mut channel = self.channels.get_mut(index);
        let row = channel.row();
        if channel.phase() == Phase::Binding {
            channel.confirm_bind();
            self.scope.edit_shown(row, |shown| shown.doubtful_fields = 0);
        } else {
            self.channels.free(index);
            let mut slot = self.scope.slot(row);
            slot.set_channel(None);
            self.scope.put_slot(row, slot);
        }
    }

    /// The client has acked a message about an actor.
    pub(super) fn confirm_message(&mut self, Pin { row, carries, tick, .. }: Pin) {
        let Some(index) = self.scope.slot(row).channel() else { return };
        let mut channel = self.channels.get_mut(index);
        if !self.pins.freezes(row) {
            channel.set_frozen(false);
        }
        match (carries, channel.phase()) {
            (_, Phase::Binding | Phase::Closing) if channel.began_after(tick) => {}
            (Carries::State { .. }, phase @ (Phase::Binding | Phase::Live)) => {
                if channel.baseline() < tick {
                    channel.assume_baseline(tick);
                }
                if phase == Phase::Binding {
                    self.finish_phase(index);
                }
            }
            (Carries::Close, Phase::Closing) => self.finish_phase(index),
            _ => {}
        }
    }
}

fn unless_plain(world: &World, row: Row, header: ActorHeader) -> Option<ActorHeader> {
    (header != ActorHeader::plain(world.class_of(row))).then_some(header)
}

fn reason_for(frame: &Frame, row: Row) -> RemoveReason {
    if frame.world.is_dead(row) && !frame.world.changes().marked(Mark::Withdrawn).contains(row) {
        RemoveReason::Destroyed
    } else if frame.view.lacks_level(row) {
        RemoveReason::LevelUnloaded
    } else {
        RemoveReason::NotRelevant
    }
}

/// Whether the client lacks, or has not acked, something of an actor whose channel is not closing.
pub(super) fn is_behind(world: &World, scope: &Scope, channels: &Channels, channel: ChannelIndex) -> bool {
    let channel = channels.get(channel);
    channel.phase() == Phase::Binding || scope.sees_change(world, channel.row(), channel.baseline())
}

/// The other actors with this one's id whose closes are not acked.
pub(super) fn closing_with_id_of(
    world: &World,
    scope: &Scope,
    channels: &Channels,
    row: Row,
) -> impl Iterator<Item = Row> {
    world.same_id(row).filter(|&other| channels.of(scope, other).is_some_and(|it| it.phase() == Phase::Closing))
}
