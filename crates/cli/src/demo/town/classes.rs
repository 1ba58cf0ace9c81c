//! The town's classes and calls. Distances are in metres.

use repgraph::{Call, Replicate, Result, Schema, Vec3};

#[derive(Replicate)]
#[net(cull_distance = 150, priority = 3)]
pub(super) struct Player {
    #[net(position, precision = 0.01)]
    pub(super) position: Vec3,
    #[net(angle, bits = 8)]
    pub(super) yaw: f32,
    #[net(condition = owner_only)]
    pub(super) arrows_shot: u16,
}

#[derive(Replicate)]
#[net(cull_distance = 110)]
pub(super) struct Villager {
    #[net(position, precision = 0.01)]
    pub(super) position: Vec3,
    #[net(angle, bits = 8)]
    pub(super) yaw: f32,
}

#[derive(Replicate)]
#[net(cull_distance = 60, priority = 2, linger = 0)]
pub(super) struct Arrow {
    #[net(position, precision = 0.05)]
    pub(super) position: Vec3,
}

/// It sleeps until its door is used.
#[derive(Replicate)]
#[net(cull_distance = 150, dormancy = all, hold = 3)]
pub(super) struct House {
    #[net(position, precision = 0.1)]
    pub(super) position: Vec3,
    pub(super) is_open: bool,
}

/// It is on the map, and is never sent.
#[derive(Replicate)]
#[net(cull_distance = 150, dormancy = initial)]
pub(super) struct Tree {
    #[net(position, precision = 0.1)]
    pub(super) position: Vec3,
}

#[derive(Replicate)]
#[net(always_relevant)]
pub(super) struct Score {
    pub(super) points: u16,
}

#[derive(Call)]
#[net(server)]
pub(super) struct Shoot;

#[derive(Call)]
#[net(multicast, unreliable)]
pub(super) struct Twang {
    pub(super) pitch: u8,
}

#[derive(Call)]
#[net(multicast)]
pub(super) struct Knock {
    pub(super) times: u8,
}

#[derive(Call)]
#[net(message)]
pub(super) struct Chat {
    #[net(max_len = 80)]
    pub(super) text: String,
}

pub(super) fn schema() -> Result<Schema> {
    let classes = Schema::builder().class::<Player>().class::<Villager>().class::<Arrow>().class::<House>();
    classes.class::<Tree>().class::<Score>().call::<Shoot>().call::<Twang>().call::<Knock>().call::<Chat>().build()
}
