//! What the bunches that are due would take of the budget.

use crate::bits::{ones, width};
use crate::codec::age::Age;
use crate::codec::code::Code;
use crate::codec::encoder::Encoder;
use crate::ids::ChannelIndex;
use crate::replication::Frame;
use crate::replication::channels::{Block, Channels, LANES, Phase};
use crate::replication::encode::{bind_of, close_of, update_of};
use crate::replication::ordering::Prerequisites;
use crate::replication::pins::Pins;
use crate::replication::scope::Scope;
use crate::wire::bunch::{AGE_BITS, MAX_CHANNEL_BITS, frame_bits};

/// Unspent budget carries over to the next tick, so this margin for a wrong guess at the frames costs no throughput.
pub(super) const RESERVE_BITS: usize = 256;
/// The longest frame of any bunch with state.
pub(crate) const MAX_FRAME_BITS: usize = AGE_BITS + MAX_CHANNEL_BITS;

/// What the picked bunches were taken to cost, to learn from once they are packed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Estimate {
    pub(super) picked: usize,
    /// How many of those are updates, and their bits without their frames.
    pub(super) updates: usize,
    pub(super) body_bits: usize,
    pub(super) other_bits: usize,
}

impl Estimate {
    /// `frame` is the mean frame of an update.
    #[inline(always)]
    pub(super) fn bits(&self, frame: f32) -> usize {
        self.other_bits + self.body_bits + (self.updates as f32 * frame) as usize
    }
}

/// The updates of a block's lanes as they were costed, so that packing need not look them up again.
#[derive(Clone)]
pub(crate) struct Quotes {
    /// [`Code::NONE`] for one that must be encoded again.
    codes: [Code; LANES],
    ages: [Age; LANES],
    /// The lanes whose codes are in the cache, and not inline.
    long: u64,
}

impl Quotes {
    #[inline(always)]
    pub(crate) fn get(&self, lane: usize) -> (Code, Age) {
        (self.codes[lane], self.ages[lane])
    }

    #[inline(always)]
    pub(crate) fn long(&self) -> u64 {
        self.long
    }
}

pub(in crate::replication) struct Costing<'a> {
    frame: &'a Frame<'a>,
    scope: &'a Scope,
    pins: &'a Pins,
    encoder: &'a mut Encoder,
    /// By block.
    quotes: &'a mut Vec<Quotes>,
    bunch_room: usize,
}

impl<'a> Costing<'a> {
    #[inline]
    pub(in crate::replication) fn new(
        frame: &'a Frame<'a>,
        (scope, channels, pins): (&'a Scope, &Channels, &'a Pins),
        encoder: &'a mut Encoder,
        quotes: &'a mut Vec<Quotes>,
        bunch_room: usize,
    ) -> Self {
        if quotes.len() < channels.block_count() {
            quotes.resize(
                channels.block_count(),
                Quotes { codes: [Code::NONE; LANES], ages: [Age::WHOLE; LANES], long: 0 },
            );
        }
        Self { frame, scope, pins, encoder, quotes, bunch_room }
    }

    /// What is being costed for.
    #[inline]
    pub(super) fn inputs(&self) -> (&'a Frame<'a>, &'a Scope) {
        (self.frame, self.scope)
    }

    /// Whether all that is due is sure to fit in `room` bits.
    pub(in crate::replication) fn all_fits(&mut self, channels: &Channels, due: usize, room: usize) -> bool {
        // The gaps cost most when they are all equal.
        let frame = AGE_BITS + 2 + 2 * width((channels.block_count() * LANES / due) as u64) as usize;
        let (reserve, mut estimate) = (RESERVE_BITS.min(due * MAX_CHANNEL_BITS), Estimate::default());
        channels.busy().all(|index| {
            self.add(channels, index, channels[index].due(), &mut estimate);
            reserve + estimate.bits(0.0) + estimate.picked * frame <= room
        })
    }

    /// Adds the bunches of some of a block's lanes.
    #[inline(always)]
    pub(super) fn add(&mut self, channels: &Channels, index: usize, mask: u64, estimate: &mut Estimate) {
        if mask == 0 {
            return;
        }
        let block = &channels[index];
        let (bits, cached) = quote_cached(self.frame, block, mask & block.shareable(), &mut self.quotes[index]);
        estimate.picked += mask.count_ones() as usize;
        estimate.updates += cached.count_ones() as usize;
        estimate.body_bits += bits;
        for lane in ones(mask & !cached) {
            self.add_uncached(channels, ChannelIndex::at(index, lane), estimate);
        }
    }

    /// A bunch that is too large for a datagram costs nothing here, since it goes in a stream.
    #[inline(never)]
    fn add_uncached(&mut self, channels: &Channels, index: ChannelIndex, estimate: &mut Estimate) {
        let (channel, longest) = (channels.get(index), self.bunch_room - MAX_FRAME_BITS);
        let bits = match channel.phase() {
            Phase::Binding => self.bind_bits(channels, index),
            Phase::Closing => frame_bits(index) + close_of(self.frame.world, channels, index).max_body_bits(),
            Phase::Live => {
                let (code, age) = update_of(self.frame, (self.scope, channels), index, self.encoder);
                let quotes = &mut self.quotes[index.block()];
                quotes.codes[index.lane()] = if self.encoder.lasts(code) { code } else { Code::NONE };
                quotes.ages[index.lane()] = age;
                if code.len() <= longest {
                    estimate.updates += 1;
                    estimate.body_bits += code.len();
                }
                return;
            }
        };
        if bits <= longest {
            estimate.other_bits += bits;
        }
    }

    /// With the binds of its unacked parents. A child that must wait for one of those costs nothing.
    #[inline(never)]
    fn bind_bits(&mut self, channels: &Channels, index: ChannelIndex) -> usize {
        let (world, scope) = (self.frame.world, self.scope);
        let prerequisites = Prerequisites::new(world, scope, channels, self.pins);
        let parents = prerequisites.unsure_ancestors(index);
        if prerequisites.is_any_held_back(&parents) {
            return 0;
        }
        let bits = |index| frame_bits(index) + bind_of(self.frame, scope, channels.get(index), self.encoder).len();
        parents.into_iter().chain([index]).map(bits).sum()
    }
}

/// Returns the bits of the updates that are in the cache, and their lanes.
#[inline(always)]
fn quote_cached(frame: &Frame, block: &Block, mask: u64, quotes: &mut Quotes) -> (usize, u64) {
    let (tick, cache, (in_step, base_tick)) = (frame.tick, frame.cache.by_age(), block.in_step());
    let (mut bits, mut missing, mut long) = (0, 0, 0);
    let mut quote = |lane: usize, age: Age, code: Code| {
        quotes.codes[lane] = code;
        quotes.ages[lane] = age;
        bits += code.len();
        missing |= u64::from(code == Code::NONE) << lane;
        long |= u64::from(code.inline().is_none()) << lane;
    };
    // These need no look at the column of baselines, which a steady tick leaves out of the cache.
    let age = Age::of(base_tick, tick);
    let codes = cache(age);
    for lane in ones(mask & in_step) {
        quote(lane, age, codes.get(block.rows()[lane]));
    }
    for lane in ones(mask & !in_step) {
        let age = Age::of(block.own_baseline(lane), tick);
        quote(lane, age, cache(age).get(block.rows()[lane]));
    }
    quotes.long = quotes.long & !mask | long;
    if frame.cache.is_large() {
        ones(long).for_each(|lane| frame.cache.prefetch_body(quotes.codes[lane]));
    }
    (bits, mask & !missing)
}
