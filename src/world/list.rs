//! A set of actors that remembers its latest edits.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use crate::ids::Actor;

/// A connection that is further behind than this many edits, and than a quarter of the list, compares the whole list.
const MIN_LOGGED_EDITS: usize = 64;

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// A set of actors for a node to offer with [`Offers::offer_list`](crate::graph::Offers::offer_list).
///
/// The list keeps track of who came and went, so offering it costs a connection only its changes, however long it is.
#[derive(Debug)]
pub struct ActorList {
    id: u64,
    actors: Vec<Actor>,
    indices: FxHashMap<Actor, u32>,
    /// How many edits the list has had.
    version: u64,
    edits: VecDeque<Edit>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Edit {
    Push(Actor),
    SwapRemove(u32),
}

impl Default for ActorList {
    fn default() -> Self {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self { id, actors: Vec::new(), indices: FxHashMap::default(), version: 0, edits: VecDeque::new() }
    }
}

impl ActorList {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an actor, and returns whether it was new.
    pub fn insert(&mut self, actor: Actor) -> bool {
        let is_new = !self.contains(actor);
        if is_new {
            self.indices.insert(actor, self.actors.len() as u32);
            self.actors.push(actor);
            self.log(Edit::Push(actor));
        }
        is_new
    }

    /// Removes an actor, and returns whether it was there. The last one takes its place.
    pub fn remove(&mut self, actor: Actor) -> bool {
        let Some(index) = self.indices.remove(&actor) else { return false };
        self.actors.swap_remove(index as usize);
        if let Some(&moved) = self.actors.get(index as usize) {
            self.indices.insert(moved, index);
        }
        self.log(Edit::SwapRemove(index));
        true
    }

    /// Whether it holds the actor.
    pub fn contains(&self, actor: Actor) -> bool {
        self.indices.contains_key(&actor)
    }

    /// The actors in the list.
    pub fn as_slice(&self) -> &[Actor] {
        &self.actors
    }

    /// How many actors it holds.
    pub fn len(&self) -> usize {
        self.actors.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.actors.is_empty()
    }

    /// A number that no other list has had.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    pub(crate) fn set(&mut self, actor: Actor, member: bool) -> bool {
        if member { self.insert(actor) } else { self.remove(actor) }
    }

    fn log(&mut self, edit: Edit) {
        self.version += 1;
        self.edits.push_back(edit);
        let excess = self.edits.len().saturating_sub(MIN_LOGGED_EDITS.max(self.actors.len() / 4));
        self.edits.drain(..excess);
    }

    pub(crate) fn edits_since(&self, version: u64) -> Option<impl Iterator<Item = Edit>> {
        let first = self.edits.len().checked_sub((self.version - version) as usize)?;
        Some(self.edits.range(first..).copied())
    }
}
