//! Encodes on demand what the [cache](super::cache) lacks, once for all the connections of a worker to copy.

use super::age::{AGES, Age};
use super::cache::{Demand, UpdateCache};
use super::code::{Buffer, Code, MAX_BUFFER_BYTES};
use crate::bits::{BitWriter, Staged};
use crate::ids::Row;

/// A megabyte: enough for a battle's every actor at every age, and no more than a core's own cache.
const MAX_ENTRIES: usize = 1 << 16;
const MIN_ENTRIES: usize = 1 << 8;
const EMPTY: (Key, Code) = (Key(u64::MAX), Code::NONE);

/// Names bits that are the same for every connection in a tick: a row, above what is sent of it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Key(u64);

impl Key {
    /// `None` if the baseline is too many ticks `behind` to have a key.
    #[inline(always)]
    pub(crate) fn update(row: Row, behind: u64, age: Age, long_edits: bool) -> Option<Self> {
        let form = u64::from(long_edits) << 1 | u64::from(age == Age::WHOLE);
        (behind < 1 << 28).then(|| Self(u64::from(row.get()) << 32 | behind << 2 | form))
    }

    /// The same update, as the members of the actor's property group get it.
    #[inline(always)]
    pub(crate) fn for_group(self) -> Self {
        Self(self.0 | 1 << 30)
    }

    /// The same update, as the clients of an earlier schema get it. `None` if it has no room for that one's number.
    pub(crate) fn for_edition(self, edition: usize) -> Option<Self> {
        (self.0 as u32 >> 24 == 0 && edition < 64).then_some(Self(self.0 | 1 << 31 | (edition as u64) << 24))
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

#[derive(Default)]
pub(crate) struct Encoder {
    /// Each key has one entry that it can be in, and the last to come takes it.
    table: Vec<(Key, Code)>,
    /// The shared bodies, and then the unshared ones of the connection at hand.
    arena: BitWriter,
    shared_bytes: usize,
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
        self.table.shrink_to(16 * entries);
        self.arena.clear_and_trim();
        self.scratch.clear_and_trim();
        self.shared_bytes = 0;
    }

    /// Makes earlier codes void. A full arena is dropped, and its bits are encoded again as they are needed.
    #[inline]
    pub(crate) fn begin_connection(&mut self) {
        if self.is_full() {
            self.table.fill(EMPTY);
            self.shared_bytes = 0;
        }
        self.arena.truncate(self.shared_bytes);
    }

    #[inline(always)]
    pub(crate) fn note_demand(&mut self, age: Age, updates: u32) {
        self.demand[age.index()] += updates;
    }

    pub(crate) fn hand_in_demand(&mut self, total: &mut Demand) {
        total.iter_mut().zip(std::mem::take(&mut self.demand)).for_each(|(total, count)| *total += count as usize);
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.arena.len() > MAX_BUFFER_BYTES * 8
    }

    /// The bits of a key, which `write` gives unless they are at hand.
    #[inline(always)]
    pub(crate) fn shared(&mut self, key: Key, write: impl FnOnce(&mut Staged)) -> Code {
        let index = key.hash() & (self.table.len() - 1);
        if self.table[index].0 == key {
            return self.table[index].1;
        }
        self.misses += 1;
        let code = self.unshared(write);
        if self.lasts(code) {
            self.table[index] = (key, code);
            self.shared_bytes = self.arena.bytes().len();
        }
        code
    }

    #[inline(always)]
    pub(crate) fn unshared(&mut self, write: impl FnOnce(&mut Staged)) -> Code {
        self.scratch.clear();
        let (buffer, out) =
            if self.is_full() { (Buffer::Scratch, &mut self.scratch) } else { (Buffer::Arena, &mut self.arena) };
        Code::make(buffer, out, write)
    }

    /// Whether a code is good for the rest of this connection's turn. Otherwise the next one makes it void.
    #[inline(always)]
    pub(crate) fn lasts(&self, code: Code) -> bool {
        code.location().0 != Buffer::Scratch
    }

    /// The bits of a code that is not inline, and arbitrary ones after them.
    #[inline(always)]
    pub(crate) fn body<'a>(&'a self, cache: &'a UpdateCache, code: Code) -> &'a [u8] {
        let (buffer, offset) = code.location();
        let buffer = match buffer {
            Buffer::Cache(share) => cache.buffer(share),
            Buffer::Arena => &self.arena,
            Buffer::Scratch => &self.scratch,
        };
        &buffer.padded_bytes()[offset..]
    }

    #[inline]
    pub(crate) fn put(&self, cache: &UpdateCache, code: Code, out: &mut BitWriter) {
        match code.inline() {
            Some((bits, len)) => out.write(bits, len),
            None => out.write_bits(self.body(cache, code), code.len()),
        }
    }
}
