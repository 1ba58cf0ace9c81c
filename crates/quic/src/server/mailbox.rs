//! What passes between the game's thread and one I/O thread. Each side swaps whole batches under a short lock.

use std::mem;
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Wake;
use std::time::Instant;

use repgraph::ConnectionId;

use crate::io::events::{Event, PeerId};
use crate::io::socket::Packet;
use crate::reason;

/// What one connection may leave waiting for the game, so that a flood costs only its sender.
const PEER_BYTES: u32 = 128 * 1024;
/// What all of one thread's connections may leave waiting, should the game stop receiving.
const INBOX_BYTES: usize = 64 << 20;
/// About what an arrival costs beside its payload, so that empty datagrams count too.
const ARRIVAL_BYTES: usize = 128;
const FORWARDED_PACKETS: usize = 16 * 1024;

pub(super) struct Mailbox {
    /// At most two for each connection, and a last one.
    commands: Mutex<Vec<Command>>,
    forwarded: Mutex<Vec<Packet>>,
    inbox: Mutex<Inbox>,
    waker: mio::Waker,
    pub(super) counters: Counters,
}

pub(super) enum Command {
    /// The engine's datagrams for this connection go to this peer.
    Bind(ConnectionId, PeerId),
    /// The engine's datagrams for this connection go back to the game's thread.
    BindLocal(ConnectionId, SyncSender<(ConnectionId, Vec<u8>)>),
    /// The engine has no room for this peer.
    Refuse(PeerId, String),
    /// The engine has queued its last datagram for this connection.
    Release(ConnectionId, String),
    Stop(String),
}

#[derive(Default)]
pub(super) struct Counters {
    pub(super) held: AtomicU64,
    pub(super) packets_received: AtomicU64,
    pub(super) packets_sent: AtomicU64,
    pub(super) dropped_in: AtomicU64,
    pub(super) dropped_out: AtomicU64,
}

/// What has arrived since the game last looked.
#[derive(Default)]
pub(super) struct Inbox {
    pub(super) arrivals: Vec<(PeerId, Arrival)>,
    pub(super) bytes: Vec<u8>,
    /// By the peer's index.
    held_by: Vec<u32>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Arrival {
    Connected { address: SocketAddr, datagram_size: usize },
    Datagram { bytes: Range<usize>, at: Instant },
    Moved(SocketAddr),
    Closed(String),
}

impl Mailbox {
    pub(super) fn new(waker: mio::Waker) -> Self {
        let (commands, forwarded, inbox, counters) = Default::default();
        Self { commands, forwarded, inbox, waker, counters }
    }

    pub(super) fn command(&self, command: Command) {
        push_and_wake(&self.commands, [command], &self.waker);
    }

    pub(super) fn take_commands(&self) -> Vec<Command> {
        mem::take(&mut lock(&self.commands))
    }

    /// Hands over packets that another thread read from the socket.
    pub(super) fn forward(&self, packets: &mut Vec<Packet>) {
        let room = FORWARDED_PACKETS.saturating_sub(lock(&self.forwarded).len());
        self.counters.dropped_in.fetch_add(packets.len().saturating_sub(room) as u64, Relaxed);
        push_and_wake(&self.forwarded, packets.drain(..).take(room), &self.waker);
    }

    pub(super) fn take_forwarded(&self) -> Vec<Packet> {
        mem::take(&mut lock(&self.forwarded))
    }

    pub(super) fn inbox(&self) -> MutexGuard<'_, Inbox> {
        lock(&self.inbox)
    }
}

impl Wake for Mailbox {
    fn wake(self: Arc<Self>) {
        self.waker.wake().ok();
    }
}

impl Inbox {
    /// Returns `false` if there was no room. There always is for a connection's beginning and its end.
    pub(super) fn push(&mut self, peer: PeerId, event: Event, at: Instant) -> bool {
        let arrival = match event {
            Event::Connected { address, datagram_size } => Arrival::Connected { address, datagram_size },
            Event::Closed(error) => Arrival::Closed(reason::for_server(&error)),
            Event::Moved(address) if self.reserve(peer, 0) => Arrival::Moved(address),
            Event::Datagram(datagram) if self.reserve(peer, datagram.len()) => {
                let start = self.bytes.len();
                self.bytes.extend_from_slice(&datagram);
                Arrival::Datagram { bytes: start..self.bytes.len(), at }
            }
            Event::Moved(_) | Event::Datagram(_) => return false,
        };
        self.arrivals.push((peer, arrival));
        true
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes.len() + self.arrivals.len() * ARRIVAL_BYTES >= INBOX_BYTES
    }

    pub(super) fn clear(&mut self) {
        self.arrivals.clear();
        self.bytes.clear();
        self.held_by.fill(0);
    }

    fn reserve(&mut self, peer: PeerId, bytes: usize) -> bool {
        if self.is_full() {
            return false;
        }
        self.held_by.resize(self.held_by.len().max(peer.index() + 1), 0);
        let held = &mut self.held_by[peer.index()];
        *held = held.saturating_add((bytes + ARRIVAL_BYTES) as u32);
        *held <= PEER_BYTES
    }
}

/// A queue that already held something has woken its reader before.
fn push_and_wake<T>(queue: &Mutex<Vec<T>>, items: impl IntoIterator<Item = T>, waker: &mio::Waker) {
    let mut queue = lock(queue);
    let was_empty = queue.is_empty();
    queue.extend(items);
    drop(queue);
    if was_empty {
        waker.wake().ok();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use quinn_proto::ConnectionError;

    use super::*;

    #[test]
    fn a_flood_costs_only_its_sender_and_never_hides_its_end() {
        let (mut inbox, now) = (Inbox::default(), Instant::now());
        let (loud, quiet) = (PeerId::new(0, 1), PeerId::new(1, 2));
        let taken = (0..10_000).filter(|_| inbox.push(loud, Event::Datagram(Bytes::new()), now)).count();
        assert_eq!(taken, PEER_BYTES as usize / ARRIVAL_BYTES);
        assert!(inbox.push(quiet, Event::Datagram(Bytes::from_static(b"hello")), now));
        assert!(inbox.push(loud, Event::Closed(ConnectionError::TimedOut), now));
        inbox.clear();
        assert!(inbox.push(loud, Event::Datagram(Bytes::new()), now));
    }
}
