//! From one schema to another, by name. It serves old clients, and opens old saves and replays.

mod changes;
mod class;
mod conversion;
mod places;

use std::sync::Arc;

use self::changes::Changes;
pub use self::changes::SchemaChange;
pub(crate) use self::class::ClassMapping;
use self::conversion::Conversion;
pub(super) use self::places::hash_names;
use self::places::is_same;
pub(crate) use self::places::{is_renaming, keeps_places};
use super::Schema;
use super::call::{CallDescriptor, CallType};
use super::descriptor::ClassDescriptor;
use super::names::{Label, pair};
use crate::error::{Error, Result};
use crate::ids::ClassId;

pub(crate) struct Mapping {
    from: Schema,
    to: Schema,
    /// Both by their places in `from`.
    classes: Vec<Option<ClassMapping>>,
    calls: Vec<Option<(usize, Conversion)>>,
    changes: Vec<SchemaChange>,
}

impl Mapping {
    /// What cannot be converted is left out, and noted as breaking.
    pub(crate) fn new(from: &Schema, to: &Schema) -> Self {
        let (by_place, mut changes) = (is_same(from, to), Changes::default());
        let mut targets = |prefix: &str, [old, new]: [Vec<Label>; 2]| {
            let sources = if by_place { (0..new.len()).map(Some).collect() } else { pair(&old, &new) };
            changes.note_pairs(prefix, &old, &new, &sources);
            let mut targets = vec![None; old.len()];
            for (target, source) in sources.into_iter().enumerate() {
                source.into_iter().for_each(|source| targets[source] = Some(target));
            }
            targets
        };
        let manifests = [from, to].map(|schema| &schema.0.manifest);
        let classes = targets("class ", manifests.map(|it| it.classes.iter().map(ClassDescriptor::label).collect()));
        let calls = targets("call ", manifests.map(|it| it.calls.iter().map(CallDescriptor::label).collect()));
        let is_unrelated = !classes.is_empty() && classes.iter().all(Option::is_none);
        let mut map_class = |(old, new): (_, Option<usize>)| {
            Some(ClassMapping::new(old, &to.class_table()[new?], by_place, &mut changes))
        };
        let classes = from.class_table().iter().zip(classes).map(&mut map_class).collect();
        let first_of_calls = changes.0.len();
        let mut map_call = |(old, new): (&CallDescriptor, Option<usize>)| {
            let conversion =
                if by_place { Conversion::Same } else { convert_call(old, &manifests[1].calls[new?], &mut changes)? };
            Some((new?, conversion))
        };
        let calls: Vec<_> = manifests[0].calls.iter().zip(calls).map(&mut map_call).collect();
        if let Some(input) = from.input().filter(|input| calls[input.index].as_ref().map(|it| it.0) != to.0.input) {
            changes.note_breaking(format!("{} is no longer the input", input.name));
        } else if let Some(input) = from.input().filter(|_| to.0.input.is_none()) {
            changes.note_breaking(format!("the input {} was removed", input.name));
        }
        changes.spare_saves(first_of_calls);
        if is_unrelated {
            changes.note_breaking("no class is left, so this may be another game's (rename one with `was`)".into());
        }
        Self { from: from.clone(), to: to.clone(), classes, calls, changes: changes.0 }
    }

    /// Fails if a change is breaking. `subject` says whose schema `from` is.
    pub(crate) fn checked(from: &Schema, to: &Schema, subject: &str) -> Result<Self> {
        Self::new(from, to).unless(SchemaChange::is_breaking, subject)
    }

    /// As [`checked`](Self::checked), for a save.
    pub(crate) fn checked_for_save(from: &Schema, to: &Schema) -> Result<Self> {
        Self::new(from, to).unless(SchemaChange::breaks_saves, "the save was made")
    }

    fn unless(self, is_fatal: fn(&SchemaChange) -> bool, subject: &str) -> Result<Self> {
        let breaking: Vec<_> = self.changes.iter().filter(|it| is_fatal(it)).map(ToString::to_string).collect();
        if breaking.is_empty() {
            return Ok(self);
        }
        Err(Error::Invalid(format!("since {subject}, {}", breaking[..breaking.len().min(8)].join("; "))))
    }

    pub(crate) fn into_changes(self) -> Vec<SchemaChange> {
        self.changes
    }

    pub(crate) fn source(&self) -> &Schema {
        &self.from
    }

    pub(crate) fn target(&self) -> &Schema {
        &self.to
    }

    #[inline]
    pub(crate) fn class(&self, class: ClassId) -> Option<&ClassMapping> {
        self.classes[class.index()].as_ref()
    }

    /// The target's type for a call, whose converted words are then in `out`. `None` if that cannot know of it.
    pub(crate) fn call(&self, of: &CallType, words: &[u32], out: &mut Vec<u32>) -> Option<&Arc<CallType>> {
        let (index, conversion) = self.calls[of.index].as_ref()?;
        out.clear();
        conversion.apply(words, out).then(|| &self.to.call_table()[*index])
    }

    /// The target's stream for a call.
    pub(crate) fn stream_of(&self, of: &CallType) -> Option<usize> {
        self.calls[of.index].as_ref().map(|(index, _)| self.to.call_table()[*index].stream)
    }
}

fn convert_call(from: &CallDescriptor, to: &CallDescriptor, changes: &mut Changes) -> Option<Conversion> {
    let name = &to.name;
    if from.kind != to.kind {
        let (from, to) =
            (format!("{:?}", from.kind).to_ascii_lowercase(), format!("{:?}", to.kind).to_ascii_lowercase());
        changes.note_breaking(format!("call {name} changed from {from} to {to}: give it a new name"));
        return None;
    } else if from.unreliable != to.unreliable {
        changes.note(format!("call {name} is now {}reliable", if to.unreliable { "un" } else { "" }));
    } else if from.stream != to.stream {
        changes.note(format!("call {name} travels in another stream"));
    }
    Conversion::new(&from.payload, &to.payload, name, changes)
}
