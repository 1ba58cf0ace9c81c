//! 64 of a connection's channels: bit arrays beside a few small columns.

use crate::bits::ones;
use crate::ids::Row;
use crate::prefetch::prefetch;
use crate::wire::bunch::RemoveReason;

pub(crate) const LANES: usize = 64;

/// Each `u64` but `base_tick` has a bit for each channel.
#[derive(Clone)]
#[repr(C, align(64))]
pub(crate) struct Block {
    pub(crate) open: u64,
    /// It changed since it was last sent.
    pub(crate) dirty: u64,
    /// What was last sent of it was lost.
    pub(crate) lost: u64,
    /// Picked to go in this tick.
    pub(crate) send: u64,
    /// Every send is a close, until one is acked.
    pub(crate) closing: u64,
    /// It wants to sleep.
    pub(crate) pending: u64,
    /// Its audience is not the public one, so its bits are its own.
    pub(crate) private: u64,
    /// It was left unsent in an earlier tick, and has a score.
    pub(crate) waiting: u64,

    /// Its baseline is `base_tick`, whatever its column says. So an ack of a whole block is two stores.
    at_base: u64,
    base_tick: u64,
    /// Every send is a bind, until one is acked.
    pub(crate) binding: u64,
    /// The client may not have kept its baseline, so differences cannot be used.
    pub(crate) whole: u64,
    /// An update larger than a datagram is on its way.
    pub(crate) frozen: u64,
    /// It has an update frequency.
    pub(crate) throttled: u64,
    /// Only nodes that pace it offer it.
    pub(crate) paced: u64,
    /// Its node said that it is due.
    pub(crate) released: u64,

    /// It skips the waits.
    pub(crate) forced: u64,
    /// The client is not known to have the actor.
    pub(crate) fresh: u64,
    /// The client may have the actor.
    pub(crate) told: u64,
    /// The client is known to have this channel tied to the actor.
    pub(crate) bound: u64,
    /// It has a parent.
    pub(crate) child: u64,
    /// It was flushed lately, and has a time before which it does not sleep.
    pub(crate) held: u64,
    /// Whether it is for actors that move. Keeping those together keeps their gaps short and their lines few.
    pub(crate) is_hot: bool,
    /// The latest of its lanes' `since`, which spares most acks a look at those.
    latest_since: u32,
    pub(crate) lanes: Box<Lanes>,

    pub(crate) rows: [Row; LANES],
}

/// The columns that a steady tick does not read.
#[derive(Clone)]
pub(crate) struct Lanes {
    /// Why it is closing. `None` is to sleep.
    pub(crate) reasons: [Option<RemoveReason>; LANES],
    baselines: [u64; LANES],
    /// The low bits of the tick at which it began to bind or close.
    since: [u32; LANES],
}

impl Block {
    pub(super) fn new(is_hot: bool) -> Self {
        Self {
            open: 0,
            dirty: 0,
            lost: 0,
            send: 0,
            closing: 0,
            pending: 0,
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
            rows: [Row::default(); LANES],
            forced: 0,
            fresh: 0,
            told: 0,
            bound: 0,
            child: 0,
            held: 0,
            is_hot,
            latest_since: 0,
            lanes: Box::new(Lanes { reasons: [None; LANES], baselines: [0; LANES], since: [0; LANES] }),
        }
    }

    /// The last tick whose state the client has acked.
    #[inline]
    pub(crate) fn baseline(&self, lane: usize) -> u64 {
        if self.at_base >> lane & 1 != 0 { self.base_tick } else { self.lanes.baselines[lane] }
    }

    /// The same for a loop over lanes whose baselines cannot be predicted.
    #[inline(always)]
    pub(super) fn baselines(&self) -> impl Fn(usize) -> u64 {
        let (at_base, base_tick, own) = (self.at_base, self.base_tick, &self.lanes.baselines);
        move |lane| std::hint::select_unpredictable(has_bit(at_base, lane), base_tick, own[lane])
    }

    /// The public channels that differences can be taken for from one tick, and that tick.
    #[inline]
    pub(crate) fn in_step(&self) -> (u64, u64) {
        (self.at_base & !(self.whole | self.private), self.base_tick)
    }

    /// Under a tight budget most channels have a baseline of their own.
    #[inline]
    pub(crate) fn prefetch_baselines(&self) {
        prefetch(&self.lanes.baselines, usize::MAX);
    }

