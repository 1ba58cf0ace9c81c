//! Growth for the largest tables, of which doubling would waste up to half.

/// Makes room for `len` elements in all, and for an eighth more if it has to grow.
#[inline]
pub(crate) fn reserve_for<T>(column: &mut Vec<T>, len: usize) {
    if column.capacity() < len {
        column.reserve_exact(len + len / 8 - column.len());
    }
}
