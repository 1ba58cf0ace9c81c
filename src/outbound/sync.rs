//! What the protocol is built on: atomic-waker, crossbeam and std, or their stand-ins under loom.

#[cfg(not(all(test, repgraph_loom)))]
pub(super) use {
    atomic_waker::AtomicWaker,
    crossbeam_queue::{ArrayQueue, SegQueue},
    std::sync::atomic::AtomicBool,
};
#[cfg(all(test, repgraph_loom))]
pub(super) use {
    loom::sync::atomic::AtomicBool,
    model::{ArrayQueue, AtomicWaker, SegQueue},
};

/// loom cannot see inside other crates. These stand-ins promise only release and acquire, and a queue may look empty
/// when it is not, so the protocol has to stand on the order that the waker gives.
#[cfg(all(test, repgraph_loom))]
mod model {
    use std::collections::VecDeque;
    use std::sync::atomic::Ordering;
    use std::task::Waker;

    use loom::sync::Mutex;
    use loom::sync::atomic::AtomicUsize;

    /// loom's own, under atomic-waker's names.
    pub(crate) struct AtomicWaker(loom::future::AtomicWaker);

    impl AtomicWaker {
        pub(crate) fn new() -> Self {
            Self(loom::future::AtomicWaker::new())
        }

        pub(crate) fn register(&self, waker: &Waker) {
            self.0.register_by_ref(waker);
        }

        pub(crate) fn wake(&self) {
            self.0.wake();
        }
    }

    pub(crate) struct SegQueue<T> {
        items: Mutex<VecDeque<T>>,
        length: AtomicUsize,
    }

    impl<T> SegQueue<T> {
        pub(crate) fn new() -> Self {
            Self { items: Mutex::new(VecDeque::new()), length: AtomicUsize::new(0) }
        }

        pub(crate) fn push(&self, item: T) {
            self.edit(|items| items.push_back(item));
        }

        pub(crate) fn pop(&self) -> Option<T> {
            if self.is_empty() { None } else { self.edit(VecDeque::pop_front) }
        }

        pub(crate) fn is_empty(&self) -> bool {
            self.len() == 0
        }

        fn len(&self) -> usize {
            self.length.load(Ordering::Acquire)
        }

        fn edit<R>(&self, edit: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
            let mut items = self.items.lock().unwrap();
            let result = edit(&mut items);
            self.length.store(items.len(), Ordering::Release);
            result
        }
    }

    pub(crate) struct ArrayQueue<T> {
        queue: SegQueue<T>,
        capacity: usize,
    }

    impl<T> ArrayQueue<T> {
        pub(crate) fn new(capacity: usize) -> Self {
            Self { queue: SegQueue::new(), capacity }
        }

        pub(crate) fn push(&self, item: T) -> Result<(), T> {
            self.queue.edit(|items| {
                if items.len() == self.capacity {
                    return Err(item);
                }
                items.push_back(item);
                Ok(())
            })
        }

        pub(crate) fn pop(&self) -> Option<T> {
            self.queue.pop()
        }

        pub(crate) fn len(&self) -> usize {
            self.queue.len()
        }
    }
}
