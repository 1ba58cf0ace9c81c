//! The last stage: writes the channels that are due into datagrams. Closes and binds go first, and then updates in
//! the order of their channels.

mod copy;
mod share;

use smallvec::SmallVec;

pub(super) use self::copy::prefetch_updates;
use self::copy::{MAX_COPIED_BITS, Run};
pub(super) use self::share::StreamShare;
use super::Frame;
use super::channels::Channels;
use super::channels::has_bit;
use super::encode::{bind_of, close_of, update_of};
use super::ordering::Prerequisites;
use super::pins::Pins;
use super::scheduler::{MAX_FRAME_BITS, Quotes};
use super::scope::Scope;
use crate::bits::{BitWriter, ones};
use crate::codec::age::Age;
use crate::codec::code::Code;
use crate::codec::encoder::Encoder;
use crate::ids::ChannelIndex;
use crate::link::packer::Packer;
use crate::link::sent::Carried;
use crate::wire::EXTENSIONS;
use crate::wire::bunch::{self, AGE_BITS, KIND_BITS, Kind, frame_bits, gap_code};
use crate::wire::extension::{Extension, MAX_PACE_BITS, SLOWEST_PACE};
use crate::world::links::Relation;

struct OutOfRoom;

/// What a packing could not put in a datagram, in memory that a worker reuses.
#[derive(Default)]
pub(super) struct Leftovers {
    /// Larger than a datagram.
    pub(super) oversized: Vec<ChannelIndex>,
    /// Binds that are too large, or that wait for a parent's.
    pub(super) stalled: Vec<ChannelIndex>,
    /// The parents that were bound in the open datagram, with its sequence number.
    parents: Vec<(u64, ChannelIndex)>,
    /// The slow actors that were bound. Their paces go last, since a family has made room for its binds alone.
    slow: Vec<ChannelIndex>,
    /// Room to put one bunch together.
    bunch: BitWriter,
}

pub(super) struct StatePacker<'a, 'p> {
    frame: &'a Frame<'a>,
    scope: &'a Scope,
    channels: &'a mut Channels,
    pins: &'a Pins,
    packer: &'a mut Packer<'p>,
    encoder: &'a mut Encoder,
    leftovers: &'a mut Leftovers,
}

