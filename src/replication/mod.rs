//! What one client is sent. A tick is one pass through the stages, each of which owns its data:
//!
//! | Stage | Takes | Gives |
//! |---|---|---|
//! | [`scope`] | The graph's offers | A verdict on each actor that came, went or needs a look |
//! | [`channels`] | Those, through the [`lifecycle`]; the acks; the world's changes | What is dirty |
//! | [`ordering`] | Calls, and the actors that leave | Messages in the streams, held by [`pins`]; prerequisites |
//! | [`scheduler`] | What is due, and the budget | What goes now |
//! | [`packer`] | That, and the shared encodings | Datagrams, and the record of each |

pub(crate) mod channels;
pub(crate) mod encode;
pub(crate) mod encode_ahead;
pub(crate) mod explain;
mod frame;
mod lifecycle;
pub(crate) mod ordering;
mod packer;
mod pins;
pub(crate) mod scheduler;
mod scope;

use self::channels::{Block, Channels, Knowledge, LANES, Phase};
pub(crate) use self::frame::{Frame, Limits, Serving};
use self::lifecycle::Lifecycle;
use self::ordering::mailbox::{CallScratch, Mailbox};
use self::ordering::{Leaving, Ordering};
use self::packer::{Leftovers, StatePacker, StreamShare};
use self::pins::Pins;
use self::scheduler::{Costing, PickScratch, Quotes, Room, Scheduler};
pub(crate) use self::scope::backlog::Turns;
use self::scope::backlog::{Backlog, BacklogScratch};
use self::scope::{Scope, ScopeChanges, Verdict};
use crate::bits::{BitWriter, ones};
use crate::codec::encoder::Encoder;
use crate::error::Result;
use crate::graph::interest::{Gathering, Interest};
use crate::ids::{ChannelIndex, Row, Time};
use crate::link::Link;
use crate::link::packer::Packer;
use crate::link::stream::STREAM_WINDOW;
use crate::schema::BULK_STREAM;
use crate::wire::bunch::{MAX_CHANNELS, Summary};
use crate::wire::packet::Ack;
use crate::world::World;

/// How often a connection looks for memory to give back, in ticks.
const TRIM_PERIOD: u64 = 64;
const PRUNE_PERIOD: u64 = 8;

/// What the stages hand each other, in memory that a worker keeps from one connection to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(crate) encoder: Encoder,
    pub(crate) offers: Gathering,
    backlog: BacklogScratch,
    /// How many of the worker's connections were left with a backlog.
    pub(crate) backlogs: usize,
    /// For the journal: a connection's index, an actor, and whether that is now relevant.
    pub(crate) sight: Vec<(u32, Row, bool)>,
    changes: ScopeChanges,
    /// The actors that stopped being relevant in this tick, and that the client may still hold.
    left: Vec<Row>,
    ready_to_sleep: Vec<ChannelIndex>,
    calls: CallScratch,
    message: BitWriter,
    pick: PickScratch,
    quotes: Vec<Quotes>,
    leftovers: Leftovers,
}

#[derive(Default)]
pub(crate) struct Replication {
    interest: Interest,
    backlog: Backlog,
    scope: Scope,
    pins: Pins,
    scheduler: Scheduler,
    channels: Channels,
    /// Whether any state was due in the last tick in which it sent.
    was_sending: bool,
}

/// The pass, in its order.
impl Replication {
    /// Flips the bits of the channels that an ack speaks of.
    #[inline]
    pub(crate) fn apply_ack(&mut self, frame: &Frame, link: &mut Link, ack: &Ack, heard: Time) {
        let mut any_lost = false;
        link.apply_ack(ack, heard, |index, mask, sent_at, arrived| {
            let block = &mut self.channels[index];
            if arrived {
                for lane in ones(block.acknowledge(mask, sent_at)) {
                    self.lifecycle(frame).finish_phase(ChannelIndex::at(index, lane));
                }
            } else {
                let newly_lost = block.lose(mask, sent_at);
                self.scheduler.restore_scores(index, block, newly_lost, frame.tick);
                any_lost = true;
            }
        });
        if any_lost {
            link.sent.channels().for_each(|(index, mask)| self.channels[index].supersede_loss(mask));
        }
        if link.outgoing_active {
            for stream in pins::STREAMS {
                while let Some(pin) = self.pins.release_next(stream, link.outgoing.delivered(stream)) {
                    self.lifecycle(frame).confirm_message(pin);
                }
                self.pins.release_holds(stream, link.outgoing.delivered(stream));
            }
        }
    }

