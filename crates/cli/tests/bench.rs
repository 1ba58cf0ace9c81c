//! `repgraph bench` as a script sees it, on small worlds.

use std::process::{Command, Output};

use repgraph_sim::scenes::drift::{Interest, Scene, World};
use serde_json::Value;

/// Enough connections for the server to share them out among threads.
const DRIFT: &str = "medium --connections 80 --actors 1000 --movers 200 --side 900 --warmup 2 --ticks 6";
const FOREST: &str = "forest --connections 30 --actors 5030 --side 600 --warmup 10 --ticks 10 --driver graph";

fn bench(flags: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_repgraph")).arg("bench").args(flags.split_whitespace()).output().unwrap()
}

fn printed(flags: &str) -> String {
    let output = bench(flags);
    assert!(output.status.success(), "{flags}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn reports<const N: usize>(flags: &str) -> [Value; N] {
    let lines: Vec<Value> =
        printed(&format!("{flags} --json")).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    lines.try_into().expect("a line for each driver")
}

fn number(report: &Value, path: &str) -> f64 {
    report.pointer(&format!("/{path}")).and_then(Value::as_f64).unwrap_or_else(|| panic!("no {path} in {report}"))
}

#[test]
fn a_plot_has_a_point_for_each_driver_and_each_halving() {
    let path = format!("{}/plot.svg", env!("CARGO_TARGET_TMPDIR"));
    let flags = "crowd --connections 5 --actors 5 --movers 5 --warmup 1 --ticks 2 --json --plot";
    let run = |path: &str| {
        Command::new(env!("CARGO_BIN_EXE_repgraph")).arg("bench").args(flags.split(' ')).arg(path).output().unwrap()
    };
    let lines = String::from_utf8(run(&path).stdout).unwrap();
    let counts: Vec<f64> =
        lines.lines().map(|line| number(&serde_json::from_str(line).unwrap(), "connections")).collect();
    assert_eq!(counts, [5.0, 5.0, 2.0, 2.0, 1.0, 1.0]);
    let svg = std::fs::read_to_string(&path).unwrap();
    assert!(
        svg.contains("graph driver") && svg.contains("naive driver") && svg.matches("<circle").count() == 6,
        "{svg}"
    );

    let refused = run(&format!("{path}/inside-a-file.svg"));
    assert!(refused.stdout.is_empty() && String::from_utf8_lossy(&refused.stderr).contains("--plot: cannot write"));
}

#[test]
fn json_has_a_line_for_each_driver_with_every_field() {
    let [graph, naive] = reports(&format!("{DRIFT} --simd scalar"));
    for (report, driver) in [(&graph, "graph"), (&naive, "naive")] {
        let words = ["subject", "scene", "driver", "simd"].map(|field| report[field].as_str().unwrap());
        assert_eq!(words, ["repgraph", "medium", driver, "scalar"]);
        let counts = ["threads", "ticks", "replica_checks", "replica_exact"].map(|field| number(report, field));
        assert_eq!(counts, [1.0, 6.0, 16.0, 16.0]);
        for field in ["total_ms/median", "total_ms/p99", "phases_ms/tick", "bytes_per_conn_s", "bytes_per_update"] {
            assert!(number(report, field) > 0.0, "{field}");
        }
        assert!(number(report, "client_us") >= 0.0);
        assert!(number(report, "server_heap_mb") > 0.0 && number(report, "allocations_per_tick") >= 0.0);
    }
    assert!(number(&graph, "speedup") > 0.0 && number(&naive, "ns_per_pair") > 0.0);
}

#[test]
fn what_the_clients_decode_is_what_the_world_owes() {
    let mut world = World::new(Scene { connections: 80, actors: 1000, movers: 200, side: 900.0 }, 1);
    let mut interest = Interest::new(&world);
    let mut step = || {
        world.step();
        interest.update(&world);
        [interest.relevant.iter().map(Vec::len).sum(), interest.count_updates(&world)]
    };
    let timed = [(); 8].map(|()| step()).split_at(2).1.to_vec();
    let [relevant, updates] = [0, 1].map(|column| timed.iter().map(|row| row[column]).sum::<usize>() as f64 / 6.0);

    let [report] = reports(&format!("{DRIFT} --driver graph"));
    assert!((number(&report, "relevant_per_conn") - relevant / 80.0).abs() < 0.01);
    assert!((number(&report, "updates_per_tick") / updates - 1.0).abs() < 0.005);
}

#[test]
fn the_digest_follows_the_seed_and_not_the_threads_the_kernels_or_the_driver() {
    for link in ["", "--loss 0.2 --rtt-ms 80 --budget 3000"] {
        let digest = |flags| reports::<1>(&format!("{DRIFT} {link} --driver {flags}"))[0]["digest"].clone();
        let usual = digest("graph");
        for flags in ["graph --threads 2", "graph --simd portable", "graph --simd scalar", "naive --threads 3"] {
            assert_eq!(digest(flags), usual, "{link} {flags}");
        }
        assert_ne!(digest("graph --seed 2"), usual);
    }
}

#[test]
fn the_table_gives_time_speed_up_bytes_memory_and_checks() {
    let table = printed(DRIFT);
    for words in ["80 connections", "Time a tick", "Speed-up", "ns for each pair", "Bytes an", "heap", "16 of 16"] {
        assert!(table.contains(words), "{words} is not in:\n{table}");
    }
}

#[test]
fn a_bad_flag_or_value_is_named() {
    let cases = [
        ("--tikcs 5", "--tikcs"),
        ("enormous", "enormous"),
        ("--ticks 0", "--ticks"),
        ("--threads 0", "--threads"),
        ("--driver fast", "--driver"),
        ("--simd mmx", "--simd"),
        ("--loss 1.5", "--loss"),
        ("--loss NaN", "--loss"),
        ("--rtt-ms -1", "--rtt-ms"),
        ("--side 0", "--side"),
        ("--budget 0", "--budget"),
        ("--connections 0", "--connections"),
        ("crowd --connections 501", "--connections"),
        ("crowd --movers 501", "--movers"),
        ("crowd --spawned", "--spawned"),
        ("royale --actors 10", "--actors"),
        ("royale --connections 101", "--connections"),
        ("forest --far-actors 16000000", "--far-actors"),
    ];
    for (flags, name) in cases {
        let Output { status, stdout, stderr } = bench(flags);
        let message = String::from_utf8(stderr).unwrap();
        assert_eq!((status.code(), stdout.len()), (Some(2), 0), "{flags}");
        assert!(message.lines().next().unwrap().contains(name), "{flags}: {message}");
    }
}

#[test]
fn a_tight_budget_is_kept_and_favours_near_actors() {
    let [report] = reports("crowd --connections 8 --driver graph --budget 16000 --warmup 10 --ticks 20");
    assert_eq!(number(&report, "connections_over_budget"), 0.0);
    assert!((14_000.0..18_000.0).contains(&number(&report, "bytes_per_conn_s")), "{report}");
    let (near, far) = (number(&report, "update_intervals/0/mean_ms"), number(&report, "update_intervals/3/mean_ms"));
    assert!(near < far && far <= number(&report, "longest_wait_ms"), "{report}");
}

#[test]
fn no_actor_starves_in_a_battle() {
    let [report] = reports("battle --connections 2 --driver graph --budget 64000 --ticks 40");
    // A quarter of the actors fit in a tick, and the lowest weight is under half of the mean: about ten ticks.
    assert!(number(&report, "longest_wait_ms") < 1000.0, "{report}");
}

#[test]
fn royale_is_exact_under_both_drivers_and_after_loss() {
    let [graph, naive] = reports("royale --connections 6 --warmup 0 --ticks 10");
    let [lossy] = reports("royale --connections 6 --warmup 40 --ticks 2 --loss 0.3 --rtt-ms 100 --driver graph");
    assert_eq!([graph, naive, lossy].map(|report| number(&report, "replica_exact")), [6.0; 3]);
}

#[test]
fn trees_that_do_not_change_cost_bytes_only_when_they_are_spawned() {
    let cost = |flags| number(&reports::<1>(&format!("{FOREST} {flags}"))[0], "unchanged_dormant_bytes_per_conn_s");
    assert_eq!(cost("--far-actors 5000"), 0.0);
    assert!(cost("--spawned") > 0.0);
}

#[test]
fn the_servers_heap_grows_with_its_actors() {
    let heap = |actors| {
        let flags = format!("small --connections 1 --movers 1 --actors {actors} --driver graph --warmup 0 --ticks 1");
        number(&reports::<1>(&flags)[0], "server_heap_mb")
    };
    // An actor's position and id alone take 20 bytes.
    assert!(heap(50_001) - heap(1) > 1.0);
}

#[test]
fn a_game_with_inputs_sends_them_up_and_ends_exact() {
    let game = "crowd --connections 12 --game --driver graph --warmup 30 --ticks 20";
    let [[calls], [inputs]] = ["", "--inputs"].map(|flag| reports(&format!("{game} {flag}")));
    assert_eq!((&calls["inputs"], &inputs["inputs"]), (&false.into(), &true.into()));
    assert_ne!(calls["digest_up"], inputs["digest_up"]);
    assert_eq!(number(&inputs, "replica_exact"), 12.0);
    assert_eq!(bench("crowd --inputs").status.code(), Some(2));
}
