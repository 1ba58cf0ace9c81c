//! The server's API for calls and messages.

use std::collections::BTreeMap;

use super::Server;
use crate::bus::records::Command;
use crate::entry::Reach;
use crate::error::{DisconnectReason, Error, Result, ValueError};
use crate::ids::{Actor, ActorId, ConnectionId, Row, SpaceId};
use crate::link::send_buffer::Framed;
use crate::replication::ordering::mailbox::QueuedCall;
use crate::schema::CALL_STREAM;
use crate::schema::call::{Call, CallKind, CallType};
use crate::session::Phase;
use crate::spatial::kernel::distance_squared;
use crate::wire::message::{Message, encode_call};
use crate::world::Mark;

/// The places that some connections hear from, in place of their viewers'.
pub(super) type Ears = BTreeMap<ConnectionId, Vec<Place>>;
pub(super) type Place = ([f32; 3], SpaceId);

/// # Calls and messages
impl Server {
    /// Makes a client call or a multicast on an actor. It goes out with the next tick, and flushes a dormant actor.
    ///
    /// A client call fails if no client owns the actor, or that client's queue is full. It is dropped if the actor is
    /// not relevant to its owner. A multicast that finds a queue full ends that connection, and reaches the others.
    pub fn call<C: Call>(&mut self, actor: Actor, call: C) -> Result<()> {
        let (row, of) = (self.world.living_row(actor)?, self.world.schema().type_of(&call)?.clone());
        of.expect(&[CallKind::Client, CallKind::Multicast])?;
        let (id, words) = (self.world.id_of(row), of.quantize(&call)?);
        if of.settings.kind == CallKind::Multicast {
            self.multicast(row, &of, &words)?;
        } else {
            let queued = self.queued_on(row, &of, &words)?;
            self.post(self.world.owning_connection(actor).ok_or(Error::NotOwned(id))?, queued)?;
        }
        self.world.edit(actor).map(|actor| actor.flush_for(Mark::Called))
    }

    /// The actor may have died in this tick.
    pub(super) fn multicast(&mut self, row: Row, of: &CallType, words: &[u32]) -> Result<()> {
        of.expect(&[CallKind::Multicast])?;
        let queued = self.queued_on(row, of, words)?;
        self.multicasts.push(queued);
        self.world.note_called(row);
        Ok(())
    }

    /// Sends a message to a client that was accepted. Fails if its stream's queue is full.
    pub fn send<C: Call>(&mut self, connection: ConnectionId, message: C) -> Result<()> {
        let of = self.world.schema().type_of(&message)?.clone();
        of.expect(&[CallKind::Message])?;
        let queued = self.queued(&of, None, &of.quantize(&message)?)?;
        self.post(connection, queued)
    }

    /// Sends a message to every client that was accepted. As with a multicast, a full queue ends that connection, and
    /// the message reaches the others.
    pub fn broadcast<C: Call>(&mut self, message: C) -> Result<()> {
        let of = self.world.schema().type_of(&message)?.clone();
        self.send_to_each(Reach::Everyone, &of, &of.quantize(&message)?)
    }

    /// As [`broadcast`](Self::broadcast), to the clients with a viewer within `radius` of a place: a gunshot, say. It
    /// reaches them even if the shooter is hidden from them, and makes no actor relevant.
    ///
    /// A viewer that follows its target counts as being where that is now. Cull scales do not apply.
    pub fn broadcast_near<C: Call>(
        &mut self,
        space: SpaceId,
        position: impl Into<[f32; 3]>,
        radius: f32,
        message: C,
    ) -> Result<()> {
        let of = self.world.schema().type_of(&message)?.clone();
        self.send_to_each(
            Reach::Near { space: space.0, position: position.into(), radius },
            &of,
            &of.quantize(&message)?,
        )
    }

    fn hearers_near(&self, space: SpaceId, position: [f32; 3], radius: f32, ears: &Ears) -> Result<Vec<ConnectionId>> {
        if !position.iter().all(|axis| axis.is_finite()) {
            return Err(Error::Value { place: "the position of the broadcast".into(), problem: ValueError::NotFinite });
        } else if radius < 0.0 || radius.is_nan() {
            return Err(Error::invalid(format!("the radius is {radius}; it must be 0 or more")));
        }
        let is_near = |(eye, its_space)| its_space == space && distance_squared(position, eye) <= radius * radius;
        let by_viewers = self.world.connections_viewing_from(is_near).filter(|it| !ears.contains_key(it));
        let by_ears = ears.iter().filter(|(_, places)| places.iter().copied().any(is_near));
        let hearers = by_viewers.chain(by_ears.map(|(&connection, _)| connection));
        let is_accepted =
            |&connection: &ConnectionId| self.connections.open(connection).is_ok_and(|it| it.phase() == Phase::Joined);
        Ok(hearers.filter(is_accepted).collect())
    }

