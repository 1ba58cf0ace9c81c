//! Pins every byte that is sent in a few runs, so that a change which should not alter the wire can prove it.
//!
//! A change that is meant to alter the bytes pins them again, in a commit of its own that says why. A failure prints the
//! new values.

mod pinned;

use std::process::Command;

use pinned::{BENCH_FLAGS, BENCHES, SEEDS};
use repgraph_sim::simulation::run_seed;
use serde_json::Value;

/// The digest of what the server sent, and then of what the clients sent.
fn digests(flags: &str) -> [String; 2] {
    let line = format!("bench {flags} --json");
    let output = Command::new(env!("CARGO_BIN_EXE_repgraph")).args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    ["digest", "digest_up"].map(|field| report[field].as_str().unwrap().to_owned())
}

#[test]
fn scenes() {
    let sent = BENCHES.map(|(scene, _)| digests(&format!("{scene} {BENCH_FLAGS}")));
    assert_eq!(sent, BENCHES.map(|(_, pinned)| pinned));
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
            .map(|flags| digests(&format!("{game} {flags} --driver graph --warmup 19 --ticks 1")));
    others.into_iter().for_each(|other| assert_eq!(other, first));
}
