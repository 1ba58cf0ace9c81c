//! A server with two clients. The suspect's link is in the script's hands, and the honest one's is perfect.

use std::time::Duration;

use repgraph::internals::{Forgery, reseal};
use repgraph::{
    Client, ClientConfig, ConnectionId, DatagramError, Error, Server, ServerConfig, ServerEvent, Tick, Time, Viewer,
};

use crate::game::{LEVEL, play_client, play_server, populate, reveal_all};
use crate::inputs::{Maker, Taker};
use crate::inspect::{check_exact, check_replica, poll_events, read_payload};
use crate::script::Script;
use crate::types::{Aim, Count, Equip, MAPS, SCHEMA, Voice};

const TICK: Duration = Duration::from_millis(33);
/// Keeps a run well inside the timeout, and quick.
const MAX_STEPS: usize = 100;
const MAX_SETTLING_TICKS: usize = 3000;
const INPUT_WARM_UP_TICKS: usize = 12;

pub struct Peer {
    pub client: Client,
    pub connection: ConnectionId,
    /// `None` while it sends no inputs.
    inputs: Option<Maker>,
}

pub struct Session {
    pub server: Server,
    pub suspect: Peer,
    honest: Option<Peer>,
    /// The suspect's datagrams in flight: from the server, and to it.
    pub in_flight: [Vec<Vec<u8>>; 2],
    pub now: Duration,
    /// The counts sent to the honest client, and those that it sent back.
    counted: (u32, u32),
    inputs: Taker,
}

pub fn new_client(server: &ServerConfig, nonce: u64) -> Client {
    let mut config = ClientConfig::default();
    (config.map, config.nonce, config.login) = (server.map.clone(), Some(nonce), b"ticket".to_vec());
    (config.datagram_size, config.max_actors) = (server.datagram_size, 64);
    let mut client = Client::new(SCHEMA.clone(), config).unwrap();
    client.set_level_loaded(LEVEL, true).unwrap();
    client
}

impl Peer {
    fn connect(server: &mut Server, nonce: u64, now: Time) -> Self {
        Self { client: new_client(server.config(), nonce), connection: server.connect(now).unwrap(), inputs: None }
    }
}

impl Session {
    /// The suspect has yet to shake hands. Limits are low, so that a short script can pass them.
    pub fn new(script: &mut Script) -> Self {
        Self::from_tick(script.pick(&[1, (1 << 16) - 9, (1 << 24) - 40, (1 << 32) - 9, 1 << 61]), script)
    }

    pub fn from_tick(first_tick: u64, script: &mut Script) -> Self {
        let mut config = ServerConfig::default();
        config.first_tick = Tick(first_tick);
        (config.datagram_size, config.budget) = script.pick(&[(1200, None), (256, Some(64_000)), (300, Some(9000))]);
        (config.max_calls_per_second, config.max_queued_call_bytes) = (script.pick(&[2000, 30]), 4000);
        (config.max_call_bytes, config.max_login_bytes, config.max_levels) = (4000, 16, 4);
        config.map = Some(MAPS[0].clone());
        let mut server = Server::new(SCHEMA.clone(), config).unwrap();
        let suspect = Peer::connect(&mut server, 1, Time::ZERO);
        let (honest, in_flight, now, counted, inputs) = Default::default();
        Self { server, suspect, honest, in_flight, now, counted, inputs }
    }

    pub fn add_honest_client(&mut self) {
        self.honest = Some(Peer::connect(&mut self.server, 2, self.now.into()));
    }

    pub fn players(&self) -> Vec<ConnectionId> {
        [Some(&self.suspect), self.honest.as_ref()].into_iter().flatten().map(|peer| peer.connection).collect()
    }

    /// Ticks until the clients are in, and fills the world.
    pub fn start(&mut self) {
        (0..6).for_each(|_| self.frame());
        assert!(self.suspect.client.is_connected());
        let players = self.players();
        populate(&mut self.server, &players);
        self.frame();
    }

    /// Makes the clients send inputs, and ticks until they have learnt the server's clock.
    pub fn start_inputs(&mut self) {
        self.suspect.inputs = Some(Maker::default());
        self.honest.iter_mut().for_each(|peer| peer.inputs = Some(Maker::default()));
        for _ in 0..INPUT_WARM_UP_TICKS {
            self.count();
            self.server.send(self.suspect.connection, Voice(Vec::new())).unwrap();
            self.frame();
        }
        assert!(self.suspect.client.input_tick().is_some());
    }

    /// Delivers what is in flight, and ticks.
    pub fn frame(&mut self) {
        self.deliver();
        self.tick();
    }

    pub fn deliver(&mut self) {
        let [down, up] = std::mem::take(&mut self.in_flight);
        down.iter().for_each(|datagram| drop(self.suspect.client.handle_datagram(datagram, self.now.into())));
        for datagram in up {
            self.server.handle_datagram(self.suspect.connection, &datagram, self.now.into()).ok();
        }
    }

