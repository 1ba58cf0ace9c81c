//! What one client holds, or is about to: a slot for each actor, and a channel for each that is awake.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::channels::{Channels, channel_of, has_bit};
use super::schedule::Schedule;
use crate::bits::ones;
use crate::codec::bind::ActorHeader;
use crate::ids::{Row, Time};
use crate::link::Link;
use crate::schema::class::Class;
use crate::wire::packet::Ack;
use crate::world::{NONE, World};

/// The bits of [`Slot::flags`].
pub(crate) mod state {
    /// The client should hold it, and gets its changes.
    pub(crate) const WANTED: u8 = 1;
    pub(crate) const LINGERING: u8 = 1 << 1;
    /// It is out of range, and the client keeps it asleep.
    pub(crate) const KEPT: u8 = 1 << 2;
    /// It is wanted, and waits for a free channel.
    pub(crate) const STARVED: u8 = 1 << 3;
    /// In this tick, an offer by distance ended.
    pub(crate) const LEFT_RANGE: u8 = 1 << 4;
    /// In this tick, some other offer ended.
    pub(crate) const LEFT_OTHERWISE: u8 = 1 << 5;
    /// In this tick, it was taken from the line of those that wait for a channel.
    pub(crate) const CALLED_UP: u8 = 1 << 6;
}

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) channel: u32,
    pub(crate) offers: u16,
    /// It wraps, and the actor then merely goes unpaced.
    pub(crate) paced_offers: u8,
    pub(crate) flags: u8,
}

impl Default for Slot {
    fn default() -> Self {
        Self { channel: NONE, offers: 0, paced_offers: 0, flags: 0 }
    }
}

impl Slot {
    #[inline]
    pub(crate) fn is(&self, any_of: u8) -> bool {
        self.flags & any_of != 0
    }

    #[inline]
    pub(crate) fn channel(&self) -> Option<u32> {
        (self.channel != NONE).then_some(self.channel)
    }
}

/// What few slots have.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Detail {
    /// What the client was last told, unless it is the class's plain facts.
    pub(crate) told: Option<ActorHeader>,
    /// While it binds, the fields that the client may have wrong even if they did not change.
    pub(crate) unknown: u64,
    /// How many messages about it are unacked, in the calls' stream and in the bulk one.
    pub(crate) pins: [u32; 2],
    pub(crate) freezes: u32,
    /// The tick of its latest state that is unacked in the calls' stream, or zero.
    pub(crate) streamed: u64,
}

/// What few connections have.
#[derive(Default)]
pub(crate) struct Rare {
    /// The linked actors that are offered or linger, and those with all that they bring along.
    pub(crate) seeds: FxHashSet<Row>,
    pub(crate) family: FxHashSet<Row>,
    /// The slots whose class has a filter, which is asked on every tick.
    pub(crate) filtered: FxHashSet<Row>,
    pub(crate) starved: Vec<Row>,
    /// The channels that had their turn, and wait for a stream. Their scores go on growing, so no child may have those.
    pub(crate) stalled: FxHashSet<u32>,
    /// When each kept actor left, and whether the client had its state of the tick before.
    pub(crate) kept: FxHashMap<Row, (u64, bool)>,
    /// Oldest first. An entry that `kept` does not agree with is stale.
    pub(crate) kept_order: VecDeque<(Row, u64)>,
    pub(crate) pins: [VecDeque<super::streamed::Pin>; 2],
}

#[derive(Default)]
pub(crate) struct Holdings {
    pub(crate) slots: FxHashMap<Row, Slot>,
    pub(crate) details: FxHashMap<Row, Detail>,
    /// When each lingering actor goes. One that lingers for ever is not here.
    pub(crate) lingering: FxHashMap<Row, Time>,
    pub(crate) rare: Option<Box<Rare>>,
    pub(crate) schedule: Schedule,
    pub(crate) channels: Channels,
}

