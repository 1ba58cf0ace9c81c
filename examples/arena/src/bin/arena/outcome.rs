//! What must be true once a match has come to rest.

use std::collections::BTreeMap;
use std::fmt::Debug;

use anyhow::{Context, Result, ensure};
use arena::protocol::{Pawn, Pickup, Player};
use arena::{Position, Surprises};
use hecs::Component;
use repgraph::{Actor, ActorId, Replicate};

use crate::simulation::{Seat, Simulation};

pub(crate) fn check(simulation: &Simulation) -> Result<()> {
    let (tally, seats) = (simulation.game.tally, &simulation.seats);
    ensure!(![tally.kills, tally.blasts, tally.pickups, tally.lines].contains(&0), "too little happened: {tally:?}");

    let mut players = simulation.game.world.query::<&Player>();
    let score = players.iter().fold((0, 0), |(kills, deaths), player| (kills + player.kills, deaths + player.deaths));
    ensure!(score == (tally.kills, tally.kills), "{} died, and the scores add up to {score:?}", tally.kills);

    let hurts: u32 = seats.iter().map(|seat| seat.game.tally.hurts).sum();
    ensure!(hurts == tally.wounds, "{} were wounded, and {hurts} were told", tally.wounds);
    ensure!(seats.iter().any(|seat| seat.game.pawn.corrections() > 0), "no prediction was ever corrected");

    let chat = seats.iter().map(|seat| &seat.game.chat).max_by_key(|chat| chat.len()).context("nobody played")?;
    ensure!(chat.len() == tally.lines as usize, "{} lines were said, and {} heard", tally.lines, chat.len());
    for seat in seats {
        ensure!(chat.ends_with(&seat.game.chat), "{} heard another chat", seat.name);
        check_seat(simulation, seat).with_context(|| format!("{}'s client is wrong", seat.name))?;
    }
    Ok(())
}

fn check_seat(simulation: &Simulation, seat: &Seat) -> Result<()> {
    ensure!(seat.client.is_connected(), "it is {:?}", seat.client.state());
    let (world, tally) = (simulation.server.world(), seat.game.tally);
    let is_own = |actor: &Actor| world.owning_connection(*actor) == Some(seat.connection);
    let player: Player = world.read(world.actors_of::<Player>().find(is_own).context("it has no player")?)?;
    let pawn: Pawn = world.read(world.actors_of::<Pawn>().find(is_own).context("it has no pawn")?)?;

    ensure!(tally.lives == player.deaths + 1, "it had {} lives and {} deaths", tally.lives, player.deaths);
    ensure!(tally.shots_seen > 0, "it saw no shot");
    // An input that comes in time must never cause a correction, whatever the loss and delay.
    let mut surprises = simulation.game.world.query::<(&Actor, &Surprises)>();
    let (_, surprises) = surprises.iter().find(|(actor, _)| is_own(actor)).context("it has no player")?;
    let (corrections, causes) = (seat.game.pawn.corrections(), tally.hurts + surprises.0);
    ensure!(corrections <= causes.into(), "it was corrected {corrections} times, with {causes} causes");
    ensure!(seat.game.grenades.actors().count() == 0, "it still shows a grenade");
    let predicted = seat.game.position().context("it predicts no pawn")?;
    ensure!(predicted.distance(pawn.position) < 0.001, "it is at {}, and predicts {predicted}", pawn.position);
    for (pawn, drawn) in &mut seat.game.world.query::<(&Pawn, &Position)>() {
        ensure!(drawn.0.distance(pawn.position) < 0.001, "it draws {pawn:?} at {}", drawn.0);
    }

    let in_range = |actor| {
        let distance = world.position(actor).map(|position| position.truncate().distance(pawn.position));
        distance <= world.cull_distance(actor)
    };
    check_class(simulation, seat, |_, player: Player| Some(player))?;
    check_class(simulation, seat, |actor, pickup: Pickup| in_range(actor).then_some(pickup))?;
    check_class(simulation, seat, |actor, pawn: Pawn| match is_own(&actor) {
        true => Some(pawn),
        false => in_range(actor).then_some(Pawn { inventory: Vec::new(), reload: 0, ..pawn }),
    })
}

/// The client's entities of one class must be exactly what `as_seen` makes of the server's.
fn check_class<C: Replicate + Component + Clone + Debug + PartialEq>(
    simulation: &Simulation,
    seat: &Seat,
    as_seen: impl Fn(Actor, C) -> Option<C>,
) -> Result<()> {
    let (world, mut expected) = (simulation.server.world(), BTreeMap::new());
    for &actor in &mut simulation.game.world.query::<&Actor>().with::<&C>() {
        if let Some(state) = as_seen(actor, world.read(actor)?) {
            expected.insert(world.id(actor)?, state);
        }
    }
    let mut entities = seat.game.world.query::<(&ActorId, &C)>();
    let held: BTreeMap<_, _> = entities.iter().map(|(&id, state)| (id, state.clone())).collect();
    ensure!(held == expected, "it has {held:?}, and should have {expected:?}");
    Ok(())
}
