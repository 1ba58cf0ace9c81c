//! Calls to one client, in order against the spawns, states and removals of their actors.
//!
//! The order comes from the stream itself. A state that a call needs, and that the client has not acked, goes into the
//! stream ahead of it; a close goes in behind it. So the client never waits, and runs each message as it comes.

use super::channels::has_bit;
use super::encode::write_bind;
use super::holdings::{Holdings, state};
use super::transitions::reason_for;
use super::{Scratch, Serving};
use crate::actors::links::Relation;
use crate::actors::{RowSet, World, flag};
use crate::bits::BitWriter;
use crate::error::Result;
use crate::link::Link;
use crate::link::streams::framed_bits;
use crate::schema::CALL_STREAM;
use crate::wire::bunch::{Close, RemoveReason};
use crate::wire::message::Message;

/// A call or message that was made since the last tick.
pub(crate) struct QueuedCall {
    /// Its place among all the server's calls.
    pub(crate) order: u64,
    pub(crate) row: Option<u32>,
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
    by_row: Vec<(u32, u32)>,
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

/// A message about an actor that is not yet acked. It keeps the actor's row, and holds back its close.
pub(crate) struct Pin {
    end: u64,
    pub(crate) row: u32,
    pub(crate) carries: Carries,
    tick: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Carries {
    Nothing,
    State { freezes: bool },
    Close,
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
        scratch.open.clear();
        self.held_among(&multicasts.rows, &mut scratch.rows);
        for &row in &scratch.rows {
            let calls = multicasts.by_row[multicasts.by_row.partition_point(|call| call.0 < row)..].iter();
            scratch.open.extend(calls.take_while(|call| call.0 == row).map(|call| call.1));
        }
        scratch.open.sort_unstable();
        let mut shared = scratch
            .open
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
            if !staying && self.may_be_mistaken(serving, row) {
                continue;
            }
            let room = link.outgoing.check_room(
                serving.view.world.schema(),
                CALL_STREAM,
                call.bytes.len(),
                serving.limits.max_reliable_queue,
            );
            match room {
                Err(_) if !call.reliable => continue,
                Err(full) if call.is_multicast => return Err(full),
                _ => {}
            }
            let world = serving.view.world;
            if staying && world.rows[row as usize].is(flag::REPLACES) {
                self.bury_namesakes(serving, link, row, &scratch.dying, &mut scratch.bits);
            }
            let with_state = call.after_state || world.rows[row as usize].is(flag::SLEEPY);
            let caught_up = staying && self.stream_state(serving, link, row, with_state, &mut scratch.bits);
            let in_order = caught_up || !staying || world.is_dead(row) || self.detail(row).streamed != 0;
            if let Some(end) = send(link, call, in_order, serving) {
                self.pin(CALL_STREAM, Pin { end, row, carries: Carries::Nothing, tick: serving.tick });
            }
        }
        mailbox.calls.clear();
        mailbox.bytes.clear();
        Ok(())
    }

    /// Whether the client may lack an actor that is leaving, and still hold an earlier one with its id.
    fn may_be_mistaken(&self, serving: &Serving, row: u32) -> bool {
        let world = serving.view.world;
        let channel = self.slot(row).channel().map(|channel| self.channels.at(channel));
        world.rows[row as usize].is(flag::REPLACES)
            && channel.is_none_or(|(block, lane)| !has_bit(block.bound, lane))
            && self.detail(row).streamed == 0
            && self.namesakes(row, world).next().is_some()
    }

