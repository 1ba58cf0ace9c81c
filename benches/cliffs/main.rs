//! Things that games do, each timed against the same world without it. `cargo bench --bench cliffs -- NAME` runs the
//! cases whose names match, and fails if a ratio is over its limit.

mod bursts;
mod characters;
mod crowds;
mod lists;
mod stage;
mod worlds;

use std::process::ExitCode;

use repgraph::Result;

/// One comparison.
struct Ratio {
    what: &'static str,
    measured: f64,
    against: f64,
    unit: &'static str,
    limit: f64,
}

impl Ratio {
    fn of_times(what: &'static str, [measured, against]: [f64; 2], limit: f64) -> Self {
        Self { what, measured, against, unit: "ms", limit }
    }
}

type Case = fn() -> Result<Vec<Ratio>>;

const CASES: &[(&str, Case)] = &[
    ("classes", characters::classes),
    ("writes", characters::writes),
    ("families", worlds::families),
    ("groups", worlds::groups),
    ("town", worlds::town),
    ("properties", crowds::properties),
    ("multicasts", crowds::multicasts),
    ("send rates", crowds::send_rates),
    ("lists", lists::edits),
    ("sleepers", bursts::sleepers),
    ("meeting", bursts::meeting),
    ("entering", bursts::entering),
];

fn main() -> Result<ExitCode> {
    let names: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let (mut count, mut over) = (0, 0);
    println!("{:11} {:62} {:>12} {:>12} {:>6} {:>6}", "Case", "", "Measured", "Against", "Ratio", "Limit");
    for (name, case) in CASES.iter().filter(|case| names.is_empty() || names.iter().any(|name| case.0.contains(name))) {
        for Ratio { what, measured, against, unit, limit } in case()? {
            let ratio = measured / against;
            let verdict = if ratio <= limit { "" } else { "  over" };
            println!("{name:11} {what:62} {measured:9.3} {unit} {against:9.3} {unit} {ratio:6.2} {limit:6.2}{verdict}");
            count += 1;
            over += usize::from(ratio > limit);
        }
    }
    println!("{over} of {count} ratios are over their limits");
    Ok(if over == 0 && count > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
