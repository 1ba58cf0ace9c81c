//! A field's encoding attributes, and which of them go with which type.

use super::MAX_BUNCH_BYTES;
use super::number::Number;

const MAX_NESTING: u8 = 16;
/// The largest magnitude that an `f64` holds with every integer below it.
const MAX_EXACT: f64 = (1_u64 << 53) as f64;

/// What a field's `#[net(..)]` says about its encoding.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the attribute of the same name")]
pub struct Hints {
    pub precision: Option<f64>,
    pub range: Option<(f64, f64)>,
    pub angle: bool,
    pub bits: Option<u32>,
    pub max_len: Option<usize>,
    depth: u8,
}

impl Hints {
    /// Empty hints for a field of a struct or enum, which itself takes none.
    pub fn for_field(&self) -> Result<Self, String> {
        self.allow_only(&[], "a struct or enum (put it on the field inside)")?;
        self.for_element()
    }

    /// The same hints, one level down.
    pub(crate) fn for_element(&self) -> Result<Self, String> {
        if self.depth == MAX_NESTING {
            return Err(format!("types nest more than {MAX_NESTING} deep (a recursive type cannot be replicated)"));
        }
        Ok(Self { depth: self.depth + 1, ..self.clone() })
    }

    pub(crate) fn bare(&self) -> Self {
        Self { depth: self.depth, ..Self::default() }
    }

    pub(crate) fn allow_only(&self, allowed: &[&str], what: &str) -> Result<(), String> {
        let given = [
            ("precision", self.precision.is_some()),
            ("range", self.range.is_some()),
            ("angle", self.angle),
            ("bits", self.bits.is_some()),
            ("max_len", self.max_len.is_some()),
        ];
        match given.into_iter().find(|(name, given)| *given && !allowed.contains(name)) {
            Some((name, _)) => Err(format!("`{name}` does not apply to {what}")),
            None => Ok(()),
        }
    }

    pub(crate) fn max_len_or(&self, default: usize) -> Result<usize, String> {
        let max_len = self.max_len.unwrap_or(default);
        if max_len > MAX_BUNCH_BYTES { Err(format!("max_len is at most {MAX_BUNCH_BYTES}")) } else { Ok(max_len) }
    }

    pub(crate) fn bits_in(&self, allowed: std::ops::RangeInclusive<u32>, default: u32) -> Result<u32, String> {
        let bits = self.bits.unwrap_or(default);
        if allowed.contains(&bits) { Ok(bits) } else { Err(format!("bits is {bits}; it must be in {allowed:?}")) }
    }

    pub(crate) fn integer(&self, type_min: i128, type_max: i128, bits: u32) -> Result<Number, String> {
        self.allow_only(&["range"], "an integer")?;
        let Some((min, max)) = self.range else {
            return Ok(if bits <= 16 {
                Number::ranged(type_min as i64, type_max as i64)
            } else {
                Number::unranged(type_min < 0, bits)
            });
        };
        let fits = |bound: f64| {
            bound.fract() == 0.0 && bound.abs() <= MAX_EXACT && (type_min..=type_max).contains(&(bound as i128))
        };
        if !(fits(min) && fits(max) && min <= max) {
            return Err(format!(
                "range {min}..={max} must rise, and be whole numbers within the type and within ±2^53"
            ));
        }
        Ok(Number::ranged(min as i64, max as i64))
    }

    pub(crate) fn float(&self, bits: u32) -> Result<Number, String> {
        if self.angle {
            self.allow_only(&["angle", "bits"], "an angle")?;
            return Ok(Number::angle(self.bits_in(1..=24, 16)?));
        }
        self.allow_only(&["precision", "range"], "a float that is not an `angle`")?;
        match (self.precision, self.range) {
            (None, None) => Ok(Number::float(bits)),
            (None, Some(_)) => Err("a float with a range needs a precision too, such as `precision = 0.01`".into()),
            (Some(step), _) if !(step.is_normal() && step > 0.0) => {
                Err(format!("precision is {step}; it must be positive"))
            }
            (Some(step), Some((min, max))) if !(min < max && min.abs().max(max.abs()) / step < f64::from(i32::MAX)) => {
                Err(format!("range {min}..={max} must rise, and stay within 2^31 steps of {step} from zero"))
            }
            (Some(step), range) => Ok(Number::fixed(step, range)),
        }
    }
}
