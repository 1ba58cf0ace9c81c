//! The nodes that hold all their actors on every client, and update a few a tick.

use std::any::Any;

use crate::graph::{ActorList, Node, NodeInfo, Offers, Rule, View};
use crate::ids::Actor;
use crate::world::World;

/// Actors that wait their turn in a ring, so that one which comes or goes takes nobody else's.
#[derive(Debug, Default)]
struct Rotation {
    actors: ActorList,
    /// May still name actors that were removed.
    ring: std::collections::VecDeque<Actor>,
    in_ring: rustc_hash::FxHashSet<Actor>,
    due: Vec<Actor>,
}

impl Rotation {
    fn insert(&mut self, actor: Actor) {
        self.actors.insert(actor);
        if self.in_ring.insert(actor) {
            self.ring.push_back(actor);
        }
    }

    fn turn(&mut self, count: usize) {
        if self.ring.len() > self.actors.len() {
            self.ring.retain(|&actor| {
                let stays = self.actors.contains(actor);
                if !stays {
                    self.in_ring.remove(&actor);
                }
                stays
            });
        }
        let count = count.min(self.ring.len());
        self.due.clear();
        self.due.extend(self.ring.range(..count));
        self.ring.rotate_left(count);
    }

    fn offer(&self, offers: &mut Offers<'_>) {
        offers.paced(|offers| offers.offer_list(&self.actors, Rule::Listed));
        self.due.iter().for_each(|&actor| offers.due(actor));
    }
}

/// Offers its actors to every connection, split evenly over buckets of which one is updated each tick.
#[derive(Debug)]
pub struct FrequencyBuckets {
    rotation: Rotation,
    buckets: usize,
}

impl FrequencyBuckets {
    /// Each actor is updated every `buckets` ticks. Zero counts as one.
    pub fn new(buckets: usize) -> Self {
        Self { rotation: Rotation::default(), buckets: buckets.max(1) }
    }

    fn count(&self, world: &World) -> usize {
        let (len, buckets) = (self.rotation.actors.len(), self.buckets);
        len / buckets + usize::from(((world.tick().0 % buckets as u64) as usize) < len % buckets)
    }
}

/// Offers its actors to every connection, and updates a fixed number each tick in rotation. For scoreboards.
#[derive(Debug)]
pub struct RateLimiter {
    rotation: Rotation,
    per_tick: usize,
}

impl RateLimiter {
    /// Updates `per_tick` actors each tick. Zero counts as one.
    pub fn new(per_tick: usize) -> Self {
        Self { rotation: Rotation::default(), per_tick: per_tick.max(1) }
    }

    fn count(&self, _: &World) -> usize {
        self.per_tick
    }
}

macro_rules! rotating_node {
    ($($node:ident),*) => {$(
        impl Node for $node {
            type State = ();

            fn name(&self) -> &'static str {
                stringify!($node)
            }

            fn add(&mut self, actor: Actor, _: &World) {
                self.rotation.insert(actor);
            }

            fn remove(&mut self, actor: Actor, _: &World) {
                self.rotation.actors.remove(actor);
            }

            fn change(&mut self, _: Actor, _: &World) {}

            fn prepare(&mut self, world: &World, _: &dyn Any) {
                self.rotation.turn(self.count(world));
            }

            fn gather(&self, _: &View<'_>, _: &mut (), offers: &mut Offers<'_>) {
                self.rotation.offer(offers);
            }

            fn info(&self) -> NodeInfo {
                NodeInfo::new(self.name(), self.rotation.actors.len())
            }
        }
    )*};
}

rotating_node!(FrequencyBuckets, RateLimiter);
