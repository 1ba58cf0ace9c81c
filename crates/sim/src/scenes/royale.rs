//! The "royale" world: a battle royale on a 4 km map, whose players start within 400 m of one spot and close in on it.
//!
//! It has teams, owners, attachments, short-lived actors, cull distances from 30 m to 2 km, and dormant map actors that
//! players open, loot and destroy.

mod check;
mod classes;
mod table;
mod world;

use std::fmt;

use repgraph::{ActorId, Client, ConnectionId, Dormancy, GroupId, Map, Result, Schema, Server};

#[doc(hidden)]
pub use self::classes::{Building, Controller, Loot, Pawn, Projectile, Score, Storm, SupplyDrop, Vehicle, Weapon};
use self::world::{World, vehicle_of};
use super::{Game, Mismatch, Viewpoint};

/// How many pawns there are.
pub const PLAYERS: usize = 100;
/// How many actors there are at the start, those of the map included.
pub const ACTORS: usize = 4 * PLAYERS + BUILDINGS + LOOT + VEHICLES + PROJECTILES + SUPPLY_DROPS + 1;
const TEAM_SIZE: usize = 4;
const BUILDINGS: usize = 35_000;
const LOOT: usize = 14_000;
const VEHICLES: usize = 300;
const PROJECTILES: usize = 300;
const SUPPLY_DROPS: usize = 10;

/// A battle royale as a [`Game`].
pub struct Royale {
    world: World,
    schema: Schema,
    map: Map,
    seats: usize,
}

impl fmt::Debug for Royale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Royale({} seats)", self.seats)
    }
}

impl Royale {
    /// Lays out a match. Clients can be seated as its first `seats` players, who are at most [`PLAYERS`].
    pub fn new(seats: usize, seed: u64) -> Result<Self> {
        let (schema, mut world) = (classes::schema()?, World::new(seed));
        let mut map = Map::builder(&schema);
        world.buildings.put_on_map(&mut map, 1)?;
        world.loot.put_on_map(&mut map, 1 + BUILDINGS)?;
        Ok(Self { world, map: map.build()?, schema, seats: seats.min(PLAYERS) })
    }

    fn write_tables(&mut self, server: &mut Server) -> Result<()> {
        let world = &mut self.world;
        world.pawns.write(server)?;
        world.controllers.write(server)?;
        world.weapons.write(server)?;
        world.scores.write(server)?;
        world.buildings.write(server)?;
        world.loot.write(server)?;
        world.vehicles.write(server)?;
        world.projectiles.write(server)?;
        world.supply_drops.write(server)?;
        world.storm.write(server)
    }

    fn name_shooter(&self, server: &mut Server, projectile: usize) -> Result<()> {
        let shooter = self.world.pawns.handle(self.world.flights[projectile].shooter);
        server.set_instigator(self.world.projectiles.handle(projectile), Some(shooter))
    }
}

impl Game for Royale {
    fn schema(&self) -> Schema {
        self.schema.clone()
    }

    fn map(&self) -> Option<Map> {
        Some(self.map.clone())
    }

    fn is_on_map(&self, id: ActorId) -> bool {
        is_on_map(id)
    }

    fn players(&self) -> usize {
        self.seats
    }

    fn populate(&mut self, server: &mut Server) -> Result<()> {
        self.write_tables(server)?;
        let world = &self.world;
        for player in 0..PLAYERS {
            let (pawn, weapon) = (world.pawns.handle(player), world.weapons.handle(player));
            server.set_owner(pawn, world.controllers.handle(player))?;
            server.add_to_group(pawn, team_of(player))?;
            server.set_owner(weapon, pawn)?;
            server.attach(weapon, pawn)?;
            if let Some(vehicle) = vehicle_of(player).map(|vehicle| world.vehicles.handle(vehicle)) {
                server.set_dormancy(vehicle, Dormancy::Awake)?;
                server.attach(pawn, vehicle)?;
            }
        }
        (0..PROJECTILES).try_for_each(|projectile| self.name_shooter(server, projectile))
    }

    fn seat(&mut self, server: &mut Server, player: usize, connection: ConnectionId) -> Result<()> {
        let controller = self.world.controllers.handle(player);
        server.set_viewers(connection, &[self.viewpoint(player).viewer().with_controller(controller)])?;
        server.set_owner(controller, connection)?;
        server.possess(connection, self.world.pawns.handle(player))?;
        server.subscribe(connection, team_of(player))
    }

    fn step(&mut self) {
        self.world.step();
    }

    fn write(&mut self, server: &mut Server) -> Result<()> {
        self.write_tables(server)?;
        self.world.fired().try_for_each(|projectile| self.name_shooter(server, projectile))
    }

    fn viewpoint(&self, player: usize) -> Viewpoint {
        let (eye, yaw) = self.world.pose(player);
        Viewpoint::level(eye, yaw)
    }

    fn mover_position(&self, id: ActorId) -> Option<[f32; 3]> {
        let World { pawns, vehicles, .. } = &self.world;
        let mover = |player| vehicle_of(player).map_or(pawns.rows[player].id, |vehicle| vehicles.rows[vehicle].id);
        (0..PLAYERS).find(|&player| mover(player) == id).map(|player| self.world.pose(player).0)
    }

    fn check(&self, player: usize, client: &Client) -> std::result::Result<(), Mismatch> {
        check::check(&self.world, player, client)
    }
}

fn is_on_map(id: ActorId) -> bool {
    (1..=(BUILDINGS + LOOT) as u64).contains(&id.0)
}

fn team_of(player: usize) -> GroupId {
    GroupId((player / TEAM_SIZE) as u64)
}
