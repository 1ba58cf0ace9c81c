//! The server's API, and the tick.

mod actors;
mod admission;
pub(crate) mod authority;
pub(crate) mod bus_state;
mod calls;
pub(crate) mod config;
mod connections;
mod driver;
mod elements;
pub(crate) mod events;
pub(crate) mod gateway;
mod inputs;
pub(crate) mod inspect;
pub(crate) mod journal;
pub(crate) mod mirror;
pub(crate) mod monitor;
mod ownership;
mod pacing;
mod receive;
mod relevancy;
mod roster;
mod rules;
mod tick;

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use rustc_hash::FxHashMap;

use self::admission::Comparison;
use self::authority::Authority;
use self::config::ServerConfig;
use self::events::ServerEvent;
use self::gateway::Gateway;
use self::journal::Tap;
use self::monitor::Monitor;
use self::roster::Roster;
use self::rules::RuleEdits;
use self::tick::Worker;
use crate::codec::cache::UpdateCache;
use crate::edition::Editions;
use crate::error::Result;
use crate::graph::Graph;
use crate::graph::node::AnyDriver;
use crate::graph::view::Filter;
use crate::ids::{ConnectionId, Time};
use crate::outbound::{Datagram, Drain, Outbound};
use crate::replication::Limits;
use crate::replication::ordering::mailbox::Multicasts;
use crate::schema::Schema;
use crate::session::inputs::InputTable;
use crate::world::World;

/// Holds the world, and keeps every client's replica of it right.
///
/// A server has no sockets and no clock. Each frame, give it the datagrams that came, poll its events, change the
/// world, call [`tick`](Self::tick), and send the datagrams that it made.
///
/// ```
/// use repgraph::{Replicate, Schema, Server, ServerConfig, ServerEvent, Time, Vec3};
///
/// #[derive(Replicate)]
/// struct Soldier {
///     #[net(position, precision = 0.01)]
///     position: Vec3,
///     health: u8,
/// }
///
/// let mut server = Server::new(Schema::builder().class::<Soldier>().build()?, ServerConfig::default())?;
/// let guard = server.spawn(Soldier { position: Vec3::X, health: 100 })?;
///
/// // One frame. A transport calls `connect` and `handle_datagram` first.
/// while let Some(event) = server.poll_event() {
///     if let ServerEvent::Login { connection, .. } = event {
///         server.accept(connection)?;
///         let pawn = server.spawn(Soldier { position: Vec3::ZERO, health: 100 })?;
///         server.possess(connection, pawn)?;
///     }
/// }
/// server.update(guard, Soldier::HEALTH, |health| *health -= 10)?;
/// server.tick(Time::ZERO);
/// while let Some(datagram) = server.poll_datagram() {
///     println!("{} bytes for {}", datagram.bytes.len(), datagram.connection);
/// }
/// assert_eq!(server.read::<Soldier>(guard)?.health, 90);
/// # Ok::<(), repgraph::Error>(())
/// ```
///
/// # Errors
///
/// A method that fails changes nothing. These errors are not repeated on each one:
///
/// | Given | It fails with |
/// |---|---|
/// | An actor that was despawned | [`StaleActor`](crate::Error::StaleActor) |
/// | A connection that has ended, even if its event is not yet polled | [`StaleConnection`](crate::Error::StaleConnection) |
/// | A class or a call that the schema lacks | [`NotInSchema`](crate::Error::NotInSchema) |
/// | A property or a component that the actor lacks | [`Missing`](crate::Error::Missing) |
/// | A value that breaks its attributes | [`Value`](crate::Error::Value) |
/// | An owner or a parent that would close a cycle | [`Cycle`](crate::Error::Cycle) |
pub struct Server {
    world: World,
    config: ServerConfig,
    limits: Limits,
    editions: Editions,
    comparisons: FxHashMap<ConnectionId, Comparison>,
    driver: Box<dyn AnyDriver>,
    filters: Vec<Option<Filter>>,
    rule_edits: RuleEdits,
    connections: Roster,
    /// Connections that are not yet accepted.
    pending_logins: usize,
    /// Connections whose last event was not polled. Counting those bounds the events too.
    unreleased: usize,
    events: VecDeque<ServerEvent>,
    /// Memory for decoding a call.
    call_words: Vec<u32>,
    multicasts: Multicasts,
    cache: UpdateCache,
    is_playing: bool,
    outbound: Outbound,
    /// The locks are never taken, and only make the server `Sync`, which an arena is not.
    workers: Vec<Mutex<Worker>>,
    arena: Mutex<bumpalo::Bump>,
    /// The latest time that was passed in.
    now: Time,
    /// The game's time at the last tick. A gateway takes it from its authority.
    last_tick: Option<Time>,
    inputs: InputTable,
    tick_length: Duration,
    /// Still set after a tick that panicked.
    in_tick: bool,
    monitor: Monitor,
    tap: Option<Box<Tap>>,
    /// It has at most one of these two.
    authority: Option<Box<Authority>>,
    gateway: Option<Box<Gateway>>,
}

impl Server {
    /// A server with no connections, the map's actors, and the default [`Graph`]. Fails on a setting that makes no
    /// sense.
    pub fn new(schema: Schema, config: ServerConfig) -> Result<Self> {
        let limits = config.check(&schema)?;
        let mut world = World::new(
            schema.clone(),
            config.first_tick.0,
            config.first_actor_id.0,
            config.max_actors,
            config.up_axis,
            config.simd,
        );
        world.check_map(config.map.as_ref())?;
        world.reset(config.map.clone());
        let mut editions = Editions::new(&schema, &config.earlier)?;
        editions.set_map(config.map.as_ref());
        Ok(Self {
            world,
            limits,
            editions,
            comparisons: FxHashMap::default(),
            driver: Box::new(Graph::new(&schema)),
            filters: Vec::new(),
            rule_edits: RuleEdits::default(),
            connections: Roster::default(),
            pending_logins: 0,
            unreleased: 0,
            events: VecDeque::new(),
            call_words: Vec::new(),
            multicasts: Multicasts::default(),
            cache: UpdateCache::default(),
            is_playing: false,
            outbound: Outbound::new(config.outbound_shards),
            workers: Vec::new(),
            arena: Mutex::default(),
            now: Time::ZERO,
            last_tick: None,
            inputs: InputTable::default(),
            tick_length: Duration::ZERO,
            in_tick: false,
            monitor: Monitor::default(),
            tap: None,
            authority: None,
            gateway: None,
            config,
        })
    }

    /// The actors, to read.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// The settings that it was made with, and the map that it has now.
    pub fn config(&self) -> &ServerConfig {
        &self.config
    }

    /// The next datagram to send. One connection's come in order.
    #[inline]
    pub fn poll_datagram(&mut self) -> Option<Datagram<'_>> {
        self.outbound.poll()
    }

    /// Hands the outbound queue to I/O threads, one [`Drain`] for each shard, to empty while the tick still runs.
    /// [`poll_datagram`](Self::poll_datagram) then gives nothing, and so does a second call.
    pub fn take_drains(&mut self) -> Vec<Drain> {
        self.outbound.take_drains()
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Server({} actors, {} connections, tick {})",
            self.world.len(),
            self.connections().count(),
            self.world.tick().0
        )
    }
}
