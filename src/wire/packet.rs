//! The header of a data datagram, and acks.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::expand;
use crate::bits::{BitReader, BitSink, BitWriter, Decoded, low_bits};
use crate::error::DatagramError;

const SEQUENCE_BITS: u32 = 15;
const TICK_BITS: u32 = 16;
/// Where the check starts.
const CHECK_AT: usize = 4;
/// How many sequence numbers an ack can speak of, and so how many datagrams may be in flight.
pub(crate) const WINDOW: u64 = 256;
/// Older gaps are reported as lost, which is harmless.
const MAX_ACK_RUNS: usize = 31;
/// The longest header, in bits, besides its check.
const MAX_HEADER_BITS: usize = 32 + 2 + 16;
/// The longest ack, in bits: runs that add up to the window cost most when they are equal.
pub(crate) const MAX_ACK_BITS: usize = 15 + 9 + MAX_ACK_RUNS * 8;

/// Which way a datagram goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    ToClient,
    ToServer,
}

impl Direction {
    /// The server's bytes are the ones that cost, so its check is the shorter.
    #[inline]
    fn check_bytes(self) -> usize {
        if self == Self::ToClient { 2 } else { 4 }
    }

    pub(crate) fn max_header_bits(self) -> usize {
        MAX_HEADER_BITS + self.check_bytes() * 8
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Header {
    pub(crate) sequence: u64,
    /// The server's tick, or the latest one that the client had.
    pub(crate) tick: u64,
    pub(crate) wants_ack: bool,
    /// This is the tick's last datagram, and nothing was left unsent.
    pub(crate) complete: bool,
    /// How many datagrams back the oldest one lies whose fate the sender does not know. At most [`WINDOW`].
    pub(crate) span: u64,
}

/// The check covers the whole numbers, not their low bits, so a datagram from before a wrap fails it.
#[inline]
fn check(key: u64, sequence: u64, tick: u64, body: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(body, key ^ sequence ^ tick.rotate_left(32)).to_le_bytes()
}

impl Header {
    /// Writes the header with its check and flags blank, for [`seal`](Self::seal) to fill in.
    #[inline]
    pub(crate) fn begin(&self, direction: Direction, out: &mut BitWriter) {
        out.clear();
        out.write((self.sequence & low_bits(SEQUENCE_BITS)) << 1 | (self.tick & low_bits(TICK_BITS)) << 16, 32);
        out.write(0, direction.check_bytes() as u32 * 8 + 2);
        out.write_golomb(self.span, 1);
    }

    #[inline]
    pub(crate) fn seal(&self, direction: Direction, key: u64, datagram: &mut [u8]) {
        let (head, body) = datagram.split_at_mut(CHECK_AT + direction.check_bytes());
        body[0] |= u8::from(self.wants_ack) | u8::from(self.complete) << 1;
        let check = check(key, self.sequence, self.tick, body);
        head[CHECK_AT..].iter_mut().zip(check).for_each(|(place, byte)| *place = byte);
    }

    /// Gives a datagram that was tampered with a right check again, as a hostile peer could.
    #[cfg(feature = "internals")]
    pub(crate) fn reseal(datagram: &mut [u8], direction: Direction, key: u64, near: (u64, u64)) {
        if let Some((sequence, tick)) = expand_numbers(datagram, direction, near) {
            Self { sequence, tick, ..Self::default() }.seal(direction, key, datagram);
        }
    }

    /// `near` is the sequence number and the tick that are expected.
    #[inline]
    pub(crate) fn open(
        datagram: &[u8],
        direction: Direction,
        key: u64,
        near: (u64, u64),
    ) -> Decoded<(Self, BitReader<'_>)> {
        let (sequence, tick) = expand_numbers(datagram, direction, near).ok_or(DatagramError::Truncated)?;
        let (head, body) = datagram.split_at(CHECK_AT + direction.check_bytes());
        if !head[CHECK_AT..].iter().zip(check(key, sequence, tick, body)).all(|(&a, b)| a == b) {
            return Err(DatagramError::Foreign);
        }
        let mut input = BitReader::new(body);
        let flags = input.read(2)?;
        let span = input.read_at_most(1, WINDOW as usize, "the span is longer than the window")? as u64;
        Ok((Self { sequence, tick, wants_ack: flags & 1 != 0, complete: flags & 2 != 0, span }, input))
    }
}

#[inline]
fn expand_numbers(datagram: &[u8], direction: Direction, (sequence, tick): (u64, u64)) -> Option<(u64, u64)> {
    let word = u64::from(u32::from_le_bytes(*datagram.first_chunk()?));
    let numbers = (expand(word >> 1, SEQUENCE_BITS, sequence), expand(word >> 16, TICK_BITS, tick));
    (datagram.len() > CHECK_AT + direction.check_bytes()).then_some(numbers)
}

/// Which of the last [`WINDOW`] sequence numbers arrived.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Ack {
    pub(crate) largest: u64,
    /// Bit `n` is `largest - n`.
    bits: [u64; WINDOW as usize / 64],
}

impl Ack {
    /// Nothing has arrived, and `first` comes next.
    pub(crate) fn before(first: u64) -> Self {
        Self { largest: first - 1, bits: [0; 4] }
    }

