//! The server's API for calls and messages.

use super::Server;
use crate::connection::Phase;
use crate::connection::calls::QueuedCall;
use crate::error::{DisconnectReason, Error, Result};
use crate::ids::{Actor, ConnectionId};
use crate::schema::CALL_STREAM;
use crate::schema::call::{Call, CallKind, CallType};
use crate::wire::message::{Message, encode_call};
use crate::world::Mark;

/// # Calls and messages
impl Server {
    /// Makes a client call or a multicast on an actor. It goes out with the next tick, and flushes a dormant actor.
    ///
    /// A client call fails if no client owns the actor, or that client's queue is full. It is dropped if the actor is
    /// not relevant to its owner. A multicast that finds a queue full ends that connection, and reaches the others.
    pub fn call<C: Call>(&mut self, actor: Actor, call: C) -> Result<()> {
        let (row, of) = (self.world.living_row(actor)?, self.world.schema().call_type::<C>()?.clone());
        of.expect(&[CallKind::Client, CallKind::Multicast])?;
        let id = self.world.id_of(row);
        let queued = QueuedCall {
            row: Some(row),
            settled: !self.world.changes().marked(Mark::Reconfigured).contains(row),
            ..self.queued(&of, encode_call(&of, Some(id), 0, self.world.tick().0, &call)?)
        };
        if queued.is_multicast {
            self.multicasts.calls.push(queued);
        } else {
            self.post(self.world.owning_connection(actor).ok_or(Error::NotOwned(id))?, queued)?;
        }
        self.world.edit(actor).map(|actor| actor.flush_for(Mark::Called))
    }

    /// Sends a message to a client that was accepted. Fails if its stream's queue is full.
    pub fn send<C: Call>(&mut self, connection: ConnectionId, message: C) -> Result<()> {
        let of = self.world.schema().call_type::<C>()?.clone();
        of.expect(&[CallKind::Message])?;
        let queued = self.queued(&of, encode_call(&of, None, 0, self.world.tick().0, &message)?);
        self.post(connection, queued)
    }

    /// Sends a message to every client that was accepted. As with a multicast, a full queue ends that connection, and
    /// the message reaches the others.
    pub fn broadcast<C: Call>(&mut self, message: C) -> Result<()> {
        let of = self.world.schema().call_type::<C>()?.clone();
        of.expect(&[CallKind::Message])?;
        let bytes = encode_call(&of, None, 0, self.world.tick().0, &message)?;
        for connection in self.connections().collect::<Vec<_>>() {
            let queued = self.queued(&of, bytes.clone());
            if let Err(full) = self.post(connection, queued) {
                self.end_and_tell(connection, DisconnectReason::Limit(full.to_string()))?;
            }
        }
        Ok(())
    }

    /// The bytes that a client has not yet acked in the stream that `C` travels in.
    pub fn backlog<C: Call>(&self, connection: ConnectionId) -> Result<usize> {
        let (stream, peer) = (self.world.schema().call_type::<C>()?.stream, self.connections.open(connection)?);
        Ok(peer.link.outgoing.backlog(stream) + peer.mailbox.bytes.get(stream).unwrap_or(&0))
    }

    fn queued(&mut self, of: &CallType, bytes: Vec<u8>) -> QueuedCall {
        let (reliable, after_state) = (!of.settings.unreliable, of.settings.after_state);
        let is_multicast = of.settings.kind == CallKind::Multicast;
        QueuedCall { stream: of.stream, reliable, after_state, is_multicast, ..self.next_in_order(bytes) }
    }

    fn next_in_order(&mut self, bytes: Vec<u8>) -> QueuedCall {
        self.next_order += 1;
        let (order, stream) = (self.next_order - 1, CALL_STREAM);
        QueuedCall {
            order,
            row: None,
            bytes,
            stream,
            reliable: true,
            after_state: false,
            is_multicast: false,
            settled: true,
        }
    }

    fn post(&mut self, connection: ConnectionId, call: QueuedCall) -> Result<()> {
        let peer = self.connections.open_mut(connection)?;
        if peer.phase != Phase::Joined {
            return Err(Error::invalid(format!("connection {connection} has not been accepted")));
        }
        if call.reliable {
            let bytes = &mut peer.mailbox.bytes;
            bytes.resize(bytes.len().max(call.stream + 1), 0);
            let total = bytes[call.stream] + call.bytes.len();
            peer.link.outgoing.check_room(self.world.schema(), call.stream, total, self.config.max_reliable_queue)?;
            bytes[call.stream] = total;
        }
        peer.mailbox.calls.push(call);
        peer.has_mail = true;
        Ok(())
    }

    /// The engine's own messages are few and small, so no limit refuses them.
    pub(super) fn post_control(&mut self, connection: ConnectionId, message: &Message) {
        let call = self.next_in_order(message.to_bytes(self.world.tick().0));
        if let Some(peer) = self.connections.get_mut(connection) {
            peer.mailbox.calls.push(call);
            peer.has_mail = true;
        }
    }

    /// Notes that a connection may have lost sight of something, so that later calls on that do not reach it.
    pub(super) fn narrow(&mut self, connection: ConnectionId) {
        if let Some(peer) =
            self.connections.get_mut(connection).filter(|peer| peer.mailbox.narrowed_at < self.multicasts.first_order)
        {
            peer.mailbox.narrowed_at = self.next_order;
        }
    }
}
