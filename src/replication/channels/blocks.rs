//! A connection's blocks, by their numbers on the wire.

use std::ops::{Index, IndexMut};

use super::Block;

/// The first block lies in the connection's own memory.
///
/// A channel keeps its number for life, so a crowd can leave a few open among many empty blocks. Those then share one.
pub(super) struct Blocks {
    later: Vec<Block>,
    /// For each later block, where it is in `later`, whose first is then the empty one. Empty while each is in its turn.
    positions: Vec<u16>,
    first: Block,
}

impl Default for Blocks {
    fn default() -> Self {
        Self { later: Vec::new(), positions: Vec::new(), first: Block::new(true) }
    }
}

impl Index<usize> for Blocks {
    type Output = Block;

    #[inline]
    fn index(&self, index: usize) -> &Block {
        if index == 0 { &self.first } else { &self.later[self.position(index)] }
    }
}

impl IndexMut<usize> for Blocks {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Block {
        if index == 0 {
            return &mut self.first;
        }
        let position = self.position(index);
        &mut self.later[position]
    }
}

impl Blocks {
    #[inline]
    pub(super) fn len(&self) -> usize {
        1 + if self.positions.is_empty() { self.later.len() } else { self.positions.len() }
    }

    #[inline]
    fn position(&self, index: usize) -> usize {
        self.positions.get(index - 1).map_or(index - 1, |&position| position.into())
    }

    /// The block for a channel to be opened in. It may be the one after the last.
    pub(super) fn own(&mut self, index: usize) -> &mut Block {
        if index == self.len() && self.positions.is_empty() {
            self.push();
        } else if !self.positions.is_empty() && index > 0 && self.positions.get(index - 1).is_none_or(|&at| at == 0) {
            self.positions.resize(self.positions.len().max(index), 0);
            self.positions[index - 1] = self.later.len() as u16;
            self.push();
        }
        &mut self[index]
    }

    fn push(&mut self) {
        if self.later.len() == self.later.capacity() {
            self.later.reserve_exact(1 + self.later.len() / 4);
        }
        self.later.push(Block::new(false));
    }

    /// Frees the empty blocks if they are most. The numbers below `in_flight` stay, since an ack may name them.
    pub(super) fn trim(&mut self, in_flight: impl FnOnce() -> usize) {
        let used = || self.later.iter().filter(|block| block.open() != 0).count();
        if self.later.len() <= 3 || self.later.len() <= 2 * used() + 2 {
            return;
        }
        let len = (0..self.len()).rfind(|&index| self[index].open() != 0).map_or(1, |last| last + 1).max(in_flight());
        let (mut later, mut positions) = (vec![Block::new(false)], Vec::new());
        for index in 1..len {
            positions.push(if self[index].open() == 0 { 0 } else { later.len() as u16 });
            later.extend(Some(&self[index]).filter(|block| block.open() != 0).cloned());
        }
        if !positions.contains(&0) {
            later.remove(0);
            positions = Vec::new();
        }
        later.shrink_to_fit();
        self.later = later;
        self.positions = positions;
    }
}
