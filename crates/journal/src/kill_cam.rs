//! Keeps a server's last seconds, and films them from one player's view.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use repgraph::journal::{Entry, Sink};
use repgraph::{Client, ClientConfig, ConnectionId, Server, Time};

use crate::clip::ClipPart;
use crate::error::{Error, Result};
use crate::screening::Screening;

/// Past this, the oldest seconds are forgotten early.
const MAX_MEMORY: usize = 512 << 20;

/// Keeps what a server did in its last seconds, in memory, until it is dropped.
#[derive(Debug)]
pub struct KillCam {
    history: Arc<Mutex<History>>,
    clips: u64,
}

#[derive(Debug)]
struct History {
    length: Duration,
    /// Each is a keyframe and the changes after it, with the memory that they take.
    segments: VecDeque<(Vec<Arc<Entry>>, usize)>,
}

fn lock(history: &Mutex<History>) -> MutexGuard<'_, History> {
    history.lock().unwrap_or_else(PoisonError::into_inner)
}

impl KillCam {
    /// Starts keeping at least this much of the past, as far as that fits in 512 MiB.
    pub fn start(server: &mut Server, length: Duration) -> Self {
        let history = Arc::new(Mutex::new(History { length, segments: VecDeque::new() }));
        server.add_sink(Feed(Arc::downgrade(&history)));
        Self { history, clips: server.world().tick().0 << 20 }
    }

    /// Takes the last seconds up to the last tick, as `seen_by` saw them, to be shown to `audience`. This is quick, and
    /// [`Clip::film`] does the work. `seen_by` may have left since.
    ///
    /// Fails before the first tick, if the audience has an earlier schema, and if `seen_by` is behind a gateway.
    pub fn clip(&mut self, server: &Server, seen_by: ConnectionId, audience: ConnectionId) -> Result<Clip> {
        let (own, theirs) = (server.world().schema(), server.schema_of(audience)?);
        if (own.hash(), own.version()) != (theirs.hash(), theirs.version()) || !own.changes_since(theirs).is_empty() {
            return Err(Error::invalid(format!(
                "connection {audience} has an earlier schema, and cannot be sent a clip"
            )));
        }
        if let Some(gateway) = server.gateway_of(seen_by) {
            return Err(Error::invalid(format!("only the gateway {gateway:?} knows what connection {seen_by} saw")));
        }
        let history = lock(&self.history);
        let entries: Vec<_> = history.segments.iter().flat_map(|(entries, _)| entries).cloned().collect();
        if entries.is_empty() {
            return Err(Error::invalid("the kill-cam has seen no tick yet"));
        }
        self.clips += 1;
        Ok(Clip { entries, length: history.length, seen_by, number: self.clips })
    }
}

struct Feed(Weak<Mutex<History>>);

impl Sink for Feed {
    fn take(&mut self, entry: &Arc<Entry>) {
        let Some(history) = self.0.upgrade() else { return };
        let History { length, segments } = &mut *lock(&history);
        if entry.is_keyframe() {
            // What came before a reset is another world, perhaps on another map.
            if segments.back().and_then(|(entries, _)| entries.last()).is_some_and(|last| last.tick() != entry.tick()) {
                segments.clear();
            }
            segments.push_back(Default::default());
        }
        if let Some((entries, memory)) = segments.back_mut() {
            entries.push(entry.clone());
            *memory += entry.memory();
        }
        while segments.get(1).is_some_and(|(entries, _)| {
            entry.time().since(entries[0].time()) >= *length
                || segments.iter().map(|it| it.1).sum::<usize>() > MAX_MEMORY
        }) {
            segments.pop_front();
        }
    }

    fn wants_keyframe(&self, now: Time) -> bool {
        let Some(history) = self.0.upgrade() else { return false };
        let History { length, segments } = &*lock(&history);
        segments.back().is_some_and(|(entries, memory)| {
            now.since(entries[0].time()) >= (*length).max(Duration::from_secs(1)) || *memory > MAX_MEMORY / 2
        })
    }

    fn is_closed(&self) -> bool {
        self.0.strong_count() == 0
    }

    fn needs_exact_sight(&self) -> bool {
        true
    }
}

/// The last seconds of a world, not yet filmed. It can be sent to another thread.
#[derive(Debug)]
pub struct Clip {
    entries: Vec<Arc<Entry>>,
    length: Duration,
    seen_by: ConnectionId,
    number: u64,
}

impl Clip {
    /// Plays those seconds to a client in the other player's place, and returns what that was sent. It rebuilds the
    /// whole world first, so in a large one call it off the tick's thread.
    pub fn film(self) -> Result<Vec<ClipPart>> {
        let (first, last) = (&self.entries[0], &self.entries[self.entries.len() - 1]);
        let start = self.entries.partition_point(|entry| last.time().since(entry.time()) >= self.length).max(1);
        let mut config = ClientConfig::default();
        config.map = first.map().cloned();
        config.nonce = Some(self.number);
        let mut screening = Screening::new(Client::new(first.schema().clone(), config)?, first)?;
        screening.tape = Some(Vec::new());
        screening.set_tick_length(last.time().since(first.time()) / last.tick().since(first.tick()).max(1) as u32);
        screening.mirror.watch(screening.connection, Some(self.seen_by))?;
        screening.connect()?;
        self.entries[..start].iter().try_for_each(|entry| screening.mirror.skip(entry))?;
        screening.settle()?;
        let starts_at = screening.now();
        for (before, entry) in self.entries[start - 1..].iter().zip(&self.entries[start..]) {
            if !entry.is_keyframe() {
                screening.mirror.apply(entry)?;
                screening.set_tick_length(entry.time().since(before.time()));
                screening.tick()?;
                while screening.client.poll_event().is_some() {}
            }
        }
        screening.settle()?;
        Ok(ClipPart::cut(self.number, [starts_at, screening.now()], screening.tape.unwrap_or_default()))
    }
}
