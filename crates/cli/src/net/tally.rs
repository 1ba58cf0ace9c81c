//! What bots have seen.

use std::collections::BTreeMap;
use std::time::Instant;

use hdrhistogram::Histogram;

use super::new_histogram;

/// Times are in microseconds.
pub(super) struct Tally {
    pub(super) join: Histogram<u64>,
    pub(super) last_joined: Option<Instant>,
    /// How many bots ended, for each reason, and how many of them had not joined.
    pub(super) endings: BTreeMap<String, usize>,
    pub(super) never_joined: usize,
    /// The age of each update of a bot's own pawn when it came.
    pub(super) update_age: Histogram<u64>,
    /// The age of the state that a bot holds of its own pawn, sampled evenly in time, so that gaps count.
    pub(super) shown_age: Histogram<u64>,
    /// From making an input until the pawn shows it as its last.
    pub(super) input_echo: Histogram<u64>,
    /// How many timed bots have joined, and the updates that they got.
    pub(super) timed: u64,
    pub(super) updates: u64,
}

impl Tally {
    pub(super) fn new() -> Self {
        let [join, update_age, shown_age, input_echo] = [(); 4].map(|()| new_histogram());
        let endings = BTreeMap::new();
        Self {
            join,
            last_joined: None,
            endings,
            never_joined: 0,
            update_age,
            shown_age,
            input_echo,
            timed: 0,
            updates: 0,
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.join += &other.join;
        self.update_age += &other.update_age;
        self.shown_age += &other.shown_age;
        self.input_echo += &other.input_echo;
        self.last_joined = self.last_joined.max(other.last_joined);
        self.never_joined += other.never_joined;
        self.timed += other.timed;
        self.updates += other.updates;
        for (reason, count) in &other.endings {
            *self.endings.entry(reason.clone()).or_default() += count;
        }
    }
}
