//! The drivers, nodes and filters that a seed can pick.

use std::any::Any;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use repgraph::graph::{
    ActorList, DormancyNode, FrequencyBuckets, Graph, Grid, ListNode, NaiveDriver, Node, Offers, Predicate,
    RateLimiter, SpatialFrequency, View, ZonePeriods,
};
use repgraph::{Actor, ActorId, ConnectionId, Replicate, Result, Server, World};

use super::classes::KINDS;
use super::plan::Plan;
use crate::portable::Rng;

/// The first classes may be routed to a node. No such class is always relevant, since the node would decide.
pub(super) const ROUTED_CLASSES: usize = 2;
/// The longest that any of the nodes below makes a change wait, in ticks.
pub(super) const LONGEST_TURN: u32 = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Route {
    #[default]
    Default,
    SpatialFrequency,
    Dormancy,
    Predicate,
    List,
    Buckets,
    RateLimiter,
    Rota,
}

impl Route {
    pub fn add<C: Replicate>(self, graph: &mut Graph) -> Result<()> {
        fn add<C: Replicate>(graph: &mut Graph, node: impl Node) -> Result<()> {
            let node = graph.add_node(node);
            graph.route::<C>(node)
        }
        match self {
            Self::Default => Ok(()),
            Self::SpatialFrequency => add::<C>(graph, SpatialFrequency::new(ZonePeriods::default())),
            Self::Dormancy => add::<C>(graph, DormancyNode::new(Grid::new(), Grid::new())),
            Self::Predicate => add::<C>(graph, Predicate::new(|view, actor| view.rule(actor).offers())),
            Self::List => add::<C>(graph, ListNode::new()),
            Self::Buckets => add::<C>(graph, FrequencyBuckets::new(5)),
            Self::RateLimiter => add::<C>(graph, RateLimiter::new(6)),
            Self::Rota => add::<C>(graph, Rota::default()),
        }
    }

    pub fn ignores_distance(self) -> bool {
        matches!(self, Self::List | Self::Buckets | Self::RateLimiter)
    }

    pub fn is_paced(self) -> bool {
        matches!(self, Self::SpatialFrequency | Self::Buckets | Self::RateLimiter | Self::Rota)
    }
}

/// A node as a game would write it. It offers its actors by the rules, and gives each a turn in every third tick.
#[derive(Default)]
struct Rota {
    actors: ActorList,
}

impl Node for Rota {
    /// How often this connection has asked.
    type State = usize;

    fn add(&mut self, actor: Actor, _: &World) {
        self.actors.insert(actor);
    }

    fn remove(&mut self, actor: Actor, _: &World) {
        self.actors.remove(actor);
    }

    fn gather(&self, view: &View<'_>, asked: &mut usize, offers: &mut Offers<'_>) {
        *asked += 1;
        offers.paced(|offers| {
            for &actor in self.actors.as_slice() {
                let rule = view.rule(actor);
                if rule.offers() {
                    offers.offer(actor, rule);
                    if (*asked + actor.index()).is_multiple_of(3) {
                        offers.due(actor);
                    }
                }
            }
        });
    }
}

/// Holds up the first player of a tick until another thread serves a second. A tick is so short that one thread would
/// otherwise finish it before the other woke. The wait is in real time, and changes nothing that is sent.
#[derive(Clone)]
pub(super) struct Meeting {
    patience: Duration,
    attendance: Arc<(Mutex<Attendance>, Condvar)>,
}

#[derive(Default)]
struct Attendance {
    arrivals: usize,
    has_met: bool,
}

impl Meeting {
    pub fn new(patience: Duration) -> Self {
        Self { patience, attendance: Arc::default() }
    }

    /// Whether two players were being served at once in the last tick.
    #[cfg(test)]
    pub fn has_met(&self) -> bool {
        self.attendance.0.lock().unwrap().has_met
    }
}

impl Node for Meeting {
    type State = ();

    fn add(&mut self, _: Actor, _: &World) {}

    fn remove(&mut self, _: Actor, _: &World) {}

    fn prepare(&mut self, _: &World, _: &dyn Any) {
        *self.attendance.0.lock().unwrap() = Attendance::default();
    }

    fn gather(&self, _: &View<'_>, _: &mut (), _: &mut Offers<'_>) {
        let (mut attendance, arrival) = (self.attendance.0.lock().unwrap(), &self.attendance.1);
        attendance.arrivals += 1;
        arrival.notify_one();
        if attendance.arrivals == 1 {
            attendance = arrival.wait_timeout_while(attendance, self.patience, |it| it.arrivals == 1).unwrap().0;
            attendance.has_met = attendance.arrivals > 1;
        }
    }
}

/// The game's own code that decides who sees what, which its gateways must run too.
#[derive(Clone)]
pub(super) struct OwnRules {
    fogged_class: Option<usize>,
    is_threaded: bool,
    rng: Rng,
}

impl OwnRules {
    pub fn new(plan: &Plan, rng: &Rng) -> Self {
        Self { fogged_class: plan.fogged_class, is_threaded: plan.is_threaded, rng: rng.clone() }
    }

    pub fn has_fog(&self) -> bool {
        self.fogged_class.is_some()
    }

    /// Returns where the first classes are routed, and the random stream as that has left it.
    pub fn set_up(mut self, server: &mut Server) -> Result<([Route; ROUTED_CLASSES], Rng)> {
        self.fogged_class.map_or(Ok(()), |class| (KINDS[class].set_fog)(server))?;
        Ok((set_any_driver(server, self.is_threaded, &mut self.rng)?, self.rng))
    }
}

/// Gives the server a driver, and returns where the first classes are routed.
pub(super) fn set_any_driver(server: &mut Server, is_threaded: bool, rng: &mut Rng) -> Result<[Route; ROUTED_CLASSES]> {
    use Route::*;
    let (mut routes, choice) = ([Default; ROUTED_CLASSES], rng.u8(..10));
    if choice == 0 {
        server.set_driver(NaiveDriver::new());
        return Ok(routes);
    }
    let mut graph = Graph::new(server.world().schema());
    for (kind, route) in KINDS.iter().zip(&mut routes).filter(|_| choice > 4) {
        *route = [Default, SpatialFrequency, Dormancy, Predicate, List, Buckets, RateLimiter, Rota][rng.usize(..8)];
        (kind.route)(&mut graph, *route)?;
    }
    if is_threaded {
        graph.add_node(Meeting::new(Duration::from_millis(2)));
    }
    server.set_driver(graph);
    Ok(routes)
}

/// What the game lends to its filter. It hides about a quarter of a class from each connection.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fog {
    pub salt: u64,
    /// It is the same for all, since a connection has another id on its gateway.
    pub is_shared: bool,
}

impl Fog {
    pub fn hides(self, connection: ConnectionId, id: ActorId) -> bool {
        let viewer = if self.is_shared { 0 } else { connection.index() as u64 };
        (id.0 ^ self.salt ^ viewer << 20).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 62 == 0
    }
}
