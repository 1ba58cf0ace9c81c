//! Which actors refer to which, so that a holder hears when its target comes or goes.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::ids::ActorId;
use crate::schema::collection::parts;
use crate::schema::kind::Kind;
use crate::schema::state::{StateView, Stored};

/// For each target and the place of each actor that refers to it, how many times it does.
#[derive(Default)]
pub(super) struct References(BTreeMap<(ActorId, u32), u32>);

impl References {
    /// The places of the actors that refer to `target`.
    pub(super) fn holders(&self, target: ActorId) -> impl Iterator<Item = u32> {
        self.0.range((target, 0)..=(target, u32::MAX)).map(|(&(_, place), _)| place)
    }

    /// Counts the references in one value.
    pub(super) fn add(&mut self, place: u32, kind: &Kind, mut words: &[u32]) {
        kind.walk(&mut words, &mut |target| *self.0.entry((target, place)).or_default() += 1);
    }

    pub(super) fn remove(&mut self, place: u32, kind: &Kind, mut words: &[u32]) {
        kind.walk(&mut words, &mut |target| match self.0.entry((target, place)) {
            Entry::Occupied(count) if *count.get() == 1 => drop(count.remove()),
            Entry::Occupied(mut count) => *count.get_mut() -= 1,
            Entry::Vacant(_) => {}
        });
    }

    pub(super) fn replace(&mut self, place: u32, kind: &Kind, old: &Stored, new: &Stored) {
        let (Stored::Collection(old), Stored::Collection(new)) = (old, new) else {
            self.add(place, kind, &new.words(kind));
            return self.remove(place, kind, &old.words(kind));
        };
        let (key_kind, value_kind, _) = parts(kind);
        for pair in old.differences(new) {
            for (element, count) in pair.into_iter().zip([Self::remove, Self::add]) {
                let Some(element) = element else { continue };
                if let Some(key_kind) = key_kind {
                    count(self, place, key_kind, &element.key);
                }
                count(self, place, value_kind, &element.value);
            }
        }
    }

    pub(super) fn add_actor(&mut self, place: u32, state: StateView) {
        for (index, field) in state.class.fields_in(state.class.references) {
            self.add(place, &field.kind, &state.words_of(index));
        }
    }

    pub(super) fn remove_actor(&mut self, place: u32, state: StateView) {
        for (index, field) in state.class.fields_in(state.class.references) {
            self.remove(place, &field.kind, &state.words_of(index));
        }
    }
}
