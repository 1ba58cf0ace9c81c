//! Asks the processor to fetch memory that will soon be read.
//!
//! A game runs between two ticks, so each connection's state is cold when it is served, and is reached through
//! pointers that no hardware prefetcher follows.

pub(crate) const LINE: usize = 64;

#[inline(always)]
fn prefetch_line(address: *const u8) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
    #[allow(unsafe_code, reason = "the library's one exception")]
    // SAFETY: the intrinsic asks only that SSE is there, which the `cfg` above checks. A prefetch is a hint: it reads
    // nothing that the program can see, and cannot fault at any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

/// Fetches the lines of a value, up to `max_bytes` of it.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(value: &T, max_bytes: usize) {
    let (start, len) = (std::ptr::from_ref(value).cast::<u8>(), size_of_val(value).min(max_bytes));
    // As many as the most that it could take, when that is few: a count that varies is a branch that is mispredicted.
    let len = if max_bytes <= 2 * LINE { max_bytes } else { len };
    let ends_in_another_line = align_of_val(value) < LINE && len > align_of_val(value);
    for line in 0..len.div_ceil(LINE) + usize::from(ends_in_another_line) {
        prefetch_line(start.wrapping_add(line * LINE));
    }
}

/// Fetches the line where an element is, or would be.
#[inline(always)]
pub(crate) fn prefetch_element<T>(slice: &[T], index: usize) {
    prefetch_line(slice.as_ptr().wrapping_add(index).cast());
}

/// Memory that is fetched a share at a time, since a processor drops the hints that it has no room for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Upcoming<const LINES_IN_SHARE: usize> {
    address: usize,
}

impl<const LINES_IN_SHARE: usize> Upcoming<LINES_IN_SHARE> {
    #[inline(always)]
    pub(crate) fn of<T>(value: &T) -> Self {
        Self { address: std::ptr::from_ref(value).addr() }
    }

    #[inline(always)]
    pub(crate) fn fetch_share(&mut self) {
        for line in 0..LINES_IN_SHARE {
            prefetch_line(std::ptr::without_provenance(self.address.wrapping_add(line * LINE)));
        }
        self.address = self.address.wrapping_add(LINES_IN_SHARE * LINE);
    }
}
