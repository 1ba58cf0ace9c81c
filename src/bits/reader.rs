use super::{MAX_STEP, low_bits};
use crate::error::DatagramError;

/// Most calls and strings are short enough to need no allocation.
pub(crate) type Bytes = smallvec::SmallVec<[u8; 32]>;
pub(crate) type Decoded<T> = Result<T, DatagramError>;

/// Reads what a [`BitWriter`](super::BitWriter) wrote. It trusts nothing, and never reads past the end.
#[derive(Clone)]
pub(crate) struct BitReader<'a> {
    bytes: &'a [u8],
    at: usize,
}

/// The first eight bytes, with zeros for any that are missing.
#[inline]
pub(super) fn load(bytes: &[u8]) -> u64 {
    let len = bytes.len();
    // An ack is a few bytes in all, so the short cases matter. Their reads overlap, and need no loop.
    match (bytes.first_chunk(), bytes.first_chunk().zip(bytes.last_chunk())) {
        (Some(word), _) => u64::from_le_bytes(*word),
        (_, Some((low, high))) => {
            u64::from(u32::from_le_bytes(*low)) | u64::from(u32::from_le_bytes(*high)) << (8 * (len - 4))
        }
        _ if len == 0 => 0,
        _ => [0, len / 2, len - 1].iter().fold(0, |word, &at| word | u64::from(bytes[at]) << (8 * at)),
    }
}

impl<'a> BitReader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    #[inline]
    pub(crate) fn remaining(&self) -> usize {
        self.bytes.len() * 8 - self.at
    }

    /// The next [`MAX_STEP`] bits or more, with zeros past the end.
    #[inline(always)]
    pub(crate) fn peek(&self) -> u64 {
        load(&self.bytes[self.at / 8..]) >> (self.at % 8)
    }

    #[inline(always)]
    pub(crate) fn skip(&mut self, count: u32) -> Decoded<()> {
        if count as usize > self.remaining() {
            return Err(DatagramError::Truncated);
        }
        self.at += count as usize;
        Ok(())
    }

    #[inline]
    pub(crate) fn read(&mut self, count: u32) -> Decoded<u64> {
        debug_assert!(count <= MAX_STEP);
        let value = self.peek() & ((1 << count) - 1);
        self.skip(count).map(|()| value)
    }

    #[inline]
    pub(crate) fn read_bool(&mut self) -> Decoded<bool> {
        Ok(self.read(1)? == 1)
    }

    #[inline]
    pub(crate) fn read_wide(&mut self, count: u32) -> Decoded<u64> {
        if count <= MAX_STEP { self.read(count) } else { Ok(self.read(32)? | self.read(count - 32)? << 32) }
    }

    #[inline(always)]
    pub(crate) fn read_golomb(&mut self, order: u32) -> Decoded<u64> {
        let word = self.peek();
        let (zeros, plain) = (word.trailing_zeros(), word.trailing_zeros() + order);
        if zeros + 1 + plain > MAX_STEP {
            return self.read_long_golomb(order);
        }
        self.skip(zeros + 1 + plain)?;
        Ok((word >> (zeros + 1) & ((1 << plain) - 1) | 1 << plain) - (1 << order))
    }

    #[cold]
    fn read_long_golomb(&mut self, order: u32) -> Decoded<u64> {
        let zeros = self.peek().trailing_zeros().min(49);
        if self.read(zeros + 1)? >> zeros != 1 || zeros == 49 {
            return Err(DatagramError::Malformed("a number is too long"));
        }
        let plain = zeros + order;
        Ok((self.read(plain)? | 1 << plain) - (1 << order))
    }

    /// A Golomb-coded count or index, which must be at most `max`. A plain cast would drop bits on wasm32.
    #[inline]
    pub(crate) fn read_at_most(&mut self, order: u32, max: usize, complaint: &'static str) -> Decoded<usize> {
        let value = self.read_golomb(order)?;
        if value > max as u64 { Err(DatagramError::Malformed(complaint)) } else { Ok(value as usize) }
    }

    #[inline]
    pub(crate) fn read_sized(&mut self) -> Decoded<u64> {
        match self.read(6)? as u32 {
            0 => Ok(0),
            63 => self.read_wide(64),
            size => Ok(self.read_wide(size - 1)? | (low_bits(size - 1) + 1)),
        }
    }

    /// Checks the length against the input before it allocates.
    pub(crate) fn read_bytes(&mut self, len: usize) -> Decoded<Bytes> {
        if len > self.remaining() / 8 {
            return Err(DatagramError::Truncated);
        }
        let mut bytes = Bytes::from_elem(0, len);
        for chunk in bytes.chunks_mut(7) {
            let word = self.read(chunk.len() as u32 * 8)?;
            chunk.copy_from_slice(&word.to_le_bytes()[..chunk.len()]);
        }
        Ok(bytes)
    }
}
