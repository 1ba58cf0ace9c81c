//! Draws and trigonometry that give the same bits on every platform, so that a seed is the same run everywhere.

use std::ops::{Deref, DerefMut, RangeBounds};

/// fastrand's generator, but for `usize`, which that draws in another way on 32 bits.
#[derive(Clone, Debug)]
pub(crate) struct Rng(fastrand::Rng);

impl Rng {
    pub(crate) fn with_seed(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub(crate) fn usize(&mut self, range: impl RangeBounds<usize>) -> usize {
        let [start, end] = [range.start_bound(), range.end_bound()].map(|bound| bound.map(|&it| it as u64));
        self.0.u64((start, end)) as usize
    }
}

impl Deref for Rng {
    type Target = fastrand::Rng;

    fn deref(&self) -> &fastrand::Rng {
        &self.0
    }
}

impl DerefMut for Rng {
    fn deref_mut(&mut self) -> &mut fastrand::Rng {
        &mut self.0
    }
}

/// The x and y of a unit vector. The system's own sine differs between platforms in its last bit.
pub(crate) fn heading(angle: f32) -> [f32; 2] {
    let (sin, cos) = libm::sincosf(angle);
    [cos, sin]
}
