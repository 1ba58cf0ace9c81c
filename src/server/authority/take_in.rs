//! Takes in what gateways send. A gateway is trusted with the players, but its bytes are still checked.

use super::Authority;
use crate::bits::ones;
use crate::bus::letters::{BUS_VERSION, Envelope, Letter};
use crate::bus::records::{Record, Report};
use crate::bus::step_log::TooOld;
use crate::bus::{MAX_GATEWAYS, Seats};
use crate::entry::bytes::{damaged, take};
use crate::entry::check_value;
use crate::error::{DisconnectReason, Result};
use crate::ids::{ActorId, ConnectionId, LevelId, Tick};
use crate::schema::call::{CallKind, Payload};
use crate::server::Server;
use crate::server::bus_state::BusState;
use crate::server::events::ServerEvent;
use crate::wire::handshake::{reason_from, reason_parts};
use crate::wire::inputs::RawInput;

/// With this much in events that the game has not polled, the gateways' streams are not taken, and so are sent again.
const MAX_QUEUED_BYTES: usize = 64 << 20;
/// In one reading, so that a flood cannot hold up the tick.
const MAX_MESSAGES: usize = 1 << 14;

impl Server {
    pub(super) fn read_bus(&mut self) {
        let mut has_resent: Seats = 0;
        self.note_epoch(self.authority.as_ref().map_or(0, |authority| authority.bus.epoch()));
        for _ in 0..MAX_MESSAGES {
            let Some(message) = self.authority.as_mut().and_then(|authority| authority.bus.poll()) else { return };
            let Some(envelope) = Envelope::of(&message) else { continue };
            self.note_epoch(envelope.epoch);
            let Some(authority) = self.authority.as_mut().filter(|it| it.state == BusState::Live) else { continue };
            if envelope.version != BUS_VERSION {
                authority.announce(&Letter::Version);
            } else if let Some(letter) = envelope.letter() {
                self.take_letter(letter, &mut has_resent);
            }
        }
    }

    fn note_epoch(&mut self, epoch: u64) {
        if let Some(authority) = self.authority.as_mut().filter(|it| it.epoch < epoch && it.state == BusState::Live) {
            authority.state = BusState::Superseded;
            self.dismiss_each(|_| true, "another authority has taken the world over");
        }
    }

    pub(super) fn dismiss_the_silent(&mut self) {
        let (now, timeout) = (self.now, self.config.timeout);
        self.dismiss_each(|seat| seat.silence(now) > timeout, "it was silent for too long");
    }

    fn dismiss_each(&mut self, passes: impl Fn(&super::seats::Seat) -> bool, reason: &str) {
        let seats = self.authority.as_ref().map_or(0, |authority| authority.seating.those(passes));
        ones(seats).for_each(|number| self.dismiss(number, reason));
    }

    /// Ends a gateway's connections, and frees its seat.
    fn dismiss(&mut self, number: usize, reason: &str) {
        let Some(authority) = &mut self.authority else { return };
        let Some(seat) = authority.seating.vacate(number) else { return };
        authority.regions.revoke(1 << number);
        authority.parcels.discard(1 << number);
        let reason = format!("the gateway {:?} was dropped: {reason}", seat.name());
        authority.announce(&Letter::Dismissal { nonce: Some(seat.nonce()), reason: &reason });
        seat.players().into_iter().for_each(|it| self.end_remote(it, DisconnectReason::Transport(reason.clone())));
    }

    fn take_letter(&mut self, letter: Letter, has_resent: &mut Seats) {
        let Some(authority) = &mut self.authority else { return };
        let (nonce, is_leaving) = match letter {
            Letter::Hello { former, .. } => (former, true),
            Letter::Bye { nonce } => (nonce, true),
            Letter::Post { nonce, .. } | Letter::Request { nonce, .. } => (nonce, false),
            _ => return,
        };
        match (authority.seating.find(nonce), &letter) {
            (Some(number), _) if is_leaving => self.dismiss(number, "it has left"),
            (Some(number), &Letter::Post { next_step, actors, offset, bytes, .. }) => {
                let Some(seat) = authority.seating.get_mut(number) else { return };
                seat.note_post(next_step, actors, self.now);
                let reports =
                    seat.take_piece(offset, if authority.queued_bytes > MAX_QUEUED_BYTES { &[] } else { bytes });
                if let Err(error) = reports.and_then(|reports| self.take_reports(number, &reports)) {
                    self.dismiss(number, &error.to_string());
                }
            }
            (Some(number), Letter::Request { steps, .. }) if *has_resent >> number & 1 == 0 => {
                *has_resent |= 1 << number;
                if let Err(TooOld) = authority.log.resend(&mut *authority.bus, 1 << number, steps) {
                    self.dismiss(
                        number,
                        "it fell further behind than the authority's timeout and max_resend_bytes keep",
                    );
                }
            }
            (None, _) if !is_leaving => authority
                .announce(&Letter::Dismissal { nonce: Some(nonce), reason: "the authority has dropped its gateway" }),
            _ => {}
        }
        if let (Letter::Hello { nonce, name, whole_world, .. }, Some(authority)) = (letter, &mut self.authority) {
            let name: String = name.chars().take(crate::server::gateway::config::MAX_NAME_BYTES).collect();
            let reason = &format!("an authority has at most {MAX_GATEWAYS} gateways");
            let letter = match authority.seating.offer(nonce, &name, whole_world, self.now) {
                Some(number) => Letter::Offer { nonce, seat: number as u8 },
                None => Letter::Dismissal { nonce: Some(nonce), reason },
            };
            authority.announce(&letter);
        }
    }

