use std::net::UdpSocket;
use std::time::Duration;

use repgraph::{DisconnectReason, ServerConfig};
use repgraph_quic::relay::Conditions;
use repgraph_quic::{QuicClient, QuicServer};

use crate::rig::{Rig, assert_says, engine, new_client, run_to_end, server_config};

#[test]
fn a_shutdown_tells_each_client_why_and_frees_the_port() {
    let mut rig = Rig::with_threads(2);
    rig.join(4);
    let (Rig { server, mut clients, .. }, mut config) = (rig, server_config());
    config.listen = server.local_addr();
    server.shutdown("back in five minutes");
    for client in &mut clients {
        assert_eq!(run_to_end(client), DisconnectReason::ByServer("back in five minutes".into()));
    }
    QuicServer::bind(engine(ServerConfig::default()), config).unwrap();
}

#[test]
fn a_server_that_is_dropped_still_tells_its_clients() {
    let mut rig = Rig::new();
    rig.join(1);
    drop(rig.server);
    assert_says(run_to_end(&mut rig.clients[0]), &["the server stopped"]);
}

#[test]
fn a_client_that_is_sent_away_learns_why() {
    let mut rig = Rig::new();
    rig.join(1);
    rig.server.disconnect(rig.joined[0], "idle too long").unwrap();
    assert_eq!(rig.last_words(), "closed by the server: idle too long");
    rig.assert_all_freed();
}

#[test]
fn a_client_that_leaves_says_why() {
    let mut rig = Rig::new();
    rig.join(1);
    rig.clients[0].disconnect("dinner");
    rig.run_until("the server hears", |rig| !rig.left.is_empty());
    assert_eq!(rig.left, [DisconnectReason::ByClient("dinner".into())]);
    rig.assert_all_freed();
}

#[test]
fn a_client_that_is_dropped_does_not_wait_for_a_timeout() {
    let mut rig = Rig::new();
    rig.join(1);
    rig.clients.clear();
    rig.run_until("the server hears", |rig| !rig.left.is_empty());
    assert_eq!(rig.left, [DisconnectReason::ByClient("the client left".into())]);
    rig.assert_all_freed();
}

#[test]
fn a_killed_client_times_out_and_is_freed() {
    let mut config = ServerConfig::default();
    config.timeout = Duration::from_secs(5);
    let mut rig = Rig::with(config, server_config());
    let (relay, dead) = (rig.relay(), Conditions::default().with_loss(1.0));
    rig.join_via(relay.local_addr(), 1);
    relay.set_conditions(dead, dead);
    rig.clients.clear();
    rig.run_until("the server gives up", |rig| !rig.left.is_empty());
    assert_eq!(rig.left, [DisconnectReason::TimedOut]);
    rig.assert_all_freed();
}

#[test]
fn a_port_in_use_is_named() {
    let (first, mut config) = (Rig::new(), server_config());
    config.listen = first.server.local_addr();
    let error = QuicServer::bind(engine(ServerConfig::default()), config).unwrap_err();
    assert_says(error, &[&first.server.local_addr().port().to_string(), "already in use"]);
}

#[test]
fn a_server_that_never_answers_is_named() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let mut config = Rig::new().client_config(silent.local_addr().unwrap());
    config.connect_timeout = Duration::from_millis(200);
    let mut client = QuicClient::connect(new_client(), config).unwrap();
    assert_says(run_to_end(&mut client), &["no answer from", &silent.local_addr().unwrap().to_string()]);
}

#[test]
fn an_address_without_a_port_is_refused_at_once() {
    let rig = Rig::new();
    let mut config = rig.client_config(rig.server.local_addr());
    config.server = "127.0.0.1".into();
    assert_says(QuicClient::connect(new_client(), config).unwrap_err(), &["127.0.0.1", "HOST:PORT"]);
}
