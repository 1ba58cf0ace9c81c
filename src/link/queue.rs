//! A queue that lies in its owner's memory while it is short, which saves a page of memory to find on every tick.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use crate::growth::trim_small;
use crate::prefetch::prefetch;

const INLINE: usize = 8;
/// The queue leaves the heap once it has been short this many times in a row, so that it does not come and go.
const PATIENCE: u8 = 8;

/// The queue reads as a slice, oldest first.
pub(super) struct Queue<T> {
    /// How many at the front have left.
    head: u32,
    times_short: u8,
    items: SmallVec<[T; INLINE]>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { head: 0, times_short: 0, items: SmallVec::new() }
    }
}

impl<T> Deref for Queue<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.items[self.head as usize..]
    }
}

impl<T> DerefMut for Queue<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[self.head as usize..]
    }
}

impl<T: Copy> Queue<T> {
    #[inline]
    pub(super) fn push_back(&mut self, item: T) {
        self.items.push(item);
    }

    #[inline]
    pub(super) fn pop_front(&mut self) {
        self.head += 1;
    }

    /// Frees the room of those that have left, once moving the others costs no more than they did.
    #[inline]
    pub(super) fn tidy(&mut self) {
        let (head, len) = (self.head as usize, self.items.len());
        if self.items.spilled() {
            self.times_short = if len <= INLINE / 2 { self.times_short + 1 } else { 0 };
        }
        if 2 * head >= len || len <= INLINE {
            if head < len {
                self.items.copy_within(head.., 0);
            }
            self.items.truncate(len - head);
            self.head = 0;
        }
        if self.times_short == PATIENCE {
            self.items.shrink_to_fit();
            self.times_short = 0;
        }
    }

    pub(super) fn trim(&mut self) {
        trim_small(&mut self.items);
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.items.drain(..std::mem::take(&mut self.head) as usize);
        self.items.retain(|item| keep(item));
    }

    #[inline]
    pub(super) fn is_inline(&self) -> bool {
        !self.items.spilled()
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch::<[T]>(self, 64);
        if let Some(newest) = self.last() {
            prefetch(newest, 64);
        }
    }
}
