//! The actors that were filtered or concealed while the client held them, and whose class gives them a grace time.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::growth::trim;
use crate::ids::{Row, Time};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grace {
    Until(Time),
    /// Stays until the actor is judged, so that asking twice in a tick does not start the time again.
    Over,
}

#[derive(Default)]
pub(super) struct Graces {
    running: FxHashMap<Row, Grace>,
    /// Those that went before their time was up. From then on they exclude what follows them.
    cut_short: Vec<Row>,
}

impl Graces {
    pub(super) fn of(&self, row: Row) -> Option<Grace> {
        self.running.get(&row).copied()
    }

    /// Starts an actor's grace time, or finds that it has run out.
    pub(super) fn refuse(&mut self, row: Row, now: Time, length: Duration) {
        let grace = self.running.entry(row).or_insert(Grace::Until(now + length));
        if matches!(*grace, Grace::Until(end) if end <= now) {
            *grace = Grace::Over;
        }
    }

    pub(super) fn forget(&mut self, row: Row) {
        if !self.running.is_empty() {
            self.running.remove(&row);
        }
    }

    /// The client no longer holds the actor.
    pub(super) fn see_off(&mut self, row: Row) {
        if matches!(self.of(row), Some(Grace::Until(_))) {
            self.cut_short.push(row);
        }
        self.forget(row);
    }

    pub(super) fn take_cut_short(&mut self) -> Vec<Row> {
        std::mem::take(&mut self.cut_short)
    }

    pub(super) fn running_out(&self, now: Time) -> impl Iterator<Item = Row> {
        self.running
            .iter()
            .filter(move |(_, grace)| matches!(grace, Grace::Until(end) if *end <= now))
            .map(|(&row, _)| row)
    }

    pub(super) fn is_any_timed(&self) -> bool {
        !self.cut_short.is_empty() || self.running.values().any(|&grace| grace != Grace::Until(Time::NEVER))
    }

    pub(super) fn trim(&mut self) {
        trim!(self.running);
    }

    #[cfg(feature = "internals")]
    pub(super) fn validate(&self, is_served: impl Fn(Row) -> bool) {
        assert!(self.running.values().all(|&grace| grace != Grace::Over), "an actor went when its grace ran out");
        assert!(self.running.keys().all(|&row| is_served(row)), "only an actor that is served has a grace time");
    }
}
