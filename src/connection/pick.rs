//! Picks the highest scores that the budget allows.
//!
//! Only the order near the end of the budget matters. So a search over whole vectors of ranks finds those that are sure
//! to fit, and only a thin band below them is sorted.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::Serving;
use super::block::{test_lanes, update_lanes};
use super::channels::{LANES, channel_of, has_bit};
use super::encode::{Encoder, age_of};
use super::holdings::Holdings;
use super::scores::{NOT_DUE, Rank};
use crate::bits::{ones, width};
use crate::wire::bunch::{AGE_BITS, KIND_BITS, MAX_CHANNEL_BITS, channel_code};

/// Unspent budget carries over to the next tick, so this margin for a wrong guess at the frames costs no throughput.
const RESERVE_BITS: usize = 256;
/// The longest frame of any bunch with state.
pub(super) const MAX_FRAME_BITS: usize = AGE_BITS + MAX_CHANNEL_BITS;
/// So few are sorted faster than a search could thin them.
const THIN_BAND: usize = 24;
/// Ranks this close are scores within 3% of each other.
const NEAR_RANKS: Rank = 1 << 18;

/// What the last tight ticks taught about the next.
#[derive(Default)]
pub(super) struct Guesses {
    /// What an update's frame, and its whole bunch, took on average. In bits.
    frame_bits: f32,
    typical_bits: f32,
    /// Where the search for the sure ones ended.
    cutoff: Rank,
    /// How many ticks in a row picked more than fitted. Each takes a sixteenth off the next pick.
    overruns: u8,
}

/// What the picked bunches were taken to cost, to learn from once they are packed.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    picked: usize,
    /// How many of those are updates, and their bits without their frames.
    count: usize,
    body_bits: usize,
    other_bits: usize,
}

impl Estimate {
    #[inline(always)]
    fn add(&mut self, (bits, is_update): (usize, bool)) {
        self.picked += 1;
        self.count += usize::from(is_update);
        *if is_update { &mut self.body_bits } else { &mut self.other_bits } += bits;
    }

    #[inline(always)]
    fn bits(&self, frame: f32) -> usize {
        self.other_bits + self.body_bits + (self.count as f32 * frame) as usize
    }
}

