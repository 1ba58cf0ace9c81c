//! The thread that talks to NATS.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use repgraph::gateway::Address;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinHandle, spawn};

use crate::epochs::Epochs;
use crate::subjects::Subjects;
use crate::{Error, NatsConfig, Result};

/// The most that waits in either direction. Past it messages are dropped, and the engine has them sent again.
pub(crate) const MAX_WAITING_BYTES: usize = 64 << 20;
const EPOCH_PERIOD: Duration = Duration::from_secs(1);
const ECHO_PATIENCE: Duration = Duration::from_secs(4);
/// How long the last messages may take to go out.
const CLOSE_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) enum Command {
    Claim(mpsc::Sender<Result<u64>>),
    Listen(Address),
    Send(Address, Arc<[u8]>),
}

/// What both threads read and write.
#[derive(Default)]
pub(crate) struct Gauges {
    pub(crate) epoch: AtomicU64,
    pub(crate) bytes_out: AtomicUsize,
    pub(crate) bytes_in: AtomicUsize,
}

pub(crate) struct Worker {
    client: Client,
    epochs: Epochs,
    subjects: Subjects,
    gauges: Arc<Gauges>,
    inbox: mpsc::Sender<Arc<[u8]>>,
    /// Each subject, and the task that reads it.
    readers: Vec<(String, JoinHandle<()>)>,
}

impl Worker {
    pub(crate) async fn connect(
        config: &NatsConfig,
        gauges: Arc<Gauges>,
        inbox: mpsc::Sender<Arc<[u8]>>,
    ) -> Result<Self> {
        let subjects = Subjects::new(&config.world)?;
        let client = config.connect().await?;
        let epochs = Epochs::open(client.clone(), subjects.world()).await?;
        gauges.epoch.store(epochs.read().await?.0, Relaxed);
        if !hears_itself(&client, subjects.echo()).await {
            return Err(Error::Config(format!(
                "NATS passes on nothing for this world: let this user publish and subscribe to repgraph.{}.>",
                subjects.world()
            )));
        }
        Ok(Self { client, epochs, subjects, gauges, inbox, readers: Vec::new() })
    }

    pub(crate) fn max_message(&self) -> usize {
        self.client.max_payload()
    }

    pub(crate) async fn run(
        mut self,
        mut commands: UnboundedReceiver<Command>,
        closed: tokio::sync::oneshot::Receiver<()>,
    ) {
        spawn(follow_epochs(self.epochs.clone(), self.gauges.clone()));
        let work = async {
            while let Some(command) = commands.recv().await {
                self.obey(command).await;
            }
            self.client.flush().await.ok();
        };
        let patience = async {
            closed.await.ok();
            tokio::time::sleep(CLOSE_PATIENCE).await;
        };
        tokio::select! { () = work => {}, () = patience => {} }
    }

    async fn obey(&mut self, command: Command) {
        match command {
            Command::Claim(answer) => {
                let epoch = self.epochs.claim().await;
                self.gauges.epoch.fetch_max(*epoch.as_ref().unwrap_or(&0), Relaxed);
                answer.send(epoch).ok();
            }
            Command::Listen(address) => self.listen(self.subjects.heard_at(address)).await,
            Command::Send(to, message) => {
                self.gauges.bytes_out.fetch_sub(message.len(), Relaxed);
                // What waited for a server that is away would be old by the time that it came.
                if self.client.connection_state() == State::Connected {
                    self.client.publish(self.subjects.to(to), Bytes::from_owner(message)).await.ok();
                }
            }
        }
    }

    async fn listen(&mut self, mut subjects: Vec<String>) {
        self.readers.extract_if(.., |(subject, _)| !subjects.contains(subject)).for_each(|(_, reader)| reader.abort());
        subjects.retain(|subject| self.readers.iter().all(|(other, _)| other != subject));
        for subject in subjects {
            if let Ok(subscriber) = self.client.subscribe(subject.clone()).await {
                self.readers.push((subject, spawn(read(subscriber, self.gauges.clone(), self.inbox.clone()))));
            }
        }
    }
}

/// A subscription or a message that is not permitted fails later, and not where it is made.
async fn hears_itself(client: &Client, subject: String) -> bool {
    let echo = async {
        let mut subscriber = client.subscribe(subject.clone()).await.ok()?;
        client.publish(subject, Bytes::new()).await.ok()?;
        subscriber.next().await
    };
    matches!(tokio::time::timeout(ECHO_PATIENCE, echo).await, Ok(Some(_)))
}

async fn read(mut subscriber: Subscriber, gauges: Arc<Gauges>, inbox: mpsc::Sender<Arc<[u8]>>) {
    while let Some(message) = subscriber.next().await {
        if !message.payload.is_empty() && gauges.bytes_in.load(Relaxed) < MAX_WAITING_BYTES {
            gauges.bytes_in.fetch_add(message.payload.len(), Relaxed);
            inbox.send(Arc::from(&*message.payload)).ok();
        }
    }
}

/// Asking now and then needs no mending after the server has restarted, as a watch would.
async fn follow_epochs(epochs: Epochs, gauges: Arc<Gauges>) {
    loop {
        tokio::time::sleep(EPOCH_PERIOD).await;
        if let Ok((epoch, _)) = epochs.read().await {
            gauges.epoch.fetch_max(epoch, Relaxed);
        }
    }
}
