//! Encodes each actor's bits once for each baseline, for all the connections of a worker to copy.

use super::Serving;
use super::channels::has_bit;
use super::holdings::Holdings;
use crate::bits::{BitWriter, low_bits};
use crate::codec::bind::{ActorHeader, Bind};
use crate::codec::update::write_update;
use crate::ids::Row;
use crate::wire::bunch::{MAX_AGE, WHOLE};
use crate::world::World;

/// The most bits that a code holds in itself.
pub(super) const MAX_INLINE_BITS: usize = 48;
/// A megabyte: enough for a battle's every actor at every age, and no more than a core's own cache.
const MAX_ENTRIES: usize = 1 << 16;
const MIN_ENTRIES: usize = 1 << 8;
/// Past this the shared bits are dropped, and encoded again as they are needed.
const MAX_ARENA_BYTES: usize = 16 << 20;
const KEPT_ARENA_BYTES: usize = 1 << 20;
/// The variant of a key that stands for a plain spawn.
const SPAWN: u32 = u32::MAX - 1;
const EMPTY: (u64, Code) = (u64::MAX, Code(0));

/// A bunch's body. Its low byte is its length if its bits are in the rest of the word. Otherwise the rest is its
/// length and its place in one of the encoder's buffers.
#[derive(Clone, Copy)]
pub(crate) struct Code(u64);

impl Code {
    const IN_ARENA: u64 = 0xfe;
    const IN_SCRATCH: u64 = 0xff;

    #[inline(always)]
    pub(crate) fn inline(self) -> Option<(u64, u32)> {
        let len = self.0 as u8;
        (usize::from(len) <= MAX_INLINE_BITS).then_some((self.0 >> 8, len.into()))
    }

    /// In bits.
    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.inline().map_or((self.0 >> 8 & low_bits(30)) as usize, |(_, len)| len as usize)
    }
}

/// The age that an update from this baseline is sent with.
#[inline(always)]
pub(crate) fn age_of(baseline: u64, whole: bool, tick: u64) -> u32 {
    if whole || tick - baseline > MAX_AGE { WHOLE } else { (tick - baseline) as u32 }
}

#[derive(Default)]
pub(crate) struct Encoder {
    /// Each key has one place, and the last to come takes it.
    table: Vec<(u64, Code)>,
    arena: BitWriter,
    scratch: BitWriter,
    misses: usize,
    /// How many updates were sent at each age.
    pub(super) demand: [u32; MAX_AGE as usize + 1],
}

impl Encoder {
    /// Sized by the last tick's need, since clearing it is also what brings it into the cache.
    pub(crate) fn begin_tick(&mut self) {
        let entries = std::mem::take(&mut self.misses).clamp(MIN_ENTRIES, MAX_ENTRIES).next_power_of_two();
        self.table.clear();
        self.table.resize(entries, EMPTY);
        // A burst of joins leaves it large.
        if self.arena.capacity() > KEPT_ARENA_BYTES + 8 * self.arena.bytes().len() {
            self.arena = BitWriter::default();
        }
        self.arena.clear();
    }

    /// Makes earlier codes void.
    #[inline]
    pub(crate) fn begin_connection(&mut self) {
        if self.arena.len() > MAX_ARENA_BYTES * 8 {
            self.table.fill(EMPTY);
            self.arena.clear();
        }
    }

    #[inline(always)]
    fn shared(&mut self, row: Row, variant: u32, encode: impl FnOnce(&mut Self) -> Code) -> Code {
        let key = u64::from(row.get()) << 32 | u64::from(variant);
        let place = row.get().wrapping_add(variant.wrapping_mul(0x9e37_79b9) >> 16) as usize & (self.table.len() - 1);
        if self.table[place].0 != key {
            let code = encode(self);
            self.misses += 1;
            if code.0 & 0xff == Code::IN_SCRATCH {
                return code;
            }
            self.table[place] = (key, code);
        }
        self.table[place].1
    }

