//! The classes and calls that the stories share.

use repgraph::{ActorId, Call, ClientEvent, Map, RemoveReason, Replicate, Schema, ServerConfig, Vec3};
use repgraph_sim::Rig;

#[derive(Replicate, Default)]
pub struct Lamp {
    pub glow: u8,
}

#[derive(Replicate, Default)]
#[net(dormancy = all)]
pub struct Chest {
    pub gold: u8,
    #[net(condition = owner_only)]
    pub key: u8,
    #[net(component)]
    pub lamp: Option<Lamp>,
}

#[derive(Replicate)]
pub struct Mural {
    pub pixels: Vec<u8>,
}

#[derive(Replicate)]
pub struct Beacon {
    #[net(position)]
    pub position: Vec3,
}

#[derive(Call)]
#[net(multicast)]
pub struct Flicker(pub u8);

#[derive(Call)]
#[net(server)]
pub struct Switch;

pub const ON_MAP: ActorId = ActorId(1);

pub fn schema() -> Schema {
    Schema::builder()
        .class::<Lamp>()
        .class::<Chest>()
        .class::<Mural>()
        .class::<Beacon>()
        .call::<Flicker>()
        .call::<Switch>()
        .build()
        .unwrap()
}

pub fn map_with_a_chest() -> Map {
    let mut map = Map::builder(&schema());
    map.add(ON_MAP, Chest::default()).unwrap();
    map.build().unwrap()
}

/// Its client is peer 0.
pub fn rig_with(change: impl FnOnce(&mut ServerConfig)) -> Rig {
    let mut rig = Rig::with_config(schema(), change);
    rig.join();
    rig
}

#[derive(Debug, PartialEq)]
pub enum Told {
    Spawned,
    Called,
    Removed(RemoveReason),
}

/// The spawns, calls and removals that the client was told of since this was last asked.
pub fn told(rig: &mut Rig) -> Vec<Told> {
    let story = rig.take_events(0).into_iter().filter_map(|event| match event {
        ClientEvent::Spawned(_) => Some(Told::Spawned),
        ClientEvent::Call(..) => Some(Told::Called),
        ClientEvent::Removed(_, reason, _) => Some(Told::Removed(reason)),
        _ => None,
    });
    story.collect()
}
