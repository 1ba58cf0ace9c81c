//! Players' inputs: one for each tick, in time, and at little cost.

mod game;
mod send_rate;

use std::time::Duration;

use repgraph::{Call, Schema, ServerEvent, Vec2};

use self::game::{Game, Stick, TICK, link};

#[test]
fn on_a_clean_link_every_input_comes_in_time_from_the_first() {
    for (round_trip, frame_length) in [0, 30, 100, 400].into_iter().flat_map(|ms| [(ms, TICK), (ms, TICK * 5 / 12)]) {
        let mut game = Game::new(link(round_trip));
        game.frame_length = frame_length;
        game.run(1500);
        game.assert_in_order();
        assert!(game.taken.len() > 1300);
        assert_eq!(game.stand_ins(), 0, "{round_trip} ms, frames of {frame_length:?}");
    }
}

#[test]
fn on_a_poor_link_few_inputs_are_late_and_the_lead_is_short() {
    for seed in 0..8 {
        let poor = link(100).with_loss(0.05).with_jitter(Duration::from_millis(20));
        let mut game = Game::on(game::schema(), poor, seed).warmed_up();
        game.run(6000);
        game.assert_in_order();
        let beyond_the_trip = game.mean_lead() - 3.0;
        assert!(game.stand_ins() < 30 && beyond_the_trip <= 4.0, "{} late, {beyond_the_trip}", game.stand_ins());
    }
}

#[test]
fn the_statistics_count_inputs_and_stand_ins_and_give_the_lead() {
    let mut game = Game::new(link(60));
    let stats = |game: &Game| game.rig.server.connection_stats(game.rig.connection(0)).unwrap();
    game.run(600);
    assert!((0..=3).contains(&stats(&game).input_lead), "{:?}", stats(&game));
    game.rig.set_links(link(600));
    game.run(25);
    let late = stats(&game);
    assert_eq!([late.inputs, late.stand_ins], [game.taken.len(), game.stand_ins()].map(|count| count as u64));
    assert!(late.stand_ins > 10 && late.input_lead < -10, "{late:?}");
}

#[test]
fn slow_frames_send_several_inputs_each() {
    for (eighths, polls_early) in (9..=48).flat_map(|eighths| [(eighths, true), (eighths, false)]) {
        let mut game = Game::new(link(60));
        (game.frame_length, game.polls_early, game.is_busy) = (TICK * eighths / 8, polls_early, true);
        game = game.warmed_up();
        game.run(600);
        game.assert_in_order();
        assert_eq!(game.stand_ins(), 0, "frames of {eighths} eighths of a tick");
        let now = game.rig.time();
        let estimate = game.client().advance_clock(now).unwrap().tick_length.div_duration_f64(TICK);
        assert!((estimate - 1.0).abs() < 0.02, "{estimate}, with frames of {eighths} eighths of a tick");
    }
}

#[test]
fn the_view_is_soon_up_to_date_after_a_server_makes_up_a_long_stall() {
    let mut game = Game::new(link(60));
    game.is_busy = true;
    game = game.warmed_up();
    game.run_client(500);
    for _ in 0..500 {
        game.rig.now -= TICK;
        game.tick_server();
    }
    game.run(90);
    let behind = game.rig.server.world().tick().0 as f64 - game.client().view_tick();
    assert!(behind < 10.0, "{behind} ticks");
}

#[test]
fn the_lead_follows_the_link_without_a_jump() {
    let mut game = Game::new(link(40)).warmed_up();
    for (round_trip, trip_in_ticks) in [(340, 10.2), (40, 1.2)] {
        game.rig.set_links(link(round_trip));
        game.run(900);
        assert!(game.leads.windows(2).all(|pair| (pair[1] - pair[0]).abs() <= 1.001));
        assert!(game.sent.windows(2).all(|pair| pair[1].tick.0 == pair[0].tick.0 + 1));
        assert!((0.0..3.0).contains(&(game.leads.last().unwrap() - trip_in_ticks)), "{:?}", game.leads.last());
        assert!(game.taken.iter().rev().take(700).all(|input| !input.is_stand_in()));
    }
    game.assert_in_order();
}

#[test]
fn in_an_outage_the_last_input_stands_in_and_ages() {
    let mut game = Game::new(link(60)).warmed_up();
    game.rig.peers[0].up.set_partitioned(true);
    game.run(40);
    assert!((30..=40).contains(&game.taken.last().unwrap().age));
    game.rig.peers[0].up.set_partitioned(false);
    game.run(10);
    assert!(!game.taken.last().unwrap().is_stand_in());
    game.assert_in_order();
}

