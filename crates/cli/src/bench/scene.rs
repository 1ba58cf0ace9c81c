//! Which world runs, and at what size.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use clap::error::ErrorKind;
use repgraph_sim::scenes::Game;
use repgraph_sim::scenes::drift;
use repgraph_sim::scenes::forest::{self, Forest};
use repgraph_sim::scenes::play::{Character, Figure, Play, Walk};
use repgraph_sim::scenes::recorded::{FileError, RecordedLink, Recording, Replay};
use repgraph_sim::scenes::royale;

use super::args::{Plan, count};
use super::rate::TickRate;
use super::shooter::Shooter;
use crate::scenes::{Name, Sizes};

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
    /// Play it as a game does: possessed characters, input, the default budget, late acks and 1% loss
    #[arg(long)]
    pub(super) game: bool,
    /// With --game, send a real input for each tick in place of a call, and rewind two shots a second for each player
    #[arg(long, requires = "game")]
    pub(super) inputs: bool,
    /// Take the movement from this CSV file of tick,actor,x,y,z,yaw,pitch, in metres and radians with Y up
    #[arg(long, value_name = "FILE", requires = "hz")]
    recording: Option<PathBuf>,
    /// The recording's ticks a second, at which the server then runs
    #[arg(long, value_name = "N", requires = "recording")]
    hz: Option<TickRate>,
    /// Give each connection the round trips in this CSV file of sent_ms,round_trip_ms, each from a different start
    #[arg(long, value_name = "FILE")]
    link: Option<PathBuf>,
    /// In forest, spawn the trees, so that clients must be sent them
    #[arg(long)]
    spawned: bool,
    /// In forest, add this many dormant actors where nobody goes
    #[arg(long, value_name = "N", value_parser = count(0, MAX_ACTORS))]
    far_actors: Option<usize>,
}

/// A scene with its sizes, and the files that it plays.
#[derive(Clone, Debug)]
pub(super) struct Workload {
    pub(super) name: String,
    sizes: Sizes,
    is_game: bool,
    has_inputs: bool,
    pub(super) rate: TickRate,
    pub(super) recording: Option<Arc<Recording>>,
    pub(super) link: Option<Arc<RecordedLink>>,
}

impl SceneArgs {
    pub(super) fn workload(&self) -> Result<Workload, clap::Error> {
        let name = self.scene.word();
        if self.scene != Name::Forest {
            refuse(&name, [("--spawned", self.spawned), ("--far-actors", self.far_actors.is_some())])?;
        }
        if matches!(self.scene, Name::Forest | Name::Royale) {
            refuse(&name, [("--game", self.game), ("--recording", self.recording.is_some())])?;
        }
        let sizes = match self.scene.usual_sizes() {
            Sizes::Drift(usual) => Sizes::Drift(self.resize(usual)?),
            Sizes::Forest(usual) => Sizes::Forest(self.forest(usual)?),
            Sizes::Royale { .. } => self.royale()?,
        };
        let recording = self.recording.as_ref().map(|path| load("--recording", path, Recording::read)).transpose()?;
        let link = self.link.as_ref().map(|path| load("--link", path, RecordedLink::read)).transpose()?;
        Ok(Workload {
            name,
            sizes,
            is_game: self.game,
            has_inputs: self.inputs,
            rate: self.hz.unwrap_or_default(),
            recording,
            link,
        })
    }

    fn resize(&self, usual: drift::Scene) -> Result<drift::Scene, clap::Error> {
        let actors = self.actors.unwrap_or(usual.actors);
        let (connections, movers) =
            (self.connections.unwrap_or(usual.connections), self.movers.unwrap_or(usual.movers));
        for (flag, value) in [("--connections", connections), ("--movers", movers)] {
            if value > actors {
                return Err(misuse(format!(
                    "{flag} is {value}, more than --actors ({actors}); lower it or add actors"
                )));
            }
        }
        if (self.game || self.recording.is_some()) && connections > movers {
            return Err(misuse(format!("--connections is {connections}, and each needs one of the {movers} --movers")));
        }
        Ok(drift::Scene { connections, actors, movers, side: self.side.unwrap_or(usual.side) })
    }

