//! Growth for the largest tables, of which doubling would waste up to half.

use smallvec::{Array, SmallVec};

/// Makes room for `len` elements in all, and for an eighth more if it has to grow.
#[inline]
pub(crate) fn reserve_for<T>(column: &mut Vec<T>, len: usize) {
    if column.capacity() < len {
        column.reserve_exact(len + len / 8 - column.len());
    }
}

/// Shrinks a vector, a queue, a map or a set that is under a third full, and leaves it some room to ebb and flow.
macro_rules! trim {
    ($collection:expr) => {
        if $collection.capacity() > 3 * $collection.len() + 64 {
            $collection.shrink_to($collection.len() * 5 / 4);
        }
    };
}
pub(crate) use trim;

/// The same for a vector that is inline while it is short.
pub(crate) fn trim_small<A: Array>(items: &mut SmallVec<A>) {
    if items.capacity() > 3 * items.len() + 64 {
        items.grow(items.len() * 5 / 4);
    }
}
