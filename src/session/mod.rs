//! One connection's life on the server. One thread serves it, which reads the shared frame and writes only here.

pub(crate) mod ack_inbox;
mod handshake;
pub(crate) mod inbound;
pub(crate) mod inputs;
pub(crate) mod send_rate;

use self::ack_inbox::AckInbox;
use self::handshake::Handshaker;
pub(crate) use self::handshake::{News, Phase};
use self::inbound::Inbound;
use self::send_rate::SendRate;
use crate::bits::BitWriter;
use crate::edition::EditionId;
use crate::error::{DatagramError, DisconnectReason, Error, Result};
use crate::ids::{ConnectionId, Row, Time};
use crate::link::Link;
use crate::link::packer::Packer;
use crate::prefetch::{LINE, Upcoming};
use crate::replication::explain::Wait;
use crate::replication::ordering::mailbox::{Mailbox, Multicasts, QueuedCall};
use crate::replication::{Frame, Limits, Replication, Scratch, Serving};
use crate::schema::{CALL_STREAM, MAX_BUNCH_BYTES, Schema};
use crate::wire::FEATURES;
use crate::wire::bunch::{MAX_CHANNELS, Summary, UNKNOWN_LAG};
use crate::wire::extension::InputReport;
use crate::wire::handshake::{Handshake, Step};
use crate::wire::message::Message;

/// What a worker keeps from one connection to the next.
#[derive(Default)]
pub(crate) struct Workspace {
    pub(crate) scratch: Scratch,
    /// A session that will soon be served. Each of four steps of serving this one fetches a share of it.
    pub(crate) upcoming: Upcoming<{ size_of::<Session>().div_ceil(4 * LINE) }>,
    /// The dead rows that its connections still need.
    pub(crate) needed: Vec<Row>,
    datagram: BitWriter,
    report: BitWriter,
}

/// What a tick found that the server must act on.
pub(crate) enum Outcome {
    Ended(DisconnectReason),
    /// The last datagram is out.
    Finished,
}

/// What a steady tick reads lies here, not behind pointers: each page of memory that it has to find costs more than
/// reading a kilobyte in a row.
pub(crate) struct Session {
    id: ConnectionId,
    phase: Phase,
    /// The client has not yet answered a reset.
    paused: bool,
    edition: EditionId,
    shard: u16,
    /// How many datagrams were put in the outbound queue. Wraps.
    emitted: u32,
    /// How many of those in the last tick.
    last_emitted: u16,
    input_report: Option<InputReport>,
    send_rate: Option<Box<SendRate>>,
    link: Link,
    mailbox: Mailbox,
    handshaker: Box<Handshaker>,
    replication: Replication,
}

