//! The run-time description of a value.

use std::sync::Arc;

use glam::DVec3;

use super::number::{Meaning, Number};
use super::types::Type;
use crate::ids::ActorId;

/// How a [`Value`](crate::Value) is quantized and encoded. That of a whole property or call keeps its type.
#[derive(Clone, Debug, PartialEq)]
pub struct Kind(pub(crate) Shape, pub(super) Option<Arc<Type>>);

/// Each variant says how it lies in words.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    /// One word, or two with the low one first.
    Number(Number),
    /// One word for each axis.
    Vector(Number, usize),
    /// The place of the largest component, then the other three.
    Rotation(Number),
    /// The length, then the bytes, four to a word.
    Bytes { max_len: usize, text: bool },
    /// The fields in order.
    Struct(Vec<Kind>),
    /// The variant's number, then its fields. An option is an enum of two.
    Enum(Vec<Kind>),
    /// The length, then the elements.
    List { element: Box<Kind>, max_len: usize },
    /// The length, then each key and its value, in the order of the keys' words.
    Map { key: Box<Kind>, value: Box<Kind>, max_len: usize },
}

static NOTHING: Kind = Kind::nothing();

pub(crate) fn take_word(words: &mut &[u32]) -> u32 {
    let word = words[0];
    *words = &words[1..];
    word
}

pub(crate) fn push_bytes(bytes: &[u8], out: &mut Vec<u32>) {
    out.push(bytes.len() as u32);
    out.extend(bytes.chunks(4).map(|chunk| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))));
}

pub(crate) fn take_bytes(words: &mut &[u32]) -> Vec<u8> {
    let len = take_word(words) as usize;
    let (packed, rest) = words.split_at(len.div_ceil(4));
    *words = rest;
    let mut bytes: Vec<u8> = packed.iter().flat_map(|word| word.to_le_bytes()).collect();
    bytes.truncate(len);
    bytes
}

impl Kind {
    #[inline]
    pub(crate) const fn new(shape: Shape) -> Self {
        Self(shape, None)
    }

    pub(super) const fn nothing() -> Self {
        Self::new(Shape::Struct(Vec::new()))
    }

    /// The kind of a whole property or call.
    pub(super) fn declare(of: &Type) -> Result<Self, String> {
        Ok(Self(of.kind()?.0, Some(Arc::new(of.clone()))))
    }

    /// The type of a whole property or call. A component's marker holds nothing.
    pub(super) fn declared(&self) -> &Type {
        static EMPTY: Type = Type::Struct { name: String::new(), fields: Vec::new() };
        self.1.as_deref().unwrap_or(&EMPTY)
    }

    /// The kind of a list's elements.
    pub(super) fn element(&self) -> &Kind {
        if let Shape::List { element, .. } = &self.0 { element } else { &NOTHING }
    }

    /// A struct's field, or an enum's variant.
    pub fn part(&self, index: usize) -> &Kind {
        match &self.0 {
            Shape::Struct(parts) | Shape::Enum(parts) => &parts[index],
            _ => &NOTHING,
        }
    }

    /// The number that this is, or is a vector of.
    #[inline]
    pub(crate) fn number(&self) -> &Number {
        match &self.0 {
            Shape::Number(number) | Shape::Vector(number, _) | Shape::Rotation(number) => number,
            _ => unreachable!("a numeric type made a kind that is not numeric"),
        }
    }

    /// How many words it takes, if it is small and fixed enough to lie in an actor's row.
    pub(crate) fn inline_words(&self) -> Option<usize> {
        match &self.0 {
            Shape::Number(number) => Some(number.words()),
            Shape::Vector(_, axes) => Some(*axes),
            Shape::Rotation(_) => Some(4),
            _ => self.is_empty().then_some(0),
        }
    }

    /// Whether it takes no bits at all.
    pub(crate) fn is_empty(&self) -> bool {
        matches!(&self.0, Shape::Struct(fields) if fields.iter().all(Kind::is_empty))
    }

    pub(crate) fn is_collection(&self) -> bool {
        matches!(self.0, Shape::List { .. } | Shape::Map { .. })
    }

    /// The value of a position.
    pub(crate) fn position_of(&self, mut words: &[u32]) -> DVec3 {
        let (number, axes) = (self.number(), words.len());
        DVec3::from_array(std::array::from_fn(
            |axis| if axis < axes { number.float_of(number.take(&mut words)) } else { 0.0 },
        ))
    }

    /// The same, as relevancy takes it. An infinity from a file becomes the largest number.
    pub(crate) fn point_of(&self, words: &[u32]) -> [f32; 3] {
        self.position_of(words).to_array().map(|axis| (axis as f32).clamp(f32::MIN, f32::MAX))
    }

