//! Which channels go in this tick: those that are due, and of those the highest scores that the budget allows.

use std::time::Duration;

use bumpalo::Bump;

use super::Serving;
use super::calls::Carries;
use super::channels::{Block, LANES, channel_of, has_bit};
use super::encode::Encoder;
use super::holdings::Holdings;
use super::priority::{Positions, weigh, weigh_by_space};
use crate::actors::links::Relation;
use crate::actors::{World, flag};
use crate::bits::{ones, width};
use crate::ids::Time;
use crate::link::Link;
use crate::prefetch::prefetch;
use crate::schema::CALL_STREAM;
use crate::wire::bunch::{AGE_BITS, KIND_BITS, MAX_CHANNEL_BITS, Summary, channel_code};

/// Unspent budget carries over to the next tick, so this margin for a wrong guess at the frames costs no throughput.
const RESERVE_BITS: usize = 256;
const RECOUNT_PERIOD: u64 = 4;
/// The longest frame of any bunch with state.
pub(super) const MAX_FRAME_BITS: usize = AGE_BITS + MAX_CHANNEL_BITS;

/// The columns of a block whose channels wait. A connection whose budget is never tight has none.
#[derive(Clone)]
struct Waits {
    scores: [f32; LANES],
    /// The score that it had when it was last sent, which a loss restores.
    sent_scores: [f32; LANES],
    /// The low bits of the tick at which it began to wait.
    since: [u32; LANES],
}

/// The columns of a block whose channels have an update frequency, or hold off their sleep.
#[derive(Clone)]
struct Timers {
    last_sent: [Option<Time>; LANES],
    held_until: [Time; LANES],
}

#[derive(Default)]
pub(crate) struct Schedule {
    waits: Vec<Waits>,
    timers: Vec<Timers>,
    /// The last tick could not send all that was due.
    pub(super) saturated: bool,
    /// What an update's frame, and its whole bunch, took on average when the budget was last tight. In bits.
    frame_bits: f32,
    typical_bits: f32,
    /// The lag of the last summary.
    lag: u64,
    /// How many ticks in a row picked more than fitted. Each takes a sixteenth off the next pick.
    overruns: u8,
    /// The most ticks that a change has waited to be sent.
    pub(crate) longest_wait: u32,
}

/// What the picked updates were taken to cost, to learn from once they are packed.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    count: usize,
    body_bits: usize,
}

