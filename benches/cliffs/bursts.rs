//! Many changes at once.

use repgraph::{Actor, Dormancy, Result, Schema, Server};
use repgraph_sim::scenes::drift::{Scene, TICK_HZ, World};

use crate::Ratio;
use crate::stage::{Stage, median};
use crate::worlds::{Sleeper, Walk, spawn_walker};

const RANGE_CHANGES: usize = 8_000;
const CITY: Scene = Scene { connections: 2_000, actors: 100_000, movers: 25_000, side: 8_000.0 };

pub(crate) fn sleepers() -> Result<Vec<Ratio>> {
    type Change = fn(&mut Server, &[Actor]) -> Result<()>;
    let time = |count: usize, change: Change| -> Result<f64> {
        let mut stage = Stage::new(Schema::builder().class::<Sleeper>().build()?, 1, |_| ())?;
        let spawn = |_| stage.act(|server| server.spawn(Sleeper { position: [1.0; 3] }));
        let all = (0..count).map(spawn).collect::<Result<Vec<_>>>()?;
        stage.settle()?;
        // A despawned actor leaves the grid in the next tick, and is freed in the one after.
        let first = stage.frame(|server| change(server, &all))?.server;
        Ok(first + stage.frame(|_| Ok(()))?.server + stage.frame(|_| Ok(()))?.server)
    };
    let changes: [(_, Change); 3] = [
        ("Despawning 100,000 in one cell, against 10,000", |server, all| {
            all.iter().try_for_each(|&it| server.despawn(it))
        }),
        ("Waking them", |server, all| all.iter().try_for_each(|&it| server.set_dormancy(it, Dormancy::Awake))),
        ("Resetting the world", |server, _| server.reset_world(None)),
    ];
    let ratio = |(what, change)| {
        let of = |count| (0..3).map(|_| time(count, change)).collect::<Result<_>>().map(median);
        Ok(Ratio::of_times(what, [of(100_000)?, of(10_000)?], 15.0))
    };
    changes.into_iter().map(ratio).collect()
}

impl Walk {
    /// The median time of so many frames.
    fn steady(&mut self, frames: u32) -> Result<f64> {
        (0..frames).map(|_| Ok(self.frame(|_| Ok(()))?.server)).collect::<Result<_>>().map(median)
    }

    /// Puts the players where another world's actors are, with the next frame.
    fn send_players(&mut self, side: f32, seed: u64) {
        let players = self.world.scene.connections;
        let elsewhere = World::new(Scene { connections: 0, actors: players, movers: 0, side }, seed);
        self.world.actors[..players].copy_from_slice(&elsewhere.actors);
    }

    /// The longest frame from this one until the clients have caught up.
    fn worst(&mut self, play: impl FnOnce(&mut Server) -> Result<()>) -> Result<f64> {
        let mut worst = self.frame(play)?.server;
        for _ in 0..3 * TICK_HZ {
            worst = worst.max(self.frame(|_| Ok(()))?.server);
        }
        let is_caught_up = self.stage.peers.iter().all(|peer| peer.client.is_caught_up());
        assert!(is_caught_up, "the cap must spread the work, and not put it off for ever");
        Ok(worst)
    }
}

pub(crate) fn meeting() -> Result<Vec<Ratio>> {
    let scene = Scene { connections: 2_000, actors: 40_000, movers: 10_000, side: 5_100.0 };
    // The second never meets, and shows what the machine does to the first's times meanwhile.
    let mut walks = [(); 2].map(|()| Walk::new(scene, Schema::builder(), |_| ())?.seated());
    let [Ok(walk), Ok(control)] = &mut walks else { panic!("the scene is a valid one") };
    walk.steady(2 * TICK_HZ)?;
    control.steady(2 * TICK_HZ)?;
    let heap = walk.stage.heap();
    walk.send_players(20.0, 2);
    walk.steady(TICK_HZ * 3 / 2)?;
    walk.send_players(scene.side, 3);
    walk.steady(10 * TICK_HZ)?;
    let (measured, against) = (walk.stage.heap(), heap);
    let times = crate::stage::alternate_servers(|side| [&mut *walk, &mut *control][side].frame(|_| Ok(())))?;
    Ok(vec![
        Ratio { what: "The heap 10 s after 2,000 players met and parted", measured, against, unit: "MB", limit: 1.25 },
        Ratio::of_times("The tick then", times, 1.25),
    ])
}

pub(crate) fn entering() -> Result<Vec<Ratio>> {
    let mut walk = Walk::new(CITY, Schema::builder(), |config| config.max_range_changes = Some(RANGE_CHANGES))?;
    walk.steady(5)?;
    let seats: Vec<_> = walk.stage.connections().into_iter().zip(walk.walkers.clone()).collect();
    let joining =
        walk.worst(|server| seats.iter().try_for_each(|&(connection, pawn)| server.possess(connection, pawn)))?;
    let steady = walk.steady(TICK_HZ)?;

    walk.send_players(CITY.side, 2);
    let teleporting = walk.worst(|_| Ok(()))?;

    walk.send_players(CITY.side, 3);
    let mut pawns = Vec::new();
    let respawned = walk.stage.frame(|server| {
        for (&(connection, old), &it) in seats.iter().zip(&walk.world.actors) {
            server.despawn(old)?;
            pawns.push(spawn_walker(server, it)?);
            server.possess(connection, pawns[pawns.len() - 1])?;
        }
        Ok(())
    })?;
    walk.walkers[..pawns.len()].copy_from_slice(&pawns);
    let respawning = respawned.server.max(walk.worst(|_| Ok(()))?);
    Ok(vec![
        Ratio::of_times("The worst tick as 2,000 enter among 100,000, with a cap", [joining, steady], 5.0),
        Ratio::of_times("As they all teleport", [teleporting, steady], 5.0),
        Ratio::of_times("As they all respawn", [respawning, steady], 5.0),
    ])
}