    /// Steps over one value of words that are not trusted. `None` if no write could have made them.
    pub(crate) fn skip_if_valid(&self, words: &mut &[u32]) -> Option<()> {
        let numbers = |number: &Number, count: usize, words: &mut &[u32]| {
            let mut codes = words.split_off(..count * number.words())?.chunks(number.words());
            codes.all(|code| number.is_valid(number.load(code))).then_some(())
        };
        let at_most =
            |most: usize, words: &mut &[u32]| Some(*words.split_off_first()? as usize).filter(|&it| it <= most);
        match &self.0 {
            Shape::Number(number) => numbers(number, 1, words),
            Shape::Vector(number, axes) => numbers(number, *axes, words),
            Shape::Rotation(number) => at_most(3, words).and_then(|_| numbers(number, 3, words)),
            &Shape::Bytes { max_len, text } => {
                let len = at_most(max_len, words)?;
                let bytes: Vec<u8> =
                    words.split_off(..len.div_ceil(4))?.iter().flat_map(|it| it.to_le_bytes()).collect();
                let is_padded = bytes[len..].iter().all(|&byte| byte == 0);
                (is_padded && (!text || str::from_utf8(&bytes[..len]).is_ok())).then_some(())
            }
            Shape::Struct(fields) => fields.iter().try_for_each(|field| field.skip_if_valid(words)),
            Shape::Enum(variants) => variants[at_most(variants.len() - 1, words)?].skip_if_valid(words),
            Shape::List { element, max_len } => {
                (0..at_most(*max_len, words)?).try_for_each(|_| element.skip_if_valid(words))
            }
            Shape::Map { key, value, max_len } => {
                let mut last_key: &[u32] = &[];
                (0..at_most(*max_len, words)?).try_for_each(|_| {
                    let start = *words;
                    key.skip_if_valid(words)?;
                    let this_key = &start[..start.len() - words.len()];
                    (std::mem::replace(&mut last_key, this_key) < this_key).then(|| value.skip_if_valid(words))?
                })
            }
        }
    }

    pub(crate) fn holds_references(&self) -> bool {
        self.holds(Meaning::Reference)
    }

    /// Whether any of its numbers has this meaning.
    pub(crate) fn holds(&self, meaning: Meaning) -> bool {
        match &self.0 {
            Shape::Number(number) | Shape::Vector(number, _) | Shape::Rotation(number) => number.meaning == meaning,
            Shape::Struct(parts) | Shape::Enum(parts) => parts.iter().any(|part| part.holds(meaning)),
            Shape::List { element, .. } => element.holds(meaning),
            Shape::Map { key, value, .. } => key.holds(meaning) || value.holds(meaning),
            Shape::Bytes { .. } => false,
        }
    }

    /// Zero, empty, `None`, the first variant, or no rotation.
    pub(crate) fn push_default(&self, out: &mut Vec<u32>) {
        match &self.0 {
            Shape::Number(number) => number.push(number.zero(), out),
            Shape::Vector(number, axes) => (0..*axes).for_each(|_| number.push(number.zero(), out)),
            Shape::Rotation(number) => {
                out.extend([3, number.zero() as u32, number.zero() as u32, number.zero() as u32])
            }
            Shape::Struct(fields) => fields.iter().for_each(|field| field.push_default(out)),
            Shape::Enum(variants) => {
                out.push(0);
                variants[0].push_default(out);
            }
            Shape::Bytes { .. } | Shape::List { .. } | Shape::Map { .. } => out.push(0),
        }
    }

    /// Takes one value's words off the front.
    pub(crate) fn split<'a>(&self, words: &mut &'a [u32]) -> &'a [u32] {
        let all = *words;
        self.walk(words, &mut |_| ());
        &all[..all.len() - words.len()]
    }

    /// Steps over one value, and reports each actor that it refers to.
    pub(crate) fn walk(&self, words: &mut &[u32], found: &mut impl FnMut(ActorId)) {
        self.walk_numbers(words, &mut |number, code| {
            if code != 0 && number.meaning == Meaning::Reference {
                found(ActorId(code));
            }
        });
    }

    pub(crate) fn has_infinity(&self, mut words: &[u32]) -> bool {
        let mut found = false;
        self.walk_numbers(&mut words, &mut |number, code| {
            found |= number.meaning == Meaning::Float && number.float_of(code).is_infinite();
        });
        found
    }

    /// Steps over one value, and reports each number with its code. A rotation's parts are left out.
    fn walk_numbers(&self, words: &mut &[u32], found: &mut impl FnMut(&Number, u64)) {
        match &self.0 {
            Shape::Number(number) => found(number, number.take(words)),
            Shape::Vector(number, axes) => (0..*axes).for_each(|_| found(number, number.take(words))),
            Shape::Rotation(_) => *words = &words[4..],
            Shape::Bytes { .. } => *words = &words[1 + (words[0] as usize).div_ceil(4)..],
            Shape::Struct(fields) => fields.iter().for_each(|field| field.walk_numbers(words, found)),
            Shape::Enum(variants) => variants[take_word(words) as usize].walk_numbers(words, found),
            Shape::List { element, .. } => (0..take_word(words)).for_each(|_| element.walk_numbers(words, found)),
            Shape::Map { key, value, .. } => (0..take_word(words)).for_each(|_| {
                key.walk_numbers(words, found);
                value.walk_numbers(words, found);
            }),
        }
    }

    pub(crate) fn fingerprint(&self, numbers: &mut Vec<u64>) {
        let (head, parts): ([usize; 2], Vec<&Kind>) = match &self.0 {
            Shape::Number(_) => ([0, 1], Vec::new()),
            Shape::Vector(_, axes) => ([1, *axes], Vec::new()),
            Shape::Rotation(_) => ([2, 3], Vec::new()),
            Shape::Bytes { max_len, text } => ([3 + usize::from(*text), *max_len], Vec::new()),
            Shape::Struct(fields) => ([5, fields.len()], fields.iter().collect()),
            Shape::Enum(variants) => ([6, variants.len()], variants.iter().collect()),
            Shape::List { element, max_len } => ([7, *max_len], vec![element]),
            Shape::Map { key, value, max_len } => ([8, *max_len], vec![key, value]),
        };
        numbers.extend(head.map(|number| number as u64));
        if let Shape::Number(number) | Shape::Vector(number, _) | Shape::Rotation(number) = &self.0 {
            number.fingerprint(numbers);
        }
        parts.into_iter().for_each(|part| part.fingerprint(numbers));
    }
}
