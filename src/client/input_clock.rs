//! The clock of a player's inputs, which runs just far enough ahead of the server for them to come in time.

use std::collections::VecDeque;
use std::time::Duration;

use super::clock::ServerClock;
use crate::ids::Time;
use crate::wire::inputs::MAX_TICKS_AHEAD;

/// About four seconds of reports at 60 Hz.
const REPORTS: usize = 64;
/// The worst report of every so many is not planned for, so that one hitch costs no delay.
const REPORTS_PER_OUTLIER: usize = 32;
/// Fewer reports than this may just have been lucky.
const REPORTS_TO_SHORTEN: usize = 16;
/// In ticks beyond the round trip, until the server has reported.
const FIRST_MARGIN: f64 = 4.0;
/// In ticks beyond the lead with which the late inputs would only just make it.
const MARGIN: f64 = 0.3;
/// Reports count whole ticks, so a smaller surplus than this may be none.
const SURPLUS: f64 = 0.75;
/// In seconds, over which an error is made up. Being early is the lesser harm.
const TIME_TO_HURRY: f64 = 0.5;
const TIME_TO_SLOW: f64 = 1.5;
/// In seconds. A clock that is further ahead than this was left there by a server that stood still, and waits.
const LONGEST_HITCH: f64 = 0.25;
/// In seconds. A clock that is further behind than this jumps.
const LONGEST_CATCH_UP: f64 = 1.0;
/// In seconds. The clock waits for a server that is silent for longer.
const LONGEST_SILENCE: f64 = 1.25;

pub(super) struct InputClock {
    tick: f64,
    last_frame: Time,
    tick_length: Duration,
    /// How far it is ahead of the tick that is arriving, and how far it should be.
    lead: f64,
    wanted_lead: f64,
    /// For each report, the lead that its latest input would have needed.
    needed: VecDeque<f64>,
}

impl InputClock {
    pub(super) fn new(server: ServerClock, round_trip: Duration, now: Time) -> Self {
        let lead = round_trip.as_secs_f64() / server.tick_length.as_secs_f64().max(1e-9) + FIRST_MARGIN;
        let (tick_length, needed) = (server.tick_length, VecDeque::new());
        Self { tick: 0.0, last_frame: now, tick_length, lead, wanted_lead: lead, needed }
    }

    pub(super) fn tick(&self) -> f64 {
        self.tick
    }

    pub(super) fn lead(&self) -> f64 {
        self.lead
    }

    pub(super) fn tick_length(&self) -> Duration {
        self.tick_length
    }

    /// Inputs for ticks before this one are not worth making after a long frame.
    pub(super) fn oldest_useful_tick(&self) -> u64 {
        let ticks = self.ticks_in(LONGEST_HITCH).clamp(1.0, MAX_TICKS_AHEAD as f64);
        // In integers, since a float cannot count the largest ticks one by one.
        (self.tick as u64).saturating_sub((ticks - self.tick.fract()) as u64)
    }

    fn ticks_in(&self, seconds: f64) -> f64 {
        seconds / self.tick_length.as_secs_f64().max(1e-9)
    }

    /// It is steered by its speed, from standing still to double. `newest` is the newest tick that has come.
    pub(super) fn advance(&mut self, server: ServerClock, newest: u64, now: Time) {
        let elapsed = now.since(self.last_frame).as_secs_f64();
        (self.last_frame, self.tick_length) = (self.last_frame.max(now), server.tick_length);
        let (step, target) = (self.ticks_in(elapsed), server.tick + self.wanted_lead);
        let error = target - self.tick - step;
        let next = if self.tick == 0.0 || error > self.ticks_in(LONGEST_CATCH_UP) {
            target
        } else if error < -self.ticks_in(LONGEST_HITCH) - 1.0 {
            self.tick
        } else {
            let settling = if error > 0.0 { TIME_TO_HURRY } else { TIME_TO_SLOW };
            self.tick + step + (error * (elapsed / settling).min(1.0)).clamp(-step, step)
        };
        let furthest = (self.wanted_lead + self.ticks_in(LONGEST_SILENCE)).min(MAX_TICKS_AHEAD as f64);
        self.tick = self.tick.max(next.min(newest as f64 + furthest));
        self.lead = self.tick - server.tick;
    }

    /// An input that was made with this lead came so many ticks before it had to.
    pub(super) fn note_arrival(&mut self, lead: f64, ticks_early: f64) {
        if self.needed.len() == REPORTS {
            self.needed.pop_front();
        }
        self.needed.push_back(lead - ticks_early);
        let mut sorted = [0.0; REPORTS];
        let sorted = &mut sorted[..self.needed.len()];
        sorted.iter_mut().zip(&self.needed).for_each(|(slot, needed)| *slot = *needed);
        let outliers = sorted.len() / REPORTS_PER_OUTLIER;
        let enough = *sorted.select_nth_unstable_by(outliers, |a, b| b.total_cmp(a)).1 + MARGIN;
        if enough > self.wanted_lead || enough < self.wanted_lead - SURPLUS && sorted.len() >= REPORTS_TO_SHORTEN {
            self.wanted_lead = enough.clamp(0.0, MAX_TICKS_AHEAD as f64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_with_very_short_ticks_cannot_make_any_number_of_inputs_due() {
        for tick in [1e6, 3e18] {
            let server = ServerClock { tick, tick_length: Duration::from_micros(1), jitter: Duration::ZERO };
            let mut clock = InputClock::new(server, Duration::ZERO, Time::ZERO);
            clock.advance(server, tick as u64, Time::ZERO);
            assert_eq!(clock.tick() as u64 - clock.oldest_useful_tick(), MAX_TICKS_AHEAD);
        }
    }
}
