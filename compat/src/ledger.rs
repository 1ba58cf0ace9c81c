//! What one end of a connection says that it sent, held against what the other says that it got.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// An actor is known by a serial number of the game's own, since ids are reused.
#[derive(Default)]
pub struct Ledger {
    pub to_client: Calls,
    pub to_server: Calls,
    /// Each actor's states as this client may see them, by the tick from which they held.
    history: BTreeMap<u32, BTreeMap<u64, String>>,
    relevant: BTreeMap<u32, String>,
    held: BTreeMap<u32, String>,
    events: BTreeSet<String>,
}

impl Ledger {
    /// Takes every living actor of a server's tick: its serial number, its state, and whether it is relevant.
    pub fn server_has(&mut self, tick: u64, actors: impl Iterator<Item = (u32, String, bool)>) {
        self.relevant.clear();
        for (serial, state, is_relevant) in actors {
            let states = self.history.entry(serial).or_default();
            if states.range(..=tick).next_back().is_none_or(|(_, last)| *last != state) {
                states.insert(tick, state.clone());
            }
            if is_relevant {
                self.relevant.insert(serial, state);
            }
        }
    }

    /// Takes every actor of the client: its serial number, its state, and the tick of that state.
    pub fn client_has(&mut self, actors: impl Iterator<Item = (u32, String, u64)>) {
        self.held.clear();
        for (serial, state, tick) in actors {
            self.check_state(serial, &state, tick);
            self.held.insert(serial, state);
        }
    }

    /// Panics unless the server had this very state at that tick.
    pub fn check_state(&self, serial: u32, state: &str, tick: u64) {
        let real = self.history.get(&serial).and_then(|states| states.range(..=tick).next_back());
        assert_eq!(Some(state), real.map(|(_, state)| state.as_str()), "actor {serial} is wrong at tick {tick}");
    }

    /// Notes that a kind of event happened, so that a match cannot pass by leaving it out.
    pub fn saw(&mut self, event: impl Into<String>) {
        self.events.insert(event.into());
    }

    pub(crate) fn has_seen(&self, event: &str) -> bool {
        self.events.contains(event)
    }

    /// What keeps the connection from being exact, if anything does.
    pub(crate) fn difference(&self) -> Option<String> {
        let mut serials = self.relevant.keys().chain(self.held.keys());
        if let Some(serial) = serials.find(|serial| self.held.get(serial) != self.relevant.get(serial)) {
            return Some(format!("the client shows {:?} for {:?}", self.held.get(serial), self.relevant.get(serial)));
        }
        let call = self.to_client.first_awaited().or(self.to_server.first_awaited())?;
        Some(format!("{call} has not run"))
    }
}

/// The calls on their way in one direction. A stream of `None` means an unreliable call.
#[derive(Default)]
pub struct Calls {
    reliable: BTreeMap<&'static str, VecDeque<String>>,
    unreliable: BTreeSet<String>,
}

impl Calls {
    pub fn made(&mut self, stream: Option<&'static str>, call: String) {
        match stream {
            Some(stream) => self.reliable.entry(stream).or_default().push_back(call),
            None => assert!(self.unreliable.insert(call), "two unreliable calls are alike"),
        }
    }

    /// Panics unless this call was made, has not run yet, and is the next of its stream.
    pub fn ran(&mut self, stream: Option<&'static str>, call: String) {
        match stream {
            Some(stream) => assert_eq!(Some(call), self.reliable.entry(stream).or_default().pop_front()),
            None => assert!(self.unreliable.remove(&call), "{call} ran twice, or was never made"),
        }
    }

    fn first_awaited(&self) -> Option<&String> {
        self.reliable.values().find_map(VecDeque::front)
    }
}
