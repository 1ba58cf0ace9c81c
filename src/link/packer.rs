//! Packs one batch of bunches into datagrams, within the size limit, the budget and the window.

use std::time::Duration;

use super::Link;
use super::received::Received;
use super::sent::{Carried, Sent};
use crate::bits::BitWriter;
use crate::codec::age::Age;
use crate::ids::Time;
use crate::wire::bunch::{self, Kind, MAX_SUMMARY_BITS, Summary};
use crate::wire::extension::{Extension, InputReport, MAX_REPORT_BITS};
use crate::wire::handshake::Handshake;
use crate::wire::packet::{Direction, Header, MAX_ACK_BITS, WINDOW};

/// The most that a datagram spends on anything but its bunches: header, summary and padding.
pub(crate) fn overhead_bits(direction: Direction) -> usize {
    direction.max_header_bits() + MAX_SUMMARY_BITS + 7
}

pub(crate) struct Packer<'a> {
    pub(crate) link: &'a mut Link,
    pub(crate) out: &'a mut BitWriter,
    emit: &'a mut dyn FnMut(&[u8]),
    pub(crate) now: Time,
    header: Header,
    first: u64,
    /// How long the open datagram may get, in bits. Zero when none is open.
    limit: usize,
    /// How many more datagrams may be opened.
    datagrams_left: usize,
    /// The channel that a gap of zero means.
    pub(crate) cursor: u32,
    pub(crate) age: Age,
    /// What this batch's ack took with its header, or zero.
    ack_bytes: usize,
}

impl<'a> Packer<'a> {
    #[inline]
    pub(crate) fn new(
        link: &'a mut Link,
        out: &'a mut BitWriter,
        emit: &'a mut dyn FnMut(&[u8]),
        (tick, now): (u64, Time),
        max_datagrams: usize,
    ) -> Self {
        link.budget.refill(now, link.datagram_size);
        let (header, first) = (Header { tick, ..Header::default() }, link.sent.next);
        Self {
            link,
            out,
            emit,
            now,
            header,
            first,
            limit: 0,
            datagrams_left: max_datagrams,
            cursor: 0,
            age: Age::WHOLE,
            ack_bytes: 0,
        }
    }

    /// Names the open datagram.
    pub(crate) fn sequence(&self) -> u64 {
        self.link.sent.next
    }

    /// The bits that the open datagram can still take.
    #[inline]
    pub(crate) fn room(&self) -> usize {
        self.limit.saturating_sub(self.out.len())
    }

    #[inline]
    fn open_bytes(&self) -> usize {
        if self.limit == 0 { 0 } else { self.out.len().div_ceil(8) }
    }

    #[inline]
    fn window_left(&self) -> usize {
        (WINDOW - self.link.sent.span()).saturating_sub((self.limit != 0).into()) as usize
    }

    /// How many more bits of bunches are sure to fit in this batch, if each wastes little at the end of a datagram.
    #[inline]
    pub(crate) fn bits_left(&self) -> usize {
        let (overhead, size) = (overhead_bits(self.link.direction), self.link.datagram_size * 8);
        let budget = (self.link.budget.available() - self.open_bytes()) * 8;
        // A rest that cannot pay for its own header takes nothing from the datagrams before it.
        let affordable = budget / size * (size - overhead) + (budget % size).saturating_sub(overhead);
        // A datagram that ends because the next bunch does not fit is, with that bunch, more than full.
        let datagrams = self.datagrams_left.min(self.window_left());
        affordable.min(self.room() + datagrams.div_ceil(2) * (size - overhead))
    }

    /// Makes sure that the open datagram can take `bits` more of something that needs an ack.
    #[inline]
    pub(crate) fn make_room(&mut self, bits: usize) -> bool {
        self.room() >= bits || self.window_left() > 0 && self.open_next(bits)
    }

    /// Lets updates begin again from the first channel. Gaps only go up, so that takes a new datagram if this has any.
    pub(crate) fn restart_updates(&mut self) {
        if std::mem::take(&mut self.cursor) != 0 {
            self.limit = self.limit.min(self.out.len());
        }
    }

