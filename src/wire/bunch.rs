//! The bunches that follow a datagram's header, each behind a prefix code.
//!
//! An update has no length and no baseline of its own: its channel is a gap from the one before, and its baseline is
//! the last age that was set. So the usual update's whole frame is one bit.

use super::extension::Extension;
use crate::bits::{BitReader, BitSink, BitWriter, Bytes, Decoded, golomb, width};
use crate::codec::age::Age;
use crate::error::DatagramError;
use crate::ids::{ActorId, ChannelIndex};

pub(crate) const MAX_CHANNELS: usize = 1 << 20;
pub(crate) const KIND_BITS: usize = 6;
pub(crate) const AGE_BITS: usize = 8;
/// The longest channel number, or gap.
pub(crate) const MAX_CHANNEL_BITS: usize = 42;
pub(crate) const MAX_SUMMARY_BITS: usize = KIND_BITS + 1 + 31;
/// A summary with this lag says nothing about what is current.
pub(crate) const UNKNOWN_LAG: u64 = 65_534;
pub(crate) const OFFSET_BITS: u32 = 24;
pub(crate) const MAX_PIECE_FRAME_BITS: usize = KIND_BITS + 4 + OFFSET_BITS as usize + 23;
const CHANNEL_ORDER: u32 = 5;
const LENGTH_ORDER: u32 = 5;

/// The bunches that are not updates.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Ack = 0,
    Bind = 1,
    Close = 2,
    Piece = 3,
    Unreliable = 4,
    Summary = 5,
    Inputs = 6,
    Extension = 7,
}

/// Why an actor left a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RemoveReason {
    /// The actor lives on, but this client may not see it now.
    NotRelevant,
    /// The actor was despawned.
    Destroyed,
    /// Its streaming level is not loaded on this client.
    LevelUnloaded,
    /// The server let go of it, and the client may keep it as its own.
    TornOff,
}

const REASONS: [RemoveReason; 4] =
    [RemoveReason::NotRelevant, RemoveReason::Destroyed, RemoveReason::LevelUnloaded, RemoveReason::TornOff];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Close {
    pub(crate) channel: ChannelIndex,
    /// `None` puts the actor to sleep.
    pub(crate) reason: Option<RemoveReason>,
    /// Given unless the client is known to have the channel bound.
    pub(crate) id: Option<ActorId>,
    /// Sent with the id, so that the close cannot end a later actor that has it.
    pub(crate) incarnation: u64,
}

impl Close {
    pub(crate) fn encode(&self, out: &mut BitWriter) {
        write_channel(self.channel, out);
        out.write_bool(self.reason.is_some());
        if let Some(reason) = self.reason {
            out.write(reason as u64 | u64::from(self.id.is_some()) << 2, 3);
            if let Some(id) = self.id {
                out.write_sized(id.0);
                out.write_bool(self.incarnation != 0);
                if self.incarnation != 0 {
                    out.write_sized(self.incarnation);
                }
            }
        }
    }

    /// The most bits that follow its channel.
    pub(crate) fn max_body_bits(&self) -> usize {
        let sized = |number| 7 + width(number) as usize;
        let incarnation = if self.incarnation == 0 { 0 } else { sized(self.incarnation) };
        4 + self.id.map_or(0, |id| sized(id.0) + 1 + incarnation)
    }

    pub(crate) fn decode(input: &mut BitReader) -> Decoded<Self> {
        let mut close = Self { channel: read_channel(input)?, reason: None, id: None, incarnation: 0 };
        if input.read_bool()? {
            close.reason = Some(REASONS[input.read(2)? as usize]);
            close.id = if input.read_bool()? { Some(ActorId(input.read_sized()?)) } else { None };
            close.incarnation = if close.id.is_some() && input.read_bool()? { input.read_sized()? } else { 0 };
        }
        Ok(close)
    }
}

/// What the last datagram of a tick says when something was left unsent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Summary {
    /// Every change up to this many ticks ago has been sent.
    pub(crate) lag: u64,
    pub(crate) spawns_waiting: bool,
}

impl Summary {
    pub(crate) fn encode(&self, out: &mut BitWriter) {
        write_kind(Kind::Summary, out);
        out.write_bool(self.spawns_waiting);
        out.write_golomb(self.lag.min(UNKNOWN_LAG), 0);
    }
}

#[inline]
pub(crate) fn write_kind(kind: Kind, out: &mut BitWriter) {
    out.write((kind as u64) << 3, KIND_BITS as u32);
}

#[inline]
pub(crate) fn write_age(age: Age, out: &mut BitWriter) {
    out.write(age_code(age), AGE_BITS as u32);
}

#[inline(always)]
pub(crate) fn age_code(age: Age) -> u64 {
    (age.index() as u64) << 3 | 0b100
}

/// The frame of an update that skips `gap` channels.
#[inline(always)]
pub(crate) fn gap_code(gap: u32) -> (u64, u32) {
    match SHORT_GAPS.get(gap as usize) {
        Some(&(code, len)) => (code.into(), len.into()),
        None => long_gap_code(gap),
    }
}

/// The same for a gap under 64, whose frame is at most [`MAX_SHORT_GAP_BITS`].
#[inline(always)]
pub(crate) fn short_gap_code(gap: usize) -> (u64, u32) {
    let (code, len) = SHORT_GAPS[gap % 64];
    (code.into(), len.into())
}

pub(crate) const MAX_SHORT_GAP_BITS: u32 = long_gap_code(63).1;

