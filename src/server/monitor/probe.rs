//! Serves a connection while measuring it.

use super::ledger::{Ledger, StreamMarks};
use crate::graph::timer::{Clock, Timer};
use crate::ids::ConnectionId;
use crate::replication::Frame;
use crate::session::ack_inbox::AckInbox;
use crate::session::{Outcome, Session, Workspace};
use crate::wire::handshake::mix;

/// The connections that one tick measures: each is in one of every `period` ticks.
#[derive(Clone, Copy)]
pub(in crate::server) struct Sample {
    period: u32,
    remainder: u32,
}

impl Sample {
    /// Each round starts somewhere else, so that no connection is always met at one point of something periodic.
    pub(super) fn new(period: u32, tick: u64) -> Self {
        let ticks = u64::from(period);
        Self { period, remainder: ((mix(tick / ticks, 0) % ticks + tick % ticks) % ticks) as u32 }
    }
}

/// One worker's part of a profile.
pub(in crate::server) struct Probe {
    pub(super) sample: Sample,
    /// Lent to the workspace while a connection is served.
    pub(super) timer: Option<Box<Timer>>,
    pub(super) ledger: Ledger,
    /// The datagrams of the connection at hand, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Probe {
    pub(super) fn new(clock: Clock) -> Self {
        let (ledger, bytes, ends) = Default::default();
        Self { sample: Sample::new(1, 0), timer: Some(Box::new(Timer::new(clock))), ledger, bytes, ends }
    }

    #[cold]
    pub(in crate::server) fn picks(&self, connection: ConnectionId) -> bool {
        connection.index % self.sample.period == self.sample.remainder
    }

    /// As [`Session::serve`]. Its datagrams are read afterwards, so the packer needs no hooks, and is timed alone.
    #[cold]
    #[inline(never)]
    pub(in crate::server) fn serve(
        &mut self,
        connection: &mut Session,
        inbox: &mut AckInbox,
        frame: &Frame,
        workspace: &mut Workspace,
        max_datagrams: usize,
        emit: &mut dyn FnMut(&[u8]),
    ) -> Option<Outcome> {
        let world = frame.world;
        let before = StreamMarks::of(connection, frame.schema());
        self.bytes.clear();
        self.ends.clear();
        if let Some(timer) = &mut self.timer {
            timer.weight = self.sample.period;
            timer.enter("connection");
            timer.enter("acks");
        }
        std::mem::swap(&mut self.timer, &mut workspace.scratch.offers.timer);
        let outcome = connection.serve::<true>(inbox, frame, workspace, max_datagrams, &mut |datagram| {
            self.bytes.extend_from_slice(datagram);
            self.ends.push(self.bytes.len());
            emit(datagram);
        });
        std::mem::swap(&mut self.timer, &mut workspace.scratch.offers.timer);
        if let Some(timer) = &mut self.timer {
            timer.leave();
            timer.leave();
        }
        let datagrams = self.ends.iter().scan(0, |start, &end| Some(&self.bytes[std::mem::replace(start, end)..end]));
        match frame.view.edition {
            Some(_) => self.ledger.record_earlier(self.bytes.len(), self.sample.period.into()),
            None => self.ledger.record(connection, world, &before, datagrams, self.sample.period.into()),
        }
        outcome
    }
}