    fn open_next(&mut self, bits: usize) -> bool {
        let bytes = (self.link.budget.available() - self.open_bytes()).min(self.link.datagram_size);
        if self.datagrams_left == 0 || bytes * 8 < overhead_bits(self.link.direction) + bits {
            return false;
        }
        self.close();
        self.datagrams_left -= 1;
        self.header = Header {
            sequence: self.link.sent.next,
            span: self.link.sent.span(),
            tick: self.header.tick,
            ..Header::default()
        };
        self.header.begin(self.link.direction, self.out);
        // Past the window it could not be acked, so it takes nothing that needs an ack.
        self.limit = if self.header.span < WINDOW { bytes * 8 - MAX_SUMMARY_BITS } else { 1 };
        self.cursor = 0;
        self.age = Age::WHOLE;
        true
    }

    #[inline]
    fn close(&mut self) {
        if std::mem::take(&mut self.limit) != 0 {
            self.header.seal(self.link.direction, self.link.key, self.out.bytes_mut());
            self.link.sent.weigh(self.out.bytes().len());
            self.link.sent.next += 1;
            self.send();
        }
    }

    #[inline]
    fn send(&mut self) {
        let datagram = self.out.bytes();
        self.link.budget.spend(datagram.len());
        self.link.sent.count(datagram.len());
        (self.emit)(datagram);
    }

    #[inline]
    fn ask_for_ack(&mut self) {
        if !std::mem::replace(&mut self.header.wants_ack, true) {
            self.link.sent.record(self.header.tick, self.now);
        }
    }

    /// Records what the open datagram carries.
    #[inline]
    pub(crate) fn carry(&mut self, carried: Carried) {
        self.ask_for_ack();
        self.link.sent.carry(carried);
    }

    /// Sends a handshake datagram, ahead of any bunches. Returns whether there was room for it.
    pub(crate) fn pack_handshake(&mut self, handshake: &Handshake) -> bool {
        handshake.encode(self.out);
        let fits = self.datagrams_left > 0 && self.out.bytes().len() <= self.link.budget.available();
        if fits {
            self.datagrams_left -= 1;
            self.send();
        }
        fits
    }

    /// Opens the batch with an ack, if one is owed.
    #[inline]
    pub(crate) fn pack_ack(&mut self, received: &mut Received) {
        if !received.ack_owed || self.now < self.link.budget.acks_resume {
            return;
        }
        if self.open_next(bunch::KIND_BITS + MAX_ACK_BITS) {
            bunch::write_kind(Kind::Ack, self.out);
            received.ack.encode(received.floor, self.out);
            received.ack_owed = false;
            self.ack_bytes = self.open_bytes();
        } else {
            // The budget is saved up for it. Smaller bunches could otherwise spend every refill first.
            self.datagrams_left = 0;
        }
    }

    /// Follows the ack, and like it makes way for state when the budget is tiny. Returns whether there was room.
    pub(crate) fn pack_input_report(&mut self, report: InputReport, scratch: &mut BitWriter) -> bool {
        let fits = self.now >= self.link.budget.acks_resume && self.make_room(MAX_REPORT_BITS);
        if fits {
            Extension::InputReport(report).encode(scratch, self.out);
            self.ack_bytes = self.open_bytes();
        }
        fits
    }

    /// Sends the last datagram, with a probe or keep-alive if one is due. `summary` is `None` from a client.
    #[inline]
    pub(crate) fn finish(mut self, keep_alive: Duration, summary: Option<Summary>) {
        // An ack on every tick could take all of a tiny budget, and nothing larger would ever be saved up for.
        if self.ack_bytes > 0
            && (summary.is_some_and(|summary| summary.lag > 0)
                || self.link.outgoing_active && self.link.outgoing.ready_bits() > 0)
        {
            self.link.budget.space_acks(self.now, self.ack_bytes + MAX_SUMMARY_BITS.div_ceil(8));
        }
        let asked = self.header.wants_ack;
        // While an answer is overdue, each datagram that goes anyway asks again. Keep-alives alone are few enough for a
        // bad link to lose them all, and so to time out a peer that is heard from on every tick.
        let is_due = |sent: &Sent| {
            sent.should_ask(self.now, keep_alive) || self.limit != 0 && sent.is_ignored(self.now, keep_alive)
        };
        if !asked && is_due(&self.link.sent) && (self.limit != 0 || self.open_next(0)) {
            self.ask_for_ack();
        }
        match summary.filter(|_| self.limit != 0) {
            Some(summary) if summary == Summary::default() => self.header.complete = true,
            Some(summary) => summary.encode(self.out),
            None => {}
        }
        self.close();
        if self.link.sent.next > self.first + 1 {
            self.link.sent.end_batch(self.first);
        }
    }
}
