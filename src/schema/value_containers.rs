//! Options, arrays, tuples, lists and maps as words.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use super::MAX_BUNCH_BYTES;
use super::elements::Elements;
use super::hints::Hints;
use super::kind::{Kind, Shape, take_bytes, take_word};
use super::types::{Member, Type};
use super::value::{Value, check_len, write_bytes};
use crate::error::ValueError;

const DEFAULT_LIST_LEN: usize = 65_535;

impl<T: Value> Value for Option<T> {
    fn wire_type(hints: &Hints) -> Result<Type, String> {
        Ok(Type::Option(T::wire_type(&hints.for_element()?)?.into()))
    }

    fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        out.push(self.is_some().into());
        self.as_ref().map_or(Ok(()), |value| value.write_words(kind.part(1), out))
    }

    fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
        (take_word(words) == 1).then(|| T::read_words(kind.part(1), words))
    }
}

impl<T: Value, const N: usize> Value for [T; N] {
    fn wire_type(hints: &Hints) -> Result<Type, String> {
        Ok(Type::Array { of: T::wire_type(&hints.for_element()?)?.into(), len: N })
    }

    #[inline(always)]
    fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        for (index, element) in self.iter().enumerate() {
            element.write_words(array_element(kind, index), out)?;
        }
        Ok(())
    }

    #[inline]
    fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
        std::array::from_fn(|index| T::read_words(array_element(kind, index), words))
    }

    #[inline]
    fn as_actor_position(&self) -> Option<[f32; 3]> {
        match self.as_slice() {
            [x, y] => Some([x.as_coordinate()?, y.as_coordinate()?, 0.0]),
            [x, y, z] => Some([x.as_coordinate()?, y.as_coordinate()?, z.as_coordinate()?]),
            _ => None,
        }
    }
}

/// A number finds its own description in a vector's.
#[inline(always)]
pub(super) fn array_element(kind: &Kind, index: usize) -> &Kind {
    if matches!(kind.0, Shape::Vector(..)) { kind } else { kind.part(index) }
}

macro_rules! tuple_value {
    ($(($($field:ident $index:tt),*))*) => {$(
        impl<$($field: Value),*> Value for ($($field,)*) {
            fn wire_type(hints: &Hints) -> Result<Type, String> {
                let fields = vec![$(Member::new(stringify!($index), &[], $field::wire_type(&hints.for_field()?)?)),*];
                Ok(Type::Struct { name: String::new(), fields })
            }

            fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
                $(self.$index.write_words(kind.part($index), out)?;)*
                Ok(())
            }

            fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
                ($($field::read_words(kind.part($index), words),)*)
            }
        }
    )*};
}

tuple_value!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// `max_len` is the container's own. The other hints are for what it holds.
fn element_type<T: Value>(hints: &Hints) -> Result<Box<Type>, String> {
    let mut hints = hints.for_element()?;
    hints.max_len = None;
    T::wire_type(&hints).map(Box::new)
}

impl<T: Value> Value for Vec<T> {
    fn wire_type(hints: &Hints) -> Result<Type, String> {
        if T::slice_as_bytes(&[]).is_some() {
            hints.allow_only(&["max_len"], "a byte string")?;
            return Type::Bytes { max_len: hints.max_len.unwrap_or(MAX_BUNCH_BYTES) }.checked();
        }
        Type::List { of: element_type::<T>(hints)?, max_len: hints.max_len.unwrap_or(DEFAULT_LIST_LEN) }.checked()
    }

    fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        let Shape::List { element, max_len } = &kind.0 else {
            return write_bytes(T::slice_as_bytes(self).unwrap_or_default(), kind, out);
        };
        check_len(self.len(), *max_len, "elements")?;
        out.push(self.len() as u32);
        self.iter().try_for_each(|value| value.write_words(element, out))
    }

    fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
        match &kind.0 {
            Shape::List { element, .. } => (0..take_word(words)).map(|_| T::read_words(element, words)).collect(),
            _ => T::vec_from_bytes(take_bytes(words)),
        }
    }
}

