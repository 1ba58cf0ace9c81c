//! The life of a slot: spawn, wake, sleep, keep and removal. docs/dormancy.md has the diagram.

use super::Serving;
use super::channels::{has_bit, put_bit};
use super::holdings::{Holdings, Slot, state};
use super::reconcile::is_merely_far;
use crate::codec::bind::ActorHeader;
use crate::ids::Row;
use crate::schema::descriptor::Routing;
use crate::wire::bunch::RemoveReason;
use crate::world::links::Relation;
use crate::world::{Flags, NONE, World};

impl Holdings {
    /// The client should now hold an actor.
    pub(super) fn begin(&mut self, serving: &Serving, row: Row, slot: &mut Slot) {
        let (world, is_in_line) = (serving.view.world, slot.is(state::STARVED) && !slot.is(state::CALLED_UP));
        let kept = if slot.is(state::KEPT) { self.rare().kept.remove(&row) } else { None };
        slot.flags = slot.flags & !(state::KEPT | state::STARVED | state::CALLED_UP) | state::WANTED;
        if world.is(row, Flags::GHOST) {
            return self.correct_map(serving, row, slot);
        }
        if world.is(row, Flags::ON_MAP) && serving.paused {
            // The client may lack the map, and yet be sent this actor as the parent of one that is called.
            return self.spawn(serving, row, slot);
        }
        // The tick whose state the client has, and whether that can be relied on.
        let had = match kept {
            Some((left_at, exact)) => Some((left_at - 1, exact)),
            None => world.is(row, Flags::ON_MAP).then_some((0, !world.is(row, Flags::HEADER_CHANGED))),
        };
        if let Some((since, exact)) = had {
            if !exact {
                self.wake(serving, row, slot, since);
                self.edit_detail(row, |detail| detail.unknown = u64::MAX);
            } else if kept.is_none() && !world.is_plain(row) {
                // The map has told the client which components are absent.
                self.edit_detail(row, |detail| detail.told = Some(serving.view.facts(row)));
            }
            return self.review(serving, row, slot, since);
        }
        // A parent may go over the limit, since its children could otherwise hold every channel and wait for it.
        let exempt =
            slot.channel != NONE || world.is(row, Flags::FROM_MAP) || !world.sources(row, Relation::Parent).is_empty();
        if !exempt && self.channels.open as usize >= serving.limits.max_channels {
            slot.flags |= state::STARVED;
            if !is_in_line {
                self.rare().starved.push(row);
            }
            return;
        }
        self.spawn(serving, row, slot);
    }

    pub(super) fn spawn(&mut self, serving: &Serving, row: Row, slot: &mut Slot) {
        let (world, facts) = (serving.view.world, serving.view.facts(row));
        let may_have_it = slot.channel != NONE || world.is(row, Flags::FROM_MAP);
        slot.flags &= !state::STARVED;
        let channel = self.ensure_channel(world, row, slot);
        let (block, lane) = self.channels.at_mut(channel);
        block.begin_binding(lane, serving.tick);
        block.assume_baseline(lane, 0);
        put_bit(&mut block.fresh, lane, true);
        put_bit(&mut block.bound, lane, false);
        put_bit(&mut block.told, lane, may_have_it);
        let told = (facts != ActorHeader::plain(world.class_of(row))).then_some(facts);
        self.edit_detail(row, |detail| (detail.told, detail.streamed) = (told, 0));
        self.tune(serving, row, *slot, &facts);
    }

    fn ensure_channel(&mut self, world: &World, row: Row, slot: &mut Slot) -> u32 {
        if slot.channel == NONE {
            let rests = world.class_of(row).settings.routing == Routing::Static || world.is(row, Flags::SLEEPY);
            slot.channel = self.channels.open(row, world.patch_of(row).filter(|_| rests), world);
        }
        slot.channel
    }

    /// Binds a channel to an actor that the client holds asleep, with its state of the tick `since`.
    fn wake(&mut self, serving: &Serving, row: Row, slot: &mut Slot, since: u64) {
        let channel = self.ensure_channel(serving.view.world, row, slot);
        let (block, lane) = self.channels.at_mut(channel);
        block.begin_binding(lane, serving.tick);
        block.assume_baseline(lane, since);
        put_bit(&mut block.told, lane, true);
        put_bit(&mut block.fresh, lane, false);
    }

