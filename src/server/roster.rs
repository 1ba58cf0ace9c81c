//! Where the connections lie: side by side in the order that they are served, so that a tick reads them as a stream.

use bumpalo::Bump;

use crate::error::{Error, Result};
use crate::growth::reserve_for;
use crate::ids::{ConnectionId, Time};
use crate::session::ack_inbox::AckInbox;
use crate::session::inbound::Inbound;
use crate::session::{Phase, Session};
use crate::spatial::Cells;
use crate::world::World;

/// How often the order is checked, in ticks.
const CHECK_PERIOD: u64 = 16;
const FREE: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Roster {
    connections: Vec<Session>,
    /// The index of each of those.
    indices: Vec<u32>,
    /// By index: where the connection lies, its inbox, and what bounds its calls.
    positions: Vec<u32>,
    inboxes: Vec<AckInbox>,
    inbounds: Vec<Inbound>,
    free: Vec<u32>,
    opened: u64,
}

impl Roster {
    pub(super) fn len(&self) -> usize {
        self.connections.len()
    }

    /// How many were ever opened.
    pub(super) fn opened(&self) -> u64 {
        self.opened
    }

    /// In the order of their indices.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Session> {
        self.positions.iter().filter_map(|&position| self.connections.get(position as usize))
    }

    /// In no order.
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Session> {
        self.connections.iter_mut()
    }

    #[inline]
    fn position_of(&self, id: ConnectionId) -> Option<usize> {
        let position = *self.positions.get(id.index())? as usize;
        self.connections.get(position).is_some_and(|connection| connection.id() == id).then_some(position)
    }

    #[inline]
    pub(super) fn get(&self, id: ConnectionId) -> Option<&Session> {
        Some(&self.connections[self.position_of(id)?])
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: ConnectionId) -> Option<&mut Session> {
        self.position_of(id).map(|position| &mut self.connections[position])
    }

    /// A connection that has not ended.
    pub(super) fn open(&self, id: ConnectionId) -> Result<&Session> {
        self.get(id).filter(|connection| connection.phase() != Phase::Closing).ok_or(Error::StaleConnection(id))
    }

    pub(super) fn open_mut(&mut self, id: ConnectionId) -> Result<&mut Session> {
        self.open(id)?;
        self.get_mut(id).ok_or(Error::StaleConnection(id))
    }

    #[inline]
    pub(super) fn inbox(&mut self, id: ConnectionId) -> Result<&mut AckInbox> {
        match self.inboxes.get_mut(id.index()) {
            Some(inbox) if inbox.generation() == id.generation => Ok(inbox),
            _ => Err(Error::StaleConnection(id)),
        }
    }

    /// Of whichever connection has or last had this one's index.
    #[inline]
    pub(super) fn inbound(&self, id: ConnectionId) -> &Inbound {
        &self.inbounds[id.index()]
    }

    #[inline]
    pub(super) fn inbound_mut(&mut self, id: ConnectionId) -> &mut Inbound {
        &mut self.inbounds[id.index()]
    }

    pub(super) fn with_inbound(&mut self, id: ConnectionId) -> Option<(&mut Session, &mut Inbound)> {
        self.position_of(id).map(|position| (&mut self.connections[position], &mut self.inbounds[id.index()]))
    }

    pub(super) fn add(&mut self, now: Time, make: impl FnOnce(ConnectionId) -> Session) -> ConnectionId {
        let id = self.reserve(now);
        let connection = make(id);
        self.inboxes[id.index()] = AckInbox::new(id.generation, connection.link().sent.next, now);
        self.inbounds[id.index()] = Inbound::new(connection.link().sent.next, now);
        self.positions[id.index()] = self.len() as u32;
        self.indices.push(id.index);
        reserve_for(&mut self.connections, self.indices.len());
        self.connections.push(connection);
        self.opened += 1;
        id
    }

    /// An id for a connection that has no session here.
    pub(super) fn reserve(&mut self, now: Time) -> ConnectionId {
        let index = self.free.pop().unwrap_or_else(|| {
            self.positions.push(FREE);
            self.inboxes.push(AckInbox::new(0, 1, now));
            reserve_for(&mut self.inbounds, self.inboxes.len());
            self.inbounds.push(Inbound::new(1, now));
            self.positions.len() as u32 - 1
        });
        self.inbounds[index as usize] = Inbound::new(1, now);
        ConnectionId { index, generation: self.inboxes[index as usize].generation() }
    }

    pub(super) fn free(&mut self, id: ConnectionId) {
        self.inboxes[id.index()].release();
        self.free.push(id.index);
    }

    pub(super) fn remove(&mut self, id: ConnectionId) -> Option<Session> {
        let position = self.position_of(id)?;
        self.indices.swap_remove(position);
        if let Some(&moved) = self.indices.get(position) {
            self.positions[moved as usize] = position as u32;
        }
        self.positions[id.index()] = FREE;
        self.free(id);
        Some(self.connections.swap_remove(position))
    }

    /// Every connection in the order to serve them, and the inbox of each.
    pub(super) fn with_inboxes<'a>(&'a mut self, arena: &'a Bump) -> (&'a mut [Session], &'a mut [&'a mut AckInbox]) {
        // The indices of those behind gateways may be many more.
        let end = if self.connections.is_empty() { 0 } else { self.inboxes.len() };
        let by_index = arena.alloc_slice_fill_iter(self.inboxes[..end].iter_mut().map(Some));
        let take = |&index: &u32| by_index[index as usize].take().expect("no two connections have one index");
        (&mut self.connections, arena.alloc_slice_fill_iter(self.indices.iter().map(take)))
    }

    /// Neighbours see the same cells and the same actors, so serving them together keeps those in the cache. Sorting
    /// moves every connection, so it waits until a quarter of them are out of order.
    pub(super) fn keep_sorted(&mut self, world: &World, arena: &Bump) {
        if !world.tick().0.is_multiple_of(CHECK_PERIOD) {
            return;
        }
        let cells = Cells::new(0, world.up());
        let keys = arena.alloc_slice_fill_iter(self.indices.iter().map(|&index| {
            let viewer = &world.observers().at(index as usize).viewers()[0];
            let [x, y] = cells.of(viewer.eye).map(spread);
            (u64::from(viewer.space.0) << 32 | u64::from(x | y << 1), index)
        }));
        if keys.windows(2).filter(|pair| pair[0].0 > pair[1].0).count() * 4 <= keys.len() {
            return;
        }
        keys.sort_unstable();
        for (position, &(_, index)) in keys.iter().enumerate() {
            let from = std::mem::replace(&mut self.positions[index as usize], position as u32) as usize;
            if from != position {
                self.connections.swap(position, from);
                self.indices.swap(position, from);
                self.positions[self.indices[from] as usize] = from as u32;
            }
        }
    }
}

/// The low 16 bits, with a zero between each two.
fn spread(line: u32) -> u32 {
    [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)]
        .iter()
        .fold(line & 0xffff, |bits, (shift, mask)| (bits | bits << shift) & mask)
}
