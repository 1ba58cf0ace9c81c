//! Gateways against a real NATS, each in a process of its own. `nats-server` must be on the path.
//!
//! `cargo test --workspace --test nats`
#![cfg(unix)]

mod access;
mod faults;
mod programs;
mod world;
