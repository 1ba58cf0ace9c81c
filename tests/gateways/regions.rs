//! A gateway takes only what its players may need, and always has that in time.

use repgraph::gateway::GatewayConfig;
use repgraph::{ClientEvent, RemoveReason, Vec3, Viewer};

use crate::game::*;
use crate::rig::{Rig, SECOND};

/// By then nothing is left of a need that has ended.
const FORGETTING: usize = 13 * SECOND;

#[test]
fn a_gateway_holds_what_its_viewers_are_near_and_is_sent_nothing_of_the_rest() {
    let mut rig = Rig::new();
    let mut all = GatewayConfig::new("all");
    all.whole_world = Some(true);
    let all = rig.add_gateway(all);
    let line: Vec<_> = (0..400).map(|step| rig.authority.spawn(soldier(step as f32 * 50.0)).unwrap()).collect();
    rig.join(0, 0.0);
    let received = |rig: &Rig| [0, all].map(|gateway| rig.board.bytes_received(rig.gateways[gateway].end));
    let before = received(&rig);
    for health in 0..20 {
        rig.authority.set_many(Soldier::HEALTH, line.iter().map(|&actor| (actor, health))).unwrap();
        rig.tick();
    }
    let held: Vec<_> = rig.authority.gateways().map(|gateway| gateway.actors).collect();
    assert!(matches!(held[..], [3..=8, 0, 400]), "{held:?}");
    assert!((received(&rig)[0] - before[0]) * 10 < received(&rig)[1] - before[1]);
}

#[test]
fn a_teleport_shows_the_new_place_in_its_own_tick_and_the_old_one_is_let_go() {
    let mut rig = Rig::new();
    let (player, pawn) = rig.join_with_pawn(0, 0.0);
    let [left, met] = [10.0, 50_000.0].map(|x| rig.authority.spawn(soldier(x)).unwrap());
    rig.tick();
    rig.authority.teleport(pawn, Vec3::X * 50_010.0).unwrap();
    rig.authority.call(met, Shout(1)).unwrap();
    rig.tick();
    assert!(rig.holds(player, met) && rig.ran::<Shout>(player).len() == 1);
    rig.run(FORGETTING);
    assert!(!rig.mirrors(0, left) && rig.mirrors(0, met));
    rig.authority.set(left, Soldier::HEALTH, 1).unwrap();
    rig.authority.teleport(pawn, Vec3::ZERO).unwrap();
    rig.tick();
    assert_eq!(rig.client(player).get(rig.authority.id(left).unwrap(), Soldier::HEALTH), Some(1));
}

#[test]
fn the_edge_of_sight_is_where_the_exact_position_puts_it() {
    let mut rig = Rig::new();
    let (player, walker) = (rig.join(0, 0.0), rig.authority.spawn(soldier(100.1)).unwrap());
    rig.run(2);
    assert!(!rig.holds(player, walker));
    // Both round to 100.
    rig.authority.set_position(walker, Vec3::X * 99.9).unwrap();
    rig.tick();
    assert!(rig.holds(player, walker));
}

#[test]
fn a_family_that_is_let_go_is_shown_to_nobody_on_its_way_out() {
    let mut rig = Rig::new();
    let (player, owner) = (rig.join(0, 0.0), rig.authority.spawn(soldier(120.0)).unwrap());
    let purse = rig.authority.spawn(Purse).unwrap();
    rig.authority.set_owner(purse, owner).unwrap();
    rig.run(2);
    assert!(rig.mirrors(0, purse));
    rig.authority.set_position(owner, Vec3::X * 9_000.0).unwrap();
    rig.run(FORGETTING);
    assert!(!rig.mirrors(0, purse));
    assert!(!rig.players[player].events.iter().any(|event| matches!(event, ClientEvent::Spawned(_))));
}

