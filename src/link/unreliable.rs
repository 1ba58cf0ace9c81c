//! The unreliable calls that wait for a datagram, oldest first.

use std::collections::VecDeque;
use std::time::Duration;

use super::streams::framed_bits;
use crate::ids::Time;

/// An unreliable call that waited this long for the budget is of no use any more.
const LIFETIME: Duration = Duration::from_millis(250);
/// Past this, the oldest are dropped.
const MAX_BYTES: usize = 256 << 10;
/// A buffer that is this much larger than its last use needed is given back when it empties.
const KEPT_CAPACITY: usize = 4096;

#[derive(Default)]
pub(super) struct UnreliableQueue {
    /// From `head` on, each call behind two bytes of length.
    bytes: Vec<u8>,
    head: usize,
    count: usize,
    /// With their frames.
    framed_bytes: usize,
    /// Runs of the oldest calls: how many, and when they first found the budget spent.
    waits: VecDeque<(usize, Time)>,
}

impl UnreliableQueue {
    /// The call fits a datagram.
    #[inline]
    pub(super) fn push(&mut self, call: &[u8]) {
        self.bytes.extend((call.len() as u16).to_le_bytes());
        self.bytes.extend_from_slice(call);
        self.count += 1;
        self.framed_bytes += framed_bits(call.len()) / 8;
        while self.framed_bytes > MAX_BYTES {
            self.pop();
        }
    }

    #[inline]
    pub(super) fn front(&self) -> Option<&[u8]> {
        let (len, rest) = self.bytes[self.head..].split_first_chunk()?;
        Some(&rest[..u16::from_le_bytes(*len).into()])
    }

    fn pop(&mut self) {
        let mut is_first = true;
        self.pop_while(|_, _| std::mem::take(&mut is_first));
    }

    /// Removes the oldest for as long as `take` takes them. It gets a call's length, and bytes that start with the call.
    #[inline(always)]
    pub(super) fn pop_while(&mut self, mut take: impl FnMut(usize, &[u8]) -> bool) {
        let mut taken = 0;
        while let Some((len, bytes)) = self.bytes[self.head..].split_first_chunk()
            && let len = usize::from(u16::from_le_bytes(*len))
            && take(len, bytes)
        {
            self.head += 2 + len;
            self.framed_bytes -= framed_bits(len) / 8;
            taken += 1;
        }
        self.count -= taken;
        while let Some((count, _)) = self.waits.front_mut() {
            if *count > taken {
                *count -= taken;
                break;
            }
            taken -= *count;
            self.waits.pop_front();
        }
        if self.head > MAX_BYTES {
            self.reclaim();
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// About how many bits they would all take.
    pub(super) fn bits(&self) -> usize {
        (self.framed_bytes + self.count) * 8
    }

    /// Drops the oldest while they are stale, or larger than the `room` of a datagram.
    pub(super) fn drop_useless(&mut self, now: Time, room: usize) {
        while self.waits.front().is_some_and(|&(_, since)| now.since(since) > LIFETIME)
            || self.front().is_some_and(|call| framed_bits(call.len()) > room)
        {
            self.pop();
        }
    }

    /// Starts the wait of those that are left after a batch.
    pub(super) fn end_batch(&mut self, now: Time) {
        let fresh = self.count - self.waits.iter().map(|(count, _)| count).sum::<usize>();
        if fresh > 0 {
            self.waits.push_back((fresh, now));
        }
        if 2 * self.head >= self.bytes.len() {
            self.reclaim();
        }
    }

    fn reclaim(&mut self) {
        if self.is_empty() && self.bytes.capacity() > KEPT_CAPACITY + 2 * self.bytes.len() {
            self.bytes = Vec::new();
        } else {
            self.bytes.drain(..self.head);
        }
        self.head = 0;
    }
}
