//! A machine with no clock, terminal, file or thread. The bytes that a run sends depend on none of them.

use std::convert::Infallible;
use std::ops::Sub;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

#[derive(Clone, Copy)]
pub(super) struct Instant;

impl Instant {
    pub(super) fn now() -> Self {
        Self
    }

    pub(super) fn elapsed(self) -> Duration {
        Duration::ZERO
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, _: Self) -> Duration {
        Duration::ZERO
    }
}

pub(super) struct ProgressBar;

impl ProgressBar {
    pub(super) fn set_message(&self, _: &str) {}

    pub(super) fn inc(&self, _: u64) {}
}

pub(super) type Recorded = Infallible;

pub(super) enum Recording {}

impl Recording {
    pub(super) fn start(_: &mut repgraph::Server, path: &Path) -> Result<Self> {
        bail!("there are no files here, so {} cannot be written", path.display())
    }

    pub(super) fn finish(self) -> Result<Recorded> {
        match self {}
    }
}

pub(super) fn thread_pool(_: usize) -> Result<Option<Arc<rayon::ThreadPool>>> {
    Ok(None)
}
