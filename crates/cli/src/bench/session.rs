//! A game, its server and its clients, a frame at a time, with a stopwatch on the server's part.

use std::hint::black_box;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, bail};
use rayon::prelude::*;
use repgraph::graph::NaiveDriver;
use repgraph::{ClientState, ConnectionId, DisconnectReason, Server, ServerConfig, ServerEvent};
use repgraph_sim::scenes::{Game, Viewpoint};

use super::args::{Driver, Plan};
use super::machine::{Instant, thread_pool};
use super::peer::{CutOff, Peer};
use super::rate::TickRate;
use crate::heap;

/// A game runs between two ticks, so each tick starts with cold caches. This is twice a large L3.
const SWEEP_BYTES: usize = 64 << 20;
/// In virtual time.
const MAX_WAIT: Duration = Duration::from_secs(600);

pub(super) struct Session {
    pub(super) game: Box<dyn Game>,
    pub(super) server: Server,
    /// In the order of the players, and of their connections' indices.
    pub(super) peers: Vec<Peer>,
    /// Also the number of the last tick, since each frame has one.
    frames: u32,
    rate: TickRate,
    /// Whether a link may end a connection without failing the run.
    allows_cut_offs: bool,
    viewpoints: Vec<(ConnectionId, Viewpoint)>,
    inbox: Datagrams,
    outbox: Datagrams,
    sweep: Vec<u8>,
}

/// What a frame does besides serving.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// The world stands still.
    Still,
    /// The game plays a step.
    Playing,
    /// The game plays a step, and the caches are then swept.
    Timed,
}

/// What the server's part of one frame took.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    /// Taking in datagrams, the writes, the viewers' moves, the tick, and draining the queue.
    pub(super) phases: [Duration; 5],
    pub(super) allocations: u64,
    pub(super) bytes: usize,
    pub(super) datagrams: usize,
}

/// Datagrams end to end in one reused buffer, as a transport batches them.
#[derive(Default)]
struct Datagrams {
    bytes: Vec<u8>,
    spans: Vec<(ConnectionId, Range<usize>)>,
}

impl Datagrams {
    fn push(&mut self, connection: ConnectionId, datagram: &[u8]) {
        self.spans.push((connection, self.bytes.len()..self.bytes.len() + datagram.len()));
        self.bytes.extend_from_slice(datagram);
    }

    /// Leaves room for twice as much, so that it does not grow on the clock.
    fn clear(&mut self) {
        self.bytes.reserve(self.bytes.len());
        self.spans.reserve(self.spans.len());
        self.bytes.clear();
        self.spans.clear();
    }
}

impl Session {
    /// Connects every player, and serves a still world until each client has all that it should see.
    pub(super) fn start(game: Box<dyn Game>, plan: &Plan) -> Result<Self> {
        let mut config = ServerConfig::default();
        (config.map, config.budget, config.simd) = (game.map(), plan.budget, plan.simd);
        (config.thread_pool, config.max_pending_logins) = (thread_pool(plan.threads)?, game.players());
        let mut server = Server::new(game.schema(), config)?;
        if plan.driver == Driver::Naive {
            server.set_driver(NaiveDriver::new());
        }
        let connect = |player| Peer::new(&*game, plan, player, server.connect(Duration::ZERO.into())?);
        let peers = (0..game.players()).map(connect).collect::<Result<_>>()?;
        let (viewpoints, inbox, outbox) = Default::default();
        let sweep = vec![0; SWEEP_BYTES];
        let (rate, allows_cut_offs) = (plan.rate, plan.recorded_link.is_some());
        let mut session =
            Self { game, server, peers, frames: 0, rate, allows_cut_offs, viewpoints, inbox, outbox, sweep };

        session.wait_until("connect", |session| session.peers.iter().all(|peer| peer.client.is_connected()))?;
        session.game.populate(&mut session.server)?;
        for peer in &session.peers {
            session.game.seat(&mut session.server, peer.player, peer.connection)?;
        }
        session.settle()?;
        Ok(session)
    }

    /// The tick that was last served.
    pub(super) fn last_tick(&self) -> u32 {
        self.frames
    }

    /// Serves a still world until every client that is still connected has acked everything.
    pub(super) fn settle(&mut self) -> Result<()> {
        self.wait_until("catch up", |session| {
            let is_settled =
                |peer: &Peer| session.server.connection_stats(peer.connection).is_ok_and(|it| it.is_settled);
            session.peers.iter().all(|peer| peer.cut_off.is_some() || is_settled(peer))
        })
    }

    fn wait_until(&mut self, goal: &str, is_done: impl Fn(&Self) -> bool) -> Result<()> {
        let most_ticks = (MAX_WAIT.as_secs_f64() * self.rate.hz()) as u32;
        for _ in 0..most_ticks {
            self.frame(Pace::Still)?;
            if is_done(self) {
                return Ok(());
            }
        }
        bail!("the clients did not {goal} in {most_ticks} ticks; try a lower --loss or a higher --budget")
    }

