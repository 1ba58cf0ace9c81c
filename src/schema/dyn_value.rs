//! A value of any type, for code that has no Rust type for it.

use glam::Quat;

use super::hints::Hints;
use super::kind::{Kind, Shape, take_bytes, take_word};
use super::types::{Member, Type};
use super::value::{ActorRef, Value, check_len, write_bytes};
use super::value_containers::{array_element, map_parts, write_entries};
use crate::error::ValueError;

/// A value of whatever type a property or a call has. It allocates, so where speed matters, ask
/// [`Class::property`](crate::Class::property) for a Rust type of the same form.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum DynValue {
    /// A `bool`.
    Bool(bool),
    /// An integer of any size. It may be written to a float too.
    Integer(i128),
    /// A float or an angle.
    Float(f64),
    /// A reference.
    Actor(ActorRef),
    /// A string.
    String(String),
    /// A byte string.
    Bytes(Vec<u8>),
    /// An option.
    Option(Option<Box<DynValue>>),
    /// A list, an array, a vector, or a rotation as x, y, z and w.
    List(Vec<DynValue>),
    /// A map's keys and values.
    Map(Vec<(DynValue, DynValue)>),
    /// Every field of a struct, by name and in any order. Those of a tuple are named from `"0"`.
    Struct(Vec<(String, DynValue)>),
    /// An enum's variant, with its fields.
    Variant(String, Vec<(String, DynValue)>),
}

