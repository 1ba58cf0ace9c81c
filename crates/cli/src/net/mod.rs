//! The commands that use real sockets: `serve`, `gateway`, `bots` and `load`.

mod bot;
pub(crate) mod bots;
pub(crate) mod control;
mod figures;
mod game;
pub(crate) mod gateway;
mod host;
mod hosting;
mod inputs;
mod listening;
pub(crate) mod load;
mod nats;
mod prometheus;
mod ruler;
pub(crate) mod serve;
mod station;
mod swarm;
mod tally;
mod tape;

use hdrhistogram::Histogram;
use serde_json::{Value, json};

/// Times in microseconds, up to an hour.
fn new_histogram() -> Histogram<u64> {
    Histogram::new_with_max(3_600_000_000, 3).expect("these bounds are valid")
}

/// The median, the 99th percentile and the most, in milliseconds. They are null if nothing was recorded.
fn milliseconds(micros: &Histogram<u64>) -> Value {
    let at = |quantile| (!micros.is_empty()).then(|| round(micros.value_at_quantile(quantile) as f64 / 1e3));
    json!({ "median": at(0.5), "p99": at(0.99), "max": at(1.0) })
}

/// Words for what [`milliseconds`] gives.
fn describe(times: &Value) -> String {
    if times["median"].is_null() {
        return "none".into();
    }
    format!("median {} ms, p99 {} ms, most {} ms", times["median"], times["p99"], times["max"])
}

fn round(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}
