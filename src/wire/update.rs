//! The bodies of the two bunches that carry state: updates and binds.

use std::sync::Arc;

use crate::bits::{BitReader, BitSink, BitWriter, Decoded, low_bits};
use crate::error::DatagramError;
use crate::ids::ActorId;
use crate::schema::Schema;
use crate::schema::class::{Audience, Class, Field, Storage};
use crate::schema::state::{State, StateView, Stored};

/// A mask over more fields than this has a bit for each group of them, and leaves out the empty groups.
const GROUP: usize = 8;

/// What a client is told of an actor besides its values. Any change to it is sent as a bind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Facts {
    /// Only `visible` is sent.
    pub(crate) audience: Audience,
    pub(crate) owned: bool,
    pub(crate) possessed: bool,
    pub(crate) attached: bool,
    pub(crate) teleports: u8,
    /// The id of the actor that owns it, or zero.
    pub(crate) owner: u64,
    /// The id of the actor that it is attached to or depends on, or zero.
    pub(crate) parent: u64,
}

impl Facts {
    /// What a stranger is told of an actor with no links.
    #[inline]
    pub(crate) fn plain(class: &Class) -> Self {
        Self { audience: class.public, ..Self::default() }
    }
}

#[inline(always)]
pub(super) fn write_mask(mask: u64, fields: usize, out: &mut impl BitSink) {
    if fields <= GROUP {
        return out.write(mask, fields as u32);
    }
    for start in (0..fields).step_by(GROUP) {
        match mask >> start & low_bits(GROUP as u32) {
            0 => out.write(0, 1),
            group => out.write(group << 1 | 1, 1 + (fields - start).min(GROUP) as u32),
        }
    }
}

#[inline]
fn read_mask(fields: usize, input: &mut BitReader) -> Decoded<u64> {
    let mut mask = 0;
    for start in (0..fields).step_by(GROUP) {
        if fields <= GROUP || input.read_bool()? {
            mask |= input.read((fields - start).min(GROUP) as u32)? << start;
        }
    }
    Ok(mask)
}

/// `since` lets a list or map send only its edits.
fn write_whole(state: &StateView, field: &Field, since: Option<u64>, out: &mut BitWriter) {
    match &field.storage {
        Storage::Lanes(lanes) => field.kind.encode_lanes(&state.lanes[lanes.clone()], out),
        Storage::Heap(index) => match &state.heap[*index] {
            Stored::Whole(words) => field.kind.encode(&mut &**words, out),
            Stored::Collection(collection) => collection.encode(&field.kind, since, out),
        },
    }
}

/// Writes the fields of `mask`, which changed after the tick `since`. `base` is the lanes at that tick, for differences.
#[inline(always)]
pub(crate) fn write_update(state: &StateView, mask: u64, since: u64, base: Option<&[u32]>, out: &mut BitWriter) {
    write_mask(mask, state.class.fields.len(), out);
    for (_, field) in state.class.fields_in(mask) {
        match (&field.storage, base) {
            (Storage::Lanes(lanes), Some(base)) => {
                field.kind.encode_difference(&base[lanes.clone()], &state.lanes[lanes.clone()], out);
            }
            _ => write_whole(state, field, Some(since), out),
        }
    }
}

/// Reads an update onto `state`, and returns the fields that it held.
#[inline]
pub(crate) fn read_update(
    class: &Class,
    base: Option<&[u32]>,
    input: &mut BitReader,
    state: &mut State,
    scratch: &mut Vec<u32>,
) -> Decoded<u64> {
    let mask = read_mask(class.fields.len(), input)?;
    read_fields(class, mask, base, input, state, scratch).map(|()| mask)
}

#[inline]
pub(crate) fn read_fields(
    class: &Class,
    mask: u64,
    base: Option<&[u32]>,
    input: &mut BitReader,
    state: &mut State,
    scratch: &mut Vec<u32>,
) -> Decoded<()> {
    for (_, field) in class.fields_in(mask) {
        scratch.clear();
        match &field.storage {
            Storage::Lanes(lanes) => {
                match base {
                    Some(base) => field.kind.decode_difference(&base[lanes.clone()], input, scratch)?,
                    None => field.kind.decode(input, scratch)?,
                }
                state.lanes[lanes.clone()].iter_mut().zip(&*scratch).for_each(|(lane, word)| *lane = *word);
            }
            Storage::Heap(index) => match &mut state.heap[*index] {
                Stored::Whole(words) => {
                    field.kind.decode(input, scratch)?;
                    *words = scratch.as_slice().into();
                }
                Stored::Collection(collection) => *collection = Arc::new(collection.decode(&field.kind, input)?),
            },
        }
    }
    Ok(())
}

/// Ties a channel to an actor, which the client creates if it has none of that id. Its values are never differences.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bind {
    pub(crate) id: ActorId,
    /// Above zero in the spawn of an actor whose id another had, which the client may still hold. The later of two
    /// namesakes has the higher one.
    pub(crate) incarnation: u64,
    pub(crate) facts: Facts,
    pub(crate) fields: u64,
}

impl Bind {
    /// The client is known to have the fields of `known` as they were at the tick `since`.
    pub(crate) fn encode(&self, state: &StateView, known: u64, since: u64, out: &mut BitWriter) {
        let (class, facts) = (state.class, &self.facts);
        out.write_sized(self.id.0);
        out.write_golomb(class.id().0.into(), 1);
        let plain = self.incarnation == 0 && *facts == Facts::plain(class) && self.fields == class.public.visible;
        out.write_bool(plain);
        if !plain {
            [self.incarnation != 0, facts.owned, facts.possessed, facts.attached]
                .into_iter()
                .for_each(|flag| out.write_bool(flag));
            if self.incarnation != 0 {
                out.write_sized(self.incarnation);
            }
            out.write_golomb(facts.teleports.into(), 0);
            [facts.owner, facts.parent].into_iter().for_each(|id| out.write_sized(id));
            write_mask(class.all & !facts.audience.visible, class.fields.len(), out);
            write_mask(self.fields, class.fields.len(), out);
        }
        for (index, field) in class.fields_in(self.fields) {
            write_whole(state, field, (known >> index & 1 == 1).then_some(since), out);
        }
    }

    /// Reads all but the values, which [`read_fields`] reads.
    pub(crate) fn decode<'a>(schema: &'a Schema, input: &mut BitReader) -> Decoded<(Self, &'a Arc<Class>)> {
        let id = ActorId(input.read_sized()?);
        let class = schema.class_table().get(input.read_golomb(1)? as usize);
        let class = class.filter(|_| id.0 != 0).ok_or(DatagramError::Malformed("no such class, or an id of zero"))?;
        let mut bind = Self { id, incarnation: 0, facts: Facts::plain(class), fields: class.public.visible };
        if !input.read_bool()? {
            let (facts, mut replaces) = (&mut bind.facts, false);
            for flag in [&mut replaces, &mut facts.owned, &mut facts.possessed, &mut facts.attached] {
                *flag = input.read_bool()?;
            }
            bind.incarnation = if replaces { input.read_sized()? } else { 0 };
            facts.teleports = input.read_golomb(0)? as u8;
            (facts.owner, facts.parent) = (input.read_sized()?, input.read_sized()?);
            facts.audience.visible = class.all & !read_mask(class.fields.len(), input)?;
            bind.fields = read_mask(class.fields.len(), input)?;
        }
        Ok((bind, class))
    }
}
