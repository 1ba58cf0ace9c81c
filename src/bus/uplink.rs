//! A gateway's reliable stream to its authority: batches of reports, each behind its length.
//!
//! A bus seldom loses anything, so after a loss the sender simply goes back to the last byte that was acked.

use super::records::Report;
use crate::entry::bytes::{damaged, put};
use crate::error::Result;

/// With this much unacked, a gateway leaves its clients' calls in their queues, and drops their inputs.
const MAX_UNACKED_BYTES: usize = 16 << 20;
/// That, and the largest call in words.
const MAX_BATCH_BYTES: usize = 128 << 20;
const WINDOW_BYTES: usize = 4 << 20;
/// An ack comes with a seal. Counting those, and not time, suits any tick rate, and repeats nothing while the bus is down.
const SEALS_BEFORE_RESEND: u32 = 3;
const LENGTH_BYTES: usize = size_of::<u32>();

#[derive(Default)]
pub(crate) struct UplinkSender {
    /// The reports since the last batch was closed.
    open: Vec<u8>,
    /// From the offset `acked` on.
    unacked: Vec<u8>,
    acked: u64,
    /// How much of that was sent.
    sent: usize,
    seals_unanswered: u32,
}

impl UplinkSender {
    /// `connection` is in bits.
    pub(crate) fn push(&mut self, connection: u64, report: &Report) {
        put(&mut self.open, &(connection, report));
    }

    pub(crate) fn is_full(&self) -> bool {
        self.open.len() + self.unacked.len() > MAX_UNACKED_BYTES
    }

    pub(crate) fn has_unsent(&self) -> bool {
        !self.open.is_empty() || self.sent < self.unacked.len().min(WINDOW_BYTES)
    }

    /// A seal has said how much the authority has. One that was sent again says nothing of what has come since.
    pub(crate) fn take_ack(&mut self, received: u64, is_newest: bool) {
        let news = received.saturating_sub(self.acked).min(self.unacked.len() as u64) as usize;
        self.unacked.drain(..news);
        self.acked += news as u64;
        self.sent = self.sent.saturating_sub(news);
        self.seals_unanswered =
            if news > 0 || self.sent == 0 { 0 } else { self.seals_unanswered + u32::from(is_newest) };
        if self.seals_unanswered >= SEALS_BEFORE_RESEND {
            (self.sent, self.seals_unanswered) = (0, 0);
        }
    }

    /// The next piece to send, with its offset. It is empty when there is no more.
    pub(crate) fn cut(&mut self, room: usize) -> (u64, &[u8]) {
        if !self.open.is_empty() {
            self.unacked.extend((self.open.len() as u32).to_le_bytes());
            self.unacked.append(&mut self.open);
        }
        let start = self.sent;
        self.sent = self.unacked.len().min(start + room).min(WINDOW_BYTES);
        (self.acked + start as u64, &self.unacked[start..self.sent])
    }
}

#[derive(Default)]
pub(crate) struct UplinkReceiver {
    received: u64,
    /// The last of those, which are not yet a whole batch.
    unread: Vec<u8>,
}

impl UplinkReceiver {
    pub(crate) fn received(&self) -> u64 {
        self.received
    }

    /// Returns the reports of the batches that the piece completes.
    pub(crate) fn take_piece(&mut self, offset: u64, piece: &[u8]) -> Result<Vec<u8>> {
        let known = self.received.checked_sub(offset).and_then(|known| usize::try_from(known).ok());
        let news = known.and_then(|known| piece.get(known..)).unwrap_or_default();
        self.received += news.len() as u64;
        self.unread.extend_from_slice(news);
        let (mut rest, mut reports) = (self.unread.as_slice(), Vec::new());
        while let Some((length, after)) = rest.split_first_chunk::<LENGTH_BYTES>() {
            let length = u32::from_le_bytes(*length) as usize;
            if length > MAX_BATCH_BYTES {
                return Err(damaged("a batch of reports is too long"));
            }
            let Some((batch, after)) = after.split_at_checked(length) else { break };
            reports.extend_from_slice(batch);
            rest = after;
        }
        self.unread.drain(..self.unread.len() - rest.len());
        Ok(reports)
    }
}
