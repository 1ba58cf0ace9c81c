use super::{MAX_STEP, low_bits};

/// Appends bits to a buffer that grows and is kept for reuse.
#[derive(Default)]
pub(crate) struct BitWriter {
    buffer: Vec<u8>,
    len: usize,
    /// The bits of the last, unfinished byte.
    tail: u64,
}

impl BitWriter {
    /// The length in bits.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// As [`clear`](Self::clear), and frees a buffer that a burst has left far larger than what it holds now.
    pub(crate) fn clear_and_trim(&mut self) {
        const KEPT_BYTES: usize = 64 << 10;
        if self.buffer.len() > KEPT_BYTES + 8 * self.bytes().len() {
            self.buffer = Vec::new();
        }
        self.clear();
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.len = 0;
        self.tail = 0;
    }

    /// Forgets everything from a byte on.
    #[inline]
    pub(crate) fn truncate(&mut self, bytes: usize) {
        self.len = bytes * 8;
        self.tail = 0;
    }

    /// What was written, padded with zeros to a whole byte.
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len.div_ceil(8)]
    }

    /// The same with arbitrary bytes after it, so that a reader can load whole words.
    #[inline]
    pub(crate) fn padded_bytes(&self) -> &[u8] {
        &self.buffer
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[..self.len.div_ceil(8)]
    }

    /// Writes `value`, which fits in `count` bits, at most [`MAX_STEP`]. One whole-word store, and no loop.
    #[inline(always)]
    pub(crate) fn write(&mut self, value: u64, count: u32) {
        debug_assert!(count <= MAX_STEP && value >> count == 0);
        let (at, offset) = (self.len / 8, self.len as u32 % 8);
        let word = self.tail | value << offset;
        self.len += count as usize;
        self.tail = word >> ((offset + count) & 56);
        match self.buffer.get_mut(at..at + 8) {
            Some(place) => place.copy_from_slice(&word.to_le_bytes()),
            None => self.grow_and_store(at, word),
        }
    }

    /// Lends the writer to a loop that stops short of `limit` bits. Its place is then in registers, which it cannot be
    /// with a call to [`write`](Self::write) for each value.
    #[inline(always)]
    pub(crate) fn bounded<R>(&mut self, limit: usize, write: impl FnOnce(&mut Bounded) -> R) -> R {
        // A write stores eight bytes from the one that it starts in, and so ends within them.
        let bytes = limit / 8;
        if self.buffer.len() < bytes {
            self.grow_and_store(bytes, 0);
        }
        let mut bounded = Bounded { buffer: &mut self.buffer[..bytes], len: self.len, tail: self.tail };
        let result = write(&mut bounded);
        self.len = bounded.len;
        self.tail = bounded.tail;
        result
    }

    #[cold]
    fn grow_and_store(&mut self, at: usize, word: u64) {
        self.buffer.resize((at + 8).next_power_of_two().max(64), 0);
        self.buffer[at..at + 8].copy_from_slice(&word.to_le_bytes());
    }

    #[inline]
    pub(crate) fn write_bool(&mut self, value: bool) {
        self.write(value.into(), 1);
    }

    pub(crate) fn write_bytes(&mut self, bytes: &[u8]) {
        self.write_bits(bytes, bytes.len() * 8);
    }

    /// Copies the first `count` bits of `bytes`.
    #[inline]
    pub(crate) fn write_bits(&mut self, bytes: &[u8], count: usize) {
        let (mut bytes, mut left) = (bytes, count);
        while left > 0 {
            let step = left.min(MAX_STEP as usize);
            self.write(super::reader::load(bytes) & low_bits(step as u32), step as u32);
            bytes = &bytes[step / 8..];
            left -= step;
        }
    }

    /// Lends `room` bytes after the last, which is whole, to a loop that returns how many of them it has filled.
    #[inline(always)]
    pub(crate) fn fill(&mut self, room: usize, fill: impl FnOnce(&mut [u8]) -> usize) {
        let start = self.len / 8;
        if self.buffer.len() < start + room {
            self.grow_and_store(start + room, 0);
        }
        let filled = fill(&mut self.buffer[start..start + room]);
        self.truncate(start + filled);
    }

    /// Pads with zeros to a whole byte.
    #[inline]
    pub(crate) fn align(&mut self) {
        self.truncate(self.len.div_ceil(8));
    }
}

/// A writer that does not grow.
pub(crate) struct Bounded<'a> {
    buffer: &'a mut [u8],
    len: usize,
    tail: u64,
}

impl Bounded<'_> {
    /// Whether writes of this many bits in all are sure to succeed.
    #[inline(always)]
    pub(crate) fn has_room(&self, bits: usize) -> bool {
        (self.len + bits) / 8 + 8 <= self.buffer.len()
    }

    /// Copies the first `count` bits of `bytes`.
    #[inline(always)]
    pub(crate) fn write_bits(&mut self, mut bytes: &[u8], mut count: usize) -> Option<()> {
        while count > MAX_STEP as usize {
            self.write(super::reader::load(bytes) & low_bits(MAX_STEP), MAX_STEP)?;
            bytes = bytes.get(MAX_STEP as usize / 8..)?;
            count -= MAX_STEP as usize;
        }
        self.write(super::reader::load(bytes) & low_bits(count as u32), count as u32)
    }

    /// As [`BitWriter::write`], but within eight bytes of its end it writes nothing, and gives `None`.
    #[inline(always)]
    pub(crate) fn write(&mut self, value: u64, count: u32) -> Option<()> {
        debug_assert!(count <= MAX_STEP && value >> count == 0);
        let (at, offset) = (self.len / 8, self.len as u32 % 8);
        let word = self.tail | value << offset;
        self.buffer.get_mut(at..at + 8)?.copy_from_slice(&word.to_le_bytes());
        self.len += count as usize;
        self.tail = word >> ((offset + count) & 56);
        Some(())
    }
}