    /// One frame of each side. What the suspect sends and is sent stays in flight.
    pub fn tick(&mut self) {
        self.now += TICK;
        let now = self.now.into();
        self.serve_events();
        self.take_inputs();
        for player in self.players() {
            self.server.set_viewers(player, &[Viewer::at([0.0; 3])]).ok();
        }
        self.server.tick(now);
        let size = self.server.config().datagram_size;
        while let Some(datagram) = self.server.poll_datagram() {
            assert!(datagram.bytes.len() <= size);
            match &mut self.honest {
                Some(peer) if peer.connection == datagram.connection => {
                    peer.client.handle_datagram(datagram.bytes, now).unwrap();
                }
                _ => self.in_flight[0].push(datagram.bytes.to_vec()),
            }
        }
        poll_events(&mut self.suspect.client);
        self.suspect.client.advance_clock(now);
        self.suspect.inputs.iter_mut().for_each(|maker| maker.frame(&mut self.suspect.client));
        while let Some(datagram) = self.suspect.client.poll_datagram(now) {
            self.in_flight[1].push(datagram.to_vec());
        }
        if let Some(Peer { client, connection, inputs }) = &mut self.honest {
            poll_events(client).into_iter().for_each(|count| client.send(Count(count)).unwrap());
            if let Some(maker) = inputs {
                client.advance_clock(now);
                maker.frame(client);
            }
            while let Some(datagram) = client.poll_datagram(now) {
                let used = self.server.handle_datagram(*connection, datagram, now);
                assert!(matches!(used, Ok(()) | Err(Error::Datagram(DatagramError::Backlog))), "{used:?}");
            }
        }
    }

    fn take_inputs(&mut self) {
        self.inputs.tick(&mut self.server);
        if let Some(Peer { connection, inputs: Some(maker), .. }) = &self.honest
            && let Some(input) = self.inputs.latest(*connection)
        {
            maker.assert_made(input);
        }
    }

    /// The game takes what clients say at its word, so their values reach the world and the honest client.
    fn serve_events(&mut self) {
        while let Some(event) = self.server.poll_event() {
            let is_honest = self.honest.as_ref().is_some_and(|peer| peer.connection == event.connection());
            match event {
                ServerEvent::Login { connection, .. } => self.server.accept(connection).unwrap(),
                ServerEvent::Call { connection, actor, payload, .. } => {
                    assert!(self.server.world().owning_connection(actor).is_none_or(|owner| owner == connection));
                    if let Some(Equip(numbers, containers)) = payload.get() {
                        self.server.write(actor, numbers).ok();
                        self.server.write(actor, containers).ok();
                    }
                    payload.get().map(|Aim(numbers)| self.server.write(actor, numbers));
                }
                ServerEvent::Message { payload, .. } if is_honest => {
                    assert_eq!(payload.get::<Count>().unwrap().0, self.counted.1);
                    self.counted.1 += 1;
                }
                ServerEvent::Message { payload, .. } => read_payload(&payload),
                ServerEvent::Disconnected { connection, reason, .. } => {
                    assert!(!is_honest, "the honest client: {reason}");
                    self.inputs.forget(connection);
                }
                _ => {}
            }
        }
    }

    /// Plays the game, and tampers with the suspect's datagrams that go one way.
    pub fn play(&mut self, to_server: bool, script: &mut Script) {
        let players = self.players();
        for _ in 0..MAX_STEPS {
            if script.is_over() {
                return;
            }
            match script.byte() % 16 {
                0..4 => self.frame(),
                4 => self.tick(),
                5..10 => play_server(&mut self.server, &players, script),
                10 => play_client(&mut self.suspect.client, script),
                11 => self.forge(to_server, script),
                12 => self.disturb(script.flag(), script),
                13 => self.count(),
                _ => self.tamper(to_server, script),
            }
        }
    }

    fn count(&mut self) {
        if let Some(peer) = &self.honest {
            self.server.send(peer.connection, Count(self.counted.0)).unwrap();
            self.counted.0 += 1;
        }
    }

    /// Loses, repeats or reorders a datagram.
    pub fn disturb(&mut self, to_server: bool, script: &mut Script) {
        let (queue, choice) = (&mut self.in_flight[usize::from(to_server)], usize::from(script.byte()));
        let Some(at) = (choice / 3).checked_rem(queue.len()) else { return };
        match choice % 3 {
            0 => drop(queue.remove(at)),
            1 => queue.push(queue[at].clone()),
            _ => queue.swap(0, at),
        }
    }

    /// Changes a datagram, and makes its check right again.
    pub fn tamper(&mut self, to_server: bool, script: &mut Script) {
        let queue = &mut self.in_flight[usize::from(to_server)];
        let Some(at) = usize::from(script.byte()).checked_rem(queue.len()) else { return };
        script.mutate(&mut queue[at]);
        queue[at].truncate(4096);
        reseal(&self.suspect.client, to_server, &mut queue[at]);
    }

    /// Adds a datagram that no peer made.
    pub fn forge(&mut self, to_server: bool, script: &mut Script) {
        let (client, first) = (&self.suspect.client, self.server.config().first_tick.0);
        let begin = if to_server { Forgery::to_server } else { Forgery::to_client };
        let forgery = begin(client, script.pick(&[0, 1, 2, 200, 8000]));
        let forgery = match script.byte() % 4 {
            0 => forgery.ack(first + u64::from(script.byte())),
            1 => forgery.piece(script.byte(), first + script.word() as u64, script.bytes(64)),
            2 => forgery.unreliable(script.bytes(128)),
            _ => forgery.raw(script.bytes(64)),
        };
        self.in_flight[usize::from(to_server)].push(forgery.seal());
    }

    /// Whatever the suspect did, the honest client ends exact, with every count answered.
    pub fn check_honest_client(&mut self) {
        self.serve_events();
        reveal_all(&mut self.server);
        let mut quiet_ticks = 0;
        for _ in 0..MAX_SETTLING_TICKS {
            self.tick();
            self.in_flight = Default::default();
            let Peer { client, connection, .. } = self.honest.as_ref().unwrap();
            let is_quiet = self.server.connection_stats(*connection).unwrap().is_settled && client.is_settled();
            quiet_ticks = if is_quiet && client.is_connected() { quiet_ticks + 1 } else { 0 };
            if quiet_ticks == 3 {
                assert_eq!(self.counted.0, self.counted.1);
                check_replica(client);
                return check_exact(&self.server, *connection, client);
            }
        }
        panic!("the honest client never settled");
    }
}
