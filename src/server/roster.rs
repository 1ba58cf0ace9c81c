//! Where the connections lie: side by side in the order that they are served, so that a tick reads them as a stream.

use bumpalo::Bump;

use crate::connection::port::Port;
use crate::connection::{Connection, Phase};
use crate::error::{Error, Result};
use crate::growth::reserve_for;
use crate::ids::{ConnectionId, Time};
use crate::spatial::Cells;
use crate::world::World;

/// How often the order is checked, in ticks.
const CHECK_PERIOD: u64 = 16;
const FREE: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Roster {
    connections: Vec<Connection>,
    /// The index of each of those.
    indices: Vec<u32>,
    /// By index: where the connection lies, and its port.
    places: Vec<u32>,
    ports: Vec<Port>,
    free: Vec<u32>,
    pub(super) opened: u64,
}

impl Roster {
    pub(super) fn len(&self) -> usize {
        self.connections.len()
    }

    /// In the order of their indices.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Connection> {
        self.places.iter().filter_map(|&place| self.connections.get(place as usize))
    }

    /// In no order.
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Connection> {
        self.connections.iter_mut()
    }

    #[inline]
    fn place_of(&self, id: ConnectionId) -> Option<usize> {
        let place = *self.places.get(id.index())? as usize;
        self.connections.get(place).is_some_and(|connection| connection.id == id).then_some(place)
    }

    #[inline]
    pub(super) fn get(&self, id: ConnectionId) -> Option<&Connection> {
        Some(&self.connections[self.place_of(id)?])
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: ConnectionId) -> Option<&mut Connection> {
        self.place_of(id).map(|place| &mut self.connections[place])
    }

    /// A connection that has not ended.
    pub(super) fn open(&self, id: ConnectionId) -> Result<&Connection> {
        self.get(id)
            .filter(|connection| !matches!(connection.phase, Phase::Closing { .. }))
            .ok_or(Error::StaleConnection(id))
    }

    pub(super) fn open_mut(&mut self, id: ConnectionId) -> Result<&mut Connection> {
        self.open(id)?;
        self.get_mut(id).ok_or(Error::StaleConnection(id))
    }

    #[inline]
    pub(super) fn port(&mut self, id: ConnectionId) -> Result<&mut Port> {
        match self.ports.get_mut(id.index()) {
            Some(port) if port.generation == id.generation => Ok(port),
            _ => Err(Error::StaleConnection(id)),
        }
    }

    pub(super) fn add(&mut self, now: Time, make: impl FnOnce(ConnectionId) -> Connection) -> ConnectionId {
        let index = self.free.pop().unwrap_or_else(|| {
            self.places.push(FREE);
            self.ports.push(Port::new(0, 1, now));
            self.places.len() as u32 - 1
        });
        let id = ConnectionId { index, generation: self.ports[index as usize].generation };
        let connection = make(id);
        self.ports[id.index()] = Port::new(id.generation, connection.link.sent.next, now);
        self.places[id.index()] = self.len() as u32;
        self.indices.push(index);
        reserve_for(&mut self.connections, self.indices.len());
        self.connections.push(connection);
        self.opened += 1;
        id
    }

    pub(super) fn remove(&mut self, id: ConnectionId) -> Option<Connection> {
        let place = self.place_of(id)?;
        self.indices.swap_remove(place);
        self.indices.get(place).inspect(|&&moved| self.places[moved as usize] = place as u32);
        self.places[id.index()] = FREE;
        let port = &mut self.ports[id.index()];
        (port.generation, port.session) = (id.generation.wrapping_add(1), None);
        self.free.push(id.index);
        Some(self.connections.swap_remove(place))
    }

    /// Every connection in the order to serve them, and the port of each.
    pub(super) fn with_ports<'a>(&'a mut self, arena: &'a Bump) -> (&'a mut [Connection], &'a mut [&'a mut Port]) {
        let by_index = arena.alloc_slice_fill_iter(self.ports.iter_mut().map(Some));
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
        for (place, &(_, index)) in keys.iter().enumerate() {
            let from = std::mem::replace(&mut self.places[index as usize], place as u32) as usize;
            if from != place {
                self.connections.swap(place, from);
                self.indices.swap(place, from);
                self.places[self.indices[from] as usize] = from as u32;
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
