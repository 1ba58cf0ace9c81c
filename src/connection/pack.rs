//! Writes the picked channels into datagrams: closes, then binds, then updates in the order of their channels.

use smallvec::SmallVec;

use super::channels::{LANES, channel_of, has_bit};
use super::copy::Run;
use super::costing::{Costing, MAX_FRAME_BITS};
use super::holdings::Holdings;
use super::{Scratch, Serving};
use crate::bits::ones;
use crate::link::packer::Packer;
use crate::link::sent::Carried;
use crate::link::stream::STREAM_WINDOW;
use crate::schema::BULK_STREAM;
use crate::wire::bunch::{self, AGE_BITS, KIND_BITS, Kind, Summary, channel_code, gap_code};
use crate::world::World;
use crate::world::links::Relation;

impl Holdings {
    /// Fills the tick's datagrams. State and the streams each have half the budget if they need it, and may use what
    /// the other leaves.
    #[inline]
    pub(super) fn pack(&mut self, serving: &Serving, packer: &mut Packer, scratch: &mut Scratch) -> Summary {
        let due = self.find_due(serving, packer.link);
        let (reserved, share) = if packer.link.outgoing_active { reserve_for_streams(packer) } else { (0, 0) };
        let was_saturated = std::mem::take(&mut self.schedule.saturated);
        if due > 0 {
            scratch.encoder.begin_connection();
            let mut picked = None;
            if was_saturated || packer.link.budget.rate.is_some() {
                let (room, blocks) = (packer.bits_left() - reserved, self.channels.block_count());
                let Scratch { encoder, quotes, arena, places, .. } = scratch;
                let mut costing = Costing::new(serving, encoder, quotes, blocks, packer.link.bunch_room());
                if was_saturated || !costing.all_fits(self, due, room) {
                    picked = Some(self.pick(&mut costing, arena, Some(places), due, (room, packer.room() > 0)));
                }
            }
            match self.pack_state(serving, packer, scratch, picked.is_some()) {
                Some(bits) => {
                    self.schedule.guesses.learn(picked.unwrap_or_default(), bits);
                    if self.schedule.saturated && spare_bits(packer, share).is_some() {
                        self.top_up(serving, packer, scratch, share);
                    }
                }
                None => self.schedule.guesses.note_overrun(),
            }
        }
        if packer.link.outgoing_active {
            let spent = packer
                .pack_outgoing(serving.view.world.schema(), if self.schedule.saturated { share } else { usize::MAX });
            packer.link.outgoing.credit = packer.link.outgoing.credit.saturating_sub(spent);
        }
        self.sum_up(serving)
    }

    /// Picks again while more is left than the bucket can carry over. A pick goes by estimates, and takes each child to
    /// need a copy of its parents.
    #[cold]
    fn top_up(&mut self, serving: &Serving, packer: &mut Packer, scratch: &mut Scratch, streams_share: usize) {
        let mut last_room = usize::MAX;
        while let Some(room) = spare_bits(packer, streams_share).filter(|&room| room < last_room) {
            last_room = room;
            let (due, blocks) = (self.find_due(serving, packer.link), self.channels.block_count());
            let Scratch { encoder, quotes, arena, .. } = scratch;
            let mut costing = Costing::new(serving, encoder, quotes, blocks, packer.link.bunch_room());
            self.pick(&mut costing, arena, None, due, (room, true));
            packer.restart_updates();
            if self.pack_state(serving, packer, scratch, true).is_none() || !self.schedule.saturated {
                break;
            }
        }
    }

    /// Packs all of `send`. Returns the bits that its updates took, or `None` when it runs out of room.
    #[inline(always)]
    fn pack_state(
        &mut self,
        serving: &Serving,
        packer: &mut Packer,
        scratch: &mut Scratch,
        is_picked: bool,
    ) -> Option<usize> {
        scratch.numbers.clear();
        let update_bits = self
            .pack_phases(serving, packer, scratch)
            .and_then(|()| self.pack_updates(serving, packer, scratch, is_picked));
        self.schedule.saturated |= update_bits.is_none();
        if !scratch.numbers.is_empty() {
            self.freeze(serving, packer, scratch);
        }
        update_bits
    }

    fn note_sent(&mut self, packer: &mut Packer, index: usize, mask: u64) {
        if mask != 0 {
            packer.carry(Carried::Channels { block: index as u32, mask });
            self.schedule.mark_sent(index, &mut self.channels[index], mask, packer.now);
        }
    }

