//! The server, as a resource, and the order of its systems.

pub(crate) mod actors;
mod connections;
pub(crate) mod settings;
pub(crate) mod writes;

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use bevy_app::prelude::*;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use bevy_time::{Fixed, Time};
use repgraph::{Actor, ConnectionId, Server, ServerConfig, ServerEvent};
use repgraph_quic::{QuicServer, QuicServerConfig};

use crate::components::Replicated;
use crate::events::report;
use crate::mapping::id_of;
use crate::memory::Pipe;
use crate::plugin::NetSystems;
use crate::protocol::{Protocol, Shared};

/// Insert it to host, and remove it to stop. It dereferences to the engine's [`Server`], for all that has no component.
///
/// The plugin polls its events and inputs, and ticks it.
#[derive(Resource)]
pub struct NetServer {
    engine: Engine,
    shared: Shared,
    pipes: HashMap<ConnectionId, Pipe>,
    players: HashMap<ConnectionId, Entity>,
    /// The fixed time since it was inserted.
    age: Duration,
    /// Whether it has yet to see the entities that were there before it.
    is_new: bool,
    has_privacy_filter: bool,
    /// What waits for the next tick. An entity may be in a list twice.
    marked: Vec<Entity>,
    unmarked: Vec<Entity>,
    unsettled: Vec<Entity>,
    unaimed: Vec<ConnectionId>,
    removals: Vec<Deferred>,
    calls: Vec<Deferred>,
    /// Those that got their actor in this tick.
    fresh: Vec<Entity>,
    errors: Vec<(Option<Entity>, repgraph::Error)>,
}

type Deferred = (Option<Entity>, Box<dyn FnOnce(&mut Server) -> repgraph::Result<()> + Send + Sync>);

enum Engine {
    Bare(Box<Server>),
    Quic(Box<QuicServer>),
}

#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Phase {
    Spawn,
    Write,
    Tick,
}

impl NetServer {
    /// A server for clients [in memory](crate::NetClient::in_memory), or for a transport of the game's own.
    pub fn new(protocol: &Protocol, config: ServerConfig) -> Result<Self> {
        let shared = protocol.share()?;
        Ok(Self::of(Engine::Bare(Server::new(shared.schema.clone(), config)?.into()), shared))
    }

    /// A server on QUIC. It takes clients in memory too.
    pub fn bind(protocol: &Protocol, config: ServerConfig, transport: QuicServerConfig) -> Result<Self> {
        let shared = protocol.share()?;
        Ok(Self::of(
            Engine::Quic(QuicServer::bind(Server::new(shared.schema.clone(), config)?, transport)?.into()),
            shared,
        ))
    }

    fn of(engine: Engine, shared: Shared) -> Self {
        let (pipes, players, age, marked, unmarked, unsettled, unaimed, removals, calls, fresh, errors) =
            Default::default();
        Self {
            engine,
            shared,
            pipes,
            players,
            age,
            is_new: true,
            has_privacy_filter: false,
            marked,
            unmarked,
            unsettled,
            unaimed,
            removals,
            calls,
            fresh,
            errors,
        }
    }

    /// Its transport, if that is QUIC, for its address and fingerprint.
    pub fn quic(&mut self) -> Option<&mut QuicServer> {
        if let Engine::Quic(server) = &mut self.engine { Some(server) } else { None }
    }

    /// The engine's time, for the game's own transport. Without QUIC, that is Bevy's fixed time since it was inserted.
    pub fn now(&self) -> repgraph::Time {
        if let Engine::Quic(server) = &self.engine { server.now() } else { self.age.into() }
    }

    /// An entity's actor, which it has from the tick after it was marked.
    pub fn actor(&self, entity: Entity) -> Option<Actor> {
        self.world().find(id_of(entity))
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.shared
    }

    pub(crate) fn player(&self, connection: ConnectionId) -> Option<Entity> {
        self.players.get(&connection).copied()
    }

    pub(crate) fn defer(
        &mut self,
        about: Option<Entity>,
        call: impl FnOnce(&mut Server) -> repgraph::Result<()> + Send + Sync + 'static,
    ) {
        self.calls.push((about, Box::new(call)));
    }

    pub(crate) fn connect_in_memory(&mut self) -> repgraph::Result<Pipe> {
        let connection = match &mut self.engine {
            Engine::Bare(server) => server.connect(self.age.into()),
            Engine::Quic(server) => server.connect_local(),
        }?;
        let [own, theirs] = Pipe::pair();
        self.pipes.insert(connection, own);
        Ok(theirs)
    }

