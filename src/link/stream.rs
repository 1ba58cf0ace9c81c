//! A reliable, ordered stream of messages, each behind its length.
//!
//! A stream is sent as pieces of bytes cut to fit, so a large message is split, and small ones share a piece.

use std::collections::VecDeque;
use std::ops::Range;

use super::ranges::Ranges;
use super::send_buffer::{Framed, SendBuffer};
use crate::bits::Decoded;
use crate::error::DatagramError;
use crate::wire::bunch::OFFSET_BITS;
use crate::wire::expand;

/// How far past its first unacked byte a sender may go, and so what a receiver may have to hold out of order.
pub(crate) const STREAM_WINDOW: u64 = 256 << 10;
/// Far more gaps than an honest sender can leave.
const MAX_ISLANDS: usize = 4096;
/// A buffer larger than this is given back when it empties.
const KEPT_CAPACITY: usize = 4096;

fn release_if_empty(bytes: &mut VecDeque<u8>) {
    if bytes.is_empty() && bytes.capacity() > KEPT_CAPACITY {
        *bytes = VecDeque::new();
    }
}

pub(crate) struct SendStream {
    bytes: SendBuffer,
    acked: Ranges,
    unsent: u64,
    lost: VecDeque<Range<u64>>,
}

impl SendStream {
    pub(crate) fn new(first: u64) -> Self {
        Self { bytes: SendBuffer::new(first), acked: Ranges::new(first), unsent: first, lost: VecDeque::new() }
    }

    /// Returns the offset of the message's end.
    pub(crate) fn push(&mut self, message: &[u8]) -> u64 {
        self.bytes.push(message);
        self.bytes.end()
    }

    #[inline]
    pub(crate) fn push_shared(&mut self, message: &Framed) -> u64 {
        self.bytes.push_shared(message);
        self.bytes.end()
    }

    /// Bytes that are not yet acked.
    #[inline]
    pub(crate) fn backlog(&self) -> usize {
        (self.bytes.end() - self.acked.prefix) as usize
    }

    /// The other side has run every message that ends at or before this offset.
    pub(crate) fn delivered(&self) -> u64 {
        self.acked.prefix
    }

    /// The offset of the first byte that was never sent.
    pub(crate) fn unsent(&self) -> u64 {
        self.unsent
    }

    /// The messages from one that starts at an unacked offset, each with its size in the stream.
    pub(crate) fn messages_from(&self, offset: u64) -> impl Iterator<Item = (usize, Vec<u8>)> {
        let mut bytes = self.bytes.slices(offset..self.bytes.end()).flatten().copied();
        std::iter::from_fn(move || {
            let len_bytes = 1 + bytes.clone().position(|byte| byte < 0x80)?;
            let digits = bytes.by_ref().take(len_bytes).enumerate();
            let len = digits.fold(0, |len, (place, byte)| len | usize::from(byte & 0x7f) << (7 * place));
            Some((len_bytes + len, bytes.by_ref().take(len).collect()))
        })
    }

    fn fresh(&self) -> Range<u64> {
        self.unsent..self.acked.prefix + STREAM_WINDOW.min(self.backlog() as u64)
    }

    /// The bytes to send next. Repairs go first.
    pub(crate) fn next(&self) -> Option<Range<u64>> {
        self.lost.front().cloned().or_else(|| Some(self.fresh())).filter(|range| !range.is_empty())
    }

    /// The ranges that could be sent now.
    pub(crate) fn ready(&self) -> impl Iterator<Item = Range<u64>> {
        self.lost.iter().cloned().chain([self.fresh()]).filter(|range| !range.is_empty())
    }

    /// Takes the first `len` bytes of [`next`](Self::next).
    pub(crate) fn take(&mut self, len: usize) -> impl Iterator<Item = &[u8]> {
        let from = self.lost.front_mut().map_or(&mut self.unsent, |range| &mut range.start);
        let start = *from;
        *from += len as u64;
        if self.lost.front().is_some_and(Range::is_empty) {
            self.lost.pop_front();
        }
        self.bytes.slices(start..start + len as u64)
    }

    pub(crate) fn resolve(&mut self, range: Range<u64>, arrived: bool) {
        if !arrived {
            match self.lost.back_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => self.lost.push_back(range),
            }
            return;
        }
        self.acked.insert(range);
        self.bytes.release(self.acked.prefix);
    }
}

pub(crate) struct ReceiveStream {
    /// From `start` on, with zeros in the gaps.
    bytes: VecDeque<u8>,
    start: u64,
    arrived: Ranges,
}

/// A message's length is over the limit.
pub(crate) struct TooLong;

impl ReceiveStream {
    pub(crate) fn new(first: u64) -> Self {
        Self { bytes: VecDeque::new(), start: first, arrived: Ranges::new(first) }
    }

    /// Stores a piece. `window` is how far past the bytes in order it may reach.
    pub(crate) fn insert(&mut self, short_offset: u64, piece: &[u8], window: u64) -> Decoded<()> {
        let prefix = self.arrived.prefix;
        let offset = expand(short_offset, OFFSET_BITS, prefix);
        let end = offset.saturating_add(piece.len() as u64);
        if end > prefix + window || self.arrived.islands() >= MAX_ISLANDS && offset > prefix {
            return Err(DatagramError::Malformed("a stream runs too far ahead"));
        }
        if end > prefix && !piece.is_empty() {
            let from = offset.max(prefix);
            self.bytes.resize(self.bytes.len().max((end - self.start) as usize), 0);
            let places = self.bytes.range_mut((from - self.start) as usize..);
            places.zip(&piece[(from - offset) as usize..]).for_each(|(place, byte)| *place = *byte);
            self.arrived.insert(from..end);
        }
        Ok(())
    }

    /// The next whole message. A length over `limit` is refused as soon as it is known, before its bytes pile up.
    pub(crate) fn pop(&mut self, limit: usize) -> Result<Option<Vec<u8>>, TooLong> {
        let in_order = (self.arrived.prefix - self.start) as usize;
        let mut len = 0;
        for (place, &byte) in self.bytes.range(..in_order).enumerate() {
            len |= usize::from(byte & 0x7f) << (7 * place);
            if len > limit || place == 3 && byte >= 0x80 {
                return Err(TooLong);
            } else if byte >= 0x80 {
                continue;
            } else if in_order < place + 1 + len {
                break;
            }
            let message = self.bytes.drain(..place + 1 + len).skip(place + 1).collect();
            self.start += (place + 1 + len) as u64;
            release_if_empty(&mut self.bytes);
            return Ok(Some(message));
        }
        Ok(None)
    }
}

/// The streams that one side receives. Each is made when it is first used.
pub(crate) struct Incoming {
    first: u64,
    streams: Vec<ReceiveStream>,
}

impl Incoming {
    pub(crate) fn new(first: u64) -> Self {
        Self { first, streams: Vec::new() }
    }

    pub(crate) fn stream(&mut self, index: usize) -> &mut ReceiveStream {
        if index >= self.streams.len() {
            self.streams.reserve_exact(index + 1 - self.streams.len());
            self.streams.resize_with(index + 1, || ReceiveStream::new(self.first));
        }
        &mut self.streams[index]
    }
}
