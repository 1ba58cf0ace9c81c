//! The picked connection and the picked actor.

use std::any::Any;

use repgraph::{Actor, ActorId, ConnectionId, Dormancy, Presence, Server, SpaceId, Vec3, Wait, World};
use serde::Serialize;

use super::thinning::Thinner;
use super::{Area, Dot, Point, Text, connections, flatten};

/// The most of a connection's actors that are looked at, and the most untouched map actors besides.
const MAX_HOLDINGS: usize = 16_384;
const MAX_MAP_ACTORS: usize = 4_096;
const MAX_DOTS: usize = 4_000;

/// How the page colours an actor. It knows them by number.
#[derive(Clone, Copy)]
enum State {
    Awake,
    Pending,
    Dormant,
    WaitingOnBudget,
    ComingOrGoing,
}

impl State {
    const COUNT: usize = 5;

    fn of(presence: Presence, wait: Option<Wait>) -> Self {
        match presence {
            _ if wait == Some(Wait::Budget) => Self::WaitingOnBudget,
            Presence::Awake => Self::Awake,
            Presence::Pending => Self::Pending,
            Presence::Dormant | Presence::Kept | Presence::OnMap => Self::Dormant,
            _ => Self::ComingOrGoing,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Focus {
    id: Text<ConnectionId>,
    /// Of its schema.
    version: String,
    is_earlier: bool,
    /// If it is behind one, what it holds is not known here.
    gateway: Option<String>,
    eyes: Vec<Eye>,
    /// By state, in view or not.
    counts: [usize; State::COUNT],
    /// Whether it has more actors than were looked at.
    is_partial: bool,
    /// Those in view, each with its state.
    dots: Vec<(Dot, usize)>,
}

#[derive(Serialize)]
struct Eye {
    at: Point,
    facing: Option<Point>,
    space: u32,
}

pub(super) struct FocusBuilder {
    pub(super) connection: ConnectionId,
    eyes: Vec<(SpaceId, Vec3)>,
    /// Untouched map actors in range. The connection keeps no record of them, so the pass over the world finds them.
    cull_scale: f32,
    on_map: Vec<Actor>,
}

impl FocusBuilder {
    pub(super) fn find(server: &Server, name: &str) -> Option<Self> {
        let connection = connections::find(server, name)?;
        let eyes = server.viewers(connection).ok()?.iter().filter_map(|it| Some((it.space(), it.position()?)));
        Some(Self {
            connection,
            eyes: eyes.collect(),
            cull_scale: server.cull_scale(connection).ok()?,
            on_map: Vec::new(),
        })
    }

    #[inline]
    pub(super) fn consider(&mut self, world: &World, actor: Actor, position: Vec3, space: SpaceId) {
        if world.dormancy(actor) == Some(Dormancy::Initial) && self.on_map.len() < MAX_MAP_ACTORS {
            let reach = (world.cull_distance(actor).unwrap_or(0.0) * self.cull_scale).powi(2);
            if self.eyes.iter().any(|&(its_space, eye)| its_space == space && eye.distance_squared(position) <= reach) {
                self.on_map.push(actor);
            }
        }
    }

    pub(super) fn finish(
        self,
        server: &Server,
        context: &(impl Any + Sync),
        space: SpaceId,
        view: Area,
    ) -> Option<Focus> {
        let (world, flatten, connection) = (server.world(), flatten(server), self.connection);
        let mut holdings = server.holdings(connection).into_iter().flatten();
        let held = holdings.by_ref().take(MAX_HOLDINGS).map(|held| (held.actor, State::of(held.presence, held.wait)));
        let on_map = self.on_map.iter().filter_map(|&actor| {
            let why = server.explain_with(connection, actor, context).ok()?;
            (why.is_relevant && why.presence == Presence::OnMap).then_some((actor, State::Dormant))
        });

        let (mut counts, mut dots) = ([0; State::COUNT], Thinner::new(MAX_DOTS));
        for (actor, state) in held.chain(on_map) {
            counts[state as usize] += 1;
            let is_shown = |point: &Point| view.contains(*point) && world.space(actor) == Some(space);
            if let Some([x, y]) = world.position(actor).map(flatten).filter(is_shown) {
                dots.offer(state as usize, actor.index(), || {
                    Some((Dot(Text(world.id(actor).ok()?), world.class(actor)?.id().index(), x, y), state as usize))
                });
            }
        }
        let eyes = server.viewers(connection).ok()?.iter().filter_map(|viewer| {
            let facing = viewer.direction().map(flatten);
            Some(Eye { at: flatten(viewer.position()?), facing, space: viewer.space().0 })
        });
        let is_partial = holdings.next().is_some() || self.on_map.len() == MAX_MAP_ACTORS;
        let schema = server.schema_of(connection).ok()?;
        Some(Focus {
            id: Text(connection),
            version: schema.version().into(),
            is_earlier: schema.hash() != world.schema().hash() || schema.version() != world.schema().version(),
            gateway: server.gateway_of(connection).map(Into::into),
            eyes: eyes.collect(),
            counts,
            is_partial,
            dots: dots.into_kept(),
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ActorFacts {
    class: usize,
    position: Option<[f32; 3]>,
    at: Option<Point>,
    space: u32,
    cull_distance: f32,
    dormancy: String,
    level: Option<u32>,
    is_hidden: bool,
    owner: Option<Text<ConnectionId>>,
    /// For the picked connection.
    explanation: Option<String>,
}

pub(super) fn describe(
    server: &Server,
    context: &(impl Any + Sync),
    id: ActorId,
    connection: Option<ConnectionId>,
) -> Option<ActorFacts> {
    let world = server.world();
    let actor = world.find(id)?;
    let explanation = connection.map(|connection| match server.explain_with(connection, actor, context) {
        Ok(explanation) => explanation.to_string(),
        Err(error) => format!("Not known: {error}."),
    });
    Some(ActorFacts {
        class: world.class(actor)?.id().index(),
        position: world.position(actor).map(Into::into),
        at: world.position(actor).map(flatten(server)),
        space: world.space(actor)?.0,
        cull_distance: world.cull_distance(actor)?,
        dormancy: format!("{:?}", world.dormancy(actor)?),
        level: world.level(actor).map(|level| level.0),
        is_hidden: world.is_hidden(actor),
        owner: world.owning_connection(actor).map(Text),
        explanation,
    })
}
