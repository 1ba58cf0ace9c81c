//! The receiving end of a connection.

use crate::bits::{BitReader, Decoded};
use crate::ids::Time;
use crate::link::received::Received;
use crate::wire::bunch::{Bunch, BunchReader};
use crate::wire::packet::{Ack, Direction, Header};

/// All that taking in an ack reads and writes. Datagrams come in no useful order, so these lie in a small table of
/// their own, and leave the session untouched.
pub(crate) struct AckInbox {
    generation: u32,
    /// How many of the connection's datagrams have left the outbound queue. Wraps.
    drained: u32,
    /// The key of the datagrams' checks, from the join until the connection ends.
    key: Option<u64>,
    /// The first sequence number that was not sent.
    unsent: u64,
    received: Received,
    /// The newest ack since the last tick, and when it came.
    ack: Option<(Ack, Time)>,
}

impl AckInbox {
    pub(crate) fn new(generation: u32, first: u64, now: Time) -> Self {
        Self { generation, drained: 0, key: None, unsent: first, received: Received::new(first, now), ack: None }
    }

    /// That of the connection which has its index, or will next.
    #[inline]
    pub(crate) fn generation(&self) -> u32 {
        self.generation
    }

    #[inline]
    pub(crate) fn key(&self) -> Option<u64> {
        self.key
    }

    pub(crate) fn start(&mut self, key: u64, now: Time) {
        self.key = Some(key);
        self.note_heard(now);
    }

    pub(crate) fn stop(&mut self) {
        self.key = None;
    }

    /// Its connection is gone, so handles to that must stop working.
    pub(crate) fn release(&mut self) {
        self.stop();
        self.generation = self.generation.wrapping_add(1);
    }

    pub(crate) fn note_heard(&mut self, now: Time) {
        self.received.heard = now;
    }

    #[inline]
    pub(crate) fn note_drained(&mut self) {
        self.drained = self.drained.wrapping_add(1);
    }

    /// Checks a datagram's header. A duplicate gives `None`.
    #[inline]
    pub(crate) fn open<'a>(&self, datagram: &'a [u8], key: u64, tick: u64) -> Decoded<Option<(Header, BitReader<'a>)>> {
        self.received.open(datagram, Direction::ToServer, key, tick)
    }

    /// Keeps a datagram's ack for the next tick to apply, and returns the first bunch after it. Most have none.
    #[inline]
    pub(crate) fn read_ack(&mut self, header: &Header, bunches: &mut BunchReader, now: Time) -> Decoded<Option<Bunch>> {
        let first = bunches.next()?;
        if !matches!(first, Some(Bunch::Ack)) {
            return Ok(first);
        }
        let ack = Ack::decode(&mut bunches.input, self.unsent)?;
        let is_newest = header.sequence > self.received.ack.largest;
        if is_newest || self.ack.is_none_or(|(newest, _)| newest.largest < ack.largest) {
            self.ack = Some((ack, now));
        }
        bunches.next()
    }

    /// Everything in the datagram was stored, so it may be acked.
    #[inline]
    pub(crate) fn accept(&mut self, header: &Header, now: Time) {
        self.received.accept(header, now);
    }

    #[inline]
    pub(super) fn take_ack(&mut self) -> Option<(Ack, Time)> {
        self.ack.take()
    }

    #[inline]
    pub(super) fn received(&mut self) -> &mut Received {
        &mut self.received
    }

    #[inline]
    pub(super) fn drained(&self) -> u32 {
        self.drained
    }

    #[inline]
    pub(super) fn note_unsent(&mut self, sequence: u64) {
        self.unsent = sequence;
    }
}
