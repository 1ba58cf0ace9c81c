//! The fourth stage: how long each channel has waited, and which go now when the budget is tight.

mod costing;
mod lanes;
mod pick;
mod score_inputs;
mod scores;
pub(crate) mod weights;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x8};
use rustc_hash::FxHashSet;

pub(super) use self::costing::{Costing, Estimate, MAX_FRAME_BITS, Quotes};
use self::lanes::{GROUPS, Masks, group};
use self::pick::Guesses;
pub(super) use self::pick::{PickScratch, Room};
use super::Frame;
use super::channels::{Block, Channels, LANES};
use crate::bits::ones;
use crate::growth::reserve_for;
use crate::ids::ChannelIndex;
use crate::wire::bunch::Summary;

/// How often a saturated connection counts its longest wait, in ticks.
const RECOUNT_PERIOD: u64 = 4;

/// The columns of a block whose channels wait. A connection whose budget is never tight has none.
#[derive(Clone)]
#[repr(align(64))]
struct Waits {
    scores: [f32; LANES],
    /// The score at the last send, which a loss restores.
    sent_scores: [f32; LANES],
    /// The low bits of the tick at which the wait began.
    since: [u32; LANES],
}

impl Waits {
    /// The most ticks that any of these lanes has waited.
    #[inline(always)]
    fn longest<S: Simd>(&self, simd: S, mask: u64, tick: u64) -> u32 {
        let (mut longest, mut masks) = (u32x8::splat(simd, 0), Masks::new(simd, mask));
        for index in 0..GROUPS {
            let waited = u32x8::splat(simd, tick as u32) - u32x8::load_array_ref(simd, group(&self.since, index));
            longest = longest.max(masks.next().select(waited, u32x8::splat(simd, 0)));
        }
        longest.reduce_max()
    }
}

#[derive(Default)]
pub(super) struct Scheduler {
    /// By block.
    waits: Vec<Waits>,
    /// The channels that had their turn, and wait for a stream. Their scores go on growing, so their children must not
    /// rank by them.
    stalled: FxHashSet<ChannelIndex>,
    is_saturated: bool,
    guesses: Guesses,
    /// The bits that updates may take ahead of a backlog of spawns. A long update can leave it below zero.
    update_credit: isize,
    /// The lag of the last summary.
    lag: u64,
    longest_wait: u32,
}

impl Scheduler {
    /// Whether the last tick could not send all that was due.
    #[inline]
    pub(super) fn is_saturated(&self) -> bool {
        self.is_saturated
    }

    /// Returns whether the last tick was saturated.
    #[inline]
    pub(super) fn begin_tick(&mut self) -> bool {
        std::mem::take(&mut self.is_saturated)
    }

    /// The most ticks that a change has waited to be sent.
    pub(super) fn longest_wait(&self) -> u32 {
        self.longest_wait
    }

    /// Learns from the bits that a tick's first updates took, or from their not fitting.
    #[inline]
    pub(super) fn learn(&mut self, estimate: Estimate, update_bits: Option<usize>) {
        match update_bits {
            Some(bits) => self.guesses.learn(estimate, bits),
            None => self.guesses.note_overrun(),
        }
    }

    /// Gives back the scores once the budget has ceased to be tight.
    pub(super) fn trim(&mut self, channels: &Channels) {
        if !self.is_saturated && !self.waits.is_empty() {
            let last_waiting = channels.busy().filter(|&index| channels[index].waiting() != 0).last();
            self.waits.truncate(last_waiting.map_or(0, |index| index + 1));
            self.waits.shrink_to_fit();
        }
    }

    pub(super) fn note_out_of_room(&mut self) {
        self.is_saturated = true;
    }

    pub(super) fn note_stalled(&mut self, channel: ChannelIndex) {
        self.stalled.insert(channel);
    }

    #[inline]
    fn waits(&mut self, index: usize) -> &mut Waits {
        if index >= self.waits.len() {
            self.add_waits(index + 1);
        }
        &mut self.waits[index]
    }

    #[cold]
    fn add_waits(&mut self, len: usize) {
        reserve_for(&mut self.waits, len);
        self.waits.resize(len, Waits { scores: [0.0; LANES], sent_scores: [0.0; LANES], since: [0; LANES] });
    }

    #[inline(always)]
    fn start_waiting(&mut self, index: usize, block: &mut Block, mask: u64, tick: u64) -> &mut Waits {
        let waits = self.waits(index);
        for lane in ones(mask & !block.waiting()) {
            waits.scores[lane] = 0.0;
            waits.since[lane] = tick as u32;
        }
        block.set_waiting(block.waiting() | mask);
        waits
    }

    pub(super) fn restore_scores(&mut self, index: usize, block: &mut Block, lost: u64, tick: u64) {
        if index < self.waits.len() {
            let waits = self.start_waiting(index, block, lost, tick);
            ones(lost).for_each(|lane| waits.scores[lane] += std::mem::take(&mut waits.sent_scores[lane]));
        }
    }

    /// A large update found the bulk stream full, and moves up the line.
    pub(super) fn wait_a_turn(&mut self, channels: &mut Channels, channel: ChannelIndex, tick: u64) {
        let (index, lane) = (channel.block(), channel.lane());
        self.start_waiting(index, &mut channels[index], 1 << lane, tick).scores[lane] += 1.0;
        self.note_stalled(channel);
    }

    pub(super) fn score(&self, channels: &Channels, channel: ChannelIndex) -> f32 {
        if channels.get(channel).is_waiting() { self.waits[channel.block()].scores[channel.lane()] } else { 0.0 }
    }

    /// Starts the wait of what is left unsent, and sums it up for the client. `streamed` is what waits in a stream.
    #[inline]
    pub(super) fn sum_up(&mut self, frame: &Frame, channels: &mut Channels, streamed: Summary) -> Summary {
        let (mut summary, tick) = (streamed, frame.tick);
        if !self.stalled.is_empty() {
            self.stalled.retain(|&channel| channels.get(channel).is_waiting());
        }
        // Nothing ages by more than a tick in a tick, so a busy connection need not count every time.
        let recount = !self.is_saturated || tick.is_multiple_of(RECOUNT_PERIOD);
        for index in channels.busy() {
            let block = &mut channels[index];
            let unsent = block.unsent();
            block.set_waiting(block.waiting() & unsent);
            if unsent == 0 {
                continue;
            }
            let waits = self.start_waiting(index, block, unsent, tick);
            let waited = match recount {
                true => dispatch!(frame.world.simd().level(), simd => waits.longest(simd, unsent, tick)).into(),
                false => self.lag,
            };
            let repairs = ones(block.in_doubt()).map(|lane| tick - block.baseline(lane));
            summary.lag = repairs.fold(summary.lag.max(waited + 1), u64::max);
            summary.spawns_waiting |= unsent & block.arriving() != 0;
        }
        self.lag = summary.lag;
        summary
    }

    #[cfg(feature = "internals")]
    pub(super) fn validate(&self, channels: &Channels) {
        for channel in channels.select(Block::waiting) {
            assert!(channel.block() < self.waits.len(), "a channel that waits has a score");
            assert!(self.score(channels, channel) >= 0.0, "a score is a number, and not negative");
        }
        assert!(self.stalled.iter().all(|&channel| channels.get(channel).is_waiting()), "a stalled channel waits");
    }
}
