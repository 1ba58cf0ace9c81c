//! Lowers a connection's budget while its link is slower than that, and raises it again.
//!
//! Loss is a poor sign of a slow link, since radio loses packets at any rate. So the main sign is delay: a run of round
//! trips well over the shortest means that a queue has formed. Loss counts only when it is very heavy or steady, for
//! links that drop instead of queueing. Every cut is a trial, and is undone if its sign does not go away.
//!
//! Times are in seconds, and rates in bytes a second.

use super::meter::Meter;
use super::steady_loss::{LossTrial, SteadyLoss};
use crate::ids::Time;

/// A cut never goes below this, which leaves room for acks and a few actors.
const MIN_RATE: f32 = 2_000.0;

/// A link that has its whole budget gets the benefit of the doubt.
const TRUSTING: Evidence = Evidence { queue: 0.060, jitters: 6.0, trips: 4, heavy_loss: 0.63, excess_losses: 12.0 };
/// On one that is known to be slow, the next queue is expected.
const WARY: Evidence = Evidence { queue: 0.025, jitters: 2.0, trips: 3, heavy_loss: 0.0, excess_losses: 6.0 };
/// A run of long round trips that is over sooner than this was one stall, and measures no rate.
const MIN_RUN: f32 = 0.05;
/// Jitter is assumed to be high until it is measured.
const FIRST_JITTER: f32 = 0.025;
/// A queue beyond this is emptied by sending almost nothing, and a shorter one by sending a little less.
const DEEP_QUEUE: f32 = 0.1;
const DEEP_DRAIN_SHARE: f32 = 0.2;
const DRAIN_SHARE: f32 = 0.7;
/// How long a cut is given to shorten the delay.
const DRAIN_TRIAL: f32 = 0.5;

/// The share of the link's measured rate at which sending resumes.
const RESUME_SHARE: f32 = 0.9;
/// Growth a second near the measured rate, slow enough that the next queue is found while it is still short.
const CAREFUL_GROWTH: f32 = 0.07;
/// Loss is noticed by the datagram, so where that is the sign, fewer acks a second mean slower growth.
const STEP_UNDER_DROPS: f32 = 0.034;
/// With no queue at this multiple of the measured rate, the link has become faster.
const RECOVERED: f32 = 1.2;
const FAST_GROWTH: f32 = 0.7;
/// A link that drops what passes a rate may let a second's worth through first. Its limit is kept until it has grown to
/// this many times the budget, about five seconds, so that the next loss is noticed soon.
const PROBATION: f32 = 32.0;

/// How far over its usual share loss must be to count. Light loss varies less.
const LOSS_MARGIN: f32 = 0.13;
const LEAST_LOSS_MARGIN: f32 = 0.05;
/// Losses in a row beyond this are an outage, which says nothing about the rate.
const OUTAGE: u32 = 8;
/// How many datagrams show whether a cut has lessened the loss.
const LOSS_TRIAL: u32 = 32;

#[derive(Clone, Debug)]
pub(crate) struct Congestion {
    /// The game's own budget, which is never passed.
    pub(crate) budget: u32,
    limit: Option<f32>,
    /// What the link carried when it was last full.
    capacity: f32,
    phase: Phase,
    shortest_trip: f32,
    last_trip: f32,
    last_ack: Time,
    /// What was sent before this waited in the server's own queue, so its round trip says nothing of the link.
    pub(crate) held_until: Time,
    /// The mean fall from one round trip to the next. Rises are left out, since a growing queue makes them too.
    jitter: f32,
    /// The share that the link loses when it is not full.
    usual_loss: f32,
    lost_in_a_row: u32,
    /// What was delivered while round trips have been long.
    long_trips: Meter,
    /// What was delivered while loss has been heavy.
    heavy_loss: Meter,
    excess_losses: f32,
    steady_loss: SteadyLoss,
    drops_by_rate: bool,
}

/// What it takes to believe that the link is full.
struct Evidence {
    /// The delay over the shortest round trip, to which `jitters` times the jitter is added.
    queue: f32,
    jitters: f32,
    /// How many round trips in a row must be that long.
    trips: u32,
    /// Loss under this share is taken to be random.
    heavy_loss: f32,
    /// How many datagrams must be lost beyond that share.
    excess_losses: f32,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Steady,
    /// `first` is the send time and the round trip of the first datagram acked since the cut.
    Draining {
        cut: Cut,
        share: f32,
        first: Option<(Time, f32)>,
    },
    TestingLoss {
        cut: Cut,
        loss_before: f32,
    },
    TestingSteadyLoss {
        cut: Cut,
        trial: LossTrial,
    },
}

/// When a cut was made, and what it takes to undo it.
#[derive(Clone, Copy, Debug)]
struct Cut {
    at: Time,
    rate_before: f32,
    limit_before: Option<f32>,
    capacity_before: f32,
}

