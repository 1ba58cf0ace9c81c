//! One actor's property values, and the way between them and a Rust struct.

use std::borrow::Cow;
use std::sync::Arc;

use glam::DVec3;
use smallvec::SmallVec;

use super::class::{Class, Storage};
use super::collection::Collection;
use super::descriptor::{Property, Replicate};
use super::kind::Kind;
use super::packed::shared_bytes;
use super::value::Value;

/// A value whose size varies. Clones share it.
#[derive(Clone, Debug)]
pub(crate) enum Stored {
    Whole(Arc<[u32]>),
    Collection(Arc<Collection>),
}

impl Stored {
    pub(crate) fn new(kind: &Kind, words: &[u32]) -> Self {
        if !kind.is_collection() {
            return Self::Whole(words.into());
        }
        let mut collection = Collection::default();
        collection.assign(kind, words, 0);
        Self::Collection(Arc::new(collection))
    }

    pub(crate) fn words(&self, kind: &Kind) -> Cow<'_, [u32]> {
        match self {
            Self::Whole(words) => Cow::Borrowed(words),
            Self::Collection(collection) => Cow::Owned(collection.flatten(kind)),
        }
    }

    /// A copy to keep. A long list leaves its log of removals behind, which the next edit would otherwise copy.
    #[inline]
    pub(crate) fn snapshot(&self) -> Self {
        const LONG_WORDS: usize = 1024;
        match self {
            Self::Collection(list) if list.word_count() > LONG_WORDS => Self::Collection(Arc::new(list.to_draft())),
            _ => self.clone(),
        }
    }

    pub(crate) fn assign(&mut self, kind: &Kind, words: &[u32], tick: u64) {
        match self {
            Self::Whole(whole) => *whole = words.into(),
            Self::Collection(collection) => Arc::make_mut(collection).assign(kind, words, tick),
        }
    }

    /// Whether these are its words.
    pub(crate) fn holds(&self, kind: &Kind, words: &[u32]) -> bool {
        match self {
            Self::Whole(whole) => **whole == *words,
            Self::Collection(collection) => collection.holds(kind, words),
        }
    }

    pub(crate) fn holds_the_same(&self, other: &Self, kind: &Kind) -> bool {
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) => Arc::ptr_eq(a, b) || a == b,
            (Self::Collection(a), Self::Collection(b)) => Arc::ptr_eq(a, b) || a.holds_the_same(b, kind),
            _ => false,
        }
    }

    /// About how much memory it takes that it does not share with another value of its field.
    pub(crate) fn bytes_not_in(&self, other: &Self) -> usize {
        match (self, other) {
            (Self::Whole(own), Self::Whole(other)) if Arc::ptr_eq(own, other) => 0,
            (Self::Collection(own), Self::Collection(other)) if Arc::ptr_eq(own, other) => 0,
            (Self::Whole(own), _) => shared_bytes(own),
            (Self::Collection(own), Self::Collection(other)) => shared_bytes(own) + own.bytes_not_in(other),
            (Self::Collection(_), Self::Whole(_)) => unreachable!("a field's kind says how it is stored"),
        }
    }

    /// At least as many words as it has, found without copying.
    pub(crate) fn word_count(&self) -> usize {
        match self {
            Self::Whole(words) => words.len(),
            Self::Collection(collection) => collection.word_count(),
        }
    }
}

pub(crate) type Words = SmallVec<[u32; 6]>;

#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    pub(crate) words: Words,
    pub(crate) heap: Vec<Stored>,
}

impl State {
    #[inline]
    pub(crate) fn view<'a>(&'a self, class: &'a Class, absent: u64) -> StateView<'a> {
        StateView { class, words: &self.words, heap: &self.heap, absent }
    }

    pub(crate) fn put(&mut self, class: &Class, field: usize, words: &[u32]) {
        let field = &class.fields[field];
        match &field.storage {
            Storage::Inline(range) => self.words[range.clone()].copy_from_slice(words),
            Storage::Heap(index) if self.heap[*index].holds(&field.kind, words) => {}
            Storage::Heap(index) => self.heap[*index] = Stored::new(&field.kind, words),
        }
    }

    /// A field's value, if it is a list or a map.
    pub(crate) fn collection_mut(&mut self, class: &Class, field: usize) -> Option<&mut Arc<Collection>> {
        let Storage::Heap(index) = class.fields[field].storage else { return None };
        match &mut self.heap[index] {
            Stored::Collection(collection) => Some(collection),
            Stored::Whole(_) => None,
        }
    }

