//! Agreeing on the map, at a join and after a reset.

use repgraph::{ActorId, Client, ClientEvent, ClientState, DisconnectReason, Dormancy, ServerEvent, Vec3};

use crate::fixture::{Chest, Creak, FAR, NEAR, Seen, Story, chest_at, map_of, with_map};

#[test]
fn a_client_with_another_map_or_none_is_refused_and_both_sides_are_told_why() {
    for places in [Some(&[Vec3::Y][..]), Some(&[NEAR, NEAR]), None] {
        let (mut rig, _) = with_map(&[NEAR], |_| ());
        let (schema, mut config) = (rig.server.world().schema().clone(), rig.client_config());
        config.map = places.map(|places| map_of(&schema, places));
        let player = rig.connect(Client::new(schema, config).unwrap());
        rig.settle();
        let ClientState::Disconnected(told @ DisconnectReason::Mismatch(text)) = rig.client(player).state() else {
            panic!("{:?}", rig.client(player));
        };
        assert!(text.contains("map"), "{text}");
        assert!(matches!(&rig.events[0], ServerEvent::Disconnected { reason, .. } if reason == told));
    }
}

#[test]
fn a_reset_puts_the_map_back_as_it_was_loaded() {
    for is_in_flight in [false, true] {
        let (mut rig, opened) = with_map(&[NEAR; 3], |_| ());
        let player = rig.join();
        let [broken, carried] = [2, 3].map(|id| rig.server.world().find(ActorId(id)).unwrap());
        rig.server.set(opened, Chest::GOLD, 7).unwrap();
        rig.server.despawn(broken).unwrap();
        rig.server.set_position(carried, FAR).unwrap();
        rig.server.spawn(chest_at(NEAR)).unwrap();
        if is_in_flight {
            rig.tick_server()
        } else {
            rig.settle()
        }

        rig.server.reset_world(rig.server.config().map.clone()).unwrap();
        rig.tick_and_lose_downlink();
        rig.walk(player, NEAR);
        let late = rig.join();
        rig.settle();
        assert!(!rig.server.contains(opened));
        for (player, id) in [player, late].into_iter().flat_map(|player| [1, 2, 3].map(|id| (player, id))) {
            let chest = rig.server.world().find(ActorId(id)).unwrap();
            assert_eq!(rig.server.world().dormancy(chest), Some(Dormancy::Initial));
            assert_eq!((rig.shown(player, chest), rig.client(player).len()), (Some(chest_at(NEAR)), 3));
        }
    }
}

#[test]
fn after_a_reset_to_another_map_a_client_gets_what_it_missed_once_it_has_loaded_that() {
    let (mut rig, _) = with_map(&[FAR], |_| ());
    let (player, schema) = (rig.join(), rig.server.world().schema().clone());
    let next = map_of(&schema, &[NEAR; 4]);
    rig.server.reset_world(Some(next.clone())).unwrap();
    rig.server.move_viewer(rig.connection(player), NEAR, Vec3::X).unwrap();
    let [opened, broken, creaking] = [1, 2, 3].map(|id| rig.server.world().find(ActorId(id)).unwrap());
    rig.server.set(opened, Chest::GOLD, 7).unwrap();
    rig.server.despawn(broken).unwrap();
    rig.server.call(creaking, Creak(1)).unwrap();
    rig.run(10);
    let asks_for_it = |event: &ClientEvent| matches!(event, ClientEvent::WorldReset { new_map: hash, .. } if *hash == Some(next.hash()));
    assert!(rig.peers[player].events.iter().any(asks_for_it));
    assert!(!rig.holds(player, opened));

    let wrong = rig.peers[player].client.load_map(map_of(&schema, &[NEAR])).unwrap_err();
    assert!(wrong.to_string().contains("map"), "{wrong}");
    rig.peers[player].client.load_map(next).unwrap();
    rig.settle();
    assert_eq!((rig.gold(player, opened), rig.client(player).len()), (Some(7), 3));
    assert!(!rig.client(player).contains(ActorId(2)));
    assert!(rig.seen(player).contains(&Seen::Called(1)));
}
