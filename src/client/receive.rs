//! Taking in the server's datagrams.

use super::events::ClientEvent;
use super::queue::Queued;
use super::{Client, ClientState};
use crate::bits::{BitReader, Decoded};
use crate::error::{DatagramError, DisconnectReason, Error, Result};
use crate::ids::{Tick, Time};
use crate::link::Link;
use crate::link::received::Received;
use crate::link::stream::{Incoming, STREAM_WINDOW, TooLong};
use crate::map::Map;
use crate::schema::call::CallKind;
use crate::schema::{CALL_STREAM, MAX_BUNCH_BYTES};
use crate::wire::bunch::{Bunch, BunchReader, Summary, UNKNOWN_LAG};
use crate::wire::extension::Extension;
use crate::wire::handshake::{Handshake, Step, Terms, is_handshake, mix};
use crate::wire::message::Message;
use crate::wire::packet::{Ack, Direction, Header, WINDOW};

/// A state at the limit, with the keys and removals of its lists, stays well under this.
const MAX_MESSAGE_BYTES: usize = 16 * MAX_BUNCH_BYTES;
/// Past its limit for events, the client takes no more than this from one piece.
const MAX_BURST_BYTES: usize = 1 << 20;

impl Client {
    /// Takes in a datagram from the server.
    ///
    /// An error says why it was not used, and a game may ignore it. Damaged and stray datagrams change nothing. If
    /// the server breaks the protocol, the connection ends, with an event.
    pub fn handle_datagram(&mut self, datagram: &[u8], now: Time) -> Result<()> {
        if is_handshake(datagram) {
            return self.handle_handshake(Handshake::decode(datagram)?, now);
        } else if self.terms.is_none() {
            return Err(DatagramError::Foreign.into());
        } else if matches!(self.state, ClientState::Disconnected(_)) {
            return if self.last_calls_until.is_some() { self.read_last_ack(datagram, now) } else { Ok(()) };
        }
        let opened = self.received.open(datagram, Direction::ToClient, self.link.key, self.tick)?;
        let Some((header, input)) = opened else { return Ok(()) };
        // Taking state only in order is what makes a loss certain, and a channel safe to reuse.
        if header.tick < self.tick {
            return Ok(self.read_late(&header, input)?);
        }
        self.note_timing(&header, now);
        if header.tick > self.tick {
            (self.tick, self.summary) = (header.tick, None);
            self.store.unbound.begin_tick(header.tick);
        }
        self.repeating = None;
        let read = self.read_bunches(&header, BunchReader::new(input), now);
        if !self.store.deferred_links.is_empty() {
            self.store.make_deferred_links(self.tick);
        }
        if let Some(error) = self.passed_limit() {
            self.end_and_tell(DisconnectReason::Limit(error.to_string()));
            return Err(error);
        }
        match read {
            Ok(()) => {
                self.received.accept(&header, now);
                self.apply_summary();
                Ok(())
            }
            Err(DatagramError::Backlog) => {
                (self.received.heard, self.cut_short) = (now, self.cut_short.max(header.sequence));
                Err(DatagramError::Backlog.into())
            }
            Err(error) => {
                self.end_and_tell(DisconnectReason::Protocol(error.to_string()));
                Err(error.into())
            }
        }
    }

    /// Takes a datagram's ack and acks it in turn, but reads no more. For `repgraph bots`; no promise covers it.
    #[doc(hidden)]
    pub fn skim_datagram(&mut self, datagram: &[u8], now: Time) -> Result<()> {
        if is_handshake(datagram) || !self.is_connected() {
            return self.handle_datagram(datagram, now);
        }
        let opened = self.received.open(datagram, Direction::ToClient, self.link.key, self.tick)?;
        let Some((header, input)) = opened.filter(|(header, _)| header.tick >= self.tick) else { return Ok(()) };
        self.tick = header.tick;
        self.received.accept(&header, now);
        self.read_leading_ack(input, now)
    }

    /// A client that has left takes nothing from a datagram but its ack.
    fn read_last_ack(&mut self, datagram: &[u8], now: Time) -> Result<()> {
        let opened = self.received.open(datagram, Direction::ToClient, self.link.key, self.tick)?;
        opened.map_or(Ok(()), |(_, input)| self.read_leading_ack(input, now))
    }

    fn read_leading_ack(&mut self, input: BitReader, now: Time) -> Result<()> {
        let mut bunches = BunchReader::new(input);
        if let Some(Bunch::Ack) = bunches.next()? {
            self.link.apply_ack(&Ack::decode(&mut bunches.input, self.link.sent.next)?, now, |_, _, _, _| ());
        }
        Ok(())
    }

    fn note_timing(&mut self, header: &Header, now: Time) {
        if header.tick > self.tick {
            self.store.clock.note_arrival(header.tick, now);
        }
        if header.sequence > self.received.ack.largest + 1 {
            // The summary is in a tick's last datagram.
            self.store.clock.note_hole(self.tick + u64::from(self.summary.is_some()));
        }
    }

