//! `repgraph simulate`: seeds of the deterministic simulation, and the soak.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use repgraph_sim::simulation::{Failure, Paths, Soak, run_seed};

use crate::heap;

/// The run stops after this many, since more say nothing new.
const MAX_FAILURES: usize = 10;
const WARM_UP_MINUTES: u32 = 10;
/// Players hold more or less as they come and go, and a queue's capacity is its high-water mark.
const HEAP_MARGIN: f64 = 1.1;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Runs one seed. It also seeds the soak
    #[arg(long, value_name = "N", conflicts_with = "seeds")]
    seed: Option<u64>,
    /// Runs the seeds from A up to, but not including, B
    #[arg(long, value_name = "A..B", value_parser = parse_range, default_value = "0..100", conflicts_with = "soak")]
    seeds: Range<u64>,
    /// How many seeds run at once [default: one for each core]
    #[arg(long, value_name = "N", conflicts_with = "soak")]
    threads: Option<std::num::NonZeroUsize>,
    /// Runs one long game with 50 players and 5,000 actors, and checks that the heap stays flat
    #[arg(long)]
    soak: bool,
    /// How long the soak is, in simulated minutes. The first ten are its warm-up
    #[arg(long, value_name = "N", default_value_t = 24 * 60, requires = "soak")]
    #[arg(value_parser = clap::value_parser!(u32).range(i64::from(WARM_UP_MINUTES) + 1..))]
    minutes: u32,
}

fn parse_range(text: &str) -> Result<Range<u64>, String> {
    let range = text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range.filter(|range| !range.is_empty()).ok_or_else(|| "write two numbers, the smaller first, as in 0..100".into())
}

pub(crate) fn run(args: &Args) -> Result<()> {
    match args.seed {
        seed if args.soak => soak(seed.unwrap_or(0), args.minutes),
        Some(seed) => run_seeds(seed..=seed, 1),
        None => run_seeds(args.seeds.start..=args.seeds.end - 1, args.threads.map_or(0, Into::into)),
    }
}

fn progress(length: u64, unit: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{{wide_bar}} {{pos}}/{{len}} {unit}, {{eta}} left"))?;
    Ok(ProgressBar::new(length).with_style(style))
}

#[derive(Default)]
struct Totals {
    passed: u64,
    ticks: u64,
    /// A sum, so that the order in which seeds end does not count.
    digest: u64,
    paths: Paths,
    failures: Vec<Failure>,
}

fn run_seeds(seeds: std::ops::RangeInclusive<u64>, threads: usize) -> Result<()> {
    let bar = progress(seeds.end() - seeds.start() + 1, "seeds")?;
    let (totals, failed) = (Mutex::new(Totals::default()), AtomicUsize::new(0));
    let run_one = |seed| {
        let (result, mut totals) = (run_seed(seed), totals.lock().expect("nothing panics while it adds up"));
        match result {
            Ok(report) => {
                (totals.passed, totals.ticks) = (totals.passed + 1, totals.ticks + report.ticks);
                totals.digest = totals.digest.wrapping_add(report.digest);
                totals.paths += &report.paths;
            }
            Err(failure) => {
                bar.suspend(|| println!("{failure}\nReplay it with: repgraph simulate --seed {seed}\n"));
                totals.failures.push(failure);
                failed.fetch_add(1, Relaxed);
            }
        }
        bar.inc(1);
        // A log shows no bar.
        if bar.is_hidden() && bar.position().is_multiple_of(500) {
            eprintln!("{} seeds done", bar.position());
        }
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    pool.install(|| seeds.take_while(|_| failed.load(Relaxed) < MAX_FAILURES).par_bridge().for_each(run_one));
    bar.finish_and_clear();

    let Totals { passed, ticks, digest, paths, failures } = totals.into_inner()?;
    if passed > 0 {
        paths.iter().for_each(|(path, count)| println!("{count:>12}  {path}"));
        println!("seeds passed: {passed}, with {ticks} ticks and the digest {digest:016x}");
    }
    let mut failed: Vec<_> = failures.iter().map(|failure| failure.seed).collect();
    failed.sort_unstable();
    ensure!(failed.is_empty(), "these seeds failed: {failed:?}");
    Ok(())
}

fn soak(seed: u64, minutes: u32) -> Result<()> {
    let (bar, megabytes) = (progress(minutes.into(), "minutes")?, |bytes: i64| bytes as f64 / 1e6);
    heap::watch(|held| {
        let (mut soak, mut warm, mut peak) = (Soak::new(seed)?, 0, 0);
        for minute in 1..=minutes {
            soak.run(60 * Soak::TICKS_A_SECOND)?;
            peak = peak.max(held());
            warm = if minute <= WARM_UP_MINUTES { peak } else { warm };
            let (warm, now) = (megabytes(warm), megabytes(held()));
            ensure!(now <= warm * HEAP_MARGIN, "the heap grew from {warm:.2} MB to {now:.2} MB by minute {minute}");
            if minute == WARM_UP_MINUTES || minute.is_multiple_of(60) {
                bar.suspend(|| println!("minute {minute:>4}: the heap is {now:.2} MB"));
            }
            bar.inc(1);
        }
        bar.finish_and_clear();
        let (last, counts) = (megabytes(held()), soak.finish()?);
        println!(
            "{} ticks, {} joins, {} spawns and {} client events",
            counts.ticks, counts.joins, counts.spawns, counts.client_events
        );
        let (warm, peak) = (megabytes(warm), megabytes(peak));
        println!("heap: {warm:.2} MB at most in the warm-up, {peak:.2} MB at most in all, {last:.2} MB at the end");
        println!("every client is exact");
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::parse_range;

    #[test]
    fn a_range_of_seeds_has_two_ends_and_is_not_empty() {
        assert_eq!(parse_range("3..10"), Ok(3..10));
        for text in ["", "3", "3..", "10..3", "3..3", "a..b"] {
            assert!(parse_range(text).is_err(), "{text}");
        }
    }
}
