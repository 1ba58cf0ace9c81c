//! The drift scene on the library alone, and in a Bevy app. Each gives the server's whole work for a tick as one call.

use std::sync::Arc;
use std::time::Duration;

use bevy::ecs::schedule::SingleThreadedExecutor;
use bevy::prelude::*;
use bevy::time::{TimePlugin, TimeUpdateStrategy};
use repgraph::{Client, ClientConfig, ConnectionId, Schema, Server, ServerConfig, ServerEvent};
use repgraph_bevy::prelude::*;

use crate::drift::{self, RADIUS};

const TICK: Duration = Duration::from_nanos(1_000_000_000 / drift::TICK_HZ as u64);

pub trait Host {
    fn server(&mut self) -> &mut Server;
    /// Takes events, writes the world if it has moved, and ticks.
    fn play(&mut self, world: &drift::World, has_moved: bool, now: Duration);
}

/// A host, its clients, and the datagrams between them.
pub struct Stage {
    host: Box<dyn Host>,
    pub clients: Vec<(ConnectionId, Client)>,
    now: Duration,
    bytes: Vec<u8>,
    /// Whose each datagram in `bytes` is, and where it ends.
    ends: Vec<(ConnectionId, usize)>,
}

impl Stage {
    pub fn new(mut host: Box<dyn Host>, world: &drift::World) -> Self {
        let schema = host.server().world().schema().clone();
        let mut join = |_| {
            (
                host.server().connect(Duration::ZERO.into()).unwrap(),
                Client::new(schema.clone(), ClientConfig::default()).unwrap(),
            )
        };
        let clients = (0..world.scene.connections).map(&mut join).collect();
        let mut stage = Self { host, clients, now: Duration::ZERO, bytes: Vec::new(), ends: Vec::new() };
        for _ in 0..12 {
            stage.tick(world, true);
            stage.deliver();
        }
        assert!(stage.clients.iter().all(|(_, client)| client.is_connected() && !client.is_empty()));
        stage
    }

    /// The part that is timed: acks in, the tick, and datagrams out.
    pub fn tick(&mut self, world: &drift::World, has_moved: bool) {
        self.now += TICK;
        let (server, mut start) = (self.host.server(), 0);
        for (connection, end) in self.ends.drain(..) {
            server
                .handle_datagram(connection, &self.bytes[std::mem::replace(&mut start, end)..end], self.now.into())
                .ok();
        }
        self.bytes.clear();
        self.host.play(world, has_moved, self.now);
        let server = self.host.server();
        while let Some(datagram) = server.poll_datagram() {
            self.bytes.extend_from_slice(datagram.bytes);
            self.ends.push((datagram.connection, self.bytes.len()));
        }
    }

    /// Runs the clients. Returns how many bytes they were sent.
    pub fn deliver(&mut self) -> usize {
        let mut start = 0;
        for (connection, end) in self.ends.drain(..) {
            let datagram = &self.bytes[std::mem::replace(&mut start, end)..end];
            self.clients[connection.index()].1.handle_datagram(datagram, self.now.into()).unwrap();
        }
        self.bytes.clear();
        for (connection, client) in &mut self.clients {
            while client.poll_event().is_some() {}
            while let Some(datagram) = client.poll_datagram(self.now.into()) {
                self.bytes.extend_from_slice(datagram);
                self.ends.push((*connection, self.bytes.len()));
            }
        }
        start
    }
}

fn config() -> ServerConfig {
    let mut config = ServerConfig::default();
    config.budget = None;
    config.thread_pool = Some(Arc::new(repgraph::rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap()));
    config
}

pub struct Library {
    server: Server,
    actors: Vec<repgraph::Actor>,
    players: Vec<ConnectionId>,
}

impl Library {
    pub fn new(world: &drift::World) -> Self {
        use repgraph_sim::scenes::drift::{Prop, Walker};
        let mut server =
            Server::new(Schema::builder().class::<Walker>().class::<Prop>().build().unwrap(), config()).unwrap();
        let spawn = |(index, &drift::Actor { position, yaw, health })| match index < world.scene.movers {
            true => server.spawn(Walker { position, yaw, health }).unwrap(),
            false => server.spawn(Prop { position, yaw, health }).unwrap(),
        };
        Self { actors: world.actors.iter().enumerate().map(spawn).collect(), server, players: Vec::new() }
    }
}

impl Host for Library {
    fn server(&mut self) -> &mut Server {
        &mut self.server
    }

