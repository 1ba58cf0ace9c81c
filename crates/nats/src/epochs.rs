//! Which authority of a world is the newest, as NATS's key-value store has it.

use std::time::{SystemTime, UNIX_EPOCH};

use async_nats::Client;
use async_nats::jetstream::{self, kv, stream};

use crate::{Error, Result};

const BUCKET: &str = "repgraph";
/// Each failure means that another authority has claimed the world at the same moment.
const ATTEMPTS: usize = 8;

#[derive(Clone)]
pub(crate) struct Epochs {
    store: kv::Store,
    world: String,
}

fn failed(cause: impl ToString) -> Error {
    Error::Store(cause.to_string())
}

impl Epochs {
    pub(crate) async fn open(client: Client, world: &str) -> Result<Self> {
        let context = jetstream::new(client);
        // What `create_key_value` makes. That cannot read the account of a server before 2.10.
        let bucket = stream::Config {
            name: format!("KV_{BUCKET}"),
            subjects: vec![format!("$KV.{BUCKET}.>")],
            max_messages_per_subject: 1,
            discard: stream::DiscardPolicy::New,
            allow_rollup: true,
            deny_delete: true,
            ..Default::default()
        };
        context.get_or_create_stream(bucket).await.map_err(failed)?;
        Ok(Self { store: context.get_key_value(BUCKET).await.map_err(failed)?, world: world.into() })
    }

    /// The epoch, and its revision in the store. Both are zero for a new world.
    pub(crate) async fn read(&self) -> Result<(u64, u64)> {
        let Some(entry) = self.store.entry(&self.world).await.map_err(failed)? else { return Ok((0, 0)) };
        Ok((String::from_utf8_lossy(&entry.value).parse().unwrap_or(0), entry.revision))
    }

    /// An epoch is at least the time in milliseconds, so that it still grows if the store is lost.
    pub(crate) async fn claim(&self) -> Result<u64> {
        let mut attempts = 0;
        loop {
            let (last, revision) = self.read().await?;
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
            let epoch = now.max(last.saturating_add(1));
            attempts += 1;
            match self.store.update(&self.world, epoch.to_string().into(), revision).await {
                Ok(_) => return Ok(epoch),
                Err(cause) if attempts == ATTEMPTS => return Err(failed(cause)),
                Err(_) => {}
            }
        }
    }
}
