//! Ownership, and calls: who gets them, in what order, and what a client may make the server do.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/forge.rs"]
mod forge;

mod broadcast;
mod kinds;
mod limits;
mod order;
mod ownership;
mod streams;

use repgraph::{Actor, Call, ClientEvent, Replicate, Schema, SchemaBuilder, ServerEvent, Vec3};
use repgraph_sim::Rig;

const FAR: Vec3 = Vec3::new(1000.0, 0.0, 0.0);

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
#[net(linger = 0)]
struct Pawn {
    #[net(position, precision = 0.01)]
    position: Vec3,
    score: u32,
    cargo: Vec<u8>,
}

#[derive(Replicate)]
#[net(owner_only)]
struct Controller;

macro_rules! calls {
    ($($name:ident($payload:ty): $($setting:meta),*;)*) => {
        $(
            #[derive(Call, Clone, Debug, PartialEq)]
            #[net($($setting),*)]
            struct $name($payload);
        )*

        fn builder() -> SchemaBuilder {
            Schema::builder().class::<Pawn>().class::<Controller>()$(.call::<$name>())*
        }
    };
}

calls! {
    Fire(u32): server;
    Aim(u32): server, unreliable;
    Upload(Vec<u8>): server;
    Hint(u32): client;
    Nudge(u32): client, unreliable;
    Explode(u32): multicast;
    Spark(u32): multicast, unreliable;
    Paint(Vec<u8>): multicast;
    Reveal(u32): multicast, after_state;
    Glimpse(u32): multicast, unreliable, after_state;
    Chat(String): message;
    Voice(Vec<u8>): message, unreliable;
    Terrain(Vec<u8>): message, stream = "terrain";
    Music(Vec<u8>): message, stream = "music";
}

fn schema() -> Schema {
    builder().build().unwrap()
}

/// Adds a client that possesses a new pawn, and settles.
fn join_with_pawn(rig: &mut Rig) -> (usize, Actor) {
    let (player, pawn) = (rig.join(), rig.server.spawn(Pawn::default()).unwrap());
    rig.server.possess(rig.connection(player), pawn).unwrap();
    rig.settle();
    rig.take_events(player);
    (player, pawn)
}

/// The calls or messages of one type that a client has run.
fn on_client<C: Call>(rig: &Rig, peer: usize) -> Vec<C> {
    let call = |event: &_| match event {
        ClientEvent::Call(_, payload) | ClientEvent::Message { payload, .. } => payload.get(),
        _ => None,
    };
    rig.peers[peer].events.iter().filter_map(call).collect()
}

/// The calls or messages of one type that the server has run for a client.
fn on_server<C: Call>(rig: &Rig, peer: usize) -> Vec<C> {
    let call = |event: &_| match event {
        ServerEvent::Call { payload, .. } | ServerEvent::Message { payload, .. } => payload.get(),
        _ => None,
    };
    rig.events.iter().filter(|event| event.connection() == rig.connection(peer)).filter_map(call).collect()
}

fn noise(len: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| random.u8(..)).collect()
}

/// Why the server says that a client's connection ended.
fn ending(rig: &Rig, peer: usize) -> Option<repgraph::DisconnectReason> {
    rig.events.iter().find_map(|event| match event {
        ServerEvent::Disconnected { connection, reason, .. } if *connection == rig.connection(peer) => {
            Some(reason.clone())
        }
        _ => None,
    })
}
