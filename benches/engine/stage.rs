//! A drift world on a server with one thread, and a real client for each connection.

use std::sync::Arc;
use std::time::{Duration, Instant};

use repgraph::rayon::ThreadPoolBuilder;
use repgraph::{
    Actor, Client, ClientConfig, ConnectionId, Result, Schema, Server, ServerConfig, ServerEvent, SpaceId, Time, Viewer,
};
use repgraph_sim::scenes::drift::{self, Prop, Scene, TICK_HZ, Walker, World};

/// How many dungeons a world is dealt out to, actor by actor.
pub(crate) const DUNGEONS: usize = 1_000;
/// Enough for each connection's counters and tables to settle.
const WARMUP_FRAMES: usize = 10;

/// Where the world's actors go.
#[derive(Clone, Copy)]
pub(crate) enum Layout {
    /// Where the world has them.
    Plain,
    /// Each dungeon in a space of its own.
    Spaces,
    /// The same dungeons in one space, on a lattice, too far apart to see each other.
    Lattice,
}

impl Layout {
    fn space(self, index: usize) -> SpaceId {
        SpaceId(if matches!(self, Self::Spaces) { (index % DUNGEONS) as u32 } else { 0 })
    }

    fn place(self, index: usize, [x, y, z]: [f32; 3]) -> [f32; 3] {
        let dungeon = if matches!(self, Self::Lattice) { index % DUNGEONS } else { 0 };
        [x + (dungeon % 32) as f32 * 500.0, y + (dungeon / 32) as f32 * 500.0, z]
    }
}

/// Where the time of one frame went.
pub(crate) struct Times {
    /// All of the server's work: acks, writes, viewers, the tick and the queue.
    pub(crate) server: Duration,
    /// The tick alone.
    pub(crate) tick: Duration,
    /// Taking in datagrams and giving events, on all clients.
    pub(crate) clients: Duration,
}

pub(crate) struct Stage {
    pub(crate) server: Server,
    world: World,
    layout: Layout,
    handles: Vec<Actor>,
    /// In the order of their connections' indices.
    clients: Vec<(ConnectionId, Client)>,
    up: Datagrams,
    down: Datagrams,
    now: Duration,
}

#[derive(Default)]
struct Datagrams {
    bytes: Vec<u8>,
    lengths: Vec<(ConnectionId, usize)>,
}

impl Datagrams {
    fn push(&mut self, connection: ConnectionId, datagram: &[u8]) {
        self.bytes.extend_from_slice(datagram);
        self.lengths.push((connection, datagram.len()));
    }

    fn drain(&mut self, mut take: impl FnMut(ConnectionId, &[u8])) {
        let mut rest = &self.bytes[..];
        self.lengths.drain(..).for_each(|(connection, length)| take(connection, rest.split_off(..length).unwrap()));
        self.bytes.clear();
    }
}

impl Stage {
    /// Lets `change` alter the server, and then runs until every client is in and the tick is steady.
    pub(crate) fn new(scene: Scene, layout: Layout, change: impl FnOnce(&mut Server) -> Result<()>) -> Self {
        let mut stage = Self::populate(World::new(scene, 1), layout).unwrap();
        for _ in 0..WARMUP_FRAMES {
            stage.frame(|| ());
        }
        change(&mut stage.server).unwrap();
        for _ in 0..WARMUP_FRAMES {
            stage.frame(|| ());
        }
        assert!(stage.clients.iter().all(|(_, client)| client.is_caught_up()));
        stage
    }

    fn populate(world: World, layout: Layout) -> Result<Self> {
        let schema = Schema::builder().class::<Walker>().class::<Prop>().build()?;
        let mut config = ServerConfig::default();
        config.budget = None;
        config.thread_pool = Some(Arc::new(ThreadPoolBuilder::new().num_threads(1).build().unwrap()));
        let (mut server, mut handles, mut clients) = (Server::new(schema.clone(), config)?, Vec::new(), Vec::new());
        for (index, &drift::Actor { position, yaw, health }) in world.actors.iter().enumerate() {
            let position = layout.place(index, position);
            handles.push(match index < world.scene.movers {
                true => server.spawn(Walker { position, yaw, health })?,
                false => server.spawn(Prop { position, yaw, health })?,
            });
            server.set_space(handles[index], layout.space(index))?;
            if index < world.scene.connections {
                let (connection, mut config) = (server.connect(Time::ZERO)?, ClientConfig::default());
                (config.nonce, config.history_ticks) = (Some(index as u64), 0);
                server.set_viewers(connection, &[Viewer::at(position).in_space(layout.space(index))])?;
                clients.push((connection, Client::new(schema.clone(), config)?));
            }
        }
        let (up, down, now) = Default::default();
        Ok(Self { server, world, layout, handles, clients, up, down, now })
    }

    /// How many actors the clients hold, all together.
    pub(crate) fn held(&self) -> usize {
        self.clients.iter().map(|(_, client)| client.len()).sum()
    }

    /// Plays one step. `prepare` runs just before the server's part.
    pub(crate) fn frame(&mut self, prepare: impl FnOnce()) -> Times {
        self.world.step();
        self.now += Duration::from_secs(1) / TICK_HZ;
        prepare();
        let start = Instant::now();
        let tick = self.serve().unwrap();
        let server = start.elapsed();
        Times { server, tick, clients: self.run_clients() }
    }

    fn serve(&mut self) -> Result<Duration> {
        let Self { server, world, layout, handles, .. } = self;
        let now = self.now.into();
        self.up.drain(|connection, datagram| drop(server.handle_datagram(connection, datagram, now)));
        while let Some(event) = server.poll_event() {
            let ServerEvent::Login { connection, .. } = event else { panic!("{event:?}") };
            server.accept(connection)?;
        }
        let position = |index: usize| layout.place(index, world.actors[index].position);
        let movers = 0..world.scene.movers;
        server.set_positions(movers.clone().map(|index| (handles[index], position(index))))?;
        server.set_many(Walker::YAW, movers.clone().map(|index| (handles[index], world.actors[index].yaw)))?;
        for index in world.hurt.iter().map(|&index| index as usize) {
            match movers.contains(&index) {
                true => server.set(handles[index], Walker::HEALTH, world.actors[index].health)?,
                false => server.set(handles[index], Prop::HEALTH, world.actors[index].health)?,
            }
        }
        for (index, (connection, _)) in self.clients.iter().enumerate() {
            let (sin, cos) = world.actors[index].yaw.sin_cos();
            server.move_viewer(*connection, position(index), [cos, sin, 0.0])?;
        }
        let start = Instant::now();
        server.tick(now);
        let tick = start.elapsed();
        while let Some(datagram) = server.poll_datagram() {
            self.down.push(datagram.connection, datagram.bytes);
        }
        Ok(tick)
    }

    fn run_clients(&mut self) -> Duration {
        let (now, start) = (self.now.into(), Instant::now());
        self.down.drain(|connection, datagram| {
            let client = &mut self.clients[connection.index()].1;
            // One that is not used is no fault: it may repeat the handshake.
            client.handle_datagram(datagram, now).ok();
            while std::hint::black_box(client.poll_event()).is_some() {}
        });
        let decoding = start.elapsed();
        for (connection, client) in &mut self.clients {
            while let Some(datagram) = client.poll_datagram(now) {
                self.up.push(*connection, datagram);
            }
        }
        decoding
    }
}
