//! Which of a tick's calls a client gets, and what goes into the stream ahead of each.

use smallvec::SmallVec;

use super::Ordering;
use super::mailbox::{CallScratch, Mailbox, QueuedCall};
use crate::error::Result;
use crate::ids::Row;
use crate::link::streams::framed_bits;
use crate::schema::CALL_STREAM;
use crate::world::Flags;

/// The actors that stop being relevant in this tick. Calls that were made before that still reach them.
#[derive(Clone, Copy)]
pub(in crate::replication) enum Leaving<'a> {
    /// Sorted.
    These(&'a [Row]),
    /// The world is being reset.
    All,
}

impl Ordering<'_> {
    /// Empties the mailbox into the link. Fails if a multicast finds the queue full.
    #[inline(never)]
    pub(in crate::replication) fn queue_calls(
        &mut self,
        mailbox: &mut Mailbox,
        leaving: Leaving,
        scratch: &mut CallScratch,
    ) -> Result<()> {
        let multicasts = self.frame.multicasts;
        let (calls, live) = mailbox.calls(multicasts, (self.scope, self.channels), scratch);
        for call in calls {
            let Some(row) = call.row else {
                self.send_after_named(call, false, leaving);
                continue;
            };
            let is_live = live.contains(row) && !self.frame.world.is_dead(row);
            let is_wanted = is_live || self.scope.slot(row).is_wanted();
            let (stays, leaves) = match leaving {
                Leaving::These(rows) => (is_wanted, !is_wanted && rows.binary_search(&row).is_ok()),
                Leaving::All => (false, is_wanted),
            };
            let reaches_leaver = || {
                (!call.is_multicast || mailbox.was_in_sight(multicasts, call))
                    // The state that it asks for may no longer be sent.
                    && (is_wanted || !call.after_state)
                    && !self.prerequisites().may_be_mistaken(row)
            };
            if stays || leaves && reaches_leaver() {
                match self.frame.view.edition.filter(|_| call.is_multicast) {
                    Some(edition) => {
                        self.queue_translated(call.translate(edition), (row, is_live), (stays, leaving))?
                    }
                    None => self.queue_call(call, (row, is_live), (stays, leaving))?,
                }
            }
        }
        mailbox.clear();
        Ok(())
    }

    /// Any other call was translated when it was posted.
    #[inline(never)]
    fn queue_translated(
        &mut self,
        multicast: Option<QueuedCall>,
        on: (Row, bool),
        fate: (bool, Leaving),
    ) -> Result<()> {
        multicast.map_or(Ok(()), |call| self.queue_call(&call, on, fate))
    }

    #[inline(always)]
    fn queue_call(
        &mut self,
        call: &QueuedCall,
        (row, is_live): (Row, bool),
        (stays, leaving): (bool, Leaving),
    ) -> Result<()> {
        let world = self.frame.world;
        match self.check_room(CALL_STREAM, call) {
            Err(_) if !call.reliable => return Ok(()),
            Err(full) if call.is_multicast => return Err(full),
            _ => {}
        }
        if stays && world.is(row, Flags::REPLACES) {
            self.finish_predecessors(row);
        }
        let needs_state = call.after_state || world.is(row, Flags::SLEEPY);
        let took_state = stays && (needs_state || !is_live) && self.stream_state(row, needs_state);
        let in_order = !stays || took_state || world.is_dead(row) || self.pins.streamed_at(row).is_some();
        if let Some(end) = self.send_after_named(call, in_order, leaving) {
            self.pins.hold(CALL_STREAM, end, row);
        }
        Ok(())
    }

    #[inline(always)]
    fn check_room(&self, stream: usize, call: &QueuedCall) -> Result<()> {
        let (schema, limit) = (self.frame.schema(), self.frame.limits.max_reliable_queue);
        self.link.outgoing.check_room(schema, stream, call.message.body().len(), limit)
    }

    /// As [`send`](Self::send), behind the spawn of each actor that the call names and that the client may see.
    #[inline(always)]
    fn send_after_named(&mut self, call: &QueuedCall, mut in_order: bool, leaving: Leaving) -> Option<u64> {
        let (Some(named), Leaving::These(_)) = (&call.named, leaving) else { return self.send(call, in_order) };
        if !call.reliable && self.check_room(CALL_STREAM, call).is_err() {
            return None;
        }
        let mut wanted: SmallVec<[Row; 4]> = named.iter().copied().collect();
        // One that took the id of an actor which is still to be ended cannot come yet: its spawn would end that one.
        wanted.retain(|&mut row| {
            self.scope.slot(row).is_wanted() && self.prerequisites().dying_predecessor(row).is_none()
        });
        for &row in &wanted {
            in_order |= self.stream_state(row, false) || self.pins.streamed_at(row).is_some();
        }
        let end = self.send(call, in_order)?;
        wanted.into_iter().for_each(|row| self.pins.hold(CALL_STREAM, end, row));
        Some(end)
    }

    /// Returns the end of the call in its stream, if it went in one. An unreliable call does too when it is too large
    /// for a datagram, or must keep its order: running exactly once is one way to run at most once.
    #[inline(always)]
    fn send(&mut self, call: &QueuedCall, in_order: bool) -> Option<u64> {
        if !call.reliable && !in_order && framed_bits(call.message.body().len()) <= self.link.bunch_room() {
            self.link.queue().push_unreliable(call.message.body());
            None
        } else if call.reliable || self.check_room(call.stream, call).is_ok() {
            Some(self.link.queue().push_shared(call.stream, &call.message))
        } else {
            None
        }
    }
}
