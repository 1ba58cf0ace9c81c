//! What an encoder and a decoder both remember since the last keyframe, and guess the next values from.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::players::EYE_WORDS;
use crate::ids::{ActorId, ClassId};
use crate::schema::class::Class;

/// In a record's byte of events: that its settings follow, and that its mask of fields does.
pub(super) const HAS_SETTINGS: u8 = 1 << 6;
pub(super) const HAS_FIELDS: u8 = 1 << 7;

/// One word of an actor or of a viewer, over time.
#[derive(Clone, Copy, Default)]
pub(super) struct Trend {
    last: u32,
    step: i32,
    /// Whether going on by the step before would have been the better guess at the last value.
    is_steady: bool,
    is_known: bool,
}

impl Trend {
    /// `neighbour` is the same word of the record before.
    #[inline]
    pub(super) fn guess(&self, neighbour: u32) -> u32 {
        let own = self.last.wrapping_add_signed(if self.is_steady { self.step } else { 0 });
        if self.is_known { own } else { neighbour }
    }

    #[inline]
    pub(super) fn learn(&mut self, value: u32) {
        let step = if self.is_known { value.wrapping_sub(self.last).cast_signed() } else { 0 };
        let is_steady = step.wrapping_sub(self.step).unsigned_abs() < step.unsigned_abs();
        *self = Self { last: value, step, is_steady, is_known: true };
    }

    pub(super) fn last(&self) -> u32 {
        self.last
    }
}

/// An actor that has been mentioned.
#[derive(Clone, Copy)]
pub(super) struct Tracked {
    pub(super) id: ActorId,
    pub(super) class: ClassId,
    /// Where its trends and its values on the heap begin.
    pub(super) trends: usize,
    pub(super) heap: usize,
}

#[derive(Default)]
pub(super) struct Model {
    /// Numbered in the order of their first mention.
    pub(super) actors: Vec<Tracked>,
    pub(super) trends: Vec<Trend>,
    pub(super) heap: Vec<Arc<[u32]>>,
    pub(super) eyes: FxHashMap<(u32, usize), [Trend; EYE_WORDS]>,
}

impl Model {
    pub(super) fn track(&mut self, id: ActorId, class: &Class) -> usize {
        self.actors.push(Tracked { id, class: class.id(), trends: self.trends.len(), heap: self.heap.len() });
        self.trends.resize(self.trends.len() + class.defaults.words.len(), Trend::default());
        self.heap.resize(self.heap.len() + class.defaults.heap.len(), Arc::default());
        self.actors.len() - 1
    }

    pub(super) fn last_id(&self) -> u64 {
        self.actors.last().map_or(0, |actor| actor.id.0)
    }
}

/// The mask that a record need not spell out.
pub(super) fn usual_fields(class: &Class, is_new: bool) -> u64 {
    if is_new { class.all } else { class.all & !class.on_heap }
}

/// Each viewer's key: its player, and its place among that one's viewers.
pub(super) fn eye_keys(players: impl Iterator<Item = u32>) -> impl Iterator<Item = (u32, usize)> {
    players.scan(None, |last: &mut Option<(u32, usize)>, player| {
        *last = Some((player, last.filter(|last| last.0 == player).map_or(0, |last| last.1 + 1)));
        *last
    })
}
