//! An authority that plays a drift scene as a game, with its gateways and their clients, in virtual time.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use repgraph::gateway::{Address, Bus, BusState, GatewayConfig, LocalBus};
use repgraph::rayon::ThreadPoolBuilder;
use repgraph::{Actor, Client, ClientConfig, ConnectionId, Result, Server, ServerConfig, ServerEvent, Time, Viewer};
use repgraph_sim::scenes::Game;
use repgraph_sim::scenes::drift::{Scene, TICK_HZ};
use repgraph_sim::scenes::play::{Character, Play, Walk};

/// What one part has taken. Its bytes and messages are those that the authority sent, or that a gateway got.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spent {
    pub(crate) time: Duration,
    /// The part of a gateway's time that went on its connections.
    pub(crate) serving: Duration,
    pub(crate) bytes: u64,
    pub(crate) messages: u64,
}

/// Counts bytes and messages: the authority's as they go, and a gateway's as they come.
struct Metered {
    bus: LocalBus,
    counts: Arc<[AtomicU64; 2]>,
    is_authority: bool,
}

struct Part {
    server: Server,
    counts: Arc<[AtomicU64; 2]>,
    spent: Spent,
    /// By connection: its client, and its number in the game if it is a player.
    clients: HashMap<ConnectionId, (Client, Option<usize>)>,
}

pub(crate) struct Cluster {
    /// Whether spectators' clients go on acking once they are in. It makes no difference to the authority.
    pub(crate) keep_clients: bool,
    play: Play<Character>,
    bus: LocalBus,
    authority: Part,
    gateways: Vec<Part>,
    /// The viewer of each who is logging in, by its login. A player has none.
    joining: Vec<Option<Viewer>>,
    players: usize,
    now: Duration,
}

fn config() -> ServerConfig {
    let mut config = ServerConfig::default();
    config.thread_pool = Some(Arc::new(ThreadPoolBuilder::new().num_threads(1).build().expect("one thread")));
    (config.max_connections, config.timeout) = (1 << 20, Duration::from_secs(600));
    config
}

impl Part {
    fn new(server: Server, counts: Arc<[AtomicU64; 2]>) -> Self {
        Self { server, counts, spent: Spent::default(), clients: HashMap::new() }
    }

    fn spent(&self) -> Spent {
        Spent { bytes: self.counts[0].load(Relaxed), messages: self.counts[1].load(Relaxed), ..self.spent }
    }

    /// A gateway's frame: a tick, its clients' answers, and passing those on.
    fn run(&mut self, play: &Play<Character>, now: Time, flush_at: Time) -> Result<()> {
        let began = Instant::now();
        self.server.tick(now);
        self.spent.time += began.elapsed();
        let profile = self.server.take_profile();
        self.spent.serving += profile.and_then(|it| Some(it.time.part(&["serve"])?.amount)).unwrap_or_default();
        while let Some(datagram) = self.server.poll_datagram() {
            match self.clients.get_mut(&datagram.connection) {
                Some((client, _)) if client.is_caught_up() && !client.is_empty() => {
                    client.skim_datagram(datagram.bytes, now)?
                }
                Some((client, _)) => client.handle_datagram(datagram.bytes, now)?,
                None => {}
            }
        }
        let mut answers = Vec::new();
        for (&connection, (client, player)) in &mut self.clients {
            while client.poll_event().is_some() {}
            player.map_or(Ok(()), |player| play.act(player, client))?;
            answers.extend(std::iter::from_fn(|| Some((connection, client.poll_datagram(now)?.to_vec()))));
        }
        let began = Instant::now();
        answers.iter().try_for_each(|(connection, bytes)| self.server.handle_datagram(*connection, bytes, now))?;
        while self.server.poll_event().is_some() {}
        self.server.tick(flush_at);
        let time = began.elapsed();
        (self.spent.time, self.spent.serving) = (self.spent.time + time, self.spent.serving + time);
        Ok(())
    }
}

impl Cluster {
    pub(crate) fn new(scene: Scene) -> Result<Self> {
        let (mut play, bus, counts) = (Play::new(scene, 1, Walk)?, LocalBus::new(), Arc::default());
        let mut server = Server::new(play.schema(), config())?;
        play.populate(&mut server)?;
        server.open_to_gateways(Metered { bus: bus.clone(), counts: Arc::clone(&counts), is_authority: true })?;
        let (authority, (keep_clients, gateways, joining, players, now)) =
            (Part::new(server, counts), Default::default());
        Ok(Self { keep_clients, play, bus, authority, gateways, joining, players, now })
    }

