//! The server's clock, as the arrivals of its ticks show it.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use crate::bits::low_bits;
use crate::ids::Time;

/// About four seconds at 30 Hz. The tick length comes from all of these, and the offset from the latest few.
const ARRIVALS: usize = 128;
const LATEST_ARRIVALS: usize = 32;
/// Arrivals this far apart are compared: enough to drown jitter, while a hitch spoils few of the pairs.
const STRIDE: usize = 16;
/// A pair that is further than this from the median has a hitch in it.
const PAIR_TOLERANCE: f64 = 0.15;
/// Unless it is only by this many of the game's frames, to which arrivals are rounded.
const FRAMES_OF_ROUNDING: f64 = 1.5;
/// More ticks than this in one frame waited for the game, and say nothing of the link.
const MAX_ARRIVALS_AT_ONCE: usize = 3;
/// A shorter span of arrivals is mostly jitter.
const WARM_UP: Duration = Duration::from_millis(250);
/// Render time makes up an error over about this many seconds.
const SETTLING_TIME: f64 = 0.5;
/// In ticks. It keeps the wobble of the estimate from using up the buffer.
const SAFETY_MARGIN: f64 = 0.25;
/// In seconds. Render time waits this far past the newest tick. It covers the wait for a keep-alive.
const MAX_LEAD: f64 = 0.6;
/// In seconds. Render time that is further ahead than this was left there by a server that stood still.
const LONGEST_HITCH: f64 = 0.25;
/// In seconds. Render time that is further behind than this jumps.
const LONGEST_CATCH_UP: f64 = 2.0;
/// For how many seconds after a loss silence may be another one.
const LOSS_MEMORY: f64 = 30.0;

/// A client's estimate of the server's clock, from [`Client::advance_clock`](crate::Client::advance_clock).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ServerClock {
    /// The tick that would be arriving now, with its fraction. The server itself is ahead by the trip from it.
    pub tick: f64,
    /// The time from one server tick to the next.
    pub tick_length: Duration,
    /// How much later than usual the late datagrams come: the 95th percentile, less the median.
    pub jitter: Duration,
}

/// When the tick `anchor` is expected. Times are in seconds.
#[derive(Clone, Copy)]
struct Fit {
    anchor: u64,
    usual: f64,
    late: f64,
    tick_length: f64,
}

/// An arrival is only noted. The arithmetic waits for a game that asks for it.
#[derive(Default)]
pub(super) struct Clock {
    arrivals: VecDeque<(u64, Time)>,
    newest: u64,
    /// Bit `n` says that a datagram of the tick `newest - n` may be missing.
    holes: u64,
    /// Likewise, that one came.
    arrived: u64,
    last_hole: Option<u64>,
    fit: Option<Fit>,
    last_frame: Option<Time>,
    /// What `render_tick` would be if it never had to wait.
    steered: f64,
    /// The tick that even a late datagram has brought by now. Each actor is drawn its own period behind it.
    pub(super) render_tick: f64,
}

impl Clock {
    /// Notes the first datagram of a newer tick.
    #[inline]
    pub(super) fn note_arrival(&mut self, tick: u64, now: Time) {
        let aged = |ticks: u64| if tick - self.newest < 64 { ticks << (tick - self.newest) } else { 0 };
        (self.holes, self.arrived, self.newest) = (aged(self.holes), aged(self.arrived) | 1, tick);
        let crowded = self.arrivals.len().checked_sub(MAX_ARRIVALS_AT_ONCE).filter(|&at| self.arrivals[at].1 == now);
        if let Some(at) = crowded {
            self.arrivals.remove(at);
        } else if self.arrivals.len() == ARRIVALS {
            self.arrivals.pop_front();
        }
        self.arrivals.push_back((tick, now));
    }

    /// Notes that datagrams were skipped, which were of the tick `from` or later.
    pub(super) fn note_hole(&mut self, from: u64) {
        self.holes |= low_bits((self.newest + 1).saturating_sub(from).min(64) as u32);
        self.last_hole = Some(self.newest);
    }

    /// Whether something that the server sent after the tick `after`, and up to `until`, may not have come.
    pub(super) fn may_have_missed(&self, after: u64, until: u64) -> bool {
        let later_than = |tick: u64| low_bits(self.newest.saturating_sub(tick).min(64) as u32);
        // A server with nothing to say is silent too, and on a link that loses nothing that is the better guess.
        let is_lossy = self.last_hole.is_some_and(|tick| ((self.newest - tick) as f64) < self.ticks_in(LOSS_MEMORY));
        self.holes & later_than(after) & !later_than(until) != 0 || until > self.newest && is_lossy
    }

    /// The latest ticks of which something came, newest first.
    pub(super) fn arrived(&self) -> impl Iterator<Item = u64> {
        (0..self.newest.min(64)).filter(|age| self.arrived >> age & 1 != 0).map(|age| self.newest - age)
    }