/// The tick.
impl Session {
    /// May put up to `max_datagrams` through `emit`. Names each step for a profile if `TIMED`.
    #[inline]
    pub(crate) fn serve<const TIMED: bool>(
        &mut self,
        inbox: &mut AckInbox,
        frame: &Frame,
        workspace: &mut Workspace,
        max_datagrams: usize,
        emit: &mut dyn FnMut(&[u8]),
    ) -> Option<Outcome> {
        let Workspace { scratch, upcoming, needed, datagram, report } = workspace;
        let step = |scratch: &mut Scratch, name| {
            if TIMED && let Some(timer) = &mut scratch.offers.timer {
                timer.switch_to(name);
            }
        };
        if !self.is_under_way() {
            if self.link.outgoing_active && self.send_last_calls(inbox, frame, datagram, emit, max_datagrams) {
                return None;
            }
            let mut packer = Packer::new(&mut self.link, datagram, emit, (frame.tick, frame.link_time), max_datagrams);
            return self.handshaker.serve(self.phase, &mut packer, frame.limits.timeout);
        }
        if frame.limits.serving == Serving::NoTick {
            self.keep_alive(inbox, frame, datagram, emit, max_datagrams);
            return None;
        }
        upcoming.fetch_share();
        if let Some((ack, heard)) = inbox.take_ack() {
            self.replication.apply_ack(frame, &mut self.link, &ack, heard);
        }
        if let Some(reason) = self.expiry(inbox, frame) {
            return Some(Outcome::Ended(reason));
        }
        if self.phase == Phase::Joined {
            step(scratch, "gather");
            self.replication.gather(frame, scratch);
            step(scratch, "reconcile");
            upcoming.fetch_share();
            self.replication.reconcile(frame, scratch);
            step(scratch, "calls");
            if let Err(full) = self.replication.queue_calls(frame, &mut self.link, &mut self.mailbox, scratch) {
                return Some(Outcome::Ended(DisconnectReason::Limit(full.to_string())));
            }
            step(scratch, "retire");
            self.replication.retire(frame, &mut self.link, scratch);
            if let Some(limit) = self.passed_limit(frame.limits) {
                return Some(Outcome::Ended(DisconnectReason::Limit(limit)));
            }
        }
        step(scratch, "pack");
        upcoming.fetch_share();
        let gets_state = self.gets_state();
        if frame.limits.serving == Serving::SilentTick
            || self.send_rate.as_mut().is_some_and(|rate| !rate.take_turn(frame.link_time, frame.tick_length))
        {
            if gets_state {
                self.replication.skip_sending(frame);
            }
            self.link.budget.save_up(frame.link_time);
            self.replication.end_tick(frame, &mut self.link, needed);
            return None;
        }
        let mut packer = Packer::new(&mut self.link, datagram, emit, (frame.tick, frame.link_time), max_datagrams);
        packer.pack_ack(inbox.received());
        self.input_report.take_if(|unsent| packer.pack_input_report(*unsent, report));
        let summary = if gets_state {
            self.replication.send(frame, &mut packer, scratch)
        } else {
            packer.pack_outgoing(frame.schema(), usize::MAX);
            Summary { lag: UNKNOWN_LAG, spawns_waiting: true }
        };
        upcoming.fetch_share();
        packer.finish(frame.limits.keep_alive, Some(summary));
        inbox.note_unsent(self.link.sent.next);
        self.replication.end_tick(frame, &mut self.link, needed);
        None
    }

    /// Acks, and asks for an ack, as more of the last tick. The answers wait in the inbox for the next one.
    #[cold]
    fn keep_alive(
        &mut self,
        inbox: &mut AckInbox,
        frame: &Frame,
        datagram: &mut BitWriter,
        emit: &mut dyn FnMut(&[u8]),
        max_datagrams: usize,
    ) {
        let mut packer = Packer::new(&mut self.link, datagram, emit, (frame.tick, frame.link_time), max_datagrams);
        packer.pack_ack(inbox.received());
        packer.finish(frame.limits.keep_alive, None);
        inbox.note_unsent(self.link.sent.next);
    }

    /// One tick of a connection that the game has ended. Returns whether its close must wait for more.
    #[cold]
    fn send_last_calls(
        &mut self,
        inbox: &mut AckInbox,
        frame: &Frame,
        datagram: &mut BitWriter,
        emit: &mut dyn FnMut(&[u8]),
        max_datagrams: usize,
    ) -> bool {
        if let Some((ack, heard)) = inbox.take_ack() {
            self.link.apply_ack(&ack, heard, |_, _, _, _| ());
        }
        if self.link.outgoing.is_delivered() || !self.handshaker.wait_for_calls(frame.link_time) {
            self.link.drop_outgoing();
            inbox.stop();
            return false;
        }
        let mut packer = Packer::new(&mut self.link, datagram, emit, (frame.tick, frame.link_time), max_datagrams);
        packer.pack_outgoing(frame.schema(), usize::MAX);
        packer.finish(frame.limits.keep_alive, Some(Summary { lag: UNKNOWN_LAG, spawns_waiting: true }));
        inbox.note_unsent(self.link.sent.next);
        true
    }

