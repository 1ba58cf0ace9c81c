//! A seeded network in virtual time, and scenes, for testing games built on repgraph.

#![forbid(unsafe_code)]

mod link;
mod meter;
mod oracle;
mod rig;
pub mod scenes;
#[cfg(feature = "simulation")]
pub mod simulation;

pub use link::{Bursts, Link, LinkConfig, LinkConfigError, LinkCounters, RateLimit};
pub use meter::BudgetMeter;
pub use oracle::{ModelActor, ModelConnection, ModelViewer, Oracle};
pub use rig::{Peer, Rig};
