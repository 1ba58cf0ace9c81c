//! The options of `serve` that `load` has too, and passes on.

use anyhow::{Context, Result};
use clap::value_parser;
use repgraph_sim::scenes::drift::Scene;

use super::listening::Threads;

#[derive(clap::Args)]
pub(super) struct Hosting {
    /// The world to host
    #[arg(default_value = "medium", value_parser = ["small", "medium", "large", "huge", "crowd", "battle"])]
    pub(super) scene: String,
    /// How many clients there are to be [default: the scene's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=60_000))]
    connections: Option<u32>,
    /// Ticks a second
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u32).range(1..=1_000))]
    pub(super) hz: u32,
    /// Bytes a second to each client
    #[arg(long, value_name = "BYTES_PER_SECOND", default_value_t = 64_000)]
    pub(super) budget: u32,
    #[command(flatten)]
    pub(super) threads: Threads,
    /// Seeds the world
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(super) seed: u64,
    /// Keep the world still, so that every connection is idle
    #[arg(long)]
    pub(super) idle: bool,
    /// Play it as a game does: possessed characters, input, late acks and 1% loss
    #[arg(long)]
    pub(super) game: bool,
}

impl Hosting {
    /// The named scene, with a mover for every client.
    pub(super) fn scene(&self) -> Result<Scene> {
        let mut scene = Scene::named(&self.scene).with_context(|| format!("there is no scene {:?}", self.scene))?;
        scene.connections = self.connections.map_or(scene.connections, |count| count as usize);
        scene.movers = scene.movers.max(scene.connections);
        scene.actors = scene.actors.max(scene.movers);
        Ok(scene)
    }

    pub(super) fn to_arguments(&self) -> Vec<String> {
        let Self { scene, connections, hz, budget, threads, seed, idle, game } = self;
        let always = format!("{scene} --hz={hz} --budget={budget} --seed={seed}");
        let mut arguments: Vec<_> = always.split(' ').map(String::from).collect();
        arguments.extend(connections.map(|count| format!("--connections={count}")));
        arguments.extend(threads.to_arguments());
        arguments.extend(idle.then(|| "--idle".into()));
        arguments.extend(game.then(|| "--game".into()));
        arguments
    }

    /// What `bots` must be told to play with this server.
    pub(super) fn bot_arguments(&self) -> Vec<String> {
        self.game.then(|| "--game".into()).into_iter().chain([format!("--hz={}", self.hz)]).collect()
    }
}
