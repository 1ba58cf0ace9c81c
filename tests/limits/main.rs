//! Past each limit comes a clear error, with nothing lost and no other connection affected.

#[path = "../wire/bits.rs"]
mod bits;
mod events;
mod fixture;
mod hostile_clients;
mod hostile_servers;
mod panics;
mod queues;
mod schema;
mod settings;
