//! A stage, its server and its clients on simulated links, a frame at a time, in real time.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use fastrand::Rng;
use rayon::prelude::*;
use repgraph::{Client, ClientConfig, ConnectionId, Server, ServerConfig, ServerEvent, Time};
use repgraph_sim::{Link, LinkConfig};

use super::stage::Stage;

const FRAME: Duration = Duration::from_nanos(1_000_000_000 / 30);
/// The game's clock skips what a frame takes beyond this, so that no client times out while the process is stopped.
const LONGEST_FRAME: Duration = Duration::from_millis(500);

pub(super) struct Host {
    stage: Box<dyn Stage>,
    server: Server,
    /// In the order of the players, and of their connections' indices.
    peers: Vec<Peer>,
    seats: Vec<(usize, ConnectionId)>,
    now: Duration,
    last_frame: Instant,
    next_frame: Instant,
}

struct Peer {
    connection: ConnectionId,
    client: Client,
    up: Link,
    down: Link,
}

impl Host {
    pub(super) fn new(mut stage: Box<dyn Stage>, mut config: ServerConfig) -> Result<Self> {
        config.map = stage.map();
        let mut server = Server::new(stage.schema(), config)?;
        stage.populate(&mut server)?;
        let connect = |player| Peer::new(&*stage, player as u64, server.connect(Time::ZERO)?);
        let (peers, start) = ((0..stage.players()).map(connect).collect::<Result<_>>()?, Instant::now());
        Ok(Self { stage, server, peers, seats: Vec::new(), now: Duration::ZERO, last_frame: start, next_frame: start })
    }

    pub(super) fn clients(&self) -> usize {
        self.peers.len()
    }

    pub(super) fn server(&mut self) -> &mut Server {
        &mut self.server
    }

    /// Waits until the next frame is due, and plays it. `tick` must tick the server.
    pub(super) fn frame<T>(&mut self, tick: impl FnOnce(&mut Server, Time) -> T) -> Result<T> {
        let before = self.now;
        self.wait();
        let (stage, now) = (&*self.stage, self.now);
        self.peers.par_iter_mut().enumerate().try_for_each(|(player, peer)| peer.run(stage, player, before, now))?;
        self.receive()?;
        self.stage.play(&mut self.server, &self.seats)?;
        let outcome = tick(&mut self.server, now.into());
        while let Some(datagram) = self.server.poll_datagram() {
            self.peers[datagram.connection.index()].down.send(datagram.bytes, now);
        }
        Ok(outcome)
    }

    fn wait(&mut self) {
        std::thread::sleep(self.next_frame.saturating_duration_since(Instant::now()));
        let start = Instant::now();
        self.now += (start - self.last_frame).min(LONGEST_FRAME);
        (self.last_frame, self.next_frame) = (start, (self.next_frame + FRAME).max(start));
    }

    fn receive(&mut self) -> Result<()> {
        for peer in &mut self.peers {
            while let Some(datagram) = peer.up.receive(self.now) {
                // One that is not used is no fault: it may repeat the handshake. A fault ends the connection.
                self.server.handle_datagram(peer.connection, &datagram, self.now.into()).ok();
            }
        }
        while let Some(event) = self.server.poll_event() {
            match event {
                ServerEvent::Login { connection, .. } => {
                    self.server.accept(connection)?;
                    self.stage.seat(&mut self.server, connection.index(), connection)?;
                    self.seats.push((connection.index(), connection));
                }
                ServerEvent::Disconnected { connection, reason, .. } => {
                    bail!("the server dropped simulated client {}: {reason}", connection.index())
                }
                other => self.stage.answer(&mut self.server, other)?,
            }
        }
        Ok(())
    }
}

impl Peer {
    /// Each player has a link of its own: most are good, and one in four is far away and loses datagrams.
    fn new(stage: &dyn Stage, player: u64, connection: ConnectionId) -> Result<Self> {
        let mut random = Rng::with_seed(player);
        let (delay, loss) = match player % 4 {
            0 => (random.u64(30..90), 0.01 + 0.07 * random.f64()),
            _ => (random.u64(5..35), 0.0),
        };
        let link = LinkConfig::lossy(loss).with_delay(Duration::from_millis(delay));
        let mut config = ClientConfig::default();
        (config.map, config.history_ticks) = (stage.map(), 0);
        let (up, down) = (Link::new(link, player)?, Link::new(link, !player)?);
        Ok(Self { connection, client: Client::new(stage.schema(), config)?, up, down })
    }

    /// Answers each datagram at the time that it arrived, so that the round trip is not rounded up to frames twice.
    fn run(&mut self, stage: &dyn Stage, player: usize, from: Duration, until: Duration) -> Result<()> {
        stage.act(player, &mut self.client)?;
        let mut next = Some(from);
        while let Some(now) = next {
            while let Some(datagram) = self.down.receive(now) {
                self.client.handle_datagram(&datagram, now.into()).ok();
                while self.client.poll_event().is_some() {}
            }
            while let Some(datagram) = self.client.poll_datagram(now.into()) {
                self.up.send(datagram, now);
            }
            next = self.down.next_arrival().filter(|&arrival| arrival < until);
        }
        Ok(())
    }
}
