use super::{BitWriter, MAX_STEP, golomb, low_bits, width};

/// Somewhere to write bits, and the integer codes that are built on that.
pub(crate) trait BitSink {
    /// Writes `value`, which fits in `count` bits, at most [`MAX_STEP`].
    fn write(&mut self, value: u64, count: u32);

    /// Writes up to 64 bits.
    #[inline(always)]
    fn write_wide(&mut self, value: u64, count: u32) {
        if count <= MAX_STEP {
            self.write(value, count);
        } else {
            self.write(value & low_bits(32), 32);
            self.write(value >> 32, count - 32);
        }
    }

    /// A code that is short for small numbers. `value` is under 2^48.
    #[inline(always)]
    fn write_golomb(&mut self, value: u64, order: u32) {
        if value < 1 << 26 {
            let (code, count) = golomb(value, order);
            self.write(code, count);
        } else {
            let shifted = value + (1 << order);
            let plain = width(shifted) - 1;
            self.write(1 << (plain - order), plain - order + 1);
            self.write(shifted ^ (1 << plain), plain);
        }
    }

    /// Any 64-bit number: its width in 6 bits, then its bits below the top one. Widths 63 and 64 share a code.
    #[inline(always)]
    fn write_sized(&mut self, value: u64) {
        let size = width(value).min(63);
        self.write(size.into(), 6);
        let plain = if size == 63 { 64 } else { size.saturating_sub(1) };
        self.write_wide(value & low_bits(plain), plain);
    }
}

impl BitSink for BitWriter {
    #[inline(always)]
    fn write(&mut self, value: u64, count: u32) {
        Self::write(self, value, count);
    }
}

/// Gathers bits in a register, and hands them to a writer only when they no longer fit.
pub(crate) struct Staged<'a> {
    bits: u64,
    len: u32,
    out: &'a mut BitWriter,
}

impl<'a> Staged<'a> {
    #[inline(always)]
    pub(crate) fn new(out: &'a mut BitWriter) -> Self {
        Self { bits: 0, len: 0, out }
    }

    /// The bits and their count, if the writer still has only the `start` bits that it began with.
    #[inline(always)]
    pub(crate) fn whole_since(&self, start: usize) -> Option<(u64, u32)> {
        (self.out.len() == start).then_some((self.bits, self.len))
    }

    /// The writer, with all the bits so far.
    #[inline(always)]
    pub(crate) fn flush(&mut self) -> &mut BitWriter {
        self.out.write(std::mem::take(&mut self.bits), std::mem::take(&mut self.len));
        self.out
    }
}

impl BitSink for Staged<'_> {
    #[inline(always)]
    fn write(&mut self, value: u64, count: u32) {
        if self.len + count > MAX_STEP {
            self.flush();
        }
        self.bits |= value << self.len;
        self.len += count;
    }
}
