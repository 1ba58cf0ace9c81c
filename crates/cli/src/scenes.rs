//! The scenes that the commands can play, by name, and the network that `--game` gives them.

use anyhow::Result;
use clap::ValueEnum;
use repgraph_sim::scenes::Game;
use repgraph_sim::scenes::drift::{self, Drift};
use repgraph_sim::scenes::forest::{self, Forest};
use repgraph_sim::scenes::royale::{self, Royale};

/// With `--game`, the share of the server's datagrams that is lost.
pub(crate) const GAME_LOSS: f64 = 0.01;

/// With `--game`, how late a connection's datagrams reach the server, so that acks are spread out.
pub(crate) fn game_lag_ticks(connection: usize) -> u32 {
    (connection % 6) as u32
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Name {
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

/// A scene with its sizes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sizes {
    Drift(drift::Scene),
    Royale { connections: usize },
    Forest(forest::Scene),
}

impl Name {
    /// The name as it is typed.
    pub(crate) fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(crate) fn usual_sizes(self) -> Sizes {
        match self {
            Self::Royale => Sizes::Royale { connections: royale::PLAYERS },
            Self::Forest => Sizes::Forest(forest::Scene::default()),
            _ => Sizes::Drift(drift::Scene::named(&self.word()).expect("the other names are drift scenes")),
        }
    }
}

impl Sizes {
    pub(crate) fn game(self, seed: u64) -> Result<Box<dyn Game>> {
        Ok(match self {
            Self::Drift(scene) => Box::new(Drift::new(scene, seed)?),
            Self::Royale { connections } => Box::new(Royale::new(connections, seed)?),
            Self::Forest(scene) => Box::new(Forest::new(scene, seed)?),
        })
    }
}
