//! Who sees an actor, and who sees its owner-only values.

use repgraph::RemoveReason::NotRelevant;
use repgraph::{Dormancy, GroupId, LevelId, Routing, SpaceId, Vec3};
use repgraph_sim::Rig;

use crate::fixture::{FAR, Ping, Puff, Scenario, Seen, Unit, with_unit};

#[test]
fn crossing_cell_borders_in_view_never_respawns_an_actor() {
    let routings = [Routing::Static, Routing::Moving, Routing::DormancyDriven];
    for (routing, dormancy) in routings.into_iter().flat_map(|it| [(it, Dormancy::Awake), (it, Dormancy::All)]) {
        let (mut rig, player, unit) = with_unit(|class| (class.routing, class.dormancy) = (routing, dormancy));
        let diagonal = |step: i32| Vec3::new(1.0, 1.0, 0.0) * step as f32;
        // The actor alone; then both across each border in the same tick; then both in leaps of several cells.
        let alone = (-100..100).map(|step| (0, step));
        let together = (-600..600).step_by(3).map(|step| (step, step));
        for (eye, place) in alone.chain(together).chain((-5..5).map(|leap| (leap * 700, leap * 700 + 100))) {
            rig.look_from(player, diagonal(eye));
            rig.server.set_position(unit, diagonal(place)).unwrap();
            rig.tick();
        }
        rig.assert_converges(player, &[unit]);
        assert_eq!(rig.seen(player), [], "{routing:?}, {dormancy:?}");
    }
}

#[test]
fn an_actor_that_is_relevant_twice_leaves_once_after_both_reasons_are_gone() {
    const TEAM: GroupId = GroupId(1);
    for dormancy in [Dormancy::Awake, Dormancy::All] {
        // Out of range by either one's move, and out of the team by either one's leaving.
        for order in [[0, 2], [0, 3], [1, 2], [1, 3], [2, 0], [2, 1], [3, 0], [3, 1]] {
            let (mut rig, player, unit) = with_unit(|class| class.dormancy = dormancy);
            rig.server.add_to_group(unit, TEAM).unwrap();
            rig.server.subscribe(rig.connection(player), TEAM).unwrap();
            rig.settle();
            let seen = order.map(|reason| {
                match reason {
                    0 => rig.server.set_position(unit, FAR).unwrap(),
                    1 => rig.look_from(player, FAR),
                    2 => rig.server.remove_from_group(unit, TEAM).unwrap(),
                    _ => rig.server.unsubscribe(rig.connection(player), TEAM).unwrap(),
                }
                rig.settle();
                rig.seen(player)
            });
            assert_eq!(seen, [vec![], vec![Seen::Removed(NotRelevant)]], "{dormancy:?}, {order:?}");
        }
    }
}

#[test]
fn hiding_writing_and_showing_leaves_one_live_actor_with_the_new_value() {
    for dormancy in [Dormancy::Awake, Dormancy::All] {
        for (hidden_ticks, is_despawn_late) in (0..4).flat_map(|ticks| [(ticks, false), (ticks, true)]) {
            let (mut rig, player, unit) = with_unit(|class| class.dormancy = dormancy);
            rig.server.set_hidden(unit, true).unwrap();
            rig.server.set(unit, Unit::X, 7).unwrap();
            let mut late = Vec::new();
            for _ in 0..hidden_ticks {
                if is_despawn_late {
                    late.extend(rig.tick_and_hold(player))
                } else {
                    rig.tick()
                }
                assert!(rig.shown(player, unit).is_none_or(|unit| unit.x == 0));
            }
            rig.server.set_hidden(unit, false).unwrap();
            rig.tick();
            rig.release(player, &late);
            rig.assert_converges(player, &[unit]);
            let left = hidden_ticks > 0 && !is_despawn_late;
            assert_eq!(rig.seen(player), if left { vec![Seen::Removed(NotRelevant), Seen::Spawned] } else { vec![] });
        }
    }
}

#[test]
fn an_actor_that_a_client_cannot_see_changes_no_byte_that_it_is_sent() {
    let bytes_with = |way_to_hide: Option<usize>, dormancy: Dormancy| {
        let (mut rig, player, visible) = with_unit(|_| ());
        let (mut unseen, mut sent) = (None, Vec::new());
        for tick in 0..40 {
            rig.server.set(visible, Unit::X, tick / 2).unwrap();
            match (way_to_hide, unseen) {
                (Some(way), None) if tick % 10 == 1 => {
                    let unit = *unseen.insert(rig.spawn_unit());
                    rig.server.call(unit, Ping(0)).unwrap();
                    rig.server.set_dormancy(unit, dormancy).unwrap();
                    match way {
                        0 => rig.server.set_position(unit, FAR),
                        1 => rig.server.set_hidden(unit, true),
                        2 => rig.server.set_space(unit, SpaceId(1)),
                        _ => rig.server.set_level(unit, Some(LevelId(1))),
                    }
                    .unwrap();
                }
                (_, Some(unit)) => {
                    rig.server.set(unit, Unit::X, tick).unwrap();
                    rig.server.call(unit, Ping(tick)).unwrap();
                    rig.server.call(unit, Puff(tick)).unwrap();
                    unseen.take_if(|_| tick % 10 == 8).inspect(|&unit| rig.server.despawn(unit).unwrap());
                }
                _ => {}
            }
            rig.tick();
            sent.push(rig.peers[player].last_sent.clone());
        }
        sent
    };
    for (way, dormancy) in (0..4).flat_map(|way| [(way, Dormancy::Awake), (way, Dormancy::All)]) {
        assert_eq!(bytes_with(Some(way), dormancy), bytes_with(None, dormancy), "way {way}, {dormancy:?}");
    }
}

#[test]
fn an_owner_only_value_follows_a_handover_with_no_write() {
    for dormancy in [Dormancy::Awake, Dormancy::All] {
        for is_handover_lost in [false, true] {
            let (mut rig, first, unit) = with_unit(|class| class.dormancy = dormancy);
            let second = rig.join();
            let secrets = |rig: &Rig| [first, second].map(|player| rig.shown(player, unit).unwrap().secret);
            rig.server.set(unit, Unit::SECRET, 1).unwrap();
            rig.server.set_owner(unit, rig.connection(first)).unwrap();
            rig.settle();
            assert_eq!(secrets(&rig), [1, 0]);

            rig.server.set_owner(unit, rig.connection(second)).unwrap();
            if is_handover_lost {
                rig.tick_and_lose_downlink();
            } else {
                rig.tick();
                assert_eq!(secrets(&rig), [0, 1]);
            }
            rig.server.set(unit, Unit::SECRET, 2).unwrap();
            for _ in 0..60 {
                rig.tick();
                assert_ne!(secrets(&rig)[0], 2);
            }
            assert_eq!(secrets(&rig), [0, 2]);
        }
    }
}