    /// Makes sure that whatever goes into the calls' stream next finds the actor there, with its owner and role, and
    /// if asked with its present state. Returns whether that took a message.
    fn stream_state(
        &mut self,
        serving: &Serving,
        link: &mut Link,
        row: u32,
        with_state: bool,
        out: &mut BitWriter,
    ) -> bool {
        let (world, mut slot) = (serving.view.world, self.slot(row));
        if slot.is(state::STARVED) {
            self.spawn(serving, row, &mut slot);
            self.put_slot(row, slot);
        }
        let Some((block, lane)) = slot.channel().map(|channel| self.channels.at(channel)) else { return false };
        let (streamed, live) = (self.detail(row).streamed, self.told(row, world.class_of(row)).audience.live);
        let needed = has_bit(block.binding, lane) && (streamed == 0 || block.began_after(lane, streamed))
            || with_state
                && !has_bit(block.closing, lane)
                && world.changed_since(row, streamed.max(block.baseline(lane))) & live != 0;
        if needed {
            let mut ancestors: Vec<u32> =
                std::iter::successors(Some(row), |&row| world.extra(row).link(Relation::Parent)).skip(1).collect();
            while let Some(parent) = ancestors.pop() {
                let fresh = self
                    .slot(parent)
                    .channel()
                    .is_some_and(|channel| has_bit(self.channels.at(channel).0.fresh, channel as usize % 64));
                if fresh && self.detail(parent).streamed == 0 {
                    self.stream_bind(serving, link, CALL_STREAM, self.slot(parent).channel, out);
                }
            }
            self.stream_bind(serving, link, CALL_STREAM, slot.channel, out);
        }
        needed
    }

    /// Sends a channel's state of this tick in a reliable stream. Its parents stay until it is acked.
    pub(super) fn stream_bind(
        &mut self,
        serving: &Serving,
        link: &mut Link,
        stream: usize,
        channel: u32,
        out: &mut BitWriter,
    ) {
        let (world, tick) = (serving.view.world, serving.tick);
        out.clear();
        Message::Bind { channel }.encode(tick, out);
        write_bind(self, world, channel, out);
        let freezes = stream != CALL_STREAM || out.len() > link.bunch_room();
        // Behind a long queue it would wait for all of that, whatever its priority. So it also goes the usual way.
        let is_held_up = !freezes && link.outgoing.backlog(stream) > link.datagram_size;
        let end = link.queue().push(stream, out.bytes());
        let (block, lane) = self.channels.at_mut(channel);
        let row = block.rows[lane];
        block.mark_sent(u64::from(!is_held_up) << lane);
        block.told |= 1 << lane;
        block.frozen |= u64::from(freezes) << lane;
        self.edit_detail(row, |detail| {
            detail.freezes += u32::from(freezes);
            detail.streamed = if stream == CALL_STREAM { tick } else { detail.streamed };
        });
        self.pin(stream, Pin { end, row, carries: Carries::State { freezes }, tick });
        for row in std::iter::successors(Some(row), |&row| world.extra(row).link(Relation::Parent)).skip(1) {
            self.pin(stream, Pin { end, row, carries: Carries::Nothing, tick });
        }
    }

    /// Sends a channel's close behind the calls that are unacked.
    pub(super) fn stream_close(&mut self, serving: &Serving, link: &mut Link, channel: u32) {
        let end =
            link.queue().push(CALL_STREAM, &Message::Close(self.close_of(serving, channel)).to_bytes(serving.tick));
        let (block, lane) = self.channels.at_mut(channel);
        block.mark_sent(1 << lane);
        let row = block.rows[lane];
        self.pin(CALL_STREAM, Pin { end, row, carries: Carries::Close, tick: serving.tick });
    }

    pub(super) fn close_of(&self, serving: &Serving, channel: u32) -> Close {
        let (block, lane) = self.channels.at(channel);
        let id = (!has_bit(block.bound, lane)).then(|| serving.view.world.ids[block.rows[lane] as usize]);
        Close {
            channel,
            reason: block.lanes.reasons[lane],
            id,
            incarnation: serving.view.world.incarnation(block.rows[lane]),
        }
    }

    fn pin(&mut self, stream: usize, pin: Pin) {
        self.edit_detail(pin.row, |detail| detail.pins[stream] += 1);
        self.rare().pins[stream].push_back(pin);
    }

