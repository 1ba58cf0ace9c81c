use repgraph::glam::DVec3;
use repgraph::{Actor, Input, Server, Vec3};
use repgraph_predict::Rewind;

use crate::game::{Figures, Game, Pawn, REWIND_LIMIT, Stick, Target, link, quantile};

/// Ten metres a second, on a circle of five.
fn circle(server: &mut Server, target: Actor) -> repgraph::Result<()> {
    let angle = server.world().tick().0 as f32 / 30.0;
    server.write(target, Target { position: Vec3::new(angle.cos(), angle.sin(), 0.0) * 5.0 })
}

fn aim_at_a_circling_target(mut game: Game) -> Figures {
    let target = game.rig.server.spawn(Target { position: Vec3::ZERO }).unwrap();
    for ticks in [300, 1500] {
        game.figures = Figures::default();
        (0..ticks).for_each(|_| game.tick(|server| circle(server, target)));
    }
    game.figures
}

/// A game that has run for a while, and an input for its coming tick.
fn with_input(mut move_targets: impl FnMut(&mut Server) -> repgraph::Result<()>) -> (Game, Input<Stick>) {
    let mut game = Game::new(link(0), 1);
    (0..100).for_each(|_| game.tick(&mut move_targets));
    let (_, input) = game.rig.server.poll_input().unwrap().unwrap();
    (game, input)
}

fn claiming(mut input: Input<Stick>, view_tick: f64) -> Input<Stick> {
    input.view_tick = view_tick;
    input
}

#[test]
fn a_target_is_rewound_to_where_it_was_drawn() {
    for (seed, loss, limit) in [(0, 0.0, 0.004), (3, 0.0, 0.004), (1, 0.01, 0.02), (6, 0.01, 0.02)] {
        let mut figures = aim_at_a_circling_target(Game::new(link(100).with_loss(loss), seed));
        assert!(figures.misses.len() > 1490 && figures.held_back == 0);
        let p99 = quantile(&mut figures.misses, 0.99);
        assert!(p99 < limit, "{p99} m with seed {seed}");
    }
}

#[test]
fn where_a_tick_was_lost_a_target_is_rewound_to_the_clients_guess() {
    for seed in 0..8 {
        let (mut game, mut random) = (Game::new(link(100).with_loss(0.05), seed), fastrand::Rng::with_seed(seed));
        let target = game.rig.server.spawn(Target { position: Vec3::ZERO }).unwrap();
        for ticks in [300, 1000] {
            game.figures = Figures::default();
            for _ in 0..ticks {
                let step = Vec3::new(random.f32() - 0.5, random.f32() - 0.5, 0.1);
                game.tick(|server| server.update(target, Target::POSITION, |position| *position += step));
            }
        }
        assert!(game.figures.misses.len() > 990);
        let p99 = quantile(&mut game.figures.misses, 0.99);
        assert!(p99 < 0.02, "{p99} m with seed {seed}");
    }
}

#[test]
fn a_player_beyond_the_limit_must_lead_the_target() {
    let mut figures = aim_at_a_circling_target(Game::new(link(400), 1));
    assert_eq!(figures.held_back, figures.inputs);
    assert!(quantile(&mut figures.misses, 0.0) > 1.0);
}

#[test]
fn no_claim_reaches_past_the_limit_or_into_the_future() {
    let (game, input) = with_input(|_| Ok(()));
    let (now, oldest) = (input.tick.0 as f64, (input.tick.0 - u64::from(REWIND_LIMIT)) as f64);
    for (claim, tick) in [(0.0, oldest), (f64::NAN, oldest), (oldest + 0.5, oldest + 0.5), (now + 9.0, now - 1.0)] {
        assert_eq!(game.rewind.seen_by(&claiming(input, claim)).tick(), tick);
    }
}

