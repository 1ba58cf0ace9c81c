//! How one number is quantized.

use std::f64::consts::TAU;

use crate::bits::{low_bits, sign_extend, width};
use crate::error::ValueError;

/// A number's stored form is its code: an unsigned integer of `bits` bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Number {
    pub(crate) meaning: Meaning,
    coding: Coding,
    bits: u32,
    max_code: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meaning {
    /// The code is the value less `offset`.
    Integer {
        offset: i64,
        min: f64,
        max: f64,
    },
    Float,
    /// The code is the count of steps from zero, less `offset`.
    Fixed {
        step: f64,
        per_unit: f64,
        offset: i64,
        min: f64,
        max: f64,
    },
    Angle,
    Reference,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Coding {
    Plain,
    Signed,
    Unsigned,
    Float,
}

/// To the nearest whole number, for magnitudes under 2^51. Adding 1.5 × 2^52 leaves that number in the low bits, where
/// `f64::round` is a library call on a baseline of SSE2.
#[inline]
pub(crate) fn round(value: f64) -> i64 {
    const SHIFT: f64 = (3_u64 << 51) as f64;
    (value + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i64
}

impl Number {
    fn plain(meaning: Meaning, max_code: u64) -> Self {
        Self { meaning, coding: Coding::Plain, bits: width(max_code).max(1), max_code }
    }

    fn full(meaning: Meaning, coding: Coding, bits: u32) -> Self {
        Self { meaning, coding, bits, max_code: low_bits(bits) }
    }

    pub(crate) fn ranged(min: i64, max: i64) -> Self {
        Self::plain(Meaning::Integer { offset: min, min: min as f64, max: max as f64 }, max.abs_diff(min))
    }

    /// An integer of 32 or 64 bits with no range, which is short while it is small.
    pub(crate) fn unranged(signed: bool, bits: u32) -> Self {
        let meaning = Meaning::Integer { offset: 0, min: f64::NEG_INFINITY, max: f64::INFINITY };
        Self::full(meaning, if signed { Coding::Signed } else { Coding::Unsigned }, bits)
    }

    pub(crate) fn float(bits: u32) -> Self {
        Self::full(Meaning::Float, Coding::Float, bits)
    }

    pub(crate) fn fixed(step: f64, range: Option<(f64, f64)>) -> Self {
        let per_unit = step.recip();
        let Some((min, max)) = range else {
            // Short of the last codes, so that a value which is read back as an `f32` can be written again.
            let max = f64::from(i32::MAX - 1024) * step;
            return Self::full(Meaning::Fixed { step, per_unit, offset: 0, min: -max, max }, Coding::Signed, 32);
        };
        let offset = round(min * per_unit);
        // `0.1_f32` is a little more than `0.1`, and must still be inside `..=0.1`.
        let (low, high) = (min.min(f64::from(min as f32)), max.max(f64::from(max as f32)));
        let meaning = Meaning::Fixed { step, per_unit, offset, min: low, max: high };
        Self::plain(meaning, round(max * per_unit).abs_diff(offset))
    }

    pub(crate) fn angle(bits: u32) -> Self {
        Self::plain(Meaning::Angle, low_bits(bits))
    }

    pub(crate) fn reference() -> Self {
        Self::full(Meaning::Reference, Coding::Unsigned, 64)
    }

    #[inline]
    pub(crate) fn coding(&self) -> Coding {
        self.coding
    }

    #[inline]
    pub(crate) fn bits(&self) -> u32 {
        self.bits
    }

    #[inline]
    pub(crate) fn max_code(&self) -> u64 {
        self.max_code
    }

    #[inline]
    pub(crate) fn words(&self) -> usize {
        if self.bits > 32 { 2 } else { 1 }
    }

    #[inline]
    pub(crate) fn load(&self, words: &[u32]) -> u64 {
        if self.bits > 32 { u64::from(words[0]) | u64::from(words[1]) << 32 } else { words[0].into() }
    }

    #[inline]
    pub(crate) fn push(&self, code: u64, out: &mut Vec<u32>) {
        out.push(code as u32);
        if self.bits > 32 {
            out.push((code >> 32) as u32);
        }
    }

    #[inline]
    pub(crate) fn take(&self, words: &mut &[u32]) -> u64 {
        let code = self.load(words);
        *words = &words[self.words()..];
        code
    }

    #[inline]
    pub(crate) fn is_valid(&self, code: u64) -> bool {
        code <= self.max_code && !(self.coding == Coding::Float && self.float_of(code).is_nan())
    }

    /// The code of zero, or of the nearest value to it.
    pub(crate) fn zero(&self) -> u64 {
        match self.meaning {
            Meaning::Integer { offset, .. } | Meaning::Fixed { offset, .. } => {
                offset.min(0).unsigned_abs().min(self.max_code)
            }
            _ => 0,
        }
    }

    #[inline]
    pub(crate) fn code_of_integer(&self, value: i128) -> Result<u64, ValueError> {
        let Meaning::Integer { offset, min, max } = self.meaning else { return Ok(value as u64) };
        if self.coding != Coding::Plain {
            return Ok(value as u64 & self.max_code);
        }
        let code = u64::try_from(value - i128::from(offset)).ok().filter(|&code| code <= self.max_code);
        code.ok_or(ValueError::OutOfRange { value: value as f64, min, max })
    }

    /// The least and the most that an integer can be.
    pub(crate) fn integer_bounds(&self) -> (i128, i128) {
        match self.coding {
            Coding::Signed => (-1 << (self.bits - 1), (1 << (self.bits - 1)) - 1),
            _ => (self.whole_of(0), self.whole_of(self.max_code)),
        }
    }

    /// An integer's value.
    pub(crate) fn whole_of(&self, code: u64) -> i128 {
        if self.coding == Coding::Unsigned { code.into() } else { self.integer_of(code).into() }
    }

    /// The code that is nearest to another number's.
    pub(crate) fn nearest_to(&self, from: &Self, code: u64) -> u64 {
        let whole = matches!(from.meaning, Meaning::Integer { .. }).then(|| from.whole_of(code));
        let value = whole.map_or_else(|| from.float_of(code), |whole| whole as f64);
        let nearest = match self.meaning {
            Meaning::Integer { .. } => {
                let (min, max) = self.integer_bounds();
                self.code_of_integer(whole.unwrap_or(value.round() as i128).clamp(min, max))
            }
            Meaning::Fixed { min, max, .. } => self.code_of_float(value.clamp(min, max)),
            Meaning::Float if self.bits == 32 && value.is_finite() => {
                self.code_of_float(value.clamp(f32::MIN.into(), f32::MAX.into()))
            }
            _ => self.code_of_float(value),
        };
        nearest.unwrap_or(self.zero())
    }

    /// The value's low 64 bits, in two's complement.
    #[inline]
    pub(crate) fn integer_of(&self, code: u64) -> i64 {
        match (self.coding, self.meaning) {
            (Coding::Signed, _) => sign_extend(code, self.bits),
            (_, Meaning::Integer { offset, .. } | Meaning::Fixed { offset, .. }) => offset.wrapping_add(code as i64),
            _ => code as i64,
        }
    }

    #[inline(always)]
    pub(crate) fn code_of_float(&self, value: f64) -> Result<u64, ValueError> {
        match self.meaning {
            Meaning::Fixed { per_unit, offset, min, max, .. } if min <= value && value <= max => {
                Ok(self.code_of_steps(round(value * per_unit).wrapping_sub(offset)))
            }
            Meaning::Fixed { min, max, .. } if value.is_finite() => Err(ValueError::OutOfRange { value, min, max }),
            Meaning::Angle if value.is_finite() => {
                Ok(round(value * ((self.max_code as i64 + 1) as f64 * (1.0 / TAU))) as u64 & self.max_code)
            }
            Meaning::Float if value.is_nan() => Err(ValueError::NotFinite),
            Meaning::Float if self.bits == 32 => Ok((value as f32).to_bits().into()),
            Meaning::Float => Ok(value.to_bits()),
            _ => Err(ValueError::NotFinite),
        }
    }

    #[inline(always)]
    fn code_of_steps(&self, steps: i64) -> u64 {
        if self.coding == Coding::Signed { (steps as u32).into() } else { (steps.max(0) as u64).min(self.max_code) }
    }

    /// The codes of a point with one branch for all its axes, if this is quantized and they are in its range.
    #[inline(always)]
    pub(crate) fn fixed_codes(&self, [x, y, z]: [f32; 3]) -> Option<[u32; 3]> {
        let Meaning::Fixed { per_unit, offset, min, max, .. } = self.meaning else { return None };
        let holds = |axis: f32| (min <= axis.into()) & (max >= axis.into());
        let code = |axis: f32| self.code_of_steps(round(f64::from(axis) * per_unit).wrapping_sub(offset)) as u32;
        (holds(x) & holds(y) & holds(z)).then(|| [code(x), code(y), code(z)])
    }

    #[inline]
    pub(crate) fn float_of(&self, code: u64) -> f64 {
        match self.meaning {
            Meaning::Fixed { step, min, max, .. } => (self.integer_of(code) as f64 * step).clamp(min, max),
            Meaning::Angle => code as f64 / (self.max_code + 1) as f64 * TAU,
            _ if self.bits == 32 => f32::from_bits(code as u32).into(),
            _ => f64::from_bits(code),
        }
    }

    pub(crate) fn fingerprint(&self, numbers: &mut Vec<u64>) {
        numbers.extend([self.coding as u64, self.bits.into(), self.max_code]);
        match self.meaning {
            Meaning::Integer { offset, .. } => numbers.extend([0, offset as u64]),
            Meaning::Float => numbers.push(1),
            Meaning::Fixed { step, offset, .. } => numbers.extend([2, step.to_bits(), offset as u64]),
            Meaning::Angle => numbers.push(3),
            Meaning::Reference => numbers.push(4),
        }
    }
}
