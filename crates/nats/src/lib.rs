//! Carries a repgraph world from its authority to its gateways over [NATS](https://nats.io), for a plain game loop.
//!
//! ```no_run
//! use repgraph::{Schema, Server, ServerConfig};
//! use repgraph_nats::{NatsBus, NatsConfig};
//!
//! let mut server = Server::new(Schema::builder().build()?, ServerConfig::default())?;
//! server.open_to_gateways(NatsBus::connect(NatsConfig::new("nats://127.0.0.1:4222", "eu-1"))?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The server needs JetStream, whose key-value store says which authority is the newest.
#![forbid(unsafe_code)]
#![warn(missing_debug_implementations)]

mod bus;
mod config;
mod epochs;
mod error;
mod subjects;
mod worker;

pub use bus::NatsBus;
pub use config::NatsConfig;
pub use error::{Error, Result};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/gateways.md")]
struct Manual;
