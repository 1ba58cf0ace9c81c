//! A small but whole shooter: players log in, walk, shoot, throw grenades, pick up items, chat, die and respawn.
//!
//! Both sides keep their own entities in hecs, and neither knows how datagrams travel. On each frame, [`TICK`] apart:
//!
//! 1. give the `Server` or `Client` the datagrams that came;
//! 2. pass each of its events to [`GameServer::handle`] or [`GameClient::handle`];
//! 3. call [`GameServer::step`] and then `Server::tick`, or [`GameClient::step`];
//! 4. send its datagrams.

mod bot;
mod client;
pub mod protocol;
mod rules;
mod server;

pub use bot::Bot;
pub use client::{ClientTally, Controls, GameClient};
pub use rules::{HALF_WIDTH, Position, RIFLE_RANGE, TICK};
pub use server::{GameServer, ServerTally, Surprises};

/// Starts recording a match to a file.
#[cfg(not(target_family = "wasm"))]
pub fn record(server: &mut repgraph::Server, path: &std::path::Path) -> anyhow::Result<repgraph_journal::Recorder> {
    let file =
        std::fs::File::create(path).map_err(|error| anyhow::anyhow!("cannot write {}: {error}", path.display()))?;
    Ok(repgraph_journal::Recorder::start(server, file)?)
}
