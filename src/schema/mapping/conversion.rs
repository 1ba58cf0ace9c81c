//! Turns the words of one type into those of another, by the names of their parts.

use smallvec::SmallVec;

use super::changes::Changes;
use crate::schema::kind::{Kind, push_bytes, take_bytes, take_word};
use crate::schema::number::Number;
use crate::schema::types::{Member, Type, Variant, structure};
use crate::schema::value::Value;

/// A number or a length that does not fit is cut to what does. A variant that the other side lacks is *unknown*, and
/// so is whatever holds it, up to the nearest option, which becomes `None`, or list or map, which leaves it out.
#[derive(Clone)]
pub(crate) enum Conversion {
    Same,
    Number(Number, Number),
    Rotation(Box<[Kind; 2]>),
    Bytes {
        max_len: usize,
        text: bool,
    },
    /// The kinds of the source's parts, and where each of the target's comes from.
    Parts(Vec<Kind>, Vec<Part>),
    /// For each of the source's variants, the target's.
    Variants(Vec<Option<(u32, Conversion)>>),
    Option(Box<Conversion>),
    /// A list's elements or a map's entries: the kind and the conversion of the key, if any, and of the value.
    Elements {
        parts: Vec<(Kind, Conversion)>,
        max_len: usize,
    },
}

#[derive(Clone)]
pub(crate) enum Part {
    From(usize, Conversion),
    Default(Vec<u32>),
}

fn kind_of(of: &Type) -> Kind {
    of.kind().expect("a schema's types were checked when it was built")
}

fn default_of(kind: &Kind) -> Part {
    let mut words = Vec::new();
    kind.push_default(&mut words);
    Part::Default(words)
}

impl Conversion {
    /// `None` if no value of the one is a value of the other. That is noted as breaking.
    pub(super) fn new(from: &Type, to: &Type, path: &str, changes: &mut Changes) -> Option<Self> {
        if from == to {
            return Some(Self::Same);
        }
        let changed = || format!("{path} changed from {from} to {to}");
        let is_number = |of: &Type| of.is_float() || matches!(of, Type::Bool | Type::Integer { .. });
        let mut inside =
            |from: &Type, to: &Type| Some((kind_of(from), Self::new(from, to, &format!("{path}[]"), changes)?));
        let (conversion, is_changed) = match (from, to) {
            _ if is_number(from) && is_number(to) => {
                let (from, to) = (*kind_of(from).number(), *kind_of(to).number());
                (if from == to { Self::Same } else { Self::Number(from, to) }, true)
            }
            (Type::Rotation { .. }, Type::Rotation { .. }) => (Self::Rotation([from, to].map(kind_of).into()), true),
            (Type::String { .. }, &Type::String { max_len }) => (Self::Bytes { max_len, text: true }, true),
            (Type::Bytes { .. }, &Type::Bytes { max_len }) => (Self::Bytes { max_len, text: false }, true),
            (Type::Option(from), Type::Option(to)) => {
                let inner = Self::new(from, to, path, changes)?;
                (if inner.is_same() { Self::Same } else { Self::Option(inner.into()) }, false)
            }
            (Type::Array { of: from, len: count }, Type::Array { of: to, len }) => {
                let (kind, each) = inside(from, to)?;
                let part = |at| if at < *count { Part::From(at, each.clone()) } else { default_of(&kind_of(to)) };
                let is_same = each.is_same() && count == len;
                (
                    if is_same { Self::Same } else { Self::Parts(vec![kind; *count], (0..*len).map(part).collect()) },
                    count != len,
                )
            }
            (Type::List { of: from, max_len: before }, &Type::List { of: ref to, max_len }) => {
                (Self::elements(vec![inside(from, to)?], *before, max_len), *before != max_len)
            }
            (Type::Map { key, value, max_len: before }, Type::Map { key: to_key, value: to_value, max_len }) => {
                let parts = vec![inside(key, to_key)?, inside(value, to_value)?];
                (Self::elements(parts, *before, *max_len), before != max_len)
            }
            (Type::Struct { fields: from, .. }, Type::Struct { fields: to, .. }) => {
                (Self::fields(from, to, path, changes)?, false)
            }
            (Type::Enum { variants: from, .. }, Type::Enum { variants: to, .. }) => {
                (Self::variants(from, to, path, changes)?, false)
            }
            _ => {
                changes.note_breaking(changed() + ", which cannot be converted: give it a new name");
                return None;
            }
        };
        if is_changed {
            changes.note(changed());
        }
        Some(conversion)
    }

    fn elements(parts: Vec<(Kind, Self)>, before: usize, max_len: usize) -> Self {
        let is_same = before == max_len && parts.iter().all(|(_, part)| part.is_same());
        if is_same { Self::Same } else { Self::Elements { parts, max_len } }
    }

