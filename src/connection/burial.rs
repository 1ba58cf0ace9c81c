//! The end of the actors that died in this tick, behind their last calls and states.

use super::holdings::{Holdings, state};
use super::transitions::reason_for;
use super::{Scratch, Serving};
use crate::bits::BitWriter;
use crate::ids::Row;
use crate::link::Link;
use crate::schema::CALL_STREAM;
use crate::wire::bunch::RemoveReason;
use crate::wire::message::Message;
use crate::world::{Flags, World};

impl Holdings {
    /// Removes the actors that died in this tick, now that their last calls are in the stream.
    pub(super) fn bury(&mut self, serving: &Serving, link: &mut Link, scratch: &mut Scratch) {
        let world = serving.view.world;
        for &row in scratch.dying.iter().filter(|&&row| world.is(row, Flags::REPLACES)) {
            if self.has_last_state(world, row) {
                self.bury_namesakes(serving, link, row, &mut scratch.bits);
            }
        }
        for &row in &scratch.dying {
            self.bury_one(serving, link, row, &mut scratch.bits);
        }
    }

    /// Ends the earlier actors with this one's id that died in this tick, so that a message cannot bring it ahead of
    /// their last states.
    #[cold]
    pub(super) fn bury_namesakes(&mut self, serving: &Serving, link: &mut Link, row: Row, out: &mut BitWriter) {
        let world = serving.view.world;
        while let Some(former) = self.unburied_namesake(world, row) {
            self.bury_one(serving, link, former, out);
            if let Some(channel) = self.slot(former).channel().filter(|_| !self.awaits_bulk(world, former)) {
                self.stream_close(serving, link, channel);
            }
        }
    }

    fn has_last_state(&self, world: &World, row: Row) -> bool {
        self.slot(row).is(state::WANTED) && (world.is(row, Flags::TORN_OFF) || world.class_of(row).settings.final_state)
    }

    fn bury_one(&mut self, serving: &Serving, link: &mut Link, row: Row, out: &mut BitWriter) {
        let world = serving.view.world;
        let torn_off = world.is(row, Flags::TORN_OFF);
        if self.has_last_state(world, row) {
            self.stream_state(serving, link, row, true, out);
            // Its close may be lost or held back, and a successor's spawn would then end it with no reason given.
            if torn_off {
                let notice = Message::TornOff { actor: world.id_of(row), incarnation: world.incarnation(row) };
                let end = link.queue().push(CALL_STREAM, &notice.to_bytes(serving.tick));
                self.pin_until(end, row, serving.tick);
            }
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
