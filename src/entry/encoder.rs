//! Entries to bytes. Each word goes as its difference from a guess, and the same words of all actors lie together, so
//! that a compressor finds long runs of small numbers.

use std::fmt;

use rustc_hash::FxHashMap;

use super::Entry;
use super::actors::{Actors, Events, Head};
use super::bytes::put;
use super::model::{HAS_FIELDS, HAS_SETTINGS, Model, eye_keys, usual_fields};
use super::players::{EYE_WORDS, Eye};
use super::settings::{Basics, Settings};
use crate::ids::ActorId;
use crate::map::Map;
use crate::schema::Schema;

/// Turns a journal's entries into bytes, which are meant to be compressed. Give it every entry in order, from a keyframe.
///
/// A keyframe can be decoded alone, but for its map: that is written only when it differs from the last one's.
#[derive(Default)]
pub struct Encoder {
    model: Model,
    numbers: FxHashMap<ActorId, usize>,
    map_hash: u64,
}

impl Encoder {
    /// Adds an entry's bytes to `out`.
    pub fn encode(&mut self, entry: &Entry, out: &mut Vec<u8>) {
        let mut facts = Vec::new();
        put(&mut facts, &entry.facts);
        put(out, facts.as_slice());
        if let Some(keyframe) = &entry.facts.keyframe {
            let map = entry.map.as_ref().filter(|_| keyframe.map_hash != self.map_hash);
            put(out, &map.is_some());
            if let Some(map) = map {
                encode_map(&entry.schema, map, out);
            }
            *self = Self { map_hash: keyframe.map_hash, ..Self::default() };
        }
        self.put_actors(&entry.schema, &entry.dying, false, out);
        entry.dying.heads().iter().for_each(|head| _ = self.numbers.remove(&head.id));
        self.put_actors(&entry.schema, &entry.living, true, out);
        self.put_eyes(&entry.eyes, out);
    }

    fn put_actors(&mut self, schema: &Schema, actors: &Actors, may_sort: bool, out: &mut Vec<u8>) {
        let mut records = self.put_numbers(schema, actors, may_sort, out);
        let mut rest = Vec::new();
        for &(_, head) in &records {
            let (class, settings) = (&schema.class_table()[head.class.index()], actors.encoded_settings(head));
            let has_fields = head.fields != usual_fields(class, head.events.contains(Events::NEW));
            let flag = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
            out.push(head.events.bits() | flag(!settings.is_empty(), HAS_SETTINGS) | flag(has_fields, HAS_FIELDS));
            if has_fields {
                put(&mut rest, &head.fields);
            }
            if !settings.is_empty() {
                put(&mut rest, settings);
            }
        }
        out.append(&mut rest);
        records.iter().for_each(|&(number, head)| self.put_heap(schema, actors, number, head, out));
        records.sort_by_key(|(_, head)| head.class);
        for run in records.chunk_by(|a, b| a.1.class == b.1.class) {
            let rows: Vec<_> = run
                .iter()
                .map(|&(it, head)| (self.model.actors[it].trends, actors.state(head, schema).words))
                .collect();
            for word in 0..rows[0].1.len() {
                let mut neighbour = 0;
                for &(first, words) in &rows {
                    let trend = &mut self.model.trends[first + word];
                    put(out, &words[word].wrapping_sub(trend.guess(neighbour)).cast_signed());
                    trend.learn(words[word]);
                    neighbour = words[word];
                }
            }
        }
    }

    /// Writes which actors follow, and returns them in that order with their numbers.
    fn put_numbers<'a>(
        &mut self,
        schema: &Schema,
        actors: &'a Actors,
        may_sort: bool,
        out: &mut Vec<u8>,
    ) -> Vec<(usize, &'a Head)> {
        let known = |head: &Head| self.numbers.get(&head.id).filter(|_| !head.events.contains(Events::NEW)).copied();
        let mut records: Vec<_> = actors.heads().iter().map(|head| (known(head).unwrap_or(usize::MAX), head)).collect();
        if may_sort {
            records.sort_by_key(|&(number, head)| (number, head.id));
        }
        put(out, &records.len());
        let mut next = 0;
        for (number, head) in &mut records {
            let (is_first_mention, last_id) = (*number == usize::MAX, self.model.last_id());
            if is_first_mention {
                *number = self.model.track(head.id, &schema.class_table()[head.class.index()]);
                self.numbers.insert(head.id, *number);
            }
            put(out, &(*number as i64 - next));
            next = *number as i64 + 1;
            if is_first_mention {
                put(out, &(head.id.0.wrapping_sub(last_id).cast_signed(), head.class.0));
            }
        }
        records
    }

    /// Each value that changed: its first word, which is a list's length, how many of the others it keeps at either
    /// end, and those between.
    fn put_heap(&mut self, schema: &Schema, actors: &Actors, number: usize, head: &Head, out: &mut Vec<u8>) {
        let state = actors.state(head, schema);
        let fields = state.class.fields_in(state.class.on_heap).map(|(field, _)| field);
        for (old, field) in self.model.heap[self.model.actors[number].heap..].iter_mut().zip(fields) {
            if head.fields >> field & 1 != 0 {
                let new = state.words_of(field);
                let (before, after) = (old.get(1..).unwrap_or_default(), &new[1..]);
                let front = before.iter().zip(after).take_while(|(old, new)| old == new).count();
                let backwards = before[front..].iter().rev().zip(after[front..].iter().rev());
                let back = backwards.take_while(|(old, new)| old == new).count();
                put(out, &(new[0], front, back, &after[front..after.len() - back]));
                *old = new.into();
            }
        }
    }

    fn put_eyes(&mut self, eyes: &[Eye], out: &mut Vec<u8>) {
        put(out, &eyes.len());
        let (mut last, mut misses) = (0, Vec::with_capacity(eyes.len()));
        for (eye, key) in eyes.iter().zip(eye_keys(eyes.iter().map(|eye| eye.player.index))) {
            put(out, &(key.0 - std::mem::replace(&mut last, key.0)));
            let (mut words, trends) = (eye.to_words(), self.model.eyes.entry(key).or_default());
            for (word, trend) in words.iter_mut().zip(trends) {
                let value = std::mem::replace(word, word.wrapping_sub(trend.guess(0)));
                trend.learn(value);
            }
            misses.push(words);
        }
        (0..EYE_WORDS).for_each(|word| misses.iter().for_each(|words| put(out, &words[word].cast_signed())));
    }
}

pub(crate) fn encode_map(schema: &Schema, map: &Map, out: &mut Vec<u8>) {
    let mut actors = Actors::default();
    for entry in map.entries() {
        let (state, setting) = (map.state(entry), map.setting(entry));
        actors.push(entry.id, Events::NEW, &state, state.class.all);
        let space_and_level = Some((setting.space.0, setting.level.map(|level| level.0))).filter(|it| *it != (0, None));
        if space_and_level.is_some() || state.absent != 0 {
            let basics = Basics { space_and_level, absent: Some(state.absent), ..Basics::default() };
            actors.add_settings(&Settings { basics, ..Settings::default() });
        }
    }
    Encoder::default().put_actors(schema, &actors, true, out);
}

impl fmt::Debug for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Encoder({} actors)", self.numbers.len())
    }
}
