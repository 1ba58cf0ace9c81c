//! The first seeds of the simulation, and a short soak.

use repgraph_sim::simulation::{Paths, Soak, run_seed};

#[test]
fn the_first_seeds_keep_every_promise_and_reach_every_rare_path() {
    let mut paths = Paths::default();
    for seed in 0..30 {
        let report = run_seed(seed).unwrap_or_else(|failure| panic!("{failure}"));
        assert!(report.ticks >= 2_000);
        paths += &report.paths;
    }
    let missed: Vec<_> = paths.iter().filter(|&(_, count)| count == 0).collect();
    assert_eq!(missed, []);
}

#[test]
fn a_seed_repeats_to_the_byte_and_another_differs() {
    let [first, again, other] = [3, 3, 4].map(|seed| run_seed(seed).unwrap());
    assert_eq!(first, again);
    assert_ne!(first.digest, other.digest);
}

#[test]
fn after_a_minute_of_soak_players_have_changed_and_every_client_is_exact() {
    let mut soak = Soak::new(1).unwrap();
    soak.run(60 * Soak::TICKS_A_SECOND).unwrap();
    let counts = soak.finish().unwrap();
    assert!(counts.joins > 50 && counts.spawns > 5_300, "{counts:?}");
}
