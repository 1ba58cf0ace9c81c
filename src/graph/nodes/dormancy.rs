//! The dormancy node.

use std::any::Any;

use rustc_hash::FxHashSet;

use crate::graph::{Node, NodeInfo, Offers, View};
use crate::ids::Actor;
use crate::schema::descriptor::Dormancy;
use crate::world::World;

/// Hands each actor to one child while it is awake, and to another while it sleeps. So a costly node, such as a
/// [`Predicate`](super::super::Predicate), is never asked about sleepers.
///
/// Keeping a sleeper out of each connection's tick needs no node: the server does that under any driver.
#[derive(Debug, Default)]
pub struct DormancyNode<A, S> {
    awake: A,
    asleep: S,
    sleepers: FxHashSet<Actor>,
}

impl<A: Node, S: Node> DormancyNode<A, S> {
    /// A node with these two children.
    pub fn new(awake: A, asleep: S) -> Self {
        Self { awake, asleep, sleepers: FxHashSet::default() }
    }
}

impl<A: Node, S: Node> Node for DormancyNode<A, S> {
    type State = (A::State, S::State);

    fn name(&self) -> &'static str {
        "Dormancy"
    }

    fn add(&mut self, actor: Actor, world: &World) {
        if matches!(world.dormancy(actor), Some(Dormancy::All | Dormancy::Initial)) {
            self.sleepers.insert(actor);
            self.asleep.add(actor, world);
        } else {
            self.awake.add(actor, world);
        }
    }

    fn remove(&mut self, actor: Actor, world: &World) {
        if self.sleepers.remove(&actor) { self.asleep.remove(actor, world) } else { self.awake.remove(actor, world) }
    }

    fn prepare(&mut self, world: &World, context: &dyn Any) {
        self.awake.prepare(world, context);
        self.asleep.prepare(world, context);
    }

    fn gather(&self, view: &View<'_>, state: &mut Self::State, offers: &mut Offers<'_>) {
        offers.gather(&self.awake, view, &mut state.0);
        offers.gather(&self.asleep, view, &mut state.1);
    }

    fn info(&self) -> NodeInfo {
        NodeInfo::new(self.name(), 0).with_children([self.awake.info(), self.asleep.info()])
    }
}
