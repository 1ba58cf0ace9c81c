//! The classes and the steps that the scenarios share.

use std::collections::BTreeMap;

use repgraph::{
    Actor, ActorId, ActorRef, Call, ClassSettings, ClientEvent, RemoveReason, Replicate, Schema, ServerEvent, Vec3,
};
use repgraph_sim::Rig;

pub const FAR: Vec3 = Vec3::new(1000.0, 0.0, 0.0);

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
#[net(linger = 0)]
pub struct Unit {
    #[net(position, precision = 0.25)]
    pub position: Vec3,
    pub x: u32,
    pub y: u32,
    #[net(condition = owner_only)]
    pub secret: u32,
    pub friend: ActorRef,
    pub friends: Vec<ActorRef>,
    pub cargo: Vec<u8>,
}

#[derive(Replicate)]
pub struct Marker;

#[derive(Call)]
#[net(multicast)]
pub struct Ping(pub u32);

#[derive(Call)]
#[net(multicast, unreliable)]
pub struct Puff(pub u32);

#[derive(Call)]
#[net(server)]
pub struct Order(pub u32);

#[derive(Call)]
#[net(message)]
pub struct Parcel(pub Vec<u8>);

pub fn schema() -> Schema {
    schema_with(|_| ())
}

pub fn schema_with(tune: impl FnOnce(&mut ClassSettings)) -> Schema {
    let classes = Schema::builder().class_with::<Unit>(tune).class::<Marker>();
    classes.call::<Ping>().call::<Puff>().call::<Order>().call::<Parcel>().build().unwrap()
}

/// A player, and a unit next to it that has settled there.
pub fn with_unit(tune: impl FnOnce(&mut ClassSettings)) -> (Rig, usize, Actor) {
    let mut rig = Rig::new(schema_with(tune));
    let (player, unit) = (rig.join(), rig.spawn_unit());
    rig.settle();
    rig.take_events(player);
    (rig, player, unit)
}

pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

/// A client's event, in short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seen {
    Spawned,
    Called(u32),
    Removed(RemoveReason),
    Resolved,
    Unresolved,
}

pub trait Scenario {
    fn spawn_unit(&mut self) -> Actor;
    fn look_from(&mut self, peer: usize, eye: Vec3);
    fn channels(&self, peer: usize) -> usize;
    /// A living unit, as a peer's client shows it.
    fn shown(&self, peer: usize, unit: Actor) -> Option<Unit>;
    /// Takes a peer's events, and leaves out the changes.
    fn seen(&mut self, peer: usize) -> Vec<Seen>;
    /// Takes the server's events, and gives the orders among them.
    fn orders(&mut self) -> Vec<u32>;
    /// A tick whose datagrams to a peer are taken off the link.
    fn tick_and_hold(&mut self, peer: usize) -> Vec<Vec<u8>>;
    /// Makes datagrams reach a peer in the next tick.
    fn release(&mut self, peer: usize, datagrams: &[Vec<u8>]);
    /// Runs some ticks, and counts the bytes that a peer is sent.
    fn bytes_in(&mut self, peer: usize, ticks: usize) -> u64;
    /// Settles, and checks that a peer shows these units and no others, as the server has them.
    fn assert_converges(&mut self, peer: usize, units: &[Actor]);
    /// Checks that a peer is sent nothing but keep-alives, and the acks of its own.
    fn assert_idle(&mut self, peer: usize);
}

impl Scenario for Rig {
    fn spawn_unit(&mut self) -> Actor {
        self.server.spawn(Unit::default()).unwrap()
    }

    fn look_from(&mut self, peer: usize, eye: Vec3) {
        self.server.move_viewer(self.connection(peer), eye, Vec3::X).unwrap();
    }

    fn channels(&self, peer: usize) -> usize {
        self.server.connection_stats(self.connection(peer)).unwrap().channels
    }

    fn shown(&self, peer: usize, unit: Actor) -> Option<Unit> {
        self.client(peer).actor(self.id(unit))?.read()
    }

    fn seen(&mut self, peer: usize) -> Vec<Seen> {
        let events = self.take_events(peer).into_iter().filter_map(|event| match event {
            ClientEvent::Spawned(_) => Some(Seen::Spawned),
            ClientEvent::Call(_, call) => call.get().map(|Ping(n)| n).or(call.get().map(|Puff(n)| n)).map(Seen::Called),
            ClientEvent::Removed(_, reason, _) => Some(Seen::Removed(reason)),
            ClientEvent::Resolved(..) => Some(Seen::Resolved),
            ClientEvent::Unresolved(..) => Some(Seen::Unresolved),
            _ => None,
        });
        events.collect()
    }

    fn orders(&mut self) -> Vec<u32> {
        let orders = self.events.drain(..).filter_map(|event| match event {
            ServerEvent::Call { payload, .. } => payload.get::<Order>(),
            _ => None,
        });
        orders.map(|order| order.0).collect()
    }

    fn tick_and_hold(&mut self, peer: usize) -> Vec<Vec<u8>> {
        self.tick_server();
        let held = self.peers[peer].down.take_in_flight();
        self.tick_clients();
        held
    }

    fn release(&mut self, peer: usize, datagrams: &[Vec<u8>]) {
        datagrams.iter().for_each(|datagram| self.peers[peer].down.inject(datagram, self.now));
    }

    fn bytes_in(&mut self, peer: usize, ticks: usize) -> u64 {
        let sent = |rig: &Rig| rig.server.connection_stats(rig.connection(peer)).unwrap().link.bytes_sent;
        let before = sent(self);
        self.run(ticks);
        sent(self) - before
    }

    #[track_caller]
    fn assert_converges(&mut self, peer: usize, units: &[Actor]) {
        self.settle();
        let on_server: BTreeMap<ActorId, Option<Unit>> =
            units.iter().map(|&unit| (self.id(unit), self.server.world().read(unit).ok())).collect();
        let on_client: BTreeMap<_, _> = self.client(peer).actors().map(|unit| (unit.id(), unit.read())).collect();
        assert_eq!(on_client.len(), on_server.len());
        on_client.iter().zip(&on_server).for_each(|(shown, expected)| assert_eq!(shown, expected));
    }

    #[track_caller]
    fn assert_idle(&mut self, peer: usize) {
        // Ten seconds hold twenty of each, and neither is longer than 16 bytes.
        let bytes = self.bytes_in(peer, 300);
        assert!(bytes <= 40 * 16, "{bytes} bytes in ten seconds");
    }
}
