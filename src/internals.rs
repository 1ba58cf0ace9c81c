//! Parts of the engine that its own benchmarks, fuzzers and hostile-peer tests reach. No promise covers them.

use std::ops::Range;

use crate::bits::{BitSink, BitWriter, low_bits};
use crate::ids::Row;
use crate::link::stream::{ReceiveStream, STREAM_WINDOW, SendStream};
use crate::replication::channels::LANES;
use crate::replication::scheduler::weights::{PriorityWeights, weigh};
use crate::schema::mapping::Mapping;
use crate::spatial::kernel::{Columns, Entry, Hits, Probe, cull};
use crate::wire::bunch::{self, Kind, OFFSET_BITS};
use crate::wire::handshake::{is_handshake, seal};
use crate::wire::packet::{Ack, Direction, Header};
use crate::{
    Actor, Client, ConnectionId, DatagramError, DynActor, Error, Map, Schema, Server, SimdLevel, Viewer, World,
};

/// Panics unless every invariant of the server's parts holds. Call it right after a tick.
pub fn validate(server: &Server) {
    server.validate();
}

/// A living actor's values as clients are sent them, without the writes that await a flush.
pub fn replicated(world: &World, actor: Actor) -> DynActor {
    DynActor::of(world.state(actor.row))
}

/// What a connection that is behind a gateway is called there.
pub fn alias(authority: &Server, connection: ConnectionId) -> Option<ConnectionId> {
    authority.alias(connection)
}

/// A map of the schema `from`, as a build with the schema `to` would have made it.
pub fn convert_map(map: &Map, from: &Schema, to: &Schema) -> Result<Map, Error> {
    map.convert(&Mapping::new(from, to))
}

/// Gives a datagram of this client's connection a right check again after it was tampered with, as a hostile peer
/// could. A test uses it to reach what lies behind the check.
pub fn reseal(client: &Client, to_server: bool, datagram: &mut [u8]) {
    let (key, tick, sent, received) = client.counters();
    match (is_handshake(datagram), to_server) {
        (true, _) if datagram.len() >= 5 => seal(datagram),
        (true, _) => {}
        (false, true) => Header::reseal(datagram, Direction::ToServer, key, (sent, tick)),
        (false, false) => Header::reseal(datagram, Direction::ToClient, key, (received, tick)),
    }
}

/// A datagram of a client's connection, built bunch by bunch as a hostile peer could.
pub struct Forgery {
    out: BitWriter,
    header: Header,
    direction: Direction,
    key: u64,
}

impl Forgery {
    /// As from this client. It skips `ahead` sequence numbers past the client's next.
    pub fn to_server(client: &Client, ahead: u64) -> Self {
        let (key, tick, sent, _) = client.counters();
        Self::begin(Direction::ToServer, key, sent + ahead, tick)
    }

    /// As the next from this client's server, `ticks` after the newest that the client has heard of.
    pub fn to_client(client: &Client, ticks: u64) -> Self {
        let (key, tick, _, received) = client.counters();
        Self::begin(Direction::ToClient, key, received + 1, tick + ticks)
    }

    fn begin(direction: Direction, key: u64, sequence: u64, tick: u64) -> Self {
        let (header, mut out) = (Header { sequence, tick, wants_ack: true, ..Header::default() }, BitWriter::default());
        header.begin(direction, &mut out);
        Self { out, header, direction, key }
    }

    /// Adds an ack of one sequence number.
    pub fn ack(mut self, sequence: u64) -> Self {
        let mut ack = Ack::default();
        ack.insert(sequence);
        bunch::write_kind(Kind::Ack, &mut self.out);
        ack.encode(sequence, &mut self.out);
        self
    }

    /// Adds bytes of a reliable stream.
    pub fn piece(mut self, stream: u8, offset: u64, bytes: &[u8]) -> Self {
        bunch::write_kind(Kind::Piece, &mut self.out);
        self.out.write(u64::from(stream % 16) | (offset & low_bits(OFFSET_BITS)) << 4, 4 + OFFSET_BITS);
        bunch::write_length(bytes.len(), &mut self.out);
        self.raw(bytes)
    }

