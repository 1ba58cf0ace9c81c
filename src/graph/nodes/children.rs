//! Child nodes of any types.

use std::any::Any;
use std::marker::PhantomData;

use crate::graph::node::{AnyNode, AnyState};
use crate::graph::{Node, NodeId, NodeInfo, Offers, View};
use crate::ids::Actor;
use crate::world::DriverEvent;
use crate::world::World;

/// A node made of others. Each child hears of every actor, and all are asked.
///
/// A node of your own can hold one, or hold its children as plain fields and ask them with [`Offers::gather`].
#[derive(Default)]
pub struct Children(pub(in crate::graph) Vec<Box<dyn AnyNode>>);

/// What [`Children`] keeps for each connection.
#[derive(Debug, Default)]
pub struct ChildrenState(Vec<AnyState>);

impl Children {
    /// No children yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a child. It hears of the actors that are added from now on.
    pub fn push<N: Node>(&mut self, node: N) -> NodeId<N> {
        self.0.push(Box::new(node));
        NodeId { index: self.0.len() - 1, node: PhantomData }
    }

    /// A child, unless the id came from somewhere else.
    pub fn get<N: Node>(&self, id: NodeId<N>) -> Option<&N> {
        (&**self.0.get(id.index)? as &dyn Any).downcast_ref()
    }

    /// A child, to change.
    pub fn get_mut<N: Node>(&mut self, id: NodeId<N>) -> Option<&mut N> {
        (&mut **self.0.get_mut(id.index)? as &mut dyn Any).downcast_mut()
    }
}

impl Node for Children {
    type State = ChildrenState;

    fn name(&self) -> &'static str {
        "Children"
    }

    fn add(&mut self, actor: Actor, world: &World) {
        self.0.iter_mut().for_each(|child| child.tell(DriverEvent::Add, actor, world));
    }

    fn remove(&mut self, actor: Actor, world: &World) {
        self.0.iter_mut().for_each(|child| child.tell(DriverEvent::Remove, actor, world));
    }

    fn change(&mut self, actor: Actor, world: &World) {
        self.0.iter_mut().for_each(|child| child.tell(DriverEvent::Change, actor, world));
    }

    fn prepare(&mut self, world: &World, context: &dyn Any) {
        self.0.iter_mut().for_each(|child| child.prepare_any(world, context));
    }

    #[inline]
    fn gather(&self, view: &View<'_>, state: &mut ChildrenState, offers: &mut Offers<'_>) {
        if !self.0.is_empty() {
            state.0.resize_with(self.0.len(), || None);
            self.0.iter().zip(&mut state.0).for_each(|(child, state)| child.gather_any(view, state, offers));
        }
    }

    fn info(&self) -> NodeInfo {
        NodeInfo::new(self.name(), 0).with_children(self.0.iter().map(|child| child.info_any()))
    }
}

impl std::fmt::Debug for Children {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.info().children).finish()
    }
}
