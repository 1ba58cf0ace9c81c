//! Makes a gateway's world and connections what a step says: first the actors, then the players, then the game's orders.

use std::any::Any;

use super::terms::Terms;
use crate::bits::BitReader;
use crate::bus::records::{Command, Order, Record};
use crate::bus::step_inbox::Step;
use crate::entry::bytes::{damaged, take};
use crate::entry::decode_map;
use crate::entry::players::Who;
use crate::error::{DisconnectReason, Error, Result};
use crate::ids::{ActorId, ConnectionId, SpaceId, Tick};
use crate::map::Map;
use crate::replication::ordering::mailbox::QueuedCall;
use crate::schema::Schema;
use crate::schema::call::{CallKind, Payload};
use crate::schema::descriptor::check_positive;
use crate::schema::mapping::Mapping;
use crate::server::calls::{Ears, Place};
use crate::server::{Server, rules};
use crate::session::Phase;
use crate::wire::extension::InputReport;
use crate::wire::handshake::reason_from;
use crate::wire::message::Message;
use crate::world::Dying;

/// As a journal's decoder counts it: some eight million actors.
const MAX_MAP_MEMORY: usize = u32::MAX as usize;

fn read_map(schema: &Schema, mut bytes: &[u8]) -> Result<Option<Map>> {
    (!bytes.is_empty()).then(|| decode_map(schema, MAX_MAP_MEMORY, &mut bytes)).transpose()
}

