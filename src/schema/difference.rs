//! Writes a number of one word, or a vector of them, as its difference from what the client has.

use crate::bits::{BitSink, width};

/// Differences up to ±4 take four bits, and each doubling two more.
pub(super) const DIFFERENCE_ORDER: u32 = 3;
/// The widths that a vector's differences may share. A three-bit code picks one, and its last value escapes.
pub(super) const VECTOR_WIDTHS: [u32; 7] = [3, 5, 6, 7, 8, 9, 11];
/// For each width up to the widest above, the code of the narrowest that holds it.
const VECTOR_CODES: [u8; 12] = [0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 6, 6];

#[derive(Clone, Copy)]
pub(crate) struct Difference {
    /// How many bits of its word the number leaves unused.
    spare_bits: u32,
}

impl Difference {
    #[inline]
    pub(super) fn of_width(bits: u32) -> Self {
        Self { spare_bits: 32 - bits }
    }

    /// Zigzagged, and the short way round, so that an angle or a counter that wraps stays cheap.
    #[inline(always)]
    fn between(self, base: u32, code: u32) -> u64 {
        let signed = (code.wrapping_sub(base) << self.spare_bits) as i32 >> self.spare_bits;
        ((signed << 1 ^ signed >> 31) as u32).into()
    }

    #[inline(always)]
    pub(crate) fn write(self, base: u32, code: u32, out: &mut impl BitSink) {
        out.write_golomb(self.between(base, code), DIFFERENCE_ORDER);
    }

    /// The axes share one width.
    #[inline(always)]
    pub(crate) fn write_vector(self, base: &[u32], codes: &[u32], out: &mut impl BitSink) {
        if let (Ok(base), Ok(codes)) = (base.try_into(), codes.try_into()) {
            return self.write_point(base, codes, out);
        }
        let differences = base.iter().zip(codes).map(|(&base, &code)| self.between(base, code));
        let size = write_width(differences.clone().fold(0, |all, axis| all | axis), out);
        for difference in differences {
            out.write(difference, size);
        }
    }

    /// Of three axes, one that did not move is left out: walkers rarely change height.
    #[inline(always)]
    pub(crate) fn write_point(self, base: &[u32; 3], codes: &[u32; 3], out: &mut impl BitSink) {
        let (x, y) = (self.between(base[0], codes[0]), self.between(base[1], codes[1]));
        if base[2] == codes[2] {
            let size = write_width(x | y, out);
            out.write(x << 1, size + 1);
            out.write(y, size);
        } else {
            let z = self.between(base[2], codes[2]);
            let size = write_width(x | y | z, out);
            out.write(x << 2 | if y == 0 { 0b01 } else { 0b11 }, size + 2);
            out.write(y, if y == 0 { 0 } else { size });
            out.write(z, size);
        }
    }
}

#[inline(always)]
fn write_width(all_axes: u64, out: &mut impl BitSink) -> u32 {
    let size = width(all_axes);
    if let Some(&code) = VECTOR_CODES.get(size as usize) {
        out.write(code.into(), 3);
        return VECTOR_WIDTHS[usize::from(code)];
    }
    out.write(u64::from(size - 1) << 3 | 7, 8);
    size
}
