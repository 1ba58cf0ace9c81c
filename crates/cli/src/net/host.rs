//! The drift scene as a game: each client gets one of the movers, which walks where that client says.

use std::collections::HashMap;

use anyhow::Result;
use repgraph::{Actor, ConnectionId, Server, ServerEvent, Vec3};
use repgraph_quic::QuicServer;
use repgraph_sim::scenes::drift::{self, RADIUS, Scene, World};
use serde_json::Value;

use super::game::{Digest, Prop, Walk, Walker, stamp};

/// How long a pawn walks on after its last call, which bridges a few lost ones.
const WALK_TICKS: u8 = 10;

pub(super) struct Host {
    pub(super) server: QuicServer,
    pub(super) is_still: bool,
    pub(super) calls: u64,
    world: World,
    actors: Vec<Actor>,
    /// Indexed like the movers.
    players: Vec<Option<Player>>,
    pawns: HashMap<ConnectionId, usize>,
    free_pawns: Vec<usize>,
}

struct Player {
    connection: ConnectionId,
    steps_left: u8,
    stood_at: drift::Actor,
}

impl Host {
    pub(super) fn new(mut server: QuicServer, scene: Scene, seed: u64) -> Result<Self> {
        let world = World::new(scene, seed);
        let mut actors = Vec::with_capacity(scene.actors);
        for (index, &drift::Actor { position, yaw, health }) in world.actors.iter().enumerate() {
            let position = position.into();
            let actor = if index < scene.movers {
                server.spawn(Walker { position, yaw, health, written_at: 0 })?
            } else {
                server.spawn(Prop { position, yaw, health })?
            };
            server.set_user_data(actor, index as u64)?;
            actors.push(actor);
        }
        let (players, free_pawns) = ((0..scene.movers).map(|_| None).collect(), (0..scene.movers).rev().collect());
        Ok(Self { server, is_still: false, calls: 0, world, actors, players, pawns: HashMap::new(), free_pawns })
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
            self.step_world();
            self.write_world(began)?;
        }
        self.server.tick();
        Ok(())
    }

    /// What each player's client should hold, by the scene's own rule and with no help from the graph.
    pub(super) fn expected_replicas(&self) -> Result<Value> {
        let mut digests = serde_json::Map::new();
        // Testing only a strip of the world keeps this well inside the clients' timeout on the largest scenes.
        let x_of = |index: usize| self.world.actors[index].position[0];
        let mut by_x: Vec<_> = (0..self.actors.len()).collect();
        by_x.sort_unstable_by(|&a, &b| x_of(a).total_cmp(&x_of(b)));
        for &pawn in self.pawns.values() {
            let edge = |offset: f32| by_x.partition_point(|&index| x_of(index) < x_of(pawn) + offset);
            let strip = &by_x[edge(-RADIUS - 1.0)..edge(RADIUS + 1.0)];
            let mut digest = Digest::default();
            for &index in strip.iter().filter(|&&index| self.world.is_relevant(pawn, index)) {
                digest = digest.with(self.server.id(self.actors[index])?, self.state_of(index)?);
            }
            digests.insert(self.server.id(self.actors[pawn])?.to_string(), digest.to_string().into());
        }
        Ok(digests.into())
    }

    fn state_of(&self, index: usize) -> Result<(Vec3, f32, u8)> {
        let (server, actor) = (&self.server, self.actors[index]);
        Ok(if index < self.players.len() {
            (server.get(actor, Walker::POSITION)?, server.get(actor, Walker::YAW)?, server.get(actor, Walker::HEALTH)?)
        } else {
            (server.get(actor, Prop::POSITION)?, server.get(actor, Prop::YAW)?, server.get(actor, Prop::HEALTH)?)
        })
    }

    fn handle(&mut self, event: ServerEvent) -> Result<()> {
        match event {
            ServerEvent::Login { connection, .. } => self.admit(connection)?,
            ServerEvent::Call { user_data, payload, .. } => {
                let pawn = user_data as usize;
                if let (Some(Walk { yaw }), Some(player)) = (payload.get(), &mut self.players[pawn]) {
                    (self.world.actors[pawn].yaw, player.steps_left) = (yaw, WALK_TICKS);
                    self.calls += 1;
                }
            }
            ServerEvent::Disconnected { connection, .. } => {
                if let Some(pawn) = self.pawns.remove(&connection) {
                    self.players[pawn] = None;
                    self.free_pawns.push(pawn);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn admit(&mut self, connection: ConnectionId) -> Result<()> {
        let Some(pawn) = self.free_pawns.pop() else {
            let reason = format!("all {} pawns are taken (serve with more --connections)", self.players.len());
            return Ok(self.server.refuse(connection, reason)?);
        };
        let stood_at = self.world.actors[pawn];
        self.server.accept(connection)?;
        self.server.possess(connection, self.actors[pawn])?;
        look_from(&mut self.server, connection, &stood_at)?;
        self.players[pawn] = Some(Player { connection, steps_left: 0, stood_at });
        self.pawns.insert(connection, pawn);
        Ok(())
    }

    /// The scene moves every mover, so a pawn that was not told to walk is put back.
    fn step_world(&mut self) {
        self.world.step();
        for (player, actor) in self.players.iter_mut().zip(&mut self.world.actors) {
            match player {
                Some(Player { steps_left: 0, stood_at, .. }) => {
                    (actor.position, actor.yaw) = (stood_at.position, stood_at.yaw);
                }
                Some(player) => (player.steps_left, player.stood_at) = (player.steps_left - 1, *actor),
                None => {}
            }
        }
    }

    fn write_world(&mut self, began: u32) -> Result<()> {
        let Self { server, world, actors, players, .. } = self;
        let movers = || actors.iter().copied().zip(&world.actors).take(players.len());
        server.set_positions(movers().map(|(actor, state)| (actor, state.position)))?;
        server.set_many(Walker::YAW, movers().map(|(actor, state)| (actor, state.yaw)))?;
        for index in world.hurt.iter().map(|&index| index as usize) {
            if index < players.len() {
                server.set(actors[index], Walker::HEALTH, world.actors[index].health)?;
            } else {
                server.set(actors[index], Prop::HEALTH, world.actors[index].health)?;
            }
        }
        for (player, (actor, state)) in players.iter().zip(movers()) {
            if let Some(player) = player {
                server.set(actor, Walker::WRITTEN_AT, began)?;
                look_from(server, player.connection, state)?;
            }
        }
        Ok(())
    }
}

fn look_from(server: &mut Server, connection: ConnectionId, pawn: &drift::Actor) -> repgraph::Result<()> {
    server.move_viewer(connection, pawn.position, [pawn.yaw.cos(), pawn.yaw.sin(), 0.0])
}
