//! The body of a bind: who an actor is, how it stands to the client, and its values.

use std::sync::Arc;

use super::collection::Since;
use super::update::{read_mask, write_mask, write_whole};
use crate::bits::{BitReader, BitSink, BitWriter, Decoded};
use crate::error::DatagramError;
use crate::ids::ActorId;
use crate::schema::class::{Audience, Class};
use crate::schema::state::StateView;
use crate::schema::{MAX_TYPES, Schema};

/// What a client is told of an actor besides its values. Any change to it is sent as a bind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ActorHeader {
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

impl ActorHeader {
    /// What a stranger is told of an actor with no links.
    #[inline]
    pub(crate) fn plain(class: &Class) -> Self {
        Self { audience: class.public, ..Self::default() }
    }
}

/// Ties a channel to an actor, which the client creates if it has none of that id. Its values are never differences.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bind {
    pub(crate) id: ActorId,
    /// Above zero in the spawn of an actor whose id another had, which the client may still hold. The later actor
    /// has the higher one.
    pub(crate) incarnation: u64,
    pub(crate) header: ActorHeader,
    pub(crate) fields: u64,
}

impl Bind {
    /// The client is known to have the fields of `known` as they were at `since`.
    pub(crate) fn encode(&self, state: &StateView, known: u64, since: Since, out: &mut BitWriter) {
        self.encode_head(state.class, out);
        for (index, field) in state.class.fields_in(self.fields) {
            write_whole(state, field, (known >> index & 1 == 1).then_some(since), out);
        }
    }

    /// All but the values.
    #[inline]
    pub(super) fn encode_head(&self, class: &Class, out: &mut BitWriter) {
        let header = &self.header;
        out.write_sized(self.id.0);
        out.write_golomb(class.id().0.into(), 1);
        let plain =
            self.incarnation == 0 && *header == ActorHeader::plain(class) && self.fields == class.public.visible;
        out.write_bool(plain);
        if !plain {
            [self.incarnation != 0, header.owned, header.possessed, header.attached]
                .into_iter()
                .for_each(|flag| out.write_bool(flag));
            if self.incarnation != 0 {
                out.write_sized(self.incarnation);
            }
            out.write_golomb(header.teleports.into(), 0);
            [header.owner, header.parent].into_iter().for_each(|id| out.write_sized(id));
            write_mask(class.all & !header.audience.visible, class.fields.len(), out);
            write_mask(self.fields, class.fields.len(), out);
        }
    }

    /// Reads all but the values, which [`NewValues::read`](super::new_values::NewValues::read) reads.
    pub(crate) fn decode<'a>(schema: &'a Schema, input: &mut BitReader) -> Decoded<(Self, &'a Arc<Class>)> {
        let id = ActorId(input.read_sized()?);
        let complaint = "no such class, or an id of zero";
        let class = schema.class_table().get(input.read_at_most(1, MAX_TYPES, complaint)?);
        let class = class.filter(|_| id.0 != 0).ok_or(DatagramError::Malformed(complaint))?;
        let mut bind = Self { id, incarnation: 0, header: ActorHeader::plain(class), fields: class.public.visible };
        if !input.read_bool()? {
            let (header, mut replaces) = (&mut bind.header, false);
            for flag in [&mut replaces, &mut header.owned, &mut header.possessed, &mut header.attached] {
                *flag = input.read_bool()?;
            }
            bind.incarnation = if replaces { input.read_sized()? } else { 0 };
            header.teleports = input.read_golomb(0)? as u8;
            (header.owner, header.parent) = (input.read_sized()?, input.read_sized()?);
            header.audience.visible = class.all & !read_mask(class.fields.len(), input)?;
            bind.fields = read_mask(class.fields.len(), input)?;
        }
        Ok((bind, class))
    }
}
