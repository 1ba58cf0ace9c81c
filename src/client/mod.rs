//! The client's API, its replica and its events.

mod apply;
mod blend;
mod calls;
pub(crate) mod change;
pub(crate) mod clock;
mod comparison;
pub(crate) mod config;
pub(crate) mod events;
mod held;
mod history;
mod input_clock;
mod inputs;
mod late;
mod pace;
mod queue;
mod receive;
mod references;
mod sampling;
mod send;
mod store;
mod turns;
mod unbound;
mod undrawn;
pub(crate) mod view;
mod world_frame;

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use rustc_hash::FxHashSet;

use self::config::ClientConfig;
use self::events::ClientEvent;
use self::inputs::InputSender;
use self::queue::Queued;
use self::store::Store;
use self::turns::Turns;
use self::view::Replica;
use crate::bits::BitWriter;
use crate::error::{DisconnectReason, Error, Result};
use crate::ids::{ActorId, LevelId, Tick, Time};
use crate::link::received::Received;
use crate::link::stream::Incoming;
use crate::link::{Link, LinkStats};
use crate::schema::Schema;
use crate::schema::descriptor::{Property, Replicate};
use crate::schema::value::{ActorRef, Value};
use crate::wire::bunch::Summary;
use crate::wire::handshake::{Step, Terms};
use crate::wire::packet::Ack;
use crate::wire::packet::Direction;

/// Where a client is in its life.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientState {
    /// The client has not been accepted yet.
    Connecting,
    /// The client was accepted.
    Connected,
    /// The client has ended, for good. Make a new client to connect again.
    Disconnected(DisconnectReason),
}

/// Keeps a replica of the part of the server's world that it may see.
///
/// The client has no sockets and no clock. Each frame, give it the datagrams that came, poll its events, and send the
/// datagrams that [`poll_datagram`](Self::poll_datagram) gives. It starts to connect when that is first called.
///
/// ```
/// use std::net::UdpSocket;
///
/// use repgraph::{Client, Time};
///
/// /// One frame, on a connected socket that does not block.
/// fn frame(client: &mut Client, socket: &UdpSocket, now: Time) {
///     let mut buffer = [0; 1500];
///     while let Ok(size) = socket.recv(&mut buffer) {
///         client.handle_datagram(&buffer[..size], now).ok();
///     }
///     while let Some(event) = client.poll_event() {
///         println!("{event:?}");
///     }
///     while let Some(datagram) = client.poll_datagram(now) {
///         socket.send(datagram).ok();
///     }
/// }
/// ```
pub struct Client {
    config: ClientConfig,
    state: ClientState,
    store: Store,
    nonce: u64,
    /// From the server's challenge.
    terms: Option<(u64, Terms)>,
    /// The handshake datagram that is being repeated, when it is next due, and how many more times at most.
    repeating: Option<(Step, Time, u32)>,
    /// When it was first polled.
    started: Option<Time>,
    /// Set from a `disconnect` until the close may go, and then holds when it must.
    last_calls_until: Option<Option<Time>>,
    link: Link,
    received: Received,
    incoming: Incoming,
    /// The newest datagram that was left unread for want of room.
    cut_short: u64,
    /// The datagrams that came too late for anything but their unreliable calls.
    read_late: Ack,
    /// The newest tick heard of, and the summary of that tick with its sequence number and span.
    tick: u64,
    summary: Option<(Summary, u64, u64)>,
    is_caught_up: bool,
    /// The tick of the last reset, and its round and map while that map is awaited.
    reset_at: u64,
    awaited_map: Option<(u64, u64)>,
    levels: FxHashSet<LevelId>,
    inputs: Option<Box<InputSender>>,
    turns: Option<Turns>,
    datagram: BitWriter,
    ready: VecDeque<Vec<u8>>,
    /// The datagram that was last polled.
    lent: Vec<u8>,
}

