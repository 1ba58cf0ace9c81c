//! The moving actors around one viewer, kept between ticks.
//!
//! The grid finds them in nearly the same order every time, so who came and went is found by walking the two lists
//! side by side.

use smallvec::SmallVec;

use super::interest::{Gathering, Source};
use super::offers::Offers;
use super::seen::{Key, Keyed};
use super::view::Rule;
use crate::ids::Row;
use crate::spatial::kernel::Hits;

/// This many lie in the connection's own memory, which saves a page of memory to find on every tick.
const INLINE_ROWS: usize = 44;

pub(super) struct NearbyMovers {
    key: Key,
    pub(super) source: Source,
    /// Which set of actors the rows are, if they are all of one.
    everyone: Option<u64>,
    pub(super) rows: SmallVec<[Row; INLINE_ROWS]>,
}

impl Offers<'_> {
    /// Offers the rows that `find` gives, each once, as in range. `everyone` names them if they are a whole set, as in
    /// a room that is smaller than the cull distance. While that stays the same, nobody came or went.
    #[inline]
    pub(super) fn offer_movers(
        &mut self,
        (id, viewer): (u64, u8),
        everyone: Option<u64>,
        find: impl FnOnce(&mut Hits),
    ) {
        let source = self.source(Rule::InRange);
        let key = Key { id, viewer, hold: source.hold() };
        let make = || NearbyMovers { key, source, everyone: None, rows: SmallVec::new() };
        let Some(near) = self.interest.movers.offer(key, &mut self.gathering.positions[2], make) else { return };
        if everyone.is_some() && near.everyone == everyone {
            return;
        }
        near.everyone = everyone;
        self.gathering.found.clear();
        find(&mut self.gathering.found);
        if Row::numbers(&near.rows) != Row::numbers(self.gathering.found.rows()) {
            near.update(self.gathering);
        }
    }
}

impl Keyed for NearbyMovers {
    #[inline]
    fn key(&self) -> Key {
        self.key
    }
}

impl NearbyMovers {
    #[inline(never)]
    fn update(&mut self, gathering: &mut Gathering) {
        let [mut gone, mut came] = std::mem::take(&mut gathering.spare);
        let found = gathering.found.rows();
        drop_common(&self.rows, found, &mut gone, &mut came);
        self.rows.clear();
        if self.rows.capacity() < found.len() {
            // With room to spare, so that a neighbourhood that ebbs and flows does not allocate.
            self.rows.reserve_exact(found.len() * 5 / 4 + 24);
        }
        self.rows.extend_from_slice(found);
        gathering.compare(gone.rows().iter().copied(), came.rows().iter().copied(), self.source.hold());
        gathering.spare = [gone, came];
    }
}

/// Copies two lists without the rows that it can pair up at a glance. Some that are in both may remain.
fn drop_common(mut old: &[Row], mut new: &[Row], gone: &mut Hits, came: &mut Hits) {
    gone.clear();
    came.clear();
    loop {
        let same = common_prefix(Row::numbers(old), Row::numbers(new));
        old = &old[same..];
        new = &new[same..];
        let (Some(&was), Some(&is)) = (old.first(), new.first()) else { break };
        let just_ahead = |rows: &[Row], row| rows.iter().take(4).position(|&other| other == row);
        let (skip_old, skip_new) = match (just_ahead(old, is), just_ahead(new, was)) {
            (Some(missing), _) => (missing, 0),
            (_, Some(added)) => (0, added),
            _ => (1, 1),
        };
        old[..skip_old].iter().for_each(|&row| gone.push(row));
        new[..skip_new].iter().for_each(|&row| came.push(row));
        old = &old[skip_old..];
        new = &new[skip_new..];
    }
    old.iter().for_each(|&row| gone.push(row));
    new.iter().for_each(|&row| came.push(row));
}

#[inline]
fn common_prefix(a: &[u32], b: &[u32]) -> usize {
    let groups = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    let whole = 8 * groups.take_while(|(a, b)| a == b).count();
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]

        #[test]
        fn dropping_common_rows_keeps_who_came_and_went(
            kept in prop::collection::vec([prop::bool::weighted(0.9); 2], 0..80),
            moves in prop::collection::vec((0..80_usize, 0..80_usize), 0..4),
        ) {
            let list = |side: usize| (0..kept.len() as u32).filter(|&row| kept[row as usize][side]).map(Row::new).collect();
            let (old, mut new): (Vec<Row>, Vec<Row>) = (list(0), list(1));
            for (from, to) in moves {
                if from.max(to) < new.len() {
                    let row = new.remove(from);
                    new.insert(to, row);
                }
            }
            let (mut gone, mut came) = (Hits::default(), Hits::default());
            drop_common(&old, &new, &mut gone, &mut came);
            let [old, new, gone, came] =
                [&old[..], &new, gone.rows(), came.rows()].map(|rows| BTreeSet::from_iter(rows.iter().copied()));
            prop_assert_eq!(&gone - &came, &old - &new);
            prop_assert_eq!(&came - &gone, &new - &old);
        }
    }
}
