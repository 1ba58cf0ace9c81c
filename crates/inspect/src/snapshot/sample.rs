//! The server's counters at one moment, and what it profiled since the last.

use std::time::{Duration, Instant};

use repgraph::graph::NodeInfo;
use repgraph::{ConnectionId, ConnectionStats, Profile, Schema, Server, ServerStats, UpAxis};
use serde::Serialize;

use super::connections::{self, Rounds};

/// How many connections are profiled in each tick, in rotation.
const PROFILED_CONNECTIONS: usize = 32;

pub(crate) fn start_profiling(server: &mut Server) {
    let start = Instant::now();
    server.start_profiling(PROFILED_CONNECTIONS, move || start.elapsed());
}

pub(crate) struct Sample {
    pub(crate) asked_at: Instant,
    pub(crate) at: Instant,
    pub(crate) schema: Schema,
    pub(crate) up_axis: UpAxis,
    pub(crate) stats: ServerStats,
    pub(crate) graph: NodeInfo,
    pub(crate) profile: Option<Profile>,
    /// What `update` took since the last sample.
    pub(crate) own_time: Duration,
    pub(crate) connections: Vec<Reading>,
    pub(crate) gateways: Vec<Gateway>,
}

pub(crate) struct Reading {
    pub(crate) connection: ConnectionId,
    pub(crate) at: Instant,
    pub(crate) stats: ConnectionStats,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Gateway {
    name: String,
    connections: usize,
    actors: usize,
    ticks_behind: u64,
}

pub(crate) struct SampleBuilder {
    asked_at: Instant,
    /// The connections whose own bytes the next sample should have.
    picked: Vec<String>,
    rounds: Rounds,
    read: Vec<Reading>,
}

impl SampleBuilder {
    pub(crate) fn new(picked: Vec<String>) -> Self {
        Self { asked_at: Instant::now(), picked, rounds: Rounds::default(), read: Vec::new() }
    }

    /// Reads the next connections, and says whether those were the last.
    pub(crate) fn advance(&mut self, server: &Server) -> bool {
        let at = Instant::now();
        self.rounds.visit(server, |connection| {
            self.read.extend(server.connection_stats(connection).map(|stats| Reading { connection, at, stats }));
        })
    }

    pub(crate) fn finish(self, server: &mut Server, own_time: Duration) -> Sample {
        let profile = server.take_profile();
        if profile.is_none() {
            // The game has made a new server while the page was open.
            start_profiling(server);
        }
        let picked: Vec<_> = self.picked.iter().filter_map(|name| connections::find(server, name)).collect();
        server.profile_apart(&picked);
        let gateways = server.gateways().map(|stats| Gateway {
            name: stats.name.into(),
            connections: stats.connections,
            actors: stats.actors,
            ticks_behind: stats.ticks_behind,
        });
        Sample {
            asked_at: self.asked_at,
            at: Instant::now(),
            schema: server.world().schema().clone(),
            up_axis: server.config().up_axis,
            stats: server.stats(),
            graph: server.graph_info(),
            profile,
            own_time,
            connections: self.read,
            gateways: gateways.collect(),
        }
    }
}
