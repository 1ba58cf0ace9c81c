//! Parts of the engine that its own benchmarks, fuzzers and hostile-peer tests reach. No promise covers them.

use std::ops::Range;

use crate::connection::channels::LANES;
use crate::connection::priority::{PriorityWeights, weigh};
use crate::spatial::kernel::{Columns, Entry, Hits, Probe, cull};
use crate::wire::handshake::{is_handshake, seal};
use crate::wire::packet::{Direction, Header};
use crate::{Client, SimdLevel, Viewer};

/// Gives a datagram of this client's connection a right check again after it was tampered with, as a hostile peer
/// could. A test uses it to reach what lies behind the check.
pub fn reseal(client: &Client, to_server: bool, datagram: &mut [u8]) {
    let (session, tick, sent, received) = client.counters();
    match (is_handshake(datagram), to_server) {
        (true, _) if datagram.len() >= 5 => seal(datagram),
        (true, _) => {}
        (false, true) => Header::reseal(datagram, Direction::ToServer, session, (sent, tick)),
        (false, false) => Header::reseal(datagram, Direction::ToClient, session, (received, tick)),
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
            columns.set(at, Entry { position, cull_distance, row: at as u32 });
        }
        Self { columns, span: 0..actors.len(), hits: Hits::default() }
    }

    /// The actors in range of the eye.
    pub fn run(&mut self, level: SimdLevel, eye: [f32; 3]) -> &[u32] {
        self.hits.clear();
        cull(level, &self.columns, std::slice::from_ref(&self.span), Probe::exact(eye), &mut self.hits);
        self.hits.rows()
    }
}

/// The scoring kernel: the default weights of a block of positions, which are given by axis.
pub fn weights(level: SimdLevel, viewer: &Viewer, positions: &[[f32; LANES]; 3]) -> [f32; LANES] {
    let mut best = [0.0; LANES];
    weigh(level, &PriorityWeights::default(), viewer, positions, LANES, &mut best);
    best
}
