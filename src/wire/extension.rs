//! The bunches that came after the first release. Each carries its length, so a peer skips a type that it does not know.

use super::bunch::{self, read_channel, write_channel};
use crate::bits::{BitReader, BitSink, BitWriter, Decoded, low_bits, unzigzag, zigzag};
use crate::ids::ChannelIndex;

const PACE: u64 = 0;
const INPUT_REPORT: u64 = 1;
const REPORTED_TICK_BITS: u32 = 10;
const MAX_TICKS_EARLY: i64 = 256;
/// In hertz. An actor that is sent more seldom is drawn in steps, and not seconds late.
pub(crate) const SLOWEST_PACE: f32 = 0.8;
/// A channel and a period take at most 10 bytes, and their frame 2.
pub(crate) const MAX_PACE_BITS: usize = 96;
/// A report takes at most 7 bytes, and its frame 2.
pub(crate) const MAX_REPORT_BITS: usize = 72;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Extension {
    /// The ticks that the server leaves between the updates of a channel that it has just bound.
    Pace {
        channel: ChannelIndex,
        period: u16,
    },
    InputReport(InputReport),
}

/// What the server says of the inputs that have come since it last did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct InputReport {
    /// The low bits of the newest one's tick.
    newest: u16,
    /// By how many ticks the latest and the earliest came before they had to. Below zero, one was late.
    least_early: i16,
    most_early: i16,
}

impl InputReport {
    /// Of one input.
    pub(crate) fn new(tick: u64, ticks_early: i64) -> Self {
        let early = ticks_early.clamp(-MAX_TICKS_EARLY, MAX_TICKS_EARLY) as i16;
        Self { newest: (tick & low_bits(REPORTED_TICK_BITS)) as u16, least_early: early, most_early: early }
    }

    /// Takes in a report that has not been sent.
    pub(crate) fn following(self, earlier: Option<Self>) -> Self {
        let Self { least_early, most_early, .. } = earlier.unwrap_or(self);
        Self { least_early: least_early.min(self.least_early), most_early: most_early.max(self.most_early), ..self }
    }

    /// The low bits of the newest input's tick.
    pub(crate) fn newest(self) -> u16 {
        self.newest
    }

    pub(crate) fn is_up_to(self, tick: u64) -> bool {
        tick & low_bits(REPORTED_TICK_BITS) == u64::from(self.newest)
    }

    /// The least, and the most.
    pub(crate) fn ticks_early(self) -> (i64, i64) {
        (self.least_early.into(), self.most_early.into())
    }

    fn encode(self, out: &mut BitWriter) {
        out.write(self.newest.into(), REPORTED_TICK_BITS);
        out.write_golomb(zigzag(self.least_early.into()), 2);
        out.write_golomb((self.most_early - self.least_early) as u64, 0);
    }

    fn decode(input: &mut BitReader) -> Decoded<Self> {
        let newest = input.read(REPORTED_TICK_BITS)? as u16;
        let mut read = |order| input.read_at_most(order, 2 * MAX_TICKS_EARLY as usize, "inputs came too early");
        let least_early = unzigzag(read(2)? as u64) as i16;
        Ok(Self { newest, least_early, most_early: least_early + read(0)? as i16 })
    }
}

impl Extension {
    /// Writes the whole bunch. `scratch` is overwritten.
    pub(crate) fn encode(self, scratch: &mut BitWriter, out: &mut BitWriter) {
        scratch.clear();
        match self {
            Self::Pace { channel, period } => {
                scratch.write_golomb(PACE, 0);
                write_channel(channel, scratch);
                scratch.write_golomb(period.into(), 0);
            }
            Self::InputReport(report) => {
                scratch.write_golomb(INPUT_REPORT, 0);
                report.encode(scratch);
            }
        }
        bunch::write_extension(scratch.bytes(), out);
    }

    /// `None` for a type from a later release.
    pub(crate) fn decode(bytes: &[u8]) -> Decoded<Option<Self>> {
        let input = &mut BitReader::new(bytes);
        Ok(match input.read_golomb(0)? {
            PACE => {
                let channel = read_channel(input)?;
                let period = input.read_at_most(0, u16::MAX.into(), "a period is too long")? as u16;
                Some(Self::Pace { channel, period })
            }
            INPUT_REPORT => Some(Self::InputReport(InputReport::decode(input)?)),
            _ => None,
        })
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
    fn the_longest_report_fits_its_bound_and_reads_back() {
        let report = InputReport::new(u64::MAX, i64::MAX).following(Some(InputReport::new(0, i64::MIN)));
        let (mut scratch, mut out) = Default::default();
        Extension::InputReport(report).encode(&mut scratch, &mut out);
        assert!(out.len() <= MAX_REPORT_BITS, "{} bits", out.len());
        let Ok(Some(Bunch::Extension(read))) = BunchReader::new(BitReader::new(out.bytes())).next() else { panic!() };
        assert_eq!(read, Some(Extension::InputReport(report)));
    }

    #[test]
    fn an_unknown_type_is_skipped() {
        let mut out = BitWriter::default();
        bunch::write_extension(&[0b110, 0xff, 0xff], &mut out);
        bunch::write_unreliable(&[7], 1, &mut out);
        let mut bunches = BunchReader::new(BitReader::new(out.bytes()));
        assert!(matches!(bunches.next(), Ok(Some(Bunch::Extension(None)))));
        assert!(matches!(bunches.next(), Ok(Some(Bunch::Unreliable(call))) if *call == [7]));
    }
}
