//! Inputs and prediction.

use bevy::prelude::*;
use repgraph_bevy::prelude::*;

use crate::rig::*;

const HALF_A_STEP: f32 = 0.00501;

fn x_of(app: &mut App) -> f32 {
    get::<Transform>(app, 1).unwrap().translation.x
}

fn with_pawn(frame: std::time::Duration) -> (Rig, Entity) {
    let mut rig = Rig::with_frames_of(frame, 2);
    let pawn = rig.spawn(1, (at(0.0), OwnedBy(rig.players[0]), Possessed));
    rig.settle();
    rig.clients[0].insert_resource(LocalInput(Stick(1.0)));
    (rig, pawn)
}

#[test]
fn a_pawn_runs_ahead_on_its_own_client_and_all_end_at_one_place() {
    for frame in [TICK, TICK * 3, TICK / 5] {
        let (mut rig, _) = with_pawn(frame);
        rig.settle();
        let [own, other] = [0, 1].map(|client| x_of(&mut rig.clients[client]));
        assert!(other > 8.0 && other < x_of(&mut rig.server) && x_of(&mut rig.server) < own, "{other} {own}");
        rig.clients[0].insert_resource(LocalInput(Stick(0.0)));
        rig.settle();
        let ([own, other], exact) = ([0, 1].map(|client| x_of(&mut rig.clients[client])), x_of(&mut rig.server));
        assert!((own - exact).abs() < 1e-4 && (other - exact).abs() < HALF_A_STEP, "{own} {other} {exact}");
        let marks = [0, 1].map(|client| get::<Owned>(&mut rig.clients[client], 1).is_some());
        assert_eq!(marks, [true, false]);
    }
}

#[test]
fn a_right_prediction_never_jitters() {
    let (mut rig, _) = with_pawn(TICK / 4);
    (0..3).for_each(|_| rig.settle());
    let drawn = [(); 200].map(|()| (rig.frame(), x_of(&mut rig.clients[0])).1);
    assert!(drawn.windows(2).all(|pair| (pair[1] - pair[0] - 0.026).abs() < 0.001), "{drawn:?}");
}

#[test]
fn a_push_from_the_server_is_eased_in_and_a_respawn_is_not() {
    for (push, is_eased) in [(1.0, true), (30.0, false)] {
        let (mut rig, pawn) = with_pawn(TICK);
        rig.clients[0].insert_resource(LocalInput(Stick(0.0)));
        rig.world().entity_mut(pawn).insert(at(push));
        let drawn = [(); 80].map(|()| (rig.frame(), x_of(&mut rig.clients[0])).1);
        assert_eq!(drawn.iter().any(|&x| x > 0.1 * push && x < 0.9 * push), is_eased, "{drawn:?}");
        assert!((drawn[79] - push).abs() < 1e-4);
    }
}

#[test]
fn a_pawn_that_changes_hands_follows_its_new_player() {
    let (mut rig, pawn) = with_pawn(TICK);
    let second = rig.players[1];
    rig.clients[1].insert_resource(LocalInput(Stick(-2.0)));
    rig.world().entity_mut(pawn).insert(OwnedBy(second));
    rig.settle();
    assert!(x_of(&mut rig.server) < -15.0 && x_of(&mut rig.clients[0]) < -15.0);
    rig.world().entity_mut(pawn).remove::<Possessed>();
    rig.settle();
    let exact = x_of(&mut rig.server);
    assert!(rig.clients.iter_mut().all(|client| (x_of(client) - exact).abs() < HALF_A_STEP));
    assert!(get::<Controls<Stick>>(&mut rig.server, 1).is_none() && get::<Owned>(&mut rig.clients[1], 1).is_some());
}

#[test]
fn rounding_does_not_change_a_pawns_speed() {
    let (mut rig, _) = with_pawn(TICK);
    rig.clients[0].insert_resource(LocalInput(Stick(0.1)));
    rig.settle();
    let before = x_of(&mut rig.server);
    rig.settle();
    assert!((x_of(&mut rig.server) - before - 2.0 * 0.52).abs() < 0.002);
}

#[test]
fn only_the_components_that_differ_are_marked_as_changed() {
    #[derive(Resource, Default)]
    struct Changes(usize);
    let (mut rig, pawn) = with_pawn(TICK);
    let count = |changed: Query<(), Changed<Health>>, mut changes: ResMut<Changes>| changes.0 += changed.count();
    rig.clients[0].init_resource::<Changes>().add_systems(Update, count);
    rig.world().entity_mut(pawn).insert(Health(5));
    rig.settle();
    assert_eq!(rig.clients[0].world().resource::<Changes>().0, 1);
    // What only the client did to it is undone.
    let own = find(&mut rig.clients[0], 1).unwrap();
    rig.clients[0].world_mut().entity_mut(own).insert(Health(9));
    rig.settle();
    assert_eq!(get(&mut rig.clients[0], 1), Some(Health(5)));
}

#[test]
fn a_pawn_follows_the_owner_above_it() {
    let mut rig = Rig::new(2);
    let squad = rig.spawn(2, ());
    rig.spawn(1, (at(0.0), OwnedBy(squad), Possessed));
    for (player, expected) in rig.players.clone().into_iter().zip([[true, false], [false, true]]) {
        rig.settle();
        rig.world().entity_mut(squad).insert(OwnedBy(player));
        rig.settle();
        assert_eq!([0, 1].map(|client| get::<Possessed>(&mut rig.clients[client], 1).is_some()), expected);
    }
}

#[test]
fn a_viewer_with_no_transform_goes_back_to_its_pawn() {
    let mut rig = Rig::new(1);
    let player = rig.players[0];
    rig.spawn(1, (at(1000.0), OwnedBy(player), Possessed));
    rig.spawn(2, (at(0.0), Mouse));
    rig.spawn(3, (at(1001.0), Mouse));
    assert_eq!(rig.seen(), [[1, 2]]);
    rig.world().entity_mut(player).remove::<Transform>();
    (0..3).for_each(|_| rig.settle());
    assert_eq!(rig.seen(), [[1, 3]]);
}

#[test]
fn a_silent_players_controls_are_stand_ins() {
    let (mut rig, _) = with_pawn(TICK);
    rig.settle();
    assert!(!get::<Controls<Stick>>(&mut rig.server, 1).unwrap().is_stand_in());
    (0..10).for_each(|_| rig.server.update());
    assert!(get::<Controls<Stick>>(&mut rig.server, 1).unwrap().is_stand_in());
}