    fn check(&mut self, entity: Entity, result: repgraph::Result<()>) {
        self.errors.extend(result.err().map(|error| (Some(entity), error)));
    }

    fn run(&mut self, deferred: Vec<Deferred>) {
        for (entity, call) in deferred {
            match call(self) {
                // Its player may have left since.
                Ok(()) | Err(repgraph::Error::StaleConnection(_)) => {}
                Err(error) => self.errors.push((entity, error)),
            }
        }
    }

    fn take_datagrams(&mut self) {
        let now = self.now();
        if let Engine::Quic(server) = &mut self.engine {
            server.receive();
        }
        for (&connection, pipe) in &mut self.pipes {
            if !pipe.receive(|datagram| _ = self.engine.handle_datagram(connection, datagram, now)) {
                self.engine.abort(connection, "the client left").ok();
            }
        }
    }

    fn next_event(&mut self) -> Option<ServerEvent> {
        match &mut self.engine {
            Engine::Bare(server) => server.poll_event(),
            Engine::Quic(server) => server.poll_event(),
        }
    }

    fn send_to_pipes(&mut self) {
        let send = |connection, bytes: &[u8]| self.pipes.get(&connection).into_iter().for_each(|pipe| pipe.send(bytes));
        match &mut self.engine {
            // With no pipes, the datagrams are for the game's own transport to poll.
            Engine::Bare(_) if self.pipes.is_empty() => {}
            Engine::Bare(server) => {
                while let Some(datagram) = server.poll_datagram() {
                    send(datagram.connection, datagram.bytes);
                }
            }
            Engine::Quic(server) => {
                while let Some((connection, bytes)) = server.poll_local_datagram() {
                    send(connection, &bytes);
                }
            }
        }
    }
}

impl Deref for Engine {
    type Target = Server;

    fn deref(&self) -> &Server {
        match self {
            Self::Bare(server) => server,
            Self::Quic(server) => server,
        }
    }
}

impl DerefMut for Engine {
    fn deref_mut(&mut self) -> &mut Server {
        match self {
            Self::Bare(server) => server,
            Self::Quic(server) => server,
        }
    }
}

impl Deref for NetServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.engine
    }
}

impl DerefMut for NetServer {
    fn deref_mut(&mut self) -> &mut Server {
        &mut self.engine
    }
}

pub(crate) fn add_systems(app: &mut App) {
    let phases = (Phase::Spawn, Phase::Write, Phase::Tick).chain().in_set(NetSystems::Send);
    app.configure_sets(FixedPostUpdate, phases.run_if(resource_exists::<NetServer>));
    app.add_systems(FixedPreUpdate, connections::receive.in_set(NetSystems::Receive));
    app.add_systems(FixedPostUpdate, actors::spawn.in_set(Phase::Spawn));
    app.add_systems(FixedPostUpdate, (writes::write_transforms, connections::aim_viewers).in_set(Phase::Write));
    app.add_systems(FixedPostUpdate, (settings::settle, tick).chain_ignore_deferred().in_set(Phase::Tick));
    app.add_observer(actors::note_marked::<Add, Replicated>).add_observer(actors::note_unmarked::<Remove, Replicated>);
    app.add_observer(actors::note_marked::<Remove, Disabled>).add_observer(actors::note_unmarked::<Add, Disabled>);
    app.add_observer(connections::note_kick).add_observer(connections::note_lost_viewer);
    app.add_observer(connections::note_despawn).add_observer(writes::note_lost_transform);
    settings::watch_all(app);
}

fn tick(
    mut server: ResMut<NetServer>,
    time: Res<Time<Fixed>>,
    links: Query<&actors::Link, With<Replicated>>,
    mut commands: Commands,
) {
    let server = &mut *server;
    // Calls go before despawns, so that a last one still runs.
    let calls = std::mem::take(&mut server.calls);
    server.run(calls);
    for entity in std::mem::take(&mut server.unmarked).into_iter().filter(|&entity| !links.contains(entity)) {
        server.actor(entity).map(|actor| server.despawn(actor));
    }
    server.age += time.delta();
    match &mut server.engine {
        Engine::Bare(engine) => engine.tick(server.age.into()),
        Engine::Quic(engine) => engine.tick(),
    }
    server.send_to_pipes();
    server.fresh.clear();
    server.errors.drain(..).for_each(|(entity, error)| commands.trigger(report(entity, error)));
}
