//! The client's settings.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::link::budget::check_rate;
use crate::link::{check_datagram_size, check_timers};
use crate::map::Map;

/// The client's settings. Start from the default, and change the fields that you need.
///
/// ```
/// let mut config = repgraph::ClientConfig::default();
/// config.login = b"a ticket from the matchmaker".to_vec();
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClientConfig {
    /// What the server's game gets to accept or refuse it by, such as a name or a ticket.
    pub login: Vec<u8>,
    /// The actors that it loads itself. It must be the server's map.
    pub map: Option<Map>,
    /// Bytes a second to the server, headers included. 64,000 by default. `None` is no limit.
    pub budget: Option<u32>,
    /// The most times a second that it sends once connected, from 2 to 1,000. Acks, calls and inputs wait, and share a
    /// datagram. `None` by default, which sends on every frame that has something.
    pub send_rate: Option<f32>,
    /// The most bytes in a datagram, from 256 to 16,384. 1,200 by default.
    pub datagram_size: usize,
    /// How often it sends something when idle. 0.5 s by default.
    pub keep_alive: Duration,
    /// How long a silent server is waited for. 10 s by default.
    pub timeout: Duration,
    /// Tells this attempt to connect from earlier ones, so it must differ each time. Random by default. Set it for a
    /// run that must repeat to the byte, and where the standard library has no randomness, as in a browser.
    pub nonce: Option<u64>,
    /// How many ticks of each actor's states to keep for interpolation, besides those that the protocol needs. 31 by
    /// default, which is also the most.
    pub history_ticks: u32,
    /// How far past an actor's newest state [`Client::sample`](crate::Client::sample) carries on its motion, when the
    /// next seems to be lost. 0.2 s by default. Zero turns it off.
    pub max_extrapolation: Duration,
    /// Holds each event back until its tick is drawn, and lets a removed actor be sampled until then. The game must then
    /// call [`Client::advance_clock`](crate::Client::advance_clock) in every frame. Off by default.
    pub hold_events: bool,
    /// The most actors that it will hold, besides its map's. Past it the connection ends. 4,194,304 by default.
    pub max_actors: usize,
    /// The most unacked bytes in each reliable stream. 4 MiB by default.
    pub max_reliable_queue: usize,
    /// The most memory that unpolled events may take. Then the server must wait. 256 MiB by default.
    pub max_queued_event_bytes: usize,
}

impl Default for ClientConfig {
    fn default() -> Self {
        Self {
            login: Vec::new(),
            map: None,
            budget: Some(64_000),
            send_rate: None,
            datagram_size: 1200,
            keep_alive: Duration::from_millis(500),
            timeout: Duration::from_secs(10),
            nonce: None,
            history_ticks: 31,
            max_extrapolation: Duration::from_millis(200),
            hold_events: false,
            max_actors: 1 << 22,
            max_reliable_queue: 4 << 20,
            max_queued_event_bytes: 256 << 20,
        }
    }
}

impl ClientConfig {
    pub(super) fn check(&self) -> Result<()> {
        check_rate(self.budget)?;
        check_datagram_size(self.datagram_size)?;
        if self.login.len() > crate::schema::MAX_BUNCH_BYTES {
            return Err(Error::Limit {
                name: "the size of the login payload, in bytes,",
                limit: crate::schema::MAX_BUNCH_BYTES,
            });
        }
        check_timers(self.keep_alive, self.timeout)
    }
}
