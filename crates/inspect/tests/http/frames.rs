//! What the map is sent.

use repgraph::{ActorId, Map, SpaceId, UpAxis, Vec3, Viewer};
use repgraph_sim::Rig;
use serde_json::{Value, json};

use crate::rig::{Door, Game, Rock, WIDE_VIEW, any_port, list, schema};

const SMALL_VIEW: &str = "/api/frame?left=-10&bottom=0&right=19&top=9&cell=10";

#[test]
fn a_frame_has_what_is_in_view_and_in_the_space() {
    let mut game = Game::new();
    game.rock(-5.0, 5.0);
    game.door(15.0, 2.0);
    game.rock(500.0, -7.0);
    let elsewhere = game.rock(1.0, 1.0);
    game.rig.server.set_space(elsewhere, SpaceId(7)).unwrap();
    let near = game.rig.join_as(Viewer::at([3.0, 4.0, 0.0]).facing(Vec3::Y));
    game.rig.join_as(Viewer::at([0.0, 300.0, 0.0]));

    let frame = game.json(SMALL_VIEW);
    assert_eq!(frame["dots"], json!([["1", 0, -5.0, 5.0], ["2", 1, 15.0, 2.0]]));
    assert_eq!(frame["cells"], json!({ "size": 10.0, "first": [-1.0, 0.0], "columns": 3, "counts": [1, 0, 1] }));
    assert_eq!(frame["viewers"], json!([[game.rig.connection(near).to_string(), 3.0, 4.0, [0.0, 1.0]]]));
    assert_eq!(frame["bounds"], json!({ "min": [-5.0, -7.0], "max": [500.0, 300.0] }));
    assert_eq!(frame["spaces"], json!([0, 7]));
    assert_eq!(game.json(&format!("{SMALL_VIEW}&space=7"))["dots"], json!([["4", 0, 1.0, 1.0]]));
}

#[test]
fn the_map_looks_down_the_axis_that_is_up() {
    let mut game = Game::of(Rig::with_config(schema(), |config| config.up_axis = UpAxis::Y), any_port());
    game.rig.server.spawn(Rock { position: Vec3::new(1.0, 900.0, 3.0), wear: 0 }).unwrap();
    assert_eq!(game.json(SMALL_VIEW)["dots"], json!([["1", 0, 1.0, 3.0]]));
    assert_eq!(game.json("/api/report")["axes"], json!(["x", "z"]));
}

#[test]
fn a_world_too_large_for_one_tick_is_counted_whole_and_thinned_evenly() {
    let mut game = Game::new();
    (0..400u16).for_each(|y| (0..400u16).for_each(|x| _ = game.rock(x.into(), y.into())));
    (0..20u8).for_each(|door| _ = game.door(door.into(), -1.0));

    let frame = game.json(WIDE_VIEW);
    let dots = list(&frame["dots"]);
    assert_eq!(frame["inView"], json!([160_000, 20]));
    assert_eq!(list(&frame["cells"]["counts"]).iter().filter_map(Value::as_u64).sum::<u64>(), 160_020);
    assert!((4_000..=6_000).contains(&dots.len()), "{} dots", dots.len());
    assert_eq!(dots.iter().filter(|dot| dot[1] == 1).count(), 20, "the rare class is whole");
    let in_last_quarter = dots.iter().filter(|dot| dot[3].as_f64() >= Some(300.0)).count();
    assert!((22..28).contains(&(100 * in_last_quarter / dots.len())), "{in_last_quarter} of {}", dots.len());
    assert_eq!(game.json(WIDE_VIEW)["dots"], frame["dots"], "the same actors are kept in the next frame");
    assert_eq!(list(&game.json(SMALL_VIEW)["dots"]).len(), 200, "zoomed in, nothing is left out");
}

#[test]
fn a_picked_connection_has_each_actor_in_its_state() {
    let mut map = Map::builder(&schema());
    map.add(ActorId(1), Door { position: Vec3::X, is_open: false }).unwrap();
    map.add(ActorId(2), Door { position: Vec3::X * 900.0, is_open: false }).unwrap();
    let mut game = Game::of(Rig::with_config(schema(), |config| config.map = map.build().ok()), any_port());
    let (awake, pending, dormant) = (game.rock(1.0, 1.0), game.door(2.0, 2.0), game.door(3.0, 3.0));
    let (far, busy) = (game.rock(900.0, 0.0), (0..500).map(|_| game.rock(4.0, 4.0)).collect::<Vec<_>>());
    let player = game.rig.join_as(Viewer::at(Vec3::ZERO));
    let connection = game.rig.connection(player);
    game.rig.settle();
    game.rig.server.set(pending, Door::IS_OPEN, true).unwrap();
    game.rig.run(3);
    game.rig.server.set_budget(connection, Some(2_000)).unwrap();
    game.rig.server.set_many(Rock::WEAR, busy.iter().map(|&rock| (rock, 0x9e37_79b9))).unwrap();
    game.rig.tick();

    let frame = game.json(&format!("{WIDE_VIEW}&connection={connection}"));
    let state_of = |id: ActorId| {
        let dot = list(&frame["focus"]["dots"]).iter().find(|dot| dot[0][0] == id.to_string())?;
        dot[1].as_u64()
    };
    let states = [awake, pending, dormant, far].map(|actor| state_of(game.rig.id(actor)));
    assert_eq!(states, [Some(0), Some(1), Some(2), None]);
    assert_eq!([ActorId(1), ActorId(2)].map(state_of), [Some(2), None], "a map actor sleeps if it is in range");
    let waiting = busy.iter().filter(|&&rock| state_of(game.rig.id(rock)) == Some(3)).count();
    assert!(waiting > 0);
    assert_eq!(frame["focus"]["counts"], json!([501 - waiting, 1, 2, waiting, 0]));
}

