//! Serves a connection while measuring it.

use std::time::Duration;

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
    pub(super) sample: Option<Sample>,
    /// Lent to the workspace while a connection is served.
    pub(super) timer: Option<Box<Timer>>,
    pub(super) ledger: Ledger,
    /// The connections that are measured in every tick, each on its own.
    pub(super) apart: Vec<(ConnectionId, Ledger)>,
    /// What reading the datagrams back has taken.
    pub(super) reading_time: Duration,
    clock: Clock,
    /// The datagrams of the connection at hand, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Probe {
    pub(super) fn new(clock: Clock) -> Self {
        let (sample, ledger, apart, reading_time, bytes, ends) = Default::default();
        let timer = Some(Box::new(Timer::new(clock.clone())));
        Self { sample, timer, ledger, apart, reading_time, clock, bytes, ends }
    }

    /// How many connections this one stands for in this tick.
    fn weight_of(&self, connection: ConnectionId) -> u32 {
        let sample = self.sample.filter(|sample| connection.index % sample.period == sample.remainder);
        sample.map_or(0, |sample| sample.period)
    }

    #[cold]
    pub(in crate::server) fn picks(&self, connection: ConnectionId) -> bool {
        self.weight_of(connection) > 0 || self.apart.iter().any(|(it, _)| *it == connection)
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
        let (id, weight) = (connection.id(), self.weight_of(connection.id()));
        let before = StreamMarks::of(connection, frame.schema());
        self.bytes.clear();
        self.ends.clear();
        if let Some(timer) = &mut self.timer {
            timer.weight = weight;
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
        let (began, of_all) = ((self.clock)(), (weight > 0).then_some((&mut self.ledger, weight.into())));
        let its_own = self.apart.iter_mut().find(|(it, _)| *it == id).map(|(_, ledger)| (ledger, 1));
        for (ledger, weight) in of_all.into_iter().chain(its_own) {
            match frame.view.edition {
                Some(_) => ledger.record_earlier(self.bytes.len(), weight),
                None => ledger.record(connection, frame.world, &before, datagrams.clone(), weight),
            }
        }
        self.reading_time = self.reading_time.saturating_add((self.clock)().saturating_sub(began));
        outcome
    }
}
