//! Replicates a game world from one server to thousands of clients.
//!
//! | To | Start at |
//! |---|---|
//! | Declare actors and calls | [`Replicate`](macro@Replicate), [`Value`](macro@Value), [`Call`](macro@Call), [`Schema`] |
//! | Run the world | [`Server`], [`ServerEvent`], [`World`] |
//! | Show it | [`Client`], [`ClientEvent`], [`Replica`] |
//! | Change who sees what | [`Viewer`], [`graph`], [`Server::explain`] |
//! | Spread the connections over machines | [`gateway`] |
//!
//! The library has no sockets and no clock: datagrams and [`Time`] are passed in, and datagrams and events are polled
//! out. `repgraph-quic` adds encrypted UDP, and `repgraph-sim` a simulated network for tests, which is used here:
//!
//! ```
//! use repgraph::{Replicate, Schema, Vec3};
//!
//! #[derive(Replicate)]
//! struct Soldier {
//!     #[net(position, precision = 0.01)]
//!     position: Vec3,
//!     health: u8,
//! }
//!
//! let mut rig = repgraph_sim::Rig::new(Schema::builder().class::<Soldier>().build()?);
//! let player = rig.join();
//! let near = rig.server.spawn(Soldier { position: Vec3::X * 10.0, health: 100 })?;
//! let far = rig.server.spawn(Soldier { position: Vec3::X * 900.0, health: 100 })?;
//! rig.server.set(near, Soldier::HEALTH, 80)?;
//! rig.settle();
//! assert_eq!(rig.client(player).get(rig.id(near), Soldier::HEALTH), Some(80));
//! assert!(!rig.holds(player, far));
//! # Ok::<(), repgraph::Error>(())
//! ```
//!
//! The README has a whole server and client, and the manual is in the repository's `docs` folder.
//!
//! The API names the types of two other crates, and re-exports both: [`glam`]'s vectors, and [`rayon`]'s thread pool.
#![deny(unsafe_code)]
#![warn(missing_debug_implementations)]

// A module imports only from those above it. `client` imports only from those down to `link`.
mod growth;
mod ids;

mod error;

mod input;

mod prefetch;

mod bits;

mod schema;

mod codec;

mod map;

mod wire;

mod link;

mod edition;

mod entry;

mod bus;

mod spatial;

mod world;

mod regions;

pub mod graph;

mod replication;

mod session;

mod outbound;

mod server;

mod client;

#[cfg(feature = "internals")]
#[doc(hidden)]
#[allow(missing_debug_implementations, reason = "not for users")]
pub mod internals;

pub use glam::{self, Quat, Vec2, Vec3};
pub use rayon;
pub use repgraph_derive::{Call, Replicate, Value};

pub use self::client::change::Change;
pub use self::client::clock::ServerClock;
pub use self::client::config::ClientConfig;
pub use self::client::events::{ClientEvent, Notice, Remains};
pub use self::client::view::{Replica, Role};
pub use self::client::{Client, ClientState};
pub use self::edition::EarlierBuild;
pub use self::error::{DatagramError, DisconnectReason, Error, Result, ValueError};
pub use self::ids::{Actor, ActorId, ClassId, ConnectionId, GroupId, LevelId, SpaceId, Tick, Time};
pub use self::input::Input;
pub use self::link::LinkStats;
pub use self::map::{Map, MapBuilder};
pub use self::outbound::{Datagram, Drain};
pub use self::replication::explain::{Explanation, Presence, Wait};
pub use self::replication::scheduler::weights::PriorityWeights;
pub use self::schema::Schema;
pub use self::schema::builder::SchemaBuilder;
pub use self::schema::call::{Call, Payload, StreamSettings};
pub use self::schema::class::Class;
pub use self::schema::descriptor::{ClassSettings, Dormancy, Property, Replicate, Routing};
pub use self::schema::dyn_value::DynValue;
pub use self::schema::dynamic::{DynActor, DynCall};
pub use self::schema::elements::{ElementChange, Elements};
pub use self::schema::mapping::SchemaChange;
pub use self::schema::value::{ActorRef, CustomValue, Value};
pub use self::server::Server;
pub use self::server::config::ServerConfig;
pub use self::server::events::ServerEvent;
pub use self::server::inspect::{ConnectionStats, Holding};
pub use self::server::monitor::profile::{Cost, Profile};
pub use self::server::monitor::stats::ServerStats;
pub use self::spatial::UpAxis;
pub use self::spatial::kernel::SimdLevel;
pub use self::wire::PROTOCOL_VERSION;
pub use self::wire::bunch::RemoveReason;
pub use self::world::World;
pub use self::world::links::Owner;
pub use self::world::viewer::Viewer;

