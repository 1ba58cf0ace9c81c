//! Joining, starting and resetting a match, and leaving.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/forge.rs"]
mod forge;

mod endings;
mod handshake;
mod matches;
mod memory;

use repgraph::{
    Call, Client, ClientConfig, ClientEvent, ClientState, DisconnectReason, Replicate, Schema, ServerEvent,
};
use repgraph_sim::Rig;

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Pawn {
    score: u32,
    cargo: Vec<u8>,
}

#[derive(Replicate)]
#[net(always_relevant)]
struct Queue {
    items: Vec<u16>,
}

#[derive(Call, Debug, PartialEq)]
#[net(server)]
struct Fire(u32);

#[derive(Call, Debug, PartialEq)]
#[net(server, unreliable)]
struct Aim(u32);

#[derive(Call, Debug, PartialEq)]
#[net(multicast)]
struct Explode(u32);

#[derive(Call, Debug, PartialEq)]
#[net(message)]
struct Note(Vec<u8>);

fn schema() -> Schema {
    let classes = Schema::builder().class::<Pawn>().class::<Queue>();
    classes.call::<Fire>().call::<Aim>().call::<Explode>().call::<Note>().build().unwrap()
}

/// Adds a client that has yet to shake hands.
fn connect_with(rig: &mut Rig, settings: impl FnOnce(&mut ClientConfig)) -> usize {
    let mut config = rig.client_config();
    settings(&mut config);
    rig.connect(Client::new(schema(), config).unwrap())
}

/// The payloads of a client's logins that the game was asked about.
fn logins(rig: &Rig, peer: usize) -> Vec<&[u8]> {
    let events = rig.events.iter().filter(|event| event.connection() == rig.connection(peer));
    events
        .filter_map(|event| if let ServerEvent::Login { payload, .. } = event { Some(&payload[..]) } else { None })
        .collect()
}

/// Ticks until both sides are done with a connection, and returns the reason, which each must have been told once.
#[track_caller]
fn run_to_the_end(rig: &mut Rig, peer: usize) -> DisconnectReason {
    let connection = rig.connection(peer);
    let is_release = |event: &_| matches!(event, ServerEvent::Released { connection: it, .. } if *it == connection);
    rig.tick_until(|rig| rig.events.iter().any(is_release) && rig.client(peer).is_finished());
    let on_server = rig.events.iter().filter_map(|event| match event {
        ServerEvent::Disconnected { connection: it, reason, .. } if *it == connection => Some(reason),
        _ => None,
    });
    let on_client = rig.peers[peer].events.iter().filter_map(|event| match event {
        ClientEvent::Disconnected { reason, .. } => Some(reason),
        _ => None,
    });
    let ClientState::Disconnected(reason) = rig.client(peer).state() else { unreachable!("it has finished") };
    assert_eq!((on_server.collect(), on_client.collect()), (vec![reason], vec![reason]));
    reason.clone()
}
