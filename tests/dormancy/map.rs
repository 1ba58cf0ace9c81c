//! Map actors: both sides load them, and only what differs from the map is sent.

use std::time::Duration;

use repgraph::RemoveReason::{Destroyed, NotRelevant};
use repgraph::graph::NaiveDriver;
use repgraph::{ActorId, Dormancy, Error, LevelId, Map, Presence, SpaceId, Vec3, Viewer};
use repgraph_sim::Rig;

use crate::fixture::{Chest, Creak, FAR, NEAR, Seen, Story, chest_at, map_of, schema, with_map};

#[test]
fn nothing_is_sent_of_a_map_until_a_flush() {
    let bytes_with = |chests: usize| {
        let (mut rig, _) = with_map(&vec![NEAR; chests], |_| ());
        let player = rig.join();
        rig.run(100);
        assert_eq!((rig.client(player).len(), rig.seen(player)), (chests, vec![]));
        rig.server.connection_stats(rig.connection(player)).unwrap().link.bytes_sent
    };
    assert_eq!(bytes_with(2000), bytes_with(1));
}

#[test]
fn a_map_actor_is_initial_until_its_first_flush_and_then_sleeps_as_any_other() {
    let (mut rig, chest) = with_map(&[NEAR], |_| ());
    let player = rig.join();
    assert_eq!(rig.server.world().dormancy(chest), Some(Dormancy::Initial));
    assert_eq!((rig.presence(player, chest), rig.sleeps(player, chest)), (Presence::OnMap, true));
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.settle();
    assert_eq!(rig.server.world().dormancy(chest), Some(Dormancy::All));
    assert_eq!((rig.seen(player), rig.gold(player, chest)), (vec![Seen::Changed], Some(7)));
    assert_eq!((rig.presence(player, chest), rig.channels(player)), (Presence::Dormant, 0));
}

#[test]
fn a_flush_does_not_send_what_the_map_already_says() {
    let schema = schema(|_| ());
    let mut map = Map::builder(&schema);
    map.add(ActorId(1), Chest { items: (0..200).map(|item| item << 20).collect(), ..chest_at(NEAR) }).unwrap();
    let mut rig = Rig::with_config(schema, |config| config.map = map.build().ok());
    let (player, chest) = (rig.join(), rig.server.world().find(ActorId(1)).unwrap());
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    assert!(rig.bytes_in(player, 1) < 30);
    assert_eq!(rig.shown(player, chest), rig.server.world().read(chest).ok());
}

#[test]
fn staged_writes_leave_a_map_actor_initial() {
    let (mut rig, chest) = with_map(&[NEAR], |class| class.manual_flush = true);
    let player = rig.join();
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.settle();
    assert_eq!((rig.server.world().dormancy(chest), rig.gold(player, chest)), (Some(Dormancy::Initial), Some(0)));
    rig.server.flush(chest).unwrap();
    rig.settle();
    assert_eq!(rig.gold(player, chest), Some(7));
}

#[test]
fn a_map_actor_that_wakes_or_never_sleeps_has_a_channel_and_no_spawn() {
    for mode in [Dormancy::All, Dormancy::Never] {
        let (mut rig, chest) = with_map(&[NEAR], |class| class.dormancy = mode);
        let player = rig.join();
        rig.server.set_dormancy(chest, Dormancy::Awake).unwrap();
        rig.settle();
        assert!(!rig.sleeps(player, chest));
        rig.walk(player, FAR);
        assert_eq!((rig.seen(player), rig.sleeps(player, chest), rig.channels(player)), (vec![], true, 0));
    }
}

#[test]
fn a_client_that_was_far_or_joins_an_hour_later_learns_what_happened_when_it_comes_in_range() {
    for is_naive in [false, true] {
        let (mut rig, opened) = with_map(&[NEAR; 3], |_| ());
        if is_naive {
            rig.server.set_driver(NaiveDriver::new());
        }
        let far = rig.join_as(Viewer::at(FAR));
        rig.server.write(opened, Chest { position: NEAR, gold: 7, items: vec![3, 4] }).unwrap();
        rig.server.despawn(rig.server.world().find(ActorId(2)).unwrap()).unwrap();
        let tick_length = std::mem::replace(&mut rig.tick_length, Duration::from_secs(2));
        rig.run(1800);
        rig.tick_length = tick_length;
        let late = rig.join_as(Viewer::at(FAR));
        rig.settle();
        for player in [far, late] {
            assert_eq!((rig.seen(player), rig.client(player).len()), (vec![], 3));
            rig.walk(player, NEAR);
            assert_eq!(rig.shown(player, opened), rig.server.world().read(opened).ok());
            assert_eq!([1, 2, 3].map(|id| rig.client(player).contains(ActorId(id))), [true, false, true]);
            let seen = rig.seen(player);
            assert!(seen.len() == 2 && seen.contains(&Seen::Removed(Destroyed)), "{seen:?}");
        }
    }
}

