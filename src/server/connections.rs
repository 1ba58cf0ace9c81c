//! Joining and leaving.

use super::Server;
use super::events::ServerEvent;
use super::tick::shared;
use crate::bus::records::Command;
use crate::error::{DisconnectReason, Error, Result};
use crate::ids::{ConnectionId, Time, nanos};
use crate::link::budget::check_rate;
use crate::link::{Link, check_datagram_size};
use crate::map::Map;
use crate::session::send_rate::check_send_rate;
use crate::session::{Phase, Session};
use crate::wire::handshake::{Step, mix, reason_parts};
use crate::wire::message::Message;
use crate::wire::packet::Direction;

/// # Connections and matches
impl Server {
    /// Opens a connection for a peer that the transport has heard from. Give it that peer's datagrams, and a
    /// [`Login`](ServerEvent::Login) event follows.
    pub fn connect(&mut self, now: Time) -> Result<ConnectionId> {
        self.connect_on(self.connections.opened() as usize % self.outbound.shards(), now)
    }

    /// As [`connect`](Self::connect), with its datagrams leaving through the given [`Drain`](crate::Drain).
    pub fn connect_on(&mut self, shard: usize, now: Time) -> Result<ConnectionId> {
        if shard >= self.outbound.shards() {
            return Err(Error::invalid(format!(
                "there is no shard {shard}: outbound_shards is {}",
                self.outbound.shards()
            )));
        }
        self.gateway.as_ref().map_or(Ok(()), |gateway| gateway.check_has_world())?;
        self.count_in()?;
        let (config, connections) = (&self.config, &mut self.connections);
        let mut link = Link::new(Direction::ToClient, self.world.tick().0, config.datagram_size, config.budget, now);
        link.set_budget(config.budget, config.congestion_control);
        let salt = mix(connections.opened(), nanos(now.into()));
        let id = connections.add(now, |id| Session::new(id, shard as u16, salt, link, now));
        self.world.observers_mut().open(id);
        self.now = self.now.max(now);
        Ok(id)
    }

    /// Counts one more connection, if there is room for it.
    pub(super) fn count_in(&mut self) -> Result<()> {
        if self.unreleased >= self.config.max_connections {
            return Err(Error::Limit { name: "max_connections", limit: self.config.max_connections });
        } else if self.pending_logins >= self.config.max_pending_logins {
            return Err(Error::Limit { name: "max_pending_logins", limit: self.config.max_pending_logins });
        }
        self.pending_logins += 1;
        self.unreleased += 1;
        Ok(())
    }

    /// Lets in a client that asked to log in. Replication starts with the next tick.
    pub fn accept(&mut self, connection: ConnectionId) -> Result<()> {
        if self.comparisons.contains_key(&connection) {
            return Err(Error::invalid(format!("connection {connection} is not waiting to be accepted")));
        } else if self.remote(connection).is_some() {
            return self.accept_remote(connection);
        }
        self.connections.open_mut(connection)?.accept(&self.multicasts)?;
        self.pending_logins -= 1;
        self.post_control(connection, &Message::Accept);
        if self.is_playing {
            self.post_control(connection, &Message::BeginPlay);
        }
        Ok(())
    }

    /// Turns a client away. It is told the first 220 bytes of the reason.
    pub fn refuse(&mut self, connection: ConnectionId, reason: impl Into<String>) -> Result<()> {
        self.end_and_tell(connection, DisconnectReason::Refused(reason.into()))
    }

    /// Ends a connection. The client first gets the reliable calls and messages that were made before, if that takes
    /// under two seconds, and is then told the first 220 bytes of the reason.
    pub fn disconnect(&mut self, connection: ConnectionId, reason: impl Into<String>) -> Result<()> {
        if self.remote(connection).is_none() {
            self.multicasts.index();
            let (shared, session) = (shared!(self, &()), self.connections.open_mut(connection)?);
            session.queue_last_calls(&shared.frame_for(session));
        }
        self.end_and_tell(connection, DisconnectReason::ByServer(reason.into()))
    }

    /// Ends a connection that the transport has lost. Nothing more is sent to it.
    pub fn abort(&mut self, connection: ConnectionId, reason: impl Into<String>) -> Result<()> {
        let reason = reason.into();
        if self.command(connection, Command::Abort(reason.clone())) {
            self.end_remote(connection, DisconnectReason::Transport(reason));
            return Ok(());
        }
        self.connections.get(connection).ok_or(Error::StaleConnection(connection))?;
        self.end(connection, DisconnectReason::Transport(reason), None);
        self.release_connection(connection);
        Ok(())
    }

    pub(super) fn end_and_tell(&mut self, connection: ConnectionId, reason: DisconnectReason) -> Result<()> {
        let (code, text) = reason_parts(&reason);
        if self.command(connection, Command::End((code, text.into()))) {
            self.end_remote(connection, reason);
            return Ok(());
        }
        self.connections.open(connection)?;
        self.end(connection, reason.clone(), Some(Step::Close(reason)));
        Ok(())
    }

