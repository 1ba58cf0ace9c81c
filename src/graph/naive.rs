//! The driver that tests every pair.

use super::{Driver, Node, Offers, Rule, View};
use crate::ids::{Actor, SpaceId};
use crate::world::World;
use crate::world::viewer::Viewer;

/// Tests every actor against every connection, as Unreal does with no graph.
///
/// This driver gives the same actors as the default [`Graph`](super::Graph), and is the baseline of the benchmarks.
#[derive(Debug, Default)]
pub struct NaiveDriver {
    actors: super::ActorList,
    /// A copy of what the plain test reads, made once a tick.
    plain: Vec<Plain>,
    /// The actors for which a rule other than distance may decide.
    special: Vec<Actor>,
}

#[derive(Debug)]
struct Plain {
    actor: Actor,
    space: SpaceId,
    position: glam::Vec3,
    cull_distance: f32,
}

impl NaiveDriver {
    /// A driver with no actors.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Node for NaiveDriver {
    type State = ();

    fn name(&self) -> &'static str {
        "NaiveDriver"
    }

    fn add(&mut self, actor: Actor, _: &World) {
        self.actors.insert(actor);
    }

    fn remove(&mut self, actor: Actor, _: &World) {
        self.actors.remove(actor);
    }

    fn prepare(&mut self, world: &World, _: &dyn std::any::Any) {
        self.plain.clear();
        self.special.clear();
        for &actor in self.actors.as_slice() {
            match (world.position(actor), world.space(actor), world.cull_distance(actor)) {
                (Some(position), Some(space), Some(cull_distance)) if world.goes_by_distance_alone(actor) => {
                    self.plain.push(Plain { actor, space, position, cull_distance });
                }
                _ => self.special.push(actor),
            }
        }
    }

    fn gather(&self, view: &View<'_>, _: &mut (), offers: &mut Offers<'_>) {
        let mut decide = |actor: Actor| {
            let rule = match view.rule(actor) {
                // The server ends the grace time, and needs the offer until then.
                Rule::Filtered | Rule::Concealed if view.world.has_grace(actor.row) => view.unbarred_rule(actor.row),
                rule => rule,
            };
            if rule.offers() {
                offers.offer(actor, rule);
            }
        };
        for viewer in view.viewers() {
            let Some(eye) = viewer.position() else { continue };
            for plain in &self.plain {
                let reach = plain.cull_distance * view.cull_scale();
                if plain.position.distance_squared(eye) <= reach * reach && plain.space == viewer.space() {
                    decide(plain.actor);
                }
            }
        }
        let named = view.viewers().iter().flat_map(Viewer::actors);
        self.special.iter().chain(view.listed()).copied().chain(named).for_each(decide);
    }

    fn info(&self) -> super::NodeInfo {
        super::NodeInfo::new(self.name(), self.actors.len())
    }
}

impl Driver for NaiveDriver {}
