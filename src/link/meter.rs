//! What a link has delivered and lost since some moment.

use crate::ids::Time;

#[derive(Clone, Copy, Debug)]
pub(super) struct Meter {
    since: Time,
    pub(super) bytes: f32,
    pub(super) count: u32,
    lost: u32,
}

impl Meter {
    pub(super) fn start(since: Time) -> Self {
        Self { since, bytes: 0.0, count: 0, lost: 0 }
    }

    pub(super) fn count(&mut self, bytes: f32, delivered: bool) {
        self.add(&Self { bytes, count: 1, lost: u32::from(!delivered), ..*self });
    }

    pub(super) fn add(&mut self, later: &Self) {
        self.bytes += later.bytes;
        self.count = self.count.saturating_add(later.count);
        self.lost = self.lost.saturating_add(later.lost);
    }

    pub(super) fn seconds(&self, now: Time) -> f32 {
        now.since(self.since).as_secs_f32()
    }

    /// In bytes a second.
    pub(super) fn rate(&self, now: Time) -> f32 {
        self.bytes / self.seconds(now).max(0.001)
    }

    pub(super) fn loss(&self) -> f32 {
        self.lost as f32 / self.count.max(1) as f32
    }
}
