//! `serve --metrics`: the server's figures over HTTP, for Prometheus to scrape.

use std::net::{SocketAddr, TcpListener};
use std::time::Instant;

use anyhow::{Context, Result};
use metrics_exporter_prometheus::PrometheusBuilder;
use repgraph::Server;

/// From a phase of an idle tick to a bad round trip, with edges at the periods of 120, 60, 30 and 20 Hz.
const BUCKET_SECONDS: [f64; 15] =
    [0.000_01, 0.000_1, 0.000_25, 0.000_5, 0.001, 0.002, 0.004, 0.008_3, 0.016_7, 0.033_3, 0.05, 0.1, 0.2, 0.4, 1.0];

/// Answers scrapes on a thread of its own. Returns the address, with the port that was chosen if it was zero.
pub(super) fn listen(address: SocketAddr) -> Result<SocketAddr> {
    let failure = || format!("cannot serve --metrics on {address}");
    // The exporter does not say which port it got, so a free one is found for it.
    let chosen = TcpListener::bind(address).and_then(|listener| listener.local_addr()).with_context(failure)?;
    let exporter = PrometheusBuilder::new().set_buckets(&BUCKET_SECONDS)?.with_http_listener(chosen);
    exporter.install().with_context(failure)?;
    Ok(chosen)
}

/// Call it after [`listen`].
pub(super) fn publish(server: &mut Server) {
    let start = Instant::now();
    server.publish_metrics(&[], move || start.elapsed());
}
