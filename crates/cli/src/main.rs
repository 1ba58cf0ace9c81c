//! The `repgraph` command. Each subcommand is a module with its own `Args` and `run`.

mod bench;
mod demo;
mod heap;
mod net;
mod record;
mod replay;
mod scenes;
mod schema;
mod simulate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Replicates a game world from one server to thousands of clients.
#[derive(Parser)]
#[command(name = "repgraph", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Times the server on a scene, with real clients that are checked against brute force
    Bench(bench::Args),
    /// Plays a scene with simulated clients, and shows it live in a web page
    Demo(demo::Args),
    /// Hosts a scene over QUIC, for `bots` to join
    Serve(net::serve::Args),
    /// Holds players' connections for a world whose authority is on NATS. It needs no game code
    Gateway(net::gateway::Args),
    /// Joins real clients to a `serve`. They walk by calling the server
    Bots(net::bots::Args),
    /// Runs `serve` and `bots` on loopback, measures them, and checks every client against the server
    Load(net::load::Args),
    /// Plays seeded games on faulty links, and checks the promises on every tick
    Simulate(simulate::Args),
    /// Opens a recording in a web page with a time slider, says what it holds, or exports its movement
    Replay(replay::Args),
    /// Compares manifests, and writes their types for other languages
    #[command(subcommand)]
    Schema(schema::Command),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Bench(args) => bench::run(&args),
        Command::Demo(args) => demo::run(&args),
        Command::Serve(args) => net::serve::run(&args),
        Command::Gateway(args) => net::gateway::run(&args),
        Command::Bots(args) => net::bots::run(&args),
        Command::Load(args) => net::load::run(&args),
        Command::Simulate(args) => simulate::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Schema(command) => return schema::run(&command),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    // Whoever read the output has had enough of it.
    if error.downcast_ref::<std::io::Error>().is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::FAILURE;
    }
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
