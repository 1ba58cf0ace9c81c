//! The client's API for what it tells the server: calls, messages, and what it has loaded.

use super::{Client, ClientState};
use crate::error::{Error, Result, ValueError};
use crate::ids::{ActorId, LevelId};
use crate::link::streams::framed_bits;
use crate::map::Map;
use crate::schema::call::{Call, CallKind};
use crate::schema::{BUNCH_SLACK, CALL_STREAM};
use crate::wire::handshake::map_mismatch;
use crate::wire::message::{CALL_FRAME_BYTES, Message, encode_call};

/// # Calls, messages and levels
impl Client {
    /// Makes a server call on an actor. The server drops it unless this client owns the actor when it arrives, at no
    /// cost to the connection.
    ///
    /// Fails if it is not connected, does not hold the actor, or finds the queue full.
    pub fn call<C: Call>(&mut self, id: ActorId, call: C) -> Result<()> {
        self.store.view(id).ok_or(Error::UnknownActor(id))?;
        let (incarnation, left_at) = self.store.identify(id);
        self.post(Some(id), incarnation, left_at.unwrap_or(self.tick), &call, CallKind::Server)
    }

    /// Sends a message. Fails before it is accepted, and if the stream's queue is full.
    pub fn send<C: Call>(&mut self, message: C) -> Result<()> {
        self.post(None, 0, self.tick, &message, CallKind::Message)
    }

    fn post<C: Call>(
        &mut self,
        id: Option<ActorId>,
        incarnation: u64,
        tick: u64,
        call: &C,
        kind: CallKind,
    ) -> Result<()> {
        let (schema, link) = (&self.store.schema, &mut self.link);
        let of = schema.type_of(call)?;
        of.expect(&[kind])?;
        let Some((_, terms)) = self.terms.filter(|_| self.state == ClientState::Connected) else {
            return Err(Error::invalid("the client is not connected"));
        };
        let words = of.quantize(call)?;
        if !of.allows(&words) {
            return Err(of.bad_value(ValueError::NotFinite));
        }
        let (bytes, limit) = (encode_call(of, id, incarnation, tick, &words)?, terms.max_call_bytes as usize);
        if bytes.len() > limit + BUNCH_SLACK + CALL_FRAME_BYTES {
            return Err(Error::Limit { name: "the server's max_call_bytes", limit });
        } else if of.settings.unreliable && framed_bits(bytes.len()) <= link.bunch_room() {
            link.queue().push_unreliable(&bytes);
            return Ok(());
        }
        link.outgoing.check_room(schema, of.stream, bytes.len(), self.config.max_reliable_queue)?;
        link.queue().push(of.stream, &bytes);
        Ok(())
    }

    /// The bytes that the server has not yet acked in the stream that `C` travels in.
    pub fn backlog<C: Call>(&self) -> Result<usize> {
        Ok(self.link.outgoing.backlog(self.store.schema.call_type::<C>()?.stream))
    }

    /// Whether the server has acked every call and message, and none waits to be sent.
    pub fn is_settled(&self) -> bool {
        self.link.outgoing.is_idle()
    }

    /// Reports that a streaming level was loaded or unloaded. It gets only the actors of the levels that are loaded.
    pub fn set_level_loaded(&mut self, level: LevelId, loaded: bool) -> Result<()> {
        self.link.outgoing.check_room(
            &self.store.schema,
            CALL_STREAM,
            CALL_FRAME_BYTES,
            self.config.max_reliable_queue,
        )?;
        let changed = if loaded { self.levels.insert(level) } else { self.levels.remove(&level) };
        if changed && self.terms.is_some() {
            self.post_control(&Message::Level { level, loaded });
        }
        Ok(())
    }

    /// Gives it the map that the server has had since a [`WorldReset`](crate::ClientEvent::WorldReset).
    pub fn load_map(&mut self, map: Map) -> Result<()> {
        map.check_schema(&self.store.schema)?;
        let (round, hash) =
            self.awaited_map.ok_or_else(|| Error::invalid("the server has not asked for another map"))?;
        if map.hash() != hash {
            return Err(Error::Invalid(map_mismatch(hash, map.hash())));
        }
        self.awaited_map = None;
        self.store.load_map(map);
        self.post_control(&Message::Ready { round });
        Ok(())
    }

    pub(super) fn post_control(&mut self, message: &Message) {
        self.link.queue().push(CALL_STREAM, &message.to_bytes(self.tick));
    }
}
