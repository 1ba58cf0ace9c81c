//! A connection's channels, in blocks, and which of the blocks a tick must look at.

use std::ops::{Index, IndexMut};

pub(crate) use super::block::{Block, LANES, channel_of, has_bit, put_bit};
use crate::bits::ones;
use crate::ids::Row;
use crate::spatial::patches::{Footprint, Patch};
use crate::world::World;

/// Some of the blocks, and perhaps more: blocks that are 64 apart share a bit.
#[derive(Clone, Copy, Default)]
struct BlockSet(u64);

impl BlockSet {
    const ALL: Self = Self(u64::MAX);

    #[inline]
    fn insert(&mut self, index: usize) {
        self.0 |= 1 << (index % 64);
    }

    /// In order.
    #[inline]
    fn below(self, len: usize) -> impl Iterator<Item = usize> {
        let (mut first, mut left) = (0, self.0);
        std::iter::from_fn(move || {
            if left == 0 {
                (first, left) = (first + 64, self.0);
            }
            let index = first + left.trailing_zeros() as usize;
            left &= left.wrapping_sub(1);
            (index < len && self.0 != 0).then_some(index)
        })
    }
}

/// The channels of actors that move are in hot blocks, which every tick looks at. The others are in cold ones, which
/// most ticks do not touch. The first block is hot, since its gap is the shortest, and lies in the connection's own
/// memory.
pub(crate) struct Channels {
    later: Vec<Block>,
    pub(crate) open: u32,
    /// How many cold channels were opened since the footprint was last made anew.
    opened_cold: u32,
    /// For cold and for hot channels, a block before which none has room.
    first_with_room: [u32; 2],
    hot: BlockSet,
    /// Every block that is not quiet. Borrowing one to change it puts it here.
    busy: BlockSet,
    /// It covers the patch of every cold channel's actor.
    footprint: Footprint,
    first: Block,
}

impl Default for Channels {
    fn default() -> Self {
        let (hot, busy, footprint) = (BlockSet(1), BlockSet::default(), Footprint::default());
        let first = Block::new(true);
        Self { later: Vec::new(), open: 0, opened_cold: 0, first_with_room: [0; 2], hot, busy, footprint, first }
    }
}

impl Index<usize> for Channels {
    type Output = Block;

    #[inline]
    fn index(&self, index: usize) -> &Block {
        if index == 0 { &self.first } else { &self.later[index - 1] }
    }
}

impl IndexMut<usize> for Channels {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Block {
        self.busy.insert(index);
        if index == 0 { &mut self.first } else { &mut self.later[index - 1] }
    }
}

impl Channels {
    #[inline]
    pub(crate) fn block_count(&self) -> usize {
        1 + self.later.len()
    }

    #[inline]
    pub(crate) fn at(&self, channel: u32) -> (&Block, usize) {
        (&self[channel as usize / LANES], channel as usize % LANES)
    }

    #[inline]
    pub(crate) fn at_mut(&mut self, channel: u32) -> (&mut Block, usize) {
        (&mut self[channel as usize / LANES], channel as usize % LANES)
    }

    /// The blocks that may have something to send, to close or to put to sleep.
    #[inline]
    pub(crate) fn busy(&self) -> impl Iterator<Item = usize> + use<> {
        self.busy.below(self.block_count())
    }

    /// The blocks that may hold an actor to which nothing happened but a change that strangers see.
    #[inline]
    pub(crate) fn near_changes(&self, world: &World) -> impl Iterator<Item = usize> + use<> {
        self.near_change_set(world).below(self.block_count())
    }

    #[inline]
    fn near_change_set(&self, world: &World) -> BlockSet {
        if world.changes().public().patches().meets(&self.footprint) { BlockSet::ALL } else { self.hot }
    }

