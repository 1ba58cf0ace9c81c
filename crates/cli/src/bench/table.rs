//! The reports, for a person to read.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use indicatif::HumanCount;

use super::drawn::DrawnReport;
use super::peer::CutOff;
use super::report::{Budget, MAX_NS_PER_PAIR, RecordingSizes, Report};

/// How many of the clients that were cut off for one reason are named. The JSON has them all.
const NAMED_CLIENTS: usize = 20;

type Cell = fn(&Report) -> String;

const ROWS: [(&str, Cell); 18] = [
    ("", |it| it.driver.name().into()),
    ("Time a tick, median", |it| ms(it.total_ms.median)),
    ("  taking in datagrams", |it| ms(it.phases_ms.receive)),
    ("  writes", |it| ms(it.phases_ms.write)),
    ("  moving viewers", |it| ms(it.phases_ms.viewers)),
    ("  the tick", |it| ms(it.phases_ms.tick)),
    ("  draining the queue", |it| ms(it.phases_ms.drain)),
    ("Time a tick, p99", |it| ms(it.total_ms.p99)),
    ("Ticks timed", |it| it.ticks.to_string()),
    ("Spawned actors on each client", |it| format!("{:.1}", it.relevant_per_conn)),
    ("Updates a tick", |it| whole(it.updates_per_tick)),
    ("Bytes a second to each client", |it| whole(it.bytes_per_conn_s)),
    ("Bytes an update", |it| format!("{:.2}", it.bytes_per_update)),
    ("Server heap", |it| format!("{:.1} MB", it.server_heap_mb)),
    ("A client's tick, µs", |it| format!("{:.1}", it.client_us)),
    ("Allocations a tick", |it| format!("{:.1}", it.allocations_per_tick)),
    ("Checked clients that are exact", |it| format!("{} of {}", it.replica_exact, it.replica_checks)),
    ("Digest", |it| it.digest.clone()),
];

pub(super) fn print(out: &mut impl Write, reports: &[Report]) -> Result<()> {
    let Some(first @ Report { scene, threads, simd, .. }) = reports.first() else { return Ok(()) };
    let [connections, actors] = [first.connections, first.actors].map(|count| HumanCount(count as u64));
    let plural = if *threads == 1 { "" } else { "s" };
    let game = if first.game { " as a game" } else { "" };
    writeln!(out, "{scene}{game}: {connections} connections, {actors} actors, {threads} thread{plural}, {simd}\n")?;
    for (label, cell) in ROWS {
        let cells: String = reports.iter().map(|report| format!("{:>18}", cell(report))).collect();
        writeln!(out, "{label:<30}{cells}")?;
    }
    if let Some(ns) = reports.iter().find_map(|report| report.ns_per_pair) {
        writeln!(out, "\nThe naive driver takes {ns:.2} ns for each pair of a connection and an actor.")?;
        if let Some(speedup) = first.speedup {
            let cap =
                if ns > MAX_NS_PER_PAIR { format!(", figured at {MAX_NS_PER_PAIR} ns a pair") } else { "".into() };
            writeln!(out, "Speed-up of the graph: {speedup:.1} times{cap}.")?;
        }
    }
    if let Some(bytes) = first.unchanged_dormant_bytes_per_conn_s {
        writeln!(out, "\nBytes a second to each client for the trees that do not change: {bytes}")?;
    }
    if let Some(bytes) = first.recorded_bytes_per_change {
        writeln!(out, "\nBytes recorded for each changed actor and tick: {bytes}")?;
    }
    first.budget.iter().try_for_each(|budget| print_budget(out, budget))?;
    first.recording.iter().try_for_each(|sizes| print_recording(out, sizes))?;
    first.drawn.iter().try_for_each(|drawn| print_drawn(out, drawn))?;
    first.cut_off.iter().try_for_each(|cut_off| print_cut_off(out, cut_off))
}

fn print_recording(out: &mut impl Write, sizes: &RecordingSizes) -> Result<()> {
    let RecordingSizes { rows, ticks, actors, most_at_once, teleports } = sizes;
    writeln!(
        out,
        "\nThe recording: {rows} rows, {ticks} ticks, {actors} actors ({most_at_once} at once), {teleports} teleports"
    )
}

fn print_drawn(out: &mut impl Write, drawn: &DrawnReport) -> Result<()> {
    let Some((error, delay)) = drawn.drawn_error_cm.zip(drawn.drawn_delay_ms) else {
        return writeln!(out, "\nNo sampled client had another mover to draw.");
    };
    writeln!(out, "\n{:<30}{:>18}{:>18}", "A mover as it is drawn", "median", "p99")?;
    writeln!(out, "{:<30}{:>15.2} cm{:>15.2} cm", "  error against the recording", error.median, error.p99)?;
    writeln!(out, "{:<30}{:>15.0} ms{:>15.0} ms", "  delay behind the server", delay.median, delay.p99)
}

fn print_cut_off(out: &mut impl Write, cut_off: &[CutOff]) -> Result<()> {
    writeln!(out, "\nConnections cut off by their link: {}", cut_off.len())?;
    let mut by_cause = BTreeMap::<_, Vec<String>>::new();
    for CutOff { client, by, reason, .. } in cut_off {
        by_cause.entry((by, reason)).or_default().push(client.to_string());
    }
    for ((by, reason), clients) in by_cause {
        let (count, named) = (clients.len(), clients[..clients.len().min(NAMED_CLIENTS)].join(", "));
        let more = if count > NAMED_CLIENTS { ", and more that --json lists" } else { "" };
        writeln!(out, "  {count} ended by the {by}, {reason}: client {named}{more}")?;
    }
    Ok(())
}

fn print_budget(out: &mut impl Write, budget: &Budget) -> Result<()> {
    let (rate, over) = (HumanCount(budget.budget.into()), budget.connections_over_budget);
    writeln!(out, "\nConnections over their budget of {rate} bytes a second: {over}\n")?;
    writeln!(out, "{:<30}{:>18}{:>18}", "Update interval of a mover", "mean", "longest")?;
    for band in &budget.update_intervals {
        writeln!(out, "{:<30}{:>15} ms{:>15} ms", format!("  from {} m", band.from_m), band.mean_ms, band.longest_ms)?;
    }
    writeln!(out, "Longest wait on a checked client: {} ms", budget.longest_wait_ms)
}

fn ms(value: f64) -> String {
    format!("{value:.3} ms")
}

fn whole(value: f64) -> String {
    HumanCount(value.round() as u64).to_string()
}
