//! What the registry keeps for every row.

use super::links::ExtraKey;
use super::tables::ValuesKey;
use crate::ids::ClassId;

bitflags::bitflags! {
    /// What is true of a row.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub(crate) struct Flags: u16 {
        /// The actor's handle works.
        const ALIVE = 1;
        /// May be offered. A despawned actor stays for one more tick, so that its last calls find their clients.
        const PRESENT = 1 << 1;
        const IN_DRIVER = 1 << 2;
        const HIDDEN = 1 << 3;
        const ALWAYS = 1 << 4;
        /// Has a parent, children, or an owner or owned actors whose relevancy is shared.
        const LINKED = 1 << 5;
        /// Clients loaded the actor themselves.
        const FROM_MAP = 1 << 6;
        /// A map actor that is still where the map put it, so clients keep it out of range.
        const ON_MAP = 1 << 7;
        /// A map actor that was never flushed, and so is not gathered.
        const PRISTINE = 1 << 8;
        /// The mark where a map actor used to be, which tells whoever comes in range to remove it.
        const GHOST = 1 << 9;
        /// Another row may have this one's id.
        const SHARES_ID = 1 << 10;
        /// Took the id of a predecessor that clients may still hold.
        const REPLACES = 1 << 11;
        const TORN_OFF = 1 << 12;
        /// What connections are told besides the values has changed since the map was loaded.
        const HEADER_CHANGED = 1 << 13;
        /// Writes wait for a flush.
        const STAGED = 1 << 14;
        /// The dormancy mode is one in which the actor may be asleep somewhere.
        const SLEEPY = 1 << 15;
    }
}

/// What a write or an encode needs of an actor, in one cache line. The registry lends records only to be read, and
/// only the part that made a key can look inside it.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) generation: u32,
    pub(super) values: ValuesKey,
    pub(super) extra: ExtraKey,
    pub(super) class: ClassId,
    pub(super) flags: Flags,
}

impl Record {
    /// A row that holds no actor.
    pub(super) fn vacant(generation: u32, class: ClassId) -> Self {
        Self { generation, values: ValuesKey::NONE, extra: ExtraKey::NONE, class, flags: Flags::empty() }
    }
}
