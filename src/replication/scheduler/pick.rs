//! Picks the highest scores that the budget allows.
//!
//! Only the order near the end of the budget matters. So a search over whole vectors of ranks finds those that are sure
//! to fit, and only a thin band below them is sorted.

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8};

use super::Scheduler;
use super::costing::{Costing, Estimate, MAX_FRAME_BITS, RESERVE_BITS};
use super::lanes::{GROUPS, Masks, between, count_above, group, group_mut};
use super::score_inputs::GatheredInputs;
use super::scores::{NOT_DUE, Rank};
use crate::bits::ones;
use crate::replication::channels::{Block, Channels, LANES};

/// With less, and more due than fits, the budget is saved up: a datagram for each bunch would be half headers.
const MIN_ROOM_BITS: usize = 768;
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

/// Updates may take this part of what spawns have taken ahead of them, whatever the scores. The spawns of a backlog have
/// all waited equally long, and would otherwise all outrank whatever changes meanwhile.
const UPDATES_PART: usize = 4;

impl Guesses {
    /// Until a tick has been measured, the guess is a change of age and a short gap.
    fn frame_bits(&self) -> f32 {
        if self.frame_bits > 0.0 { self.frame_bits } else { 16.0 }
    }

    /// Packing goes in the order of channels, so it is always the last ones that an overrun leaves out, whatever their
    /// scores. They would wait for ever if the next pick made the same guess.
    pub(super) fn note_overrun(&mut self) {
        self.overruns = (self.overruns + 1).min(16);
    }

    pub(super) fn learn(&mut self, estimate: Estimate, packed_bits: usize) {
        self.overruns = 0;
        if estimate.updates > 0 {
            self.typical_bits = packed_bits as f32 / estimate.updates as f32;
            self.frame_bits = packed_bits.saturating_sub(estimate.body_bits) as f32 / estimate.updates as f32;
        }
    }
}

/// What the budget leaves for state.
#[derive(Clone, Copy)]
pub(in crate::replication) struct Room {
    pub(in crate::replication) bits: usize,
    /// An ack has paid for a datagram's header already.
    pub(in crate::replication) is_datagram_open: bool,
}

/// A worker's memory for picks.
#[derive(Default)]
pub(in crate::replication) struct PickScratch {
    arena: Bump,
    inputs: GatheredInputs,
}

impl Scheduler {
    /// Grows the scores of the `due` channels, and leaves due only the highest that fit. The pick stops at the first
    /// that does not, so that the budget is saved up for it.
    pub(in crate::replication) fn pick(
        &mut self,
        channels: &mut Channels,
        costing: &mut Costing,
        PickScratch { arena, inputs }: &mut PickScratch,
        due: usize,
        room: Room,
    ) -> Estimate {
        self.score_and_pick(channels, costing, (arena, Some(inputs)), due, room)
    }

    /// Picks a second time in one tick, with the same scores.
    pub(in crate::replication) fn pick_again(
        &mut self,
        channels: &mut Channels,
        costing: &mut Costing,
        scratch: &mut PickScratch,
        due: usize,
        bits: usize,
    ) {
        self.score_and_pick(channels, costing, (&mut scratch.arena, None), due, Room { bits, is_datagram_open: true });
    }

    #[inline(never)]
    fn score_and_pick(
        &mut self,
        channels: &mut Channels,
        costing: &mut Costing,
        (arena, inputs): (&mut Bump, Option<&mut GatheredInputs>),
        due: usize,
        room: Room,
    ) -> Estimate {
        arena.reset();
        self.is_saturated = true;
        let (frame, scope) = costing.inputs();
        let level = frame.world.simd().level();
        let ranks = dispatch!(level, simd => self.grow_scores(simd, (frame, scope), channels, arena, inputs));
        channels.busy().for_each(|index| channels[index].set_due(0));
        let estimate = if channels.busy().any(|index| channels[index].arriving() & channels[index].unsent() != 0) {
            self.pick_among_spawns(channels, costing, arena, (ranks, due), room.bits)
        } else {
            self.pick_up_to(channels, costing, arena, (ranks, due), (Estimate::default(), room.bits))
        };
        if self.is_saturated && room.bits < MIN_ROOM_BITS && !room.is_datagram_open {
            channels.busy().for_each(|index| channels[index].set_due(0));
            return Estimate::default();
        }
        dispatch!(level, simd => self.note_picked(simd, channels, frame.tick));
        self.advance_parted_children(frame, scope, channels, ranks.as_flattened());
        estimate
    }

