//! How `load` steers its two processes: a word on their standard input, answered by a line of JSON.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, TryRecvError};

use anyhow::{Context, Result, bail};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    /// Forget the figures so far.
    Measure,
    /// Give the figures since then.
    Report,
    /// Stop changing the world.
    Still,
    /// Give the digest of what each pawn's client holds, or should hold.
    Check,
    Stop,
}

/// What a process is told from outside: by an interrupt, or by `load`.
pub(crate) struct Orders {
    interrupted: Arc<AtomicBool>,
    from_input: Option<Receiver<Order>>,
}

/// A process that `load` started. It stops when its input closes, so it cannot outlive `load`.
pub(crate) struct Process {
    name: &'static str,
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Orders {
    pub(crate) fn listen(is_controlled: bool) -> Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
            signal_hook::flag::register(signal, interrupted.clone())?;
        }
        let from_input = is_controlled.then(|| {
            let (sender, receiver) = mpsc::sync_channel(1);
            let known = [Order::Measure, Order::Report, Order::Still, Order::Check];
            let parse = move |line: String| known.into_iter().find(|order| format!("{order:?}") == line);
            std::thread::spawn(move || {
                std::io::stdin().lines().map_while(|line| parse(line.ok()?)).try_for_each(|order| sender.send(order))
            });
            receiver
        });
        Ok(Self { interrupted, from_input })
    }

    pub(crate) fn poll(&self) -> Option<Order> {
        if self.interrupted.load(Relaxed) {
            return Some(Order::Stop);
        }
        match self.from_input.as_ref()?.try_recv() {
            Ok(order) => Some(order),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Order::Stop),
        }
    }
}

/// Writes a line to standard output. Unlike `println!`, it does not panic if nobody reads it any more.
pub(crate) fn say(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

impl Process {
    /// Starts this same program with the command `name`.
    pub(crate) fn start(name: &'static str, arguments: &[String]) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args([name, "--controlled"]).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("cannot start `{name}`"))?;
        let answers = BufReader::new(child.stdout.take().context("the process has no output")?).lines();
        Ok(Self { name, child, answers })
    }

    pub(crate) fn ask(&mut self, order: Order) -> Result<Value> {
        let input = self.child.stdin.as_mut().context("the process has no input")?;
        // If it has gone, the missing answer says so.
        input.write_all(format!("{order:?}\n").as_bytes()).ok();
        self.answer()
    }

    pub(crate) fn answer(&mut self) -> Result<Value> {
        match self.answers.next() {
            Some(line) => Ok(serde_json::from_str(&line?)?),
            None => bail!("`{}` ended early, with {}", self.name, self.child.wait()?),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.child.wait().ok();
    }
}