    fn take_reports(&mut self, seat: usize, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (alias, report) = take(&mut bytes)?;
            let known = self.authority.as_ref().and_then(|authority| authority.seating.get(seat)?.player(alias));
            let event = match (known, report) {
                (None, Report::Login { edition, payload }) => self.take_login(seat, alias, edition, payload)?,
                (Some(connection), report) => self.take_report(connection, report)?,
                // The game has ended the connection, and its gateway has yet to hear.
                (None, _) => None,
            };
            if let Some((event, authority)) = event.zip(self.authority.as_mut()) {
                self.connections.inbound_mut(event.connection()).note_queued(event.weight());
                authority.queued_bytes += event.weight();
                self.events.push_back(event);
            }
        }
        Ok(())
    }

    fn take_login(&mut self, seat: usize, alias: u64, edition: u8, payload: &[u8]) -> Result<Option<ServerEvent>> {
        let edition = self.editions.id(edition).ok_or_else(|| damaged("no such schema"))?;
        let room = self.count_in();
        let Some(Authority { seating, players, parcels, .. }) = self.authority.as_deref_mut() else { return Ok(None) };
        if let Err(full) = room {
            let reason = DisconnectReason::Limit(full.to_string());
            let (code, text) = reason_parts(&reason);
            parcels.add(1 << seat, &Record::Refusal { connection: alias, ending: (code, text.into()) });
            return Ok(None);
        }
        let connection = self.connections.reserve(self.now);
        self.world.observers_mut().open_remote(connection);
        self.monitor.totals.connections_opened += 1;
        players.add(connection, seat, alias, edition);
        seating.get_mut(seat).into_iter().for_each(|seat| seat.add_player(alias, connection));
        parcels.add(1 << seat, &Record::Player { player: connection.index, connection: alias });
        let schema = self.editions.schema(edition).clone();
        Ok(Some(ServerEvent::Login { connection, payload: payload.to_vec(), schema }))
    }

    fn take_report(&mut self, connection: ConnectionId, report: Report) -> Result<Option<ServerEvent>> {
        let Some(player) = self.authority.as_mut().and_then(|it| it.players.get_mut(connection)) else {
            return Ok(None);
        };
        match report {
            Report::Call { actor, tick, call, words } if player.is_joined() => {
                return self.take_call(connection, actor, tick, (call, words.into_owned()));
            }
            Report::Input(input) if player.is_joined() => self.take_input(connection, &input)?,
            Report::Level { level, loaded } => {
                return self.note_level(connection, LevelId(level), loaded).map_err(|_| damaged("too many levels"));
            }
            Report::Backlog { stream, posted, waiting } => player.note_backlog(stream.into(), posted, waiting),
            Report::Stats(stats) => player.set_stats(stats.into()),
            Report::Ended((code, text)) => self.end_remote(connection, reason_from(code, text)),
            _ => return Err(damaged("a report is out of turn")),
        }
        Ok(None)
    }

    fn take_call(
        &mut self,
        connection: ConnectionId,
        actor: Option<u64>,
        tick: u64,
        (call, mut words): (usize, Vec<u32>),
    ) -> Result<Option<ServerEvent>> {
        let kind = if actor.is_some() { CallKind::Server } else { CallKind::Message };
        let of = self.world.schema().call_table().get(call).filter(|of| of.settings.kind == kind);
        let of = of.ok_or_else(|| damaged("no such call"))?;
        check_value(&of.payload, &words, of.name)?;
        let (payload, tick) = (Payload::new(of.clone(), &mut words), tick.min(self.world.tick().0 - 1));
        let Some(id) = actor else { return Ok(Some(ServerEvent::Message { connection, tick: Tick(tick), payload })) };
        // The gateway has told the actor from its predecessors. A successor came to its owner after the call's tick.
        let actor = self.owned_actor(connection, ActorId(id), u64::MAX, tick);
        if actor.is_none() {
            self.connections.inbound_mut(connection).count_dropped();
        }
        Ok(actor.map(|actor| ServerEvent::Call { connection, actor, user_data: 0, tick: Tick(tick), payload }))
    }

    fn take_input(&mut self, connection: ConnectionId, input: &RawInput) -> Result<()> {
        let of = self.world.schema().input().ok_or_else(|| damaged("the schema has no input"))?;
        check_value(&of.payload, input.words(), of.name)?;
        let queue = self.inputs.open(connection);
        queue.insert(input, self.world.tick().0);
        if let Some((report, Authority { players, parcels, .. })) =
            queue.take_report().zip(self.authority.as_deref_mut())
        {
            let (newest, ticks_early) = (report.newest(), report.ticks_early());
            let seat = players.get(connection).map_or(0, |player| 1 << player.seat());
            parcels.add(seat, &Record::InputReport { player: connection.index, newest, ticks_early });
        }
        Ok(())
    }
}
