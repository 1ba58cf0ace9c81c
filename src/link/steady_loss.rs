//! Notices loss that goes on and on, as behind a link that drops what passes a rate. Bursts and outages do not count.
//!
//! Such a link delivers the same in each second, to within a datagram, which chance seldom does. Loss that is less even
//! is waited out for longer, since only a cut can show its cause.

use std::ops::Range;

use super::meter::Meter;
use crate::ids::Time;

/// A window has at least this many datagrams, and this many seconds.
const WINDOW_DATAGRAMS: u32 = 32;
const WINDOW_SECONDS: f32 = 0.4;
/// How many lossy windows in a row it takes: of those that deliver what the one before did, or of any.
const EVEN_WINDOWS: u32 = 3;
const ANY_WINDOWS: u32 = 16;
/// At a low tick rate those would take half a minute, so this long will do too.
const ANY_SECONDS: f32 = 12.0;
const EVEN_WITHIN_DATAGRAMS: f32 = 1.1;
/// A window is lossy at this much over what is excused, plus a share of that, since heavier loss varies more.
const MARGIN: f32 = 0.07;
const MARGIN_SHARE: f32 = 0.2;
/// What is left of an excuse after each window, so that a wrong one does not last.
const FADE: f32 = 0.995;
const FADE_WHEN_CLEAR: f32 = 0.9;
/// The share of the loss that a trial expects to remain, if the rate was its cause.
const LOSS_LEFT: f32 = 0.2;
/// Random loss passes a trial about once in 150, and the other kind fails it about once in 30.
const UNDECIDED: Range<f32> = 0.03..150.0;

/// Its times are those of sending, which no jitter blurs.
#[derive(Clone, Debug)]
pub(super) struct SteadyLoss {
    window: Meter,
    largest_datagram: f32,
    last_rate: f32,
    /// The lossy windows just before it.
    run: Meter,
    windows: u32,
    even_windows: u32,
    /// The share that was lost although less was sent.
    excused: f32,
    /// Whether the last run was even, and whether the trial of such a run has failed before.
    was_even: bool,
    has_failed: bool,
}

/// Whether sending less has ended most of the loss. It decides as soon as the odds allow, since a cut that is wrong costs
/// the player for as long as it lasts.
#[derive(Clone, Copy, Debug)]
pub(super) struct LossTrial {
    pub(super) loss_before: f32,
    /// The odds that it has.
    odds: f32,
}

impl SteadyLoss {
    pub(super) fn new() -> Self {
        let meter = Meter::start(Time::ZERO);
        Self {
            window: meter,
            largest_datagram: 0.0,
            last_rate: 0.0,
            run: meter,
            windows: 0,
            even_windows: 0,
            excused: 0.0,
            was_even: false,
            has_failed: false,
        }
    }

    pub(super) fn count(&mut self, bytes: f32, delivered: bool) {
        self.window.count(bytes, delivered);
        self.largest_datagram = self.largest_datagram.max(bytes);
    }

    /// Once loss has been steady for long enough, gives what was measured until the datagram that was `sent` last.
    pub(super) fn poll(&mut self, sent: Time) -> Option<Meter> {
        let (window, seconds) = (self.window, self.window.seconds(sent));
        if window.count < WINDOW_DATAGRAMS || seconds < WINDOW_SECONDS {
            return None;
        }
        self.excused *= if window.loss() < self.excused / 2.0 { FADE_WHEN_CLEAR } else { FADE };
        if window.loss() <= self.excused * (1.0 + MARGIN_SHARE) + MARGIN {
            self.restart(sent);
            return None;
        }
        let expected = std::mem::replace(&mut self.last_rate, window.rate(sent)) * seconds;
        let is_even =
            self.windows > 0 && (window.bytes - expected).abs() <= EVEN_WITHIN_DATAGRAMS * self.largest_datagram;
        self.run.add(&window);
        (self.window, self.largest_datagram) = (Meter::start(sent), 0.0);
        (self.windows, self.even_windows) = (self.windows + 1, if is_even { self.even_windows + 1 } else { 0 });
        let is_long =
            self.windows == ANY_WINDOWS || self.windows > EVEN_WINDOWS && self.run.seconds(sent) >= ANY_SECONDS;
        let run = (self.even_windows == EVEN_WINDOWS || is_long).then_some(self.run)?;
        self.was_even = self.even_windows == EVEN_WINDOWS;
        self.restart(sent);
        Some(run)
    }

    /// After a trial that failed. Even loss gets a second one, since bad luck is then as likely a cause.
    pub(super) fn excuse(&mut self, loss: f32) {
        if !self.was_even || std::mem::replace(&mut self.has_failed, true) {
            self.excused = loss;
        }
    }

    pub(super) fn restart(&mut self, sent: Time) {
        (self.window, self.run) = (Meter::start(sent), Meter::start(sent));
        (self.largest_datagram, self.windows, self.even_windows) = (0.0, 0, 0);
    }
}

impl LossTrial {
    pub(super) fn new(loss_before: f32) -> Self {
        Self { loss_before: loss_before.min(0.9), odds: 1.0 }
    }

    pub(super) fn count(&mut self, delivered: bool) {
        let if_delivered = (1.0 - self.loss_after()) / (1.0 - self.loss_before);
        // A product, since a logarithm's last bit differs between platforms.
        self.odds *= if delivered { if_delivered } else { LOSS_LEFT };
    }

    /// What is left of it after a trial that is passed.
    pub(super) fn loss_after(&self) -> f32 {
        self.loss_before * LOSS_LEFT
    }

    pub(super) fn verdict(&self) -> Option<bool> {
        (!UNDECIDED.contains(&self.odds)).then_some(self.odds > 1.0)
    }
}
