//! A connection that has ended holds no memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::common::on_each_link;
use crate::*;

thread_local! {
    /// For each thread, so that tests do not count each other. A server with few connections uses the caller's alone.
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes every request on to the system's allocator, unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size() as isize);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// A client joins, and is kicked with a large call half sent each way. Returns the live bytes before and after that.
fn visit(rig: &mut Rig, call_bytes: usize) -> (isize, isize) {
    let player = rig.join();
    rig.settle();
    rig.server.send(rig.connection(player), Note(vec![1; call_bytes])).unwrap();
    rig.peers[player].client.send(Note(vec![2; call_bytes])).unwrap();
    rig.run(60);
    let during = LIVE_BYTES.get();
    rig.server.disconnect(rig.connection(player), "").unwrap();
    run_to_the_end(rig, player);
    rig.peers.clear();
    rig.events.clear();
    rig.run(2);
    (during, LIVE_BYTES.get())
}

#[test]
fn all_of_a_connections_memory_is_freed() {
    on_each_link(&schema(), |rig| {
        for _ in 0..500 {
            rig.server.spawn(Pawn::default()).unwrap();
        }
        // The first visit grows the buffers that all connections share.
        let (_, before) = visit(rig, 20_000);
        for _ in 0..20 {
            let (during, after) = visit(rig, 300_000);
            assert!(during - before > 500_000 && after - before < 8_000, "{before}, then {during}, then {after}");
        }
    });
}
