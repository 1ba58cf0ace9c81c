//! Taking in a client's datagrams. Nothing in them is trusted.

use super::Server;
use super::events::ServerEvent;
use crate::bits::BitReader;
use crate::error::{DatagramError, DisconnectReason, Error, Result};
use crate::ids::{Actor, ActorId, ConnectionId, LevelId, Tick, Time};
use crate::link::stream::{STREAM_WINDOW, TooLong};
use crate::schema::call::{CallKind, Payload};
use crate::schema::{BULK_STREAM, BUNCH_SLACK, CALL_STREAM};
use crate::session::{News, Phase, Session};
use crate::wire::bunch::{Bunch, BunchReader};
use crate::wire::handshake::{Handshake, Step, is_handshake};
use crate::wire::message::{CALL_FRAME_BYTES, Message};

/// Until it is accepted, a client gets this much room beyond its login payload, for its level reports.
const LOGIN_WINDOW: u64 = 64 << 10;

/// Why the rest of a datagram was not read.
enum Fault {
    /// The connection goes on.
    Unused(DatagramError),
    /// The datagram passed its check, so the client meant it.
    Protocol(DatagramError),
    Limit(&'static str, usize),
    Mismatch(String),
}

pub(super) struct TooManyLevels;

impl From<DatagramError> for Fault {
    fn from(error: DatagramError) -> Self {
        Self::Protocol(error)
    }
}

fn forbidden(what: &'static str) -> Fault {
    Fault::Protocol(DatagramError::Malformed(what))
}

impl Server {
    /// Takes in a datagram from a connection's peer.
    ///
    /// An error says why it was not used, and a game may ignore it. Damaged and stray datagrams change nothing. A
    /// client that breaks the protocol or a limit on purpose is disconnected, with an event.
    #[inline]
    pub fn handle_datagram(&mut self, connection: ConnectionId, datagram: &[u8], now: Time) -> Result<()> {
        let read = self.read_datagram(connection, datagram, now);
        self.monitor.totals.add_received(datagram.len(), read.is_err());
        read
    }

    #[inline]
    fn read_datagram(&mut self, connection: ConnectionId, datagram: &[u8], now: Time) -> Result<()> {
        self.now = self.now.max(now);
        let inbox = self.connections.inbox(connection)?;
        let Some(key) = inbox.key().filter(|_| !is_handshake(datagram)) else {
            return self.read_outside_session(connection, datagram, now);
        };
        let Some((header, input)) = inbox.open(datagram, key, self.world.tick().0)? else { return Ok(()) };
        let mut bunches = BunchReader::new(input);
        let read = match inbox.read_ack(&header, &mut bunches, now) {
            Ok(None) => {
                inbox.accept(&header, now);
                return Ok(());
            }
            Ok(Some(first)) => self.read_calls(connection, header.tick, first, &mut bunches, now),
            Err(error) => Err(error.into()),
        };
        let (reason, error) = match read {
            Ok(()) => return self.connections.inbox(connection).map(|inbox| inbox.accept(&header, now)),
            Err(Fault::Unused(error)) => return Err(error.into()),
            Err(Fault::Protocol(error)) => (DisconnectReason::Protocol(error.to_string()), error.into()),
            Err(Fault::Mismatch(text)) => (DisconnectReason::Mismatch(text.clone()), Error::Invalid(text)),
            Err(Fault::Limit(name, limit)) => {
                (DisconnectReason::Limit(Error::Limit { name, limit }.to_string()), Error::Limit { name, limit })
            }
        };
        self.end_and_tell(connection, reason).and(Err(error))
    }

    #[cold]
    fn read_outside_session(&mut self, connection: ConnectionId, datagram: &[u8], now: Time) -> Result<()> {
        match self.connections.get(connection).ok_or(Error::StaleConnection(connection))?.phase() {
            _ if is_handshake(datagram) => self.handle_handshake(connection, Handshake::decode(datagram)?, now),
            Phase::Greeting => Err(DatagramError::Foreign.into()),
            _ => Ok(()),
        }
    }

    fn handle_handshake(&mut self, connection: ConnectionId, handshake: Handshake, now: Time) -> Result<()> {
        let peer = self.connections.get_mut(connection).ok_or(Error::StaleConnection(connection))?;
        match peer.shake_hands(handshake, &self.limits)? {
            Some(News::Joined { key, client }) => {
                self.connections.inbox(connection)?.start(key, now);
                self.admit(connection, &client)?;
            }
            Some(News::Closed(_)) if peer.phase() == Phase::Closing => {
                peer.close(Some(Step::Closed), self.now);
                self.connections.inbox(connection)?.stop();
            }
            Some(News::Closed(reason)) => self.end(connection, reason, Some(Step::Closed)),
            None => {}
        }
        Ok(())
    }

