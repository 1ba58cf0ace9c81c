//! Rust types that can be properties, and how the simple ones become words.

use super::hints::Hints;
use super::kind::{Kind, Shape, push_bytes, take_bytes};
use super::types::Type;
use crate::error::ValueError;
use crate::ids::{ActorId, GroupId, LevelId, SpaceId, Tick};

const DEFAULT_STRING_LEN: usize = 4096;

/// A type that can be a property, or a field of a call.
///
/// The trait is implemented for `bool`, integers, floats, glam's vectors and quaternions, `String`, [`ActorRef`], options,
/// arrays, tuples, `Vec`, `BTreeMap` and `HashMap`. Derive it for your own structs and enums, or implement
/// [`CustomValue`] for a type that travels as another. Do not implement it yourself: its methods are hidden, and change.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be replicated",
    label = "this type is not a `repgraph::Value`",
    note = "put `#[derive(Value)]` on it, or implement `CustomValue`; for a component, write `#[net(component)]`"
)]
pub trait Value: Sized {
    // Importing the derive imports this trait too, so a plain name such as `write` would shadow `io::Write` on a `Vec`.
    #[doc(hidden)]
    fn wire_type(hints: &Hints) -> Result<Type, String>;
    #[doc(hidden)]
    fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError>;
    #[doc(hidden)]
    fn read_words(kind: &Kind, words: &mut &[u32]) -> Self;

    /// Whether it can read and write a property that was declared with this type.
    #[doc(hidden)]
    fn fits_wire_type(declared: &Type) -> bool {
        Self::wire_type(&Hints::default()).is_ok_and(|own| own.has_form_of(declared))
    }

    /// The unquantized position, for the types that can be one.
    #[doc(hidden)]
    fn as_actor_position(&self) -> Option<[f32; 3]> {
        None
    }

    #[doc(hidden)]
    fn as_coordinate(&self) -> Option<f32> {
        None
    }

    /// Lets `Vec<u8>` be a byte string, not a list.
    #[doc(hidden)]
    fn slice_as_bytes(_: &[Self]) -> Option<&[u8]> {
        None
    }

    #[doc(hidden)]
    fn vec_from_bytes(_: Vec<u8>) -> Vec<Self> {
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
    fn wire_type(hints: &Hints) -> Result<Type, String> {
        T::Wire::wire_type(hints)
    }

    #[inline(always)]
    fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        self.to_wire().write_words(kind, out)
    }

    fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
        T::from_wire(T::Wire::read_words(kind, words))
    }

    fn as_actor_position(&self) -> Option<[f32; 3]> {
        self.to_wire().as_actor_position()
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
            fn wire_type(hints: &Hints) -> Result<Type, String> {
                hints.integer(Self::BITS, Self::MIN != 0)
            }

            #[inline]
            fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
                let number = kind.number();
                number.push(number.code_of_integer((*self).into())?, out);
                Ok(())
            }

            #[inline]
            fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
                let number = kind.number();
                number.integer_of(number.take(words)) as Self
            }

            $($extra)*
        }
    };
}

integer_value!(i8, i16, i32, i64, u16, u32, u64);
integer_value! { u8;
    fn slice_as_bytes(bytes: &[u8]) -> Option<&[u8]> {
        Some(bytes)
    }
    fn vec_from_bytes(bytes: Vec<u8>) -> Vec<u8> {
        bytes
    }
}

impl Value for bool {
    fn wire_type(hints: &Hints) -> Result<Type, String> {
        hints.allow_only(&[], "a bool")?;
        Ok(Type::Bool)
    }

    fn write_words(&self, _: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        out.push((*self).into());
        Ok(())
    }

    fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
        kind.number().take(words) == 1
    }
}

impl Value for String {
    fn wire_type(hints: &Hints) -> Result<Type, String> {
        hints.allow_only(&["max_len"], "a string")?;
        Type::String { max_len: hints.max_len.unwrap_or(DEFAULT_STRING_LEN) }.checked()
    }

    fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        write_bytes(self.as_bytes(), kind, out)
    }

    fn read_words(_: &Kind, words: &mut &[u32]) -> Self {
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

impl From<Option<ActorId>> for ActorRef {
    fn from(id: Option<ActorId>) -> Self {
        id.map_or(Self::NONE, Self::from)
    }
}

impl Value for ActorRef {
    fn wire_type(hints: &Hints) -> Result<Type, String> {
        hints.allow_only(&[], "a reference")?;
        Ok(Type::Reference)
    }

    fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        kind.number().push(self.0, out);
        Ok(())
    }

    fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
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
