//! A property that does not change costs nothing.

use std::time::Duration;

use repgraph::{Actor, ActorRef, ClientEvent, Quat, Replicate, Schema, Server, Vec3};
use repgraph_sim::{LinkConfig, Rig};

use crate::frame;

const ACTORS: usize = 500;

#[derive(Replicate, Default)]
struct Pawn {
    #[net(position, precision = 0.01)]
    position: Vec3,
    #[net(angle, bits = 8)]
    yaw: f32,
    health: u8,
}

#[derive(Replicate, Default)]
struct Hero {
    #[net(position, precision = 0.01)]
    position: Vec3,
    #[net(precision = 0.01)]
    velocity: Vec3,
    rotation: Quat,
    name: String,
    bag: Vec<u32>,
    target: ActorRef,
    health: u8,
}

/// Five hundred actors before one client, 100 ms away.
struct Crowd {
    rig: Rig,
    actors: Vec<Actor>,
    turn: u8,
    /// What the client has allocated and not freed since it joined.
    bytes: i64,
}

type Step = fn(&mut Server, Actor, u8);

impl Crowd {
    fn of<C: Replicate>(make: impl Fn(ActorRef) -> C) -> Self {
        let schema = Schema::builder().class::<Pawn>().class::<Hero>().build().unwrap();
        let mut rig = Rig::with_config(schema, |config| config.budget = None);
        rig.link = LinkConfig::perfect().with_delay(Duration::from_millis(100));
        rig.join();
        let target = rig.server.spawn(Pawn::default()).unwrap();
        let target = rig.id(target).into();
        let actors = (0..ACTORS).map(|_| rig.server.spawn(make(target)).unwrap()).collect();
        Self { rig, actors, turn: 0, bytes: 0 }
    }

    /// Returns the client's allocations and its change notices.
    fn play(&mut self, ticks: usize, step: Step) -> (u64, usize) {
        let (mut allocations, mut changes) = (0, 0);
        for _ in 0..ticks {
            self.turn = self.turn.wrapping_add(1);
            self.actors.iter().for_each(|&actor| step(&mut self.rig.server, actor, self.turn));
            let cost =
                frame(&mut self.rig, |_, event| changes += usize::from(matches!(event, ClientEvent::Changed(..))));
            allocations += cost.count_total;
            self.bytes += cost.bytes_current;
        }
        (allocations, changes)
    }

    fn bytes_for_each_actor(&self) -> i64 {
        self.bytes / ACTORS as i64
    }
}

fn hero(target: ActorRef) -> Hero {
    Hero { name: "Aldous the Unready".into(), bag: vec![1, 2, 3, 4], target, ..Hero::default() }
}

fn walk(server: &mut Server, pawn: Actor, turn: u8) {
    server.set_position(pawn, Vec3::splat(f32::from(turn) / 10.0)).unwrap();
    server.set(pawn, Pawn::YAW, f32::from(turn) / 10.0).unwrap();
}

fn bleed(server: &mut Server, hero: Actor, turn: u8) {
    server.set(hero, Hero::HEALTH, turn).unwrap();
}

fn tumble(server: &mut Server, hero: Actor, turn: u8) {
    let along = f32::from(turn) / 10.0;
    server.set_position(hero, Vec3::splat(along)).unwrap();
    server.set(hero, Hero::VELOCITY, Vec3::splat(along)).unwrap();
    server.set(hero, Hero::ROTATION, Quat::from_rotation_z(along)).unwrap();
    bleed(server, hero, turn);
}

#[test]
fn a_steady_update_allocates_nothing() {
    let crowds: [(_, Step); 3] =
        [(Crowd::of(|_| Pawn::default()), walk), (Crowd::of(hero), bleed), (Crowd::of(hero), tumble)];
    for (mut crowd, step) in crowds {
        // Long enough to fill the clock's record of arrivals.
        crowd.play(300, step);
        assert_eq!(crowd.play(300, step), (0, 300 * ACTORS));
    }
}

#[test]
fn a_rich_actor_with_one_changing_byte_takes_about_the_memory_of_a_walking_pawn() {
    let (mut pawns, mut heroes) = (Crowd::of(|_| Pawn::default()), Crowd::of(hero));
    pawns.play(60, walk);
    heroes.play(60, bleed);
    let (pawn, hero) = (pawns.bytes_for_each_actor(), heroes.bytes_for_each_actor());
    println!("{pawn} bytes for a pawn, and {hero} for a hero");
    assert!(hero < pawn + pawn / 5 && pawn < 1600);
}

#[test]
fn the_history_of_properties_that_stopped_changing_is_freed() {
    let (mut calm, mut calmed) = (Crowd::of(hero), Crowd::of(hero));
    calm.play(60, bleed);
    calmed.play(60, tumble);
    assert!(calmed.bytes_for_each_actor() > calm.bytes_for_each_actor() + 1000);
    calmed.play(520, bleed);
    assert!(calmed.bytes_for_each_actor() < calm.bytes_for_each_actor() + 50);
}
