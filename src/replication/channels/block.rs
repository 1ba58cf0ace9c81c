//! 64 of a connection's channels: bit arrays beside a few small columns. This file works on whole masks, and
//! [`channel`] on one lane.

pub(super) mod channel;

use crate::bits::ones;
use crate::ids::{ChannelIndex, Row};
use crate::prefetch::prefetch;
use crate::wire::bunch::RemoveReason;

pub(crate) const LANES: usize = 64;

impl ChannelIndex {
    #[inline]
    pub(crate) fn at(block: usize, lane: usize) -> Self {
        Self::new((block * LANES + lane) as u32)
    }

    #[inline]
    pub(crate) fn block(self) -> usize {
        self.index() / LANES
    }

    #[inline]
    pub(crate) fn lane(self) -> usize {
        self.index() % LANES
    }
}

/// Each `u64` but `base_tick` has a bit for each channel. They are in the order of how often a tick reads them, a
/// cache line to a paragraph. [`validate`](Self::validate) has the rules that tie them together.
#[derive(Clone)]
#[repr(C, align(64))]
pub(crate) struct Block {
    open: u64,
    /// Changed since the last send.
    dirty: u64,
    /// The last send was lost.
    lost: u64,
    /// May go in this tick. A pick narrows it to what fits.
    due: u64,
    closing: u64,
    /// Wants to sleep.
    sleepy: u64,
    /// The audience is not the public one, so the bits cannot be shared.
    private: u64,
    /// Left unsent in an earlier tick, and has a score.
    waiting: u64,

    /// The baseline is `base_tick`, whatever the column says. So an ack of a whole block is two stores.
    at_base: u64,
    base_tick: u64,
    binding: u64,
    /// The client or the world may not have kept the baseline, so shared differences cannot be used.
    whole: u64,
    /// An update larger than a datagram is on its way.
    frozen: u64,
    /// Has an update frequency.
    throttled: u64,
    /// Offered only by nodes that pace it.
    paced: u64,
    /// Paced, and its node has said that it may go.
    released: u64,

    /// Skips its frequency and its pacing.
    forced: u64,
    /// These three are what the client is known to have. See [`channel::Knowledge`].
    may_lack: u64,
    may_have: u64,
    bound: u64,
    /// Has a parent.
    child: u64,
    /// Flushed lately, so it has a time before which it does not sleep.
    kept_awake: u64,
    /// Whether the block is for actors that move. Keeping those together keeps their gaps short and their lines few.
    is_moving: bool,
    /// The latest of the columns' `since`, which spares most acks a look at those.
    latest_since: u32,
    columns: Box<Columns>,

    rows: [Row; LANES],
}

/// The columns that a steady tick does not read.
#[derive(Clone)]
struct Columns {
    /// Why each is closing. `None` is to sleep.
    reasons: [Option<RemoveReason>; LANES],
    baselines: [u64; LANES],
    /// The low bits of the tick at which each began to bind or close.
    since: [u32; LANES],
}

macro_rules! read_masks {
    ($($mask:ident),*) => {$(
        #[inline(always)]
        pub(crate) fn $mask(&self) -> u64 {
            self.$mask
        }
    )*};
}

impl Block {
    pub(super) fn new(is_moving: bool) -> Self {
        Self {
            open: 0,
            dirty: 0,
            lost: 0,
            due: 0,
            closing: 0,
            sleepy: 0,
            private: 0,
            waiting: 0,
            at_base: 0,
            base_tick: 0,
            binding: 0,
            whole: 0,
            frozen: 0,
            throttled: 0,
            paced: 0,
            released: 0,
            forced: 0,
            may_lack: 0,
            may_have: 0,
            bound: 0,
            child: 0,
            kept_awake: 0,
            is_moving,
            latest_since: 0,
            columns: Box::new(Columns { reasons: [None; LANES], baselines: [0; LANES], since: [0; LANES] }),
            rows: [Row::default(); LANES],
        }
    }

    read_masks!(open, due, binding, closing, sleepy, private, waiting, throttled, child);

    /// A free lane has some row, or zero.
    #[inline(always)]
    pub(crate) fn rows(&self) -> &[Row; LANES] {
        &self.rows
    }

    #[inline]
    pub(super) fn is_moving(&self) -> bool {
        self.is_moving
    }

