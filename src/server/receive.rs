//! Taking in a client's datagrams. Nothing in them is trusted.

use super::Server;
use super::events::ServerEvent;
use crate::bits::BitReader;
use crate::connection::port::Port;
use crate::connection::{Connection, Phase};
use crate::error::{DatagramError, DisconnectReason, Error, Result};
use crate::ids::{ActorId, ConnectionId, LevelId, Tick, Time};
use crate::link::stream::{STREAM_WINDOW, TooLong};
use crate::map::Map;
use crate::schema::call::{CallKind, Payload};
use crate::schema::{BULK_STREAM, BUNCH_SLACK, CALL_STREAM};
use crate::wire::bunch::{Bunch, BunchReader};
use crate::wire::handshake::{Build, Handshake, Step, is_handshake, mix};
use crate::wire::message::{CALL_FRAME_BYTES, Message};
use crate::wire::packet::{Ack, Direction};
use crate::wire::{FEATURES, PROTOCOL_VERSION};

/// Until it is accepted, a client gets this much room beyond its login payload, for its level reports.
const LOGIN_WINDOW: u64 = 64 << 10;

/// Why the rest of a datagram was not read.
enum Fault {
    /// The connection goes on.
    Unused(DatagramError),
    /// The datagram passed its check, so the client meant it.
    Protocol(DatagramError),
    Limit(&'static str, usize),
}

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
        let port = self.connections.port(connection)?;
        let Some(session) = port.session.filter(|_| !is_handshake(datagram)) else {
            return self.read_outside_session(connection, datagram, now);
        };
        let Some((header, input)) = port.received.open(datagram, Direction::ToServer, session, self.world.tick().0)?
        else {
            return Ok(());
        };
        let mut bunches = BunchReader::new(input);
        let is_newest = header.sequence > port.received.ack.largest;
        let read = match read_acks(port, &mut bunches, is_newest, now) {
            Ok(None) => {
                port.received.accept(&header, now);
                return Ok(());
            }
            Ok(Some(first)) => self.read_calls(connection, first, &mut bunches, now),
            Err(fault) => Err(fault),
        };
        let (reason, error) = match read {
            Ok(()) => return self.connections.port(connection).map(|port| port.received.accept(&header, now)),
            Err(Fault::Unused(error)) => return Err(error.into()),
            Err(Fault::Protocol(error)) => (DisconnectReason::Protocol(error.to_string()), error.into()),
            Err(Fault::Limit(name, limit)) => {
                (DisconnectReason::Limit(Error::Limit { name, limit }.to_string()), Error::Limit { name, limit })
            }
        };
        self.end_and_tell(connection, reason).and(Err(error))
    }

    #[cold]
    fn read_outside_session(&mut self, connection: ConnectionId, datagram: &[u8], now: Time) -> Result<()> {
        match self.connections.get(connection).ok_or(Error::StaleConnection(connection))?.phase {
            _ if is_handshake(datagram) => self.handle_handshake(connection, Handshake::decode(datagram)?, now),
            Phase::Greeting => Err(DatagramError::Foreign.into()),
            _ => Ok(()),
        }
    }

    fn handle_handshake(&mut self, connection: ConnectionId, handshake: Handshake, now: Time) -> Result<()> {
        let Handshake { nonce, token, step } = handshake;
        let map = self.world.map().map_or(0, Map::hash);
        let build = Build { version: PROTOCOL_VERSION, features: FEATURES, schema: self.world.schema().hash(), map };
        let peer = self.connections.get_mut(connection).ok_or(Error::StaleConnection(connection))?;
        let (state, is_greeting) = (&mut *peer.handshaking, peer.phase == Phase::Greeting);
        let is_ours = token == state.token(nonce) && (is_greeting || nonce == state.nonce);
        match step {
            // Nothing is tied to a hello, since it may be an old connection's.
            Step::Hello(_) if is_greeting => state.greet(nonce, &self.limits),
            // It was ended before it joined, perhaps before any hello said whom to tell.
            Step::Hello(_) if peer.link.session == 0 => state.nonce = nonce,
            Step::Hello(_) if nonce == state.nonce => {}
            _ if !is_ours => return Err(DatagramError::Foreign.into()),
            Step::Join(client) if is_greeting => {
                (state.nonce, state.reply) = (nonce, None);
                state.challenges = Vec::new();
                let session = mix(nonce, token);
                (peer.phase, peer.link.session) = (Phase::Admitted, session);
                let port = self.connections.port(connection)?;
                (port.session, port.received.heard) = (Some(session), now);
                if let Some(mismatch) = build.mismatch(&client) {
                    self.end_and_tell(connection, DisconnectReason::Mismatch(mismatch))?;
                }
            }
            Step::Close(reason) => {
                (state.nonce, state.reply) = (nonce, Some(Step::Closed));
                // A client does not get to say that the server's game ended it.
                let reason = match reason {
                    DisconnectReason::Refused(text) | DisconnectReason::ByServer(text) => {
                        DisconnectReason::ByClient(text)
                    }
                    other => other,
                };
                self.end(connection, reason, Some(Step::Closed));
            }
            Step::Closed if matches!(peer.phase, Phase::Closing { .. }) => state.reply = None,
            _ => {}
        }
        Ok(())
    }

    #[inline(never)]
    fn read_calls(
        &mut self,
        connection: ConnectionId,
        first: Bunch,
        bunches: &mut BunchReader,
        now: Time,
    ) -> Result<(), Fault> {
        let limit = self.config.max_queued_call_bytes;
        if self.peer(connection).inbound.queued_bytes > limit {
            self.connections.port(connection).into_iter().for_each(|port| port.received.heard = now);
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
                _ => return Err(forbidden("a client may send only an ack, then calls")),
            }
            next = bunches.next()?;
        }
        Ok(())
    }

    fn peer(&mut self, connection: ConnectionId) -> &mut Connection {
        self.connections.get_mut(connection).expect("it is not released while its datagram is read")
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
        let joined = self.peer(connection).phase == Phase::Joined;
        if stream == BULK_STREAM || stream >= self.world.schema().streams().len() || !joined && stream != CALL_STREAM {
            return Err(forbidden("a client may not use that stream"));
        }
        let (name, limit, with_frame, window) = if joined {
            ("max_call_bytes", self.config.max_call_bytes, self.max_message_bytes(), STREAM_WINDOW)
        } else {
            let limit = self.config.max_login_bytes;
            ("max_login_bytes", limit, limit + CALL_FRAME_BYTES, STREAM_WINDOW.min(limit as u64 + LOGIN_WINDOW))
        };
        let incoming = self.peer(connection).inbound.streams.stream(stream);
        // Before it is accepted, an honest client may be further ahead than that. It is made to wait.
        incoming
            .insert(offset, bytes, window)
            .map_err(|error| if joined { Fault::Protocol(error) } else { Fault::Unused(error) })?;
        while let Some(message) = self
            .peer(connection)
            .inbound
            .streams
            .stream(stream)
            .pop(with_frame)
            .map_err(|TooLong| Fault::Limit(name, limit))?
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
        let (tick, message) = Message::decode(self.world.schema(), &mut BitReader::new(bytes))?;
        let peer = self.peer(connection);
        let (phase, is_control) = (peer.phase, stream == Some(CALL_STREAM));
        // A join reports every loaded level at once. The set of them has a limit, and so has the queue of events.
        let is_free = matches!(message, Message::Login(_) | Message::Level { loaded: true, .. });
        if !is_free && !peer.inbound.admit_call(stream.is_some(), rate, now) {
            peer.inbound.calls_dropped += 1;
            return stream.map_or(Ok(()), |_| Err(Fault::Limit("max_calls_per_second", rate as usize)));
        }
        let event = match message {
            Message::Login(payload) if is_control && phase == Phase::Admitted => {
                if payload.len() > max_login {
                    return Err(Fault::Limit("max_login_bytes", max_login));
                }
                self.peer(connection).phase = Phase::LoggingIn;
                Some(ServerEvent::Login { connection, payload })
            }
            Message::Level { level, loaded } if is_control => self.note_level(connection, level, loaded)?,
            Message::Ready { round } if is_control => {
                let peer = self.peer(connection);
                if round == peer.handshaking.resets {
                    (peer.paused, peer.handshaking.ready_at) = (false, tick);
                }
                None
            }
            Message::Call { actor, incarnation, payload } if phase == Phase::Joined => {
                let (settings, expected) = (payload.call.settings, payload.call.stream);
                let in_its_stream = stream.map_or(settings.unreliable, |stream| stream == expected);
                if !in_its_stream || !matches!(settings.kind, CallKind::Server | CallKind::Message) {
                    return Err(forbidden("a client may not make that call"));
                }
                self.admit(connection, actor, incarnation, tick, stream.is_some(), payload)
            }
            _ => return Err(forbidden("a client may not send that message now")),
        };
        if let Some(event) = event {
            self.peer(connection).inbound.queued_bytes += event.weight();
            self.events.push_back(event);
        }
        Ok(())
    }

    fn note_level(
        &mut self,
        connection: ConnectionId,
        level: LevelId,
        loaded: bool,
    ) -> Result<Option<ServerEvent>, Fault> {
        self.narrow(connection);
        let Ok(observer) = self.world.observers_mut().get_mut(connection) else { return Ok(None) };
        let changed = observer.set_level_loaded(level, loaded);
        if observer.details().is_some_and(|details| details.levels.len() > self.config.max_levels) {
            return Err(Fault::Limit("max_levels", self.config.max_levels));
        }
        Ok(changed.then_some(ServerEvent::Level { connection, level, loaded }))
    }

    /// A call that crossed a destroy, a change of owner or a reset is dropped and counted, with no penalty.
    fn admit(
        &mut self,
        connection: ConnectionId,
        id: Option<ActorId>,
        incarnation: u64,
        tick: u64,
        is_ordered: bool,
        payload: Payload,
    ) -> Option<ServerEvent> {
        let owned = id
            .and_then(|id| self.world.find(id))
            .filter(|&actor| self.world.owning_connection(actor) == Some(connection))
            // An older call was made for an earlier ownership, or on an earlier actor with this id.
            .filter(|actor| self.world.extra(actor.row).owned_since <= tick)
            // A client can have a later tick, and still have missed the actor's replacement.
            .filter(|actor| self.world.incarnation(actor.row) <= incarnation);
        let tick = Tick(tick.min(self.world.tick().0 - 1));
        let peer = self.peer(connection);
        peer.inbound.calls_received += 1;
        if id.is_none() {
            return Some(ServerEvent::Message { connection, tick, payload });
        }
        // An unreliable call from before a reset can arrive after the client's answer to it.
        let actor = owned.filter(|_| !peer.paused && (is_ordered || tick.0 > peer.handshaking.ready_at));
        peer.inbound.calls_dropped += u64::from(actor.is_none());
        Some(ServerEvent::Call { connection, actor: actor?, user_data: 0, tick, payload })
    }
}

/// Keeps the ack for the next tick to apply, and returns the first bunch after it. Most datagrams have none.
#[inline]
fn read_acks(port: &mut Port, bunches: &mut BunchReader, is_newest: bool, now: Time) -> Result<Option<Bunch>, Fault> {
    let first = bunches.next()?;
    if !matches!(first, Some(Bunch::Ack)) {
        return Ok(first);
    }
    let ack = Ack::decode(&mut bunches.input, port.unsent)?;
    if is_newest || port.ack.is_none_or(|(newest, _)| newest.largest < ack.largest) {
        port.ack = Some((ack, now));
    }
    Ok(bunches.next()?)
}
