//! The actors of an entry, end to end in a few buffers.

use super::bytes::{put, take};
use super::settings::Settings;
use crate::error::Result;
use crate::ids::{ActorId, ClassId};
use crate::schema::Schema;
use crate::schema::state::{StateView, Stored};

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq)]
    pub(crate) struct Events: u8 {
        /// It was spawned. In a keyframe, it is not the map's.
        const NEW = 1;
        const TORN_OFF = 1 << 1;
        const FORCED = 1 << 2;
    }
}

const LENGTH_BYTES: usize = size_of::<u32>();

/// Kept small, since most of a save's time goes on touching new memory.
pub(crate) struct Head {
    pub(crate) id: ActorId,
    pub(crate) class: ClassId,
    pub(crate) events: Events,
    /// The fields whose values count. Of the others, those on the heap are placeholders.
    pub(crate) fields: u64,
    words: u32,
    heap: u32,
    /// Where they start, after their length. Zero if they did not change, or if it is new and they are the default.
    settings: u32,
}

#[derive(Default)]
pub(crate) struct Actors {
    heads: Vec<Head>,
    words: Vec<u32>,
    heap: Vec<Stored>,
    settings: Vec<u8>,
    /// Of the values on the heap, which it keeps alive.
    shared_words: usize,
}

impl Actors {
    pub(crate) fn with_room(actors: usize, words: usize, heap: usize) -> Self {
        let (heads, words, heap) = (Vec::with_capacity(actors), Vec::with_capacity(words), Vec::with_capacity(heap));
        Self { heads, words, heap, ..Self::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.heads.len()
    }

    pub(crate) fn heads(&self) -> &[Head] {
        &self.heads
    }

    pub(super) fn memory(&self) -> usize {
        let values = size_of_val(&*self.words) + size_of_val(&*self.heap) + 4 * self.shared_words;
        size_of_val(&*self.heads) + values + self.settings.len()
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, id: ActorId, events: Events, state: &StateView, fields: u64) {
        let (words, heap) = (self.words.len() as u32, self.heap.len() as u32);
        self.heads.push(Head { id, class: state.class.id(), events, fields, words, heap, settings: 0 });
        self.words.extend_from_slice(state.words);
        if !state.heap.is_empty() {
            self.push_heap(state, fields);
        }
    }

    fn push_heap(&mut self, state: &StateView, fields: u64) {
        let values = state.heap.iter().zip(&state.class.defaults.heap);
        for ((value, default), (field, _)) in values.zip(state.class.fields_in(state.class.on_heap)) {
            let value = if fields >> field & 1 == 0 { default.clone() } else { value.snapshot() };
            self.shared_words += value.word_count();
            self.heap.push(value);
        }
    }

    /// Gives the last actor its settings.
    pub(crate) fn add_settings(&mut self, settings: &Settings) {
        self.write_settings(|out| put(out, settings));
    }

    pub(super) fn add_encoded_settings(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.write_settings(|out| out.extend_from_slice(bytes));
        }
    }

    fn write_settings(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.settings.extend([0; LENGTH_BYTES]);
        let start = self.settings.len();
        write(&mut self.settings);
        let length = (self.settings.len() - start) as u32;
        self.settings[start - LENGTH_BYTES..start].copy_from_slice(&length.to_le_bytes());
        self.heads.last_mut().expect("an actor comes before its settings").settings = start as u32;
    }

    /// Which components are absent is in its settings.
    #[inline]
    pub(crate) fn state<'a>(&'a self, head: &Head, schema: &'a Schema) -> StateView<'a> {
        let class = &schema.class_table()[head.class.index()];
        let words = &self.words[head.words as usize..][..class.defaults.words.len()];
        StateView { class, words, heap: &self.heap[head.heap as usize..][..class.defaults.heap.len()], absent: 0 }
    }

    pub(super) fn encoded_settings(&self, head: &Head) -> &[u8] {
        let (before, rest) = self.settings.split_at(head.settings as usize);
        &rest[..before.last_chunk().map_or(0, |&length| u32::from_le_bytes(length) as usize)]
    }

    pub(crate) fn settings(&self, head: &Head) -> Result<Option<Settings>> {
        Some(self.encoded_settings(head)).filter(|bytes| !bytes.is_empty()).map(|mut it| take(&mut it)).transpose()
    }
}
