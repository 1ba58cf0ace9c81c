//! States and closes that travel in a reliable stream, and the pins that keep their actors until they are acked.

use smallvec::SmallVec;

use super::Serving;
use super::channels::has_bit;
use super::encode::write_bind;
use super::holdings::{Holdings, state};
use crate::bits::BitWriter;
use crate::ids::Row;
use crate::link::Link;
use crate::schema::CALL_STREAM;
use crate::wire::bunch::Close;
use crate::wire::message::Message;

/// A message about an actor that is not yet acked. It keeps the actor's row, and holds back its close.
pub(crate) struct Pin {
    end: u64,
    pub(crate) row: Row,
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
    /// Makes sure that whatever goes into the calls' stream next finds the actor there, with its owner and role, and
    /// if asked with its present state. Returns whether that took a message.
    pub(super) fn stream_state(
        &mut self,
        serving: &Serving,
        link: &mut Link,
        row: Row,
        with_state: bool,
        out: &mut BitWriter,
    ) -> bool {
        let needed = self.prepare_state(serving, row, with_state);
        if needed {
            self.stream_family(serving, link, &[row], out);
        }
        needed
    }

    /// Gives the actor a channel if it waits for one. Returns whether its state must go in the stream.
    fn prepare_state(&mut self, serving: &Serving, row: Row, with_state: bool) -> bool {
        let (world, mut slot) = (serving.view.world, self.slot(row));
        if slot.is(state::STARVED) {
            self.spawn(serving, row, &mut slot);
            self.put_slot(row, slot);
        }
        let Some((block, lane)) = slot.channel().map(|channel| self.channels.at(channel)) else { return false };
        let (streamed, live) = (self.detail(row).streamed, self.told(row, world.class_of(row)).audience.live);
        has_bit(block.binding, lane) && (streamed == 0 || block.began_after(lane, streamed))
            || with_state
                && !has_bit(block.closing, lane)
                && world.changed_since(row, streamed.max(block.baseline(lane))) & live != 0
    }

    /// Streams the last actor of `under_way`, behind the parents that the client may lack. The others wait for it.
    ///
    /// A parent's spawn would end a namesake that died in this tick, ahead of its calls and its last state. A child
    /// names its parent by id, so that namesake stands in for the parent until then.
    fn stream_family(&mut self, serving: &Serving, link: &mut Link, under_way: &[Row], out: &mut BitWriter) {
        let world = serving.view.world;
        let (mut family, mut stand_in) = (SmallVec::<[Row; 4]>::from_slice(&under_way[under_way.len() - 1..]), None);
        let parents = world.ancestors(family[0]);
        for parent in parents.take_while(|&parent| self.is_unsent(parent)) {
            stand_in = self.stand_in_for(world, parent, serving.tick);
            if stand_in.is_some() {
                break;
            }
            family.push(parent);
        }
        // If it waits for this family in turn, the client puts the link off, as it does any that closes a cycle.
        if let Some(former) = stand_in.filter(|former| !under_way.contains(former))
            && self.prepare_state(serving, former, false)
        {
            self.stream_family(serving, link, &[under_way, &[former]].concat(), out);
        }
        for row in family.into_iter().rev() {
            let end = self.stream_bind(serving, link, CALL_STREAM, self.slot(row).channel, out);
            stand_in.inspect(|&former| self.pin_until(end, former, serving.tick));
        }
    }

    /// Whether a message that is added to the calls' stream could find the actor missing.
    pub(super) fn is_unsent(&self, row: Row) -> bool {
        let channel = self.slot(row).channel().map(|channel| self.channels.at(channel));
        channel.is_some_and(|(block, lane)| has_bit(block.fresh, lane)) && self.detail(row).streamed == 0
    }

    /// Sends a channel's state of this tick in a reliable stream. Its parents stay until it is acked. Returns its end.
    pub(super) fn stream_bind(
        &mut self,
        serving: &Serving,
        link: &mut Link,
        stream: usize,
        channel: u32,
        out: &mut BitWriter,
    ) -> u64 {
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
        for row in world.ancestors(row) {
            self.pin(stream, Pin { end, row, carries: Carries::Nothing, tick });
        }
        end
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
        let id = (!has_bit(block.bound, lane)).then(|| serving.view.world.id_of(block.rows[lane]));
        Close {
            channel,
            reason: block.lanes.reasons[lane],
            id,
            incarnation: serving.view.world.incarnation(block.rows[lane]),
        }
    }

    /// Keeps an actor on the client until the calls' stream has arrived up to `end`.
    pub(super) fn pin_until(&mut self, end: u64, row: Row, tick: u64) {
        self.pin(CALL_STREAM, Pin { end, row, carries: Carries::Nothing, tick });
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
}
