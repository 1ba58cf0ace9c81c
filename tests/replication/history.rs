//! Differences are taken from the right state, whatever the gaps between changes and the age of the baseline.

use super::*;

#[test]
fn every_gap_between_changes_meets_every_round_trip() {
    // Round trips from none to past the 31 ticks that the server keeps.
    for delay_ms in [0, 20, 100, 250, 470, 500, 530] {
        let mut rig = Rig::with_config(schema(), |config| config.budget = None);
        let mut random = fastrand::Rng::with_seed(delay_ms);
        rig.link = LinkConfig::lossy(0.1).with_delay(Duration::from_millis(delay_ms));
        let player = rig.join();
        let still = Walker { position: Vec3::ZERO, yaw: 0.0, health: 0, bag: Vec::new() };
        let actors: Vec<Actor> = (0..80).map(|_| rig.server.spawn(still.clone()).unwrap()).collect();
        let (mut history, mut changes_shown) = (BTreeMap::new(), 0);
        for step in 0..300 {
            for (index, &actor) in actors.iter().enumerate() {
                // Half change at one period each. The others rest, and then change twice with that gap.
                let gap = 1 + index / 2;
                if if index % 2 == 0 { step % gap == 0 } else { [0, gap].contains(&(step % (gap + 45))) } {
                    rig.server.set(actor, Walker::POSITION, Vec3::splat(random.f32())).unwrap();
                    rig.server.set(actor, Walker::HEALTH, random.u8(..)).unwrap();
                }
            }
            history.insert(rig.server.world().tick(), states(&rig, &actors));
            rig.tick();
            for actor in rig.client(player).actors() {
                assert_eq!(
                    actor.read().as_ref(),
                    history[&actor.tick()].get(&actor.id()),
                    "{delay_ms} ms, step {step}"
                );
            }
            changes_shown += rig.take_events(player).len();
        }
        assert!(changes_shown > 1000, "{changes_shown} at {delay_ms} ms");
    }
}
