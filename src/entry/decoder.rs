//! Bytes to entries. Nothing in them is trusted.

use std::fmt;
use std::sync::Arc;

use super::actors::{Actors, Events};
use super::bytes::{damaged, take};
use super::model::{HAS_FIELDS, HAS_SETTINGS, Model, Tracked, Trend, eye_keys, usual_fields};
use super::players::{EYE_WORDS, Eye};
use super::{Entry, Facts};
use crate::error::{Error, Result};
use crate::ids::{ActorId, LevelId, SpaceId};
use crate::map::Map;
use crate::schema::Schema;
use crate::schema::class::Class;
use crate::schema::draft::Draft;
use crate::schema::kind::Kind;
use crate::schema::state::{StateView, Stored};

/// About what each of these takes in a decoder, in an entry, and in a server that follows it, all together.
const ACTOR_BYTES: usize = 256;
const WORD_BYTES: usize = 32;
const ELEMENT_BYTES: usize = 96;
const EYE_BYTES: usize = 1024;
/// The same for one byte of an entry's facts or settings.
const FACT_BYTES: usize = 16;

/// Turns what an [`Encoder`](super::Encoder) wrote back into entries.
pub struct Decoder {
    schema: Schema,
    max_memory: usize,
    /// `None` until a keyframe, and after an error.
    segment: Option<Segment>,
    map: Option<Map>,
}

/// What lasts from one keyframe to the next.
struct Segment {
    model: Model,
    max_memory: usize,
    /// What the model stands for, and what the entry at hand adds to that.
    held: usize,
    passing: usize,
}

struct Record<'a> {
    actor: Tracked,
    events: Events,
    fields: u64,
    settings: &'a [u8],
}

impl Decoder {
    /// `schema` is the one that the entries were made with. An entry fails if the world would then take more than
    /// about `max_memory` bytes, here and in a server that follows it. Its map may take as much again.
    pub fn new(schema: Schema, max_memory: usize) -> Self {
        Self { schema, max_memory, segment: None, map: None }
    }

    /// Takes one entry off the front of `bytes`. After an error, go on from a keyframe.
    pub fn decode(&mut self, bytes: &mut &[u8]) -> Result<Entry> {
        let (encoded, last): (&[u8], _) = (take(bytes)?, self.segment.take());
        let mut fresh = Segment::new(self.max_memory);
        fresh.charge_in_passing(encoded.len().saturating_mul(FACT_BYTES))?;
        let facts: Facts = take(&mut &*encoded)?;
        let mut segment = match &facts.keyframe {
            Some(keyframe) => {
                if take(bytes)? {
                    self.map = None;
                    self.map = Some(decode_map(&self.schema, self.max_memory, bytes)?);
                }
                self.map.take_if(|_| keyframe.map_hash == 0);
                if self.map.as_ref().map_or(0, Map::hash) != keyframe.map_hash {
                    return Err(damaged("a keyframe's map is not the one that was last written"));
                }
                fresh
            }
            None => {
                Segment { passing: fresh.passing, ..last.ok_or_else(|| damaged("changes come before a keyframe"))? }
            }
        };
        let (dying, living) = (segment.take_actors(&self.schema, bytes)?, segment.take_actors(&self.schema, bytes)?);
        let (eyes, map) = (segment.take_eyes(bytes)?, self.map.clone().filter(|_| facts.keyframe.is_some()));
        self.segment = Some(segment);
        Ok(Entry { schema: self.schema.clone(), facts, map, dying, living, eyes })
    }
}

pub(crate) fn decode_map(schema: &Schema, max_memory: usize, bytes: &mut &[u8]) -> Result<Map> {
    let actors = Segment::new(max_memory).take_actors(schema, bytes)?;
    let mut map = Map::builder(schema);
    for head in actors.heads() {
        let (view, settings) = (actors.state(head, schema), actors.settings(head)?.unwrap_or_default());
        let (mut state, absent) =
            (view.class.defaults.clone(), view.class.absent_parts(settings.basics.absent.unwrap_or(0)));
        (0..view.class.fields.len()).for_each(|field| state.put(view.class, field, &view.words_of(field)));
        let (space, level) = settings.basics.space_and_level.unwrap_or_default();
        map.space(SpaceId(space)).level(level.map(LevelId));
        map.add_draft(head.id, head.class, Draft { state, absent, position: None }).map_err(damaged)?;
    }
    map.build().map_err(damaged)
}

