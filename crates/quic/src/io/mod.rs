//! QUIC datagrams over UDP. Nothing here knows about the engine.

pub(crate) mod admission;
pub(crate) mod endpoint;
mod hosts;
pub(crate) mod outbox;
pub(crate) mod routing;
pub(crate) mod settings;
pub(crate) mod socket;
mod window;
