//! The kept actors that have died. The client is told of each when it comes back in range.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::graph::{Rule, View};
use crate::ids::Row;
use crate::spatial::kernel::distance_squared;

/// Covers the rounding of distances.
const SAFETY: f32 = 0.999;

#[derive(Default)]
pub(super) struct Graves {
    rows: FxHashSet<Row>,
    /// Those that the world does not yet know to be needed.
    fresh: Vec<Row>,
    /// Where the viewers were at the last look, and how far any can go from there before a grave may be in range.
    eyes: SmallVec<[[f32; 3]; 1]>,
    slack: f32,
}

impl Graves {
    pub(super) fn insert(&mut self, row: Row) {
        self.rows.insert(row);
        self.fresh.push(row);
        self.eyes.clear();
    }

    pub(super) fn remove(&mut self, row: Row) {
        self.rows.remove(&row);
    }

    /// Adds to `found` those that a viewer has come in range of.
    #[inline]
    pub(super) fn find_visited(&mut self, view: &View, found: &mut Vec<Row>) {
        if self.rows.is_empty() || !view.needs_rescan() && self.is_within_slack(view) {
            return;
        }
        self.eyes = view.viewers().iter().map(|viewer| viewer.eye).collect();
        self.slack = f32::INFINITY;
        for &row in &self.rows {
            if !is_unvisited(view, row) {
                found.push(row);
            } else if let Some(squared) = view.distance_squared(row) {
                self.slack = self.slack.min((squared.sqrt() * SAFETY - view.cull_distance_of(row)).max(0.0));
            }
        }
    }

    fn is_within_slack(&self, view: &View) -> bool {
        let mut pairs = view.viewers().iter().zip(&self.eyes);
        self.eyes.len() == view.viewers().len()
            && pairs.all(|(viewer, &eye)| distance_squared(viewer.eye, eye) <= self.slack * self.slack)
    }

    /// Adds to `needed` the rows that the world must be told to hold on to.
    #[inline]
    pub(super) fn report(&mut self, is_roll_call: bool, needed: &mut Vec<Row>) {
        needed.append(&mut self.fresh);
        if is_roll_call {
            needed.extend(&self.rows);
        }
    }
}

/// Whether a client may go on believing in an actor that has left the world.
pub(crate) fn is_unvisited(view: &View, row: Row) -> bool {
    !view.lacks_level(row) && view.spatial_rule(row) == Rule::OutOfRange
}
