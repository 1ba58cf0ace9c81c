//! Inputs and prediction.

use bevy::prelude::*;
use repgraph_bevy::prelude::*;

use crate::rig::*;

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
        assert_eq!([0, 1].map(|client| x_of(&mut rig.clients[client])), [x_of(&mut rig.server); 2]);
        let marks = [0, 1].map(|client| get::<Owned>(&mut rig.clients[client], 1).is_some());
        assert_eq!(marks, [true, false]);
    }
}

#[test]
fn a_right_prediction_never_jitters() {
    let (mut rig, _) = with_pawn(TICK / 4);
    (0..3).for_each(|_| rig.settle());
    let drawn = [(); 200].map(|()| (rig.frame(), x_of(&mut rig.clients[0])).1);
    assert!(drawn.windows(2).all(|pair| (pair[1] - pair[0] - 0.025).abs() < 0.001), "{drawn:?}");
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
    assert_eq!([0, 1].map(|client| x_of(&mut rig.clients[client])), [x_of(&mut rig.server); 2]);
    assert!(get::<Controls<Stick>>(&mut rig.server, 1).is_none() && get::<Owned>(&mut rig.clients[1], 1).is_some());
}
