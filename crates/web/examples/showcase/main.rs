//! The server that the npm package's tests and benchmark join.

mod protocol;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Parser;
use cpu_time::ProcessTime;
use repgraph::{Actor, Client, ClientConfig, ConnectionId, Server, ServerConfig, ServerEvent, Tick, Vec3};
use repgraph_nats::{NatsBus, NatsConfig};
use repgraph_quic::{ClientPool, Identity, QuicClientConfig, QuicServer, QuicServerConfig, Trust};

use crate::protocol::{Cheer, Echo, Equip, Hero, Leave, Mover, Shield, Stick, schema};

const HERTZ: u32 = 30;
const FRAME: Duration = Duration::from_micros(16_667);

#[derive(Parser)]
enum Command {
    /// Prints the manifest
    Manifest,
    /// Prints its addresses, and then its counts once a second, as lines of JSON. On NATS it is the world `showcase`
    Serve { origin: String, movers: u16, nats: Option<String> },
    /// Joins native clients that only listen, at 60 frames a second
    Join { address: String, fingerprint: String, clients: usize },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Manifest => schema().map(|schema| print!("{}", schema.manifest())).map_err(Into::into),
        Command::Serve { origin, movers, nats } => serve(origin, movers, nats),
        Command::Join { address, fingerprint, clients } => join(&address, &fingerprint, clients),
    }
}

fn serve(origin: String, movers: u16, nats: Option<String>) -> Result<()> {
    let (mut config, mut engine) = (QuicServerConfig::new(Identity::generate()?), ServerConfig::default());
    config.listen.set_port(0);
    (config.origins, config.health, engine.budget) = (vec![origin], Some(config.listen), None);
    let mut server = QuicServer::bind(Server::new(schema()?, engine)?, config)?;
    if let Some(url) = nats {
        server.open_to_gateways(NatsBus::connect(NatsConfig::new(url, "showcase"))?)?;
    }
    let (address, health, fingerprint) = (server.local_addr(), server.health_addr(), server.fingerprint());
    println!(
        r#"{{"address": "{address}", "health": "{}", "fingerprint": "{fingerprint}"}}"#,
        health.unwrap_or(address)
    );

    let mut game = Game { server, movers: Vec::new(), heroes: Vec::new(), leaving: Vec::new() };
    for _ in 0..movers {
        game.movers.push(game.server.spawn(Mover { position: Vec3::ZERO, yaw: 0.0 })?);
    }
    let mut next_tick = Instant::now();
    loop {
        game.frame()?;
        if game.server.world().tick().0.is_multiple_of(HERTZ.into()) {
            game.report();
        }
        next_tick = (next_tick + Duration::from_secs(1) / HERTZ).max(Instant::now());
        thread::sleep(next_tick - Instant::now());
    }
}

struct Game {
    server: QuicServer,
    movers: Vec<Actor>,
    heroes: Vec<(ConnectionId, Actor)>,
    leaving: Vec<(ConnectionId, Tick)>,
}

impl Game {
    fn frame(&mut self) -> Result<()> {
        self.server.receive();
        while let Some(event) = self.server.poll_event() {
            self.handle(event)?;
        }
        let Self { server, movers, heroes, leaving } = self;
        while let Some((player, input)) = server.poll_input::<Stick>()? {
            if let Some(&(_, hero)) = heroes.iter().find(|(own, _)| *own == player) {
                server.update(hero, Hero::POSITION, |position| position.x += input.value.x)?;
            }
        }
        // Each circles at a radius of 5, on a height of its own.
        let now = server.world().tick();
        for (&mover, height) in movers.iter().zip(0_u16..) {
            let yaw = (now.0 % 3000) as f32 * std::f32::consts::TAU / 100.0 + f32::from(height);
            server.write(mover, Mover { position: Vec3::new(5.0 * yaw.cos(), 5.0 * yaw.sin(), height.into()), yaw })?;
        }
        for (connection, _) in leaving.extract_if(.., |(_, due)| *due <= now) {
            server.disconnect(connection, "you asked to leave").ok();
        }
        server.tick();
        Ok(())
    }

    fn handle(&mut self, event: ServerEvent) -> Result<()> {
        let server = &mut self.server;
        match event {
            ServerEvent::Login { connection, payload, .. } if payload.is_empty() => server.accept(connection)?,
            ServerEvent::Login { connection, payload, .. } => {
                let name = String::from_utf8_lossy(&payload).into_owned();
                let hero = server.spawn(Hero { position: Vec3::ZERO, name, charge: 1, shield: None })?;
                server.accept(connection)?;
                server.possess(connection, hero)?;
                self.heroes.push((connection, hero));
            }
            ServerEvent::Message { connection, payload, .. } => {
                if let Some(echo) = payload.get::<Echo>() {
                    server.send(connection, Echo { seen: format!("{echo:?}"), ..echo })?;
                }
            }
            ServerEvent::Call { connection, actor, payload, .. } if payload.is::<Leave>() => {
                self.heroes.retain(|(_, hero)| *hero != actor);
                self.leaving.push((connection, server.world().tick() + HERTZ.into()));
                server.despawn(actor)?;
            }
            ServerEvent::Call { actor, payload, .. } => {
                match payload.get() {
                    Some(Equip(Some(charge))) => server.write(actor, Shield { charge, since: u64::MAX })?,
                    _ => _ = server.remove_component::<Shield>(actor)?,
                }
                server.update(actor, Hero::CHARGE, |charge| *charge = charge.wrapping_add(1))?;
                server.call(actor, Cheer)?;
            }
            ServerEvent::Disconnected { connection, owned, .. } => {
                self.heroes.retain(|(player, _)| *player != connection);
                owned.into_iter().try_for_each(|hero| server.despawn(hero))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn report(&self) {
        let (stats, connections) = (self.server.transport_stats(), self.server.connections().count());
        println!(
            r#"{{"connections": {connections}, "foreignOrigins": {}, "packetsIn": {}, "packetsOut": {}, "cpuMs": {}}}"#,
            stats.foreign_origins,
            stats.packets_received,
            stats.packets_sent,
            ProcessTime::now().as_duration().as_secs_f64() * 1e3,
        );
    }
}

fn join(address: &str, fingerprint: &str, clients: usize) -> Result<()> {
    let config = QuicClientConfig::new(address, Trust::fingerprint(fingerprint.parse()?));
    // A socket for each, as players and browsers have.
    let mut pools = (0..clients).map(|_| ClientPool::new(config.clone())).collect::<Result<Vec<_>, _>>()?;
    for pool in &mut pools {
        pool.connect(Client::new(schema()?, ClientConfig::default())?)?;
    }
    loop {
        let began = Instant::now();
        for pool in &mut pools {
            pool.receive();
            while pool[0].poll_event().is_some() {}
            pool.transmit();
        }
        thread::sleep(FRAME.saturating_sub(began.elapsed()));
    }
}
