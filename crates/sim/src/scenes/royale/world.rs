//! The match itself: where everything starts, and what happens in a step.

use std::f32::consts::TAU;

use super::classes::{Building, Controller, Loot, Pawn, Projectile, Score, Storm, SupplyDrop, Vehicle, Weapon};
use super::table::Table;
use super::{BUILDINGS, LOOT, PLAYERS, PROJECTILES, SUPPLY_DROPS, TEAM_SIZE, VEHICLES};
use crate::portable::{Rng, heading};
use crate::scenes::check::distance_squared;
use crate::scenes::drift::TICK_HZ;

const SIDE: f32 = 4_000.0;
/// Where the players close in on, and how far from there they start.
const SPOT: [f32; 3] = [2_300.0, 1_800.0, 0.0];
const START_RADIUS: f32 = 400.0;
/// Every fifth player drives, which makes twenty.
const DRIVER_STRIDE: usize = 5;
const SEAT: [f32; 3] = [0.0, 0.0, 1.0];
/// Speeds, in metres a second.
const WALK: f32 = 6.0;
const DRIVE: f32 = 15.0;
const FLY: f32 = 200.0;
const SINK: f32 = 2.0;
/// Shots in each step. A projectile lives for a second.
const SHOTS: usize = PROJECTILES / TICK_HZ as usize;

pub(super) struct World {
    pub(super) pawns: Table<Pawn>,
    pub(super) controllers: Table<Controller>,
    pub(super) weapons: Table<Weapon>,
    pub(super) scores: Table<Score>,
    pub(super) buildings: Table<Building>,
    /// The map's, and then what was dropped.
    pub(super) loot: Table<Loot>,
    /// The driven ones come first.
    pub(super) vehicles: Table<Vehicle>,
    pub(super) projectiles: Table<Projectile>,
    /// One for each projectile.
    pub(super) flights: Vec<Flight>,
    pub(super) supply_drops: Table<SupplyDrop>,
    pub(super) storm: Table<Storm>,
    steps: usize,
    random: Rng,
}

#[derive(Clone, Copy)]
pub(super) struct Flight {
    pub(super) shooter: usize,
    yaw: f32,
}

/// The vehicle that a player drives.
pub(super) fn vehicle_of(player: usize) -> Option<usize> {
    player.is_multiple_of(DRIVER_STRIDE).then_some(player / DRIVER_STRIDE)
}

