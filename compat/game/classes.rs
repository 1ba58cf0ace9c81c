//! The classes and their components, and the map that both sides load.

use std::collections::{BTreeMap, HashMap};

use repgraph::{ActorId, LevelId, Map, Replicate, SchemaBuilder, Vec3};

use crate::values::{Target, Values};

/// The map's actors have the ids and the serial numbers from 1 to this.
pub const MAP_ACTORS: u32 = 3;
/// The one streaming level, which players load and unload.
pub const CELLAR: LevelId = LevelId(70_000);

#[derive(Replicate, Debug)]
pub struct Body {
    /// Tells apart two actors that had one id.
    pub serial: u32,
    #[net(position, precision = 0.01)]
    pub position: Vec3,
    /// Only grows, so an `after_state` call can tell whether its state came first.
    pub stamp: u32,
}

impl Body {
    pub fn new(serial: u32) -> Self {
        Self { serial, position: Vec3::ZERO, stamp: 0 }
    }
}

#[derive(Replicate, Debug, Default)]
pub struct Guarded {
    /// In this pair and the next, the first half never changes, and the second does.
    #[net(condition = initial_only)]
    pub initial: (u32, u16),
    #[net(condition = initial_or_owner)]
    pub initial_or_owner: (u32, u16),
    #[net(condition = owner_only)]
    pub owner_only: u16,
    #[net(condition = skip_owner)]
    pub skip_owner: u16,
    #[net(condition = autonomous_only)]
    pub autonomous: u16,
    #[net(condition = simulated_only)]
    pub simulated: u16,
    #[net(condition = switch)]
    pub switched: u16,
    #[net(condition = group)]
    pub team: u16,
    #[net(condition = owner_only)]
    pub hand: Vec<u16>,
}

#[derive(Replicate, Debug)]
pub struct Shield {
    pub charge: u8,
    #[net(condition = owner_only)]
    pub code: u16,
}

#[derive(Replicate, Default)]
pub struct Goods {
    pub items: Vec<u16>,
    pub prices: BTreeMap<String, i64>,
    pub marks: HashMap<(i8, bool), Option<u32>>,
    pub blob: Vec<u8>,
    pub target: Target,
    pub friends: Vec<Target>,
}

/// Its low frequency makes an `after_state` call wait for something.
#[derive(Replicate)]
#[net(frequency = 10)]
pub struct Pawn {
    #[net(component)]
    pub body: Body,
    #[net(component)]
    pub guarded: Guarded,
    #[net(component)]
    pub shield: Option<Shield>,
}

#[derive(Replicate)]
pub struct Sampler {
    #[net(component)]
    pub body: Body,
    #[net(component)]
    pub values: Values,
}

#[derive(Replicate)]
#[net(final_state, linger = 0)]
pub struct Chest {
    #[net(component)]
    pub body: Body,
    #[net(component)]
    pub goods: Goods,
}

#[derive(Replicate)]
#[net(dormancy = all, hold = 0.1)]
pub struct Door {
    #[net(component)]
    pub body: Body,
}

pub fn declare(schema: SchemaBuilder) -> SchemaBuilder {
    schema.class::<Pawn>().class::<Sampler>().class::<Chest>().class::<Door>()
}

pub fn map() -> Map {
    let mut map = Map::builder(&crate::schema(0));
    for serial in 1..=MAP_ACTORS {
        map.add(ActorId(serial.into()), Door { body: Body::new(serial) }).expect("the id is free");
    }
    map.build().expect("the map is valid")
}
