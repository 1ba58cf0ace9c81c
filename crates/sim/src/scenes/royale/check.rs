//! What each player of a battle royale should see, spelled out class by class.

use std::fmt::Debug;

use repgraph::{Client, Replicate};

use super::classes::{
    BUILDING_RANGE, Building, LOOT_RANGE, Loot, PAWN_RANGE, PROJECTILE_RANGE, Pawn, SUPPLY_DROP_RANGE, VEHICLE_RANGE,
};
use super::table::Row;
use super::world::{World, driver_of, vehicle_of};
use super::{LOOT, PLAYERS, TEAM_SIZE, is_on_map};
use crate::scenes::Mismatch;
use crate::scenes::check::{Audit, is_same_place, is_same_yaw, is_within};

pub(super) fn check(world: &World, player: usize, client: &Client) -> Result<(), Mismatch> {
    let mut audit = Audit::new(client);
    check_players(world, player, &mut audit)?;
    check_spawned(world, player, &mut audit)?;
    audit.expect_no_other(client.actors().map(|actor| actor.id()).filter(|&id| !is_on_map(id)))?;

    let (eye, mut audit) = (world.pose(player).0, Audit::new(client));
    let is_near = |it: &Building| is_within(BUILDING_RANGE, eye, it.position);
    check_map(&world.buildings.rows, &mut audit, is_near, |a, b| {
        is_same_place(a.position, b.position) && (a.health, a.is_open) == (b.health, b.is_open)
    })?;
    check_map(&world.loot.rows[..LOOT], &mut audit, |it| is_within(LOOT_RANGE, eye, it.position), is_same_loot)
}

/// A team-mate is seen anywhere, and a driver wherever the vehicle is.
fn sees_player(world: &World, player: usize, other: usize) -> bool {
    let range = if vehicle_of(other).is_some() { VEHICLE_RANGE } else { PAWN_RANGE };
    player / TEAM_SIZE == other / TEAM_SIZE || is_within(range, world.pose(player).0, world.pose(other).0)
}

fn check_players(world: &World, player: usize, audit: &mut Audit) -> Result<(), Mismatch> {
    expect_equal(audit, &world.controllers.rows[player])?;
    world.scores.rows.iter().try_for_each(|score| expect_equal(audit, score))?;
    for other in (0..PLAYERS).filter(|&other| sees_player(world, player, other)) {
        let Row { id, state, .. } = world.pawns.rows[other];
        let seen = Pawn { ammo: if other == player { state.ammo } else { 0 }, ..state };
        audit.expect(id, &seen, |a, b| {
            let counts = |pawn: &Pawn| (pawn.team, pawn.health, pawn.ammo);
            is_same_place(a.position, b.position) && is_same_yaw(a.yaw, b.yaw) && counts(a) == counts(b)
        })?;
        expect_equal(audit, &world.weapons.rows[other])?;
    }
    Ok(())
}

fn check_spawned(world: &World, player: usize, audit: &mut Audit) -> Result<(), Mismatch> {
    let is_near = |range, position| is_within(range, world.pose(player).0, position);
    for (index, Row { id, state, .. }) in world.vehicles.rows.iter().enumerate() {
        let sees_driver = driver_of(index).is_some_and(|driver| sees_player(world, player, driver));
        if sees_driver || is_near(VEHICLE_RANGE, state.position) {
            audit.expect(*id, state, |a, b| is_same_place(a.position, b.position) && is_same_yaw(a.yaw, b.yaw))?;
        }
    }
    for (Row { id, state, .. }, flight) in world.projectiles.rows.iter().zip(&world.flights) {
        if flight.shooter == player || is_near(PROJECTILE_RANGE, state.position) {
            audit.expect(*id, state, |a, b| is_same_place(a.position, b.position))?;
        }
    }
    for row in world.supply_drops.rows.iter().filter(|row| is_near(SUPPLY_DROP_RANGE, row.state.position)) {
        audit.expect(row.id, &row.state, |a, b| is_same_place(a.position, b.position))?;
    }
    for row in world.loot.rows[LOOT..].iter().filter(|row| !row.is_gone && is_near(LOOT_RANGE, row.state.position)) {
        audit.expect(row.id, &row.state, is_same_loot)?;
    }
    expect_equal(audit, &world.storm.rows[0])
}

/// Only a map actor that has changed and is out of range may be out of date.
fn check_map<C: Replicate + Debug>(
    rows: &[Row<C>],
    audit: &mut Audit,
    is_near: impl Fn(&C) -> bool,
    is_same: impl Fn(&C, &C) -> bool,
) -> Result<(), Mismatch> {
    rows.iter().try_for_each(|row| match (is_near(&row.state), row.is_gone) {
        (true, true) => audit.expect_gone(row.id),
        (true, false) => audit.expect(row.id, &row.state, &is_same),
        (false, _) if row.has_changed => Ok(()),
        (false, _) => audit.expect_held(row.id),
    })
}

fn expect_equal<C: Replicate + Debug + PartialEq>(audit: &mut Audit, row: &Row<C>) -> Result<(), Mismatch> {
    audit.expect(row.id, &row.state, C::eq)
}

fn is_same_loot(a: &Loot, b: &Loot) -> bool {
    is_same_place(a.position, b.position) && a.kind == b.kind
}
