//! The group node.

use crate::graph::node::Kept;
use crate::graph::{Node, NodeInfo, Offers, Rule, View};
use crate::ids::Actor;
use crate::world::World;

/// Offers the members of each group that a connection subscribes to, at any distance.
///
/// The server keeps the groups, so nothing needs to be routed here.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Groups;

impl Groups {
    /// The node.
    pub fn new() -> Self {
        Self
    }
}

impl Node for Groups {
    type State = ();

    fn name(&self) -> &'static str {
        "Groups"
    }

    fn add(&mut self, _: Actor, _: &World) {}

    fn remove(&mut self, _: Actor, _: &World) {}

    #[inline]
    fn gather(&self, view: &View<'_>, _: &mut (), offers: &mut Offers<'_>) {
        for members in view.groups().iter().filter_map(|group| view.world.members(*group)) {
            offers.offer_list(members, Rule::Group);
        }
    }

    fn info(&self) -> NodeInfo {
        NodeInfo::kept_by_world(self.name(), Kept::InGroups)
    }
}
