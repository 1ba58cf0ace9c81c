//! Any bytes as a recorded match. One that is accepted must play on a server without an error.
#![no_main]

use std::io::Read;
use std::sync::Arc;

use repgraph::{Server, ServerConfig};
use repgraph_sim::scenes::Game;
use repgraph_sim::scenes::drift::Scene;
use repgraph_sim::scenes::play::{Character, Play};
use repgraph_sim::scenes::recorded::{Recording, Replay};

/// Headers to put first, since a fuzzer is slow to find one.
const HEADERS: [&str; 4] = ["", "tick,actor,x,y,z\n", "tick,actor,x,y,z,yaw,pitch\n", "tick;actor;x;y;z\n0;a;0;0;0\n"];
const SCENE: Scene = Scene { connections: 1, actors: 4, movers: 4, side: 200_000.0 };

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, rows)) = bytes.split_first() else { return };
    let header = HEADERS[usize::from(choice) % HEADERS.len()];
    let Ok(recording) = Recording::read(header.as_bytes().chain(rows)) else { return };

    let replay = Replay::new(Arc::new(recording), 1000.0, SCENE, choice.into());
    let mut game = Play::<Character>::new(SCENE, 1, replay).unwrap();
    let mut server = Server::new(game.schema(), ServerConfig::default()).unwrap();
    game.populate(&mut server).unwrap();
    for _ in 0..16 {
        game.step();
        game.write(&mut server).unwrap();
    }
});
