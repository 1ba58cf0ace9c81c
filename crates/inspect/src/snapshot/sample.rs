//! The server's counters at one moment, and what it profiled since the last.

use std::time::Instant;

use repgraph::graph::NodeInfo;
use repgraph::{ConnectionId, ConnectionStats, Profile, Schema, Server, ServerStats, UpAxis};

/// How many connections are read in one tick.
const CONNECTIONS_PER_TICK: usize = 1_024;

pub(crate) struct Sample {
    pub(crate) at: Instant,
    pub(crate) schema: Schema,
    pub(crate) up_axis: UpAxis,
    pub(crate) stats: ServerStats,
    pub(crate) graph: NodeInfo,
    pub(crate) profile: Option<Profile>,
    pub(crate) connections: Vec<Reading>,
}

pub(crate) struct Reading {
    pub(crate) connection: ConnectionId,
    pub(crate) at: Instant,
    pub(crate) stats: ConnectionStats,
}

#[derive(Default)]
pub(crate) struct SampleBuilder {
    unread: Option<std::vec::IntoIter<ConnectionId>>,
    read: Vec<Reading>,
}

impl SampleBuilder {
    /// Reads the next connections, and says whether those were the last.
    pub(crate) fn advance(&mut self, server: &Server) -> bool {
        let unread = self.unread.get_or_insert_with(|| server.connections().collect::<Vec<_>>().into_iter());
        let at = Instant::now();
        self.read.reserve_exact(unread.len());
        self.read.extend(unread.take(CONNECTIONS_PER_TICK).filter_map(|connection| {
            Some(Reading { connection, at, stats: server.connection_stats(connection).ok()? })
        }));
        unread.len() == 0
    }

    pub(crate) fn finish(self, server: &mut Server) -> Sample {
        Sample {
            at: Instant::now(),
            schema: server.world().schema().clone(),
            up_axis: server.config().up_axis,
            stats: server.stats(),
            graph: server.graph_info(),
            profile: server.take_profile(),
            connections: self.read,
        }
    }
}
