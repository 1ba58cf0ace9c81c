//! A world with one of everything that the yard lacks, on real sockets, for the browser tests. Y is up.
//!
//! `cargo run -p repgraph-inspect --example castle [ADDRESS]`. Each line on its input makes a visitor come or go.

use std::error::Error;
use std::net::Ipv4Addr;
use std::time::Duration;

use repgraph::gateway::{GatewayConfig, LocalBus};
use repgraph::{
    Actor, Call, Client, ClientConfig, ConnectionId, GroupId, LevelId, Replicate, Schema, Server, ServerConfig,
    ServerEvent, SpaceId, UpAxis, Vec3, Viewer,
};
use repgraph_inspect::{Inspector, InspectorConfig};
use repgraph_quic::{Identity, QuicClient, QuicClientConfig, QuicServer, QuicServerConfig, Trust};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const DUNGEON: SpaceId = SpaceId(7);

#[derive(Replicate)]
struct Knight {
    #[net(position)]
    position: Vec3,
    is_cloaked: bool,
    breath: u32,
}

#[derive(Replicate)]
#[net(dormancy = partial)]
struct Chest {
    #[net(position)]
    position: Vec3,
}

#[derive(Call)]
#[net(message, unreliable)]
struct Stick(bool);

#[derive(Call)]
#[net(message)]
struct Whisper(u32);

fn schema(has_chests: bool) -> Result<Schema> {
    let builder = Schema::builder().class::<Knight>().input::<Stick>().call::<Whisper>();
    Ok(if has_chests { builder.version("1.1").class::<Chest>() } else { builder.version("1.0") }.build()?)
}

fn set_up(server: &mut Server) -> repgraph::Result<()> {
    server.set_filter::<Knight>(|view, knight| view.world().get(knight, Knight::IS_CLOAKED) == Ok(false))
}

fn bind(server: Server) -> Result<QuicServer> {
    let mut config = QuicServerConfig::new(Identity::generate()?);
    config.listen = (Ipv4Addr::LOCALHOST, 0).into();
    Ok(QuicServer::bind(server, config)?)
}

fn at(x: f32, z: f32) -> Vec3 {
    Vec3::new(x, 5.0, z)
}

struct Castle {
    server: QuicServer,
    gateway: QuicServer,
    clients: Vec<QuicClient>,
}

impl Castle {
    fn open() -> Result<Self> {
        let (mut config, bus) = (ServerConfig::default(), LocalBus::new());
        config.up_axis = UpAxis::Y;
        config.earlier.push(schema(false)?.into());
        let mut server = Server::new(schema(true)?, config)?;
        set_up(&mut server)?;
        server.open_to_gateways(bus.clone())?;
        let east = GatewayConfig::new("east").set_up(schema(true)?, set_up);
        let gateway = bind(Server::new_gateway(bus, east, ServerConfig::default())?)?;
        let mut castle = Self { server: bind(server)?, gateway, clients: Vec::new() };
        while castle.server.gateways().count() == 0 {
            castle.tick()?;
        }
        Ok(castle)
    }

    fn knight(&mut self, position: Vec3) -> Result<Actor> {
        Ok(self.server.spawn(Knight { position, is_cloaked: false, breath: 0 })?)
    }

    /// Waits for its login, so that the connections' ids are the same in every run.
    fn join(&mut self, schema: Schema, by_gateway: bool, viewer: Viewer) -> Result<ConnectionId> {
        let door = if by_gateway { &self.gateway } else { &self.server };
        let config = QuicClientConfig::new(door.local_addr(), Trust::fingerprint(door.fingerprint()));
        self.clients.push(QuicClient::connect(Client::new(schema, ClientConfig::default())?, config)?);
        loop {
            if let Some(connection) = self.tick()? {
                self.server.set_viewers(connection, &[viewer])?;
                return Ok(connection);
            }
        }
    }

    /// Gives the connection that has just logged in.
    fn tick(&mut self) -> Result<Option<ConnectionId>> {
        std::thread::sleep(Duration::from_millis(33));
        for (index, client) in self.clients.iter_mut().enumerate() {
            client.receive();
            while client.poll_event().is_some() {}
            let now = client.now();
            client.advance_clock(now);
            while index == 0 && client.next_input_tick().is_some() {
                client.send_input(Stick(true))?;
            }
            client.transmit();
        }
        self.gateway.receive();
        while self.gateway.poll_event().is_some() {}
        self.gateway.tick();

        let mut newcomer = None;
        self.server.receive();
        while let Some(event) = self.server.poll_event() {
            if let ServerEvent::Login { connection, .. } = event {
                self.server.accept(connection)?;
                newcomer = Some(connection);
            }
        }
        while self.server.poll_input::<Stick>()?.is_some() {}
        self.server.tick();
        Ok(newcomer)
    }
}

fn main() -> Result<()> {
    let mut castle = Castle::open()?;
    let (king, guard) = (castle.knight(at(-60.0, 20.0))?, castle.knight(at(60.0, -20.0))?);
    let [cloaked, hidden, concealed, upstairs, prisoner] =
        [-40.0, -20.0, 0.0, 20.0, 40.0].map(|x| castle.knight(at(x, 50.0)));
    let chest = castle.server.spawn(Chest { position: at(0.0, -50.0) })?;

    let player = castle.join(schema(true)?, false, Viewer::following(king))?;
    let watcher = castle.join(schema(true)?, false, Viewer::at(at(0.0, 0.0)))?;
    castle.join(schema(false)?, false, Viewer::at(at(-30.0, -30.0)))?;
    castle.join(schema(true)?, true, Viewer::at(at(30.0, -40.0)))?;

    let server = &mut castle.server;
    server.possess(player, king)?;
    server.set_viewers(player, &[Viewer::following(king), Viewer::following(guard)])?;
    server.set(cloaked?, Knight::IS_CLOAKED, true)?;
    server.set_hidden(hidden?, true)?;
    server.set_concealed(player, concealed?, true)?;
    server.set_level(upstairs?, Some(LevelId(2)))?;
    server.set_space(prisoner?, DUNGEON)?;
    server.set_dormant_for(watcher, chest, true)?;
    for member in [king, guard, chest] {
        server.add_to_group(member, GroupId(1))?;
    }

    let mut config = InspectorConfig::default();
    config.listen = std::env::args().nth(1).map_or(Ok(config.listen), |address| address.parse())?;
    let mut inspector = Inspector::with_config(config)?;
    println!("{}", inspector.url());

    let (bell, rings) = std::sync::mpsc::sync_channel(1);
    std::thread::spawn(move || std::io::stdin().lines().try_for_each(|_| bell.send(())));
    let mut visitor = None;
    for breath in 0.. {
        if rings.try_recv().is_ok() {
            match visitor.take() {
                Some(connection) => castle.server.disconnect(connection, "closing time")?,
                None => visitor = Some(castle.join(schema(true)?, false, Viewer::at(at(0.0, 30.0)))?),
            }
        }
        castle.server.set(king, Knight::BREATH, breath)?;
        // It times out if the process is frozen for long.
        castle.server.send(watcher, Whisper(breath)).ok();
        castle.tick()?;
        inspector.update(&mut castle.server);
    }
    Ok(())
}
