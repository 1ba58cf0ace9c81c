//! How a node says what is relevant, what is due, and by which rule.

use super::interest::{Gathering, Interest, Source};
use super::node::Node;
use super::view::{Rule, View};
use crate::ids::{Actor, Row};
use crate::world::World;
use crate::world::list::ActorList;

/// Takes a node's offers to one connection.
///
/// An actor that is offered twice is sent once. A despawned one is ignored.
pub struct Offers<'a> {
    pub(super) world: &'a World,
    pub(super) interest: &'a mut Interest,
    pub(super) gathering: &'a mut Gathering,
    pub(super) node: &'static str,
    pub(super) paced: bool,
}

impl Offers<'_> {
    /// Offers one actor for this tick.
    #[inline]
    pub fn offer(&mut self, actor: Actor, rule: Rule) {
        if let Some(row) = self.world.known_row(actor) {
            self.offer_row(row, rule);
        }
    }

    /// Offers a whole list for this tick. It costs what changed in the list since the last tick, not its length.
    #[inline]
    pub fn offer_list(&mut self, list: &ActorList, rule: Rule) {
        if !list.is_empty() {
            self.interest.see_list(list, self.source(rule), self.world, self.gathering);
        }
    }

    /// What is offered inside `offer` is held by the client, but its changes go out only when it is [`due`](Self::due).
    /// Spawns, removals and repairs do not wait. Nor does an actor that is also offered without pacing.
    pub fn paced(&mut self, offer: impl FnOnce(&mut Self)) {
        let before = std::mem::replace(&mut self.paced, true);
        offer(self);
        self.paced = before;
    }

    /// Lets a paced actor's changes go out in this tick.
    pub fn due(&mut self, actor: Actor) {
        self.gathering.due.extend(self.world.known_row(actor));
    }

    /// Asks a child node, so that its offers are under its own name.
    #[inline]
    pub fn gather<N: Node>(&mut self, child: &N, view: &View<'_>, state: &mut N::State) {
        if self.is_timed() {
            self.timed(child.name(), &mut |offers| offers.gather_untimed(child, view, state));
        } else {
            self.gather_untimed(child, view, state);
        }
    }

    #[inline(always)]
    pub(super) fn gather_untimed<N: Node>(&mut self, child: &N, view: &View<'_>, state: &mut N::State) {
        let parent = std::mem::replace(&mut self.node, child.name());
        child.gather(view, state, self);
        self.node = parent;
    }

    #[inline]
    pub(super) fn is_timed(&self) -> bool {
        self.gathering.timer.is_some()
    }

    #[cold]
    #[inline(never)]
    fn timed(&mut self, name: &'static str, work: &mut dyn FnMut(&mut Self)) {
        if let Some(timer) = &mut self.gathering.timer {
            timer.enter(name);
        }
        work(self);
        if let Some(timer) = &mut self.gathering.timer {
            timer.leave();
        }
    }

    #[inline]
    pub(super) fn source(&self, rule: Rule) -> Source {
        Source { node: self.node, rule, paced: self.paced }
    }

    #[inline]
    pub(super) fn offer_row(&mut self, row: Row, rule: Rule) {
        self.gathering.rows.push(row);
        self.gathering.end_span(self.source(rule));
    }
}

impl std::fmt::Debug for Offers<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Offers(from {})", self.node)
    }
}