    fn passed_limit(&self) -> Option<Error> {
        let (actors, queue) = (self.config.max_actors, self.config.max_reliable_queue);
        if self.store.by_id.len() > actors.saturating_add(self.store.map.as_ref().map_or(0, Map::len)) {
            return Some(Error::Limit { name: "the client's max_actors", limit: actors });
        }
        // The login and the answers to resets are never refused, so a server that acks none could grow the queue.
        let queue = queue.saturating_add(2 * MAX_BUNCH_BYTES);
        (self.link.outgoing.backlog(CALL_STREAM) > queue)
            .then_some(Error::Limit { name: "the client's max_reliable_queue", limit: self.config.max_reliable_queue })
    }

    fn handle_handshake(&mut self, Handshake { nonce, token, step }: Handshake, now: Time) -> Result<()> {
        if nonce != self.nonce || self.terms.is_some_and(|(ours, _)| ours != token) {
            return Err(DatagramError::Foreign.into());
        }
        match step {
            Step::Challenge(terms) if self.terms.is_none() && self.state == ClientState::Connecting => {
                self.join(token, terms, now)
            }
            Step::Close(reason) => {
                self.end(reason);
                self.last_calls_until = None;
                self.terms.get_or_insert((token, Terms::default()));
                self.repeating = Some((Step::Closed, Time::ZERO, 1));
            }
            Step::Closed if matches!(self.state, ClientState::Disconnected(_)) => self.repeating = None,
            _ => {}
        }
        Ok(())
    }

    /// The login follows the join at once, so that it takes no round trip of its own.
    fn join(&mut self, token: u64, terms: Terms, now: Time) {
        self.link = Link::new(Direction::ToServer, terms.tick, self.config.datagram_size, self.config.budget, now);
        self.link.key = mix(self.nonce, token);
        (self.received, self.incoming) = (Received::new(terms.tick, now), Incoming::new(terms.tick));
        (self.terms, self.tick) = (Some((token, terms)), terms.tick);
        self.repeating = Some((Step::Join(self.build()), Time::ZERO, u32::MAX));
        let login = Message::Login(std::mem::take(&mut self.config.login));
        self.post_control(&login);
        let mut levels: Vec<_> = self.levels.iter().copied().collect();
        levels.sort_unstable();
        levels.into_iter().for_each(|level| self.post_control(&Message::Level { level, loaded: true }));
    }

    pub(super) fn is_full(&self) -> bool {
        self.store.events.bytes + self.store.undrawn.bytes() > self.config.max_queued_event_bytes
    }

    fn read_bunches(&mut self, header: &Header, mut bunches: BunchReader, now: Time) -> Decoded<()> {
        let is_full = self.is_full();
        let mut summary = header.complete.then(Summary::default);
        while let Some(bunch) = bunches.next()? {
            match bunch {
                // One that was never polled has sent nothing. It reads what another client was sent, as a kill-cam does.
                Bunch::Ack if self.started.is_none() => Ack::read(&mut bunches.input, 0).map(drop)?,
                Bunch::Ack => {
                    self.link.apply_ack(&Ack::decode(&mut bunches.input, self.link.sent.next)?, now, |_, _, _, _| ())
                }
                Bunch::Summary(given) => summary = Some(given),
                Bunch::Extension(Some(Extension::Pace { channel, period })) => self.store.apply_pace(channel, period),
                Bunch::Extension(Some(Extension::InputReport(report))) => {
                    self.inputs.iter_mut().for_each(|sender| sender.apply_report(report))
                }
                Bunch::Extension(None) => {}
                Bunch::Inputs => return Err(DatagramError::Malformed("a server may not send inputs")),
                _ if is_full => return Err(DatagramError::Backlog),
                Bunch::Update { channel, age } => {
                    self.store.apply_update(channel, age, header.tick, &mut bunches.input)?
                }
                Bunch::Bind { channel } => {
                    self.note_accepted();
                    self.store.apply_bind(channel, header.tick, false, &mut bunches.input)?;
                }
                Bunch::Close(close) => {
                    self.note_accepted();
                    self.store.apply_close(close, header.tick);
                }
                Bunch::Piece { stream, offset, bytes } => self.read_piece(stream, offset, &bytes)?,
                // The call may have run already, from a copy of this datagram that was not read to its end.
                Bunch::Unreliable(_) if header.sequence <= self.cut_short => {}
                Bunch::Unreliable(bytes) => self.read_message(&bytes, false)?,
            }
        }
        self.summary = summary.map(|summary| (summary, header.sequence, header.span)).or(self.summary);
        Ok(())
    }