    #[inline]
    fn expiry(&self, inbox: &mut AckInbox, Frame { link_time: now, limits, .. }: &Frame) -> Option<DisconnectReason> {
        if now.since(inbox.received().heard) > limits.timeout || self.link.sent.is_ignored(*now, limits.timeout) {
            Some(DisconnectReason::TimedOut)
        } else if self.phase != Phase::Joined && now.since(self.handshaker.opened()) > limits.login_timeout {
            Some(DisconnectReason::Limit(format!("login_timeout is {:?}", limits.login_timeout)))
        } else {
            None
        }
    }

    /// What the engine itself adds, states for calls and closes for sleepers, can pass the soft limits, but not these.
    #[inline]
    fn passed_limit(&self, limits: &Limits) -> Option<String> {
        if self.replication.has_too_many_channels() {
            return Some(format!("a connection has at most {MAX_CHANNELS} channels"));
        }
        let most = limits.max_reliable_queue.saturating_mul(2).saturating_add(4 * MAX_BUNCH_BYTES);
        (self.link.outgoing_active && self.link.outgoing.backlog(CALL_STREAM) > most)
            .then(|| format!("max_reliable_queue is limited to {}", limits.max_reliable_queue))
    }

    /// How many of its datagrams are in the outbound queue.
    #[inline]
    pub(crate) fn undrained(&self, inbox: &AckInbox) -> usize {
        self.emitted.wrapping_sub(inbox.drained()) as usize
    }

    /// Whether these are more than the last tick's, which may well be still on their way out.
    #[inline]
    pub(crate) fn is_held_up(&self, undrained: usize) -> bool {
        undrained > self.last_emitted.into()
    }

    #[inline]
    pub(crate) fn note_emitted(&mut self, datagrams: u32) {
        self.last_emitted = datagrams.try_into().unwrap_or(u16::MAX);
        self.emitted = self.emitted.wrapping_add(datagrams);
    }
}

/// The changes of phase.
impl Session {
    pub(crate) fn new(id: ConnectionId, shard: u16, salt: u64, link: Link, now: Time) -> Self {
        let first_tick = link.sent.next;
        Self {
            id,
            phase: Phase::Greeting,
            paused: false,
            edition: EditionId::default(),
            shard,
            emitted: 0,
            last_emitted: 0,
            input_report: None,
            send_rate: None,
            link,
            mailbox: Mailbox::default(),
            handshaker: Box::new(Handshaker::new(first_tick, salt, now)),
            replication: Replication::default(),
        }
    }

    pub(crate) fn shake_hands(&mut self, handshake: Handshake, limits: &Limits) -> Result<Option<News>, DatagramError> {
        let news = self.handshaker.receive(self.phase, handshake, limits)?;
        if let Some(News::Joined { key, client }) = &news {
            self.phase = Phase::Admitted;
            self.link.key = *key;
            self.replication.set_features(client.features & FEATURES);
        }
        Ok(news)
    }

    pub(crate) fn set_edition(&mut self, inbound: &mut Inbound, edition: EditionId) {
        self.edition = edition;
        inbound.set_edition(edition);
    }

    pub(crate) fn begin_login(&mut self) {
        self.phase = Phase::LoggingIn;
    }

    pub(crate) fn accept(&mut self, multicasts: &Multicasts) -> Result<()> {
        if self.phase != Phase::LoggingIn {
            return Err(Error::invalid(format!("connection {} is not waiting to be accepted", self.id)));
        }
        self.phase = Phase::Joined;
        self.mailbox.join(multicasts);
        Ok(())
    }

    /// Puts this tick's calls in their streams, for a connection that is about to end. Those that do not fit are dropped.
    pub(crate) fn queue_last_calls(&mut self, frame: &Frame) {
        self.replication.reset(frame, &mut self.link, &mut self.mailbox).ok();
    }

    /// Frees all but what it takes to send `last_word`, after the reliable calls if the game itself ended it.
    pub(crate) fn close(&mut self, last_word: Option<Step>, now: Time) {
        let is_by_game = matches!(last_word, Some(Step::Close(DisconnectReason::ByServer(_))));
        if !(is_by_game && self.phase == Phase::Joined) || self.link.outgoing.is_delivered() {
            self.link.drop_outgoing();
        }
        self.phase = Phase::Closing;
        if let Some(step) = last_word {
            self.handshaker.say_farewell(step, now);
        }
        self.replication = Replication::default();
        self.mailbox = Mailbox::default();
    }