    /// Something may have happened to an actor that the client holds, after the tick `since`.
    pub(super) fn review(&mut self, serving: &Serving, row: Row, slot: &mut Slot, since: u64) {
        let (view, world) = (&serving.view, serving.view.world);
        if world.is(row, Flags::GHOST) {
            return;
        }
        let class = world.class_of(row);
        let (facts, told) = (view.facts(row), self.told(row, class));
        let changed = world.changed_since(row, since) & facts.audience.live != 0;
        if slot
            .channel()
            .map(|channel| self.channels.at(channel))
            .is_none_or(|(block, lane)| has_bit(block.closing, lane))
        {
            if facts == told && !changed && view.wants_asleep(row) {
                return;
            }
            self.wake(serving, row, slot, since);
        }
        if facts != told {
            let (old, new) = (told.audience, facts.audience);
            self.edit_detail(row, |detail| {
                detail.unknown |= !(old.visible & new.visible) | new.live & !old.live;
                detail.told = (facts != ActorHeader::plain(class)).then_some(facts);
            });
            let (block, lane) = self.channels.at_mut(slot.channel);
            block.begin_binding(lane, serving.tick);
        }
        self.tune(serving, row, *slot, &facts);
        let (block, lane) = self.channels.at_mut(slot.channel);
        block.dirty |= u64::from(changed) << lane;
        if world.changes().was_forced(row) {
            block.forced |= (block.throttled | block.paced) & block.dirty & 1 << lane;
        }
        // By what this connection sees, so that a hidden write does not show in when the channel closes.
        if has_bit(block.pending, lane) && world.changed_since(row, serving.tick - 1) & facts.audience.live != 0 {
            block.held |= 1 << lane;
            self.schedule.hold(slot.channel, serving.now + class.settings.hold);
        }
    }

    fn tune(&mut self, serving: &Serving, row: Row, slot: Slot, facts: &ActorHeader) {
        let (world, (block, lane)) = (serving.view.world, self.channels.at_mut(slot.channel));
        put_bit(&mut block.pending, lane, serving.view.wants_asleep(row));
        put_bit(&mut block.private, lane, facts.audience.live != world.public_fields(row));
        put_bit(&mut block.paced, lane, slot.offers > 0 && slot.offers == u16::from(slot.paced_offers));
        put_bit(&mut block.child, lane, facts.parent != 0);
        let throttled = world.frequency_of(row).is_some();
        if throttled && !has_bit(block.throttled, lane) {
            self.schedule.forget_last_send(slot.channel);
        }
        put_bit(&mut block.throttled, lane, throttled);
        block.forced &= block.throttled | block.paced;
    }

    /// An actor is no longer relevant.
    pub(super) fn end(&mut self, serving: &Serving, row: Row, slot: &mut Slot) {
        let world = serving.view.world;
        slot.flags &= !state::WANTED;
        if world.is(row, Flags::GHOST) {
            return;
        }
        let awake =
            slot.channel().filter(|&channel| !has_bit(self.channels.at(channel).0.closing, channel as usize % 64));
        // The client may lack it, or still have it under a parent whose removal would then wait for ever.
        let is_unsure = awake.map(|channel| self.channels.at(channel)).is_some_and(|(block, lane)| {
            has_bit(block.fresh, lane) || has_bit(block.binding, lane) && world.is(row, Flags::HEADER_CHANGED)
        });
        let known_at = awake.map(|channel| self.channels.at(channel)).map(|(block, lane)| block.baseline(lane));
        if world.is(row, Flags::ON_MAP) {
            self.edit_detail(row, |detail| (detail.told, detail.unknown) = (None, 0));
        } else if !is_unsure && self.may_keep(serving, row, known_at.unwrap_or(serving.tick - 1)) {
            let exact = awake.is_none_or(|channel| !self.is_behind(channel, world));
            self.keep(serving, row, slot, exact);
        } else {
            return self.remove(serving, row, slot, reason_for(serving, row));
        }
        if let Some((block, lane)) = awake.map(|channel| self.channels.at_mut(channel)) {
            block.begin_closing(lane, None, serving.tick);
        }
    }

    /// One that has moved since the tick that the client is known to have is not kept: the client would show it where
    /// it no longer is.
    fn may_keep(&self, serving: &Serving, row: Row, known_at: u64) -> bool {
        let (view, world) = (&serving.view, serving.view.world);
        let class = world.class_of(row);
        class.settings.keep
            && serving.limits.max_kept_actors > 0
            && !world.is_dead(row)
            && view.wants_asleep(row)
            && class.position.is_some_and(|field| !has_bit(world.changed_since(row, known_at), field))
            && self.told(row, class).parent == 0
            && is_merely_far(view, row)
            && !self.has_namesake(world, row)
    }