    fn play(&mut self, world: &drift::World, has_moved: bool, now: Duration) {
        use repgraph_sim::scenes::drift::{Prop, Walker};
        let Self { server, actors, players } = self;
        while let Some(event) = server.poll_event() {
            if let ServerEvent::Login { connection, .. } = event {
                server.accept(connection).unwrap();
                players.push(connection);
            }
        }
        if has_moved {
            let movers = || actors.iter().copied().zip(&world.actors[..world.scene.movers]);
            server.set_positions(movers().map(|(actor, it)| (actor, it.position))).unwrap();
            server.set_many(Walker::YAW, movers().map(|(actor, it)| (actor, it.yaw))).unwrap();
            for (index, health) in world.hurt.iter().map(|&index| (index as usize, world.actors[index as usize].health))
            {
                match index < world.scene.movers {
                    true => server.set(actors[index], Walker::HEALTH, health).unwrap(),
                    false => server.set(actors[index], Prop::HEALTH, health).unwrap(),
                }
            }
            for (&player, pawn) in players.iter().zip(&world.actors) {
                server.move_viewer(player, pawn.position, [0.0; 3]).unwrap();
            }
        }
        server.tick(now.into());
    }
}

#[derive(Component, Replicate)]
#[net(cull_distance = RADIUS, linger = 0, routing = moving)]
struct Mover;

#[derive(Component, Replicate)]
#[net(cull_distance = RADIUS, linger = 0, routing = static)]
struct Fixture;

#[derive(Component, Replicate)]
struct Yaw(#[net(angle, bits = 8)] f32);

#[derive(Component, Replicate)]
struct Health(u8);

pub struct Plugin {
    app: App,
    pub entities: Vec<Entity>,
    players: Vec<Entity>,
    /// Whether the yaw is the `Transform`'s whole rotation, and not the library's eight bits.
    rotates: bool,
}

impl Plugin {
    pub fn new(world: &drift::World, rotates: bool) -> Self {
        let mut app = App::new();
        app.add_plugins((TimePlugin, RepgraphPlugin::default()));
        app.insert_resource(TimeUpdateStrategy::ManualDuration(TICK))
            .insert_resource(Time::<Fixed>::from_duration(TICK));
        app.replicate_on::<Mover, Mover>().replicate_on::<Fixture, Fixture>().replicate::<Health>();
        if !rotates {
            app.replicate::<Yaw>();
        }
        app.insert_resource(NetServer::new(app.world().resource(), config()).unwrap());
        for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
            schedule.set_executor(SingleThreadedExecutor::new());
        }
        // The first frame has no time in it.
        app.update();
        let spawn = |(index, it): (usize, &drift::Actor)| {
            let rotation = Quat::from_rotation_z(if rotates { it.yaw } else { 0.0 });
            let transform = Transform::from_translation(it.position.into()).with_rotation(rotation);
            let mut entity = app.world_mut().spawn((Replicated, transform, Yaw(it.yaw), Health(it.health)));
            if index < world.scene.movers { entity.insert(Mover) } else { entity.insert(Fixture) }.id()
        };
        Self { entities: world.actors.iter().enumerate().map(spawn).collect(), app, players: Vec::new(), rotates }
    }
}

impl Host for Plugin {
    fn server(&mut self) -> &mut Server {
        self.app.world_mut().resource_mut::<NetServer>().into_inner()
    }

    fn play(&mut self, world: &drift::World, has_moved: bool, _: Duration) {
        let ecs = self.app.world_mut();
        if self.players.len() < world.scene.connections {
            let mut joined =
                Vec::from_iter(ecs.query::<(Entity, &Connection)>().iter(ecs).map(|(entity, it)| (it.id(), entity)));
            joined.sort();
            self.players = joined
                .into_iter()
                .map(|(_, player)| ecs.entity_mut(player).insert(Transform::default()).id())
                .collect();
        }
        if has_moved {
            // Each table keeps the order that its entities came in, so these go through them as a system would.
            let mut movers = ecs.query_filtered::<(&mut Transform, &mut Yaw), With<Mover>>();
            for ((mut transform, mut yaw), it) in movers.iter_mut(ecs).zip(&world.actors) {
                transform.translation = it.position.into();
                if self.rotates { transform.rotation = Quat::from_rotation_z(it.yaw) } else { yaw.0 = it.yaw }
            }
            for &index in &world.hurt {
                ecs.get_mut::<Health>(self.entities[index as usize]).unwrap().0 = world.actors[index as usize].health;
            }
            for (&player, pawn) in self.players.iter().zip(&world.actors) {
                ecs.get_mut::<Transform>(player).unwrap().translation = pawn.position.into();
            }
        }
        self.app.update();
    }
}
