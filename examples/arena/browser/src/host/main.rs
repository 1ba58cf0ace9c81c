//! Builds the arena for a browser, hosts it with bots, and prints its address: `cargo run -p arena-browser`.

mod bots;
mod files;
mod site;

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use arena::protocol::schema;
use arena::{GameServer, TICK};
use clap::Parser;
use repgraph::{Server, ServerConfig};
use repgraph_quic::relay::{Conditions, Relay};
use repgraph_quic::{Identity, QuicServer, QuicServerConfig};

use crate::bots::Bots;
use crate::site::Site;

#[derive(Parser)]
struct Args {
    /// The page's address, over TCP
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7781")]
    page: SocketAddr,
    /// The game's address, over UDP
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:4433")]
    listen: SocketAddr,
    /// Another origin that the page is reached at, such as that of an https proxy in front of it
    #[arg(long, value_name = "ORIGIN")]
    origin: Vec<String>,
    /// How many bots play
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(..=50))]
    bots: u8,
    /// Adds this round trip for the pages on this machine
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u64).range(..=2000))]
    rtt_ms: u64,
    /// Loses this much of their packets, each way
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=90))]
    loss_percent: u8,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let site = Site::start(args.page, files::build()?)?;
    let mut config = QuicServerConfig::new(Identity::generate()?);
    config.listen = args.listen;
    config.origins = [site.origins(), args.origin.clone()].concat();
    let mut server = QuicServer::bind(Server::new(schema()?, ServerConfig::default())?, config)?;
    let relay = start_relay(&args, server.local_addr())?;
    let port = relay.as_ref().map_or(server.local_addr(), Relay::local_addr).port();
    let (mut game, mut bots) = (GameServer::new(fastrand::u64(..)), Bots::join(&mut server, args.bots)?);

    site.announce(port, &server.browser_fingerprints());
    println!("The arena is open, until you press Enter. Play it at\n  {}/", site.origins()[0]);
    println!("or let a bot join from a terminal:");
    println!("  cargo run -p arena --bin arena-client {} {} NAME", server.local_addr(), server.fingerprint());
    // With no keyboard, it runs until it is killed.
    let enter = thread::spawn(|| {
        while std::io::stdin().lines().next().is_none() {
            thread::park();
        }
    });
    let mut next_frame = Instant::now();
    while !enter.is_finished() {
        server.receive();
        bots.play(&mut server)?;
        while let Some(event) = server.poll_event() {
            game.handle(&mut server, event)?;
        }
        game.step(&mut server)?;
        server.tick();
        // The server renews its certificate, so pages must be given the present one.
        if server.world().tick().0.is_multiple_of(600) {
            site.announce(port, &server.browser_fingerprints());
        }
        next_frame = (next_frame + TICK).max(Instant::now());
        thread::sleep(next_frame - Instant::now());
    }
    server.shutdown("the arena has closed");
    Ok(())
}

fn start_relay(args: &Args, server: SocketAddr) -> Result<Option<Relay>> {
    if args.rtt_ms == 0 && args.loss_percent == 0 {
        return Ok(None);
    }
    let delayed = Conditions::default().with_delay(Duration::from_millis(args.rtt_ms) / 2);
    let (relay, link) = (Relay::start(server, 1)?, delayed.with_loss(f64::from(args.loss_percent) / 100.0));
    relay.set_conditions(link, link);
    Ok(Some(relay))
}
