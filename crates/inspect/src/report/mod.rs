//! Turns the last few samples into rates, for the page's panels. This runs on the HTTP thread.

mod costs;
pub(crate) mod table;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use repgraph::graph::{Grid, NodeInfo};
use repgraph::{Class, UpAxis};
use serde::Serialize;

use self::costs::{Costs, Share};
use self::table::{Table, TableRequest};
use crate::snapshot::sample::{Gateway, Sample};

/// However many pages ask, the game is sampled no more often than this.
const FRESH: Duration = Duration::from_millis(800);
/// After longer than this with no request, the older samples say nothing about the present.
const STALE: Duration = Duration::from_secs(3);
/// Rates are over about five seconds, so that they hold still long enough to be read.
const MAX_SAMPLES: usize = 6;
/// How many connections have their own bytes counted, over all pages.
const MAX_PICKS: usize = 8;

#[derive(Default)]
pub(crate) struct History {
    /// The latest, oldest first.
    samples: VecDeque<Sample>,
    /// The connections that pages have picked, and when they last said so. The latest is first.
    picks: VecDeque<(String, Instant)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Report {
    /// The names of the map's axes.
    axes: [&'static str; 2],
    classes: Vec<ClassFacts>,
    actors: usize,
    saturated: usize,
    /// None until there are two samples.
    rates: Option<Rates>,
    costs: Option<Costs>,
    picked_bytes: Option<Share>,
    gateways: Vec<Gateway>,
    graph: Node,
    table: Table,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ClassFacts {
    name: &'static str,
    cull_distance: f32,
    cell_size: f32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rates {
    ticks_per_second: f64,
    bytes_per_second: f64,
    loss: f64,
}

#[derive(Serialize)]
struct Node {
    name: &'static str,
    actors: usize,
    children: Vec<Node>,
}

impl History {
    pub(crate) fn is_fresh(&self) -> bool {
        self.samples.back().is_some_and(|last| last.at.elapsed() < FRESH)
    }

    pub(crate) fn note_pick(&mut self, connection: Option<&str>) {
        self.picks.retain(|(name, at)| at.elapsed() < STALE && Some(name.as_str()) != connection);
        if let Some(name) = connection {
            self.picks.push_front((name.into(), Instant::now()));
            self.picks.truncate(MAX_PICKS);
        }
    }

    pub(crate) fn picks(&self) -> Vec<String> {
        self.picks.iter().map(|(name, _)| name.clone()).collect()
    }

    pub(crate) fn push(&mut self, sample: Sample) {
        // Fewer ticks than before means that the game has made a new server.
        let is_unrelated = |last: &Sample| sample.asked_at - last.at > STALE || sample.stats.ticks < last.stats.ticks;
        if self.samples.back().is_some_and(is_unrelated) {
            self.samples.clear();
        } else if self.samples.len() == MAX_SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(sample);
    }

    /// None until there is a sample.
    pub(crate) fn report(&self, request: &TableRequest) -> Option<Report> {
        let (oldest, latest) = (self.samples.front()?, self.samples.back()?);
        Some(Report {
            axes: ["x", if latest.up_axis == UpAxis::Y { "z" } else { "y" }],
            classes: latest.schema.classes().map(ClassFacts::of).collect(),
            actors: latest.stats.actors,
            saturated: latest.stats.saturated_connections,
            rates: (self.samples.len() > 1).then(|| Rates::between(oldest, latest)),
            costs: Costs::of(&self.samples),
            picked_bytes: request.connection().and_then(|name| Share::sent_to(&self.samples, name)),
            gateways: latest.gateways.clone(),
            graph: Node::of(&latest.graph),
            table: Table::new(&self.samples, request),
        })
    }
}

impl ClassFacts {
    fn of(class: &Class) -> Self {
        let cull_distance = class.settings().cull_distance;
        Self { name: class.name(), cull_distance, cell_size: Grid::cell_size(cull_distance) }
    }
}

impl Rates {
    fn between(oldest: &Sample, latest: &Sample) -> Self {
        let (before, now, seconds) = (&oldest.stats, &latest.stats, (latest.at - oldest.at).as_secs_f64());
        let lost = growth(before.datagrams_lost, now.datagrams_lost);
        Self {
            ticks_per_second: growth(before.ticks, now.ticks) / seconds,
            bytes_per_second: growth(before.bytes_sent, now.bytes_sent) / seconds,
            loss: lost / (lost + growth(before.datagrams_acked, now.datagrams_acked)).max(1.0),
        }
    }
}

impl Node {
    fn of(info: &NodeInfo) -> Self {
        Self { name: info.name, actors: info.actors, children: info.children.iter().map(Self::of).collect() }
    }
}

fn growth(before: u64, now: u64) -> f64 {
    now.saturating_sub(before) as f64
}
