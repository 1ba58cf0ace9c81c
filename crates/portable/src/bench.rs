//! The runs of `repgraph bench`, from the command's own source.
#![allow(dead_code, reason = "the command uses the rest")]

#[path = "../../cli/src/bench/args.rs"]
mod args;
#[path = "../../cli/src/bench/drawn.rs"]
mod drawn;
#[path = "../../cli/src/bench/intervals.rs"]
mod intervals;
#[path = "machine.rs"]
mod machine;
#[path = "../../cli/src/bench/measure.rs"]
mod measure;
#[path = "../../cli/src/bench/peer.rs"]
mod peer;
#[path = "../../cli/src/bench/rate.rs"]
mod rate;
#[path = "../../cli/src/bench/route.rs"]
mod route;
#[path = "../../cli/src/bench/scene.rs"]
mod scene;
#[path = "../../cli/src/bench/session.rs"]
mod session;
#[path = "../../cli/src/bench/shooter.rs"]
mod shooter;

use anyhow::{Result, ensure};
use clap::Parser;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    args: args::Args,
}

/// The digest of what the server sent, and then of what the clients sent.
pub(crate) fn digests(flags: &str) -> Result<[String; 2]> {
    let Flags { args } = Flags::try_parse_from(["bench"].into_iter().chain(flags.split(' ')))?;
    let workload = args.scene.workload()?;
    let plan = &args.plans(&workload)[0];
    let found = measure::Measurement::take(workload.game(plan.seed)?, plan, &machine::ProgressBar)?;
    ensure!(found.wrong_clients.is_empty(), "clients are wrong: {:?}", found.wrong_clients);
    Ok([found.digest, found.digest_up].map(|digest| format!("{digest:016x}")))
}
