//! What the protocol is built on: crossbeam and std, or their stand-ins under loom.

#[cfg(not(all(test, repgraph_loom)))]
pub(super) use {
    crossbeam_queue::{ArrayQueue, SegQueue},
    std::sync::atomic::{AtomicBool, fence},
};
#[cfg(all(test, repgraph_loom))]
pub(super) use {
    loom::sync::atomic::{AtomicBool, fence},
    model::{ArrayQueue, SegQueue},
};

/// loom cannot see inside crossbeam. These queues promise only release and acquire, and may look empty when they are
/// not, so the protocol has to stand on its own fences.
#[cfg(all(test, repgraph_loom))]
mod model {
    use std::collections::VecDeque;
    use std::sync::atomic::Ordering;

    use loom::sync::Mutex;
    use loom::sync::atomic::AtomicUsize;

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

        pub(crate) fn force_push(&self, item: T) -> Option<T> {
            self.queue.edit(|items| {
                items.push_back(item);
                if items.len() > self.capacity { items.pop_front() } else { None }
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
