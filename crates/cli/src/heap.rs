//! The system's allocator, with counters that run only while somebody reads them.
//!
//! Nothing tracks who allocated what, so memory that one side allocates and another frees cannot skew a figure.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static ALLOCATIONS: Counter = Counter::new();
static ALLOCATED_BYTES: Counter = Counter::new();
static FREED_BYTES: Counter = Counter::new();

/// Does the work, and counts the allocations and reallocations that all threads made meanwhile.
pub(crate) fn count_allocations<T>(work: impl FnOnce() -> T) -> (T, u64) {
    ALLOCATIONS.during(work)
}

/// Drops a value, and returns the bytes that this freed. What it shares counts only if it was the last holder.
pub(crate) fn weigh<T>(value: T) -> u64 {
    FREED_BYTES.during(|| drop(value)).1
}

/// Does the work, which can ask at any time how many more bytes are in use than when it began.
pub(crate) fn watch<T>(work: impl FnOnce(&dyn Fn() -> i64) -> T) -> T {
    let balance = || ALLOCATED_BYTES.total.load(Relaxed).wrapping_sub(FREED_BYTES.total.load(Relaxed)) as i64;
    let start = balance();
    ALLOCATED_BYTES.during(|| FREED_BYTES.during(|| work(&|| balance() - start)).0).0
}

struct Counter {
    is_on: AtomicBool,
    total: AtomicU64,
}

impl Counter {
    const fn new() -> Self {
        Self { is_on: AtomicBool::new(false), total: AtomicU64::new(0) }
    }

    #[inline]
    fn add(&self, amount: usize) {
        if self.is_on.load(Relaxed) {
            self.total.fetch_add(amount as u64, Relaxed);
        }
    }

    fn during<T>(&self, work: impl FnOnce() -> T) -> (T, u64) {
        let before = self.total.load(Relaxed);
        self.is_on.store(true, Relaxed);
        let result = work();
        self.is_on.store(false, Relaxed);
        (result, self.total.load(Relaxed) - before)
    }
}

struct Counting;

// SAFETY: every call goes to `System` unchanged, and the counters neither allocate nor panic.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.add(1);
        ALLOCATED_BYTES.add(layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.add(1);
        ALLOCATED_BYTES.add(layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        ALLOCATIONS.add(1);
        ALLOCATED_BYTES.add(new_size);
        FREED_BYTES.add(layout.size());
        // SAFETY: the caller keeps the same contract, and the pointer came from `System`.
        unsafe { System.realloc(pointer, layout, new_size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        FREED_BYTES.add(layout.size());
        // SAFETY: the caller keeps the same contract, and the pointer came from `System`.
        unsafe { System.dealloc(pointer, layout) }
    }
}
