//! Players who join, look around, stall and leave, and the weather on their links.

use std::time::Duration;

use repgraph::{
    Client, ClientConfig, ConnectionId, DisconnectReason, GroupId, LevelId, ServerEvent, SpaceId, Vec3, Viewer,
};

use super::calls::Ledger;
use super::mirror::Mirror;
use super::model::{Eye, Tag};
use super::plan::{self, GROUPS, LEVELS, one_in, pick};
use super::report::{Checked, Path, ensure};
use super::run::Run;
use super::waits::Waits;
use crate::{BudgetMeter, Link};

/// A seat's links. They outlive its players, so that one's late datagrams reach the next.
pub(super) struct Line {
    pub up: Link,
    pub down: Link,
    /// The tick at which a partition or a stall ends.
    pub cut_until: u64,
    pub is_stalled: bool,
    /// How many datagrams met a fault so far, and the last tick in which anything was amiss.
    pub faults: u64,
    pub troubled_at: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Greeting,
    LoggingIn,
    Joined,
    /// The server has ended the connection.
    Ended,
}

pub(super) struct Peer {
    pub client: Client,
    pub connection: ConnectionId,
    pub stage: Stage,
    /// The game ended it on purpose, on one side or the other.
    pub is_dismissed: bool,
    /// The round that the client is in, and whether it has yet to load that round's map.
    pub round: usize,
    pub awaits_map: bool,
    pub levels: u8,
    pub budget: Option<u32>,
    pub datagram_size: usize,
    /// The largest size that it ever had, since a budget saved up under that is still there.
    pub largest_datagram_size: usize,
    pub meter: BudgetMeter,
    /// The bytes and the datagrams that the server sent it in this tick.
    pub sent: (usize, usize),
    /// The last tick in which a datagram to it was lost.
    pub lost_at: u64,
    /// How many channels it has open, and the most that it ever had.
    pub channels: (usize, usize),
    pub mirror: Mirror,
    pub waits: Waits,
    pub to_client: Ledger,
    pub to_server: Ledger,
}

impl Run {
    pub(super) fn peer(&self, seat: usize) -> &Peer {
        self.peers[seat].as_ref().expect("a seat that is taken")
    }

    pub(super) fn peer_mut(&mut self, seat: usize) -> &mut Peer {
        self.peers[seat].as_mut().expect("a seat that is taken")
    }

    /// A random seat, if its player has joined.
    pub(super) fn any_seat(&mut self) -> Option<(usize, ConnectionId)> {
        let seat = self.rng.usize(..self.plan.seats);
        Some((seat, self.model.sights[seat].connection?))
    }

    fn connect(&mut self, seat: usize) -> Checked {
        let (mut config, server) = (ClientConfig::default(), self.server.config());
        (config.map, config.timeout, config.nonce) = (server.map.clone(), server.timeout, Some(self.rng.u64(..)));
        config.login = vec![seat as u8; self.plan.size(&mut self.rng).min(server.max_login_bytes)];
        config.budget = pick(&mut self.rng, &[None, Some(8_000), Some(64_000)]);
        config.datagram_size = plan::datagram_size(&mut self.rng);
        config.history_ticks = pick(&mut self.rng, &[0, 4, 31]);
        let (budget, datagram_size) = (server.budget, server.datagram_size);
        let mut mirror = Mirror::default();
        mirror.load_map(&self.model.round, seat);
        self.peers[seat] = Some(Peer {
            client: Client::new(self.server.world().schema().clone(), config)?,
            connection: self.server.connect(self.now.into())?,
            stage: Stage::Greeting,
            is_dismissed: false,
            round: self.model.past_rounds.len(),
            awaits_map: false,
            levels: 0,
            budget,
            datagram_size,
            largest_datagram_size: datagram_size,
            meter: BudgetMeter::default(),
            sent: (0, 0),
            lost_at: 0,
            channels: (0, 0),
            mirror,
            waits: Waits::default(),
            to_client: Ledger::default(),
            to_server: Ledger::default(),
        });
        self.trace.note(Some(seat), None, || "connects".into());
        self.toggle_level(seat)
    }

    /// Moves a seat on towards playing, unless it plays already.
    pub(super) fn tend_seat(&mut self, seat: usize) -> Checked {
        let Some(peer) = &mut self.peers[seat] else { return self.connect(seat) };
        let connection = peer.connection;
        match peer.stage {
            Stage::LoggingIn if one_in(&mut self.rng, 20) => {
                peer.is_dismissed = true;
                self.paths.count(Path::Refused);
                self.server.refuse(connection, "full")?;
            }
            Stage::LoggingIn => {
                peer.stage = Stage::Joined;
                self.paths.count(Path::Joined);
                self.trace.note(Some(seat), None, || "is accepted".into());
                self.server.accept(connection)?;
                self.model.sights[seat].connection = Some(connection);
                self.set_viewers(seat)?;
            }
            Stage::Ended => {
                // The server may have let go of it already.
                self.server.abort(connection, "replaced").ok();
                self.connect(seat)?;
            }
            Stage::Joined if peer.awaits_map => self.load_map(seat)?,
            Stage::Greeting | Stage::Joined => {}
        }
        self.poll_server()
    }

