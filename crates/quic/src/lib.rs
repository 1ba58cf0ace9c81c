//! Runs repgraph over QUIC datagrams: encrypted connections for a plain game loop, with no async runtime.
//!
//! A [`QuicServer`] wraps the engine's server and a [`QuicClient`] its client. Each dereferences to what it wraps.
//!
//! ```
//! use std::time::Duration;
//!
//! use repgraph::{Client, ClientConfig, Schema, Server, ServerConfig, ServerEvent};
//! use repgraph_quic::{Identity, QuicClient, QuicClientConfig, QuicServer, QuicServerConfig, Trust};
//!
//! let schema = Schema::builder().build()?;
//! let mut config = QuicServerConfig::new(Identity::generate()?);
//! config.listen.set_port(0);
//! let mut server = QuicServer::bind(Server::new(schema.clone(), ServerConfig::default())?, config)?;
//!
//! let config = QuicClientConfig::new(server.local_addr(), Trust::fingerprint(server.fingerprint()));
//! let mut client = QuicClient::connect(Client::new(schema, ClientConfig::default())?, config)?;
//!
//! while !client.is_connected() {
//!     server.receive();
//!     while let Some(event) = server.poll_event() {
//!         if let ServerEvent::Login { connection, .. } = event {
//!             server.accept(connection)?;
//!         }
//!     }
//!     server.tick();
//!
//!     client.receive();
//!     while let Some(event) = client.poll_event() {
//!         assert!(!matches!(event, repgraph::ClientEvent::Disconnected { .. }));
//!     }
//!     client.transmit();
//!     std::thread::sleep(Duration::from_millis(10));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]
#![warn(missing_debug_implementations)]

mod client;
mod error;
mod fingerprint;
mod identity;
mod io;
mod reason;
pub mod relay;
mod server;
mod trust;

pub use client::{ClientPool, QuicClient, QuicClientConfig};
pub use error::{Error, Result};
pub use fingerprint::Fingerprint;
pub use identity::Identity;
pub use io::admission::Limits;
/// For its fuzz target. No promise covers it.
#[doc(hidden)]
pub use io::web::request as __http3;
pub use server::{QuicServer, QuicServerConfig, TransportStats};
pub use trust::Trust;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/hosting.md")]
#[doc = include_str!("../../../docs/transports.md")]
struct Manual;
