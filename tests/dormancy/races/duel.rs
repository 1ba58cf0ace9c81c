//! One server, one client and one chest, with every datagram in the test's hands and the promises checked at each step.

use std::collections::VecDeque;
use std::time::Duration;

use repgraph::{
    Actor, ActorId, ClassSettings, Client, ClientConfig, ClientEvent, ConnectionId, Dormancy, Map, Presence, Schema,
    Server, ServerConfig, ServerEvent, Vec3,
};

use crate::fixture::{Chest, Creak, FAR, NEAR, Unlock, chest_at, map_of, schema};

const ID: ActorId = ActorId(1);
/// Longer than the wait for a probe, so that any tick can ask about a loss.
const TICK: Duration = Duration::from_millis(50);
const MAX_SETTLE_ROUNDS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// It is owned by the client, which may therefore call on it.
    Spawned,
    Kept,
    OnMap,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// The server ticks. This is what closes a channel.
    Tick,
    /// A write, which flushes a sleeper.
    Write,
    /// The chest wakes, or is put to sleep if it is awake.
    WakeOrSleep,
    Multicast,
    Destroy,
    /// The viewer goes out of range, or comes back.
    LeaveOrReturn,
    /// The chest is carried to the other of the viewer's two places.
    Carry,
    HideOrShow,
    OwnOrDisown,
    /// The server gets the client's oldest datagram.
    Ack,
    DropAck,
    /// The client gets the server's oldest datagram, and answers.
    Deliver,
    Drop,
    /// The server's second oldest datagram overtakes the oldest.
    Reorder,
    ClientCall,
}

impl Step {
    /// Whether it touches only the client, the front of its inbox and the back of the server's.
    pub fn is_on_client(self) -> bool {
        matches!(self, Self::Deliver | Self::Drop | Self::Reorder | Self::ClientCall)
    }

    /// Whether it changes the world, and so needs a tick to be sent.
    pub fn is_play(self) -> bool {
        !self.is_on_client() && !matches!(self, Self::Tick | Self::Ack | Self::DropAck)
    }
}

/// What all replays share.
pub struct Setup {
    kind: Kind,
    schema: Schema,
    map: Option<Map>,
    lingers: bool,
}

impl Setup {
    pub fn new(kind: Kind, tune: impl FnOnce(&mut ClassSettings)) -> Self {
        let mut lingers = false;
        let schema = schema(|class| {
            (class.hold, class.keep) = (Duration::ZERO, kind == Kind::Kept);
            tune(class);
            lingers = !class.linger.is_zero();
        });
        Self { kind, map: (kind == Kind::OnMap).then(|| map_of(&schema, &[NEAR])), schema, lingers }
    }
}

/// A multicast that was made.
struct Made {
    /// Whether it must run. `None` where the chest went out of sight in its tick, or may have lingered.
    is_due: Option<bool>,
    /// The least gold that the client may show when it runs.
    gold: u32,
    has_run: bool,
}

pub struct Duel<'a> {
    setup: &'a Setup,
    server: Server,
    client: Client,
    connection: ConnectionId,
    chest: Actor,
    /// Each side has its own clock, so that a step on one changes nothing on the other.
    server_time: Duration,
    client_time: Duration,
    down: VecDeque<Vec<u8>>,
    up: VecDeque<Vec<u8>>,

    eye: Vec3,
    place: Vec3,
    gold: u32,
    is_awake: bool,
    is_hidden: bool,
    is_owned: bool,
    was_in_sight: bool,
    /// Since the client first had it, it has been out of sight at some tick.
    may_have_left: bool,
    was_uprooted: bool,
    was_disowned: bool,
    multicasts: Vec<Made>,
    /// How many of those a tick has sent.
    multicasts_sent: usize,
    unlocks_made: u32,
    unlocks_run: Vec<u32>,
    is_shown: bool,
    shown_gold: u32,
}

/// The list follows from the gold, so a mix of two states shows. Each write drops an element and adds one.
fn items_for(gold: u32) -> Vec<u32> {
    (gold + 1..gold + 4).collect()
}

impl<'a> Duel<'a> {
    /// The client has joined, and has yet to be sent anything about the chest.
    pub fn new(setup: &'a Setup) -> Self {
        let (mut config, mut client_config) = (ServerConfig::default(), ClientConfig::default());
        (config.map, config.timeout) = (setup.map.clone(), Duration::from_secs(3600));
        (client_config.map, client_config.timeout, client_config.nonce) = (setup.map.clone(), config.timeout, Some(1));
        let mut server = Server::new(setup.schema.clone(), config).unwrap();
        let chest = server.world().find(ID).unwrap_or_else(|| server.spawn_with_id(ID, chest_at(NEAR)).unwrap());
        let mut duel = Self {
            setup,
            connection: server.connect(Duration::ZERO.into()).unwrap(),
            client: Client::new(setup.schema.clone(), client_config).unwrap(),
            server,
            chest,
            server_time: Duration::ZERO,
            client_time: Duration::ZERO,
            down: VecDeque::new(),
            up: VecDeque::new(),
            eye: NEAR,
            place: NEAR,
            gold: 0,
            is_awake: false,
            is_hidden: false,
            is_owned: false,
            was_in_sight: false,
            may_have_left: false,
            was_uprooted: false,
            was_disowned: false,
            multicasts: Vec::new(),
            multicasts_sent: 0,
            unlocks_made: 0,
            unlocks_run: Vec::new(),
            is_shown: setup.kind == Kind::OnMap,
            shown_gold: 0,
        };
        duel.exchange();
        while !duel.client.is_connected() {
            duel.tick();
            duel.exchange();
        }
        duel.look_from(NEAR);
        duel.was_in_sight = false;
        if setup.kind == Kind::Spawned {
            duel.take(Step::OwnOrDisown);
        }
        duel
    }