const fn long_gap_code(gap: u32) -> (u64, u32) {
    let (code, len) = golomb(gap as u64 - 1, 0);
    (code << 2 | 0b10, len + 2)
}

/// A table, because whether a gap is zero is a branch that cannot be predicted.
const SHORT_GAPS: [(u16, u16); 64] = {
    let (mut codes, mut gap) = ([(1, 1); 64], 1);
    while gap < 64 {
        let (code, len) = long_gap_code(gap);
        codes[gap as usize] = (code as u16, len as u16);
        gap += 1;
    }
    codes
};

/// The bits of a bind's or a close's kind and channel.
#[inline]
pub(crate) fn frame_bits(channel: ChannelIndex) -> usize {
    KIND_BITS + golomb(channel.get().into(), CHANNEL_ORDER).1 as usize
}

#[inline]
pub(crate) fn write_channel(channel: ChannelIndex, out: &mut BitWriter) {
    out.write_golomb(channel.get().into(), CHANNEL_ORDER);
}

pub(crate) fn read_channel(input: &mut BitReader) -> Decoded<ChannelIndex> {
    Ok(ChannelIndex::new(input.read_at_most(CHANNEL_ORDER, MAX_CHANNELS - 1, "a channel number is too high")? as u32))
}

pub(crate) fn write_length(len: usize, out: &mut BitWriter) {
    out.write_golomb(len as u64, LENGTH_ORDER);
}

/// The first `len` of the bytes, as an unreliable call. Having more of them to load makes the copy faster.
#[inline(always)]
pub(crate) fn write_unreliable(bytes: &[u8], len: usize, out: &mut BitWriter) {
    let (length, length_bits) = golomb(len as u64, LENGTH_ORDER);
    out.write((Kind::Unreliable as u64) << 3 | length << KIND_BITS, KIND_BITS as u32 + length_bits);
    out.write_bits(bytes, len * 8);
}

pub(crate) fn write_extension(bytes: &[u8], out: &mut BitWriter) {
    write_kind(Kind::Extension, out);
    out.write_golomb(bytes.len() as u64, LENGTH_ORDER);
    out.write_bits(bytes, bytes.len() * 8);
}

fn read_counted_bytes(input: &mut BitReader) -> Decoded<Bytes> {
    let len = input.read_at_most(LENGTH_ORDER, input.remaining() / 8, "a length runs past the end")?;
    input.read_bytes(len)
}

/// For an update, a bind, an ack or inputs, the caller reads the body that follows.
#[derive(Debug)]
pub(crate) enum Bunch {
    Update {
        channel: ChannelIndex,
        age: Age,
    },
    Ack,
    Bind {
        channel: ChannelIndex,
    },
    Close(Close),
    /// Bytes of a reliable stream, with the low bits of their offset.
    Piece {
        stream: usize,
        offset: u64,
        bytes: Bytes,
    },
    Unreliable(Bytes),
    Summary(Summary),
    Inputs,
    /// `None` if its type is unknown.
    Extension(Option<Extension>),
}

/// Walks the bunches of one datagram.
pub(crate) struct BunchReader<'a> {
    pub(crate) input: BitReader<'a>,
    cursor: usize,
    age: Age,
}

impl<'a> BunchReader<'a> {
    pub(crate) fn new(input: BitReader<'a>) -> Self {
        Self { input, cursor: 0, age: Age::WHOLE }
    }

    #[inline]
    pub(crate) fn next(&mut self) -> Decoded<Option<Bunch>> {
        let input = &mut self.input;
        // Fewer than eight zeros are the padding of the last byte.
        while let prefix = input.peek()
            && (prefix != 0 || input.remaining() >= 8)
        {
            match prefix.trailing_zeros() {
                0 => return input.skip(1).and_then(|()| self.update(0)),
                1 => {
                    input.skip(2)?;
                    let gap = input.read_at_most(0, MAX_CHANNELS, "a channel number is too high")?;
                    return self.update(gap + 1);
                }
                2 => {
                    input.skip(AGE_BITS as u32)?;
                    self.age = Age::from_index(prefix as usize >> 3);
                    continue;
                }
                _ => input.skip(KIND_BITS as u32)?,
            }
            return Ok(Some(match prefix >> 3 & 7 {
                0 => Bunch::Ack,
                1 => Bunch::Bind { channel: read_channel(input)? },
                2 => Bunch::Close(Close::decode(input)?),
                3 => {
                    let (stream, offset) = (input.read(4)? as usize, input.read(OFFSET_BITS)?);
                    Bunch::Piece { stream, offset, bytes: read_counted_bytes(input)? }
                }
                4 => Bunch::Unreliable(read_counted_bytes(input)?),
                5 => Bunch::Summary(Summary { spawns_waiting: input.read_bool()?, lag: input.read_golomb(0)? }),
                6 => Bunch::Inputs,
                _ => Bunch::Extension(Extension::decode(&read_counted_bytes(input)?)?),
            }));
        }
        Ok(None)
    }

    #[inline]
    fn update(&mut self, gap: usize) -> Decoded<Option<Bunch>> {
        self.cursor += gap + 1;
        if self.cursor > MAX_CHANNELS {
            return Err(DatagramError::Malformed("a channel number is too high"));
        }
        Ok(Some(Bunch::Update { channel: ChannelIndex::new(self.cursor as u32 - 1), age: self.age }))
    }
}
