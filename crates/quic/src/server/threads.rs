//! Starts and stops a server's I/O threads.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mio::{Poll, Token};
use repgraph::Drain;

use super::mailbox::{Command, Mailbox};
use super::worker::{Parts, Watched, Worker};
use crate::io::admission::{Admission, Limits, Occupancy};
use crate::io::credentials::Credentials;
use crate::io::endpoint::Endpoint;
use crate::io::outbox::Outbox;
use crate::io::settings;
use crate::io::socket::Socket;
use crate::io::web::Origins;

/// How long a thread waits for room in a full socket. Meanwhile the engine's queue fills, and it skips connections.
const PATIENCE: Duration = Duration::from_millis(20);

/// The running threads. Dropping this stops them, and waits for them.
pub(super) struct Threads {
    pub(super) mailboxes: Vec<Arc<Mailbox>>,
    pub(super) occupancy: Arc<Occupancy>,
    handles: Vec<JoinHandle<()>>,
}

impl Threads {
    pub(super) fn start(
        sockets: &[Arc<Socket>],
        drains: Vec<Drain>,
        credentials: &Arc<Credentials>,
        origins: &Arc<Origins>,
        limits: &Limits,
    ) -> io::Result<Self> {
        let polls = drains.iter().map(|_| Poll::new()).collect::<io::Result<Vec<_>>>()?;
        let mailbox = |poll: &Poll| Ok(Arc::new(Mailbox::new(mio::Waker::new(poll.registry(), Token(0))?)));
        let mut threads = Self {
            mailboxes: polls.iter().map(mailbox).collect::<io::Result<_>>()?,
            occupancy: Arc::default(),
            handles: Vec::new(),
        };
        let quic = settings::server(credentials.clone(), !origins.is_empty());
        for (shard, (poll, drain)) in polls.into_iter().zip(drains).enumerate() {
            let reader = sockets.get(shard).map(|socket| Watched::new(socket, &poll)).transpose()?;
            let outbox = Outbox::new(sockets[shard % sockets.len()].clone(), PATIENCE);
            let parts = Parts {
                poll,
                reader,
                endpoint: Endpoint::new(
                    settings::server_endpoint(shard, credentials.clone()),
                    Some(quic.clone()),
                    outbox,
                )
                .with_origins(origins),
                admission: Admission::new(limits.clone(), threads.occupancy.clone()),
                drain,
            };
            let worker = Worker::new(shard, threads.mailboxes.clone(), parts);
            threads.handles.push(thread::Builder::new().name(format!("repgraph-io-{shard}")).spawn(|| worker.run())?);
        }
        Ok(threads)
    }

    /// A thread ends before [`stop`](Self::stop) only by a panic.
    pub(super) fn assert_running(&self) {
        if let Some(shard) = self.handles.iter().position(JoinHandle::is_finished) {
            panic!("the I/O thread repgraph-io-{shard} panicked, so this server can no longer reach its clients");
        }
    }

    /// Closes every connection with this reason, after the datagrams that are queued for it.
    pub(super) fn stop(&mut self, reason: &str) {
        if !self.handles.is_empty() {
            self.occupancy.close_door();
            self.mailboxes.iter().for_each(|mailbox| mailbox.command(Command::Stop(reason.to_owned())));
        }
        // A thread that panicked has already said so.
        self.handles.drain(..).for_each(|handle| _ = handle.join());
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.stop("the server stopped");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "repgraph-io-0 panicked")]
    fn a_threads_panic_reaches_the_game() {
        let handle = thread::spawn(|| panic!("a bug"));
        while !handle.is_finished() {
            thread::yield_now();
        }
        Threads { mailboxes: Vec::new(), occupancy: Arc::default(), handles: vec![handle] }.assert_running();
    }
}
