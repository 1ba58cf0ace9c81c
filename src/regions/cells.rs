//! The regions: squares of the world, each with its actors and the gateways whose viewers are near.
//!
//! There is a level of squares for each doubling of the cull distance, so a viewer needs its own square and its
//! neighbours on each level that is in use.

use rustc_hash::FxHashMap;
use slab::Slab;

use super::lease::Lease;
use crate::bits::ones;
use crate::bus::Seats;
use crate::ids::{Row, SpaceId};
use crate::spatial::{UpAxis, radius_of, tier_of};
use crate::world::{NONE, World};

/// The tier of cull distances of the smallest squares. Smaller ones would have viewers cross them too often.
const FINEST_TIER: i8 = -2;
/// An actor that is seen from further than the last level reaches, some 150 km, is in no region.
const LEVELS: u8 = 13;
/// Covers the rounding in the test of distance.
const SLACK: f64 = 1.01;

/// A square of the finest level.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Spot {
    space: SpaceId,
    at: [i32; 2],
}

impl Spot {
    /// `None` for no position.
    #[inline]
    pub(super) fn of(position: [f32; 3], space: SpaceId, up: UpAxis) -> Option<Self> {
        (!position[0].is_nan()).then(|| Self { space, at: lines(position, up) })
    }
}

#[inline]
fn lines(position: [f32; 3], up: UpAxis) -> [i32; 2] {
    let per_unit = 1.0 / (f64::from(radius_of(FINEST_TIER)) * SLACK);
    // The offset makes the cast a floor. It saturates, so neighbours stay neighbours.
    let line = |coordinate: f32| ((f64::from(coordinate) * per_unit + 2_147_483_648.0) as u32 ^ 1 << 31) as i32;
    [position[0], position[if up == UpAxis::Z { 1 } else { 2 }]].map(line)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    space: SpaceId,
    level: u8,
    at: [i32; 2],
}

struct Cell {
    key: Key,
    rows: Vec<Row>,
    lease: Lease,
    /// The gateways that have looked from it in this period. Most viewers need not do so again.
    viewers: Seats,
}

/// Where a row is kept. It repeats its cell's key, so that a move within the cell reads nothing else.
#[derive(Clone, Copy)]
struct Filing {
    cell: u32,
    place: u32,
    level: u8,
    at: [i32; 2],
}

#[derive(Default)]
pub(super) struct Cells {
    cells: Slab<Cell>,
    by_key: FxHashMap<Key, u32>,
    /// By row.
    filings: Vec<Filing>,
    /// A bit for each level that has had an actor.
    levels: u64,
    has_new_level: bool,
    /// The rows in the cells that gateways have just come near.
    gains: Vec<(Row, Seats)>,
}

impl Cells {
    pub(super) fn cover_rows(&mut self, rows: usize) {
        self.filings.resize(rows.max(self.filings.len()), Filing { cell: NONE, place: 0, level: 0, at: [0; 2] });
    }

    /// The gateways that are near a row, or `None` if it is in no region.
    #[inline]
    pub(super) fn seats_near(&self, row: Row) -> Option<Seats> {
        Some(self.cells.get(self.filings[row.index()].cell as usize)?.lease.seats())
    }

    #[inline]
    pub(super) fn has_left_its_cell(&self, world: &World, row: Row) -> bool {
        let Filing { cell, level, at, .. } = self.filings[row.index()];
        cell != NONE && lines(world.position_of(row), world.up()).map(|line| line >> level) != at
    }

    /// Puts a row in the region where it is now. One with no position, or that is seen from too far, is in none.
    pub(super) fn file(&mut self, world: &World, row: Row) {
        self.unfile(row);
        let level = (tier_of(world.cull_distance_of(row)) - FINEST_TIER).max(0) as u8;
        let spot = Spot::of(world.position_of(row), world.space_of(row), world.up());
        let Some(Spot { space, at }) = spot.filter(|_| level < LEVELS) else { return };
        self.has_new_level |= self.levels >> level & 1 == 0;
        self.levels |= 1 << level;
        let at = at.map(|line| line >> level);
        let cell = self.open(Key { space, level, at });
        let rows = &mut self.cells[cell as usize].rows;
        self.filings[row.index()] = Filing { cell, place: rows.len() as u32, level, at };
        rows.push(row);
    }

    pub(super) fn unfile(&mut self, row: Row) {
        let Filing { cell, place, .. } = self.filings[row.index()];
        let Some(Cell { rows, .. }) = self.cells.get_mut(cell as usize) else { return };
        rows.swap_remove(place as usize);
        if let Some(moved) = rows.get(place as usize) {
            self.filings[moved.index()].place = place;
        }
        self.filings[row.index()].cell = NONE;
    }

    fn open(&mut self, key: Key) -> u32 {
        let empty = || self.cells.insert(Cell { key, rows: Vec::new(), lease: Lease::default(), viewers: 0 }) as u32;
        *self.by_key.entry(key).or_insert_with(empty)
    }

    /// Whether a level has come into use since this was last asked. No viewer has looked at that yet.
    pub(super) fn take_has_new_level(&mut self) -> bool {
        std::mem::take(&mut self.has_new_level)
    }

    /// These gateways have a viewer here, whose cull scale is at most `reach`.
    #[inline]
    pub(super) fn look_from(&mut self, Spot { space, at }: Spot, reach: u8, seats: Seats) {
        for level in ones(self.levels).map(|level| level as u8) {
            let centre = Key { space, level, at: at.map(|line| line >> level) };
            let cell = self.open(centre);
            let viewers = &mut self.cells[cell as usize].viewers;
            if reach > 1 || seats & !*viewers != 0 {
                *viewers |= seats;
                self.renew_around(centre, reach, seats);
            }
        }
    }

    fn renew_around(&mut self, Key { space, level, at }: Key, reach: u8, seats: Seats) {
        let span = |line: i32| line.saturating_sub(reach.into())..=line.saturating_add(reach.into());
        for at in span(at[0]).flat_map(|x| span(at[1]).map(move |y| [x, y])) {
            let cell = self.open(Key { space, level, at });
            let Cell { rows, lease, .. } = &mut self.cells[cell as usize];
            let gained = lease.renew(seats);
            if gained != 0 {
                self.gains.extend(rows.iter().map(|&row| (row, gained)));
            }
        }
    }

    pub(super) fn take_gains(&mut self) -> Vec<(Row, Seats)> {
        std::mem::take(&mut self.gains)
    }

    pub(super) fn end_period(&mut self) {
        self.cells.retain(|_, cell| {
            cell.viewers = 0;
            let is_used = cell.lease.age() || !cell.rows.is_empty();
            if !is_used {
                self.by_key.remove(&cell.key);
            }
            is_used
        });
    }

    pub(super) fn revoke(&mut self, seats: Seats) {
        for (_, cell) in &mut self.cells {
            cell.lease.revoke(seats);
            cell.viewers &= !seats;
        }
    }
}
