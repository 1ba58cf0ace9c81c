//! What travels in the reliable streams. An unreliable call has the same form.

use super::bunch::{Close, read_channel, write_channel};
use crate::bits::{BitReader, BitSink, BitWriter, Decoded};
use crate::codec::value;
use crate::error::{DatagramError, Error, Result};
use crate::ids::{ActorId, ChannelIndex, LevelId};
use crate::schema::call::{CallKind, CallType, Payload};
use crate::schema::{BUNCH_SLACK, MAX_BUNCH_BYTES, MAX_TYPES, Schema};

/// The most that a call's kind, tick, type and actor add to its payload, in bytes.
pub(crate) const CALL_FRAME_BYTES: usize = 32;

/// Every message starts with its kind and a server tick.
#[derive(Debug)]
pub(crate) enum Message {
    Call {
        actor: Option<ActorId>,
        /// In a client's call, that of the actor that it held.
        incarnation: u64,
        payload: Payload,
    },
    /// The body of a bind follows.
    Bind {
        channel: ChannelIndex,
    },
    Close(Close),
    Login(Vec<u8>),
    Accept,
    BeginPlay,
    /// `round` counts the connection's resets.
    Reset {
        round: u64,
        map: u64,
    },
    /// The client has dropped the world from before this reset, and has its map.
    Ready {
        round: u64,
    },
    Level {
        level: LevelId,
        loaded: bool,
    },
    /// Why an actor is about to go, in case a successor's spawn comes ahead of its close.
    TornOff {
        actor: ActorId,
        incarnation: u64,
    },
    /// The server's schema as JSON, for a client whose own is not the very same.
    Manifest {
        /// Whether the server found the class hashes equal.
        is_alike: bool,
        json: Vec<u8>,
    },
    /// The client finds no difference from that but in names.
    Agreed,
}

fn begin(kind: u64, tick: u64, out: &mut BitWriter) {
    out.write_golomb(kind, 0);
    out.write_sized(tick);
}

fn write_bytes(bytes: &[u8], out: &mut BitWriter) {
    out.write_golomb(bytes.len() as u64, 5);
    out.write_bytes(bytes);
}

fn read_bytes(input: &mut BitReader) -> Decoded<Vec<u8>> {
    let len = input.read_at_most(5, input.remaining() / 8, "a length runs past the end")?;
    Ok(input.read_bytes(len)?.into_vec())
}

/// A call, checked and ready to send. Only a client's carries the incarnation: the server's are in order with its spawns.
pub(crate) fn encode_call(
    of: &CallType,
    actor: Option<ActorId>,
    incarnation: u64,
    tick: u64,
    mut words: &[u32],
) -> Result<Vec<u8>> {
    let mut out = BitWriter::default();
    begin(0, tick, &mut out);
    out.write_golomb(of.index as u64, 2);
    if let Some(id) = actor {
        out.write_sized(id.0);
    }
    if of.settings.kind == CallKind::Server {
        out.write_bool(incarnation != 0);
        if incarnation != 0 {
            out.write_sized(incarnation);
        }
    }
    let start = out.len();
    value::write(&of.payload, &mut words, &mut out);
    if (out.len() - start) / 8 > MAX_BUNCH_BYTES + BUNCH_SLACK {
        return Err(Error::Limit { name: "the size of a call, in bytes,", limit: MAX_BUNCH_BYTES });
    }
    Ok(out.bytes().to_vec())
}

impl Message {
    pub(crate) fn encode(&self, tick: u64, out: &mut BitWriter) {
        match self {
            Self::Call { .. } => unreachable!("a call is encoded from its type"),
            Self::Bind { channel } => {
                begin(1, tick, out);
                write_channel(*channel, out);
            }
            Self::Close(close) => {
                begin(2, tick, out);
                close.encode(out);
            }
            Self::Login(payload) => {
                begin(3, tick, out);
                write_bytes(payload, out);
            }
            Self::Manifest { is_alike, json } => {
                begin(10, tick, out);
                out.write_bool(*is_alike);
                write_bytes(json, out);
            }
            Self::Accept => begin(4, tick, out),
            Self::Agreed => begin(11, tick, out),
            Self::BeginPlay => begin(5, tick, out),
            Self::Reset { round, map } => {
                begin(6, tick, out);
                out.write_sized(*round);
                out.write_wide(*map, 64);
            }
            Self::Ready { round } => {
                begin(7, tick, out);
                out.write_sized(*round);
            }
            Self::Level { level, loaded } => {
                begin(8, tick, out);
                out.write(u64::from(level.0) << 1 | u64::from(*loaded), 33);
            }
            Self::TornOff { actor, incarnation } => {
                begin(9, tick, out);
                out.write_sized(actor.0);
                out.write_sized(*incarnation);
            }
        }
    }

    pub(crate) fn to_bytes(&self, tick: u64) -> Vec<u8> {
        let mut out = BitWriter::default();
        self.encode(tick, &mut out);
        out.bytes().to_vec()
    }

    pub(crate) fn decode(schema: &Schema, input: &mut BitReader, scratch: &mut Vec<u32>) -> Decoded<(u64, Self)> {
        let (kind, tick) = (input.read_golomb(0)?, input.read_sized()?);
        let message = match kind {
            0 => {
                let call = schema.call_table().get(input.read_at_most(2, MAX_TYPES, "no such call")?);
                let call = call.ok_or(DatagramError::Malformed("no such call"))?.clone();
                let actor =
                    if call.settings.kind == CallKind::Message { None } else { Some(ActorId(input.read_sized()?)) };
                let replaces = call.settings.kind == CallKind::Server && input.read_bool()?;
                let incarnation = if replaces { input.read_sized()? } else { 0 };
                scratch.clear();
                value::read(&call.payload, input, scratch)?;
                Self::Call { actor, incarnation, payload: Payload::new(call, scratch) }
            }
            1 => Self::Bind { channel: read_channel(input)? },
            2 => Self::Close(Close::decode(input)?),
            3 => Self::Login(read_bytes(input)?),
            4 => Self::Accept,
            5 => Self::BeginPlay,
            6 => Self::Reset { round: input.read_sized()?, map: input.read_wide(64)? },
            7 => Self::Ready { round: input.read_sized()? },
            8 => Self::Level { loaded: input.read_bool()?, level: LevelId(input.read(32)? as u32) },
            9 => Self::TornOff { actor: ActorId(input.read_sized()?), incarnation: input.read_sized()? },
            10 => Self::Manifest { is_alike: input.read_bool()?, json: read_bytes(input)? },
            11 => Self::Agreed,
            _ => return Err(DatagramError::Malformed("unknown kind of message")),
        };
        Ok((tick, message))
    }
}