    /// A summary speaks of what was sent. It holds once every datagram whose fate the server did not know has come.
    fn apply_summary(&mut self) {
        let ack = &self.received.ack;
        let Some((summary, ..)) =
            self.summary.filter(|&(_, sequence, span)| sequence == ack.largest && span < WINDOW && ack.is_whole(span))
        else {
            return;
        };
        self.is_caught_up = !summary.spawns_waiting;
        if summary.lag < UNKNOWN_LAG {
            self.store.horizon = self.store.horizon.max(self.tick.saturating_sub(summary.lag));
        }
    }

    /// Anything that the server sends only after it accepts says so, in case the message itself is late.
    fn note_accepted(&mut self) {
        if self.state == ClientState::Connecting {
            self.state = ClientState::Connected;
            self.announce(ClientEvent::Connected);
        }
    }

    fn read_piece(&mut self, stream: usize, offset: u64, bytes: &[u8]) -> Decoded<()> {
        if stream >= self.store.schema.streams().len() {
            return Err(DatagramError::Malformed("no such stream"));
        }
        self.incoming.stream(stream).insert(offset, bytes, STREAM_WINDOW)?;
        let too_long = |TooLong| DatagramError::Malformed("a message is too long");
        let before = self.store.events.bytes;
        while let Some(message) = self.incoming.stream(stream).pop(MAX_MESSAGE_BYTES).map_err(too_long)? {
            self.read_message(&message, true)?;
            // One piece can free a window of small edits, and each event holds part of a list. The piece is not acked,
            // so it comes again and frees the rest.
            if self.is_full() && self.store.events.bytes - before > MAX_BURST_BYTES {
                return Err(DatagramError::Backlog);
            }
        }
        Ok(())
    }

    pub(super) fn read_message(&mut self, bytes: &[u8], reliable: bool) -> Decoded<()> {
        let mut input = BitReader::new(bytes);
        let (tick, message) = Message::decode(&self.store.schema, &mut input, &mut Vec::new())?;
        if tick > self.tick || !reliable && !matches!(message, Message::Call { .. }) {
            return Err(DatagramError::Malformed("a message is from the future, or must be reliable"));
        } else if !matches!(message, Message::Reset { .. } | Message::Manifest { .. }) {
            self.note_accepted();
        }
        match message {
            Message::Call { payload, .. } if payload.call.settings.kind == CallKind::Server => {
                return Err(DatagramError::Malformed("a server may not make that call"));
            }
            Message::Call { actor: None, payload, .. } => {
                let extra = payload.heap_bytes();
                self.store.events.push(Queued::Plain(ClientEvent::Message { tick: Tick(tick), payload }), extra);
            }
            // What is left of the world from before a reset.
            Message::Call { .. } | Message::Bind { .. } | Message::Close(_) | Message::TornOff { .. }
                if tick < self.reset_at => {}
            Message::Call { actor: Some(id), payload, .. } => {
                // One that had left by then only waits for its children, and the call is for a later one with its id.
                // An unreliable call is made on an actor that is here already, so one that came later has only its id.
                if let Some(place) = self.store.find(id)
                    && (reliable || self.store.at(place).spawned_at <= tick)
                    && self.store.at(place).leaving.is_none_or(|(_, left_at)| tick <= left_at)
                {
                    let extra = payload.heap_bytes();
                    let event = ClientEvent::Call(self.store.at(place).notice(tick), payload);
                    self.store.events.push(Queued::About(place, event), extra);
                }
            }
            Message::Bind { channel } => self.store.apply_bind(channel, tick, true, &mut input)?,
            Message::Close(close) => self.store.apply_close(close, tick),
            Message::TornOff { actor, incarnation } => self.store.note_torn_off(actor, incarnation, tick),
            Message::Accept => {}
            Message::BeginPlay => self.begin_play(tick),
            Message::Reset { round, map } => self.reset(tick, round, map),
            Message::Manifest { is_alike, json } if self.state == ClientState::Connecting => {
                self.compare_with(&json, is_alike)
            }
            Message::Login(_)
            | Message::Ready { .. }
            | Message::Level { .. }
            | Message::Manifest { .. }
            | Message::Agreed => {
                return Err(DatagramError::Malformed("a server may not send that message"));
            }
        }
        Ok(())
    }

    fn begin_play(&mut self, tick: u64) {
        if !std::mem::replace(&mut self.store.is_playing, true) {
            self.announce(ClientEvent::MatchStarted);
            for place in self.store.places_in_order() {
                if !self.store.at(place).is_from_map {
                    self.store.announce(place, tick, ClientEvent::BeginPlay);
                }
            }
        }
    }

    fn reset(&mut self, tick: u64, round: u64, map: u64) {
        let has_map = self.store.map.as_ref().map_or(0, Map::hash) == map;
        self.store.clear(tick, has_map);
        (self.reset_at, self.is_caught_up, self.summary) = (tick, false, None);
        self.awaited_map = (!has_map && map != 0).then_some((round, map));
        if self.awaited_map.is_none() {
            self.post_control(&Message::Ready { round });
        }
        self.announce(ClientEvent::WorldReset { new_map: self.awaited_map.map(|(_, map)| map) });
    }
}
