//! What one update did to an actor.

use std::fmt;
use std::sync::Arc;

use crate::schema::class::{Class, Storage};
use crate::schema::collection::{ElementChange, Elements};
use crate::schema::descriptor::{Property, Replicate};
use crate::schema::state::{State, StateView, Stored};
use crate::schema::value::Value;

/// One update of an actor: the states before and after it.
///
/// ```
/// use repgraph::{Change, ElementChange, Replicate};
///
/// #[derive(Replicate)]
/// struct Hero {
///     health: u8,
///     bag: Vec<u16>,
/// }
///
/// fn report(change: &Change) {
///     if let (Some(old), Some(new)) = (change.old(Hero::HEALTH), change.value(Hero::HEALTH)) {
///         println!("health went from {old} to {new}");
///     }
///     for element in change.elements(Hero::BAG) {
///         if let ElementChange::Added { value, .. } = element {
///             println!("found item {value}");
///         }
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Change {
    pub(super) class: Arc<Class>,
    /// The fields that have a notice.
    pub(super) fields: u64,
    /// Each with the fields that could not be seen.
    pub(super) old: (State, u64),
    pub(super) new: (State, u64),
}

impl Change {
    fn views(&self) -> [StateView<'_>; 2] {
        [&self.old, &self.new].map(|(state, hidden)| state.view(&self.class, *hidden))
    }

    fn noticed<C: Replicate, T>(&self, property: Property<C, T>) -> Option<usize> {
        self.class.locate(property, 0).filter(|field| self.fields >> field & 1 != 0)
    }

    /// Whether the property changed, or was received and is `notify_always`.
    pub fn has<C: Replicate, T>(&self, property: Property<C, T>) -> bool {
        self.noticed(property).is_some()
    }

    /// The property's old value, if it [changed](Self::has).
    pub fn old<C: Replicate, T: Value>(&self, property: Property<C, T>) -> Option<T> {
        Some(self.views()[0].value(self.noticed(property)?))
    }

    /// The property's value after this update, if it [changed](Self::has).
    pub fn value<C: Replicate, T: Value>(&self, property: Property<C, T>) -> Option<T> {
        Some(self.views()[1].value(self.noticed(property)?))
    }

    /// What happened to each element of a list or a map. A byte string has no elements.
    pub fn elements<C: Replicate, T: Elements>(&self, property: Property<C, T>) -> Vec<ElementChange<T::Key, T::Item>> {
        let Some(field) = self.noticed(property).map(|field| &self.class.fields[field]) else { return Vec::new() };
        let Storage::Heap(index) = field.storage else { return Vec::new() };
        match (&self.old.0.heap[index], &self.new.0.heap[index]) {
            (Stored::Collection(old), Stored::Collection(new)) => old.changes_to::<T>(new, &field.kind),
            _ => Vec::new(),
        }
    }

    /// Whether the optional component `C` was inserted.
    pub fn inserted<C: Replicate>(&self) -> bool {
        self.views().map(|view| view.has::<C>()) == [false, true]
    }

    /// The optional component `C` as it last was, if it was removed.
    pub fn removed<C: Replicate>(&self) -> Option<C> {
        let [old, new] = self.views();
        old.read().filter(|_| !new.has::<C>())
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.class.fields_in(self.fields).map(|(_, field)| &field.name)).finish()
    }
}
