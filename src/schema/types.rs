//! A value's type as it was declared, with the names that its [`Kind`] leaves out.

use std::f64::consts::FRAC_1_SQRT_2;
use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::MAX_BUNCH_BYTES;
use super::kind::{Kind, Shape};
use super::names::{Label, check_labels};
use super::number::Number;

pub(super) const MAX_NESTING: u8 = 16;
/// The largest magnitude that an `f64` holds with every integer below it.
const MAX_EXACT: f64 = (1_u64 << 53) as f64;

/// Its JSON is part of the manifest's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "docs/schemas.md has them")]
pub enum Type {
    Bool,
    Integer {
        bits: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        signed: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        range: Option<(i64, i64)>,
    },
    Float {
        bits: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        precision: Option<f64>,
        #[serde(default, skip_serializing_if = "is_default")]
        range: Option<(f64, f64)>,
    },
    Angle {
        bits: u32,
    },
    Rotation {
        bits: u32,
    },
    Reference,
    String {
        max_len: usize,
    },
    Bytes {
        max_len: usize,
    },
    Option(Box<Type>),
    Array {
        of: Box<Type>,
        len: usize,
    },
    List {
        of: Box<Type>,
        max_len: usize,
    },
    Map {
        key: Box<Type>,
        value: Box<Type>,
        max_len: usize,
    },
    /// A tuple has no name, and its fields are numbered.
    Struct {
        #[serde(default, skip_serializing_if = "is_default")]
        name: String,
        fields: Vec<Member>,
    },
    Enum {
        #[serde(default, skip_serializing_if = "is_default")]
        name: String,
        variants: Vec<Variant>,
    },
}

/// A field of a struct or of a variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs, reason = "docs/schemas.md has them")]
pub struct Member {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) was: Vec<String>,
    #[serde(rename = "type")]
    pub of: Type,
}

/// One of an enum's variants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs, reason = "docs/schemas.md has them")]
pub struct Variant {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) was: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: Vec<Member>,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(super) fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

impl Member {
    /// `was` holds its earlier names.
    pub fn new(name: &str, was: &[&str], of: Type) -> Self {
        Self { name: name.into(), was: owned(was), of }
    }

    pub(super) fn label(&self) -> Label<'_> {
        Label { name: &self.name, was: &self.was }
    }
}

impl Variant {
    /// `was` holds its earlier names.
    pub fn new(name: &str, was: &[&str], fields: Vec<Member>) -> Self {
        Self { name: name.into(), was: owned(was), fields }
    }

    pub(super) fn label(&self) -> Label<'_> {
        Label { name: &self.name, was: &self.was }
    }
}

impl Type {
    /// Itself, if it can be encoded.
    pub(super) fn checked(self) -> Result<Self, String> {
        self.kind().map(|_| self)
    }

    /// How it is encoded, or what is wrong with it.
    pub(super) fn kind(&self) -> Result<Kind, String> {
        let number = Shape::Number;
        Ok(Kind::new(match self {
            Self::Bool => number(Number::ranged(0, 1)),
            &Self::Integer { bits, signed, range } => number(integer(bits, signed, range)?),
            &Self::Float { bits, precision, range } => number(float(bits, precision, range)?),
            &Self::Angle { bits } => number(Number::angle(bits_in(bits, 1..=24)?)),
            &Self::Rotation { bits } => {
                let steps = (1_u32 << (bits_in(bits, 4..=24)? - 1)) - 1;
                let range = Some((-FRAC_1_SQRT_2, FRAC_1_SQRT_2));
                Shape::Rotation(Number::fixed(FRAC_1_SQRT_2 / f64::from(steps), range))
            }
            Self::Reference => number(Number::reference()),
            Self::String { max_len } => Shape::Bytes { max_len: length(*max_len)?, text: true },
            Self::Bytes { max_len } => Shape::Bytes { max_len: length(*max_len)?, text: false },
            Self::Option(of) => Shape::Enum(vec![Kind::nothing(), of.kind()?]),
            // Two to four one-word numbers are a vector, whose axes share the width of their differences.
            Self::Array { of, len } => match of.kind()? {
                Kind(Shape::Number(axis), _) if (2..=4).contains(len) && axis.words() == 1 => Shape::Vector(axis, *len),
                element => Shape::Struct(vec![element; *len]),
            },
            Self::List { of, max_len } => Shape::List { element: not_empty(of)?, max_len: length(*max_len)? },
            Self::Map { key, value, max_len } => {
                Shape::Map { key: not_empty(key)?, value: Box::new(value.kind()?), max_len: length(*max_len)? }
            }
            Self::Struct { fields, .. } => return structure(fields),
            Self::Enum { variants, .. } => enumeration(variants)?,
        }))
    }

    /// How many numbers and containers its kind has, or `None` if it nests too deep. It is asked before a kind is made
    /// from a manifest, since a few nested arrays could take any memory.
    pub(super) fn size(&self, depth: u8) -> Option<usize> {
        let below = |of: &Self| of.size(Some(depth + 1).filter(|&depth| depth <= MAX_NESTING)?);
        let sum =
            |fields: &[Member]| fields.iter().try_fold(1, |sum, field| Some(below(&field.of)?.saturating_add(sum)));
        let inside = match self {
            Self::Option(of) | Self::List { of, .. } => below(of)?,
            Self::Array { of, len } => below(of)?.saturating_mul((*len).max(1)),
            Self::Map { key, value, .. } => below(key)?.saturating_add(below(value)?),
            Self::Struct { fields, .. } => sum(fields)?,
            Self::Enum { variants, .. } => {
                variants.iter().try_fold(0, |all, variant| Some(sum(&variant.fields)?.saturating_add(all)))?
            }
            _ => 0,
        };
        Some(inside.saturating_add(1))
    }