    /// Whether nothing came of these ticks, though something may have been sent.
    pub(super) fn has_lost(&self, ticks: Range<u64>) -> bool {
        self.may_have_missed(ticks.start - 1, ticks.start)
            && self.arrived().find(|&tick| tick < ticks.end).is_none_or(|tick| tick < ticks.start)
    }

    /// Until it knows better, it takes the server to run at 30 Hz.
    pub(super) fn ticks_in(&self, seconds: f64) -> f64 {
        self.fit.map_or(seconds * 30.0, |fit| seconds / fit.tick_length)
    }

    /// The ticks for which render time has waited in a silence.
    pub(super) fn waited(&self) -> f64 {
        (self.steered - self.render_tick).max(0.0)
    }

    /// Moves render time on. It is steered by its speed, from standing still to double.
    pub(super) fn advance(&mut self, now: Time) -> Option<ServerClock> {
        if self.fit.is_none_or(|fit| fit.anchor != self.newest) {
            self.fit = self.fit_arrivals().or(self.fit);
        }
        let last_frame = self.last_frame;
        let now = *self.last_frame.insert(last_frame.map_or(now, |last| last.max(now)));
        let Some(fit) = self.fit else {
            (self.render_tick, self.steered) = (self.newest as f64, self.newest as f64);
            return None;
        };
        let tick_now = |arrival: f64| fit.anchor as f64 + (seconds(now) - arrival) / fit.tick_length;
        let target = tick_now(fit.late) - SAFETY_MARGIN;
        let is_on_course =
            (-self.ticks_in(LONGEST_CATCH_UP)..=self.ticks_in(LONGEST_HITCH)).contains(&(self.steered - target));
        self.steered = last_frame.filter(|_| is_on_course).map_or(target, |last| {
            let elapsed = now.since(last).as_secs_f64();
            let step = elapsed / fit.tick_length;
            let correction = (target - self.steered - step) * (elapsed / SETTLING_TIME).min(1.0);
            self.steered + (step + correction.clamp(-step, step))
        });
        let goal = self.steered.min(self.newest as f64 + self.ticks_in(MAX_LEAD));
        let hurried = last_frame.filter(|_| goal - self.render_tick <= self.ticks_in(LONGEST_CATCH_UP));
        let furthest =
            hurried.map_or(goal, |last| self.render_tick + 2.0 * self.ticks_in(now.since(last).as_secs_f64()));
        self.render_tick = self.render_tick.max(goal.min(furthest));
        Some(ServerClock {
            tick: tick_now(fit.usual),
            tick_length: Duration::try_from_secs_f64(fit.tick_length).unwrap_or(Duration::MAX),
            jitter: Duration::try_from_secs_f64(fit.late - fit.usual).unwrap_or(Duration::MAX),
        })
    }

    fn fit_arrivals(&self) -> Option<Fit> {
        let (tick_length, anchor) = (self.tick_length()?, self.newest);
        let mut expected = [0.0; LATEST_ARRIVALS];
        let expected = &mut expected[..self.arrivals.len().min(LATEST_ARRIVALS)];
        for (expected, &(tick, at)) in expected.iter_mut().zip(self.arrivals.iter().rev()) {
            *expected = seconds(at) + (anchor - tick) as f64 * tick_length;
        }
        expected.sort_unstable_by(f64::total_cmp);
        let percentile = |percent: usize| expected[expected.len() * percent / 100];
        Some(Fit { anchor, usual: percentile(50), late: percentile(95), tick_length })
    }

    /// The mean over the pairs that are near the median. The median alone would be rounded to the game's frames.
    fn tick_length(&self) -> Option<f64> {
        let span = self.arrivals.back()?.1.since(self.arrivals.front()?.1);
        if span < WARM_UP {
            return None;
        }
        let stride = STRIDE.min(self.arrivals.len().div_ceil(2));
        let mut pairs = [(0.0, 0.0); ARRIVALS];
        let pairs = &mut pairs[..self.arrivals.len() - stride];
        for (pair, (from, to)) in pairs.iter_mut().zip(self.arrivals.iter().zip(self.arrivals.range(stride..))) {
            let ticks = (to.0 - from.0) as f64;
            *pair = (to.1.since(from.1).as_secs_f64() / ticks, ticks);
        }
        let median = pairs.select_nth_unstable_by(pairs.len() / 2, |a, b| a.0.total_cmp(&b.0)).1.0;
        let frames = self.arrivals.iter().zip(self.arrivals.range(1..)).filter(|(from, to)| from.1 != to.1).count();
        let rounding = FRAMES_OF_ROUNDING * span.as_secs_f64() / frames as f64;
        let is_near =
            |length: f64, ticks: f64| (length - median).abs() <= (median * PAIR_TOLERANCE).max(rounding / ticks);
        let near = pairs.iter().filter(|&&(length, ticks)| is_near(length, ticks));
        let (time, ticks) = near.fold((0.0, 0.0), |sum, (length, ticks)| (sum.0 + length * ticks, sum.1 + ticks));
        (time > 0.0).then_some(time / ticks)
    }
}

fn seconds(time: Time) -> f64 {
    Duration::from(time).as_secs_f64()
}