    /// Picks updates alone for as long as their credit lasts, and then among all that is left.
    fn pick_among_spawns(
        &mut self,
        channels: &mut Channels,
        costing: &mut Costing,
        arena: &Bump,
        (ranks, due): (&[[Rank; LANES]], usize),
        room: usize,
    ) -> Estimate {
        let without = |channels: &Channels, left_out: fn(&Block) -> u64| {
            let ranks = arena.alloc_slice_copy(ranks);
            channels.select(left_out).for_each(|channel| ranks[channel.block()][channel.lane()] = NOT_DUE);
            (&*ranks, ranks.as_flattened().iter().filter(|&&rank| rank != NOT_DUE).count())
        };
        let (mut first, mut rest, frame) = (Estimate::default(), (ranks, due), self.guesses.frame_bits());
        if self.update_credit > 0 {
            let updates = without(channels, |block| block.unsent() & (block.arriving() | block.closing()));
            let bits = (RESERVE_BITS + self.update_credit as usize).min(room / 2);
            first = self.pick_up_to(channels, costing, arena, updates, (first, bits));
            rest = without(channels, Block::due);
            self.is_saturated = true;
        }
        let all = self.pick_up_to(channels, costing, arena, rest, (first, room));
        let earned = (all.other_bits - first.other_bits) / UPDATES_PART;
        self.update_credit = (self.update_credit + earned as isize - first.bits(frame) as isize).min(earned as isize);
        all
    }

    /// Adds to what is picked so far, until all of it would take `room`.
    #[inline(never)]
    fn pick_up_to(
        &mut self,
        channels: &mut Channels,
        costing: &mut Costing,
        arena: &Bump,
        ranks: (&[[Rank; LANES]], usize),
        room: (Estimate, usize),
    ) -> Estimate {
        let level = costing.inputs().0.world.simd().level();
        dispatch!(level, simd => self.pick_by_rank(simd, channels, costing, arena, ranks, room))
    }

    #[inline(always)]
    fn pick_by_rank<S: Simd>(
        &mut self,
        simd: S,
        channels: &mut Channels,
        costing: &mut Costing,
        arena: &Bump,
        (ranks, due): (&[[Rank; LANES]], usize),
        (mut estimate, room): (Estimate, usize),
    ) -> Estimate {
        let Guesses { typical_bits, overruns, mut cutoff, .. } = self.guesses;
        let (frame, picked_before) = (self.guesses.frame_bits(), estimate.picked);
        // A sixty-fourth covers what the ends of datagrams waste.
        let target = room.saturating_sub(RESERVE_BITS + room / 64 + room / 16 * usize::from(overruns));
        let mut ties = ArenaVec::with_capacity_in(2 * ranks.len(), arena);
        let masks = arena.alloc_slice_fill_copy(ranks.len(), 0_u64);
        // Every rank above the ceiling is picked. A batch is as many as should fit, at three bytes each or more.
        let (mut ceiling, mut batch) = (Rank::MAX, (target as f32 / typical_bits.max(24.0)) as usize);
        while ceiling != NOT_DUE {
            let [likely, sure] =
                bracket(simd, ranks, due, estimate.picked - picked_before + batch - batch / 16, cutoff);
            if ceiling == Rank::MAX {
                self.guesses.cutoff = sure;
            }
            if sure < ceiling {
                let mut with_sure = estimate;
                for (index, (ranks, mask)) in ranks.iter().zip(&mut *masks).enumerate() {
                    *mask = between(simd, ranks, sure, ceiling);
                    costing.add(channels, index, *mask, &mut with_sure);
                }
                if with_sure.bits(frame) <= target {
                    let picked = masks.iter().enumerate().filter(|(_, mask)| **mask != 0);
                    picked.for_each(|(index, mask)| admit(channels, index, *mask));
                    estimate = with_sure;
                    ceiling = sure;
                }
            }
            cutoff = likely.min(ceiling);
            sort_band(simd, ranks, cutoff, ceiling, &mut ties);
            for &Tie { index, lanes, .. } in &ties {
                let (index, mut with_all) = (index as usize, estimate);
                costing.add(channels, index, lanes, &mut with_all);
                if with_all.bits(frame) <= target {
                    admit(channels, index, lanes);
                    estimate = with_all;
                    continue;
                }
                for lane in ones(lanes) {
                    let mut with_it = estimate;
                    costing.add(channels, index, 1 << lane, &mut with_it);
                    let is_first_and_fits = estimate.bits(frame) == 0 && with_it.bits(0.0) + MAX_FRAME_BITS <= room;
                    if with_it.bits(frame) > target && !is_first_and_fits {
                        return estimate;
                    }
                    admit(channels, index, 1 << lane);
                    estimate = with_it;
                }
            }
            let spent = estimate.bits(frame);
            ceiling = cutoff;
            batch = 8 + (target.saturating_sub(spent) * estimate.picked / spent.max(1)).min(due);
        }
        self.is_saturated = false;
        estimate
    }

