//! Everything but state that waits to be sent: the reliable streams, and unreliable calls.

use std::ops::Range;

use super::packer::Packer;
use super::send_buffer::Framed;
use super::sent::Carried;
use super::stream::SendStream;
use super::unreliable::UnreliableQueue;
use crate::bits::low_bits;
use crate::error::{Error, Result};
use crate::schema::Schema;
use crate::wire::bunch::{self, Kind, MAX_PIECE_FRAME_BITS, OFFSET_BITS};

/// A smaller piece is mostly frame.
const MIN_PIECE_BYTES: usize = 32;

struct Stream {
    bytes: SendStream,
    /// Bytes sent, over its share. The stream with the least goes next.
    served: f64,
}

pub(crate) struct Outgoing {
    first: u64,
    streams: Vec<Stream>,
    /// The `served` of the stream that went last. One that was idle starts here, with no credit for its rest.
    clock: f64,
    unreliable: UnreliableQueue,
    is_unreliables_turn: bool,
    /// What the streams and unreliable calls may spend while state competes with them, in bits.
    pub(crate) credit: usize,
}

/// The bits that a piece or an unreliable call of `bytes` takes at most.
#[inline]
pub(crate) fn framed_bits(bytes: usize) -> usize {
    MAX_PIECE_FRAME_BITS + bytes * 8
}

/// Refuses a backlog that is past its stream's limit.
#[inline]
pub(crate) fn check_backlog(schema: &Schema, stream: usize, bytes: usize, default_limit: usize) -> Result<()> {
    let (name, limit) = match schema.streams()[stream].1.max_queue {
        Some(limit) => ("the stream's max_queue", limit),
        None => ("max_reliable_queue", default_limit),
    };
    if bytes > limit { Err(Error::Limit { name, limit }) } else { Ok(()) }
}

impl Outgoing {
    pub(crate) fn new(first: u64) -> Self {
        Self {
            first,
            streams: Vec::new(),
            clock: 0.0,
            unreliable: UnreliableQueue::default(),
            is_unreliables_turn: true,
            credit: 0,
        }
    }

    /// Returns the offset of the message's end.
    pub(crate) fn push(&mut self, stream: usize, message: &[u8]) -> u64 {
        self.stream(stream).push(message)
    }

    /// The same for a message that other connections may be sent too.
    #[inline]
    pub(crate) fn push_shared(&mut self, stream: usize, message: &Framed) -> u64 {
        self.stream(stream).push_shared(message)
    }

    #[inline]
    fn stream(&mut self, index: usize) -> &mut SendStream {
        if index >= self.streams.len() {
            self.streams.reserve_exact(index + 1 - self.streams.len());
            self.streams.resize_with(index + 1, || Stream { bytes: SendStream::new(self.first), served: 0.0 });
        }
        &mut self.streams[index].bytes
    }

    #[inline]
    pub(crate) fn push_unreliable(&mut self, message: &[u8]) {
        self.unreliable.push(message);
    }

    #[inline]
    pub(crate) fn backlog(&self, stream: usize) -> usize {
        self.streams.get(stream).map_or(0, |stream| stream.bytes.backlog())
    }

    /// Refuses `more` bytes that would take a stream's backlog past its limit.
    #[inline]
    pub(crate) fn check_room(&self, schema: &Schema, stream: usize, more: usize, default_limit: usize) -> Result<()> {
        check_backlog(schema, stream, self.backlog(stream) + more, default_limit)
    }

    pub(crate) fn delivered(&self, stream: usize) -> u64 {
        self.streams.get(stream).map_or(self.first, |stream| stream.bytes.delivered())
    }

    pub(crate) fn unsent(&self, stream: usize) -> u64 {
        self.streams.get(stream).map_or(self.first, |stream| stream.bytes.unsent())
    }

    pub(crate) fn messages_from(&self, stream: usize, offset: u64) -> impl Iterator<Item = (usize, Vec<u8>)> {
        self.streams.get(stream).into_iter().flat_map(move |stream| stream.bytes.messages_from(offset))
    }

