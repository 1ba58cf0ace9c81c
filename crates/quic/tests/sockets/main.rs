//! Servers and clients on real UDP sockets, all on loopback.

mod admission;
mod certificates;
mod endings;
mod local;
mod rig;
mod traffic;