    fn forest(&self, usual: forest::Scene) -> Result<forest::Scene, clap::Error> {
        let players = self.connections.unwrap_or(usual.walkers.connections);
        let sizes = self.resize(drift::Scene { actors: players + usual.trees, movers: players, ..usual.walkers })?;
        let (walkers, far_trees) = (sizes.movers.max(players), self.far_actors.unwrap_or(0));
        if (sizes.actors + far_trees) as u64 > MAX_ACTORS {
            return Err(misuse(format!("--actors and --far-actors may come to {MAX_ACTORS} at most")));
        }
        let (walkers, trees) = (drift::Scene { actors: walkers, ..sizes }, sizes.actors - walkers);
        Ok(forest::Scene { walkers, trees, far_trees, is_spawned: self.spawned })
    }

    fn royale(&self) -> Result<Sizes, clap::Error> {
        let (actors, movers, side) = (self.actors.is_some(), self.movers.is_some(), self.side.is_some());
        refuse("royale", [("--actors", actors), ("--movers", movers), ("--side", side)])?;
        match self.connections.unwrap_or(royale::PLAYERS) {
            connections @ ..=royale::PLAYERS => Ok(Sizes::Royale { connections }),
            many => Err(misuse(format!("--connections is {many}, and royale has {} players", royale::PLAYERS))),
        }
    }
}

impl Workload {
    pub(super) fn connections(&self) -> usize {
        match self.sizes {
            Sizes::Drift(scene) => scene.connections,
            Sizes::Royale { connections } => connections,
            Sizes::Forest(scene) => scene.walkers.connections,
        }
    }

    pub(super) fn actors(&self) -> usize {
        match self.sizes {
            Sizes::Drift(scene) => scene.actors,
            Sizes::Royale { .. } => royale::ACTORS,
            Sizes::Forest(scene) => scene.walkers.actors + scene.trees + scene.far_trees,
        }
    }

    /// The same world with half as many connections, if that leaves any.
    pub(super) fn halved(&self) -> Option<Self> {
        let mut half = self.clone();
        let connections = match &mut half.sizes {
            Sizes::Drift(scene) => &mut scene.connections,
            Sizes::Royale { connections } => connections,
            Sizes::Forest(scene) => &mut scene.walkers.connections,
        };
        *connections /= 2;
        (*connections > 0).then_some(half)
    }

    /// Every connection with every actor.
    pub(super) fn pairs(&self) -> usize {
        self.connections() * self.actors()
    }

    pub(super) fn game(&self, seed: u64) -> Result<Box<dyn Game>> {
        let Sizes::Drift(scene) = self.sizes else { return self.sizes.game(seed) };
        let replay = self.recording.clone().map(|recording| Replay::new(recording, self.rate.hz() as f32, scene, seed));
        Ok(match (replay, self.is_game) {
            (Some(replay), true) => self.played(Play::new(scene, seed, replay)?)?,
            (Some(replay), false) => Box::new(Play::<Figure>::new(scene, seed, replay)?),
            (None, true) => self.played(Play::new(scene, seed, Walk)?)?,
            (None, false) => self.sizes.game(seed)?,
        })
    }

    fn played(&self, play: Play<Character>) -> Result<Box<dyn Game>> {
        Ok(if self.has_inputs { Box::new(Shooter::new(play)?) } else { Box::new(play) })
    }

    /// For a forest, the same game without the trees that this run never changes.
    pub(super) fn control(&self, plan: &Plan) -> Result<Option<Box<dyn Game>>> {
        let Sizes::Forest(scene) = self.sizes else { return Ok(None) };
        Ok(Some(Box::new(Forest::without_idle_trees(scene, plan.seed, plan.warmup + plan.ticks)?)))
    }
}

fn load<T>(flag: &str, path: &Path, read: fn(File) -> Result<T, FileError>) -> Result<Arc<T>, clap::Error> {
    let refusal = |cause: String| misuse(format!("{flag} {}: {cause}", path.display()));
    let file = File::open(path).map_err(|cause| refusal(format!("it cannot be opened: {cause}")))?;
    read(file).map(Arc::new).map_err(|cause| refusal(cause.to_string()))
}

/// Fails on the first of these flags that was given.
fn refuse<const N: usize>(scene: &str, flags: [(&str, bool); N]) -> Result<(), clap::Error> {
    let given = flags.into_iter().find(|&(_, is_given)| is_given);
    given.map_or(Ok(()), |(flag, _)| Err(misuse(format!("{flag} does not apply to the scene {scene}"))))
}

fn misuse(message: String) -> clap::Error {
    clap::Error::raw(ErrorKind::ValueValidation, message + "\n")
}

fn side(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|side| (1.0..=200_000.0).contains(side)).ok_or("give metres from 1 to 200000")
}