    /// Lets later ticks skip the blocks that are quiet.
    #[inline]
    pub(crate) fn rest(&mut self) {
        let mut busy = BlockSet::default();
        self.busy().filter(|&index| !self[index].is_quiet()).for_each(|index| busy.insert(index));
        self.busy = busy;
        debug_assert!((0..self.block_count()).all(|index| self[index].is_quiet() || busy.0 >> (index % 64) & 1 != 0));
    }

    /// The blocks that this tick will read, as far as they leave the cache room for the rest.
    #[inline]
    pub(crate) fn prefetch(&self, world: &World) {
        let wanted = BlockSet((self.near_change_set(world).0 | self.busy.0) & !1);
        wanted.below(self.block_count().min(64)).for_each(|index| self[index].prefetch());
    }

    #[inline]
    pub(super) fn prefetch_bits(&self, index: usize) {
        self.later.get(index.wrapping_sub(1)).inspect(|block| block.prefetch_bits());
    }

    /// With few blocks, any may be the one where a channel opens or closes.
    #[inline]
    pub(super) fn prefetch_some_bits(&self) {
        self.later.iter().take(4).for_each(Block::prefetch_bits);
    }

    /// The lowest free channel in a block of that kind: cold if the actor is given a patch.
    pub(crate) fn open(&mut self, row: Row, patch: Option<Patch>, world: &World) -> u32 {
        let hot = patch.is_none();
        let mut index = self.first_with_room[usize::from(hot)] as usize;
        loop {
            if index == self.block_count() {
                let more = if self.later.len() == self.later.capacity() { 1 + self.later.len() / 4 } else { 0 };
                self.later.reserve_exact(more);
                self.later.push(Block::new(hot));
            }
            let block = &self[index];
            if block.open != u64::MAX && block.is_hot == hot || block.open == 0 && index != 0 {
                break;
            }
            index += 1;
        }
        self.first_with_room[usize::from(hot)] = index as u32;
        self.open += 1;
        let block = &mut self[index];
        let lane = block.open.trailing_ones() as usize;
        (block.open, block.rows[lane], block.is_hot) = (block.open | 1 << lane, row, hot);
        match patch {
            None => self.hot.insert(index),
            Some(patch) => self.extend_footprint(patch, world),
        }
        channel_of(index, lane)
    }

    fn extend_footprint(&mut self, patch: Patch, world: &World) {
        self.footprint.add(patch);
        self.opened_cold += 1;
        // Often enough to forget where the viewer was, and seldom enough to cost a few loads for each channel.
        if self.opened_cold > 8 + self.open / 4 {
            let (mut footprint, mut hot) = (Footprint::default(), BlockSet::default());
            for index in 0..self.block_count() {
                let block = &self[index];
                if block.is_hot {
                    hot.insert(index);
                } else {
                    let patches = ones(block.open).filter_map(|lane| world.patch_of(block.rows[lane]));
                    patches.for_each(|patch| footprint.add(patch));
                }
            }
            (self.footprint, self.hot, self.opened_cold) = (footprint, hot, 0);
        }
    }

    pub(crate) fn free(&mut self, channel: u32) {
        let (block, lane) = self.at_mut(channel);
        block.clear(lane);
        self.open -= 1;
        self.first_with_room = self.first_with_room.map(|first| first.min(channel / LANES as u32));
    }

    /// Gives back the blocks at the end that a join left empty.
    pub(crate) fn trim(&mut self) {
        let used = self.later.iter().rposition(|block| block.open != 0).map_or(0, |last| last + 1);
        if self.later.len() > 2 * used + 2 {
            self.later.truncate(used + 1);
            self.later.shrink_to_fit();
            self.first_with_room = [0; 2];
        }
    }

    /// The channels whose bit is set in the array that `bits` picks, which is one that keeps a block from being quiet.
    #[inline]
    pub(crate) fn select(&self, bits: impl Fn(&Block) -> u64) -> impl Iterator<Item = (u32, Row)> {
        self.busy().flat_map(move |index| {
            let block = &self[index];
            ones(bits(block)).map(move |lane| (channel_of(index, lane), block.rows[lane]))
        })
    }
}
