//! The second stage: a connection's channels, what was sent and acked on each, and which are dirty.

mod block;
mod blocks;
mod last_sent;

use std::ops::{Index, IndexMut};
use std::time::Duration;

pub(crate) use self::block::channel::{Channel, Knowledge, Phase, Traits};
pub(crate) use self::block::{Block, LANES, has_bit};
use self::blocks::Blocks;
use self::last_sent::LastSent;
use super::Frame;
use super::scope::Scope;
use crate::bits::ones;
use crate::codec::age::MAX_AGE;
use crate::codec::bind::ActorHeader;
use crate::ids::{ChannelIndex, Row, Time};
use crate::spatial::patches::{Footprint, Patch};
use crate::world::World;

/// About how many bit tests of a scan one look-up in the slots costs.
const LOOKUP_COST: usize = 4;

/// Some of the blocks, and perhaps more: blocks that are 64 apart share a bit.
#[derive(Clone, Copy, Default)]
struct BlockSet(u64);

impl BlockSet {
    const ALL: Self = Self(u64::MAX);

    #[inline]
    fn insert(&mut self, index: usize) {
        self.0 |= 1 << (index % 64);
    }

    #[inline]
    fn filtered(self, len: usize, keep: impl Fn(usize) -> bool) -> Self {
        let mut kept = Self::default();
        self.below(len).filter(|&index| keep(index)).for_each(|index| kept.insert(index));
        kept
    }

    /// In order.
    #[inline]
    fn below(self, len: usize) -> impl Iterator<Item = usize> {
        let (mut first, mut left) = (0, self.0);
        std::iter::from_fn(move || {
            if left == 0 {
                // The same bits stand for the next 64 blocks.
                first += 64;
                left = self.0;
            }
            let index = first + left.trailing_zeros() as usize;
            left &= left.wrapping_sub(1);
            (index < len && self.0 != 0).then_some(index)
        })
    }
}

/// The columns of a block whose channels have an update frequency, or hold off their sleep.
#[derive(Clone)]
struct Timers {
    period_began: [Option<Time>; LANES],
    held_until: [Time; LANES],
}

/// The channels of actors that move are in moving blocks, which every tick looks at. The others are in still ones,
/// which most ticks do not touch. The first block is a moving one, since its gap is the shortest.
pub(crate) struct Channels {
    open: u32,
    /// How many still channels were opened since the footprint was last made anew.
    opened_still: u32,
    /// For still and for moving channels, a block before which none has room.
    first_with_room: [u32; 2],
    moving: BlockSet,
    /// Every block that is not quiet. Borrowing one to change it puts it here.
    busy: BlockSet,
    /// Every block that has a private channel.
    private: BlockSet,
    /// The private channel that was last possessed, with its live fields. A player's own pawn changes in every tick,
    /// and this saves finding its header.
    pawn: Option<(ChannelIndex, u64)>,
    /// Covers the patch of every still channel's actor.
    footprint: Footprint,
    /// By block, as far as any needs them.
    timers: Vec<Timers>,
    last_sent: Option<Box<LastSent>>,
    blocks: Blocks,
}

impl Default for Channels {
    fn default() -> Self {
        Self {
            open: 0,
            opened_still: 0,
            first_with_room: [0; 2],
            moving: BlockSet(1),
            busy: BlockSet::default(),
            private: BlockSet::default(),
            pawn: None,
            footprint: Footprint::default(),
            timers: Vec::new(),
            last_sent: None,
            blocks: Blocks::default(),
        }
    }
}

impl Index<usize> for Channels {
    type Output = Block;

    #[inline]
    fn index(&self, index: usize) -> &Block {
        &self.blocks[index]
    }
}

impl IndexMut<usize> for Channels {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Block {
        self.busy.insert(index);
        &mut self.blocks[index]
    }
}

