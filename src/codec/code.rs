//! A bunch's body, encoded and ready to copy.

use crate::bits::{BitWriter, MAX_STEP, Staged, low_bits};

/// A buffer takes no more bodies past this, so that an offset fits a code.
pub(super) const MAX_BUFFER_BYTES: usize = 16 << 20;
const OFFSET_SHIFT: u32 = 38;

/// Where a long body lies.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Buffer {
    /// This one of the cache's [`MAX_SHARES`].
    Cache(u8),
    /// The worker's own, for this tick.
    Arena,
    /// The worker's own, until its next body.
    Scratch,
}

/// The most parts that the cache is filled in.
pub(super) const MAX_SHARES: usize = 128;

/// The low byte is the body's length if its bits are in the rest of the word. Otherwise that byte names a buffer, and
/// the rest is the length and the offset.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Code(u64);

impl Code {
    pub(crate) const NONE: Self = Self(0);
    const IN_CACHE: u8 = 64;
    const IN_ARENA: u8 = 0xfe;
    const IN_SCRATCH: u8 = 0xff;

    /// Encodes a body. Only a long one stays in `out`, which is that `buffer`.
    #[inline(always)]
    pub(super) fn make(buffer: Buffer, out: &mut BitWriter, write: impl FnOnce(&mut Staged)) -> Self {
        let start = out.len();
        let mut staged = Staged::new(out);
        write(&mut staged);
        if let Some((bits, len)) = staged.whole_since(start) {
            return Self::of_bits(bits, len);
        }
        let len = staged.flush().len() - start;
        out.align();
        Self::of_body(buffer, start / 8, len)
    }

    #[inline(always)]
    pub(super) fn of_bits(bits: u64, len: u32) -> Self {
        Self(bits << 8 | u64::from(len))
    }

    #[inline(always)]
    pub(super) fn of_body(buffer: Buffer, offset: usize, len: usize) -> Self {
        let tag = match buffer {
            Buffer::Cache(share) => Self::IN_CACHE + share,
            Buffer::Arena => Self::IN_ARENA,
            Buffer::Scratch => Self::IN_SCRATCH,
        };
        Self((offset as u64) << OFFSET_SHIFT | (len as u64) << 8 | u64::from(tag))
    }

    #[inline(always)]
    pub(super) fn from_word(word: u64) -> Self {
        Self(word)
    }

    #[inline(always)]
    pub(super) fn word(self) -> u64 {
        self.0
    }

    /// The bits and how many they are, if the code holds them itself.
    #[inline(always)]
    pub(crate) fn inline(self) -> Option<(u64, u32)> {
        let len = u32::from(self.0 as u8);
        (len <= MAX_STEP).then_some((self.0 >> 8, len))
    }

    /// The same, if there are from 1 to `most` bits.
    #[inline(always)]
    pub(crate) fn short(self, most: u32) -> Option<(u64, u32)> {
        let len = u32::from(self.0 as u8);
        (len.wrapping_sub(1) < most).then_some((self.0 >> 8, len))
    }

    /// In bits.
    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        let (short, long) = (u64::from(self.0 as u8), self.0 >> 8 & low_bits(OFFSET_SHIFT - 8));
        // A character's updates fall on both sides of the line.
        std::hint::select_unpredictable(short <= MAX_STEP.into(), short, long) as usize
    }

    /// Where a body in the cache is. For any other, the share is past [`MAX_SHARES`].
    #[inline(always)]
    pub(super) fn share_and_offset(self) -> (usize, usize) {
        ((self.0 as u8).wrapping_sub(Self::IN_CACHE).into(), (self.0 >> OFFSET_SHIFT) as usize)
    }

    /// The buffer and the offset of a body that is not inline.
    #[inline(always)]
    pub(super) fn location(self) -> (Buffer, usize) {
        let buffer = match self.0 as u8 {
            Self::IN_SCRATCH => Buffer::Scratch,
            Self::IN_ARENA => Buffer::Arena,
            tag => Buffer::Cache(tag.wrapping_sub(Self::IN_CACHE)),
        };
        (buffer, (self.0 >> OFFSET_SHIFT) as usize)
    }
}
