//! The class and the steps that the stories share.

use repgraph::{
    Actor, ActorId, Call, ClassSettings, ClientEvent, Map, Presence, RemoveReason, Replicate, Schema, Vec3,
};
use repgraph_sim::Rig;

pub const NEAR: Vec3 = Vec3::ZERO;
pub const FAR: Vec3 = Vec3::new(1000.0, 0.0, 0.0);

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
#[net(dormancy = all, linger = 0, ignore_ownership)]
pub struct Chest {
    #[net(position, precision = 0.25)]
    pub position: Vec3,
    pub gold: u32,
    pub items: Vec<u32>,
}

#[derive(Call)]
#[net(multicast)]
pub struct Creak(pub u32);

#[derive(Call)]
#[net(client)]
pub struct Hint(pub u32);

#[derive(Call)]
#[net(server)]
pub struct Unlock(pub u32);

pub fn schema(tune: impl FnOnce(&mut ClassSettings)) -> Schema {
    Schema::builder().class_with::<Chest>(tune).call::<Creak>().call::<Hint>().call::<Unlock>().build().unwrap()
}

pub fn chest_at(position: Vec3) -> Chest {
    Chest { position, gold: 0, items: vec![1, 2, 3] }
}

/// A map with a chest at each place. Their ids count from 1.
pub fn map_of(schema: &Schema, places: &[Vec3]) -> Map {
    let mut map = Map::builder(schema);
    for (&place, id) in places.iter().zip(1..) {
        map.add(ActorId(id), chest_at(place)).unwrap();
    }
    map.build().unwrap()
}

/// A player, and a spawned chest next to it that has settled there.
pub fn with_chest(tune: impl FnOnce(&mut ClassSettings)) -> (Rig, usize, Actor) {
    let mut rig = Rig::new(schema(tune));
    let (player, chest) = (rig.join(), rig.server.spawn(chest_at(NEAR)).unwrap());
    rig.settle();
    rig.take_events(player);
    (rig, player, chest)
}

/// A server whose map has a chest at each place, and the first of them.
pub fn with_map(places: &[Vec3], tune: impl FnOnce(&mut ClassSettings)) -> (Rig, Actor) {
    let schema = schema(tune);
    let rig = Rig::with_config(schema.clone(), |config| config.map = Some(map_of(&schema, places)));
    let first = rig.server.world().find(ActorId(1)).unwrap();
    (rig, first)
}

/// A client's event, in short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seen {
    Spawned,
    Changed,
    Called(u32),
    Removed(RemoveReason),
}

impl Seen {
    pub fn of(event: &ClientEvent) -> Option<Self> {
        match event {
            ClientEvent::Spawned(_) => Some(Self::Spawned),
            ClientEvent::Changed(..) => Some(Self::Changed),
            ClientEvent::Call(_, call) => {
                call.get().map(|Creak(number)| number).or(call.get().map(|Hint(number)| number)).map(Self::Called)
            }
            ClientEvent::Removed(_, reason, _) => Some(Self::Removed(*reason)),
            _ => None,
        }
    }
}

pub trait Story {
    /// Moves a peer's viewer, and settles.
    fn walk(&mut self, peer: usize, to: Vec3);
    fn presence(&self, peer: usize, actor: Actor) -> Presence;
    fn channels(&self, peer: usize) -> usize;
    /// A living chest, as a peer's client shows it.
    fn shown(&self, peer: usize, chest: Actor) -> Option<Chest>;
    fn gold(&self, peer: usize, chest: Actor) -> Option<u32>;
    fn sleeps(&self, peer: usize, actor: Actor) -> bool;
    /// Takes a peer's events.
    fn seen(&mut self, peer: usize) -> Vec<Seen>;
    /// Runs some ticks, and counts the bytes that a peer is sent.
    fn bytes_in(&mut self, peer: usize, ticks: usize) -> u64;
}

impl Story for Rig {
    fn walk(&mut self, peer: usize, to: Vec3) {
        self.server.move_viewer(self.connection(peer), to, Vec3::X).unwrap();
        self.settle();
    }

    fn presence(&self, peer: usize, actor: Actor) -> Presence {
        self.server.explain(self.connection(peer), actor).unwrap().presence
    }

    fn channels(&self, peer: usize) -> usize {
        self.server.connection_stats(self.connection(peer)).unwrap().channels
    }

    fn shown(&self, peer: usize, chest: Actor) -> Option<Chest> {
        self.client(peer).actor(self.id(chest))?.read()
    }

    fn gold(&self, peer: usize, chest: Actor) -> Option<u32> {
        self.client(peer).get(self.id(chest), Chest::GOLD)
    }

    fn sleeps(&self, peer: usize, actor: Actor) -> bool {
        self.client(peer).actor(self.id(actor)).expect("an actor that the client holds").is_dormant()
    }

    fn seen(&mut self, peer: usize) -> Vec<Seen> {
        self.take_events(peer).iter().filter_map(Seen::of).collect()
    }

    fn bytes_in(&mut self, peer: usize, ticks: usize) -> u64 {
        let sent = |rig: &Rig| rig.server.connection_stats(rig.connection(peer)).unwrap().link.bytes_sent;
        let before = sent(self);
        self.run(ticks);
        sent(self) - before
    }
}
