//! One seed from start to end: spells of play on bad links, each followed by healing. This file only wires the parts.

use std::time::Duration;

use repgraph::{ClientEvent, DatagramError, ServerEvent};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Context;
use super::calls::Fire;
use super::checker::{Checker, SeatCheck, ask_the_oracle};
use super::game::{self, Action, Game};
use super::gateways::{Door, Gateways};
use super::inputs::Inputs;
use super::journal::Follower;
use super::model::Tag;
use super::network::Network;
use super::plan::{Plan, one_in, pick};
use super::players::{Players, Stage, Step};
use super::report::{Checked, Failure, Path, Paths, Report, Subject, Trace, ensure};
use crate::LinkConfig;
use crate::portable::Rng;

const SPELLS: u32 = 2;
/// With the healing after each, a seed has over 2,000 ticks.
const SPELL_TICKS: u32 = 1_000;
/// Enough to heal the longest backlog at the smallest budget.
const PATIENCE: Duration = Duration::from_secs(300);
/// Longer than any linger or hold.
const REST: Duration = Duration::from_millis(1_100);
/// A handshake on a perfect link takes fewer.
const HANDSHAKE_TICKS: u32 = 4;

pub(super) struct Run {
    cx: Context,
    game: Game,
    network: Network,
    players: Players,
    checker: Checker,
    inputs: Inputs,
    follower: Option<Follower>,
    gateways: Option<Gateways>,
    /// Nobody sends inputs while the links heal, so that they fall silent.
    is_healing: bool,
}

impl Run {
    pub fn new(seed: u64, follows: Option<Subject>) -> Checked<Self> {
        let mut rng = Rng::with_seed(xxh3_64_with_seed(&[], seed));
        let plan = Plan::new(seed, &mut rng);
        let mut cx = Context { rng, plan, now: Duration::ZERO, paths: Paths::default(), trace: Trace::default() };
        let mut game = Game::new(&mut cx)?;
        let network = Network::new(&mut cx, game.server_mut());
        (cx.trace.follows, cx.trace.tick) = (follows, game.model().tick);
        let (players, checker, inputs, is_healing) = Default::default();
        let follower = cx.plan.journal.map(|is_exact| Follower::new(game.server_mut(), is_exact)).transpose()?;
        let gateways = cx.plan.has_gateways.then(|| Gateways::new(&mut cx, &mut game)).transpose()?;
        Ok(Self { cx, game, network, players, checker, inputs, follower, gateways, is_healing })
    }

    pub fn play(&mut self) -> Checked {
        let actions = game::mix(&mut self.cx.rng);
        self.begin()?;
        let reset_odds = pick(&mut self.cx.rng, &[400, 2_000, u32::MAX, u32::MAX, u32::MAX]);
        for _ in 0..SPELLS {
            for _ in 0..SPELL_TICKS {
                self.act(&actions)?;
                if one_in(&mut self.cx.rng, reset_odds) {
                    self.next_round()?;
                }
                self.tick()?;
            }
            self.is_healing = true;
            self.heal()?;
            self.is_healing = false;
            self.network.renew(self.game.model().tick, || self.cx.plan.link(&mut self.cx.rng));
        }
        Ok(())
    }

    pub fn finish(self, seed: u64, played: Checked) -> Result<Report, (Failure, Subject)> {
        let (first, last) = (self.game.server().config().first_tick.0, self.game.model().tick);
        let Context { mut paths, trace, .. } = self.cx;
        paths.count_if(first >> 16 != last >> 16, Path::TickWrapped);
        match played {
            Ok(()) => Ok(Report { ticks: last - first, digest: self.network.digest(), paths }),
            Err(broken) => Err((broken.into_failure(seed, last - first, trace.lines.into()), trace.subject)),
        }
    }

    fn begin(&mut self) -> Checked {
        let map_seed = self.cx.rng.u64(..);
        self.cx.now = Duration::from_secs(pick(&mut self.cx.rng, &[0, 1, 4_294_960]));
        self.game.reset_world(&mut self.cx, map_seed)?;
        if self.cx.plan.is_threaded {
            self.network.add_bystanders(&self.cx, self.game.server_mut())?;
            (0..HANDSHAKE_TICKS).try_for_each(|_| self.tick())?;
        }
        Ok(())
    }

