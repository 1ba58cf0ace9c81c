//! The client, as a resource, and the order of its systems.

pub(crate) mod prediction;
pub(crate) mod replicas;

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use bevy_app::prelude::*;
use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use bevy_time::{Real, Time};
use repgraph::{ActorId, ActorRef, Call, Client, ClientConfig};
use repgraph_quic::{QuicClient, QuicClientConfig};

use crate::mapping::{Mapper, Networked};
use crate::memory::Pipe;
use crate::plugin::NetSystems;
use crate::protocol::{Protocol, Shared};
use crate::server::NetServer;

/// Insert it to join, and remove it to leave. It dereferences to the engine's [`Client`], whose events the plugin polls.
#[derive(Resource)]
pub struct NetClient {
    engine: Engine,
    shared: Shared,
    now: repgraph::Time,
    /// The real time since it was inserted.
    age: Duration,
    known: Known,
    /// Those whose drawn `Transform` may still differ from their newest.
    moving: EntityHashMap<ActorId>,
    /// Whether it has yet to clear away what an earlier client left.
    is_new: bool,
    has_history: bool,
}

enum Engine {
    Bare(Box<Client>, Option<Pipe>),
    Quic(Box<QuicClient>),
}

/// The server's entities that this world has.
#[derive(Default)]
struct Known {
    entities: HashMap<ActorId, Entity>,
    ids: EntityHashMap<ActorId>,
}

impl NetClient {
    /// Starts to connect over QUIC.
    pub fn connect(protocol: &Protocol, config: ClientConfig, transport: QuicClientConfig) -> Result<Self> {
        Self::of(protocol, config, |client| Ok(Engine::Quic(QuicClient::connect(client, transport)?.into())))
    }

    /// Starts to connect to the server of another app in this process.
    pub fn in_memory(protocol: &Protocol, config: ClientConfig, server: &mut NetServer) -> Result<Self> {
        Self::of(protocol, config, |client| Ok(Engine::Bare(client.into(), Some(server.connect_in_memory()?))))
    }

    /// A client whose datagrams the game moves itself, before [`NetSystems::Receive`] and after [`NetSystems::Send`].
    pub fn new(protocol: &Protocol, config: ClientConfig) -> Result<Self> {
        Self::of(protocol, config, |client| Ok(Engine::Bare(client.into(), None)))
    }

    fn of(protocol: &Protocol, config: ClientConfig, start: impl FnOnce(Client) -> Result<Engine>) -> Result<Self> {
        let (shared, (now, age, known, moving)) = (protocol.share()?, Default::default());
        let engine = start(Client::new(shared.schema.clone(), config)?)?;
        Ok(Self { engine, shared, now, age, known, moving, is_new: true, has_history: false })
    }

    /// The engine's time in this frame, for the game's own transport. Without QUIC, that is Bevy's real time since it was inserted.
    pub fn now(&self) -> repgraph::Time {
        self.now
    }

    pub(crate) fn send_event<E: Networked<Wire: Call>>(
        &mut self,
        event: &E,
        target: Option<Entity>,
    ) -> repgraph::Result<()> {
        let wire = event.to_wire(&mut self.known);
        let Some(target) = target else { return self.send(wire) };
        let id = self.known.ids.get(&target).copied().filter(|&id| self.actor(id).is_some_and(|it| it.is_owned()));
        self.call(id.ok_or_else(|| repgraph::Error::Invalid("the event's target is not Owned".into()))?, wire)
    }

    fn take_datagrams(&mut self, frame: Duration) {
        self.age += frame;
        let real = self.age.into();
        self.now = match &mut self.engine {
            Engine::Bare(client, pipe) => {
                if pipe
                    .as_mut()
                    .is_some_and(|pipe| !pipe.receive(|datagram| _ = client.handle_datagram(datagram, real)))
                {
                    client.abort("the server stopped");
                }
                real
            }
            Engine::Quic(client) => {
                client.receive();
                client.now()
            }
        };
        self.engine.advance_clock(self.now);
    }
}

impl Mapper for Known {
    fn reference(&mut self, entity: Entity) -> ActorRef {
        self.ids.get(&entity).copied().into()
    }

    fn entity(&mut self, reference: ActorRef) -> Option<Entity> {
        self.entities.get(&reference.id()?).copied()
    }
}

impl Deref for Engine {
    type Target = Client;

    fn deref(&self) -> &Client {
        match self {
            Self::Bare(client, _) => client,
            Self::Quic(client) => client,
        }
    }
}

impl DerefMut for Engine {
    fn deref_mut(&mut self) -> &mut Client {
        match self {
            Self::Bare(client, _) => client,
            Self::Quic(client) => client,
        }
    }
}

impl Deref for NetClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.engine
    }
}

impl DerefMut for NetClient {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.engine
    }
}

pub(crate) fn add_systems(app: &mut App) {
    let smooth = replicas::smooth.run_if(resource_exists::<NetClient>);
    app.add_systems(PreUpdate, (receive, smooth).chain().in_set(NetSystems::Receive));
    app.add_systems(PostUpdate, transmit.in_set(NetSystems::Send).run_if(resource_exists::<NetClient>));
}

fn receive(
    world: &mut World,
    remote: &mut QueryState<Entity, With<crate::Remote>>,
    owned: &mut QueryState<Entity, With<crate::Owned>>,
) {
    // What it played with alone is no longer the player's.
    if world.get_resource::<NetClient>().is_some_and(|client| client.is_new) {
        Vec::from_iter(owned.iter(world)).into_iter().for_each(|it| _ = world.entity_mut(it).remove::<crate::Owned>());
    }
    if world.get_resource_mut::<NetClient>().is_none_or(|mut client| std::mem::take(&mut client.is_new)) {
        Vec::from_iter(remote.iter(world)).into_iter().for_each(|entity| _ = world.try_despawn(entity));
    }
    let frame = world.resource::<Time<Real>>().delta();
    let Some(mut client) = world.get_resource_mut::<NetClient>() else { return };
    client.take_datagrams(frame);
    // The game's observers run in between, and may use the client, or even remove or replace it.
    while let Some(event) =
        world.get_resource_mut::<NetClient>().filter(|it| !it.is_new).and_then(|mut it| it.poll_event())
    {
        replicas::handle(world, event);
        world.flush();
    }
}

fn transmit(mut client: ResMut<NetClient>) {
    let now = client.now;
    match &mut client.engine {
        Engine::Bare(_, None) => {}
        Engine::Bare(client, Some(pipe)) => {
            while let Some(datagram) = client.poll_datagram(now) {
                pipe.send(datagram);
            }
        }
        Engine::Quic(client) => client.transmit(),
    }
}
