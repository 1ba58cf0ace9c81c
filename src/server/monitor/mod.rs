//! Watches the server from outside the hot path: its totals, its profile, and what it tells other tools.

mod ledger;
pub(super) mod probe;
pub(crate) mod profile;
pub(crate) mod stats;

use self::profile::Profiler;
use self::stats::ServerStats;
use super::Server;

#[derive(Default)]
pub(super) struct Monitor {
    /// What was counted as it happened, and the counts of the connections that are gone.
    pub(super) totals: ServerStats,
    pub(super) profiler: Option<Box<Profiler>>,
}

/// The tick, and its parts that run once.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Tick,
    Commit,
    Prepare,
    Encode,
    Serve,
    Finish,
}

impl Stage {
    const fn name(self) -> &'static str {
        match self {
            Self::Tick => "tick",
            Self::Commit => "commit",
            Self::Prepare => "prepare",
            Self::Encode => "encode",
            Self::Serve => "serve",
            Self::Finish => "finish",
        }
    }
}

impl Server {
    /// Runs one stage in sight of whatever is watching.
    #[inline]
    pub(super) fn run_stage(&mut self, stage: Stage, work: impl FnOnce(&mut Self)) {
        if let Some(profiler) = &mut self.monitor.profiler {
            profiler.timer.enter(stage.name());
        }
        work(self);
        if let Some(profiler) = &mut self.monitor.profiler {
            profiler.timer.leave();
        }
    }
}
