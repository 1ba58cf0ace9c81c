//! The record of the datagrams in flight, loss detection, and the round trip.
//!
//! A client takes no datagram from a tick older than the newest it has seen. So a datagram is lost for certain once
//! one of a later batch is acked and it is not. No timer guesses: after the last data, probes ask.

use std::time::Duration;

use super::LinkStats;
use super::congestion::Congestion;
use super::queue::Queue;
use crate::ids::{Time, nanos};
use crate::prefetch::prefetch;
use crate::wire::packet::{Ack, WINDOW};

/// The first probe goes on the next tick at 30 Hz, so that a lost last update is repaired in one round trip.
const MIN_PROBE_NANOS: u64 = 25_000_000;

#[derive(Clone, Copy)]
pub(crate) enum Carried {
    Channels { block: u32, mask: u64 },
    Piece { stream: u8, start: u64, len: u16 },
}

/// A datagram's entry is followed by those of what it carried, in one queue, for one run of cache lines.
#[derive(Clone, Copy)]
enum Entry {
    Datagram { sequence: u64, tick: u64, time: Time, rest_of_batch: u32, bytes: u16 },
    Carried(Carried),
}

pub(crate) struct Sent {
    pub(crate) next: u64,
    entries: Queue<Entry>,
    /// How many of the entries are of something carried.
    carried: u32,
    last_batch_carried: bool,
    last_asked: Time,
    rtt_nanos: u64,
    bytes: u64,
    datagrams: u64,
    acked: u64,
    lost: u64,
    pub(super) congestion: Option<Box<Congestion>>,
}

impl Sent {
    pub(crate) fn has_lost_any(&self) -> bool {
        self.lost > 0
    }

    pub(crate) fn new(first: u64, now: Time) -> Self {
        Self {
            next: first,
            entries: Queue::default(),
            carried: 0,
            last_batch_carried: false,
            last_asked: now,
            rtt_nanos: 0,
            bytes: 0,
            datagrams: 0,
            acked: 0,
            lost: 0,
            congestion: None,
        }
    }

    /// Fetches the record, or if that is at hand, names the blocks that the next ack may speak of.
    #[inline]
    pub(crate) fn prefetch(&self, fetch_block: impl Fn(usize)) {
        if let Some(congestion) = &self.congestion {
            prefetch(&**congestion, usize::MAX);
        }
        if self.entries.is_inline() {
            self.channels().for_each(|(block, _)| fetch_block(block));
        } else {
            self.entries.prefetch();
        }
    }

    pub(crate) fn trim(&mut self) {
        self.entries.trim();
    }

    pub(crate) fn stats(&self) -> LinkStats {
        LinkStats {
            rtt: Duration::from_nanos(self.rtt_nanos),
            bytes_sent: self.bytes,
            datagrams_sent: self.datagrams,
            datagrams_acked: self.acked,
            datagrams_lost: self.lost,
        }
    }

    #[inline]
    fn oldest(&self) -> Option<(u64, Time)> {
        match self.entries.first() {
            Some(&Entry::Datagram { sequence, time, .. }) => Some((sequence, time)),
            _ => None,
        }
    }

    /// How far behind the next datagram the oldest one in flight is, up to the window.
    #[inline]
    pub(crate) fn span(&self) -> u64 {
        self.oldest().map_or(0, |(sequence, _)| (self.next - sequence).min(WINDOW))
    }

    /// Whether the other side has left a datagram unanswered for this long.
    #[inline]
    pub(crate) fn is_ignored(&self, now: Time, timeout: Duration) -> bool {
        self.oldest().is_some_and(|(_, time)| now.nanos_since(time) > nanos(timeout))
    }

    /// Whether nothing that was sent awaits its ack.
    pub(crate) fn is_settled(&self) -> bool {
        self.carried == 0
    }

