//! What an endpoint's connections have to tell.

use std::collections::VecDeque;
use std::net::SocketAddr;

use bytes::{Bytes, BytesMut};
use quinn_proto::ConnectionError;

const COPIES_BYTES: usize = 32 * 1024;

/// Names one connection of one endpoint, and never a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PeerId {
    index: usize,
    serial: u64,
}

/// A peer is `Connected` once at most, and its last event is always `Closed`.
#[derive(Debug)]
pub(crate) enum Event {
    Connected { address: SocketAddr, datagram_size: usize },
    Datagram(Bytes),
    Moved(SocketAddr),
    Closed(ConnectionError),
}

#[derive(Default)]
pub(super) struct Events {
    queue: VecDeque<(PeerId, Event)>,
    /// With its datagram copied here, a packet is freed at once, and the next gets the same memory while that is warm.
    copies: BytesMut,
}

impl PeerId {
    pub(crate) fn new(index: usize, serial: u64) -> Self {
        Self { index, serial }
    }

    /// Small, and used again by a later connection.
    pub(crate) fn index(self) -> usize {
        self.index
    }
}

impl Events {
    pub(super) fn push(&mut self, peer: PeerId, event: Event) {
        self.queue.push_back((peer, event));
    }

    pub(super) fn push_datagram(&mut self, peer: PeerId, datagram: &[u8]) {
        if self.copies.capacity() < datagram.len() {
            self.copies.reserve(COPIES_BYTES);
        }
        self.copies.extend_from_slice(datagram);
        self.queue.push_back((peer, Event::Datagram(self.copies.split().freeze())));
    }

    pub(super) fn pop(&mut self) -> Option<(PeerId, Event)> {
        self.queue.pop_front()
    }
}
