//! Schemas as data, and clients of other builds.

#[path = "../common/mod.rs"]
mod common;

#[path = "../common/forge.rs"]
mod forge;

mod builds;
mod dynamic;
mod manifest;
mod mismatch;
mod patching;

use repgraph::{Client, ClientState, Schema, Viewer};
use repgraph_sim::Rig;

/// Connects a client of any schema that looks from the origin, and ticks until it is in or out.
fn connect(rig: &mut Rig, schema: Schema) -> usize {
    let mut config = rig.client_config();
    config.map = None;
    connect_client(rig, Client::new(schema, config).unwrap())
}

fn connect_client(rig: &mut Rig, client: Client) -> usize {
    let player = rig.connect(client);
    rig.server.set_viewers(rig.connection(player), &[Viewer::at([0.0; 3])]).unwrap();
    rig.tick_until(|rig| *rig.client(player).state() != ClientState::Connecting);
    player
}
