//! Which schema a joining client has, and whether it may go on to log in.

use super::Server;
use super::events::ServerEvent;
use crate::edition::{EditionId, Recognition};
use crate::error::{DisconnectReason, Result};
use crate::ids::ConnectionId;
use crate::schema::{CALL_STREAM, Schema};
use crate::wire::handshake::Build;
use crate::wire::{FEATURES, PROTOCOL_VERSION};

const AMBIGUOUS: &str = "schema mismatch: two of the server's schemas differ only in the order of their names, and \
                         this client's release of repgraph does not send those";

/// A client that was sent a manifest, and has yet to say what it makes of that.
pub(super) struct Comparison {
    /// The reason to refuse it whatever it says.
    mismatch: Option<String>,
    /// Its login, and what came after that.
    events: Vec<ServerEvent>,
}

impl Server {
    /// The schema that a client has: the server's, or one of its [`earlier`](crate::ServerConfig::earlier) ones. Until
    /// the client's [`Login`](ServerEvent::Login) event, it is the server's.
    pub fn schema_of(&self, connection: ConnectionId) -> Result<&Schema> {
        match self.remote(connection) {
            Some(player) => Ok(self.editions.schema(player.edition())),
            None => Ok(self.editions.schema(self.connections.open(connection)?.edition())),
        }
    }

    pub(super) fn admit(&mut self, connection: ConnectionId, client: &Build) -> Result<()> {
        let (edition, is_known) = match self.editions.recognize(client) {
            Recognition::Known(edition) => (edition, true),
            Recognition::Alike(edition) => (edition, false),
            Recognition::Unknown => (EditionId::default(), false),
            Recognition::Ambiguous => {
                return self.end_and_tell(connection, DisconnectReason::Mismatch(AMBIGUOUS.into()));
            }
        };
        let (schema, map) = (self.editions.schema(edition).hash(), self.editions.map_hash(edition));
        let mismatch =
            Build { version: PROTOCOL_VERSION, features: FEATURES, schema, map, names: None }.mismatch(client);
        let can_compare = !is_known && client.names.is_some() && client.version == PROTOCOL_VERSION;
        let Some((session, inbound)) = self.connections.with_inbound(connection) else { return Ok(()) };
        session.set_edition(inbound, edition);
        if can_compare && let Some(manifest) = self.editions.manifest(edition, schema == client.schema) {
            session.link_mut().queue().push_shared(CALL_STREAM, manifest);
            self.comparisons.insert(connection, Comparison { mismatch, events: Vec::new() });
            return Ok(());
        }
        mismatch.map_or(Ok(()), |mismatch| self.end_and_tell(connection, DisconnectReason::Mismatch(mismatch)))
    }

    /// The game hears nothing of a client that is still comparing.
    #[inline]
    pub(super) fn announce(&mut self, event: ServerEvent) {
        if !self.comparisons.is_empty()
            && let Some(comparison) = self.comparisons.get_mut(&event.connection())
        {
            comparison.events.push(event);
        } else {
            self.events.push_back(event);
        }
    }

    /// The client found that the manifest is its own schema under other names. Fails with what still differs.
    pub(super) fn note_agreement(&mut self, connection: ConnectionId) -> Result<(), String> {
        let Some(Comparison { mismatch, events }) = self.comparisons.remove(&connection) else { return Ok(()) };
        mismatch.map_or(Ok(()), Err)?;
        self.events.extend(events);
        Ok(())
    }
}
