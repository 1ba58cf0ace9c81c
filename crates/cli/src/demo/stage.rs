//! The scenes, behind what the demo's host needs of them.

use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use repgraph::{Client, ConnectionId, Map, Result, Schema, Server, ServerEvent};
use repgraph_sim::scenes::Game;

use super::town::Town;
use crate::scenes::Name;

const SEED: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scene {
    Town,
    Benchmark(Name),
}

impl ValueEnum for Scene {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Scene>> = LazyLock::new(|| {
            std::iter::once(Scene::Town).chain(Name::value_variants().iter().copied().map(Scene::Benchmark)).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Town => Some(
                PossibleValue::new("town")
                    .help("60 players among villages and woods, with calls, loss and tight budgets"),
            ),
            Self::Benchmark(name) => name.to_possible_value(),
        }
    }
}

impl Scene {
    pub(super) fn name(self) -> String {
        match self {
            Self::Town => "town".into(),
            Self::Benchmark(name) => name.word(),
        }
    }

    pub(super) fn stage(self) -> anyhow::Result<Box<dyn Stage>> {
        Ok(match self {
            Self::Town => Box::new(Town::new(SEED)?),
            Self::Benchmark(name) => Box::new(Benchmark(name.usual_sizes().game(SEED)?)),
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
struct Benchmark(Box<dyn Game>);

impl Stage for Benchmark {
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
