//! A bus within one process.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use slab::Slab;

use super::{Address, Bus};
use crate::error::Result;

/// Past this, a listener that does not poll misses messages.
const MAX_WAITING_BYTES: usize = 64 << 20;

/// A [`Bus`] within one process, which needs nothing installed. Each clone is another end of the same bus.
pub struct LocalBus {
    shared: Arc<Mutex<Shared>>,
    key: usize,
}

#[derive(Default)]
struct Shared {
    epoch: u64,
    ends: Slab<End>,
}

#[derive(Default)]
struct End {
    address: Option<Address>,
    waiting: VecDeque<Arc<[u8]>>,
    waiting_bytes: usize,
}

impl LocalBus {
    /// The first end of a new bus.
    pub fn new() -> Self {
        let mut shared = Shared::default();
        Self { key: shared.ends.insert(End::default()), shared: Arc::new(Mutex::new(shared)) }
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Bus for LocalBus {
    fn claim(&mut self) -> Result<u64> {
        let mut shared = self.lock();
        shared.epoch += 1;
        Ok(shared.epoch)
    }

    fn epoch(&self) -> u64 {
        self.lock().epoch
    }

    fn listen(&mut self, address: Address) {
        self.lock().ends[self.key].address = Some(address);
    }

    fn send(&mut self, to: Address, message: &Arc<[u8]>) {
        for (_, end) in &mut self.lock().ends {
            if end.address.is_some_and(|address| to.reaches(address)) && end.waiting_bytes < MAX_WAITING_BYTES {
                end.waiting_bytes += message.len();
                end.waiting.push_back(message.clone());
            }
        }
    }

    fn poll(&mut self) -> Option<Arc<[u8]>> {
        let end = &mut self.lock().ends[self.key];
        let message = end.waiting.pop_front()?;
        end.waiting_bytes -= message.len();
        Some(message)
    }

    fn max_message(&self) -> usize {
        usize::MAX
    }
}

impl Default for LocalBus {
    fn default() -> Self {
        Self::new()
    }
}

impl Clone for LocalBus {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), key: self.lock().ends.insert(End::default()) }
    }
}

impl Drop for LocalBus {
    fn drop(&mut self) {
        self.lock().ends.remove(self.key);
    }
}

impl fmt::Debug for LocalBus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LocalBus({} ends)", self.lock().ends.len())
    }
}
