//! Where a game's movers are in each step.

use crate::scenes::drift::{self, World};

use crate::portable::heading;

/// In metres a second.
const WALKING_SPEED: f32 = 6.0;
/// How far a walker looks up or down, in radians.
const NOD: f32 = 0.5;

/// How a mover stands and moves. Z is up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pose {
    /// In metres.
    pub position: [f32; 3],
    /// In metres a second.
    pub velocity: [f32; 3],
    /// In radians.
    pub yaw: f32,
    /// In radians.
    pub pitch: f32,
}

impl Pose {
    /// The pose of a drift world's mover, whose velocity and pitch follow from its yaw.
    pub fn walking(actor: &drift::Actor) -> Self {
        let [cos, sin] = heading(actor.yaw);
        let velocity = [cos * WALKING_SPEED, sin * WALKING_SPEED, 0.0];
        Self { position: actor.position, velocity, yaw: actor.yaw, pitch: sin * NOD }
    }
}

/// A mover in one step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    /// Where it is.
    pub pose: Pose,
    /// Which of the actors that take turns as this mover it is. Each has an id of its own.
    pub life: u64,
    /// Whether it jumped here from the step before.
    pub is_teleport: bool,
}

/// What moves a game's movers.
pub trait Movement: Send + Sync {
    /// Where a mover is after so many steps, which `world` has taken too. `None` while it is out of the game.
    fn place(&self, world: &World, mover: usize, step: u64) -> Option<Placement>;

    /// The same for any step, if the movement is recorded.
    fn recall(&self, _mover: usize, _step: u64) -> Option<Placement> {
        None
    }
}

/// The drift world's own walk.
#[derive(Clone, Copy, Debug)]
pub struct Walk;

impl Movement for Walk {
    fn place(&self, world: &World, mover: usize, _step: u64) -> Option<Placement> {
        Some(Placement { pose: Pose::walking(&world.actors[mover]), life: 0, is_teleport: false })
    }
}
