use std::time::Duration;

use arena::protocol::{Grenade, Intent, Pawn, Player, Step, Weapon};
use arena::{Controls, Position, TICK};
use repgraph::{Actor, ClientState, DisconnectReason, Vec2};
use repgraph_sim::LinkConfig;

use crate::simulation::Simulation;
use crate::{ROUGH_LINK, outcome, play};

const MOMENT: Duration = Duration::from_secs(3);

fn with_players(names: &[&str]) -> Simulation {
    let mut simulation = Simulation::new(1, ROUGH_LINK).unwrap();
    for name in names {
        simulation.join(name).unwrap();
        simulation.seats.last_mut().unwrap().bot = None;
        simulation.run(MOMENT).unwrap();
    }
    simulation
}

#[test]
fn every_client_ends_the_match_in_agreement_with_the_server() {
    let awful = ROUGH_LINK.with_loss(0.3).with_reordering(0.1, Duration::from_millis(80));
    for seed in 1..=4 {
        for link in [LinkConfig::perfect(), ROUGH_LINK, awful] {
            let checked = play(Simulation::new(seed, link).unwrap()).and_then(|simulation| outcome::check(&simulation));
            checked.unwrap_or_else(|error| panic!("seed {seed} on {link:?}: {error:#}"));
        }
    }
}

#[test]
fn the_check_notices_a_client_that_is_wrong() {
    let mut simulation = play(Simulation::new(1, ROUGH_LINK).unwrap()).unwrap();
    simulation.seats[2].game.world.query_mut::<&mut Pawn>().into_iter().for_each(|pawn| pawn.health += 1);
    assert_eq!(outcome::check(&simulation).unwrap_err().to_string(), "blue's client is wrong");
}

/// Plays a frame in which the first player does this.
fn act(simulation: &mut Simulation, intent: Intent) {
    simulation.seats[0].controls = Controls { intent, ..Controls::default() };
    simulation.run(TICK).unwrap();
}

#[test]
fn a_pawn_moves_before_the_server_hears_of_it_and_needs_no_correction() {
    let mut simulation = with_players(&["red"]);
    let on_server = |it: &mut Simulation| it.game.world.query_mut::<&Pawn>().into_iter().next().unwrap().position;
    let start = simulation.seats[0].game.position().unwrap();
    (0..2).for_each(|_| act(&mut simulation, Intent { step: Step([-start.x.signum() as i8, 0]), ..Intent::default() }));
    let predicted = simulation.seats[0].game.position().unwrap();
    assert!(predicted.distance(start) > 0.1);
    assert_eq!(on_server(&mut simulation), start);

    simulation.run(MOMENT).unwrap();
    assert_eq!(on_server(&mut simulation), predicted);
    assert_eq!(simulation.seats[0].game.pawn.corrections(), 0);
}

#[test]
fn a_grenade_shows_at_once_and_goes_off_on_the_server() {
    let mut simulation = with_players(&["red"]);
    (0..2).for_each(|_| act(&mut simulation, Intent { trigger: Some(Weapon::Grenade), ..Intent::default() }));
    assert_eq!(simulation.seats[0].game.grenades.actors().count(), 1);
    assert_eq!(simulation.server.world().actors_of::<Grenade>().count(), 0);

    simulation.run(MOMENT).unwrap();
    let grenades = &simulation.seats[0].game.grenades;
    assert_eq!((simulation.game.tally.blasts, grenades.actors().count(), grenades.corrections()), (1, 0, 0));
}

#[test]
fn a_shot_at_where_a_runner_is_drawn_hits_though_the_runner_is_long_gone() {
    let mut simulation = with_players(&["red", "green"]);
    let red = Some(simulation.seats[0].connection);
    let mut runner_drawn = Vec2::ZERO;
    for tick in 0..90 {
        for (&actor, pawn) in simulation.game.world.query_mut::<(&Actor, &mut Pawn)>() {
            let is_red = simulation.server.world().owning_connection(actor) == red;
            pawn.position = if is_red { Vec2::ZERO } else { Vec2::new(5.0, (tick - 70) as f32 * 0.2) };
        }
        act(
            &mut simulation,
            Intent {
                aim: runner_drawn.to_angle(),
                trigger: (tick == 70).then_some(Weapon::Rifle),
                ..Intent::default()
            },
        );
        let pawns = simulation.seats[0].game.world.query_mut::<&Position>().with::<&Pawn>();
        runner_drawn = pawns.into_iter().map(|drawn| drawn.0).find(|drawn| drawn.x == 5.0).unwrap_or_default();
    }
    assert_eq!((simulation.game.tally.shots, simulation.game.tally.wounds), (1, 1));
}

#[test]
fn a_name_that_is_taken_or_empty_is_refused_with_the_reason() {
    let simulation = with_players(&["red", "red", ""]);
    let refused = |reason: &str| ClientState::Disconnected(DisconnectReason::Refused(reason.into()));
    assert_eq!(*simulation.seats[1].client.state(), refused("the name red is taken"));
    assert_eq!(*simulation.seats[2].client.state(), refused("a name is 1 to 16 bytes of UTF-8"));
}

#[test]
fn a_player_who_leaves_is_gone_with_their_pawn() {
    let mut simulation = with_players(&["red", "green"]);
    simulation.seats[1].client.disconnect("bye");
    simulation.run(MOMENT).unwrap();
    assert_eq!(simulation.server.world().actors_of::<Pawn>().count(), 1);
    let players = simulation.seats[0].game.world.query_mut::<&Player>();
    assert_eq!(players.into_iter().map(|player| &player.name).collect::<Vec<_>>(), ["red"]);
}
