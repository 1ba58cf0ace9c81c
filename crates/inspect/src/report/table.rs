//! The table of connections. All of them are sorted here, and the page is sent the rows that it shows.

use std::collections::{HashMap, HashSet, VecDeque};

use repgraph::ConnectionId;
use serde::{Deserialize, Serialize};

use super::growth;
use crate::snapshot::Text;
use crate::snapshot::connections::is_named;
use crate::snapshot::sample::{Reading, Sample};

const ROWS: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct TableRequest {
    sort: Column,
    descending: bool,
    page: usize,
    /// One whose row is wanted, wherever it sorts.
    connection: Option<String>,
    /// The ids of the rows that are wanted in place of a page, with `_` between them.
    rows: Option<String>,
}

impl TableRequest {
    pub(crate) fn connection(&self) -> Option<&str> {
        self.connection.as_deref()
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Column {
    #[default]
    Id,
    Rtt,
    Loss,
    BytesPerSecond,
    BudgetUsed,
    Channels,
    LongestWait,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Table {
    total: usize,
    page: usize,
    page_size: usize,
    rows: Vec<Row>,
    picked: Option<Row>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    id: Text<ConnectionId>,
    /// In seconds.
    rtt: f64,
    loss: f64,
    /// None until it has been read twice.
    bytes_per_second: Option<f64>,
    budget: Option<u32>,
    budget_used: Option<f64>,
    is_saturated: bool,
    channels: usize,
    /// In ticks.
    longest_wait: u32,
    /// None if the game took none between the readings.
    inputs: Option<Inputs>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Inputs {
    per_second: f64,
    /// The share that were stand-ins.
    late: f64,
    /// In ticks.
    lead: i32,
}

impl Table {
    pub(super) fn new(samples: &VecDeque<Sample>, request: &TableRequest) -> Self {
        let mut earliest = HashMap::new();
        for reading in samples.iter().flat_map(|sample| &sample.connections) {
            earliest.entry(reading.connection).or_insert(reading);
        }
        let latest = samples.back().into_iter().flat_map(|sample| &sample.connections);
        let mut rows: Vec<_> = latest.map(|now| Row::new(earliest[&now.connection], now)).collect();
        rows.sort_by(|a, b| {
            let order = a.key(request.sort).total_cmp(&b.key(request.sort));
            if request.descending { order.reverse() } else { order }
        });

        let picked = request.connection().and_then(|name| rows.iter().find(|row| is_named(row.id.0, name)));
        let (total, picked) = (rows.len(), picked.cloned());
        let page = request.page.min(total.saturating_sub(1) / ROWS);
        let rows = match request.rows.as_ref().map(|ids| ids.split('_').take(ROWS).collect::<HashSet<_>>()) {
            Some(ids) => rows.into_iter().filter(|row| ids.contains(row.id.0.to_string().as_str())).collect(),
            None => rows.into_iter().skip(page * ROWS).take(ROWS).collect(),
        };
        Self { total, page, page_size: ROWS, rows, picked }
    }
}

impl Row {
    fn new(before: &Reading, now: &Reading) -> Self {
        let (stats, old, new) = (&now.stats, &before.stats.link, &now.stats.link);
        let seconds = Some((now.at - before.at).as_secs_f64()).filter(|&seconds| seconds > 0.0);
        let bytes_per_second = seconds.map(|seconds| growth(old.bytes_sent, new.bytes_sent) / seconds);
        let lost = growth(old.datagrams_lost, new.datagrams_lost);
        let settled = lost + growth(old.datagrams_acked, new.datagrams_acked);
        let inputs = growth(before.stats.inputs, stats.inputs);
        Self {
            id: Text(now.connection),
            rtt: new.rtt.as_secs_f64(),
            loss: if settled > 0.0 { lost / settled } else { new.loss() },
            bytes_per_second,
            budget: stats.budget,
            budget_used: bytes_per_second.zip(stats.budget).map(|(sent, budget)| sent / f64::from(budget.max(1))),
            is_saturated: stats.is_saturated,
            channels: stats.channels,
            longest_wait: stats.longest_wait,
            inputs: seconds.filter(|_| inputs > 0.0).map(|seconds| Inputs {
                per_second: inputs / seconds,
                late: growth(before.stats.stand_ins, stats.stand_ins) / inputs,
                lead: stats.input_lead,
            }),
        }
    }

    /// What is not known sorts lowest.
    fn key(&self, column: Column) -> f64 {
        match column {
            Column::Id => self.id.0.index() as f64,
            Column::Rtt => self.rtt,
            Column::Loss => self.loss,
            Column::BytesPerSecond => self.bytes_per_second.unwrap_or(-1.0),
            Column::BudgetUsed => self.budget_used.unwrap_or(-1.0),
            Column::Channels => self.channels as f64,
            Column::LongestWait => self.longest_wait.into(),
        }
    }
}