    fn check(&mut self, seat: usize) -> SeatCheck<'_> {
        let player = self.players.get(seat).expect("the seat is taken");
        self.checker.seat(&mut self.cx, (&self.game, self.gateways.as_ref()), seat, player, self.network.line(seat))
    }

    fn stage(&self, seat: usize) -> Option<Stage> {
        self.players.get(seat).map(|player| player.stage)
    }

    /// What happens between two ticks.
    fn act(&mut self, actions: &[Action]) -> Checked {
        self.cx.trace.subject = (None, None);
        let (seat, is_crush) = (self.cx.rng.usize(..self.cx.plan.seats * 2), self.cx.plan.is_crush);
        if seat < self.cx.plan.seats {
            self.tend_seat(seat)?;
        }
        if one_in(&mut self.cx.rng, if is_crush { 300 } else { 50 }) {
            self.disturb_a_seat()?;
        }
        if let Some(gateways) = &mut self.gateways {
            gateways.stir(&mut self.cx, &self.game)?.into_iter().for_each(|it| self.players.see_gateway_killed(it));
        }
        self.game.stir(&mut self.cx)?;
        if let Some((seat, tags)) = self.game.any_replaced(&mut self.cx) {
            for tag in tags {
                if let Some(made) = self.players.call::<Fire>(&mut self.cx, &mut self.game, seat, Some(tag))? {
                    self.check(seat).expect_on_server(made);
                }
            }
        }
        let count = if is_crush { u8::from(one_in(&mut self.cx.rng, 6)) } else { self.cx.rng.u8(..4) };
        let burst = if one_in(&mut self.cx.rng, 100) { 12 } else { 1 };
        for _ in 0..count * burst {
            let (action, tag) = (pick(&mut self.cx.rng, actions), self.game.any_actor(&mut self.cx));
            self.cx.trace.subject = (None, Some(tag));
            self.carry_out(action, tag)?;
        }
        Ok(())
    }

    fn carry_out(&mut self, action: Action, tag: Tag) -> Checked {
        let Self { cx, game, players, checker, .. } = self;
        match action {
            Action::OnServer(act) => act(game, cx, tag)?,
            Action::CallFromClient => {
                if let Some((seat, made)) = players.call_at_random(cx, game, tag)? {
                    self.check(seat).expect_on_server(made);
                }
            }
            Action::ChangeSubscriptions => match game.any_seat(cx) {
                Some((seat, _)) if cx.rng.bool() => players.toggle_level(cx, seat)?,
                Some((seat, connection)) => game.toggle_subscription(cx, seat, connection)?,
                None => {}
            },
            Action::ChangeGraph => {
                if game.change_graph(cx)? {
                    checker.restart_waits();
                }
            }
        }
        Ok(())
    }

    fn tend_seat(&mut self, seat: usize) -> Checked {
        match self.players.tend(&mut self.cx, &mut self.game, self.gateways.as_mut(), seat)? {
            Some(Step::Connected) => self.check(seat).see_new_player(),
            Some(Step::LoadedMap) => self.check(seat).see_map(),
            None => {}
        }
        self.poll_server()
    }

    fn dismiss(&mut self, seat: usize, way: u8) -> Checked {
        self.players.dismiss(self.game.server_mut(), self.gateways.as_mut(), seat, way)?;
        self.poll_server()
    }

    /// Something happens to one seat's links, its settings or its player.
    fn disturb_a_seat(&mut self) -> Checked {
        let (seat, tick) = (self.cx.rng.usize(..self.cx.plan.seats), self.game.model().tick);
        let (has_joined, cx) = (self.stage(seat) == Some(Stage::Joined), &mut self.cx);
        self.network.disturb(seat, tick);
        match cx.rng.u8(..20) {
            way @ 0..=3 => self.network.cut(cx, seat, way, tick),
            4 | 5 => {
                let way = cx.rng.u8(..4);
                self.dismiss(seat, way)?;
            }
            6 | 7 if has_joined => self.players.change_budget(cx, self.game.server_mut(), seat)?,
            8 if has_joined => self.players.change_datagram_size(cx, self.game.server_mut(), seat)?,
            _ => self.network.change_links(cx, seat, tick),
        }
        Ok(())
    }

    fn next_round(&mut self) -> Checked {
        for seat in 0..self.cx.plan.seats {
            // The model cannot tell whether such a client has got far enough to be told of the reset.
            if self.stage(seat) == Some(Stage::Greeting) {
                self.dismiss(seat, 0)?;
            }
            self.network.disturb(seat, self.game.model().tick);
        }
        self.address_calls(true);
        self.game.next_round(&mut self.cx)
    }

    fn address_calls(&mut self, is_reset: bool) {
        for (seat, made) in self.game.take_outgoing() {
            self.check(seat).expect_on_client(made, is_reset);
        }
    }

    fn tick(&mut self) -> Checked {
        self.cx.now += self.cx.plan.tick_length();
        if let Some(gateways) = &mut self.gateways {
            gateways.set_time(self.cx.now);
            gateways.tick(&mut self.cx, &self.game)?;
            self.poll_server()?;
        }
        self.game.record(&mut self.cx);
        self.address_calls(false);
        for seat in 0..self.cx.plan.seats {
            if self.stage(seat).is_some() {
                self.check(seat).reassess_touched();
            }
        }
        self.cx.trace.subject = (None, None);
        if self.cx.plan.has_inputs {
            self.inputs.take(&mut self.cx, self.game.server_mut(), &self.players)?;
        }
        self.game.tick(&self.cx);
        if let Some(follower) = &mut self.follower {
            follower.check(&mut self.cx, self.game.server(), self.is_healing)?;
        }
        self.network.begin_tick();
        self.network.carry(&self.cx, self.game.server_mut(), |connection| self.players.seat_of(connection))?;
        let is_late = self.tick_gateways()?;
        self.checker.after_tick(&mut self.cx, &self.game, &self.network, &self.players, is_late)?;
        self.poll_server()?;
        for seat in 0..self.cx.plan.seats {
            self.cx.trace.subject = (Some(seat), None);
            self.exchange_datagrams(seat)?;
            self.network.end_tick(seat, self.game.model().tick);
            if self.stage(seat).is_some() {
                self.check(seat).check_waits()?;
            }
        }
        self.cx.trace.tick = self.game.model().tick;
        Ok(())
    }

    /// Returns whether they may be behind the authority.
    fn tick_gateways(&mut self) -> Checked<bool> {
        let Some(gateways) = &mut self.gateways else { return Ok(false) };
        gateways.tick(&mut self.cx, &self.game)?;
        for (gateway, server) in gateways.servers_mut() {
            self.network
                .carry(&self.cx, server, |connection| self.players.seat_behind(Door { gateway, connection }))?;
        }
        let tick = self.game.model().tick;
        let is_late = gateways.is_troubled(tick);
        (0..self.cx.plan.seats).filter(|_| is_late).for_each(|seat| self.network.disturb(seat, tick));
        Ok(is_late)
    }

    fn exchange_datagrams(&mut self, seat: usize) -> Checked {
        let Some((connection, door)) = self.players.get(seat).map(|it| (it.connection, it.door)) else { return Ok(()) };
        let (now, stray) = (self.cx.now, Err(DatagramError::Foreign.into()));
        if !self.network.line(seat).is_stalled {
            while let Some(datagram) = self.network.links(seat).1.receive(now) {
                let taken = self.players.client_mut(seat).handle_datagram(&datagram, now.into());
                self.cx.paths.count_if(taken == stray, Path::StrayDatagram);
                self.poll_client(seat)?;
            }
            while let Some(datagram) = self.players.client_mut(seat).poll_datagram(now.into()) {
                self.network.links(seat).0.send(datagram, now);
            }
            self.poll_client(seat)?;
            let tag = self.game.any_suspect(&mut self.cx);
            self.check(seat).audit(tag)?;
            self.players.client_mut(seat).advance_clock(now.into());
            self.check(seat).check_sample(tag)?;
            if !self.is_healing {
                self.inputs.make(connection, self.players.client_mut(seat))?;
            }
        }
        if self.gateways.as_ref().zip(door).is_some_and(|(gateways, door)| gateways.is_frozen(door)) {
            return Ok(());
        }
        while let Some(datagram) = self.network.links(seat).0.receive(now) {
            let (server, connection) = match self.gateways.as_mut().zip(door) {
                Some((gateways, door)) => (gateways.server_mut(door), door.connection),
                None => (Some(self.game.server_mut()), connection),
            };
            let taken = server.map_or(Ok(()), |server| server.handle_datagram(connection, &datagram, now.into()));
            self.cx.paths.count_if(taken == stray, Path::StrayDatagram);
            self.poll_server()?;
        }
        Ok(())
    }

    fn poll_client(&mut self, seat: usize) -> Checked {
        while let Some(event) = self.players.poll_event(seat) {
            self.check(seat).see_client_event(&event)?;
            if let ClientEvent::Disconnected { .. } = event {
                self.players.give_up(seat);
            }
        }
        Ok(())
    }

    fn poll_server(&mut self) -> Checked {
        while let Some(door) = self.gateways.as_mut().and_then(Gateways::poll_ending) {
            self.players.see_ending_at(door);
        }
        while let Some(event) = self.game.server_mut().poll_event() {
            if let ServerEvent::Login { connection, .. } = event {
                Gateways::door_of(self.game.server(), connection)
                    .into_iter()
                    .for_each(|it| self.players.introduce(it, connection));
            }
            let Some(seat) = self.players.seat_of(event.connection()) else { continue };
            self.check(seat).see_server_event(&event)?;
            self.players.follow_server_event(seat, &event);
            self.game.follow_event(&mut self.cx, seat, &event);
        }
        Ok(())
    }

    /// The world stops and the links deliver. Every client must settle, fall silent and be exact.
    fn heal(&mut self) -> Checked {
        self.cx.trace.note(None, None, || "the world stops, and the links heal".into());
        self.network.renew(self.game.model().tick, LinkConfig::perfect);
        self.gateways.iter_mut().for_each(Gateways::heal);
        let (seats, rest_ticks) = (self.cx.plan.seats, self.cx.plan.ticks_in(REST));
        let (deadline, mut rested) = (self.game.model().tick + self.cx.plan.ticks_in(PATIENCE), 0);
        while rested < rest_ticks / 8 {
            for seat in 0..seats {
                if self.players.get(seat).is_some_and(|player| player.is_dismissed) {
                    self.dismiss(seat, 0)?;
                }
                self.tend_seat(seat)?;
            }
            self.tick()?;
            let busy = (0..seats).find(|&seat| self.stage(seat).is_none() || !self.check(seat).is_settled());
            rested = if busy.is_some() { 0 } else { rested + 1 };
            self.cx.trace.subject = (busy, None);
            ensure!(self.game.model().tick < deadline, "convergence", "client {busy:?} never settled");
        }
        ask_the_oracle(&mut self.cx, self.game.model())?;
        let keep_alives = REST.div_duration_f32(self.game.server().config().keep_alive).ceil() as usize * 2;
        let (mut allowed, mut written) = (vec![keep_alives; seats], Vec::new());
        for _ in 0..rest_ticks {
            let tag = self.game.any_actor(&mut self.cx);
            self.game.write_in_secret(&mut self.cx, tag)?;
            written.push(self.game.model().entity(tag).id);
            self.tick()?;
            for (seat, allowed) in allowed.iter_mut().enumerate() {
                self.cx.trace.subject = (Some(seat), Some(tag));
                self.check(seat).check_silence(allowed)?;
            }
        }
        self.follower.iter().try_for_each(|follower| follower.check_earlier_client(&mut self.cx, &written))?;
        (0..seats).try_for_each(|seat| self.check(seat).check_exact())
    }
}

#[cfg(test)]
mod tests {
    use repgraph::graph::Graph;

    use super::*;
    use crate::simulation::graphs::Meeting;

    #[test]
    fn a_threaded_seed_still_serves_two_players_at_once_at_its_end() {
        let (mut run, meeting) = (Run::new(90, None).unwrap(), Meeting::new(Duration::from_secs(60)));
        run.play().unwrap();
        let mut graph = Graph::new(run.game.server().world().schema());
        graph.add_node(meeting.clone());
        run.game.server_mut().set_driver(graph);
        run.game.tick(&run.cx);
        assert!(meeting.has_met());
    }
}