    pub(super) fn end(&mut self, connection: ConnectionId, reason: DisconnectReason, last_word: Option<Step>) {
        let Ok(ending) = self.connections.open_mut(connection) else { return };
        self.pending_logins -= usize::from(ending.phase() != Phase::Joined);
        ending.close(last_word, self.now);
        let awaits_acks = ending.link().outgoing_active;
        self.connections.inbound_mut(connection).close();
        self.inputs.close(connection);
        self.comparisons.remove(&connection);
        if !awaits_acks && let Ok(inbox) = self.connections.inbox(connection) {
            inbox.stop();
        }
        // What it owned must not be shown to others before the authority's game has had its say.
        let heir = self.gateway.as_mut().map(|gateway| gateway.forget(connection));
        let owned = self.world.close_observer_for(connection, heir);
        self.events.push_back(ServerEvent::Disconnected { connection, reason, owned });
    }

    pub(super) fn release_connection(&mut self, connection: ConnectionId) {
        if let Some(gone) = self.connections.remove(connection) {
            self.monitor.totals.add_totals(&gone, self.connections.inbound(connection));
        }
        self.events.push_back(ServerEvent::Released { connection });
    }

    /// The connections that were accepted and have not ended.
    pub fn connections(&self) -> impl Iterator<Item = ConnectionId> {
        self.joined_here().chain(self.authority.iter().flat_map(|authority| authority.joined()))
    }

    /// Those that are not behind a gateway.
    pub(super) fn joined_here(&self) -> impl Iterator<Item = ConnectionId> {
        self.connections.iter().filter(|connection| connection.phase() == Phase::Joined).map(Session::id)
    }

    /// Sets a connection's bytes a second. `None` is no limit.
    pub fn set_budget(&mut self, connection: ConnectionId, bytes_per_second: Option<u32>) -> Result<()> {
        check_rate(bytes_per_second)?;
        if !self.command(connection, Command::SetBudget(bytes_per_second)) {
            let link = self.connections.open_mut(connection)?.link_mut();
            link.set_budget(bytes_per_second, self.config.congestion_control);
        }
        Ok(())
    }

    /// Sets how many times a second a connection is sent anything, from 1 up. `None` is every tick, as at first.
    ///
    /// Its budget is saved up in between. Calls wait for the next turn, and an unreliable one is dropped if its actor
    /// has left by then.
    pub fn set_send_rate(&mut self, connection: ConnectionId, hertz: Option<f32>) -> Result<()> {
        if self.remote(connection).is_none() {
            return self.connections.open_mut(connection)?.set_send_rate(hertz, self.now);
        }
        hertz.map_or(Ok(()), check_send_rate)?;
        self.command(connection, Command::SetSendRate(hertz));
        Ok(())
    }

    /// What [`set_send_rate`](Self::set_send_rate) last set.
    pub fn send_rate(&self, connection: ConnectionId) -> Result<Option<f32>> {
        match self.remote(connection) {
            Some(player) => Ok(player.send_rate()),
            None => Ok(self.connections.open(connection)?.send_rate()),
        }
    }

    /// Sets the most bytes in a connection's datagrams.
    pub fn set_datagram_size(&mut self, connection: ConnectionId, bytes: usize) -> Result<()> {
        check_datagram_size(bytes)?;
        if !self.command(connection, Command::SetDatagramSize(bytes)) {
            self.connections.open_mut(connection)?.link_mut().datagram_size = bytes;
        }
        Ok(())
    }

    /// Starts the match. Each client then gets a begin-play notice for every actor, after its spawn notice.
    pub fn begin_play(&mut self) {
        if !std::mem::replace(&mut self.is_playing, true) {
            self.authority.iter_mut().for_each(|authority| authority.begin_play(self.multicasts.take_order()));
            let joined: Vec<_> = self.joined_here().collect();
            joined.into_iter().for_each(|connection| self.post_control(connection, &Message::BeginPlay));
        }
    }

    /// Ends every actor and loads `map` afresh, for the next match. Pass `server.config().map.clone()` to keep the map.
    ///
    /// Connections stay, with their budgets and streaming levels. Their viewers and subscriptions are cleared, and the
    /// match is not started. A client that has another map gets no actors until it has loaded this one.
    pub fn reset_world(&mut self, map: Option<Map>) -> Result<()> {
        self.world.check_map(map.as_ref())?;
        self.editions.set_map(map.as_ref());
        self.reset_connections();
        self.publish_reset(map.as_ref());
        self.multicasts.clear();
        self.tap.iter_mut().for_each(|tap| tap.restart());
        self.world.reset(map.clone());
        self.config.map = map;
        self.is_playing = false;
        Ok(())
    }
}
