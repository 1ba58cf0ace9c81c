//! The positions and priorities of a block's actors, by axis, for scoring.
//!
//! Neighbours in a crowd opened their channels in much the same order, so a worker keeps what it gathered for one
//! connection, and gathers for the next only the groups of lanes whose actors differ.

use super::lanes::{GROUP, GROUPS, group, group_mut};
use super::weights::Positions;
use crate::ids::Row;
use crate::replication::channels::{Block, LANES};
use crate::world::{Pose, World};

#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct ScoreInputs {
    pub(super) at: Positions,
    pub(super) priorities: [f32; LANES],
    rows: [Row; LANES],
}

/// By block.
#[derive(Default)]
pub(super) struct GatheredInputs {
    blocks: Vec<ScoreInputs>,
    tick: u64,
}

impl GatheredInputs {
    /// Has room for this many blocks, and nothing of an earlier tick.
    #[inline]
    pub(super) fn for_tick(&mut self, tick: u64, blocks: usize) -> &mut [ScoreInputs] {
        if self.tick != tick {
            self.tick = tick;
            self.blocks.clear();
        }
        if self.blocks.len() < blocks {
            self.blocks.resize(
                blocks,
                ScoreInputs { at: [[0.0; LANES]; 3], priorities: [0.0; LANES], rows: [Row::new(u32::MAX); LANES] },
            );
        }
        &mut self.blocks
    }
}

impl ScoreInputs {
    /// Brings the lanes that are due up to date.
    #[inline(always)]
    pub(super) fn gather(&mut self, world: &World, block: &Block) {
        if self.rows.iter().zip(block.rows()).fold(0, |differences, (own, row)| differences | own.get() ^ row.get())
            == 0
        {
            return;
        }
        for index in (0..GROUPS).filter(|index| (block.due() >> (index * GROUP)) as u8 != 0) {
            if Row::numbers(group(&self.rows, index)) != Row::numbers(group(block.rows(), index)) {
                *group_mut(&mut self.rows, index) = *group(block.rows(), index);
                self.gather_four(world.poses(), 2 * index);
                self.gather_four(world.poses(), 2 * index + 1);
            }
        }
    }

    /// Four whole poses turned on their side are fewer stores. A lane that is not due has some row, or zero.
    #[inline(always)]
    fn gather_four(&mut self, poses: &[Pose], quad: usize) {
        let [a, b, c, d] = self.rows.as_chunks().0[quad];
        let load = |row: Row| {
            let Pose { position: [x, y, z], priority } = poses[row.index()];
            wide::f32x4::from_array([x, y, z, priority])
        };
        let [x, y, z, priority] = wide::f32x4::transpose([load(a), load(b), load(c), load(d)]);
        self.at[0].as_chunks_mut().0[quad] = x.to_array();
        self.at[1].as_chunks_mut().0[quad] = y.to_array();
        self.at[2].as_chunks_mut().0[quad] = z.to_array();
        self.priorities.as_chunks_mut().0[quad] = priority.to_array();
    }
}