    /// A code that is not kept for others lasts until the next one is made.
    #[inline(always)]
    fn make(&mut self, keep: bool, write: impl FnOnce(&mut BitWriter)) -> Code {
        self.scratch.clear();
        write(&mut self.scratch);
        let len = self.scratch.len();
        if len <= MAX_INLINE_BITS {
            return Code((self.scratch.peek(0) & low_bits(len as u32)) << 8 | len as u64);
        } else if !keep || self.arena.len() > MAX_ARENA_BYTES * 8 {
            return Code((len as u64) << 8 | Code::IN_SCRATCH);
        }
        let start = self.arena.bytes().len() as u64;
        self.arena.write_bits(self.scratch.bytes(), len);
        self.arena.align();
        Code(start << 38 | (len as u64) << 8 | Code::IN_ARENA)
    }

    #[inline]
    pub(crate) fn put(&self, code: Code, out: &mut BitWriter) {
        match code.inline() {
            Some((bits, len)) => out.write(bits, len),
            None if code.0 & 0xff == Code::IN_SCRATCH => out.write_bits(self.scratch.bytes(), code.len()),
            None => out.write_bits(&self.arena.bytes()[(code.0 >> 38) as usize..], code.len()),
        }
    }

    /// The update that a stranger gets.
    #[inline(always)]
    pub(crate) fn public_update(&mut self, world: &World, row: Row, baseline: u64, age: u32) -> Code {
        let behind = world.tick().0 - baseline;
        if behind >= 1 << 30 {
            return self.update(world, row, world.public_fields(row), baseline, age, false);
        }
        let variant = (behind as u32) << 1 | u32::from(age == WHOLE);
        self.shared(row, variant, |encoder| encoder.update(world, row, world.public_fields(row), baseline, age, true))
    }

    #[inline(never)]
    fn update(&mut self, world: &World, row: Row, live: u64, baseline: u64, age: u32, keep: bool) -> Code {
        let base = (age != WHOLE).then(|| world.words_at(row, baseline));
        self.make(keep, |out| {
            write_update(&world.state(row), world.changed_since(row, baseline) & live, baseline, base, out)
        })
    }

    /// The body of a channel's update, and its age.
    #[inline]
    pub(crate) fn update_of(&mut self, holdings: &Holdings, serving: &Serving, channel: u32) -> (Code, u32) {
        let (world, (block, lane)) = (serving.view.world, holdings.channels.at(channel));
        let (row, baseline) = (block.rows[lane], block.baseline(lane));
        let age = age_of(baseline, has_bit(block.whole, lane), world.tick().0);
        if !has_bit(block.private, lane) {
            let ready_made = serving.ready_made.at(age).get(row).map(|(bits, len)| Code(bits << 8 | u64::from(len)));
            return (ready_made.unwrap_or_else(|| self.public_update(world, row, baseline, age)), age);
        }
        (self.update(world, row, holdings.told(row, world.class_of(row)).audience.live, baseline, age, false), age)
    }

    /// The body of a channel's bind.
    pub(crate) fn bind_of(&mut self, holdings: &Holdings, world: &World, channel: u32) -> Code {
        let (block, lane) = holdings.channels.at(channel);
        let (row, write) = (block.rows[lane], |out: &mut BitWriter| write_bind(holdings, world, channel, out));
        if has_bit(block.fresh, lane) && holdings.detail(row).told.is_none() {
            return self.shared(row, SPAWN, |encoder| encoder.make(true, write));
        }
        self.make(false, write)
    }
}

/// Writes a channel's present state as a bind, whether or not it is binding.
pub(super) fn write_bind(holdings: &Holdings, world: &World, channel: u32, out: &mut BitWriter) {
    let (block, lane) = holdings.channels.at(channel);
    let (row, baseline, fresh) = (block.rows[lane], block.baseline(lane), has_bit(block.fresh, lane));
    let (state, detail) = (world.state(row), holdings.detail(row));
    let facts = detail.told.unwrap_or_else(|| ActorHeader::plain(state.class));
    let unknown = if fresh { u64::MAX } else { detail.unknown };
    let changed = if fresh { 0 } else { world.changed_since(row, baseline) };
    let fields = facts.audience.visible & unknown | facts.audience.live & changed;
    let incarnation = if fresh { world.incarnation(row) } else { 0 };
    Bind { id: world.id_of(row), incarnation, header: facts, fields }.encode(&state, !unknown, baseline, out);
}