    /// Forgets the world, and pauses until the client has too. Fails if the calls from before do not fit.
    pub(crate) fn reset(&mut self, frame: &Frame, inbound: &mut Inbound, map: u64) -> Result<()> {
        self.replication.reset(frame, &mut self.link, &mut self.mailbox)?;
        self.paused = true;
        let reset = Message::Reset { round: inbound.begin_reset(), map };
        self.link.queue().push(CALL_STREAM, &reset.to_bytes(frame.tick));
        Ok(())
    }

    /// The client has carried out a reset, at this tick of its own.
    pub(crate) fn note_ready(&mut self, inbound: &mut Inbound, round: u64, tick: u64) {
        if inbound.finish_reset(round, tick) {
            self.paused = false;
        }
    }

    /// Setting the rate that it has already does not move its turns.
    pub(crate) fn set_send_rate(&mut self, hertz: Option<f32>, now: Time) -> Result<()> {
        if hertz != self.send_rate() {
            let rate = hertz.map(|hertz| SendRate::new(hertz, now, self.id.index())).transpose()?;
            self.link.send_hertz = hertz;
            self.send_rate = rate.map(|rate| Box::new(rate.succeeding(self.send_rate.as_deref())));
        }
        Ok(())
    }

    pub(crate) fn send_rate(&self) -> Option<f32> {
        self.link.send_hertz
    }

    pub(crate) fn post_input_report(&mut self, report: InputReport) {
        self.input_report = Some(report.following(self.input_report));
    }

    /// Queues a call for the next tick. Fails if the connection was not accepted, or its stream is full.
    pub(crate) fn post(&mut self, call: QueuedCall, schema: &Schema, limits: &Limits) -> Result<()> {
        if self.phase != Phase::Joined {
            return Err(Error::invalid(format!("connection {} has not been accepted", self.id)));
        }
        let stream = call.stream;
        self.mailbox.post(call, |bytes| self.link.outgoing.check_room(schema, stream, bytes, limits.max_reliable_queue))
    }
}

macro_rules! parts {
    ($($read:ident, $change:ident: $part:ty;)*) => {$(
        #[inline]
        pub(crate) fn $read(&self) -> &$part {
            &self.$read
        }

        #[inline]
        pub(crate) fn $change(&mut self) -> &mut $part {
            &mut self.$read
        }
    )*};
}

/// What the server reads, and the parts, which keep their own rules.
impl Session {
    parts! {
        link, link_mut: Link;
        mailbox, mailbox_mut: Mailbox;
        replication, replication_mut: Replication;
    }

    #[inline]
    pub(crate) fn id(&self) -> ConnectionId {
        self.id
    }

    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        self.phase
    }

    #[inline]
    pub(crate) fn edition(&self) -> EditionId {
        self.edition
    }

    #[inline]
    pub(crate) fn shard(&self) -> usize {
        self.shard.into()
    }

    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.paused
    }

    /// Whether the handshake is over, and the connection has not ended.
    #[inline]
    pub(crate) fn is_under_way(&self) -> bool {
        !matches!(self.phase, Phase::Greeting | Phase::Closing)
    }

    #[inline]
    fn gets_state(&self) -> bool {
        self.phase == Phase::Joined && !self.paused
    }

    pub(crate) fn wait(&self, frame: &Frame, row: Row) -> Option<Wait> {
        if !self.gets_state() {
            return Some(Wait::Login);
        }
        match self.replication.wait(frame, row) {
            Some(Wait::Budget) if self.link.budget.is_saving_up() && !self.replication.is_saturated() => {
                Some(Wait::SendRate)
            }
            wait => wait,
        }
    }

    /// Whether the client has acked everything, and nothing waits to be sent.
    pub(crate) fn is_settled(&self) -> bool {
        !self.paused
            && !self.mailbox.has_mail()
            && self.replication.is_idle()
            && self.link.sent.is_settled()
            && self.link.outgoing.is_idle()
    }
}
