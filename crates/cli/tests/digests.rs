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
    "1298aae625738295",
    "808ef9cb222ab124",
    "e69faf011a2ed91f",
    "35f0df1e8119df81",
    "791d3befeea2029c",
    "7a7ff421d5892e71",
    "e8fba1d2aa2d8fe4",
    "6c95a2142831b283",
    "4083d1bde8004069",
    "e8a256c23a191bb0",
    "f5f196f371127fe1",
    "13a3b31a9223b100",
    "dee07cf228626efb",
    "574bdfa48b3e6705",
    "5d9761742bbbed4a",
    "cd552ed0200b6fde",
    "790ac466619ced8f",
    "d6a204da1613a898",
    "896cc30994373703",
    "364b1a907c8e3ecd",
];

/// `pinned` is the digest of what the server sent, and then of what the clients sent.
#[track_caller]
fn assert_sends(flags: &str, pinned: [&str; 2]) {
    // Only timed ticks sweep the caches, so the warm-up is the quick way to play.
    let line = format!("bench {flags} --driver graph --warmup 89 --ticks 1 --json");
    let output = Command::new(env!("CARGO_BIN_EXE_repgraph")).args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(["digest", "digest_up"].map(|field| report[field].as_str().unwrap()), pinned, "{line}");
}

#[test]
fn plain() {
    assert_sends(DRIFT, ["1bfcf4d014e16f4c", "da669481109d90d9"]);
}

#[test]
fn game() {
    assert_sends(&format!("{DRIFT} --game"), ["300c66014e1e9e91", "6901e71249117313"]);
}

#[test]
fn game_in_a_crowd_that_fills_the_budget() {
    assert_sends("crowd --connections 12 --game --rtt-ms 100", ["07918a33f38f7512", "f653da63a524d995"]);
}

#[test]
fn budget_with_loss() {
    assert_sends(&format!("{DRIFT} --budget 3000 --loss 0.2 --rtt-ms 80"), ["03bc1fa7a9c85cfb", "529a9900c75a2fa5"]);
}

#[test]
fn dormant_map_actors() {
    assert_sends(&format!("{FOREST} --loss 0.05 --rtt-ms 100"), ["dcdc94e309b3015f", "2424695864e391c0"]);
}

#[test]
fn dormant_spawned_actors() {
    assert_sends(&format!("{FOREST} --spawned --loss 0.05 --rtt-ms 100"), ["30df5379d366cf25", "47d69b22023423ad"]);
}

#[test]
fn royale() {
    assert_sends("royale --connections 12 --loss 0.05 --rtt-ms 100", ["e3727170d8e2d53d", "c4056722180a44fd"]);
}

#[test]
fn simulator_seeds() {
    let digest = |seed| format!("{:016x}", run_seed(seed).unwrap_or_else(|failure| panic!("{failure}")).digest);
    assert_eq!((0..20).map(digest).collect::<Vec<_>>(), SEEDS);
}
