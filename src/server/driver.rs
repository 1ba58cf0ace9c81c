//! The server's API for its graph.

use std::any::Any;

use super::Server;
use crate::graph::{Driver, Graph, NaiveDriver, Node, NodeId, Region};
use crate::ids::{Actor, SpaceId};

/// # The graph
impl Server {
    /// Replaces the graph, at any time. Clients are sent only the difference that it makes. On an authority, do it
    /// before [`open_to_gateways`](Self::open_to_gateways), or its gateways fail.
    pub fn set_driver(&mut self, mut driver: impl Driver) {
        self.world.fill_driver(|actor, world| driver.add(actor, world));
        self.driver = Box::new(driver);
        self.rule_edits.note_driver();
        self.connections.iter_mut().for_each(|connection| connection.replication_mut().forget_driver());
    }

    /// The driver, if it is a `D`.
    pub fn driver<D: Driver>(&self) -> Option<&D> {
        (&*self.driver as &dyn Any).downcast_ref()
    }

    /// The driver, to change, if it is a `D`.
    pub fn driver_mut<D: Driver>(&mut self) -> Option<&mut D> {
        self.rule_edits.note_driver();
        (&mut *self.driver as &mut dyn Any).downcast_mut()
    }

    /// Whether no node of the game's own has a say in who sees what.
    pub(super) fn has_plain_driver(&self) -> bool {
        self.driver::<Graph>().is_some_and(Graph::is_plain) || self.driver::<NaiveDriver>().is_some()
    }

    /// A node of the driver, to change, if that is a [`Graph`].
    pub fn node_mut<N: Node>(&mut self, node: NodeId<N>) -> Option<&mut N> {
        self.driver_mut::<Graph>()?.node_mut(node)
    }

    /// The living actors that are in a region of a space, hidden ones too, in the order of their handles.
    ///
    /// The grid is as of the last tick, so an actor that was spawned or moved there since may be missed.
    pub fn query(&self, space: SpaceId, region: Region) -> Vec<Actor> {
        let (world, mut found) = (&self.world, Vec::new());
        self.driver.query_any(world, space, region, &mut |actor| {
            if world.space(actor) == Some(space)
                && world.position(actor).is_some_and(|position| region.contains(position))
            {
                found.push(actor);
            }
        });
        found.sort_unstable();
        found.dedup();
        found
    }
}
