//! What a gateway keeps of its connections, besides their sessions.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::bus::records::{Report, Stats};
use crate::ids::{ConnectionId, LevelId};
use crate::link::LinkStats;
use crate::server::inspect::ConnectionStats;

#[derive(Default)]
pub(super) struct Guests {
    guests: FxHashMap<ConnectionId, Guest>,
    /// The open connections, by their indices on the authority.
    players: FxHashMap<u32, ConnectionId>,
    /// The streams that the authority may take to have a backlog.
    backlogs: BTreeMap<(ConnectionId, usize), Backlog>,
}

#[derive(Default)]
struct Guest {
    has_logged_in: bool,
    player: Option<u32>,
    /// As its client has reported them.
    levels: FxHashSet<LevelId>,
    /// By the authority's stream, the reliable bytes that it has posted.
    posted: Vec<u64>,
}

struct Backlog {
    /// The client's stream, which an earlier schema may number otherwise.
    stream: usize,
    reported: (u64, u64),
}

impl Guests {
    pub(super) fn note_login(&mut self, connection: ConnectionId) {
        self.guests.entry(connection).or_default().has_logged_in = true;
    }

    pub(super) fn has_logged_in(&self, connection: ConnectionId) -> bool {
        self.guests.get(&connection).is_some_and(|guest| guest.has_logged_in)
    }

    /// Returns whether that is news, and how many are loaded.
    pub(super) fn note_level(&mut self, connection: ConnectionId, level: LevelId, loaded: bool) -> (bool, usize) {
        let levels = &mut self.guests.entry(connection).or_default().levels;
        (if loaded { levels.insert(level) } else { levels.remove(&level) }, levels.len())
    }

    /// The connection is open.
    pub(super) fn bind(&mut self, player: u32, connection: ConnectionId) {
        if let Some(guest) = self.guests.get_mut(&connection).filter(|guest| guest.player.is_none()) {
            guest.player = Some(player);
            self.players.insert(player, connection);
        }
    }

    /// The connection has ended. Returns the index that it had on the authority.
    pub(super) fn unbind(&mut self, connection: ConnectionId) -> Option<u32> {
        let player = self.guests.get(&connection)?.player?;
        self.players.remove(&player);
        Some(player)
    }

    /// Returns whether the authority knew of it.
    pub(super) fn remove(&mut self, connection: ConnectionId) -> bool {
        self.guests.remove(&connection).is_some_and(|guest| guest.has_logged_in)
    }

    #[inline]
    pub(super) fn connection_of(&self, player: u32) -> Option<ConnectionId> {
        self.players.get(&player).copied()
    }

    /// The authority has posted a reliable call to the first of `streams`, which is the second to the client.
    pub(super) fn note_posted(&mut self, connection: ConnectionId, [theirs, own]: [usize; 2], bytes: usize) {
        let Some(Guest { posted, .. }) = self.guests.get_mut(&connection) else { return };
        posted.resize(posted.len().max(theirs + 1), 0);
        posted[theirs] += bytes as u64;
        self.backlogs.entry((connection, theirs)).or_insert(Backlog { stream: own, reported: (0, 0) });
    }

    /// Reports each backlog that has changed, until it is gone.
    pub(super) fn report_backlogs(
        &mut self,
        backlog_of: impl Fn(ConnectionId, usize) -> Option<usize>,
        mut report: impl FnMut(ConnectionId, &Report),
    ) {
        self.backlogs.retain(|&(connection, stream), backlog| {
            let known = self.guests.get(&connection).zip(backlog_of(connection, backlog.stream));
            let Some((posted, waiting)) = known.map(|(guest, waiting)| (guest.posted[stream], waiting as u64)) else {
                return false;
            };
            if std::mem::replace(&mut backlog.reported, (posted, waiting)) != (posted, waiting) {
                report(connection, &Report::Backlog { stream: stream as u8, posted, waiting });
            }
            waiting > 0
        });
    }
}

impl From<ConnectionStats> for Stats {
    fn from(stats: ConnectionStats) -> Self {
        let ConnectionStats { link, budget, longest_wait, is_saturated, is_settled, .. } = stats;
        Self {
            rtt: link.rtt,
            link: [link.bytes_sent, link.datagrams_sent, link.datagrams_acked, link.datagrams_lost],
            budget,
            slots_and_channels: [stats.slots, stats.channels],
            longest_wait,
            calls: [stats.calls_received, stats.calls_dropped],
            is_saturated,
            is_settled,
        }
    }
}

impl From<Stats> for ConnectionStats {
    fn from(
        Stats { rtt, link, budget, slots_and_channels, longest_wait, calls, is_saturated, is_settled }: Stats,
    ) -> Self {
        let [bytes_sent, datagrams_sent, datagrams_acked, datagrams_lost] = link;
        let link = LinkStats { rtt, bytes_sent, datagrams_sent, datagrams_acked, datagrams_lost };
        let ([slots, channels], [calls_received, calls_dropped]) = (slots_and_channels, calls);
        let counts = Self { slots, channels, calls_received, calls_dropped, ..Self::default() };
        Self { link, budget, longest_wait, is_saturated, is_settled, ..counts }
    }
}
