//! A bus with the faults of a [`Link`], in virtual time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use repgraph::Result;
use repgraph::gateway::{Address, Bus};

use crate::{Link, LinkConfig};

/// The whole bus, to steer.
#[derive(Clone, Debug)]
pub struct Switchboard(Arc<Mutex<State>>);

/// One end of it.
#[derive(Debug)]
pub struct Jack {
    board: Switchboard,
    number: usize,
}

#[derive(Debug)]
struct State {
    now: Duration,
    seed: u64,
    epoch: u64,
    max_message: usize,
    config: LinkConfig,
    is_down: bool,
    ends: Vec<End>,
}

#[derive(Debug)]
struct End {
    address: Option<Address>,
    /// What comes to it.
    link: Link,
    is_cut: bool,
    /// The epoch that it knew when it was cut off.
    epoch: u64,
    bytes_received: u64,
}

impl Switchboard {
    /// A perfect bus. It panics at a message that is larger than `max_message`.
    pub fn new(seed: u64, max_message: usize) -> Self {
        let (now, config, ends) = (Duration::ZERO, LinkConfig::perfect(), Vec::new());
        Self(Arc::new(Mutex::new(State { now, seed, epoch: 0, max_message, config, is_down: false, ends })))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A new end. They are numbered from zero.
    pub fn jack(&self) -> Jack {
        let mut state = self.lock();
        let (number, epoch) = (state.ends.len(), state.epoch);
        let link = Link::new(state.config, state.seed << 8 ^ number as u64).expect("the link's settings");
        state.ends.push(End { address: None, link, is_cut: false, epoch, bytes_received: 0 });
        Jack { board: self.clone(), number }
    }

    /// Moves the virtual time.
    pub fn set_time(&self, now: Duration) {
        self.lock().now = now;
    }

    /// Gives the way to every end these faults.
    pub fn set_links(&self, config: LinkConfig) {
        let mut state = self.lock();
        state.config = config;
        state.ends.iter_mut().for_each(|end| end.link.set_config(config).expect("the link's settings"));
    }

    /// While it is down, whatever is sent is lost.
    pub fn set_down(&self, is_down: bool) {
        self.lock().is_down = is_down;
    }

    /// While an end is cut off, nothing gets to it or from it, and it hears of no new epoch.
    pub fn set_cut(&self, end: usize, is_cut: bool) {
        self.lock().ends[end].is_cut = is_cut;
    }

    /// How many messages are on their way to the ends that are not cut off.
    pub fn in_flight(&self) -> usize {
        self.lock().ends.iter().filter(|end| !end.is_cut).map(|end| end.link.in_flight()).sum()
    }

    /// The bytes that an end has polled.
    pub fn bytes_received(&self, end: usize) -> u64 {
        self.lock().ends[end].bytes_received
    }
}

impl Jack {
    /// Its number on the switchboard.
    pub fn number(&self) -> usize {
        self.number
    }
}

impl Bus for Jack {
    fn claim(&mut self) -> Result<u64> {
        let mut state = self.board.lock();
        state.epoch += 1;
        Ok(state.epoch)
    }

    fn epoch(&self) -> u64 {
        let State { epoch, ends, is_down, .. } = &mut *self.board.lock();
        let end = &mut ends[self.number];
        if !end.is_cut && !*is_down {
            end.epoch = *epoch;
        }
        end.epoch
    }

    fn listen(&mut self, address: Address) {
        self.board.lock().ends[self.number].address = Some(address);
    }

    fn send(&mut self, to: Address, message: &Arc<[u8]>) {
        let State { now, max_message, is_down, ends, .. } = &mut *self.board.lock();
        assert!(message.len() <= *max_message, "a message of {} bytes", message.len());
        if !*is_down && !ends[self.number].is_cut {
            let hearers = ends.iter_mut().filter(|end| !end.is_cut && end.address.is_some_and(|it| to.reaches(it)));
            hearers.for_each(|end| end.link.send(message, *now));
        }
    }

    fn poll(&mut self) -> Option<Arc<[u8]>> {
        let State { now, ends, .. } = &mut *self.board.lock();
        let message = ends[self.number].link.receive(*now)?;
        ends[self.number].bytes_received += message.len() as u64;
        Some(message.into())
    }

    fn max_message(&self) -> usize {
        self.board.lock().max_message
    }
}

impl Drop for Jack {
    fn drop(&mut self) {
        self.board.set_cut(self.number, true);
    }
}
