//! Works out what each gateway needs of the world: at least all that could be relevant to any of its players.
//!
//! A need takes effect in its tick, and is never taken back. Instead time is cut into periods, in each of which every
//! actor and every player is looked at once, a few in each tick. What a gateway did not need in a whole period is
//! withdrawn. So a player who stands still costs next to nothing.

mod cells;
mod holders;
mod lease;

use std::time::Duration;

use rustc_hash::FxHashMap;

use self::cells::{Cells, Spot};
use self::holders::Holders;
use self::lease::Lease;
use crate::bus::Seats;
use crate::ids::{Actor, ConnectionId, GroupId, Row, SpaceId};
use crate::world::links::Relation;
use crate::world::observers::Observer;
use crate::world::{Flags, Mark, RowSet, World};

pub(crate) const PERIOD: Duration = Duration::from_secs(4);
/// A player whose cull scale is larger makes its gateway take the whole world.
const MAX_REACH: f32 = 8.0;

/// What the actors' needs are judged against.
#[derive(Clone, Copy)]
pub(crate) struct Audience<'a> {
    pub(crate) everyone: Seats,
    /// Those that take the whole world.
    pub(crate) whole: Seats,
    /// A connection's gateway, or zero.
    pub(crate) seat_of: &'a dyn Fn(ConnectionId) -> Seats,
}

#[derive(Default)]
pub(crate) struct Regions {
    cells: Cells,
    holders: Holders,
    groups: FxHashMap<GroupId, Lease>,
    /// The view targets. One that has died stays for a period, to say where its followers were left.
    targets: FxHashMap<Actor, Target>,
    /// Their rows, or some that were.
    target_rows: RowSet,
    /// The gateways with a player who sees too far for regions.
    far_sighted: Lease,
    /// How many rows were looked at in this period.
    swept: usize,
    is_filed: bool,
    must_sweep_all: bool,
}

#[derive(Default)]
struct Target {
    lease: Lease,
    /// The largest of its viewers'.
    reach: u8,
    /// Where it was at the last tick of its life.
    place: ([f32; 3], SpaceId),
}

impl Regions {
    /// The gateways that had an actor before this step, and those that get it now.
    #[inline]
    pub(crate) fn holders(&self, row: Row) -> (Seats, Seats) {
        self.holders.of(row)
    }

    /// The actors that any gateway gets in this step.
    pub(crate) fn gainers(&self) -> &[Row] {
        self.holders.gainers()
    }

    /// Where a view target last was, even if it has died since.
    pub(crate) fn last_place(&self, target: Actor) -> Option<([f32; 3], SpaceId)> {
        self.targets.get(&target).map(|target| target.place)
    }

    pub(crate) fn note_new_gateway(&mut self) {
        self.must_sweep_all = true;
    }

    pub(crate) fn revoke(&mut self, seat: Seats) {
        self.cells.revoke(seat);
        self.holders.revoke(seat);
        let leases = self.groups.values_mut().chain(self.targets.values_mut().map(|target| &mut target.lease));
        leases.chain([&mut self.far_sighted]).for_each(|lease| lease.revoke(seat));
    }

    /// Follows what the tick did to the actors. It comes first in a step. Returns whether every player must be looked at.
    pub(crate) fn follow_changes(&mut self, world: &World, audience: Audience) -> bool {
        let (changes, rows) = (world.changes(), world.row_count());
        self.cells.cover_rows(rows);
        self.holders.cover_rows(rows);
        if !std::mem::replace(&mut self.is_filed, true) {
            (0..rows as u32).for_each(|row| self.place(world, Row::new(row), audience));
        }
        let tuned = [Mark::Tuned, Mark::Forced].into_iter().flat_map(|mark| changes.marked(mark).rows());
        changes.spawned().iter().chain(tuned).for_each(|&row| self.place(world, row, audience));
        for &row in changes.dying() {
            self.place(world, row, audience);
            // What it is linked to must not be withdrawn in its last tick.
            self.holders.relink(world, row);
        }
        for &row in changes.marked(Mark::Reconfigured).rows().iter().filter(|&&row| world.is(row, Flags::PRESENT)) {
            self.place(world, row, audience);
            self.holders.relink(world, row);
            // What it owns has come to the same owners, with no mark of its own.
            let seats = self.seats_watching_owners(world, row);
            if seats != 0 {
                world.tree(row, Relation::Owner).into_iter().for_each(|owned| self.holders.give(world, owned, seats));
            }
            self.follow_target(world, row);
        }
        for &row in changes.marked(Mark::Moved).rows() {
            if self.cells.has_left_its_cell(world, row) {
                self.place(world, row, audience);
            }
            self.follow_target(world, row);
        }
        self.cells.take_has_new_level()
    }

    fn place(&mut self, world: &World, row: Row, audience: Audience) {
        if !is_to_be_sent(world, row) {
            return;
        }
        // It may linger for those who were near it.
        self.holders.give(world, row, self.cells.seats_near(row).unwrap_or(0));
        if world.goes_by_position(row) {
            self.cells.file(world, row);
        } else {
            self.cells.unfile(row);
        }
        self.judge(world, row, audience);
    }

    #[inline]
    fn follow_target(&mut self, world: &World, row: Row) {
        if self.target_rows.contains(row)
            && let Some(target) = self.targets.get_mut(&world.handle(row)).filter(|_| world.is(row, Flags::ALIVE))
        {
            let place = (world.position_of(row), world.space_of(row));
            let [former, spot] = [target.place, place].map(|(position, space)| Spot::of(position, space, world.up()));
            target.place = place;
            if let Some(spot) = spot.filter(|_| spot != former) {
                self.cells.look_from(spot, target.reach, target.lease.seats());
            }
        }
    }