    /// Adds an unreliable call.
    pub fn unreliable(mut self, message: &[u8]) -> Self {
        bunch::write_unreliable(message, message.len(), &mut self.out);
        self
    }

    /// Begins a bunch of inputs. Its fields are the caller's to add.
    pub fn inputs(mut self) -> Self {
        bunch::write_kind(Kind::Inputs, &mut self.out);
        self
    }

    /// Adds an extension, whose type is the first of these bits.
    pub fn extension(mut self, bytes: &[u8]) -> Self {
        bunch::write_extension(bytes, &mut self.out);
        self
    }

    /// Adds the low `count` bits of a value, up to 32.
    pub fn bits(mut self, value: u64, count: u32) -> Self {
        self.out.write(value & low_bits(count), count);
        self
    }

    /// Adds a value in the exponential Golomb code.
    pub fn golomb(mut self, value: u64, order: u32) -> Self {
        self.out.write_golomb(value, order);
        self
    }

    /// Adds any bits.
    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.out.write_bytes(bytes);
        self
    }

    /// The datagram, with a right check.
    pub fn seal(mut self) -> Vec<u8> {
        self.header.seal(self.direction, self.key, self.out.bytes_mut());
        self.out.bytes().to_vec()
    }
}

/// Both ends of a reliable stream, with no link between them.
pub struct StreamEnds {
    sender: SendStream,
    receiver: ReceiveStream,
}

impl StreamEnds {
    /// How far past the bytes in order a piece may reach.
    pub const WINDOW: u64 = STREAM_WINDOW;

    /// A stream that starts at this offset.
    pub fn new(first: u64) -> Self {
        Self { sender: SendStream::new(first), receiver: ReceiveStream::new(first) }
    }

    /// Queues a message at the sender.
    pub fn push(&mut self, message: &[u8]) {
        self.sender.push(message);
    }

    /// The sender's next piece, with its offset.
    pub fn cut(&mut self, max_len: usize) -> Option<(u64, Vec<u8>)> {
        let range = self.sender.next()?;
        Some((
            range.start,
            self.sender.take(max_len.min((range.end - range.start) as usize)).flatten().copied().collect(),
        ))
    }

    /// Tells the sender the fate of a piece.
    pub fn resolve(&mut self, offset: u64, len: usize, arrived: bool) {
        self.sender.resolve(offset..offset + len as u64, arrived);
    }

    /// Gives the receiver a piece.
    pub fn insert(&mut self, offset: u64, piece: &[u8]) -> Result<(), DatagramError> {
        self.receiver.insert(offset & low_bits(OFFSET_BITS), piece, STREAM_WINDOW)
    }

    /// The receiver's next whole message.
    pub fn pop(&mut self, limit: usize) -> Result<Option<Vec<u8>>, DatagramError> {
        self.receiver.pop(limit).map_err(|_| DatagramError::Malformed("a message is too long"))
    }
}

/// The cull kernel over one slice of actors.
pub struct CullKernel {
    columns: Columns,
    span: Range<usize>,
    hits: Hits,
}

impl CullKernel {
    /// Takes each actor's position and cull distance.
    pub fn new(actors: &[([f32; 3], f32)]) -> Self {
        let mut columns = Columns::default();
        columns.resize(actors.len());
        for (at, &(position, cull_distance)) in actors.iter().enumerate() {
            columns.set(at, Entry { position, cull_distance, row: Row::new(at as u32) });
        }
        Self { columns, span: 0..actors.len(), hits: Hits::default() }
    }

    /// The actors in range of the eye.
    pub fn run(&mut self, level: SimdLevel, eye: [f32; 3]) -> &[u32] {
        self.hits.clear();
        cull(level, &self.columns, std::slice::from_ref(&self.span), Probe::scaled(eye, 1.0), &mut self.hits);
        Row::numbers(self.hits.rows())
    }
}

/// The scoring kernel: the default weights of a block of positions, which are given by axis.
pub fn weights(level: SimdLevel, viewer: &Viewer, positions: &[[f32; LANES]; 3]) -> [f32; LANES] {
    let mut best = [0.0; LANES];
    let weights = PriorityWeights::default();
    fearless_simd::dispatch!(level.level(), simd => weigh((level, simd), &weights, viewer, positions, LANES, &mut best));
    best
}
