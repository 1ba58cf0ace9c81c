//! Floats, vectors and rotations as words.

use std::f64::consts::FRAC_1_SQRT_2;

use glam::{DVec2, DVec3, IVec2, IVec3, Quat, UVec2, UVec3, Vec2, Vec3, Vec3A, Vec4};

use super::hints::Hints;
use super::kind::{Kind, take_word};
use super::types::Type;
use super::value::{CustomValue, Value};
use crate::error::ValueError;

/// About a twentieth of a degree.
const DEFAULT_ROTATION_BITS: u32 = 12;

macro_rules! float_value {
    ($($float:ty),*) => {$(
        impl Value for $float {
            fn wire_type(hints: &Hints) -> Result<Type, String> {
                hints.float(size_of::<Self>() as u32 * 8)
            }

            #[inline(always)]
            fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
                let number = kind.number();
                number.push(number.code_of_float((*self).into())?, out);
                Ok(())
            }

            #[inline]
            fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
                let number = kind.number();
                number.float_of(number.take(words)) as Self
            }

            fn as_coordinate(&self) -> Option<f32> {
                Some(*self as f32)
            }
        }
    )*};
}

float_value!(f32, f64);

macro_rules! vector_value {
    ($($vector:ty: $array:ty),*) => {$(
        impl CustomValue for $vector {
            type Wire = $array;

            #[inline]
            fn to_wire(&self) -> $array {
                self.to_array()
            }

            #[inline]
            fn from_wire(wire: $array) -> Self {
                Self::from_array(wire)
            }
        }
    )*};
}

vector_value!(Vec2: [f32; 2], Vec3: [f32; 3], Vec3A: [f32; 3], Vec4: [f32; 4], DVec2: [f64; 2], DVec3: [f64; 3]);
vector_value!(IVec2: [i32; 2], IVec3: [i32; 3], UVec2: [u32; 2], UVec3: [u32; 3]);

/// The "smallest three": the largest component follows from the others, which are then within ±1/√2.
impl Value for Quat {
    fn wire_type(hints: &Hints) -> Result<Type, String> {
        hints.allow_only(&["bits"], "a rotation")?;
        Type::Rotation { bits: hints.bits.unwrap_or(DEFAULT_ROTATION_BITS) }.checked()
    }

    fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        let parts = self.to_array().map(f64::from);
        let length = parts.iter().map(|part| part * part).sum::<f64>().sqrt();
        if !length.is_normal() {
            return Err(if length.is_finite() { ValueError::ZeroRotation } else { ValueError::NotFinite });
        }
        let largest = (0..4).max_by(|&a, &b| parts[a].abs().total_cmp(&parts[b].abs())).unwrap_or(3);
        let scale = length.copysign(parts[largest]);
        out.push(largest as u32);
        for place in (0..4).filter(|&place| place != largest) {
            out.push(kind.number().code_of_float((parts[place] / scale).clamp(-FRAC_1_SQRT_2, FRAC_1_SQRT_2))? as u32);
        }
        Ok(())
    }

    fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
        let largest = take_word(words) as usize;
        let mut parts = [0.0; 4];
        for place in (0..4).filter(|&place| place != largest) {
            parts[place] = kind.number().float_of(take_word(words).into());
        }
        let others: f64 = parts.iter().map(|part| part * part).sum();
        parts[largest] = (1.0 - others).max(0.0).sqrt();
        // Only a forged value is longer than one.
        let length = others.max(1.0).sqrt();
        Self::from_array(parts.map(|part| (part / length) as f32))
    }
}
