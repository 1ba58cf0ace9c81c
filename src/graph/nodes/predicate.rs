//! The predicate node.

use crate::graph::{ActorList, Node, NodeInfo, Offers, Rule, View};
use crate::ids::Actor;
use crate::world::World;

type Test = Box<dyn Fn(&View<'_>, Actor) -> bool + Send + Sync>;

/// Asks a closure about each of its actors, for each connection, on each tick. Route few actors to it.
pub struct Predicate {
    actors: ActorList,
    is_relevant: Test,
}

impl Predicate {
    /// Offers the actors for which the closure is true.
    pub fn new(is_relevant: impl Fn(&View<'_>, Actor) -> bool + Send + Sync + 'static) -> Self {
        Self { actors: ActorList::new(), is_relevant: Box::new(is_relevant) }
    }
}

impl Node for Predicate {
    type State = ();

    fn name(&self) -> &'static str {
        "Predicate"
    }

    fn add(&mut self, actor: Actor, _: &World) {
        self.actors.insert(actor);
    }

    fn remove(&mut self, actor: Actor, _: &World) {
        self.actors.remove(actor);
    }

    fn gather(&self, view: &View<'_>, _: &mut (), offers: &mut Offers<'_>) {
        for &actor in self.actors.as_slice() {
            if view.world().contains(actor) && (self.is_relevant)(view, actor) {
                offers.offer(actor, Rule::Listed);
            }
        }
    }

    fn info(&self) -> NodeInfo {
        NodeInfo::new(self.name(), self.actors.len())
    }
}

impl std::fmt::Debug for Predicate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Predicate({} actors)", self.actors.len())
    }
}
