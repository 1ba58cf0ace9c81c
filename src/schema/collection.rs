//! A list or map property, kept element by element so that a small edit is a small update.
//!
//! A list is a map too: its keys are widely spaced numbers that give the order. So an insertion or a removal in the
//! middle touches one element, and edits since any tick apply to every later state.

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

use super::alignment::{align, fill_keys};
use super::kind::{Kind, Shape, take_word};
use super::value::Value;

/// A client that is further behind than this many removals gets the whole collection.
pub(crate) const MAX_LOGGED_REMOVALS: usize = 256;
/// A longer key is not worth logging.
const MAX_LOGGED_KEY_WORDS: usize = 64;

pub(crate) type Key = SmallVec<[u32; 2]>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Element {
    key: Key,
    value: Arc<[u32]>,
    changed: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Collection {
    /// In the order of the keys.
    elements: Vec<Element>,
    removals: VecDeque<(Key, u64)>,
    /// Removals up to this tick are forgotten.
    forgotten: u64,
}

/// Lists and maps, whose elements have notices of their own. Only the library implements it.
pub trait Elements: Value {
    /// A list's index, or a map's key.
    type Key;
    /// An element.
    type Item: Value;

    #[doc(hidden)]
    fn key(kind: &Kind, index: usize, words: &[u32]) -> Self::Key;
}

/// What happened to one element of a list or a map.
///
/// A list's changes come in order, and each index counts the list as the changes before it left it. So applying them
/// to a copy of the old list gives the new one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ElementChange<K, V> {
    /// The element is new.
    Added {
        /// Its index or key.
        key: K,
        /// What it is.
        value: V,
    },
    /// The element has another value.
    Changed {
        /// Its index or key.
        key: K,
        /// What it was.
        old: V,
        /// What it is now.
        new: V,
    },
    /// The element is gone.
    Removed {
        /// Its index or key.
        key: K,
        /// What it was.
        old: V,
    },
}

/// The size of its allocation, with the two counts.
pub(super) fn shared_bytes<T: ?Sized>(value: &Arc<T>) -> usize {
    (2 * size_of::<usize>() + size_of_val(&**value)).next_multiple_of(size_of::<usize>())
}

pub(crate) fn list_key(order: u64) -> Key {
    Key::from_buf([(order >> 32) as u32, order as u32])
}

pub(crate) fn order_of(key: &[u32]) -> u64 {
    u64::from(key[0]) << 32 | u64::from(key[1])
}

/// The kinds of the key, if it is a map, and of the value, and the most elements.
pub(crate) fn parts(kind: &Kind) -> (Option<&Kind>, &Kind, usize) {
    match &kind.0 {
        Shape::List { element, max_len } => (None, element, *max_len),
        Shape::Map { key, value, max_len } => (Some(key), value, *max_len),
        _ => unreachable!("only lists and maps are stored as collections"),
    }
}

impl Collection {
    pub(crate) fn len(&self) -> usize {
        self.elements.len()
    }

    pub(crate) fn word_count(&self) -> usize {
        1 + self.elements.iter().map(|element| element.key.len() + element.value.len()).sum::<usize>()
    }

    /// What a client's copy takes, as if it shared no element with another.
    pub(crate) fn heap_bytes(&self) -> usize {
        let bytes = |Element { key, value, .. }: &Element| {
            shared_bytes(value) + if key.spilled() { key.capacity() * 4 } else { 0 }
        };
        self.elements.capacity() * size_of::<Element>() + self.elements.iter().map(bytes).sum::<usize>()
    }

    pub(crate) fn flatten(&self, kind: &Kind) -> Vec<u32> {
        let (is_map, mut words) = (parts(kind).0.is_some(), vec![self.elements.len() as u32]);
        for element in &self.elements {
            if is_map {
                words.extend_from_slice(&element.key);
            }
            words.extend_from_slice(&element.value);
        }
        words
    }

    /// Takes a new value, and stamps only the elements that differ.
    pub(crate) fn assign(&mut self, kind: &Kind, mut words: &[u32], tick: u64) {
        let (key_kind, value_kind, _) = parts(kind);
        let len = take_word(&mut words);
        let entries: Vec<(Key, &[u32])> = match key_kind {
            Some(key_kind) => {
                (0..len).map(|_| (key_kind.split(&mut words).into(), value_kind.split(&mut words))).collect()
            }
            None => {
                let values: Vec<_> = (0..len).map(|_| value_kind.split(&mut words)).collect();
                self.number_list(&values).into_iter().map(list_key).zip(values).collect()
            }
        };
        let mut old = std::mem::replace(&mut self.elements, Vec::with_capacity(entries.len())).into_iter().peekable();
        for (key, value) in entries {
            while let Some(gone) = old.next_if(|element| element.key < key) {
                self.log_removal(gone.key, tick);
            }
            let same = old.next_if(|element| element.key == key).filter(|element| *element.value == *value);
            self.elements.push(same.unwrap_or_else(|| Element { key, value: value.into(), changed: tick }));
        }
        old.for_each(|gone| self.log_removal(gone.key, tick));
    }

