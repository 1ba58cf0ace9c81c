//! docs/tutorial.md has these sources, and they do what it says.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
const PLAYER: &str = env!("CARGO_BIN_EXE_player");

struct Program(Child, Receiver<String>);

impl Program {
    fn start(path: &str, arguments: &[&str]) -> Self {
        let mut child =
            Command::new(path).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self(child, lines)
    }

    fn prints(&self, part: &str) -> String {
        std::iter::from_fn(|| self.1.recv_timeout(PATIENCE).ok()).find(|line| line.contains(part)).expect(part)
    }

    fn types(&mut self, line: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{line}").unwrap();
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[test]
fn the_page_has_each_source_whole() {
    let page = include_str!("../../../docs/tutorial.md");
    let snippets: Vec<_> = page.split("```").filter_map(|block| block.strip_prefix("rust\n")).collect();
    let sources =
        [include_str!("../src/lib.rs"), include_str!("../src/bin/server.rs"), include_str!("../src/bin/player.rs")];
    assert_eq!(snippets, sources);
}

#[test]
fn two_players_see_each_other_walk_out_of_sight_and_back() {
    let server = Program::start(env!("CARGO_BIN_EXE_server"), &["127.0.0.1:0"]);
    let invitation = server.prints("cargo run --bin player");
    let [.., address, fingerprint, _] = invitation.split(' ').collect::<Vec<_>>()[..] else { panic!("{invitation}") };
    let [mut red, blue] = ["red", "blue"].map(|name| Program::start(PLAYER, &[address, fingerprint, name]));
    red.prints(r#""blue" is at 0, 0"#);
    blue.prints(r#""red" is at 0, 0"#);

    red.types("ddw");
    blue.prints(r#""red" is at 2, 1"#);
    red.types("dddddddddd");
    blue.prints(r#""red" is gone: NotRelevant"#);
    red.types("aaa");
    blue.prints(r#""red" is at 9, 1"#);

    let refused = Command::new(PLAYER).args([address, fingerprint, "a-name-that-is-too-long"]).output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("pick a shorter name"), "{refused:?}");
}
