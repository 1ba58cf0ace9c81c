//! Plays a match between bots on a simulated link, and checks its outcome: `cargo run -p arena -- [SEED] [--record FILE]`.

mod outcome;
mod simulation;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use arena::protocol::Player;
use clap::Parser;
use repgraph_sim::LinkConfig;

use self::simulation::Simulation;

const NAMES: [&str; 6] = ["red", "green", "blue", "amber", "teal", "violet"];
/// Each way.
const ROUGH_LINK: LinkConfig = LinkConfig::lossy(0.1)
    .with_delay(Duration::from_millis(50))
    .with_jitter(Duration::from_millis(20))
    .with_duplicates(0.02);

#[derive(Parser)]
struct Args {
    /// Decides the bots and the losses
    #[arg(default_value_t = 1)]
    seed: u64,
    /// Record the match, for `repgraph replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let mut simulation = Simulation::new(args.seed, ROUGH_LINK)?;
    let recorder = args.record.map(|path| arena::record(&mut simulation.server, &path)).transpose()?;
    let simulation = play(simulation)?;
    recorder.map(|recorder| recorder.finish()).transpose()?;
    println!("player  kills  deaths  hurts  corrections");
    for seat in &simulation.seats {
        let mut players = seat.game.world.query::<&Player>();
        let player = players.iter().find(|player| player.name == seat.name).context("a player has no score")?;
        let (Player { name, kills, deaths }, tally) = (player, seat.game.tally);
        println!("{name:6} {kills:6} {deaths:7} {:6} {:12}", tally.hurts, seat.game.pawn.corrections());
    }
    outcome::check(&simulation)?;
    println!("{:?}\nEvery client agrees with the server.", simulation.game.tally);
    Ok(())
}

/// A minute of play, which the last player joins late, and then a rest for everything to arrive.
fn play(mut simulation: Simulation) -> Result<Simulation> {
    let [early @ .., late] = NAMES;
    early.into_iter().try_for_each(|name| simulation.join(name))?;
    simulation.run(Duration::from_secs(15))?;
    simulation.join(late)?;
    simulation.run(Duration::from_secs(45))?;
    simulation.rest()?;
    Ok(simulation)
}
