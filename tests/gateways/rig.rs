//! An authority, its gateways and their clients, in virtual time.

use std::time::Duration;

use repgraph::gateway::{BusState, GatewayConfig};
use repgraph::{
    Actor, Call, Client, ClientConfig, ClientEvent, ClientState, ConnectionId, Server, ServerConfig, ServerEvent,
    Viewer,
};
use repgraph_sim::bus::Switchboard;

use crate::game::{schema, soldier};

pub const TICK: Duration = Duration::from_millis(50);
pub const SECOND: usize = 20;
/// The authority's end of the bus.
pub const AUTHORITY: usize = 0;

pub struct Gateway {
    pub server: Server,
    pub end: usize,
    pub is_frozen: bool,
}

pub struct Player {
    pub client: Client,
    pub events: Vec<ClientEvent>,
    /// Whether every datagram to it is lost.
    pub is_deaf: bool,
    /// Its gateway, and its connection there.
    door: (usize, ConnectionId),
    connection: Option<ConnectionId>,
}

pub struct Rig {
    pub board: Switchboard,
    pub authority: Server,
    pub gateways: Vec<Gateway>,
    pub players: Vec<Player>,
    pub events: Vec<ServerEvent>,
    pub accepts_logins: bool,
    pub now: Duration,
}

impl Rig {
    /// With two stock gateways.
    pub fn new() -> Self {
        Self::with_config(|_| ())
    }

    pub fn with_config(change: impl FnOnce(&mut ServerConfig)) -> Self {
        let mut config = ServerConfig::default();
        change(&mut config);
        let mut rig = Self::around(Server::new(schema(), config).unwrap());
        ["east", "west"].into_iter().for_each(|name| _ = rig.add_gateway(GatewayConfig::new(name)));
        rig
    }

    /// With no gateways yet. The bus takes only the smallest messages.
    pub fn around(mut authority: Server) -> Self {
        let board = Switchboard::new(1, 4_096);
        authority.open_to_gateways(board.jack()).unwrap();
        let (gateways, players, events) = Default::default();
        Self { board, authority, gateways, players, events, accepts_logins: true, now: Duration::ZERO }
    }

    /// Ticks until it is live or has failed.
    pub fn add_gateway(&mut self, config: GatewayConfig) -> usize {
        let jack = self.board.jack();
        let (end, server) = (jack.number(), Server::new_gateway(jack, config, ServerConfig::default()).unwrap());
        self.gateways.push(Gateway { server, end, is_frozen: false });
        let gateway = self.gateways.len() - 1;
        self.tick_until(|rig| !matches!(rig.state(gateway), BusState::Joining(_)));
        gateway
    }

    pub fn state(&self, gateway: usize) -> &BusState {
        self.gateways[gateway].server.bus_state().unwrap()
    }

    pub fn connect_as(&mut self, gateway: usize, schema: repgraph::Schema) -> usize {
        let mut config = ClientConfig::default();
        (config.login, config.map) = (vec![self.players.len() as u8], self.authority.config().map.clone());
        config.nonce = Some(self.players.len() as u64);
        config.timeout = config.timeout.max(self.authority.config().timeout);
        let door = (gateway, self.gateways[gateway].server.connect(self.now.into()).unwrap());
        let client = Client::new(schema, config).unwrap();
        self.players.push(Player { client, events: Vec::new(), is_deaf: false, door, connection: None });
        self.players.len() - 1
    }

    /// Ticks until it is in, and has it look from this far along the X axis.
    pub fn join(&mut self, gateway: usize, x: f32) -> usize {
        let player = self.connect_as(gateway, schema());
        self.tick_until(|rig| rig.client(player).is_connected());
        self.authority.set_viewers(self.connection(player), &[Viewer::at([x, 0.0, 0.0])]).unwrap();
        player
    }

    pub fn join_with_pawn(&mut self, gateway: usize, x: f32) -> (usize, Actor) {
        let (player, pawn) = (self.join(gateway, x), self.authority.spawn(soldier(x)).unwrap());
        self.authority.set_viewers(self.connection(player), &[Viewer::following(pawn)]).unwrap();
        self.authority.possess(self.connection(player), pawn).unwrap();
        self.run(5);
        (player, pawn)
    }

