//! A small game, and a bystander who must never notice what another client does.

use repgraph::internals::Forgery;
use repgraph::{
    Actor, Call, Client, ClientConfig, ClientEvent, ClientState, DisconnectReason, Replicate, Result, Schema,
    ServerConfig, ServerEvent, StreamSettings, Vec3, Viewer,
};
use repgraph_sim::Rig;

pub const MIB: usize = 1 << 20;

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
#[net(linger = 0)]
pub struct Barrel {
    #[net(position, precision = 0.01)]
    pub position: Vec3,
    pub items: Vec<u16>,
}

#[derive(Call)]
#[net(message)]
pub struct Count(pub u32);

#[derive(Call)]
#[net(message, unreliable)]
pub struct Ping;

#[derive(Call)]
#[net(message)]
pub struct Letter(pub Vec<u8>);

#[derive(Call)]
#[net(message, stream = "files")]
pub struct File(pub Vec<u8>);

#[derive(Call)]
#[net(message, unreliable)]
pub struct Voice(pub u32, pub Vec<u8>);

#[derive(Call)]
#[net(multicast)]
pub struct Blast(pub Vec<u8>);

pub fn schema() -> Schema {
    let builder = Schema::builder().class::<Barrel>().call::<Count>().call::<Ping>().call::<Letter>().call::<File>();
    let builder = builder.call::<Blast>().call::<Voice>();
    builder.stream("files", StreamSettings::default().with_max_queue(5000)).build().unwrap()
}

pub const BYSTANDER: usize = 0;
pub const SUSPECT: usize = 1;

/// Both clients are in, and hold a barrel.
pub fn two_clients(change: impl FnOnce(&mut ServerConfig)) -> (Rig, Actor) {
    let mut rig = Rig::with_config(schema(), change);
    // Before any tick, so that the counters of both start at the first.
    for peer in [BYSTANDER, SUSPECT] {
        rig.connect(Client::new(schema(), rig.client_config()).unwrap());
        rig.server.set_viewers(rig.connection(peer), &[Viewer::at([0.0; 3])]).unwrap();
    }
    let barrel = rig.server.spawn(Barrel::default()).unwrap();
    rig.settle();
    (rig, barrel)
}

/// Adds a client with changed settings, and ticks until it is in or has ended.
pub fn join_with(rig: &mut Rig, change: impl FnOnce(&mut ClientConfig)) -> usize {
    let mut config = rig.client_config();
    change(&mut config);
    let peer = rig.connect(Client::new(schema(), config).unwrap());
    rig.server.set_viewers(rig.connection(peer), &[Viewer::at([0.0; 3])]).unwrap();
    rig.tick_until(|rig| *rig.client(peer).state() != ClientState::Connecting);
    peer
}

/// Gives the server a datagram in the suspect's name. Its real client stops, since it never sent that.
pub fn forge(rig: &mut Rig, ahead: u64, fill: impl FnOnce(Forgery) -> Forgery) -> Result<()> {
    rig.peers[SUSPECT].is_stalled = true;
    let datagram = fill(Forgery::to_server(rig.client(SUSPECT), ahead)).seal();
    rig.server.handle_datagram(rig.connection(SUSPECT), &datagram, rig.time())
}

/// Why the server says that a connection ended, if it did.
pub fn ending(rig: &Rig, peer: usize) -> Option<DisconnectReason> {
    rig.events.iter().find_map(|event| match event {
        ServerEvent::Disconnected { connection, reason, .. } if *connection == rig.connection(peer) => {
            Some(reason.clone())
        }
        _ => None,
    })
}

/// Both sides learn that the connection ended at this limit.
#[track_caller]
pub fn assert_ends_at(rig: &mut Rig, peer: usize, limit: &str) {
    rig.peers[peer].is_stalled = false;
    rig.tick_until(|rig| {
        ending(rig, peer).is_some() && matches!(rig.client(peer).state(), ClientState::Disconnected(_))
    });
    let reason = DisconnectReason::Limit(limit.into());
    assert_eq!(ending(rig, peer), Some(reason.clone()));
    assert_eq!(*rig.client(peer).state(), ClientState::Disconnected(reason));
}

pub fn counts_on_server(rig: &mut Rig) -> Vec<u32> {
    let count = |event| if let ServerEvent::Message { payload, .. } = event { payload.get::<Count>() } else { None };
    rig.events.drain(..).filter_map(count).map(|count| count.0).collect()
}

pub fn counts_on_client(events: Vec<ClientEvent>) -> Vec<u32> {
    let count = |event| if let ClientEvent::Message { payload, .. } = event { payload.get::<Count>() } else { None };
    events.into_iter().filter_map(count).map(|count| count.0).collect()
}

/// A write and a message each way reach their ends in the very next tick.
#[track_caller]
pub fn assert_bystander_is_served(rig: &mut Rig, barrel: Actor) {
    rig.server.update(barrel, Barrel::ITEMS, |items| items.push(7)).unwrap();
    rig.server.send(rig.connection(BYSTANDER), Count(71)).unwrap();
    rig.peers[BYSTANDER].client.send(Count(72)).unwrap();
    rig.tick();
    assert_eq!(rig.client(BYSTANDER).get(rig.id(barrel), Barrel::ITEMS), rig.server.get(barrel, Barrel::ITEMS).ok());
    assert_eq!(counts_on_client(rig.take_events(BYSTANDER)).last(), Some(&71));
    assert!(counts_on_server(rig).contains(&72));
}