impl DynValue {
    /// A field of a struct or of a variant.
    pub fn field(&self, name: &str) -> Option<&Self> {
        let (Self::Struct(fields) | Self::Variant(_, fields)) = self else { return None };
        fields.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Float(value) => Some(value),
            Self::Integer(value) => Some(value as f64),
            _ => None,
        }
    }

    fn as_floats<const N: usize>(&self) -> Option<[f32; N]> {
        let Self::List(parts) = self else { return None };
        let mut floats = [0.0; N];
        for (float, part) in floats.iter_mut().zip(parts) {
            *float = part.as_float()? as f32;
        }
        (parts.len() == N).then_some(floats)
    }

    fn write(&self, of: &Type, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        let wrong = || ValueError::WrongType { expected: of.to_string() };
        match (of, self) {
            (Type::Bool, Self::Bool(value)) => value.write_words(kind, out),
            (Type::Integer { .. }, &Self::Integer(value)) => {
                let (number, (min, max)) = (kind.number(), kind.number().integer_bounds());
                if !(min..=max).contains(&value) {
                    return Err(ValueError::OutOfRange { value: value as f64, min: min as f64, max: max as f64 });
                }
                number.code_of_integer(value).map(|code| number.push(code, out))
            }
            (Type::Float { .. } | Type::Angle { .. }, _) => self.as_float().ok_or_else(wrong)?.write_words(kind, out),
            (Type::Rotation { .. }, _) => Quat::from_array(self.as_floats().ok_or_else(wrong)?).write_words(kind, out),
            (Type::Reference, Self::Actor(actor)) => actor.write_words(kind, out),
            (Type::String { .. }, Self::String(text)) => text.write_words(kind, out),
            (Type::Bytes { .. }, Self::Bytes(bytes)) => write_bytes(bytes, kind, out),
            (Type::Option(of), Self::Option(value)) => {
                out.push(value.is_some().into());
                value.as_ref().map_or(Ok(()), |value| value.write(of, kind.part(1), out))
            }
            (Type::Array { of, len }, Self::List(parts)) if parts.len() == *len => {
                parts.iter().enumerate().try_for_each(|(at, part)| part.write(of, array_element(kind, at), out))
            }
            (Type::List { of, max_len }, Self::List(elements)) => {
                check_len(elements.len(), *max_len, "elements")?;
                out.push(elements.len() as u32);
                elements.iter().try_for_each(|element| element.write(of, kind.element(), out))
            }
            (Type::Map { key, value, .. }, Self::Map(entries)) => write_entries(
                entries.iter().map(|(key, value)| (key, value)),
                kind,
                (Self::writer(key), Self::writer(value)),
                out,
            ),
            (Type::Struct { fields, .. }, Self::Struct(given)) => self.write_fields(given.len(), fields, kind, out),
            (Type::Enum { variants, .. }, Self::Variant(name, given)) => {
                let tag = variants.iter().position(|variant| variant.name == *name);
                let tag =
                    tag.ok_or_else(|| ValueError::WrongType { expected: format!("{of}, which has no {name}") })?;
                out.push(tag as u32);
                self.write_fields(given.len(), &variants[tag].fields, kind.part(tag), out)
            }
            _ => Err(wrong()),
        }
    }

    fn writer(of: &Type) -> impl Fn(&Self, &Kind, &mut Vec<u32>) -> Result<(), ValueError> {
        move |value, kind, out| value.write(of, kind, out)
    }

    fn write_fields(&self, count: usize, fields: &[Member], kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        let wrong = || {
            let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
            ValueError::WrongType { expected: format!("the fields {{{}}}", names.join(", ")) }
        };
        for (at, field) in fields.iter().enumerate() {
            self.field(&field.name).ok_or_else(wrong)?.write(&field.of, kind.part(at), out)?;
        }
        if count == fields.len() { Ok(()) } else { Err(wrong()) }
    }

    fn read(of: &Type, kind: &Kind, words: &mut &[u32]) -> Self {
        match of {
            Type::Bool => Self::Bool(bool::read_words(kind, words)),
            Type::Integer { .. } => Self::Integer(kind.number().whole_of(kind.number().take(words))),
            Type::Float { .. } | Type::Angle { .. } => Self::Float(f64::read_words(kind, words)),
            Type::Rotation { .. } => Self::floats(Quat::read_words(kind, words).to_array().map(f64::from)),
            Type::Reference => Self::Actor(ActorRef::read_words(kind, words)),
            Type::String { .. } => Self::String(String::read_words(kind, words)),
            Type::Bytes { .. } => Self::Bytes(take_bytes(words)),
            Type::Option(of) => {
                Self::Option((take_word(words) == 1).then(|| Self::read(of, kind.part(1), words).into()))
            }
            Type::Array { of, len } => {
                Self::List((0..*len).map(|at| Self::read(of, array_element(kind, at), words)).collect())
            }
            Type::List { of, .. } => {
                Self::List((0..take_word(words)).map(|_| Self::read(of, kind.element(), words)).collect())
            }
            Type::Map { key, value, .. } => {
                let ((key_kind, value_kind, _), len) = (map_parts(kind), take_word(words));
                let entry = |_| (Self::read(key, key_kind, words), Self::read(value, value_kind, words));
                Self::Map((0..len).map(entry).collect())
            }
            Type::Struct { fields, .. } => Self::Struct(Self::read_fields(fields, kind, words)),
            Type::Enum { variants, .. } => {
                let tag = take_word(words) as usize;
                Self::Variant(
                    variants[tag].name.clone(),
                    Self::read_fields(&variants[tag].fields, kind.part(tag), words),
                )
            }
        }
    }

    fn read_fields(fields: &[Member], kind: &Kind, words: &mut &[u32]) -> Vec<(String, Self)> {
        let read = |(at, field): (usize, &Member)| (field.name.clone(), Self::read(&field.of, kind.part(at), words));
        fields.iter().enumerate().map(read).collect()
    }

    fn floats(parts: impl IntoIterator<Item = f64>) -> Self {
        Self::List(parts.into_iter().map(Self::Float).collect())
    }
}

impl Value for DynValue {
    fn wire_type(_: &Hints) -> Result<Type, String> {
        Err("a DynValue has no type of its own: it reads and writes a whole property or call".into())
    }

    fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        self.write(kind.declared(), kind, out)
    }

    /// A blend between two states has no declared type, and is all floats.
    fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
        match kind {
            Kind(_, Some(of)) => Self::read(of, kind, words),
            Kind(Shape::Vector(_, axes), _) => Self::floats((0..*axes).map(|_| f64::read_words(kind, words))),
            Kind(Shape::Rotation(_), _) => Self::read(&Type::Rotation { bits: 0 }, kind, words),
            _ => Self::Float(f64::read_words(kind, words)),
        }
    }

    fn as_actor_position(&self) -> Option<[f32; 3]> {
        self.as_floats().or_else(|| self.as_floats().map(|[x, y]| [x, y, 0.0]))
    }

    fn fits_wire_type(_: &Type) -> bool {
        true
    }
}
