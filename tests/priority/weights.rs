//! On a saturated link, an actor's share of the updates is its priority times its weight.

use repgraph::SpaceId;

use super::*;

/// Beside the viewer, where the weight is 1.
const PLAIN: [f32; 3] = [0.0, 10.0, 0.0];

/// A link that lets each of a crowd of plain drones through about once in forty ticks, and one of the crowd.
fn crowded() -> (Rig, Actor) {
    let mut rig = one_player(4000);
    let crowd = [(); 400].map(|()| drone(&mut rig, PLAIN));
    (rig, crowd[0])
}

/// Requires each actor to be updated so many times as often as `plain`, give or take a tenth.
#[track_caller]
fn assert_shares(rig: &mut Rig, peer: usize, plain: Actor, shares: &[(Actor, f32)]) {
    let actors = Vec::from_iter(shares.iter().map(|share| share.0).chain([plain]));
    let (mut random, mut sent_at) = (fastrand::Rng::with_seed(1), vec![Vec::new(); actors.len()]);
    rig.settle();
    for tick in 0..1200 {
        stir(rig, &mut random);
        rig.tick();
        rig.peers.iter_mut().for_each(|peer| peer.events.clear());
        for (&actor, ticks) in actors.iter().zip(&mut sent_at) {
            ticks.extend((tick > 100 && is_fresh(rig, peer, actor)).then_some(tick));
        }
    }
    let period = |ticks: &[u32]| (ticks[ticks.len() - 1] - ticks[0]) as f32 / (ticks.len() - 1) as f32;
    for (case, (&(_, expected), ticks)) in shares.iter().zip(&sent_at).enumerate() {
        let share = period(&sent_at[shares.len()]) / period(ticks);
        assert!((share / expected - 1.0).abs() < 0.1, "case {case} has a share of {share}, not {expected}");
    }
}

#[test]
fn each_row_of_the_table_gives_its_share() {
    let (mut rig, plain) = crowded();
    let behind = [-500.0, 0.0, 0.0];
    let table = [
        (behind, 4.0),
        (behind, 4.0),
        ([50.0, 40.0, 0.0], 2.0),
        ([90.0, 0.0, 0.0], 0.4),
        ([10.0, 40.0, 0.0], 0.4),
        ([10.0, 20.0, 0.0], 1.0),
        ([-25.0, 0.0, 0.0], 0.2),
        ([-10.0, 0.0, 0.0], 0.4),
        ([-4.0, 0.0, 0.0], 1.0),
    ];
    let shares = table.map(|(place, share)| (drone(&mut rig, place), share));
    let (target, rocket) = (shares[0].0, shares[1].0);
    rig.server.set_viewers(rig.connection(ME), &[Viewer::at(Vec3::ZERO).facing(Vec3::X).with_target(target)]).unwrap();
    rig.server.set_instigator(rocket, Some(target)).unwrap();
    assert_shares(&mut rig, ME, plain, &shares);
}

#[test]
fn a_priority_of_a_class_or_of_one_actor_multiplies_the_weight() {
    let (mut rig, plain) = crowded();
    let (boss, promoted) = (rig.server.spawn(Boss { noise: 0 }).unwrap(), drone(&mut rig, [-25.0, 0.0, 0.0]));
    rig.settle();
    rig.server.set_priority(promoted, 10.0).unwrap();
    assert_shares(&mut rig, ME, plain, &[(boss, 3.0), (promoted, 2.0)]);
}

#[test]
fn a_scale_counts_on_one_connection_and_a_viewer_with_no_direction_weighs_all_alike() {
    let (mut rig, plain) = crowded();
    let (other, marked, behind) = (rig.join(), drone(&mut rig, PLAIN), drone(&mut rig, [-25.0, 0.0, 0.0]));
    rig.server.set_priority_scale(rig.connection(ME), marked, 3.0).unwrap();
    assert_shares(&mut rig, ME, plain, &[(marked, 3.0), (behind, 0.2)]);
    assert_shares(&mut rig, other, plain, &[(marked, 1.0), (behind, 1.0)]);
}

#[test]
fn with_several_viewers_the_best_weight_counts() {
    let (mut rig, plain) = crowded();
    let viewers = [Vec3::X, -Vec3::X].map(|direction| Viewer::at(Vec3::ZERO).facing(direction));
    rig.server.set_viewers(rig.connection(ME), &viewers).unwrap();
    let shares = [(50.0, 2.0), (-50.0, 2.0), (-90.0, 0.4)].map(|(x, share)| (drone(&mut rig, Vec3::X * x), share));
    assert_shares(&mut rig, ME, plain, &shares);
}

