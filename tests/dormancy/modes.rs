//! The five modes, and what an actor waits for before it sleeps.

use std::time::Duration;

use repgraph::{Dormancy, Error, Presence};
use repgraph_sim::Rig;

use crate::fixture::{Chest, Creak, NEAR, Seen, Story, chest_at, schema, with_chest};

#[test]
fn an_actor_that_never_sleeps_refuses_to() {
    let (mut rig, player, chest) = with_chest(|class| class.dormancy = Dormancy::Never);
    for mode in [Dormancy::All, Dormancy::Partial, Dormancy::Initial] {
        let error = rig.server.set_dormancy(chest, mode).unwrap_err();
        assert!(error.to_string().contains("Chest cannot sleep"), "{error}");
    }
    rig.settle();
    assert_eq!(rig.server.world().dormancy(chest), Some(Dormancy::Never));
    assert!(!rig.sleeps(player, chest));
}

#[test]
fn an_awake_actor_keeps_its_channel_however_long_it_rests() {
    let (mut rig, player, chest) = with_chest(|class| class.dormancy = Dormancy::Awake);
    rig.run(300);
    assert_eq!((rig.presence(player, chest), rig.channels(player)), (Presence::Awake, 1));
    assert!(!rig.sleeps(player, chest));
}

#[test]
fn each_connection_gets_a_sleeper_once_and_keeps_it_with_no_channel() {
    let (mut rig, first, chest) = with_chest(|_| ());
    let second = rig.join();
    rig.settle();
    assert_eq!((rig.seen(first), rig.seen(second)), (vec![], vec![Seen::Spawned]));
    for player in [first, second] {
        assert_eq!(rig.shown(player, chest), Some(chest_at(NEAR)));
        assert_eq!((rig.presence(player, chest), rig.channels(player)), (Presence::Dormant, 0));
        assert!(rig.sleeps(player, chest));
    }
}

#[test]
fn a_partial_actor_sleeps_where_the_game_says() {
    let (mut rig, watcher, chest) = with_chest(|class| class.dormancy = Dormancy::Partial);
    let idler = rig.join();
    rig.server.set_dormant_for(rig.connection(idler), chest, true).unwrap();
    rig.settle();
    assert_eq!((rig.sleeps(watcher, chest), rig.sleeps(idler, chest)), (false, true));

    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.settle();
    assert_eq!((rig.gold(watcher, chest), rig.gold(idler, chest)), (Some(7), Some(7)));
    assert_eq!((rig.channels(watcher), rig.channels(idler)), (1, 0));

    rig.server.set_dormant_for(rig.connection(idler), chest, false).unwrap();
    rig.server.set_dormant_for(rig.connection(watcher), chest, true).unwrap();
    rig.settle();
    assert_eq!((rig.sleeps(watcher, chest), rig.sleeps(idler, chest)), (true, false));
}

#[test]
fn a_mode_that_does_not_fit_the_actor_is_refused() {
    let (mut rig, player, chest) = with_chest(|_| ());
    let not_partial = rig.server.set_dormant_for(rig.connection(player), chest, false).unwrap_err();
    assert!(not_partial.to_string().contains("Partial"), "{not_partial}");
    let not_on_map = rig.server.set_dormancy(chest, Dormancy::Initial).unwrap_err();
    assert!(not_on_map.to_string().contains("map actor"), "{not_on_map}");
    rig.server.despawn(chest).unwrap();
    assert_eq!(rig.server.set_dormancy(chest, Dormancy::Awake), Err(Error::StaleActor(chest)));
    assert_eq!(rig.server.flush(chest), Err(Error::StaleActor(chest)));
}

#[test]
fn a_spawned_actor_of_an_initial_class_is_sent_and_then_sleeps() {
    let (rig, player, chest) = with_chest(|class| class.dormancy = Dormancy::Initial);
    assert_eq!(rig.server.world().dormancy(chest), Some(Dormancy::All));
    assert!(rig.sleeps(player, chest));
}

