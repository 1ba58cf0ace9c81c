//! A join into a large world.

use std::collections::BTreeSet;

use repgraph::ClientEvent;
use repgraph_sim::LinkConfig;

use super::*;

#[test]
fn a_join_is_paced_by_the_budget_most_important_first_and_the_client_knows_when_it_has_caught_up() {
    let mut rig = Rig::with_config(schema(), |config| config.budget = Some(16_000));
    // The least important are the oldest, so that the order of spawning is no help.
    let ranks = [[-30.0, 0.0, 0.0], [90.0, 0.0, 0.0], [0.0, 10.0, 0.0], [20.0, 0.0, 0.0]];
    let ranks = ranks.map(|place| [(); 1000].map(|()| drone(&mut rig, place)));
    let pawn = drone(&mut rig, [-30.0, 0.0, 0.0]);
    rig.join_as(Viewer::at(Vec3::ZERO).facing(Vec3::X).with_target(pawn));
    rig.tick_until(|rig| !rig.client(ME).is_empty());
    assert!(rig.holds(ME, pawn));

    let mut bytes = 0;
    let ticks = rig.tick_until(|rig| {
        let held = ranks.each_ref().map(|rank| rank.iter().filter(|&&drone| rig.holds(ME, drone)).count());
        assert!(held.windows(2).all(|pair| pair[0] == 0 || pair[1] == 1000), "out of order: {held:?}");
        assert_eq!(rig.client(ME).is_caught_up(), held == [1000; 4]);
        bytes += rig.peers[ME].last_sent.iter().map(Vec::len).sum::<usize>();
        rig.client(ME).is_caught_up()
    });
    assert!(ticks > 30 && bytes * 30 / ticks >= 16_000 * 95 / 100, "{bytes} bytes in {ticks} ticks");
}

#[test]
fn under_loss_no_dependent_spawns_before_its_parent_and_caught_up_means_everything() {
    for seed in 0..8 {
        let mut rig = Rig::with_config(schema(), |config| config.budget = Some(8000));
        (rig.seed, rig.link) = (seed, LinkConfig::lossy(0.3));
        for _ in 0..100 {
            // The youngest is the parent, and the least important.
            let [scope, weapon, pawn] = [30.0, 10.0, -30.0].map(|x| drone(&mut rig, Vec3::X * x));
            rig.server.depend_on(weapon, pawn).unwrap();
            rig.server.attach(scope, weapon).unwrap();
            rig.server.set_priority(scope, 100.0).unwrap();
        }
        rig.join_as(Viewer::at(Vec3::ZERO).facing(Vec3::X));
        rig.tick_until(|rig| rig.client(ME).is_caught_up());
        let mut spawned = BTreeSet::new();
        for event in rig.take_events(ME) {
            if let ClientEvent::Spawned(notice) = event {
                let parent = rig.client(ME).actor(notice.id).unwrap().parent();
                assert!(parent.is_none_or(|parent| spawned.contains(&parent)), "seed {seed}");
                spawned.insert(notice.id);
            }
        }
        assert_eq!(spawned.len(), 300, "seed {seed}");
    }
}
