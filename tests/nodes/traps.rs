//! Three traps of Unreal's graph, none of which is here.

use repgraph::GroupId;

use super::*;

#[test]
fn a_static_or_dormant_actor_that_is_moved_goes_to_its_new_cell() {
    for ticks_before_the_move in [0, 1, 60] {
        let mut rig = one_player();
        let there = rig.join_as(repgraph::Viewer::at(FAR));
        let actors = [rig.server.spawn(Rock { position: FAR }), rig.server.spawn(Loot { position: FAR })];
        let actors = actors.map(Result::unwrap);
        rig.run(ticks_before_the_move);
        rig.server.set_positions(actors.map(|actor| (actor, NEAR))).unwrap();
        assert_eq!(sees(&mut rig, actors), [true; 2]);
        assert!(rig.client(there).is_empty());

        move_viewer(&mut rig, NEAR + Vec3::Y * 149.0);
        assert_eq!(sees(&mut rig, actors), [true; 2]);
    }
}

#[test]
fn a_team_mate_is_not_removed_by_distance() {
    let mut rig = one_player();
    let [mate, stranger] = [(); 2].map(|()| token(&mut rig, NEAR));
    rig.server.add_to_group(mate, GroupId(1)).unwrap();
    rig.server.subscribe(rig.connection(ME), GroupId(1)).unwrap();
    for metres in (0..5000).step_by(50) {
        let place = Vec3::X * metres as f32;
        rig.server.set_positions([(mate, place), (stranger, place)]).unwrap();
        assert_eq!(sees(&mut rig, [mate, stranger]), [true, metres <= 150]);
        assert_eq!(rig.client(ME).get(rig.id(mate), Token::POSITION), Some(place));
    }
}

#[test]
fn actors_out_of_bounds_or_with_extreme_cull_distances_are_handled_exactly() {
    let spawners: [fn(&mut Rig, Vec3) -> Actor; 2] = [
        |rig, position| rig.server.spawn(Rock { position }).unwrap(),
        |rig, position| rig.server.spawn(Runner { position }).unwrap(),
    ];
    let places = [Vec3::ZERO, Vec3::new(-75.0, -150.0, -3.0), Vec3::new(1e6, -1e6, 0.0)];
    for (spawn, place) in spawners.into_iter().flat_map(|spawn| places.map(|place| (spawn, place))) {
        let mut rig = one_player();
        let actors = [0.0, 150.0, 10_000.0].map(|cull_distance| {
            let actor = spawn(&mut rig, place);
            rig.server.set_cull_distance(actor, cull_distance).unwrap();
            actor
        });
        for (distance, seen) in [(0.0, 3), (0.125, 2), (150.0, 2), (150.125, 1), (10_000.0, 1), (10_000.125, 0)] {
            move_viewer(&mut rig, place - Vec3::Y * distance);
            assert_eq!(sees(&mut rig, actors), [seen > 2, seen > 1, seen > 0], "{distance} from {place}");
        }
    }
}