    /// Gives `None` when it runs out of room.
    #[inline]
    fn pack_phases(&mut self, serving: &Serving, packer: &mut Packer, scratch: &mut Scratch) -> Option<()> {
        scratch.parents.clear();
        for index in self.channels.busy() {
            let block = &self.channels[index];
            if block.send == 0 {
                continue;
            }
            let (closes, binds) = (block.send & block.closing, block.send & block.binding);
            for lane in ones(closes) {
                scratch.bits.clear();
                self.close_of(serving, channel_of(index, lane)).encode(&mut scratch.bits);
                packer.make_room(KIND_BITS + scratch.bits.len()).then_some(())?;
                bunch::write_kind(Kind::Close, packer.out);
                packer.out.write_bits(scratch.bits.bytes(), scratch.bits.len());
                self.note_sent(packer, index, 1 << lane);
            }
            for lane in ones(binds) {
                // It may have gone ahead of a child.
                if has_bit(self.channels[index].send, lane) {
                    self.pack_bind(serving, packer, scratch, channel_of(index, lane))?;
                }
            }
        }
        Some(())
    }

    /// The channels of the parents that the client is not known to have, from the top down.
    #[inline]
    pub(super) fn unsure_ancestors(&self, world: &World, channel: u32) -> SmallVec<[u32; 4]> {
        let (block, lane) = self.channels.at(channel);
        let first = has_bit(block.child, lane).then_some(block.rows[lane]);
        let parents = std::iter::successors(first, |&row| world.link(row, Relation::Parent)).skip(1);
        let is_fresh = |&channel: &u32| has_bit(self.channels.at(channel).0.fresh, channel as usize % LANES);
        let mut unsure: SmallVec<_> = parents.map_while(|row| self.slot(row).channel().filter(is_fresh)).collect();
        unsure.reverse();
        unsure
    }

    /// Whether any of these binds is in a stream, or waits for one.
    pub(super) fn is_any_held_back(&self, world: &World, channels: &[u32]) -> bool {
        let mut lanes = channels.iter().map(|&channel| self.channels.at(channel));
        lanes.any(|(block, lane)| has_bit(block.frozen, lane) || self.is_overtaking(world, block.rows[lane]))
    }

    /// A child's bind goes only behind those of its unacked parents, in the same datagram, so that no loss can leave a
    /// client with a child and no parent.
    fn pack_bind(&mut self, serving: &Serving, packer: &mut Packer, scratch: &mut Scratch, channel: u32) -> Option<()> {
        let (world, encoder) = (serving.view.world, &mut scratch.encoder);
        let mut family = self.unsure_ancestors(world, channel);
        let mut size =
            |channel: u32| KIND_BITS + channel_code(channel).1 as usize + encoder.bind_of(self, world, channel).len();
        let sizes: SmallVec<[usize; 4]> = family.iter().copied().chain([channel]).map(&mut size).collect();
        let total: usize = sizes.iter().sum();
        if total + MAX_FRAME_BITS > packer.link.bunch_room() || self.is_any_held_back(world, &family) {
            // With parents, it waits for their ack. Without, it is too large.
            scratch.numbers.extend(family.is_empty().then_some(channel));
            self.note_stalled(channel);
            return Some(());
        }
        let here = family.iter().take_while(|&&parent| scratch.parents.contains(&(packer.sequence(), parent))).count();
        let skip =
            if packer.room() >= sizes[here..].iter().sum() { here } else { packer.make_room(total).then_some(0)? };
        scratch.parents.retain(|parent| parent.0 == packer.sequence());
        family.push(channel);
        for &channel in &family[skip..] {
            let code = encoder.bind_of(self, world, channel);
            bunch::write_kind(Kind::Bind, packer.out);
            bunch::write_channel(channel, packer.out);
            encoder.put(code, packer.out);
            let (block, lane) = self.channels.at_mut(channel);
            block.told |= 1 << lane;
            if !world.sources(block.rows[lane], Relation::Parent).is_empty() {
                scratch.parents.push((packer.sequence(), channel));
            }
            self.note_sent(packer, channel as usize / LANES, 1 << lane);
        }
        Some(())
    }

