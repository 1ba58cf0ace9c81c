use std::collections::BTreeMap;
use std::time::Duration;

use repgraph::{Actor, Vec2, Vec3};
use repgraph_sim::LinkConfig;

use crate::game::{Figures, Game, Pawn, Rocket, Stick, TICK, link};

/// A pawn's longest step, with its rounding.
const STRIDE: f32 = 0.11;

fn run(game: &mut Game, ticks: usize) {
    (0..ticks).for_each(|_| game.tick(|_| Ok(())));
}

fn with_pawn(link: LinkConfig, seed: u64) -> (Game, Actor) {
    let mut game = Game::new(link, seed);
    let pawn = game.possess_new_pawn(Vec3::ZERO);
    run(&mut game, 300);
    (game, pawn)
}

fn drawn(game: &Game, pawn: Actor) -> Vec3 {
    game.pawns.get(game.rig.id(pawn)).unwrap().position
}

fn assert_agrees_at_rest(game: &mut Game, pawn: Actor) {
    game.stick = |_| Stick::default();
    run(game, 240);
    let truth: Pawn = game.rig.server.world().read(pawn).unwrap();
    assert_eq!(*game.pawns.get(game.rig.id(pawn)).unwrap().state, truth);
    assert!(drawn(game, pawn).distance(truth.position) < 0.001);
}

#[test]
fn delay_alone_causes_no_correction_from_the_first_input() {
    for round_trip in [0, 30, 100, 400] {
        for (seed, frame_length) in [(0, TICK), (3, TICK), (5, TICK * 5 / 12)] {
            let mut game = Game::new(link(round_trip), seed);
            game.frame_length = frame_length;
            let pawn = game.possess_new_pawn(Vec3::ZERO);
            run(&mut game, 900);
            assert_ne!(game.rig.server.world().position(pawn), Some(Vec3::ZERO));
            assert_agrees_at_rest(&mut game, pawn);
            assert_eq!(game.pawns.corrections(), 0, "{round_trip} ms, frames of {frame_length:?}");
        }
    }
}

#[test]
fn the_client_has_each_state_before_the_server_does() {
    let (mut game, pawn) = with_pawn(link(100), 1);
    let (mut predicted, mut checked) = (BTreeMap::new(), 0);
    for _ in 0..100 {
        let tick = game.rig.server.world().tick().0;
        run(&mut game, 1);
        if let Some(state) = predicted.get(&tick) {
            assert_eq!(game.rig.server.world().read::<Pawn>(pawn).unwrap(), *state);
            checked += 1;
        }
        let ahead = game.rig.client(0).input_tick().unwrap() as u64;
        assert!(ahead >= tick + 3);
        predicted.insert(ahead, *game.pawns.get(game.rig.id(pawn)).unwrap().state);
    }
    assert!(checked > 90);
}

#[test]
fn on_a_poor_link_only_a_late_input_causes_a_correction() {
    for seed in 0..4 {
        let (mut game, pawn) = with_pawn(link(100).with_loss(0.2).with_jitter(Duration::from_millis(40)), seed);
        run(&mut game, 2000);
        assert_agrees_at_rest(&mut game, pawn);
        assert!(game.pawns.corrections() <= game.figures.stand_ins as u64, "seed {seed}");
    }
}

#[test]
fn a_push_is_corrected_once_and_shown_gradually() {
    let (mut game, pawn) = with_pawn(link(100), 1);
    game.tick(|server| server.update(pawn, Pawn::POSITION, |position| position.z += 1.0));
    let heights: Vec<_> = (0..60).map(|_| (run(&mut game, 1), drawn(&game, pawn).z).1).collect();
    assert!(heights.windows(2).all(|pair| (0.0..0.2).contains(&(pair[1] - pair[0]))), "{heights:?}");
    assert!(heights[0] == 0.0 && heights[59] > 0.999);
    assert_eq!(game.pawns.corrections(), 1);
}

