//! What the server and the bots share: the drift scene's classes, and how a replica is summed up.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use repgraph::{ActorId, Call, Replicate, Schema, Vec3};
use repgraph_sim::scenes::play::{self, Character};

/// The unit of [`Walker::written_at`]. It wraps after five days.
pub(super) const STAMP_MICROS: u64 = 100;

#[derive(Replicate)]
#[net(routing = moving)]
pub(super) struct Walker {
    #[net(position, precision = 0.01)]
    pub(super) position: Vec3,
    #[net(angle, bits = 8)]
    pub(super) yaw: f32,
    pub(super) health: u8,
    /// When the server began the tick that last wrote this pawn, by which its bot tells the age of its state.
    #[net(condition = owner_only)]
    pub(super) written_at: u32,
}

#[derive(Replicate)]
#[net(routing = static)]
pub(super) struct Prop {
    #[net(position, precision = 0.01)]
    pub(super) position: Vec3,
    #[net(angle, bits = 8)]
    pub(super) yaw: f32,
    pub(super) health: u8,
}

/// Keeps the caller's pawn walking this way for a few ticks.
#[derive(Call)]
#[net(server, unreliable)]
pub(super) struct Walk {
    #[net(angle, bits = 8)]
    pub(super) yaw: f32,
}

/// A set of actors and their states, in a form that one process can send to another. Order does not matter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Digest {
    actors: usize,
    sum: u64,
}

impl Digest {
    pub(super) fn with(self, id: ActorId, (position, yaw, health): (Vec3, f32, u8)) -> Self {
        self.with_hash_of((id, position.to_array().map(f32::to_bits), yaw.to_bits(), health))
    }

    pub(super) fn with_character(self, id: ActorId, character: Character) -> Self {
        let Character { position, yaw, health, velocity, pitch, phase, stance, last_input } = character;
        let (vectors, angles) = ([position, velocity].map(|it| it.map(f32::to_bits)), [yaw, pitch].map(f32::to_bits));
        self.with_hash_of((id, vectors, angles, health, phase, stance, last_input))
    }

    fn with_hash_of(self, actor: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        actor.hash(&mut hasher);
        Self { actors: self.actors + 1, sum: self.sum.wrapping_add(hasher.finish()) }
    }
}

impl std::fmt::Display for Digest {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} actors, {:016x}", self.actors, self.sum)
    }
}

pub(super) fn schema(is_game: bool) -> Result<Schema> {
    if is_game {
        return Ok(play::schema::<Character>()?);
    }
    Ok(Schema::builder().class::<Walker>().class::<Prop>().call::<Walk>().build()?)
}

/// The wall clock, which is the only one that two processes share.
pub(super) fn stamp() -> u32 {
    (SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() / u128::from(STAMP_MICROS)) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_tells_any_difference_but_order() {
        let (state, other) = ((Vec3::ONE, 1.0, 100), (Vec3::ZERO, 2.0, 50));
        let pair = |id, state| Digest::default().with(ActorId(1), other).with(ActorId(id), state);
        assert_eq!(pair(2, state), Digest::default().with(ActorId(2), state).with(ActorId(1), other));
        assert_ne!(pair(2, state), Digest::default().with(ActorId(2), state));
        assert_ne!(pair(2, state), pair(3, state));
        for changed in [(Vec3::new(1.0, 1.01, 1.0), 1.0, 100), (Vec3::ONE, 1.1, 100), (Vec3::ONE, 1.0, 99)] {
            assert_ne!(pair(2, state), pair(2, changed));
        }
    }
}