pub(super) fn map_parts(kind: &Kind) -> (&Kind, &Kind, usize) {
    match &kind.0 {
        Shape::Map { key, value, max_len } => (key, value, *max_len),
        _ => unreachable!("a map made a kind that is not a map"),
    }
}

/// Sorted by the keys' words, so that the bytes do not depend on a hasher.
pub(super) fn write_entries<'a, K: 'a, V: 'a>(
    entries: impl ExactSizeIterator<Item = (&'a K, &'a V)>,
    kind: &Kind,
    (write_key, write_value): (
        impl Fn(&K, &Kind, &mut Vec<u32>) -> Result<(), ValueError>,
        impl Fn(&V, &Kind, &mut Vec<u32>) -> Result<(), ValueError>,
    ),
    out: &mut Vec<u32>,
) -> Result<(), ValueError> {
    let (key_kind, value_kind, max_len) = map_parts(kind);
    check_len(entries.len(), max_len, "entries")?;
    let count = entries.len();
    out.push(count as u32);
    // The sort works in `out`, whose memory is reused: first where each entry lies, then the entries as they come.
    let (spans, unsorted) = (out.len(), out.len() + 3 * count);
    out.resize(unsorted, 0);
    for (span, (key, value)) in (spans..unsorted).step_by(3).zip(entries) {
        out[span] = (out.len() - unsorted) as u32;
        write_key(key, key_kind, out)?;
        out[span + 1] = (out.len() - unsorted) as u32;
        write_value(value, value_kind, out)?;
        out[span + 2] = (out.len() - unsorted) as u32;
    }
    let (order, words) = out[spans..].split_at_mut(3 * count);
    let (order, _) = order.as_chunks_mut();
    let key = |&[start, key_end, _]: &[u32; 3]| &words[start as usize..key_end as usize];
    order.sort_unstable_by_key(key);
    if order.windows(2).any(|pair| key(&pair[0]) == key(&pair[1])) {
        return Err(ValueError::DuplicateKey);
    }
    let sorted = out.len();
    for span in (spans..unsorted).step_by(3) {
        out.extend_from_within(unsorted + out[span] as usize..unsorted + out[span + 2] as usize);
    }
    out.drain(spans..sorted);
    Ok(())
}

fn read_map<K: Value, V: Value, M: FromIterator<(K, V)>>(kind: &Kind, words: &mut &[u32]) -> M {
    let (key, value, _) = map_parts(kind);
    (0..take_word(words)).map(|_| (K::read_words(key, words), V::read_words(value, words))).collect()
}

macro_rules! map_value {
    ($([$($generics:tt)*] $map:ty;)*) => {$(
        impl<$($generics)*> Value for $map {
            fn wire_type(hints: &Hints) -> Result<Type, String> {
                let (key, value) = (element_type::<K>(&hints.bare())?, element_type::<V>(hints)?);
                Type::Map { key, value, max_len: hints.max_len.unwrap_or(DEFAULT_LIST_LEN) }.checked()
            }

            fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
                write_entries(self.iter(), kind, (K::write_words, V::write_words), out)
            }

            fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
                read_map(kind, words)
            }
        }

        impl<$($generics)*> Elements for $map {
            type Key = K;
            type Item = V;

            fn key(kind: &Kind, _: usize, mut words: &[u32]) -> K {
                K::read_words(map_parts(kind).0, &mut words)
            }

            fn index_or_key_words(key: &K, kind: &Kind, out: &mut Vec<u32>) -> Result<Option<usize>, ValueError> {
                key.write_words(map_parts(kind).0, out).map(|()| None)
            }
        }
    )*};
}

map_value! {
    [K: Value + Ord, V: Value] BTreeMap<K, V>;
    [K: Value + Hash + Eq, V: Value, S: BuildHasher + Default] HashMap<K, V, S>;
}

impl<T: Value> Elements for Vec<T> {
    type Key = usize;
    type Item = T;

    fn key(_: &Kind, index: usize, _: &[u32]) -> usize {
        index
    }

    fn index_or_key_words(index: &usize, _: &Kind, _: &mut Vec<u32>) -> Result<Option<usize>, ValueError> {
        Ok(Some(*index))
    }
}
