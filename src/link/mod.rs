//! One end of a connection, the same on both sides: what was sent, what arrived, and what may be sent now.

pub(crate) mod budget;
mod congestion;
mod meter;
pub(crate) mod packer;
mod queue;
mod ranges;
pub(crate) mod received;
pub(crate) mod send_buffer;
pub(crate) mod sent;
mod steady_loss;
pub(crate) mod stream;
pub(crate) mod streams;
mod unreliable;

use std::time::Duration;

use self::budget::Budget;
use self::congestion::Congestion;
use self::sent::{Carried, Sent};
use self::streams::Outgoing;
use crate::error::{Error, Result};
use crate::ids::Time;
use crate::wire::DATAGRAM_SIZES;
use crate::wire::packet::{Ack, Direction};

/// How long a side that disconnects goes on sending its reliable calls, and how long it then repeats its close.
pub(crate) const CLOSE_PATIENCE: Duration = Duration::from_secs(2);

/// Counts of one end's traffic.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LinkStats {
    /// The smoothed round trip, which includes the other side's wait for its next send. Zero until the first ack.
    pub rtt: Duration,
    /// Bytes sent, headers included.
    pub bytes_sent: u64,
    /// Datagrams sent.
    pub datagrams_sent: u64,
    /// Datagrams that asked for an ack and got it.
    pub datagrams_acked: u64,
    /// Datagrams that asked for an ack and were lost.
    pub datagrams_lost: u64,
}

impl LinkStats {
    /// The share of datagrams that were lost, since the connection began.
    pub fn loss(&self) -> f64 {
        self.datagrams_lost as f64 / (self.datagrams_lost + self.datagrams_acked).max(1) as f64
    }
}

/// The sending half.
pub(crate) struct Link {
    pub(crate) direction: Direction,
    pub(crate) key: u64,
    pub(crate) datagram_size: usize,
    pub(crate) budget: Budget,
    pub(crate) sent: Sent,
    /// Most connections of a busy server never send a call, so this is kept out of their cache lines.
    pub(crate) outgoing: Box<Outgoing>,
    /// Whether `outgoing` has anything to send or to hear back about.
    pub(crate) outgoing_active: bool,
    /// Datagrams go in only this many ticks a second.
    pub(crate) send_hertz: Option<f32>,
}

impl Link {
    /// Sequence numbers and stream offsets start at `first`.
    pub(crate) fn new(direction: Direction, first: u64, datagram_size: usize, rate: Option<u32>, now: Time) -> Self {
        Self {
            direction,
            key: 0,
            datagram_size,
            budget: Budget::new(rate, datagram_size, now),
            sent: Sent::new(first, now),
            outgoing: Box::new(Outgoing::new(first)),
            outgoing_active: false,
            send_hertz: None,
        }
    }

    /// The calls and messages that wait, for adding to.
    #[inline]
    pub(crate) fn queue(&mut self) -> &mut Outgoing {
        self.outgoing_active = true;
        &mut self.outgoing
    }

    /// For a connection that has ended, and takes no more acks.
    pub(crate) fn drop_outgoing(&mut self) {
        *self.outgoing = Outgoing::new(0);
        self.outgoing_active = false;
    }

    /// Settles the fate of the datagrams that an ack speaks of, oldest first. `channels` gets each block of channels
    /// that they carried, with its mask, its tick, and whether it arrived.
    #[inline]
    pub(crate) fn apply_ack(&mut self, ack: &Ack, heard: Time, mut channels: impl FnMut(usize, u64, u64, bool)) {
        let outgoing = &mut self.outgoing;
        self.sent.resolve(ack, heard, |carried, tick, arrived| match carried {
            Carried::Channels { block, mask } => channels(block as usize, mask, tick, arrived),
            Carried::Piece { stream, start, len } => {
                // Or the compiler hoists its loads out of the loop, which costs every connection a cache miss.
                std::hint::black_box(&mut *outgoing).resolve(stream.into(), start..start + u64::from(len), arrived)
            }
        });
        if let Some(congestion) = &self.sent.congestion {
            self.budget.rate = Some(congestion.rate());
        }
    }

    /// Sets the game's budget. If it `adapts`, the rate stays under what the link was found to carry.
    pub(crate) fn set_budget(&mut self, budget: Option<u32>, adapts: bool) {
        self.sent.congestion = budget.filter(|_| adapts).map(|budget| {
            let mut congestion = self.sent.congestion.take().unwrap_or_else(|| Box::new(Congestion::new(budget)));
            congestion.budget = budget;
            congestion
        });
        self.budget.rate = self.sent.congestion.as_ref().map(|congestion| congestion.rate()).or(budget);
    }

    /// What was sent so far has not all left the server.
    #[cold]
    pub(crate) fn note_held_up(&mut self, now: Time) {
        self.sent.congestion.iter_mut().for_each(|congestion| congestion.held_until = now);
    }

    /// The most bits that one bunch may take, frame and all.
    #[inline]
    pub(crate) fn bunch_room(&self) -> usize {
        self.datagram_size * 8 - packer::overhead_bits(self.direction)
    }
}

pub(crate) fn check_datagram_size(size: usize) -> Result<()> {
    if DATAGRAM_SIZES.contains(&size) {
        return Ok(());
    }
    Err(Error::invalid(format!("datagram_size is {size}; it must be in {DATAGRAM_SIZES:?}")))
}

pub(crate) fn check_timers(keep_alive: Duration, timeout: Duration) -> Result<()> {
    if Duration::ZERO < keep_alive && keep_alive < timeout {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "keep_alive is {keep_alive:?}; it must be above zero, and under the timeout of {timeout:?}"
    )))
}
