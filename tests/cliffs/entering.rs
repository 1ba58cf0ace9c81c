//! `max_range_changes`.

use repgraph::{Server, ServerConfig, Wait};

use crate::*;

fn capped(cap: usize) -> Rig {
    Rig::with_config(schema(), |config| {
        config.max_range_changes = Some(cap);
        config.budget = None;
    })
}

/// Walls in a line from `x`, spawned from the far end.
fn street(rig: &mut Rig, x: usize) -> Vec<Actor> {
    let mut walls: Vec<_> =
        (0..100).rev().map(|it| rig.server.spawn(Wall { position: at(x + it, 0) }).unwrap()).collect();
    walls.reverse();
    walls
}

#[test]
fn a_burst_enters_over_several_ticks_nearest_first() {
    let mut rig = capped(20);
    let walls = street(&mut rig, 1_000);
    let player = rig.join();
    rig.server.move_viewer(rig.connection(player), at(1_000, 0), Vec3::X).unwrap();
    for entered in [0, 20, 40, 60, 80] {
        tick_and_validate(&mut rig);
        assert_sees(&rig, player, &walls, |wall, _| walls[..entered].contains(&wall));
        let last = rig.server.explain(rig.connection(player), walls[99]).unwrap();
        assert_eq!((last.is_relevant, last.wait), (true, Some(Wait::Turn)), "{last}");
        assert!(entered == 0 || !rig.client(player).is_caught_up());
    }
    rig.settle();
    assert_sees(&rig, player, &walls, |_, _| true);
    assert!(rig.client(player).is_caught_up());
}

#[test]
fn the_cap_is_shared_among_the_connections() {
    let mut rig = capped(160);
    street(&mut rig, 1_000);
    let players: Vec<_> = (0..40).map(|_| rig.join()).collect();
    players.iter().for_each(|&it| rig.server.move_viewer(rig.connection(it), at(1_000, 0), Vec3::X).unwrap());
    let (mut held, mut most) = (0, 0);
    let ticks = rig.tick_until(|rig| {
        let now: usize = players.iter().map(|&player| rig.client(player).len()).sum();
        most = most.max(now - std::mem::replace(&mut held, now));
        now == 4_000
    });
    assert!(most <= 2 * 160 && ticks <= 40, "{most} in one tick, and {ticks} ticks in all");
}

#[test]
fn only_distance_waits() {
    let mut rig = capped(1);
    let (old, new) = (street(&mut rig, 0), street(&mut rig, 1_000));
    let player = rig.join();
    rig.settle();
    let pawn = rig.server.spawn(Pawn { position: at(1_000, 0) }).unwrap();
    rig.server.set_viewers(rig.connection(player), &[Viewer::following(pawn)]).unwrap();
    rig.tick();
    assert!(rig.holds(player, pawn) && rig.holds(player, old[50]) && !rig.holds(player, new[99]));
    let gone = rig.id(old[51]);
    rig.server.set_hidden(old[50], true).unwrap();
    rig.server.despawn(old[51]).unwrap();
    rig.server.set_listed(rig.connection(player), new[99], true).unwrap();
    tick_and_validate(&mut rig);
    assert!(!rig.holds(player, old[50]) && !rig.client(player).contains(gone) && rig.holds(player, new[99]));
}

#[test]
fn clients_end_right_after_any_mix_of_teleports_spawns_and_moves() {
    let settings = |config: &mut ServerConfig| config.max_range_changes = Some(30);
    common::on_each_link_with(&schema(), settings, |rig| {
        let mut rng = fastrand::Rng::with_seed(rig.seed);
        let spot = |rng: &mut fastrand::Rng| at(rng.usize(..500), rng.usize(..200));
        let spawn = |server: &mut Server, rng: &mut fastrand::Rng| match rng.bool() {
            true => server.spawn(Pawn { position: spot(rng) }).unwrap(),
            false => server.spawn(Wall { position: spot(rng) }).unwrap(),
        };
        let mut actors: Vec<_> = (0..400).map(|_| spawn(&mut rig.server, &mut rng)).collect();
        let mut players = [(); 3].map(|()| (rig.join(), [Vec3::ZERO; 2]));
        for round in 0..600 {
            let (index, (player, eyes)) = (rng.usize(..actors.len()), &mut players[round % 3]);
            match rng.u8(..20) {
                0 | 1 => eyes[rng.usize(..2)] = spot(&mut rng),
                2..8 => {
                    rig.server.despawn(actors[index]).unwrap();
                    actors[index] = spawn(&mut rig.server, &mut rng);
                }
                _ => rig.server.set_position(actors[index], spot(&mut rng)).unwrap(),
            }
            rig.server.set_viewers(rig.connection(*player), &eyes.map(Viewer::at)).unwrap();
            tick_and_validate(rig);
            if round % 100 == 99 {
                rig.settle();
                for (player, eyes) in players {
                    let is_near = |_, it: Vec3| eyes.iter().any(|eye| eye.distance_squared(it) <= 100.0 * 100.0);
                    assert_sees(rig, player, &actors, is_near);
                }
            }
        }
    });
}

#[test]
fn a_cap_of_zero_is_refused() {
    let mut config = ServerConfig::default();
    config.max_range_changes = Some(0);
    assert!(Server::new(schema(), config).unwrap_err().to_string().contains("max_range_changes is 0"));
}

#[test]
fn a_latecomer_nearby_goes_ahead_of_a_backlog_and_a_called_actor_does_not_wait() {
    let mut rig = capped(4);
    let walls = street(&mut rig, 1_000);
    let player = rig.join_as(Viewer::at(at(1_000, 0)));
    rig.run(3);
    let rocket = rig.server.spawn(Pawn { position: at(1_001, 1) }).unwrap();
    rig.server.call(walls[99], Shout(1, [0; 16])).unwrap();
    tick_and_validate(&mut rig);
    assert!(rig.holds(player, rocket) && !rig.holds(player, walls[98]));
    assert!(rig.take_events(player).iter().any(|event| matches!(event, ClientEvent::Call(..))));
}

#[test]
fn a_space_is_left_at_once() {
    let mut rig = capped(4);
    street(&mut rig, 0);
    let player = rig.join();
    rig.settle();
    rig.server.set_viewers(rig.connection(player), &[Viewer::at(at(0, 0)).in_space(repgraph::SpaceId(1))]).unwrap();
    tick_and_validate(&mut rig);
    assert_eq!(rig.client(player).len(), 0);
}