impl Congestion {
    pub(crate) fn new(budget: u32) -> Self {
        Self {
            budget,
            limit: None,
            capacity: f32::INFINITY,
            phase: Phase::Steady,
            shortest_trip: f32::INFINITY,
            last_trip: 0.0,
            last_ack: Time::ZERO,
            held_until: Time::ZERO,
            jitter: FIRST_JITTER,
            usual_loss: 0.0,
            lost_in_a_row: 0,
            long_trips: Meter::start(Time::ZERO),
            heavy_loss: Meter::start(Time::ZERO),
            excess_losses: 0.0,
            steady_loss: SteadyLoss::new(),
            drops_by_rate: false,
        }
    }

    /// The rate to send at.
    pub(crate) fn rate(&self) -> u32 {
        self.limit.map_or(self.budget, |limit| self.budget.min(limit as u32))
    }

    /// Takes the fate of each datagram, in the order sent.
    pub(crate) fn on_fate(&mut self, sent: Time, bytes: u16, delivered: bool) {
        let bytes = if delivered { f32::from(bytes) } else { 0.0 };
        self.long_trips.bytes += bytes;
        self.steady_loss.count(bytes, delivered);
        self.lost_in_a_row = if delivered { 0 } else { self.lost_in_a_row.saturating_add(1) };
        match self.phase {
            Phase::Steady if self.lost_in_a_row <= OUTAGE => {
                let share = (self.usual_loss + (LEAST_LOSS_MARGIN + self.usual_loss * 0.3).min(LOSS_MARGIN))
                    .max(self.evidence().heavy_loss);
                self.excess_losses = (self.excess_losses + f32::from(!delivered) - share).max(0.0);
                self.heavy_loss.count(bytes, delivered);
                if self.long_trips.count == 0 && (self.limit.is_none() || self.excess_losses < 2.0) {
                    self.usual_loss += (f32::from(!delivered) - self.usual_loss) / 512.0;
                }
            }
            Phase::TestingLoss { cut, .. } if sent > cut.at => self.heavy_loss.count(bytes, delivered),
            Phase::TestingSteadyLoss { cut, ref mut trial } if sent > cut.at => trial.count(delivered),
            _ => {}
        }
    }

    /// Takes the newest datagram that an ack covers, after its fate.
    pub(crate) fn on_round_trip(&mut self, sent: Time, bytes: u16, now: Time) {
        let trip = seconds(sent, now);
        self.shortest_trip = self.shortest_trip.min(trip);
        // On a slow link a datagram takes a while to pass, even with nothing ahead of it.
        let queue = trip - self.shortest_trip - f32::from(bytes) / self.capacity;
        let is_long = sent >= self.held_until && queue > self.evidence().queue + self.evidence().jitters * self.jitter;
        match self.phase {
            Phase::Steady => {
                self.jitter += ((self.last_trip - trip).clamp(0.0, 0.1) * 2.0 - self.jitter) / 32.0;
                self.watch_delay(is_long, queue, now);
            }
            Phase::Draining { .. } => self.drain(is_long, sent, trip, now),
            Phase::TestingLoss { cut, loss_before } => self.test_loss(cut, loss_before, now),
            Phase::TestingSteadyLoss { cut, trial } => self.test_steady_loss(cut, trial, now),
        }
        if matches!(self.phase, Phase::Steady) {
            self.watch_loss(sent, now);
        } else {
            self.steady_loss.restart(sent);
        }
        self.last_trip = trip;
        self.last_ack = now;
    }

