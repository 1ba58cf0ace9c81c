//! Rust types that can be properties, and how the simple ones become words.

use super::MAX_BUNCH_BYTES;
use super::kind::{Kind, Shape, push_bytes, take_bytes};
use super::number::Number;
use crate::error::ValueError;
use crate::ids::{ActorId, GroupId, LevelId, SpaceId, Tick};

const MAX_NESTING: u8 = 16;
const DEFAULT_STRING_LEN: usize = 4096;
/// The largest magnitude that an `f64` holds with every integer below it.
const MAX_EXACT: f64 = (1_u64 << 53) as f64;

/// A type that can be a property, or a field of a call.
///
/// It is implemented for `bool`, integers, floats, glam's vectors and quaternions, `String`, [`ActorRef`], options,
/// arrays, tuples, `Vec`, `BTreeMap` and `HashMap`. Derive it for your own structs and enums, or implement
/// [`CustomValue`] for a type that travels as another.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be replicated",
    label = "this type is not a `repgraph::Value`",
    note = "put `#[derive(Value)]` on it, or implement `CustomValue`; for a component, write `#[net(component)]`"
)]
pub trait Value: Sized {
    #[doc(hidden)]
    fn kind(hints: &Hints) -> Result<Kind, String>;
    #[doc(hidden)]
    fn write(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError>;
    #[doc(hidden)]
    fn read(kind: &Kind, words: &mut &[u32]) -> Self;

    /// The unquantized position, for the types that can be one.
    #[doc(hidden)]
    fn point(&self) -> Option<[f32; 3]> {
        None
    }

    #[doc(hidden)]
    fn as_coordinate(&self) -> Option<f32> {
        None
    }

    /// Lets `Vec<u8>` be a byte string, not a list.
    #[doc(hidden)]
    fn as_bytes(_: &[Self]) -> Option<&[u8]> {
        None
    }

    #[doc(hidden)]
    fn from_bytes(_: Vec<u8>) -> Vec<Self> {
        Vec::new()
    }
}

/// A type of your own that travels as another [`Value`].
///
/// ```
/// struct Colour(u32);
///
/// impl repgraph::CustomValue for Colour {
///     type Wire = [u8; 4];
///     fn to_wire(&self) -> [u8; 4] {
///         self.0.to_le_bytes()
///     }
///     fn from_wire(wire: [u8; 4]) -> Self {
///         Self(u32::from_le_bytes(wire))
///     }
/// }
/// ```
pub trait CustomValue {
    /// What is sent. Attributes on the field, such as `precision`, apply to it.
    type Wire: Value;
    /// Converts for sending.
    fn to_wire(&self) -> Self::Wire;
    /// Converts back. In a call from a client, `wire` is any value of its type, so do not panic on it.
    fn from_wire(wire: Self::Wire) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: CustomValue> Value for T {
    fn kind(hints: &Hints) -> Result<Kind, String> {
        T::Wire::kind(hints)
    }

    #[inline(always)]
    fn write(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        self.to_wire().write(kind, out)
    }

    fn read(kind: &Kind, words: &mut &[u32]) -> Self {
        T::from_wire(T::Wire::read(kind, words))
    }

    fn point(&self) -> Option<[f32; 3]> {
        self.to_wire().point()
    }
}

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

pub(crate) fn check_len(len: usize, max_len: usize, unit: &'static str) -> Result<(), ValueError> {
    if len > max_len { Err(ValueError::TooLong { len, max_len, unit }) } else { Ok(()) }
}

pub(crate) fn write_bytes(bytes: &[u8], kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
    if let Shape::Bytes { max_len, .. } = kind.0 {
        check_len(bytes.len(), max_len, "bytes")?;
    }
    push_bytes(bytes, out);
    Ok(())
}

macro_rules! integer_value {
    ($($integer:ty),* $(; $($extra:item)*)?) => { integer_value!(@each [$($($extra)*)?] $($integer),*); };
    (@each $extra:tt $($integer:ty),*) => { $(integer_value!(@one $extra $integer);)* };
    (@one [$($extra:item)*] $integer:ty) => {
        impl Value for $integer {
            fn kind(hints: &Hints) -> Result<Kind, String> {
                Ok(Kind(Shape::Number(hints.integer(Self::MIN.into(), Self::MAX.into(), Self::BITS)?)))
            }

            #[inline]
            fn write(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
                let number = kind.number();
                number.push(number.code_of_integer((*self).into())?, out);
                Ok(())
            }

            #[inline]
            fn read(kind: &Kind, words: &mut &[u32]) -> Self {
                let number = kind.number();
                number.integer_of(number.take(words)) as Self
            }

            $($extra)*
        }
    };
}

integer_value!(i8, i16, i32, i64, u16, u32, u64);
integer_value! { u8;
    fn as_bytes(bytes: &[u8]) -> Option<&[u8]> {
        Some(bytes)
    }
    fn from_bytes(bytes: Vec<u8>) -> Vec<u8> {
        bytes
    }
}

impl Value for bool {
    fn kind(hints: &Hints) -> Result<Kind, String> {
        hints.allow_only(&[], "a bool")?;
        Ok(Kind(Shape::Number(Number::ranged(0, 1))))
    }

    fn write(&self, _: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        out.push((*self).into());
        Ok(())
    }

    fn read(kind: &Kind, words: &mut &[u32]) -> Self {
        kind.number().take(words) == 1
    }
}

impl Value for String {
    fn kind(hints: &Hints) -> Result<Kind, String> {
        hints.allow_only(&["max_len"], "a string")?;
        Ok(Kind(Shape::Bytes { max_len: hints.max_len_or(DEFAULT_STRING_LEN)?, text: true }))
    }

    fn write(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        write_bytes(self.as_bytes(), kind, out)
    }

    fn read(_: &Kind, words: &mut &[u32]) -> Self {
        String::from_utf8_lossy(&take_bytes(words)).into_owned()
    }
}

/// A property that points at another actor, or at none.
///
/// On a client the target may be absent: [`Client::resolve`](crate::Client::resolve) then gives `None`, and a
/// [`Resolved`](crate::ClientEvent::Resolved) event follows each time that it comes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ActorRef(u64);

impl ActorRef {
    /// Points at nothing.
    pub const NONE: Self = Self(0);

    /// The target's id.
    pub fn id(self) -> Option<ActorId> {
        (self.0 != 0).then_some(ActorId(self.0))
    }
}

impl From<ActorId> for ActorRef {
    fn from(id: ActorId) -> Self {
        Self(id.0)
    }
}

impl Value for ActorRef {
    fn kind(hints: &Hints) -> Result<Kind, String> {
        hints.allow_only(&[], "a reference")?;
        Ok(Kind(Shape::Number(Number::reference())))
    }

    fn write(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        kind.number().push(self.0, out);
        Ok(())
    }

    fn read(kind: &Kind, words: &mut &[u32]) -> Self {
        Self(kind.number().take(words))
    }
}

macro_rules! id_value {
    ($($id:ty: $wire:ty),*) => {$(
        impl CustomValue for $id {
            type Wire = $wire;

            fn to_wire(&self) -> $wire {
                self.0
            }

            fn from_wire(wire: $wire) -> Self {
                Self(wire)
            }
        }
    )*};
}

id_value!(ActorId: u64, Tick: u64, GroupId: u64, LevelId: u32, SpaceId: u32);
