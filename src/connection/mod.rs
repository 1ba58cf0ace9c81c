//! One connection on the server. It is served by one thread, which reads the shared frame and writes only here.

mod block;
mod burial;
pub(crate) mod calls;
pub(crate) mod channels;
mod copy;
mod costing;
mod encode;
pub(crate) mod explain;
pub(crate) mod holdings;
pub(crate) mod inbound;
mod lanes;
mod namesakes;
mod pack;
mod pick;
mod places;
pub(crate) mod port;
pub(crate) mod priority;
pub(crate) mod ready_made;
mod reconcile;
mod schedule;
mod scores;
mod streamed;
mod transitions;

use std::time::Duration;

use bumpalo::Bump;

use self::calls::{Mailbox, Multicasts};
use self::costing::Quotes;
use self::encode::Encoder;
use self::holdings::Holdings;
use self::inbound::Inbound;
use self::places::GatheredPlaces;
use self::port::Port;
use self::priority::PriorityWeights;
use self::ready_made::ReadyMade;
use crate::bits::BitWriter;
use crate::error::DisconnectReason;
use crate::graph::View;
use crate::graph::interest::{Gathering, Interest};
use crate::graph::node::AnyDriver;
use crate::graph::timer::Timer;
use crate::ids::{ConnectionId, Row, Time};
use crate::link::Link;
use crate::link::packer::Packer;
use crate::prefetch::{LINE, Upcoming};
use crate::schema::{CALL_STREAM, MAX_BUNCH_BYTES};
use crate::wire::bunch::{MAX_CHANNELS, Summary, UNKNOWN_LAG};
use crate::wire::handshake::{Handshake, Step, Terms};
use crate::wire::message::Message;
use crate::world::World;

/// How long a close is repeated for a client that does not answer it.
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);
const CLOSE_INTERVAL: Duration = Duration::from_millis(50);
/// The most hellos that are answered in a tick. Only one is the real client's.
const MAX_CHALLENGES: usize = 4;
/// How often a connection looks for memory to give back, in ticks.
const TRIM_PERIOD: u64 = 128;
const PRUNE_PERIOD: u64 = 8;

/// The server's settings that serving a connection reads.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) max_channels: usize,
    pub(crate) max_kept_actors: usize,
    pub(crate) max_reliable_queue: usize,
    pub(crate) max_call_bytes: usize,
    pub(crate) keep_alive: Duration,
    pub(crate) timeout: Duration,
    pub(crate) login_timeout: Duration,
    pub(crate) weights: PriorityWeights,
}

/// The frame, as one connection is served from it.
pub(crate) struct Serving<'a> {
    pub(crate) view: View<'a>,
    pub(crate) driver: &'a dyn AnyDriver,
    pub(crate) multicasts: &'a Multicasts,
    pub(crate) ready_made: &'a ReadyMade,
    pub(crate) limits: &'a Limits,
    pub(crate) tick: u64,
    pub(crate) now: Time,
    pub(crate) tick_length: Duration,
    /// The client has not yet answered a reset, so it gets no state.
    pub(crate) paused: bool,
}

/// A worker's memory for one connection at a time.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(crate) encoder: Encoder,
    arena: Bump,
    quotes: Vec<Quotes>,
    places: GatheredPlaces,
    bits: BitWriter,
    /// Rows or channels, for whichever step needs a list.
    rows: Vec<Row>,
    open: Vec<Row>,
    /// Channels, or indices of calls.
    numbers: Vec<u32>,
    /// The rows that died in this tick, and those that the client held and loses for another reason.
    dying: Vec<Row>,
    left: Vec<Row>,
    /// The channels of the parents that were bound in the open datagram, with its sequence number.
    parents: Vec<(u64, u32)>,
}

/// What a worker keeps from one connection to the next.
#[derive(Default)]
pub(crate) struct Workspace {
    pub(crate) scratch: Scratch,
    gathering: Gathering,
    /// A connection that will soon be served. Each of the four steps of serving this one fetches a share of it.
    pub(crate) upcoming: Upcoming<{ size_of::<Connection>().div_ceil(4 * LINE) }>,
    datagram: BitWriter,
    /// The dead rows that its connections still need.
    pub(crate) needed: Vec<Row>,
}

impl Workspace {
    /// Where a profile's timer goes, for `serve::<true>`.
    pub(crate) fn timer(&mut self) -> &mut Option<Box<Timer>> {
        &mut self.gathering.timer
    }
}