    pub(crate) fn resolve(&mut self, stream: usize, range: Range<u64>, arrived: bool) {
        self.streams[stream].bytes.resolve(range, arrived);
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.unreliable.is_empty() && self.is_delivered()
    }

    /// Whether the other side has acked every reliable message.
    pub(crate) fn is_delivered(&self) -> bool {
        self.streams.iter().all(|stream| stream.bytes.backlog() == 0)
    }

    /// About how many bits could be sent now.
    pub(crate) fn ready_bits(&self) -> usize {
        let pieces = self.streams.iter().flat_map(|stream| stream.bytes.ready());
        pieces.map(|range| framed_bits((range.end - range.start) as usize)).sum::<usize>() + self.unreliable.bits()
    }

    fn next_stream(&mut self) -> Option<(usize, Range<u64>)> {
        let ready = self.streams.iter().enumerate().filter_map(|(index, stream)| Some((index, stream.bytes.next()?)));
        ready.min_by(|(a, _), (b, _)| self.streams[*a].served.total_cmp(&self.streams[*b].served))
    }
}

impl Packer<'_> {
    /// Sends up to `allowed` bits of calls and stream bytes, and returns how many it sent.
    pub(crate) fn pack_outgoing(&mut self, schema: &Schema, allowed: usize) -> usize {
        let (now, room) = (self.now, self.link.bunch_room());
        let outgoing = &mut self.link.outgoing;
        outgoing.unreliable.drop_useless(now, room);
        // The streams leave room for the unreliable calls, up to half. If the first needs more, they take turns.
        let first = outgoing.unreliable.front().filter(|_| outgoing.is_unreliables_turn);
        let (first, all) = (first.map_or(0, |call| framed_bits(call.len())), outgoing.unreliable.bits());
        let allowed = allowed.min(self.bits_left());
        let pieces = self.pack_pieces(schema, allowed.saturating_sub(all.min(allowed / 2).max(first)));
        let spent = pieces + self.pack_unreliable(allowed - pieces);
        if spent > 0 {
            self.link.outgoing.is_unreliables_turn = spent == pieces;
        }
        self.link.outgoing.unreliable.end_batch(now);
        self.link.outgoing_active = !self.link.outgoing.is_idle();
        spent
    }

    fn pack_pieces(&mut self, schema: &Schema, allowed: usize) -> usize {
        let mut spent = 0;
        while let Some((index, range)) = self.link.outgoing.next_stream() {
            let wanted = (range.end - range.start) as usize;
            let least = framed_bits(wanted.min(MIN_PIECE_BYTES));
            if spent + least > allowed || !self.make_room(least) {
                break;
            }
            let len = wanted.min((self.room().min(allowed - spent) - MAX_PIECE_FRAME_BITS) / 8);
            self.carry(Carried::Piece { stream: index as u8, start: range.start, len: len as u16 });
            let (before, outgoing) = (self.out.len(), &mut *self.link.outgoing);
            bunch::write_kind(Kind::Piece, self.out);
            self.out.write(index as u64 | (range.start & low_bits(OFFSET_BITS)) << 4, 4 + OFFSET_BITS);
            bunch::write_length(len, self.out);
            let stream = &mut outgoing.streams[index];
            stream.bytes.take(len).for_each(|part| self.out.write_bytes(part));
            outgoing.clock = outgoing.clock.max(stream.served);
            stream.served = outgoing.clock + len as f64 / f64::from(schema.streams()[index].1.share);
            spent += self.out.len() - before;
        }
        spent
    }

    fn pack_unreliable(&mut self, allowed: usize) -> usize {
        let (mut queue, mut spent) = (std::mem::take(&mut self.link.outgoing.unreliable), 0);
        queue.pop_while(|len, bytes| {
            let fits = spent + framed_bits(len) <= allowed && self.make_room(framed_bits(len));
            if fits {
                let before = self.out.len();
                bunch::write_unreliable(bytes, len, self.out);
                spent += self.out.len() - before;
            }
            fits
        });
        self.link.outgoing.unreliable = queue;
        spent
    }
}
