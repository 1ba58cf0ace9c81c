use std::time::Duration;

use repgraph::ServerConfig;
use repgraph_quic::relay::Conditions;
use repgraph_quic::{ClientPool, Limits, QuicServer};

use crate::rig::{Rig, assert_says, engine, new_client, server_config};

fn rig_with(limit: impl FnOnce(&mut Limits)) -> Rig {
    let (mut engine, mut config) = (ServerConfig::default(), server_config());
    engine.outbound_shards = 2;
    limit(&mut config.limits);
    Rig::with(engine, config)
}

#[test]
fn a_full_server_says_so_until_somebody_leaves() {
    let mut rig = rig_with(|limits| limits.connections = 2);
    rig.join(2);
    rig.connect();
    assert_says(rig.last_words(), &["is full"]);
    rig.clients.pop();
    rig.run_until("the place is free", |rig| rig.server.transport_stats().connections == 1);
    rig.join(1);
}

#[test]
fn the_engines_own_limit_is_passed_on_to_the_client() {
    let mut config = ServerConfig::default();
    config.max_connections = 1;
    let mut rig = Rig::with(config, server_config());
    rig.join(1);
    rig.connect();
    assert_says(rig.last_words(), &["max_connections"]);
    rig.assert_replicates();
}

#[test]
fn a_crowd_takes_turns_at_the_handshake() {
    let mut rig = rig_with(|limits| limits.handshakes = 2);
    (0..20).for_each(|_| rig.connect());
    let mut most_waiting = 0;
    rig.run_until("all have joined", |rig| {
        let stats = rig.server.transport_stats();
        assert!(stats.handshakes <= 2);
        most_waiting = most_waiting.max(stats.waiting);
        rig.joined.len() == 20
    });
    assert!(most_waiting > 0);
}

#[test]
fn one_host_holds_only_its_share_of_the_places_and_all_its_clients_get_in() {
    let mut rig = rig_with(|limits| (limits.handshakes, limits.unproven, limits.joining_per_host) = (1, 0, 2));
    (0..6).for_each(|_| rig.connect());
    rig.run_until("all have joined", |rig| {
        assert!(rig.server.transport_stats().waiting <= 2);
        rig.joined.len() == 6
    });
}

#[test]
fn a_thousand_behind_one_address_all_get_in_at_their_first_try() {
    let mut rig = rig_with(|_| ());
    let mut config = rig.client_config(rig.server.local_addr());
    // Retries that back off together would not get them all in by then.
    config.connect_timeout = Duration::from_secs(20);
    let mut pools: Vec<_> = (0..20).map(|_| ClientPool::new(config.clone()).unwrap()).collect();
    pools.iter_mut().for_each(|pool| (0..50).for_each(|_| _ = pool.connect(new_client()).unwrap()));
    rig.run_until("all have joined", |rig| {
        for pool in &mut pools {
            pool.receive();
            pool.transmit();
        }
        rig.joined.len() == 1_000
    });
}

#[test]
fn addresses_must_be_proven_only_under_load() {
    let mut rig = rig_with(|limits| limits.unproven = 3);
    rig.join(1);
    assert_eq!(rig.server.transport_stats().retried, 0);
    rig.join(20);
    assert!(rig.server.transport_stats().retried > 0);
}

#[test]
fn clients_that_cannot_hear_the_server_keep_nobody_out() {
    let mut rig = rig_with(|limits| limits.handshakes = 4);
    let deaf = rig.relay();
    deaf.set_conditions(Conditions::default(), Conditions::default().with_loss(1.0));
    (0..10).for_each(|_| rig.connect_with(rig.client_config(deaf.local_addr())));
    rig.run_until("the server asks for proof", |rig| rig.server.transport_stats().retried >= 8);
    rig.connect();
    rig.run_until("the real client joins", |rig| rig.joined.len() == 1);
}

#[test]
fn a_stalled_handshake_is_given_up_and_freed() {
    let mut rig = rig_with(|limits| limits.handshake_timeout = Duration::from_millis(300));
    let deaf = rig.relay();
    deaf.set_conditions(Conditions::default(), Conditions::default().with_loss(1.0));
    rig.connect_with(rig.client_config(deaf.local_addr()));
    rig.run_until("the server gives up", |rig| rig.server.transport_stats().failed_handshakes > 0);
    drop(deaf);
    rig.assert_all_freed();
    rig.run_until("its place is free", |rig| rig.server.transport_stats().handshakes == 0);
}

#[test]
fn a_limit_of_zero_is_refused_by_name() {
    let mut config = server_config();
    config.limits.handshakes = 0;
    assert_says(QuicServer::bind(engine(ServerConfig::default()), config).unwrap_err(), &["limits.handshakes is 0"]);
}