    #[inline(always)]
    fn note_picked<S: Simd>(&mut self, simd: S, channels: &Channels, tick: u64) {
        for index in channels.busy() {
            let block = &channels[index];
            if block.due() != 0 {
                let waits = &mut self.waits[index];
                let mut masks = Masks::new(simd, block.due());
                for index in 0..GROUPS {
                    let (score, sent) = (group(&waits.scores, index), group_mut(&mut waits.sent_scores, index));
                    masks
                        .next()
                        .select(f32x8::load_array_ref(simd, score), f32x8::load_array_ref(simd, sent))
                        .store_array(sent);
                }
                ones(block.due() & block.closing()).for_each(|lane| waits.sent_scores[lane] = 0.0);
                self.longest_wait = self.longest_wait.max(waits.longest(simd, block.due(), tick));
            }
        }
    }
}

#[inline(always)]
fn admit(channels: &mut Channels, index: usize, lanes: u64) {
    let block = &mut channels[index];
    block.set_due(block.due() | lanes);
}

/// The lanes of one block that have one rank. Weights have few values, so most of a band is often one tie.
#[derive(Clone, Copy)]
struct Tie {
    rank: Rank,
    index: u32,
    lanes: u64,
}

/// The ranks above `low` and at most `high`, highest first, and then in the order of their channels.
#[inline(always)]
fn sort_band<S: Simd>(simd: S, ranks: &[[Rank; LANES]], low: Rank, high: Rank, ties: &mut ArenaVec<Tie>) {
    ties.clear();
    for (index, ranks) in (0..).zip(ranks) {
        let mut left = between(simd, ranks, low, high);
        while left != 0 {
            let rank = ranks[left.trailing_zeros() as usize % LANES];
            let lanes = if left.is_power_of_two() { left } else { between(simd, ranks, rank - 1, rank) };
            ties.push(Tie { rank, index, lanes });
            left &= !lanes;
        }
    }
    ties.sort_unstable_by_key(|tie| u64::from(!tie.rank as u32) << 32 | u64::from(tie.index));
}

/// Two ranks close together: more than `count` lie above the first, unless it is [`NOT_DUE`], and at most that many
/// above the second. The search starts from a guess, with steps that double.
#[inline(always)]
fn bracket<S: Simd>(simd: S, ranks: &[[Rank; LANES]], due: usize, count: usize, guess: Rank) -> [Rank; 2] {
    if count >= due {
        return [NOT_DUE; 2];
    }
    let ((mut low, mut above_low), (mut high, mut above_high)) = ((NOT_DUE, due), (Rank::MAX, 0));
    let (mut probe, mut step) = (guess.clamp(0, Rank::MAX - 1), 2 * NEAR_RANKS);
    while above_low - above_high > THIN_BAND && high.abs_diff(low) > NEAR_RANKS as u32 {
        let above = count_above(simd, ranks, probe);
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
            let (level, due) = (fearless_simd::Level::new(), above(NOT_DUE));
            let [low, high] = dispatch!(level, simd => bracket(simd, ranks.as_chunks().0, due, count, guess));
            prop_assert!(above(high) <= count && (low == NOT_DUE || above(low) > count));
            prop_assert!(above(low) - above(high) <= THIN_BAND || high - low <= NEAR_RANKS);
        }
    }
}
