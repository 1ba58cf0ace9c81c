//! The links between the server and the seats, and the faults that strike them.

use std::time::Duration;

use repgraph::{ConnectionId, Drain, Server};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Context;
use super::bystanders::Bystanders;
use super::plan::{MAX_SEATS, one_in, pick};
use super::report::Checked;
use crate::{Link, LinkConfig};

/// A seat's links. They outlive its players, so that one's late datagrams reach the next.
pub(super) struct Line {
    pub up: Link,
    pub down: Link,
    pub is_stalled: bool,
    /// The last tick in which anything was amiss, and the last in which a datagram to the client was lost.
    pub troubled_at: u64,
    pub lost_at: u64,
    /// What the server sent in the last tick.
    pub sent: Traffic,
    /// The tick at which a partition or a stall ends.
    cut_until: Option<u64>,
    /// How many datagrams have met a fault.
    faults: u64,
}

#[derive(Default)]
pub(super) struct Traffic {
    pub bytes: usize,
    pub datagrams: usize,
    pub largest: usize,
}

impl Line {
    fn set_configs(&mut self, up: LinkConfig, down: LinkConfig, tick: u64) {
        self.up.set_config(up).and(self.down.set_config(down)).expect("the plan's links are valid");
        self.troubled_at = tick;
    }

    fn mend(&mut self) {
        (self.cut_until, self.is_stalled) = (None, false);
        self.up.set_partitioned(false);
        self.down.set_partitioned(false);
    }
}

pub(super) struct Network {
    lines: Vec<Line>,
    /// Empty, unless this seed takes the drains from the server.
    drains: Vec<Drain>,
    bystanders: Bystanders,
    /// Two threads interleave the seats' datagrams by chance, so each seat then has its own. Otherwise all share one.
    digests: [u64; MAX_SEATS],
}

impl Network {
    pub fn new(Context { plan, rng, .. }: &mut Context, server: &mut Server) -> Self {
        let line = |_| {
            let (config, troubled_at) = (plan.link(rng), server.config().first_tick.0);
            let [up, down] = [(); 2].map(|()| Link::new(config, rng.u64(..)).expect("the plan's links are valid"));
            let (is_stalled, lost_at, sent, cut_until, faults) = Default::default();
            Line { up, down, is_stalled, troubled_at, lost_at, sent, cut_until, faults }
        };
        let lines = (0..plan.seats).map(line).collect();
        let drains = if one_in(rng, 4) { server.take_drains() } else { Vec::new() };
        Self { lines, drains, bystanders: Bystanders::default(), digests: [0; MAX_SEATS] }
    }

    pub fn add_bystanders(&mut self, cx: &Context, server: &mut Server) -> Checked {
        self.bystanders.connect(cx, server)
    }

    pub fn line(&self, seat: usize) -> &Line {
        &self.lines[seat]
    }

    /// A seat's uplink and downlink, to send on and receive from.
    pub fn links(&mut self, seat: usize) -> (&mut Link, &mut Link) {
        let line = &mut self.lines[seat];
        (&mut line.up, &mut line.down)
    }

    pub fn digest(&self) -> u64 {
        self.digests.into_iter().fold(0, u64::wrapping_add)
    }

    pub fn begin_tick(&mut self) {
        self.lines.iter_mut().for_each(|line| line.sent = Traffic::default());
    }

    /// Puts the datagrams of the tick that a server has just made on their downlinks.
    pub fn carry(
        &mut self,
        cx: &Context,
        server: &mut Server,
        seat_of: impl Fn(ConnectionId) -> Option<usize>,
    ) -> Checked {
        let tick = cx.trace.tick;
        while let Some(datagram) =
            server.poll_datagram().or_else(|| self.drains.iter_mut().find_map(Drain::poll_datagram))
        {
            let Some(seat) = seat_of(datagram.connection) else {
                self.bystanders.receive(cx, datagram);
                continue;
            };
            let digest = &mut self.digests[if cx.plan.is_threaded { seat } else { 0 }];
            *digest = xxh3_64_with_seed(datagram.bytes, *digest);
            let Line { down, sent, lost_at, .. } = &mut self.lines[seat];
            let (len, lost) = (datagram.bytes.len(), down.counters().lost);
            *sent = Traffic { bytes: sent.bytes + len, datagrams: sent.datagrams + 1, largest: sent.largest.max(len) };
            down.send(datagram.bytes, cx.now);
            if down.counters().lost != lost {
                *lost_at = tick;
            }
        }
        self.bystanders.answer(cx, server)
    }

    /// Notes whether the tick brought a seat any fault, and mends a cut whose time is up.
    pub fn end_tick(&mut self, seat: usize, tick: u64) {
        let line = &mut self.lines[seat];
        let counters = [line.up.counters(), line.down.counters()];
        let faults = counters.iter().map(|met| met.lost + met.blocked + met.reordered).sum();
        if faults != line.faults || line.cut_until.is_some() {
            (line.faults, line.troubled_at) = (faults, tick);
        }
        if line.cut_until.is_some_and(|until| until <= tick) {
            line.mend();
        }
    }

    /// Counts something other than a fault as trouble, after which a seat needs as long to recover.
    pub fn disturb(&mut self, seat: usize, tick: u64) {
        self.lines[seat].troubled_at = tick;
    }

    /// For a while, cuts the uplink (`way` 0), the downlink (1) or both (2), or stalls the client (3).
    pub fn cut(&mut self, cx: &mut Context, seat: usize, way: u8, tick: u64) {
        let (line, millis) = (&mut self.lines[seat], pick(&mut cx.rng, &[100, 300, 300, 1_000, 1_000, 3_000, 12_000]));
        line.cut_until = Some(tick + cx.plan.ticks_in(Duration::from_millis(millis)));
        line.up.set_partitioned(matches!(way, 0 | 2));
        line.down.set_partitioned(matches!(way, 1 | 2));
        line.is_stalled = way == 3;
        let fault = ["cannot send", "cannot receive", "is cut off", "stalls"][usize::from(way)];
        cx.trace.note(Some(seat), None, || format!("{fault} for {millis} ms"));
    }

    pub fn change_links(&mut self, cx: &mut Context, seat: usize, tick: u64) {
        let down = cx.plan.link(&mut cx.rng);
        let up = if one_in(&mut cx.rng, 3) { cx.plan.link(&mut cx.rng) } else { down };
        cx.trace.note(Some(seat), None, || format!("has the downlink {down:?}"));
        self.lines[seat].set_configs(up, down, tick);
    }

    /// Mends every line, and gives it the next of `configs` both ways.
    pub fn renew(&mut self, tick: u64, mut configs: impl FnMut() -> LinkConfig) {
        for line in &mut self.lines {
            let config = configs();
            line.mend();
            line.set_configs(config, config, tick);
        }
    }
}
