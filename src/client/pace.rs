//! How often one actor is updated, and so how far in the past it is drawn.

use super::clock::Clock;

/// In seconds. A longer gap is a rest, and not a rate. It leaves room for one update a second.
const LONGEST_PERIOD: f64 = 1.25;
/// In seconds. A game may write a moving actor this seldom, though the server then knows it to be still in between.
const LONGEST_WRITE_PERIOD: f64 = 0.25;
/// A gap of this many periods is more than a wait for the budget would explain.
const PERIODS_IN_A_REST: u64 = 3;
/// How much faster or slower an actor plays while its delay changes.
const SLEW: f64 = 0.25;

#[derive(Clone)]
pub(super) struct Pace {
    /// The ticks between its updates: the median of the last three gaps, so that one loss or pause changes nothing.
    period: u16,
    earlier_gaps: [u16; 2],
    /// Whether its last two states are part of one motion.
    pub(super) is_under_way: bool,
    /// Its delay at the clock's render tick `slewing_since`. From there it makes for `period`.
    slewing_from: f64,
    slewing_since: f64,
}

impl Default for Pace {
    fn default() -> Self {
        Self { period: 1, earlier_gaps: [1; 2], is_under_way: false, slewing_from: 1.0, slewing_since: 0.0 }
    }
}

impl Pace {
    pub(super) fn period(&self) -> u64 {
        self.period.into()
    }

    /// The tick that the actor is drawn at.
    pub(super) fn render_tick(&self, clock: &Clock) -> f64 {
        clock.render_tick - self.delay(clock)
    }

    fn delay(&self, clock: &Clock) -> f64 {
        let reach = (clock.render_tick - self.slewing_since).max(0.0) * SLEW;
        self.slewing_from + (f64::from(self.period) - self.slewing_from).clamp(-reach, reach)
    }

    /// Notes an update at `tick`, after one at `last` that was known to hold until `confirmed`. If the actor rested
    /// in between, returns the tick to move it from.
    #[inline]
    pub(super) fn note_update(&mut self, last: u64, confirmed: u64, tick: u64, clock: &Clock) -> Option<u64> {
        if tick - last == self.period() {
            (self.earlier_gaps, self.is_under_way) = ([self.earlier_gaps[1], self.period], true);
            return None;
        }
        self.note_change_of_pace(last, confirmed, tick, clock)
    }

    fn note_change_of_pace(&mut self, last: u64, confirmed: u64, tick: u64, clock: &Clock) -> Option<u64> {
        let (gap, due) = (tick - last, last + self.period());
        let longest = clock.ticks_in(if confirmed >= due { LONGEST_WRITE_PERIOD } else { LONGEST_PERIOD });
        let is_a_rate = gap as f64 <= longest;
        let was_still =
            confirmed >= due || gap > PERIODS_IN_A_REST * self.period() && !clock.may_have_missed(last, due);
        if is_a_rate {
            let ([a, b], gap) = (self.earlier_gaps, u16::try_from(gap).unwrap_or(u16::MAX));
            (self.slewing_from, self.slewing_since) = (self.delay(clock), clock.render_tick);
            (self.period, self.earlier_gaps) = (gap.clamp(a.min(b), a.max(b)), [b, gap]);
        }
        let rested = gap > self.period() && (was_still || !is_a_rate);
        self.is_under_way = !rested;
        rested.then(|| tick - self.period())
    }
}
