//! Which world runs, and at what size.

use anyhow::Result;
use clap::ValueEnum;
use clap::error::ErrorKind;
use repgraph_sim::scenes::Game;
use repgraph_sim::scenes::drift::{self, Drift};

use super::args::count;

/// The server's default limit.
const MAX_ACTORS: u64 = 1 << 24;

#[derive(clap::Args, Debug)]
pub(super) struct SceneArgs {
    /// The world to replicate
    #[arg(default_value = "large")]
    scene: Name,
    /// How many clients watch, in place of the scene's number
    #[arg(long, value_name = "N", value_parser = count(1, 1 << 16))]
    connections: Option<usize>,
    /// How many actors there are, movers included
    #[arg(long, value_name = "N", value_parser = count(1, MAX_ACTORS))]
    actors: Option<usize>,
    /// How many of the actors walk
    #[arg(long, value_name = "N", value_parser = count(0, MAX_ACTORS))]
    movers: Option<usize>,
    /// The side of the square world
    #[arg(long, value_name = "METRES", value_parser = side)]
    side: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Name {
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
}

/// A scene with its sizes.
#[derive(Clone, Debug)]
pub(super) struct Workload {
    pub(super) name: String,
    pub(super) sizes: drift::Scene,
}

impl SceneArgs {
    pub(super) fn workload(&self) -> Result<Workload, clap::Error> {
        let name = format!("{:?}", self.scene).to_lowercase();
        let usual = drift::Scene::named(&name).expect("a drift scene");
        let actors = self.actors.unwrap_or(usual.actors);
        let sizes = drift::Scene {
            connections: self.connections.unwrap_or(usual.connections),
            actors,
            movers: self.movers.unwrap_or(usual.movers),
            side: self.side.unwrap_or(usual.side),
        };
        for (flag, value) in [("--connections", sizes.connections), ("--movers", sizes.movers)] {
            if value > actors {
                return Err(misuse(format!(
                    "{flag} is {value}, more than --actors ({actors}); lower it or add actors"
                )));
            }
        }
        Ok(Workload { name, sizes })
    }
}

impl Workload {
    pub(super) fn actors(&self) -> usize {
        self.sizes.actors
    }

    /// What a naive driver must test in each tick.
    pub(super) fn pairs(&self) -> usize {
        self.sizes.connections * self.actors()
    }

    pub(super) fn game(&self, seed: u64) -> Result<Box<dyn Game>> {
        Ok(Box::new(Drift::new(self.sizes, seed)?))
    }
}

fn misuse(message: String) -> clap::Error {
    clap::Error::raw(ErrorKind::ValueValidation, message + "\n")
}

fn side(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|side| (1.0..=200_000.0).contains(side)).ok_or("give metres from 1 to 200000")
}