    pub(super) fn send_to_each(&mut self, reach: Reach, of: &CallType, words: &[u32]) -> Result<()> {
        self.send_to_hearers(reach, &Ears::new(), of, words)
    }

    pub(super) fn send_to_hearers(&mut self, reach: Reach, ears: &Ears, of: &CallType, words: &[u32]) -> Result<()> {
        of.expect(&[CallKind::Message])?;
        let connections = match reach {
            Reach::Near { space, position, radius } => self.hearers_near(SpaceId(space), position, radius, ears)?,
            _ => self.joined_here().collect(),
        };
        let queued = self.queued(of, None, words)?;
        self.authority.iter_mut().for_each(|authority| authority.broadcast(&queued, reach));
        self.tap.iter_mut().for_each(|tap| tap.note_broadcast(&queued, reach));
        for connection in connections {
            if let Err(full) = self.post(connection, queued.clone()) {
                self.end_and_tell(connection, DisconnectReason::Limit(full.to_string()))?;
            }
        }
        Ok(())
    }

    /// The bytes that a client has not yet acked in the stream that `C` travels in. For one behind a gateway, that is
    /// known only while something that was for it alone is among them.
    pub fn backlog<C: Call>(&self, connection: ConnectionId) -> Result<usize> {
        let of = self.world.schema().call_type::<C>()?;
        if let Some(player) = self.remote(connection) {
            return Ok(player.backlog(of.stream));
        }
        let peer = self.connections.open(connection)?;
        let stream = self.editions.get(peer.edition()).map_or(Some(of.stream), |it| it.to_client().stream_of(of));
        Ok(stream.map_or(0, |stream| peer.link().outgoing.backlog(stream) + peer.mailbox().reliable_bytes(stream)))
    }

    pub(super) fn queued_on(&mut self, row: Row, of: &CallType, words: &[u32]) -> Result<QueuedCall> {
        let settled = !self.world.changes().marked(Mark::Reconfigured).contains(row);
        Ok(QueuedCall { row: Some(row), settled, ..self.queued(of, Some(self.world.id_of(row)), words)? })
    }

    pub(super) fn queued(&mut self, of: &CallType, id: Option<ActorId>, words: &[u32]) -> Result<QueuedCall> {
        let mut named = Vec::new();
        let message = Framed::new(&encode_call(of, id, 0, self.world.tick().0, words)?);
        // Only the calls' own stream can carry a spawn ahead of a call.
        if of.names_actors && of.stream == CALL_STREAM {
            of.payload.walk(&mut &*words, &mut |id| named.extend(self.world.find(id).map(|actor| actor.row)));
        }
        Ok(QueuedCall {
            stream: of.stream,
            reliable: !of.settings.unreliable,
            after_state: of.settings.after_state,
            is_multicast: of.settings.kind == CallKind::Multicast,
            named: (!named.is_empty()).then(|| named.into()),
            ..self.next_in_order(message)
        })
    }

    fn next_in_order(&mut self, message: Framed) -> QueuedCall {
        QueuedCall {
            order: self.multicasts.take_order(),
            row: None,
            message,
            stream: CALL_STREAM,
            reliable: true,
            after_state: false,
            is_multicast: false,
            settled: true,
            named: None,
        }
    }

    fn post(&mut self, connection: ConnectionId, call: QueuedCall) -> Result<()> {
        if let Some(authority) = self.authority.as_mut().filter(|it| it.player(connection).is_some()) {
            return authority.post(connection, call, self.world.schema(), self.config.max_reliable_queue);
        }
        let session = self.connections.open_mut(connection)?;
        match self.editions.get(session.edition()).map(|edition| (call.translate(edition), edition.schema())) {
            Some((translated, schema)) => translated.map_or(Ok(()), |call| session.post(call, schema, &self.limits)),
            None => session.post(call, self.world.schema(), &self.limits),
        }
    }

    /// The engine's own messages are few and small, so no limit refuses them.
    pub(super) fn post_control(&mut self, connection: ConnectionId, message: &Message) {
        let call = self.next_in_order(Framed::new(&message.to_bytes(self.world.tick().0)));
        if let Some(peer) = self.connections.get_mut(connection) {
            peer.mailbox_mut().post_unlimited(call);
        }
    }

    /// Notes that a connection may have lost sight of something, so that later calls on that do not reach it.
    pub(super) fn narrow(&mut self, connection: ConnectionId) {
        if let Some(peer) = self.connections.get_mut(connection) {
            peer.mailbox_mut().narrow(&self.multicasts);
        } else {
            self.command(connection, Command::Narrow);
        }
    }
}
