//! A server that holds connections for an authority. Its world and its ticks are the authority's.

pub(crate) mod config;
mod follow;
mod guests;
mod line;
pub(super) mod terms;

use std::any::Any;
use std::time::Duration;

use self::config::GatewayConfig;
use self::guests::Guests;
use self::line::{Break, Line};
use super::Server;
use super::bus_state::BusState;
use super::config::ServerConfig;
use super::events::ServerEvent;
use crate::bus::Bus;
use crate::bus::records::{Report, Rules};
use crate::error::{DisconnectReason, Error, Result};
use crate::ids::{ConnectionId, LevelId, Time};
use crate::replication::Serving;
use crate::schema::Schema;
use crate::schema::mapping::Mapping;
use crate::session::Session;
use crate::wire::handshake::reason_parts;
use crate::wire::inputs::RawInput;

/// After so many in one call, the clients' datagrams get their turn.
const MAX_STEPS_AT_ONCE: usize = 8;
/// How often the connections are looked after while no tick comes.
const IDLE_PERIOD: Duration = Duration::from_millis(100);
const STALLED_AFTER: Duration = Duration::from_secs(1);
/// How many connections are reported on in a tick, by whether they have a pawn. The authority pays for each.
const STATS_PER_TICK: [(bool, usize); 2] = [(true, 16), (false, 2)];

pub(super) struct Gateway {
    config: GatewayConfig,
    line: Line,
    state: BusState,
    guests: Guests,
    /// From the schema to itself. `None` while it has no world.
    identity: Option<Mapping>,
    /// The authority's.
    rules: Rules,
    last_step: Time,
    last_served: Time,
    /// How many of each kind were reported on in this round.
    stats_sent: [usize; 2],
}

impl Server {
    /// A gateway to the bus's world. Run it as any server, with no game: give it datagrams, poll its events, and call
    /// [`tick`](Self::tick) every millisecond or so. It takes clients once its [`bus_state`](Self::bus_state) is live.
    ///
    /// It takes its schema, its map and most of its settings from the authority. Of `config` it keeps `thread_pool`,
    /// `simd`, `outbound_shards`, `max_connections`, `max_pending_logins` and `max_undrained_datagrams`.
    pub fn new_gateway(bus: impl Bus, gateway: GatewayConfig, config: ServerConfig) -> Result<Self> {
        gateway.check()?;
        let mut server =
            Self::new(Schema::builder().build()?, ServerConfig { map: None, earlier: Vec::new(), ..config })?;
        let (guests, identity, rules, last_step, last_served, stats_sent) = Default::default();
        let (line, state) = (Line::new(Box::new(bus))?, BusState::Joining("no authority has answered yet".into()));
        server.gateway = Some(Box::new(Gateway {
            config: gateway,
            line,
            state,
            guests,
            identity,
            rules,
            last_step,
            last_served,
            stats_sent,
        }));
        Ok(server)
    }

    fn as_gateway(&mut self) -> &mut Gateway {
        self.gateway.as_mut().expect("only a gateway comes here")
    }

    pub(super) fn tick_as_gateway(&mut self, context: &(dyn Any + Sync)) {
        let (now, timeout) = (self.now, self.config.timeout);
        if !matches!(self.as_gateway().state, BusState::Failed(_)) {
            // An authority's last ticks come before its farewell.
            let heard = self.as_gateway().line.read(now, timeout);
            if let Err(cause) = heard.and_then(|()| self.run_steps(context).map_err(Break::Fatal)) {
                self.leave_world(cause);
            }
        }
        let (actors, is_empty, tick_length) = (self.world.len(), self.unreleased == 0, self.tick_length);
        let gateway = self.as_gateway();
        match gateway.state {
            BusState::Failed(_) => {}
            BusState::Live if now.since(gateway.last_step) > STALLED_AFTER + tick_length => {
                gateway.state = BusState::Stalled
            }
            // A new world starts with no connections.
            BusState::Joining(_) if !is_empty => {}
            _ => gateway.line.write(now, &gateway.config, actors),
        }
        let is_overdue = now.since(gateway.last_step) > tick_length * 2 || gateway.identity.is_none();
        if is_overdue && now.since(gateway.last_served) >= IDLE_PERIOD {
            gateway.last_served = now;
            self.keep_connections_alive();
        }
    }

    fn run_steps(&mut self, context: &(dyn Any + Sync)) -> Result<()> {
        for steps_left in (0..MAX_STEPS_AT_ONCE).rev() {
            let Some(step) = self.as_gateway().line.steps().pop() else { break };
            self.follow_step(&step, context)?;
            let Some(clock) = step.clock else { continue };
            let now = self.now;
            let gateway = self.as_gateway();
            (gateway.state, gateway.last_step, gateway.last_served) = (BusState::Live, now, now);
            let is_silent = steps_left > 0 && gateway.line.steps().has_ready(2);
            self.limits.serving = if is_silent { Serving::SilentTick } else { Serving::Tick };
            self.run_tick(Time::from(clock.time).max(self.last_tick.unwrap_or_default()), context);
            self.limits.serving = Serving::Tick;
            self.report_on_connections();
        }
        Ok(())
    }

