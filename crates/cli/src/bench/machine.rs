//! What a run asks of the machine. `repgraph-portable` has its own, and so plays the same runs on wasm32.

use std::sync::Arc;
pub(super) use std::time::Instant;

use anyhow::{Context, Result};
pub(super) use indicatif::ProgressBar;
use rayon::{ThreadPool, ThreadPoolBuilder};
pub(super) use repgraph_journal::Recorded;

pub(super) use crate::record::Recording;

pub(super) fn thread_pool(threads: usize) -> Result<Option<Arc<ThreadPool>>> {
    Ok(Some(Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().context("--threads")?)))
}
