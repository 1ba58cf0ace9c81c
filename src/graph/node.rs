//! The traits that nodes and drivers implement.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use glam::Vec3;

use super::offers::Offers;
use super::view::View;
use crate::ids::{Actor, SpaceId};
use crate::spatial::kernel::distance_squared;
use crate::world::{DriverEvent, World};

/// A part of the graph. It is told of its actors, and asked which of them each connection should hold.
///
/// What it offers in a tick is the whole truth for that tick: whatever it stops offering is withdrawn.
///
/// ```
/// use repgraph::graph::{ActorList, Node, Offers, Rule, View};
/// use repgraph::{Actor, World};
///
/// /// Offers its actors to viewers that are underground.
/// #[derive(Default)]
/// struct Caves(ActorList);
///
/// impl Node for Caves {
///     type State = ();
///
///     fn add(&mut self, actor: Actor, _: &World) {
///         self.0.insert(actor);
///     }
///
///     fn remove(&mut self, actor: Actor, _: &World) {
///         self.0.remove(actor);
///     }
///
///     fn gather(&self, view: &View, _: &mut (), offers: &mut Offers) {
///         if view.viewers().iter().any(|viewer| viewer.position().is_some_and(|eye| eye.z < 0.0)) {
///             offers.offer_list(&self.0, Rule::Listed);
///         }
///     }
/// }
/// ```
pub trait Node: Any + Send + Sync {
    /// What it keeps for each connection.
    type State: Default + Send + Sync + 'static;

    /// What [`Server::explain`](crate::Server::explain) calls it. By default, the name of its type.
    fn name(&self) -> &'static str {
        let path = std::any::type_name::<Self>().split('<').next().unwrap_or_default();
        path.rsplit("::").next().unwrap_or(path)
    }

    /// An actor is routed here. This and the next three are called at the start of a tick.
    fn add(&mut self, actor: Actor, world: &World);

    /// An actor is no longer routed here. It can still be read.
    fn remove(&mut self, actor: Actor, world: &World);

    /// An actor's settings changed: its cull distance, space, level, owner, dormancy and so on, but not its position.
    fn change(&mut self, actor: Actor, world: &World) {
        self.remove(actor, world);
        self.add(actor, world);
    }

    /// Called once a tick, before any connection is served.
    fn prepare(&mut self, _world: &World, _context: &dyn Any) {}

    /// Offers actors to one connection. It is called from many threads at once.
    fn gather(&self, view: &View<'_>, state: &mut Self::State, offers: &mut Offers<'_>);

    /// Describes it, for an inspector. The world keeps the actors of `Groups` and `ForConnection`, so only
    /// [`Server::graph_info`](crate::Server::graph_info) counts those.
    fn info(&self) -> NodeInfo {
        NodeInfo::new(self.name(), 0)
    }
}

/// The root of a graph: a node that is told of every actor.
pub trait Driver: Node {
    /// Finds at least the actors that were in `region` at the last tick. The server drops any extras and duplicates.
    /// By default it finds every actor.
    fn query(&self, world: &World, _space: SpaceId, _region: Region, found: &mut dyn FnMut(Actor)) {
        world.actors().for_each(found);
    }
}

/// A shape to look for actors in. Its edge is inside.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    centre: [f32; 3],
    radius: f32,
    corners: Option<[Vec3; 2]>,
}

impl Region {
    /// A sphere.
    pub fn sphere(centre: impl Into<[f32; 3]>, radius: f32) -> Self {
        Self { centre: centre.into(), radius, corners: None }
    }

    /// A box along the axes.
    pub fn cuboid(min: impl Into<[f32; 3]>, max: impl Into<[f32; 3]>) -> Self {
        let [min, max] = [min.into(), max.into()].map(|corner| Vec3::from(corner).clamp(Vec3::MIN, Vec3::MAX));
        let centre = min * 0.5 + max * 0.5;
        let radius = (max - centre).max(centre - min).length() * 1.001;
        Self { centre: centre.into(), radius, corners: Some([min, max]) }
    }

