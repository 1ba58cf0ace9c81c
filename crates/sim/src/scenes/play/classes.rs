//! The classes that a game's movers can have, and how each is written.

use std::f32::consts::TAU;
use std::fmt::Debug;

use repgraph::{Actor, Call, Property, Replicate, Result, Server};

use super::Pose;
use crate::scenes::check::{is_same_place, is_same_yaw};
use crate::scenes::drift::RADIUS;

/// How far an animation goes on in a step, of the 256 in its cycle.
const PHASE_STEP: u8 = 9;
const STANCES: usize = 3;

/// The class of a [`Play`](super::Play)'s movers. A value of it is also the game's own copy of a mover.
pub trait Mover: Replicate + Copy + Debug + Send + Sync {
    /// The property that a client samples to draw it.
    const POSITION_PROPERTY: Property<Self, [f32; 3]>;
    /// The property that a hit changes.
    const HEALTH_PROPERTY: Property<Self, u8>;
    /// Where the number of its player's last [`Input`] goes. A class with none is watched, and not possessed.
    const INPUT_PROPERTY: Option<Property<Self, u16>>;

    /// The mover with this index, as it enters the game.
    fn new(index: usize, pose: Pose, health: u8) -> Self;

    /// Plays a step that ends in this pose.
    fn step(&mut self, pose: Pose, health: u8);

    /// Writes what a step changes, apart from health.
    fn write<'a>(server: &mut Server, movers: impl Iterator<Item = (Actor, &'a Self)> + Clone) -> Result<()>;

    /// Whether a client that shows this is right, given the number of the last input that it may know of.
    fn is_shown_as(&self, shown: &Self, last_input: u16) -> bool;
}

/// A mover with what a shooter sends of its players.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(cull_distance = RADIUS, linger = 0, routing = moving)]
pub struct Character {
    /// In metres.
    #[net(position, precision = 0.01)]
    pub position: [f32; 3],
    /// In radians.
    #[net(angle, bits = 8)]
    pub yaw: f32,
    /// Starts at 100.
    pub health: u8,
    /// In metres a second.
    #[net(precision = 0.01)]
    pub velocity: [f32; 3],
    /// In radians.
    #[net(angle, bits = 12)]
    pub pitch: f32,
    /// How far its animation is through a cycle.
    pub phase: u8,
    /// Never changes.
    pub stance: u8,
    /// The number of the last [`Input`] that the server took, which a predicting client would replay from.
    #[net(condition = owner_only)]
    pub last_input: u16,
}

/// What a player sends in every tick.
#[derive(Call, Clone, Copy, Debug)]
#[net(server, unreliable)]
pub struct Input {
    /// Counts up, and wraps.
    pub number: u16,
    /// A bit for each button that is down.
    pub buttons: u8,
}

impl Input {
    /// The input of a player who changes buttons every eight ticks.
    pub fn numbered(number: u16) -> Self {
        Self { number, buttons: (number / 8) as u8 }
    }
}

impl Mover for Character {
    const POSITION_PROPERTY: Property<Self, [f32; 3]> = Self::POSITION;
    const HEALTH_PROPERTY: Property<Self, u8> = Self::HEALTH;
    const INPUT_PROPERTY: Option<Property<Self, u16>> = Some(Self::LAST_INPUT);

    fn new(index: usize, Pose { position, velocity, yaw, pitch }: Pose, health: u8) -> Self {
        let (phase, stance) = (index as u8, (index % STANCES) as u8);
        Self { position, yaw, health, velocity, pitch, phase, stance, last_input: 0 }
    }

    fn step(&mut self, Pose { position, velocity, yaw, pitch }: Pose, health: u8) {
        *self = Self { position, yaw, health, velocity, pitch, phase: self.phase.wrapping_add(PHASE_STEP), ..*self };
    }

    fn write<'a>(server: &mut Server, movers: impl Iterator<Item = (Actor, &'a Self)> + Clone) -> Result<()> {
        server.set_positions(movers.clone().map(|(actor, it)| (actor, it.position)))?;
        server.set_many(Self::YAW, movers.clone().map(|(actor, it)| (actor, it.yaw)))?;
        server.set_many(Self::VELOCITY, movers.clone().map(|(actor, it)| (actor, it.velocity)))?;
        server.set_many(Self::PITCH, movers.clone().map(|(actor, it)| (actor, it.pitch)))?;
        server.set_many(Self::PHASE, movers.map(|(actor, it)| (actor, it.phase)))
    }

    fn is_shown_as(&self, shown: &Self, last_input: u16) -> bool {
        is_same_place(shown.position, self.position)
            && is_same_place(shown.velocity, self.velocity)
            && is_same_yaw(shown.yaw, self.yaw)
            && is_same_pitch(shown.pitch, self.pitch)
            && (shown.health, shown.phase, shown.stance) == (self.health, self.phase, self.stance)
            && shown.last_input == last_input
    }
}

/// A mover with only what a recording has of it, and health.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(cull_distance = RADIUS, linger = 0, routing = moving)]
pub struct Figure {
    /// In metres.
    #[net(position, precision = 0.01)]
    pub position: [f32; 3],
    /// In radians.
    #[net(angle, bits = 8)]
    pub yaw: f32,
    /// In radians.
    #[net(angle, bits = 8)]
    pub pitch: f32,
    /// Starts at 100.
    pub health: u8,
}

impl Mover for Figure {
    const POSITION_PROPERTY: Property<Self, [f32; 3]> = Self::POSITION;
    const HEALTH_PROPERTY: Property<Self, u8> = Self::HEALTH;
    const INPUT_PROPERTY: Option<Property<Self, u16>> = None;

    fn new(_index: usize, Pose { position, yaw, pitch, .. }: Pose, health: u8) -> Self {
        Self { position, yaw, pitch, health }
    }

    fn step(&mut self, Pose { position, yaw, pitch, .. }: Pose, health: u8) {
        *self = Self { position, yaw, pitch, health };
    }

    fn write<'a>(server: &mut Server, movers: impl Iterator<Item = (Actor, &'a Self)> + Clone) -> Result<()> {
        server.set_positions(movers.clone().map(|(actor, it)| (actor, it.position)))?;
        server.set_many(Self::YAW, movers.clone().map(|(actor, it)| (actor, it.yaw)))?;
        server.set_many(Self::PITCH, movers.map(|(actor, it)| (actor, it.pitch)))
    }

    fn is_shown_as(&self, shown: &Self, _last_input: u16) -> bool {
        is_same_place(shown.position, self.position)
            && is_same_yaw(shown.yaw, self.yaw)
            && is_same_yaw(shown.pitch, self.pitch)
            && shown.health == self.health
    }
}

/// A character's pitch travels to 1/4096 of a turn.
fn is_same_pitch(a: f32, b: f32) -> bool {
    let turn = (a - b).rem_euclid(TAU);
    turn.min(TAU - turn) <= TAU / 8000.0
}
