//! The server's settings.

use std::sync::Arc;
use std::time::Duration;

use crate::edition::EarlierBuild;
use crate::error::{Error, Result};
use crate::ids::{ActorId, Tick};
use crate::link::budget::check_rate;
use crate::link::{check_datagram_size, check_timers};
use crate::map::Map;
use crate::replication::scheduler::weights::PriorityWeights;
use crate::replication::{Limits, Serving, Turns};
use crate::schema::MAX_BUNCH_BYTES;
use crate::schema::Schema;
use crate::spatial::UpAxis;
use crate::spatial::kernel::SimdLevel;
use crate::wire::bunch::MAX_CHANNELS;
use crate::wire::{FEATURES, INPUTS};

/// The server's settings. Start from the default, and change the fields that you need.
///
/// ```
/// let mut config = repgraph::ServerConfig::default();
/// config.budget = Some(32_000);
/// config.up_axis = repgraph::UpAxis::Y;
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerConfig {
    /// Bytes a second to each connection, headers included. 64,000 by default. `None` is no limit.
    pub budget: Option<u32>,
    /// Whether a budget is lowered while its link is slower than it. On by default. No budget means no control.
    pub congestion_control: bool,
    /// The most bytes in a datagram, from 256 to 16,384. 1,200 by default.
    pub datagram_size: usize,
    /// How often an idle connection sends something. 0.5 s by default.
    pub keep_alive: Duration,
    /// How long a silent client is waited for. 10 s by default.
    pub timeout: Duration,
    /// The actors that clients load themselves.
    pub map: Option<Map>,
    /// The earlier builds of the game whose clients are served too, up to 63. None by default.
    pub earlier: Vec<EarlierBuild>,
    /// Which axis points up. Z by default.
    pub up_axis: UpAxis,
    /// How a tight budget is shared.
    pub weights: PriorityWeights,
    /// The threads that serve connections. By default, rayon's global pool.
    pub thread_pool: Option<Arc<rayon::ThreadPool>>,
    /// Which kernels run.
    pub simd: SimdLevel,
    /// How many [`Drain`](crate::Drain)s the outbound queue has. 1 by default.
    pub outbound_shards: usize,
    /// The number of the first tick, from which each connection's counters start too. 1 by default.
    pub first_tick: Tick,
    /// Automatic actor ids count up from here, so the ones below are the game's to choose. 1 by default.
    pub first_actor_id: ActorId,

    /// The most connections at once. 65,536 by default.
    pub max_connections: usize,
    /// The most connections that are not yet accepted. 16,384 by default.
    pub max_pending_logins: usize,
    /// How long a connection may take to be accepted. 60 s by default.
    pub login_timeout: Duration,
    /// The largest login payload. 16 KiB by default.
    pub max_login_bytes: usize,
    /// The most living actors. 16,777,216 by default.
    pub max_actors: usize,
    /// The most awake actors on one connection. More spawns wait for a channel. 262,144 by default.
    pub max_channels: usize,
    /// About how many actors may come into range or go out of it in one tick, over all connections, besides 8 for
    /// each. The rest of a burst waits for later ticks, nearest first. No limit by default.
    pub max_range_changes: Option<usize>,
    /// The most actors that one client keeps out of range. Past it the oldest is removed. 4,096 by default.
    pub max_kept_actors: usize,
    /// The most streaming levels that one client may report as loaded. 4,096 by default.
    pub max_levels: usize,
    /// The most unacked bytes in each reliable stream of a connection. 4 MiB by default.
    pub max_reliable_queue: usize,
    /// The largest call or message from a client. 1 MiB by default, which is also the most.
    pub max_call_bytes: usize,
    /// The most calls a second from a client, which may save up four seconds' worth. Reliable and unreliable calls
    /// are counted apart. 2,000 by default.
    pub max_calls_per_second: u32,
    /// The most memory that one client's unpolled calls may take. Then it must wait. 8 MiB by default.
    pub max_queued_call_bytes: usize,
    /// The most datagrams of one connection in the outbound queue. At this it sends no more. 512 by default.
    /// Once the [`Drain`](crate::Drain)s are taken, it stops sooner: at a quarter second of its budget, but at least 16.
    pub max_undrained_datagrams: usize,
    /// The most that an [authority](crate::Server::open_to_gateways) keeps of its last `timeout` of ticks, for a gateway
    /// that has missed them. One that is further behind loses its players. 256 MiB by default.
    pub max_resend_bytes: usize,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            budget: Some(64_000),
            congestion_control: true,
            datagram_size: 1200,
            keep_alive: Duration::from_millis(500),
            timeout: Duration::from_secs(10),
            map: None,
            earlier: Vec::new(),
            up_axis: UpAxis::default(),
            weights: PriorityWeights::default(),
            thread_pool: None,
            simd: SimdLevel::default(),
            outbound_shards: 1,
            first_tick: Tick(1),
            first_actor_id: ActorId(1),
            max_connections: 1 << 16,
            max_pending_logins: 1 << 14,
            login_timeout: Duration::from_secs(60),
            max_login_bytes: 16 << 10,
            max_actors: 1 << 24,
            max_channels: 1 << 18,
            max_range_changes: None,
            max_kept_actors: 4096,
            max_levels: 4096,
            max_reliable_queue: 4 << 20,
            max_call_bytes: MAX_BUNCH_BYTES,
            max_calls_per_second: 2000,
            max_queued_call_bytes: 8 << 20,
            max_undrained_datagrams: 512,
            max_resend_bytes: 256 << 20,
        }
    }
}

impl ServerConfig {
    pub(super) fn check(&self, schema: &Schema) -> Result<Limits> {
        check_rate(self.budget)?;
        check_datagram_size(self.datagram_size)?;
        check_timers(self.keep_alive, self.timeout)?;
        self.weights.check()?;
        let ranges = [
            ("outbound_shards", self.outbound_shards as u64, 1, 1024),
            ("first_tick", self.first_tick.0, 1, 1 << 61),
            ("first_actor_id", self.first_actor_id.0, 1, 1 << 63),
            ("max_connections", self.max_connections as u64, 1, 1 << 31),
            ("max_actors", self.max_actors as u64, 0, 1 << 30),
            ("max_channels", self.max_channels as u64, 1, MAX_CHANNELS as u64 / 2),
            ("max_range_changes", self.max_range_changes.unwrap_or(1) as u64, 1, 1 << 30),
            ("max_login_bytes", self.max_login_bytes as u64, 0, MAX_BUNCH_BYTES as u64),
            ("max_call_bytes", self.max_call_bytes as u64, 0, MAX_BUNCH_BYTES as u64),
            ("max_calls_per_second", self.max_calls_per_second.into(), 1, u32::MAX.into()),
            ("max_undrained_datagrams", self.max_undrained_datagrams as u64, 1, 1 << 30),
        ];
        if let Some((name, value, min, max)) =
            ranges.into_iter().find(|(_, value, min, max)| value < min || value > max)
        {
            return Err(Error::invalid(format!("{name} is {value}; it must be in {min}..={max}")));
        }
        Ok(Limits {
            max_channels: self.max_channels,
            max_kept_actors: self.max_kept_actors,
            max_reliable_queue: self.max_reliable_queue,
            max_call_bytes: self.max_call_bytes,
            features: if schema.input().is_some() { FEATURES | INPUTS } else { FEATURES },
            keep_alive: self.keep_alive,
            timeout: self.timeout,
            login_timeout: self.login_timeout,
            weights: self.weights,
            turns: self.max_range_changes.map(|cap| Turns::new(cap, 0)),
            records_sight: false,
            serving: Serving::Tick,
        })
    }
}