#[test]
fn a_long_correction_is_shown_at_once() {
    let (mut game, pawn) = with_pawn(link(100), 1);
    game.tick(|server| server.teleport(pawn, Vec3::Z * 50.0));
    let mut heights: Vec<_> = (0..20).map(|_| (run(&mut game, 1), drawn(&game, pawn).z).1).collect();
    heights.dedup();
    assert_eq!(heights, [0.0, 50.0]);
}

#[test]
fn a_pawn_that_the_server_holds_still_is_corrected_though_no_update_comes() {
    let (mut game, pawn) = with_pawn(link(100), 1);
    game.stick = |_| Stick { walk: Vec2::X, fire: false };
    for _ in 0..300 {
        game.tick(|server| server.write(pawn, Pawn::default()));
    }
    assert!(drawn(&game, pawn).length() < 1.0, "{}", drawn(&game, pawn));
}

#[test]
fn motion_is_even_at_any_frame_rate() {
    let (mut game, pawn) = with_pawn(link(100), 1);
    (game.stick, game.frame_length) = (|_| Stick { walk: Vec2::X, fire: false }, TICK * 3 / 8);
    run(&mut game, 120);
    for _ in 0..100 {
        let (from, since) = (drawn(&game, pawn), game.next_frame);
        run(&mut game, 1);
        let speed = (drawn(&game, pawn) - from).x / (game.next_frame - since).as_secs_f32();
        assert!((5.5..6.5).contains(&speed), "{speed}");
    }
}

#[test]
fn after_an_outage_or_a_long_frame_the_sides_agree_again() {
    for ticks in [10, 60, 400] {
        let (mut game, pawn) = with_pawn(link(100), 1);
        game.rig.peers[0].up.set_partitioned(true);
        run(&mut game, ticks);
        game.rig.peers[0].up.set_partitioned(false);
        run(&mut game, 120);
        game.next_frame += TICK * ticks as u32;
        run(&mut game, ticks + 120);
        let corrections = game.pawns.corrections();
        assert!(corrections > 0);
        run(&mut game, 120);
        assert_agrees_at_rest(&mut game, pawn);
        assert_eq!(game.pawns.corrections(), corrections);
    }
}

#[test]
fn every_owned_actor_is_predicted_and_no_other() {
    let (mut game, pawn) = with_pawn(link(100), 1);
    let [pet, stranger] = [(); 2].map(|()| game.rig.server.spawn(Pawn::default()).unwrap());
    game.rig.server.set_owner(pet, pawn).unwrap();
    run(&mut game, 300);
    assert!(game.pawns.get(game.rig.id(stranger)).is_none());
    assert_agrees_at_rest(&mut game, pawn);
    assert_agrees_at_rest(&mut game, pet);
    assert_eq!((game.pawns.actors().count(), game.pawns.corrections()), (2, 0));
}

#[test]
fn prediction_follows_a_change_of_possession() {
    let (mut game, first) = with_pawn(link(100), 1);
    let second = game.rig.server.spawn(Pawn { position: Vec3::Z, ..Pawn::default() }).unwrap();
    run(&mut game, 30);
    for (old, new) in [(first, second), (second, first)] {
        game.rig.server.clear_owner(old).unwrap();
        game.rig.server.possess(game.rig.connection(0), new).unwrap();
        run(&mut game, 100);
        assert_eq!(game.pawns.actors().map(|pawn| pawn.id).collect::<Vec<_>>(), [Some(game.rig.id(new))]);
    }
    assert_agrees_at_rest(&mut game, first);
    assert_eq!(game.pawns.corrections(), 0);
}

#[test]
fn a_new_pawn_is_predicted_after_the_world_is_reset() {
    let (mut game, _) = with_pawn(link(100), 1);
    game.rig.server.reset_world(None).unwrap();
    let pawn = game.possess_new_pawn(Vec3::Z * 9.0);
    run(&mut game, 100);
    assert_agrees_at_rest(&mut game, pawn);
    assert_eq!(game.pawns.actors().count(), 1);
}

