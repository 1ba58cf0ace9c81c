//! Encodes on demand what the [cache](super::cache) lacks, once for all the connections of a worker to copy.

use super::age::{AGES, Age};
use crate::bits::{BitWriter, low_bits};
use crate::ids::Row;

/// The most bits that a code holds in itself.
const MAX_INLINE_BITS: usize = 48;
/// A megabyte: enough for a battle's every actor at every age, and no more than a core's own cache.
const MAX_ENTRIES: usize = 1 << 16;
const MIN_ENTRIES: usize = 1 << 8;
/// Past this the shared bits are dropped, and encoded again as they are needed.
const MAX_ARENA_BYTES: usize = 16 << 20;
const KEPT_ARENA_BYTES: usize = 1 << 20;
const EMPTY: (Key, Code) = (Key(u64::MAX), Code(0));

/// Names bits that are the same for every connection in a tick: a row, above what is sent of it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Key(u64);

impl Key {
    /// `None` if the baseline is too many ticks `behind` to have a key.
    #[inline(always)]
    pub(crate) fn update(row: Row, behind: u64, age: Age) -> Option<Self> {
        (behind < 1 << 30).then(|| Self(u64::from(row.get()) << 32 | behind << 1 | u64::from(age == Age::WHOLE)))
    }

    pub(crate) fn plain_spawn(row: Row) -> Self {
        Self(u64::from(row.get()) << 32 | u64::from(u32::MAX - 1))
    }

    /// Neighbouring rows stay neighbours.
    #[inline(always)]
    fn hash(self) -> usize {
        ((self.0 >> 32) as u32).wrapping_add((self.0 as u32).wrapping_mul(0x9e37_79b9) >> 16) as usize
    }
}

/// A bunch's body. The low byte is its length if its bits are in the rest of the word. Otherwise the rest is its
/// length and its offset in one of the encoder's buffers.
#[derive(Clone, Copy)]
pub(crate) struct Code(u64);

impl Code {
    const IN_ARENA: u64 = 0xfe;
    const IN_SCRATCH: u64 = 0xff;

    #[inline(always)]
    pub(crate) fn from_bits(bits: u64, len: u32) -> Self {
        Self(bits << 8 | u64::from(len))
    }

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

#[derive(Default)]
pub(crate) struct Encoder {
    /// Each key has one entry that it can be in, and the last to come takes it.
    table: Vec<(Key, Code)>,
    arena: BitWriter,
    scratch: BitWriter,
    misses: usize,
    /// How many updates were sent at each age.
    demand: [u32; AGES],
}

impl Encoder {
    /// Sizes the table by the last tick's need, since clearing it is also what brings it into the cache.
    pub(crate) fn begin_tick(&mut self) {
        let entries = std::mem::take(&mut self.misses).clamp(MIN_ENTRIES, MAX_ENTRIES).next_power_of_two();
        self.table.clear();
        self.table.resize(entries, EMPTY);
        // A burst of joins leaves the arena large.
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
    pub(crate) fn note_demand(&mut self, age: Age, updates: u32) {
        self.demand[age.index()] += updates;
    }

    pub(super) fn take_demand(&mut self) -> [u32; AGES] {
        std::mem::take(&mut self.demand)
    }

    /// The bits of a key, which `write` gives unless they are at hand.
    #[inline(always)]
    pub(crate) fn shared(&mut self, key: Key, write: impl FnOnce(&mut BitWriter)) -> Code {
        let index = key.hash() & (self.table.len() - 1);
        if self.table[index].0 == key {
            return self.table[index].1;
        }
        let code = self.unshared(write);
        self.keep(index, key, code)
    }

    #[inline(never)]
    fn keep(&mut self, index: usize, key: Key, mut code: Code) -> Code {
        self.misses += 1;
        if code.inline().is_none() {
            if self.arena.len() > MAX_ARENA_BYTES * 8 {
                return code;
            }
            code = Code((self.arena.bytes().len() as u64) << 38 | (code.len() as u64) << 8 | Code::IN_ARENA);
            self.arena.write_bits(self.scratch.bytes(), self.scratch.len());
            self.arena.align();
        }
        self.table[index] = (key, code);
        code
    }

    /// The code lasts until the next one is made.
    #[inline(always)]
    pub(crate) fn unshared(&mut self, write: impl FnOnce(&mut BitWriter)) -> Code {
        self.scratch.clear();
        write(&mut self.scratch);
        match self.scratch.len() {
            len @ ..=MAX_INLINE_BITS => Code::from_bits(self.scratch.peek(0) & low_bits(len as u32), len as u32),
            len => Code((len as u64) << 8 | Code::IN_SCRATCH),
        }
    }

    #[inline]
    pub(crate) fn put(&self, code: Code, out: &mut BitWriter) {
        match code.inline() {
            Some((bits, len)) => out.write(bits, len),
            None if code.0 & 0xff == Code::IN_SCRATCH => out.write_bits(self.scratch.bytes(), code.len()),
            None => out.write_bits(&self.arena.bytes()[(code.0 >> 38) as usize..], code.len()),
        }
    }
}
