//! How often one actor is updated, and so how far in the past it is drawn.

use super::clock::Clock;

/// In seconds. A longer gap is a rest, and not a rate. It leaves room for one update a second.
const LONGEST_PERIOD: f64 = 1.25;
/// In seconds. A game may write a moving actor this seldom, though the server then knows it to be still in between.
const LONGEST_WRITE_PERIOD: f64 = 0.25;
/// A gap of this many periods is more than a wait for the budget would explain.
const PERIODS_IN_A_REST: u64 = 3;
/// A period that is no whole number of ticks has gaps of two lengths. The longer holds for this many of the shorter.
const SHORT_GAPS_IN_A_ROW: u8 = 16;
/// A mix of gaps of one and two ticks that has a longer run of ones than this never has a median of two.
const FULL_RATE_GAPS_IN_A_ROW: u8 = 2;
/// How much faster or slower an actor plays while its delay changes.
const SLEW: f64 = 0.25;

#[derive(Clone)]
pub(super) struct Pace {
    /// The ticks between its updates: the median of the last three gaps, so that one loss or pause changes nothing.
    period: u16,
    earlier_gaps: [u16; 2],
    /// The period that the server gave, or 1.
    declared: u16,
    short_gaps: u8,
    /// Whether its last two states are part of one motion.
    pub(super) is_under_way: bool,
    /// Its delay at the clock's render tick `slewing_since`. From there it makes for `period`.
    slewing_from: f64,
    slewing_since: f64,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            period: 1,
            earlier_gaps: [1; 2],
            declared: 1,
            short_gaps: 0,
            is_under_way: false,
            slewing_from: 1.0,
            slewing_since: 0.0,
        }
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

    pub(super) fn delay(&self, clock: &Clock) -> f64 {
        let reach = (clock.render_tick - self.slewing_since).max(0.0) * SLEW;
        self.slewing_from + (f64::from(self.period) - self.slewing_from).clamp(-reach, reach)
    }

    /// Takes the server's word for its period. `is_new` if none of its motion has been drawn.
    pub(super) fn declare(&mut self, period: u16, is_new: bool, clock: &Clock) {
        let period = period.max(1);
        if is_new {
            self.slewing_from = self.slewing_from.max(period.into());
        } else {
            self.slew_from_here(clock);
        }
        (self.declared, self.period, self.earlier_gaps) = (period, period, [period; 2]);
    }

    /// Draws it as late as the actor that it comes from until `tick` is drawn, so that the two part where they should.
    pub(super) fn set_out(&mut self, delay: f64, tick: u64, clock: &Clock) {
        if delay > self.delay(clock) {
            (self.slewing_from, self.slewing_since) = (delay, tick as f64 + delay);
        }
    }

    fn slew_from_here(&mut self, clock: &Clock) {
        (self.slewing_from, self.slewing_since) = (self.delay(clock), self.slewing_since.max(clock.render_tick));
    }

    /// If the actor rested before this update, returns the tick to move it from.
    #[inline]
    pub(super) fn note_update(&mut self, update: Arrival, clock: &Clock) -> Option<u64> {
        if update.tick - update.last == self.period() {
            (self.earlier_gaps, self.is_under_way, self.short_gaps) = ([self.earlier_gaps[1], self.period], true, 0);
            return None;
        }
        self.note_change_of_pace(update, clock)
    }

    fn note_change_of_pace(
        &mut self,
        Arrival { last, confirmed, tick, shows_rate }: Arrival,
        clock: &Clock,
    ) -> Option<u64> {
        let (gap, due) = (tick - last, last + self.period());
        let patience = if gap == 1 && self.declared == 1 { FULL_RATE_GAPS_IN_A_ROW } else { SHORT_GAPS_IN_A_ROW };
        if gap + 1 == self.period() && self.short_gaps < patience {
            (self.earlier_gaps, self.is_under_way) = ([self.period - 1; 2], true);
            self.short_gaps += 1;
            return None;
        }
        // An actor that stands and turns now and then must not be late when it starts to run.
        let longest = if confirmed < due { LONGEST_PERIOD } else { LONGEST_WRITE_PERIOD };
        let is_a_rate = (shows_rate || self.declared > 1) && gap as f64 <= clock.ticks_in(longest);
        // Losses that come close together must not look like a slower rate.
        let was_lost = gap > self.period() && clock.has_lost(due..tick);
        if is_a_rate && !was_lost && self.period > 1 && gap == self.period() + 1 {
            self.earlier_gaps = [self.period.saturating_add(1); 2];
        }
        let was_still =
            confirmed >= due || gap > PERIODS_IN_A_REST * self.period() && !clock.may_have_missed(last, due);
        let [a, b] = self.earlier_gaps;
        if is_a_rate && !was_lost {
            let gap = u16::try_from(gap).unwrap_or(u16::MAX);
            self.slew_from_here(clock);
            self.short_gaps = 0;
            (self.period, self.earlier_gaps) = (gap.clamp(a.min(b), a.max(b)), [b, gap]);
        } else {
            // So that two stray gaps, far apart, do not add up to a rate.
            self.earlier_gaps = [self.period; 2];
        }
        let rested = gap > self.period() && (was_still || !is_a_rate);
        self.is_under_way = !rested;
        rested.then(|| tick - self.period())
    }
}

pub(super) struct Arrival {
    /// The tick of the state before, and the tick until which that was known to hold.
    pub(super) last: u64,
    pub(super) confirmed: u64,
    pub(super) tick: u64,
    /// Whether it changed the position by more than a creep, or the class has none, or has a frequency.
    pub(super) shows_rate: bool,
}
