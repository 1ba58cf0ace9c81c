//! `demo` as a user runs it, on loopback. The browser tests look at what its page shows.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

fn demo(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_repgraph"));
    command.arg("demo").args(arguments.split(' '));
    command
}

#[track_caller]
fn assert_fails_saying(arguments: &str, cause: &str) {
    let output = demo(arguments).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
}

#[test]
fn the_address_that_it_prints_serves_the_scene() {
    let mut process = demo("crowd --listen 127.0.0.1:0 --seconds 120").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| Some(line.trim().strip_prefix("http://")?.replace('/', ""))).unwrap();
    let report = || {
        let (mut socket, mut response) = (TcpStream::connect(&address).unwrap(), String::new());
        write!(socket, "GET /api/report HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").unwrap();
        socket.read_to_string(&mut response).unwrap();
        response
    };
    // The clients join over the first ticks, and a report is repeated at once until it is most of a second old.
    let mut reports = std::iter::repeat_with(report).inspect(|_| sleep(Duration::from_millis(100))).take(600);
    let joined = reports.find(|response| response.contains(r#""total":500,"#));
    process.kill().unwrap();
    process.wait().unwrap();
    let response = joined.expect("the table never had every client");
    assert!(response.contains(r#""actors":500,"#), "{response}");
}

#[test]
fn measure_has_a_row_for_each_case() {
    let output = demo("--measure --seconds 0").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.starts_with("town: 30 ticks of each case."), "{output:?}");
    assert!(["no inspector", "no page open", "a page open"].iter().all(|case| text.contains(case)), "{text}");
}

#[test]
fn misuse_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_fails_saying(&format!("--listen {}", taken.local_addr().unwrap()), "give another address with --listen");
    assert_fails_saying("--listen 0.0.0.0:0 --seconds 0", "not loopback; give one with --token");
    assert_fails_saying("--token short", "16 to 256 characters");
    assert_fails_saying("nowhere", "possible values: town, small");
}
