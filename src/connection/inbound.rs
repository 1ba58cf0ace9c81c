//! What a connection keeps to bound what its client sends.

use crate::ids::Time;
use crate::link::stream::Incoming;

/// A client may save up this many seconds of calls, so that those held up by a stall can all arrive at once.
const BURST_SECONDS: f64 = 4.0;

pub(crate) struct Inbound {
    pub(crate) streams: Incoming,
    /// About how much memory its calls take that the game has not polled.
    pub(crate) queued_bytes: usize,
    /// Calls that were dropped: on an actor that it does not own, or unreliable and over the rate.
    pub(crate) calls_dropped: u64,
    pub(crate) calls_received: u64,
    /// Calls made, less those that time has paid for. The unreliable and the reliable are counted apart, so that a
    /// surplus which would merely be dropped cannot end the connection.
    debts: [f64; 2],
    paid: Time,
}

impl Inbound {
    pub(crate) fn new(first: u64, now: Time) -> Self {
        Self {
            streams: Incoming::new(first),
            queued_bytes: 0,
            calls_dropped: 0,
            calls_received: 0,
            debts: [0.0; 2],
            paid: now,
        }
    }

    /// Whether one more call is within the rate.
    pub(crate) fn admit_call(&mut self, reliable: bool, per_second: u32, now: Time) -> bool {
        let earned = now.since(self.paid).as_secs_f64() * f64::from(per_second);
        (self.debts, self.paid) = (self.debts.map(|debt| (debt - earned).max(0.0)), self.paid.max(now));
        let debt = &mut self.debts[usize::from(reliable)];
        let within = *debt + 1.0 <= BURST_SECONDS * f64::from(per_second);
        *debt += f64::from(u8::from(within));
        within
    }
}