    fn evidence(&self) -> &'static Evidence {
        if self.limit.is_some() { &WARY } else { &TRUSTING }
    }

    fn watch_delay(&mut self, is_long: bool, queue: f32, now: Time) {
        if !is_long || self.long_trips.count == 0 {
            self.long_trips = Meter::start(now);
        }
        self.long_trips.count += u32::from(is_long);
        if !is_long {
            self.grow(now);
        } else if self.long_trips.count >= self.evidence().trips && self.long_trips.seconds(now) >= MIN_RUN {
            let cut = self.cut(now);
            let share = if queue > DEEP_QUEUE { DEEP_DRAIN_SHARE } else { DRAIN_SHARE };
            self.phase = Phase::Draining { cut, share, first: None };
            self.measure_capacity(cut, share, now);
        }
    }

    fn grow(&mut self, now: Time) {
        let Some(limit) = self.limit else { return };
        let is_near = limit < self.capacity * RECOVERED || self.excess_losses > 1.0;
        let growth = if is_near { CAREFUL_GROWTH } else { FAST_GROWTH };
        // A silence proves nothing about the link.
        let longest_step = if is_near && self.drops_by_rate { STEP_UNDER_DROPS } else { 0.25 };
        let limit = limit * (1.0 + growth * seconds(self.last_ack, now).min(longest_step));
        if limit < self.budget as f32 * if self.drops_by_rate { PROBATION } else { 1.0 } {
            self.limit = Some(limit);
        } else {
            (self.limit, self.drops_by_rate) = (None, false);
            self.capacity = f32::INFINITY;
        }
    }

    /// While there is a queue the link never rests, so what it delivers is all that it can.
    fn measure_capacity(&mut self, cut: Cut, share: f32, now: Time) {
        let measured = self.long_trips.rate(now) / (1.0 - self.usual_loss.min(0.5));
        // A queue that grew slowly shows that the link is only a little slower, however noisy the measure.
        let least = if share == DRAIN_SHARE && cut.limit_before.is_some() { cut.rate_before * 0.85 } else { 0.0 };
        self.capacity = measured.max(least).min(cut.rate_before).max(MIN_RATE);
        self.limit = Some((self.capacity * share).max(MIN_RATE));
    }

    fn drain(&mut self, is_long: bool, sent: Time, trip: f32, now: Time) {
        let Phase::Draining { cut, share, first } = &mut self.phase else { return };
        let (cut, share) = (*cut, *share);
        if !is_long {
            self.resume(Some(self.capacity * RESUME_SHARE), now);
        } else if sent <= cut.at {
            self.measure_capacity(cut, share, now);
        } else {
            let (first_sent, first_trip) = *first.get_or_insert((sent, trip));
            let span = seconds(first_sent, sent);
            if span >= DRAIN_TRIAL && first_trip - trip < span * 0.1 {
                // The delay is not of our making: the route has changed, or someone else fills the queue.
                self.shortest_trip = trip.min(first_trip);
                self.undo(cut, now);
            } else if span >= DRAIN_TRIAL {
                *first = Some((sent, trip));
            }
        }
    }

    fn watch_loss(&mut self, sent: Time, now: Time) {
        if self.excess_losses == 0.0 {
            self.heavy_loss = Meter::start(now);
        } else if self.excess_losses >= self.evidence().excess_losses {
            let cut = self.cut_to_delivered(self.heavy_loss.rate(now), now);
            self.phase = Phase::TestingLoss { cut, loss_before: self.heavy_loss.loss() };
            self.heavy_loss = Meter::start(now);
            return;
        }
        // A trickle cannot be what fills a link, and there is too little of it to cut.
        if let Some(run) = self.steady_loss.poll(sent).filter(|run| run.rate(sent) >= 2.0 * MIN_RATE) {
            let cut = self.cut_to_delivered(run.rate(sent), now);
            self.phase = Phase::TestingSteadyLoss { cut, trial: LossTrial::new(run.loss()) };
        }
    }

    fn cut_to_delivered(&mut self, rate: f32, now: Time) -> Cut {
        let cut = self.cut(now);
        self.capacity = rate.min(cut.rate_before).max(MIN_RATE);
        self.limit = Some(self.capacity * RESUME_SHARE);
        cut
    }

    fn test_steady_loss(&mut self, cut: Cut, trial: LossTrial, now: Time) {
        match trial.verdict() {
            Some(true) => {
                self.drops_by_rate = true;
                self.usual_loss = self.usual_loss.min(trial.loss_after());
                self.resume(self.limit, now);
            }
            Some(false) => {
                self.steady_loss.excuse(trial.loss_before);
                self.undo(cut, now);
            }
            None => {}
        }
    }

    fn test_loss(&mut self, cut: Cut, loss_before: f32, now: Time) {
        if self.heavy_loss.count >= LOSS_TRIAL {
            self.usual_loss = self.heavy_loss.loss();
            if self.usual_loss > loss_before * 0.6 {
                self.usual_loss = self.usual_loss.max(loss_before);
                self.steady_loss.excuse(self.usual_loss);
                self.undo(cut, now);
            } else {
                self.drops_by_rate = true;
                self.resume(self.limit, now);
            }
        }
    }

    fn cut(&self, at: Time) -> Cut {
        Cut { at, rate_before: self.rate() as f32, limit_before: self.limit, capacity_before: self.capacity }
    }

    fn undo(&mut self, cut: Cut, now: Time) {
        self.capacity = cut.capacity_before;
        self.resume(cut.limit_before, now);
    }

    fn resume(&mut self, limit: Option<f32>, now: Time) {
        self.limit = limit.map(|limit| limit.max(MIN_RATE));
        self.phase = Phase::Steady;
        self.long_trips = Meter::start(now);
        self.heavy_loss = Meter::start(now);
        self.excess_losses = 0.0;
    }
}

fn seconds(from: Time, to: Time) -> f32 {
    to.since(from).as_secs_f32()
}