impl Schedule {
    fn waits(&mut self, index: usize) -> &mut Waits {
        if index >= self.waits.len() {
            self.waits.resize(index + 1, Waits { scores: [0.0; LANES], sent_scores: [0.0; LANES], since: [0; LANES] });
        }
        &mut self.waits[index]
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

    /// Packing goes in the order of channels, so it is always the last ones that an overrun leaves out, whatever their
    /// scores. They would starve if the next pick made the same guess.
    pub(super) fn note_overrun(&mut self) {
        (self.saturated, self.overruns) = (true, (self.overruns + 1).min(16));
    }

    pub(super) fn learn(&mut self, estimate: Estimate, packed_bits: usize) {
        self.overruns = 0;
        if estimate.count > 0 {
            self.typical_bits = packed_bits as f32 / estimate.count as f32;
            self.frame_bits = packed_bits.saturating_sub(estimate.body_bits) as f32 / estimate.count as f32;
        }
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
                let [mut calls, bulk] = self.detail(row).pins;
                // A ghost's close removes the actor that it stands for.
                if world.rows[row as usize].is(flag::GHOST) {
                    calls += world.origin_of(row).map_or(0, |origin| self.detail(origin).pins[CALL_STREAM]);
                }
                if calls > 0 && bulk == 0 {
                    self.stream_close(serving, link, channel_of(index, lane));
                }
                bulk > 0
            };
            self.channels[index].send &= !(u64::from(waits) << lane);
        }
    }

    /// Whether an actor's spawn would end a namesake that still has calls to run.
    pub(super) fn is_overtaking(&self, world: &World, row: u32) -> bool {
        world.rows[row as usize].is(flag::REPLACES)
            && self.namesakes(row, world).any(|other| self.detail(other).pins != [0; 2])
    }

    /// The bits of a channel's bunch, and whether they are an update's and so lack their frame. One that is too large
    /// for a datagram costs nothing here, since it goes in a stream.
    #[inline(always)]
    fn cost(&self, serving: &Serving, encoder: &mut Encoder, channel: u32, bunch_room: usize) -> (usize, bool) {
        let (block, lane) = self.channels.at(channel);
        let (bits, is_update) = if has_bit(block.closing | block.binding, lane) {
            (self.cost_of_phase(serving, encoder, channel), false)
        } else {
            (encoder.update_of(self, serving, channel).0.len(), true)
        };
        if bits + MAX_FRAME_BITS > bunch_room { (0, false) } else { (bits, is_update) }
    }

    #[inline(never)]
    fn cost_of_phase(&self, serving: &Serving, encoder: &mut Encoder, channel: u32) -> usize {
        let (world, (block, lane)) = (serving.view.world, self.channels.at(channel));
        let frame = |channel| KIND_BITS + channel_code(channel).1 as usize;
        if has_bit(block.closing, lane) {
            let (close, sized) = (self.close_of(serving, channel), |number| 7 + width(number) as usize);
            let incarnation = if close.incarnation == 0 { 0 } else { sized(close.incarnation) };
            return frame(channel) + 4 + close.id.map_or(0, |id| sized(id.0) + 1 + incarnation);
        }
        let unsure = self.unsure_ancestors(world, channel);
        unsure
            .into_iter()
            .chain([channel])
            .map(|channel| frame(channel) + encoder.bind_of(self, world, channel).len())
            .sum()
    }

    /// Whether all that is due is sure to fit in `room` bits.
    pub(super) fn all_fits(
        &self,
        serving: &Serving,
        encoder: &mut Encoder,
        due: usize,
        room: usize,
        bunch_room: usize,
    ) -> bool {
        // The gaps cost most when they are all equal.
        let frame = AGE_BITS + 2 + 2 * width((self.channels.block_count() * LANES / due) as u64) as usize;
        let mut total = RESERVE_BITS.min(due * MAX_CHANNEL_BITS);
        self.channels.select(|block| block.send).all(|(channel, _)| {
            total += self.cost(serving, encoder, channel, bunch_room).0 + frame;
            total <= room
        })
    }

    /// Grows the score of each channel that is due. Returns a key for each, which sorts the highest score first.
    fn grow_scores<'a>(&mut self, serving: &Serving, due: usize, arena: &'a Bump) -> &'a mut [u64] {
        let (view, world) = (&serving.view, serving.view.world);
        let gains = arena.alloc_slice_fill_copy(self.channels.block_count(), [0.0_f32; LANES]);
        let (mut at, mut priorities): (Positions, _) = ([[0.0; LANES]; 3], [0.0; LANES]);
        let places = world.places.as_slice();
        let is_split = view.viewers().windows(2).any(|pair| pair[0].space != pair[1].space);
        for index in self.channels.busy().filter(|&index| self.channels[index].send != 0) {
            let block = &self.channels[index];
            let (count, gains) = (width(block.send) as usize, &mut gains[index]);
            block.prefetch_baselines();
            self.schedule.waits.get(index).inspect(|waits| prefetch(*waits, usize::MAX));
            each_lane(block.send, |lane| {
                let place = &places[block.rows[lane] as usize];
                ([at[0][lane], at[1][lane], at[2][lane]], priorities[lane]) = (place.position, place.priority);
            });
            if is_split {
                weigh_by_space(serving, block, &at, gains);
            } else {
                view.viewers()
                    .iter()
                    .for_each(|viewer| weigh(world.simd, &serving.limits.weights, viewer, &at, count, gains));
            }
            gains.iter_mut().zip(priorities).for_each(|(gain, priority)| *gain *= priority);
        }
        let gains = gains.as_flattened_mut();
        let channel_of_row = |row: u32| Some(self.slot(row).channel()? as usize);
        for row in view
            .targets()
            .flat_map(|target| world.extra(target).sources(Relation::Instigator).iter().copied().chain([target]))
        {
            channel_of_row(row).inspect(|&channel| {
                gains[channel] = world.places[row as usize].priority * serving.limits.weights.view_target
            });
        }
        for (&actor, scale) in &view.sight.details().scales {
            world.known_row(actor).and_then(channel_of_row).inspect(|&channel| gains[channel] *= scale);
        }

        let (keys, mut count) = (arena.alloc_slice_fill_copy(due, 0_u64), 0);
        for index in self.channels.busy() {
            let block = &mut self.channels[index];
            if block.send == 0 {
                continue;
            }
            let (send, gains) = (block.send, &gains[index * LANES..][..LANES]);
            let waits = self.schedule.start_waiting(index, block, send, serving.tick);
            each_lane(send, |lane| waits.scores[lane] += gains[lane]);
            // A close is tiny, and frees a channel.
            ones(send & block.closing).for_each(|lane| waits.scores[lane] = f32::INFINITY);
            let key = |lane: usize| key_of(waits.scores[lane], channel_of(index, lane));
            match keys[count..].first_chunk_mut::<LANES>().filter(|_| send == u64::MAX) {
                Some(keys) => *keys = std::array::from_fn(key),
                None => keys[count..].iter_mut().zip(ones(send)).for_each(|(place, lane)| *place = key(lane)),
            }
            count += send.count_ones() as usize;
        }
        if self.rare.as_ref().is_some_and(|rare| !rare.family.is_empty()) {
            keys.iter_mut().for_each(|key| *key = self.key_behind_parent(serving, *key));
        }
        keys
    }

    /// A child goes right after a parent that is due, however low its own score.
    fn key_behind_parent(&self, serving: &Serving, key: u64) -> u64 {
        let (world, (block, lane)) = (serving.view.world, self.channels.at(key as u32));
        let first = has_bit(block.child, lane).then_some(block.rows[lane]);
        let ancestors = std::iter::successors(first, |&row| world.extra(row).link(Relation::Parent)).zip(0..).skip(1);
        ancestors.filter_map(|(row, depth)| Some((self.slot(row).channel()?, depth))).fold(
            key,
            |key, (parent, depth): (u32, u64)| {
                let block = self.channels.at(parent).0;
                let behind = key_of(self.schedule.score(block, parent), key as u32).saturating_add(depth << 32);
                if has_bit(block.send, parent as usize % LANES) { key.min(behind) } else { key }
            },
        )
    }

    /// Narrows `send` to the highest scores that fit in `room` bits. It stops at the first that does not, so that the
    /// budget is saved up for it.
    #[inline(never)]
    pub(super) fn pick(
        &mut self,
        serving: &Serving,
        encoder: &mut Encoder,
        arena: &Bump,
        due: usize,
        (room, bunch_room): (usize, usize),
    ) -> Estimate {
        let mut rest = self.grow_scores(serving, due, arena);
        self.channels.busy().for_each(|index| self.channels[index].send = 0);
        let frame = if self.schedule.frame_bits > 0.0 { self.schedule.frame_bits } else { 16.0 };
        let (mut estimate, mut fixed_bits) = (Estimate::default(), 0);
        let margin = RESERVE_BITS + room / 64 + room / 16 * usize::from(self.schedule.overruns);
        let (target, mut picked) = (room.saturating_sub(margin), 0);
        let mut batch = (target as f32 / self.schedule.typical_bits.max(24.0)) as usize;
        while !rest.is_empty() {
            // Only the order near the end of the budget matters, so most of a batch needs selecting, not sorting.
            let (sure, unsure);
            (unsure, rest) = split_best(rest, batch + batch / 8 + 8);
            let costs = arena.alloc_slice_fill_copy(unsure.len(), (0, false));
            (sure, _) = split_best(unsure, batch - batch / 8);
            let sure = sure.len();
            costs
                .iter_mut()
                .zip(&unsure[..sure])
                .for_each(|(cost, &key)| *cost = self.cost(serving, encoder, key as u32, bunch_room));
            let spent = |estimate: Estimate, fixed_bits: usize| {
                fixed_bits + estimate.body_bits + (estimate.count as f32 * frame) as usize
            };
            let sure_bits = costs[..sure].iter().map(|cost| cost.0).sum::<usize>() + (sure as f32 * frame) as usize;
            let sorted_from = if spent(estimate, fixed_bits) + sure_bits <= target { sure } else { 0 };
            unsure[sorted_from..].sort_unstable();
            for (place, &key) in unsure.iter().enumerate() {
                let (bits, is_update) = if place < sorted_from {
                    costs[place]
                } else {
                    self.cost(serving, encoder, key as u32, bunch_room)
                };
                let fits = spent(estimate, fixed_bits) + bits + frame as usize <= target
                    || picked == 0 && bits + MAX_FRAME_BITS <= room;
                if !fits && place >= sorted_from {
                    return estimate;
                }
                estimate.count += usize::from(is_update);
                *if is_update { &mut estimate.body_bits } else { &mut fixed_bits } += bits;
                picked += 1;
                self.mark_picked(key as u32, serving.tick);
            }
            batch = 8
                + (target.saturating_sub(spent(estimate, fixed_bits)) * picked / spent(estimate, fixed_bits).max(1))
                    .min(due);
        }
        self.schedule.saturated = false;
        estimate
    }

    #[inline]
    fn mark_picked(&mut self, channel: u32, tick: u64) {
        let ((block, lane), waits) =
            (self.channels.at_mut(channel), &mut self.schedule.waits[channel as usize / LANES]);
        block.send |= 1 << lane;
        waits.sent_scores[lane] = if has_bit(block.closing, lane) { 0.0 } else { waits.scores[lane] };
        self.schedule.longest_wait = self.schedule.longest_wait.max((tick as u32).wrapping_sub(waits.since[lane]));
    }

    /// Notes what is left unsent, and sums it up for the client.
    #[inline]
    pub(super) fn sum_up(&mut self, tick: u64) -> Summary {
        let mut summary = Summary::default();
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
            let waited = if recount {
                ones(left).map(|lane| (tick as u32).wrapping_sub(waits.since[lane])).max().unwrap_or(0).into()
            } else {
                self.schedule.lag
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

/// A full block is a plain loop, which the compiler turns into vectors.
#[inline(always)]
fn each_lane(mask: u64, visit: impl FnMut(usize)) {
    if mask == u64::MAX { (0..LANES).for_each(visit) } else { ones(mask).for_each(visit) }
}

#[inline]
fn key_of(score: f32, channel: u32) -> u64 {
    u64::from(!score.to_bits()) << 32 | u64::from(channel)
}

/// The lowest `count` keys in any order, and the others.
fn split_best(keys: &mut [u64], count: usize) -> (&mut [u64], &mut [u64]) {
    if count < keys.len() {
        keys.select_nth_unstable(count);
    }
    keys.split_at_mut(count.min(keys.len()))
}