    /// Sets a baseline that did not come from the ack of a datagram.
    pub(crate) fn assume_baseline(&mut self, lane: usize, tick: u64) {
        self.lanes.baselines[lane] = tick;
        self.at_base &= !(1 << lane);
        self.whole |= 1 << lane;
    }

    /// Whether a channel that binds or closes began to after `tick`. The fate of a send at `tick` then says nothing.
    #[inline]
    pub(crate) fn began_after(&self, lane: usize, tick: u64) -> bool {
        let is_after = |since: u32| since.wrapping_sub(tick as u32) as i32 > 0;
        is_after(self.latest_since) && is_after(self.lanes.since[lane])
    }

    /// The channels of `mask` for which a send at `tick` still means anything.
    #[inline]
    pub(crate) fn current(&self, mask: u64, tick: u64) -> u64 {
        let outdated = ones(mask & (self.binding | self.closing)).filter(|&lane| self.began_after(lane, tick));
        outdated.fold(mask & self.open, |mask, lane| mask & !(1 << lane))
    }

    /// Acks come in the order of their ticks.
    #[inline]
    pub(crate) fn acknowledge(&mut self, mask: u64, tick: u64) {
        if tick != self.base_tick {
            ones(self.at_base & !mask).for_each(|lane| self.lanes.baselines[lane] = self.base_tick);
            (self.at_base, self.base_tick) = (0, tick);
        }
        self.at_base |= mask;
        self.whole &= !mask;
        self.lost &= !mask;
    }

    #[inline]
    pub(crate) fn mark_sent(&mut self, mask: u64) {
        for bits in [&mut self.dirty, &mut self.lost, &mut self.send, &mut self.waiting, &mut self.released] {
            *bits &= !mask;
        }
        if self.throttled | self.paced != 0 {
            self.forced &= !mask;
        }
    }

    pub(crate) fn begin_binding(&mut self, lane: usize, tick: u64) {
        let bit = 1 << lane;
        (self.binding, self.closing, self.dirty) = (self.binding | bit, self.closing & !bit, self.dirty | bit);
        (self.latest_since, self.lanes.since[lane]) = (tick as u32, tick as u32);
    }

    pub(crate) fn begin_closing(&mut self, lane: usize, reason: Option<RemoveReason>, tick: u64) {
        let bit = 1 << lane;
        (self.binding, self.closing, self.dirty) = (self.binding & !bit, self.closing | bit, self.dirty | bit);
        self.pending &= !bit;
        self.bound &= if reason.is_none() { !bit } else { u64::MAX };
        (self.latest_since, self.lanes.since[lane]) = (tick as u32, tick as u32);
        self.lanes.reasons[lane] = reason;
    }

    /// Whether a tick in which none of its actors changes has nothing to do with it.
    #[inline]
    pub(crate) fn is_quiet(&self) -> bool {
        self.dirty | self.lost | self.send | self.closing | self.pending | self.waiting == 0
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch(self, usize::MAX);
    }

    #[inline]
    pub(super) fn prefetch_bits(&self) {
        prefetch(self, std::mem::offset_of!(Self, rows));
    }

    pub(super) fn clear(&mut self, lane: usize) {
        let Self { open, dirty, lost, send, closing, pending, private, waiting, at_base, binding, whole, .. } = self;
        let first = [open, dirty, lost, send, closing, pending, private, waiting, at_base, binding, whole];
        first.into_iter().for_each(|bits| *bits &= !(1 << lane));
        let Self { frozen, throttled, paced, released, forced, fresh, told, bound, child, held, .. } = self;
        let second = [frozen, throttled, paced, released, forced, fresh, told, bound, child, held];
        second.into_iter().for_each(|bits| *bits &= !(1 << lane));
    }
}

#[inline]
pub(crate) fn put_bit(bits: &mut u64, lane: usize, on: bool) {
    *bits = *bits & !(1 << lane) | u64::from(on) << lane;
}

#[inline]
pub(crate) fn has_bit(bits: u64, lane: usize) -> bool {
    bits >> lane & 1 != 0
}

#[inline]
pub(crate) fn channel_of(block: usize, lane: usize) -> u32 {
    (block * LANES + lane) as u32
}
