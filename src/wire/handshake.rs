//! The datagrams that open and close a connection. Their layout is the same in every protocol version, so that two
//! versions can always tell each other why they cannot talk. A later version may add bytes at the end.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::NAMES;
use crate::bits::{BitReader, BitSink, BitWriter, Decoded};
use crate::error::{DatagramError, DisconnectReason};

/// With the rest of a close, it fits the smallest datagram.
pub(crate) const MAX_REASON_BYTES: usize = 220;

/// What the client was built with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Build {
    pub(crate) version: u16,
    pub(crate) features: u64,
    pub(crate) schema: u64,
    /// Zero for no map.
    pub(crate) map: u64,
    /// With the feature of names.
    pub(crate) names: Option<u64>,
}

/// What the server offers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Terms {
    /// Every counter of the connection starts here.
    pub(crate) tick: u64,
    pub(crate) features: u64,
    pub(crate) max_call_bytes: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    /// A hello carries the build only so that it is no smaller than its answer.
    Hello(Build),
    Challenge(Terms),
    Join(Build),
    Close(DisconnectReason),
    Closed,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Handshake {
    /// The client's name for this attempt.
    pub(crate) nonce: u64,
    /// The server's, which a datagram of an older connection cannot have.
    pub(crate) token: u64,
    pub(crate) step: Step,
}

pub(crate) fn is_handshake(datagram: &[u8]) -> bool {
    datagram.first().is_some_and(|byte| byte & 1 == 1)
}

/// Mixes two numbers into one. It makes tokens, and the key of a connection's checks.
pub(crate) fn mix(a: u64, b: u64) -> u64 {
    xxh3_64_with_seed(&a.to_le_bytes(), b)
}

impl Build {
    /// Why a server built as `self` cannot talk to this client, if it cannot.
    pub(crate) fn mismatch(&self, client: &Self) -> Option<String> {
        if self.version != client.version {
            Some(format!("protocol version mismatch: the server has {}, the client {}", self.version, client.version))
        } else if self.schema != client.schema {
            Some(class_mismatch(self.schema, client.schema) + " (their classes or calls differ)")
        } else {
            (self.map != client.map).then(|| map_mismatch(self.map, client.map))
        }
    }
}

pub(crate) fn class_mismatch(server: u64, client: u64) -> String {
    format!("class hash mismatch: the server has {server:016x}, the client {client:016x}")
}

pub(crate) fn map_mismatch(server: u64, client: u64) -> String {
    format!("map hash mismatch: the server has {server:016x}, the client {client:016x} (zero is no map)")
}

impl Handshake {
    pub(crate) fn encode(&self, out: &mut BitWriter) {
        let kind = match self.step {
            Step::Hello(_) => 0,
            Step::Challenge(_) => 1,
            Step::Join(_) => 2,
            Step::Close(_) => 3,
            Step::Closed => 4,
        };
        out.clear();
        out.write(kind << 1 | 1, 40);
        [self.nonce, self.token].into_iter().for_each(|word| out.write_wide(word, 64));
        match &self.step {
            Step::Hello(build) | Step::Join(build) => {
                out.write(build.version.into(), 16);
                let words = [build.features, build.schema, build.map].into_iter().chain(build.names);
                words.for_each(|word| out.write_wide(word, 64));
            }
            Step::Challenge(terms) => {
                [terms.tick, terms.features].into_iter().for_each(|word| out.write_wide(word, 64));
                out.write(terms.max_call_bytes.into(), 32);
            }
            Step::Close(reason) => {
                let (code, text) = reason_parts(reason);
                let len = (0..=text.len().min(MAX_REASON_BYTES)).rfind(|&len| text.is_char_boundary(len)).unwrap_or(0);
                out.write(code | (len as u64) << 8, 16);
                out.write_bytes(&text.as_bytes()[..len]);
            }
            Step::Closed => {}
        }
        seal(out.bytes_mut());
    }

    pub(crate) fn decode(datagram: &[u8]) -> Decoded<Self> {
        let mut input = BitReader::new(datagram);
        let kind = input.read(8)? >> 1;
        if input.read(32)? != checksum(datagram).into() {
            return Err(DatagramError::Foreign);
        }
        let (nonce, token) = (input.read_wide(64)?, input.read_wide(64)?);
        let step = match kind {
            0 | 2 => {
                let version = input.read(16)? as u16;
                let (features, schema, map) = (input.read_wide(64)?, input.read_wide(64)?, input.read_wide(64)?);
                let names = input.read_wide(64).ok().filter(|_| features & NAMES != 0);
                let build = Build { version, features, schema, map, names };
                if kind == 0 { Step::Hello(build) } else { Step::Join(build) }
            }
            1 => {
                let (tick, features) = (input.read_wide(64)?, input.read_wide(64)?);
                if !TICKS.contains(&tick) {
                    return Err(DatagramError::Malformed("the first tick is out of range"));
                }
                Step::Challenge(Terms { tick, features, max_call_bytes: input.read(32)? as u32 })
            }
            3 => {
                let (code, len) = (input.read(8)?, input.read(8)?);
                Step::Close(reason_from(code, String::from_utf8_lossy(&input.read_bytes(len as usize)?).into_owned()))
            }
            4 => Step::Closed,
            _ => return Err(DatagramError::Malformed("unknown kind of handshake")),
        };
        Ok(Self { nonce, token, step })
    }
}

/// The ticks that a server can be at. The margin keeps every sum of a tick and a count from overflowing.
pub(crate) const TICKS: std::ops::RangeInclusive<u64> = 1..=1 << 62;

fn checksum(datagram: &[u8]) -> u32 {
    xxh3_64(&datagram[5..]) as u32 ^ u32::from(datagram[0])
}

/// Fills in the checksum of a handshake datagram of at least five bytes.
pub(crate) fn seal(datagram: &mut [u8]) {
    let checksum = checksum(datagram);
    datagram[1..5].copy_from_slice(&checksum.to_le_bytes());
}

pub(crate) fn reason_parts(reason: &DisconnectReason) -> (u64, &str) {
    match reason {
        DisconnectReason::TimedOut => (0, ""),
        DisconnectReason::Refused(text) => (1, text),
        DisconnectReason::ByServer(text) => (2, text),
        DisconnectReason::ByClient(text) => (3, text),
        DisconnectReason::Mismatch(text) => (4, text),
        DisconnectReason::Limit(text) => (5, text),
        DisconnectReason::Transport(text) => (6, text),
        DisconnectReason::Protocol(text) => (7, text),
    }
}

pub(crate) fn reason_from(code: u64, text: String) -> DisconnectReason {
    match code {
        0 => DisconnectReason::TimedOut,
        1 => DisconnectReason::Refused(text),
        2 => DisconnectReason::ByServer(text),
        3 => DisconnectReason::ByClient(text),
        4 => DisconnectReason::Mismatch(text),
        5 => DisconnectReason::Limit(text),
        6 => DisconnectReason::Transport(text),
        _ => DisconnectReason::Protocol(text),
    }
}