    #[inline]
    pub(crate) fn contains(&self, sequence: u64) -> bool {
        let back = self.largest.wrapping_sub(sequence);
        back < WINDOW && self.bits[back as usize / 64] >> (back % 64) & 1 != 0
    }

    #[inline]
    pub(crate) fn insert(&mut self, sequence: u64) {
        let mut ahead = sequence.saturating_sub(self.largest).min(WINDOW);
        while ahead > 0 {
            let (step, [a, b, c, d]) = (ahead.min(63), self.bits);
            self.bits =
                [a << step, b << step | a >> (64 - step), c << step | b >> (64 - step), d << step | c >> (64 - step)];
            ahead -= step;
        }
        self.largest = self.largest.max(sequence);
        self.fill(self.largest - sequence, 1);
    }

    #[inline]
    fn fill(&mut self, mut back: u64, count: u64) {
        let end = (back + count).min(WINDOW);
        while back < end {
            let step = (end - back).min(64 - back % 64);
            self.bits[back as usize / 64] |= low_bits(step as u32) << (back % 64);
            back += step;
        }
    }

    /// How many numbers in a row from `back` on have, or have not, arrived. It stops at `end`.
    fn run(&self, back: u64, arrived: bool, end: u64) -> u64 {
        let mut at = back;
        while at < end {
            let word = self.bits[at as usize / 64];
            let same = u64::from(((if arrived { word } else { !word }) >> (at % 64)).trailing_ones());
            at += same;
            if same == 0 || !at.is_multiple_of(64) {
                break;
            }
        }
        at.min(end) - back
    }

    /// Whether `largest` and the `span` numbers before it all arrived.
    pub(crate) fn is_whole(&self, span: u64) -> bool {
        self.run(0, true, WINDOW) > span
    }

    /// Writes runs of arrived and missing numbers, back to `floor`. Something must have arrived.
    pub(crate) fn encode(&self, floor: u64, out: &mut BitWriter) {
        let end = (self.largest.saturating_sub(floor) + 1).min(WINDOW);
        let (mut runs, mut count, mut back) = ([0; MAX_ACK_RUNS], 0, 0);
        while back < end && count < MAX_ACK_RUNS {
            runs[count] = self.run(back, count % 2 == 0, end);
            back += runs[count];
            count += 1;
        }
        let gaps = (count - 1) / 2;
        out.write(self.largest & low_bits(SEQUENCE_BITS), SEQUENCE_BITS);
        out.write_golomb(gaps as u64, 0);
        runs[..=gaps * 2].iter().for_each(|run| out.write_golomb(run - 1, 0));
    }

    /// `next` is the first sequence number that this side has not sent.
    #[inline]
    pub(crate) fn decode(input: &mut BitReader, next: u64) -> Decoded<Self> {
        let ack = Self::read(input, next)?;
        if ack.largest >= next {
            return Err(DatagramError::Malformed("it acks a datagram that was never sent"));
        }
        Ok(ack)
    }

    /// Takes the largest to be the number nearest to `near`.
    #[inline]
    pub(crate) fn read(input: &mut BitReader, near: u64) -> Decoded<Self> {
        let mut ack = Self { largest: expand(input.read(SEQUENCE_BITS)?, SEQUENCE_BITS, near), bits: [0; 4] };
        let mut back = 0;
        for run in 0..=2 * input.read_at_most(0, MAX_ACK_RUNS / 2, "an ack has too many runs")? {
            let len = 1 + input.read_at_most(0, WINDOW as usize, "an ack is longer than the window")? as u64;
            if run % 2 == 0 {
                ack.fill(back, len);
            }
            back += len;
        }
        Ok(ack)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]

        #[test]
        fn an_ack_is_never_false_and_is_exact_while_its_runs_last(
            first in 1..100_000_u64,
            offsets in prop::collection::vec(0..400_u64, 1..300),
        ) {
            let mut ack = Ack::before(first);
            offsets.iter().for_each(|offset| ack.insert(first + offset));
            let mut out = BitWriter::default();
            ack.encode(first, &mut out);
            prop_assert!(out.len() <= MAX_ACK_BITS);
            let read = Ack::decode(&mut BitReader::new(out.bytes()), first + 400).unwrap();
            let mut edges = 0;
            for sequence in (first.max((ack.largest + 1).saturating_sub(WINDOW))..=ack.largest).rev() {
                let arrived = offsets.contains(&(sequence - first));
                edges += usize::from(sequence < ack.largest && arrived != offsets.contains(&(sequence + 1 - first)));
                prop_assert_eq!(read.contains(sequence), arrived && edges < MAX_ACK_RUNS);
            }
        }
    }
}
