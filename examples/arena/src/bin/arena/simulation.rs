//! The main loops of a server and its clients, in one process and in virtual time.

use std::time::Duration;

use anyhow::Result;
use arena::protocol::schema;
use arena::{Bot, Controls, GameClient, GameServer, TICK};
use repgraph::{Client, ClientConfig, ConnectionId, Server, ServerConfig};
use repgraph_sim::{Link, LinkConfig};

/// One player's machine, and its links to and from the server.
pub(crate) struct Seat {
    pub(crate) name: String,
    pub(crate) client: Client,
    pub(crate) game: GameClient,
    pub(crate) bot: Option<Bot>,
    /// What it does in the next frame, if it has no bot.
    pub(crate) controls: Controls,
    pub(crate) connection: ConnectionId,
    up: Link,
    down: Link,
}

pub(crate) struct Simulation {
    pub(crate) server: Server,
    pub(crate) game: GameServer,
    pub(crate) seats: Vec<Seat>,
    pub(crate) now: Duration,
    link: LinkConfig,
    random: fastrand::Rng,
}

impl Simulation {
    pub(crate) fn new(seed: u64, link: LinkConfig) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(seed);
        let (server, game) = (Server::new(schema()?, ServerConfig::default())?, GameServer::new(random.u64(..)));
        Ok(Self { server, game, seats: Vec::new(), now: Duration::ZERO, link, random })
    }

    pub(crate) fn join(&mut self, name: &str) -> Result<()> {
        let mut config = ClientConfig::default();
        config.login = name.into();
        config.nonce = Some(self.random.u64(..));
        self.seats.push(Seat {
            name: name.into(),
            client: Client::new(schema()?, config)?,
            game: GameClient::default(),
            bot: Some(Bot::new(self.random.u64(..))),
            controls: Controls::default(),
            connection: self.server.connect(self.now.into())?,
            up: Link::new(self.link, self.random.u64(..))?,
            down: Link::new(self.link, self.random.u64(..))?,
        });
        Ok(())
    }

    pub(crate) fn run(&mut self, time: Duration) -> Result<()> {
        let end = self.now + time;
        while self.now < end {
            self.now += TICK;
            self.server_frame()?;
            self.seats.iter_mut().try_for_each(|seat| seat.frame(self.now))?;
        }
        Ok(())
    }

    /// Everyone lets go of the controls, until the dead are back, the items are restocked and the links are quiet.
    pub(crate) fn rest(&mut self) -> Result<()> {
        self.seats.iter_mut().for_each(|seat| seat.bot = None);
        self.run(Duration::from_secs(20))
    }

    fn server_frame(&mut self) -> Result<()> {
        for seat in &mut self.seats {
            while let Some(datagram) = seat.up.receive(self.now) {
                // An error only says why a datagram was not used: it may be late, or from a client that has left.
                self.server.handle_datagram(seat.connection, &datagram, self.now.into()).ok();
            }
        }
        while let Some(event) = self.server.poll_event() {
            self.game.handle(&mut self.server, event)?;
        }
        self.game.step(&mut self.server)?;
        self.server.tick(self.now.into());
        while let Some(datagram) = self.server.poll_datagram() {
            if let Some(seat) = self.seats.iter_mut().find(|seat| seat.connection == datagram.connection) {
                seat.down.send(datagram.bytes, self.now);
            }
        }
        Ok(())
    }
}

impl Seat {
    fn frame(&mut self, now: Duration) -> Result<()> {
        while let Some(datagram) = self.down.receive(now) {
            self.client.handle_datagram(&datagram, now.into()).ok();
        }
        while let Some(event) = self.client.poll_event() {
            self.game.handle(&mut self.client, event)?;
        }
        let controls = self.bot.as_mut().map_or_else(|| std::mem::take(&mut self.controls), |bot| bot.play(&self.game));
        self.game.step(&mut self.client, controls, now.into())?;
        while let Some(datagram) = self.client.poll_datagram(now.into()) {
            self.up.send(datagram, now);
        }
        Ok(())
    }
}