/// A world as a stream of entries, and a server that follows one. `repgraph-journal` builds files on it.
/// Only those are sure to open in a later release.
///
/// ```
/// use repgraph::journal::{Decoder, Encoder};
/// use repgraph::{Replicate, Schema, Server, ServerConfig};
///
/// #[derive(Replicate)]
/// struct Chest {
///     coins: u32,
/// }
///
/// let schema = Schema::builder().class::<Chest>().build()?;
/// let mut server = Server::new(schema.clone(), ServerConfig::default())?;
/// let chest = server.spawn(Chest { coins: 7 })?;
/// let mut bytes = Vec::new();
/// Encoder::default().encode(&server.snapshot(), &mut bytes);
///
/// let mut later = Server::new(schema.clone(), ServerConfig::default())?;
/// later.restore(&Decoder::new(schema, 1 << 20).decode(&mut bytes.as_slice())?)?;
/// let same = later.world().find(server.id(chest)?).expect("it keeps its id");
/// assert_eq!(later.get(same, Chest::COINS)?, 7);
/// # Ok::<(), repgraph::Error>(())
/// ```
pub mod journal {
    pub use crate::entry::{Decoder, Encoder, Entry};
    pub use crate::server::journal::Sink;
    pub use crate::server::mirror::Mirror;
}

/// One world on many machines. An *authority* runs the game, and *gateways* hold its players' connections.
///
/// Both are a [`Server`]. They talk over a [`Bus`](gateway::Bus): `repgraph-nats` has one between machines.
///
/// ```
/// use repgraph::gateway::{BusState, GatewayConfig, LocalBus};
/// use repgraph::{Schema, Server, ServerConfig, Time};
///
/// let bus = LocalBus::new();
/// let mut authority = Server::new(Schema::builder().build()?, ServerConfig::default())?;
/// authority.open_to_gateways(bus.clone())?;
///
/// let mut gateway = Server::new_gateway(bus, GatewayConfig::new("east"), ServerConfig::default())?;
/// while gateway.bus_state() != Some(&BusState::Live) {
///     gateway.tick(Time::ZERO);
///     authority.tick(Time::ZERO);
/// }
/// assert_eq!(authority.gateways().next().map(|it| it.name), Some("east"));
/// # Ok::<(), repgraph::Error>(())
/// ```
pub mod gateway {
    pub use crate::bus::{Address, Bus, LocalBus};
    pub use crate::server::authority::GatewayStats;
    pub use crate::server::bus_state::BusState;
    pub use crate::server::gateway::config::GatewayConfig;
}

/// What the derives' code and the bindings name. No promise covers it.
#[doc(hidden)]
pub mod __private {
    pub use crate::schema::call::{CallDescriptor, CallKind};
    pub use crate::schema::descriptor::{ClassDescriptor, Condition, PropertyDescriptor};
    pub use crate::schema::draft::StateWriter;
    pub use crate::schema::hints::Hints;
    pub use crate::schema::kind::Kind;
    pub use crate::schema::outline::{ClassMember, calls_of, members_of};
    pub use crate::schema::state::StateReader;
    pub use crate::schema::types::{Member, Type, Variant};
}

/// Runs the code in the README and the manual as doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/calls.md")]
    struct Calls;
    #[doc = include_str!("../docs/connections.md")]
    struct Connections;
    #[doc = include_str!("../docs/dormancy.md")]
    struct Dormancy;
    #[doc = include_str!("../docs/graph.md")]
    struct Graph;
    #[doc = include_str!("../docs/limits.md")]
    struct Limits;
    #[doc = include_str!("../docs/monitoring.md")]
    struct Monitoring;
    #[doc = include_str!("../docs/priority.md")]
    struct Priority;
    #[doc = include_str!("../docs/properties.md")]
    struct Properties;
    #[doc = include_str!("../docs/relevancy.md")]
    struct Relevancy;
    #[doc = include_str!("../docs/schemas.md")]
    struct Schemas;
    #[doc = include_str!("../docs/smoothing.md")]
    struct Smoothing;
    #[doc = include_str!("../docs/stability.md")]
    struct Stability;
    #[doc = include_str!("../docs/unreal.md")]
    struct Unreal;
}

/// The same cases on every run.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
