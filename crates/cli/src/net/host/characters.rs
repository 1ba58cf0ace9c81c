//! The scene with `--game`: the same game that `bench --game` plays.

use anyhow::Result;
use repgraph::{Actor, ConnectionId, Server, ServerEvent};
use repgraph_sim::scenes::Game;
use repgraph_sim::scenes::drift::{Prop, Scene, World};
use repgraph_sim::scenes::play::{Character, Play, Walk};

use super::Hosted;
use crate::net::game::Digest;

pub(super) struct Characters(Play<Character>);

impl Characters {
    pub(super) fn new(server: &mut Server, scene: Scene, seed: u64) -> Result<Self> {
        // Every mover has a seat, so that as many clients fit as in the plain scene.
        let mut play = Play::new(Scene { connections: scene.movers, ..scene }, seed, Walk)?;
        play.populate(server)?;
        Ok(Self(play))
    }
}

impl Hosted for Characters {
    fn world(&self) -> &World {
        self.0.world()
    }

    fn actor(&self, index: usize) -> Actor {
        self.0.handle(index).expect("a walking mover never leaves")
    }

    fn seat(&mut self, server: &mut Server, pawn: usize, connection: ConnectionId) -> Result<()> {
        Ok(self.0.seat(server, pawn, connection)?)
    }

    fn answer(&mut self, server: &mut Server, event: ServerEvent) -> Result<()> {
        Ok(self.0.answer(server, event)?)
    }

    fn step(&mut self) {
        self.0.step();
    }

    fn write(&mut self, server: &mut Server, _began: u32) -> Result<()> {
        Ok(self.0.write(server)?)
    }

    fn add_to_digest(&self, digest: Digest, server: &Server, index: usize, pawn: usize) -> Result<Digest> {
        let actor = self.actor(index);
        let id = server.id(actor)?;
        if index >= self.world().scene.movers {
            let Prop { position, yaw, health } = server.read(actor)?;
            return Ok(digest.with(id, (position.into(), yaw, health)));
        }
        let character: Character = server.read(actor)?;
        let last_input = if index == pawn { character.last_input } else { 0 };
        Ok(digest.with_character(id, Character { last_input, ..character }))
    }
}
