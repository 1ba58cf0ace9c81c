//! The limits on connections, logins, actors and what a client may say.

use std::time::Duration;

use repgraph::{ActorId, Error, LevelId, Map, Server, ServerConfig, Vec3, Viewer};
use repgraph_sim::Rig;

use crate::fixture::*;

#[test]
fn a_full_server_refuses_a_connection_until_one_is_released() {
    let (mut rig, barrel) = two_clients(|config| config.max_connections = 2);
    assert!(matches!(rig.server.connect(rig.time()), Err(Error::Limit { name: "max_connections", limit: 2, .. })));
    assert_bystander_is_served(&mut rig, barrel);
    rig.peers[SUSPECT].client.disconnect("done");
    rig.run(5);
    rig.join();
}

#[test]
fn silent_strangers_hold_the_pending_logins_only_until_they_time_out() {
    let (mut rig, barrel) = two_clients(|config| config.max_pending_logins = 3);
    (0..3).for_each(|_| assert!(rig.server.connect(rig.time()).is_ok()));
    assert!(matches!(rig.server.connect(rig.time()), Err(Error::Limit { name: "max_pending_logins", limit: 3, .. })));
    assert_bystander_is_served(&mut rig, barrel);
    rig.run(305);
    rig.join();
}

#[test]
fn a_login_that_the_game_never_answers_ends() {
    let (mut rig, barrel) = two_clients(|config| config.login_timeout = Duration::from_secs(2));
    rig.accepts_logins = false;
    let waiting = join_with(&mut rig, |_| ());
    assert_ends_at(&mut rig, waiting, "login_timeout is 2s");
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn a_login_may_be_as_large_as_its_limit_and_no_larger() {
    let (mut rig, barrel) = two_clients(|config| config.max_login_bytes = 2000);
    let [fits, just_over, far_over] = [2000, 2001, MIB].map(|len| join_with(&mut rig, |to| to.login = vec![1; len]));
    assert!(rig.client(fits).is_connected());
    assert_ends_at(&mut rig, just_over, "max_login_bytes is limited to 2000");
    assert_ends_at(&mut rig, far_over, "max_login_bytes is limited to 2000");
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn a_full_world_refuses_a_spawn_until_an_actor_dies() {
    let (mut rig, barrel) = two_clients(|config| config.max_actors = 2);
    let second = rig.server.spawn(Barrel::default()).unwrap();
    assert!(matches!(rig.server.spawn(Barrel::default()), Err(Error::Limit { name: "max_actors", limit: 2, .. })));
    rig.server.despawn(second).unwrap();
    rig.server.spawn(Barrel::default()).unwrap();
    assert_bystander_is_served(&mut rig, barrel);
    assert_eq!(rig.client(BYSTANDER).len(), 2);
}

#[test]
fn spawns_past_the_channel_limit_wait_for_a_channel() {
    let (mut rig, _) = two_clients(|config| config.max_channels = 4);
    let barrels: Vec<_> = (0..6).map(|_| rig.server.spawn(Barrel::default()).unwrap()).collect();
    rig.run(5);
    let (held, waiting): (Vec<_>, Vec<_>) = barrels.into_iter().partition(|&barrel| rig.holds(BYSTANDER, barrel));
    assert_eq!((held.len(), waiting.len()), (3, 3));
    assert!(rig.server.explain(rig.connection(BYSTANDER), waiting[0]).unwrap().wait.is_some());
    held.into_iter().for_each(|barrel| rig.server.despawn(barrel).unwrap());
    rig.settle();
    assert!(waiting.into_iter().all(|barrel| rig.holds(BYSTANDER, barrel)));
}

#[test]
fn parents_that_take_a_connection_past_the_last_channel_end_it() {
    const DEPTH: usize = 8;
    let (mut rig, barrel) = two_clients(|_| ());
    let position = Vec3::X * 5_000.0;
    rig.server.set_viewers(rig.connection(SUSPECT), &[Viewer::at(position)]).unwrap();
    // The last of a chain is no parent, and so waits for a channel.
    for _ in 0..=(1 << 20) / (DEPTH - 1) {
        let chain = [(); DEPTH].map(|()| rig.server.spawn(Barrel { position, items: Vec::new() }).unwrap());
        chain.windows(2).for_each(|pair| rig.server.attach(pair[1], pair[0]).unwrap());
    }
    assert_ends_at(&mut rig, SUSPECT, "a connection has at most 1048576 channels");
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn a_client_that_reports_too_many_levels_is_ended() {
    let (mut rig, barrel) = two_clients(|config| config.max_levels = 3);
    (0..3).for_each(|level| rig.peers[SUSPECT].client.set_level_loaded(LevelId(level), true).unwrap());
    rig.settle();
    assert_eq!(ending(&rig, SUSPECT), None);
    rig.peers[SUSPECT].client.set_level_loaded(LevelId(3), true).unwrap();
    assert_ends_at(&mut rig, SUSPECT, "max_levels is limited to 3");
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn a_call_over_the_servers_size_limit_fails_on_the_client() {
    let (mut rig, _) = two_clients(|config| config.max_call_bytes = 3000);
    let client = &mut rig.peers[SUSPECT].client;
    assert!(matches!(
        client.send(Letter(vec![1; 3100])),
        Err(Error::Limit { name: "the server's max_call_bytes", limit: 3000, .. })
    ));
    client.send(Letter(vec![1; 3000])).unwrap();
    client.send(Count(1)).unwrap();
    rig.settle();
    assert_eq!(counts_on_server(&mut rig), [1]);
}

#[test]
fn a_seventeenth_viewer_is_refused() {
    let (mut rig, _) = two_clients(|_| ());
    let (connection, viewers) = (rig.connection(SUSPECT), [(); 17].map(|()| Viewer::at([0.0; 3])));
    rig.server.set_viewers(connection, &viewers[..16]).unwrap();
    assert!(rig.server.set_viewers(connection, &viewers).unwrap_err().to_string().contains("1 to 16 viewers"));
    assert_eq!(rig.server.viewers(connection).unwrap().len(), 16);
}

#[test]
fn a_client_ends_rather_than_hold_too_many_actors() {
    let (mut rig, barrel) = two_clients(|_| ());
    let small = join_with(&mut rig, |config| config.max_actors = 1);
    rig.settle();
    assert!(rig.holds(small, barrel));
    rig.server.spawn(Barrel::default()).unwrap();
    assert_ends_at(&mut rig, small, "the client's max_actors is limited to 1");
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn the_map_does_not_count_against_a_clients_actors() {
    let mut map = Map::builder(&schema());
    for id in 1..=5 {
        map.add(ActorId(id), Barrel::default()).unwrap();
    }
    let mut rig = Rig::with_config(schema(), |config| config.map = map.build().ok());
    let small = join_with(&mut rig, |config| config.max_actors = 1);
    (1..=5).for_each(|id| rig.peers[small].client.set_user_data(ActorId(id), id).unwrap());
    let barrel = rig.server.spawn(Barrel::default()).unwrap();
    rig.settle();
    assert!(rig.client(small).is_connected() && rig.holds(small, barrel));
}

#[test]
fn a_setting_that_makes_no_sense_is_named() {
    let complaint = |change: fn(&mut ServerConfig)| {
        let mut config = ServerConfig::default();
        change(&mut config);
        Server::new(schema(), config).unwrap_err().to_string()
    };
    assert!(complaint(|config| config.max_connections = 0).starts_with("max_connections is 0"));
    assert!(complaint(|config| config.max_channels = 1 << 20).starts_with("max_channels is 1048576"));
    assert!(complaint(|config| config.max_call_bytes = MIB + 1).starts_with("max_call_bytes is 1048577"));
    assert!(complaint(|config| config.datagram_size = 255).starts_with("datagram_size is 255"));
    assert!(complaint(|config| config.budget = Some(999)).starts_with("budget is 999"));
}
