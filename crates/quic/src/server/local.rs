//! Clients in the server's own process, as a listen server has.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Mutex, PoisonError};

use repgraph::ConnectionId;

use super::QuicServer;
use super::mailbox::Command;

/// The datagrams that may wait for the game.
const QUEUE_LIMIT: usize = 4096;
/// The I/O thread that hands their datagrams back.
const SHARD: usize = 0;

pub(super) struct LocalClients {
    sender: SyncSender<(ConnectionId, Vec<u8>)>,
    /// The mutex is never locked: it keeps the server `Sync`.
    receiver: Mutex<Receiver<(ConnectionId, Vec<u8>)>>,
}

impl Default for LocalClients {
    fn default() -> Self {
        let (sender, receiver) = sync_channel(QUEUE_LIMIT);
        Self { sender, receiver: Mutex::new(receiver) }
    }
}

/// # A listen server
impl QuicServer {
    /// Opens a connection for a plain [`Client`](repgraph::Client) in this process, which uses no socket.
    ///
    /// Give that client's datagrams to [`handle_datagram`](repgraph::Server::handle_datagram) at
    /// [`now`](Self::now), and give it those from [`poll_local_datagram`](Self::poll_local_datagram).
    pub fn connect_local(&mut self) -> repgraph::Result<ConnectionId> {
        let connection = self.engine.connect_on(SHARD, self.now())?;
        self.threads.mailboxes[SHARD].command(Command::BindLocal(connection, self.local.sender.clone()));
        Ok(connection)
    }

    /// The next datagram for a local client. A tick's datagrams pass through an I/O thread, so they come a moment after
    /// it. Up to 4,096 wait, and any more are lost.
    pub fn poll_local_datagram(&mut self) -> Option<(ConnectionId, Vec<u8>)> {
        self.local.receiver.get_mut().unwrap_or_else(PoisonError::into_inner).try_recv().ok()
    }

    pub(super) fn release_local(&self, connection: ConnectionId) {
        self.threads.mailboxes[SHARD].command(Command::Release(connection, String::new()));
    }
}
