//! Clients whose host already holds all of its places, in a line for each host.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;

use super::hosts::Host;

/// Strangers choose the keys, so the map keeps the standard, seeded hasher.
pub(super) struct Lines<T> {
    by_host: HashMap<Host, VecDeque<T>>,
    turns: VecDeque<Host>,
}

impl<T> Lines<T> {
    pub(super) fn new() -> Self {
        Self { by_host: HashMap::new(), turns: VecDeque::new() }
    }

    pub(super) fn hosts(&self) -> usize {
        self.turns.len()
    }

    pub(super) fn length_for(&self, address: IpAddr) -> usize {
        self.by_host.get(&Host::of(address)).map_or(0, VecDeque::len)
    }

    pub(super) fn join(&mut self, address: IpAddr, client: T) {
        let host = Host::of(address);
        let line = self.by_host.entry(host).or_insert_with(|| {
            self.turns.push_back(host);
            VecDeque::new()
        });
        line.push_back(client);
    }

    /// Gives the next host its turn. Its first client leaves the line if `may_go` gives it something to go with.
    pub(super) fn take_turn<U>(&mut self, may_go: impl FnOnce(&T) -> Option<U>) -> Option<(T, U)> {
        let Entry::Occupied(mut line) = self.by_host.entry(self.turns.pop_front()?) else { return None };
        let gone = line.get().front().and_then(may_go).and_then(|pass| Some((line.get_mut().pop_front()?, pass)));
        if line.get().is_empty() {
            line.remove();
        } else {
            self.turns.push_back(*line.key());
        }
        gone
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_take_turns_and_one_that_must_wait_holds_nobody_up() {
        let mut lines = Lines::new();
        for (host, client) in [(1, 10), (1, 11), (1, 12), (2, 20), (3, 30), (3, 31)] {
            lines.join([192, 0, 2, host].into(), client);
        }
        let gone: Vec<_> = (0..10).filter_map(|_| lines.take_turn(|&client| (client != 20).then_some(()))).collect();
        assert_eq!(gone.iter().map(|(client, ())| *client).collect::<Vec<_>>(), [10, 30, 11, 31, 12]);
        assert_eq!((lines.hosts(), lines.length_for([192, 0, 2, 2].into())), (1, 1));
    }
}
