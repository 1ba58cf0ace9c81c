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
    "54baf1c49325842c",
    "0226fe81a2107a1a",
    "0d1b9892c4ac553a",
    "4009fc5489a87fff",
    "e4b96fd184cbe50e",
    "432165a2bb614915",
    "7da9f67d0ce7bf55",
    "b2b7088ed242d66b",
    "43c577fd7e8c72b4",
    "d54ab9aacf553251",
    "907a03bd33c8229d",
    "2b7f2db8008355d1",
    "c483cee43f5b8795",
    "84ef92bf09527997",
    "00fe530602351894",
    "dac25b71b8e1a166",
    "7e83b063ef1eeda8",
    "d8699216d09a9977",
    "07984b33593b4363",
    "d04b3ec87b62fe31",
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
    assert_sends(DRIFT, ["9b5fe6be5684d895", "797ea1c7a5480a1f"]);
}

#[test]
fn game() {
    assert_sends(&format!("{DRIFT} --game"), ["ba11977c8762b0e1", "3a518f1bd850f9cf"]);
}

#[test]
fn game_in_a_crowd_that_fills_the_budget() {
    assert_sends("crowd --connections 12 --game --rtt-ms 100", ["ab2a425a331081ba", "ce5d91ae755328a4"]);
}

#[test]
fn budget_with_loss() {
    assert_sends(&format!("{DRIFT} --budget 3000 --loss 0.2 --rtt-ms 80"), ["d2452adb7ee1792a", "38e2783a4542364f"]);
}

#[test]
fn dormant_map_actors() {
    assert_sends(&format!("{FOREST} --loss 0.05 --rtt-ms 100"), ["651e4d43de278630", "b362b39ab4700230"]);
}

#[test]
fn dormant_spawned_actors() {
    assert_sends(&format!("{FOREST} --spawned --loss 0.05 --rtt-ms 100"), ["cdaf67a107aafebc", "806612e9f2396c98"]);
}

#[test]
fn royale() {
    assert_sends("royale --connections 12 --loss 0.05 --rtt-ms 100", ["b3121f70482afd14", "ec6039e7c5ae72f1"]);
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