impl Segment {
    fn new(max_memory: usize) -> Self {
        Self { model: Model::default(), max_memory, held: 0, passing: 0 }
    }

    fn charge_in_passing(&mut self, bytes: usize) -> Result<()> {
        self.passing = self.passing.saturating_add(bytes);
        if self.held.saturating_add(self.passing) > self.max_memory {
            return Err(Error::Limit { name: "the memory for reading a journal, in bytes,", limit: self.max_memory });
        }
        Ok(())
    }

    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.held = self.held.saturating_add(bytes);
        self.charge_in_passing(0)
    }

    fn take_actors(&mut self, schema: &Schema, bytes: &mut &[u8]) -> Result<Actors> {
        let class_of = |actor: &Tracked| &*schema.class_table()[actor.class.index()];
        let numbered = self.take_numbers(schema, bytes)?;
        let flags = bytes.split_off(..numbered.len()).ok_or_else(|| damaged("an entry is cut short"))?;
        let mut records = Vec::with_capacity(numbered.len());
        for (actor, &flags) in numbered.into_iter().zip(flags) {
            let (class, events) = (class_of(&actor), Events::from_bits_truncate(flags));
            let usual = usual_fields(class, events.contains(Events::NEW));
            let fields = if flags & HAS_FIELDS == 0 { usual } else { take::<u64>(bytes)? & class.all };
            let settings: &[u8] = if flags & HAS_SETTINGS == 0 { &[] } else { take(bytes)? };
            self.charge_in_passing(settings.len().saturating_mul(FACT_BYTES))?;
            records.push(Record { actor, events, fields, settings });
        }
        records.iter().try_for_each(|record| self.take_heap(class_of(&record.actor), record, bytes))?;
        let mut by_class: Vec<_> = records.iter().map(|record| record.actor).collect();
        by_class.sort_by_key(|actor| actor.class);
        for run in by_class.chunk_by(|a, b| a.class == b.class) {
            for word in 0..class_of(&run[0]).defaults.words.len() {
                let mut neighbour = 0;
                for actor in run {
                    let trend = &mut self.model.trends[actor.trends + word];
                    neighbour = trend.guess(neighbour).wrapping_add_signed(take(bytes)?);
                    trend.learn(neighbour);
                }
            }
        }
        let (mut actors, mut words, mut heap) = (Actors::with_room(records.len(), 0, 0), Vec::new(), Vec::new());
        for Record { actor, events, fields, settings } in records {
            let class = class_of(&actor);
            words.clear();
            words.extend(self.model.trends[actor.trends..][..class.defaults.words.len()].iter().map(Trend::last));
            heap.clear();
            heap.extend(self.model.heap[actor.heap..][..class.defaults.heap.len()].iter().cloned().map(Stored::Whole));
            let state = StateView { class, words: &words, heap: &heap, absent: 0 };
            for (index, field) in class.fields_in(class.all & !class.on_heap) {
                check_value(&field.kind, &state.words_of(index), &field.name)?;
            }
            actors.push(actor.id, events, &state, fields);
            actors.add_encoded_settings(settings);
        }
        Ok(actors)
    }

    fn take_numbers(&mut self, schema: &Schema, bytes: &mut &[u8]) -> Result<Vec<Tracked>> {
        let (mut actors, mut next) = (Vec::new(), 0_usize);
        for _ in 0..take::<u64>(bytes)? {
            let number = isize::try_from(take::<i64>(bytes)?).ok().and_then(|gap| next.checked_add_signed(gap));
            let number = number.filter(|&it| it <= self.model.actors.len()).ok_or_else(|| damaged("no such actor"))?;
            if number == self.model.actors.len() {
                let (gap, class): (i64, u16) = take(bytes)?;
                let class = schema.class_table().get(usize::from(class)).ok_or_else(|| damaged("no such class"))?;
                let defaults = class.defaults.heap.iter().map(Stored::word_count).sum::<usize>();
                self.charge(
                    ACTOR_BYTES + (class.defaults.words.len() + class.defaults.heap.len() + defaults) * WORD_BYTES,
                )?;
                self.model.track(ActorId(self.model.last_id().wrapping_add_signed(gap)), class);
            }
            let class = &schema.class_table()[self.model.actors[number].class.index()];
            self.charge_in_passing(ACTOR_BYTES / 2 + 4 * class.defaults.words.len() + 24 * class.defaults.heap.len())?;
            actors.push(self.model.actors[number]);
            next = number + 1;
        }
        Ok(actors)
    }

    fn take_heap(&mut self, class: &Class, record: &Record, bytes: &mut &[u8]) -> Result<()> {
        let changed = class.fields_in(class.on_heap).zip(record.actor.heap..);
        for ((_, field), place) in changed.filter(|((index, _), _)| record.fields >> index & 1 != 0) {
            let (first, front, back, len): (u32, usize, usize, usize) = take(bytes)?;
            let old = Arc::clone(&self.model.heap[place]);
            let before = old.get(1..).unwrap_or_default();
            if front.checked_add(back).is_none_or(|kept| kept > before.len()) || len > bytes.len() {
                return Err(damaged(format_args!("{} keeps more than it had", field.name)));
            }
            let total = 1 + front + len + back;
            let word_bytes = if field.kind.is_collection() { ELEMENT_BYTES } else { WORD_BYTES / 4 };
            self.held = self.held.saturating_sub(old.len() * word_bytes);
            self.charge(total.saturating_mul(word_bytes))?;
            self.charge_in_passing(4 * (front + back))?;
            let mut new = Vec::with_capacity(total);
            new.extend([first].iter().chain(&before[..front]));
            (0..len).try_for_each(|_| take(bytes).map(|word| new.push(word)))?;
            new.extend(&before[before.len() - back..]);
            check_value(&field.kind, &new, &field.name)?;
            self.model.heap[place] = new.into();
        }
        Ok(())
    }

    fn take_eyes(&mut self, bytes: &mut &[u8]) -> Result<Vec<Eye>> {
        let (mut players, mut last) = (Vec::new(), 0_u32);
        for _ in 0..take::<u64>(bytes)? {
            self.charge_in_passing(EYE_BYTES)?;
            last = last.checked_add(take(bytes)?).ok_or_else(|| damaged("no such player"))?;
            players.push(last);
        }
        let mut misses = vec![[0; EYE_WORDS]; players.len()];
        for word in 0..EYE_WORDS {
            misses.iter_mut().try_for_each(|words| take(bytes).map(|miss| words[word] = miss))?;
        }
        let known = self.model.eyes.len();
        let eyes = eye_keys(players.into_iter()).zip(misses).map(|(key, misses)| {
            let trends = self.model.eyes.entry(key).or_default();
            trends
                .iter_mut()
                .zip(misses)
                .for_each(|(trend, miss)| trend.learn(trend.guess(0).wrapping_add_signed(miss)));
            Eye::from_words(key.0, trends.map(|trend| trend.last()))
        });
        let eyes = eyes.collect();
        self.charge((self.model.eyes.len() - known) * EYE_BYTES / 2).map(|()| eyes)
    }
}

#[inline]
pub(crate) fn check_value(kind: &Kind, mut words: &[u32], name: &str) -> Result<()> {
    let is_valid = kind.skip_if_valid(&mut words).is_some() && words.is_empty();
    if is_valid { Ok(()) } else { Err(damaged(format_args!("a value of {name} does not fit its type"))) }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Decoder({:?})", self.schema)
    }
}
