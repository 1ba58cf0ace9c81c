//! The classes of a battle royale. Nothing lingers, so that who should hold what follows from the world alone.

use repgraph::{Replicate, Result, Schema};

pub(super) const PAWN_RANGE: f32 = 400.0;
pub(super) const BUILDING_RANGE: f32 = 300.0;
pub(super) const LOOT_RANGE: f32 = 30.0;
pub(super) const VEHICLE_RANGE: f32 = 500.0;
pub(super) const PROJECTILE_RANGE: f32 = 150.0;
pub(super) const SUPPLY_DROP_RANGE: f32 = 2_000.0;

/// A player's body. Team-mates see it at any distance.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(cull_distance = PAWN_RANGE, priority = 2, linger = 0, routing = moving)]
pub struct Pawn {
    /// In metres: from its vehicle, if it rides one.
    #[net(position, precision = 0.01)]
    pub position: [f32; 3],
    /// In radians.
    #[net(angle, bits = 8)]
    pub yaw: f32,
    /// Its team's number.
    pub team: u8,
    /// Starts at 100.
    pub health: u8,
    /// Only its player sees this.
    #[net(condition = owner_only)]
    pub ammo: u16,
}

/// What only its player may know.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(owner_only, priority = 3, linger = 0)]
pub struct Controller {
    /// How many items the player has taken.
    pub items: u16,
}

/// It is attached to a pawn.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(cull_distance = PAWN_RANGE, linger = 0)]
pub struct Weapon {
    /// Counts up and wraps, so that clients can show each flash.
    pub shots: u8,
}

/// A player's row on the scoreboard.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(always_relevant)]
pub struct Score {
    /// How often the player has hit a building or a pawn.
    pub hits: u16,
}

/// A wall, a floor or a door, on the map.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(cull_distance = BUILDING_RANGE, linger = 0, dormancy = initial)]
pub struct Building {
    /// In metres.
    #[net(position, precision = 0.01)]
    pub position: [f32; 3],
    /// At zero it is destroyed.
    pub health: u8,
    /// Players open and shut it.
    pub is_open: bool,
}

/// An item on the ground: on the map, or dropped by a player.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(cull_distance = LOOT_RANGE, linger = 0, dormancy = initial)]
pub struct Loot {
    /// In metres.
    #[net(position, precision = 0.01)]
    pub position: [f32; 3],
    /// Which item it is.
    pub kind: u8,
}

/// It sleeps unless somebody drives it.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(cull_distance = VEHICLE_RANGE, linger = 0, dormancy = all)]
pub struct Vehicle {
    /// In metres.
    #[net(position, precision = 0.01)]
    pub position: [f32; 3],
    /// In radians.
    #[net(angle, bits = 8)]
    pub yaw: f32,
}

/// It flies for a second. Whoever fired it sees it at any distance.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(cull_distance = PROJECTILE_RANGE, linger = 0, routing = moving)]
pub struct Projectile {
    /// In metres.
    #[net(position, precision = 0.01)]
    pub position: [f32; 3],
}

/// It sinks from the sky.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(cull_distance = SUPPLY_DROP_RANGE, linger = 0, routing = moving)]
pub struct SupplyDrop {
    /// In metres.
    #[net(position, precision = 0.01)]
    pub position: [f32; 3],
}

/// The circle that closes in.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(always_relevant)]
pub struct Storm {
    /// In metres.
    pub centre: [f32; 3],
    /// In metres.
    pub radius: f32,
}

pub(super) fn schema() -> Result<Schema> {
    Schema::builder()
        .class::<Pawn>()
        .class::<Controller>()
        .class::<Weapon>()
        .class::<Score>()
        .class::<Building>()
        .class::<Loot>()
        .class::<Vehicle>()
        .class::<Projectile>()
        .class::<SupplyDrop>()
        .class::<Storm>()
        .build()
}