impl Server {
    pub(super) fn follow_step(&mut self, step: &Step, context: &dyn Any) -> Result<()> {
        let (mut actors, mut updates, mut orders, mut others) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut bytes = step.records.as_slice();
        while !bytes.is_empty() {
            match take(&mut bytes)? {
                Record::Welcome { terms, map, is_playing } => {
                    let tick = step.clock.ok_or_else(|| damaged("a welcome has no tick"))?.tick;
                    self.enter_world(Tick(tick), terms, map, is_playing)?;
                }
                Record::Rules(rules) => self.as_gateway().rules = rules,
                Record::Player { player, connection } => {
                    let connection = ConnectionId::from_bits(connection);
                    if self.connections.open(connection).is_ok() {
                        self.as_gateway().guests.bind(player, connection);
                    }
                }
                Record::Actor(record) => actors.push(*record),
                Record::Order(rank, order) => orders.push((rank, order)),
                Record::Updates(bytes) => updates.push(bytes),
                other => others.push(other),
            }
        }
        let own_rules = self.rules(context);
        let gateway = self.gateway.as_deref().expect("only a gateway comes here");
        let identity = gateway.identity.as_ref().ok_or_else(|| damaged("a step comes before the welcome"))?;
        if step.clock.is_some_and(|clock| clock.tick != self.world.tick().0) {
            return Err(damaged("a tick is out of turn"));
        }
        rules::check_same(&own_rules, &gateway.rules)?;

        let connection_of = |player| gateway.guests.connection_of(player).unwrap_or(ConnectionId::elsewhere(player));
        let dying = self.world.follow_records(actors, identity, connection_of)?;
        updates.into_iter().try_for_each(|bytes| self.world.follow_updates(bytes)).map_err(damaged)?;
        others.iter().try_for_each(|record| self.follow_news(record, &dying))?;
        orders.sort_by_key(|(rank, _)| *rank);
        let ears = others.iter().filter_map(|record| self.ears_in(record)).collect();
        orders.into_iter().try_for_each(|(_, order)| self.carry_out(order, &dying, &ears))?;
        for record in others {
            match record {
                Record::Withdrawal(id) => self.world.withdraw(ActorId(id)),
                Record::Reset { keeps_map: true, .. } => self.reset_world(self.config.map.clone())?,
                Record::Reset { map, .. } => self.reset_world(read_map(self.world.schema(), map)?)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Starts afresh, and keeps only what a transport or a monitor holds on to.
    fn enter_world(&mut self, tick: Tick, terms: &[u8], map: &[u8], is_playing: bool) -> Result<()> {
        let (settings, mut config) = (self.as_gateway().config.clone(), self.config.clone());
        if self.as_gateway().identity.is_some() || self.unreleased > 0 {
            return Err(damaged("a second welcome"));
        }
        let schema = Terms::decode(terms, settings.schema(), &mut config)?;
        (config.first_tick, config.map) = (tick, read_map(&schema, map)?);
        let mut fresh = Self::new(schema.clone(), config)?;
        let on_map = fresh.world.len();
        settings.run_set_up(&mut fresh)?;
        if fresh.world.len() != on_map || !fresh.world.changes().dying().is_empty() {
            return Err(Error::invalid(
                "the set-up spawned or despawned actors: leave that to the authority, and set only filters and nodes",
            ));
        }
        let former = std::mem::replace(self, Self { is_playing, now: self.now, in_tick: true, ..fresh });
        (self.outbound, self.connections) = (former.outbound, former.connections);
        (self.monitor, self.gateway) = (former.monitor, former.gateway);
        self.as_gateway().identity = Some(Mapping::new(&schema, &schema));
        Ok(())
    }

    /// A record for a player who has left is passed over.
    fn follow_news(&mut self, record: &Record, dying: &Dying) -> Result<()> {
        let player = match *record {
            Record::Ghost(ref ghost) => return self.world.follow_ghost(ghost),
            Record::Refusal { connection, ending: (code, ref text) } => {
                self.end_and_tell(ConnectionId::from_bits(connection), reason_from(code, text.clone())).ok();
                return Ok(());
            }
            Record::Viewers { player, .. } | Record::InputReport { player, .. } => player,
            Record::Membership(ref membership) => membership.player,
            Record::Preferences(ref preferences) => preferences.player,
            _ => return Ok(()),
        };
        let Some(connection) = self.as_gateway().guests.connection_of(player) else { return Ok(()) };
        match record {
            Record::Viewers { cull_scale, viewers, .. } => {
                check_positive("a cull scale", *cull_scale).map_err(damaged)?;
                self.world.observers_mut().get_mut(connection)?.set_cull_scale(*cull_scale);
                self.world.follow_viewers(connection, viewers, dying)
            }
            Record::Membership(membership) => self.world.follow_membership(connection, membership),
            Record::Preferences(preferences) => match dying.row_of(&self.world, preferences.actor) {
                Some(row) => self.world.follow_preferences(connection, row, preferences),
                None => Ok(()),
            },
            &Record::InputReport { newest, ticks_early: (least, most), .. } => {
                let [least, most] = [least, most].map(|early| InputReport::new(newest.into(), early));
                self.connections
                    .open_mut(connection)
                    .map(|session| session.post_input_report(least.following(Some(most))))
            }
            _ => Ok(()),
        }
    }

    fn ears_in(&mut self, record: &Record) -> Option<(ConnectionId, Vec<Place>)> {
        let Record::Ears { player, places } = record else { return None };
        let places = places.iter().map(|&(eye, space)| (eye, SpaceId(space)));
        Some((self.as_gateway().guests.connection_of(*player)?, places.collect()))
    }

    fn carry_out(&mut self, order: Order, dying: &Dying, ears: &Ears) -> Result<()> {
        match order {
            Order::BeginPlay => self.begin_play(),
            Order::Multicast { actor, settled, message } => {
                let payload = self.read_call(message, &[CallKind::Multicast])?;
                if let Some(call) = self.call_on(actor, &payload, dying)? {
                    self.multicasts.push(QueuedCall { settled, ..call });
                }
            }
            Order::Broadcast { reach, message } => {
                let payload = self.read_call(message, &[CallKind::Message])?;
                self.send_to_hearers(reach, ears, &payload.call, payload.words())?;
            }
            Order::Call { player, actor, message } => {
                if let Some(connection) = self.as_gateway().guests.connection_of(player) {
                    self.pass_call(connection, actor, message, dying)?;
                }
            }
            Order::Command(player, command) => {
                if let Some(connection) = self.as_gateway().guests.connection_of(player) {
                    self.obey(connection, command)?;
                }
            }
        }
        Ok(())
    }

    fn read_call(&mut self, message: &[u8], kinds: &[CallKind]) -> Result<Payload> {
        match Message::decode(self.world.schema(), &mut BitReader::new(message), &mut self.call_words) {
            Ok((_, Message::Call { payload, .. })) if kinds.contains(&payload.call.settings.kind) => Ok(payload),
            _ => Err(damaged("a call cannot be read")),
        }
    }

    /// `None` if the gateway lacks the actor, which is then relevant to nobody here.
    fn call_on(&mut self, actor: Who, payload: &Payload, dying: &Dying) -> Result<Option<QueuedCall>> {
        let Some(row) = dying.row_of(&self.world, actor) else { return Ok(None) };
        self.world.note_called(row);
        self.queued_on(row, &payload.call, payload.words()).map(Some)
    }

    /// The authority has found room for it, so no limit refuses it here.
    fn pass_call(&mut self, to: ConnectionId, actor: Option<Who>, message: &[u8], dying: &Dying) -> Result<()> {
        let payload = self.read_call(message, &[CallKind::Client, CallKind::Message])?;
        let call = match (payload.call.settings.kind, actor) {
            (CallKind::Message, _) => Some(self.queued(&payload.call, None, payload.words())?),
            (_, Some(actor)) => self.call_on(actor, &payload, dying)?,
            (_, None) => None,
        };
        let session = self.connections.open_mut(to)?;
        if session.phase() != Phase::Joined {
            return Err(damaged("a call comes before its player is accepted"));
        }
        let edition = self.editions.get(session.edition());
        let call = call.and_then(|call| edition.map_or(Some(call.clone()), |edition| call.translate(edition)));
        let streams = [payload.call.stream, call.as_ref().map_or(0, |call| call.stream)];
        call.into_iter().try_for_each(|call| session.mailbox_mut().post(call, |_| Ok(())))?;
        if !payload.call.settings.unreliable {
            self.as_gateway().guests.note_posted(to, streams, message.len());
        }
        Ok(())
    }

    fn obey(&mut self, connection: ConnectionId, command: Command) -> Result<()> {
        match command {
            Command::Accept => self.accept(connection),
            Command::Narrow => {
                self.narrow(connection);
                Ok(())
            }
            Command::End((code, text)) => match reason_from(code, text) {
                DisconnectReason::ByServer(text) => self.disconnect(connection, text),
                reason => self.end_and_tell(connection, reason),
            },
            Command::Abort(reason) => self.abort(connection, reason),
            Command::SetBudget(rate) => self.set_budget(connection, rate),
            Command::SetSendRate(hertz) => self.set_send_rate(connection, hertz),
            Command::SetDatagramSize(bytes) => self.set_datagram_size(connection, bytes),
        }
    }
}
