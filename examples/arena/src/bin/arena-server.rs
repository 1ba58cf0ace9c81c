//! Hosts the arena over QUIC: `cargo run -p arena --bin arena-server -- [ADDRESS] [--record FILE]`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::thread;
use std::time::Instant;

use anyhow::Result;
use arena::protocol::schema;
use arena::{GameServer, TICK, record};
use clap::Parser;
use repgraph::{Server, ServerConfig, ServerEvent};
use repgraph_quic::{Identity, QuicServer, QuicServerConfig};

#[derive(Parser)]
struct Args {
    /// An IP address and a port, such as 0.0.0.0:4433
    address: Option<SocketAddr>,
    /// Record the match, for `repgraph replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let mut config = QuicServerConfig::new(Identity::generate()?);
    config.listen = args.address.unwrap_or(config.listen);
    let mut server = QuicServer::bind(Server::new(schema()?, ServerConfig::default())?, config)?;
    let recorder = args.record.map(|path| record(&mut server, &path)).transpose()?;
    let mut game = GameServer::new(fastrand::u64(..));
    println!("The arena is open, until you press Enter. Join it from another terminal:");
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
        while let Some(event) = server.poll_event() {
            match &event {
                ServerEvent::Login { connection, payload, .. } => {
                    println!("{connection} logs in as {:?}", String::from_utf8_lossy(payload));
                }
                ServerEvent::Disconnected { connection, reason, .. } => {
                    println!("{connection} left: {}", reason.to_string().escape_debug());
                }
                _ => {}
            }
            game.handle(&mut server, event)?;
        }
        game.step(&mut server)?;
        server.tick();
        next_frame = (next_frame + TICK).max(Instant::now());
        thread::sleep(next_frame - Instant::now());
    }
    server.shutdown("the arena has closed");
    recorder.map(|recorder| recorder.finish()).transpose()?;
    Ok(())
}
