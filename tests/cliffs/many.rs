//! The paths that only many of a thing take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use repgraph::GroupId;

use crate::*;

#[test]
fn a_crowded_cell_keeps_the_right_sleepers_as_most_of_them_go() {
    let (mut rig, mut rng) = (Rig::new(schema()), fastrand::Rng::with_seed(1));
    let spot =
        |rng: &mut fastrand::Rng| if rng.u8(..10) == 0 { at(rng.usize(..300), rng.usize(..300)) } else { at(1, 1) };
    let mut walls: Vec<_> = (0..3_000).map(|_| rig.server.spawn(Wall { position: spot(&mut rng) }).unwrap()).collect();
    rig.tick();
    rng.shuffle(&mut walls);
    walls.drain(..2_000).for_each(|wall| rig.server.despawn(wall).unwrap());
    rig.tick();
    walls[..500].iter().for_each(|&wall| rig.server.set_position(wall, spot(&mut rng)).unwrap());
    let player = rig.join();
    rig.settle();
    assert_sees(&rig, player, &walls, |_, position| position.length() <= 100.0);
}

#[test]
fn a_walker_sees_the_right_sleepers_as_a_few_come_go_and_move_in_each_tick() {
    let (mut rig, mut rng) = (Rig::new(schema()), fastrand::Rng::with_seed(2));
    let spot = |rng: &mut fastrand::Rng| at(rng.usize(..250), rng.usize(..250));
    let mut walls: Vec<_> = (0..300).map(|_| rig.server.spawn(Wall { position: spot(&mut rng) }).unwrap()).collect();
    let player = rig.join();
    for step in 0..300 {
        let eye = at(120, 100) + Vec3::new(0.25, 0.125, 0.0) * step as f32;
        rig.server.move_viewer(rig.connection(player), eye, Vec3::X).unwrap();
        rig.server.despawn(walls.swap_remove(rng.usize(..walls.len()))).unwrap();
        walls.push(rig.server.spawn(Wall { position: spot(&mut rng) }).unwrap());
        rig.server.set_position(walls[rng.usize(..walls.len())], spot(&mut rng)).unwrap();
        rig.run(1 + usize::from(step == 0) * 10);
        assert_sees(&rig, player, &walls, |_, position| position.distance_squared(eye) <= 100.0 * 100.0);
    }
}

#[test]
fn a_subscriber_of_many_groups_follows_them_as_they_empty_and_fill() {
    let (mut rig, mut rng) = (Rig::new(schema()), fastrand::Rng::with_seed(3));
    let player = rig.join();
    let walls: Vec<_> = (0..100).map(|_| rig.server.spawn(Wall { position: at(900, 0) }).unwrap()).collect();
    (0..100).for_each(|group| rig.server.subscribe(rig.connection(player), GroupId(group)).unwrap());
    for odds in [9, 9, 1, 5, 0, 10, 8] {
        let members: Vec<_> = walls.iter().copied().filter(|_| rng.u8(..10) < odds).collect();
        for (&wall, group) in walls.iter().zip((0..).map(GroupId)) {
            match members.contains(&wall) {
                true => rig.server.add_to_group(wall, group).unwrap(),
                false => rig.server.remove_from_group(wall, group).unwrap(),
            }
        }
        rig.settle();
        assert_sees(&rig, player, &walls, |wall, _| members.contains(&wall));
    }
}

#[test]
fn a_change_to_one_family_asks_nothing_of_the_others() {
    let mut rig = Rig::new(schema());
    let player = rig.join();
    let mut family = |x| {
        let [parent, child] = [(); 2].map(|()| rig.server.spawn(Pawn { position: at(x, 0) }).unwrap());
        rig.server.attach(child, parent).map(|()| [parent, child]).unwrap()
    };
    let (near, far) = (family(1), family(900));
    let (asked, wall) = (Arc::new(AtomicUsize::new(0)), rig.server.spawn(Wall { position: at(2, 0) }).unwrap());
    let count = asked.clone();
    rig.server.set_filter::<Wall>(move |_, _| count.fetch_add(1, Ordering::Relaxed) < 1_000).unwrap();
    rig.server.attach(wall, far[0]).unwrap();
    rig.settle();
    rig.server.detach(far[1]).unwrap();
    rig.run(5);
    assert_eq!(asked.load(Ordering::Relaxed), 0, "the filter is asked about a family that nobody is near");
    rig.server.attach(wall, near[1]).unwrap();
    rig.settle();
    assert!(rig.holds(player, wall));
    asked.store(1_000, Ordering::Relaxed);
    rig.settle();
    assert!(!rig.holds(player, wall) && rig.holds(player, near[1]));
}

#[test]
fn a_few_movers_come_go_and_move_among_many_that_stand_still() {
    let (mut rig, mut rng) = (Rig::with_config(schema(), |config| config.budget = None), fastrand::Rng::with_seed(4));
    let spot = |rng: &mut fastrand::Rng| at(rng.usize(..400), rng.usize(..400));
    let mut pawns: Vec<_> = (0..300).map(|_| rig.server.spawn(Pawn { position: spot(&mut rng) }).unwrap()).collect();
    let player = rig.join_as(Viewer::at(at(200, 200)));
    for _ in 0..200 {
        rig.server.despawn(pawns.swap_remove(rng.usize(..pawns.len()))).unwrap();
        pawns.push(rig.server.spawn(Pawn { position: spot(&mut rng) }).unwrap());
        for _ in 0..[0, 1, 3, 40][rng.usize(..7) / 2] {
            rig.server.set_position(pawns[rng.usize(280..pawns.len())], spot(&mut rng)).unwrap();
        }
        rig.tick();
        assert_sees(&rig, player, &pawns, |_, position| position.distance_squared(at(200, 200)) <= 100.0 * 100.0);
    }
}
