//! A list or a map, written as its edits since a tick.

use std::sync::Arc;

use super::value;
use crate::bits::{BitReader, BitSink, BitWriter, Decoded, unzigzag, zigzag};
use crate::error::DatagramError;
use crate::schema::alignment::{ORIGIN, SPACING, SPACING_BITS};
use crate::schema::collection::{Collection, Key, MAX_LOGGED_REMOVALS, list_key, order_of, parts};
use crate::schema::kind::Kind;

/// Writes what changed after `since`, or everything.
pub(super) fn write(collection: &Collection, kind: &Kind, since: Option<u64>, out: &mut BitWriter) {
    let (key_kind, value_kind, _) = parts(kind);
    let since = since.filter(|&since| collection.remembers(since));
    out.write_bool(since.is_some());
    let mut previous = ORIGIN;
    if let Some(since) = since {
        out.write_golomb(collection.removed_since(since).count() as u64, 0);
        collection.removed_since(since).for_each(|key| write_key(key_kind, key, &mut previous, out));
    }
    out.write_golomb(collection.set_since(since).count() as u64, 0);
    for (key, mut words) in collection.set_since(since) {
        write_key(key_kind, key, &mut previous, out);
        value::write(value_kind, &mut words, out);
    }
}

/// `collection` with the edits that `input` holds.
pub(super) fn read(collection: &Arc<Collection>, kind: &Kind, input: &mut BitReader) -> Decoded<Arc<Collection>> {
    let (key_kind, value_kind, max_len) = parts(kind);
    let mut previous = ORIGIN;
    let is_edit = input.read_bool()?;
    let removals = if is_edit { input.read_at_most(0, MAX_LOGGED_REMOVALS, "too many removals")? } else { 0 };
    let removed = (0..removals).map(|_| read_key(key_kind, &mut previous, input)).collect::<Decoded<_>>()?;
    let (mut set, mut words) = (Vec::new(), Vec::new());
    for _ in 0..input.read_at_most(0, max_len, "a length is over max_len")? {
        let key = read_key(key_kind, &mut previous, input)?;
        if set.last().is_some_and(|(last, _)| *last >= key) {
            return Err(DatagramError::Malformed("keys are out of order"));
        }
        words.clear();
        value::read(value_kind, input, &mut words)?;
        set.push((key, words.as_slice().into()));
    }
    let edited = if is_edit { collection.edited(removed, set) } else { Collection::default().edited(removed, set) };
    if edited.len() > max_len {
        return Err(DatagramError::Malformed("a length is over max_len"));
    }
    Ok(if edited.set_since(None).eq(collection.set_since(None)) { Arc::clone(collection) } else { Arc::new(edited) })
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

fn read_key(kind: Option<&Kind>, previous: &mut u64, input: &mut BitReader) -> Decoded<Key> {
    if let Some(kind) = kind {
        let mut words = Vec::new();
        value::read(kind, input, &mut words)?;
        return Ok(Key::from_slice(&words));
    }
    let step = if input.read_bool()? {
        SPACING
    } else {
        let shift = if input.read_bool()? { SPACING_BITS } else { 0 };
        (unzigzag(input.read_sized()?) as u64) << shift
    };
    *previous = previous.wrapping_add(step);
    Ok(list_key(*previous))
}