#[test]
fn a_change_that_was_undone_while_the_client_was_away_is_undone_there_too() {
    let (mut rig, chest) = with_map(&[NEAR], |_| ());
    let player = rig.join();
    rig.server.write(chest, Chest { position: NEAR, gold: 7, items: vec![2, 9, 9, 9] }).unwrap();
    rig.settle();
    rig.walk(player, FAR);
    rig.server.write(chest, chest_at(NEAR)).unwrap();
    rig.run(100);
    assert_eq!(rig.gold(player, chest), Some(7));
    rig.walk(player, NEAR);
    assert_eq!(rig.shown(player, chest), Some(chest_at(NEAR)));
}

#[test]
fn a_destroyed_map_actor_is_removed_once_however_often_the_client_returns() {
    let (mut rig, chest) = with_map(&[NEAR], |_| ());
    let player = rig.join();
    rig.server.despawn(chest).unwrap();
    rig.tick_and_lose_downlink();
    [NEAR, FAR, NEAR, FAR, NEAR].into_iter().for_each(|place| rig.walk(player, place));
    assert_eq!((rig.seen(player), rig.client(player).len()), (vec![Seen::Removed(Destroyed)], 0));
    assert_eq!(rig.server.world().find(ActorId(1)), None);
}

#[test]
fn a_call_on_an_untouched_map_actor_runs_even_in_the_tick_of_its_destroy() {
    let (mut rig, chest) = with_map(&[NEAR], |_| ());
    let (near, far) = (rig.join(), rig.join_as(Viewer::at(FAR)));
    rig.server.call(chest, Creak(1)).unwrap();
    rig.server.despawn(chest).unwrap();
    rig.settle();
    assert_eq!((rig.seen(near), rig.seen(far)), (vec![Seen::Called(1), Seen::Removed(Destroyed)], vec![]));
}

#[test]
fn a_lost_call_runs_before_the_removal_that_a_returning_client_finds() {
    let (mut rig, chest) = with_map(&[NEAR], |_| ());
    let player = rig.join();
    rig.server.call(chest, Creak(1)).unwrap();
    rig.tick_and_lose_downlink();
    rig.server.move_viewer(rig.connection(player), FAR, Vec3::X).unwrap();
    rig.tick_and_lose_downlink();
    rig.server.despawn(chest).unwrap();
    rig.tick_and_lose_downlink();
    rig.walk(player, NEAR);
    assert_eq!(rig.seen(player), [Seen::Called(1), Seen::Removed(Destroyed)]);
}

#[test]
fn a_map_actor_that_moves_within_sight_stays_the_same_actor() {
    let (mut rig, chest) = with_map(&[NEAR], |_| ());
    let early = rig.join();
    rig.server.set_position(chest, Vec3::Y).unwrap();
    let late = rig.join();
    rig.settle();
    for player in [early, late] {
        assert_eq!((rig.seen(player), rig.shown(player, chest)), (vec![Seen::Changed], Some(chest_at(Vec3::Y))));
    }
}

#[test]
fn a_map_actor_that_moves_away_is_gone_from_its_old_place_and_found_at_its_new_one() {
    let (mut rig, chest) = with_map(&[NEAR], |_| ());
    let (at_old, at_new) = (rig.join(), rig.join_as(Viewer::at(FAR)));
    rig.server.set_position(chest, FAR).unwrap();
    let late = rig.join();
    rig.settle();
    assert_eq!([at_old, late].map(|player| rig.seen(player)), [[Seen::Removed(NotRelevant)]; 2]);
    assert_eq!(rig.shown(at_new, chest), Some(chest_at(FAR)));
    rig.walk(at_old, FAR);
    rig.walk(at_new, NEAR);
    assert_eq!((rig.shown(at_old, chest), rig.shown(at_new, chest)), (Some(chest_at(FAR)), None));
}

