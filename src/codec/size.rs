//! The limit on an actor's state, which one bunch must be able to carry.

use super::value;
use crate::bits::BitSink;
use crate::error::{Error, Result};
use crate::schema::collection::{Collection, Edit, parts};
use crate::schema::kind::{Kind, Shape};
use crate::schema::state::{StateView, Stored};
use crate::schema::{BUNCH_SLACK, MAX_BUNCH_BYTES};

/// Whether a bunch could carry the state with `more` words. No word takes over five bytes, so this needs no encoding.
#[inline]
pub(crate) fn is_surely_small(state: &StateView, more: usize) -> bool {
    (state.heap.iter().map(Stored::word_count).sum::<usize>() + more) * 5 <= MAX_BUNCH_BYTES
}

/// Refuses a state that no bunch could carry. `replaced` stands in for one of its fields.
pub(crate) fn check_size(state: &StateView, replaced: Option<(usize, &[u32])>) -> Result<()> {
    if is_surely_small(state, replaced.map_or(0, |(_, words)| words.len())) {
        return Ok(());
    }
    check_exact_size(state, replaced)
}

/// As [`check_size`], for any number of fields, and always by measuring.
pub(crate) fn check_exact_size<'a>(
    state: &StateView,
    replaced: impl IntoIterator<Item = (usize, &'a [u32])>,
) -> Result<()> {
    let (mut kept, mut bits) = (state.class.on_heap, 0);
    for (field, words) in replaced.into_iter().filter(|(field, _)| state.class.on_heap >> field & 1 != 0) {
        kept &= !(1 << field);
        bits += value_bits(&state.class.fields[field].kind, words);
    }
    check_bits(bits + stored_bits(state, kept))
}

/// As [`check_size`], for the state with an edit made to `collection`, which is its `field`.
pub(crate) fn check_size_after(state: &StateView, field: usize, collection: &Collection, edit: &Edit) -> Result<()> {
    let Some(value) = edit.value.as_ref().filter(|value| !is_surely_small(state, edit.key.len() + value.len())) else {
        return Ok(());
    };
    let measure = element_bits(&state.class.fields[field].kind);
    let old = collection.elements().get(&edit.key);
    let added = length_bits(collection.len() + usize::from(old.is_none())) + measure(&edit.key, value);
    let edited = collection.bits(measure) + added - old.map_or(0, |old| measure(&old.key, &old.value));
    check_bits(edited + stored_bits(state, state.class.on_heap & !(1 << field)))
}

/// Measures an element of a list or a map of this kind, from its key and its value.
pub(crate) fn element_bits(kind: &Kind) -> impl Fn(&[u32], &[u32]) -> usize + Copy {
    let (key_kind, value_kind, _) = parts(kind);
    move |key, value| key_kind.map_or(0, |kind| value_bits(kind, key)) + value_bits(value_kind, value)
}

fn check_bits(bits: usize) -> Result<()> {
    if bits.div_ceil(8) > MAX_BUNCH_BYTES + BUNCH_SLACK {
        return Err(Error::Limit { name: "the size of an actor's state, in bytes,", limit: MAX_BUNCH_BYTES });
    }
    Ok(())
}

fn stored_bits(state: &StateView, fields: u64) -> usize {
    let bits = state.class.fields_in(fields).map(|(index, field)| match state.collection(index) {
        Some(collection) => length_bits(collection.len()) + collection.bits(element_bits(&field.kind)),
        None => value_bits(&field.kind, &state.words_of(index)),
    });
    bits.sum()
}

fn value_bits(kind: &Kind, mut words: &[u32]) -> usize {
    if let Shape::Bytes { .. } = kind.0 {
        return length_bits(words[0] as usize) + 8 * words[0] as usize;
    }
    let mut count = BitCount(0);
    value::write(kind, &mut words, &mut count);
    count.0
}

fn length_bits(len: usize) -> usize {
    let mut count = BitCount(0);
    count.write_golomb(len as u64, value::LENGTH_ORDER);
    count.0
}

struct BitCount(usize);

impl BitSink for BitCount {
    fn write(&mut self, _: u64, count: u32) {
        self.0 += count as usize;
    }
}