#[test]
fn a_picked_actor_is_explained_for_as_long_as_both_live() {
    let mut game = Game::new();
    let (rock, player) = (game.rock(900.0, 0.0), game.rig.join_as(Viewer::at(Vec3::ZERO)));
    let connection = game.rig.connection(player);
    let path = format!("{SMALL_VIEW}&connection={connection}&actor={}", game.rig.id(rock));
    assert_eq!(
        game.json(&path)["actor"]["explanation"],
        game.rig.server.explain(connection, rock).unwrap().to_string()
    );

    game.rig.server.abort(connection, "bye").unwrap();
    game.rig.run(30);
    let frame = game.json(&path);
    assert!(frame["focus"].is_null() && frame["actor"]["explanation"].is_null() && frame["actor"]["class"] == 0);

    game.rig.server.despawn(rock).unwrap();
    assert!(game.json(&path)["actor"].is_null());
}

#[test]
fn a_filter_is_explained_with_what_the_game_lends() {
    let mut game = Game::new();
    game.rig.server.set_filter::<Rock>(|view, _| view.context() != Some(&true)).unwrap();
    let (rock, player) = (game.rock(1.0, 0.0), game.rig.join_as(Viewer::at(Vec3::ZERO)));
    let connection = game.rig.connection(player);
    game.is_foggy = true;
    game.rig.server.tick_with(game.rig.time(), &game.is_foggy);

    let frame = game.json(&format!("{SMALL_VIEW}&connection={connection}&actor={}", game.rig.id(rock)));
    let explanation = frame["actor"]["explanation"].as_str().unwrap();
    assert!(explanation.starts_with("Not relevant") && explanation.contains("filter"), "{explanation}");
}

#[test]
fn a_bad_view_is_refused_with_the_reason_and_an_extreme_one_is_answered() {
    let mut game = Game::new();
    game.rock(0.0, 0.0);
    for (query, reason) in [
        ("left=0", "missing field"),
        ("left=x&bottom=0&right=1&top=1&cell=1", "invalid float"),
        ("left=NaN&bottom=0&right=1&top=1&cell=1", "finite"),
        ("left=0&bottom=0&right=1e99&top=1&cell=1", "finite"),
        ("left=2&bottom=0&right=1&top=1&cell=1", "size"),
        ("left=0&bottom=0&right=1&top=1&cell=0", "size"),
        ("left=0&bottom=0&right=1&top=1&cell=1&actor=-1", "invalid digit"),
    ] {
        let response = game.get(&format!("/api/frame?{query}"));
        assert!(response.status == 400 && response.body.contains(reason), "{query}: {}", response.body);
    }
    for query in [
        "left=-3e38&bottom=-3e38&right=3e38&top=3e38&cell=1e-44",
        "left=0&bottom=0&right=1e-44&top=1e-44&cell=3e38&connection=%ff.&actor=0",
    ] {
        let frame = game.json(&format!("/api/frame?{query}"));
        assert!(list(&frame["dots"]).len() == 1 && list(&frame["cells"]["counts"]).len() < 7_000, "{query}");
    }
}

#[test]
fn another_map_is_another_world_and_another_round_is_not() {
    let mut game = Game::new();
    let mut map = Map::builder(&schema());
    map.add(ActorId(1), Door { position: Vec3::ZERO, is_open: false }).unwrap();
    let worlds = [None, None, Some(map.build().unwrap())].map(|map| {
        game.rig.server.reset_world(map).unwrap();
        game.json(WIDE_VIEW)["world"].clone()
    });
    assert!(worlds[0] == worlds[1] && worlds[1] != worlds[2], "{worlds:?}");
}

#[test]
fn a_client_that_keeps_a_sleeper_out_of_range_is_listed_apart_from_those_that_have_it_asleep() {
    #[derive(repgraph::Replicate)]
    #[net(dormancy = all, keep)]
    struct Statue {
        #[net(position)]
        position: Vec3,
    }
    let mut game = Game::of(Rig::new(repgraph::Schema::builder().class::<Statue>().build().unwrap()), any_port());
    let statue = game.rig.server.spawn(Statue { position: Vec3::ZERO }).unwrap();
    let [near, far] = [(); 2].map(|()| game.rig.join_as(Viewer::at(Vec3::ZERO))).map(|it| game.rig.connection(it));
    game.rig.run(300);
    game.rig.server.set_viewers(far, &[Viewer::at(Vec3::X * 1000.0)]).unwrap();
    game.rig.run(300);
    let holders = game.json(&format!("/api/holders?actor={}", game.rig.id(statue)));
    let named: Vec<_> = list(&holders).iter().map(|group| group["first"].clone()).collect();
    assert_eq!(json!(named), json!([[near.to_string()], [], [], [], [far.to_string()], []]));
}