    fn log_removal(&mut self, key: Key, tick: u64) {
        if key.len() > MAX_LOGGED_KEY_WORDS {
            self.forgotten = tick;
            return;
        }
        if self.removals.len() == MAX_LOGGED_REMOVALS {
            self.forgotten = self.forgotten.max(self.removals.pop_front().map_or(0, |(_, tick)| tick));
        }
        self.removals.push_back((key, tick));
    }

    fn values(&self) -> Vec<&[u32]> {
        self.elements.iter().map(|element| &*element.value).collect()
    }

    /// A key for each new value: its old one where it has one, else one between its neighbours'.
    fn number_list(&self, values: &[&[u32]]) -> Vec<u64> {
        let key = |origin: Option<usize>| origin.map_or(0, |at| order_of(&self.elements[at].key));
        let mut keys: Vec<u64> = align(&self.values(), values).into_iter().map(key).collect();
        fill_keys(&mut keys);
        keys
    }

    /// Whether every removal after this tick is still logged.
    pub(crate) fn remembers(&self, tick: u64) -> bool {
        tick >= self.forgotten
    }

    pub(crate) fn removed_since(&self, tick: u64) -> impl Iterator<Item = &[u32]> {
        self.removals.iter().filter(move |(_, removed_at)| *removed_at > tick).map(|(key, _)| key.as_slice())
    }

    /// The keys and values that were set after a tick, or all of them.
    pub(crate) fn set_since(&self, tick: Option<u64>) -> impl Iterator<Item = (&[u32], &[u32])> {
        let set = self.elements.iter().filter(move |element| tick.is_none_or(|tick| element.changed > tick));
        set.map(|element| (element.key.as_slice(), &*element.value))
    }

    /// A copy without the keys of `removed`, and with the elements of `set`, which is in the order of its keys.
    pub(crate) fn edited(&self, mut removed: Vec<Key>, set: Vec<(Key, Arc<[u32]>)>) -> Self {
        removed.sort_unstable();
        let mut elements = Vec::with_capacity(self.len().max(set.len()));
        let mut kept = self.elements.iter().filter(|element| removed.binary_search(&element.key).is_err()).peekable();
        for (key, value) in set {
            elements.extend(std::iter::from_fn(|| kept.next_if(|element| element.key < key)).cloned());
            kept.next_if(|element| element.key == key);
            elements.push(Element { key, value, changed: 0 });
        }
        elements.extend(kept.cloned());
        Self { elements, ..Self::default() }
    }

    pub(crate) fn holds_the_same(&self, other: &Self, kind: &Kind) -> bool {
        let is_list = parts(kind).0.is_none();
        self.len() == other.len()
            && self.elements.iter().zip(&other.elements).all(|(a, b)| (is_list || a.key == b.key) && a.value == b.value)
    }

    pub(crate) fn changes_to<T: Elements>(&self, new: &Self, kind: &Kind) -> Vec<ElementChange<T::Key, T::Item>> {
        let (key_kind, value_kind, _) = parts(kind);
        let value = |element: &Element| T::Item::read_words(value_kind, &mut &*element.value);
        // A list goes by its values, since an element whose neighbours crowd it gets a new key.
        let find = |element: &Element| self.elements.binary_search_by(|old| old.key.cmp(&element.key)).ok();
        let origins = match key_kind {
            Some(_) => new.elements.iter().map(find).collect(),
            None => align(&self.values(), &new.values()),
        };
        let (mut next_old, mut changes) = (0, Vec::new());
        for index in 0..=new.len() {
            let key = |element: &Element| T::key(kind, index, &element.key);
            let origin = origins.get(index).copied().unwrap_or(Some(self.len()));
            if let Some(at) = origin {
                let gone = &self.elements[std::mem::replace(&mut next_old, at + 1)..at];
                changes.extend(gone.iter().map(|gone| ElementChange::Removed { key: key(gone), old: value(gone) }));
            }
            let Some(element) = new.elements.get(index) else { break };
            match origin.map(|at| &self.elements[at]) {
                Some(old) if old.value == element.value => {}
                Some(old) => {
                    changes.push(ElementChange::Changed { key: key(old), old: value(old), new: value(element) })
                }
                None => changes.push(ElementChange::Added { key: key(element), value: value(element) }),
            }
        }
        changes
    }
}
