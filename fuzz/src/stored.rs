//! Stored files with right checksums around wrong contents, which a fuzzer would never find by itself.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use miniz_oxide::deflate::compress_to_vec;
use repgraph::journal::{Encoder, Entry, Sink};
use repgraph::{Server, Time};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::game::play_server;
use crate::script::Script;
use crate::session::Session;

pub const MAX_MEMORY: usize = 16 << 20;

/// The bytes of an honest game's manifest, its save, and each entry of its journal.
pub struct Honest {
    pub manifest: String,
    pub save: Vec<u8>,
    pub entries: Vec<(bool, Vec<u8>)>,
    pub server: Mutex<Server>,
}

struct Collector(Arc<Mutex<Vec<Arc<Entry>>>>);

impl Sink for Collector {
    fn take(&mut self, entry: &Arc<Entry>) {
        self.0.lock().unwrap().push(entry.clone());
    }

    fn wants_keyframe(&self, _: Time) -> bool {
        self.0.lock().unwrap().len() % 8 == 7
    }

    fn is_closed(&self) -> bool {
        false
    }

    fn needs_exact_sight(&self) -> bool {
        true
    }
}

pub fn honest() -> &'static Honest {
    static HONEST: OnceLock<Honest> = OnceLock::new();
    HONEST.get_or_init(|| {
        let (mut session, entries) = (Session::new(&mut Script(&[])), Arc::default());
        let (mut random, players) = (fastrand::Rng::with_seed(1), session.players());
        session.start();
        session.server.add_sink(Collector(Arc::clone(&entries)));
        for _ in 0..14 {
            (0..6).for_each(|_| play_server(&mut session.server, &players, &mut Script(&random.u64(..).to_le_bytes())));
            session.frame();
        }
        let (mut save, mut encoder) = (Vec::new(), Encoder::default());
        Encoder::default().encode(&session.server.snapshot(), &mut save);
        let encode = |entry: &Arc<Entry>| {
            let mut bytes = Vec::new();
            encoder.encode(entry, &mut bytes);
            (entry.is_keyframe(), bytes)
        };
        let entries = entries.lock().unwrap().iter().map(encode).collect();
        Honest { manifest: session.server.world().schema().manifest(), save, entries, server: session.server.into() }
    })
}

/// A file of these chunks, as docs/file-formats.md describes it.
pub fn seal<'a>(tag: &[u8; 4], chunks: impl IntoIterator<Item = (u64, &'a [u8])>) -> Vec<u8> {
    let mut file = [&b"repgraph"[..], tag, &1_u32.to_le_bytes()].concat();
    for (index, (kind, bytes)) in (0..).zip(chunks) {
        let (stored, time) = (compress_to_vec(bytes, 0), Duration::from_secs(1) * index);
        let words = [kind, index.into(), time.as_secs(), 0, bytes.len() as u64, stored.len() as u64, xxh3_64(&stored)];
        let header: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
        let checksum = xxh3_64_with_seed(&header, file.len() as u64).to_le_bytes();
        file.extend([&header[..], &checksum, &stored].concat());
    }
    file
}
