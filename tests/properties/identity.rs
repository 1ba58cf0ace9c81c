//! Ids, classes and the game's own numbers.

use repgraph::{ActorId, Call, ClientEvent, Error, RemoveReason, Replicate, Schema, ServerEvent};

use crate::common::on_each_link;

#[derive(Replicate, Debug, PartialEq)]
struct Sheep {
    wool: u8,
}

#[derive(Replicate)]
struct Wolf;

#[derive(Call)]
#[net(multicast)]
struct Bleat;

#[derive(Call)]
#[net(server)]
struct Shear;

fn schema() -> Schema {
    Schema::builder().class::<Sheep>().class::<Wolf>().call::<Bleat>().call::<Shear>().build().unwrap()
}

#[test]
fn the_game_may_choose_an_id_of_64_bits_that_is_free() {
    on_each_link(&schema(), |rig| {
        let (player, id) = (rig.join(), ActorId(u64::MAX));
        let sheep = rig.server.spawn_with_id(id, Sheep { wool: 3 }).unwrap();
        for taken in [id, ActorId(0)] {
            assert_eq!(rig.server.spawn_with_id(taken, Wolf), Err(Error::IdTaken(taken)));
        }
        rig.settle();
        assert_eq!((rig.server.world().find(id), rig.client(player).get(id, Sheep::WOOL)), (Some(sheep), Some(3)));
    });
}

#[test]
fn an_id_that_is_used_again_is_a_removal_and_a_spawn_and_the_old_handle_stays_dead() {
    on_each_link(&schema(), |rig| {
        let (player, id) = (rig.join(), ActorId(7));
        let first = rig.server.spawn_with_id(id, Sheep { wool: 1 }).unwrap();
        rig.settle();
        rig.take_events(player);
        rig.server.despawn(first).unwrap();
        rig.server.spawn_with_id(id, Sheep { wool: 2 }).unwrap();
        assert_eq!(rig.server.set(first, Sheep::WOOL, 9), Err(Error::StaleActor(first)));
        rig.settle();
        let events = rig.take_events(player);
        assert!(matches!(events[..], [ClientEvent::Removed(..), ClientEvent::Spawned(_)]), "{events:?}");
        assert_eq!(rig.client(player).get(id, Sheep::WOOL), Some(2));
    });
}

#[test]
fn both_sides_iterate_actors_by_class() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let flock = [1, 2, 3].map(|wool| rig.server.spawn(Sheep { wool }).unwrap());
        rig.server.spawn(Wolf).unwrap();
        rig.settle();
        rig.server.despawn(flock[0]).unwrap();
        let mut on_server: Vec<_> = rig.server.world().actors_of::<Sheep>().map(|sheep| rig.id(sheep)).collect();
        rig.settle();
        let mut on_client: Vec<_> = rig.client(player).actors_of::<Sheep>().map(|sheep| sheep.id()).collect();
        for ids in [&mut on_server, &mut on_client] {
            ids.sort();
            assert_eq!(*ids, [rig.id(flock[1]), rig.id(flock[2])]);
        }
    });
}

#[test]
fn each_sides_own_number_comes_back_in_every_event_and_in_the_removal() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let sheep = rig.server.spawn(Sheep { wool: 1 }).unwrap();
        let id = rig.id(sheep);
        rig.server.set_user_data(sheep, 11).unwrap();
        rig.settle();
        rig.take_events(player);
        rig.peers[player].client.set_user_data(id, 22).unwrap();

        rig.server.begin_play();
        rig.server.set_owner(sheep, rig.connection(player)).unwrap();
        rig.server.set(sheep, Sheep::WOOL, 2).unwrap();
        rig.server.call(sheep, Bleat).unwrap();
        rig.settle();
        rig.peers[player].client.call(id, Shear).unwrap();
        rig.settle();
        rig.server.despawn(sheep).unwrap();
        rig.settle();

        assert!(matches!(rig.events.last(), Some(ServerEvent::Call { user_data: 11, .. })));
        let events = rig.take_events(player);
        let numbers: Vec<_> = events.iter().filter_map(ClientEvent::notice).map(|notice| notice.user_data).collect();
        assert_eq!(numbers, [22; 5], "{events:?}");
        let Some(ClientEvent::Removed(notice, RemoveReason::Destroyed, remains)) = events.last() else { panic!() };
        assert!(notice.is::<Sheep>() && remains.replica().read() == Some(Sheep { wool: 2 }));
    });
}
