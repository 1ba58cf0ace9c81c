//! Watches the server from outside the hot path: its totals, its profile, and what it tells other tools.

mod ledger;
#[cfg(feature = "metrics")]
mod metrics;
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
    #[cfg(feature = "metrics")]
    publisher: Option<Box<metrics::Publisher>>,
}

/// The tick, and its parts that run once.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Tick,
    Commit,
    Prepare,
    Encode,
    /// Only on an authority.
    Publish,
    Serve,
    Finish,
}

impl Stage {
    #[cfg(feature = "metrics")]
    const ALL: [Self; 7] =
        [Self::Tick, Self::Commit, Self::Prepare, Self::Encode, Self::Publish, Self::Serve, Self::Finish];

    const fn name(self) -> &'static str {
        match self {
            Self::Tick => "tick",
            Self::Commit => "commit",
            Self::Prepare => "prepare",
            Self::Encode => "encode",
            Self::Publish => "publish",
            Self::Serve => "serve",
            Self::Finish => "finish",
        }
    }

    /// A span's name is a constant of the place that makes it, so each stage has its own.
    #[cfg(feature = "tracing")]
    fn span(self, tick: u64) -> tracing::Span {
        match self {
            Self::Tick => tracing::info_span!(target: "repgraph", Stage::Tick.name(), tick),
            Self::Commit => tracing::info_span!(target: "repgraph", Stage::Commit.name()),
            Self::Prepare => tracing::info_span!(target: "repgraph", Stage::Prepare.name()),
            Self::Encode => tracing::info_span!(target: "repgraph", Stage::Encode.name()),
            Self::Publish => tracing::info_span!(target: "repgraph", Stage::Publish.name()),
            Self::Serve => tracing::info_span!(target: "repgraph", Stage::Serve.name()),
            Self::Finish => tracing::info_span!(target: "repgraph", Stage::Finish.name()),
        }
    }
}

impl Server {
    /// Runs one stage in sight of whatever is watching.
    #[inline]
    pub(super) fn run_stage(&mut self, stage: Stage, work: impl FnOnce(&mut Self)) {
        #[cfg(feature = "tracing")]
        let _span = stage.span(self.world.tick().0).entered();
        #[cfg(feature = "metrics")]
        let began = self.monitor.publisher.as_ref().map(|publisher| (publisher.clock)());
        if let Some(profiler) = &mut self.monitor.profiler {
            profiler.timer.enter(stage.name());
        }
        work(self);
        if let Some(profiler) = &mut self.monitor.profiler {
            profiler.timer.leave();
        }
        #[cfg(feature = "metrics")]
        if let Some(began) = began {
            self.publish(stage, began);
        }
    }
}
