//! Each node of the graph, routing, nodes of the user's own, and the grid against brute force.

mod built_in;
mod custom;
mod grid;
mod paced;
mod rooms;
mod traps;

use repgraph::graph::{Graph, Node, NodeId};
use repgraph::{Actor, Replicate, Schema, Vec3};
use repgraph_sim::Rig;

/// The class that tests route to the node that they are about.
#[derive(Replicate)]
#[net(linger = 0)]
struct Token {
    #[net(position)]
    position: Vec3,
    mark: u32,
}

#[derive(Replicate)]
#[net(linger = 0, routing = moving)]
struct Runner {
    #[net(position)]
    position: Vec3,
}

#[derive(Replicate)]
#[net(linger = 0, routing = static)]
struct Rock {
    #[net(position)]
    position: Vec3,
}

#[derive(Replicate)]
#[net(linger = 0, dormancy = all)]
struct Loot {
    #[net(position)]
    position: Vec3,
}

#[derive(Replicate)]
#[net(always_relevant)]
struct Score {
    kills: u32,
}

const NEAR: Vec3 = Vec3::new(10.0, 0.0, 0.0);
const FAR: Vec3 = Vec3::new(1000.0, 0.0, 0.0);
/// The first player, who looks from the origin at first.
const ME: usize = 0;

fn schema() -> Schema {
    Schema::builder()
        .class::<Token>()
        .class::<Runner>()
        .class::<Rock>()
        .class::<Loot>()
        .class::<Score>()
        .build()
        .unwrap()
}

fn one_player() -> Rig {
    let mut rig = Rig::new(schema());
    rig.join();
    rig
}

/// One player, and a graph in which the class `C` goes to this node.
fn routing<C: Replicate, N: Node>(node: N) -> (Rig, NodeId<N>) {
    let (mut rig, mut graph) = (one_player(), Graph::new(&schema()));
    let node = graph.add_node(node);
    graph.route::<C>(node).unwrap();
    rig.server.set_driver(graph);
    (rig, node)
}

fn routing_tokens(node: impl Node) -> Rig {
    routing::<Token, _>(node).0
}

fn token(rig: &mut Rig, position: Vec3) -> Actor {
    rig.server.spawn(Token { position, mark: 0 }).unwrap()
}

/// Ticks once, and says which of the actors the first player then holds.
fn sees<const N: usize>(rig: &mut Rig, actors: [Actor; N]) -> [bool; N] {
    rig.tick();
    actors.map(|actor| rig.holds(ME, actor))
}

fn move_viewer(rig: &mut Rig, position: Vec3) {
    rig.server.move_viewer(rig.connection(ME), position, Vec3::X).unwrap();
}