#[test]
fn an_actor_does_not_sleep_until_its_spawn_is_acked() {
    let mut rig = Rig::new(schema(|_| ()));
    let (player, chest) = (rig.join(), rig.server.spawn(chest_at(NEAR)).unwrap());
    (0..60).for_each(|_| rig.tick_and_lose_downlink());
    assert_eq!(rig.presence(player, chest), Presence::Spawning);
    rig.settle();
    assert!(rig.sleeps(player, chest));
}

#[test]
fn an_actor_does_not_sleep_until_its_last_change_is_acked() {
    let (mut rig, player, chest) = with_chest(|class| class.dormancy = Dormancy::Awake);
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.tick_and_lose_downlink();
    rig.server.set_dormancy(chest, Dormancy::All).unwrap();
    (0..60).for_each(|_| rig.tick_and_lose_downlink());
    assert_eq!(rig.presence(player, chest), Presence::Pending);
    rig.settle();
    assert_eq!((rig.gold(player, chest), rig.sleeps(player, chest)), (Some(7), true));
}

#[test]
fn an_actor_does_not_sleep_until_its_reliable_calls_are_acked() {
    let (mut rig, player, chest) = with_chest(|class| class.dormancy = Dormancy::Awake);
    rig.server.call(chest, Creak(1)).unwrap();
    rig.server.set_dormancy(chest, Dormancy::All).unwrap();
    (0..60).for_each(|_| rig.tick_and_lose_downlink());
    assert_eq!(rig.presence(player, chest), Presence::Pending);
    rig.settle();
    assert_eq!((rig.seen(player), rig.sleeps(player, chest)), (vec![Seen::Called(1)], true));
}

#[test]
fn a_slow_connection_does_not_keep_an_actor_awake_on_the_others() {
    let (mut rig, quick, chest) = with_chest(|_| ());
    let slow = rig.join();
    rig.settle();
    rig.peers[slow].is_stalled = true;
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.settle();
    assert_eq!((rig.presence(quick, chest), rig.presence(slow, chest)), (Presence::Dormant, Presence::Pending));
}

#[test]
fn a_sleepers_channel_is_free_for_the_next_actor() {
    let mut rig = Rig::with_config(schema(|_| ()), |config| config.max_channels = 2);
    let player = rig.join();
    let chests: Vec<_> = (0..50).map(|gold| rig.server.spawn(Chest { gold, ..chest_at(NEAR) }).unwrap()).collect();
    rig.tick_until(|rig| {
        assert!(rig.channels(player) <= 2);
        rig.client(player).len() == 50
    });
    assert!(chests.iter().zip(0..).all(|(&chest, gold)| rig.gold(player, chest) == Some(gold)));
}

#[test]
fn settling_waits_for_the_sleepers_that_have_no_channel_yet() {
    let mut rig = Rig::with_config(schema(|_| ()), |config| config.max_channels = 1);
    let player = rig.join();
    (0..10).for_each(|_| assert!(rig.server.spawn(chest_at(NEAR)).is_ok()));
    rig.settle();
    assert_eq!(rig.client(player).len(), 10);
}

#[test]
fn waking_binds_the_same_actor_with_no_second_spawn() {
    let (mut rig, player, chest) = with_chest(|_| ());
    let id = rig.id(chest);
    rig.peers[player].client.set_user_data(id, 99).unwrap();
    rig.server.set_dormancy(chest, Dormancy::Awake).unwrap();
    rig.settle();
    assert_eq!((rig.sleeps(player, chest), rig.channels(player)), (false, 1));
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.tick();
    assert_eq!((rig.seen(player), rig.gold(player, chest)), (vec![Seen::Changed], Some(7)));
    assert_eq!(rig.client(player).actor(id).unwrap().user_data(), 99);
}

#[test]
fn sleepers_cost_no_bytes() {
    // With no keep-alives, nothing at all is left to send.
    let hour = Duration::from_secs(3600);
    let mut rig = Rig::with_config(schema(|_| ()), |config| (config.keep_alive, config.timeout) = (hour, hour * 2));
    let player = rig.join();
    (0..500).for_each(|_| assert!(rig.server.spawn(chest_at(NEAR)).is_ok()));
    rig.settle();
    assert_eq!((rig.client(player).len(), rig.bytes_in(player, 300)), (500, 0));
}
