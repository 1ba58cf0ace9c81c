//! The receiving end of a connection.

use crate::ids::Time;
use crate::link::received::Received;
use crate::wire::packet::Ack;

/// All that taking in an ack reads and writes. Datagrams come in no useful order, so these lie in a small table of
/// their own, and leave the connection untouched.
pub(crate) struct Port {
    pub(crate) generation: u32,
    /// How many of its datagrams have left the outbound queue. It wraps.
    pub(crate) drained: u32,
    /// The link's session, from the join until the connection ends.
    pub(crate) session: Option<u64>,
    /// The first sequence number that was not sent.
    pub(crate) unsent: u64,
    pub(crate) received: Received,
    /// The newest ack since the last tick, and when it came.
    pub(crate) ack: Option<(Ack, Time)>,
}

impl Port {
    pub(crate) fn new(generation: u32, first: u64, now: Time) -> Self {
        Self { generation, drained: 0, session: None, unsent: first, received: Received::new(first, now), ack: None }
    }
}
