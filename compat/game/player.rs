//! A client's side: its transport, its events and its calls.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use repgraph::{
    ActorId, Change, Client, ClientConfig, ClientEvent, ElementChange, RemoveReason, Replica, Result, Role,
};
use repgraph_compat::{Ledger, PATIENCE, Phase, Player, QuicAddress, Seat};
use repgraph_quic::{QuicClient, QuicClientConfig, Trust};

use crate::calls::{self, Aim, Cargo, Chat, Fire, Kind, Music, Side, Terrain, Voice};
use crate::classes::{self, Body, CELLAR, Goods, MAP_ACTORS, Shield};
use crate::view::View;

pub fn start(seed: u64, seat: usize, quic: Option<QuicAddress>) -> Box<dyn Player> {
    let mut rng = Rng::with_seed(seed << 8 | (seat as u64 + 1));
    let mut config = ClientConfig::default();
    config.map = Some(classes::map());
    config.timeout = PATIENCE;
    config.datagram_size = crate::datagram_size(seed);
    config.login = crate::login(seat);
    config.nonce = Some(rng.u64(..));
    let client = Client::new(crate::schema(seed), config).expect("the config is valid");
    let transport = match quic {
        None => Transport::Links(client.into()),
        Some(QuicAddress { socket, fingerprint }) => {
            let trust = Trust::fingerprint(fingerprint.parse().expect("the other build's fingerprint can be read"));
            let mut config = QuicClientConfig::new(socket, trust);
            config.connect_timeout = PATIENCE;
            Transport::Quic(QuicClient::connect(client, config).expect("loopback has a free port").into())
        }
    };
    Box::new(Game { transport, rng, seed, seat, pawn: None, has_cellar: false, serials: BTreeMap::new() })
}

enum Transport {
    Links(Box<Client>),
    Quic(Box<QuicClient>),
}

impl Transport {
    fn client(&mut self) -> &mut Client {
        match self {
            Self::Links(client) => client,
            Self::Quic(client) => client,
        }
    }

    fn receive(&mut self, now: Duration, seat: &mut Seat) {
        match self {
            Self::Links(client) => {
                while let Some(datagram) = seat.down.receive(now) {
                    // Copies and late datagrams are refused. A broken one ends the connection, which is noticed.
                    client.handle_datagram(&datagram, now.into()).ok();
                }
                client.advance_clock(now.into());
            }
            Self::Quic(client) => {
                client.receive();
                let now = client.now();
                client.advance_clock(now);
            }
        }
    }

    fn transmit(&mut self, now: Duration, seat: &mut Seat) {
        match self {
            Self::Links(client) => {
                while let Some(datagram) = client.poll_datagram(now.into()) {
                    seat.up.send(datagram, now);
                }
            }
            Self::Quic(client) => client.transmit(),
        }
    }
}

struct Game {
    transport: Transport,
    rng: Rng,
    seed: u64,
    seat: usize,
    /// The actor that came already possessed, which stays this player's for the round.
    pawn: Option<ActorId>,
    has_cellar: bool,
    /// The serial number of the last actor that had each id.
    serials: BTreeMap<u64, u32>,
}

impl Player for Game {
    fn frame(&mut self, phase: Phase, now: Duration, seat: &mut Seat) {
        self.transport.receive(now, seat);
        let ledger = &mut seat.ledger;
        while let Some(event) = self.transport.client().poll_event() {
            self.handle(event, ledger);
        }
        let client = self.transport.client();
        client.actors().for_each(|replica| note_state(&replica, ledger));
        ledger.client_has(client.actors().map(|replica| {
            let view = View::on_client(&replica);
            (view.serial(), view.text(), replica.tick().0)
        }));
        match phase {
            Phase::Play => self.act(ledger).expect("the client takes a valid action"),
            Phase::Leave if self.seat != 0 => client.disconnect(crate::GOODBYE),
            _ => {}
        }
        self.transport.transmit(now, seat);
    }
}

