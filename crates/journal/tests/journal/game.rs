//! The game, and a short match of it.

use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use repgraph::{Actor, ActorId, Call, Client, ClientConfig, ClientEvent, Map, Replicate, Schema, SchemaBuilder, Vec3};
use repgraph_journal::{ClipPart, Playback, Recorder, Replay};
use repgraph_sim::Rig;

pub const TICK: Duration = Duration::from_millis(50);
pub const MEMORY: usize = 64 << 20;

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
pub struct Hero {
    #[net(position, precision = 0.01)]
    pub position: Vec3,
    pub health: u8,
    #[net(condition = owner_only)]
    pub ammo: u16,
    pub bag: Vec<String>,
}

#[derive(Replicate, Default)]
#[net(dormancy = initial)]
pub struct Tree {
    #[net(position, precision = 0.5)]
    pub position: Vec3,
    pub wood: u8,
    pub rings: u8,
}

#[derive(Replicate, Default)]
#[net(transient)]
pub struct Balloon {
    #[net(position, precision = 0.01)]
    pub position: Vec3,
}

#[derive(Call, Debug, PartialEq)]
#[net(multicast)]
pub struct Bang(pub u32);

#[derive(Call, Debug, PartialEq)]
#[net(message)]
pub struct Chat(pub String);

pub fn calls() -> SchemaBuilder {
    Schema::builder().call::<Bang>().call::<Chat>().call::<ClipPart>()
}

pub fn schema() -> Schema {
    calls().version("1").class::<Hero>().class::<Tree>().class::<Balloon>().build().unwrap()
}

pub fn map_of(trees: impl IntoIterator<Item = u64>, rings: u8) -> Map {
    let mut map = Map::builder(&schema());
    for id in trees {
        map.add(ActorId(id), Tree { position: Vec3::Y * id as f32, wood: 10, rings }).unwrap();
    }
    map.build().unwrap()
}

pub fn rig() -> Rig {
    let mut rig = Rig::with_config(schema(), |config| config.map = Some(map_of(1..=3, 1)));
    rig.tick_length = TICK;
    rig
}

pub fn hero_at(x: f32) -> Hero {
    Hero { position: Vec3::X * x, health: 100, ammo: 30, bag: Vec::new() }
}

pub fn join_as_hero(rig: &mut Rig, x: f32) -> (usize, Actor) {
    let (player, pawn) = (rig.join_as(Default::default()), rig.server.spawn(hero_at(x)).unwrap());
    rig.server.possess(rig.connection(player), pawn).unwrap();
    (player, pawn)
}

/// A file in memory.
#[derive(Clone, Default)]
pub struct Tape(Arc<Mutex<Vec<u8>>>);

impl Write for Tape {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn record(rig: &mut Rig, play: impl FnOnce(&mut Rig)) -> Vec<u8> {
    let tape = Tape::default();
    let recorder = Recorder::start(&mut rig.server, tape.clone()).unwrap();
    play(rig);
    let (recorded, bytes) = (recorder.finish().unwrap(), tape.0.lock().unwrap().clone());
    assert_eq!(recorded.bytes, bytes.len() as u64);
    bytes
}

/// The runner of [`short_match`], and the player who stands far away.
pub const RUNNER: ActorId = ActorId(4);
pub const HERMIT: ActorId = ActorId(5);

/// In its step `n`, the runner is at `n / 10`. Every tenth has a bang, and the 30th fells a tree.
pub fn short_match(steps: u32) -> Vec<u8> {
    let mut rig = rig();
    let [(_, runner), _] = [0.0, 1000.0].map(|x| join_as_hero(&mut rig, x));
    record(&mut rig, |rig| {
        for step in 0..=steps {
            rig.server.set_position(runner, Vec3::X * step as f32 / 10.0).unwrap();
            if step % 10 == 5 {
                rig.server.call(runner, Bang(step)).unwrap();
                rig.server.push_element(runner, Hero::BAG, format!("shell {step}")).unwrap();
            }
            if step == 30 {
                rig.server.despawn(rig.server.world().find(ActorId(2)).unwrap()).unwrap();
                rig.server.broadcast(Chat("timber".into())).unwrap();
            }
            rig.tick();
        }
    })
}

pub fn open(bytes: &[u8]) -> repgraph_journal::Result<Replay> {
    Replay::new(Cursor::new(bytes.to_vec()), MEMORY)
}

pub fn play(bytes: &[u8]) -> Playback {
    Playback::new(open(bytes).unwrap(), Client::new(schema(), ClientConfig::default()).unwrap()).unwrap()
}

pub fn calls_of<C: Call>(client: &mut Client) -> Vec<C> {
    let payloads = std::iter::from_fn(|| client.poll_event()).filter_map(|event| match event {
        ClientEvent::Call(_, payload) | ClientEvent::Message { payload, .. } => Some(payload),
        _ => None,
    });
    payloads.filter_map(|payload| payload.get()).collect()
}
