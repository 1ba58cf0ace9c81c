//! The counts for the whole server.

use crate::server::Server;
use crate::session::inbound::Inbound;
use crate::session::{Phase, Session};

/// How the whole server is doing. Totals are since it was made, and include the connections that have ended.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ServerStats {
    /// How many ticks it has run.
    pub ticks: u64,
    /// How many actors are alive.
    pub actors: usize,
    /// How many connections were accepted and have not ended, those behind gateways too.
    pub connections: usize,
    /// How many connections are open and not yet accepted.
    pub pending_logins: usize,
    /// How many connections had more to send in the last tick than there was room for.
    pub saturated_connections: usize,
    /// How many channels are open, on all connections.
    pub channels: usize,
    /// The total of connections that were opened, accepted or not.
    pub connections_opened: u64,
    /// The total of bytes sent, headers included.
    pub bytes_sent: u64,
    /// The total of datagrams sent.
    pub datagrams_sent: u64,
    /// Those that asked for an ack and got it.
    pub datagrams_acked: u64,
    /// Those that asked for an ack and were lost.
    pub datagrams_lost: u64,
    /// The total of bytes given to [`Server::handle_datagram`].
    pub bytes_received: u64,
    /// The total of datagrams given to it.
    pub datagrams_received: u64,
    /// Those for which it gave an error.
    pub datagrams_rejected: u64,
    /// The total of calls and messages that clients made.
    pub calls_received: u64,
    /// Those that were dropped: on an actor that the client did not own, or unreliable and over the rate.
    pub calls_dropped: u64,
}

impl ServerStats {
    /// Adds a connection's totals.
    pub(in crate::server) fn add_totals(&mut self, connection: &Session, inbound: &Inbound) {
        let (link, (calls_received, calls_dropped)) = (connection.link().sent.stats(), inbound.counts());
        self.connections_opened += 1;
        self.bytes_sent += link.bytes_sent;
        self.datagrams_sent += link.datagrams_sent;
        self.datagrams_acked += link.datagrams_acked;
        self.datagrams_lost += link.datagrams_lost;
        self.calls_received += calls_received;
        self.calls_dropped += calls_dropped;
    }

    #[inline]
    pub(in crate::server) fn add_received(&mut self, bytes: usize, is_rejected: bool) {
        self.bytes_received += bytes as u64;
        self.datagrams_received += 1;
        self.datagrams_rejected += u64::from(is_rejected);
    }
}

impl Server {
    /// How the whole server is doing. It takes a pass over the connections.
    pub fn stats(&self) -> ServerStats {
        let (actors, pending_logins) = (self.world.len(), self.pending_logins);
        let mut stats = ServerStats { actors, pending_logins, ..self.monitor.totals };
        stats.connections = self.gateways().map(|gateway| gateway.connections).sum();
        for connection in self.connections.iter() {
            stats.add_totals(connection, self.connections.inbound(connection.id()));
            stats.connections += usize::from(connection.phase() == Phase::Joined);
            stats.saturated_connections += usize::from(connection.replication().is_saturated());
            stats.channels += connection.replication().open_channels();
        }
        stats
    }
}
