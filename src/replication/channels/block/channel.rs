//! One open channel, and the state machine of its life. docs/architecture.md has the diagram.

use std::ops::Deref;

use super::{Block, has_bit, put_bit};
use crate::codec::age::Age;
use crate::ids::Row;
use crate::wire::bunch::RemoveReason;

/// What every send of an open channel is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    /// A bind, until one is acked.
    Binding,
    /// An update.
    Live,
    /// A close, until one is acked. The channel is then free.
    Closing,
}

/// What the client is known to have. Each implies those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Knowledge {
    Nothing,
    PerhapsActor,
    Actor,
    /// The actor, tied to this channel.
    Channel,
}

/// What decides when a channel is sent, and whether its bits can be shared.
pub(crate) struct Traits {
    pub(crate) wants_sleep: bool,
    pub(crate) is_private: bool,
    pub(crate) is_paced: bool,
    pub(crate) is_throttled: bool,
    pub(crate) has_parent: bool,
}

/// One lane of a block, which `B` borrows to read or to change.
#[derive(Clone, Copy)]
pub(crate) struct Channel<B> {
    block: B,
    lane: usize,
}

macro_rules! read_bits {
    ($($name:ident: $mask:ident),*) => {$(
        #[inline]
        pub(crate) fn $name(&self) -> bool {
            has_bit(self.block.$mask, self.lane)
        }
    )*};
}

impl<B: Deref<Target = Block>> Channel<B> {
    #[inline]
    pub(crate) fn new(block: B, lane: usize) -> Self {
        Self { block, lane }
    }

    read_bits!(is_due: due, is_waiting: waiting, is_frozen: frozen, is_private: private, is_throttled: throttled);
    read_bits!(wants_sleep: sleepy, is_kept_awake: kept_awake, has_parent: child);

    #[inline]
    pub(crate) fn row(&self) -> Row {
        self.block.rows[self.lane]
    }

    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        if has_bit(self.block.closing, self.lane) {
            Phase::Closing
        } else if has_bit(self.block.binding, self.lane) {
            Phase::Binding
        } else {
            Phase::Live
        }
    }

    #[inline]
    pub(crate) fn client_has(&self) -> Knowledge {
        let has = |mask| has_bit(mask, self.lane);
        match (has(self.block.may_lack), has(self.block.may_have), has(self.block.bound)) {
            (true, false, _) => Knowledge::Nothing,
            (true, true, _) => Knowledge::PerhapsActor,
            (false, _, false) => Knowledge::Actor,
            (false, _, true) => Knowledge::Channel,
        }
    }

    #[inline]
    pub(crate) fn client_may_lack_actor(&self) -> bool {
        self.client_has() < Knowledge::Actor
    }

    /// Why the channel last began to close. `None` is to sleep.
    pub(crate) fn close_reason(&self) -> Option<RemoveReason> {
        self.block.columns.reasons[self.lane]
    }

    #[inline]
    pub(crate) fn baseline(&self) -> u64 {
        self.block.baseline(self.lane)
    }

    /// The age that its update has in this tick.
    #[inline]
    pub(crate) fn age(&self, tick: u64) -> Age {
        if has_bit(self.block.whole, self.lane) { Age::WHOLE } else { Age::of(self.baseline(), tick) }
    }

    /// Whether the bind or close that is under way began after `tick`.
    pub(crate) fn began_after(&self, tick: u64) -> bool {
        self.block.began_after(self.lane, tick)
    }

    pub(crate) fn is_dirty(&self) -> bool {
        has_bit(self.block.dirty, self.lane)
    }

    pub(crate) fn is_unsent(&self) -> bool {
        has_bit(self.block.unsent(), self.lane)
    }

    /// Whether its node's pacing holds it back, or its frequency does, given whether it `is_rested`.
    pub(crate) fn awaits_turn(&self, is_rested: impl FnOnce() -> bool) -> bool {
        let is_unreleased = has_bit(self.block.paced & !self.block.released, self.lane);
        has_bit(self.block.may_wait(), self.lane) && (is_unreleased || self.is_throttled() && !is_rested())
    }
}