    /// Whether it is time for a probe or a keep-alive.
    #[inline]
    pub(crate) fn should_ask(&self, now: Time, keep_alive: Duration) -> bool {
        let wait = match (self.carried, self.last_batch_carried) {
            (0, _) if self.span() < WINDOW / 2 => u64::MAX,
            (_, true) => MIN_PROBE_NANOS,
            (_, false) => MIN_PROBE_NANOS.max(self.rtt_nanos / 2),
        };
        now.nanos_since(self.last_asked) >= wait.min(nanos(keep_alive))
    }

    pub(crate) fn count(&mut self, bytes: usize) {
        self.bytes += bytes as u64;
        self.datagrams += 1;
    }

    /// Notes the size of the datagram that is being closed, by which congestion control measures the link.
    #[inline]
    pub(crate) fn weigh(&mut self, size: usize) {
        if self.congestion.is_some()
            && let Some(Entry::Datagram { sequence, bytes, .. }) =
                self.entries.iter_mut().rfind(|entry| matches!(entry, Entry::Datagram { .. }))
            && *sequence == self.next
        {
            *bytes = size as u16;
        }
    }

    /// Notes that the datagram being built asks for an ack. Past the window it is a probe, and needs no record.
    #[inline]
    pub(crate) fn record(&mut self, tick: u64, time: Time) {
        if self.span() < WINDOW {
            self.entries.push_back(Entry::Datagram { sequence: self.next, tick, time, rest_of_batch: 0, bytes: 0 });
        }
        self.last_asked = time;
        self.last_batch_carried = false;
    }

    #[inline]
    pub(crate) fn carry(&mut self, carried: Carried) {
        if let (Some(Entry::Carried(Carried::Channels { block, mask })), Carried::Channels { block: same, mask: more }) =
            (self.entries.last_mut(), carried)
            && *block == same
        {
            *mask |= more;
            return;
        }
        self.entries.push_back(Entry::Carried(carried));
        self.carried += 1;
        self.last_batch_carried = true;
    }

    /// The datagrams from `first` on went out together, and may arrive in any order.
    pub(crate) fn end_batch(&mut self, first: u64) {
        for entry in self.entries.iter_mut().rev() {
            match entry {
                Entry::Datagram { sequence, .. } if *sequence < first => break,
                Entry::Datagram { sequence, rest_of_batch, .. } => *rest_of_batch = (self.next - 1 - *sequence) as u32,
                Entry::Carried(_) => {}
            }
        }
    }

    #[inline]
    pub(crate) fn resolve(&mut self, ack: &Ack, heard: Time, mut settle: impl FnMut(Carried, u64, bool)) {
        while let Some(&Entry::Datagram { sequence, tick, time, rest_of_batch, bytes }) = self.entries.first() {
            let arrived = ack.contains(sequence);
            if !arrived && ack.largest <= sequence + u64::from(rest_of_batch) {
                break;
            }
            if let Some(congestion) = &mut self.congestion {
                congestion.on_fate(time, bytes, arrived);
                if sequence == ack.largest {
                    congestion.on_round_trip(time, bytes, heard);
                }
            }
            if sequence == ack.largest {
                let sample = heard.nanos_since(time).min(u64::MAX / 8);
                self.rtt_nanos = if self.rtt_nanos == 0 { sample } else { (self.rtt_nanos * 7 + sample) / 8 };
            }
            *if arrived { &mut self.acked } else { &mut self.lost } += 1;
            self.entries.pop_front();
            while let Some(&Entry::Carried(carried)) = self.entries.first() {
                self.entries.pop_front();
                self.carried -= 1;
                settle(carried, tick, arrived);
            }
        }
        self.entries.tidy();
    }

    /// The blocks and masks of the channels in flight.
    pub(crate) fn channels(&self) -> impl Iterator<Item = (usize, u64)> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Carried(Carried::Channels { block, mask }) => Some((*block as usize, *mask)),
            _ => None,
        })
    }

    /// The channels are gone, so no ack may touch their successors.
    pub(crate) fn forget_channels(&mut self) {
        self.entries.retain(|entry| !matches!(entry, Entry::Carried(Carried::Channels { .. })));
        self.carried = self.entries.iter().filter(|entry| matches!(entry, Entry::Carried(_))).count() as u32;
    }
}