impl<'a, 'p> StatePacker<'a, 'p> {
    #[inline(always)]
    pub(super) fn new(
        frame: &'a Frame,
        (scope, channels, pins): (&'a Scope, &'a mut Channels, &'a Pins),
        packer: &'a mut Packer<'p>,
        encoder: &'a mut Encoder,
        leftovers: &'a mut Leftovers,
    ) -> Self {
        leftovers.oversized.clear();
        leftovers.stalled.clear();
        leftovers.parents.clear();
        leftovers.slow.clear();
        Self { frame, scope, channels, pins, packer, encoder, leftovers }
    }

    /// Packs all that is due, with its `quotes` if it was costed. Returns the bits that the updates took, or
    /// `None` if it ran out of room.
    #[inline(always)]
    pub(super) fn pack(mut self, quotes: Option<&[Quotes]>) -> Option<usize> {
        self.pack_closes_and_binds().and_then(|()| self.pack_updates(quotes)).ok()
    }

    fn note_sent(&mut self, index: usize, mask: u64) {
        if mask != 0 {
            self.packer.carry(Carried::Channels { block: index as u32, mask });
            self.channels.mark_sent(index, mask, self.frame);
        }
    }

    #[inline]
    fn make_room(&mut self, bits: usize) -> Result<(), OutOfRoom> {
        if self.packer.make_room(bits) { Ok(()) } else { Err(OutOfRoom) }
    }

    #[inline]
    fn pack_closes_and_binds(&mut self) -> Result<(), OutOfRoom> {
        for index in self.channels.busy() {
            let block = &self.channels[index];
            if block.due() == 0 {
                continue;
            }
            let (closes, binds) = (block.due() & block.closing(), block.due() & block.binding());
            for lane in ones(closes) {
                self.pack_close(ChannelIndex::at(index, lane))?;
            }
            for channel in ones(binds).map(|lane| ChannelIndex::at(index, lane)) {
                // A parent may have gone already, ahead of its child.
                if self.channels.get(channel).is_due() {
                    self.pack_bind(channel)?;
                }
            }
        }
        while let Some(channel) = self.leftovers.slow.pop() {
            self.pack_pace(channel);
        }
        Ok(())
    }

    fn pack_close(&mut self, channel: ChannelIndex) -> Result<(), OutOfRoom> {
        self.leftovers.bunch.clear();
        close_of(self.frame.world, self.channels, channel).encode(&mut self.leftovers.bunch);
        self.make_room(KIND_BITS + self.leftovers.bunch.len())?;
        bunch::write_kind(Kind::Close, self.packer.out);
        self.packer.out.write_bits(self.leftovers.bunch.bytes(), self.leftovers.bunch.len());
        self.note_sent(channel.block(), 1 << channel.lane());
        Ok(())
    }

    /// A child's bind goes only behind those of its unacked parents, in the same datagram, so that no loss can leave a
    /// client with a child and no parent.
    fn pack_bind(&mut self, channel: ChannelIndex) -> Result<(), OutOfRoom> {
        let (world, scope) = (self.frame.world, self.scope);
        let prerequisites = Prerequisites::new(world, scope, self.channels, self.pins);
        let mut family = prerequisites.unsure_ancestors(channel);
        let size = |index| frame_bits(index) + bind_of(self.frame, scope, self.channels.get(index), self.encoder).len();
        let sizes: SmallVec<[usize; 4]> = family.iter().copied().chain([channel]).map(size).collect();
        let total: usize = sizes.iter().sum();
        if total + MAX_FRAME_BITS > self.packer.link.bunch_room() || prerequisites.is_any_held_back(&family) {
            // With parents, it waits for their ack. Without, it is too large.
            if family.is_empty() {
                self.leftovers.oversized.push(channel);
            }
            self.leftovers.stalled.push(channel);
            return Ok(());
        }
        let is_here = |parent: &&ChannelIndex| self.leftovers.parents.contains(&(self.packer.sequence(), **parent));
        let mut already_here = family.iter().take_while(is_here).count();
        if self.packer.room() < sizes[already_here..].iter().sum() {
            self.make_room(total)?;
            already_here = 0;
        }
        let sequence = self.packer.sequence();
        self.leftovers.parents.retain(|parent| parent.0 == sequence);
        family.push(channel);
        for &index in &family[already_here..] {
            let code = bind_of(self.frame, scope, self.channels.get(index), self.encoder);
            bunch::write_kind(Kind::Bind, self.packer.out);
            bunch::write_channel(index, self.packer.out);
            self.encoder.put(self.frame.cache, code, self.packer.out);
            let mut channel = self.channels.get_mut(index);
            channel.note_bind_sent();
            if !world.sources(channel.row(), Relation::Parent).is_empty() {
                self.leftovers.parents.push((sequence, index));
            }
            self.note_sent(index.block(), 1 << index.lane());
            if has_bit(self.channels[index.block()].throttled(), index.lane()) || self.packer.link.send_hertz.is_some()
            {
                self.leftovers.slow.push(index);
            }
        }
        Ok(())
    }

    /// Tells the client how far behind to draw a new actor. If this is left out or lost, it learns from the updates.
    #[cold]
    fn pack_pace(&mut self, channel: ChannelIndex) {
        let row = self.channels.get(channel).row();
        let rates = self.frame.world.frequency_of(row).into_iter().chain(self.packer.link.send_hertz);
        let hertz = rates.fold(f32::INFINITY, f32::min);
        let ticks = (hertz * self.frame.tick_length.as_secs_f32()).recip();
        // An update may go an eighth of a tick early.
        let period = if ticks.is_finite() && hertz >= SLOWEST_PACE { (ticks - 0.125).ceil() as u16 } else { 0 };
        if period > 1 && self.scope.features() & EXTENSIONS != 0 && self.packer.make_room(MAX_PACE_BITS) {
            Extension::Pace { channel, period }.encode(&mut self.leftovers.bunch, self.packer.out);
        }
    }

    /// Returns the bits that they took.
    #[inline]
    fn pack_updates(&mut self, quotes: Option<&[Quotes]>) -> Result<usize, OutOfRoom> {
        let mut bits = 0;
        for index in self.channels.busy() {
            let block = &self.channels[index];
            let mut left = if block.due() == 0 { continue } else { block.due() & !(block.binding() | block.closing()) };
            let first_of = |left: u64| ChannelIndex::at(index, left.trailing_zeros() as usize);
            let quotes = quotes.map(|quotes| &quotes[index]);
            while left != 0 {
                // The first update opens the datagram, and then goes the fast way like the others.
                if self.packer.room() == 0
                    && let (code, _) = self.known_update(first_of(left), quotes)
                    && (1..=MAX_COPIED_BITS).contains(&code.len())
                {
                    self.open_for_update(first_of(left), code.len())?;
                }
                let packer = &mut *self.packer;
                let before = packer.out.len();
                let mut run = Run { cursor: packer.cursor, age: packer.age, left, limit: before + packer.room() };
                match quotes {
                    Some(quotes) => run.copy_quoted(quotes, index, self.frame, self.encoder, packer.out),
                    None => run.copy(self.channels, index, (self.frame, self.scope), self.encoder, packer.out),
                }
                packer.cursor = run.cursor;
                packer.age = run.age;
                bits += packer.out.len() - before;
                self.note_sent(index, left & !run.left);
                left = run.left;
                if left != 0 {
                    bits += self.pack_update(first_of(left), quotes)?;
                    left &= left - 1;
                }
            }
        }
        Ok(bits)
    }

    /// A channel's update if it takes no encoding, or else [`Code::NONE`].
    #[inline]
    fn known_update(&self, index: ChannelIndex, quotes: Option<&Quotes>) -> (Code, Age) {
        if let Some(quotes) = quotes {
            return quotes.get(index.lane());
        }
        let channel = self.channels.get(index);
        let age = channel.age(self.frame.tick);
        let is_its_own = channel.is_private() || age == Age::WHOLE && channel.is_throttled();
        (if is_its_own { Code::NONE } else { self.frame.cache.at(age).get(channel.row()) }, age)
    }

    /// In a new datagram the gap is from zero, and the age must be set.
    #[inline]
    fn open_for_update(&mut self, channel: ChannelIndex, bits: usize) -> Result<(), OutOfRoom> {
        self.make_room(AGE_BITS + gap_code(channel.get()).1 as usize + bits)
    }

    /// An update that is very long, or near the end of a datagram. Returns the bits that it took.
    fn pack_update(&mut self, channel: ChannelIndex, quotes: Option<&Quotes>) -> Result<usize, OutOfRoom> {
        let (code, age) = match self.known_update(channel, quotes) {
            (Code::NONE, _) => update_of(self.frame, (self.scope, self.channels), channel, self.encoder),
            known => known,
        };
        if code.len() + MAX_FRAME_BITS > self.packer.link.bunch_room() {
            self.leftovers.oversized.push(channel);
            return Ok(0);
        }
        // To the bit, so that where a datagram ends does not depend on which updates took the fast way.
        let age_bits = if self.packer.age == age { 0 } else { AGE_BITS };
        if age_bits + gap_code(channel.get() - self.packer.cursor).1 as usize + code.len() > self.packer.room() {
            self.open_for_update(channel, code.len())?;
        }
        let packer = &mut *self.packer;
        let before = packer.out.len();
        if packer.age != age {
            bunch::write_age(age, packer.out);
            packer.age = age;
        }
        let (gap, gap_len) = gap_code(channel.get() - packer.cursor);
        packer.out.write(gap, gap_len);
        packer.cursor = channel.get() + 1;
        self.encoder.put(self.frame.cache, code, packer.out);
        let bits = packer.out.len() - before;
        self.note_sent(channel.block(), 1 << channel.lane());
        Ok(bits)
    }
}
