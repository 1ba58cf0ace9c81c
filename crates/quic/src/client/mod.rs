//! Clients. They run on the caller's thread, and never wait for the network.

mod config;
mod impairment;
mod pool;

use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};

use repgraph::{Client, Time};

pub use self::config::QuicClientConfig;
pub use self::pool::ClientPool;
use crate::Result;

/// A [`Client`] on a UDP socket of its own. It dereferences to that client, for its events, replica and calls.
///
/// Each frame, call [`receive`](Self::receive), poll its events, make calls, and call [`transmit`](Self::transmit).
/// If the server cannot be reached or trusted, [`Disconnected`](repgraph::ClientEvent::Disconnected) says why.
/// Dropping it tells the server that it left.
#[derive(Debug)]
pub struct QuicClient {
    pool: ClientPool,
}

impl QuicClient {
    /// Opens a socket and starts to connect. It waits only if the host is a name that must be looked up.
    pub fn connect(client: Client, config: QuicClientConfig) -> Result<Self> {
        let mut pool = ClientPool::new(config)?;
        pool.connect(client)?;
        pool.transmit();
        Ok(Self { pool })
    }

    /// Gives the client everything that has arrived.
    pub fn receive(&mut self) {
        self.pool.receive();
    }

    /// Sends its acks and calls, and runs its timers.
    pub fn transmit(&mut self) {
        self.pool.touch(0);
        self.pool.transmit();
    }

    /// The engine's time, which counts from [`connect`](Self::connect).
    pub fn now(&self) -> Time {
        self.pool.now()
    }

    /// The address that it found for the server.
    pub fn server_addr(&self) -> SocketAddr {
        self.pool.server_addr()
    }
}

impl Deref for QuicClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.pool[0]
    }
}

impl DerefMut for QuicClient {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.pool[0]
    }
}
