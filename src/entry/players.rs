//! What decides each connection's view. Players are named by their connections' indices.

use serde::{Deserialize, Serialize};

use crate::ids::ConnectionId;

pub(super) const EYE_WORDS: usize = 13;
/// A direction only weighs actors and aims a camera, so a twentieth of a degree is enough.
pub(crate) const DIRECTION_STEPS: f32 = 1024.0;

/// One viewer. Every entry has those of every player, in the order of the players.
#[derive(Clone, Copy)]
pub(crate) struct Eye {
    pub(crate) player: ConnectionId,
    /// NaN for none, and while it is wherever its target is.
    pub(crate) position: [f32; 3],
    pub(crate) direction: [i32; 3],
    pub(crate) space: u32,
    pub(crate) follows: bool,
    /// Zero for none.
    pub(crate) controller: u64,
    pub(crate) target: u64,
}

impl Eye {
    pub(super) fn to_words(self) -> [u32; EYE_WORDS] {
        let ([x, y, z], [a, b, c]) = (self.position.map(f32::to_bits), self.direction.map(i32::cast_unsigned));
        let [[d, e], [f, g]] = [self.controller, self.target].map(|id| [id as u32, (id >> 32) as u32]);
        [self.player.generation, x, y, z, a, b, c, self.space, self.follows.into(), d, e, f, g]
    }

    pub(super) fn from_words(index: u32, words: [u32; EYE_WORDS]) -> Self {
        let [generation, x, y, z, a, b, c, space, follows, d, e, f, g] = words;
        let [controller, target] = [[d, e], [f, g]].map(|[low, high]| u64::from(low) | u64::from(high) << 32);
        let (position, direction) = ([x, y, z].map(f32::from_bits), [a, b, c].map(u32::cast_signed));
        let player = ConnectionId { index, generation };
        Self { player, position, direction, space, follows: follows != 0, controller, target }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Who {
    Living(u64),
    /// By its place among the entry's dying actors.
    Dying(u32),
    /// The mark where the map actor with this id used to be.
    Ghost(u64),
}

/// In a keyframe all of it, and otherwise what changed.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct PlayerNews {
    pub(crate) memberships: Vec<Membership>,
    pub(crate) preferences: Vec<Preferences>,
    /// Whether an actor is now relevant to a player, for the classes where the game's own code decides that.
    pub(crate) sight: Vec<(u32, Who, bool)>,
}

impl PlayerNews {
    pub(super) fn memory(&self) -> usize {
        let lists =
            self.memberships.iter().map(|it| size_of_val(&*it.groups) + size_of_val(&*it.levels)).sum::<usize>();
        lists + size_of_val(&*self.memberships) + size_of_val(&*self.preferences) + size_of_val(&*self.sight)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Membership {
    pub(crate) player: u32,
    pub(crate) groups: Vec<u64>,
    pub(crate) levels: Vec<u32>,
    pub(crate) cull_scale: f32,
}

/// What the game has set for one actor on one connection.
#[derive(Serialize, Deserialize)]
pub(crate) struct Preferences {
    pub(crate) player: u32,
    pub(crate) actor: Who,
    pub(crate) is_listed: bool,
    pub(crate) is_concealed: bool,
    pub(crate) is_asleep: bool,
    pub(crate) priority_scale: f32,
}
