//! What a player would notice: freezes, calls that come too soon or never, and a view that is lost.

mod calls;
#[path = "../common/mod.rs"]
#[allow(dead_code)]
mod common;
mod declaring;
mod far_worlds;
mod pacing;
mod pawns;
mod sight;
mod terms;

use std::time::Duration;

use repgraph::{Actor, ActorRef, Call, ClientEvent, Replicate, Schema, ServerEvent, Vec3};
use repgraph_sim::{LinkConfig, Rig};

#[derive(Replicate, Default)]
#[net(linger = 0)]
struct Pawn {
    #[net(position, precision = 0.01)]
    position: Vec3,
}

#[derive(Replicate)]
#[net(dormancy = all)]
struct Wall {
    #[net(position, precision = 0.01)]
    position: Vec3,
}

#[derive(Replicate, Default)]
#[net(linger = 0, ignore_ownership)]
struct Car {
    #[net(position, precision = 0.01)]
    position: Vec3,
}

#[derive(Replicate, Default)]
#[net(grace = 0.5)]
struct Enemy {
    #[net(position, precision = 0.01)]
    position: Vec3,
}

#[derive(Replicate, Debug, PartialEq)]
#[net(always_relevant)]
struct Soldier {
    #[net(condition = group)]
    health: u8,
    #[net(condition = group)]
    orders: u8,
}

#[derive(Call)]
#[net(message, unreliable)]
struct Ping(u32);

#[derive(Call)]
#[net(multicast)]
struct Hit(Vec<ActorRef>);

#[derive(Call)]
#[net(multicast, unreliable)]
struct Glance(ActorRef);

#[derive(Call)]
#[net(message)]
struct Note(ActorRef, Vec<u8>);

#[derive(Call)]
#[net(server)]
struct Aim(Option<Vec3>);

#[derive(Call)]
#[net(message, allow_infinite)]
struct Reach(f64);

fn schema() -> Schema {
    let classes = Schema::builder().class::<Pawn>().class::<Wall>().class::<Car>().class::<Enemy>().class::<Soldier>();
    classes.call::<Hit>().call::<Glance>().call::<Note>().call::<Aim>().call::<Reach>().call::<Ping>().build().unwrap()
}

fn join_with_pawn(rig: &mut Rig) -> (usize, Actor) {
    let (player, pawn) = (rig.join_as(Default::default()), rig.server.spawn(Pawn::default()).unwrap());
    rig.server.possess(rig.connection(player), pawn).unwrap();
    rig.settle();
    (player, pawn)
}

fn pings(events: Vec<ClientEvent>) -> Vec<u32> {
    let ping = |event| match event {
        ClientEvent::Message { payload, .. } => payload.get::<Ping>().map(|ping| ping.0),
        _ => None,
    };
    events.into_iter().filter_map(ping).collect()
}
