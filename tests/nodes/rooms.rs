//! Rooms so small that a viewer sees every mover, where the grid skips the cull.

use repgraph::{SpaceId, Viewer};

use super::*;

fn runner(rig: &mut Rig, position: Vec3) -> Actor {
    rig.server.spawn(Runner { position }).unwrap()
}

#[test]
fn one_who_leaves_and_one_who_comes_in_the_same_tick_are_both_noticed() {
    let mut rig = one_player();
    let [stays, leaves] = [(); 2].map(|()| runner(&mut rig, NEAR));
    assert_eq!(sees(&mut rig, [stays, leaves]), [true; 2]);
    rig.server.set_space(leaves, SpaceId(1)).unwrap();
    let comes = runner(&mut rig, NEAR);
    assert_eq!(sees(&mut rig, [stays, leaves, comes]), [true, false, true]);
}

#[test]
fn two_rooms_with_the_same_history_are_told_apart() {
    let mut rig = one_player();
    let runners = [1, 2].map(|space| {
        let runner = runner(&mut rig, NEAR);
        rig.server.set_space(runner, SpaceId(space)).unwrap();
        runner
    });
    for space in [1, 2, 1] {
        rig.server.set_viewers(rig.connection(ME), &[Viewer::at(Vec3::ZERO).in_space(SpaceId(space))]).unwrap();
        assert_eq!(sees(&mut rig, runners), [space == 1, space == 2]);
    }
}

#[test]
fn the_edge_of_the_range_is_exact_for_a_mover_a_viewer_and_a_cull_distance() {
    let mut rig = one_player();
    let runners = [runner(&mut rig, NEAR), runner(&mut rig, Vec3::X * 150.0)];
    assert_eq!(sees(&mut rig, runners), [true; 2]);
    for (x, is_seen) in [(150.01, false), (150.0, true)] {
        rig.server.set_position(runners[1], Vec3::X * x).unwrap();
        assert_eq!(sees(&mut rig, runners), [true, is_seen]);
    }
    for (height, is_seen) in [(1.0, false), (0.0, true)] {
        move_viewer(&mut rig, Vec3::Z * height);
        assert_eq!(sees(&mut rig, runners), [true, is_seen]);
    }
    rig.server.set_cull_distance(runners[1], 149.0).unwrap();
    assert_eq!(sees(&mut rig, runners), [true, false]);
}
