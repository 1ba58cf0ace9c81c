//! Which channels are due in this tick, and how long the others have waited.

use std::time::Duration;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x8};

use super::Serving;
use super::channels::{Block, LANES, channel_of, has_bit};
use super::holdings::Holdings;
use super::lanes::{GROUPS, Masks, group};
use super::pick::Guesses;
use super::streamed::Carries;
use crate::bits::ones;
use crate::growth::reserve_for;
use crate::ids::Time;
use crate::link::Link;
use crate::schema::CALL_STREAM;
use crate::wire::bunch::Summary;
use crate::world::Flags;

const RECOUNT_PERIOD: u64 = 4;

/// The columns of a block whose channels wait. A connection whose budget is never tight has none.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Waits {
    pub(super) scores: [f32; LANES],
    /// The score that it had when it was last sent, which a loss restores.
    pub(super) sent_scores: [f32; LANES],
    /// The low bits of the tick at which it began to wait.
    pub(super) since: [u32; LANES],
}

/// The columns of a block whose channels have an update frequency, or hold off their sleep.
#[derive(Clone)]
struct Timers {
    last_sent: [Option<Time>; LANES],
    held_until: [Time; LANES],
}

#[derive(Default)]
pub(crate) struct Schedule {
    pub(super) waits: Vec<Waits>,
    timers: Vec<Timers>,
    /// The last tick could not send all that was due.
    pub(super) saturated: bool,
    pub(super) guesses: Guesses,
    /// The lag of the last summary.
    lag: u64,
    /// The most ticks that a change has waited to be sent.
    pub(crate) longest_wait: u32,
}

impl Waits {
    /// The most ticks that any of these lanes has waited.
    #[inline(always)]
    pub(super) fn longest<S: Simd>(&self, simd: S, mask: u64, tick: u64) -> u32 {
        let (mut longest, mut masks) = (u32x8::splat(simd, 0), Masks::new(simd, mask));
        for index in 0..GROUPS {
            let waited = u32x8::splat(simd, tick as u32) - u32x8::load_array_ref(simd, group(&self.since, index));
            longest = longest.max(masks.next().select(waited, u32x8::splat(simd, 0)));
        }
        longest.reduce_max()
    }
}

impl Schedule {
    #[inline]
    pub(super) fn waits(&mut self, index: usize) -> &mut Waits {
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

    fn timers(&mut self, index: usize) -> &mut Timers {
        if index >= self.timers.len() {
            self.timers.resize(index + 1, Timers { last_sent: [None; LANES], held_until: [Time::ZERO; LANES] });
        }
        &mut self.timers[index]
    }

    pub(super) fn hold(&mut self, channel: u32, until: Time) {
        self.timers(channel as usize / LANES).held_until[channel as usize % LANES] = until;
    }

    pub(super) fn held_until(&self, channel: u32) -> Time {
        self.timers[channel as usize / LANES].held_until[channel as usize % LANES]
    }

    pub(super) fn forget_last_send(&mut self, channel: u32) {
        self.timers(channel as usize / LANES).last_sent[channel as usize % LANES] = None;
    }

    #[inline]
    pub(super) fn mark_sent(&mut self, index: usize, block: &mut Block, mask: u64, now: Time) {
        ones(mask & block.throttled).for_each(|lane| self.timers[index].last_sent[lane] = Some(now));
        block.mark_sent(mask);
    }

    #[inline(always)]
    fn start_waiting(&mut self, index: usize, block: &mut Block, mask: u64, tick: u64) -> &mut Waits {
        let waits = self.waits(index);
        ones(mask & !block.waiting).for_each(|lane| (waits.scores[lane], waits.since[lane]) = (0.0, tick as u32));
        block.waiting |= mask;
        waits
    }

    pub(super) fn restore_scores(&mut self, index: usize, block: &mut Block, lost: u64, tick: u64) {
        if index < self.waits.len() {
            let waits = self.start_waiting(index, block, lost, tick);
            ones(lost).for_each(|lane| waits.scores[lane] += std::mem::take(&mut waits.sent_scores[lane]));
        }
    }

    /// A large update found the bulk stream full, and moves up the line.
    pub(super) fn wait_a_turn(&mut self, block: &mut Block, channel: u32, tick: u64) {
        let lane = channel as usize % LANES;
        self.start_waiting(channel as usize / LANES, block, 1 << lane, tick).scores[lane] += 1.0;
    }

    pub(super) fn score(&self, block: &Block, channel: u32) -> f32 {
        let lane = channel as usize % LANES;
        if has_bit(block.waiting, lane) { self.waits[channel as usize / LANES].scores[lane] } else { 0.0 }
    }

    /// Whether a throttled channel's period is over. An eighth of a tick early counts, since ticks jitter.
    pub(super) fn is_rested(&self, channel: u32, frequency: f32, now: Time, tick_length: Duration) -> bool {
        let last_sent = self.timers[channel as usize / LANES].last_sent[channel as usize % LANES];
        last_sent.is_none_or(|sent| (now.since(sent) + tick_length / 8).as_secs_f32() * frequency >= 1.0)
    }
}

impl Holdings {
    /// Sets each block's `send` to the channels that are due, and returns how many there are.
    #[inline]
    pub(super) fn find_due(&mut self, serving: &Serving, link: &mut Link) -> usize {
        let (world, mut count) = (serving.view.world, 0);
        for index in self.channels.busy() {
            let block = &mut self.channels[index];
            block.send = block.dirty | block.lost;
            if block.send == 0 {
                continue;
            }
            block.send &= !block.frozen;
            if block.throttled | block.paced != 0 {
                let may_wait = block.send & !(block.binding | block.closing | block.lost | block.forced);
                block.send &= !(may_wait & block.paced & !block.released);
                for lane in ones(may_wait & block.throttled & block.send) {
                    let rested = |frequency| {
                        self.schedule.is_rested(channel_of(index, lane), frequency, serving.now, serving.tick_length)
                    };
                    block.send &= !(u64::from(!world.frequency_of(block.rows[lane]).is_none_or(rested)) << lane);
                }
            }
            if !self.details.is_empty() {
                self.hold_back_pinned(serving, link, index);
            }
            count += self.channels[index].send.count_ones() as usize;
        }
        count
    }