    pub(super) fn frame(&mut self, pace: Pace) -> Result<Cost> {
        self.frames += 1;
        let [before, now, next] = [self.frames - 1, self.frames, self.frames + 1].map(|frame| self.rate.time_of(frame));
        self.prepare(pace, now);
        let (phases, allocations) = heap::count_allocations(|| self.serve(pace, now));
        let phases = phases?;
        self.run_clients(pace, before, now, next)?;
        Ok(Cost { phases, allocations, bytes: self.outbox.bytes.len(), datagrams: self.outbox.spans.len() })
    }

    fn prepare(&mut self, pace: Pace, now: Duration) {
        self.inbox.clear();
        self.outbox.clear();
        self.viewpoints.clear();
        for peer in &mut self.peers {
            while let Some(datagram) = peer.route.receive_up(self.frames, now) {
                self.inbox.push(peer.connection, &datagram);
            }
        }
        if pace != Pace::Still {
            self.game.step();
        }
        if pace != Pace::Still && !self.game.viewers_follow_pawns() {
            let connected = self.peers.iter().filter(|peer| peer.cut_off.is_none());
            self.viewpoints.extend(connected.map(|peer| (peer.connection, self.game.viewpoint(peer.player))));
        }
        if pace == Pace::Timed {
            black_box(&mut self.sweep).iter_mut().step_by(64).for_each(|byte| *byte = byte.wrapping_add(1));
        }
    }

    /// All of the server's work, and the only part that is timed. No client runs meanwhile.
    fn serve(&mut self, pace: Pace, now: Duration) -> Result<[Duration; 5]> {
        let mut last = Instant::now();
        let mut lap = || {
            let start = std::mem::replace(&mut last, Instant::now());
            last - start
        };

        for (connection, span) in &self.inbox.spans {
            // One that is not used is no fault: it may repeat the handshake. A fault ends the connection.
            self.server.handle_datagram(*connection, &self.inbox.bytes[span.clone()], now.into()).ok();
        }
        self.take_events()?;
        let server = &mut self.server;
        let receive = lap();

        if pace != Pace::Still {
            self.game.write(server)?;
        }
        let write = lap();

        for (connection, view) in &self.viewpoints {
            server.move_viewer(*connection, view.eye, view.forward)?;
        }
        let viewers = lap();

        server.tick(now.into());
        let tick = lap();

        while let Some(datagram) = server.poll_datagram() {
            self.outbox.push(datagram.connection, datagram.bytes);
        }
        Ok([receive, write, viewers, tick, lap()])
    }

    fn take_events(&mut self) -> Result<()> {
        while let Some(event) = self.server.poll_event() {
            match &event {
                ServerEvent::Login { connection, .. } => self.server.accept(*connection)?,
                ServerEvent::Disconnected { connection, reason, .. } => {
                    self.viewpoints.retain(|(viewer, _)| viewer != connection);
                    self.cut_off(connection.index(), "server", reason)?;
                    self.game.answer(&mut self.server, event)?;
                }
                _ => self.game.answer(&mut self.server, event)?,
            }
        }
        Ok(())
    }

    /// Notes the first side to end a connection. The run fails unless a recorded link can be the cause.
    fn cut_off(&mut self, player: usize, by: &'static str, reason: &DisconnectReason) -> Result<()> {
        let peer = &mut self.peers[player];
        if peer.cut_off.is_some() {
            return Ok(());
        }
        if !(self.allows_cut_offs && matches!(reason, DisconnectReason::TimedOut | DisconnectReason::Limit(_))) {
            bail!("the {by} ended the connection of client {player}: {reason}");
        }
        peer.cut_off = Some(CutOff { client: player, by, reason: reason.to_string(), tick: self.frames });
        Ok(())
    }

    fn run_clients(&mut self, pace: Pace, before: Duration, now: Duration, next: Duration) -> Result<()> {
        let Datagrams { bytes, spans } = &mut self.outbox;
        spans.sort_unstable_by_key(|(connection, span)| (connection.index(), span.start));
        let (game, config) = (&*self.game, self.server.config());
        self.peers.par_iter_mut().try_for_each(|peer| {
            let first = spans.partition_point(|(connection, _)| connection.index() < peer.connection.index());
            let own = peer.connection;
            for (_, span) in spans[first..].iter().take_while(|(connection, _)| *connection == own) {
                peer.send_down(&bytes[span.clone()], now);
            }
            peer.meter_tick(now - before, config.budget, config.datagram_size);
            peer.run(game, now, next, pace != Pace::Still)
        })?;
        for player in 0..self.peers.len() {
            if let ClientState::Disconnected(reason) = self.peers[player].client.state() {
                self.cut_off(player, "client", &reason.clone())?;
            }
        }
        Ok(())
    }

    /// The bytes of the server's heap, with the map and the schema, which it shared until now.
    pub(super) fn weigh_server(self) -> u64 {
        let Self { game, server, peers, .. } = self;
        drop(game);
        peers.into_par_iter().for_each(drop);
        heap::weigh(server)
    }
}
