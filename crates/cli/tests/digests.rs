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
    "5f99b71aea7171dd",
    "30b6a9e5a55e9a48",
    "d7ef41fd5843b28f",
    "a40253800d0719c1",
    "a6e8ff7fcb0fa42f",
    "a6aa150a6815a291",
    "091eaa4871b24cef",
    "781464097a0b8571",
    "b242af5b145b85f2",
    "0ccaff911cf13383",
    "b6551ae11bfdeade",
    "11383ce4251428bc",
    "952306f8cf5e1b48",
    "0bbd1e6e84a6cc70",
    "a99e73d29a7f0b9d",
    "1927fb6f96329399",
    "0c64b2aa718e5181",
    "6e4a5ca3edf9dfd1",
    "a3cde67cc363fe89",
    "8d361ceb814f816e",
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
    assert_sends(DRIFT, ["bc2a62542eaf2b3f", "edea21745d3b9840"]);
}

#[test]
fn game() {
    assert_sends(&format!("{DRIFT} --game"), ["8f4bf769973d59d6", "6c7780f4e0e1afb0"]);
}

#[test]
fn game_in_a_crowd_that_fills_the_budget() {
    assert_sends("crowd --connections 12 --game --rtt-ms 100", ["a7269af7c2e64d3a", "a40300a20742ae87"]);
}

#[test]
fn budget_with_loss() {
    assert_sends(&format!("{DRIFT} --budget 3000 --loss 0.2 --rtt-ms 80"), ["236f056f84857cfd", "542296a60b3c026c"]);
}

#[test]
fn dormant_map_actors() {
    assert_sends(&format!("{FOREST} --loss 0.05 --rtt-ms 100"), ["66d055b2ff21615e", "0482e2bdb5fd7bc2"]);
}

#[test]
fn dormant_spawned_actors() {
    assert_sends(&format!("{FOREST} --spawned --loss 0.05 --rtt-ms 100"), ["87edcd23acea2c85", "51175500b14cf94a"]);
}

#[test]
fn royale() {
    assert_sends("royale --connections 12 --loss 0.05 --rtt-ms 100", ["d466dabdfb103e0f", "c06d180e8312435b"]);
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