impl Guesses {
    /// Packing goes in the order of channels, so it is always the last ones that an overrun leaves out, whatever their
    /// scores. They would starve if the next pick made the same guess.
    pub(super) fn note_overrun(&mut self) {
        self.overruns = (self.overruns + 1).min(16);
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
    /// The bits of a channel's bunch, and whether they are an update's and so lack their frame. One that is too large
    /// for a datagram costs nothing here, since it goes in a stream.
    #[inline(never)]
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

    /// Narrows `send` to the highest scores that fit in `room` bits. It stops at the first that does not, so that the
    /// budget is saved up for it.
    #[inline(never)]
    pub(super) fn pick(
        &mut self,
        serving: &Serving,
        encoder: &mut Encoder,
        arena: &Bump,
        due: usize,
        rooms: (usize, usize),
    ) -> Estimate {
        serving.view.world.simd.run(
            #[inline(always)]
            || {
                let ranks = self.grow_scores(serving, arena);
                self.channels.busy().for_each(|index| self.channels[index].send = 0);
                let estimate = self.pick_by_rank(serving, encoder, arena, (ranks, due), rooms);
                self.note_picked(serving.tick);
                estimate
            },
        )
    }

    #[inline(always)]
    fn pick_by_rank(
        &mut self,
        serving: &Serving,
        encoder: &mut Encoder,
        arena: &Bump,
        (ranks, due): (&[[Rank; LANES]], usize),
        (room, bunch_room): (usize, usize),
    ) -> Estimate {
        let Guesses { frame_bits, typical_bits, overruns, mut cutoff } = self.schedule.guesses;
        let frame = if frame_bits > 0.0 { frame_bits } else { 16.0 };
        let target = room.saturating_sub(RESERVE_BITS + room / 64 + room / 16 * usize::from(overruns));
        let (mut estimate, mut keys) = (Estimate::default(), ArenaVec::new_in(arena));
        let masks = arena.alloc_slice_fill_copy(ranks.len(), 0_u64);
        // Every rank above the ceiling is picked.
        let (mut ceiling, mut batch) = (Rank::MAX, (target as f32 / typical_bits.max(24.0)) as usize);
        while ceiling != NOT_DUE {
            let [likely, sure] = bracket(ranks, due, estimate.picked + batch - batch / 16, cutoff);
            if ceiling == Rank::MAX {
                self.schedule.guesses.cutoff = sure;
            }
            if sure < ceiling {
                let mut with_sure = estimate;
                for (index, (ranks, mask)) in ranks.iter().zip(&mut *masks).enumerate() {
                    *mask = test_lanes(ranks, |rank| (rank > sure) & (rank <= ceiling));
                    self.add_costs(serving, encoder, (index, *mask), bunch_room, &mut with_sure);
                }
                if with_sure.bits(frame) <= target {
                    let picked = masks.iter().enumerate().filter(|(_, mask)| **mask != 0);
                    picked.for_each(|(index, mask)| self.channels[index].send |= mask);
                    (estimate, ceiling) = (with_sure, sure);
                }
            }
            cutoff = likely;
            keys.clear();
            for (index, ranks) in ranks.iter().enumerate() {
                for lane in ones(test_lanes(ranks, |rank| (rank > cutoff) & (rank <= ceiling))) {
                    keys.push(u64::from(!ranks[lane] as u32) << 32 | u64::from(channel_of(index, lane)));
                }
            }
            keys.sort_unstable();
            for &key in &keys {
                let (mut with_it, index, bit) = (estimate, key as u32 as usize / LANES, 1 << (key as usize % LANES));
                self.add_costs(serving, encoder, (index, bit), bunch_room, &mut with_it);
                let bits = with_it.other_bits + with_it.body_bits - estimate.other_bits - estimate.body_bits;
                let fits = estimate.bits(frame) + bits + frame as usize <= target;
                if !(fits || estimate.picked == 0 && bits + MAX_FRAME_BITS <= room) {
                    return estimate;
                }
                estimate = with_it;
                self.channels[index].send |= bit;
            }
            let spent = estimate.bits(frame);
            ceiling = cutoff;
            batch = 8 + (target.saturating_sub(spent) * estimate.picked / spent.max(1)).min(due);
        }
        self.schedule.saturated = false;
        estimate
    }

    #[inline(always)]
    fn add_costs(
        &self,
        serving: &Serving,
        encoder: &mut Encoder,
        (index, mask): (usize, u64),
        bunch_room: usize,
        estimate: &mut Estimate,
    ) {
        let (block, tick, ready_made) = (&self.channels[index], serving.tick, serving.ready_made);
        let (mut others, mut bits) = (mask & (block.closing | block.binding | block.private | block.whole), 0);
        for lane in ones(mask & !others) {
            match ready_made.at(age_of(block.baseline(lane), false, tick)).get(block.rows[lane]) {
                Some((_, len)) => bits += len as usize,
                None => others |= 1 << lane,
            }
        }
        let count = (mask & !others).count_ones() as usize;
        (estimate.picked, estimate.count) = (estimate.picked + count, estimate.count + count);
        estimate.body_bits += bits;
        for lane in ones(others) {
            estimate.add(self.cost(serving, encoder, channel_of(index, lane), bunch_room));
        }
    }

    #[inline(always)]
    fn note_picked(&mut self, tick: u64) {
        for index in self.channels.busy() {
            let block = &self.channels[index];
            if block.send != 0 {
                let waits = &mut self.schedule.waits[index];
                let scores = &waits.scores;
                update_lanes(&mut waits.sent_scores, block.send, |lane, _| scores[lane]);
                ones(block.send & block.closing).for_each(|lane| waits.sent_scores[lane] = 0.0);
                self.schedule.longest_wait = self.schedule.longest_wait.max(waits.longest(block.send, tick));
            }
        }
    }
}

/// Two ranks close together: more than `count` lie above the first, unless it is [`NOT_DUE`], and at most that many
/// above the second. The search starts from a guess, with steps that double.
#[inline(always)]
fn bracket(ranks: &[[Rank; LANES]], due: usize, count: usize, guess: Rank) -> [Rank; 2] {
    if count >= due {
        return [NOT_DUE; 2];
    }
    let ((mut low, mut above_low), (mut high, mut above_high)) = ((NOT_DUE, due), (Rank::MAX, 0));
    let (mut probe, mut step) = (guess.clamp(0, Rank::MAX - 1), 2 * NEAR_RANKS);
    while above_low - above_high > THIN_BAND && high.abs_diff(low) > NEAR_RANKS as u32 {
        let above = ranks.as_flattened().iter().fold(0, |above, &rank| above + u32::from(rank > probe)) as usize;
        probe = if above > count {
            (low, above_low) = (probe, above);
            probe.saturating_add(step).min(low.midpoint(high))
        } else {
            (high, above_high) = (probe, above);
            probe.saturating_sub(step).max(low.midpoint(high))
        };
        step = step.saturating_mul(2);
    }
    [low, high]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]

        #[test]
        fn a_bracket_holds_the_rank_that_was_asked_for(
            scores in prop::collection::vec(prop::option::of(prop_oneof![0.0..1e9_f32, 1.0..2.0_f32, Just(0.4)]), 4 * LANES),
            count in 0..4 * LANES,
            guess: Rank,
        ) {
            let ranks: Vec<Rank> = scores.iter().map(|score| score.map_or(NOT_DUE, |it| it.to_bits() as Rank)).collect();
            let above = |limit: Rank| ranks.iter().filter(|&&rank| rank > limit).count();
            let [low, high] = bracket(ranks.as_chunks().0, above(NOT_DUE), count, guess);
            prop_assert!(above(high) <= count && (low == NOT_DUE || above(low) > count));
            prop_assert!(above(low) - above(high) <= THIN_BAND || high - low <= NEAR_RANKS);
        }
    }
}
