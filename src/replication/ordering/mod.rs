//! The third stage: keeps calls in order against the spawns, states and removals of their actors.
//!
//! The order comes from the stream itself. A state that a call needs, and that the client has not acked, goes into the
//! stream ahead of it; a close goes in behind it. So the client never waits, and runs each message as it comes.

mod calls;
pub(crate) mod mailbox;
mod prerequisites;

use smallvec::SmallVec;

pub(super) use self::calls::Leaving;
pub(super) use self::prerequisites::Prerequisites;
use super::Frame;
use super::channels::{Channels, Phase};
use super::encode::{close_of, write_bind};
use super::lifecycle::Lifecycle;
use super::pins::{Carries, Pin, Pins};
use super::scope::{Scope, has_last_state};
use crate::bits::{BitWriter, ones};
use crate::ids::{ChannelIndex, Row};
use crate::link::Link;
use crate::schema::CALL_STREAM;
use crate::wire::message::Message;
use crate::world::{Flags, Mark};

/// Writes states and closes into a connection's reliable streams, and pins their actors.
pub(super) struct Ordering<'a> {
    frame: &'a Frame<'a>,
    scope: &'a mut Scope,
    channels: &'a mut Channels,
    pins: &'a mut Pins,
    link: &'a mut Link,
    message: &'a mut BitWriter,
}

impl<'a> Ordering<'a> {
    #[inline]
    pub(super) fn new(
        frame: &'a Frame,
        (scope, channels, pins): (&'a mut Scope, &'a mut Channels, &'a mut Pins),
        link: &'a mut Link,
        message: &'a mut BitWriter,
    ) -> Self {
        Self { frame, scope, channels, pins, link, message }
    }

    fn prerequisites(&self) -> Prerequisites<'_> {
        Prerequisites::new(self.frame.world, self.scope, self.channels, self.pins)
    }