/// Names what comes next, for a profile. It is no code at all unless `TIMED`.
#[inline(always)]
fn step<const TIMED: bool>(gathering: &mut Gathering, name: &'static str) {
    if TIMED && let Some(timer) = &mut gathering.timer {
        timer.switch_to(name);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    /// It waits for a join that has its token.
    Greeting,
    /// It waits for the login payload.
    Admitted,
    /// It waits for the game to accept or refuse.
    LoggingIn,
    Joined,
    /// It tells the client why, until that answers or this time comes.
    Closing {
        until: Time,
        next_send: Time,
    },
}

/// What a tick found that the server must act on.
pub(crate) enum Outcome {
    Ended(DisconnectReason),
    /// Its last datagram is out.
    Finished,
}

/// What few ticks touch.
pub(crate) struct Handshaking {
    pub(crate) opened: Time,
    pub(crate) first_tick: u64,
    /// It makes the tokens.
    pub(crate) salt: u64,
    pub(crate) nonce: u64,
    /// The hellos to answer in the next tick.
    pub(crate) challenges: Vec<Handshake>,
    /// Its last word, once it has ended.
    pub(crate) reply: Option<Step>,
    /// How many resets it was told of, and the tick that it had when it last answered one.
    pub(crate) resets: u64,
    pub(crate) ready_at: u64,
}

/// What a steady tick reads lies here, not behind pointers: each page of memory that it has to find costs more than
/// reading a kilobyte in a row.
pub(crate) struct Connection {
    pub(crate) id: ConnectionId,
    pub(crate) phase: Phase,
    pub(crate) paused: bool,
    /// Whether `mailbox` holds any call.
    pub(crate) has_mail: bool,
    pub(crate) shard: u16,
    /// How many datagrams it has put in the outbound queue. It wraps.
    pub(crate) emitted: u32,
    pub(crate) link: Link,
    pub(crate) interest: Interest,
    pub(crate) mailbox: Box<Mailbox>,
    pub(crate) inbound: Box<Inbound>,
    pub(crate) handshaking: Box<Handshaking>,
    pub(crate) holdings: Holdings,
}

impl Connection {
    pub(crate) fn new(id: ConnectionId, shard: u16, salt: u64, link: Link, now: Time) -> Self {
        let first_tick = link.sent.next;
        Self {
            id,
            phase: Phase::Greeting,
            paused: false,
            has_mail: false,
            shard,
            emitted: 0,
            link,
            interest: Interest::default(),
            holdings: Holdings::default(),
            mailbox: Box::new(Mailbox { calls: Vec::new(), bytes: Vec::new(), joined_at: u64::MAX, narrowed_at: 0 }),
            inbound: Box::new(Inbound::new(first_tick, now)),
            handshaking: Box::new(Handshaking {
                opened: now,
                first_tick,
                salt,
                nonce: 0,
                challenges: Vec::new(),
                reply: None,
                resets: 0,
                ready_at: 0,
            }),
        }
    }

    /// Fetches what this tick reaches through this one's pointers.
    #[inline]
    pub(crate) fn prefetch(&self, world: &World) {
        self.link.sent.prefetch(|block| self.holdings.channels.prefetch_bits(block));
        self.interest.prefetch();
        self.holdings.channels.prefetch(world);
    }

    /// Whether the budget held something back in the last tick.
    pub(crate) fn is_saturated(&self) -> bool {
        self.holdings.schedule.saturated
    }

    /// One tick. It may put up to `max_datagrams` through `emit`.
    #[inline]
    pub(crate) fn serve<const TIMED: bool>(
        &mut self,
        port: &mut Port,
        serving: &Serving,
        workspace: &mut Workspace,
        max_datagrams: usize,
        emit: &mut dyn FnMut(&[u8]),
    ) -> Option<Outcome> {
        if matches!(self.phase, Phase::Greeting | Phase::Closing { .. }) {
            return self.serve_handshake(serving, workspace, max_datagrams, emit);
        }
        let Workspace { scratch, gathering, upcoming, datagram, needed } = workspace;
        let (holdings, link, limits) = (&mut self.holdings, &mut self.link, serving.limits);
        upcoming.fetch_share();
        if let Some((ack, heard)) = port.ack.take() {
            holdings.apply_ack(link, &ack, heard, serving.tick);
        }
        if serving.now.since(port.received.heard) > limits.timeout || link.sent.is_ignored(serving.now, limits.timeout)
        {
            return Some(Outcome::Ended(DisconnectReason::TimedOut));
        }

        if self.phase != Phase::Joined && serving.now.since(self.handshaking.opened) > limits.login_timeout {
            return Some(Outcome::Ended(DisconnectReason::Limit(format!(
                "login_timeout is {:?}",
                limits.login_timeout
            ))));
        }

        if self.phase == Phase::Joined {
            step::<TIMED>(gathering, "gather");
            holdings.prefetch_updates(serving);
            self.interest.gather(serving.driver, &serving.view, gathering);
            step::<TIMED>(gathering, "reconcile");
            upcoming.fetch_share();
            holdings.reconcile(serving, gathering, scratch);
            step::<TIMED>(gathering, "calls");
            if self.has_mail || !serving.multicasts.calls.is_empty() {
                self.has_mail = false;
                if let Err(full) = holdings.deliver_calls(serving, link, &mut self.mailbox, scratch, false) {
                    return Some(Outcome::Ended(DisconnectReason::Limit(full.to_string())));
                }
            }
            step::<TIMED>(gathering, "retire");
            holdings.bury(serving, link, scratch);
            holdings.put_to_sleep(serving, &mut scratch.numbers);
            if let Some(limit) = passed_limit(holdings, link, limits) {
                return Some(Outcome::Ended(DisconnectReason::Limit(limit)));
            }
        }

        step::<TIMED>(gathering, "pack");
        upcoming.fetch_share();
        let mut packer = Packer::new(link, datagram, emit, (serving.tick, serving.now), max_datagrams);
        packer.pack_ack(&mut port.received);
        let summary = if self.phase == Phase::Joined && !self.paused {
            holdings.pack(serving, &mut packer, scratch)
        } else {
            packer.pack_outgoing(serving.view.world.schema(), usize::MAX);
            Summary { lag: UNKNOWN_LAG, spawns_waiting: true }
        };
        upcoming.fetch_share();
        packer.finish(limits.keep_alive, Some(summary));

        if serving.view.world.changes().has_dead() {
            holdings.report_needed(serving.view.world, needed);
        }
        if serving.tick.is_multiple_of(PRUNE_PERIOD) {
            holdings.prune_starved();
        }
        if (serving.tick + u64::from(self.id.index)).is_multiple_of(TRIM_PERIOD) && link.sent.is_settled() {
            holdings.channels.trim();
        }
        None
    }

    #[cold]
    fn serve_handshake(
        &mut self,
        serving: &Serving,
        workspace: &mut Workspace,
        max_datagrams: usize,
        emit: &mut dyn FnMut(&[u8]),
    ) -> Option<Outcome> {
        let (state, now) = (&mut *self.handshaking, serving.now);
        let due = !matches!(self.phase, Phase::Closing { next_send, .. } if now < next_send);
        let mut packer = Packer::new(&mut self.link, &mut workspace.datagram, emit, (serving.tick, now), max_datagrams);
        state.challenges.retain(|challenge| !packer.pack_handshake(challenge));
        let reply = state.reply.clone().filter(|_| due).map(|step| Handshake {
            nonce: state.nonce,
            token: state.token(state.nonce),
            step,
        });
        let sent = reply.is_some_and(|reply| packer.pack_handshake(&reply));
        if sent && !matches!(state.reply, Some(Step::Close(_))) {
            state.reply = None;
        }
        match &mut self.phase {
            Phase::Closing { until, .. } if state.reply.is_none() || now >= *until => Some(Outcome::Finished),
            Phase::Closing { next_send, .. } => {
                *next_send = if sent { now + CLOSE_INTERVAL } else { *next_send };
                None
            }
            _ => {
                (now.since(state.opened) > serving.limits.timeout).then_some(Outcome::Ended(DisconnectReason::TimedOut))
            }
        }
    }

    /// Frees all but what it takes to send `last_word`.
    pub(crate) fn close(&mut self, last_word: Option<Step>, now: Time) {
        self.phase = Phase::Closing { until: now + CLOSE_PATIENCE, next_send: now };
        self.handshaking.reply = last_word;
        (self.interest, self.holdings) = Default::default();
        self.mailbox.calls = Vec::new();
        *self.link.outgoing = crate::link::streams::Outgoing::new(0);
        self.inbound.streams = crate::link::stream::Incoming::new(0);
    }

    /// Forgets the world. Calls that were made before the reset still run before it. Fails if they do not fit.
    pub(crate) fn reset(&mut self, serving: &Serving, workspace: &mut Workspace, map: u64) -> crate::Result<()> {
        let scratch = &mut workspace.scratch;
        scratch.left.clear();
        self.holdings.deliver_calls(serving, &mut self.link, &mut self.mailbox, scratch, true)?;
        (self.interest, self.holdings) = Default::default();
        self.link.sent.forget_channels();
        self.handshaking.resets += 1;
        self.paused = true;
        self.link
            .queue()
            .push(CALL_STREAM, &Message::Reset { round: self.handshaking.resets, map }.to_bytes(serving.tick));
        Ok(())
    }
}

impl Handshaking {
    pub(crate) fn token(&self, nonce: u64) -> u64 {
        crate::wire::handshake::mix(nonce, self.salt)
    }

    /// Answers each hello once, with no more bytes than it had.
    pub(crate) fn greet(&mut self, nonce: u64, limits: &Limits) {
        let terms = Terms {
            tick: self.first_tick,
            features: crate::wire::FEATURES,
            max_call_bytes: limits.max_call_bytes as u32,
        };
        self.nonce = nonce;
        if self.challenges.len() < MAX_CHALLENGES && self.challenges.iter().all(|challenge| challenge.nonce != nonce) {
            self.challenges.push(Handshake { nonce, token: self.token(nonce), step: Step::Challenge(terms) });
        }
    }
}

/// What the engine itself adds, states for calls and closes for sleepers, can pass the soft limits, but not these.
#[inline]
fn passed_limit(holdings: &Holdings, link: &Link, limits: &Limits) -> Option<String> {
    if holdings.channels.block_count() * channels::LANES > MAX_CHANNELS {
        return Some(format!("a connection has at most {MAX_CHANNELS} channels"));
    }
    let most = limits.max_reliable_queue.saturating_mul(2).saturating_add(4 * MAX_BUNCH_BYTES);
    (link.outgoing_active && link.outgoing.backlog(CALL_STREAM) > most)
        .then(|| format!("max_reliable_queue is limited to {}", limits.max_reliable_queue))
}
