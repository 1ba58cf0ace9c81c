//! A list or map property, kept element by element so that a small edit is a small update.
//!
//! A list is a map too: its keys are widely spaced numbers that give the order. So an insertion or a removal in the
//! middle touches one element, and edits since any tick apply to every later state.

use std::sync::OnceLock;

use super::alignment::{ORIGIN, SPACING, align, fill_keys};
use super::kind::{Kind, Shape, take_word};
use super::packed::Packed;
use super::removals::Removals;
use super::tree::{Element, Match, Step, Tree};

/// About how many elements can be copied to a new tree in the time of one edit to the old.
const COPIES_IN_AN_EDIT: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Collection {
    elements: Tree,
    /// The words of all the keys and values.
    words: usize,
    /// What the elements take on the wire. Only a collection that is near the limit is ever measured.
    bits: OnceLock<usize>,
    removals: Removals,
    is_draft: bool,
}

/// Sets one element, or removes it if there is no value.
pub(crate) struct Edit {
    pub(crate) key: Packed,
    pub(crate) value: Option<Packed>,
}

pub(crate) fn list_key(order: u64) -> [u32; 2] {
    [(order >> 32) as u32, order as u32]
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

fn word_count(element: &Element) -> usize {
    element.key.len() + element.value.len()
}

impl Collection {
    /// `elements` is in the order of the keys.
    pub(crate) fn new(elements: Vec<Element>) -> Self {
        let words = elements.iter().map(word_count).sum();
        Self { elements: Tree::from_sorted(elements), words, ..Self::default() }
    }

    pub(crate) fn elements(&self) -> &Tree {
        &self.elements
    }

    pub(crate) fn len(&self) -> usize {
        self.elements.len()
    }

    #[inline]
    pub(crate) fn word_count(&self) -> usize {
        1 + self.words
    }

    /// The sum of `measure` over its keys and values. Edits keep it up to date, so it is found once.
    pub(crate) fn bits(&self, measure: impl Fn(&[u32], &[u32]) -> usize) -> usize {
        *self.bits.get_or_init(|| self.elements.iter().map(|element| measure(&element.key, &element.value)).sum())
    }

    /// The heap memory of a client's copy that another does not share.
    pub(crate) fn bytes_not_in(&self, other: &Self) -> usize {
        let bytes = self.elements.compare(&other.elements, Match::ByKey).map(|step| match step {
            Step::OldNode(node) => node.node_bytes(),
            Step::Pair(Some(own), other) => {
                own.key.bytes_not_in(other.map(|it| &it.key)) + own.value.bytes_not_in(other.map(|it| &it.value))
            }
            _ => 0,
        });
        self.elements.root_bytes() + bytes.sum::<usize>()
    }

    pub(crate) fn flatten(&self, kind: &Kind) -> Vec<u32> {
        let (is_map, len) = (parts(kind).0.is_some(), self.len());
        let mut words = Vec::with_capacity(self.word_count() - if is_map { 0 } else { 2 * len });
        words.push(len as u32);
        for element in self.elements.iter() {
            if is_map {
                words.extend_from_slice(&element.key);
            }
            words.extend_from_slice(&element.value);
        }
        words
    }

    /// Whether it would [flatten](Self::flatten) to these words.
    pub(crate) fn holds(&self, kind: &Kind, mut words: &[u32]) -> bool {
        let (is_map, len) = (parts(kind).0.is_some(), take_word(&mut words));
        let mut comes_next = |part: &[u32]| words.split_off(..part.len()).is_some_and(|next| next.iter().eq(part));
        len as usize == self.len()
            && self.elements.iter().all(|element| (!is_map || comes_next(&element.key)) && comes_next(&element.value))
    }

    /// Takes a new value, and stamps only the elements that differ.
    pub(crate) fn assign(&mut self, kind: &Kind, mut words: &[u32], tick: u64) {
        let (key_kind, value_kind, _) = parts(kind);
        let len = take_word(&mut words) as usize;
        let edits = match key_kind {
            Some(key_kind) => {
                self.edits_for((0..len).map(|_| (key_kind.split(&mut words), value_kind.split(&mut words))))
            }
            None => {
                let values: Vec<_> = (0..len).map(|_| value_kind.split(&mut words)).collect();
                self.edits_for(self.number_list(&values).into_iter().map(list_key).zip(values))
            }
        };
        for edit in edits.iter().filter(|edit| edit.value.is_none()) {
            self.removals.log(edit.key.clone(), tick, len);
        }
        self.bits.take();
        if edits.len() * COPIES_IN_AN_EDIT > len {
            self.rebuild(edits, len, tick);
        } else {
            edits.into_iter().for_each(|edit| drop(self.replace(edit, tick)));
        }
    }

    /// The edits that leave it with just these keys and values. Both are in the order of the keys.
    fn edits_for<'a>(&self, entries: impl Iterator<Item = (impl AsRef<[u32]>, &'a [u32])>) -> Vec<Edit> {
        let (mut old, mut edits) = (self.elements.iter().peekable(), Vec::new());
        let removal = |gone: &Element| Edit { key: gone.key.clone(), value: None };
        for (key, value) in entries {
            let (key, mut is_held) = (key.as_ref(), false);
            while let Some(element) = old.next_if(|element| *element.key <= *key) {
                // Word by word, since a call to `memcmp` takes longer than these few words do.
                if element.key.iter().eq(key) {
                    is_held = element.value.iter().eq(value);
                    break;
                }
                edits.push(removal(element));
            }
            if !is_held {
                edits.push(Edit { key: key.into(), value: Some(value.into()) });
            }
        }
        edits.extend(old.map(removal));
        edits
    }

    /// Makes edits that are in the order of their keys, and leave `len` elements, in one pass.
    fn rebuild(&mut self, edits: Vec<Edit>, len: usize, tick: u64) {
        let (mut old, mut elements) = (self.elements.iter().peekable(), Vec::with_capacity(len));
        for Edit { key, value } in edits {
            elements.extend(std::iter::from_fn(|| old.next_if(|element| *element.key < *key)).cloned());
            old.next_if(|element| *element.key == *key);
            elements.extend(value.map(|value| Element { key, value, changed: tick }));
        }
        elements.extend(old.cloned());
        *self = Self { removals: std::mem::take(&mut self.removals), ..Self::new(elements) };
    }

    /// A key for each new value: its old one where it has one, else one between its neighbours'.
    fn number_list(&self, values: &[&[u32]]) -> Vec<u64> {
        let (mut old_keys, mut old_values) = (Vec::with_capacity(self.len()), Vec::with_capacity(self.len()));
        for element in self.elements.iter() {
            old_keys.push(order_of(&element.key));
            old_values.push(&*element.value);
        }
        let key = |origin: Option<usize>| origin.map_or(0, |at| old_keys[at]);
        let mut keys: Vec<u64> = align(&old_values, values).into_iter().map(key).collect();
        fill_keys(&mut keys);
        keys
    }

    /// The key for a new last element of a list.
    pub(crate) fn next_list_key(&self) -> Packed {
        let last = self.len().checked_sub(1).and_then(|index| self.elements.nth(index));
        list_key(last.map_or(ORIGIN, |last| order_of(&last.key)) + SPACING)[..].into()
    }

    /// Whether it already has this value at this key, or lacks the key if there is no value.
    pub(crate) fn has(&self, key: &[u32], value: Option<&[u32]>) -> bool {
        self.elements.get(key).map(|element| &*element.value) == value
    }

    /// Makes an edit on the server. `measure` is as for [`bits`](Self::bits).
    pub(crate) fn edit(&mut self, edit: Edit, tick: u64, measure: impl Fn(&[u32], &[u32]) -> usize) {
        let bits = self.bits.take().map(|bits| bits + edit.value.as_ref().map_or(0, |value| measure(&edit.key, value)));
        let is_removal = edit.value.is_none();
        let old = self.replace(edit, tick);
        if let Some(bits) = bits {
            self.bits = (bits - old.as_ref().map_or(0, |old| measure(&old.key, &old.value))).into();
        }
        if let Some(old) = old.filter(|_| is_removal) {
            self.removals.log(old.key, tick, self.elements.len());
        }
    }

    /// Makes an edit on a client, which has no one to pass it on to.
    pub(crate) fn follow(&mut self, edit: Edit) {
        self.bits.take();
        self.replace(edit, 0);
    }

    fn replace(&mut self, Edit { key, value }: Edit, tick: u64) -> Option<Element> {
        let old = match value {
            Some(value) => {
                self.words += key.len() + value.len();
                self.elements.insert(Element { key, value, changed: tick })
            }
            None => self.elements.remove(&key),
        };
        self.words -= old.as_ref().map_or(0, word_count);
        old
    }

    /// A copy for edits that wait for a flush. Its keys stay the original's, so [`edits_to`](Self::edits_to) finds them.
    pub(crate) fn to_draft(&self) -> Self {
        let (elements, bits) = (self.elements.clone(), self.bits.clone());
        Self { elements, words: self.words, bits, removals: Removals::default(), is_draft: true }
    }

    pub(crate) fn is_draft(&self) -> bool {
        self.is_draft
    }

    /// The old and the new element of each key at which it differs from `new`.
    pub(crate) fn differences<'a>(&'a self, new: &'a Self) -> impl Iterator<Item = [Option<&'a Element>; 2]> {
        self.elements.compare(&new.elements, Match::ByKey).filter_map(|step| match step {
            Step::Pair(old, new) if old.map(|it| &*it.value) != new.map(|it| &*it.value) => Some([old, new]),
            _ => None,
        })
    }

    pub(crate) fn edits_to(&self, new: &Self) -> Vec<Edit> {
        let edit = |[old, new]: [Option<&Element>; 2]| {
            Some(Edit { key: old.or(new)?.key.clone(), value: new.map(|new| new.value.clone()) })
        };
        self.differences(new).filter_map(edit).collect()
    }

    /// The keys that were removed after a tick, unless some are forgotten.
    pub(crate) fn removed_since(&self, tick: u64) -> Option<impl ExactSizeIterator<Item = &[u32]>> {
        self.removals.since(tick)
    }

    /// Whether the game would read the same value from both. A list's keys are no part of that.
    pub(crate) fn holds_the_same(&self, other: &Self, kind: &Kind) -> bool {
        let pairing = if parts(kind).0.is_some() { Match::ByKey } else { Match::ByIndex };
        self.words == other.words
            && self.elements.compare(&other.elements, pairing).all(|step| match step {
                Step::Pair(own, other) => own.map(|it| &*it.value) == other.map(|it| &*it.value),
                _ => true,
            })
    }
}
