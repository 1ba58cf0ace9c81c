//! The tick: commit once, serve every connection in parallel, and queue the datagrams.

use std::any::Any;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rayon::prelude::*;

use super::Server;
use super::monitor::Stage;
use super::monitor::probe::Probe;
use crate::codec::cache::{Demand, UpdateCache};
use crate::edition::Editions;
use crate::error::DisconnectReason;
use crate::graph::View;
use crate::graph::node::AnyDriver;
use crate::graph::view::Filter;
use crate::ids::{ConnectionId, Row, Time};
use crate::outbound::{Outbound, Outbox};
use crate::prefetch::{Upcoming, prefetch};
use crate::replication::encode_ahead::{AheadScratch, fill_share};
use crate::replication::ordering::mailbox::Multicasts;
use crate::replication::{Frame, Limits, Serving, Turns};
use crate::session::ack_inbox::AckInbox;
use crate::session::{Outcome, Session, Workspace};
use crate::wire::handshake::Step;
use crate::world::World;

/// How many neighbouring connections a worker takes at a time.
const CHUNK: usize = 32;
/// How many connections ahead their memory is asked for.
const LOOKAHEAD: usize = 2;

#[derive(Default)]
pub(super) struct Worker {
    workspace: Workspace,
    ahead: AheadScratch,
    outbox: Outbox,
    outcomes: Vec<(ConnectionId, Outcome)>,
    /// Set only while profiling.
    pub(super) probe: Option<Box<Probe>>,
}

/// The part of a [`Frame`] that is the same for all connections.
#[derive(Clone, Copy)]
pub(super) struct Shared<'a> {
    pub(super) world: &'a World,
    pub(super) driver: &'a dyn AnyDriver,
    pub(super) filters: &'a [Option<Filter>],
    pub(super) multicasts: &'a Multicasts,
    pub(super) cache: &'a UpdateCache,
    pub(super) editions: &'a Editions,
    pub(super) limits: &'a Limits,
    pub(super) context: &'a (dyn Any + Sync),
    pub(super) now: Time,
    pub(super) link_time: Time,
    pub(super) tick_length: Duration,
}

/// Borrows only the fields that it needs, so that connections can be borrowed beside it.
macro_rules! shared {
    ($server:expr, $context:expr) => {
        $crate::server::tick::Shared {
            world: &$server.world,
            driver: &*$server.driver,
            filters: &$server.filters,
            multicasts: &$server.multicasts,
            cache: &$server.cache,
            editions: &$server.editions,
            limits: &$server.limits,
            context: $context,
            now: $server.last_tick.unwrap_or_default(),
            link_time: $server.now,
            tick_length: $server.tick_length,
        }
    };
}
pub(super) use shared;

impl<'a> Shared<'a> {
    #[inline]
    pub(super) fn frame_for(&self, session: &Session) -> Frame<'a> {
        let Self { world, driver, filters, multicasts, cache, editions, limits, context, now, link_time, tick_length } =
            *self;
        let edition = editions.get(session.edition());
        let cache = if edition.is_some() { editions.empty_cache() } else { cache };
        let (view, paused) =
            (View::new(world, session.id(), filters, context).with_edition(edition), session.is_paused());
        let tick = world.tick().0 - u64::from(limits.serving == Serving::NoTick);
        Frame { world, view, driver, multicasts, cache, limits, tick, now, link_time, tick_length, paused }
    }
}

pub(super) fn unlocked<T>(mutex: &mut Mutex<T>) -> &mut T {
    mutex.get_mut().unwrap_or_else(PoisonError::into_inner)
}

impl Server {
    /// Sends each client what it should have of everything that was done since the last tick. It never blocks.
    ///
    /// A [gateway](Self::new_gateway) runs the ticks that have come from its authority, which may be none.
    ///
    /// # Panics
    ///
    /// A panic in a node or a filter comes out here. Some connections were then not served, so every later tick
    /// panics too.
    pub fn tick(&mut self, now: Time) {
        self.tick_with(now, &());
    }

    /// As [`tick`](Self::tick), and lends the game's own data to nodes and filters: see [`View::context`].
    pub fn tick_with(&mut self, now: Time, context: &(impl Any + Sync)) {
        self.advance_to(now, context);
    }

    fn advance_to(&mut self, now: Time, context: &(dyn Any + Sync)) {
        assert!(!std::mem::replace(&mut self.in_tick, true), "an earlier tick panicked, so this server cannot go on");
        self.now = self.now.max(now);
        if self.gateway.is_some() {
            self.tick_as_gateway(context);
        } else {
            self.run_tick(self.now, context);
        }
        self.in_tick = false;
    }