    /// The channels that have something to send, whether or not it is due.
    #[inline]
    pub(crate) fn unsent(&self) -> u64 {
        self.dirty | self.lost
    }

    /// The channels for which a change to their actor would be news.
    #[inline]
    pub(super) fn clean(&self) -> u64 {
        self.open & !(self.closing | self.dirty)
    }

    /// The channels whose updates are the same differences as any stranger's with that baseline.
    #[inline]
    pub(crate) fn shareable(&self) -> u64 {
        !(self.closing | self.binding | self.private | self.whole)
    }

    /// The channels that the client may have wrong since their baseline. Once a channel binds or closes, the loss of
    /// an earlier send goes unnoticed.
    #[inline]
    pub(crate) fn in_doubt(&self) -> u64 {
        self.lost | self.dirty & (self.binding | self.closing) & self.may_have
    }

    /// The channels that are binding for the first time: spawns and wakes.
    #[inline]
    pub(crate) fn arriving(&self) -> u64 {
        self.binding & !self.bound
    }

    /// The channels that want to sleep, and have nothing to send.
    #[inline]
    pub(super) fn ready_to_sleep(&self) -> u64 {
        self.sleepy & !(self.unsent() | self.binding | self.frozen)
    }

    /// Whether a tick in which none of its actors changes has nothing to do with the block.
    #[inline]
    pub(super) fn is_quiet(&self) -> bool {
        self.unsent() | self.due | self.closing | self.sleepy | self.waiting == 0
    }

    /// The last tick whose state the client has acked.
    #[inline]
    pub(crate) fn baseline(&self, lane: usize) -> u64 {
        if has_bit(self.at_base, lane) { self.base_tick } else { self.columns.baselines[lane] }
    }

    /// The same for a shareable channel that is not [in step](Self::in_step).
    #[inline(always)]
    pub(crate) fn own_baseline(&self, lane: usize) -> u64 {
        self.columns.baselines[lane]
    }

    /// Takes channels whose baselines have left the world's history off the shared path, which would send them whole.
    #[inline]
    pub(super) fn note_past_history(&mut self, mask: u64) {
        self.whole |= mask;
    }

    /// The public channels that differences can be taken for from one tick, and that tick.
    #[inline]
    pub(crate) fn in_step(&self) -> (u64, u64) {
        (self.at_base & !(self.whole | self.private), self.base_tick)
    }

    #[inline]
    pub(super) fn mark_dirty(&mut self, mask: u64) {
        self.dirty |= mask;
    }

    /// Makes due whatever is unsent, and waits neither for a large update, nor for its node, nor to be `rested`.
    #[inline]
    pub(super) fn find_due(&mut self, is_rested: impl Fn(usize, Row) -> bool) {
        self.due = self.unsent();
        if self.due == 0 {
            return;
        }
        self.due &= !self.frozen;
        if self.throttled | self.paced != 0 {
            self.due &= !(self.may_wait() & self.paced & !self.released);
            for lane in ones(self.may_wait() & self.throttled & self.due) {
                put_bit(&mut self.due, lane, is_rested(lane, self.rows[lane]));
            }
        }
    }

    /// The channels that a frequency or a node's pacing can hold back.
    #[inline]
    fn may_wait(&self) -> u64 {
        !(self.binding | self.closing | self.lost | self.forced)
    }

    /// For a pick, or for a prerequisite that holds some back.
    #[inline]
    pub(crate) fn set_due(&mut self, mask: u64) {
        self.due = mask;
    }

    /// The scheduler says which channels it has scores for.
    #[inline]
    pub(crate) fn set_waiting(&mut self, mask: u64) {
        self.waiting = mask;
    }

    #[inline]
    pub(super) fn mark_sent(&mut self, mask: u64) {
        for bits in [&mut self.dirty, &mut self.lost, &mut self.due, &mut self.waiting, &mut self.released] {
            *bits &= !mask;
        }
        if self.throttled | self.paced != 0 {
            self.forced &= !mask;
        }
    }

    /// Whether a channel that binds or closes began to after `tick`. The fate of a send at `tick` then says nothing.
    #[inline]
    fn began_after(&self, lane: usize, tick: u64) -> bool {
        let is_after = |since: u32| since.wrapping_sub(tick as u32) as i32 > 0;
        is_after(self.latest_since) && is_after(self.columns.since[lane])
    }