#[test]
fn a_map_actor_that_is_hidden_or_put_out_of_reach_leaves_and_can_come_back() {
    for case in 0..4 {
        let (mut rig, chest) = with_map(&[NEAR], |_| ());
        let cart = rig.server.spawn(chest_at(FAR)).unwrap();
        let put_away = |rig: &mut Rig, away: bool| match case {
            0 => rig.server.set_hidden(chest, away),
            1 => rig.server.set_space(chest, SpaceId(away.into())),
            2 => rig.server.set_level(chest, away.then_some(LevelId(1))),
            _ if away => rig.server.attach(chest, cart),
            _ => rig.server.detach(chest),
        };
        let early = rig.join();
        put_away(&mut rig, true).unwrap();
        rig.server.set(chest, Chest::GOLD, 7).unwrap();
        let late = rig.join();
        rig.settle();
        for player in [early, late] {
            assert!(matches!(rig.seen(player)[..], [Seen::Removed(reason)] if reason != Destroyed), "case {case}");
        }
        put_away(&mut rig, false).unwrap();
        rig.settle();
        assert_eq!([early, late].map(|player| rig.gold(player, chest)), [Some(7); 2], "case {case}");
    }
}

#[test]
fn changes_to_a_map_actor_wait_for_its_level_and_stay_in_its_space() {
    let schema = schema(|_| ());
    let mut map = Map::builder(&schema);
    map.level(Some(LevelId(1))).add(ActorId(1), chest_at(NEAR)).unwrap().add(ActorId(2), chest_at(NEAR)).unwrap();
    map.level(None).space(SpaceId(1)).add(ActorId(3), chest_at(NEAR)).unwrap();
    let mut rig = Rig::with_config(schema, |config| config.map = map.build().ok());
    let [opened, broken, elsewhere] = [1, 2, 3].map(|id| rig.server.world().find(ActorId(id)).unwrap());
    let player = rig.join();
    rig.server.set_many(Chest::GOLD, [(opened, 7), (elsewhere, 7)]).unwrap();
    rig.server.despawn(broken).unwrap();
    rig.settle();
    assert_eq!(rig.seen(player), []);
    rig.peers[player].client.set_level_loaded(LevelId(1), true).unwrap();
    rig.settle();
    assert_eq!((rig.gold(player, opened), rig.gold(player, elsewhere)), (Some(7), Some(0)));
    assert!(!rig.client(player).contains(ActorId(2)));
}

#[test]
fn a_destroyed_map_actor_is_put_right_from_as_far_as_its_own_cull_distance() {
    let (mut rig, chest) = with_map(&[NEAR], |_| ());
    let player = rig.join_as(Viewer::at(FAR * 3.0));
    rig.server.set_cull_distance(chest, 2000.0).unwrap();
    rig.server.despawn(chest).unwrap();
    rig.walk(player, FAR);
    assert_eq!(rig.seen(player), [Seen::Removed(Destroyed)]);
}

#[test]
fn the_maps_ids_stay_taken_even_after_a_destroy() {
    let (mut rig, chest) = with_map(&[NEAR; 2], |_| ());
    rig.server.despawn(chest).unwrap();
    rig.run(3);
    for id in [ActorId(1), ActorId(2)] {
        assert_eq!(rig.server.spawn_with_id(id, chest_at(NEAR)), Err(Error::IdTaken(id)));
    }
    let spawned = rig.server.spawn(chest_at(NEAR)).unwrap();
    assert_eq!(rig.id(spawned), ActorId(3));
}

#[test]
fn a_map_refuses_an_id_twice_and_its_hash_ignores_the_order_of_adding() {
    let schema = schema(|_| ());
    let build = |chests: [(u64, Vec3); 2]| {
        let mut map = Map::builder(&schema);
        chests.into_iter().try_for_each(|(id, place)| map.add(ActorId(id), chest_at(place)).map(drop))?;
        map.build().map(|map| map.hash())
    };
    assert_eq!(build([(1, NEAR), (1, FAR)]), Err(Error::IdTaken(ActorId(1))));
    assert_eq!(build([(2, FAR), (1, NEAR)]), Ok(map_of(&schema, &[NEAR, FAR]).hash()));
    assert_ne!(build([(1, FAR), (2, NEAR)]), build([(1, NEAR), (2, FAR)]));
}