    #[inline(never)]
    fn read_calls(
        &mut self,
        connection: ConnectionId,
        tick: u64,
        first: Bunch,
        bunches: &mut BunchReader,
        now: Time,
    ) -> Result<(), Fault> {
        // A connection that has ended takes acks alone, and acks nothing.
        if self.phase_of(connection).0 == Phase::Closing {
            return Ok(());
        }
        let limit = self.config.max_queued_call_bytes;
        if self.connections.inbound(connection).queued_bytes() > limit {
            if let Ok(inbox) = self.connections.inbox(connection) {
                inbox.note_heard(now);
            }
            return Err(Fault::Unused(DatagramError::Backlog));
        }
        let mut next = Some(first);
        while let Some(bunch) = next {
            match bunch {
                Bunch::Piece { stream, offset, bytes } => self.read_piece(connection, stream, offset, &bytes, now)?,
                Bunch::Unreliable(bytes) if bytes.len() > self.max_message_bytes() => {
                    return Err(Fault::Limit("max_call_bytes", self.config.max_call_bytes));
                }
                Bunch::Unreliable(bytes) => self.read_message(connection, &bytes, None, now)?,
                Bunch::Inputs if self.phase_of(connection).0 == Phase::Joined => {
                    self.read_inputs(connection, tick, &mut bunches.input)?
                }
                _ => return Err(forbidden("a client may send only an ack, then calls")),
            }
            next = bunches.next()?;
        }
        Ok(())
    }

    fn peer(&mut self, connection: ConnectionId) -> &mut Session {
        self.connections.get_mut(connection).expect("it is not released while its datagram is read")
    }

    /// With whether the client has yet to answer a reset.
    #[inline]
    fn phase_of(&mut self, connection: ConnectionId) -> (Phase, bool) {
        if self.connections.inbound(connection).is_playing() {
            return (Phase::Joined, false);
        }
        let peer = self.peer(connection);
        let (phase, is_paused) = (peer.phase(), peer.is_paused());
        if phase == Phase::Joined && !is_paused {
            self.connections.inbound_mut(connection).note_playing();
        }
        (phase, is_paused)
    }

    fn max_message_bytes(&self) -> usize {
        self.config.max_call_bytes + BUNCH_SLACK + CALL_FRAME_BYTES
    }

    fn read_piece(
        &mut self,
        connection: ConnectionId,
        stream: usize,
        offset: u64,
        bytes: &[u8],
        now: Time,
    ) -> Result<(), Fault> {
        let joined = self.phase_of(connection).0 == Phase::Joined;
        let streams = self.editions.schema(self.connections.inbound(connection).edition()).streams().len();
        if stream == BULK_STREAM || stream >= streams || !joined && stream != CALL_STREAM {
            return Err(forbidden("a client may not use that stream"));
        }
        let (name, limit, with_frame, window) = if joined {
            ("max_call_bytes", self.config.max_call_bytes, self.max_message_bytes(), STREAM_WINDOW)
        } else {
            let limit = self.config.max_login_bytes;
            ("max_login_bytes", limit, limit + CALL_FRAME_BYTES, STREAM_WINDOW.min(limit as u64 + LOGIN_WINDOW))
        };
        // Before it is accepted, an honest client may be further ahead than that. It is made to wait.
        let refusal = if joined { Fault::Protocol } else { Fault::Unused };
        self.connections.inbound_mut(connection).stream(stream).insert(offset, bytes, window).map_err(refusal)?;
        let too_long = |TooLong| Fault::Limit(name, limit);
        while let Some(message) =
            self.connections.inbound_mut(connection).stream(stream).pop(with_frame).map_err(too_long)?
        {
            self.read_message(connection, &message, Some(stream), now)?;
        }
        Ok(())
    }