#[test]
fn a_viewer_does_not_weigh_the_actors_of_another_viewers_space() {
    let (mut rig, plain) = crowded();
    let in_the_dungeon = Viewer::at(Vec3::ZERO).facing(-Vec3::X).in_space(SpaceId(1));
    rig.server.set_viewers(rig.connection(ME), &[Viewer::at(Vec3::ZERO).facing(Vec3::X), in_the_dungeon]).unwrap();
    let [behind, troll] = [(); 2].map(|()| drone(&mut rig, [-50.0, 0.0, 0.0]));
    rig.server.set_space(troll, SpaceId(1)).unwrap();
    assert_shares(&mut rig, ME, plain, &[(behind, 0.2), (troll, 2.0)]);
}

#[test]
fn an_actor_in_a_space_with_no_viewer_has_a_weight_of_one() {
    let (mut rig, plain) = crowded();
    let [ahead, behind, here] = [50.0, -50.0, -50.0].map(|x| drone(&mut rig, Vec3::X * x));
    for elsewhere in [ahead, behind] {
        rig.server.set_space(elsewhere, SpaceId(1)).unwrap();
        rig.server.set_always_relevant(elsewhere, true).unwrap();
    }
    assert_shares(&mut rig, ME, plain, &[(ahead, 1.0), (behind, 1.0), (here, 0.2)]);
}

#[test]
fn a_game_can_change_the_table() {
    let mut rig =
        Rig::with_config(schema(), |config| (config.budget, config.weights.far_behind) = (Some(4000), (100.0, 3.0)));
    rig.join_as(Viewer::at(Vec3::ZERO).facing(Vec3::X));
    let plain = [(); 400].map(|()| drone(&mut rig, PLAIN))[0];
    let shares = [(-101.0, 3.0), (-99.0, 0.4)].map(|(x, share)| (drone(&mut rig, Vec3::X * x), share));
    assert_shares(&mut rig, ME, plain, &shares);
}

#[test]
fn a_dependent_actor_goes_right_after_its_parent_however_low_its_priority() {
    let (mut rig, plain) = crowded();
    let (pawn, weapon) = (drone(&mut rig, [50.0, 0.0, 0.0]), drone(&mut rig, [-500.0, 0.0, 0.0]));
    rig.server.depend_on(weapon, pawn).unwrap();
    rig.server.set_priority(weapon, 0.01).unwrap();
    assert_shares(&mut rig, ME, plain, &[(pawn, 2.0), (weapon, 2.0)]);
}

#[test]
fn so_does_each_of_many_whose_parents_have_equal_scores() {
    let (mut rig, mut random) = (one_player(16_000), fastrand::Rng::with_seed(1));
    let families = [(); 200].map(|()| {
        let family @ [pawn, weapon, scope] = [(); 3].map(|()| drone(&mut rig, PLAIN));
        for (child, parent) in [(weapon, pawn), (scope, weapon)] {
            rig.server.depend_on(child, parent).unwrap();
            rig.server.set_priority(child, 0.01).unwrap();
        }
        family
    });
    rig.settle();
    let (mut parents, mut whole_families, mut parted) = (0, 0, Vec::new());
    for _ in 0..100 {
        stir(&mut rig, &mut random);
        rig.tick();
        rig.take_events(ME);
        assert!(parted.drain(..).all(|child| is_fresh(&rig, ME, child)));
        for family in families.iter().filter(|family| is_fresh(&rig, ME, family[0])) {
            parents += 1;
            whole_families += usize::from(family.iter().all(|&member| is_fresh(&rig, ME, member)));
            parted.extend(family.iter().copied().filter(|&member| !is_fresh(&rig, ME, member)));
        }
    }
    assert!(rig.server.connection_stats(rig.connection(ME)).unwrap().is_saturated);
    // The budget may end inside a family, whose rest then goes in the next tick.
    assert!(parents > 1000 && whole_families * 10 > parents * 9, "{whole_families} of {parents}");
}

#[test]
fn a_loss_restores_the_score() {
    let (mut rig, _) = crowded();
    let (slow, mut random) = (drone(&mut rig, [-25.0, 0.0, 0.0]), fastrand::Rng::with_seed(1));
    let mut ticks_to_an_update = |rig: &mut Rig, loses_it: bool| {
        let mut ticks = 0;
        loop {
            ticks += 1;
            stir(rig, &mut random);
            rig.tick_server();
            let is_sent = rig.server.explain(rig.connection(ME), slow).unwrap().wait == Some(repgraph::Wait::Ack);
            if is_sent && loses_it {
                rig.peers[ME].down.take_in_flight();
            }
            rig.tick_clients();
            if is_sent {
                return ticks;
            }
        }
    };
    rig.settle();
    assert!(ticks_to_an_update(&mut rig, true) > 100);
    assert!(ticks_to_an_update(&mut rig, false) < 10);
    assert!(is_fresh(&rig, ME, slow));
}
