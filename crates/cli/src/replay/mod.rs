//! `repgraph replay`: shows, describes or exports a recording, with no game code.

mod csv;
mod info;
mod page;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use repgraph::ServerConfig;
use repgraph::journal::{Entry, Mirror};
use repgraph_inspect::InspectorConfig;
use repgraph_journal::Replay;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What `--record` or a game's Recorder wrote
    file: PathBuf,
    /// In place of serving the page, read all of the file and say what it holds
    #[arg(long, conflicts_with_all = ["listen", "token", "seconds"])]
    info: bool,
    /// In place of serving the page, write the movement as `bench --recording` reads it
    #[arg(long, value_name = "OUT", conflicts_with_all = ["listen", "token", "seconds"])]
    csv: Option<PathBuf>,
    /// The page's address. Any but loopback needs --token
    #[arg(long, value_name = "ADDR", default_value_t = InspectorConfig::default().listen)]
    listen: SocketAddr,
    /// A secret that the page must give: 16 to 256 letters, digits and -._~
    #[arg(long, value_name = "TEXT")]
    token: Option<String>,
    /// Stop serving after this long [default: at Ctrl-C]
    #[arg(long, value_name = "N")]
    seconds: Option<u32>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let name = || args.file.display().to_string();
    match Replay::open(&args.file) {
        Err(repgraph_journal::Error::Io(named)) => Err(named.into()),
        opened => run_on(opened.with_context(name)?, args).with_context(name),
    }
}

fn run_on(mut replay: Replay, args: &Args) -> Result<()> {
    if replay.is_cut_short() {
        eprintln!("warning: the file is cut short, and plays up to tick {}", replay.ticks().end());
    }
    if args.info {
        info::print(&mut replay, std::fs::metadata(&args.file)?.len())?;
    }
    match &args.csv {
        Some(path) => csv::export(&mut replay, &args.file, path),
        None if args.info => Ok(()),
        None => page::serve(replay, args),
    }
}

/// Follows a whole recording, and shows `visit` the world after each entry, before its changes are cleared.
fn walk(replay: &mut Replay, mut visit: impl FnMut(&Entry, &Mirror) -> Result<()>) -> Result<()> {
    replay.rewind_to(Duration::ZERO)?;
    let mut mirror = None;
    while let Some(entry) = replay.next_entry()? {
        let mirror = match &mut mirror {
            Some(mirror) => mirror,
            None => {
                let mut config = ServerConfig::default();
                config.max_connections = 1;
                mirror.insert(Mirror::new(replay.schema().clone(), config, &entry)?)
            }
        };
        mirror.apply(&entry)?;
        visit(&entry, mirror)?;
        mirror.server_mut().tick(entry.time());
    }
    Ok(())
}

/// Ticks a second, if there are two ticks.
fn rate(replay: &Replay) -> Option<f64> {
    let ticks = replay.ticks().end().since(*replay.ticks().start());
    Some(ticks as f64 / replay.length().as_secs_f64()).filter(|rate| rate.is_normal())
}