    /// A close may not overtake a message about its actor, and nor may the spawn of another with the same id.
    fn hold_back_pinned(&mut self, serving: &Serving, link: &mut Link, index: usize) {
        let (world, block) = (serving.view.world, &self.channels[index]);
        let (closes, spawns) = (block.send & block.closing, block.send & block.binding & block.fresh);
        for lane in ones(closes | spawns) {
            let row = self.channels[index].rows[lane];
            let waits = if has_bit(spawns, lane) {
                self.is_overtaking(world, row)
            } else {
                let (mut calls, in_bulk) = (self.detail(row).pins[CALL_STREAM], self.awaits_bulk(world, row));
                // A ghost's close removes the actor that it stands for.
                if world.is(row, Flags::GHOST) {
                    calls += world.origin_of(row).map_or(0, |origin| self.detail(origin).pins[CALL_STREAM]);
                }
                if calls > 0 && !in_bulk {
                    self.stream_close(serving, link, channel_of(index, lane));
                }
                in_bulk
            };
            self.channels[index].send &= !(u64::from(waits) << lane);
        }
    }

    /// It matters only to families, and a connection with one has its `rare`.
    pub(super) fn note_stalled(&mut self, channel: u32) {
        if let Some(rare) = &mut self.rare {
            rare.stalled.insert(channel);
        }
    }

    /// Notes what is left unsent, and sums it up for the client.
    #[inline]
    pub(super) fn sum_up(&mut self, serving: &Serving) -> Summary {
        let (mut summary, tick) = (Summary::default(), serving.tick);
        if let Some(rare) = self.rare.as_mut().filter(|rare| !rare.stalled.is_empty()) {
            rare.stalled.retain(|&channel| has_bit(self.channels.at(channel).0.waiting, channel as usize % LANES));
        }
        // Nothing ages by more than a tick in a tick, so a busy connection need not count every time.
        let recount = !self.schedule.saturated || tick.is_multiple_of(RECOUNT_PERIOD);
        for index in self.channels.busy() {
            let block = &mut self.channels[index];
            let left = block.dirty | block.lost;
            block.waiting &= left;
            if left == 0 {
                continue;
            }
            let waits = self.schedule.start_waiting(index, block, left, tick);
            let waited = match recount {
                true => dispatch!(serving.view.world.simd().level(), simd => waits.longest(simd, left, tick)).into(),
                false => self.schedule.lag,
            };
            // Once a channel binds or closes, the loss of an earlier send goes unnoticed.
            let repairs = ones(block.lost | left & (block.binding | block.closing) & block.told)
                .map(|lane| tick - block.baseline(lane));
            summary.lag = repairs.fold(summary.lag.max(waited + 1), u64::max);
            summary.spawns_waiting |= left & block.binding & !block.bound != 0;
        }
        if let Some(rare) = &self.rare {
            summary.spawns_waiting |= !rare.starved.is_empty();
            for pin in rare.pins.iter().flatten().filter(|pin| pin.carries != Carries::Nothing) {
                let Some((block, lane)) = self.slot(pin.row).channel().map(|channel| self.channels.at(channel)) else {
                    continue;
                };
                summary.lag = summary.lag.max(tick - block.baseline(lane));
                summary.spawns_waiting |= has_bit(block.binding & !block.bound, lane);
            }
        }
        self.schedule.lag = summary.lag;
        self.channels.rest();
        summary
    }
}