impl Game {
    fn handle(&mut self, event: ClientEvent, ledger: &mut Ledger) {
        let client = self.transport.client();
        let replica = |id| client.actor(id).expect("an event's actor can be read");
        let body = |id| replica(id).read::<Body>().expect("every class has a body");
        match event {
            ClientEvent::Connected => ledger.saw("connected"),
            ClientEvent::Disconnected { reason, .. } => {
                crate::check_ending(self.seat, &reason);
                ledger.saw("the client knows why it ended");
            }
            ClientEvent::WorldReset { new_map, .. } => {
                assert_eq!(new_map, None, "the builds hash the map differently");
                ledger.saw("world reset");
            }
            ClientEvent::MatchStarted => ledger.saw("match started"),
            ClientEvent::BeginPlay(_) => ledger.saw("begin play"),
            ClientEvent::Spawned(notice) => {
                let serial = body(notice.id).serial;
                if self.serials.insert(notice.id.0, serial).is_some_and(|former| former != serial) {
                    ledger.saw("id reused");
                }
                if replica(notice.id).role() == Role::Autonomous {
                    self.pawn = Some(notice.id);
                }
            }
            ClientEvent::Changed(notice, change) => {
                note_change(&change, ledger);
                if is_from_map(notice.id) {
                    ledger.saw("map actor changed");
                }
            }
            ClientEvent::OwnerChanged(_) => ledger.saw("owner changed"),
            ClientEvent::ParentChanged(_) => ledger.saw("parent changed"),
            ClientEvent::Resolved(..) => ledger.saw("reference resolved"),
            ClientEvent::Unresolved(..) => ledger.saw("reference unresolved"),
            ClientEvent::Removed(_, reason, remains) => check_removal(&remains.replica(), reason, ledger),
            ClientEvent::Call(notice, payload) => {
                let cargo = calls::run(Side::Client, ledger, Some(notice.id), &payload);
                assert!(body(notice.id).stamp >= cargo.stamp, "a call ran ahead of its state");
            }
            ClientEvent::Message { payload, .. } => drop(calls::run(Side::Client, ledger, None, &payload)),
            _ => {}
        }
    }

    fn act(&mut self, ledger: &mut Ledger) -> Result<()> {
        let (client, cargo) = (self.transport.client(), Cargo::random(&mut self.rng));
        crate::inputs::send(client, self.seed, &mut self.rng, ledger)?;
        let pawn = Some(self.pawn.expect("the player has a pawn"));
        match self.rng.u8(..16) {
            0 | 1 => call::<Fire>(client, pawn, cargo, ledger),
            2 | 3 => call::<Aim>(client, pawn, cargo, ledger),
            4 => call::<Chat>(client, None, cargo, ledger),
            5 => call::<Voice>(client, None, cargo, ledger),
            6 => call::<Terrain>(client, None, cargo, ledger),
            7 => call::<Music>(client, None, cargo, ledger),
            8 => {
                self.has_cellar = !self.has_cellar;
                ledger.to_server.made(Some("levels"), format!("loaded: {}", self.has_cellar));
                client.set_level_loaded(CELLAR, self.has_cellar)
            }
            _ => Ok(()),
        }
    }
}

fn call<C: Kind>(client: &mut Client, actor: Option<ActorId>, cargo: Cargo, ledger: &mut Ledger) -> Result<()> {
    C::enter(&mut ledger.to_server, actor, &cargo);
    match actor {
        Some(id) => client.call(id, C::from(cargo)),
        None => client.send(C::from(cargo)),
    }
}

fn is_from_map(id: ActorId) -> bool {
    id.0 <= MAP_ACTORS.into()
}

fn check_removal(last: &Replica<'_>, reason: RemoveReason, ledger: &mut Ledger) {
    let view = View::on_client(last);
    ledger.check_state(view.serial(), &view.text(), last.tick().0);
    ledger.saw(match reason {
        RemoveReason::NotRelevant => "removed: not relevant",
        RemoveReason::Destroyed => "removed: destroyed",
        RemoveReason::LevelUnloaded => "removed: level unloaded",
        RemoveReason::TornOff => "removed: torn off",
        other => panic!("the release has no such reason: {other:?}"),
    });
    if is_from_map(last.id()) {
        ledger.saw("map actor removed");
    }
}

fn note_state(replica: &Replica<'_>, ledger: &mut Ledger) {
    let is_large = replica.get(Goods::BLOB).is_some_and(|blob| blob.len() > crate::LARGEST_DATAGRAM);
    let states = [
        (replica.is_dormant() && !is_from_map(replica.id()), "dormant"),
        (replica.role() == Role::Autonomous, "possessed"),
        (replica.is_attached(), "attached"),
        (replica.parent().is_some() && !replica.is_attached(), "dependent"),
        (is_large, "state larger than a datagram"),
    ];
    states.into_iter().filter(|(holds, _)| *holds).for_each(|(_, state)| ledger.saw(state));
}

fn note_change(change: &Change, ledger: &mut Ledger) {
    fn verb<K, T>(element: &ElementChange<K, T>) -> &'static str {
        match element {
            ElementChange::Added { .. } => "added",
            ElementChange::Changed { .. } => "changed",
            ElementChange::Removed { .. } => "removed",
        }
    }
    change.elements(Goods::ITEMS).iter().for_each(|item| ledger.saw(format!("list item {}", verb(item))));
    change.elements(Goods::PRICES).iter().for_each(|entry| ledger.saw(format!("map entry {}", verb(entry))));
    if change.elements(Goods::ITEMS).iter().filter(|item| verb(item) == "removed").count() > 256 {
        ledger.saw("over 256 list items removed");
    }
    if change.inserted::<Shield>() {
        ledger.saw("component inserted");
    }
    if change.removed::<Shield>().is_some() {
        ledger.saw("component removed");
    }
}