    /// Where the chest stands, how many channels are open, and how many datagrams are on their way down and up.
    pub fn standing(&self) -> (Presence, usize, usize, usize) {
        let presence = self.server.explain(self.connection, self.chest).unwrap().presence;
        (presence, self.server.connection_stats(self.connection).unwrap().channels, self.down.len(), self.up.len())
    }

    /// Whether the client holds the chest asleep. `None` if it does not hold it.
    pub fn sleeps_on_client(&self) -> Option<bool> {
        self.client.actor(ID).map(|chest| chest.is_dormant())
    }

    fn is_alive(&self) -> bool {
        self.server.contains(self.chest)
    }

    fn is_in_sight(&self) -> bool {
        self.eye == self.place && !self.is_hidden
    }

    pub fn can(&self, step: Step) -> bool {
        match step {
            Step::Tick | Step::LeaveOrReturn => true,
            Step::Ack | Step::DropAck => !self.up.is_empty(),
            Step::Deliver | Step::Drop => !self.down.is_empty(),
            Step::Reorder => self.down.len() > 1,
            Step::ClientCall => self.client.actor(ID).is_some_and(|chest| chest.is_owned()),
            _ => self.is_alive(),
        }
    }

    pub fn take(&mut self, step: Step) {
        let (server, chest) = (&mut self.server, self.chest);
        let other = |place: Vec3| if place == NEAR { FAR } else { NEAR };
        match step {
            Step::Tick => self.tick(),
            Step::Write => {
                self.gold += 1;
                server.set(chest, Chest::GOLD, self.gold).unwrap();
                server.set(chest, Chest::ITEMS, items_for(self.gold)).unwrap();
            }
            Step::WakeOrSleep => {
                self.is_awake ^= true;
                server.set_dormancy(chest, if self.is_awake { Dormancy::Awake } else { Dormancy::All }).unwrap();
            }
            Step::Multicast => {
                server.call(chest, Creak(self.multicasts.len() as u32)).unwrap();
                self.multicasts.push(Made { is_due: None, gold: self.gold, has_run: false });
            }
            Step::Destroy => {
                server.despawn(chest).unwrap();
                self.may_have_left = true;
            }
            Step::LeaveOrReturn => self.look_from(other(self.eye)),
            Step::Carry => {
                (self.place, self.was_uprooted) = (other(self.place), true);
                server.set_position(chest, self.place).unwrap();
            }
            Step::HideOrShow => {
                (self.is_hidden, self.was_uprooted) = (!self.is_hidden, true);
                server.set_hidden(chest, self.is_hidden).unwrap();
            }
            Step::OwnOrDisown => {
                self.is_owned ^= true;
                self.was_disowned |= !self.is_owned;
                if self.is_owned { server.set_owner(chest, self.connection) } else { server.clear_owner(chest) }
                    .unwrap();
            }
            Step::Ack => self.ack(),
            Step::DropAck => drop(self.up.pop_front()),
            Step::Drop => drop(self.down.pop_front()),
            Step::Deliver | Step::Reorder => {
                self.deliver(usize::from(step == Step::Reorder));
                self.answer();
            }
            Step::ClientCall => {
                self.client.call(ID, Unlock(self.unlocks_made)).unwrap();
                self.unlocks_made += 1;
                self.answer();
            }
        }
    }

    fn look_from(&mut self, eye: Vec3) {
        self.eye = eye;
        self.server.move_viewer(self.connection, eye, Vec3::X).unwrap();
    }

    fn tick(&mut self) {
        let is_in_sight = self.is_in_sight();
        let is_sure = is_in_sight || !(self.was_in_sight || self.setup.lingers);
        for made in &mut self.multicasts[self.multicasts_sent..] {
            made.is_due = is_sure.then_some(is_in_sight);
            // Only a sleeper's calls wait for its state.
            made.gold = if is_in_sight && !self.is_awake { made.gold } else { 0 };
        }
        (self.multicasts_sent, self.was_in_sight) = (self.multicasts.len(), is_in_sight);
        self.may_have_left |= !is_in_sight;
        self.server_time += TICK;
        self.server.tick(self.server_time.into());
        while let Some(datagram) = self.server.poll_datagram() {
            self.down.push_back(datagram.bytes.to_vec());
        }
    }