/// The player who drives a vehicle.
pub(super) fn driver_of(vehicle: usize) -> Option<usize> {
    Some(vehicle * DRIVER_STRIDE).filter(|&player| player < PLAYERS)
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let pawn = |player| {
            let position = if vehicle_of(player).is_some() { SEAT } else { near_spot(&mut random) };
            Pawn { position, yaw: random.f32() * TAU, team: (player / TEAM_SIZE) as u8, health: 100, ammo: 500 }
        };
        let pawns = Table::new((0..PLAYERS).map(pawn));
        let vehicle = |index| {
            let position = if driver_of(index).is_some() { near_spot(&mut random) } else { anywhere(&mut random, 0.0) };
            Vehicle { position, yaw: random.f32() * TAU }
        };
        let vehicles = Table::new((0..VEHICLES).map(vehicle));
        let building = |_| Building { position: anywhere(&mut random, 0.0), health: 100, is_open: false };
        let mut world = Self {
            pawns,
            controllers: Table::new((0..PLAYERS).map(|_| Controller { items: 0 })),
            weapons: Table::new((0..PLAYERS).map(|_| Weapon { shots: 0 })),
            scores: Table::new((0..PLAYERS).map(|_| Score { hits: 0 })),
            buildings: Table::new((0..BUILDINGS).map(building)),
            loot: Table::new((0..LOOT).map(|_| Loot { position: anywhere(&mut random, 0.0), kind: random.u8(..) })),
            vehicles,
            projectiles: Table::new(std::iter::empty()),
            flights: Vec::new(),
            supply_drops: Table::new((0..SUPPLY_DROPS).map(|_| SupplyDrop { position: anywhere(&mut random, 400.0) })),
            storm: Table::new(std::iter::once(Storm { centre: SPOT, radius: SIDE / 2.0 })),
            steps: 0,
            random,
        };
        for _ in 0..PROJECTILES {
            let (projectile, flight) = world.fire();
            world.projectiles.add(projectile);
            world.flights.push(flight);
        }
        world
    }

    /// Where a player is, and which way they face. A driver counts as being where the vehicle is.
    pub(super) fn pose(&self, player: usize) -> ([f32; 3], f32) {
        match vehicle_of(player) {
            Some(vehicle) => (self.vehicles[vehicle].position, self.vehicles[vehicle].yaw),
            None => (self.pawns[player].position, self.pawns[player].yaw),
        }
    }

    pub(super) fn step(&mut self) {
        self.steps += 1;
        self.move_players();
        self.move_projectiles();
        self.damage_building();
        // Twenty times a second.
        if !self.steps.is_multiple_of(3) {
            self.take_loot();
            self.drop_loot();
        }
        // Five times a second.
        if self.steps.is_multiple_of(6) {
            self.open_door();
            self.hit_pawn();
        }
        for index in 0..SUPPLY_DROPS {
            let height = &mut self.supply_drops.edit(index).position[2];
            *height = (*height - SINK / TICK_HZ as f32).max(0.0);
        }
        let storm = self.storm.edit(0);
        storm.radius = (storm.radius - WALK / TICK_HZ as f32).max(50.0);
    }

    /// The projectiles that the last step fired. They take the rows of those that were a second old.
    pub(super) fn fired(&self) -> std::ops::Range<usize> {
        let first = self.steps * SHOTS % PROJECTILES;
        first..first + SHOTS
    }

    fn move_players(&mut self) {
        for player in 0..PLAYERS {
            let (position, yaw) = self.pose(player);
            let to_spot = libm::atan2f(SPOT[1] - position[1], SPOT[0] - position[0]);
            let yaw = (yaw + libm::sinf(to_spot - yaw) * 0.03 + (self.random.f32() - 0.5) * 0.2).rem_euclid(TAU);
            if let Some(vehicle) = vehicle_of(player) {
                *self.vehicles.edit(vehicle) = Vehicle { position: advance(position, yaw, DRIVE), yaw };
            } else {
                let pawn = self.pawns.edit(player);
                (pawn.position, pawn.yaw) = (advance(position, yaw, WALK), yaw);
            }
        }
    }

    fn move_projectiles(&mut self) {
        for index in 0..PROJECTILES {
            if self.fired().contains(&index) {
                let (projectile, flight) = self.fire();
                self.projectiles.replace(index, projectile);
                self.flights[index] = flight;
            } else {
                let projectile = self.projectiles.edit(index);
                projectile.position = advance(projectile.position, self.flights[index].yaw, FLY);
            }
        }
    }

    fn fire(&mut self) -> (Projectile, Flight) {
        let shooter = self.random.usize(..PLAYERS);
        let (position, yaw) = self.pose(shooter);
        self.weapons.edit(shooter).shots = self.weapons[shooter].shots.wrapping_add(1);
        self.pawns.edit(shooter).ammo = self.pawns[shooter].ammo.checked_sub(1).unwrap_or(500);
        (Projectile { position }, Flight { shooter, yaw })
    }

    fn damage_building(&mut self) {
        let (player, Some(index)) = self.pick_building() else { return };
        self.buildings.edit(index).health -= 25;
        if self.buildings[index].health == 0 {
            self.buildings.remove(index);
        }
        self.score(player);
    }

    fn open_door(&mut self) {
        if let (_, Some(index)) = self.pick_building() {
            self.buildings.edit(index).is_open ^= true;
        }
    }

    /// Any player, and the building that is nearest to them.
    fn pick_building(&mut self) -> (usize, Option<usize>) {
        let player = self.random.usize(..PLAYERS);
        (player, nearest(&self.buildings, self.pose(player).0, |building| building.position))
    }

    fn hit_pawn(&mut self) {
        let (attacker, victim) = (self.random.usize(..PLAYERS), self.random.usize(..PLAYERS));
        // Nobody dies, so that the load stays the same.
        self.pawns.edit(victim).health = self.pawns[victim].health.checked_sub(15).unwrap_or(100);
        self.score(attacker);
    }

    fn score(&mut self, player: usize) {
        self.scores.edit(player).hits = self.scores[player].hits.wrapping_add(1);
    }

    fn take_loot(&mut self) {
        let player = self.random.usize(..PLAYERS);
        if let Some(index) = nearest(&self.loot, self.pose(player).0, |loot| loot.position) {
            self.loot.remove(index);
            self.controllers.edit(player).items = self.controllers[player].items.wrapping_add(1);
        }
    }

    fn drop_loot(&mut self) {
        let player = self.random.usize(..PLAYERS);
        let loot = Loot { position: self.pose(player).0, kind: self.random.u8(..) };
        match (LOOT..self.loot.rows.len()).find(|&index| self.loot.rows[index].is_gone) {
            Some(free) => self.loot.replace(free, loot),
            None => self.loot.add(loot),
        }
    }
}

fn nearest<C>(table: &Table<C>, from: [f32; 3], position: impl Fn(&C) -> [f32; 3]) -> Option<usize> {
    let standing = table.rows.iter().enumerate().filter(|(_, row)| !row.is_gone);
    let distances = standing.map(|(index, row)| (distance_squared(from, position(&row.state)), index));
    distances.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, index)| index)
}

fn advance([x, y, z]: [f32; 3], yaw: f32, speed: f32) -> [f32; 3] {
    let step = speed / TICK_HZ as f32;
    let [cos, sin] = heading(yaw);
    [x + cos * step, y + sin * step, z]
}

fn anywhere(random: &mut Rng, height: f32) -> [f32; 3] {
    [random.f32() * SIDE, random.f32() * SIDE, height]
}

fn near_spot(random: &mut Rng) -> [f32; 3] {
    let (angle, distance) = (random.f32() * TAU, random.f32().sqrt() * START_RADIUS);
    let [cos, sin] = heading(angle);
    [SPOT[0] + cos * distance, SPOT[1] + sin * distance, 0.0]
}
