//! When changes go out: update frequency, shares of a tight budget, paced joins, and determinism.

mod determinism;
mod frequency;
mod joins;
mod saturation;
mod weights;

use repgraph::{Actor, Replicate, Schema, Vec3, Viewer};
use repgraph_sim::Rig;

#[derive(Replicate)]
#[net(cull_distance = 1000)]
struct Drone {
    #[net(position, precision = 0.01)]
    position: Vec3,
    /// It changes at random, so that no update of it is small.
    noise: u64,
}

#[derive(Replicate)]
#[net(priority = 3)]
struct Boss {
    noise: u64,
}

#[derive(Replicate)]
#[net(frequency = 10)]
struct Clock {
    time: u32,
}

const ME: usize = 0;

fn schema() -> Schema {
    Schema::builder().class::<Drone>().class::<Boss>().class::<Clock>().build().unwrap()
}

/// One player at the origin, who looks along X.
fn one_player(budget: u32) -> Rig {
    one_player_on(budget, repgraph_sim::LinkConfig::perfect())
}

/// The link is there from the start: a delay that came later would look like a queue, and lower the budget for a moment.
fn one_player_on(budget: u32, link: repgraph_sim::LinkConfig) -> Rig {
    let mut rig = Rig::with_config(schema(), |config| config.budget = Some(budget));
    rig.link = link;
    rig.join_as(Viewer::at(Vec3::ZERO).facing(Vec3::X));
    rig
}

fn drone(rig: &mut Rig, position: impl Into<Vec3>) -> Actor {
    rig.server.spawn(Drone { position: position.into(), noise: 0 }).unwrap()
}

/// Changes every drone and boss.
fn stir(rig: &mut Rig, random: &mut fastrand::Rng) {
    let world = rig.server.world();
    let (drones, bosses) = (Vec::from_iter(world.actors_of::<Drone>()), Vec::from_iter(world.actors_of::<Boss>()));
    rig.server.set_many(Drone::NOISE, drones.into_iter().map(|drone| (drone, random.u64(..)))).unwrap();
    rig.server.set_many(Boss::NOISE, bosses.into_iter().map(|boss| (boss, random.u64(..)))).unwrap();
}

/// Whether a peer got an update of the actor in the last tick.
fn is_fresh(rig: &Rig, peer: usize, actor: Actor) -> bool {
    rig.client(peer).actor(rig.id(actor)).is_some_and(|shown| shown.tick().0 + 1 == rig.server.world().tick().0)
}
