//! The values of an update or a bind, read and checked, before any is applied.

use std::sync::Arc;

use super::{collection, difference, value};
use crate::bits::{BitReader, Decoded};
use crate::schema::class::{Class, Storage};
use crate::schema::state::{State, Stored};

/// New values for some of an actor's fields, in the fields' order. The client uses one again for each update.
#[derive(Default)]
pub(crate) struct NewValues {
    fields: u64,
    words: Vec<u32>,
    heap: Vec<Stored>,
}

impl NewValues {
    /// Reads the values of `fields`. Differences are taken from `base`, and edits apply to the collections in `heap`.
    #[inline]
    pub(crate) fn read(
        &mut self,
        class: &Class,
        fields: u64,
        base: Option<&[u32]>,
        heap: &[Stored],
        input: &mut BitReader,
    ) -> Decoded<()> {
        self.begin(fields);
        for (_, field) in class.fields_in(fields) {
            match (&field.storage, base) {
                (Storage::Inline(range), Some(base)) => {
                    difference::read(&field.kind, &base[range.clone()], input, &mut self.words)?;
                }
                (Storage::Inline(_), None) => value::read(&field.kind, input, &mut self.words)?,
                (Storage::Heap(index), _) => self.heap.push(match &heap[*index] {
                    Stored::Whole(old) => {
                        let start = self.words.len();
                        value::read(&field.kind, input, &mut self.words)?;
                        // A value is repeated until it is acked.
                        let new = &self.words[start..];
                        let whole = if **old == *new { Arc::clone(old) } else { new.into() };
                        self.words.truncate(start);
                        Stored::Whole(whole)
                    }
                    Stored::Collection(old) => Stored::Collection(collection::read(old, &field.kind, input)?),
                }),
            }
        }
        Ok(())
    }

    /// Takes the value of every field of `state`.
    pub(crate) fn set_all(&mut self, class: &Class, state: State) {
        self.begin(class.all);
        self.words.extend_from_slice(&state.words);
        self.heap.extend(state.heap);
    }

    /// Lets go of its values.
    pub(crate) fn clear(&mut self) {
        self.begin(0);
    }

    #[inline]
    fn begin(&mut self, fields: u64) {
        self.fields = fields;
        self.words.clear();
        self.heap.clear();
    }

    /// Exchanges its values with those of `state`, so that it holds the old ones. Returns the fields that differ.
    #[inline]
    pub(crate) fn swap(&mut self, class: &Class, state: &mut State) -> u64 {
        let (mut words, mut heap, mut changed) = (self.words.iter_mut(), self.heap.iter_mut(), 0);
        let state_words = state.words.as_mut_slice();
        for (index, field) in class.fields_in(self.fields) {
            let mut differs = false;
            match &field.storage {
                Storage::Inline(range) => {
                    for (theirs, own) in state_words[range.clone()].iter_mut().zip(&mut words) {
                        differs |= own != theirs;
                        std::mem::swap(own, theirs);
                    }
                }
                Storage::Heap(value) => {
                    let own = heap.next().expect("each field was given a value");
                    differs = !own.holds_the_same(&state.heap[*value], &field.kind);
                    std::mem::swap(own, &mut state.heap[*value]);
                }
            }
            changed |= u64::from(differs) << index;
        }
        changed
    }

    /// Takes out each field that lies on the heap, with its place in a state's heap, and its value.
    #[inline]
    pub(crate) fn take_heap_values(&mut self, class: &Class) -> impl Iterator<Item = (usize, usize, Stored)> {
        let places = class.fields_in(self.fields & class.on_heap).filter_map(|(index, field)| match field.storage {
            Storage::Heap(place) => Some((index, place)),
            Storage::Inline(_) => None,
        });
        places.zip(self.heap.drain(..)).map(|((index, place), value)| (index, place, value))
    }
}