    fn lifecycle(&mut self) -> Lifecycle<'_> {
        Lifecycle::new(self.frame, self.scope, self.channels, self.pins)
    }

    /// Removes the actors that died in this tick, now that their last calls are in the stream.
    #[inline(never)]
    pub(super) fn finish_despawns(&mut self, dying: &[Row]) {
        for &row in dying.iter().filter(|&&row| self.frame.world.is(row, Flags::REPLACES)) {
            if self.owes_last_state(row) {
                self.finish_predecessors(row);
            }
        }
        for &row in dying {
            self.finish_despawn(row);
            // It lives on at the authority. If it came back ahead of its close, the client would take it for destroyed.
            if self.frame.world.changes().marked(Mark::Withdrawn).contains(row) {
                self.close_ahead_of_successors(row);
            }
        }
    }

    /// Ends the predecessors that died in this tick, so that a message cannot bring this actor ahead of their last
    /// states.
    #[cold]
    fn finish_predecessors(&mut self, row: Row) {
        while let Some(predecessor) = self.prerequisites().dying_predecessor(row) {
            self.finish_despawn(predecessor);
            self.close_ahead_of_successors(predecessor);
        }
    }

    /// Sends a dead actor's close in the stream, where no spawn with its id overtakes it.
    fn close_ahead_of_successors(&mut self, row: Row) {
        if let Some(channel) = self.scope.slot(row).channel()
            && !self.prerequisites().awaits_bulk(row)
        {
            self.stream_close(channel);
        }
    }

    fn owes_last_state(&self, row: Row) -> bool {
        self.scope.slot(row).is_wanted() && has_last_state(self.frame.world, row)
    }

    fn finish_despawn(&mut self, row: Row) {
        let world = self.frame.world;
        if self.owes_last_state(row) {
            self.stream_state(row, true);
            // Its close may be lost or held back, and a successor's spawn would then end it with no reason given.
            if world.is(row, Flags::TORN_OFF) {
                let notice = Message::TornOff { actor: world.id_of(row), incarnation: world.incarnation(row) };
                let end = self.link.queue().push(CALL_STREAM, &notice.to_bytes(self.frame.tick));
                self.pins.hold(CALL_STREAM, end, row);
            }
        }
        self.lifecycle().remove_dead(row);
    }

    /// Takes out of what is due each close that would overtake a message about its actor, and each spawn that would
    /// overtake one about its predecessor. Returns how many channels are still due.
    #[inline(never)]
    pub(super) fn hold_back(&mut self) -> usize {
        let mut due = 0;
        for index in self.channels.busy() {
            let block = &self.channels[index];
            for lane in ones(block.due() & (block.closing() | block.binding())) {
                if self.must_wait(ChannelIndex::at(index, lane)) {
                    let block = &mut self.channels[index];
                    block.set_due(block.due() & !(1 << lane));
                }
            }
            due += self.channels[index].due().count_ones() as usize;
        }
        due
    }

    /// A close that only calls are ahead of need not wait, since it is sent behind them here.
    fn must_wait(&mut self, index: ChannelIndex) -> bool {
        let (world, channel) = (self.frame.world, self.channels.get(index));
        let row = channel.row();
        if channel.phase() == Phase::Binding {
            return channel.client_may_lack_actor() && self.prerequisites().would_overtake(row);
        } else if self.prerequisites().awaits_bulk(row) {
            return true;
        }
        // A ghost's close removes the actor that it stands for.
        let origin = if world.is(row, Flags::GHOST) { world.origin_of(row) } else { None };
        if origin.into_iter().chain([row]).any(|row| self.pins.holds_in(CALL_STREAM, row)) {
            self.stream_close(index);
        }
        false
    }

    /// Makes sure that whatever goes into the calls' stream next finds the actor there, with its owner and role, and
    /// if asked with its present state. Returns whether that took a message.
    fn stream_state(&mut self, row: Row, with_state: bool) -> bool {
        let is_needed = self.prepare_state(row, with_state);
        if is_needed {
            self.stream_family(&[row]);
        }
        is_needed
    }

    /// Gives the actor a channel if it waits for one. Returns whether its state must go in the stream.
    fn prepare_state(&mut self, row: Row, with_state: bool) -> bool {
        self.lifecycle().spawn_if_starved(row);
        let Some(channel) = self.channels.of(self.scope, row) else { return false };
        let streamed_at = self.pins.streamed_at(row);
        let known_at = streamed_at.unwrap_or(0).max(channel.baseline());
        match channel.phase() {
            Phase::Closing => false,
            Phase::Binding if streamed_at.is_none_or(|tick| channel.began_after(tick)) => true,
            _ => with_state && self.scope.sees_change(self.frame.world, row, known_at),
        }
    }

    /// Streams the last actor of `under_way`, behind the parents that the client may lack. The others wait for it.
    ///
    /// A parent's spawn would end a predecessor that died in this tick, ahead of its calls and its last state. A child
    /// names its parent by id, so that predecessor stands in for the parent until then.
    fn stream_family(&mut self, under_way: &[Row]) {
        let (prerequisites, row) = (self.prerequisites(), under_way[under_way.len() - 1]);
        let (mut family, mut stand_in) = (SmallVec::<[Row; 4]>::from_slice(&[row]), None);
        for parent in self.frame.world.ancestors(row).take_while(|&parent| prerequisites.may_be_missing(parent)) {
            stand_in = prerequisites.stand_in_for(parent, self.frame.tick);
            if stand_in.is_some() {
                break;
            }
            family.push(parent);
        }
        // A predecessor that is itself waiting for this family is not sent first. The client then attaches the child
        // once its parent has come.
        if let Some(predecessor) = stand_in.filter(|predecessor| !under_way.contains(predecessor))
            && self.prepare_state(predecessor, false)
        {
            self.stream_family(&[under_way, &[predecessor]].concat());
        }
        for row in family.into_iter().rev() {
            let channel = self.scope.slot(row).channel().expect("an actor that needs a bind has a channel");
            let end = self.stream_bind(CALL_STREAM, channel);
            if let Some(predecessor) = stand_in {
                self.pins.hold(CALL_STREAM, end, predecessor);
            }
        }
    }

    /// Sends a channel's state of this tick in a reliable stream. Its parents stay until it is acked. Returns its end.
    pub(super) fn stream_bind(&mut self, stream: usize, index: ChannelIndex) -> u64 {
        let world = self.frame.world;
        self.message.clear();
        Message::Bind { channel: index }.encode(self.frame.tick, self.message);
        write_bind(self.frame, self.scope, self.channels.get(index), self.message);
        let freezes = stream != CALL_STREAM || self.message.len() > self.link.bunch_room();
        // Behind a long queue it would wait for all of that, whatever its priority. So it also goes the usual way.
        let is_held_up = !freezes && self.link.outgoing.backlog(stream) > self.link.datagram_size;
        let end = self.link.queue().push(stream, self.message.bytes());
        self.channels.forget_last_sent(index);
        let mut channel = self.channels.get_mut(index);
        channel.note_bind_sent();
        if !is_held_up {
            channel.mark_streamed();
        }
        if freezes {
            channel.set_frozen(true);
        }
        let row = channel.row();
        self.pin(stream, end, row, Carries::State { freezes });
        world.ancestors(row).for_each(|parent| self.pins.hold(stream, end, parent));
        end
    }

    /// Sends a channel's close behind the calls that are unacked.
    fn stream_close(&mut self, index: ChannelIndex) {
        let close = Message::Close(close_of(self.frame.world, self.channels, index));
        let end = self.link.queue().push(CALL_STREAM, &close.to_bytes(self.frame.tick));
        self.channels.get_mut(index).mark_streamed();
        self.pin(CALL_STREAM, end, self.channels.get(index).row(), Carries::Close);
    }

    fn pin(&mut self, stream: usize, end: u64, row: Row, carries: Carries) {
        self.pins.add(stream, Pin { end, row, carries, tick: self.frame.tick });
    }
}
