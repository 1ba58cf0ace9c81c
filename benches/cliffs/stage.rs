//! A server with one thread and a real client on each connection, with a stopwatch and scales.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use repgraph::rayon::ThreadPoolBuilder;
use repgraph::rayon::prelude::*;
use repgraph::{Actor, ActorId, Client, ClientConfig, ConnectionId, Result, Schema, Server, ServerConfig, ServerEvent};
use repgraph_sim::scenes::drift::TICK_HZ;
use repgraph_sim::scenes::play::Input;

/// Frames in a row for each side of a comparison, of which the first two only settle it.
const BLOCK: usize = 6;
const ROUNDS: usize = 8;
pub(crate) const MAX_LAG: usize = 5;

/// What one frame took, in milliseconds.
#[derive(Clone, Copy)]
pub(crate) struct Times {
    /// Acks, events, the game's writes, the tick and the queue.
    pub(crate) server: f64,
    /// One client's decoding and events, on average.
    pub(crate) client: f64,
}

pub(crate) struct Peer {
    pub(crate) connection: ConnectionId,
    pub(crate) client: Client,
    /// The actor that it sends an [`Input`] on in every frame.
    pub(crate) pawn: Option<ActorId>,
    lag: usize,
    /// By the frame in which they arrive, round and round.
    up: [Datagrams; MAX_LAG + 1],
    down: Datagrams,
}

/// End to end in memory that is reused, so that the server's allocator is as it would be in a process of its own.
#[derive(Default)]
struct Datagrams {
    bytes: Vec<u8>,
    spans: Vec<(ConnectionId, Range<usize>)>,
}

impl Datagrams {
    fn push(&mut self, connection: ConnectionId, datagram: &[u8]) {
        self.spans.push((connection, self.bytes.len()..self.bytes.len() + datagram.len()));
        self.bytes.extend_from_slice(datagram);
    }

    fn drain(&mut self, mut take: impl FnMut(ConnectionId, &[u8])) {
        self.spans.drain(..).for_each(|(connection, span)| take(connection, &self.bytes[span]));
        self.bytes.clear();
    }
}

pub(crate) struct Stage {
    server: Server,
    schema: Schema,
    /// In the order of their connections' indices.
    pub(crate) peers: Vec<Peer>,
    /// What the server's game does with the number of an [`Input`].
    pub(crate) on_input: fn(&mut Server, Actor, u16) -> Result<()>,
    frames: u32,
    heap_bytes: i64,
}

impl Stage {
    pub(crate) fn new(schema: Schema, players: usize, configure: impl FnOnce(&mut ServerConfig)) -> Result<Self> {
        Self::with_lags(schema, (0..players).map(|_| 0), configure)
    }

    /// Each player's datagrams take so many frames longer to reach the server.
    pub(crate) fn with_lags(
        schema: Schema,
        lags: impl Iterator<Item = usize>,
        configure: impl FnOnce(&mut ServerConfig),
    ) -> Result<Self> {
        let mut config = ServerConfig::default();
        config.thread_pool = Some(Arc::new(ThreadPoolBuilder::new().num_threads(1).build().expect("a thread starts")));
        configure(&mut config);
        let server = Server::new(schema.clone(), config)?;
        let mut stage =
            Self { server, schema, peers: Vec::new(), on_input: |_, _, _| Ok(()), frames: 0, heap_bytes: 0 };
        for (index, lag) in lags.enumerate() {
            let (now, mut config) = (stage.now().into(), ClientConfig::default());
            config.nonce = Some(index as u64);
            let (connection, client) =
                (stage.act(|server| server.connect(now))?, Client::new(stage.schema.clone(), config)?);
            stage.peers.push(Peer {
                connection,
                client,
                pawn: None,
                lag,
                up: Default::default(),
                down: Default::default(),
            });
        }
        while !stage.peers.iter().all(|peer| peer.client.is_connected()) {
            stage.frame(|_| Ok(()))?;
        }
        Ok(stage)
    }

    pub(crate) fn server(&self) -> &Server {
        &self.server
    }

    pub(crate) fn connections(&self) -> Vec<ConnectionId> {
        self.peers.iter().map(|peer| peer.connection).collect()
    }