    /// `stream` is `None` for an unreliable call.
    fn read_message(
        &mut self,
        connection: ConnectionId,
        bytes: &[u8],
        stream: Option<usize>,
        now: Time,
    ) -> Result<(), Fault> {
        let (rate, max_login) = (self.config.max_calls_per_second, self.config.max_login_bytes);
        let edition = self.connections.inbound(connection).edition();
        let (tick, message) =
            Message::decode(self.editions.schema(edition), &mut BitReader::new(bytes), &mut self.call_words)?;
        let ((phase, is_paused), is_control) = (self.phase_of(connection), stream == Some(CALL_STREAM));
        // A join reports every loaded level at once. The set of them has a limit, and so has the queue of events.
        let is_free = matches!(message, Message::Login(_) | Message::Level { loaded: true, .. });
        if !is_free && !self.connections.inbound_mut(connection).admit_call(stream.is_some(), rate, now) {
            return stream.map_or(Ok(()), |_| Err(Fault::Limit("max_calls_per_second", rate as usize)));
        }
        let event = match message {
            Message::Login(payload) if is_control && phase == Phase::Admitted => {
                if payload.len() > max_login {
                    return Err(Fault::Limit("max_login_bytes", max_login));
                }
                self.peer(connection).begin_login();
                Some(ServerEvent::Login { connection, payload, schema: self.editions.schema(edition).clone() })
            }
            Message::Agreed if is_control => {
                self.note_agreement(connection).map_err(Fault::Mismatch)?;
                None
            }
            Message::Level { level, loaded } if is_control => {
                let too_many = Fault::Limit("max_levels", self.config.max_levels);
                self.note_level(connection, level, loaded).map_err(|TooManyLevels| too_many)?
            }
            Message::Ready { round } if is_control => {
                if let Some((session, inbound)) = self.connections.with_inbound(connection) {
                    session.note_ready(inbound, round, tick);
                }
                None
            }
            Message::Call { actor, incarnation, payload } if phase == Phase::Joined => {
                let (settings, expected) = (payload.call.settings, payload.call.stream);
                let in_its_stream = stream.map_or(settings.unreliable, |stream| stream == expected);
                if !in_its_stream || !matches!(settings.kind, CallKind::Server | CallKind::Message) {
                    return Err(forbidden("a client may not make that call"));
                }
                let seen = Tick(tick.min(self.world.tick().0 - 1));
                let inbound = self.connections.inbound_mut(connection);
                inbound.count_received();
                let is_of_this_world = !is_paused && (stream.is_some() || inbound.is_after_reset(seen.0));
                let payload = match self.editions.get(edition) {
                    Some(edition) => edition.understand(&payload),
                    None => Some(payload),
                };
                let actor = actor.map(|id| self.owned_actor(connection, id, incarnation, tick));
                match (actor, payload.filter(Payload::is_allowed_from_client)) {
                    (None, Some(payload)) => Some(ServerEvent::Message { connection, tick: seen, payload }),
                    (Some(Some(actor)), Some(payload)) if is_of_this_world => {
                        Some(ServerEvent::Call { connection, actor, user_data: 0, tick: seen, payload })
                    }
                    // A call that crossed a destroy, a change of owner or a reset is counted, with no penalty. So is
                    // one with an infinity, which a released client may send, and an earlier schema's that is gone.
                    _ => {
                        self.connections.inbound_mut(connection).count_dropped();
                        None
                    }
                }
            }
            _ => return Err(forbidden("a client may not send that message now")),
        };
        if let Some(event) = event {
            self.connections.inbound_mut(connection).note_queued(event.weight());
            self.announce(event);
        }
        Ok(())
    }

    pub(super) fn note_level(
        &mut self,
        connection: ConnectionId,
        level: LevelId,
        loaded: bool,
    ) -> Result<Option<ServerEvent>, TooManyLevels> {
        let (changed, count) = if let Some(gateway) = &mut self.gateway {
            gateway.note_level(connection, level, loaded)
        } else {
            self.narrow(connection);
            let Ok(observer) = self.world.observers_mut().get_mut(connection) else { return Ok(None) };
            (observer.set_level_loaded(level, loaded), observer.details().map_or(0, |details| details.levels.len()))
        };
        if count > self.config.max_levels {
            return Err(TooManyLevels);
        }
        Ok(changed.then_some(ServerEvent::Level { connection, level, loaded }))
    }

    /// The actor that a client meant when it called at `tick`, if it still owns that.
    pub(super) fn owned_actor(
        &mut self,
        connection: ConnectionId,
        id: ActorId,
        incarnation: u64,
        tick: u64,
    ) -> Option<Actor> {
        let (world, inbound) = (&self.world, self.connections.inbound_mut(connection));
        let actor = inbound.last_called(id).filter(|&actor| world.contains(actor)).or_else(|| world.find(id))?;
        inbound.note_called(id, actor);
        let extra = world.extra(actor.row);
        // An older call was made for an earlier ownership, or on an earlier actor with this id.
        let is_owned = extra.connection == Some(connection) && extra.owned_since <= tick;
        // A client can have a later tick, and still have missed the actor's replacement.
        (is_owned && world.incarnation(actor.row) <= incarnation).then_some(actor)
    }
}
