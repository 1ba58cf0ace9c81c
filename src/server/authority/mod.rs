//! A server whose players may be behind gateways.
//!
//! Such a player has an id, an observer and an input queue here, and no session. What the game does to its connection
//! goes to its gateway as an order.

mod players;
mod publish;
mod seats;
mod take_in;

use self::players::Players;
pub(super) use self::players::Remote;
use self::seats::Seating;
use super::Server;
use super::bus_state::BusState;
use super::events::ServerEvent;
use crate::bus::letters::Letter;
use crate::bus::parcels::Parcels;
use crate::bus::records::{Command, Order, Record, Rules};
use crate::bus::step_log::StepLog;
use crate::bus::{Address, Bus, Seats, letter_room};
use crate::entry::Reach;
use crate::error::{DisconnectReason, Error, Result};
use crate::ids::{ConnectionId, Time};
use crate::regions::Regions;
use crate::replication::ordering::mailbox::QueuedCall;
use crate::schema::Schema;
use crate::world::RowSet;

/// How a gateway is doing, from [`Server::gateways`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GatewayStats<'a> {
    /// Its [`GatewayConfig::name`](crate::gateway::GatewayConfig::name).
    pub name: &'a str,
    /// How many of its connections were accepted and have not ended.
    pub connections: usize,
    /// How many actors it holds, the map's too.
    pub actors: usize,
    /// How many ticks it has not confirmed. One or two is usual.
    pub ticks_behind: u64,
}

pub(super) struct Authority {
    bus: Box<dyn Bus>,
    epoch: u64,
    state: BusState,
    seating: Seating,
    players: Players,
    regions: Regions,
    /// When the regions' period began, and how many players were looked at in it.
    period: (Time, usize),
    parcels: Parcels,
    /// The calls on actors to one player. An actor's name in a step is known only at its end.
    calls: Vec<(u32, Seats, QueuedCall)>,
    has_near_broadcast: bool,
    log: StepLog,
    /// The map's hash and its bytes. Encoding a large one is too slow for a tick.
    map: (Option<u64>, Vec<u8>),
    /// As the gateways last heard them.
    rules: Rules,
    /// The connections that have ended. Their indices are not used again until their gateways have heard.
    ended: Vec<ConnectionId>,
    /// About the memory of the gateways' events, since there last were none.
    queued_bytes: usize,
    /// The game is polling its events, and the bus has been read for that.
    is_read: bool,
    described: RowSet,
}

/// # Gateways
impl Server {
    /// Makes this server the authority of the bus's world, in place of any other, and lets gateways join it.
    ///
    /// Their players are then connections like any other. Call it last: after its filters and its graph are set, and
    /// after whatever can fail, such as [`restore`](Self::restore).
    pub fn open_to_gateways(&mut self, mut bus: impl Bus) -> Result<()> {
        if self.bus_state().is_some() {
            return Err(Error::invalid("this server is already an authority or a gateway"));
        }
        let (room, epoch) = (letter_room(&bus)?, bus.claim()?);
        bus.listen(Address::Authority);
        let (seating, players, regions, parcels, calls, map, rules, ended, described) = Default::default();
        let authority = self.authority.insert(Box::new(Authority {
            bus: Box::new(bus),
            epoch,
            state: BusState::Live,
            seating,
            players,
            regions,
            period: (self.now, 0),
            parcels,
            calls,
            has_near_broadcast: false,
            log: StepLog::new(epoch, room),
            map,
            rules,
            ended,
            queued_bytes: 0,
            is_read: false,
            described,
        }));
        authority.load_map(self.world.schema(), self.config.map.as_ref());
        Ok(())
    }

