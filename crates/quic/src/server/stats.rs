//! What the transport has done.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::QuicServer;
use super::mailbox::Counters;

/// Counts of a server's transport. Totals are since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransportStats {
    /// The QUIC connections that hold memory now: open, in their handshake, or closed within the last second.
    pub connections: u64,
    /// The handshakes in progress now.
    pub handshakes: u64,
    /// The clients that wait for a handshake now.
    pub waiting: u64,
    /// How often a client was asked to prove its address.
    pub retried: u64,
    /// The clients that were told that the server is full, or is shutting down.
    pub refused: u64,
    /// The handshakes that failed or took too long.
    pub failed_handshakes: u64,
    /// Of those, the browsers whose page is not from one of the [origins](crate::QuicServerConfig::origins).
    pub foreign_origins: u64,
    /// UDP packets read.
    pub packets_received: u64,
    /// UDP packets sent.
    pub packets_sent: u64,
    /// Datagrams dropped on their way in, because a client flooded or the game did not receive them in time.
    pub dropped_in: u64,
    /// Packets that the system would not send.
    pub dropped_out: u64,
    /// The size of the socket's receive buffer, as the system granted it.
    pub receive_buffer: usize,
}

impl QuicServer {
    /// The transport's counts, summed over its threads.
    pub fn transport_stats(&self) -> TransportStats {
        let (mailboxes, occupancy) = (&self.threads.mailboxes, &self.threads.occupancy);
        let sum = |counter: fn(&Counters) -> &AtomicU64| {
            mailboxes.iter().map(|mailbox| counter(&mailbox.counters).load(Relaxed)).sum()
        };
        TransportStats {
            connections: sum(|counters| &counters.held),
            handshakes: occupancy.handshakes.load(Relaxed) as u64,
            waiting: occupancy.waiting.load(Relaxed) as u64,
            retried: occupancy.retried.load(Relaxed) as u64,
            refused: occupancy.refused.load(Relaxed) as u64,
            failed_handshakes: occupancy.failed.load(Relaxed) as u64,
            foreign_origins: self.origins.refused(),
            packets_received: sum(|counters| &counters.packets_received),
            packets_sent: sum(|counters| &counters.packets_sent),
            dropped_in: sum(|counters| &counters.dropped_in),
            dropped_out: sum(|counters| &counters.dropped_out),
            receive_buffer: self.receive_buffer,
        }
    }
}
