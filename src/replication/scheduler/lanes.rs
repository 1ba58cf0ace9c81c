//! Work on a block's columns, a vector of lanes at a time.

use fearless_simd::prelude::*;
use fearless_simd::{i32x8, mask32x8};

use crate::replication::channels::LANES;

/// The lanes of one vector. Wider ones would be idle in the many blocks that are far from full.
pub(super) const GROUP: usize = 8;
pub(super) const GROUPS: usize = LANES / GROUP;

#[inline(always)]
pub(super) fn group<T>(column: &[T; LANES], index: usize) -> &[T; GROUP] {
    &column.as_chunks().0[index]
}

#[inline(always)]
pub(super) fn group_mut<T>(column: &mut [T; LANES], index: usize) -> &mut [T; GROUP] {
    &mut column.as_chunks_mut().0[index]
}

/// A block's bit array, a group at a time.
pub(super) struct Masks<S: Simd>(S, u64);

impl<S: Simd> Masks<S> {
    #[inline(always)]
    pub(super) fn new(simd: S, bits: u64) -> Self {
        Self(simd, bits)
    }

    #[inline(always)]
    pub(super) fn next(&mut self) -> mask32x8<S> {
        let mask = &BYTE_MASKS[usize::from(self.1 as u8)];
        self.1 >>= GROUP;
        mask32x8::from_vector(i32x8::load_array_ref(self.0, mask))
    }
}

/// One load is a fifth of the instructions that it takes to spread a byte over a vector.
static BYTE_MASKS: [[i32; GROUP]; 256] = {
    let (mut masks, mut at) = ([[0; GROUP]; 256], 0);
    while at < 256 * GROUP {
        masks[at / GROUP][at % GROUP] = -((at / GROUP) as i32 >> (at % GROUP) & 1);
        at += 1;
    }
    masks
};

/// A bit for each lane above `low` and at most `high`, which is no lower.
#[inline(always)]
pub(super) fn between<S: Simd>(simd: S, column: &[i32; LANES], low: i32, high: i32) -> u64 {
    let mut bits = 0;
    for index in 0..GROUPS {
        let values = i32x8::load_array_ref(simd, group(column, index));
        bits |= (values.simd_gt(low) ^ values.simd_gt(high)).to_bitmask() << (index * GROUP);
    }
    bits
}

#[inline(always)]
pub(super) fn count_above<S: Simd>(simd: S, columns: &[[i32; LANES]], limit: i32) -> usize {
    let mut counts = i32x8::splat(simd, 0);
    for column in columns {
        for index in 0..GROUPS {
            counts -= i32x8::load_array_ref(simd, group(column, index)).simd_gt(limit).to_vector();
        }
    }
    counts.reduce_sum() as usize
}
