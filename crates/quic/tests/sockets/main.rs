//! Servers and clients on real UDP sockets, all on loopback.

mod addresses;
mod admission;
mod certificates;
mod deploys;
mod endings;
mod local;
mod rig;
mod traffic;