    fn load_map(&mut self, seat: usize) -> Checked {
        let Some(peer) = &mut self.peers[seat] else { return Ok(()) };
        let round = self.model.round(peer.round);
        round.map.clone().map_or(Ok(()), |map| peer.client.load_map(map))?;
        peer.awaits_map = false;
        peer.mirror.load_map(round, seat);
        self.paths.count(Path::MapLoaded);
        self.trace.note(Some(seat), None, || "loads the map".into());
        self.reassess_all(seat);
        Ok(())
    }

    pub(super) fn dismiss(&mut self, seat: usize, way: u8) -> Checked {
        let Some(peer) = self.peers[seat].as_mut().filter(|peer| peer.stage != Stage::Ended) else { return Ok(()) };
        peer.is_dismissed = true;
        match way {
            0 => self.server.abort(peer.connection, "lost")?,
            1 => self.server.disconnect(peer.connection, "kicked")?,
            2 => peer.client.abort("crashed"),
            _ => peer.client.disconnect("quit"),
        }
        self.poll_server()
    }

    /// A connection may end only because the game said so, or by a timeout on a link that had trouble.
    pub(super) fn check_ending(&self, seat: usize, reason: &DisconnectReason) -> Checked {
        let patience = self.plan.ticks_in(self.server.config().timeout + Duration::from_secs(3));
        let was_troubled = self.model.tick <= self.lines[seat].troubled_at + patience;
        let is_expected = match reason {
            DisconnectReason::Protocol(_) | DisconnectReason::Limit(_) | DisconnectReason::Mismatch(_) => false,
            reason => self.peer(seat).is_dismissed || *reason == DisconnectReason::TimedOut && was_troubled,
        };
        ensure!(is_expected, "connections", "client {seat} was cut off: {reason}");
        Ok(())
    }