    fn keep(&mut self, serving: &Serving, row: Row, slot: &mut Slot, exact: bool) {
        slot.flags |= state::KEPT;
        let rare = self.rare();
        rare.kept.insert(row, (serving.tick, exact));
        rare.kept_order.push_back((row, serving.tick));
        let is_current = |kept: &rustc_hash::FxHashMap<Row, (u64, bool)>, (row, at): (Row, u64)| {
            kept.get(&row).is_some_and(|kept| kept.0 == at)
        };
        if rare.kept_order.len() > 2 * rare.kept.len() + 16 {
            rare.kept_order.retain(|&entry| is_current(&rare.kept, entry));
        }
        while self.rare().kept.len() > serving.limits.max_kept_actors {
            let rare = self.rare();
            if let Some((oldest, _)) = rare.kept_order.pop_front().filter(|&entry| is_current(&rare.kept, entry)) {
                let mut slot = self.slot(oldest);
                self.remove(serving, oldest, &mut slot, RemoveReason::NotRelevant);
                self.put_slot(oldest, slot);
            }
        }
    }

    /// Something may have happened to an actor that is not relevant, and that the client may still hold.
    pub(super) fn review_absent(&mut self, serving: &Serving, row: Row, slot: &mut Slot) {
        slot.flags &= !(state::WANTED | state::STARVED | state::CALLED_UP);
        let falling_asleep = slot
            .channel()
            .map(|channel| self.channels.at(channel))
            .is_some_and(|(block, lane)| block.lanes.reasons[lane].is_none());
        let must_go = if slot.is(state::KEPT) {
            !self.may_keep(serving, row, serving.tick - 1)
        } else {
            falling_asleep && !serving.view.world.is(row, Flags::ON_MAP)
        };
        if must_go {
            self.remove(serving, row, slot, reason_for(serving, row));
        }
    }

    /// Takes an actor from the client, or merely frees its channel if the client never heard of it.
    pub(super) fn remove(&mut self, serving: &Serving, row: Row, slot: &mut Slot, reason: RemoveReason) {
        if slot.is(state::KEPT) {
            self.rare().kept.remove(&row);
            slot.flags &= !state::KEPT;
        }
        let had_channel = slot.channel != NONE;
        let channel = self.ensure_channel(serving.view.world, row, slot);
        let (block, lane) = self.channels.at_mut(channel);
        if had_channel && !has_bit(block.told, lane) {
            self.channels.free(std::mem::replace(&mut slot.channel, NONE));
        } else {
            block.told |= 1 << lane;
            block.begin_closing(lane, Some(reason), serving.tick);
        }
    }

    /// A viewer came to where a map actor used to be. Its client still shows it there, unless it follows the real one.
    fn correct_map(&mut self, serving: &Serving, ghost: Row, slot: &mut Slot) {
        let origin = serving.view.world.origin_of(ghost);
        let follows_origin = origin
            .map(|row| self.slot(row))
            .is_some_and(|slot| slot.channel != NONE || slot.is(state::WANTED | state::KEPT));
        if !follows_origin && slot.channel == NONE {
            self.remove(serving, ghost, slot, origin.map_or(RemoveReason::Destroyed, |row| reason_for(serving, row)));
        }
    }

    /// Closes the channel of each actor that wants to sleep, once the client has acked everything about it.
    #[inline]
    pub(super) fn put_to_sleep(&mut self, serving: &Serving, ready: &mut Vec<u32>) {
        let world = serving.view.world;
        ready.clear();
        for index in self.channels.busy().filter(|&index| self.channels[index].pending != 0) {
            let block = &self.channels[index];
            let quiet = block.pending & !(block.dirty | block.lost | block.binding | block.frozen);
            let channels = crate::bits::ones(quiet).map(|lane| super::channels::channel_of(index, lane));
            ready.extend(channels.filter(|&channel| {
                !has_bit(block.held, channel as usize % 64) || self.schedule.held_until(channel) <= serving.now
            }));
        }
        for &channel in &*ready {
            let (block, lane) = self.channels.at(channel);
            let row = block.rows[lane];
            if self.detail(row).pins == [0; 2] && !self.is_behind(channel, world) && !self.has_namesake(world, row) {
                self.channels.at_mut(channel).0.begin_closing(lane, None, serving.tick);
            }
        }
    }
}

pub(super) fn reason_for(serving: &Serving, row: Row) -> RemoveReason {
    if serving.view.world.is_dead(row) {
        RemoveReason::Destroyed
    } else if serving.view.lacks_level(row) {
        RemoveReason::LevelUnloaded
    } else {
        RemoveReason::NotRelevant
    }
}
