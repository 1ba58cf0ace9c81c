//! A saturated link is kept full, and nothing on it starves.

use std::time::Duration;

use repgraph_sim::LinkConfig;

use super::*;

const BUDGETS: [u32; 5] = [2_000, 8_000, 64_000, 256_000, 1_000_000];
/// Where drones are, with their priorities and the weights that they have there.
const KINDS: [([f32; 3], f32, f32); 4] = [
    ([20.0, 0.0, 0.0], 3.0, 2.0),
    ([0.0, 10.0, 0.0], 1.0, 1.0),
    ([90.0, 0.0, 0.0], 2.0, 0.4),
    ([-30.0, 0.0, 0.0], 1.0, 0.2),
];
const TICKS: usize = 300;

struct Outcome {
    /// Of the budget.
    used: f64,
    /// Bytes due ÷ bytes a tick.
    overload: f64,
    /// For each kind, in ticks.
    longest_waits: [usize; KINDS.len()],
}

/// Changes about four times as many drones on every tick as the budget can carry.
fn saturate(budget: u32, link: LinkConfig) -> Outcome {
    let (mut rig, mut random) = (one_player_on(budget, link), fastrand::Rng::with_seed(budget.into()));
    let kinds = KINDS.iter().cycle().take(budget as usize / 70);
    let spawn = |&(place, priority, _): &([f32; 3], f32, f32)| {
        let drone = drone(&mut rig, place);
        rig.server.set_priority(drone, priority).unwrap();
        drone
    };
    let drones: Vec<_> = kinds.map(spawn).collect();
    rig.settle();
    let (mut bytes, mut updates, mut waits) = (0, 0, vec![0; drones.len()]);
    let mut longest_waits = [0; KINDS.len()];
    for _ in 0..TICKS {
        stir(&mut rig, &mut random);
        rig.tick();
        rig.take_events(ME);
        bytes += rig.peers[ME].last_sent.iter().map(Vec::len).sum::<usize>();
        for (at, (&drone, wait)) in drones.iter().zip(&mut waits).enumerate() {
            *wait = if is_fresh(&rig, ME, drone) { 0 } else { *wait + 1 };
            updates += usize::from(*wait == 0);
            longest_waits[at % KINDS.len()] = longest_waits[at % KINDS.len()].max(*wait);
        }
    }
    let allowed = f64::from(budget) * rig.tick_length.as_secs_f64() * TICKS as f64;
    Outcome { used: bytes as f64 / allowed, overload: (drones.len() * TICKS) as f64 / updates as f64, longest_waits }
}

#[test]
fn a_saturated_link_uses_95_percent_of_its_rate_and_no_actor_waits_past_the_bound() {
    for budget in BUDGETS {
        let Outcome { used, overload, longest_waits } = saturate(budget, LinkConfig::perfect());
        assert!(used >= 0.95, "{budget} bytes a second: {used} of it was used");
        assert!((3.0..8.0).contains(&overload), "{budget} bytes a second: {overload} times too much was due");
        let highest = KINDS[0].1 * KINDS[0].2;
        for ((_, priority, weight), wait) in KINDS.into_iter().zip(longest_waits) {
            let bound = 1.0 + 2.0 * f64::from(highest / (priority * weight)) * overload;
            assert!(wait as f64 <= bound && wait < TICKS / 2, "{budget} bytes a second: {wait} ticks, against {bound}");
        }
    }
}

#[test]
fn a_saturated_link_stays_full_under_loss_and_delay() {
    // At most 256 datagrams are in flight, so the highest budget needs the shorter round trip.
    for (budget, delay) in BUDGETS.into_iter().zip([100, 100, 100, 100, 30]) {
        let used = saturate(budget, LinkConfig::lossy(0.3).with_delay(Duration::from_millis(delay))).used;
        assert!(used >= 0.95, "{budget} bytes a second: {used} of it was used");
    }
}

#[test]
fn the_lowest_priority_gets_through_a_crowd_of_high_ones_within_the_bound() {
    let (mut rig, mut random) = (one_player(4000), fastrand::Rng::with_seed(1));
    let bosses = [(); 30].map(|()| rig.server.spawn(Boss { noise: 0 }).unwrap());
    let humble = drone(&mut rig, [-30.0, 0.0, 0.0]);
    rig.server.set_priority(humble, 0.1).unwrap();
    rig.settle();
    // Uses up what the quiet link had saved.
    for _ in 0..10 {
        stir(&mut rig, &mut random);
        rig.tick();
    }
    let mut updates = 0;
    let waited = rig.tick_until(|rig| {
        updates += bosses.iter().filter(|&&boss| is_fresh(rig, ME, boss)).count();
        stir(rig, &mut random);
        is_fresh(rig, ME, humble)
    });
    let overload = (31 * waited) as f64 / updates as f64;
    assert!(overload > 2.0 && waited as f64 <= 1.0 + 2.0 * (3.0 / 0.02) * overload, "{waited} ticks at {overload}");
}