    pub(super) fn poll_server(&mut self) -> Checked {
        while let Some(event) = self.server.poll_event() {
            let is_its = |peer: &Option<Peer>| peer.as_ref().is_some_and(|peer| peer.connection == event.connection());
            let Some(seat) = self.peers.iter().position(is_its) else { continue };
            self.trace.subject = (Some(seat), None);
            match event {
                ServerEvent::Login { payload, .. } => {
                    let is_first =
                        std::mem::replace(&mut self.peer_mut(seat).stage, Stage::LoggingIn) == Stage::Greeting;
                    ensure!(is_first && payload.iter().all(|&byte| byte == seat as u8), "connections", "a wrong login");
                }
                ServerEvent::Call { actor, payload, .. } => self.run_on_server(seat, Some(actor), &payload)?,
                ServerEvent::Message { payload, .. } => self.run_on_server(seat, None, &payload)?,
                ServerEvent::Level { level, loaded, .. } => {
                    let levels = &mut self.model.sights[seat].levels;
                    *levels = *levels & !(1 << level.0) | u8::from(loaded) << level.0;
                    self.trace.note(Some(seat), None, || format!("has the levels {levels:b}"));
                }
                ServerEvent::Disconnected { reason, owned, .. } => {
                    self.trace.note(Some(seat), None, || format!("has ended: {reason}"));
                    self.check_ending(seat, &reason)?;
                    if reason == DisconnectReason::TimedOut {
                        self.paths.count(Path::TimedOut);
                    }
                    let peer = self.peer_mut(seat);
                    (peer.stage, peer.is_dismissed) = (Stage::Ended, true);
                    self.outgoing.retain(|call| call.0 != seat);
                    let mut expected = self.model.vacate(seat);
                    expected.sort_unstable();
                    ensure!(owned == expected, "connections", "it owned {expected:?}, and the event has {owned:?}");
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn change_viewers(&mut self, _: Tag) -> Checked {
        self.any_seat().map_or(Ok(()), |(seat, _)| self.set_viewers(seat))
    }

    fn set_viewers(&mut self, seat: usize) -> Checked {
        let count = if one_in(&mut self.rng, 6) { 2 } else { 1 };
        let (eyes, viewers): (Vec<_>, Vec<_>) = (0..count).map(|_| self.any_viewer()).unzip();
        self.trace.note(Some(seat), None, || format!("looks from {eyes:?}"));
        self.model.sights[seat].eyes = eyes;
        Ok(self.server.set_viewers(self.peer(seat).connection, &viewers)?)
    }

    fn any_viewer(&mut self) -> (Eye, Viewer) {
        let (target, controller) = (self.any_actor(), one_in(&mut self.rng, 3).then(|| self.any_actor()));
        let (handle, rng) = (|tag| self.model.entity(tag).actor, &mut self.rng);
        let (position, space) = (self.plan.position(rng), u32::from(one_in(rng, 10)));
        let mut eye = Eye { position: Some(position), space, controller, ..Eye::default() };
        let mut viewer = Viewer::at(position);
        match rng.u8(..4) {
            0 => (viewer, eye.target) = (viewer.with_target(handle(target)), Some(target)),
            1 => {
                viewer = Viewer::following(handle(target));
                (eye.position, eye.target, eye.follows) = (None, Some(target), true);
            }
            _ => {}
        }
        if !self.plan.is_crush && rng.bool() {
            (viewer, eye.has_direction) = (viewer.facing([rng.f32() - 0.5, rng.f32() - 0.5, 0.1]), true);
        }
        (eye, controller.map_or(viewer, |tag| viewer.with_controller(handle(tag))).in_space(SpaceId(space)))
    }

    pub(super) fn walk_a_viewer(&mut self) -> Checked {
        let Some((seat, connection)) = self.any_seat() else { return Ok(()) };
        let (eye, rng) = (&mut self.model.sights[seat].eyes[0], &mut self.rng);
        let Some(position) = eye.position.as_mut().filter(|_| !eye.follows) else { return Ok(()) };
        let step = Vec3::new(rng.i8(-12..=12).into(), rng.i8(-12..=12).into(), 0.0) * 0.25;
        *position += step;
        Ok(self.server.move_viewer(connection, *position, if eye.has_direction { step } else { Vec3::ZERO })?)
    }

    pub(super) fn change_subscriptions(&mut self, _: Tag) -> Checked {
        let Some((seat, connection)) = self.any_seat() else { return Ok(()) };
        if self.rng.bool() {
            return self.toggle_level(seat);
        }
        let (group, groups) = (self.rng.u8(..GROUPS), &mut self.model.sights[seat].groups);
        *groups ^= 1 << group;
        self.trace.note(Some(seat), None, || format!("subscribes to {groups:b}"));
        let (id, subscribes) = (GroupId(group.into()), *groups >> group & 1 != 0);
        Ok(if subscribes { self.server.subscribe(connection, id) } else { self.server.unsubscribe(connection, id) }?)
    }

    fn toggle_level(&mut self, seat: usize) -> Checked {
        let level = self.rng.u8(..LEVELS);
        let peer = self.peer_mut(seat);
        peer.levels ^= 1 << level;
        Ok(peer.client.set_level_loaded(LevelId(level.into()), peer.levels >> level & 1 != 0)?)
    }

    /// Something happens to one seat's link, its settings or its player.
    pub(super) fn change_weather(&mut self) -> Checked {
        let (seat, choice) = (self.rng.usize(..self.plan.seats), self.rng.u8(..20));
        let (line, rng) = (&mut self.lines[seat], &mut self.rng);
        line.troubled_at = self.model.tick;
        let peer = self.peers[seat].as_mut().filter(|peer| peer.stage == Stage::Joined);
        match (choice, peer) {
            (0..=3, _) => {
                let millis = pick(rng, &[100, 300, 300, 1_000, 1_000, 3_000, 12_000]);
                line.cut_until = self.model.tick + self.plan.ticks_in(Duration::from_millis(millis));
                line.up.set_partitioned(matches!(choice, 0 | 2));
                line.down.set_partitioned(matches!(choice, 1 | 2));
                line.is_stalled = choice == 3;
                let fault = ["cannot send", "cannot receive", "is cut off", "stalls"][usize::from(choice)];
                self.trace.note(Some(seat), None, || format!("{fault} for {millis} ms"));
            }
            (4 | 5, _) => {
                let way = rng.u8(..4);
                self.dismiss(seat, way)?;
            }
            (6 | 7, Some(peer)) => {
                peer.budget = self.plan.budget(rng);
                self.trace.note(Some(seat), None, || format!("has the budget {:?}", peer.budget));
                self.server.set_budget(peer.connection, peer.budget)?;
            }
            (8, Some(peer)) => {
                peer.datagram_size = plan::datagram_size(rng);
                peer.largest_datagram_size = peer.largest_datagram_size.max(peer.datagram_size);
                self.trace.note(Some(seat), None, || format!("has datagrams of {}", peer.datagram_size));
                self.server.set_datagram_size(peer.connection, peer.datagram_size)?;
                peer.client.set_datagram_size(peer.datagram_size)?;
            }
            _ => {
                let down = self.plan.link(rng);
                let up = if one_in(rng, 3) { self.plan.link(rng) } else { down };
                self.trace.note(Some(seat), None, || format!("has the downlink {down:?}"));
                line.down.set_config(down).and(line.up.set_config(up)).expect("the plan's links are valid");
            }
        }
        Ok(())
    }
}
