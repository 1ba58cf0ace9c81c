//! The `repgraph` command. Each subcommand is a module with its own `Args` and `run`.

mod bench;
mod heap;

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
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Bench(args) => bench::run(&args),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
