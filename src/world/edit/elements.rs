//! Writes of one element of a list or a map.

use std::sync::Arc;

use super::ActorMut;
use crate::codec::size::{check_size_after, element_bits};
use crate::error::{Error, Result, ValueError};
use crate::schema::collection::{Collection, Edit, parts};
use crate::schema::descriptor::{Property, Replicate};
use crate::schema::elements::Elements;
use crate::schema::kind::Kind;
use crate::schema::packed::Packed;
use crate::schema::state::StateView;
use crate::schema::value::{Value, check_len};
use crate::world::{Flags, World};

impl ActorMut<'_> {
    pub(crate) fn push_element<C: Replicate, T: Value>(self, list: Property<C, Vec<T>>, value: &T) -> Result<usize> {
        self.edit_element(list, |target, scratch| {
            let edit = target.put(target.collection.next_list_key(), value, scratch)?;
            Ok((edit, target.collection.len()))
        })
    }

    pub(crate) fn set_element<C: Replicate, T: Elements>(
        self,
        property: Property<C, T>,
        key: &T::Key,
        value: &T::Item,
    ) -> Result<()> {
        self.edit_element(property, |target, scratch| {
            let key = target.key::<T>(key, scratch)?;
            Ok((target.put(key, value, scratch)?, ()))
        })
    }

    pub(crate) fn remove_element<C: Replicate, T: Elements>(
        self,
        property: Property<C, T>,
        key: &T::Key,
    ) -> Result<T::Item> {
        self.edit_element(property, |target, scratch| {
            let key = target.key::<T>(key, scratch)?;
            let old = target.collection.elements().get(&key).ok_or(ValueError::NoSuchKey)?;
            Ok((Edit { key, value: None }, T::Item::read_words(parts(target.kind).1, &mut &*old.value)))
        })
    }

    /// `plan` works out the edit from the latest value, and is lent a buffer.
    fn edit_element<C: Replicate, T, R>(
        mut self,
        property: Property<C, T>,
        plan: impl FnOnce(&Target, &mut Vec<u32>) -> Result<(Edit, R), ValueError>,
    ) -> Result<R> {
        let mut scratch = std::mem::take(self.world.batch.scratch());
        let planned = plan_edit(&self.world.latest_state(self.row), property, |target| plan(target, &mut scratch));
        *self.world.batch.scratch() = scratch;
        let (field, edit, result) = planned?;
        match edit {
            Some(edit) if self.is(Flags::STAGED) => self.stage_edit(field, edit),
            Some(edit) => self.store_edit(field, edit),
            None => {}
        }
        Ok(result)
    }

    #[cold]
    fn stage_edit(&mut self, field: usize, edit: Edit) {
        let (replicated, tick) = (self.world.state(self.row).collection(field).cloned(), self.world.tick);
        self.stage(|class, draft| {
            let Some(staged) = draft.state.collection_mut(class, field) else { return };
            if replicated.is_some_and(|replicated| Arc::ptr_eq(&replicated, staged)) {
                *staged = Arc::new(staged.to_draft());
            }
            Arc::make_mut(staged).edit(edit, tick, element_bits(&class.fields[field].kind));
        });
    }

    fn store_edit(&mut self, field: usize, edit: Edit) {
        let World { tables, registry, tick, .. } = self.world;
        let (kind, collection) = tables.collection_to_write(registry, self.row, field, *tick);
        collection.edit(edit, *tick, element_bits(kind));
        self.note_written();
    }

    /// Stores a staged list or map by its edits, and returns whether it could. One that was written whole cannot be.
    pub(super) fn store_staged_edits(&mut self, field: usize, staged: &Arc<Collection>) -> bool {
        let state = self.world.state(self.row);
        let Some(replicated) = state.collection(field) else { return false };
        if !staged.is_draft() {
            return Arc::ptr_eq(replicated, staged);
        }
        if !replicated.holds_the_same(staged, &state.class.fields[field].kind) {
            replicated.edits_to(staged).into_iter().for_each(|edit| self.store_edit(field, edit));
        }
        true
    }
}

/// Returns the field, the checked edit unless it would change nothing, and what the game is to be given.
fn plan_edit<C: Replicate, T, R>(
    state: &StateView,
    property: Property<C, T>,
    plan: impl FnOnce(&Target) -> Result<(Edit, R), ValueError>,
) -> Result<(usize, Option<Edit>, R)> {
    let class = state.class;
    let field = class.locate(property, state.absent).ok_or_else(|| class.lacks::<C>())?;
    let Some(collection) = state.collection(field) else {
        let name = &class.fields[field].name;
        return Err(Error::invalid(format!("{name} is a byte string, which has no elements (write it with set)")));
    };
    let target = Target { kind: &class.fields[field].kind, collection };
    let (edit, result) = plan(&target).map_err(|problem| class.bad_value(field, problem))?;
    if collection.has(&edit.key, edit.value.as_deref()) {
        return Ok((field, None, result));
    }
    check_size_after(state, field, collection, &edit)?;
    Ok((field, Some(edit), result))
}

/// The list or map that an edit is for.
struct Target<'a> {
    kind: &'a Kind,
    collection: &'a Collection,
}

impl Target<'_> {
    /// The stored form of a map's key, or the key of a list's element at an index.
    fn key<T: Elements>(&self, key: &T::Key, scratch: &mut Vec<u32>) -> Result<Packed, ValueError> {
        scratch.clear();
        let Some(index) = T::index_or_key_words(key, self.kind, scratch)? else { return Ok(scratch[..].into()) };
        let element = self.collection.elements().nth(index);
        Ok(element.ok_or_else(|| ValueError::NoSuchIndex { index, len: self.collection.len() })?.key.clone())
    }

    fn put(&self, key: Packed, value: &impl Value, scratch: &mut Vec<u32>) -> Result<Edit, ValueError> {
        let (key_kind, value_kind, max_len) = parts(self.kind);
        let len = self.collection.len() + usize::from(self.collection.has(&key, None));
        check_len(len, max_len, if key_kind.is_some() { "entries" } else { "elements" })?;
        scratch.clear();
        value.write_words(value_kind, scratch)?;
        Ok(Edit { key, value: Some(scratch[..].into()) })
    }
}
