//! The body of an update: a mask of properties, then their values.

use super::collection::Since;
use super::layout::{Layout, Step};
use super::{collection, difference, value};
use crate::bits::{BitReader, BitSink, BitWriter, Decoded, Staged, low_bits, ones};
use crate::schema::class::{Class, Field, Storage};
use crate::schema::state::{StateView, Stored};

/// A mask over more fields than this has a bit for each group of them, and leaves out the empty groups.
pub(super) const GROUP: usize = 8;

#[inline(always)]
pub(super) fn write_mask(mask: u64, fields: usize, out: &mut impl BitSink) {
    if fields <= GROUP {
        return out.write(mask, fields as u32);
    }
    for start in (0..fields).step_by(GROUP) {
        match mask >> start & low_bits(GROUP as u32) {
            0 => out.write(0, 1),
            group => out.write(group << 1 | 1, 1 + (fields - start).min(GROUP) as u32),
        }
    }
}

#[inline]
pub(crate) fn read_mask(fields: usize, input: &mut BitReader) -> Decoded<u64> {
    let mut mask = 0;
    for start in (0..fields).step_by(GROUP) {
        if fields <= GROUP || input.read_bool()? {
            mask |= input.read((fields - start).min(GROUP) as u32)? << start;
        }
    }
    Ok(mask)
}

/// `since` lets a list or map send only its edits.
pub(super) fn write_whole(state: &StateView, field: &Field, since: Option<Since>, out: &mut BitWriter) {
    match &field.storage {
        Storage::Inline(range) => value::write_inline(&field.kind, &state.words[range.clone()], out),
        Storage::Heap(index) => match &state.heap[*index] {
            Stored::Whole(words) => value::write(&field.kind, &mut &**words, out),
            Stored::Collection(collection) => collection::write(collection, &field.kind, since, out),
        },
    }
}

/// Writes the fields of `mask`, which changed after `since`. `base` is the words at that tick, for differences.
#[inline(always)]
pub(crate) fn write_update(
    (state, layout): (&StateView, &Layout),
    mask: u64,
    since: Since,
    base: Option<&[u32]>,
    out: &mut Staged,
) {
    let (steps, now) = (layout.steps(), state.words);
    let point = |words: &[u32], at: u16| {
        let axes = &words[usize::from(at)..usize::from(at) + 3];
        [axes[0], axes[1], axes[2]]
    };
    write_mask(mask, steps.len(), out);
    for field in ones(mask) {
        match (steps[field], base) {
            (Step::Number(at, number), Some(base)) => number.write(base[usize::from(at)], now[usize::from(at)], out),
            (Step::Point(at, axis), Some(base)) => axis.write_point(&point(base, at), &point(now, at), out),
            (Step::Rotation(at, axis), Some(base)) => {
                out.write(now[usize::from(at)].into(), 2);
                axis.write_point(&point(base, at + 1), &point(now, at + 1), out);
            }
            (Step::Whole(at, bits), _) => out.write(now[usize::from(at)].into(), bits),
            _ => write_field(state, field, since, base, out.flush()),
        }
    }
}

#[inline(never)]
fn write_field(state: &StateView, field: usize, since: Since, base: Option<&[u32]>, out: &mut BitWriter) {
    let field = &state.class.fields[field];
    match (&field.storage, base) {
        (Storage::Inline(range), Some(base)) => {
            difference::write(&field.kind, &base[range.clone()], &state.words[range.clone()], out);
        }
        _ => write_whole(state, field, Some(since), out),
    }
}

/// Reads past one value, and keeps nothing.
pub(crate) fn skip_field(
    class: &Class,
    field: &Field,
    is_difference: bool,
    input: &mut BitReader,
    scratch: &mut Vec<u32>,
) -> Decoded<()> {
    scratch.clear();
    match &field.storage {
        Storage::Inline(range) if is_difference => difference::skip(&field.kind, range.len(), input, scratch),
        Storage::Inline(_) => value::read(&field.kind, input, scratch),
        Storage::Heap(index) => match &class.defaults.heap[*index] {
            Stored::Whole(_) => value::read(&field.kind, input, scratch),
            Stored::Collection(empty) => collection::read(empty, &field.kind, input).map(drop),
        },
    }
}
