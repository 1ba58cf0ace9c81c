//! A seeded network in virtual time, for testing games built on repgraph.
//!
//! | To | Use |
//! |---|---|
//! | Run a server and its clients in a test | [`Rig`] |
//! | Lose, delay and reorder their datagrams | [`LinkConfig`], or a [`Link`] of your own |
//! | Work out by brute force who should see what | [`Oracle`] |

#![forbid(unsafe_code)]
#![warn(missing_debug_implementations)]

// For the tests of gateways. It may change in any release.
#[doc(hidden)]
pub mod bus;
mod link;
mod meter;
mod oracle;
mod portable;
mod rig;
// These two serve the `repgraph` command and the benchmarks, and may change in any release.
#[doc(hidden)]
pub mod scenes;
#[cfg(feature = "simulation")]
#[doc(hidden)]
pub mod simulation;

pub use link::{Bursts, Link, LinkConfig, LinkConfigError, LinkCounters, RateLimit};
pub use meter::BudgetMeter;
pub use oracle::{ModelActor, ModelConnection, ModelViewer, Oracle};
pub use rig::{Peer, Rig};
