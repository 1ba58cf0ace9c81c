//! The default driver.

use std::any::Any;

use rustc_hash::FxHashMap;

use super::node::AnyNode;
use super::{
    Children, ChildrenState, Driver, ForConnection, Grid, Groups, ListNode, Node, NodeId, NodeInfo, Offers, Region,
    View,
};
use crate::error::{Error, Result};
use crate::ids::{Actor, SpaceId};
use crate::schema::Schema;
use crate::schema::descriptor::Replicate;
use crate::world::{DriverEvent, Flags, World};

/// The default driver: a [`Grid`], an always-relevant [`ListNode`], [`Groups`] and [`ForConnection`].
///
/// Together they give every rule of relevancy. Routing a class to a node of your choice puts that node in the place
/// of the grid and the always-relevant list for that class. Its actors are still hidden when they are hidden, follow
/// their parents, reach their owners, and can be made always relevant one by one.
///
/// ```
/// use repgraph::graph::{Graph, RateLimiter};
/// use repgraph::{Replicate, Schema, Server, ServerConfig};
///
/// #[derive(Replicate)]
/// struct Score {
///     kills: u16,
/// }
///
/// let schema = Schema::builder().class::<Score>().build()?;
/// let mut graph = Graph::new(&schema);
/// let scoreboard = graph.add_node(RateLimiter::new(4));
/// graph.route::<Score>(scoreboard)?;
/// let mut server = Server::new(schema, ServerConfig::default())?;
/// server.set_driver(graph);
/// # Ok::<(), repgraph::Error>(())
/// ```
#[derive(Debug)]
pub struct Graph {
    schema: Schema,
    grid: Grid,
    always: ListNode,
    nodes: Children,
    /// For each class, the node that it is routed to.
    routes: Vec<Option<usize>>,
    /// The node that holds each routed actor now.
    routed: FxHashMap<Actor, usize>,
}

impl Graph {
    /// The graph that a new server has.
    pub fn new(schema: &Schema) -> Self {
        Self {
            schema: schema.clone(),
            grid: Grid::new(),
            always: ListNode::always_relevant(),
            nodes: Children::new(),
            routes: vec![None; schema.classes().len()],
            routed: FxHashMap::default(),
        }
    }

    /// Adds a node, which is asked for every connection. Route classes to it, or fill it yourself.
    pub fn add_node<N: Node>(&mut self, node: N) -> NodeId<N> {
        self.nodes.push(node)
    }

    /// Sends the actors of the class `C` to a node. Do it before the graph is given to the server, or before any are
    /// spawned: an actor that the graph has already stays where it is until its settings change.
    pub fn route<C: Replicate>(&mut self, node: NodeId<impl Node>) -> Result<()> {
        self.nodes.get(node).ok_or_else(|| Error::invalid("that node was not added to this graph"))?;
        self.routes[self.schema.class_id::<C>()?.index()] = Some(node.index);
        Ok(())
    }

    /// A node that was added.
    pub fn node<N: Node>(&self, id: NodeId<N>) -> Option<&N> {
        self.nodes.get(id)
    }

    /// A node that was added, to change.
    pub fn node_mut<N: Node>(&mut self, id: NodeId<N>) -> Option<&mut N> {
        self.nodes.get_mut(id)
    }

    /// Whether it has only the nodes that it was made with.
    pub(crate) fn is_plain(&self) -> bool {
        self.nodes.0.is_empty()
    }

    pub(super) fn nodes_to_prepare(&mut self) -> impl Iterator<Item = &mut dyn AnyNode> {
        std::iter::once(&mut self.grid as &mut dyn AnyNode).chain(self.nodes.0.iter_mut().map(|node| &mut **node))
    }
}

impl Node for Graph {
    type State = ChildrenState;

    fn name(&self) -> &'static str {
        "Graph"
    }

    fn add(&mut self, actor: Actor, world: &World) {
        self.change(actor, world);
    }

    fn remove(&mut self, actor: Actor, world: &World) {
        self.grid.remove(actor, world);
        self.always.remove(actor, world);
        if let Some(node) = self.routed.remove(&actor) {
            self.nodes.0[node].tell(DriverEvent::Remove, actor, world);
        }
    }

    fn change(&mut self, actor: Actor, world: &World) {
        let Some(row) = world.known_row(actor) else { return };
        let always = world.is(row, Flags::ALWAYS);
        let gathered = !world.is(row, Flags::PRISTINE) && (always || world.goes_by_position(actor.row));
        // A node that a class is routed to does not get to withhold one actor that the game made always relevant.
        let is_routed = gathered && (!always || world.class_of(actor.row).settings.always_relevant);
        let route = self.routes.get(world.class_of(row).id().index()).copied().flatten().filter(|_| is_routed);
        self.grid.put(actor, world, gathered && !always && route.is_none());
        if gathered && always && route.is_none() {
            self.always.add(actor, world)
        } else {
            self.always.remove(actor, world)
        }
        let former = match route {
            Some(node) => self.routed.insert(actor, node),
            None => self.routed.remove(&actor),
        };
        match (former, route) {
            (Some(former), Some(node)) if former == node => self.nodes.0[node].tell(DriverEvent::Change, actor, world),
            (former, route) => {
                if let Some(former) = former {
                    self.nodes.0[former].tell(DriverEvent::Remove, actor, world);
                }
                if let Some(node) = route {
                    self.nodes.0[node].tell(DriverEvent::Add, actor, world);
                }
            }
        }
    }

    fn prepare(&mut self, world: &World, context: &dyn Any) {
        self.nodes_to_prepare().for_each(|node| node.prepare_any(world, context));
    }

    fn gather(&self, view: &View<'_>, state: &mut ChildrenState, offers: &mut Offers<'_>) {
        macro_rules! built_in {
            ($gather:ident) => {{
                offers.$gather(&self.always, view, &mut ());
                offers.$gather(&Groups, view, &mut ());
                offers.$gather(&ForConnection, view, &mut ());
                offers.$gather(&self.grid, view, &mut ());
            }};
        }
        // Tested once here, and not for each of the four nodes.
        if offers.is_timed() {
            built_in!(gather)
        } else {
            built_in!(gather_untimed)
        }
        self.nodes.gather(view, state, offers);
    }

    fn info(&self) -> NodeInfo {
        let built_in = [self.always.info(), Groups.info(), ForConnection.info(), self.grid.info()];
        NodeInfo::new(self.name(), 0).with_children(built_in.into_iter().chain(self.nodes.info().children))
    }
}

impl Driver for Graph {
    fn query(&self, world: &World, space: SpaceId, region: Region, found: &mut dyn FnMut(Actor)) {
        self.grid.query(world, space, region, found);
    }
}
