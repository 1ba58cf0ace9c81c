//! What the server tells the game.

use super::Server;
use crate::error::DisconnectReason;
use crate::ids::{Actor, ConnectionId, LevelId, Tick};
use crate::schema::Schema;
use crate::schema::call::Payload;

/// Something that happened on a connection. One connection's events come in order.
///
/// ```
/// use repgraph::{Call, Server, ServerEvent};
///
/// #[derive(Call)]
/// #[net(message)]
/// struct Chat(#[net(max_len = 200)] String);
///
/// fn handle(server: &mut Server, event: ServerEvent) -> repgraph::Result<()> {
///     match event {
///         ServerEvent::Login { connection, .. } => server.accept(connection),
///         ServerEvent::Message { payload, .. } => payload.get::<Chat>().map_or(Ok(()), |chat| server.broadcast(chat)),
///         _ => Ok(()),
///     }
/// }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ServerEvent {
    /// A client with the right version, classes and map asks to join. Answer with [`Server::accept`] or
    /// [`Server::refuse`], now or later.
    #[non_exhaustive]
    Login {
        /// Who asks.
        connection: ConnectionId,
        /// Its [`ClientConfig::login`](crate::ClientConfig::login), which may be any bytes.
        payload: Vec<u8>,
        /// The schema that it has: the server's, or an [`earlier`](crate::ServerConfig::earlier) one, which its
        /// [`version`](Schema::version) tells.
        schema: Schema,
    },
    /// A client called on an actor that it owns.
    #[non_exhaustive]
    Call {
        /// The caller.
        connection: ConnectionId,
        /// The actor, which is alive when the event is polled.
        actor: Actor,
        /// The number that the game keeps on the actor.
        user_data: u64,
        /// The latest tick that the client had.
        tick: Tick,
        /// The call.
        payload: Payload,
    },
    /// A client sent a message.
    #[non_exhaustive]
    Message {
        /// The sender.
        connection: ConnectionId,
        /// The latest tick that the client had.
        tick: Tick,
        /// The message.
        payload: Payload,
    },
    /// A client loaded or unloaded a streaming level.
    #[non_exhaustive]
    Level {
        /// Who reports it.
        connection: ConnectionId,
        /// The level.
        level: LevelId,
        /// Whether it is now loaded.
        loaded: bool,
    },
    /// A connection ended, whether or not it was ever accepted.
    #[non_exhaustive]
    Disconnected {
        /// The connection, which is now stale.
        connection: ConnectionId,
        /// Why.
        reason: DisconnectReason,
        /// The actors that it owned. They live on, unowned.
        owned: Vec<Actor>,
    },
    /// The last datagram of a connection that ended is in the outbound queue. A transport can forget its address.
    #[non_exhaustive]
    Released {
        /// The connection.
        connection: ConnectionId,
    },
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
    ///
    /// A [gateway](Self::new_gateway) passes its clients' events on to its authority, and gives only their endings.
    pub fn poll_event(&mut self) -> Option<ServerEvent> {
        if self.gateway.is_some() {
            self.poll_as_gateway()
        } else if self.authority.is_some() {
            self.poll_as_authority()
        } else {
            self.pop_event()
        }
    }

    #[inline]
    pub(super) fn pop_event(&mut self) -> Option<ServerEvent> {
        loop {
            let mut event = self.events.pop_front()?;
            let (sender, weight) = (event.connection(), event.weight());
            let is_open = || self.world.observers().get(sender).is_ok();
            let mut dropped = false;
            match &mut event {
                // The game may have despawned the actor, or handed it on, since the call came.
                ServerEvent::Call { actor, user_data, .. } => {
                    let owner = self.world.owning_connection(*actor);
                    let is_anothers = owner.is_some_and(|owner| !owner.is_elsewhere());
                    dropped = !self.world.contains(*actor) || owner != Some(sender) && (is_open() || is_anothers);
                    *user_data = self.world.user_data(*actor).unwrap_or(0);
                }
                ServerEvent::Login { .. } => dropped = !is_open(),
                ServerEvent::Released { .. } => self.unreleased -= 1,
                _ => {}
            }
            // Once it is released, another connection may have its index.
            if self.connections.inbox(sender).is_ok() {
                let inbound = self.connections.inbound_mut(sender);
                inbound.note_polled(weight);
                if dropped {
                    inbound.count_dropped();
                }
            }
            if !dropped {
                return Some(event);
            }
        }
    }
}
