//! What the scenes share to compare a client with the truth.

use std::f32::consts::TAU;
use std::fmt::Debug;

use repgraph::{ActorId, Client, Replicate};

/// How a client differs from what its player should see.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Mismatch {
    /// It lacks an actor.
    #[error("actor {0} is missing")]
    Missing(ActorId),
    /// It holds an actor that is gone, or not relevant.
    #[error("actor {0} should not be there")]
    Extra(ActorId),
    /// It has the right actors nearby, and the wrong number in all.
    #[error("it holds {held} actors, and should hold {expected}")]
    #[non_exhaustive]
    Count {
        /// How many the client has.
        held: usize,
        /// How many it should have.
        expected: usize,
    },
    /// It shows an actor in another state.
    #[error("actor {id} shows {shown}, and should show {expected}")]
    #[non_exhaustive]
    Wrong {
        /// The actor.
        id: ActorId,
        /// What the client has.
        shown: String,
        /// What the game has.
        expected: String,
    },
}

/// Goes through the actors that a client should hold, and then finds any others.
pub(super) struct Audit<'a> {
    client: &'a Client,
    expected: Vec<ActorId>,
}

impl<'a> Audit<'a> {
    pub(super) fn new(client: &'a Client) -> Self {
        Self { client, expected: Vec::new() }
    }

    pub(super) fn expect<C: Replicate + Debug>(
        &mut self,
        id: ActorId,
        expected: &C,
        is_same: impl FnOnce(&C, &C) -> bool,
    ) -> Result<(), Mismatch> {
        self.expected.push(id);
        match self.client.actor(id).ok_or(Mismatch::Missing(id))?.read::<C>() {
            Some(shown) if is_same(&shown, expected) => Ok(()),
            shown => Err(Mismatch::Wrong { id, shown: format!("{shown:?}"), expected: format!("{expected:?}") }),
        }
    }

    pub(super) fn expect_held(&self, id: ActorId) -> Result<(), Mismatch> {
        if self.client.contains(id) { Ok(()) } else { Err(Mismatch::Missing(id)) }
    }

    pub(super) fn expect_gone(&self, id: ActorId) -> Result<(), Mismatch> {
        if self.client.contains(id) { Err(Mismatch::Extra(id)) } else { Ok(()) }
    }

    /// Fails if the client has one of these actors, and it was not expected.
    pub(super) fn expect_no_other(mut self, mut held: impl Iterator<Item = ActorId>) -> Result<(), Mismatch> {
        self.expected.sort_unstable();
        held.find(|id| self.expected.binary_search(id).is_err()).map_or(Ok(()), |id| Err(Mismatch::Extra(id)))
    }
}

/// Positions travel to the centimetre. Far from the origin, an `f32` is coarser than that.
pub(super) fn is_same_place(a: [f32; 3], b: [f32; 3]) -> bool {
    a.iter().zip(b).all(|(a, b)| (a - b).abs() <= 0.0051 + b.abs() * f32::EPSILON)
}

/// Yaw travels to 1/256 of a turn.
pub(super) fn is_same_yaw(a: f32, b: f32) -> bool {
    let turn = (a - b).rem_euclid(TAU);
    turn.min(TAU - turn) <= TAU / 250.0
}

/// The definition of being in range.
pub(super) fn is_within(distance: f32, eye: [f32; 3], position: [f32; 3]) -> bool {
    distance_squared(eye, position) <= distance * distance
}

pub(super) fn distance_squared(a: [f32; 3], b: [f32; 3]) -> f32 {
    let (dx, dy, dz) = (b[0] - a[0], b[1] - a[1], b[2] - a[2]);
    dx * dx + dy * dy + dz * dz
}