impl Client {
    /// A client that has not yet sent anything. Fails on a setting that makes no sense.
    pub fn new(schema: Schema, config: ClientConfig) -> Result<Self> {
        config.check()?;
        config.map.as_ref().map_or(Ok(()), |map| map.check_schema(&schema))?;
        let mut store = Store::new(schema, &config);
        store.index_map();
        let mut client = Self {
            state: ClientState::Connecting,
            store,
            nonce: config.nonce.unwrap_or_else(|| RandomState::new().hash_one(0)),
            terms: None,
            repeating: None,
            started: None,
            last_calls_until: None,
            link: Link::new(Direction::ToServer, 1, config.datagram_size, config.budget, Time::ZERO),
            received: Received::new(1, Time::ZERO),
            incoming: Incoming::new(1),
            cut_short: 0,
            read_late: Ack::before(1),
            tick: 0,
            summary: None,
            is_caught_up: false,
            reset_at: 0,
            awaited_map: None,
            levels: FxHashSet::default(),
            inputs: None,
            turns: config.send_rate.map(Turns::new).transpose()?,
            datagram: BitWriter::default(),
            ready: VecDeque::new(),
            lent: Vec::new(),
            config,
        };
        client.repeating = Some((Step::Hello(client.build()), Time::ZERO, u32::MAX));
        Ok(client)
    }

    /// Where it is in its life.
    pub fn state(&self) -> &ClientState {
        &self.state
    }

    /// Whether it was accepted, and has not ended.
    pub fn is_connected(&self) -> bool {
        self.state == ClientState::Connected
    }

    /// Its settings.
    pub fn config(&self) -> &ClientConfig {
        &self.config
    }

    /// The schema that it was made with.
    pub fn schema(&self) -> &Schema {
        &self.store.schema
    }

    /// The next event. Poll until there is none: the server is made to wait if they pile up.
    #[inline]
    pub fn poll_event(&mut self) -> Option<ClientEvent> {
        self.store.poll_event()
    }

    /// An actor that it holds. While you handle an event, that event's actor can be read even if it has left since.
    pub fn actor(&self, id: ActorId) -> Option<Replica<'_>> {
        self.store.view(id)
    }

    /// One property of an actor that it holds.
    pub fn get<C: Replicate, T: Value>(&self, id: ActorId, property: Property<C, T>) -> Option<T> {
        self.actor(id)?.get(property)
    }

    /// The target of a reference, unless it is absent.
    pub fn resolve(&self, reference: ActorRef) -> Option<Replica<'_>> {
        self.actor(reference.id()?)
    }

    /// Whether it holds an actor.
    pub fn contains(&self, id: ActorId) -> bool {
        self.store.contains(id)
    }

    /// How many actors it holds, its map's included.
    pub fn len(&self) -> usize {
        self.store.len()
    }

    /// Whether it holds no actor.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every actor that it holds, its map's included, in no order.
    pub fn actors(&self) -> impl Iterator<Item = Replica<'_>> {
        self.store.held().chain(self.store.untouched())
    }

    /// Every actor of the class `C` that it holds, in no order.
    pub fn actors_of<C: Replicate>(&self) -> impl Iterator<Item = Replica<'_>> {
        let on_map = self
            .store
            .map
            .as_ref()
            .zip(self.schema().class_id::<C>().ok())
            .is_some_and(|(map, class)| map.has_class(class));
        self.store
            .held()
            .chain(on_map.then(|| self.store.untouched()).into_iter().flatten())
            .filter(|actor| actor.class().is::<C>())
    }

    /// Keeps a number of the game's own on an actor, such as its entity. It comes back in every event about it.
    pub fn set_user_data(&mut self, id: ActorId, data: u64) -> Result<()> {
        let place = self.store.meant_by(id).or_else(|| self.store.find(id)).ok_or(Error::UnknownActor(id))?;
        self.store.at_mut(place).user_data = data;
        Ok(())
    }

    /// The newest server tick that it has heard of.
    pub fn server_tick(&self) -> Tick {
        Tick(self.tick)
    }

    /// Whether it had every actor that is relevant to it, when it last could tell. False during a join.
    pub fn is_caught_up(&self) -> bool {
        self.is_caught_up
    }

    /// Whether the server has started the match.
    pub fn is_playing(&self) -> bool {
        self.store.is_playing
    }

    /// Its round trip, and the bytes and losses of what it sent.
    pub fn link_stats(&self) -> LinkStats {
        self.link.sent.stats()
    }

    /// The key of its checks, its tick, and its newest sequence numbers out and in.
    #[cfg(feature = "internals")]
    pub(crate) fn counters(&self) -> (u64, u64, u64, u64) {
        (self.link.key, self.tick, self.link.sent.next, self.received.ack.largest)
    }

    fn announce(&mut self, event: ClientEvent) {
        self.store.events.push(Queued::Plain(event), 0);
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Client({:?}, {} actors, tick {})", self.state, self.len(), self.tick)
    }
}
