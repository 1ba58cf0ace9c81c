//! A number, a vector or a rotation, written as its difference from what the client has.

use super::{number, value};
use crate::bits::{BitReader, BitSink, Decoded, low_bits, sign_extend, unzigzag, width, zigzag};
use crate::schema::kind::{Kind, Shape};
use crate::schema::number::{Coding, Meaning, Number};

/// A number this narrow is no longer whole than as a difference.
const MAX_BITS_SENT_WHOLE: u32 = 4;
/// Differences up to ±4 take four bits, and each doubling two more.
pub(super) const DIFFERENCE_ORDER: u32 = 3;
/// The widths that a vector's differences may share. A three-bit code picks one, and its last value escapes.
const VECTOR_WIDTHS: [u32; 7] = [3, 5, 6, 7, 8, 9, 11];
/// For each width up to the widest above, the code of the narrowest that holds it.
const VECTOR_CODES: [u8; 12] = [0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 6, 6];

/// Whether a difference is shorter, as a rule, than the whole number.
#[inline]
pub(super) fn applies_to(number: &Number) -> bool {
    number.bits() > MAX_BITS_SENT_WHOLE
        && number.coding() != Coding::Float
        && !matches!(number.meaning, Meaning::Reference)
}

/// Writes an inline value as its difference from `base`, or whole if differences do not apply to it.
#[inline(always)]
pub(super) fn write(kind: &Kind, base: &[u32], words: &[u32], out: &mut impl BitSink) {
    match &kind.0 {
        Shape::Number(number) if applies_to(number) => match number.bits() {
            ..=32 => Difference::of(number).write(base[0], words[0], out),
            bits => out.write_sized(zigzag(sign_extend(number.load(words).wrapping_sub(number.load(base)), bits))),
        },
        Shape::Vector(number, _) if applies_to(number) => Difference::of(number).write_vector(base, words, out),
        Shape::Rotation(number) if applies_to(number) => {
            out.write(words[0].into(), 2);
            Difference::of(number).write_vector(&base[1..], &words[1..], out);
        }
        _ => value::write_inline(kind, words, out),
    }
}

#[inline]
pub(super) fn read(kind: &Kind, base: &[u32], input: &mut BitReader, out: &mut Vec<u32>) -> Decoded<()> {
    match &kind.0 {
        Shape::Number(number) if applies_to(number) => {
            number.push(add(number, number.load(base), read_number(number, input)?)?, out);
            Ok(())
        }
        Shape::Vector(number, _) if applies_to(number) => read_vector(number, base, input, out),
        Shape::Rotation(number) if applies_to(number) => {
            out.push(input.read(2)? as u32);
            read_vector(number, &base[1..], input, out)
        }
        _ => value::read(kind, input, out),
    }
}

/// Reads past the difference of a value of `words` words. Its length does not depend on its base.
pub(super) fn skip(kind: &Kind, words: usize, input: &mut BitReader, scratch: &mut Vec<u32>) -> Decoded<()> {
    let axes = match &kind.0 {
        Shape::Number(number) if applies_to(number) => return read_number(number, input).map(drop),
        Shape::Vector(number, _) if applies_to(number) => words,
        Shape::Rotation(number) if applies_to(number) => input.read(2).map(|_| words - 1)?,
        _ => return value::read(kind, input, scratch),
    };
    let (size, still_axis) = read_vector_form(axes, input)?;
    (0..axes).filter(|&axis| axis != still_axis).try_for_each(|_| input.read(size).map(drop))
}

#[inline]
fn read_number(number: &Number, input: &mut BitReader) -> Decoded<u64> {
    if number.bits() > 32 { input.read_sized() } else { input.read_golomb(DIFFERENCE_ORDER) }
}

/// The bits of each axis, and the axis that is left out.
#[inline]
fn read_vector_form(axes: usize, input: &mut BitReader) -> Decoded<(u32, usize)> {
    let size = match VECTOR_WIDTHS.get(input.read(3)? as usize) {
        Some(&size) => size,
        None => input.read(5)? as u32 + 1,
    };
    let still_axis = match axes {
        3 if !input.read_bool()? => 2,
        3 if !input.read_bool()? => 1,
        _ => usize::MAX,
    };
    Ok((size, still_axis))
}

#[inline]
fn add(number: &Number, base: u64, difference: u64) -> Decoded<u64> {
    number::checked(number, base.wrapping_add(unzigzag(difference) as u64) & low_bits(number.bits()))
}

#[inline]
fn read_vector(number: &Number, base: &[u32], input: &mut BitReader, out: &mut Vec<u32>) -> Decoded<()> {
    let (size, still_axis) = read_vector_form(base.len(), input)?;
    for (axis, &base) in base.iter().enumerate() {
        out.push(if axis == still_axis { base } else { add(number, base.into(), input.read(size)?)? as u32 });
    }
    Ok(())
}

/// Writes differences between numbers of one word.
#[derive(Clone, Copy)]
pub(super) struct Difference {
    /// How many bits of its word the number leaves unused.
    spare_bits: u32,
}

impl Difference {
    #[inline]
    pub(super) fn of(number: &Number) -> Self {
        Self { spare_bits: 32 - number.bits() }
    }

    /// Zigzagged, and the short way round, so that an angle or a counter that wraps stays cheap.
    #[inline(always)]
    pub(super) fn zigzagged(self, base: u32, code: u32) -> u32 {
        let signed = (code.wrapping_sub(base) << self.spare_bits) as i32 >> self.spare_bits;
        (signed << 1 ^ signed >> 31) as u32
    }

    #[inline(always)]
    fn between(self, base: u32, code: u32) -> u64 {
        self.zigzagged(base, code).into()
    }

    #[inline(always)]
    pub(super) fn write(self, base: u32, code: u32, out: &mut impl BitSink) {
        out.write_golomb(self.between(base, code), DIFFERENCE_ORDER);
    }

    /// The axes share one width.
    #[inline(always)]
    fn write_vector(self, base: &[u32], codes: &[u32], out: &mut impl BitSink) {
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
    pub(super) fn write_point(self, base: &[u32; 3], codes: &[u32; 3], out: &mut impl BitSink) {
        let [x, y, z] = [0, 1, 2].map(|axis| self.between(base[axis], codes[axis]));
        // The usual point is one write.
        if let Some(&code) = VECTOR_CODES.get(width(x | y | z) as usize) {
            let size = VECTOR_WIDTHS[usize::from(code)];
            let (axes, len) = match (y, z) {
                (_, 0) => ((x | y << size) << 1, 2 * size + 1),
                (0, _) => ((x | z << size) << 2 | 0b01, 2 * size + 2),
                _ => ((x | (y | z << size) << size) << 2 | 0b11, 3 * size + 2),
            };
            return out.write(axes << 3 | u64::from(code), len + 3);
        }
        let size = write_width(x | y | z, out);
        let (still_axis, len) = if z == 0 {
            (0, 1)
        } else if y == 0 {
            (0b01, 2)
        } else {
            (0b11, 2)
        };
        out.write(x << len | still_axis, size + len);
        if y != 0 && z != 0 {
            out.write(y, size);
        }
        out.write(if z == 0 { y } else { z }, size);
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
