//! The bunches that came after the first release. Each carries its length, so a peer skips a type that it does not know.

use super::bunch::{self, read_channel, write_channel};
use crate::bits::{BitReader, BitSink, BitWriter, Decoded};
use crate::ids::ChannelIndex;

const PACE: u64 = 0;
/// In hertz. An actor that is sent more seldom is drawn in steps, and not seconds late.
pub(crate) const SLOWEST_PACE: f32 = 0.8;
/// A channel and a period take at most 10 bytes, and their frame 2.
pub(crate) const MAX_PACE_BITS: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Extension {
    /// The ticks that the server leaves between the updates of a channel that it has just bound.
    Pace { channel: ChannelIndex, period: u16 },
}

impl Extension {
    /// Writes the whole bunch. `scratch` is overwritten.
    pub(crate) fn encode(self, scratch: &mut BitWriter, out: &mut BitWriter) {
        let Self::Pace { channel, period } = self;
        scratch.clear();
        scratch.write_golomb(PACE, 0);
        write_channel(channel, scratch);
        scratch.write_golomb(period.into(), 0);
        bunch::write_extension(scratch.bytes(), out);
    }

    /// `None` for a type from a later release.
    pub(crate) fn decode(bytes: &[u8]) -> Decoded<Option<Self>> {
        let input = &mut BitReader::new(bytes);
        if input.read_golomb(0)? != PACE {
            return Ok(None);
        }
        let channel = read_channel(input)?;
        let period = input.read_at_most(0, u16::MAX.into(), "a period is too long")? as u16;
        Ok(Some(Self::Pace { channel, period }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::bunch::{Bunch, BunchReader, MAX_CHANNELS};

    #[test]
    fn the_longest_pace_fits_its_bound_and_reads_back() {
        let pace = Extension::Pace { channel: ChannelIndex::new(MAX_CHANNELS as u32 - 1), period: u16::MAX };
        let (mut scratch, mut out) = Default::default();
        pace.encode(&mut scratch, &mut out);
        assert!(out.len() <= MAX_PACE_BITS, "{} bits", out.len());
        let Ok(Some(Bunch::Extension(read))) = BunchReader::new(BitReader::new(out.bytes())).next() else { panic!() };
        assert_eq!(read, Some(pace));
    }

    #[test]
    fn an_unknown_type_is_skipped() {
        let mut out = BitWriter::default();
        bunch::write_extension(&[0b010, 0xff, 0xff], &mut out);
        bunch::write_unreliable(&[7], 1, &mut out);
        let mut bunches = BunchReader::new(BitReader::new(out.bytes()));
        assert!(matches!(bunches.next(), Ok(Some(Bunch::Extension(None)))));
        assert!(matches!(bunches.next(), Ok(Some(Bunch::Unreliable(call))) if *call == [7]));
    }
}