#[test]
fn a_range_query_finds_what_a_search_of_all_finds() {
    let (mut random, mut targets) = (fastrand::Rng::with_seed(1), Vec::new());
    let mut anywhere = |side: f32| Vec3::new(random.f32() - 0.5, random.f32() - 0.5, random.f32() - 0.5) * side;
    let (game, input) = with_input(|server| {
        for _ in 0..5 {
            targets.push(server.spawn(Target { position: anywhere(300.0) })?);
        }
        server.despawn(targets[server.world().tick().0 as usize * 3 % targets.len()]).ok();
        for target in server.world().actors_of::<Target>().collect::<Vec<_>>() {
            server.update(target, Target::POSITION, |position| *position += anywhere(20.0))?;
        }
        Ok(())
    });
    let mut found = 0;
    for query in 0..400 {
        let moment = game.rewind.seen_by(&claiming(input, input.tick.0 as f64 - f64::from(query) / 23.0));
        let (center, radius) = (anywhere(500.0).as_dvec3(), [0.0, 20.0, 70.0, 1e3, f64::INFINITY][query as usize % 5]);
        let mut within: Vec<_> = moment.within(center, radius).map(|seen| seen.actor).collect();
        within.sort_by_key(|actor| targets.iter().position(|target| target == actor));
        let all = targets.iter().filter_map(|&target| moment.get(target));
        let expected: Vec<_> = all.filter(|it| it.position.distance(center) <= radius).map(|it| it.actor).collect();
        assert_eq!(within, expected);
        found += within.len();
    }
    assert!(found > 10_000);
    for (center, radius) in [(DVec3::NAN, 9.0), (DVec3::ZERO, f64::NAN), (DVec3::ZERO, -1.0), (DVec3::MAX, 9.0)] {
        assert_eq!(game.rewind.seen_by(&input).within(center, radius).count(), 0);
    }
}

#[test]
fn a_rider_is_where_its_carrier_took_it_and_a_teleport_has_no_path() {
    let (mut game, mut input) = with_input(|_| Ok(()));
    let carrier = game.rig.server.spawn(Pawn::default()).unwrap();
    let [rider, jumper] = [(); 2].map(|()| game.rig.server.spawn(Target { position: Vec3::Z }).unwrap());
    game.rig.server.attach(rider, carrier).unwrap();
    game.tick(|_| Ok(()));
    game.tick(|server| server.set(carrier, Pawn::POSITION, Vec3::X).and(server.teleport(jumper, Vec3::X * 40.0)));
    game.tick(|server| server.despawn(jumper));

    input.view_tick = input.tick.0 as f64 + 0.5;
    let moment = game.rewind.seen_by(&input);
    assert!(moment.get(rider).unwrap().position.distance(DVec3::new(0.5, 0.0, 1.0)) < 1e-6);
    assert!(moment.get(jumper).unwrap().position.distance(DVec3::Z) < 1e-6);
    assert!(moment.get(carrier).is_none(), "its class did not opt in");
}

#[test]
fn several_classes_share_a_rewind_and_each_keeps_its_pose() {
    let (mut game, mut input) = with_input(|_| Ok(()));
    let (mut rewind, pawn) = (Rewind::new(5), game.rig.server.spawn(Pawn::default()).unwrap());
    let target = game.rig.server.spawn(Target { position: Vec3::ZERO }).unwrap();
    assert!(rewind.seen_by(&input).get(pawn).is_none());
    for step in 0..4 {
        let position = Vec3::X * step as f32;
        game.tick(|server| server.set_positions([(pawn, position), (target, -position)]));
        rewind.record_with::<Pawn>(game.rig.server.world(), |_| ("pawn", step));
        rewind.record_with::<Target>(game.rig.server.world(), |_| ("target", step));
    }
    input.view_tick = input.tick.0 as f64 + 1.25;
    let seen = [pawn, target].map(|actor| rewind.seen_by(&input).get(actor).unwrap());
    assert_eq!(seen.map(|seen| (*seen.pose, seen.position.x as f32)), [(("pawn", 1), 1.25), (("target", 1), -1.25)]);
}
