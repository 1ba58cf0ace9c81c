//! A field's encoding attributes, and which of them go with which type.

use super::types::{MAX_NESTING, Type, bad_integer_range};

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

    pub(crate) fn integer(&self, bits: u32, signed: bool) -> Result<Type, String> {
        self.allow_only(&["range"], "an integer")?;
        match self.range {
            Some((min, max)) if min.fract() != 0.0 || max.fract() != 0.0 => Err(bad_integer_range(min, max)),
            range => Type::Integer { bits, signed, range: range.map(|(min, max)| (min as i64, max as i64)) }.checked(),
        }
    }

    pub(crate) fn float(&self, bits: u32) -> Result<Type, String> {
        if self.angle {
            self.allow_only(&["angle", "bits"], "an angle")?;
            return Type::Angle { bits: self.bits.unwrap_or(16) }.checked();
        }
        self.allow_only(&["precision", "range"], "a float that is not an `angle`")?;
        Type::Float { bits, precision: self.precision, range: self.range }.checked()
    }
}
