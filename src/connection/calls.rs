//! Calls to one client, in order against the spawns, states and removals of their actors.
//!
//! The order comes from the stream itself. A state that a call needs, and that the client has not acked, goes into the
//! stream ahead of it; a close goes in behind it. So the client never waits, and runs each message as it comes.

use super::holdings::{Holdings, state};
use super::{Scratch, Serving};
use crate::error::Result;
use crate::ids::Row;
use crate::link::Link;
use crate::link::streams::framed_bits;
use crate::schema::CALL_STREAM;
use crate::world::{Flags, RowSet};

/// A call or message that was made since the last tick.
pub(crate) struct QueuedCall {
    /// Its place among all the server's calls.
    pub(crate) order: u64,
    pub(crate) row: Option<Row>,
    pub(crate) bytes: Vec<u8>,
    pub(crate) stream: usize,
    pub(crate) reliable: bool,
    pub(crate) is_multicast: bool,
    pub(crate) after_state: bool,
    /// Nothing had yet changed in this tick about who may see its actor.
    pub(crate) settled: bool,
}

/// The multicasts of a tick.
#[derive(Default)]
pub(crate) struct Multicasts {
    pub(crate) calls: Vec<QueuedCall>,
    /// The order of the first call of any kind that can be made in this tick.
    pub(crate) first_order: u64,
    rows: RowSet,
    /// Each call's row and its place in `calls`, sorted.
    by_row: Vec<(Row, u32)>,
}

impl Multicasts {
    pub(crate) fn index(&mut self) {
        self.by_row.clear();
        self.by_row.extend(self.calls.iter().zip(0..).filter_map(|(call, place)| Some((call.row?, place))));
        self.by_row.sort_unstable();
        self.by_row.iter().for_each(|&(row, _)| self.rows.insert(row));
    }

    pub(crate) fn clear(&mut self) {
        self.calls.clear();
        self.rows.clear();
    }
}

/// The calls to one connection, and what decides which multicasts it gets.
pub(crate) struct Mailbox {
    pub(crate) calls: Vec<QueuedCall>,
    /// The bytes among them for each stream, so that a queue's limit holds before they are in it.
    pub(crate) bytes: Vec<usize>,
    /// Earlier multicasts were made before it joined.
    pub(crate) joined_at: u64,
    /// If it is of this tick, the calls from this one on were made after it lost sight of something.
    pub(crate) narrowed_at: u64,
}

impl Holdings {
    /// Fails if a multicast finds the queue full. `last` is for a reset: nothing is relevant any more.
    #[inline(never)]
    pub(super) fn deliver_calls(
        &mut self,
        serving: &Serving,
        link: &mut Link,
        mailbox: &mut Mailbox,
        scratch: &mut Scratch,
        last: bool,
    ) -> Result<()> {
        let multicasts = serving.multicasts;
        scratch.rows.clear();
        scratch.numbers.clear();
        self.held_among(&multicasts.rows, &mut scratch.rows);
        for &row in &scratch.rows {
            let calls = multicasts.by_row[multicasts.by_row.partition_point(|call| call.0 < row)..].iter();
            scratch.numbers.extend(calls.take_while(|call| call.0 == row).map(|call| call.1));
        }
        scratch.numbers.sort_unstable();
        let mut shared = scratch
            .numbers
            .iter()
            .map(|&place| &multicasts.calls[place as usize])
            .filter(|call| call.order >= mailbox.joined_at)
            .peekable();
        let mut own = mailbox.calls.iter().peekable();
        while let Some(call) =
            own.next_if(|own| shared.peek().is_none_or(|shared| own.order < shared.order)).or_else(|| shared.next())
        {
            let Some(row) = call.row else {
                send(link, call, false, serving);
                continue;
            };
            let wanted = self.slot(row).is(state::WANTED);
            let (staying, leaving) = (wanted && !last, wanted && last || scratch.left.binary_search(&row).is_ok());
            // One that leaves in this tick gets only the multicasts that were made while it was sure to be in sight.
            let was_in_sight = call.settled && !(multicasts.first_order..=call.order).contains(&mailbox.narrowed_at);
            if !(staying || leaving && (was_in_sight || !call.is_multicast)) {
                continue;
            }
            let world = serving.view.world;
            // The state that it asks for may no longer be sent.
            if !wanted && call.after_state {
                continue;
            }
            if !staying && (self.may_be_mistaken(world, row) || self.is_superseded(world, row)) {
                continue;
            }
            let room = link.outgoing.check_room(
                world.schema(),
                CALL_STREAM,
                call.bytes.len(),
                serving.limits.max_reliable_queue,
            );
            match room {
                Err(_) if !call.reliable => continue,
                Err(full) if call.is_multicast => return Err(full),
                _ => {}
            }
            if staying && world.is(row, Flags::REPLACES) {
                self.bury_namesakes(serving, link, row, &mut scratch.bits);
            }
            let with_state = call.after_state || world.is(row, Flags::SLEEPY);
            let caught_up = staying && self.stream_state(serving, link, row, with_state, &mut scratch.bits);
            let in_order = caught_up || !staying || world.is_dead(row) || self.detail(row).streamed != 0;
            if let Some(end) = send(link, call, in_order, serving) {
                self.pin_until(end, row, serving.tick);
            }
        }
        mailbox.calls.clear();
        mailbox.bytes.clear();
        Ok(())
    }
}

/// Returns the end of the call in its stream, if it went in one. An unreliable call does too when it is too large for
/// a datagram, or must keep its order: running exactly once is one way to run at most once.
fn send(link: &mut Link, call: &QueuedCall, in_order: bool, serving: &Serving) -> Option<u64> {
    if call.reliable {
        return Some(link.queue().push(call.stream, &call.bytes));
    } else if !in_order && framed_bits(call.bytes.len()) <= link.bunch_room() {
        link.queue().push_unreliable(call.bytes.clone());
        return None;
    }
    let room = link.outgoing.check_room(
        serving.view.world.schema(),
        call.stream,
        call.bytes.len(),
        serving.limits.max_reliable_queue,
    );
    room.is_ok().then(|| link.queue().push(call.stream, &call.bytes))
}