impl Channels {
    /// How many are open.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.open as usize
    }

    #[inline]
    pub(crate) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub(crate) fn get(&self, channel: ChannelIndex) -> Channel<&Block> {
        Channel::new(&self[channel.block()], channel.lane())
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, channel: ChannelIndex) -> Channel<&mut Block> {
        Channel::new(&mut self[channel.block()], channel.lane())
    }

    /// An actor's channel, if it has one.
    #[inline]
    pub(crate) fn of(&self, scope: &Scope, row: Row) -> Option<Channel<&Block>> {
        Some(self.get(scope.slot(row).channel()?))
    }

    /// The blocks that may have something to send, to close or to put to sleep.
    #[inline]
    pub(crate) fn busy(&self) -> impl Iterator<Item = usize> + use<> {
        self.busy.below(self.block_count())
    }

    /// The channels whose bit is set in the mask that `bits` picks, which is one that keeps a block from being quiet.
    #[inline]
    pub(crate) fn select(&self, bits: impl Fn(&Block) -> u64) -> impl Iterator<Item = ChannelIndex> {
        self.busy().flat_map(move |index| ones(bits(&self[index])).map(move |lane| ChannelIndex::at(index, lane)))
    }

    /// The actors whose channels are neither binding nor closing.
    #[inline]
    pub(crate) fn live_rows(&self) -> impl Iterator<Item = Row> {
        let blocks = (0..self.block_count()).map(|index| &self[index]);
        blocks
            .flat_map(|block| ones(block.open() & !(block.binding() | block.closing())).map(|lane| block.rows()[lane]))
    }

    /// Lets later ticks skip the blocks that are quiet.
    #[inline]
    pub(crate) fn rest(&mut self) {
        self.busy = self.busy.filtered(self.block_count(), |index| !self[index].is_quiet());
    }

    /// The blocks that may hold an actor with a public change.
    #[inline]
    fn near_changes(&self, world: &World) -> BlockSet {
        if world.changes().public().patches().meets(&self.footprint) { BlockSet::ALL } else { self.moving }
    }

    /// Dirties the channels of the actors to which nothing happened but a change that strangers see.
    #[inline]
    pub(crate) fn mark_public_changes(&mut self, frame: &Frame, scope: &Scope) {
        let changed = frame.world.changes().public();
        if changed.rows().len() * LOOKUP_COST < self.len() {
            for channel in changed.rows().iter().filter_map(|&row| scope.slot(row).channel()) {
                let hit = self[channel.block()].clean() & 1 << channel.lane();
                self.mark_hits(frame, scope, channel.block(), hit);
            }
            return;
        }
        for index in self.near_changes(frame.world).below(self.block_count()) {
            let hits = changed.test(self[index].rows(), self[index].clean());
            self.mark_hits(frame, scope, index, hits);
        }
    }

    /// The same for the changes that strangers do not see, which concern only the private channels.
    #[inline]
    pub(crate) fn mark_private_changes(&mut self, frame: &Frame, scope: &Scope) {
        let changed = frame.world.changes().private();
        if changed.rows().is_empty() {
            return;
        }
        for index in self.private.below(self.block_count()) {
            let block = &self[index];
            let hits = ones(block.private() & block.clean()).filter(|&lane| changed.contains(block.rows()[lane]));
            self.mark_hits(frame, scope, index, hits.fold(0, |hits, lane| hits | 1 << lane));
        }
    }

    #[inline(always)]
    fn mark_hits(&mut self, frame: &Frame, scope: &Scope, index: usize, mut hits: u64) {
        if hits == 0 {
            return;
        }
        for lane in ones(hits & self[index].private()) {
            let live = self.live_fields(frame.world, scope, ChannelIndex::at(index, lane));
            if !frame.world.any_changed_since(self[index].rows()[lane], live, frame.tick - 1) {
                hits &= !(1 << lane);
            }
        }
        self[index].mark_dirty(hits);
    }

    /// The channel of the pawn that was last possessed, if that is private.
    #[inline]
    pub(crate) fn pawn(&self) -> Option<ChannelIndex> {
        self.pawn.map(|(channel, _)| channel)
    }

    /// The fields whose changes a private channel is sent.
    #[inline]
    pub(crate) fn live_fields(&self, world: &World, scope: &Scope, channel: ChannelIndex) -> u64 {
        match self.pawn {
            Some((pawn, live)) if pawn == channel => live,
            _ => {
                let row = self.get(channel).row();
                scope.header(row, world.class_of(row)).audience.live
            }
        }
    }

    /// Marks the channels that are due in this tick, and returns how many they are.
    #[inline]
    pub(crate) fn find_due(&mut self, frame: &Frame) -> usize {
        let mut count = 0;
        for index in self.busy() {
            let block = &mut self.blocks[index];
            block.find_due(|lane, row| is_rested(frame, row, self.timers[index].period_began[lane]));
            count += block.due().count_ones() as usize;
            if self.last_sent.is_some() {
                let is_old = |&lane: &usize| frame.tick - block.baseline(lane) > MAX_AGE;
                let old = ones(block.due() & block.throttled()).filter(is_old).fold(0, |old, lane| old | 1 << lane);
                block.note_past_history(old);
            }
        }
        count
    }

    /// Whether a channel's frequency or its node's pacing holds it back.
    pub(crate) fn awaits_turn(&self, frame: &Frame, index: ChannelIndex) -> bool {
        let channel = self.get(index);
        channel.awaits_turn(|| is_rested(frame, channel.row(), self.timers[index.block()].period_began[index.lane()]))
    }

    #[inline]
    pub(crate) fn mark_sent(&mut self, index: usize, mask: u64, frame: &Frame) {
        for lane in ones(mask & self[index].throttled()) {
            let (row, began) = (self.blocks[index].rows()[lane], &mut self.timers[index].period_began[lane]);
            *began = Some(next_period(frame, row, *began));
            let channel = ChannelIndex::at(index, lane);
            if LastSent::is_needed(frame, row) && !has_bit(self[index].closing(), lane) {
                self.last_sent.get_or_insert_default().note(channel, frame.tick, frame.world.state(row).words);
            } else {
                self.forget_last_sent(channel);
            }
        }
        self[index].mark_sent(mask);
    }

    /// The words of a channel's baseline, if they were saved, and the client was sent no later state.
    #[inline]
    pub(crate) fn old_baseline(&self, channel: ChannelIndex) -> Option<&[u32]> {
        self.last_sent.as_ref()?.at(channel, self.get(channel).baseline())
    }

    #[inline]
    pub(crate) fn forget_last_sent(&mut self, channel: ChannelIndex) {
        self.last_sent.iter_mut().for_each(|last_sent| last_sent.forget(channel));
    }

    pub(crate) fn set_traits(&mut self, channel: ChannelIndex, traits: &Traits, header: &ActorHeader) {
        self.pawn.take_if(|(pawn, _)| *pawn == channel);
        if traits.is_private && header.possessed {
            self.pawn = Some((channel, header.audience.live));
        }
        if traits.is_throttled && !self.get(channel).is_throttled() {
            self.timers(channel.block()).period_began[channel.lane()] = None;
        } else if !traits.is_throttled {
            self.forget_last_sent(channel);
        }
        if traits.is_private {
            self.private.insert(channel.block());
        }
        self.get_mut(channel).set_traits(traits);
    }

    /// Keeps a channel from sleeping until then.
    pub(crate) fn hold_until(&mut self, channel: ChannelIndex, until: Time) {
        self.get_mut(channel).hold();
        self.timers(channel.block()).held_until[channel.lane()] = until;
    }

    /// The channels that want to sleep, have nothing to send, and are past their hold time.
    #[inline]
    pub(crate) fn ready_to_sleep(&self, now: Time) -> impl Iterator<Item = ChannelIndex> {
        self.select(|block| if block.sleepy() == 0 { 0 } else { block.ready_to_sleep() }).filter(move |&channel| {
            !self.get(channel).is_kept_awake() || self.timers[channel.block()].held_until[channel.lane()] <= now
        })
    }

    fn timers(&mut self, index: usize) -> &mut Timers {
        if index >= self.timers.len() {
            self.timers.resize(index + 1, Timers { period_began: [None; LANES], held_until: [Time::ZERO; LANES] });
        }
        &mut self.timers[index]
    }

    /// Opens the lowest free channel in a block of the right kind: still if the actor is given a patch.
    pub(crate) fn open(&mut self, row: Row, patch: Option<Patch>, world: &World) -> ChannelIndex {
        let moving = patch.is_none();
        let mut index = self.first_with_room[usize::from(moving)] as usize;
        let has_room = |index: usize, block: &Block| {
            block.open() != u64::MAX && block.is_moving() == moving || block.open() == 0 && index != 0
        };
        while index < self.block_count() && !has_room(index, &self[index]) {
            index += 1;
        }
        self.first_with_room[usize::from(moving)] = index as u32;
        self.open += 1;
        self.busy.insert(index);
        let lane = self.blocks.own(index).open_lane(row, moving);
        match patch {
            None => self.moving.insert(index),
            Some(patch) => self.extend_footprint(patch, world),
        }
        ChannelIndex::at(index, lane)
    }

    fn extend_footprint(&mut self, patch: Patch, world: &World) {
        self.footprint.add(patch);
        self.opened_still += 1;
        // Often enough to forget where the viewer was, and seldom enough to cost a few loads for each channel.
        if self.opened_still <= 8 + self.open / 4 {
            return;
        }
        self.opened_still = 0;
        self.footprint = Footprint::default();
        self.moving = BlockSet::default();
        for index in 0..self.block_count() {
            let block = &self.blocks[index];
            if block.is_moving() {
                self.moving.insert(index);
            } else {
                let patches = ones(block.open()).filter_map(|lane| world.patch_of(block.rows()[lane]));
                patches.for_each(|patch| self.footprint.add(patch));
            }
        }
    }

    pub(crate) fn free(&mut self, channel: ChannelIndex) {
        self[channel.block()].free_lane(channel.lane());
        self.pawn.take_if(|(pawn, _)| *pawn == channel);
        self.forget_last_sent(channel);
        self.open -= 1;
        self.first_with_room = self.first_with_room.map(|first| first.min(channel.block() as u32));
    }

    /// Gives back the memory that a crowd has left, and lets ticks skip the blocks that it left empty. An ack may
    /// name the blocks below `in_flight`.
    pub(crate) fn trim(&mut self, in_flight: impl FnOnce() -> usize) {
        self.blocks.trim(in_flight);
        self.last_sent.iter_mut().for_each(|last_sent| last_sent.trim());
        self.first_with_room = self.first_with_room.map(|first| first.min(self.blocks.len() as u32));
        if self.timers.len() > self.blocks.len() {
            self.timers.truncate(self.blocks.len());
            self.timers.shrink_to_fit();
        }
        let (blocks, len) = (&self.blocks, self.blocks.len());
        self.moving = self.moving.filtered(len, |index| blocks[index].open() != 0 && blocks[index].is_moving());
        self.private = self.private.filtered(len, |index| blocks[index].private() != 0);
    }

    /// Fetches the blocks that this tick will read, as far as they leave the cache room for the rest.
    #[inline]
    pub(crate) fn prefetch(&self, world: &World, is_saturated: bool) {
        let wanted = BlockSet((self.near_changes(world).0 | self.busy.0) & !1);
        wanted.below(self.block_count().min(64)).for_each(|index| self[index].prefetch());
        if is_saturated {
            self[0].prefetch_baselines();
        }
    }

    #[inline]
    pub(crate) fn prefetch_masks(&self, index: usize) {
        if (1..self.block_count()).contains(&index) {
            self[index].prefetch_masks();
        }
    }

    /// With few blocks, any may be the one where a channel opens or closes.
    #[inline]
    pub(crate) fn prefetch_first_masks(&self) {
        (1..self.block_count().min(5)).for_each(|index| self[index].prefetch_masks());
    }

    #[cfg(feature = "internals")]
    pub(crate) fn validate(&self, world: &World, scope: &Scope) {
        let mut open = 0;
        for index in 0..self.block_count() {
            let (block, is_in) = (&self[index], |set: BlockSet| has_bit(set.0, index % 64));
            block.validate(world.tick().0);
            assert!(block.is_quiet() || is_in(self.busy), "a block with work to do is busy");
            assert!(
                !block.is_moving() || block.open() == 0 || is_in(self.moving),
                "every tick looks at a moving block"
            );
            assert!(block.private() == 0 || is_in(self.private), "a block with a private channel is listed");
            for lane in ones(block.open()) {
                let (slot, channel) = (scope.slot(block.rows()[lane]), ChannelIndex::at(index, lane));
                assert!(slot.channel() == Some(channel), "an open channel is in its actor's slot");
                assert!(slot.is_wanted() || has_bit(block.closing(), lane), "an unwanted actor's channel is closing");
                open += 1;
            }
        }
        if let Some((pawn, live)) = self.pawn.filter(|&(pawn, _)| self.get(pawn).phase() != Phase::Closing) {
            let row = self.get(pawn).row();
            assert_eq!(
                live,
                scope.header(row, world.class_of(row)).audience.live,
                "the pawn's fields are its header's"
            );
        }
        assert_eq!(open, self.len(), "the count of open channels is right");
        let in_slots = scope.rows().filter(|&row| scope.slot(row).channel().is_some()).count();
        assert_eq!(in_slots, open, "a slot's channel is open");
    }
}

/// Whether an actor's update period is over. An eighth of a tick early counts, since ticks jitter.
fn is_rested(frame: &Frame, row: Row, period_began: Option<Time>) -> bool {
    let (Some(frequency), Some(began)) = (frame.world.frequency_of(row), period_began) else { return true };
    (frame.now.since(began) + frame.tick_length / 8).as_secs_f32() * frequency >= 1.0
}

/// When the period after a send begins. One that went in its first tick counts from when it was due, so that a period
/// which is no whole number of ticks is right on average.
fn next_period(frame: &Frame, row: Row, period_began: Option<Time>) -> Time {
    let (Some(frequency), Some(began)) = (frame.world.frequency_of(row), period_began) else { return frame.now };
    let due = began + Duration::from_secs_f64(f64::from(frequency).recip());
    let is_on_time = frame.now.since(due) < frame.tick_length && due.since(frame.now) <= frame.tick_length / 8;
    if is_on_time { due } else { frame.now }
}
