//! Writes a server's journal, on a thread of its own.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use repgraph::journal::{Encoder, Entry, Sink};
use repgraph::{Map, Schema, Server, Time};

use crate::chunks::{ChunkKind, ChunkWriter, FileKind, Moment};
use crate::error::{Error, Result};

/// The most memory that entries may take while they wait for the writer. One is always taken, however large.
const MAX_WAITING_BYTES: usize = 256 << 20;
/// A seek plays the ticks since a keyframe. One comes this often, if the changes have outweighed the last.
const KEYFRAME_PERIOD: Duration = Duration::from_secs(10);
/// And this often in a large world where little happens.
const LONGEST_KEYFRAME_PERIOD: Duration = Duration::from_secs(300);
/// A crash loses at most the open chunk.
const CHUNK_PERIOD: Duration = Duration::from_secs(1);
const CHUNK_BYTES: usize = 1 << 20;

/// Records a server from its next tick on. The game has nothing to call meanwhile, and is never made to wait.
///
/// Dropping it ends the recording too, without waiting for the last bytes.
#[derive(Debug)]
pub struct Recorder {
    shared: Arc<Shared>,
    /// `None` tells the thread to finish.
    queue: mpsc::Sender<Option<Arc<Entry>>>,
    thread: Option<JoinHandle<Result<Recorded>>>,
}

/// What a finished recording holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recorded {
    /// Its size.
    pub bytes: u64,
    /// How many ticks.
    pub ticks: u64,
    /// The actors that changed, summed over the ticks.
    pub changed_actors: u64,
}

#[derive(Debug, Default)]
struct Shared {
    waiting_bytes: AtomicUsize,
    has_ended: AtomicBool,
    fell_behind: AtomicBool,
}

impl Recorder {
    /// Starts recording to a file, or to any other writer. It is written a chunk at a time, so it needs no buffer.
    pub fn start(server: &mut Server, out: impl Write + Send + 'static) -> Result<Self> {
        let (shared, (queue, entries)) = (Arc::new(Shared::default()), mpsc::channel());
        let (schema, state) = (server.world().schema().clone(), shared.clone());
        let thread = thread::Builder::new().name("repgraph-recorder".into()).spawn(move || {
            let taken = entries.into_iter().map_while(|entry| entry);
            let written = write_all(out, &schema, taken, &state);
            state.has_ended.store(true, Ordering::Relaxed);
            written
        })?;
        let (keyframe_time, keyframe_bytes, bytes_since) = Default::default();
        server.add_sink(Feed {
            shared: shared.clone(),
            queue: queue.clone(),
            keyframe_time,
            keyframe_bytes,
            bytes_since,
        });
        Ok(Self { shared, queue, thread: Some(thread) })
    }

    /// False once the writer has failed, or has fallen 256 MiB behind. [`finish`](Self::finish) then says which.
    pub fn is_recording(&self) -> bool {
        !self.shared.has_ended.load(Ordering::Relaxed)
    }

    /// Ends the recording, and waits until all of it is written. After an error, the file plays as far as it got.
    pub fn finish(mut self) -> Result<Recorded> {
        let (thread, shared) = (self.thread.take().expect("only this takes it"), self.shared.clone());
        drop(self);
        let recorded = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        if shared.fell_behind.load(Ordering::Relaxed) {
            Err(Error::TooSlow { limit: MAX_WAITING_BYTES })
        } else {
            recorded
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.shared.has_ended.store(true, Ordering::Relaxed);
        self.queue.send(None).ok();
    }
}

/// The end that is on the tick's thread.
struct Feed {
    shared: Arc<Shared>,
    queue: mpsc::Sender<Option<Arc<Entry>>>,
    keyframe_time: Time,
    keyframe_bytes: usize,
    bytes_since: usize,
}

impl Sink for Feed {
    fn take(&mut self, entry: &Arc<Entry>) {
        let bytes = entry.memory();
        if entry.is_keyframe() {
            (self.keyframe_time, self.keyframe_bytes, self.bytes_since) = (entry.time(), bytes, 0);
        } else {
            self.bytes_since += bytes;
        }
        let is_behind = self.shared.waiting_bytes.fetch_add(bytes, Ordering::Relaxed) > MAX_WAITING_BYTES;
        if is_behind {
            self.shared.fell_behind.store(true, Ordering::Relaxed);
            self.shared.has_ended.store(true, Ordering::Relaxed);
        }
        self.queue.send((!is_behind).then(|| entry.clone())).ok();
    }

    fn wants_keyframe(&self, now: Time) -> bool {
        let age = now.since(self.keyframe_time);
        age >= KEYFRAME_PERIOD && self.bytes_since >= self.keyframe_bytes || age >= LONGEST_KEYFRAME_PERIOD
    }

    fn is_closed(&self) -> bool {
        self.shared.has_ended.load(Ordering::Relaxed)
    }
}

fn write_all(
    out: impl Write,
    schema: &Schema,
    entries: impl Iterator<Item = Arc<Entry>>,
    shared: &Shared,
) -> Result<Recorded> {
    let (mut writer, mut encoder) = (ChunkWriter::start(out, FileKind::Replay, schema)?, Encoder::default());
    let (mut open, mut flushed, mut last) = (Vec::new(), Moment::default(), Moment::default());
    let (mut map_hash, mut recorded) = (None, Recorded::default());
    for entry in entries {
        if entry.is_keyframe() && !open.is_empty() {
            writer.write(ChunkKind::Changes, last, &std::mem::take(&mut open))?;
        }
        encoder.encode(&entry, &mut open);
        recorded.ticks += u64::from(entry.tick() != last.tick);
        last = Moment::of(&entry);
        let kind = if entry.is_keyframe() {
            let hash = Some(entry.map().map(Map::hash));
            Some(if std::mem::replace(&mut map_hash, hash) == hash {
                ChunkKind::Keyframe
            } else {
                ChunkKind::KeyframeWithMap
            })
        } else {
            recorded.changed_actors += entry.actor_count() as u64;
            (open.len() >= CHUNK_BYTES || last.time >= flushed.time + CHUNK_PERIOD).then_some(ChunkKind::Changes)
        };
        if let Some(kind) = kind {
            writer.write(kind, last, &open)?;
            open.clear();
            flushed = last;
        }
        shared.waiting_bytes.fetch_sub(entry.memory(), Ordering::Relaxed);
    }
    if !open.is_empty() {
        writer.write(ChunkKind::Changes, last, &open)?;
    }
    // One that fell behind has no end, so that it reads as cut off.
    if !shared.fell_behind.load(Ordering::Relaxed) {
        recorded.bytes = writer.finish(last)?;
    }
    Ok(recorded)
}
