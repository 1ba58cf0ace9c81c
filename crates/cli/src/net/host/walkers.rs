//! The plain scene: a client's pawn walks where that client says.

use anyhow::Result;
use repgraph::{Actor, ConnectionId, Server, ServerEvent};
use repgraph_sim::scenes::drift::{self, Scene, World};

use super::Hosted;
use crate::net::game::{Digest, Prop, Walk, Walker};

/// How long a pawn walks on after its last call, which bridges a few lost ones.
const WALK_TICKS: u8 = 10;

pub(super) struct Walkers {
    world: World,
    actors: Vec<Actor>,
    /// Indexed like the movers.
    players: Vec<Option<Player>>,
}

struct Player {
    connection: ConnectionId,
    steps_left: u8,
    stood_at: drift::Actor,
}

impl Walkers {
    pub(super) fn new(server: &mut Server, scene: Scene, seed: u64) -> Result<Self> {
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
        Ok(Self { world, actors, players: (0..scene.movers).map(|_| None).collect() })
    }
}

impl Hosted for Walkers {
    fn world(&self) -> &World {
        &self.world
    }

    fn actor(&self, index: usize) -> Actor {
        self.actors[index]
    }

    fn seat(&mut self, server: &mut Server, pawn: usize, connection: ConnectionId) -> Result<()> {
        let stood_at = self.world.actors[pawn];
        server.possess(connection, self.actors[pawn])?;
        look_from(server, connection, &stood_at)?;
        self.players[pawn] = Some(Player { connection, steps_left: 0, stood_at });
        Ok(())
    }

    fn unseat(&mut self, pawn: usize) {
        self.players[pawn] = None;
    }

    fn answer(&mut self, _server: &mut Server, event: ServerEvent) -> Result<()> {
        if let ServerEvent::Call { user_data, payload, .. } = event
            && let (Some(Walk { yaw }), Some(player)) = (payload.get(), &mut self.players[user_data as usize])
        {
            (self.world.actors[user_data as usize].yaw, player.steps_left) = (yaw, WALK_TICKS);
        }
        Ok(())
    }

    /// The scene moves every mover, so a pawn that was not told to walk is put back.
    fn step(&mut self) {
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

    fn write(&mut self, server: &mut Server, began: u32) -> Result<()> {
        let Self { world, actors, players } = self;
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

    fn add_to_digest(&self, digest: Digest, server: &Server, index: usize, _pawn: usize) -> Result<Digest> {
        let actor = self.actors[index];
        let state = if index < self.players.len() {
            let Walker { position, yaw, health, .. } = server.read(actor)?;
            (position, yaw, health)
        } else {
            let Prop { position, yaw, health } = server.read(actor)?;
            (position, yaw, health)
        };
        Ok(digest.with(server.id(actor)?, state))
    }
}

fn look_from(server: &mut Server, connection: ConnectionId, pawn: &drift::Actor) -> repgraph::Result<()> {
    server.move_viewer(connection, pawn.position, [pawn.yaw.cos(), pawn.yaw.sin(), 0.0])
}