    pub fn client(&self, player: usize) -> &Client {
        &self.players[player].client
    }

    /// Its id on the authority.
    pub fn connection(&self, player: usize) -> ConnectionId {
        self.players[player].connection.unwrap()
    }

    pub fn holds(&self, player: usize, actor: Actor) -> bool {
        self.client(player).contains(self.authority.id(actor).unwrap())
    }

    pub fn mirrors(&self, gateway: usize, actor: Actor) -> bool {
        self.gateways[gateway].server.world().find(self.authority.id(actor).unwrap()).is_some()
    }

    #[track_caller]
    pub fn ending(&self, player: usize) -> String {
        let ClientState::Disconnected(reason) = self.client(player).state() else { panic!("it has not ended") };
        reason.to_string()
    }

    /// The calls and messages of one type that a client has run.
    pub fn ran<C: Call>(&self, player: usize) -> Vec<C> {
        let of = |event: &ClientEvent| match event {
            ClientEvent::Call(_, payload) | ClientEvent::Message { payload, .. } => payload.get(),
            _ => None,
        };
        self.players[player].events.iter().filter_map(of).collect()
    }

    /// Those that the authority's game has been given.
    pub fn given<C: Call>(&self) -> Vec<C> {
        let of = |event: &ServerEvent| match event {
            ServerEvent::Call { payload, .. } | ServerEvent::Message { payload, .. } => payload.get(),
            _ => None,
        };
        self.events.iter().filter_map(of).collect()
    }

    /// The connections that the game has heard the end of, each with why and with what it owned.
    pub fn endings(&self) -> Vec<(ConnectionId, String, Vec<Actor>)> {
        let of = |event: &ServerEvent| match event {
            ServerEvent::Disconnected { connection, reason, owned, .. } => {
                Some((*connection, reason.to_string(), owned.clone()))
            }
            _ => None,
        };
        self.events.iter().filter_map(of).collect()
    }

    /// On a perfect bus, the clients then have this tick, and the authority's game has their answers.
    pub fn tick(&mut self) {
        self.now += TICK / 2;
        self.board.set_time(self.now);
        self.authority.tick(self.now.into());
        self.run_gateways();
        for Player { client, events, door: (gateway, connection), .. } in &mut self.players {
            client.advance_clock(self.now.into());
            let gateway = &mut self.gateways[*gateway];
            while let Some(datagram) = client.poll_datagram(self.now.into()).filter(|_| !gateway.is_frozen) {
                gateway.server.handle_datagram(*connection, datagram, self.now.into()).ok();
            }
            events.extend(std::iter::from_fn(|| client.poll_event()));
        }
        self.now += TICK / 2;
        self.board.set_time(self.now);
        self.run_gateways();
        while let Some(event) = self.authority.poll_event() {
            if let ServerEvent::Login { connection, payload, .. } = &event {
                self.players[usize::from(payload[0])].connection = Some(*connection);
                self.accepts_logins.then(|| self.authority.accept(*connection).unwrap());
            }
            self.events.push(event);
        }
    }

    fn run_gateways(&mut self) {
        for (number, Gateway { server, .. }) in self.gateways.iter_mut().enumerate().filter(|(_, it)| !it.is_frozen) {
            while server.poll_event().is_some() {}
            server.tick(self.now.into());
            while let Some(datagram) = server.poll_datagram() {
                let hears = |player: &&mut Player| player.door == (number, datagram.connection) && !player.is_deaf;
                for player in self.players.iter_mut().filter(hears) {
                    player.client.handle_datagram(datagram.bytes, self.now.into()).ok();
                }
            }
        }
    }

    pub fn run(&mut self, ticks: usize) {
        (0..ticks).for_each(|_| self.tick());
    }

    #[track_caller]
    pub fn tick_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        for _ in 0..60 * SECOND {
            if is_done(self) {
                return;
            }
            self.tick();
        }
        panic!("the condition did not hold within a minute");
    }
}

#[track_caller]
pub fn assert_says(text: impl ToString, part: &str) {
    assert!(text.to_string().contains(part), "{:?} should say {part:?}", text.to_string());
}