    /// About how much heap memory it takes that it does not share with another state of its class.
    pub(crate) fn bytes_not_in(&self, other: &Self) -> usize {
        let spilled = if self.words.spilled() { self.words.capacity() * 4 } else { 0 };
        let values = self.heap.iter().zip(&other.heap).map(|(own, other)| own.bytes_not_in(other));
        spilled + size_of_val(&*self.heap) + values.sum::<usize>()
    }

    /// Puts the fields of `mask` back to their defaults.
    pub(crate) fn reset(&mut self, class: &Class, mask: u64) {
        self.copy_fields(&class.defaults, class, mask);
    }

    pub(crate) fn copy_fields(&mut self, from: &Self, class: &Class, mask: u64) {
        for (_, field) in class.fields_in(mask) {
            match &field.storage {
                Storage::Inline(range) => self.words[range.clone()].copy_from_slice(&from.words[range.clone()]),
                Storage::Heap(index) => self.heap[*index] = from.heap[*index].clone(),
            }
        }
    }
}

/// An actor's values, wherever they are kept.
#[derive(Clone, Copy)]
pub(crate) struct StateView<'a> {
    pub(crate) class: &'a Class,
    pub(crate) words: &'a [u32],
    pub(crate) heap: &'a [Stored],
    /// Holds the marker of each optional component that is not there.
    pub(crate) absent: u64,
}

impl<'a> StateView<'a> {
    #[inline]
    pub(crate) fn words_of(&self, field: usize) -> Cow<'a, [u32]> {
        let field = &self.class.fields[field];
        match &field.storage {
            Storage::Inline(range) => Cow::Borrowed(&self.words[range.clone()]),
            Storage::Heap(index) => self.heap[*index].words(&field.kind),
        }
    }

    /// A field's value, if it is a list or a map.
    pub(crate) fn collection(&self, field: usize) -> Option<&'a Arc<Collection>> {
        let Storage::Heap(index) = self.class.fields[field].storage else { return None };
        match &self.heap[index] {
            Stored::Collection(collection) => Some(collection),
            Stored::Whole(_) => None,
        }
    }

    #[inline]
    pub(crate) fn value<T: Value>(&self, field: usize) -> T {
        T::read_words(&self.class.fields[field].kind, &mut &*self.words_of(field))
    }

    #[inline]
    pub(crate) fn get<C: Replicate, T: Value>(&self, property: Property<C, T>) -> Option<T> {
        Some(self.value(self.class.locate(property, self.absent)?))
    }

    /// The value of the property that is its position.
    pub(crate) fn position(&self) -> Option<DVec3> {
        let field = self.class.position.filter(|&field| self.absent >> field & 1 == 0)?;
        Some(self.class.fields[field].kind.position_of(&self.words_of(field)))
    }

    /// The same, as relevancy takes it.
    pub(crate) fn point(&self) -> Option<[f32; 3]> {
        self.class.position.map(|field| self.class.fields[field].kind.point_of(&self.words_of(field)))
    }

    pub(crate) fn has<C: Replicate>(&self) -> bool {
        self.class.part::<C>().is_some_and(|part| part.needs & self.absent == 0)
    }

    pub(crate) fn read<C: Replicate>(&self) -> Option<C> {
        let part = self.class.part::<C>().filter(|part| part.needs & self.absent == 0)?;
        Some(C::read_fields(&mut StateReader { state: *self, next: part.fields.start }))
    }

    pub(crate) fn to_state(self) -> State {
        State { words: Words::from_slice(self.words), heap: self.heap.to_vec() }
    }
}

/// Gives a struct's fields to the derive.
#[allow(missing_debug_implementations, reason = "only generated code sees it")]
pub struct StateReader<'a> {
    state: StateView<'a>,
    next: usize,
}

impl StateReader<'_> {
    pub(super) fn whole_actor(&self) -> StateView<'_> {
        self.state
    }

    /// Gives the next property.
    pub fn property<T: Value>(&mut self) -> T {
        self.next += 1;
        self.state.value(self.next - 1)
    }

    /// Gives the next component, which is optional.
    pub fn optional<C: Replicate>(&mut self) -> Option<C> {
        let marker = self.next;
        self.next += 1;
        if self.state.absent >> marker & 1 == 0 {
            return Some(C::read_fields(self));
        }
        self.next += self.state.class.fields[marker].marks.unwrap_or(0);
        None
    }
}
