//! One seed from start to end: spells of play on bad links, each followed by healing.

use std::time::Duration;

use fastrand::Rng;
use repgraph::{DatagramError, Drain, Error, Server};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::actions::{self, Action};
use super::calls::Made;
use super::classes::KINDS;
use super::graphs::set_any_driver;
use super::model::{Eye, History, Model, Sight, Tag};
use super::plan::{Plan, one_in, pick};
use super::players::{Line, Peer, Stage};
use super::relevancy::Relevancy;
use super::report::{Checked, Path, Paths, Trace, ensure};
use crate::{Link, LinkConfig};

const SPELLS: u32 = 2;
/// With the healing after each, a seed has over 2,000 ticks.
const SPELL_TICKS: u32 = 1_000;

pub(super) struct Run {
    pub rng: Rng,
    pub plan: Plan,
    pub server: Server,
    /// None, unless this seed takes them from the server.
    drains: Vec<Drain>,
    pub now: Duration,
    pub lines: Vec<Line>,
    pub peers: Vec<Option<Peer>>,
    pub model: Model,
    relevancy: Relevancy,
    actions: Vec<Action>,
    pub movers: Vec<Tag>,
    pub recent: [Option<Tag>; 6],
    /// A seat, an actor of its own and the heir of its id, and the tick until which it calls on the one that it holds.
    pub replaced: Option<(usize, [Tag; 2], u64)>,
    pub is_playing: bool,
    map_seed: u64,
    /// Every call that was made, by its number.
    pub calls: Vec<Made>,
    /// The server's calls of this tick, each with a seat that it may reach.
    pub outgoing: Vec<(usize, Made)>,
    pub digest: u64,
    pub paths: Paths,
    pub trace: Trace,
}

impl Run {
    pub fn new(seed: u64) -> Checked<Self> {
        let mut rng = Rng::with_seed(xxh3_64_with_seed(&[], seed));
        let plan = Plan::new(&mut rng);
        let mut server = Server::new(plan.schema()?, plan.server_config(&mut rng))?;
        plan.fogged_class.map_or(Ok(()), |class| (KINDS[class].set_fog)(&mut server))?;
        let sight =
            || Sight { eyes: vec![Eye::default()], group_history: History::starting_with(0), ..Sight::default() };
        let model = Model {
            tick: server.config().first_tick.0,
            routes: set_any_driver(&mut server, &mut rng)?,
            sights: (0..plan.seats).map(|_| sight()).collect(),
            ..Model::default()
        };
        let line = |_| {
            let config = plan.link(&mut rng);
            let [up, down] = [(); 2].map(|()| Link::new(config, rng.u64(..)).expect("the plan's links are valid"));
            Line { up, down, cut_until: 0, is_stalled: false, faults: 0, troubled_at: model.tick }
        };
        Ok(Self {
            lines: (0..plan.seats).map(line).collect(),
            peers: (0..plan.seats).map(|_| None).collect(),
            drains: if one_in(&mut rng, 4) { server.take_drains() } else { Vec::new() },
            actions: actions::mix(&mut rng),
            map_seed: rng.u64(..),
            now: Duration::from_secs(pick(&mut rng, &[0, 1, 4_294_960])),
            relevancy: Relevancy::default(),
            movers: Vec::new(),
            recent: Default::default(),
            replaced: None,
            is_playing: false,
            calls: Vec::new(),
            outgoing: Vec::new(),
            digest: 0,
            paths: Paths::default(),
            trace: Trace::default(),
            rng,
            plan,
            server,
            model,
        })
    }

    pub fn ticks(&self) -> u64 {
        self.model.tick - self.server.config().first_tick.0
    }

    pub fn play(&mut self) -> Checked {
        self.reset_world(self.map_seed)?;
        let reset_odds = pick(&mut self.rng, &[400, 2_000, u32::MAX, u32::MAX, u32::MAX]);
        for _ in 0..SPELLS {
            for _ in 0..SPELL_TICKS {
                self.act()?;
                if one_in(&mut self.rng, reset_odds) {
                    self.next_match()?;
                }
                self.tick()?;
            }
            self.heal()?;
            for line in &mut self.lines {
                let config = self.plan.link(&mut self.rng);
                line.up.set_config(config).and(line.down.set_config(config)).expect("the plan's links are valid");
                line.troubled_at = self.model.tick;
            }
        }
        if self.model.tick >> 16 != self.server.config().first_tick.0 >> 16 {
            self.paths.count(Path::TickWrapped);
        }
        Ok(())
    }

    /// What the game does between two ticks.
    fn act(&mut self) -> Checked {
        self.trace.subject = (None, None);
        let seat = self.rng.usize(..self.plan.seats * 2);
        if seat < self.plan.seats {
            self.tend_seat(seat)?;
        }
        if one_in(&mut self.rng, if self.plan.is_crush { 300 } else { 50 }) {
            self.change_weather()?;
        }
        if !self.is_playing && one_in(&mut self.rng, 100) {
            self.server.begin_play();
            self.is_playing = true;
        }
        if self.movers.len() < self.plan.movers {
            let tag = if self.plan.is_crush { pick(&mut self.rng, &self.model.present) } else { self.any_actor() };
            self.movers.extend(Some(tag).filter(|tag| !self.movers.contains(tag)));
        } else if !self.plan.is_crush && one_in(&mut self.rng, 10) {
            self.movers.swap_remove(self.rng.usize(..self.movers.len()));
        }
        self.move_movers()?;
        self.walk_a_viewer()?;
        self.call_on_replaced()?;
        let count = if self.plan.is_crush { u8::from(one_in(&mut self.rng, 6)) } else { self.rng.u8(..4) };
        for _ in 0..if one_in(&mut self.rng, 100) { 12 * count } else { count } {
            let (action, tag) = (pick(&mut self.rng, &self.actions), self.any_actor());
            self.trace.subject = (None, Some(tag));
            action(self, tag)?;
        }
        Ok(())
    }