    /// Returns the bits that they took, or `None` when it runs out of room.
    #[inline]
    fn pack_updates(
        &mut self,
        serving: &Serving,
        packer: &mut Packer,
        scratch: &mut Scratch,
        is_picked: bool,
    ) -> Option<usize> {
        let mut bits = 0;
        for index in self.channels.busy() {
            let block = &self.channels[index];
            let mut left = if block.send == 0 { continue } else { block.send & !(block.binding | block.closing) };
            while left != 0 {
                // The first update opens the datagram, and then goes the fast way like the others.
                if packer.room() == 0 {
                    let channel = channel_of(index, left.trailing_zeros() as usize);
                    let len = self.public_update_len(serving, channel);
                    len.is_none_or(|len| open_for_update(packer, channel, len)).then_some(())?;
                }
                let (before, limit) = (packer.out.len(), packer.out.len() + packer.room());
                let mut run = Run { cursor: packer.cursor, age: packer.age, left, limit };
                if is_picked {
                    run.copy_quoted(&scratch.quotes[index], index, serving, &mut scratch.encoder, packer.out);
                } else {
                    run.copy(&self.channels[index], index, serving, &mut scratch.encoder, packer.out);
                }
                (packer.cursor, packer.age) = (run.cursor, run.age);
                bits += packer.out.len() - before;
                self.note_sent(packer, index, left & !run.left);
                left = run.left;
                if left != 0 {
                    bits +=
                        self.pack_update(serving, packer, scratch, channel_of(index, left.trailing_zeros() as usize))?;
                    left &= left - 1;
                }
            }
        }
        Some(bits)
    }

    /// An update that is private, long, or the last of a datagram.
    fn pack_update(
        &mut self,
        serving: &Serving,
        packer: &mut Packer,
        scratch: &mut Scratch,
        channel: u32,
    ) -> Option<usize> {
        let (code, age) = scratch.encoder.update_of(self, serving, channel);
        if code.len() + MAX_FRAME_BITS > packer.link.bunch_room() {
            scratch.numbers.push(channel);
            return Some(0);
        }
        // To the bit, so that where a datagram ends does not depend on which updates took the fast way.
        let frame = gap_code(channel - packer.cursor).1 as usize + if packer.age == age { 0 } else { AGE_BITS };
        (frame + code.len() <= packer.room() || open_for_update(packer, channel, code.len())).then_some(())?;
        let before = packer.out.len();
        if std::mem::replace(&mut packer.age, age) != age {
            bunch::write_age(age, packer.out);
        }
        let (gap, gap_len) = gap_code(channel - std::mem::replace(&mut packer.cursor, channel + 1));
        packer.out.write(gap, gap_len);
        scratch.encoder.put(code, packer.out);
        self.note_sent(packer, channel as usize / LANES, 1 << (channel as usize % LANES));
        Some(packer.out.len() - before)
    }

    /// Sends the updates that are larger than a datagram in the bulk stream, highest score first, while it has room.
    #[cold]
    fn freeze(&mut self, serving: &Serving, packer: &mut Packer, scratch: &mut Scratch) {
        scratch.numbers.sort_by_key(|&channel| !self.schedule.score(self.channels.at(channel).0, channel).to_bits());
        for &channel in &scratch.numbers {
            if packer.link.outgoing.backlog(BULK_STREAM) < STREAM_WINDOW as usize {
                self.schedule.mark_sent(
                    channel as usize / LANES,
                    self.channels.at_mut(channel).0,
                    1 << (channel as usize % LANES),
                    serving.now,
                );
                self.stream_bind(serving, packer.link, BULK_STREAM, channel, &mut scratch.bits);
            } else {
                self.schedule.wait_a_turn(self.channels.at_mut(channel).0, channel, serving.tick);
                self.note_stalled(channel);
            }
        }
    }
}

/// In a new datagram the gap is from zero, and the age must be set.
#[inline]
fn open_for_update(packer: &mut Packer, channel: u32, bits: usize) -> bool {
    packer.make_room(AGE_BITS + gap_code(channel).1 as usize + bits)
}

/// The bits that state may still take in this tick, if they are more than the bucket can carry over to the next.
#[inline]
fn spare_bits(packer: &Packer, streams_share: usize) -> Option<usize> {
    let spare = packer.bits_left().saturating_sub(streams_share);
    (packer.link.budget.rate.is_some() && spare >= packer.link.bunch_room()).then_some(spare)
}

/// The bits that the streams are sure to get in this tick, and those that they may take if state leaves them.
fn reserve_for_streams(packer: &mut Packer) -> (usize, usize) {
    let (left, link) = (packer.bits_left(), &mut *packer.link);
    let half = if link.budget.rate.is_some() {
        (link.budget.allowance() * 4).min(left / 2 + link.datagram_size * 4)
    } else {
        left / 2
    };
    // Only what is ready saves up. A claim made while idle would be paid out of the state's half.
    link.outgoing.credit = (link.outgoing.credit.min(link.datagram_size * 8) + half).min(link.outgoing.ready_bits());
    // The bucket saves up one datagram and no more, so a full one must be enough for the largest bunch.
    let (size, refill) = (link.datagram_size, link.budget.allowance());
    let is_saved_up = link.budget.rate.is_some() && refill < size && link.budget.available() >= size + refill;
    let share = link.outgoing.credit.min(left);
    (if is_saved_up { share.min(left.saturating_sub(link.bunch_room())) } else { share }, share)
}
