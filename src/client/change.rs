//! What one update did to an actor.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::bits::{low_bits, ones};
use crate::schema::class::{Class, Storage};
use crate::schema::descriptor::{Property, Replicate};
use crate::schema::elements::{self, ElementChange, Elements};
use crate::schema::state::Stored;
use crate::schema::value::Value;

/// Room for a position, a velocity, a rotation and four numbers, before and after. More take one allocation.
const INLINE_WORDS: usize = 28;

/// One update of an actor: what changed, with the values before and after it.
///
/// ```
/// use repgraph::{Change, ElementChange, Replicate};
///
/// #[derive(Replicate)]
/// struct Hero {
///     health: u8,
///     bag: Vec<u16>,
/// }
///
/// fn report(change: &Change) {
///     if let (Some(old), Some(new)) = (change.old(Hero::HEALTH), change.value(Hero::HEALTH)) {
///         println!("health went from {old} to {new}");
///     }
///     for element in change.elements(Hero::BAG) {
///         if let ElementChange::Added { value, .. } = element {
///             println!("found item {value}");
///         }
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Change {
    class: Arc<Class>,
    /// The fields that have a notice.
    fields: u64,
    /// The fields that could not be seen. Each pair here is before and after.
    hidden: [u64; 2],
    /// For each of `fields` that lies inline, its old words and then its new ones.
    words: SmallVec<[u32; INLINE_WORDS]>,
    /// The values of the others.
    stored: Vec<[Stored; 2]>,
}

const OLD: usize = 0;
const NEW: usize = 1;

impl Change {
    /// `states` is all the actor's words, and `stored` the values of those of `fields` that lie on the heap.
    #[inline]
    pub(super) fn new(
        class: &Arc<Class>,
        fields: u64,
        hidden: [u64; 2],
        states: [&[u32]; 2],
        stored: Vec<[Stored; 2]>,
    ) -> Self {
        let mut words = SmallVec::new();
        words.resize(2 * inline_words(class, fields), 0);
        let mut rest = words.as_mut_slice();
        for range in class.inline_ranges(fields) {
            let (old, new);
            (old, rest) = rest.split_at_mut(range.len());
            (new, rest) = rest.split_at_mut(range.len());
            // Not `copy_from_slice`, whose call takes longer than these few words do.
            for ((old, new), word) in old.iter_mut().zip(new).zip(range) {
                (*old, *new) = (states[OLD][word], states[NEW][word]);
            }
        }
        Self { class: Arc::clone(class), fields, hidden, words, stored }
    }

    /// The heap memory that it takes, besides the values that it shares.
    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        let spilled = if self.words.spilled() { self.words.capacity() * 4 } else { 0 };
        spilled + self.stored.capacity() * size_of::<[Stored; 2]>()
    }

    fn stored(&self, field: usize) -> &[Stored; 2] {
        &self.stored[(self.fields & self.class.on_heap & low_bits(field as u32)).count_ones() as usize]
    }

    fn words_of(&self, field: usize, side: usize) -> Cow<'_, [u32]> {
        match &self.class.fields[field].storage {
            Storage::Inline(range) => {
                let start = 2 * inline_words(&self.class, self.fields & low_bits(field as u32));
                Cow::Borrowed(&self.words[start + side * range.len()..][..range.len()])
            }
            Storage::Heap(_) => self.stored(field)[side].words(&self.class.fields[field].kind),
        }
    }

    fn read<C: Replicate, T: Value>(&self, property: Property<C, T>, side: usize) -> Option<T> {
        let field = self.noticed(property)?;
        Some(T::read_words(&self.class.fields[field].kind, &mut &*self.words_of(field, side)))
    }

    /// Whether the component was there, before and after.
    fn presence<C: Replicate>(&self) -> [bool; 2] {
        self.hidden.map(|hidden| self.class.defaults.view(&self.class, hidden).has::<C>())
    }

    fn noticed<C: Replicate, T>(&self, property: Property<C, T>) -> Option<usize> {
        self.class.locate(property, 0).filter(|field| self.fields >> field & 1 != 0)
    }

    /// Whether the property changed, or was received and is `notify_always`.
    pub fn has<C: Replicate, T>(&self, property: Property<C, T>) -> bool {
        self.noticed(property).is_some()
    }

    /// The property's old value, if it [changed](Self::has).
    pub fn old<C: Replicate, T: Value>(&self, property: Property<C, T>) -> Option<T> {
        self.read(property, OLD)
    }

    /// The property's value after this update, if it [changed](Self::has).
    pub fn value<C: Replicate, T: Value>(&self, property: Property<C, T>) -> Option<T> {
        self.read(property, NEW)
    }

    /// What happened to each element of a list or a map. A byte string has no elements.
    ///
    /// Takes time for the elements that changed, where [`old`](Self::old) and [`value`](Self::value) copy them all.
    pub fn elements<C: Replicate, T: Elements>(&self, property: Property<C, T>) -> Vec<ElementChange<T::Key, T::Item>> {
        match self.noticed(property).map(|field| (&self.class.fields[field].kind, self.stored(field))) {
            Some((kind, [Stored::Collection(old), Stored::Collection(new)])) => elements::changes::<T>(old, new, kind),
            _ => Vec::new(),
        }
    }

    /// A bit for each of the class's members that changed, in the order of `members_of`. No promise covers it.
    #[doc(hidden)]
    pub fn changed_members(&self) -> u64 {
        let toggled = self.class.fields_in(self.hidden[OLD] ^ self.hidden[NEW]);
        toggled.filter(|(_, field)| field.marks.is_some()).fold(self.fields, |bits, (marker, _)| bits | 1 << marker)
    }

    /// Whether any property of the component `C` changed, or it came or went. No promise covers it.
    #[doc(hidden)]
    pub fn touches<C: Replicate>(&self) -> bool {
        self.class.part::<C>().is_some_and(|part| part.mask() & self.changed_members() != 0)
    }

    /// Whether the optional component `C` was inserted.
    pub fn inserted<C: Replicate>(&self) -> bool {
        self.presence::<C>() == [false, true]
    }

    /// The optional component `C` as it last was, if it was removed.
    pub fn removed<C: Replicate>(&self) -> Option<C> {
        if self.presence::<C>() != [true, false] {
            return None;
        }
        // A removal puts each field back to its default, so one with no notice had that already.
        let mut old = self.class.defaults.clone();
        for field in ones(self.fields & self.class.part::<C>()?.mask()) {
            old.put(&self.class, field, &self.words_of(field, OLD));
        }
        old.view(&self.class, self.hidden[OLD]).read()
    }
}

#[inline]
fn inline_words(class: &Class, fields: u64) -> usize {
    class.inline_ranges(fields).map(|range| range.len()).sum()
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.class.fields_in(self.fields).map(|(_, field)| &field.name)).finish()
    }
}
