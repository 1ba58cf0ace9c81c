//! A live web page that shows what a [`repgraph`] server replicates, to whom, and why.
//!
//! ```no_run
//! # use repgraph::{Schema, Server, ServerConfig, Time};
//! # let mut server = Server::new(Schema::builder().build()?, ServerConfig::default())?;
//! # let now = Time::ZERO;
//! let mut inspector = repgraph_inspect::Inspector::start()?; // http://127.0.0.1:7780/
//! loop {
//!     server.tick(now);
//!     inspector.update(&mut server);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The page changes nothing in the game. Its routes and their JSON are its own, and may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_debug_implementations)]

// A module imports only from those above it.
mod error;

mod config;

mod snapshot;

mod queue;

mod report;

mod timeline;

mod http;

mod inspector;

pub use self::config::InspectorConfig;
pub use self::error::{Error, Result};
pub use self::inspector::Inspector;
pub use self::timeline::Timeline;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/inspector.md")]
struct Manual;
