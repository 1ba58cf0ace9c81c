//! The journal's entries: a whole world, or what one tick did to it. docs/file-formats.md describes their bytes.
//!
//! An entry is made on the tick's thread, so it only copies. Making it small is the [`Encoder`]'s job, on any thread.

pub(crate) mod actors;
pub(crate) mod bytes;
mod decoder;
mod encoder;
mod model;
pub(crate) mod players;
pub(crate) mod settings;

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::actors::Actors;
pub use self::decoder::Decoder;
pub(crate) use self::decoder::{check_value, decode_map};
pub use self::encoder::Encoder;
pub(crate) use self::encoder::encode_map;
use self::players::{Eye, PlayerNews, Who};
use crate::ids::{Tick, Time};
use crate::map::Map;
use crate::schema::Schema;

/// A *keyframe*, which is a whole world, or what happened in one tick.
pub struct Entry {
    pub(crate) schema: Schema,
    pub(crate) facts: Facts,
    /// In a keyframe.
    pub(crate) map: Option<Map>,
    /// Those that ended in the tick, in that order. One id may be here twice, and among the living too.
    pub(crate) dying: Actors,
    pub(crate) living: Actors,
    pub(crate) eyes: Vec<Eye>,
}

/// The parts of an entry that are small or rare, and are stored as they are.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub(crate) tick: u64,
    pub(crate) nanos: u64,
    pub(crate) next_id: u64,
    pub(crate) is_playing: bool,
    pub(crate) keyframe: Option<Keyframe>,
    pub(crate) calls: Vec<Heard>,
    pub(crate) players: PlayerNews,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Keyframe {
    /// Zero for no map.
    pub(crate) map_hash: u64,
    pub(crate) up_axis: u8,
    /// The ids of the map's actors that were despawned.
    pub(crate) gone: Vec<u64>,
    /// By class, whether each player's sight of its actors is recorded until the next keyframe.
    pub(crate) sighted: Vec<bool>,
}

/// A multicast or a broadcast.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Heard {
    pub(crate) reach: Reach,
    /// As on the wire.
    pub(crate) message: Vec<u8>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Reach {
    Actor(Who),
    Everyone,
    Near { space: u32, position: [f32; 3], radius: f32 },
}

impl Entry {
    /// The server's tick.
    pub fn tick(&self) -> Tick {
        Tick(self.facts.tick)
    }

    /// The time that the server was given for that tick.
    pub fn time(&self) -> Time {
        Duration::from_nanos(self.facts.nanos).into()
    }

    /// Whether it is a whole world.
    pub fn is_keyframe(&self) -> bool {
        self.facts.keyframe.is_some()
    }

    /// The schema of the server that made it.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// A keyframe's map.
    pub fn map(&self) -> Option<&Map> {
        self.map.as_ref()
    }

    /// How many actors it speaks of. A keyframe leaves out those that are as its map has them.
    pub fn actor_count(&self) -> usize {
        self.dying.len() + self.living.len()
    }

    /// About how much memory it holds, besides its map.
    pub fn memory(&self) -> usize {
        let calls = self.facts.calls.iter().map(|call| size_of::<Heard>() + call.message.len()).sum::<usize>();
        let actors = self.dying.memory() + self.living.memory();
        size_of::<Self>() + actors + calls + size_of_val(&*self.eyes) + self.facts.players.memory()
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.is_keyframe() { "Keyframe" } else { "Changes" };
        write!(f, "{what}({} actors, tick {})", self.actor_count(), self.tick())
    }
}
