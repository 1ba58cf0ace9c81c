//! A seeded network in virtual time, and scenes, for testing games built on repgraph.

#![forbid(unsafe_code)]

mod link;
pub mod scenes;

pub use link::{Bursts, Link, LinkConfig, LinkConfigError, LinkCounters, RateLimit};
