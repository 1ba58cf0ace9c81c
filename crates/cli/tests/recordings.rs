//! `repgraph bench` with `--recording` and `--link`, on files that the tests write.

use std::fmt::Write;
use std::process::{Command, Output};

use serde_json::{Value, json};

/// More clients than the 16 that a plain run checks.
const SCENE: &str = "crowd --connections 20 --actors 24 --movers 24 --driver graph";

/// Runs the bench with `text` as the file of `flag`.
fn bench(flag: &str, text: &str, flags: &str) -> Output {
    let test = std::thread::current().name().unwrap().to_owned();
    let path = format!("{}/{test}.csv", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_repgraph"));
    command.args(["bench", flag, &path]).args(flags.split_whitespace()).output().unwrap()
}

fn printed(flag: &str, text: &str, flags: &str) -> String {
    let output = bench(flag, text, &format!("{SCENE} {flags}"));
    assert!(output.status.success(), "{flags}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn report(flag: &str, text: &str, flags: &str) -> Value {
    serde_json::from_str(&printed(flag, text, &format!("{flags} --json"))).unwrap()
}

/// Forty ticks. One actor runs in a circle, one jumps 20 m twice, and two take turns with a gap between them.
fn a_match() -> String {
    let mut text = String::from("actor,tick,x,y,z,yaw,team\n");
    for tick in 0..40 {
        let (turn, walked) = (f64::from(tick) / 8.0, f64::from(tick) * 0.3);
        writeln!(text, "Zoë,{tick},{},1,{},{turn},red", 4.0 * turn.cos(), 4.0 * turn.sin()).unwrap();
        writeln!(text, "\"Smith, J\",{tick},{walked},0,{},,blue", tick / 15 * 20).unwrap();
        if !(18..22).contains(&tick) {
            writeln!(text, "guest {},{tick},5,0,{walked},0,blue", tick / 20).unwrap();
        }
    }
    text
}

#[test]
fn copies_of_a_match_fill_the_scene_and_are_drawn_within_a_centimetre() {
    let report = report("--recording", &a_match(), "--hz 20 --rtt-ms 100 --warmup 60 --ticks 20");
    assert_eq!(
        report["recording"],
        json!({ "rows": 116, "ticks": 40, "actors": 4, "most_at_once": 3, "teleports": 2 })
    );
    assert_eq!((&report["hz"], &report["replica_exact"]), (&json!(20.0), &json!(20)));
    assert!(report["relevant_per_conn"].as_f64() > Some(20.0), "{report}");
    for figure in ["median", "p99"] {
        assert!((0.1..1.0).contains(&report["drawn_error_cm"][figure].as_f64().unwrap()), "{report}");
    }
    // Half of the round trip, and about a tick to interpolate over.
    assert!((100.0..150.0).contains(&report["drawn_delay_ms"]["median"].as_f64().unwrap()), "{report}");
}

#[test]
fn a_starved_client_draws_further_from_the_recording() {
    let report = report("--recording", &a_match(), "--hz 20 --budget 1000 --warmup 60 --ticks 10");
    assert!(report["drawn_error_cm"]["p99"].as_f64() > Some(2.0), "{report}");
}

#[test]
fn a_match_whose_pawns_come_and_go_ends_exact_as_a_game_and_under_both_kernels() {
    let flags = "--hz 28.6 --game --loss 0.1 --rtt-ms 100 --warmup 90 --ticks 1";
    let [simd, scalar] =
        ["auto", "scalar"].map(|it| report("--recording", &a_match(), &format!("{flags} --simd {it}")));
    assert_eq!((&simd["replica_exact"], &simd["digest"]), (&json!(20), &scalar["digest"]));
}

#[test]
fn the_table_says_what_was_read_and_how_it_is_drawn() {
    let table = printed("--recording", &a_match(), "--hz 20 --ticks 1");
    for words in ["116 rows", "2 teleports", "error against the recording", "delay behind the server", "20 of 20"] {
        assert!(table.contains(words), "{words} is not in:\n{table}");
    }
}

#[test]
fn a_link_with_spikes_and_losses_cuts_nobody_off() {
    let link = "sent_ms,round_trip_ms\n0,20\n500,800\n1000,\n1500,30";
    let report = report("--link", link, "--warmup 90 --ticks 1");
    assert_eq!((&report["cut_off"], &report["replica_exact"]), (&json!([]), &json!(20)));
}

#[test]
fn a_stall_cuts_off_the_clients_that_meet_it_and_the_others_end_exact() {
    // A lap is 60 s, so the clients start 3 s apart. In 14 s, only 0 and 1 lose the first 10 s of the stall.
    let link = "sent_ms,round_trip_ms\n0,20\n3500,\n15000,20\n45000,20";
    for game in ["", "--game"] {
        let report = report("--link", link, &format!("--warmup 419 --ticks 1 {game}"));
        let cut_off = report["cut_off"].as_array().unwrap();
        assert_eq!(cut_off.iter().map(|it| &it["client"]).collect::<Vec<_>>(), [0, 1], "{report}");
        assert!(cut_off.iter().all(|it| it["reason"] == "timed out"), "{report}");
        assert_eq!((&report["replica_checks"], &report["replica_exact"]), (&json!(18), &json!(18)));
    }
    assert!(printed("--link", link, "--warmup 419 --ticks 1").contains("cut off by their link: 2"));
}

#[test]
fn a_bad_file_or_flag_is_named_before_anything_runs() {
    let cases = [
        ("--recording", "tick,actor,x,y,z\n0,a,0,up,0", "--hz 20", "line 2, column 4 (y)"),
        ("--recording", "", "", "--hz"),
        ("--recording", "", "--hz 0", "from 1 to 1000"),
        ("--recording", "", "--hz 20 royale", "--recording does not apply"),
        ("--recording", "", "--hz 20 crowd --movers 3", "--movers"),
        ("--link", "sent_ms,round_trip_ms\n0,slow", "", "line 2, column 2 (round_trip_ms)"),
        ("--link", "", "--hz 20", "--recording"),
    ];
    for (flag, text, flags, cause) in cases {
        let Output { status, stdout, stderr } = bench(flag, text, flags);
        let message = String::from_utf8(stderr).unwrap();
        assert!(status.code() == Some(2) && stdout.is_empty() && message.contains(cause), "{flags}: {message}");
    }
}
