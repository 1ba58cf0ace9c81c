//! The bits on the wire. docs/wire-format.md describes them, with the reasons.

pub(crate) mod bunch;
pub(crate) mod extension;
pub(crate) mod handshake;
pub(crate) mod inputs;
pub(crate) mod message;
pub(crate) mod packet;

/// The version of the wire protocol. Two sides that differ refuse each other, and say so.
pub const PROTOCOL_VERSION: u16 = 1;

/// The feature of edits that remove more than 256 elements of a list or a map.
pub(crate) const LONG_EDITS: u64 = 1;

/// The feature of differences from a baseline that is more than 31 ticks old.
pub(crate) const OLD_BASELINES: u64 = 1 << 1;

/// The feature of bunches that carry their length, so that one of an unknown type can be skipped.
pub(crate) const EXTENSIONS: u64 = 1 << 2;

/// The feature of inputs. A server offers it if its schema has one, and a client takes it up by sending some.
pub(crate) const INPUTS: u64 = 1 << 3;

/// The feature of a join that carries a hash of the schema's names. Only a client sets it.
pub(crate) const NAMES: u64 = 1 << 4;

/// The optional features that this build always offers.
pub(crate) const FEATURES: u64 = LONG_EDITS | OLD_BASELINES | EXTENSIONS;

/// The sizes that a connection's datagram limit may have.
pub(crate) const DATAGRAM_SIZES: std::ops::RangeInclusive<usize> = 256..=16_384;

/// The number whose low `bits` are `short`, and which is nearest to `near`.
#[inline]
pub(crate) fn expand(short: u64, bits: u32, near: u64) -> u64 {
    near.wrapping_add_signed(crate::bits::sign_extend(short.wrapping_sub(near), bits))
}
