//! Grows the score of each channel that is due, in a tick whose budget is tight.

use bumpalo::Bump;

use super::Serving;
use super::block::update_lanes;
use super::channels::{Block, LANES, channel_of, has_bit};
use super::holdings::Holdings;
use super::priority::{Positions, weigh, weigh_by_space};
use crate::actors::Place;
use crate::actors::links::Relation;
use crate::bits::{ones, width};
use crate::ids::SpaceId;
use crate::prefetch::prefetch;

/// The bits of a score, which are in the same order as the scores. Below zero for a channel that is not due.
pub(super) type Rank = i32;
pub(super) const NOT_DUE: Rank = -1;

impl Holdings {
    /// Returns each block's ranks.
    #[inline(always)]
    pub(super) fn grow_scores<'a>(&mut self, serving: &Serving, arena: &'a Bump) -> &'a mut [[Rank; LANES]] {
        let gains = arena.alloc_slice_fill_copy(self.channels.block_count(), [0.0_f32; LANES]);
        let (mut at, mut priorities) = ([[0.0; LANES]; 3], [0.0; LANES]);
        for index in self.channels.busy() {
            let (block, gains) = (&self.channels[index], &mut gains[index]);
            if block.send != 0 {
                self.schedule.waits.get(index).inspect(|waits| prefetch(*waits, usize::MAX));
                gather(&serving.view.world.places, block, &mut at, &mut priorities);
                block.prefetch_baselines();
                weigh_for_viewers(serving, block, &at, gains);
                *gains = std::array::from_fn(|lane| gains[lane] * priorities[lane]);
            }
        }
        self.apply_overrides(serving, gains.as_flattened_mut());

        let ranks = arena.alloc_slice_fill_copy(gains.len(), [NOT_DUE; LANES]);
        for index in self.channels.busy() {
            let (block, gains) = (&mut self.channels[index], &gains[index]);
            if block.send != 0 {
                let waits = self.schedule.start_waiting(index, block, block.send, serving.tick);
                update_lanes(&mut waits.scores, block.send, |lane, score| score + gains[lane]);
                // A close is tiny, and frees a channel.
                ones(block.send & block.closing).for_each(|lane| waits.scores[lane] = f32::INFINITY);
                update_lanes(&mut ranks[index], block.send, |lane, _| rank_of(waits.scores[lane]));
            }
        }
        for index in self.channels.busy() {
            for lane in ones(self.channels[index].send & self.channels[index].child) {
                ranks[index][lane] = self.rank_behind_parent(serving, channel_of(index, lane), ranks[index][lane]);
            }
        }
        ranks
    }

    /// The weights of view targets and of what they instigated, and the game's own scales.
    #[inline(never)]
    fn apply_overrides(&self, serving: &Serving, gains: &mut [f32]) {
        let (view, world) = (&serving.view, serving.view.world);
        let channel_of_row = |row: u32| Some(self.slot(row).channel()? as usize);
        for target in view.targets() {
            for &row in world.extra(target).sources(Relation::Instigator).iter().chain([&target]) {
                let gain = world.places[row as usize].priority * serving.limits.weights.view_target;
                channel_of_row(row).inspect(|&channel| gains[channel] = gain);
            }
        }
        for (&actor, scale) in &view.sight.details().scales {
            world.known_row(actor).and_then(channel_of_row).inspect(|&channel| gains[channel] *= scale);
        }
    }

    /// A child goes right after a parent that is due, however low its own score.
    #[inline(never)]
    fn rank_behind_parent(&self, serving: &Serving, channel: u32, own: Rank) -> Rank {
        let (world, (block, lane)) = (serving.view.world, self.channels.at(channel));
        let ancestors = std::iter::successors(Some(block.rows[lane]), |&row| world.extra(row).link(Relation::Parent));
        let behind = ancestors.zip(0..).skip(1).filter_map(|(row, depth)| {
            let parent = self.slot(row).channel()?;
            let (block, lane) = self.channels.at(parent);
            has_bit(block.send, lane).then(|| rank_of(self.schedule.score(block, parent)) - depth)
        });
        behind.fold(own, Rank::max)
    }
}

#[inline(always)]
fn rank_of(score: f32) -> Rank {
    score.abs().to_bits() as Rank
}

#[inline(always)]
fn gather(places: &[Place], block: &Block, at: &mut Positions, priorities: &mut [f32; LANES]) {
    if block.send.count_ones() as usize <= LANES / 2 {
        for lane in ones(block.send) {
            let place = &places[block.rows[lane] as usize];
            ([at[0][lane], at[1][lane], at[2][lane]], priorities[lane]) = (place.position, place.priority);
        }
        return;
    }
    // Four whole places turned on their side are fewer stores. A lane that is not due has some row, or zero.
    let [xs, ys, zs] = at.each_mut().map(|axis| axis.as_chunks_mut().0);
    let priorities = priorities.as_chunks_mut().0;
    for (group, rows) in block.rows.as_chunks::<4>().0.iter().enumerate() {
        let load = |row: u32| {
            let Place { position: [x, y, z], priority } = places[row as usize];
            wide::f32x4::from_array([x, y, z, priority])
        };
        let [x, y, z, priority] = wide::f32x4::transpose([load(rows[0]), load(rows[1]), load(rows[2]), load(rows[3])]);
        (xs[group], ys[group], zs[group], priorities[group]) =
            (x.to_array(), y.to_array(), z.to_array(), priority.to_array());
    }
}

#[inline(always)]
fn weigh_for_viewers(serving: &Serving, block: &Block, at: &Positions, best: &mut [f32; LANES]) {
    let (world, viewers) = (serving.view.world, serving.view.viewers());
    let is_mixed = world.has_spaces || viewers.iter().any(|viewer| viewer.space != SpaceId::default());
    if is_mixed && !ones(block.send).all(|lane| viewers.iter().all(|it| it.space == world.space_of(block.rows[lane]))) {
        return weigh_by_space(serving, block, at, best);
    }
    for viewer in viewers {
        weigh(world.simd, &serving.limits.weights, viewer, at, width(block.send) as usize, best);
    }
}
