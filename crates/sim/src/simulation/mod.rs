//! A deterministic simulation of a whole game, which checks the library's promises on every tick.
//!
//! A seed picks the classes' tuning, the graph, the budgets and the link faults, and then drives the public API at
//! random. docs/promises.md says what is checked.
//!
//! ```
//! let report = repgraph_sim::simulation::run_seed(1)?;
//! assert!(report.ticks >= 2_000);
//! # Ok::<(), repgraph_sim::simulation::Failure>(())
//! ```

mod bystanders;
mod calls;
mod checker;
mod classes;
mod earlier;
mod game;
mod gateways;
mod graphs;
mod inputs;
mod journal;
mod model;
mod network;
mod plan;
mod players;
mod report;
mod run;
mod soak;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use self::plan::Plan;
use self::report::{Broken, Subject, Trace};
pub use self::report::{Failure, Paths, Report};
use self::run::Run;
pub use self::soak::{Soak, SoakCounts};
use crate::portable::Rng;

/// What every part of a run shares. They all draw from one random stream, so the order of their draws makes the run.
struct Context {
    rng: Rng,
    plan: Plan,
    now: Duration,
    paths: Paths,
    trace: Trace,
}

/// Runs one seed. The same seed always gives the same result. A panic in the engine is a failure too.
pub fn run_seed(seed: u64) -> Result<Report, Failure> {
    let (first, subject) = match attempt(seed, None) {
        Ok(report) => return Ok(report),
        Err(failed) => failed,
    };
    match attempt(seed, Some(subject)) {
        Err((second, _)) if (second.tick, &second.detail) == (first.tick, &first.detail) => Err(second),
        _ => Err(Failure { check: "determinism", detail: format!("a replay did not repeat this: {first}"), ..first }),
    }
}

fn attempt(seed: u64, follows: Option<Subject>) -> Result<Report, (Failure, Subject)> {
    let mut run = Run::new(seed, follows).map_err(|broken| (broken.into_failure(seed, 0, Vec::new()), (None, None)))?;
    let played = catch_unwind(AssertUnwindSafe(|| run.play())).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(Broken::boxed("panic", text.unwrap_or("it has no message").into()))
    });
    run.finish(seed, played)
}