    pub(super) fn release_pins(&mut self, link: &Link) {
        for stream in 0..2 {
            let delivered = link.outgoing.delivered(stream);
            while self.rare.as_ref().and_then(|rare| rare.pins[stream].front()).is_some_and(|pin| pin.end <= delivered)
            {
                self.rare().pins[stream].pop_front().inspect(|pin| self.release(stream, pin));
            }
        }
    }

    fn release(&mut self, stream: usize, &Pin { row, carries, tick, .. }: &Pin) {
        self.edit_detail(row, |detail| {
            detail.pins[stream] -= 1;
            detail.freezes -= u32::from(carries == Carries::State { freezes: true });
            if stream == CALL_STREAM && detail.streamed <= tick && carries != Carries::Nothing {
                detail.streamed = 0;
            }
        });
        let (Some(channel), thawed) = (self.slot(row).channel(), self.detail(row).freezes == 0) else { return };
        let (block, lane) = self.channels.at_mut(channel);
        block.frozen &= !(u64::from(thawed) << lane);
        let (is_current, closing) = (block.current(1 << lane, tick) != 0, has_bit(block.closing, lane));
        match carries {
            Carries::State { .. } if is_current && !closing => {
                if block.baseline(lane) < tick {
                    block.assume_baseline(lane, tick);
                }
                if has_bit(block.binding, lane) {
                    self.finish_phase(channel);
                }
            }
            Carries::Close if is_current && closing => self.finish_phase(channel),
            _ => {}
        }
    }

    /// Removes the actors that died in this tick, now that their last calls are in the stream.
    pub(super) fn bury(&mut self, serving: &Serving, link: &mut Link, scratch: &mut Scratch) {
        let world = serving.view.world;
        for &row in scratch.dying.iter().filter(|&&row| world.rows[row as usize].is(flag::REPLACES)) {
            if self.has_last_state(world, row) {
                self.bury_namesakes(serving, link, row, &scratch.dying, &mut scratch.bits);
            }
        }
        for &row in &scratch.dying {
            self.bury_one(serving, link, row, &mut scratch.bits);
        }
    }

    /// Ends the earlier actors with this one's id that died in this tick, so that a message cannot bring it ahead of
    /// their last states.
    #[cold]
    fn bury_namesakes(&mut self, serving: &Serving, link: &mut Link, row: u32, dying: &[u32], out: &mut BitWriter) {
        let world = serving.view.world;
        for &former in dying.iter().filter(|&&former| world.ids[former as usize] == world.ids[row as usize]) {
            if world.incarnation(former) < world.incarnation(row) && self.slot(former).is(state::WANTED) {
                self.bury_one(serving, link, former, out);
                if let Some(channel) = self.slot(former).channel().filter(|_| !self.awaits_bulk(world, former)) {
                    self.stream_close(serving, link, channel);
                }
            }
        }
    }

    fn has_last_state(&self, world: &World, row: u32) -> bool {
        self.slot(row).is(state::WANTED)
            && (world.rows[row as usize].is(flag::TORN_OFF) || world.class_of(row).settings.final_state)
    }

    fn bury_one(&mut self, serving: &Serving, link: &mut Link, row: u32, out: &mut BitWriter) {
        let world = serving.view.world;
        let torn_off = world.rows[row as usize].is(flag::TORN_OFF);
        if self.has_last_state(world, row) {
            self.stream_state(serving, link, row, true, out);
        }
        let mut slot = self.slot(row);
        if slot.is(state::WANTED) && !slot.is(state::STARVED) {
            self.remove(
                serving,
                row,
                &mut slot,
                if torn_off { RemoveReason::TornOff } else { reason_for(serving, row) },
            );
        }
        (slot.offers, slot.paced_offers, slot.flags) = (0, 0, 0);
        self.lingering.remove(&row);
        if let Some(rare) = &mut self.rare {
            rare.seeds.remove(&row);
            rare.family.remove(&row);
        }
        self.put_slot(row, slot);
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
