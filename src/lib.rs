//! Replicates a game world from one server to thousands of clients.

mod ids;
mod outbound;

pub use ids::ConnectionId;
pub use outbound::{Datagram, Drain};