    fn report_on_connections(&mut self) {
        let (mut stats, mut sent) = (Vec::new(), self.as_gateway().stats_sent);
        for ((has_pawn, count), sent) in STATS_PER_TICK.into_iter().zip(&mut sent) {
            let is_of_kind = |it: &ConnectionId| self.world.observers().at(it.index()).pawns().is_empty() != has_pawn;
            let some: Vec<_> = self.joined_here().filter(is_of_kind).skip(*sent).take(count).collect();
            *sent = if some.len() < count { 0 } else { *sent + count };
            stats.extend(some.into_iter().filter_map(|it| Some((it, self.connection_stats(it).ok()?))));
        }
        let Some(Gateway { guests, line, stats_sent, .. }) = self.gateway.as_deref_mut() else { return };
        *stats_sent = sent;
        if line.is_full() {
            return;
        }
        stats.into_iter().for_each(|(connection, stats)| line.report(connection, &Report::Stats(stats.into())));
        let backlog = |connection, stream| {
            let session: &Session = self.connections.get(connection)?;
            Some(session.link().outgoing.backlog(stream) + session.mailbox().reliable_bytes(stream))
        };
        guests.report_backlogs(backlog, |connection, report| line.report(connection, report));
    }

    /// Ends every connection, so that no client sees two worlds.
    fn leave_world(&mut self, cause: Break) {
        let (reason, state) = match cause {
            Break::Lost(reason) => (reason.clone(), BusState::Joining(reason)),
            Break::Fatal(error) => (format!("the gateway has failed: {error}"), BusState::Failed(error)),
        };
        for connection in self.connections.iter().map(Session::id).collect::<Vec<_>>() {
            // One that has already ended keeps its own reason.
            self.end_and_tell(connection, DisconnectReason::Transport(reason.clone())).ok();
        }
        let gateway = self.as_gateway();
        gateway.line.hang_up();
        (gateway.state, gateway.guests, gateway.identity) = (state, Guests::default(), None);
    }

    pub(super) fn poll_as_gateway(&mut self) -> Option<ServerEvent> {
        while !self.as_gateway().line.is_full() {
            let event = self.pop_event()?;
            let connection = event.connection();
            let Gateway { guests, line, .. } = self.gateway.as_deref_mut()?;
            let report = match &event {
                ServerEvent::Login { payload, .. } => {
                    guests.note_login(connection);
                    Report::Login { edition: self.connections.inbound(connection).edition().index() as u8, payload }
                }
                ServerEvent::Call { tick, payload, .. } | ServerEvent::Message { tick, payload, .. } => {
                    let actor = if let ServerEvent::Call { actor, .. } = event {
                        Some(self.world.id_of(actor.row).0)
                    } else {
                        None
                    };
                    Report::Call { actor, tick: tick.0, call: payload.call.index, words: payload.words().into() }
                }
                ServerEvent::Level { level, loaded, .. } => Report::Level { level: level.0, loaded: *loaded },
                ServerEvent::Disconnected { reason, .. } => {
                    let (code, text) = reason_parts(reason);
                    if guests.remove(connection) {
                        line.report(connection, &Report::Ended((code, text.into())));
                    }
                    return Some(event);
                }
                ServerEvent::Released { .. } => return Some(event),
            };
            if guests.has_logged_in(connection) {
                line.report(connection, &report);
            }
        }
        None
    }
}

impl Gateway {
    pub(super) fn state(&self) -> &BusState {
        &self.state
    }

    pub(super) fn check_has_world(&self) -> Result<()> {
        match &self.state {
            BusState::Joining(reason) => Err(Error::Invalid(format!("the gateway has no world: {reason}"))),
            BusState::Failed(error) => Err(Error::Invalid(format!("the gateway has failed: {error}"))),
            _ => Ok(()),
        }
    }

    /// An input that would come late behind so much is dropped.
    pub(super) fn pass_input(&mut self, connection: ConnectionId, input: &RawInput) {
        if !self.line.is_full() {
            self.line.report(connection, &Report::Input(input.clone()));
        }
    }

    /// The level counts once the authority has heard of it. Returns whether it is news, and how many are loaded.
    pub(super) fn note_level(&mut self, connection: ConnectionId, level: LevelId, loaded: bool) -> (bool, usize) {
        self.guests.note_level(connection, level, loaded)
    }

    /// A connection has ended. Returns who stands for it as an owner.
    pub(super) fn forget(&mut self, connection: ConnectionId) -> ConnectionId {
        ConnectionId::elsewhere(self.guests.unbind(connection).unwrap_or(0))
    }
}
