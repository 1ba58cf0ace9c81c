//! What a connection keeps to bound what its client sends.

use crate::edition::EditionId;
use crate::ids::{Actor, ActorId, Time};
use crate::link::stream::{Incoming, ReceiveStream};

/// A client may save up this many seconds of calls, so that those held up by a stall can all arrive at once.
const BURST_SECONDS: f64 = 4.0;

/// Like the ack inboxes these lie in a table of their own, so that a player's input leaves the session untouched.
pub(crate) struct Inbound {
    /// Known to be joined, and to have answered every reset.
    is_playing: bool,
    edition: EditionId,
    /// A client mostly calls on its pawn, so this saves finding it by its id.
    last_called: Option<(ActorId, Actor)>,
    streams: Incoming,
    /// About how much memory the client's calls take that the game has not polled.
    queued_bytes: usize,
    /// Calls on an actor that the client does not own, and unreliable ones over the rate.
    calls_dropped: u64,
    calls_received: u64,
    /// Calls made, less those that time has paid for. The unreliable and the reliable are counted apart, so that a
    /// surplus which would merely be dropped cannot end the connection.
    debts: [f64; 2],
    paid: Time,
    /// How many resets the client was told of, and the tick that it had when it last answered one.
    resets: u64,
    ready_at: u64,
}

impl Inbound {
    pub(crate) fn new(first: u64, now: Time) -> Self {
        let streams = Incoming::new(first);
        Self {
            is_playing: false,
            edition: EditionId::default(),
            last_called: None,
            streams,
            queued_bytes: 0,
            calls_dropped: 0,
            calls_received: 0,
            debts: [0.0; 2],
            paid: now,
            resets: 0,
            ready_at: 0,
        }
    }

    pub(crate) fn stream(&mut self, index: usize) -> &mut ReceiveStream {
        self.streams.stream(index)
    }

    /// Frees the streams of a connection that has ended.
    pub(crate) fn close(&mut self) {
        self.is_playing = false;
        self.streams = Incoming::new(0);
    }

    #[inline]
    pub(crate) fn is_playing(&self) -> bool {
        self.is_playing
    }

    #[inline]
    pub(crate) fn edition(&self) -> EditionId {
        self.edition
    }

    pub(super) fn set_edition(&mut self, edition: EditionId) {
        self.edition = edition;
    }

    pub(crate) fn note_playing(&mut self) {
        self.is_playing = true;
    }

    /// The actor of the last call, if that had this id. The actor may have died since.
    #[inline]
    pub(crate) fn last_called(&self, id: ActorId) -> Option<Actor> {
        self.last_called.filter(|last| last.0 == id).map(|(_, actor)| actor)
    }

    #[inline]
    pub(crate) fn note_called(&mut self, id: ActorId, actor: Actor) {
        self.last_called = Some((id, actor));
    }

    /// Whether one more call is within the rate. One that is not counts as dropped.
    pub(crate) fn admit_call(&mut self, reliable: bool, per_second: u32, now: Time) -> bool {
        let earned = now.since(self.paid).as_secs_f64() * f64::from(per_second);
        self.debts = self.debts.map(|debt| (debt - earned).max(0.0));
        self.paid = self.paid.max(now);
        let debt = &mut self.debts[usize::from(reliable)];
        if *debt + 1.0 > BURST_SECONDS * f64::from(per_second) {
            self.count_dropped();
            return false;
        }
        *debt += 1.0;
        true
    }

    pub(crate) fn count_received(&mut self) {
        self.calls_received += 1;
    }

    pub(crate) fn count_dropped(&mut self) {
        self.calls_dropped += 1;
    }

    /// The calls that were received, and those that were dropped.
    pub(crate) fn counts(&self) -> (u64, u64) {
        (self.calls_received, self.calls_dropped)
    }

    pub(crate) fn queued_bytes(&self) -> usize {
        self.queued_bytes
    }

    pub(crate) fn note_queued(&mut self, bytes: usize) {
        self.queued_bytes += bytes;
    }

    pub(crate) fn note_polled(&mut self, bytes: usize) {
        self.queued_bytes -= bytes;
    }

    /// Returns the number of the reset.
    pub(super) fn begin_reset(&mut self) -> u64 {
        self.is_playing = false;
        self.resets += 1;
        self.resets
    }

    /// Whether this is the answer to the latest reset.
    pub(super) fn finish_reset(&mut self, round: u64, tick: u64) -> bool {
        if round == self.resets {
            self.ready_at = tick;
        }
        round == self.resets
    }

    /// An unreliable call from before a reset can arrive after the client's answer to that.
    pub(crate) fn is_after_reset(&self, tick: u64) -> bool {
        tick > self.ready_at
    }
}