    /// The channels of `mask` for which a send at `tick` still means anything.
    #[inline]
    fn current(&self, mask: u64, tick: u64) -> u64 {
        let outdated = ones(mask & (self.binding | self.closing)).filter(|&lane| self.began_after(lane, tick));
        outdated.fold(mask & self.open, |mask, lane| mask & !(1 << lane))
    }

    /// What was sent of these channels at `tick` arrived. Acks come in the order of their ticks. Returns the channels
    /// whose bind or close that was.
    #[inline]
    pub(crate) fn acknowledge(&mut self, mask: u64, tick: u64) -> u64 {
        let mask = self.current(mask, tick);
        if tick != self.base_tick {
            ones(self.at_base & !mask).for_each(|lane| self.columns.baselines[lane] = self.base_tick);
            self.at_base = 0;
            self.base_tick = tick;
        }
        self.at_base |= mask;
        self.whole &= !mask;
        self.lost &= !mask;
        mask & (self.binding | self.closing)
    }

    /// What was sent of these channels at `tick` was lost. Returns those for which that is news.
    #[inline]
    pub(crate) fn lose(&mut self, mask: u64, tick: u64) -> u64 {
        let newly_lost = self.current(mask, tick) & !self.lost;
        self.lost |= newly_lost;
        newly_lost
    }

    /// A later send of these channels is in flight, and holds everything that a lost one did.
    #[inline]
    pub(crate) fn supersede_loss(&mut self, mask: u64) {
        self.lost &= !mask;
    }

    /// Opens the lowest free lane. The caller goes on to bind or close it.
    pub(super) fn open_lane(&mut self, row: Row, is_moving: bool) -> usize {
        let lane = self.open.trailing_ones() as usize;
        self.open |= 1 << lane;
        self.rows[lane] = row;
        self.is_moving = is_moving;
        lane
    }

    pub(super) fn free_lane(&mut self, lane: usize) {
        self.masks().into_iter().for_each(|bits| *bits &= !(1 << lane));
    }

    fn masks(&mut self) -> [&mut u64; 21] {
        let Self { open, dirty, lost, due, closing, sleepy, private, waiting, at_base, binding, whole, .. } = self;
        let Self { frozen, throttled, paced, released, forced, may_lack, may_have, bound, child, kept_awake, .. } =
            self;
        [
            open, dirty, lost, due, closing, sleepy, private, waiting, at_base, binding, whole, frozen, throttled,
            paced, released, forced, may_lack, may_have, bound, child, kept_awake,
        ]
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch(self, usize::MAX);
    }

    #[inline]
    pub(super) fn prefetch_masks(&self) {
        prefetch(self, std::mem::offset_of!(Self, rows));
    }

    /// Under a tight budget most channels have a baseline of their own.
    #[inline]
    pub(crate) fn prefetch_baselines(&self) {
        prefetch(&self.columns.baselines, usize::MAX);
    }

    #[cfg(feature = "internals")]
    pub(super) fn validate(&self, tick: u64) {
        let live = self.open & !(self.binding | self.closing);
        assert!(self.clone().masks().iter().all(|bits| **bits & !self.open == 0), "a free channel has no bit set");
        assert_eq!(self.binding & self.closing, 0, "a channel has one phase");
        assert_eq!(live & !self.bound, 0, "the client has every live channel");
        assert_eq!(self.bound & self.may_lack, 0, "a client that has a channel has its actor");
        assert_eq!(
            self.open & !(self.may_lack | self.may_have),
            0,
            "a client either may have an actor, or may lack it"
        );
        assert_eq!(self.closing & !self.may_have, 0, "only an actor that the client may have needs a close");
        assert_eq!(self.closing & self.sleepy, 0, "a closing channel no longer waits to sleep");
        assert_eq!(self.forced & !(self.throttled | self.paced), 0, "only a channel that can wait is forced");
        assert!(ones(self.open).all(|lane| self.baseline(lane) < tick), "a baseline is a past tick");
    }
}

#[inline]
fn put_bit(bits: &mut u64, lane: usize, on: bool) {
    *bits = *bits & !(1 << lane) | u64::from(on) << lane;
}

#[inline]
pub(crate) fn has_bit(bits: u64, lane: usize) -> bool {
    bits >> lane & 1 != 0
}