    fn ack(&mut self) {
        let datagram = self.up.pop_front().unwrap();
        self.server.handle_datagram(self.connection, &datagram, self.server_time.into()).unwrap();
        while let Some(event) = self.server.poll_event() {
            match event {
                ServerEvent::Login { connection, .. } => self.server.accept(connection).unwrap(),
                ServerEvent::Call { payload, .. } => self.unlocks_run.push(payload.get::<Unlock>().unwrap().0),
                other => panic!("{other:?}"),
            }
        }
    }

    fn deliver(&mut self, place: usize) {
        let datagram = self.down.remove(place).unwrap();
        self.client.handle_datagram(&datagram, self.client_time.into()).unwrap();
        while let Some(event) = self.client.poll_event() {
            self.note(&event);
        }
        assert_eq!(self.client.contains(ID), self.is_shown, "the events and the replica disagree");
        if let Some(chest) = self.client.actor(ID).and_then(|chest| chest.read::<Chest>()) {
            assert_eq!(chest.items, items_for(chest.gold), "a mix of two states");
            assert!(std::mem::replace(&mut self.shown_gold, chest.gold) <= chest.gold, "it went back in time");
        }
    }

    fn note(&mut self, event: &ClientEvent) {
        match event {
            ClientEvent::Spawned(_) => assert!(!std::mem::replace(&mut self.is_shown, true), "a second spawn"),
            ClientEvent::Removed(..) => {
                assert!(std::mem::replace(&mut self.is_shown, false), "a second removal");
                let is_rooted = self.setup.kind == Kind::OnMap && !self.was_uprooted && self.is_alive();
                assert!(self.may_have_left && !is_rooted, "a removal with no cause");
            }
            ClientEvent::Call(_, call) => {
                let number = call.get::<Creak>().unwrap().0 as usize;
                assert!(self.is_shown, "call {number} ran without its actor");
                assert!(self.multicasts[number..].iter().all(|made| !made.has_run), "call {number} ran twice, or late");
                let gold = self.client.get(ID, Chest::GOLD).unwrap();
                assert!(gold >= self.multicasts[number].gold, "call {number} ran ahead of its state");
                self.multicasts[number].has_run = true;
            }
            _ => {}
        }
    }

    fn answer(&mut self) {
        self.client_time += TICK;
        while let Some(datagram) = self.client.poll_datagram(self.client_time.into()) {
            self.up.push_back(datagram.to_vec());
        }
    }

    fn exchange(&mut self) {
        while !self.down.is_empty() {
            self.deliver(0);
        }
        self.answer();
        while !self.up.is_empty() {
            self.ack();
        }
    }

    /// Delivers everything, until a tick finds all of it acked.
    pub fn settle(&mut self) {
        for _ in 0..MAX_SETTLE_ROUNDS {
            self.exchange();
            self.tick();
            if self.server.connection_stats(self.connection).unwrap().is_settled && self.client.is_settled() {
                return;
            }
        }
        panic!("the traffic does not stop");
    }

    /// Settles and checks. A client that keeps the chest out of range is then walked to it, and checked again.
    pub fn finish(&mut self) {
        self.settle();
        self.check_converged();
        if self.is_shown && !(self.is_alive() && self.is_in_sight()) {
            self.take(Step::LeaveOrReturn);
            self.settle();
            self.check_converged();
        }
        for (number, made) in self.multicasts.iter().enumerate() {
            assert!(made.is_due.is_none_or(|is_due| is_due == made.has_run), "call {number} ran: {}", made.has_run);
        }
        assert!(self.unlocks_run.is_sorted_by(|a, b| a < b), "the client's calls ran as {:?}", self.unlocks_run);
        if self.is_alive() && !self.was_disowned {
            assert_eq!(self.unlocks_run.len(), self.unlocks_made as usize, "a client's call was dropped");
        }
    }

    fn check_converged(&self) {
        let is_relevant = self.is_alive() && self.is_in_sight();
        let channels = self.server.connection_stats(self.connection).unwrap().channels;
        assert_eq!(channels, usize::from(is_relevant && self.is_awake), "open channels");
        let Some(shown) = self.client.actor(ID) else {
            let is_rooted = self.setup.kind == Kind::OnMap && self.is_alive() && !self.was_uprooted;
            return assert!(!is_relevant && !is_rooted, "the client lacks the chest");
        };
        if is_relevant {
            assert_eq!(shown.read::<Chest>(), self.server.world().read(self.chest).ok());
            assert_eq!((shown.is_dormant(), shown.is_owned()), (!self.is_awake, self.is_owned));
            return;
        }
        let is_far = shown.get(Chest::POSITION) != Some(self.eye);
        let may_keep = match self.setup.kind {
            Kind::Spawned => false,
            // Its death is told on the return, which `finish` checks.
            Kind::Kept => !self.is_alive() || !self.is_awake && !self.is_hidden,
            Kind::OnMap => true,
        };
        assert!(is_far && may_keep && shown.is_dormant(), "the client still has the chest");
    }
}