    /// Whether a point is inside.
    pub fn contains(&self, point: impl Into<[f32; 3]>) -> bool {
        let point = point.into();
        match self.corners {
            Some([min, max]) => min.cmple(point.into()).all() && max.cmpge(point.into()).all(),
            None => distance_squared(point, self.centre) <= self.radius * self.radius.abs(),
        }
    }

    /// The centre and radius of a sphere around it.
    pub fn bounds(&self) -> (Vec3, f32) {
        (self.centre.into(), self.radius)
    }
}

/// A node and those under it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeInfo {
    /// The node's name.
    pub name: &'static str,
    /// How many actors it holds itself.
    pub actors: usize,
    /// The nodes under it.
    pub children: Vec<NodeInfo>,
    /// Set until the actors are counted, for a node whose actors the world keeps.
    uncounted: Option<Kept>,
}

/// Actors that the world keeps for a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kept {
    InGroups,
    ForConnections,
}

impl NodeInfo {
    /// A node with no children.
    pub fn new(name: &'static str, actors: usize) -> Self {
        Self { name, actors, children: Vec::new(), uncounted: None }
    }

    pub(super) fn kept_by_world(name: &'static str, kept: Kept) -> Self {
        Self { uncounted: Some(kept), ..Self::new(name, 0) }
    }

    pub(crate) fn count_in(&mut self, world: &World) {
        self.actors += match self.uncounted.take() {
            Some(Kept::InGroups) => world.count_grouped(),
            Some(Kept::ForConnections) => world.count_personal(),
            None => 0,
        };
        self.children.iter_mut().for_each(|child| child.count_in(world));
    }

    /// Gives it children.
    #[must_use]
    pub fn with_children(self, children: impl IntoIterator<Item = NodeInfo>) -> Self {
        Self { children: children.into_iter().collect(), ..self }
    }
}

/// Names a node of type `N` in the graph or the [`Children`](super::Children) that it was added to.
pub struct NodeId<N> {
    pub(super) index: usize,
    pub(super) node: PhantomData<fn() -> N>,
}

impl<N> Clone for NodeId<N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<N> Copy for NodeId<N> {}

impl<N> PartialEq for NodeId<N> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<N> Eq for NodeId<N> {}

impl<N> Hash for NodeId<N> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

impl<N> std::fmt::Debug for NodeId<N> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "NodeId({})", self.index)
    }
}

/// A node's state for one connection, made when it is first needed.
pub(crate) type AnyState = Option<Box<dyn Any + Send + Sync>>;

/// A [`Node`] with its state's type hidden.
pub(crate) trait AnyNode: Any + Send + Sync {
    fn tell(&mut self, event: DriverEvent, actor: Actor, world: &World);
    fn prepare_any(&mut self, world: &World, context: &dyn Any);
    fn gather_any(&self, view: &View<'_>, state: &mut AnyState, offers: &mut Offers<'_>);
    fn name_any(&self) -> &'static str;
    fn info_any(&self) -> NodeInfo;
}

impl<N: Node> AnyNode for N {
    fn tell(&mut self, event: DriverEvent, actor: Actor, world: &World) {
        match event {
            DriverEvent::Add => self.add(actor, world),
            DriverEvent::Change => self.change(actor, world),
            DriverEvent::Remove => self.remove(actor, world),
        }
    }

    fn prepare_any(&mut self, world: &World, context: &dyn Any) {
        self.prepare(world, context);
    }

    fn gather_any(&self, view: &View<'_>, state: &mut AnyState, offers: &mut Offers<'_>) {
        match state.as_mut().and_then(|state| state.downcast_mut()) {
            Some(state) => offers.gather(self, view, state),
            None => {
                *state = Some(Box::new(N::State::default()));
                self.gather_any(view, state, offers);
            }
        }
    }

    fn name_any(&self) -> &'static str {
        self.name()
    }

    fn info_any(&self) -> NodeInfo {
        self.info()
    }
}

pub(crate) trait AnyDriver: AnyNode {
    fn query_any(&self, world: &World, space: SpaceId, region: Region, found: &mut dyn FnMut(Actor));
}

impl<D: Driver> AnyDriver for D {
    fn query_any(&self, world: &World, space: SpaceId, region: Region, found: &mut dyn FnMut(Actor)) {
        self.query(world, space, region, found);
    }
}
