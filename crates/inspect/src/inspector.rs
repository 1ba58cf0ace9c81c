//! The game's side: a little work after a tick, and only while a page asks.

use std::any::Any;
use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use repgraph::Server;

use crate::config::InspectorConfig;
use crate::error::{Error, Result};
use crate::http::Listener;
use crate::queue::{self, Inbox};
use crate::snapshot::sample::start_profiling;
use crate::timeline::{Controls, Timeline};

/// A page asks at least once a second. After this long with no question, it is taken to be closed.
const WATCH_TIMEOUT: Duration = Duration::from_secs(3);

/// Serves the page from a thread of its own, until it is dropped.
///
/// While a page is open, the inspector runs the server's profiling, in place of any that the game started. If you drop
/// it then and keep the server, call [`Server::stop_profiling`].
pub struct Inspector {
    listener: Listener,
    token: Option<String>,
    inbox: Inbox,
    controls: Controls,
    /// When a page last asked, if one is open.
    last_asked: Option<Instant>,
    /// What the jobs have taken since the last sample.
    own_time: Duration,
}

impl Inspector {
    /// Serves the page at `http://127.0.0.1:7780/`, to this machine alone.
    ///
    /// # Errors
    ///
    /// [`Error::Listen`] if the port is in use.
    pub fn start() -> Result<Self> {
        Self::with_config(InspectorConfig::default())
    }

    /// Serves the page at another address, or behind a token.
    ///
    /// # Errors
    ///
    /// Any [`Error`]. The config is checked before a socket is opened.
    pub fn with_config(config: InspectorConfig) -> Result<Self> {
        config.validate()?;
        let (address, token, (asker, inbox)) = (config.listen, config.token.clone(), queue::new());
        let controls = Controls::default();
        let listener =
            Listener::start(config, asker, controls.clone()).map_err(|cause| Error::Listen { address, cause })?;
        Ok(Self { listener, token, inbox, controls, last_asked: None, own_time: Duration::ZERO })
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> SocketAddr {
        self.listener.address
    }

    /// What to open in a browser. It has the token in it, if there is one.
    pub fn url(&self) -> String {
        let mut address = self.local_addr();
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        match &self.token {
            Some(token) => format!("http://{address}/#token={token}"),
            None => format!("http://{address}/"),
        }
    }

    /// Whether a page was open at the last [`update`](Self::update). It turns false 3 s after the last one closes.
    pub fn is_watched(&self) -> bool {
        self.last_asked.is_some()
    }

    /// Call this once after each tick. With no page open it is one atomic load.
    ///
    /// It does a limited share of what pages have asked for, and never waits for one. It changes nothing that the
    /// server sends.
    #[inline]
    pub fn update(&mut self, server: &mut Server) {
        self.update_with(server, &());
    }

    /// As [`update`](Self::update), for a game whose filters need what it lends to [`Server::tick_with`].
    #[inline]
    pub fn update_with(&mut self, server: &mut Server, context: &(impl Any + Sync)) {
        if self.is_watched() || self.inbox.has_jobs() {
            self.work(server, context);
        }
    }

    /// Gives the page a replay's time slider. Call it in each frame with where the replay stands. It changes the
    /// position, the speed and the player to what the page has asked for since.
    pub fn steer(&self, timeline: &mut Timeline) {
        self.controls.exchange(timeline);
    }

    #[cold]
    fn work(&mut self, server: &mut Server, context: &(impl Any + Sync)) {
        let now = Instant::now();
        if let Some(job) = self.inbox.next() {
            if self.last_asked.replace(now).is_none() {
                start_profiling(server);
                self.own_time = Duration::ZERO;
            }
            self.inbox.end_turn(job.advance(server, context, &mut self.own_time));
            self.own_time += now.elapsed();
        } else if self.last_asked.take_if(|asked| now - *asked > WATCH_TIMEOUT).is_some() {
            server.stop_profiling();
        }
    }
}

impl fmt::Debug for Inspector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Inspector({})", self.local_addr())
    }
}