    fn fields(from: &[Member], to: &[Member], path: &str, changes: &mut Changes) -> Option<Self> {
        let [old, new] = [from, to].map(|fields| fields.iter().map(Member::label).collect::<Vec<_>>());
        let sources = changes.pair(&format!("{path}."), &old, &new);
        let mut part = |(field, source): (&Member, Option<usize>)| match source {
            Some(at) => {
                Some(Part::From(at, Self::new(&from[at].of, &field.of, &format!("{path}.{}", field.name), changes)?))
            }
            None => Some(default_of(&kind_of(&field.of))),
        };
        let parts: Vec<_> = to.iter().zip(sources).map(&mut part).collect::<Option<_>>()?;
        let stays = |(at, part): (usize, &Part)| matches!(part, Part::From(source, Self::Same) if *source == at);
        if from.len() == to.len() && parts.iter().enumerate().all(stays) {
            return Some(Self::Same);
        }
        let kinds = structure(from).ok()?;
        Some(Self::Parts((0..from.len()).map(|at| kinds.part(at).clone()).collect(), parts))
    }

    fn variants(from: &[Variant], to: &[Variant], path: &str, changes: &mut Changes) -> Option<Self> {
        let [old, new] = [from, to].map(|variants| variants.iter().map(Variant::label).collect::<Vec<_>>());
        let (sources, mut targets) = (changes.pair(&format!("{path}::"), &old, &new), Vec::new());
        targets.resize_with(from.len(), || None);
        for ((variant, tag), at) in to.iter().zip(0..).zip(sources).filter_map(|(to, source)| Some((to, source?))) {
            let fields =
                Self::fields(&from[at].fields, &variant.fields, &format!("{path}::{}", variant.name), changes)?;
            targets[at] = Some((tag, fields));
        }
        let stays = |(target, at): (&Option<(u32, Self)>, u32)| matches!(target, Some((tag, Self::Same)) if *tag == at);
        let is_same = from.len() == to.len() && targets.iter().zip(0..).all(stays);
        Some(if is_same { Self::Same } else { Self::Variants(targets) })
    }

    /// Whether both types have the same words, and the same bits on the wire.
    pub(crate) fn is_same(&self) -> bool {
        matches!(self, Self::Same)
    }

    /// Adds the converted value to `out`. If it is unknown, adds nothing and returns false.
    pub(crate) fn apply(&self, words: &[u32], out: &mut Vec<u32>) -> bool {
        let start = out.len();
        let is_known = self.push(words, out).is_some();
        out.truncate(if is_known { out.len() } else { start });
        is_known
    }

    fn push(&self, mut words: &[u32], out: &mut Vec<u32>) -> Option<()> {
        match self {
            Self::Same => out.extend_from_slice(words),
            Self::Number(from, to) => to.push(to.nearest_to(from, from.load(words)), out),
            Self::Rotation(kinds) => glam::Quat::read_words(&kinds[0], &mut words).write_words(&kinds[1], out).ok()?,
            &Self::Bytes { max_len, text } => {
                let bytes = take_bytes(&mut words);
                let starts_a_character = |&len: &usize| !text || bytes.get(len).is_none_or(|byte| byte >> 6 != 0b10);
                push_bytes(&bytes[..(0..=max_len.min(bytes.len())).rfind(starts_a_character)?], out);
            }
            Self::Parts(kinds, parts) => {
                let sources: SmallVec<[_; 8]> = kinds.iter().map(|kind| kind.split(&mut words)).collect();
                for part in parts {
                    match part {
                        Part::From(at, conversion) => conversion.push(sources[*at], out)?,
                        Part::Default(words) => out.extend_from_slice(words),
                    }
                }
            }
            Self::Variants(targets) => {
                let (tag, fields) = targets[take_word(&mut words) as usize].as_ref()?;
                out.push(*tag);
                fields.push(words, out)?;
            }
            Self::Option(inner) => {
                let tag = out.len();
                out.push(0);
                out[tag] = u32::from(take_word(&mut words) == 1 && inner.apply(words, out));
            }
            Self::Elements { parts, max_len } => push_elements(parts, *max_len, words, out),
        }
        Some(())
    }
}

fn push_elements(parts: &[(Kind, Conversion)], max_len: usize, mut words: &[u32], out: &mut Vec<u32>) {
    // For each element that is known: where it starts, where its first part ends, and where it ends.
    let (mut converted, mut spans) = (Vec::new(), Vec::new());
    for _ in 0..take_word(&mut words) {
        let (start, mut first_end, mut is_known) = (converted.len(), None, true);
        for (kind, conversion) in parts {
            is_known &= conversion.apply(kind.split(&mut words), &mut converted);
            first_end.get_or_insert(converted.len());
        }
        spans.extend(first_end.filter(|_| is_known).map(|first_end| (start, first_end, converted.len())));
    }
    if let [_key, _value] = parts {
        let key = |&(start, key_end, _): &(usize, usize, usize)| &converted[start..key_end];
        spans.sort_by_key(key);
        spans.dedup_by_key(|span| key(span));
    }
    spans.truncate(max_len);
    out.push(spans.len() as u32);
    spans.into_iter().for_each(|(start, _, end)| out.extend_from_slice(&converted[start..end]));
}
