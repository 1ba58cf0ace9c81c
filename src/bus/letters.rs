//! The messages on a bus. Each begins with its version and its sender's epoch, which no version may move.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};

use crate::entry::bytes::{put, take};

/// An authority and its gateways must have the same. It changes with anything in `bus`, or in what records hold.
pub(crate) const BUS_VERSION: u8 = 1;

/// A gateway picks a new `nonce` each time that it joins.
#[derive(Serialize, Deserialize)]
pub(crate) enum Letter<'a> {
    /// Asks for a seat. `former` is the nonce that it had before, or zero.
    Hello {
        nonce: u64,
        former: u64,
        name: &'a str,
        whole_world: Option<bool>,
    },
    /// A piece of a gateway's stream of reports, which may be empty.
    Post {
        nonce: u64,
        next_step: u64,
        actors: u64,
        offset: u64,
        #[serde(serialize_with = "as_bytes")]
        bytes: &'a [u8],
    },
    /// Asks for steps again, each with a bitmap of the chunks that have come.
    Request {
        nonce: u64,
        steps: Vec<(u64, Vec<u8>)>,
    },
    Bye {
        nonce: u64,
    },

    Offer {
        nonce: u64,
        seat: u8,
    },
    /// The gateway has no seat, or has lost it. With no nonce, all of them have.
    Dismissal {
        nonce: Option<u64>,
        reason: &'a str,
    },
    Chunk {
        step: u64,
        index: u32,
        #[serde(serialize_with = "as_bytes")]
        bytes: &'a [u8],
    },
    /// Follows a step's chunks. A step with no clock is a reset.
    Seal {
        step: u64,
        clock: Option<Clock>,
        tallies: Vec<Tally>,
    },
    /// For a gateway of another version, which can read no more than the header.
    Version,
}

/// The authority's tick, and the time that it was given for it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Clock {
    pub(crate) tick: u64,
    pub(crate) time: Duration,
}

/// What a seal tells one gateway.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) nonce: u64,
    pub(crate) first_step: u64,
    /// How many of the step's chunks are for it.
    pub(crate) chunks: u32,
    /// How much of its stream the authority has.
    pub(crate) received: u64,
}

pub(crate) struct Envelope<'a> {
    pub(crate) version: u8,
    pub(crate) epoch: u64,
    body: &'a [u8],
}

impl Letter<'_> {
    pub(crate) fn seal(&self, epoch: u64) -> Arc<[u8]> {
        let mut bytes = [&[BUS_VERSION][..], &epoch.to_le_bytes()].concat();
        put(&mut bytes, self);
        bytes.into()
    }
}

impl<'a> Envelope<'a> {
    pub(crate) fn of(message: &'a [u8]) -> Option<Self> {
        let (&version, rest) = message.split_first()?;
        let (epoch, body) = rest.split_first_chunk()?;
        Some(Self { version, epoch: u64::from_le_bytes(*epoch), body })
    }

    /// `None` for one that is damaged, or of another version.
    pub(crate) fn letter(mut self) -> Option<Letter<'a>> {
        if self.version == BUS_VERSION { take(&mut self.body).ok() } else { None }
    }
}

/// In one copy, and not byte by byte.
pub(super) fn as_bytes<S: Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}
