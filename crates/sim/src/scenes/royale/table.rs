//! The game's own copy of the actors of one class, and what the server has yet to hear of them.

use std::ops::Index;

use repgraph::{Actor, ActorId, MapBuilder, Replicate, Result, Server};

pub(super) struct Table<C> {
    /// A row that is gone stays, so that indices hold.
    pub(super) rows: Vec<Row<C>>,
    touched: Vec<usize>,
}

pub(super) struct Row<C> {
    pub(super) state: C,
    /// Zero until it is spawned.
    pub(super) id: ActorId,
    pub(super) is_gone: bool,
    /// Whether it has changed or gone since the start.
    pub(super) has_changed: bool,
    handle: Option<Actor>,
    /// Whether a new actor takes the place of the server's.
    is_replaced: bool,
}

impl<C: Replicate + Copy> Table<C> {
    pub(super) fn new(states: impl Iterator<Item = C>) -> Self {
        let mut table = Self { rows: Vec::new(), touched: Vec::new() };
        states.for_each(|state| table.add(state));
        table
    }

    /// Makes them all map actors, with ids from `first_id` up.
    pub(super) fn put_on_map(&mut self, map: &mut MapBuilder, first_id: usize) -> Result<()> {
        self.touched.clear();
        self.rows.iter_mut().zip(first_id..).try_for_each(|(row, id)| {
            row.id = ActorId(id as u64);
            map.add(row.id, row.state).map(drop)
        })
    }

    pub(super) fn add(&mut self, state: C) {
        self.touched.push(self.rows.len());
        let id = ActorId(0);
        self.rows.push(Row { state, id, is_gone: false, has_changed: false, handle: None, is_replaced: false });
    }

    pub(super) fn edit(&mut self, index: usize) -> &mut C {
        &mut self.touch(index).state
    }

    pub(super) fn remove(&mut self, index: usize) {
        self.touch(index).is_gone = true;
    }

    /// Destroys an actor, and gives its row to a new one.
    pub(super) fn replace(&mut self, index: usize, state: C) {
        let row = self.touch(index);
        (row.state, row.is_gone, row.is_replaced) = (state, false, true);
    }

    fn touch(&mut self, index: usize) -> &mut Row<C> {
        self.touched.push(index);
        self.rows[index].has_changed = true;
        &mut self.rows[index]
    }

    /// The server's handle to a living actor.
    pub(super) fn handle(&self, index: usize) -> Actor {
        self.rows[index].handle.expect("the game is populated before it is seated or written")
    }

    /// Spawns, writes and destroys whatever was touched.
    pub(super) fn write(&mut self, server: &mut Server) -> Result<()> {
        for index in self.touched.drain(..) {
            let row = &mut self.rows[index];
            row.handle = row.handle.or_else(|| server.world().find(row.id));
            if std::mem::take(&mut row.is_replaced) || row.is_gone {
                row.handle.take().map_or(Ok(()), |actor| server.despawn(actor))?;
            }
            match row.handle {
                Some(actor) => server.write(actor, row.state)?,
                None if row.is_gone => {}
                None => {
                    let actor = server.spawn(row.state)?;
                    (row.handle, row.id) = (Some(actor), server.id(actor)?);
                }
            }
        }
        Ok(())
    }
}

impl<C> Index<usize> for Table<C> {
    type Output = C;

    fn index(&self, index: usize) -> &C {
        &self.rows[index].state
    }
}
