//! Which elements of a new list carry on which of the old one, and the keys that keep them in order.

use std::collections::HashMap;

pub(crate) const SPACING_BITS: u32 = 16;
/// Room for sixteen insertions at one spot before its neighbours are numbered anew.
pub(crate) const SPACING: u64 = 1 << SPACING_BITS;
/// The key before a new list's first. In the middle, so that the list can grow at both ends.
pub(crate) const ORIGIN: u64 = 1 << 62;
/// How far ahead old and new are searched for the place where they agree again, before an index is worth building.
const LOOKAHEAD: usize = 32;

type Values<'a> = &'a [&'a [u32]];

/// For each new value, the index of the old one that it carries on, changed or not. The indices rise.
pub(super) fn align(old: Values, new: Values) -> Vec<Option<usize>> {
    let mut origins = vec![None; new.len()];
    let head = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[..old.len() - tail], &new[..new.len() - tail]);
    (0..tail).for_each(|step| origins[new.len() + step] = Some(old.len() + step));
    // Two in a row, so that a list of few distinct values is not taken to have shifted.
    let agree = |at: usize, index: usize| {
        at < old.len()
            && index < new.len()
            && old[at] == new[index]
            && old.get(at + 1).zip(new.get(index + 1)).is_none_or(|(old, new)| old == new)
    };
    let (mut at, mut index, mut indexes) = (0, 0, None);
    while at < old.len() && index < new.len() {
        if old[at] != new[index] {
            let mut near = (1..=LOOKAHEAD).flat_map(|skip| [(skip, skip), (skip, 0), (0, skip)]);
            let skip = near.find(|(gone, added)| agree(at + gone, index + added)).or_else(|| {
                let (in_old, in_new) = indexes.get_or_insert_with(|| (index_pairs(old, at), index_pairs(new, index)));
                let gone = new.get(index..index + 2).and_then(|pair| in_old.get(pair)?.checked_sub(at));
                let added = old.get(at..at + 2).and_then(|pair| in_new.get(pair)?.checked_sub(index));
                let far = [gone.map(|gone| (gone, 0)), added.map(|added| (0, added))];
                far.into_iter().flatten().min_by_key(|(gone, added)| gone + added)
            });
            if let Some((gone, added)) = skip.filter(|(gone, added)| gone != added) {
                (at, index) = (at + gone, index + added);
            }
        }
        origins[index] = Some(at);
        (at, index) = (at + 1, index + 1);
    }
    origins
}

/// Where each pair of neighbours first stands, from `start` on.
fn index_pairs(values: Values<'_>, start: usize) -> HashMap<Values<'_>, usize> {
    values.windows(2).enumerate().skip(start).rev().map(|(at, pair)| (pair, at)).collect()
}

/// Replaces each zero with a key between its neighbours'.
pub(super) fn fill_keys(keys: &mut [u64]) {
    let mut end = 0;
    while let Some(mut start) = (end..keys.len()).find(|&at| keys[at] == 0) {
        let (mut reach, mut least_step) = (1, 1);
        end = start;
        let (before, step) = loop {
            end = (end..keys.len()).find(|&at| keys[at] != 0).unwrap_or(keys.len());
            let count = (end - start) as u64;
            let (before, step) = match (start.checked_sub(1).map(|at| keys[at]), keys.get(end)) {
                (Some(before), Some(after)) => (before, (after - before) / (count + 1)),
                (None, Some(after)) => break (after - (count + 1) * SPACING, SPACING),
                (before, None) => break (before.unwrap_or(ORIGIN), SPACING),
            };
            if step >= least_step {
                break (before, step);
            }
            // Neighbours are moved too, and so sent again. The more of them, the more room they must end up with, so
            // that a spot which stays crowded costs a few elements for each insertion.
            (start, end, reach) = (start.saturating_sub(reach), keys.len().min(end + reach), reach * 2);
            least_step = (end - start) as u64 * 16;
        };
        keys[start..end].iter_mut().zip(1..).for_each(|(key, place)| *key = before + place * step);
    }
}
