//! The scenes, behind what the demo's host needs of them.

use anyhow::Context;
use clap::ValueEnum;
use repgraph::{Client, ConnectionId, Map, Result, Schema, Server, ServerEvent};
use repgraph_sim::scenes::Game;
use repgraph_sim::scenes::drift::{self, Drift};
use repgraph_sim::scenes::forest::{self, Forest};
use repgraph_sim::scenes::royale::{self, Royale};

use super::town::Town;

const SEED: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Scene {
    /// 60 players among villages and woods, with calls, loss and tight budgets
    Town,
    /// 100 connections, 50,000 actors
    Small,
    /// 1,000 connections, 20,000 actors
    Medium,
    /// 5,000 connections, 100,000 actors
    Large,
    /// 10,000 connections, a million actors
    Huge,
    /// 500 players who all see each other
    Crowd,
    /// 2,000 players who all see each other
    Battle,
    /// A battle royale: 100 players in teams, 49,000 buildings and items on the map
    Royale,
    /// 1,000 players who fell trees, among a million dormant ones
    Forest,
}

impl Scene {
    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(super) fn stage(self) -> anyhow::Result<Box<dyn Stage>> {
        Ok(match self {
            Self::Town => Box::new(Town::new(SEED)?),
            Self::Royale => Box::new(Benchmark(Royale::new(royale::PLAYERS, SEED)?)),
            Self::Forest => Box::new(Benchmark(Forest::new(forest::Scene::default(), SEED)?)),
            _ => Box::new(Benchmark(Drift::new(drift::Scene::named(&self.name()).context("no such scene")?, SEED)?)),
        })
    }
}

/// A world that plays itself. Unlike a [`Game`], its clients may make calls, and it need not know what they should show.
pub(super) trait Stage: Sync {
    fn schema(&self) -> Schema;

    fn map(&self) -> Option<Map>;

    fn players(&self) -> usize;

    fn populate(&mut self, server: &mut Server) -> Result<()>;

    fn seat(&mut self, server: &mut Server, player: usize, connection: ConnectionId) -> Result<()>;

    /// Plays a thirtieth of a second. `seats` has the connection of each player who has joined.
    fn play(&mut self, server: &mut Server, seats: &[(usize, ConnectionId)]) -> Result<()>;

    /// Answers a client's call or message.
    fn answer(&mut self, _server: &mut Server, _event: ServerEvent) -> Result<()> {
        Ok(())
    }

    /// Does what a player does in this frame.
    fn act(&self, _player: usize, _client: &mut Client) -> Result<()> {
        Ok(())
    }
}

/// One of `bench`'s scenes.
struct Benchmark<G>(G);

impl<G: Game> Stage for Benchmark<G> {
    fn schema(&self) -> Schema {
        self.0.schema()
    }

    fn map(&self) -> Option<Map> {
        self.0.map()
    }

    fn players(&self) -> usize {
        self.0.players()
    }

    fn populate(&mut self, server: &mut Server) -> Result<()> {
        self.0.populate(server)
    }

    fn seat(&mut self, server: &mut Server, player: usize, connection: ConnectionId) -> Result<()> {
        self.0.seat(server, player, connection)
    }

    fn play(&mut self, server: &mut Server, seats: &[(usize, ConnectionId)]) -> Result<()> {
        self.0.step();
        self.0.write(server)?;
        seats.iter().try_for_each(|&(player, connection)| {
            let view = self.0.viewpoint(player);
            server.move_viewer(connection, view.eye, view.forward)
        })
    }
}
