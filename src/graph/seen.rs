//! What a connection keeps from one tick to the next for each thing that offers it many actors at once.

use smallvec::SmallVec;

/// The items that were offered in this tick are moved to the front, in order. Most connections have one of a kind,
/// which lies in the connection's own memory.
pub(super) struct Seen<T> {
    items: SmallVec<[T; 1]>,
    offered: usize,
}

impl<T> Default for Seen<T> {
    fn default() -> Self {
        Self { items: SmallVec::new(), offered: 0 }
    }
}

impl<T> Seen<T> {
    #[inline]
    pub(super) fn all(&self) -> &[T] {
        &self.items
    }

    /// The one that matches, or else a new one. Gives `None` if it was offered in this tick already.
    #[inline]
    pub(super) fn offer(&mut self, matches: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> Option<&mut T> {
        let next = self.offered;
        // Most ticks offer things in the same order.
        if !self.items.get(next).is_some_and(&matches) && !self.bring_forward(matches, make) {
            return None;
        }
        self.offered += 1;
        Some(&mut self.items[next])
    }

    #[cold]
    fn bring_forward(&mut self, matches: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> bool {
        let at = self.items.iter().position(matches).unwrap_or_else(|| {
            self.items.push(make());
            self.items.len() - 1
        });
        if at > self.offered {
            self.items.swap(at, self.offered);
        }
        at >= self.offered
    }

    /// Ends the tick, and forgets those that were not offered in it.
    #[inline]
    pub(super) fn sweep(&mut self, gone: impl FnMut(&T)) {
        let offered = std::mem::take(&mut self.offered);
        if offered < self.items.len() {
            self.items[offered..].iter().for_each(gone);
            self.items.truncate(offered);
        }
    }
}
