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
pub(super) struct Graces(FxHashMap<Row, Grace>);

impl Graces {
    pub(super) fn of(&self, row: Row) -> Option<Grace> {
        self.0.get(&row).copied()
    }

    /// Starts an actor's grace time, or finds that it has run out.
    pub(super) fn refuse(&mut self, row: Row, now: Time, length: Duration) {
        let grace = self.0.entry(row).or_insert(Grace::Until(now + length));
        if matches!(*grace, Grace::Until(end) if end <= now) {
            *grace = Grace::Over;
        }
    }

    pub(super) fn forget(&mut self, row: Row) {
        if !self.0.is_empty() {
            self.0.remove(&row);
        }
    }

    pub(super) fn running_out(&self, now: Time) -> impl Iterator<Item = Row> {
        self.0.iter().filter(move |(_, grace)| matches!(grace, Grace::Until(end) if *end <= now)).map(|(&row, _)| row)
    }

    pub(super) fn is_any_timed(&self) -> bool {
        self.0.values().any(|&grace| grace != Grace::Until(Time::NEVER))
    }

    pub(super) fn trim(&mut self) {
        trim!(self.0);
    }

    #[cfg(feature = "internals")]
    pub(super) fn validate(&self, is_served: impl Fn(Row) -> bool) {
        assert!(self.0.values().all(|&grace| grace != Grace::Over), "an actor went when its grace ran out");
        assert!(self.0.keys().all(|&row| is_served(row)), "only an actor that is served has a grace time");
    }
}
