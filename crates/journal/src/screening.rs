//! A mirror and one client, on a perfect link in virtual time.

use std::time::Duration;

use repgraph::journal::{Entry, Mirror};
use repgraph::{Client, ClientState, ConnectionId, ServerConfig, ServerEvent, Time};

use crate::error::{Error, Result};

/// A longer gap between two recorded ticks is played as this, so that nobody times out.
const LONGEST_TICK: Duration = Duration::from_millis(500);
/// Enough for a join, a reset, and a million spawns.
const MAX_TICKS_TO_SETTLE: usize = 64;
/// A client draws a few ticks behind the newest.
const TICKS_TO_BE_DRAWN: usize = 4;

pub(crate) struct Screening {
    pub(crate) mirror: Mirror,
    pub(crate) client: Client,
    pub(crate) connection: ConnectionId,
    /// The mirror's and the client's time, which stands still in a pause and never jumps.
    now: Time,
    tick_length: Duration,
    /// If it is set, each datagram to the client is added, with its time.
    pub(crate) tape: Option<Vec<(Time, Vec<u8>)>>,
}

impl Screening {
    /// `client` has not yet connected.
    pub(crate) fn new(client: Client, keyframe: &Entry) -> Result<Self> {
        let mut config = ServerConfig::default();
        config.map = client.config().map.clone();
        config.budget = None;
        config.datagram_size = 16_384;
        config.max_connections = 1;
        config.max_login_bytes = config.max_login_bytes.max(client.config().login.len());
        let mut mirror = Mirror::new(client.schema().clone(), config, keyframe)?;
        let connection = mirror.server_mut().connect(Time::ZERO)?;
        Ok(Self { mirror, client, connection, now: Time::ZERO, tick_length: Duration::from_secs(1) / 30, tape: None })
    }

    pub(crate) fn now(&self) -> Time {
        self.now
    }

    pub(crate) fn tick_length(&self) -> Duration {
        self.tick_length
    }

    /// The time from the entry that was applied before the last to that one.
    pub(crate) fn set_tick_length(&mut self, length: Duration) {
        if !length.is_zero() {
            self.tick_length = length.min(LONGEST_TICK);
        }
    }

    /// One tick of the mirror, and the client's answer to it.
    pub(crate) fn tick(&mut self) -> Result<()> {
        self.now += self.tick_length;
        let (server, client, now) = (self.mirror.server_mut(), &mut self.client, self.now);
        server.tick(now);
        while let Some(datagram) = server.poll_datagram() {
            self.tape.iter_mut().for_each(|tape| tape.push((now, datagram.bytes.to_vec())));
            // One that finds too many events waiting comes again.
            client.handle_datagram(datagram.bytes, now).ok();
        }
        if let Some(map) = server.config().map.as_ref().filter(|_| !client.is_caught_up()) {
            // It is refused unless a reset has asked for it.
            client.load_map(map.clone()).ok();
        }
        while let Some(datagram) = client.poll_datagram(now) {
            server.handle_datagram(self.connection, datagram, now).ok();
        }
        while let Some(event) = server.poll_event() {
            if let ServerEvent::Login { connection, .. } = event {
                server.accept(connection)?;
            }
        }
        match client.state() {
            ClientState::Disconnected(reason) => {
                Err(Error::invalid(format!("the playback's client has ended: {reason}")))
            }
            _ => Ok(()),
        }
    }

    /// Ticks with the world standing still, until the client is connected.
    pub(crate) fn connect(&mut self) -> Result<()> {
        (0..MAX_TICKS_TO_SETTLE).try_for_each(|_| if self.client.is_connected() { Ok(()) } else { self.tick() })
    }

    /// Ticks with the world standing still, until the client has all of it and draws that.
    pub(crate) fn settle(&mut self) -> Result<()> {
        let mut settled = 0;
        for _ in 0..MAX_TICKS_TO_SETTLE {
            self.tick()?;
            self.client.advance_clock(self.now);
            settled = if self.client.is_caught_up() { settled + 1 } else { 0 };
            if settled == TICKS_TO_BE_DRAWN {
                break;
            }
        }
        Ok(())
    }
}
