//! The server and the client as two processes, on loopback.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

struct Terminal {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Terminal {
    fn run(program: &str, arguments: &[&str]) -> Self {
        let mut process =
            Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    fn type_line(&mut self, line: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn wait_for(&mut self, text: &str) -> String {
        let found = self.output.by_ref().map(Result::unwrap).find(|line| line.contains(text));
        found.unwrap_or_else(|| panic!("it ended without printing {text:?}"))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.process.kill().ok();
    }
}

#[test]
fn a_client_joins_with_the_printed_command_chats_and_is_told_of_the_end() {
    let mut server = Terminal::run(env!("CARGO_BIN_EXE_arena-server"), &["127.0.0.1:0"]);
    let command = server.wait_for("arena-client").replace("NAME", "red");
    let arguments: Vec<_> = command.split(' ').skip_while(|&word| word != "arena-client").skip(1).collect();
    let mut client = Terminal::run(env!("CARGO_BIN_EXE_arena-client"), &arguments);
    client.wait_for("red 0/0");
    client.type_line("anyone here?");
    client.wait_for("<red> anyone here?");
    server.type_line("");
    client.wait_for("the arena has closed");
    assert!(server.process.wait().unwrap().success());
}