#[test]
fn an_actor_that_is_let_go_and_taken_back_while_a_link_is_down_is_not_said_to_be_destroyed() {
    let mut rig = Rig::with_config(|config| config.timeout *= 6);
    let (player, walker) = (rig.join(0, 0.0), rig.authority.spawn(soldier(10.0)).unwrap());
    rig.run(2);
    rig.players[player].is_deaf = true;
    rig.authority.set_position(walker, Vec3::X * 9_000.0).unwrap();
    rig.tick_until(|rig| !rig.mirrors(0, walker));
    rig.authority.set_position(walker, Vec3::ZERO).unwrap();
    rig.players[player].is_deaf = false;
    rig.run(3 * SECOND);
    let reason = |event: &ClientEvent| match event {
        ClientEvent::Removed(_, reason, _) => Some(*reason),
        _ => None,
    };
    assert_eq!(rig.players[player].events.iter().filter_map(reason).collect::<Vec<_>>(), [RemoveReason::NotRelevant]);
    assert!(rig.holds(player, walker));
}

#[test]
fn a_spectator_stays_where_its_target_died() {
    let mut rig = Rig::new();
    let (player, runner) = (rig.join(0, 0.0), rig.authority.spawn(soldier(0.0)).unwrap());
    let witness = rig.authority.spawn(soldier(7_000.0)).unwrap();
    rig.authority.set_viewers(rig.connection(player), &[Viewer::following(runner)]).unwrap();
    rig.tick();
    rig.authority.set_position(runner, Vec3::X * 7_010.0).unwrap();
    rig.tick();
    rig.authority.despawn(runner).unwrap();
    rig.tick();
    rig.authority.turn_viewer(rig.connection(player), Vec3::Y).unwrap();
    rig.run(FORGETTING);
    assert!(rig.holds(player, witness));
    assert_eq!(rig.authority.viewers(rig.connection(player)).unwrap()[0].position(), Some(Vec3::X * 7_010.0));
}

#[test]
fn a_viewer_never_gets_to_a_pawn_that_dies_in_the_tick_that_it_is_possessed() {
    for is_spectator in [true, false] {
        let mut rig = Rig::new();
        let [player, watcher] = [(); 2].map(|()| rig.join(0, 0.0));
        let [runner, doomed, witness] = [0.0, 3_000.0, 7_000.0].map(|x| rig.authority.spawn(soldier(x)).unwrap());
        let connection = rig.connection(player);
        rig.authority.set_viewers(rig.connection(watcher), &[Viewer::following(doomed)]).unwrap();
        rig.authority.set_viewers(connection, &[Viewer::following(runner)]).unwrap();
        if !is_spectator {
            rig.authority.possess(connection, runner).unwrap();
        }
        rig.tick();
        rig.authority.set_position(runner, Vec3::X * 7_010.0).unwrap();
        rig.tick();

        rig.authority.set_position(runner, Vec3::X * 9_000.0).unwrap();
        rig.authority.possess(connection, doomed).unwrap();
        if !is_spectator {
            rig.authority.unpossess(runner).unwrap();
        }
        rig.authority.despawn(doomed).unwrap();
        for ticks in [1, FORGETTING] {
            rig.run(ticks);
            assert_eq!(rig.authority.viewers(connection).unwrap()[0].position(), Some(Vec3::X * 7_010.0));
            assert!(rig.holds(player, witness));
        }
    }
}

#[test]
fn a_viewer_whose_target_died_at_once_follows_the_next_pawn() {
    let mut rig = Rig::new();
    let player = rig.join(0, 0.0);
    let [first, doomed, pawn, witness] =
        [0.0, 3_000.0, 7_010.0, 7_000.0].map(|x| rig.authority.spawn(soldier(x)).unwrap());
    let connection = rig.connection(player);
    rig.authority.set_viewers(connection, &[Viewer::following(first)]).unwrap();
    rig.tick();
    let viewer = rig.authority.viewers(connection).unwrap()[0].with_target(doomed);
    rig.authority.set_viewers(connection, &[viewer]).unwrap();
    rig.authority.despawn(doomed).unwrap();
    rig.tick();
    rig.authority.possess(connection, pawn).unwrap();
    rig.run(2);
    assert!(rig.holds(player, witness));
}

#[test]
fn a_wider_cull_scale_brings_more_regions_at_once() {
    let mut rig = Rig::new();
    let player = rig.join(0, 0.0);
    for scale in [5.0, 50.0] {
        let target = rig.authority.spawn(soldier(99.0 * scale)).unwrap();
        rig.tick();
        assert!(!rig.mirrors(0, target));
        rig.authority.set_cull_scale(rig.connection(player), scale).unwrap();
        rig.tick();
        assert!(rig.holds(player, target));
    }
}
