//! `repgraph bench`: times the server on a scene, with real clients off the clock.

mod args;
mod drawn;
mod intervals;
mod machine;
mod measure;
mod peer;
mod plot;
mod rate;
mod report;
mod route;
mod scene;
mod session;
mod shooter;
mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use repgraph_sim::scenes::Game;

pub(crate) use self::args::Args;
use self::args::Plan;
use self::measure::Measurement;
use self::report::Report;
use self::scene::Workload;

const PLOT_POINTS: usize = 7;

pub(crate) fn run(args: &Args) -> Result<()> {
    let workload = args.scene.workload()?;
    if cfg!(debug_assertions) && !args.json {
        eprintln!("This is a debug build. For times that mean something, build with --release.");
    }
    match &args.plot {
        Some(path) => run_plot(args, workload, path),
        None => run_plans(args, &workload, |seed| workload.game(seed)).map(drop),
    }
}

fn run_plot(args: &Args, workload: Workload, path: &Path) -> Result<()> {
    let cannot_write = || format!("--plot: cannot write {}", path.display());
    // A bad path is told before minutes of runs, and an earlier plot stays until there is a new one.
    File::options().append(true).create(true).open(path).with_context(cannot_write)?;
    let mut reports = Vec::new();
    for workload in std::iter::successors(Some(workload), Workload::halved).take(PLOT_POINTS) {
        reports.extend(run_plans(args, &workload, |seed| workload.game(seed))?);
    }
    std::fs::write(path, plot::svg(&reports)?).with_context(cannot_write)
}

fn run_plans(args: &Args, workload: &Workload, game: impl Fn(u64) -> Result<Box<dyn Game>>) -> Result<Vec<Report>> {
    let (mut reports, mut faults) = (Vec::new(), Vec::new());
    for plan in args.plans(workload) {
        let progress = progress_bar(&workload.name, &plan, args.json)?;
        let found = Measurement::take(game(plan.seed)?, &plan, &progress)?;
        let mut report = Report::new(workload, &plan, &found);
        faults.extend(faults_of(&plan, &found));
        if let Some(control) = workload.control(&plan)? {
            progress.reset();
            progress.set_prefix("without the trees that do not change");
            let control = Measurement::take(control, &Plan { record: None, ..plan.clone() }, &progress)?;
            report.charge_to_dormant(&found, &control);
            faults.extend(faults_of(&plan, &control));
        }
        reports.push(report);
    }
    if let [graph, naive] = &mut reports[..] {
        graph.compare_with(naive);
    }
    print(&reports, args.json)?;
    ensure!(faults.is_empty(), "the run failed its checks:\n{}", faults.join("\n"));
    Ok(reports)
}

/// It is drawn between ticks, by this thread, and only on a terminal. A log gets a line for each run.
fn progress_bar(scene: &str, plan: &Plan, is_json: bool) -> Result<ProgressBar> {
    let title = format!("{scene}, {} driver", plan.driver.name());
    let bar = ProgressBar::new((plan.warmup + plan.ticks) as u64);
    if bar.is_hidden() && !is_json {
        eprintln!("Running {title}");
    }
    let style = ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len} {msg}")?;
    Ok(bar.with_style(style).with_prefix(title).with_finish(ProgressFinish::AndClear))
}

fn faults_of(plan: &Plan, found: &Measurement) -> Vec<String> {
    let wrong = found.wrong_clients.iter().map(|(player, fault)| format!("client {player} is wrong: {fault}"));
    let over = (found.over_budget > 0).then(|| format!("{} connections passed their budget", found.over_budget));
    // Only a few clients are checked in full, so this is what would show any of the others being skipped.
    let (decoded, owed) = (found.decoded_updates, found.owed_updates);
    let is_off = plan.is_ideal() && decoded.abs_diff(owed) > 1 + owed / 200;
    let miscounted = is_off.then(|| format!("the clients decoded {decoded} updates, and were owed {owed}"));
    let nobody = (found.checked_clients == 0 && !found.cut_off.is_empty()).then(|| "every client was cut off".into());
    wrong
        .chain(over)
        .chain(miscounted)
        .chain(nobody)
        .map(|fault| format!("  {} driver: {fault}", plan.driver.name()))
        .collect()
}

fn print(reports: &[Report], is_json: bool) -> Result<()> {
    let mut out = std::io::stdout().lock();
    if !is_json {
        return Ok(table::print(&mut out, reports)?);
    }
    reports.iter().try_for_each(|report| Ok(writeln!(out, "{}", serde_json::to_string(report)?)?))
}
