//! What the client sends.

use std::time::Duration;

use super::events::ClientEvent;
use super::{Client, ClientState};
use crate::error::{DisconnectReason, Error, Result};
use crate::ids::{ActorId, LevelId, Time};
use crate::link::check_datagram_size;
use crate::link::packer::Packer;
use crate::link::streams::framed_bits;
use crate::schema::call::{Call, CallKind};
use crate::schema::map::Map;
use crate::schema::{BUNCH_SLACK, CALL_STREAM};
use crate::wire::handshake::{Build, Handshake, Step, map_mismatch};
use crate::wire::message::{CALL_FRAME_BYTES, Message, encode_call};
use crate::wire::{FEATURES, PROTOCOL_VERSION};

const HANDSHAKE_INTERVAL: Duration = Duration::from_millis(100);
/// Two seconds of them.
const MAX_CLOSES: u32 = 20;

impl Client {
    /// The next datagram to send. Call it until there is none, on every frame: it also runs the timers.
    pub fn poll_datagram(&mut self, now: Time) -> Option<&[u8]> {
        if self.ready.is_empty() {
            self.check_timeout(now);
            self.pack(now);
        }
        self.lent = self.ready.pop_front()?;
        Some(&self.lent)
    }

    fn check_timeout(&mut self, now: Time) {
        let heard = self.received.heard.max(*self.started.get_or_insert(now));
        if now.since(heard) > self.config.timeout || self.link.sent.is_ignored(now, self.config.timeout) {
            self.end_and_tell(DisconnectReason::TimedOut);
        }
    }

    fn pack(&mut self, now: Time) {
        let Self { link, datagram, ready, lent, repeating, .. } = self;
        let mut emit = |bytes: &[u8]| {
            let mut buffer = std::mem::take(lent);
            bytes.clone_into(&mut buffer);
            ready.push_back(buffer);
        };
        let mut packer = Packer::new(link, datagram, &mut emit, (self.tick, now), usize::MAX);
        if let Some((step, due, left)) = repeating.as_mut().filter(|(_, due, left)| *due <= now && *left > 0) {
            let token = self.terms.map_or(0, |(token, _)| token);
            if packer.pack_handshake(&Handshake { nonce: self.nonce, token, step: step.clone() }) {
                (*due, *left) = (now + HANDSHAKE_INTERVAL, *left - 1);
            }
        }
        if self.terms.is_some() && !matches!(self.state, ClientState::Disconnected(_)) {
            packer.pack_ack(&mut self.received);
            if packer.link.outgoing_active {
                packer.pack_outgoing(&self.store.schema, usize::MAX);
            }
            packer.finish(self.config.keep_alive, None);
        }
    }

    pub(super) fn build(&self) -> Build {
        let map = self.config.map.as_ref().map_or(0, Map::hash);
        Build { version: PROTOCOL_VERSION, features: FEATURES, schema: self.store.schema.hash(), map }
    }

    /// Makes a server call on an actor. The server drops it unless this client owns the actor when it arrives.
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
        let of = schema.call_type::<C>()?;
        of.expect(&[kind])?;
        let Some((_, terms)) = self.terms.filter(|_| self.state == ClientState::Connected) else {
            return Err(Error::invalid("the client is not connected"));
        };
        let (bytes, limit) = (encode_call(of, id, incarnation, tick, call)?, terms.max_call_bytes as usize);
        if bytes.len() > limit + BUNCH_SLACK + CALL_FRAME_BYTES {
            return Err(Error::Limit { name: "the server's max_call_bytes", limit });
        } else if of.settings.unreliable && framed_bits(bytes.len()) <= link.bunch_room() {
            link.queue().push_unreliable(bytes);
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

    /// Gives it the map that the server has had since a [`WorldReset`](ClientEvent::WorldReset).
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

    /// Sets the most bytes in a datagram.
    pub fn set_datagram_size(&mut self, bytes: usize) -> Result<()> {
        check_datagram_size(bytes)?;
        (self.config.datagram_size, self.link.datagram_size) = (bytes, bytes);
        Ok(())
    }

    /// Ends the connection. Keep polling datagrams for a moment, so that the server is told the first 220 bytes of the
    /// reason. Calls that it has not yet received are dropped.
    pub fn disconnect(&mut self, reason: impl Into<String>) {
        self.end_and_tell(DisconnectReason::ByClient(reason.into()));
    }

    /// Ends a connection that the transport has lost. Nothing more is sent.
    pub fn abort(&mut self, reason: impl Into<String>) {
        self.end(DisconnectReason::Transport(reason.into()));
        self.repeating = None;
    }

    /// Whether it has ended, and has nothing more to send. A transport can then let go of its socket.
    pub fn is_finished(&self) -> bool {
        matches!(self.state, ClientState::Disconnected(_))
            && self.ready.is_empty()
            && self.repeating.as_ref().is_none_or(|(.., left)| *left == 0)
    }

    pub(super) fn end_and_tell(&mut self, reason: DisconnectReason) {
        if self.end(reason.clone()) {
            self.repeating = self.terms.map(|_| (Step::Close(reason), Time::ZERO, MAX_CLOSES));
        }
    }

    /// Returns whether it had not ended before.
    pub(super) fn end(&mut self, reason: DisconnectReason) -> bool {
        let was_open = !matches!(self.state, ClientState::Disconnected(_));
        if was_open {
            self.state = ClientState::Disconnected(reason.clone());
            self.announce(ClientEvent::Disconnected { reason });
        }
        was_open
    }
}