    pub(super) fn run_tick(&mut self, game_time: Time, context: &(dyn Any + Sync)) {
        self.tick_length = self.last_tick.replace(game_time).map_or(Duration::ZERO, |last| game_time.since(last));
        self.monitor.totals.ticks += 1;
        self.run_stage(Stage::Tick, |server| {
            server.run_stage(Stage::Commit, Self::commit);
            server.run_stage(Stage::Prepare, |server| server.prepare(context));
            server.run_stage(Stage::Encode, Self::encode);
            if server.authority.is_some() {
                server.run_stage(Stage::Publish, |server| server.publish_tick(context));
            }
            server.run_stage(Stage::Serve, |server| server.serve(context));
            server.run_stage(Stage::Finish, Self::finish);
        });
    }

    /// Between two ticks, sends what handshakes, farewells and keep-alives are due.
    pub(super) fn keep_connections_alive(&mut self) {
        self.reclaim_datagrams();
        unlocked(&mut self.arena).reset();
        self.limits.serving = Serving::NoTick;
        self.serve(&());
        self.limits.serving = Serving::Tick;
        self.act_on_outcomes();
    }

    fn reclaim_datagrams(&mut self) {
        self.outbound.reclaim(|connection| {
            if let Ok(inbox) = self.connections.inbox(connection) {
                inbox.note_drained();
            }
        });
    }

    fn commit(&mut self) {
        self.reclaim_datagrams();
        self.world.commit(|event, actor, world| self.driver.tell(event, actor, world));
        self.multicasts.index();
        if self.tap.is_some() {
            self.begin_entry();
        }
        let arena = unlocked(&mut self.arena);
        arena.reset();
        self.connections.keep_sorted(&self.world, arena);
    }

    fn prepare(&mut self, context: &dyn Any) {
        match &mut self.monitor.profiler {
            Some(profiler) => profiler.timer.prepare(&mut *self.driver, &self.world, context),
            None => self.driver.prepare_any(&self.world, context),
        }
    }

    fn encode(&mut self) {
        let (world, pool) = (&self.world, self.config.thread_pool.as_deref());
        // As many as served the last tick, so that a small server never starts the global pool.
        let threads = self.workers.len();
        let mut demand = Demand::default();
        for worker in self.workers.iter_mut().map(unlocked) {
            worker.workspace.scratch.encoder.hand_in_demand(&mut demand);
        }
        let shares = self.cache.refill(world.changes().public().rows(), demand, threads);
        let tasks = shares.zip(self.workers.iter_mut().map(|worker| &mut unlocked(worker).ahead));
        if tasks.len() <= 1 {
            return tasks.for_each(|(share, scratch)| fill_share(world, share, scratch));
        }
        let fill = || tasks.par_bridge().for_each(|(share, scratch)| fill_share(world, share, scratch));
        match pool {
            Some(pool) => pool.install(fill),
            None => fill(),
        }
    }

    fn serve(&mut self, context: &(dyn Any + Sync)) {
        let (shared, pool) = (shared!(self, context), self.config.thread_pool.as_deref());
        let (connections, inboxes) = self.connections.with_inboxes(unlocked(&mut self.arena));
        let chunks = connections.len().div_ceil(CHUNK);
        let threads = if chunks > 1 {
            pool.map_or_else(rayon::current_num_threads, rayon::ThreadPool::current_num_threads).min(chunks)
        } else {
            1
        };
        self.workers.resize_with(self.workers.len().max(threads), Mutex::default);
        if let Some(profiler) = &mut self.monitor.profiler {
            let probes = self.workers.iter_mut().map(|worker| &mut unlocked(worker).probe);
            profiler.equip(probes, connections.len(), self.world.tick().0);
        }
        // Many chunks in a row for each take, so that a worker stays in one part of the world.
        let share = CHUNK * (chunks / threads / 8).max(1);
        let queue = Mutex::new(connections.chunks_mut(share).zip(inboxes.chunks_mut(share)));
        let (outbound, cap) = (&self.outbound, self.config.max_undrained_datagrams);
        let work = |worker: &mut Mutex<Worker>| {
            let worker = unlocked(worker);
            worker.workspace.scratch.encoder.begin_tick();
            while let Some((connections, inboxes)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
                worker.serve(&shared, connections, inboxes, outbound, cap);
            }
            worker.outbox.flush(outbound);
        };
        match (&mut self.workers[..threads], pool) {
            ([only], _) => work(only),
            (workers, Some(pool)) => pool.install(|| workers.par_iter_mut().for_each(work)),
            (workers, None) => workers.par_iter_mut().for_each(work),
        }
    }

