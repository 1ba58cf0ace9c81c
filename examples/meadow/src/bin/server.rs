use std::time::{Duration, Instant};

use meadow::{Step, Walker, schema};
use repgraph::{Server, ServerConfig, ServerEvent, Vec3};
use repgraph_quic::{Identity, QuicServer, QuicServerConfig};

fn main() -> anyhow::Result<()> {
    let mut config = QuicServerConfig::new(Identity::generate()?);
    if let Some(address) = std::env::args().nth(1) {
        config.listen = address.parse()?;
    }
    let mut server = QuicServer::bind(Server::new(schema()?, ServerConfig::default())?, config)?;
    println!("cargo run --bin player {} {} NAME", server.local_addr(), server.fingerprint());
    let mut due = Instant::now();
    loop {
        server.receive();
        while let Some(event) = server.poll_event() {
            handle(&mut server, event)?;
        }
        server.tick();
        due = Instant::now().max(due + Duration::from_secs(1) / 30);
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
    }
}

fn handle(server: &mut Server, event: ServerEvent) -> repgraph::Result<()> {
    match event {
        ServerEvent::Login { connection, payload, .. } => {
            let name = String::from_utf8_lossy(&payload).into_owned();
            match server.spawn(Walker { position: Vec3::ZERO, name }) {
                Ok(walker) => server.accept(connection).and_then(|()| server.possess(connection, walker)),
                Err(_) => server.refuse(connection, "pick a shorter name"),
            }
        }
        ServerEvent::Call { actor, payload, .. } => {
            let step = match payload.get() {
                Some(Step::North) => Vec3::Y,
                Some(Step::South) => -Vec3::Y,
                Some(Step::East) => Vec3::X,
                Some(Step::West) => -Vec3::X,
                None => Vec3::ZERO,
            };
            server.update(actor, Walker::POSITION, |position| *position += step)
        }
        ServerEvent::Disconnected { owned, .. } => owned.into_iter().try_for_each(|walker| server.despawn(walker)),
        _ => Ok(()),
    }
}