    /// Gives an actor to every gateway that needs it for a reason that can be read from the actor.
    fn judge(&mut self, world: &World, row: Row, Audience { everyone, whole, seat_of }: Audience) {
        let settings = &world.class_of(row).settings;
        let mut seats = whole | self.far_sighted.seats();
        // A map actor is on every gateway from the start, so all must hear what becomes of it.
        seats |= match self.cells.seats_near(row) {
            _ if world.is(row, Flags::FROM_MAP | Flags::ALWAYS) => everyone,
            None if world.goes_by_position(row) => everyone,
            near => near.unwrap_or(0),
        };
        // A client may hold it for long after it is out of range.
        if settings.keep || settings.linger.saturating_add(settings.grace) > PERIOD / 2 {
            seats |= self.holders.of(row).0;
        }
        if !world.is_plain(row) {
            let extra = world.extra(row);
            seats |= extra.connection.map_or(0, seat_of) | self.seats_watching_owners(world, row);
            seats |= extra.groups.iter().filter_map(|group| self.groups.get(group)).fold(0, |all, it| all | it.seats());
            seats |= self.seats_watching(world, extra.link(Relation::Instigator));
            seats |= self.seats_watching(world, extra.link(Relation::Base));
        }
        self.holders.give(world, row, seats);
    }

    fn seats_watching(&self, world: &World, row: Option<Row>) -> Seats {
        row.and_then(|row| self.targets.get(&world.handle(row))).map_or(0, |target| target.lease.seats())
    }

    fn seats_watching_owners(&self, world: &World, row: Row) -> Seats {
        let owners = std::iter::successors(world.link(row, Relation::Owner), |&it| world.link(it, Relation::Owner));
        owners.fold(0, |seats, owner| seats | self.seats_watching(world, Some(owner)))
    }

    /// Renews what a player's viewers and groups need, and these of the actors that it has preferences for.
    pub(crate) fn look(&mut self, world: &World, player: &Observer, seat: Seats, actors: impl Iterator<Item = Actor>) {
        let reach = player.cull_scale().ceil().min(MAX_REACH) as u8;
        if player.cull_scale() > MAX_REACH {
            self.must_sweep_all |= self.far_sighted.renew(seat) != 0;
        }
        for viewer in player.viewers() {
            let target = viewer.target.and_then(|target| world.row_with(target, Flags::ALIVE));
            target.into_iter().for_each(|target| self.watch(world, target, reach, seat));
            if let Some(spot) = Spot::of(viewer.eye, viewer.space, world.up()) {
                self.cells.look_from(spot, reach, seat);
            }
        }
        let viewed = player.viewers().iter().flat_map(|viewer| viewer.actors());
        for row in viewed.chain(actors).filter_map(|actor| world.known_row(actor)) {
            self.holders.give(world, row, seat);
        }
        for &group in player.details().map_or(&[][..], |details| &details.groups) {
            if self.groups.entry(group).or_default().renew(seat) != 0 {
                let members = world.members(group).map_or(&[][..], |members| members.as_slice());
                members.iter().for_each(|member| self.holders.give(world, member.row, seat));
            }
        }
    }

    fn watch(&mut self, world: &World, row: Row, reach: u8, seat: Seats) {
        let target = self.targets.entry(world.handle(row)).or_default();
        target.reach = target.reach.max(reach);
        target.place = (world.position_of(row), world.space_of(row));
        self.target_rows.insert(row);
        let gained = target.lease.renew(seat);
        if let Some(spot) = Spot::of(target.place.0, target.place.1, world.up()) {
            self.cells.look_from(spot, target.reach, seat);
        }
        if gained != 0 {
            let around = [Relation::Instigator, Relation::Base].into_iter().flat_map(|by| world.sources(row, by));
            world.tree(row, Relation::Owner).iter().chain(around).for_each(|&it| self.holders.give(world, it, seat));
        }
    }

    /// Looks at the actors up to this share of them all. After it, every need of the step is known.
    pub(crate) fn sweep(&mut self, world: &World, share: f64, audience: Audience) {
        self.cells.take_gains().into_iter().for_each(|(row, seats)| self.holders.give(world, row, seats));
        let (rows, must_sweep_all) = (world.row_count(), std::mem::take(&mut self.must_sweep_all));
        let end = ((rows as f64 * share) as usize).clamp(self.swept, rows);
        for row in if must_sweep_all { 0..rows } else { self.swept..end }.map(|row| Row::new(row as u32)) {
            if is_to_be_sent(world, row) {
                self.judge(world, row, audience);
            }
        }
        self.swept = end;
    }

    /// The step's actors have been written.
    pub(crate) fn end_step(&mut self, world: &World) {
        self.holders.end_step();
        for &row in world.changes().dying() {
            self.holders.forget(row);
            self.cells.unfile(row);
        }
    }

    /// Every actor and every player has been looked at. `withdraw` hears of the actors that gateways no longer need.
    pub(crate) fn end_period(&mut self, withdraw: impl FnMut(Row, Seats)) {
        self.holders.end_period(withdraw);
        self.cells.end_period();
        self.groups.retain(|_, lease| lease.age());
        self.targets.retain(|_, target| target.lease.age());
        self.target_rows.clear();
        self.targets.keys().for_each(|target| self.target_rows.insert(target.row));
        self.far_sighted.age();
        self.swept = 0;
    }
}

/// Whether a row is an actor of this tick that a gateway does not get from the map.
#[inline]
fn is_to_be_sent(world: &World, row: Row) -> bool {
    world.is(row, Flags::PRESENT) && !world.is(row, Flags::GHOST) && (world.is_dead(row) || !world.is_untouched(row))
}