    fn next_match(&mut self) -> Checked {
        // The model cannot tell whether such a client has got far enough to be told of the reset.
        for seat in 0..self.plan.seats {
            if self.peers[seat].as_ref().is_some_and(|peer| peer.stage == Stage::Greeting) {
                self.dismiss(seat, 0)?;
            }
            self.lines[seat].troubled_at = self.model.tick;
        }
        self.address_calls(true);
        self.map_seed += self.rng.u64(..2);
        self.reset_world(self.map_seed)
    }

    pub fn tick(&mut self) -> Checked {
        self.now += self.plan.tick_length();
        self.model.record();
        let written = self.model.touched.len();
        self.relevancy.update(&mut self.model, &self.plan, self.now);
        for &tag in &self.model.touched[written..] {
            self.trace.note(None, Some(tag), || format!("{:?}", self.model.entity(tag).standing));
        }
        self.address_calls(false);
        for index in 0..self.model.touched.len() {
            (0..self.plan.seats).for_each(|seat| self.reassess(seat, self.model.touched[index]));
        }
        self.trace.subject = (None, None);
        self.server.tick_with(self.now.into(), &self.model.fog);
        self.send_to_clients()?;
        self.model.advance();
        if one_in(&mut self.rng, 16) {
            self.check_query()?;
        }
        self.poll_server()?;
        for seat in 0..self.plan.seats {
            self.trace.subject = (Some(seat), None);
            self.run_client(seat)?;
            self.note_trouble(seat);
            self.check_waits(seat)?;
        }
        self.trace.tick = self.model.tick;
        Ok(())
    }

    fn send_to_clients(&mut self) -> Checked {
        self.peers.iter_mut().flatten().for_each(|peer| peer.sent = (0, 0));
        while let Some(datagram) =
            self.server.poll_datagram().or_else(|| self.drains.iter_mut().find_map(Drain::poll_datagram))
        {
            let mut seats =
                self.peers.iter_mut().zip(&mut self.lines).filter_map(|(peer, line)| Some((peer.as_mut()?, line)));
            let Some((peer, line)) = seats.find(|(peer, _)| peer.connection == datagram.connection) else { continue };
            let (len, lost) = (datagram.bytes.len(), line.down.counters().lost);
            ensure!(len <= peer.datagram_size, "budget", "a datagram has {len} of {} bytes", peer.datagram_size);
            peer.sent = (peer.sent.0 + len, peer.sent.1 + 1);
            self.digest = xxh3_64_with_seed(datagram.bytes, self.digest);
            line.down.send(datagram.bytes, self.now);
            if line.down.counters().lost != lost {
                peer.lost_at = self.model.tick;
            }
        }
        for peer in self.peers.iter_mut().flatten() {
            let holds =
                peer.meter.record(peer.sent.0, self.plan.tick_length(), peer.budget, peer.largest_datagram_size);
            ensure!(holds, "budget", "connection {} passed its {:?} bytes a second", peer.connection, peer.budget);
        }
        Ok(())
    }

    fn run_client(&mut self, seat: usize) -> Checked {
        if self.peers[seat].is_none() {
            return Ok(());
        }
        let time = self.now.into();
        if !self.lines[seat].is_stalled {
            while let Some(datagram) = self.lines[seat].down.receive(self.now) {
                if self.peer_mut(seat).client.handle_datagram(&datagram, time) == Err(DatagramError::Foreign.into()) {
                    self.paths.count(Path::StrayDatagram);
                }
                self.poll_client(seat)?;
            }
            while let Some(datagram) = self.peers[seat].as_mut().and_then(|peer| peer.client.poll_datagram(time)) {
                self.lines[seat].up.send(datagram, self.now);
            }
            self.poll_client(seat)?;
            let tag = pick(&mut self.rng, &self.recent).filter(|_| self.rng.bool());
            let tag = tag.unwrap_or_else(|| pick(&mut self.rng, &self.model.present));
            self.audit(seat, tag)?;
            self.check_sample(seat, tag)?;
        }
        while let Some(datagram) = self.lines[seat].up.receive(self.now) {
            let taken = self.server.handle_datagram(self.peer(seat).connection, &datagram, time);
            if taken == Err(Error::Datagram(DatagramError::Foreign)) {
                self.paths.count(Path::StrayDatagram);
            }
            self.poll_server()?;
        }
        Ok(())
    }

    fn note_trouble(&mut self, seat: usize) {
        let line = &mut self.lines[seat];
        let faults = [&line.up, &line.down].map(Link::counters).map(|met| met.lost + met.blocked + met.reordered);
        if std::mem::replace(&mut line.faults, faults[0] + faults[1]) != line.faults || line.cut_until != 0 {
            line.troubled_at = self.model.tick;
        }
        if line.cut_until != 0 && line.cut_until <= self.model.tick {
            line.mend();
        }
    }
}

impl Line {
    fn mend(&mut self) {
        (self.cut_until, self.is_stalled) = (0, false);
        self.up.set_partitioned(false);
        self.down.set_partitioned(false);
    }

    pub fn make_perfect(&mut self, tick: u64) {
        self.mend();
        self.troubled_at = tick;
        let perfect = LinkConfig::perfect();
        self.up.set_config(perfect).and(self.down.set_config(perfect)).expect("a perfect link is valid");
    }
}
