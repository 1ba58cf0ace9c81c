//! One frame of the map: what is in view, thinned.

use std::any::Any;
use std::collections::BTreeSet;

use repgraph::{ActorId, ConnectionId, Map, Server, SpaceId, Tick};
use serde::{Deserialize, Serialize};

use super::cells::Cells;
use super::focus::{self, ActorFacts, Focus, FocusBuilder};
use super::thinning::Thinner;
use super::{Area, Dot, Point, Text, flatten};

/// How many actors are looked at in one tick. A larger world takes several ticks for a frame.
const ACTORS_PER_TICK: usize = 1 << 17;
const MAX_DOTS: usize = 6_000;
const MAX_VIEWERS: usize = 500;
const MAX_SPACES: usize = 256;

#[derive(Deserialize)]
pub(crate) struct FrameRequest {
    left: f32,
    bottom: f32,
    right: f32,
    top: f32,
    /// The side of the cells to count actors in.
    cell: f32,
    #[serde(default)]
    space: u32,
    connection: Option<String>,
    actor: Option<u64>,
}

impl FrameRequest {
    pub(crate) fn validate(&self) -> Result<(), &'static str> {
        let Self { left, bottom, right, top, cell, .. } = *self;
        if ![left, bottom, right, top, cell].iter().all(|number| number.is_finite()) {
            return Err("left, bottom, right, top and cell must be finite");
        }
        (left < right && bottom < top && cell > 0.0).then_some(()).ok_or("the view and the cell must have a size")
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Frame {
    /// Another process, schema or map has another number.
    world: Text<u64>,
    tick: Text<Tick>,
    spaces: BTreeSet<u32>,
    /// Around every actor and viewer of the space, in view or not.
    bounds: Option<Area>,
    cells: Cells,
    /// By class, before thinning.
    in_view: Vec<usize>,
    dots: Vec<Dot>,
    viewers_in_view: usize,
    viewers: Vec<ViewerDot>,
    focus: Option<Focus>,
    actor: Option<ActorFacts>,
}

/// Its connection, where it is, and which way it looks.
#[derive(Serialize)]
struct ViewerDot(Text<ConnectionId>, f32, f32, Option<Point>);

/// Reads the actors in order, not through the grid, which costs the same whatever is in view and whatever the driver.
pub(crate) struct FrameBuilder {
    request: FrameRequest,
    /// Tells this inspector from any that had the address before.
    run: u64,
    view: Area,
    next_index: usize,
    spaces: BTreeSet<u32>,
    bounds: Area,
    cells: Cells,
    dots: Thinner<Dot>,
    focus: Option<FocusBuilder>,
}

impl FrameBuilder {
    /// The request must be valid.
    pub(crate) fn new(request: FrameRequest, run: u64) -> Self {
        let view = Area { min: [request.left, request.bottom], max: [request.right, request.top] };
        let (cells, dots) = (Cells::new(view, request.cell), Thinner::new(MAX_DOTS));
        let (spaces, bounds) = (BTreeSet::new(), Area::EMPTY);
        Self { request, run, view, next_index: 0, spaces, bounds, cells, dots, focus: None }
    }

    /// Looks at the next actors, and says whether those were the last.
    pub(crate) fn advance(&mut self, server: &Server) -> bool {
        let (world, flatten, space) = (server.world(), flatten(server), SpaceId(self.request.space));
        if self.next_index == 0 {
            self.focus = self.request.connection.as_deref().and_then(|name| FocusBuilder::find(server, name));
        }
        let (mut actors, mut last_space) = (world.actors_from(self.next_index), None);
        for actor in actors.by_ref().take(ACTORS_PER_TICK) {
            let (Some(position), Some(its_space)) = (world.position(actor), world.space(actor)) else { continue };
            if last_space.replace(its_space) != Some(its_space) {
                self.note_space(its_space);
            }
            if let Some(focus) = &mut self.focus {
                focus.consider(world, actor, position, its_space);
            }
            if its_space != space {
                continue;
            }
            let point @ [x, y] = flatten(position);
            self.bounds.take_in(point);
            if self.view.contains(point)
                && let Some(class) = world.class(actor).map(|class| class.id().index())
            {
                self.cells.count(point);
                self.dots.offer(class, actor.index(), || Some(Dot(Text(world.id(actor).ok()?), class, x, y)));
            }
        }
        actors.next().inspect(|next| self.next_index = next.index()).is_none()
    }

    pub(crate) fn finish(mut self, server: &Server, context: &(impl Any + Sync)) -> Frame {
        let (viewers, space) = (self.viewers(server), SpaceId(self.request.space));
        let connection = self.focus.as_ref().map(|focus| focus.connection);
        Frame {
            world: Text(self.run ^ server.world().schema().hash() ^ server.config().map.as_ref().map_or(0, Map::hash)),
            tick: Text(server.world().tick()),
            spaces: self.spaces,
            bounds: self.bounds.unless_empty(),
            cells: self.cells,
            in_view: self.dots.offered(),
            dots: self.dots.into_kept(),
            viewers_in_view: viewers.offered().iter().sum(),
            viewers: viewers.into_kept(),
            focus: self.focus.and_then(|focus| focus.finish(server, context, space, self.view)),
            actor: self.request.actor.and_then(|id| focus::describe(server, context, ActorId(id), connection)),
        }
    }

    fn viewers(&mut self, server: &Server) -> Thinner<ViewerDot> {
        let (mut dots, flatten) = (Thinner::new(MAX_VIEWERS), flatten(server));
        for connection in server.connections() {
            for viewer in server.viewers(connection).unwrap_or_default() {
                let Some(point @ [x, y]) = viewer.position().map(flatten) else { continue };
                if viewer.space().0 != self.request.space {
                    self.note_space(viewer.space());
                    continue;
                }
                self.bounds.take_in(point);
                if self.view.contains(point) {
                    let dot = || Some(ViewerDot(Text(connection), x, y, viewer.direction().map(flatten)));
                    dots.offer(0, connection.index(), dot);
                }
            }
        }
        dots
    }

    fn note_space(&mut self, space: SpaceId) {
        if self.spaces.len() < MAX_SPACES {
            self.spaces.insert(space.0);
        }
    }
}
