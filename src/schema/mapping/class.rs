//! From one class to another: which field each comes from.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::changes::Changes;
use super::conversion::Conversion;
use crate::schema::class::{Class, Field, Part};
use crate::schema::descriptor::Condition;
use crate::schema::names::{Label, pair};
use crate::schema::state::{State, StateView};

pub(crate) struct ClassMapping {
    to: Arc<Class>,
    /// For each of its fields, the source's.
    sources: Vec<Option<(usize, Conversion)>>,
    /// The markers of its optional components that the source always has.
    always_present: u64,
    /// The source's fields that it has.
    known: u64,
}

/// A client takes these from a spawn alone, so both sides must agree on them.
fn is_initial(condition: Condition) -> Option<Condition> {
    Some(condition).filter(|it| matches!(it, Condition::InitialOnly | Condition::InitialOrOwner))
}

/// The indices of a part's own properties, and their names.
fn properties_of(class: &Class, part: usize) -> (Vec<usize>, Vec<Label<'_>>) {
    let own = class.fields.iter().enumerate().filter(|(_, field)| field.part == part && field.marks.is_none());
    own.map(|(index, field)| (index, class.label_of(field))).unzip()
}

impl ClassMapping {
    pub(super) fn new(from: &Arc<Class>, to: &Arc<Class>, by_place: bool, changes: &mut Changes) -> Self {
        let mut mapping = Self { to: to.clone(), sources: Vec::new(), always_present: 0, known: 0 };
        let sources =
            if by_place { (0..to.fields.len()).map(Some).collect() } else { mapping.pair_fields(from, changes) };
        note_properties(from, to, &sources, changes);
        for (field, source) in to.fields.iter().zip(sources) {
            let convert = |at: usize| {
                Some((at, if by_place { Conversion::Same } else { convert(&from.fields[at], field, changes)? }))
            };
            mapping.sources.push(source.and_then(convert));
        }
        mapping.known = mapping.sources.iter().flatten().fold(0, |known, (at, _)| known | 1 << at);
        mapping
    }

    fn pair_fields(&mut self, from: &Class, changes: &mut Changes) -> Vec<Option<usize>> {
        let (to, mut sources) = (&*self.to, vec![None; self.to.fields.len()]);
        let [old, new] = [from, to].map(|class| class.parts[1..].iter().map(Part::label).collect::<Vec<_>>());
        let components = changes.pair(&format!("{}'s component ", to.name()), &old, &new);
        let parts = std::iter::once(Some(0)).chain(components.into_iter().map(|source| Some(source? + 1)));
        for (part, source) in parts.enumerate().filter_map(|(part, source)| Some((part, source?))) {
            let ((old_fields, old), (new_fields, new)) = (properties_of(from, source), properties_of(to, part));
            for (field, source) in new_fields.into_iter().zip(pair(&old, &new)) {
                sources[field] = source.map(|at| old_fields[at]);
            }
            let (old, new) = (&from.parts[source], &to.parts[part]);
            match (old.optional, new.optional) {
                (true, true) => sources[new.fields.start - 1] = Some(old.fields.start - 1),
                (false, true) => self.always_present |= 1 << (new.fields.start - 1),
                _ => {}
            }
            if old.optional != new.optional {
                let now = if new.optional { "optional" } else { "always there" };
                changes.note(format!("{}'s component {} is now {now}", to.name(), new.name));
            }
        }
        // One that moved to another component gives its former name in full.
        for (index, field) in to.fields.iter().enumerate() {
            let is_it = |old: &Field| field.was.contains(&old.name) || old.was.contains(&field.name);
            let is_free = |at: &usize| !sources.contains(&Some(*at)) && from.fields[*at].marks.is_none();
            if sources[index].is_none() && field.marks.is_none() {
                sources[index] = (0..from.fields.len()).filter(is_free).find(|&at| is_it(&from.fields[at]));
            }
        }
        sources
    }

    pub(crate) fn target(&self) -> &Class {
        &self.to
    }

    /// The source's fields that the target has.
    pub(crate) fn known(&self) -> u64 {
        self.known
    }

    /// The source of one of the target's fields.
    pub(crate) fn source_of(&self, field: usize) -> Option<(usize, bool)> {
        self.sources[field].as_ref().map(|(at, conversion)| (*at, conversion.is_same()))
    }

    /// The target's fields whose sources are in `mask`.
    pub(crate) fn mask(&self, mask: u64) -> u64 {
        let bit = |source: &Option<(usize, Conversion)>| source.as_ref().map_or(0, |(at, _)| mask >> at & 1);
        self.sources.iter().rev().fold(0, |all, source| all << 1 | bit(source))
    }

    /// The target's fields that can be seen, or are there, when these of the source's are.
    pub(crate) fn visible(&self, mask: u64) -> u64 {
        let visible = self.mask(mask) | self.always_present;
        visible & !self.to.absent_parts(!visible)
    }

    /// Leaves in `out` the words of one of the target's fields. One that is new, or unknown, has its default.
    pub(crate) fn convert_field(&self, state: &StateView, field: usize, out: &mut Vec<u32>) {
        out.clear();
        if !self.sources[field].as_ref().is_some_and(|(at, conversion)| conversion.apply(&state.words_of(*at), out)) {
            self.to.fields[field].kind.push_default(out);
        }
    }

    /// A whole actor, with the fields of its absent components.
    pub(crate) fn convert(&self, state: &StateView, scratch: &mut Vec<u32>) -> (State, u64) {
        let (mut converted, absent) = (self.to.defaults.clone(), self.to.absent_parts(!self.visible(!state.absent)));
        for (field, _) in self.to.fields_in(self.mask(u64::MAX) & !absent) {
            self.convert_field(state, field, scratch);
            converted.put(&self.to, field, scratch);
        }
        (converted, absent)
    }
}

fn note_properties(from: &Class, to: &Class, sources: &[Option<usize>], changes: &mut Changes) {
    fn names(class: &Class) -> Vec<(usize, Label<'_>)> {
        let properties = class.fields.iter().enumerate().filter(|(_, field)| field.marks.is_none());
        let label =
            |field| if matches!(field, &Field { part: 0, .. }) { class.label_of(field) } else { full_label(field) };
        properties.map(|(index, field)| (index, label(field))).collect()
    }
    fn full_label(field: &Field) -> Label<'_> {
        Label { name: &field.name, was: &[] }
    }
    let ((old_fields, old), (new_fields, new)): ((Vec<_>, Vec<_>), (Vec<_>, Vec<_>)) =
        (names(from).into_iter().unzip(), names(to).into_iter().unzip());
    let among_properties = |&field: &usize| old_fields.iter().position(|&old| Some(old) == sources[field]);
    changes.note_pairs(
        &format!("{}.", to.name()),
        &old,
        &new,
        &new_fields.iter().map(among_properties).collect::<Vec<_>>(),
    );
}

/// Displays a condition as the derive and a manifest spell it.
struct AsDeclared(Condition);

impl fmt::Display for AsDeclared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.serialize(f)
    }
}

fn convert(from: &Field, to: &Field, changes: &mut Changes) -> Option<Conversion> {
    if from.condition != to.condition {
        let (old, new) = (AsDeclared(from.condition), AsDeclared(to.condition));
        let text = format!("{} changed its condition from {old} to {new}", to.name);
        if is_initial(from.condition) == is_initial(to.condition) {
            changes.note(text);
        } else {
            changes.note_breaking(text + ": give it a new name");
            changes.spare_saves(changes.0.len() - 1);
        }
    }
    Conversion::new(from.kind.declared(), to.kind.declared(), &to.name, changes)
}