#[test]
fn a_predictor_and_a_rewind_can_go_on_to_another_server() {
    let (first, _) = with_pawn(link(100), 1);
    let mut game = Game::new(link(100), 1);
    (game.pawns, game.rockets, game.rewind) = (first.pawns, first.rockets, first.rewind);
    let pawn = game.possess_new_pawn(Vec3::Z);
    run(&mut game, 200);
    game.figures = Figures::default();
    assert_agrees_at_rest(&mut game, pawn);
    assert_eq!((game.pawns.corrections(), game.figures.held_back), (0, 0));
}

#[test]
fn nothing_is_predicted_once_the_connection_has_ended() {
    let (mut game, _) = with_pawn(link(100), 1);
    game.rig.peers[0].client.disconnect("");
    run(&mut game, 2);
    assert_eq!(game.pawns.actors().count(), 0);
}

#[test]
fn a_pawn_that_boards_a_carrier_has_its_new_offset_at_once() {
    let (mut game, pawn) = with_pawn(link(100), 1);
    assert_agrees_at_rest(&mut game, pawn);
    let (carrier, ashore) = (game.rig.server.spawn(Pawn::default()).unwrap(), drawn(&game, pawn).z);
    game.tick(|server| server.attach(pawn, carrier).and(server.update(pawn, Pawn::POSITION, |at| at.z = 1.0)));
    let mut heights: Vec<_> = (0..20).map(|_| (run(&mut game, 1), drawn(&game, pawn).z).1).collect();
    heights.dedup();
    assert_eq!(heights, [ashore, 1.0]);
}

fn fire_in_tick_400(tick: u64) -> Stick {
    Stick { walk: Vec2::Y, fire: tick == 400 }
}

#[test]
fn a_predicted_rocket_becomes_the_servers_without_a_jump_or_a_twin() {
    let (mut game, pawn) = with_pawn(link(100), 1);
    game.stick = fire_in_tick_400;
    let mut path = Vec::new();
    for _ in 0..200 {
        run(&mut game, 1);
        assert!(game.rockets.actors().count() <= 1);
        if let Some(rocket) = game.rockets.actors().next() {
            assert!(!path.is_empty() || rocket.position.distance(drawn(&game, pawn)) <= STRIDE);
            path.push((rocket.id, rocket.position.x));
        }
    }
    let id = game.rig.id(game.rig.server.world().actors_of::<Rocket>().next().unwrap());
    assert!(path[..6].iter().all(|step| step.0.is_none()) && path[12..].iter().all(|step| step.0 == Some(id)));
    assert!(path[1..].windows(2).all(|pair| (0.3..0.36).contains(&(pair[1].1 - pair[0].1))), "{path:?}");
    assert_eq!(game.rockets.corrections(), 0);
}

#[test]
fn each_rocket_of_a_burst_finds_its_own() {
    let (mut game, _) = with_pawn(link(100).with_loss(0.05), 1);
    game.stick = |tick| Stick { walk: Vec2::Y, fire: (400..420).contains(&tick) };
    run(&mut game, 200);
    assert_eq!(game.rockets.actors().count(), 20);
    for rocket in game.rockets.actors() {
        assert!(rocket.id.is_some());
        assert_eq!(rocket.spawned.unwrap().0, rocket.state.fired);
    }
}

#[test]
fn a_rocket_that_the_server_never_fires_goes_away() {
    let (mut game, _) = with_pawn(link(100), 1);
    (game.stick, game.server_has_ammunition) = (fire_in_tick_400, false);
    let shown = (0..200).filter(|_| (run(&mut game, 1), game.rockets.actors().count()).1 == 1).count();
    assert!((24..32).contains(&shown), "a round trip and its patience, not {shown} ticks");
}
