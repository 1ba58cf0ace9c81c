//! Grows the score of each channel that is due, in a tick whose budget is tight.

use bumpalo::Bump;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, u32x8};

use super::lanes::{GROUPS, Masks, group, group_mut};
use super::score_inputs::GatheredInputs;
use super::weights::{Positions, weigh, weigh_by_space};
use super::{Scheduler, Waits};
use crate::bits::{ones, width};
use crate::ids::{ChannelIndex, Row, SpaceId};
use crate::prefetch::prefetch;
use crate::replication::Frame;
use crate::replication::channels::{Block, Channels, LANES};
use crate::replication::scope::Scope;
use crate::world::links::Relation;

/// The bits of a score, which are in the same order as the scores. Below zero for a channel that is not due.
pub(super) type Rank = i32;
pub(super) const NOT_DUE: Rank = -1;
/// Ranks are rounded to this, a ten-thousandth of the score, so that sums which differ only by rounding are a tie.
const RANK_STEP: Rank = 1 << 10;
/// Families that tie are kept apart by the unused ranks between two steps. Each gets a run this long, for its
/// generations. The count of runs is prime, so that rows with a pattern spread over them.
const FAMILY_DEPTH: Rank = 8;
const FAMILY_RUNS: u32 = (RANK_STEP / FAMILY_DEPTH - 1) as u32;

impl Scheduler {
    /// Returns each block's ranks. Without `inputs` the scores stay as they are.
    #[inline(always)]
    pub(super) fn grow_scores<'a, S: Simd>(
        &mut self,
        simd: S,
        (frame, scope): (&Frame, &Scope),
        channels: &mut Channels,
        arena: &'a Bump,
        inputs: Option<&mut GatheredInputs>,
    ) -> &'a mut [[Rank; LANES]] {
        let gains = arena.alloc_slice_fill_copy(channels.block_count(), [0.0_f32; LANES]);
        if let Some(inputs) = inputs {
            self.find_gains(simd, frame, channels, inputs, gains);
            apply_overrides(frame, (scope, channels), gains.as_flattened_mut());
        }
        let (ranks, mut children) = (arena.alloc_slice_fill_copy(gains.len(), [NOT_DUE; LANES]), 0);
        for index in channels.busy() {
            let (block, ranks) = (&mut channels[index], &mut ranks[index]);
            if block.due() != 0 {
                let waits = self.waits(index);
                block.prefetch_baselines();
                add_gains(simd, block, waits, &gains[index], frame.tick, ranks);
                // A close is tiny, and frees a channel.
                for lane in ones(block.due() & block.closing()) {
                    waits.scores[lane] = f32::INFINITY;
                    ranks[lane] = rank_of(f32::INFINITY);
                }
                block.set_waiting(block.waiting() | block.due());
                children |= block.due() & block.child();
            }
        }
        if children != 0 {
            self.rank_behind_parents(frame, scope, channels, ranks.as_flattened_mut());
        }
        ranks
    }

    #[inline(always)]
    fn find_gains<S: Simd>(
        &mut self,
        simd: S,
        frame: &Frame,
        channels: &Channels,
        inputs: &mut GatheredInputs,
        gains: &mut [[f32; LANES]],
    ) {
        let inputs = inputs.for_tick(frame.tick, gains.len());
        for index in channels.busy() {
            let (block, inputs, gains) = (&channels[index], &mut inputs[index], &mut gains[index]);
            if block.due() != 0 {
                prefetch(self.waits(index), usize::MAX);
                inputs.gather(frame.world, block);
                weigh_for_viewers(simd, frame, block, &inputs.at, gains);
                for index in 0..GROUPS {
                    let weights = f32x8::load_array_ref(simd, group(gains, index));
                    let priorities = f32x8::load_array_ref(simd, group(&inputs.priorities, index));
                    (weights * priorities).store_array(group_mut(gains, index));
                }
            }
        }
    }

    /// A child goes right after a parent that is due, however low its own score.
    #[inline(never)]
    fn rank_behind_parents(&self, frame: &Frame, scope: &Scope, channels: &Channels, ranks: &mut [Rank]) {
        for child in channels.select(|block| block.due() & block.child()) {
            let ancestors = || frame.world.ancestors(channels.get(child).row());
            // Parents that tie would all go ahead of any child, and could fill the budget on every tick.
            let lift = ancestors().last().map_or(0, |root| 1 + root.get() % FAMILY_RUNS);
            for (row, depth) in ancestors().zip(1..) {
                if let Some((parent, score)) = self.due_score(scope, channels, row) {
                    let rank = rank_of(score) + lift as Rank * FAMILY_DEPTH;
                    ranks[parent.index()] = ranks[parent.index()].max(rank);
                    ranks[child.index()] = ranks[child.index()].max(rank - depth);
                }
            }
        }
    }

    /// When the budget ends between a parent and its child, the child no longer has that parent to rank behind. So its
    /// own score is raised, and it goes first in the next pick.
    #[inline(never)]
    pub(super) fn advance_parted_children(
        &mut self,
        frame: &Frame,
        scope: &Scope,
        channels: &Channels,
        ranks: &[Rank],
    ) {
        let unpicked = channels.select(|block| block.child() & !block.due());
        for child in unpicked.filter(|child| ranks[child.index()] != NOT_DUE) {
            let ancestors = frame.world.ancestors(channels.get(child).row());
            let picked = ancestors.filter_map(|row| self.due_score(scope, channels, row));
            let ahead = picked.fold(0.0, |best, (_, score)| f32::max(best, 2.0 * score));
            let score = &mut self.waits[child.block()].scores[child.lane()];
            *score = score.max(ahead);
        }
    }

    /// An actor's channel and score, if it is due and can go.
    fn due_score(&self, scope: &Scope, channels: &Channels, row: Row) -> Option<(ChannelIndex, f32)> {
        let channel = scope.slot(row).channel()?;
        let can_go = channels.get(channel).is_due() && !self.stalled.contains(&channel);
        can_go.then(|| (channel, self.score(channels, channel)))
    }
}