/// The transitions.
impl Channel<&mut Block> {
    /// To binding, for a client that must be sent the whole actor. It `may_have` an older copy.
    pub(crate) fn spawn(&mut self, may_have: bool, tick: u64) {
        self.rebind(tick);
        self.assume_baseline(0);
        put_bit(&mut self.block.may_lack, self.lane, true);
        put_bit(&mut self.block.may_have, self.lane, may_have);
        put_bit(&mut self.block.bound, self.lane, false);
    }

    /// To binding, for a client that holds the actor asleep, with its state of the tick `since`.
    pub(crate) fn wake(&mut self, since: u64, tick: u64) {
        self.rebind(tick);
        self.assume_baseline(since);
        put_bit(&mut self.block.may_lack, self.lane, false);
        put_bit(&mut self.block.may_have, self.lane, true);
    }

    /// To binding, because the actor's header changed.
    pub(crate) fn rebind(&mut self, tick: u64) {
        self.begin(Phase::Binding, tick);
    }

    /// The client may have the actor from now on.
    pub(crate) fn note_bind_sent(&mut self) {
        put_bit(&mut self.block.may_have, self.lane, true);
    }

    /// From binding to live.
    pub(crate) fn confirm_bind(&mut self) {
        put_bit(&mut self.block.binding, self.lane, false);
        put_bit(&mut self.block.may_lack, self.lane, false);
        put_bit(&mut self.block.bound, self.lane, true);
    }

    /// To closing. The client keeps the actor.
    pub(crate) fn sleep(&mut self, tick: u64) {
        self.close(None, tick);
        put_bit(&mut self.block.bound, self.lane, false);
    }

    /// To closing. The client drops the actor.
    pub(crate) fn remove(&mut self, reason: RemoveReason, tick: u64) {
        self.close(Some(reason), tick);
        put_bit(&mut self.block.may_have, self.lane, true);
    }

    fn close(&mut self, reason: Option<RemoveReason>, tick: u64) {
        self.begin(Phase::Closing, tick);
        put_bit(&mut self.block.sleepy, self.lane, false);
        self.block.columns.reasons[self.lane] = reason;
    }

    fn begin(&mut self, phase: Phase, tick: u64) {
        put_bit(&mut self.block.binding, self.lane, phase == Phase::Binding);
        put_bit(&mut self.block.closing, self.lane, phase == Phase::Closing);
        self.mark_dirty();
        self.block.latest_since = tick as u32;
        self.block.columns.since[self.lane] = tick as u32;
    }
}

/// What changes no phase.
impl Channel<&mut Block> {
    /// Sets a baseline that did not come from the ack of a datagram.
    pub(crate) fn assume_baseline(&mut self, tick: u64) {
        self.block.columns.baselines[self.lane] = tick;
        put_bit(&mut self.block.at_base, self.lane, false);
        put_bit(&mut self.block.whole, self.lane, true);
    }

    #[inline]
    pub(crate) fn mark_dirty(&mut self) {
        self.block.mark_dirty(1 << self.lane);
    }

    /// What was unsent went in a reliable stream.
    pub(crate) fn mark_streamed(&mut self) {
        self.block.mark_sent(1 << self.lane);
    }

    /// Lets a change that is there now skip its frequency and its pacing.
    pub(crate) fn force(&mut self) {
        self.block.forced |= (self.block.throttled | self.block.paced) & self.block.dirty & 1 << self.lane;
    }

    /// Lets a paced change that is there now go.
    pub(crate) fn release(&mut self) {
        self.block.released |= self.block.dirty & 1 << self.lane;
    }

    pub(crate) fn set_frozen(&mut self, is_frozen: bool) {
        put_bit(&mut self.block.frozen, self.lane, is_frozen);
    }

    pub(in crate::replication::channels) fn hold(&mut self) {
        put_bit(&mut self.block.kept_awake, self.lane, true);
    }

    pub(in crate::replication::channels) fn set_traits(&mut self, traits: &Traits) {
        let (block, lane) = (&mut *self.block, self.lane);
        put_bit(&mut block.sleepy, lane, traits.wants_sleep);
        put_bit(&mut block.private, lane, traits.is_private);
        put_bit(&mut block.paced, lane, traits.is_paced);
        put_bit(&mut block.throttled, lane, traits.is_throttled);
        put_bit(&mut block.child, lane, traits.has_parent);
        block.forced &= block.throttled | block.paced;
    }
}
