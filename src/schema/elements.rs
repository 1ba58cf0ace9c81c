//! A list or a map as the game sees it: typed elements, and what happened to each between two states.

use super::alignment::align;
use super::collection::{Collection, parts};
use super::kind::Kind;
use super::tree::{Element, Match, Step};
use super::value::Value;
use crate::error::ValueError;

/// Lists and maps, whose elements have writes and notices of their own. Only the library implements it.
pub trait Elements: Value {
    /// A list's index, or a map's key.
    type Key;
    /// An element.
    type Item: Value;

    #[doc(hidden)]
    fn key(kind: &Kind, index: usize, words: &[u32]) -> Self::Key;

    /// Returns a list's index, or writes a map's key to `out`.
    #[doc(hidden)]
    fn index_or_key_words(key: &Self::Key, kind: &Kind, out: &mut Vec<u32>) -> Result<Option<usize>, ValueError>;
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

/// What happened to each element, found in the parts that the two states do not share.
pub(crate) fn changes<T: Elements>(
    old: &Collection,
    new: &Collection,
    kind: &Kind,
) -> Vec<ElementChange<T::Key, T::Item>> {
    let mut found = Changes::<T> { kind, index: 0, changes: Vec::new(), old_run: Vec::new(), new_run: Vec::new() };
    let is_list = parts(kind).0.is_none();
    for step in old.elements().compare(new.elements(), Match::ByKey) {
        match step {
            Step::OldNode(_) => {}
            Step::Shared(len) => found.pass(len),
            Step::Pair(Some(old), Some(new)) if *old.value == *new.value => found.pass(1),
            Step::Pair(old, new) if is_list => {
                found.old_run.extend(old);
                found.new_run.extend(new);
            }
            Step::Pair(old, new) => found.note(old, new),
        }
    }
    found.pass(0);
    found.changes
}

struct Changes<'a, T: Elements> {
    kind: &'a Kind,
    /// How many elements of the new state are behind.
    index: usize,
    changes: Vec<ElementChange<T::Key, T::Item>>,
    /// A list's elements since the last one that kept both its key and its value.
    old_run: Vec<&'a Element>,
    new_run: Vec<&'a Element>,
}

impl<T: Elements> Changes<'_, T> {
    /// Passes over elements that did not change.
    fn pass(&mut self, count: usize) {
        if !self.old_run.is_empty() || !self.new_run.is_empty() {
            self.end_runs();
        }
        self.index += count;
    }

    /// A list goes by its values, since an element whose neighbours crowd it gets a new key.
    fn end_runs(&mut self) {
        let (old, new) = (std::mem::take(&mut self.old_run), std::mem::take(&mut self.new_run));
        let [old_values, new_values] = [&old, &new].map(|run| run.iter().map(|it| &*it.value).collect::<Vec<_>>());
        let mut next_old = 0;
        for (element, origin) in new.iter().zip(align(&old_values, &new_values)) {
            if let Some(at) = origin {
                old[next_old..at].iter().for_each(|gone| self.note(Some(gone), None));
                next_old = at + 1;
            }
            self.note(origin.map(|at| old[at]), Some(element));
        }
        old[next_old..].iter().for_each(|gone| self.note(Some(gone), None));
    }

    fn note(&mut self, old: Option<&Element>, new: Option<&Element>) {
        let key = |element: &Element| T::key(self.kind, self.index, &element.key);
        let value = |element: &Element| T::Item::read_words(parts(self.kind).1, &mut &*element.value);
        let change = match (old, new) {
            (Some(old), None) => Some(ElementChange::Removed { key: key(old), old: value(old) }),
            (None, Some(new)) => Some(ElementChange::Added { key: key(new), value: value(new) }),
            (Some(old), Some(new)) if *old.value != *new.value => {
                Some(ElementChange::Changed { key: key(old), old: value(old), new: value(new) })
            }
            _ => None,
        };
        self.changes.extend(change);
        self.index += usize::from(new.is_some());
    }
}
