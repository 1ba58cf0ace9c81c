//! A schema with a property or a call of every type.

use std::collections::BTreeMap;

use repgraph::{ActorRef, Call, Quat, Replicate, Result, Schema, Value, Vec3};

pub fn schema() -> Result<Schema> {
    let classes = Schema::builder().class::<Mover>().class::<Hero>();
    classes.input::<Stick>().call::<Echo>().call::<Equip>().call::<Cheer>().call::<Leave>().build()
}

#[derive(Replicate)]
#[net(always_relevant)]
pub struct Mover {
    #[net(position, precision = 0.01)]
    pub position: Vec3,
    #[net(angle, bits = 8)]
    pub yaw: f32,
}

/// Each player has one, which its stick moves.
#[derive(Replicate)]
pub struct Hero {
    #[net(position, precision = 0.01)]
    pub position: Vec3,
    pub name: String,
    pub charge: u8,
    #[net(component)]
    pub shield: Option<Shield>,
}

#[derive(Replicate)]
pub struct Shield {
    pub charge: u16,
    pub since: u64,
}

#[derive(Call, Clone, Copy)]
#[net(message, unreliable)]
pub struct Stick {
    #[net(precision = 0.25, range = -1.0..=1.0)]
    pub x: f32,
}

/// The server sends it back, with what Rust makes of it in `seen`.
#[derive(Call, Debug)]
#[net(message)]
pub struct Echo {
    pub seen: String,
    pub flag: bool,
    pub small: i8,
    pub wide: u64,
    pub exact: f64,
    pub rotation: Quat,
    pub target: ActorRef,
    pub bytes: Vec<u8>,
    pub maybe: Option<Option<i16>>,
    pub pair: (u8, String),
    pub words: Vec<String>,
    pub scores: BTreeMap<String, i64>,
    pub mood: Mood,
    pub orders: [Order; 3],
}

#[derive(Value, Debug)]
pub enum Mood {
    Calm,
    Cross,
}

#[derive(Value, Debug)]
pub enum Order {
    Wait,
    Go(Vec3),
    Say { line: String, times: u64 },
}

/// Gives the hero a shield of this charge, or takes it away. Either makes it cheer.
#[derive(Call)]
#[net(server)]
pub struct Equip(pub Option<u16>);

#[derive(Call)]
#[net(multicast)]
pub struct Cheer;

/// Asks the server to despawn the hero, and to close the connection a second later.
#[derive(Call)]
#[net(server)]
pub struct Leave;
