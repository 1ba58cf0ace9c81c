//! Which gateways hold each actor.
//!
//! A gateway that holds an actor also holds all that it is linked to, and its whole family. So no link there is ever
//! missing, and every rule of relevancy gives what it would on the authority.

use crate::bus::Seats;
use crate::ids::Row;
use crate::world::links::Relation;
use crate::world::{Flags, World};

#[derive(Clone, Copy, Default)]
struct Holder {
    /// As of the last step.
    held: Seats,
    /// Those that get it in this step.
    gained: Seats,
    /// Those that have needed it in this period.
    needed: Seats,
}

#[derive(Default)]
pub(super) struct Holders {
    /// By row.
    holders: Vec<Holder>,
    gainers: Vec<Row>,
    to_give: Vec<Row>,
}

impl Holders {
    pub(super) fn cover_rows(&mut self, rows: usize) {
        self.holders.resize(rows.max(self.holders.len()), Holder::default());
    }

    /// Those that had the actor before this step, and those that get it now.
    #[inline]
    pub(super) fn of(&self, row: Row) -> (Seats, Seats) {
        self.holders.get(row.index()).map_or((0, 0), |holder| (holder.held, holder.gained))
    }

    pub(super) fn gainers(&self) -> &[Row] {
        &self.gainers
    }

    /// These gateways need the actor, unless it died before this tick.
    #[inline]
    pub(super) fn give(&mut self, world: &World, row: Row, seats: Seats) {
        if seats & !self.holders[row.index()].needed != 0 {
            self.to_give.push(row);
            self.spread(world, seats);
        }
    }

    /// For an actor whose links may have changed.
    pub(super) fn relink(&mut self, world: &World, row: Row) {
        let all = |row: Row| self.holders[row.index()].held | self.holders[row.index()].gained;
        let family = [Relation::Parent, Relation::Leader].into_iter().filter_map(|by| world.link(row, by));
        let seats = family.fold(all(row), |seats, above| seats | all(above));
        self.to_give.push(row);
        self.to_give.extend(Relation::ALL.into_iter().filter_map(|by| world.link(row, by)));
        self.spread(world, seats);
    }

    fn spread(&mut self, world: &World, seats: Seats) {
        while let Some(row) = self.to_give.pop() {
            let holder = &mut self.holders[row.index()];
            if seats & !holder.needed == 0 || !world.is(row, Flags::PRESENT) || world.is(row, Flags::GHOST) {
                continue;
            }
            holder.needed |= seats;
            if holder.gained == 0 && seats & !holder.held != 0 {
                self.gainers.push(row);
            }
            holder.gained |= seats & !holder.held;
            if !world.is_plain(row) {
                let extra = world.extra(row);
                self.to_give.extend(Relation::ALL.into_iter().filter_map(|by| extra.link(by)));
                self.to_give.extend(extra.sources(Relation::Parent).iter().chain(extra.sources(Relation::Leader)));
            }
        }
    }

    /// The step has been written.
    pub(super) fn end_step(&mut self) {
        for row in self.gainers.drain(..) {
            let holder = &mut self.holders[row.index()];
            holder.held |= std::mem::take(&mut holder.gained);
        }
    }

    pub(super) fn forget(&mut self, row: Row) {
        self.holders[row.index()] = Holder::default();
    }

    /// Takes each actor from the gateways that have not needed it for the whole period, and tells `withdraw`.
    pub(super) fn end_period(&mut self, mut withdraw: impl FnMut(Row, Seats)) {
        for (holder, row) in self.holders.iter_mut().zip((0..).map(Row::new)) {
            let idle = holder.held & !std::mem::take(&mut holder.needed);
            if idle != 0 {
                holder.held &= !idle;
                withdraw(row, idle);
            }
        }
    }

    pub(super) fn revoke(&mut self, seats: Seats) {
        for Holder { held, needed, .. } in &mut self.holders {
            *held &= !seats;
            *needed &= !seats;
        }
    }
}
