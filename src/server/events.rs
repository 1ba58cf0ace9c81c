//! What the server tells the game.

use super::Server;
use crate::error::DisconnectReason;
use crate::ids::{Actor, ConnectionId, LevelId, Tick};
use crate::schema::call::Payload;

/// Something that happened on a connection. One connection's events come in order.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum ServerEvent {
    /// A client with the right version, classes and map asks to join, with its login payload. Answer with
    /// [`Server::accept`] or [`Server::refuse`], now or later.
    #[non_exhaustive]
    Login { connection: ConnectionId, payload: Vec<u8> },
    /// A client called on an actor that it owns. `tick` is the latest that it had, and `user_data` is the actor's.
    #[non_exhaustive]
    Call { connection: ConnectionId, actor: Actor, user_data: u64, tick: Tick, payload: Payload },
    /// A client sent a message. `tick` is the latest that it had.
    #[non_exhaustive]
    Message { connection: ConnectionId, tick: Tick, payload: Payload },
    /// A client loaded or unloaded a streaming level.
    #[non_exhaustive]
    Level { connection: ConnectionId, level: LevelId, loaded: bool },
    /// A connection ended, whether or not it was ever accepted. The actors that it `owned` live on, unowned.
    #[non_exhaustive]
    Disconnected { connection: ConnectionId, reason: DisconnectReason, owned: Vec<Actor> },
    /// The last datagram of a connection that ended is in the outbound queue. A transport can forget its address.
    #[non_exhaustive]
    Released { connection: ConnectionId },
}

impl ServerEvent {
    /// The connection that it is about.
    pub fn connection(&self) -> ConnectionId {
        match *self {
            Self::Login { connection, .. }
            | Self::Call { connection, .. }
            | Self::Message { connection, .. }
            | Self::Level { connection, .. }
            | Self::Disconnected { connection, .. }
            | Self::Released { connection } => connection,
        }
    }

    /// About how much memory a client made the server hold with it.
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Call { payload, .. } | Self::Message { payload, .. } => size_of::<Self>() + payload.heap_bytes(),
            Self::Level { .. } => size_of::<Self>(),
            _ => 0,
        }
    }
}

impl Server {
    /// The next event. Poll until there is none: a client whose calls pile up here is made to wait.
    pub fn poll_event(&mut self) -> Option<ServerEvent> {
        loop {
            let mut event = self.events.pop_front()?;
            let (sender, weight) = (event.connection(), event.weight());
            let is_open = self.world.sight(sender).is_ok();
            let inbound = self.connections.get_mut(sender).map(|connection| &mut connection.inbound);
            let mut dropped = false;
            match &mut event {
                // The game may have despawned the actor, or handed it on, since the call came.
                ServerEvent::Call { actor, user_data, .. } => {
                    let owner = self.world.owning_connection(*actor);
                    dropped = !self.world.contains(*actor) || owner != Some(sender) && (is_open || owner.is_some());
                    *user_data = self.world.user_data(*actor).unwrap_or(0);
                }
                ServerEvent::Login { .. } => dropped = !is_open,
                ServerEvent::Released { .. } => self.unreleased -= 1,
                _ => {}
            }
            if let Some(inbound) = inbound {
                inbound.queued_bytes -= weight;
                inbound.calls_dropped += u64::from(dropped);
            }
            if !dropped {
                return Some(event);
            }
        }
    }
}
