//! A connection between two apps of one process.

use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};

use bevy_platform::cell::SyncCell;

/// The datagrams that may wait each way. Any more are lost, as a socket's would be.
const QUEUE_LIMIT: usize = 1024;

pub(crate) struct Pipe {
    sender: SyncSender<Vec<u8>>,
    receiver: SyncCell<Receiver<Vec<u8>>>,
}

impl Pipe {
    pub(crate) fn pair() -> [Self; 2] {
        let [(up, from_client), (down, from_server)] = [(); 2].map(|()| sync_channel(QUEUE_LIMIT));
        [(up, from_server), (down, from_client)]
            .map(|(sender, receiver)| Self { sender, receiver: SyncCell::new(receiver) })
    }

    pub(crate) fn send(&self, datagram: &[u8]) {
        self.sender.try_send(datagram.to_vec()).ok();
    }

    /// Gives each datagram that has come. Returns whether the other end is still there.
    pub(crate) fn receive(&mut self, mut take: impl FnMut(&[u8])) -> bool {
        loop {
            match self.receiver.get().try_recv() {
                Ok(datagram) => take(&datagram),
                Err(error) => return error == TryRecvError::Empty,
            }
        }
    }
}
