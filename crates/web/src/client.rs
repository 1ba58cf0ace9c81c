//! The engine's client on a browser's session.

use std::fmt::{self, Display};
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use repgraph::{Client, Time};
use wasm_bindgen::prelude::*;

use crate::link::Link;

/// Why a client could not start. A connection that fails later ends with the engine's own event.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The browser has no WebTransport, or does not offer it to this page.
    #[error("{0}")]
    Unsupported(String),
    /// A setting makes no sense.
    #[error("{0}")]
    Config(String),
}

/// Which server a browser connects to, and how it knows that server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WebClientConfig {
    /// A host and a port, such as `play.example.com:4433`.
    pub server: String,
    /// The server's `browser_fingerprints`, in hexadecimal. With none, which is the default, its certificate must be one
    /// that the browser trusts.
    pub fingerprints: Vec<String>,
    /// How long the session may take to open. 30 s by default.
    pub connect_timeout: Duration,
}

impl WebClientConfig {
    /// The defaults, for this server.
    pub fn new(server: impl Display) -> Self {
        Self { server: server.to_string(), fingerprints: Vec::new(), connect_timeout: Duration::from_secs(30) }
    }
}

/// A [`Client`] on a WebTransport session. It dereferences to that client, for its events, replica and calls.
///
/// Hand it to [`run`](Self::run). Or each frame, call [`receive`](Self::receive), poll its events, make calls, and call
/// [`transmit`](Self::transmit). Dropping it tells the server that it left.
pub struct WebClient {
    engine: Client,
    link: Link,
}

impl WebClient {
    /// Starts to connect. If the server cannot be reached, [`Disconnected`](repgraph::ClientEvent::Disconnected) says so.
    pub fn connect(client: Client, config: WebClientConfig) -> Result<Self, Error> {
        match Link::new(&config.server, config.fingerprints, config.connect_timeout.as_secs_f64() * 1e3) {
            Ok(link) => Ok(Self { engine: client, link }),
            Err(thrown) if thrown.name() == "NotSupportedError" => Err(Error::Unsupported(thrown.message())),
            Err(thrown) => Err(Error::Config(thrown.message())),
        }
    }

    /// Gives the client everything that has arrived.
    pub fn receive(&mut self) {
        while let Some(datagram) = self.link.take() {
            // The engine ends a connection whose bytes deserve it, so its errors call for nothing more.
            self.engine.handle_datagram(&datagram, time(self.link.taken_at())).ok();
        }
        if let Some(ending) = self.link.ending() {
            self.engine.abort(ending);
        }
    }

    /// Sends its acks and calls, and runs its timers.
    pub fn transmit(&mut self) {
        let (size, now) = (self.link.datagram_size().min(self.engine.config().datagram_size), self.now());
        // The engine's timeout starts with its first poll, so that waits for the session.
        if size > 0 {
            if let Err(error) = self.engine.set_datagram_size(size) {
                self.engine.abort(error.to_string());
            }
            while let Some(datagram) = self.engine.poll_datagram(now) {
                self.link.send(datagram);
            }
        }
        if self.engine.is_finished() {
            self.link.close();
        }
    }

    /// Calls `frame` between a [`receive`](Self::receive) and a [`transmit`](Self::transmit), until the client has ended
    /// and has been given a frame to hear of that in.
    ///
    /// It runs on each of the browser's frames. A hidden tab has none, so there it runs as datagrams come, up to 20
    /// times a second, and the connection lives on.
    pub fn run(mut self, mut frame: impl FnMut(&mut Self) + 'static) {
        let link: Link = JsValue::clone(&self.link).unchecked_into();
        let goes_on = move || {
            let was_finished = self.engine.is_finished();
            self.receive();
            frame(&mut self);
            self.transmit();
            !was_finished
        };
        link.run(Closure::<dyn FnMut() -> bool>::new(goes_on).into_js_value());
    }

    /// The engine's time, which counts from [`connect`](Self::connect).
    pub fn now(&self) -> Time {
        time(self.link.now())
    }
}

fn time(milliseconds: f64) -> Time {
    Duration::from_nanos((milliseconds * 1e6) as u64).into()
}

impl Deref for WebClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.engine
    }
}

impl DerefMut for WebClient {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.engine
    }
}

impl Drop for WebClient {
    fn drop(&mut self) {
        self.engine.disconnect("the client left");
        self.transmit();
        self.link.close();
    }
}

impl fmt::Debug for WebClient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "WebClient({:?})", self.engine)
    }
}