    /// Asks the graph what is relevant.
    #[inline]
    pub(crate) fn gather(&mut self, frame: &Frame, scratch: &mut Scratch) {
        packer::prefetch_updates(frame, &self.channels[0]);
        if let Some(pawn) = self.channels.pawn().map(|pawn| self.channels.get(pawn)) {
            frame.world.prefetch_changes(pawn.row(), pawn.baseline());
        }
        self.interest.gather(frame.driver, &frame.view, &mut scratch.offers);
        if let Some(turns) = frame.limits.turns {
            self.backlog.pace(frame, turns, &mut scratch.offers, &mut scratch.backlog);
            scratch.backlogs += usize::from(!self.backlog.is_empty());
        }
    }

    /// Brings the channels up to date with who came and went, and with what changed.
    #[inline]
    pub(crate) fn reconcile(&mut self, frame: &Frame, Scratch { offers, changes, left, sight, .. }: &mut Scratch) {
        if !offers.entered.is_empty() || !offers.left.is_empty() {
            self.channels.prefetch_first_masks();
        }
        self.scope.update(frame, offers, frame.limits.max_channels.saturating_sub(self.channels.len()), changes);
        left.clear();
        if !changes.verdicts.is_empty() {
            if frame.limits.records_sight {
                self.note_sight(frame, &changes.verdicts, sight);
            }
            self.lifecycle(frame).apply(&changes.verdicts, left);
        }
        self.channels.mark_public_changes(frame, &self.scope);
        self.channels.mark_private_changes(frame, &self.scope);
        for channel in offers.due.iter().filter_map(|&row| self.scope.slot(row).channel()) {
            self.channels.get_mut(channel).release();
        }
        if frame.paused {
            self.skip_sending(frame);
        }
    }

    /// In a tick in which nothing is packed, what waits still ages, and a later summary must own up to that.
    #[inline]
    pub(crate) fn skip_sending(&mut self, frame: &Frame) {
        self.sum_up(frame);
    }

    /// Fails if a multicast finds the queue full.
    #[inline]
    pub(crate) fn queue_calls(
        &mut self,
        frame: &Frame,
        link: &mut Link,
        mailbox: &mut Mailbox,
        Scratch { left, calls, message, .. }: &mut Scratch,
    ) -> Result<()> {
        if !mailbox.has_mail() && frame.multicasts.is_empty() {
            return Ok(());
        }
        self.ordering(frame, link, message).queue_calls(mailbox, Leaving::These(left), calls)
    }

    /// Closes the channels of the actors that died, and of those that can sleep.
    #[inline]
    pub(crate) fn retire(&mut self, frame: &Frame, link: &mut Link, scratch: &mut Scratch) {
        if !scratch.changes.dying.is_empty() {
            self.ordering(frame, link, &mut scratch.message).finish_despawns(&scratch.changes.dying);
        }
        self.lifecycle(frame).put_to_sleep(&mut scratch.ready_to_sleep);
    }

