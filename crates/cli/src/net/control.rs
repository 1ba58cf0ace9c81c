//! How `load` steers its processes: a word on their standard input, answered by a line of JSON.

use std::io::{BufRead, BufReader, IsTerminal, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use signal_hook::consts::{SIGINT, SIGTERM};

pub(super) const STATUS_INTERVAL: Duration = Duration::from_secs(1);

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
    /// Tick at `--overload-hz`.
    Overload,
    /// Tick at `--hz` again.
    Ease,
    /// Read the certificate again.
    Renew,
    Drain,
    Stop,
}

/// What a process is told from outside: by an interrupt, or by `load`.
pub(crate) struct Orders {
    /// The order that each signal gives, and whether it has come.
    signals: Vec<(i32, Order, Arc<AtomicBool>)>,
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
        let from_input = is_controlled.then(|| {
            let (sender, receiver) = mpsc::sync_channel(1);
            let known = [Order::Measure, Order::Report, Order::Still, Order::Check, Order::Overload, Order::Ease];
            let parse = move |line: String| known.into_iter().find(|order| format!("{order:?}") == line);
            std::thread::spawn(move || {
                std::io::stdin().lines().map_while(|line| parse(line.ok()?)).try_for_each(|order| sender.send(order))
            });
            receiver
        });
        Self { signals: Vec::new(), from_input }.on_signal(SIGINT, Order::Stop)?.on_signal(SIGTERM, Order::Stop)
    }

    pub(crate) fn on_signal(mut self, signal: i32, order: Order) -> Result<Self> {
        let has_come = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(signal, has_come.clone())?;
        self.signals.retain(|(other, ..)| *other != signal);
        self.signals.push((signal, order, has_come));
        Ok(self)
    }

    pub(crate) fn poll(&self) -> Option<Order> {
        if let Some((_, order, has_come)) = self.signals.iter().find(|(.., has_come)| has_come.load(Relaxed)) {
            // A stop holds, for each loop that asks.
            has_come.store(*order == Order::Stop, Relaxed);
            return Some(*order);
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

/// Writes a line that takes the place of the last, if a terminal shows it.
pub(super) fn show_status(line: &str) {
    if std::io::stderr().is_terminal() {
        eprint!("\r{line:<79}");
    } else {
        eprintln!("{line}");
    }
}

impl Process {
    /// Starts this same program with the command `name`.
    pub(crate) fn start(name: &'static str, arguments: &[String]) -> Result<Self> {
        Self::start_with(name, arguments, None)
    }

    /// The same with a variable in its environment, where other users cannot read it.
    pub(crate) fn start_with(name: &'static str, arguments: &[String], secret: Option<(&str, &str)>) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.envs(secret);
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
