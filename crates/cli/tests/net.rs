//! `serve`, `bots` and `load` as a user runs them, on loopback.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// A `repgraph serve` on a free port, with the `bots` command that it printed.
struct Serving {
    process: Child,
    bots: String,
    /// What it prints after that.
    lines: Lines<BufReader<ChildStdout>>,
}

impl Serving {
    fn start() -> Self {
        Self::start_with(&[])
    }

    fn start_with(arguments: &[&str]) -> Self {
        let mut command = repgraph("serve crowd --listen 127.0.0.1:0 --seconds 120");
        command.args(arguments);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let line = lines.nth(1).unwrap().unwrap();
        Self { process, lines, bots: line.trim().trim_start_matches("repgraph ").replace("--count 100", "--count 3") }
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn repgraph(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_repgraph"));
    command.args(arguments.split(' '));
    command
}

fn json_of(arguments: &str) -> Value {
    let output = repgraph(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn assert_fails_saying(arguments: &str, cause: &str) {
    let output = repgraph(arguments).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
}

#[test]
fn load_holds_walking_bots_and_finds_them_exact() {
    let report = json_of("load small --connections 12 --hz 10 --seconds 2 --io-threads 2 --bot-threads 2 --json");
    for field in ["connections_held", "replica_checks", "replica_exact"] {
        assert_eq!(report[field], 12, "{field}");
    }
    assert!(report["calls_per_s"].as_u64() > Some(0));
    assert!(report["update_age_ms"]["median"].as_f64().unwrap() <= report["update_age_ms"]["p99"].as_f64().unwrap());
    assert!(report["ticks_late_percent"].is_number() && report["server_cpu_percent"].is_number());
    assert!(report["ruler_us"].as_f64() > Some(0.0));
    if cfg!(target_os = "linux") {
        assert!(report["io_cpu_percent"][1].is_number() && report["io_us_per_conn_tick"].as_f64() > Some(0.0));
    }
}

#[test]
fn load_puts_the_bots_behind_gateways_with_nothing_installed() {
    let report = json_of("load small --game --connections 12 --hz 10 --seconds 1 --gateways 3 --json");
    assert!(report["replica_exact"] == 12 && report["calls_per_s"].as_u64() > Some(0), "{report}");
    assert!(report["packets_out_per_s"] == 0 && report["gateways"][2]["connections"] == 4, "{report}");
}

#[test]
fn bots_that_only_ack_are_checked_too() {
    let report = json_of("load small --game --connections 230 --hz 5 --seconds 1 --json");
    assert!(report["replica_exact"] == 230 && report["calls_per_s"].as_u64() > Some(0), "{report}");
}

#[test]
fn load_puts_the_link_that_it_is_given_between_the_two() {
    let report = json_of("load crowd --connections 1 --seconds 2 --rtt-ms 200 --loss 0.02 --json");
    assert!(report["update_age_ms"]["median"].as_f64() >= Some(100.0));
    assert_eq!(report["replica_exact"], 1);
}

#[test]
fn load_plays_a_game_with_input_and_late_acks_and_finds_the_bots_exact() {
    let report = json_of("load small --game --connections 12 --hz 10 --seconds 2 --bot-threads 3 --json");
    assert_eq!((&report["game"], &report["replica_exact"]), (&true.into(), &12.into()));
    assert!(report["calls_per_s"].as_u64() > Some(0));
    // Two of the bots are five ticks late.
    assert!(report["input_echo_ms"]["max"].as_f64() >= Some(500.0), "{report}");
}

#[test]
fn bots_join_a_game_with_the_command_that_serve_prints() {
    let serving = Serving::start_with(&["--game"]);
    let report = json_of(&format!("{} --seconds 2 --json", serving.bots));
    assert!(report["connections_held"] == 3 && report["input_echo_ms"]["median"].is_number(), "{report}");
}

#[test]
fn bots_join_with_the_command_that_serve_prints() {
    let serving = Serving::start();
    let report = json_of(&format!("{} --seconds 2 --json", serving.bots));
    assert_eq!(report["connections_held"], 3);
    assert!(report["bytes_down_per_conn_s"].as_u64() > Some(0));
}

#[test]
fn serve_offers_its_metrics_at_the_address_that_it_prints() {
    let mut serving = Serving::start_with(&["--metrics", "127.0.0.1:0"]);
    let line = serving.lines.next().unwrap().unwrap();
    let address = line.strip_prefix("Metrics are at http://").unwrap().strip_suffix("/metrics").unwrap();
    let scrape = |name: &str| {
        let (mut stream, mut page) = (TcpStream::connect(address).unwrap(), String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        let value = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {name} in {page}")).parse::<f64>().unwrap()
    };
    assert_eq!(scrape("repgraph_sent_bytes_total"), 0.0);

    json_of(&format!("{} --seconds 1 --json", serving.bots));
    let deadline = Instant::now() + Duration::from_secs(60);
    while scrape("repgraph_connections_opened_total") < 3.0 || scrape("repgraph_received_calls_total") == 0.0 {
        assert!(Instant::now() < deadline, "the bots were never counted");
        std::thread::sleep(Duration::from_millis(100));
    }
    for name in ["actors", "sent_bytes_total", "tick_seconds_sum", r#"phase_seconds_bucket{phase="serve",le="+Inf"}"#] {
        assert!(scrape(&format!("repgraph_{name}")) > 0.0, "{name}");
    }
}

#[test]
fn bots_with_fast_input_send_as_many_packets_as_their_send_rate_allows() {
    let rates = |flags: &str| {
        let report = json_of(&format!("load small --connections 4 --hz 5 --seconds 2 --input-hz 60 --json{flags}"));
        ["calls_per_s", "packets_in_per_s"].map(|field| report[field].as_u64().unwrap())
    };
    let ([capped_calls, capped_packets], [_, free_packets]) = (rates(""), rates(" --send-rate 0"));
    assert!(
        capped_calls > 2 * capped_packets && free_packets > 2 * capped_packets,
        "{capped_calls} {capped_packets} {free_packets}"
    );
}

#[cfg(unix)]
mod deploys {
    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

    use super::*;

    fn signal(process: &Child, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", process.id())]).status().unwrap().success());
    }

    #[track_caller]
    fn wait_until(mut is_done: impl FnMut() -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !is_done() {
            assert!(Instant::now() < deadline);
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    #[test]
    fn serve_drains_on_sigterm_and_ends_when_the_last_has_left() {
        let mut serving = Serving::start_with(&["--health", "127.0.0.1:0", "--drain-seconds", "100"]);
        let line = serving.lines.next().unwrap().unwrap();
        let address = line.strip_prefix("The health check is at http://").unwrap().strip_suffix("/ready").unwrap();
        let readiness = || {
            let (mut stream, mut page) = (TcpStream::connect(address).unwrap(), String::new());
            stream.write_all(b"GET /ready HTTP/1.0\r\n\r\n").unwrap();
            stream.read_to_string(&mut page).unwrap();
            page.lines().last().unwrap().to_owned()
        };
        let mut bots = repgraph(&format!("{} --controlled", serving.bots));
        let mut bots = bots.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(bots.stdout.take().unwrap()).lines();
        assert_eq!((answers.next().unwrap().unwrap(), readiness()), (r#"{"held":3}"#.into(), "ok".into()));

        signal(&serving.process, "TERM");
        wait_until(|| readiness() == "draining");
        assert_fails_saying(&serving.bots, "shutting down");
        bots.stdin.as_mut().unwrap().write_all(b"Report\n").unwrap();
        assert_eq!(serde_json::from_str::<Value>(&answers.next().unwrap().unwrap()).unwrap()["connections_held"], 3);
        assert!(bots.wait().unwrap().success());
        wait_until(|| serving.process.try_wait().unwrap().is_some_and(|status| status.success()));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn bots_check_a_chain_against_the_systems_roots_and_sighup_renews_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
        let issue = |root_name: &str| {
            let authority = |name: &str| {
                let mut params = CertificateParams::default();
                params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
                params.distinguished_name.push(DnType::CommonName, name);
                params
            };
            let [root_key, middle_key, key] = [(); 3].map(|()| KeyPair::generate().unwrap());
            let root = CertifiedIssuer::self_signed(authority(root_name), root_key).unwrap();
            let middle = CertifiedIssuer::signed_by(authority("middle"), middle_key, &root).unwrap();
            let leaf = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &middle).unwrap();
            for (name, pem) in
                [(root_name, root.pem()), ("chain", leaf.pem() + &middle.pem()), ("key", key.serialize_pem())]
            {
                std::fs::write(path(name), pem).unwrap();
            }
        };
        issue("first");
        let serving = Serving::start_with(&["--cert", &path("chain"), "--key", &path("key")]);
        let joins_trusting = |root: &str| {
            let mut bots =
                repgraph(&format!("{}--count 1 --seconds 0", serving.bots.split_once("--fingerprint").unwrap().0));
            bots.env("SSL_CERT_FILE", path(root)).env_remove("SSL_CERT_DIR").output().unwrap().status.success()
        };
        issue("second");
        assert_eq!(["first", "second"].map(joins_trusting), [true, false]);
        signal(&serving.process, "HUP");
        wait_until(|| joins_trusting("second"));
        std::fs::write(path("key"), "half written").unwrap();
        signal(&serving.process, "HUP");
        assert_eq!(["first", "second"].map(joins_trusting), [false, true]);
    }
}

#[test]
fn serve_names_a_metrics_address_that_it_cannot_use() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let (start, address) = ("serve crowd --listen 127.0.0.1:0 --seconds 1 --metrics", taken.local_addr().unwrap());
    assert_fails_saying(&format!("{start} {address}"), &format!("cannot serve --metrics on {address}: "));
    assert_fails_saying(&format!("{start} 9464"), "invalid value '9464' for '--metrics <ADDR>'");
}

#[test]
fn bots_with_the_wrong_fingerprint_say_so() {
    let serving = Serving::start();
    let (start, _) = serving.bots.split_once("--fingerprint").unwrap();
    assert_fails_saying(&format!("{start}--fingerprint {} --count 1", "0".repeat(64)), "the server's fingerprint is");
}

#[test]
fn serve_names_what_keeps_it_from_starting() {
    let taken = UdpSocket::bind("127.0.0.1:0").unwrap();
    assert_fails_saying(&format!("serve crowd --listen {}", taken.local_addr().unwrap()), "already in use");
    assert_fails_saying("serve crowd --cert missing-cert.pem --key missing-key.pem", "missing-cert.pem");
    assert_fails_saying("load crowd --budget 5", "budget is 5 bytes a second");
}