    /// An authority's gateways.
    pub fn gateways(&self) -> impl Iterator<Item = GatewayStats<'_>> {
        self.authority.iter().flat_map(|authority| authority.seating.stats(authority.log.next()))
    }

    /// The name of the gateway that a connection is behind, if it is behind one.
    pub fn gateway_of(&self, connection: ConnectionId) -> Option<&str> {
        let authority = self.authority.as_ref()?;
        Some(authority.seating.get(authority.player(connection)?.seat())?.name())
    }

    #[inline]
    pub(super) fn remote(&self, connection: ConnectionId) -> Option<&Remote> {
        self.authority.as_ref()?.player(connection)
    }

    #[cfg(feature = "internals")]
    pub(crate) fn alias(&self, connection: ConnectionId) -> Option<ConnectionId> {
        self.remote(connection).map(|player| ConnectionId::from_bits(player.alias()))
    }

    /// Passes a command on to a connection's gateway. Returns false if it is behind none.
    pub(super) fn command(&mut self, connection: ConnectionId, command: Command) -> bool {
        let Some(Authority { players, parcels, .. }) = self.authority.as_deref_mut() else { return false };
        let Some(player) = players.get_mut(connection) else { return false };
        player.follow(&command);
        let order = Order::Command(connection.index, command);
        parcels.add(1 << player.seat(), &Record::Order(self.multicasts.take_order(), order));
        true
    }

    pub(super) fn accept_remote(&mut self, connection: ConnectionId) -> Result<()> {
        let Some(seat) = self.remote(connection).filter(|player| !player.is_joined()).map(Remote::seat) else {
            return Err(Error::invalid(format!("connection {connection} is not waiting to be accepted")));
        };
        self.command(connection, Command::Accept);
        self.authority.iter_mut().for_each(|authority| authority.seating.note_joined(seat));
        self.pending_logins -= 1;
        Ok(())
    }

    pub(super) fn end_remote(&mut self, connection: ConnectionId, reason: DisconnectReason) {
        let Some(authority) = &mut self.authority else { return };
        authority.add_ears(&mut self.world, connection.index()..connection.index() + 1);
        let Some(player) = authority.players.remove(connection) else { return };
        authority.seating.note_left(&player);
        authority.ended.push(connection);
        self.pending_logins -= usize::from(!player.is_joined());
        self.inputs.close(connection);
        let owned = self.world.close_observer(connection);
        self.events.push_back(ServerEvent::Disconnected { connection, reason, owned });
    }

    /// The bus is read once each time that the game empties its events, so that doing so comes to an end.
    pub(super) fn poll_as_authority(&mut self) -> Option<ServerEvent> {
        if let Some(event) = self.pop_event() {
            return Some(event);
        }
        let authority = self.authority.as_mut()?;
        authority.queued_bytes = 0;
        if std::mem::take(&mut authority.is_read) {
            return None;
        }
        self.read_bus();
        let event = self.pop_event();
        self.authority.as_mut()?.is_read = event.is_some();
        event
    }

    /// The tick's step is out.
    pub(super) fn finish_as_authority(&mut self) {
        let Some(authority) = &mut self.authority else { return };
        for connection in authority.ended.drain(..) {
            self.connections.free(connection);
            self.events.push_back(ServerEvent::Released { connection });
        }
        authority.is_read = false;
        authority.log.trim(self.now, self.config.timeout, self.config.max_resend_bytes);
        self.read_bus();
        self.dismiss_the_silent();
    }
}

impl Authority {
    pub(super) fn state(&self) -> &BusState {
        &self.state
    }

    #[inline]
    pub(super) fn player(&self, connection: ConnectionId) -> Option<&Remote> {
        self.players.get(connection)
    }

    pub(super) fn joined(&self) -> impl Iterator<Item = ConnectionId> {
        self.players.iter().filter(|player| player.is_joined()).map(Remote::id)
    }

    /// Fails if the player was not accepted, or its stream is full.
    pub(super) fn post(&mut self, to: ConnectionId, call: QueuedCall, schema: &Schema, max_queue: usize) -> Result<()> {
        let player = self.players.get_mut(to).ok_or(Error::StaleConnection(to))?;
        player.post(&call, schema, max_queue)?;
        if call.row.is_some() {
            self.calls.push((to.index, 1 << player.seat(), call));
        } else {
            let order = Order::Call { player: to.index, actor: None, message: call.message.body() };
            self.parcels.add(1 << player.seat(), &Record::Order(call.order, order));
        }
        Ok(())
    }

    pub(super) fn broadcast(&mut self, call: &QueuedCall, reach: Reach) {
        self.has_near_broadcast |= matches!(reach, Reach::Near { .. });
        let order = Order::Broadcast { reach, message: call.message.body() };
        self.parcels.add(self.seating.started(), &Record::Order(call.order, order));
    }

    pub(super) fn begin_play(&mut self, rank: u64) {
        self.parcels.add(self.seating.started(), &Record::Order(rank, Order::BeginPlay));
    }

    fn announce(&mut self, letter: &Letter) {
        self.bus.send(Address::AllGateways, &letter.seal(self.epoch));
    }
}

impl Drop for Authority {
    fn drop(&mut self) {
        self.announce(&Letter::Dismissal { nonce: None, reason: "the world's authority has stopped" });
    }
}
