//! Runs a repgraph client in a browser, over WebTransport. Build it for `wasm32-unknown-unknown`, with wasm-bindgen.
//!
//! A [`WebClient`] is used as `repgraph-quic`'s `QuicClient` is, and joins the same server.
//!
//! ```no_run
//! use repgraph::{Client, ClientConfig, Schema};
//! use repgraph_web::{WebClient, WebClientConfig};
//!
//! let client = Client::new(Schema::builder().build()?, ClientConfig::default())?;
//! WebClient::connect(client, WebClientConfig::new("play.example.com:4433"))?.run(|client| {
//!     while let Some(event) = client.poll_event() {
//!         // Show it.
//!     }
//! });
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![warn(missing_debug_implementations)]

mod client;
mod link;

pub use client::{Error, WebClient, WebClientConfig};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/browsers.md")]
struct Manual;
