//! The drift scene on a server: each client gets one of the movers as its pawn.

mod characters;
mod walkers;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use cpu_time::ThreadTime;
use repgraph::{Actor, ConnectionId, Server, ServerEvent};
use repgraph_quic::QuicServer;
use repgraph_sim::scenes::drift::{RADIUS, Scene, World};
use serde_json::Value;

use self::characters::Characters;
use self::walkers::Walkers;
use super::game::{Digest, stamp};

pub(super) struct Host {
    pub(super) server: QuicServer,
    pub(super) is_still: bool,
    pub(super) calls: u64,
    /// What the scene has taken to move its actors, which is the game's time and not the engine's.
    pub(super) scene_cpu: Duration,
    game: Box<dyn Hosted>,
    pawns: HashMap<ConnectionId, usize>,
    free_pawns: Vec<usize>,
}

/// A way to play a drift world. A pawn or an actor is named by its index in that world.
trait Hosted {
    fn world(&self) -> &World;

    fn actor(&self, index: usize) -> Actor;

    fn seat(&mut self, server: &mut Server, pawn: usize, connection: ConnectionId) -> Result<()>;

    fn unseat(&mut self, _pawn: usize) {}

    /// Takes a call, or the end of a connection.
    fn answer(&mut self, server: &mut Server, event: ServerEvent) -> Result<()>;

    fn step(&mut self);

    /// Writes that step, in the tick that began at this stamp.
    fn write(&mut self, server: &mut Server, began: u32) -> Result<()>;

    /// Adds an actor as the client of `pawn` should hold it.
    fn add_to_digest(&self, digest: Digest, server: &Server, index: usize, pawn: usize) -> Result<Digest>;
}

impl Host {
    pub(super) fn new(mut server: QuicServer, scene: Scene, seed: u64, is_game: bool) -> Result<Self> {
        let game: Box<dyn Hosted> = if is_game {
            Box::new(Characters::new(&mut server, scene, seed)?)
        } else {
            Box::new(Walkers::new(&mut server, scene, seed)?)
        };
        let free_pawns = (0..scene.movers).rev().collect();
        Ok(Self {
            server,
            is_still: false,
            calls: 0,
            scene_cpu: Duration::ZERO,
            game,
            pawns: HashMap::new(),
            free_pawns,
        })
    }

    pub(super) fn players(&self) -> usize {
        self.pawns.len()
    }

    pub(super) fn tick(&mut self) -> Result<()> {
        let began = stamp();
        self.server.receive();
        while let Some(event) = self.server.poll_event() {
            self.handle(event)?;
        }
        if !self.is_still {
            let start = ThreadTime::now();
            self.game.step();
            self.scene_cpu += start.elapsed();
            self.game.write(&mut self.server, began)?;
        }
        self.server.tick();
        Ok(())
    }

    /// What each player's client should hold, by the scene's own rule and with no help from the graph.
    pub(super) fn expected_replicas(&self) -> Result<Value> {
        let (world, mut digests) = (self.game.world(), serde_json::Map::new());
        // Testing only a strip of the world keeps this well inside the clients' timeout on the largest scenes.
        let x_of = |index: usize| world.actors[index].position[0];
        let mut by_x: Vec<_> = (0..world.actors.len()).collect();
        by_x.sort_unstable_by(|&a, &b| x_of(a).total_cmp(&x_of(b)));
        for &pawn in self.pawns.values() {
            let edge = |offset: f32| by_x.partition_point(|&index| x_of(index) < x_of(pawn) + offset);
            let strip = &by_x[edge(-RADIUS - 1.0)..edge(RADIUS + 1.0)];
            let mut digest = Digest::default();
            for &index in strip.iter().filter(|&&index| world.is_relevant(pawn, index)) {
                digest = self.game.add_to_digest(digest, &self.server, index, pawn)?;
            }
            digests.insert(self.server.id(self.game.actor(pawn))?.to_string(), digest.to_string().into());
        }
        Ok(digests.into())
    }

    fn handle(&mut self, event: ServerEvent) -> Result<()> {
        match event {
            ServerEvent::Login { connection, .. } => self.admit(connection),
            // A call that was still on its way must not change a world that is being compared.
            ServerEvent::Call { .. } if !self.is_still => {
                self.calls += 1;
                self.game.answer(&mut self.server, event)
            }
            ServerEvent::Disconnected { connection, .. } => {
                if let Some(pawn) = self.pawns.remove(&connection) {
                    self.game.unseat(pawn);
                    self.free_pawns.push(pawn);
                }
                self.game.answer(&mut self.server, event)
            }
            _ => Ok(()),
        }
    }

    fn admit(&mut self, connection: ConnectionId) -> Result<()> {
        let Some(pawn) = self.free_pawns.pop() else {
            let reason = format!("all {} pawns are taken (serve with more --connections)", self.pawns.len());
            return Ok(self.server.refuse(connection, reason)?);
        };
        self.server.accept(connection)?;
        self.game.seat(&mut self.server, pawn, connection)?;
        self.pawns.insert(connection, pawn);
        Ok(())
    }
}