/// The weights of view targets and of what they instigated, and the game's own scales.
#[inline(never)]
fn apply_overrides(
    Frame { view, world, limits, .. }: &Frame,
    (scope, channels): (&Scope, &Channels),
    gains: &mut [f32],
) {
    for target in view.targets() {
        for &row in world.sources(target, Relation::Instigator).iter().chain([&target]) {
            let pawn = channels.pawn().filter(|&pawn| channels.get(pawn).row() == row);
            if let Some(channel) = pawn.or_else(|| scope.slot(row).channel()) {
                gains[channel.index()] = world.poses()[row.index()].priority * limits.weights.view_target;
            }
        }
    }
    for (actor, scale) in view.priority_scales() {
        if let Some(channel) = world.known_row(actor).and_then(|row| scope.slot(row).channel()) {
            gains[channel.index()] *= scale;
        }
    }
}

#[inline(always)]
fn rank_of(score: f32) -> Rank {
    (score.abs().to_bits() as Rank + RANK_STEP / 2) & -RANK_STEP
}

/// Starts the wait of the lanes that are newly due, and grows the scores of all that are.
#[inline(always)]
fn add_gains<S: Simd>(
    simd: S,
    block: &Block,
    waits: &mut Waits,
    gains: &[f32; LANES],
    tick: u64,
    ranks: &mut [Rank; LANES],
) {
    let (zero, not_due, now) = (f32x8::splat(simd, 0.0), i32x8::splat(simd, NOT_DUE), u32x8::splat(simd, tick as u32));
    let (mut send, mut starting) = (Masks::new(simd, block.due()), Masks::new(simd, block.due() & !block.waiting()));
    for index in 0..GROUPS {
        let (is_due, starts) = (send.next(), starting.next());
        let (scores, since) = (group_mut(&mut waits.scores, index), group_mut(&mut waits.since, index));
        let gain = is_due.select(f32x8::load_array_ref(simd, group(gains, index)), zero);
        let score = starts.select(zero, f32x8::load_array_ref(simd, scores)) + gain;
        score.store_array(scores);
        starts.select(now, u32x8::load_array_ref(simd, since)).store_array(since);
        let rank = (score.abs().bitcast::<i32x8<S>>() + RANK_STEP / 2) & -RANK_STEP;
        is_due.select(rank, not_due).store_array(group_mut(ranks, index));
    }
}

#[inline(always)]
fn weigh_for_viewers<S: Simd>(simd: S, frame: &Frame, block: &Block, at: &Positions, best: &mut [f32; LANES]) {
    let (world, viewers) = (frame.world, frame.view.viewers());
    let is_mixed = world.has_spaces() || viewers.iter().any(|viewer| viewer.space != SpaceId::default());
    if is_mixed
        && !ones(block.due()).all(|lane| viewers.iter().all(|it| it.space == world.space_of(block.rows()[lane])))
    {
        return weigh_by_space(frame, block, at, best);
    }
    for viewer in viewers {
        weigh((world.simd(), simd), &frame.limits.weights, viewer, at, width(block.due()) as usize, best);
    }
}