    pub(super) fn is_float(&self) -> bool {
        matches!(self, Self::Float { .. } | Self::Angle { .. })
    }

    /// Whether one Rust type can read and write both. Precisions, ranges and lengths do not matter to that.
    pub(super) fn has_form_of(&self, other: &Self) -> bool {
        let same_fields = |a: &[Member], b: &[Member]| {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.name == b.name && a.of.has_form_of(&b.of))
        };
        match (self, other) {
            (Self::Integer { bits, signed, .. }, Self::Integer { bits: b, signed: s, .. }) => (bits, signed) == (b, s),
            (Self::Option(a), Self::Option(b)) | (Self::List { of: a, .. }, Self::List { of: b, .. }) => {
                a.has_form_of(b)
            }
            (Self::Array { of: a, len }, Self::Array { of: b, len: other }) => len == other && a.has_form_of(b),
            (Self::Map { key, value, .. }, Self::Map { key: k, value: v, .. }) => {
                key.has_form_of(k) && value.has_form_of(v)
            }
            (Self::Struct { fields: a, .. }, Self::Struct { fields: b, .. }) => same_fields(a, b),
            (Self::Enum { variants: a, .. }, Self::Enum { variants: b, .. }) => {
                a.len() == b.len()
                    && a.iter().zip(b).all(|(a, b)| a.name == b.name && same_fields(&a.fields, &b.fields))
            }
            _ => self.is_float() && other.is_float() || std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

/// The kind of a struct, or of what a variant holds.
pub(super) fn structure(fields: &[Member]) -> Result<Kind, String> {
    check_labels(fields.iter().map(Member::label))?;
    let kind = |field: &Member| field.of.kind().map_err(|problem| format!("{}: {problem}", field.name));
    Ok(Kind::new(Shape::Struct(fields.iter().map(kind).collect::<Result<_, _>>()?)))
}

fn enumeration(variants: &[Variant]) -> Result<Shape, String> {
    check_labels(variants.iter().map(Variant::label))?;
    if variants.is_empty() {
        Err("an enum needs a variant".into())
    } else if variants.iter().all(|variant| variant.fields.is_empty()) {
        Ok(Shape::Number(Number::ranged(0, variants.len() as i64 - 1)))
    } else {
        variants.iter().map(|variant| structure(&variant.fields)).collect::<Result<_, _>>().map(Shape::Enum)
    }
}

fn not_empty(of: &Type) -> Result<Box<Kind>, String> {
    let kind = of.kind()?;
    if kind.is_empty() { Err("a list's elements and a map's keys must hold something".into()) } else { Ok(kind.into()) }
}

fn length(max_len: usize) -> Result<usize, String> {
    if max_len > MAX_BUNCH_BYTES { Err(format!("max_len is at most {MAX_BUNCH_BYTES}")) } else { Ok(max_len) }
}

fn bits_in(bits: u32, allowed: RangeInclusive<u32>) -> Result<u32, String> {
    if allowed.contains(&bits) { Ok(bits) } else { Err(format!("bits is {bits}; it must be in {allowed:?}")) }
}

pub(super) fn bad_integer_range(min: impl fmt::Display, max: impl fmt::Display) -> String {
    format!("range {min}..={max} must rise, and be whole numbers within the type and within ±2^53")
}

fn integer(bits: u32, signed: bool, range: Option<(i64, i64)>) -> Result<Number, String> {
    if ![8, 16, 32, 64].contains(&bits) {
        return Err(format!("bits is {bits}; an integer has 8, 16, 32 or 64"));
    }
    let (least, most) = if signed { (-1_i128 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) };
    let fits = |bound: i64| bound.unsigned_abs() <= MAX_EXACT as u64 && (least..=most).contains(&bound.into());
    match range {
        None if bits <= 16 => Ok(Number::ranged(least as i64, most as i64)),
        None => Ok(Number::unranged(signed, bits)),
        Some((min, max)) if fits(min) && fits(max) && min <= max => Ok(Number::ranged(min, max)),
        Some((min, max)) => Err(bad_integer_range(min, max)),
    }
}

fn float(bits: u32, precision: Option<f64>, range: Option<(f64, f64)>) -> Result<Number, String> {
    match (precision, range) {
        _ if bits != 32 && bits != 64 => Err(format!("bits is {bits}; a float has 32 or 64")),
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

/// About as Rust would spell it, with its attributes.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Integer { bits, signed, range } => {
                write!(f, "{}{bits}", if *signed { 'i' } else { 'u' })?;
                range.map_or(Ok(()), |(min, max)| write!(f, " in {min}..={max}"))
            }
            Self::Float { bits, precision, range } => {
                write!(f, "f{bits}")?;
                precision.map_or(Ok(()), |step| write!(f, " by {step}"))?;
                range.map_or(Ok(()), |(min, max)| write!(f, " in {min}..={max}"))
            }
            Self::Angle { bits } => write!(f, "an angle of {bits} bits"),
            Self::Rotation { bits } => write!(f, "Quat of {bits} bits"),
            Self::Reference => f.write_str("ActorRef"),
            Self::String { max_len } => write!(f, "String of up to {max_len}"),
            Self::Bytes { max_len } => write!(f, "Vec<u8> of up to {max_len}"),
            Self::Option(of) => write!(f, "Option<{of}>"),
            Self::Array { of, len } => write!(f, "[{of}; {len}]"),
            Self::List { of, max_len } => write!(f, "Vec<{of}> of up to {max_len}"),
            Self::Map { key, value, max_len } => write!(f, "Map<{key}, {value}> of up to {max_len}"),
            Self::Struct { name, .. } => write!(f, "struct {name}"),
            Self::Enum { name, .. } => write!(f, "enum {name}"),
        }
    }
}
