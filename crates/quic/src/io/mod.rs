//! QUIC datagrams over UDP. Nothing here knows about the engine.

pub(crate) mod admission;
pub(crate) mod credentials;
pub(crate) mod endpoint;
pub(crate) mod events;
mod hosts;
mod lines;
pub(crate) mod outbox;
mod path;
mod peer;
pub(crate) mod routing;
pub(crate) mod settings;
pub(crate) mod socket;
#[cfg(test)]
mod tests;
pub(crate) mod web;
mod window;