    fn finish(&mut self) {
        let mut backlogs = 0;
        for worker in self.workers.iter_mut().map(unlocked) {
            worker.workspace.needed.drain(..).for_each(|row| self.world.keep_dead_row(row));
            backlogs += std::mem::take(&mut worker.workspace.scratch.backlogs);
        }
        self.limits.turns = self.config.max_range_changes.map(|cap| Turns::new(cap, backlogs));
        if self.tap.is_some() {
            self.finish_entry();
        }
        self.world.advance();
        self.multicasts.end_tick();
        self.act_on_outcomes();
        if self.authority.is_some() {
            self.finish_as_authority();
        }
    }

    fn act_on_outcomes(&mut self) {
        let mut outcomes = Vec::new();
        self.workers.iter_mut().for_each(|worker| outcomes.append(&mut unlocked(worker).outcomes));
        outcomes.sort_unstable_by_key(|(connection, _)| *connection);
        for (connection, outcome) in outcomes {
            match outcome {
                Outcome::Ended(reason) => self.end(connection, reason.clone(), Some(Step::Close(reason))),
                Outcome::Finished => self.release_connection(connection),
            }
        }
    }

    pub(super) fn reset_connections(&mut self) {
        self.multicasts.index();
        let (shared, mut overflowed) = (shared!(self, &()), Vec::new());
        let under_way = self.connections.iter().filter(|session| session.is_under_way());
        for connection in under_way.map(Session::id).collect::<Vec<_>>() {
            if let Some((session, inbound)) = self.connections.with_inbound(connection)
                && let Err(full) =
                    session.reset(&shared.frame_for(session), inbound, self.editions.map_hash(session.edition()))
            {
                overflowed.push((connection, DisconnectReason::Limit(full.to_string())));
            }
        }
        overflowed
            .into_iter()
            .for_each(|(connection, reason)| self.end(connection, reason.clone(), Some(Step::Close(reason))));
    }
}

/// Whether this many datagrams could hold a quarter second of the budget, so that more would only grow old behind them.
#[inline]
fn is_stale_backlog(session: &Session, undrained: usize) -> bool {
    const ALWAYS_ALLOWED: usize = 16;
    let link = session.link();
    undrained >= ALWAYS_ALLOWED
        && link.budget.rate.is_some_and(|rate| undrained >= rate as usize / 4 / link.datagram_size)
}

impl Worker {
    pub(super) fn sight_changes(&mut self) -> &mut Vec<(u32, Row, bool)> {
        &mut self.workspace.scratch.sight
    }

    fn serve(
        &mut self,
        shared: &Shared,
        sessions: &mut [Session],
        inboxes: &mut [&mut AckInbox],
        outbound: &Outbound,
        cap: usize,
    ) {
        for next in 0..sessions.len() {
            self.workspace.upcoming = Upcoming::of(sessions.get(next + LOOKAHEAD + 1).unwrap_or(&sessions[next]));
            if let Some(later) = sessions.get(next + LOOKAHEAD) {
                prefetch::<AckInbox>(inboxes[next + LOOKAHEAD], usize::MAX);
                prefetch(shared.world.observers().at(later.id().index()), usize::MAX);
            }
            if let Some(following) = sessions.get(next + 1) {
                following.replication().prefetch(shared.world, following.link());
                shared.world.prefetch_observer(following.id());
            }
            let (session, inbox) = (&mut sessions[next], &mut *inboxes[next]);
            let (id, shard, undrained) = (session.id(), session.shard(), session.undrained(inbox));
            if session.is_held_up(undrained) {
                session.link_mut().note_held_up(shared.link_time);
            }
            let is_behind = is_stale_backlog(session, undrained) && outbound.are_drains_taken();
            let room = if is_behind { 0 } else { cap.saturating_sub(undrained) };
            let (frame, workspace, mut emitted) = (shared.frame_for(session), &mut self.workspace, 0);
            let emit = &mut |datagram: &[u8]| {
                self.outbox.push(outbound, shard, id, datagram);
                emitted += 1;
            };
            let outcome = match &mut self.probe {
                Some(probe) if probe.picks(id) => probe.serve(session, inbox, &frame, workspace, room, emit),
                _ => session.serve::<false>(inbox, &frame, workspace, room, emit),
            };
            session.note_emitted(emitted);
            self.outcomes.extend(outcome.map(|outcome| (id, outcome)));
        }
    }
}
