//! What an authority keeps of the connections behind its gateways.

use crate::bus::records::Command;
use crate::edition::EditionId;
use crate::error::{Error, Result};
use crate::ids::ConnectionId;
use crate::link::streams::check_backlog;
use crate::replication::ordering::mailbox::QueuedCall;
use crate::schema::Schema;
use crate::server::inspect::ConnectionStats;

/// By the connections' indices.
#[derive(Default)]
pub(super) struct Players(Vec<Option<Remote>>);

pub(in crate::server) struct Remote {
    id: ConnectionId,
    seat: u8,
    is_joined: bool,
    edition: EditionId,
    /// Its id on its gateway, in bits.
    alias: u64,
    /// Out of the way of the passes over all players.
    details: Box<Details>,
}

#[derive(Default)]
struct Details {
    send_rate: Option<f32>,
    stats: ConnectionStats,
    /// By stream.
    backlogs: Vec<Backlog>,
}

/// In reliable bytes.
#[derive(Clone, Copy, Default)]
struct Backlog {
    posted: u64,
    /// As the gateway last told: how many of those it had got, and how many waited there.
    arrived: u64,
    waiting: u64,
}

impl Players {
    #[inline]
    pub(super) fn get(&self, connection: ConnectionId) -> Option<&Remote> {
        self.at(connection.index()).filter(|player| player.id == connection)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, connection: ConnectionId) -> Option<&mut Remote> {
        self.0.get_mut(connection.index())?.as_mut().filter(|player| player.id == connection)
    }

    #[inline]
    pub(super) fn at(&self, index: usize) -> Option<&Remote> {
        self.0.get(index)?.as_ref()
    }

    /// One more than the highest index that any has had.
    pub(super) fn capacity(&self) -> usize {
        self.0.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Remote> {
        self.0.iter().flatten()
    }

    pub(super) fn add(&mut self, id: ConnectionId, seat: usize, alias: u64, edition: EditionId) {
        self.0.resize_with(self.0.len().max(id.index() + 1), || None);
        self.0[id.index()] =
            Some(Remote { id, seat: seat as u8, is_joined: false, edition, alias, details: Box::default() });
    }

    pub(super) fn remove(&mut self, connection: ConnectionId) -> Option<Remote> {
        self.0.get_mut(connection.index())?.take_if(|player| player.id == connection)
    }
}

impl Remote {
    pub(super) fn id(&self) -> ConnectionId {
        self.id
    }

    #[inline]
    pub(super) fn seat(&self) -> usize {
        self.seat.into()
    }

    pub(super) fn alias(&self) -> u64 {
        self.alias
    }

    pub(super) fn is_joined(&self) -> bool {
        self.is_joined
    }

    pub(in crate::server) fn edition(&self) -> EditionId {
        self.edition
    }

    pub(in crate::server) fn send_rate(&self) -> Option<f32> {
        self.details.send_rate
    }

    pub(in crate::server) fn stats(&self) -> ConnectionStats {
        self.details.stats
    }

    pub(super) fn set_stats(&mut self, stats: ConnectionStats) {
        self.details.stats = stats;
    }

    /// Keeps what the game can read back.
    pub(super) fn follow(&mut self, command: &Command) {
        match *command {
            Command::Accept => self.is_joined = true,
            Command::SetSendRate(hertz) => self.details.send_rate = hertz,
            _ => {}
        }
    }

    /// What is on its way to the gateway, and what waits there.
    pub(in crate::server) fn backlog(&self, stream: usize) -> usize {
        let Backlog { posted, arrived, waiting } = self.details.backlogs.get(stream).copied().unwrap_or_default();
        posted.saturating_sub(arrived).saturating_add(waiting).min(u64::from(u32::MAX / 2)) as usize
    }

    pub(super) fn note_backlog(&mut self, stream: usize, arrived: u64, waiting: u64) {
        if let Some(backlog) = self.details.backlogs.get_mut(stream) {
            (backlog.arrived, backlog.waiting) = (arrived, waiting);
        }
    }

    pub(super) fn post(&mut self, call: &QueuedCall, schema: &Schema, max_queue: usize) -> Result<()> {
        if !self.is_joined {
            return Err(Error::invalid(format!("connection {} has not been accepted", self.id)));
        } else if call.reliable {
            let (stream, bytes) = (call.stream, call.message.body().len());
            check_backlog(schema, stream, self.backlog(stream) + bytes, max_queue)?;
            let backlogs = &mut self.details.backlogs;
            backlogs.resize(backlogs.len().max(stream + 1), Backlog::default());
            backlogs[stream].posted += bytes as u64;
        }
        Ok(())
    }
}
