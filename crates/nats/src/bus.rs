//! The bus as the game's thread sees it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use repgraph::gateway::{Address, Bus};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use crate::worker::{Command, Gauges, MAX_WAITING_BYTES, Worker};
use crate::{Error, NatsConfig, Result};

/// One end of a world's [`Bus`]. It has a thread of its own, and reconnects by itself for as long as it lives.
///
/// Dropping it waits up to a second for its last messages to go out.
pub struct NatsBus {
    config: NatsConfig,
    max_message: usize,
    gauges: Arc<Gauges>,
    /// The lock is never taken, and only makes the bus `Sync`.
    inbox: Mutex<mpsc::Receiver<Arc<[u8]>>>,
    /// Dropping these two ends the thread.
    running: Option<(UnboundedSender<Command>, oneshot::Sender<()>, JoinHandle<()>)>,
}

impl NatsBus {
    /// Connects, or says within a few seconds why it cannot.
    pub fn connect(config: NatsConfig) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::Thread)?;
        let ((commands, orders), (close, closed)) = (unbounded_channel(), oneshot::channel());
        let ((arrivals, inbox), (outcome, connected)) = (mpsc::channel(), mpsc::channel());
        let gauges = Arc::<Gauges>::default();
        let (settings, shared) = (config.clone(), gauges.clone());
        let work = async move {
            match Worker::connect(&settings, shared, arrivals).await {
                Ok(worker) if outcome.send(Ok(worker.max_message())).is_ok() => worker.run(orders, closed).await,
                other => _ = outcome.send(other.map(|worker| worker.max_message())),
            }
        };
        let thread = thread::Builder::new().name("repgraph-nats".into()).spawn(move || runtime.block_on(work));
        let running = Some((commands, close, thread.map_err(Error::Thread)?));
        let max_message = connected.recv().map_err(|gone| Error::Thread(io::Error::other(gone)))??;
        Ok(Self { config, max_message, gauges, inbox: Mutex::new(inbox), running })
    }

    fn command(&self, command: Command) {
        if let Some((commands, ..)) = &self.running {
            commands.send(command).ok();
        }
    }
}

impl Bus for NatsBus {
    fn claim(&mut self) -> repgraph::Result<u64> {
        let (answer, answered) = mpsc::channel();
        self.command(Command::Claim(answer));
        let epoch = answered.recv().unwrap_or_else(|gone| Err(Error::Thread(io::Error::other(gone))));
        epoch.map_err(|error| repgraph::Error::Invalid(error.to_string()))
    }

    fn epoch(&self) -> u64 {
        self.gauges.epoch.load(Relaxed)
    }

    fn listen(&mut self, address: Address) {
        self.command(Command::Listen(address));
    }

    fn send(&mut self, to: Address, message: &Arc<[u8]>) {
        if self.gauges.bytes_out.load(Relaxed) < MAX_WAITING_BYTES {
            self.gauges.bytes_out.fetch_add(message.len(), Relaxed);
            self.command(Command::Send(to, message.clone()));
        }
    }

    fn poll(&mut self) -> Option<Arc<[u8]>> {
        let message = self.inbox.get_mut().unwrap_or_else(PoisonError::into_inner).try_recv().ok()?;
        self.gauges.bytes_in.fetch_sub(message.len(), Relaxed);
        Some(message)
    }

    fn max_message(&self) -> usize {
        self.max_message
    }
}

impl Drop for NatsBus {
    fn drop(&mut self) {
        if let Some((commands, close, thread)) = self.running.take() {
            drop((commands, close));
            thread.join().ok();
        }
    }
}

impl fmt::Debug for NatsBus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NatsBus({:?})", self.config)
    }
}
