//! What the world keeps for every actor, in columns that are split by who reads them.

use super::history::Past;
use crate::ids::{ClassId, LevelId, SpaceId};
use crate::schema::descriptor::Dormancy;

/// The bits of [`Row::flags`].
pub(crate) mod flag {
    /// Its handle works.
    pub(crate) const ALIVE: u16 = 1;
    /// It may be offered. A despawned actor stays for one more tick, so that its last calls find their clients.
    pub(crate) const PRESENT: u16 = 1 << 1;
    /// The driver knows of it.
    pub(crate) const FILED: u16 = 1 << 2;
    pub(crate) const HIDDEN: u16 = 1 << 3;
    pub(crate) const ALWAYS: u16 = 1 << 4;
    /// It has a parent, children, or an owner or owned actors whose relevancy is shared.
    pub(crate) const LINKED: u16 = 1 << 5;
    /// Clients loaded it themselves.
    pub(crate) const FROM_MAP: u16 = 1 << 6;
    /// A map actor that is still where the map put it, so clients keep it out of range.
    pub(crate) const ROOTED: u16 = 1 << 7;
    /// A map actor that was never flushed.
    pub(crate) const PRISTINE: u16 = 1 << 8;
    /// The mark where a map actor used to be, which tells whoever comes in range to remove it.
    pub(crate) const GHOST: u16 = 1 << 9;
    /// Another row may have its id.
    pub(crate) const SHARES_ID: u16 = 1 << 10;
    /// It took the id of an actor that clients may still hold.
    pub(crate) const REPLACES: u16 = 1 << 11;
    pub(crate) const TORN_OFF: u16 = 1 << 12;
    /// What connections are told of it besides its values has changed since the map was loaded.
    pub(crate) const RESTATED: u16 = 1 << 13;
    /// Its writes wait for a flush.
    pub(crate) const STAGED: u16 = 1 << 14;
    /// Its mode is one in which it may be asleep somewhere.
    pub(crate) const SLEEPY: u16 = 1 << 15;
}

/// What a write or an encode needs of an actor, in one cache line.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) generation: u32,
    /// Its place in its class's table.
    pub(super) index: u32,
    pub(super) stamps: u32,
    pub(super) past: Past,
    /// Zero, the shared empty one, for most actors.
    pub(super) extra: u32,
    pub(crate) class: ClassId,
    pub(crate) flags: u16,
}

impl Row {
    #[inline]
    pub(crate) fn is(&self, any_of: u16) -> bool {
        self.flags & any_of != 0
    }

    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.extra == 0
    }

    pub(super) fn set(&mut self, flags: u16, on: bool) {
        self.flags = if on { self.flags | flags } else { self.flags & !flags };
    }
}

/// What scoring reads.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Place {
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
