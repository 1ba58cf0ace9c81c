//! Bit streams, least significant bit first, and the integer codes built on them.

mod reader;
mod sink;
mod writer;

pub(crate) use reader::{BitReader, Bytes, Decoded};
pub(crate) use sink::{BitSink, Staged};
pub(crate) use writer::{BitWriter, Bounded};

/// The most bits that one read or write moves, so that it fits a word at any bit offset.
pub(crate) const MAX_STEP: u32 = 56;

/// How many bits it takes to write `value`.
#[inline]
pub(crate) const fn width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// The lowest `count` bits, up to all 64.
#[inline]
pub(crate) const fn low_bits(count: u32) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// Maps 0, -1, 1, -2 to 0, 1, 2, 3.
#[inline]
pub(crate) const fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline]
pub(crate) const fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

/// Reads the lowest `bits` (1 to 64) as two's complement.
#[inline]
pub(crate) const fn sign_extend(value: u64, bits: u32) -> i64 {
    ((value << (64 - bits)) as i64) >> (64 - bits)
}

/// The exponential Golomb code of `value` with `order` plain low bits, and its length. `value` is under 2^27.
#[inline]
pub(crate) const fn golomb(value: u64, order: u32) -> (u64, u32) {
    let shifted = value + (1 << order);
    let plain = width(shifted) - 1;
    let zeros = plain - order;
    ((((shifted ^ (1 << plain)) << 1) | 1) << zeros, zeros + 1 + plain)
}

/// The indices of the set bits, lowest first.
#[inline]
pub(crate) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = word.trailing_zeros() as usize & 63;
        let any = word != 0;
        word &= word.wrapping_sub(1);
        any.then_some(index)
    })
}

/// A growable array of bits.
#[derive(Default)]
pub(crate) struct BitSet(Vec<u64>);

impl BitSet {
    #[inline]
    pub(crate) fn contains(&self, index: u32) -> bool {
        self.0.get(index as usize / 64).is_some_and(|word| word >> (index % 64) & 1 != 0)
    }

    /// Returns whether the bit was clear.
    #[inline]
    pub(crate) fn insert(&mut self, index: u32) -> bool {
        let at = index as usize / 64;
        let word = match self.0.get_mut(at) {
            Some(word) => word,
            None => self.grow_to(at),
        };
        let before = *word;
        *word |= 1 << (index % 64);
        *word != before
    }

    pub(crate) fn remove(&mut self, index: u32) {
        self.0.get_mut(index as usize / 64).into_iter().for_each(|word| *word &= !(1 << (index % 64)));
    }

    /// The 64 bits from `64 * index` on.
    #[inline]
    pub(crate) fn word(&self, index: usize) -> u64 {
        self.0.get(index).copied().unwrap_or(0)
    }

    #[cold]
    fn grow_to(&mut self, word: usize) -> &mut u64 {
        self.0.resize(word + 1, 0);
        &mut self.0[word]
    }

    /// Clears a set that holds exactly these, by whole words if they are many.
    pub(crate) fn clear(&mut self, members: &[u32]) {
        if members.len() * 8 > self.0.len() {
            self.0.fill(0);
        } else {
            members.iter().for_each(|&index| self.0[index as usize / 64] = 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]

        #[test]
        fn every_code_reads_back_at_any_offset(items in prop::collection::vec((any::<u64>(), 0..=64_u32), 0..40)) {
            let values = || items.iter().map(|&(value, bits)| (value & low_bits(bits), bits));
            let mut out = BitWriter::default();
            for (value, bits) in values() {
                out.write_wide(value, bits);
                out.write_sized(value);
                out.write_golomb(value >> 30, bits % 5);
                out.write_bytes(&value.to_le_bytes()[..bits as usize % 9]);
            }
            let mut input = BitReader::new(out.bytes());
            for (value, bits) in values() {
                prop_assert_eq!(input.read_wide(bits), Ok(value));
                prop_assert_eq!(input.read_sized(), Ok(value));
                prop_assert_eq!(input.read_golomb(bits % 5), Ok(value >> 30));
                prop_assert_eq!(&*input.read_bytes(bits as usize % 9).unwrap(), &value.to_le_bytes()[..bits as usize % 9]);
            }
            prop_assert!(input.remaining() < 8 && input.peek() == 0);
            prop_assert!(input.read(8).is_err());
        }

        #[test]
        fn zigzag_is_reversible(value: i64) {
            prop_assert_eq!(unzigzag(zigzag(value)), value);
        }
    }
}
