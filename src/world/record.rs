//! What the world keeps for every actor, in columns that are split by who reads them.

use super::history::Past;
use crate::ids::{ClassId, LevelId, SpaceId};
use crate::schema::descriptor::Dormancy;

bitflags::bitflags! {
    /// What is true of a row.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(crate) struct Flags: u16 {
        /// Its handle works.
        const ALIVE = 1;
        /// It may be offered. A despawned actor stays for one more tick, so that its last calls find their clients.
        const PRESENT = 1 << 1;
        /// The driver knows of it.
        const IN_DRIVER = 1 << 2;
        const HIDDEN = 1 << 3;
        const ALWAYS = 1 << 4;
        /// It has a parent, children, or an owner or owned actors whose relevancy is shared.
        const LINKED = 1 << 5;
        /// Clients loaded it themselves.
        const FROM_MAP = 1 << 6;
        /// A map actor that is still where the map put it, so clients keep it out of range.
        const ON_MAP = 1 << 7;
        /// A map actor that was never flushed.
        const PRISTINE = 1 << 8;
        /// The mark where a map actor used to be, which tells whoever comes in range to remove it.
        const GHOST = 1 << 9;
        /// Another row may have its id.
        const SHARES_ID = 1 << 10;
        /// It took the id of an actor that clients may still hold.
        const REPLACES = 1 << 11;
        const TORN_OFF = 1 << 12;
        /// What connections are told of it besides its values has changed since the map was loaded.
        const HEADER_CHANGED = 1 << 13;
        /// Its writes wait for a flush.
        const STAGED = 1 << 14;
        /// Its mode is one in which it may be asleep somewhere.
        const SLEEPY = 1 << 15;
    }
}

/// What a write or an encode needs of an actor, in one cache line.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub(crate) generation: u32,
    /// Its place in its class's table.
    pub(super) index: u32,
    pub(super) stamps: u32,
    pub(super) past: Past,
    /// Zero, the shared empty one, for most actors.
    pub(super) extra: u32,
    pub(crate) class: ClassId,
    pub(crate) flags: Flags,
}

impl Record {
    #[inline]
    pub(crate) fn is(&self, any_of: Flags) -> bool {
        self.flags.intersects(any_of)
    }

    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.extra == 0
    }

    pub(super) fn set(&mut self, flags: Flags, on: bool) {
        self.flags.set(flags, on);
    }
}

/// What scoring reads.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Pose {
    /// NaN for no position. An attached actor has its parent's.
    pub(crate) position: [f32; 3],
    pub(crate) priority: f32,
}

/// What filing reads.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub(crate) cull_distance: f32,
    pub(super) space: SpaceId,
    pub(super) level: LevelId,
    pub(super) has_level: bool,
    pub(crate) dormancy: Dormancy,
}

impl Site {
    pub(crate) fn level(&self) -> Option<LevelId> {
        self.has_level.then_some(self.level)
    }
}