    /// Fills the tick's datagrams, and sums up what is left.
    #[inline]
    pub(crate) fn send(&mut self, frame: &Frame, packer: &mut Packer, scratch: &mut Scratch) -> Summary {
        let due = self.find_due(frame, packer.link, scratch);
        let share = StreamShare::claim(packer);
        let was_saturated = self.scheduler.begin_tick();
        if due > 0 {
            scratch.encoder.begin_connection();
            let (mut picked, is_costed) = (None, was_saturated || packer.link.budget.rate.is_some());
            if is_costed {
                let room = Room { bits: share.state_bits(packer), is_datagram_open: packer.room() > 0 };
                let (stages, bunch_room) = ((&self.scope, &self.channels, &self.pins), packer.link.bunch_room());
                let mut costing = Costing::new(frame, stages, &mut scratch.encoder, &mut scratch.quotes, bunch_room);
                if was_saturated || !costing.all_fits(&self.channels, due, room.bits) {
                    picked = Some(self.scheduler.pick(&mut self.channels, &mut costing, &mut scratch.pick, due, room));
                }
            }
            let update_bits = self.pack(frame, packer, scratch, is_costed);
            self.scheduler.learn(picked.unwrap_or_default(), update_bits);
            if update_bits.is_some() && self.scheduler.is_saturated() {
                self.top_up(frame, packer, scratch, share);
            }
        }
        share.spend(packer, frame.schema(), self.scheduler.is_saturated());
        let summary = self.sum_up(frame);
        // On a link that loses datagrams, the client takes silence for a loss, and would draw a stopped actor moving on.
        let is_awaited = std::mem::replace(&mut self.was_sending, due > 0) || summary.lag > 0;
        if due == 0 && is_awaited && packer.link.sent.has_lost_any() && !packer.link.outgoing_active {
            packer.make_room(1);
        }
        summary
    }

    /// Reports the dead rows that the connection still reads, and now and then gives memory back.
    #[inline]
    pub(crate) fn end_tick(&mut self, frame: &Frame, link: &mut Link, needed: &mut Vec<Row>) {
        if frame.world.changes().has_dead() {
            let closing = self.channels.select(Block::closing).map(|channel| self.channels.get(channel).row());
            needed.extend(closing.chain(self.pins.rows()).filter(|&row| frame.world.is_dead(row)));
        }
        self.scope.report_graves(frame.world, needed);
        if frame.tick.is_multiple_of(PRUNE_PERIOD) {
            self.scope.prune_line();
        }
        let turn = frame.tick + frame.view.connection().index() as u64;
        if turn.is_multiple_of(TRIM_PERIOD) {
            self.trim(link);
        }
    }

    #[inline(never)]
    fn trim(&mut self, link: &mut Link) {
        self.interest.trim();
        self.scope.trim();
        self.channels.trim(|| link.sent.channels().map(|(block, _)| block + 1).max().unwrap_or(0));
        self.pins.trim();
        self.scheduler.trim(&self.channels);
        link.sent.trim();
    }
}

impl Replication {
    #[inline]
    fn lifecycle<'a>(&'a mut self, frame: &'a Frame) -> Lifecycle<'a> {
        Lifecycle::new(frame, &mut self.scope, &mut self.channels, &mut self.pins)
    }

    #[inline]
    fn ordering<'a>(&'a mut self, frame: &'a Frame, link: &'a mut Link, message: &'a mut BitWriter) -> Ordering<'a> {
        Ordering::new(frame, (&mut self.scope, &mut self.channels, &mut self.pins), link, message)
    }

    #[cold]
    fn note_sight(&self, frame: &Frame, verdicts: &[(Row, Verdict)], sight: &mut Vec<(u32, Row, bool)>) {
        for &(row, verdict) in verdicts {
            let is_relevant = matches!(verdict, Verdict::Came | Verdict::Stayed);
            if is_relevant != self.scope.slot(row).is_wanted() {
                sight.push((frame.view.connection().index, row, is_relevant));
            }
        }
    }

    /// Marks the channels that may go in this tick, and returns how many they are.
    #[inline]
    fn find_due(&mut self, frame: &Frame, link: &mut Link, scratch: &mut Scratch) -> usize {
        let due = self.channels.find_due(frame);
        if self.pins.is_empty() { due } else { self.ordering(frame, link, &mut scratch.message).hold_back() }
    }

    /// Returns the bits that the updates took, or `None` if it ran out of room.
    #[inline(always)]
    fn pack(&mut self, frame: &Frame, packer: &mut Packer, scratch: &mut Scratch, is_costed: bool) -> Option<usize> {
        let Scratch { encoder, quotes, leftovers, message, .. } = scratch;
        let stages = (&self.scope, &mut self.channels, &self.pins);
        let bits = StatePacker::new(frame, stages, packer, encoder, leftovers).pack(is_costed.then_some(quotes));
        if bits.is_none() {
            self.scheduler.note_out_of_room();
        }
        leftovers.stalled.iter().for_each(|&channel| self.scheduler.note_stalled(channel));
        if !leftovers.oversized.is_empty() {
            self.stream_oversized(frame, packer.link, &mut leftovers.oversized, message);
        }
        bits
    }