    pub(crate) fn authority(&self) -> &Server {
        &self.authority.server
    }

    pub(crate) fn mover(&self, index: usize) -> Actor {
        self.play.handle(index).expect("a walker never leaves")
    }

    pub(crate) fn place(&self, index: usize) -> [f32; 3] {
        self.play.world().actors[index].position
    }

    pub(crate) fn add_gateway(&mut self, whole_world: Option<bool>) -> Result<usize> {
        let (mut settings, counts, start) = (GatewayConfig::new("bench"), Arc::default(), Instant::now());
        settings.whole_world = whole_world;
        let bus = Metered { bus: self.bus.clone(), counts: Arc::clone(&counts), is_authority: false };
        let mut server = Server::new_gateway(bus, settings, config())?;
        server.start_profiling(0, move || start.elapsed());
        self.gateways.push(Part::new(server, counts));
        while self.gateways.iter().any(|gateway| gateway.server.bus_state() != Some(&BusState::Live)) {
            self.tick()?;
        }
        Ok(self.gateways.len() - 1)
    }

    /// Logs each in through a gateway: a spectator with this viewer, or else a player.
    pub(crate) fn join(&mut self, newcomers: Vec<(usize, Option<Viewer>)>) -> Result<()> {
        let expected = self.authority().stats().connections + newcomers.len();
        for (gateway, viewer) in newcomers {
            let (mut config, gateway) = (ClientConfig::default(), &mut self.gateways[gateway]);
            (config.login, config.history_ticks) = (self.joining.len().to_string().into(), 0);
            let player = viewer.is_none().then_some(self.players);
            self.players += usize::from(player.is_some());
            self.joining.push(viewer);
            gateway
                .clients
                .insert(gateway.server.connect(self.now.into())?, (Client::new(self.play.schema(), config)?, player));
        }
        while self.authority().stats().connections < expected {
            self.tick()?;
        }
        for gateway in self.gateways.iter_mut().filter(|_| !self.keep_clients) {
            gateway.clients.retain(|_, (_, player)| player.is_some());
        }
        Ok(())
    }

    pub(crate) fn tick(&mut self) -> Result<()> {
        let length = Duration::from_secs(1) / TICK_HZ;
        self.now += length;
        self.play.step();
        let (began, server) = (Instant::now(), &mut self.authority.server);
        while let Some(event) = server.poll_event() {
            let ServerEvent::Login { connection, payload, .. } = event else {
                self.play.answer(server, event)?;
                continue;
            };
            let number: usize = String::from_utf8_lossy(&payload).parse().expect("a login is a number");
            server.accept(connection)?;
            match self.joining[number] {
                Some(viewer) => server.set_viewers(connection, &[viewer])?,
                // Players join first.
                None => self.play.seat(server, number, connection)?,
            }
        }
        self.play.write(server)?;
        server.tick(self.now.into());
        self.authority.spent.time += began.elapsed();
        self.gateways.iter_mut().try_for_each(|it| it.run(&self.play, self.now.into(), (self.now + length / 2).into()))
    }

    pub(crate) fn forget_costs(&mut self) {
        for part in self.gateways.iter_mut().chain([&mut self.authority]) {
            part.spent = Spent::default();
            part.counts.iter().for_each(|count| count.store(0, Relaxed));
        }
    }

    pub(crate) fn authority_spent(&self) -> Spent {
        self.authority.spent()
    }

    pub(crate) fn gateway_spent(&self, gateway: usize) -> Spent {
        self.gateways[gateway].spent()
    }
}

impl Metered {
    fn count(&self, message: &[u8]) {
        self.counts[0].fetch_add(message.len() as u64, Relaxed);
        self.counts[1].fetch_add(1, Relaxed);
    }
}

impl Bus for Metered {
    fn claim(&mut self) -> Result<u64> {
        self.bus.claim()
    }

    fn epoch(&self) -> u64 {
        self.bus.epoch()
    }

    fn listen(&mut self, address: Address) {
        self.bus.listen(address);
    }

    fn send(&mut self, to: Address, message: &Arc<[u8]>) {
        if self.is_authority {
            self.count(message);
        }
        self.bus.send(to, message);
    }

    fn poll(&mut self) -> Option<Arc<[u8]>> {
        self.bus.poll().inspect(|message| _ = (!self.is_authority).then(|| self.count(message)))
    }

    fn max_message(&self) -> usize {
        self.bus.max_message()
    }
}
