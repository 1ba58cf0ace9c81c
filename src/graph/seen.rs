//! What a connection keeps from one tick to the next for each thing that offers it many actors at once.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::interest::Hold;

/// So few are searched faster than they could be hashed.
const MAX_SEARCHED: usize = 16;

/// Which list or layer, and in which way it is offered.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) id: u64,
    pub(super) viewer: u8,
    pub(super) hold: Hold,
}

pub(super) trait Keyed {
    fn key(&self) -> Key;
}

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

/// A worker's memory for where a connection's items are, filled only in a tick that offers many out of order.
pub(super) type Positions = FxHashMap<Key, usize>;

impl<T: Keyed> Seen<T> {
    #[inline]
    pub(super) fn all(&self) -> &[T] {
        &self.items
    }

    pub(super) fn all_mut(&mut self) -> &mut [T] {
        &mut self.items
    }

    /// The one with this key, or else a new one. Gives `None` if it was offered in this tick already.
    #[inline]
    pub(super) fn offer(&mut self, key: Key, positions: &mut Positions, make: impl FnOnce() -> T) -> Option<&mut T> {
        let next = self.offered;
        // Most ticks offer things in the same order.
        if self.items.get(next).is_none_or(|item| item.key() != key) && !self.bring_forward(key, positions, make) {
            return None;
        }
        self.offered += 1;
        Some(&mut self.items[next])
    }

    #[cold]
    fn bring_forward(&mut self, key: Key, positions: &mut Positions, make: impl FnOnce() -> T) -> bool {
        let is_hashed = self.items.len() > MAX_SEARCHED || !positions.is_empty();
        if is_hashed && positions.is_empty() {
            positions.extend(self.items.iter().map(T::key).zip(0..));
        }
        let found = match is_hashed {
            true => positions.get(&key).copied(),
            false => self.items.iter().position(|item| item.key() == key),
        };
        let at = found.unwrap_or_else(|| {
            self.items.push(make());
            self.items.len() - 1
        });
        if at < self.offered {
            return false;
        }
        self.items.swap(at, self.offered);
        if is_hashed {
            positions.extend([at, self.offered].map(|at| (self.items[at].key(), at)));
        }
        true
    }

    /// Ends the tick, and forgets those that were not offered in it.
    #[inline]
    pub(super) fn sweep(&mut self, positions: &mut Positions, gone: impl FnMut(&T)) {
        if !positions.is_empty() {
            *positions = Positions::default();
        }
        let offered = std::mem::take(&mut self.offered);
        if offered < self.items.len() {
            self.items[offered..].iter().for_each(gone);
            self.items.truncate(offered);
            if self.items.capacity() > 4 * offered + MAX_SEARCHED {
                self.items.shrink_to_fit();
            }
        }
    }
}