impl Holdings {
    pub(crate) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    #[inline]
    pub(crate) fn slot(&self, row: Row) -> Slot {
        self.slots.get(&row).copied().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn detail(&self, row: Row) -> Detail {
        if self.details.is_empty() { Detail::default() } else { self.details.get(&row).copied().unwrap_or_default() }
    }

    #[inline]
    pub(crate) fn edit_detail(&mut self, row: Row, edit: impl FnOnce(&mut Detail)) {
        let before = self.detail(row);
        let mut detail = before;
        edit(&mut detail);
        match detail {
            _ if detail == before => None,
            _ if detail == Detail::default() => self.details.remove(&row),
            _ => self.details.insert(row, detail),
        };
    }

    #[inline]
    pub(crate) fn told(&self, row: Row, class: &Class) -> ActorHeader {
        self.detail(row).told.unwrap_or_else(|| ActorHeader::plain(class))
    }

    /// Stores a slot, or forgets it if nothing needs it.
    #[inline]
    pub(crate) fn put_slot(&mut self, row: Row, slot: Slot) {
        if slot.channel != NONE || slot.offers != 0 || slot.flags != 0 {
            self.slots.insert(row, slot);
            return;
        }
        self.slots.remove(&row);
        self.edit_detail(row, |detail| (detail.told, detail.unknown) = (None, 0));
        if let Some(rare) = &mut self.rare {
            rare.filtered.remove(&row);
        }
    }

    /// Whether the client lacks, or has not acked, something of an actor whose channel is open and not closing.
    pub(crate) fn is_behind(&self, channel: u32, world: &World) -> bool {
        let (block, lane) = self.channels.at(channel);
        let row = block.rows[lane];
        has_bit(block.binding, lane)
            || world.changed_since(row, block.baseline(lane)) & self.told(row, world.class_of(row)).audience.live != 0
    }

    /// Flips the bits of the channels that an ack speaks of.
    #[inline]
    pub(crate) fn apply_ack(&mut self, link: &mut Link, ack: &Ack, heard: Time, tick: u64) {
        let mut any_lost = false;
        link.apply_ack(ack, heard, |index, mask, sent_at, arrived| {
            let block = &mut self.channels[index];
            let mask = block.current(mask, sent_at);
            if !arrived {
                self.schedule.restore_scores(index, block, mask & !block.lost, tick);
                block.lost |= mask;
                any_lost = true;
                return;
            }
            block.acknowledge(mask, sent_at);
            for lane in ones(mask & (block.binding | block.closing)) {
                self.finish_phase(channel_of(index, lane));
            }
        });
        if any_lost {
            // A later send holds everything that the lost one did.
            link.sent.channels().for_each(|(index, mask)| self.channels[index].lost &= !mask);
        }
        if link.outgoing_active {
            self.release_pins(link);
        }
    }

    /// The client has acked a channel's bind or close.
    pub(crate) fn finish_phase(&mut self, channel: u32) {
        let (block, lane) = self.channels.at_mut(channel);
        let (row, bit) = (block.rows[lane], 1 << lane);
        if has_bit(block.binding, lane) {
            (block.binding, block.fresh, block.bound) = (block.binding & !bit, block.fresh & !bit, block.bound | bit);
            self.edit_detail(row, |detail| detail.unknown = 0);
        } else {
            self.channels.free(channel);
            self.put_slot(row, Slot { channel: NONE, ..self.slot(row) });
        }
    }

    /// Drops from the line for a channel those that have stopped waiting, and those that are in it twice.
    pub(crate) fn prune_starved(&mut self) {
        if let Some(rare) = self.rare.as_mut().filter(|rare| !rare.starved.is_empty()) {
            let mut seen = FxHashSet::default();
            rare.starved
                .retain(|&row| self.slots.get(&row).is_some_and(|slot| slot.is(state::STARVED)) && seen.insert(row));
        }
    }

    /// Reports the dead rows that this connection still reads.
    #[inline]
    pub(crate) fn report_needed(&self, world: &World, needed: &mut Vec<Row>) {
        let closing = self.channels.select(|block| block.closing).map(|(_, row)| row);
        let pinned = self.rare.iter().flat_map(|rare| rare.pins.iter().flatten()).map(|pin| pin.row);
        needed.extend(closing.chain(pinned).filter(|&row| world.is_dead(row)));
    }
}
