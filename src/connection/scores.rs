//! Grows the score of each channel that is due, in a tick whose budget is tight.

use bumpalo::Bump;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, u32x8};

use super::Serving;
use super::channels::{Block, LANES, channel_of, has_bit};
use super::holdings::Holdings;
use super::lanes::{GROUPS, Masks, group, group_mut};
use super::places::GatheredPlaces;
use super::priority::{Positions, weigh, weigh_by_space};
use super::schedule::Waits;
use crate::bits::{ones, width};
use crate::ids::{Row, SpaceId};
use crate::prefetch::prefetch;
use crate::world::World;
use crate::world::links::Relation;

/// The bits of a score, which are in the same order as the scores. Below zero for a channel that is not due.
pub(super) type Rank = i32;
pub(super) const NOT_DUE: Rank = -1;
/// Ranks are rounded to this, a ten-thousandth of the score, so that sums which differ only by rounding are a tie.
const RANK_STEP: Rank = 1 << 10;
/// The ranks between two steps part the families of a tie: so many for each, in a prime number of places.
const FAMILY_DEPTH: Rank = 8;
const FAMILY_PLACES: u32 = (RANK_STEP / FAMILY_DEPTH - 1) as u32;

impl Holdings {
    /// Returns each block's ranks. Without `places` the scores stay as they are.
    #[inline(always)]
    pub(super) fn grow_scores<'a, S: Simd>(
        &mut self,
        simd: S,
        serving: &Serving,
        arena: &'a Bump,
        places: Option<&mut GatheredPlaces>,
    ) -> &'a mut [[Rank; LANES]] {
        let gains = arena.alloc_slice_fill_copy(self.channels.block_count(), [0.0_f32; LANES]);
        if let Some(places) = places {
            self.find_gains(simd, serving, places, gains);
        }
        let (ranks, mut children) = (arena.alloc_slice_fill_copy(gains.len(), [NOT_DUE; LANES]), 0);
        for index in self.channels.busy() {
            let (block, ranks) = (&mut self.channels[index], &mut ranks[index]);
            if block.send != 0 {
                let waits = self.schedule.waits(index);
                block.prefetch_baselines();
                add_gains(simd, block, waits, &gains[index], serving.tick, ranks);
                // A close is tiny, and frees a channel.
                for lane in ones(block.send & block.closing) {
                    (waits.scores[lane], ranks[lane]) = (f32::INFINITY, rank_of(f32::INFINITY));
                }
                block.waiting |= block.send;
                children |= block.send & block.child;
            }
        }
        for index in self.channels.busy().take_while(|_| children != 0) {
            for lane in ones(self.channels[index].send & self.channels[index].child) {
                self.rank_behind_parent(serving, channel_of(index, lane), ranks.as_flattened_mut());
            }
        }
        ranks
    }

    #[inline(always)]
    fn find_gains<S: Simd>(
        &mut self,
        simd: S,
        serving: &Serving,
        places: &mut GatheredPlaces,
        gains: &mut [[f32; LANES]],
    ) {
        let places = places.for_tick(serving.tick, gains.len());
        for index in self.channels.busy() {
            let (block, gains) = (&self.channels[index], &mut gains[index]);
            if block.send != 0 {
                let places = &mut places[index];
                prefetch(self.schedule.waits(index), usize::MAX);
                places.gather(serving.view.world, block);
                weigh_for_viewers(simd, serving, block, &places.at, gains);
                for index in 0..GROUPS {
                    let weights = f32x8::load_array_ref(simd, group(gains, index));
                    (weights * f32x8::load_array_ref(simd, group(&places.priorities, index)))
                        .store_array(group_mut(gains, index));
                }
            }
        }
        self.apply_overrides(serving, gains.as_flattened_mut());
    }

    /// The weights of view targets and of what they instigated, and the game's own scales.
    #[inline(never)]
    fn apply_overrides(&self, serving: &Serving, gains: &mut [f32]) {
        let (view, world) = (&serving.view, serving.view.world);
        let channel_of_row = |row: Row| Some(self.slot(row).channel()? as usize);
        for target in view.targets() {
            for &row in world.sources(target, Relation::Instigator).iter().chain([&target]) {
                let gain = world.poses()[row.index()].priority * serving.limits.weights.view_target;
                channel_of_row(row).inspect(|&channel| gains[channel] = gain);
            }
        }
        for (actor, scale) in view.priority_scales() {
            world.known_row(actor).and_then(channel_of_row).inspect(|&channel| gains[channel] *= scale);
        }
    }

    /// A child goes right after a parent that is due, however low its own score.
    #[inline(never)]
    fn rank_behind_parent(&self, serving: &Serving, channel: u32, ranks: &mut [Rank]) {
        let world = serving.view.world;
        // Parents that tie would all go ahead of any child, and could fill the budget on every tick.
        let lift = self.ancestors(world, channel).last().map_or(0, |root| 1 + root.get() % FAMILY_PLACES);
        for (row, depth) in self.ancestors(world, channel).zip(1..) {
            if let Some((parent, score)) = self.score_to_send(row) {
                let rank = rank_of(score) + lift as Rank * FAMILY_DEPTH;
                ranks[parent as usize] = ranks[parent as usize].max(rank);
                ranks[channel as usize] = ranks[channel as usize].max(rank - depth);
            }
        }
    }

    /// A child that the end of the budget parted from its parent heads the next pick, which the parent has left.
    #[inline(never)]
    pub(super) fn advance_parted_children(&mut self, world: &World, ranks: &[[Rank; LANES]]) {
        for index in self.channels.busy() {
            let block = &self.channels[index];
            for lane in ones(block.child & !block.send).filter(|&lane| ranks[index][lane] != NOT_DUE) {
                let picked = self.ancestors(world, channel_of(index, lane)).filter_map(|row| self.score_to_send(row));
                let ahead = picked.fold(0.0, |best, (_, score)| f32::max(best, 2.0 * score));
                let score = &mut self.schedule.waits[index].scores[lane];
                *score = score.max(ahead);
            }
        }
    }

    /// The rows above a channel's actor, nearest first.
    fn ancestors<'a>(&self, world: &'a World, channel: u32) -> impl Iterator<Item = Row> + use<'a> {
        let (block, lane) = self.channels.at(channel);
        world.ancestors(block.rows[lane])
    }

    /// An actor's channel and score, if it is in `send` and can go.
    fn score_to_send(&self, row: Row) -> Option<(u32, f32)> {
        let is_stalled = |channel: &u32| self.rare.as_ref().is_some_and(|rare| rare.stalled.contains(channel));
        let channel = self.slot(row).channel().filter(|channel| !is_stalled(channel))?;
        let (block, lane) = self.channels.at(channel);
        has_bit(block.send, lane).then(|| (channel, self.schedule.score(block, channel)))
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
    let (mut send, mut starting) = (Masks::new(simd, block.send), Masks::new(simd, block.send & !block.waiting));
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
fn weigh_for_viewers<S: Simd>(simd: S, serving: &Serving, block: &Block, at: &Positions, best: &mut [f32; LANES]) {
    let (world, viewers) = (serving.view.world, serving.view.viewers());
    let is_mixed = world.has_spaces() || viewers.iter().any(|viewer| viewer.space != SpaceId::default());
    if is_mixed && !ones(block.send).all(|lane| viewers.iter().all(|it| it.space == world.space_of(block.rows[lane]))) {
        return weigh_by_space(serving, block, at, best);
    }
    for viewer in viewers {
        weigh((world.simd(), simd), &serving.limits.weights, viewer, at, width(block.send) as usize, best);
    }
}
