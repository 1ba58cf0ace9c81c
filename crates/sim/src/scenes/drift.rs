//! The "drift" world: actors scattered over a square, of which some walk in curves.

mod game;
mod interest;

use std::f32::consts::TAU;

pub use game::Drift;
// What is hidden here is for the project's own benchmarks. No promise covers it.
#[doc(hidden)]
pub use game::{Prop, Walker};
#[doc(hidden)]
pub use interest::Interest;

use crate::portable::heading;

/// Cull distance in metres, the same for every actor.
pub const RADIUS: f32 = 150.0;
/// Steps of the world in a second.
pub const TICK_HZ: u32 = 30;
/// Six metres a second.
const STEP: f32 = 0.2;
/// The largest turn in one tick, in radians.
const TURN: f32 = 0.1;

/// Actors `0..movers` walk. Connection `i` looks from actor `i`.
#[derive(Clone, Copy, Debug)]
pub struct Scene {
    /// How many clients watch. At most `actors`.
    pub connections: usize,
    /// How many actors there are, movers included.
    pub actors: usize,
    /// How many actors walk. At most `actors`.
    pub movers: usize,
    /// The side of the square, in metres.
    pub side: f32,
}

impl Scene {
    /// One of `small`, `medium`, `large`, `huge`, `crowd` and `battle`.
    pub fn named(name: &str) -> Option<Self> {
        let (connections, actors, movers, side) = match name {
            "small" => (100, 50_000, 2_000, 4_000.0),
            "medium" => (1_000, 20_000, 5_000, 3_600.0),
            "large" => (5_000, 100_000, 25_000, 8_000.0),
            "huge" => (10_000, 1_000_000, 100_000, 20_000.0),
            "crowd" => (500, 500, 500, 100.0),
            "battle" => (2_000, 2_000, 2_000, 100.0),
            _ => return None,
        };
        Some(Self { connections, actors, movers, side })
    }
}

/// The replicated state. It may be sent quantized: position to 1 cm, yaw to 1/256 of a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub struct Actor {
    /// In metres, on the plane `z = 0`.
    pub position: [f32; 3],
    /// In `0..=TAU`.
    pub yaw: f32,
    /// Starts at 100, and wraps below 0.
    pub health: u8,
}

/// A scene in motion. Its seed decides every step.
#[doc(hidden)]
#[allow(missing_debug_implementations, reason = "not for users")]
pub struct World {
    /// The sizes that it was made with.
    pub scene: Scene,
    /// Every actor, movers first.
    pub actors: Vec<Actor>,
    /// The actors whose health the last step changed.
    pub hurt: Vec<u32>,
    random: SplitMix64,
}

impl World {
    /// Scatters the actors evenly over the square.
    pub fn new(scene: Scene, seed: u64) -> Self {
        let mut random = SplitMix64(seed);
        let actors = (0..scene.actors)
            .map(|_| Actor {
                position: [random.unit() * scene.side, random.unit() * scene.side, 0.0],
                yaw: random.unit() * TAU,
                health: 100,
            })
            .collect();
        Self { scene, actors, hurt: Vec::new(), random }
    }

    /// Every mover turns a little and takes a step, and one actor in a thousand is hurt.
    pub fn step(&mut self) {
        let Scene { actors, movers, side, .. } = self.scene;
        for actor in &mut self.actors[..movers] {
            actor.yaw = (actor.yaw + (self.random.unit() * 2.0 - 1.0) * TURN).rem_euclid(TAU);
            let [cos, sin] = heading(actor.yaw);
            let (x, y) = (actor.position[0] + cos * STEP, actor.position[1] + sin * STEP);
            if (0.0..side).contains(&x) && (0.0..side).contains(&y) {
                actor.position = [x, y, 0.0];
            } else {
                actor.yaw = (actor.yaw + TAU / 2.0).rem_euclid(TAU);
            }
        }
        self.hurt.clear();
        for _ in 0..actors / 1000 {
            let index = (self.random.next() % actors as u64) as usize;
            self.actors[index].health = self.actors[index].health.wrapping_sub(1);
            self.hurt.push(index as u32);
        }
    }

    /// The definition of relevance: distance from the connection's own actor.
    pub fn is_relevant(&self, connection: usize, actor: usize) -> bool {
        let [eye_x, eye_y, eye_z] = self.actors[connection].position;
        let [x, y, z] = self.actors[actor].position;
        let (dx, dy, dz) = (x - eye_x, y - eye_y, z - eye_z);
        dx * dx + dy * dy + dz * dz <= RADIUS * RADIUS
    }
}

/// Spelled out, so that no update of a dependency can change the worlds that results are compared on.
struct SplitMix64(u64);

impl SplitMix64 {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    /// Uniform in `0..1`.
    fn unit(&mut self) -> f32 {
        (self.next() >> 40) as f32 / (1 << 24) as f32
    }
}
