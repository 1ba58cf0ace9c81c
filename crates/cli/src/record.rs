//! `--record FILE`, which several commands take.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use repgraph::Server;
use repgraph_journal::{Recorded, Recorder};

/// A recording that is under way.
pub(crate) struct Recording {
    recorder: Recorder,
    path: PathBuf,
    has_warned: bool,
}

impl Recording {
    pub(crate) fn start(server: &mut Server, path: &Path) -> Result<Self> {
        let file = File::create(path).with_context(|| format!("--record: cannot write {}", path.display()))?;
        Ok(Self { recorder: Recorder::start(server, file)?, path: path.into(), has_warned: false })
    }

    /// Says once that it has failed. The game goes on.
    pub(crate) fn watch(&mut self) {
        if !self.recorder.is_recording() && !std::mem::replace(&mut self.has_warned, true) {
            eprintln!("warning: the recording to {} has failed, and the game goes on without it", self.path.display());
        }
    }

    pub(crate) fn finish(self) -> Result<Recorded> {
        self.recorder.finish().with_context(|| format!("--record {}", self.path.display()))
    }
}