#[test]
fn after_a_long_frame_the_ticks_that_are_past_are_skipped() {
    let mut game = Game::new(link(60)).warmed_up();
    let (before, lead) = (game.sent.len(), game.client().input_tick().unwrap());
    game.next_frame += TICK * 60;
    game.run(120);
    assert!((70..=80).contains(&(game.sent.len() - before)), "{}", game.sent.len() - before);
    assert!((game.client().input_tick().unwrap() - lead - 120.0).abs() < 1.0);
    assert!(game.taken.iter().rev().take(50).all(|input| !input.is_stand_in()));
    game.assert_in_order();
}

#[test]
fn the_client_waits_for_a_server_that_stood_still() {
    let mut game = Game::new(link(60)).warmed_up();
    game.run_client(180);
    game.run(600);
    game.assert_in_order();
    assert!(game.sent.windows(2).all(|pair| pair[1].tick.0 > pair[0].tick.0));
    assert!((1.8..5.0).contains(game.leads.last().unwrap()), "{:?}", game.leads.last());
    assert!(game.taken.iter().rev().take(300).all(|input| !input.is_stand_in()));
}

#[test]
fn a_client_whose_clock_runs_fast_gains_nothing() {
    let mut game = Game::new(link(60)).warmed_up();
    for tick in 1..=200 {
        let later = (game.rig.now + TICK * tick).into();
        game.client().advance_clock(later);
        while let Some(tick) = game.client().next_input_tick() {
            let sent = game.client().send_input(Stick { walk: Vec2::X, buttons: tick.0 as u8 }).unwrap();
            game.sent.push(sent);
        }
        game.run(1);
    }
    assert_eq!(game.taken.len(), 200);
    game.assert_in_order();
}

#[test]
fn a_held_stick_costs_little_at_any_frame_rate() {
    for frame_length in [TICK, TICK * 5 / 12] {
        let mut game = Game::new(link(100).with_loss(0.05).with_jitter(Duration::from_millis(20)));
        (game.frame_length, game.stick) = (frame_length, |_| Stick { walk: Vec2::new(0.6, 0.8), buttons: 5 });
        game = game.warmed_up();
        let before = game.rig.peers[0].up.counters();
        game.run(600);
        let after = game.rig.peers[0].up.counters();
        assert!(after.sent - before.sent <= 610, "acks ride with the inputs");
        assert!(after.sent_bytes - before.sent_bytes < 12_000, "{}", after.sent_bytes - before.sent_bytes);
    }
}

#[test]
fn each_input_is_given_once_and_none_after_the_player_has_gone() {
    let mut game = Game::new(link(60)).warmed_up();
    let connection = game.rig.connection(0);
    assert_eq!(game.rig.server.poll_input::<Stick>().unwrap().unwrap().0, connection);
    assert!(game.rig.server.poll_input::<Stick>().unwrap().is_none());
    game.rig.server.disconnect(connection, "out").unwrap();
    game.run(30);
    assert!(game.taken.is_empty());
    assert_eq!((game.client().input_tick(), game.client().next_input_tick()), (None, None));
}

#[test]
fn a_server_that_takes_no_inputs_gets_them_as_messages() {
    let mut game = Game::on(Schema::builder().call::<Stick>().build().unwrap(), link(0), 1);
    game.run(300);
    let messages = game.rig.events.iter().filter_map(|event| match event {
        ServerEvent::Message { payload, .. } => payload.get::<Stick>(),
        _ => None,
    });
    assert!(game.sent.len() > 100);
    assert!(messages.eq(game.sent.iter().map(|input| input.value)));
}

#[test]
fn mistakes_name_their_cause() {
    #[derive(Call, Debug)]
    #[net(message)]
    struct Chat(u8);

    let refusal = |builder: repgraph::SchemaBuilder| builder.build().unwrap_err().to_string();
    assert!(refusal(Schema::builder().input::<Chat>()).contains("#[net(message, unreliable)]"));
    assert!(refusal(Schema::builder().input::<Stick>().input::<Chat>()).contains("second input"));
    let mut game = Game::new(link(60)).warmed_up();
    assert!(game.client().send_input(Stick::default()).unwrap_err().to_string().contains("no input is due"));
    assert!(game.client().send_input(Chat(1)).unwrap_err().to_string().contains("not the schema's input"));
    assert!(game.rig.server.poll_input::<Chat>().unwrap_err().to_string().contains("not the schema's input"));
}