    /// Picks again while more is left than the bucket can carry over. A pick goes by estimates, and takes each child to
    /// need a copy of its parents.
    #[inline(never)]
    fn top_up(&mut self, frame: &Frame, packer: &mut Packer, scratch: &mut Scratch, share: StreamShare) {
        let mut last_spare = usize::MAX;
        while let Some(spare) = share.spare_bits(packer).filter(|&spare| spare < last_spare) {
            last_spare = spare;
            let due = self.find_due(frame, packer.link, scratch);
            let (stages, bunch_room) = ((&self.scope, &self.channels, &self.pins), packer.link.bunch_room());
            let mut costing = Costing::new(frame, stages, &mut scratch.encoder, &mut scratch.quotes, bunch_room);
            self.scheduler.pick_again(&mut self.channels, &mut costing, &mut scratch.pick, due, spare);
            packer.restart_updates();
            if self.pack(frame, packer, scratch, true).is_none() || !self.scheduler.is_saturated() {
                break;
            }
        }
    }

    /// Sends the states that are larger than a datagram in the bulk stream, highest score first, while it has room.
    #[cold]
    fn stream_oversized(&mut self, frame: &Frame, link: &mut Link, all: &mut [ChannelIndex], message: &mut BitWriter) {
        all.sort_by_key(|&channel| std::cmp::Reverse(self.scheduler.score(&self.channels, channel).to_bits()));
        for &channel in &*all {
            if link.outgoing.backlog(BULK_STREAM) < STREAM_WINDOW as usize {
                self.channels.mark_sent(channel.block(), 1 << channel.lane(), frame);
                self.ordering(frame, link, message).stream_bind(BULK_STREAM, channel);
            } else {
                self.scheduler.wait_a_turn(&mut self.channels, channel, frame.tick);
            }
        }
    }

    #[inline]
    fn sum_up(&mut self, frame: &Frame) -> Summary {
        let mut streamed =
            Summary { lag: 0, spawns_waiting: self.scope.is_any_starved() || self.backlog.is_any_entering() };
        if !self.pins.is_empty() {
            for channel in self.pins.iter().filter_map(|pin| self.channels.of(&self.scope, pin.row)) {
                streamed.lag = streamed.lag.max(frame.tick - channel.baseline());
                streamed.spawns_waiting |=
                    channel.phase() == Phase::Binding && channel.client_has() < Knowledge::Channel;
            }
        }
        let summary = self.scheduler.sum_up(frame, &mut self.channels, streamed);
        self.channels.rest();
        summary
    }

    /// Forgets the world. Calls that were made before still run. Fails if they do not fit.
    pub(crate) fn reset(&mut self, frame: &Frame, link: &mut Link, mailbox: &mut Mailbox) -> Result<()> {
        let (mut message, mut calls) = Default::default();
        self.ordering(frame, link, &mut message).queue_calls(mailbox, Leaving::All, &mut calls)?;
        let former = std::mem::take(self);
        self.set_features(former.scope.features());
        link.sent.forget_channels();
        Ok(())
    }

    pub(crate) fn set_features(&mut self, features: u64) {
        self.scope.set_features(features);
    }

    /// A new driver starts with new state.
    pub(crate) fn forget_driver(&mut self) {
        self.interest.forget_driver();
    }

    /// The states for calls and the closes for sleepers can pass `max_channels`, but not what the wire can number.
    #[inline]
    pub(crate) fn has_too_many_channels(&self) -> bool {
        self.channels.block_count() * LANES > MAX_CHANNELS
    }

    /// Fetches what this tick reaches through pointers.
    #[inline]
    pub(crate) fn prefetch(&self, world: &World, link: &Link) {
        link.sent.prefetch(|block| self.channels.prefetch_masks(block));
        self.interest.prefetch();
        self.channels.prefetch(world, self.scheduler.is_saturated());
    }

    #[cfg(feature = "internals")]
    pub(crate) fn validate(&self, world: &World) {
        self.backlog.validate(world);
        self.scope.validate();
        self.channels.validate(world, &self.scope);
        self.pins.validate();
        self.scheduler.validate(&self.channels);
    }
}
