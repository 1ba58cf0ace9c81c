//! The receiving half: which datagrams arrived, and whether an ack is owed.

use crate::bits::{BitReader, Decoded};
use crate::error::DatagramError;
use crate::ids::Time;
use crate::wire::handshake::TICKS;
use crate::wire::packet::{Ack, Direction, Header, WINDOW};

/// No sender gets this far ahead without an ack, so it narrows what a stray datagram could pass for.
const MAX_SEQUENCE_JUMP: u64 = 8192;

pub(crate) struct Received {
    pub(crate) ack: Ack,
    /// The other side knows the fate of everything before this.
    pub(crate) floor: u64,
    pub(crate) ack_owed: bool,
    pub(crate) heard: Time,
}

impl Received {
    pub(crate) fn new(first: u64, now: Time) -> Self {
        Self { ack: Ack::before(first), floor: first, ack_owed: false, heard: now }
    }

    /// Checks a datagram's header. A duplicate gives `None`, and so does one too old to tell from a duplicate.
    #[inline]
    pub(crate) fn open<'a>(
        &self,
        datagram: &'a [u8],
        direction: Direction,
        key: u64,
        tick: u64,
    ) -> Decoded<Option<(Header, BitReader<'a>)>> {
        let (header, input) = Header::open(datagram, direction, key, (self.ack.largest, tick))?;
        // Until something arrives, `largest` lies before the first number, and no ack could be written from there.
        let is_before_first = header.sequence <= self.ack.largest && !self.ack.contains(self.ack.largest);
        if is_before_first || header.sequence > self.ack.largest + MAX_SEQUENCE_JUMP || header.tick > *TICKS.end() {
            return Err(DatagramError::Foreign);
        }
        let is_new = header.sequence + WINDOW > self.ack.largest && !self.ack.contains(header.sequence);
        Ok(is_new.then_some((header, input)))
    }

    /// Everything in the datagram was stored, so it may be acked.
    #[inline]
    pub(crate) fn accept(&mut self, header: &Header, now: Time) {
        self.ack.insert(header.sequence);
        self.floor = self.floor.max(header.sequence.saturating_sub(header.span));
        self.ack_owed |= header.wants_ack;
        self.heard = self.heard.max(now);
    }
}