    /// What the server has allocated and not freed, in megabytes.
    pub(crate) fn heap(&self) -> f64 {
        self.heap_bytes as f64 / 1e6
    }

    fn now(&self) -> Duration {
        Duration::from_secs(self.frames.into()) / TICK_HZ
    }

    /// Changes the server off the clock.
    pub(crate) fn act<R>(&mut self, act: impl FnOnce(&mut Server) -> R) -> R {
        let mut result = None;
        self.heap_bytes += allocation_counter::measure(|| result = Some(act(&mut self.server))).bytes_current;
        result.expect("the closure ran")
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.peers.iter().all(|peer| self.server.connection_stats(peer.connection).is_ok_and(|it| it.is_settled))
    }

    /// Serves a still world until every client has acked everything.
    pub(crate) fn settle(&mut self) -> Result<()> {
        self.frame(|_| Ok(()))?;
        while !self.is_settled() {
            self.frame(|_| Ok(()))?;
        }
        Ok(())
    }

    pub(crate) fn frame(&mut self, play: impl FnOnce(&mut Server) -> Result<()>) -> Result<Times> {
        self.frames += 1;
        let (frame, now, on_input) = (self.frames, self.now().into(), self.on_input);
        let mut arrived = Datagrams::default();
        for peer in &mut self.peers {
            peer.up[frame as usize % (MAX_LAG + 1)].drain(|connection, datagram| arrived.push(connection, datagram));
        }
        let start = Instant::now();
        self.act(|server| {
            // One that is not used is no fault: it may repeat the handshake.
            arrived.drain(|connection, datagram| drop(server.handle_datagram(connection, datagram, now)));
            while let Some(event) = server.poll_event() {
                match event {
                    ServerEvent::Login { connection, .. } => server.accept(connection)?,
                    ServerEvent::Call { actor, payload, .. } => {
                        on_input(server, actor, payload.get::<Input>().map_or(0, |input| input.number))?
                    }
                    other => panic!("{other:?}"),
                }
            }
            play(server).map(|()| server.tick(now))
        })?;
        let server = start.elapsed().as_secs_f64() * 1e3;
        while let Some(datagram) = self.server.poll_datagram() {
            self.peers[datagram.connection.index()].down.push(datagram.connection, datagram.bytes);
        }
        let clients: Result<f64> = self.peers.par_iter_mut().map(|peer| peer.run(frame, now)).sum();
        Ok(Times { server, client: clients? / self.peers.len() as f64 })
    }
}

impl Peer {
    fn run(&mut self, frame: u32, now: repgraph::Time) -> Result<f64> {
        let start = Instant::now();
        self.down.drain(|_, datagram| {
            self.client.handle_datagram(datagram, now).ok();
            while std::hint::black_box(self.client.poll_event()).is_some() {}
        });
        let time = start.elapsed().as_secs_f64() * 1e3;
        if let Some(pawn) = self.pawn.filter(|&pawn| self.client.contains(pawn)) {
            self.client.call(pawn, Input::numbered(frame as u16))?;
        }
        while let Some(datagram) = self.client.poll_datagram(now) {
            self.up[(frame as usize + 1 + self.lag) % (MAX_LAG + 1)].push(self.connection, datagram);
        }
        Ok(time)
    }
}

pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Gives each of `N` sides a few frames in turn, so that the machine's moods fall on all alike. Returns their medians.
pub(crate) fn alternate<const N: usize>(mut frame: impl FnMut(usize) -> Result<Times>) -> Result<[Times; N]> {
    let mut samples = [const { Vec::new() }; N];
    for side in (0..N).cycle().take(ROUNDS * N) {
        let block = (0..BLOCK).map(|_| frame(side)).collect::<Result<Vec<_>>>()?;
        samples[side].extend_from_slice(&block[2..]);
    }
    Ok(samples.map(|times: Vec<Times>| Times {
        server: median(times.iter().map(|it| it.server).collect()),
        client: median(times.iter().map(|it| it.client).collect()),
    }))
}

/// The same, for the server's times alone.
pub(crate) fn alternate_servers<const N: usize>(frame: impl FnMut(usize) -> Result<Times>) -> Result<[f64; N]> {
    Ok(alternate(frame)?.map(|times| times.server))
}
