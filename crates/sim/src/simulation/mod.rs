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

mod actions;
mod calls;
mod classes;
mod graphs;
mod healing;
mod lives;
mod mirror;
mod model;
mod plan;
mod players;
mod reads;
mod relevancy;
mod report;
mod run;
mod second_opinion;
mod soak;
mod waits;
mod writes;

use std::panic::{AssertUnwindSafe, catch_unwind};

use self::report::{Broken, Subject};
pub use self::report::{Failure, Paths, Report};
use self::run::Run;
pub use self::soak::{Soak, SoakCounts};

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
    let mut run = Run::new(seed).map_err(|broken| (broken.into_failure(seed, 0, Vec::new()), (None, None)))?;
    (run.trace.follows, run.trace.tick) = (follows, run.model.tick);
    let played = catch_unwind(AssertUnwindSafe(|| run.play())).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(Broken::boxed("panic", text.unwrap_or("it has no message").into()))
    });
    match played {
        Ok(()) => Ok(Report { ticks: run.ticks(), digest: run.digest, paths: run.paths }),
        Err(broken) => Err((broken.into_failure(seed, run.ticks(), run.trace.lines.into()), run.trace.subject)),
    }
}
