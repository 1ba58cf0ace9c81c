//! What must be the same on every platform, as one program that needs no clock, file or thread.
//!
//! `scripts/platform-check` runs it on wasm32 and on ARM.
// With `cfg(test)` the borrowed modules would ask for the command's test helpers.
#![cfg(not(test))]

mod bench;
#[allow(dead_code, reason = "the command uses the rest")]
#[path = "../../cli/src/heap.rs"]
mod heap;
#[path = "../../cli/tests/pinned/mod.rs"]
mod pinned;
mod quantizing;
#[allow(dead_code, reason = "the command uses the rest")]
#[path = "../../cli/src/scenes.rs"]
mod scenes;
mod wide_numbers;

use std::fmt::Debug;
use std::process::ExitCode;

use anyhow::Result;
use repgraph_sim::simulation::run_seed;

fn main() -> ExitCode {
    std::panic::set_hook(Box::new(|panic| print(&panic.to_string())));
    let mut passes = vec![
        check("quantizing", quantizing::digest(), quantizing::PINNED),
        check("a call's number past 32 bits", wide_numbers::call(), wide_numbers::NO_SUCH_CALL),
        check("a class's number past 32 bits", wide_numbers::class(), wide_numbers::NO_SUCH_CLASS),
    ];
    for (scene, pinned) in pinned::BENCHES {
        passes.push(check(scene, bench::digests(&format!("{scene} {}", pinned::BENCH_FLAGS)), pinned));
    }
    for (seed, pinned) in (0..).zip(pinned::SEEDS) {
        let digest = run_seed(seed).map(|report| format!("{:016x}", report.digest));
        passes.push(check(&format!("seed {seed}"), digest.map_err(Into::into), pinned));
    }
    if passes.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn check<T: PartialEq<U> + Debug, U: Debug>(what: &str, found: Result<T>, pinned: U) -> bool {
    let is_same = found.as_ref().is_ok_and(|found| *found == pinned);
    print(&if is_same { format!("ok      {what}") } else { format!("FAILED  {what}: {found:?}, and not {pinned:?}") });
    is_same
}

#[cfg(not(target_family = "wasm"))]
fn print(line: &str) {
    println!("{line}");
}

#[cfg(target_family = "wasm")]
fn print(line: &str) {
    #[link(wasm_import_module = "host")]
    unsafe extern "C" {
        safe fn print_line(text: *const u8, length: usize);
    }
    print_line(line.as_ptr(), line.len());
}
