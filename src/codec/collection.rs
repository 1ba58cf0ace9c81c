//! A list or a map, written as its edits since a tick.

use std::sync::Arc;

use super::value;
use crate::bits::{BitReader, BitSink, BitWriter, Decoded, unzigzag, zigzag};
use crate::error::DatagramError;
use crate::schema::alignment::{ORIGIN, SPACING, SPACING_BITS};
use crate::schema::collection::{Collection, Edit, list_key, order_of, parts};
use crate::schema::kind::Kind;
use crate::schema::removals::{MAX_REMOVALS, MAX_SHORT_REMOVALS};
use crate::schema::tree::Element;

/// The tick at which a client had a collection, and what edits it can read.
#[derive(Clone, Copy)]
pub(crate) struct Since {
    pub(crate) tick: u64,
    pub(crate) long_edits: bool,
}

/// Writes what changed after `since`, or everything.
pub(super) fn write(collection: &Collection, kind: &Kind, since: Option<Since>, out: &mut BitWriter) {
    let (key_kind, value_kind, _) = parts(kind);
    let removed = since.and_then(|Since { tick, long_edits }| {
        collection.removed_since(tick).filter(|keys| long_edits || keys.len() <= MAX_SHORT_REMOVALS)
    });
    let since = since.filter(|_| removed.is_some()).map(|since| since.tick);
    out.write_bool(since.is_some());
    let mut previous = ORIGIN;
    if let Some(removed) = removed {
        out.write_golomb(removed.len() as u64, 0);
        removed.for_each(|key| write_key(key_kind, key, &mut previous, out));
    }
    out.write_golomb(collection.elements().changed_since(since).count() as u64, 0);
    for element in collection.elements().changed_since(since) {
        write_key(key_kind, &element.key, &mut previous, out);
        value::write(value_kind, &mut &*element.value, out);
    }
}

/// `collection` with the edits that `input` holds. Edits are repeated until they are acked, and those that it already
/// has copy nothing.
pub(super) fn read(collection: &Arc<Collection>, kind: &Kind, input: &mut BitReader) -> Decoded<Arc<Collection>> {
    let (key_kind, value_kind, max_len) = parts(kind);
    let (mut edited, mut whole) = (Arc::clone(collection), Vec::new());
    let mut follow = |key: &[u32], value: Option<&[u32]>| {
        if !edited.has(key, value) {
            Arc::make_mut(&mut edited).follow(Edit { key: key.into(), value: value.map(Into::into) });
        }
    };
    let (mut previous, mut words) = (ORIGIN, Vec::new());
    let is_edit = input.read_bool()?;
    for _ in 0..if is_edit { input.read_at_most(0, MAX_REMOVALS, "too many removals")? } else { 0 } {
        words.clear();
        read_key(key_kind, &mut previous, input, &mut words)?;
        follow(&words, None);
    }
    // No key is empty, so the first is above this.
    let mut last_key = Vec::new();
    for _ in 0..input.read_at_most(0, max_len, "a length is over max_len")? {
        words.clear();
        read_key(key_kind, &mut previous, input, &mut words)?;
        if words <= last_key {
            return Err(DatagramError::Malformed("keys are out of order"));
        }
        std::mem::swap(&mut words, &mut last_key);
        words.clear();
        value::read(value_kind, input, &mut words)?;
        if is_edit {
            follow(&last_key, Some(&words));
        } else {
            whole.push(Element { key: last_key[..].into(), value: words[..].into(), changed: 0 });
        }
    }
    if !is_edit {
        whole.shrink_to_fit();
        let whole = Collection::new(whole);
        if collection.differences(&whole).next().is_some() {
            edited = Arc::new(whole);
        }
    }
    if edited.len() > max_len {
        return Err(DatagramError::Malformed("a length is over max_len"));
    }
    Ok(edited)
}

/// A list's key goes as its step from the one before: one bit for the usual step.
fn write_key(kind: Option<&Kind>, mut key: &[u32], previous: &mut u64, out: &mut BitWriter) {
    if let Some(kind) = kind {
        return value::write(kind, &mut key, out);
    }
    let step = order_of(key).wrapping_sub(*previous) as i64;
    *previous = order_of(key);
    out.write_bool(step == SPACING as i64);
    if step != SPACING as i64 {
        let round = step.trailing_zeros() >= SPACING_BITS;
        out.write_bool(round);
        out.write_sized(zigzag(if round { step >> SPACING_BITS } else { step }));
    }
}

fn read_key(kind: Option<&Kind>, previous: &mut u64, input: &mut BitReader, out: &mut Vec<u32>) -> Decoded<()> {
    if let Some(kind) = kind {
        return value::read(kind, input, out);
    }
    let step = if input.read_bool()? {
        SPACING
    } else {
        let shift = if input.read_bool()? { SPACING_BITS } else { 0 };
        (unzigzag(input.read_sized()?) as u64) << shift
    };
    *previous = previous.wrapping_add(step);
    out.extend(list_key(*previous));
    Ok(())
}
