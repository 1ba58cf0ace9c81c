//! Pins every byte that is sent in a few runs, so that a change which should not alter the wire can prove it.
//!
//! A change that is meant to alter the bytes pins them again, in a commit of its own that says why. A failure prints the
//! new values.

use std::process::Command;

use repgraph_sim::simulation::run_seed;
use serde_json::Value;

const DRIFT: &str = "medium --connections 80 --actors 1000 --movers 200 --side 900";
const FOREST: &str = "forest --connections 30 --actors 5030 --side 600";

/// What the server sent in each of the simulator's first seeds.
const SEEDS: [&str; 20] = [
    "ce45d1fdd744d6be",
    "5c826184130994e2",
    "8d7559f92a8c1453",
    "abf4c04c130c4fd9",
    "34309045bfe2ac1a",
    "7612e6642ef1acb9",
    "aff65860bff48929",
    "be1920bfb64d242f",
    "79fbadf7e4529b2e",
    "238755ba5a349d56",
    "13f7bf473034078b",
    "0925a9f4f2222ecb",
    "b4e14f031d9fa879",
    "fa72ad0abb2c1301",
    "bb5ac8628d43a0b8",
    "0b9e71c4344603bf",
    "d9fc6362778216c1",
    "cf6b2578d776d1ec",
    "b016c226adc468e8",
    "6a5c18f84cb8f261",
];

/// The digest of what the server sent, and then of what the clients sent.
fn digests(flags: &str, warmup: u32) -> [String; 2] {
    // Only timed ticks sweep the caches, so the warm-up is the quick way to play.
    let line = format!("bench {flags} --driver graph --warmup {warmup} --ticks 1 --json");
    let output = Command::new(env!("CARGO_BIN_EXE_repgraph")).args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    ["digest", "digest_up"].map(|field| report[field].as_str().unwrap().to_owned())
}

#[track_caller]
fn assert_sends(flags: &str, pinned: [&str; 2]) {
    assert_eq!(digests(flags, 89), pinned, "{flags}");
}

#[test]
fn plain() {
    assert_sends(DRIFT, ["03dc8fdbc389948b", "3bd7f5c54bff7b77"]);
}

#[test]
fn game() {
    assert_sends(&format!("{DRIFT} --game"), ["cbbee7df6dba95b7", "af56263ad066edcd"]);
}

#[test]
fn game_in_a_crowd_that_fills_the_budget() {
    assert_sends("crowd --connections 12 --game --rtt-ms 100", ["877f3074c4459a52", "6d2ab582a015027d"]);
}

#[test]
fn budget_with_loss() {
    assert_sends(&format!("{DRIFT} --budget 3000 --loss 0.2 --rtt-ms 80"), ["a89e5728c5fd6baf", "c356315d6c4928b5"]);
}

#[test]
fn dormant_map_actors() {
    assert_sends(&format!("{FOREST} --loss 0.05 --rtt-ms 100"), ["9ba752f2ff047a95", "e09d9796f13036eb"]);
}

#[test]
fn dormant_spawned_actors() {
    assert_sends(&format!("{FOREST} --spawned --loss 0.05 --rtt-ms 100"), ["0f876d302b7965df", "afd07a12237ec8d6"]);
}

#[test]
fn royale() {
    assert_sends("royale --connections 12 --loss 0.05 --rtt-ms 100", ["b93198c5629fe31b", "2eb0801046dc834e"]);
}

#[test]
fn simulator_seeds() {
    let digest = |seed| format!("{:016x}", run_seed(seed).unwrap_or_else(|failure| panic!("{failure}")).digest);
    assert_eq!((0..20).map(digest).collect::<Vec<_>>(), SEEDS);
}

/// Enough changes that two threads share the encoding, and updates of many lengths and ages.
#[test]
fn a_game_sends_the_same_on_any_threads_and_kernels() {
    let game = "crowd --connections 40 --actors 2000 --movers 2000 --game --budget 400000";
    let [first, others @ ..] =
        ["--threads 1", "--threads 2", "--threads 3 --simd portable", "--threads 1 --simd scalar"]
            .map(|flags| digests(&format!("{game} {flags}"), 19));
    others.into_iter().for_each(|other| assert_eq!(other, first));
}
