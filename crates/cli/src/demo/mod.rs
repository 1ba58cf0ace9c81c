//! `repgraph demo`: plays a scene in real time, with simulated clients, for the inspector to show.

mod host;
mod measure;
mod stage;
mod town;

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use repgraph::ServerConfig;
use repgraph_inspect::{Error, Inspector, InspectorConfig};

use self::host::Host;
use self::stage::Scene;
use crate::net::control::{Order, Orders};
use crate::record::Recording;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The world to play
    #[arg(default_value = "town")]
    scene: Scene,
    /// The page's address. Any but loopback needs --token
    #[arg(long, value_name = "ADDR", default_value_t = InspectorConfig::default().listen)]
    listen: SocketAddr,
    /// A secret that the page must give: 16 to 256 letters, digits and -._~
    #[arg(long, value_name = "TEXT")]
    token: Option<String>,
    /// Stop after this long [default: at Ctrl-C, or 60 with --measure]
    #[arg(long, value_name = "N")]
    seconds: Option<u32>,
    /// Record it to this file, for `repgraph replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// In place of serving the page, time the tick with no inspector, with no page open, and with one open
    #[arg(long, conflicts_with_all = ["listen", "token", "record"])]
    measure: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let length = args.seconds.map(|seconds| Duration::from_secs(seconds.into()));
    if cfg!(debug_assertions) && (args.measure || args.scene != Scene::Town) {
        eprintln!("This is a debug build, which is several times slower. Build with --release.");
    }
    if args.measure {
        return measure::run(args.scene, length.unwrap_or(Duration::from_secs(60)));
    }

    // First, so that a bad address is reported before a large world is built.
    let mut inspector = start_inspector(args.listen, args.token.clone())?;
    let mut host = Host::new(args.scene.stage()?, ServerConfig::default())?;
    let mut recording = args.record.as_ref().map(|path| Recording::start(host.server(), path)).transpose()?;
    // Ctrl-C must let the recording end in order.
    let orders = recording.as_ref().map(|_| Orders::listen(false)).transpose()?;
    let (scene, url) = (args.scene.name(), inspector.url());
    writeln!(std::io::stdout(), "Playing {scene} with {} simulated clients. Open\n\n  {url}\n", host.clients())?;
    let start = Instant::now();
    while length.is_none_or(|length| start.elapsed() < length)
        && !matches!(orders.as_ref().and_then(Orders::poll), Some(Order::Stop))
    {
        recording.iter_mut().for_each(Recording::watch);
        host.frame(|server, now| {
            server.tick(now);
            inspector.update(server);
        })?;
    }
    recording.map(Recording::finish).transpose().map(drop)
}

pub(crate) fn start_inspector(listen: SocketAddr, token: Option<String>) -> Result<Inspector> {
    let mut config = InspectorConfig::default();
    (config.listen, config.token) = (listen, token);
    Inspector::with_config(config).map_err(|error| match &error {
        Error::TokenRequired { .. } => anyhow!("{error}; give one with --token"),
        Error::Listen { .. } => anyhow!("{error}; give another address with --listen"),
        _ => error.into(),
    })
}
