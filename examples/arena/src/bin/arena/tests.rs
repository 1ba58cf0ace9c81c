use std::time::Duration;

use arena::Controls;
use arena::protocol::{Pawn, Player, Step};
use repgraph::{ClientState, DisconnectReason};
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
            let checked = play(seed, link).and_then(|simulation| outcome::check(&simulation));
            checked.unwrap_or_else(|error| panic!("seed {seed} on {link:?}: {error:#}"));
        }
    }
}

#[test]
fn the_check_notices_a_client_that_is_wrong() {
    let mut simulation = play(1, ROUGH_LINK).unwrap();
    simulation.seats[2].game.world.query_mut::<&mut Pawn>().into_iter().for_each(|pawn| pawn.health += 1);
    assert_eq!(outcome::check(&simulation).unwrap_err().to_string(), "blue's client is wrong");
}

#[test]
fn a_pawn_moves_before_the_server_hears_of_it_and_needs_no_correction() {
    let mut simulation = with_players(&["red"]);
    let seat = &mut simulation.seats[0];
    let start = seat.game.position().unwrap();
    let controls = Controls { step: Step([-start.x.signum() as i8, 0]), ..Controls::default() };
    seat.game.step(&mut seat.client, controls, simulation.now.into()).unwrap();
    let predicted = seat.game.position().unwrap();
    assert!(predicted.distance(start) > 0.1);

    simulation.run(MOMENT).unwrap();
    assert_eq!(simulation.game.world.query_mut::<&Pawn>().into_iter().next().unwrap().position, predicted);
    assert_eq!(simulation.seats[0].game.tally.corrections, 0);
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
