//! Bursts, crowds and backlogs: what they leave in memory, and that clients stay right through them. The times are in
//! `cargo bench --bench cliffs`.

#[path = "../common/mod.rs"]
#[allow(dead_code)]
mod common;
mod entering;
mod many;
mod memory;

use repgraph::{Actor, Call, ClientEvent, Replicate, Schema, Vec3, Viewer};
use repgraph_sim::Rig;

#[derive(Replicate)]
#[net(cull_distance = 100, linger = 0, routing = moving)]
struct Pawn {
    #[net(position, precision = 0.25)]
    position: Vec3,
}

#[derive(Replicate)]
#[net(cull_distance = 100, linger = 0, dormancy = all, routing = static)]
struct Wall {
    #[net(position, precision = 0.25)]
    position: Vec3,
}

#[derive(Call)]
#[net(multicast)]
struct Shout(u32, [u8; 16]);

#[derive(Call)]
#[net(message)]
struct News(#[net(max_len = 100_000)] Vec<u8>);

fn schema() -> Schema {
    Schema::builder().class::<Pawn>().class::<Wall>().call::<Shout>().call::<News>().build().unwrap()
}

fn at(x: usize, y: usize) -> Vec3 {
    Vec3::new(x as f32, y as f32, 0.0)
}

fn tick_and_validate(rig: &mut Rig) {
    rig.tick();
    repgraph::internals::validate(&rig.server);
}

/// The client holds just those of `actors` that `is_seen` picks, each where the server has it.
#[track_caller]
fn assert_sees(rig: &Rig, peer: usize, actors: &[Actor], is_seen: impl Fn(Actor, Vec3) -> bool) {
    let mut count = 0;
    for &actor in actors {
        let (server, client, id) = (&rig.server, rig.client(peer), rig.id(actor));
        let real = server.get(actor, Pawn::POSITION).or_else(|_| server.get(actor, Wall::POSITION)).unwrap();
        let shown = client.get(id, Pawn::POSITION).or_else(|| client.get(id, Wall::POSITION));
        assert_eq!(shown, is_seen(actor, real).then_some(real), "actor {id}");
        count += usize::from(shown.is_some());
    }
    assert_eq!(rig.client(peer).len(), count);
}
