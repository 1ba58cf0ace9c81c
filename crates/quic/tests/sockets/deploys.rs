//! Restarts, draining, and the health check.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::time::Duration;

use repgraph::{DisconnectReason, ServerConfig};
use repgraph_quic::relay::Conditions;
use repgraph_quic::{Identity, QuicServer, QuicServerConfig};

use crate::rig::{PATIENCE, Rig, assert_says, engine, run_to_end, server_config};

/// Kills the server unheard, starts the next on its port, and returns how each client ends.
fn endings_after_a_restart(mut rig: Rig, mut next: QuicServerConfig) -> Vec<DisconnectReason> {
    let (relay, clear, dead) = (rig.relay(), Conditions::default(), Conditions::default().with_loss(1.0));
    rig.join_via(relay.local_addr(), 3);
    relay.set_conditions(dead, dead);
    next.listen = rig.server.local_addr();
    drop(rig.server);
    let _next = QuicServer::bind(engine(ServerConfig::default()), next).unwrap();
    relay.set_conditions(clear, clear);
    rig.clients.iter_mut().map(run_to_end).collect()
}

#[test]
fn a_restarted_server_tells_its_old_clients_though_it_has_fewer_threads() {
    let (config, mut engine) = (server_config(), ServerConfig::default());
    engine.outbound_shards = 3;
    for ending in endings_after_a_restart(Rig::with(engine, config.clone()), config) {
        assert_says(ending, &["may have restarted"]);
    }
}

#[test]
fn a_server_that_restarts_with_its_renewed_certificate_tells_them_too() {
    let (mut rig, renewed) = (Rig::new(), Identity::generate().unwrap());
    rig.server.set_identity(renewed.clone());
    for ending in endings_after_a_restart(rig, QuicServerConfig::new(renewed)) {
        assert_says(ending, &["may have restarted"]);
    }
}

#[test]
fn another_instance_with_the_same_key_cannot_end_a_connection() {
    let (config, mut other) = (server_config(), server_config());
    (other.identity, other.instance) = (config.identity.clone(), "another host".into());
    let endings = endings_after_a_restart(Rig::with(ServerConfig::default(), config), other);
    assert!(endings.iter().all(|ending| *ending == DisconnectReason::TimedOut), "{endings:?}");
}

#[test]
fn every_packet_of_a_crowd_of_unknown_connections_gets_a_smaller_reset() {
    let (rig, socket) = (Rig::new(), UdpSocket::bind("127.0.0.1:0").unwrap());
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    (0..100).for_each(|id| _ = socket.send_to(&[&[0x40][..], &[id; 49]].concat(), rig.server.local_addr()).unwrap());
    assert!((0..100).all(|_| socket.recv(&mut [0; 100]).unwrap() < 50));
}

#[test]
fn a_draining_server_takes_nobody_new_and_is_drained_when_the_last_has_left() {
    let mut rig = Rig::with_threads(2);
    assert!(!rig.server.is_drained());
    rig.join(2);
    rig.server.drain(Duration::MAX);
    rig.connect();
    assert_says(rig.last_words(), &["shutting down"]);
    rig.clients.pop();
    rig.run_until("one has left", |rig| rig.server.connections().count() == 1);
    rig.assert_replicates();
    assert!(!rig.server.is_drained());
    rig.clients.pop();
    rig.run_until("it is drained", |rig| rig.server.is_drained());
}

#[test]
fn a_client_in_its_handshake_when_the_drain_begins_is_turned_away() {
    let mut rig = Rig::new();
    rig.connect();
    crate::rig::repeat_until("the handshake has begun", || rig.server.transport_stats().handshakes == 1);
    rig.server.drain(Duration::MAX);
    assert_says(rig.last_words(), &["shutting down"]);
    assert!(rig.joined.is_empty());
}

#[test]
fn a_drain_ends_at_the_nearest_deadline_that_it_was_given() {
    let mut rig = Rig::new();
    rig.join(1);
    rig.server.drain(Duration::from_millis(100));
    rig.server.drain(Duration::MAX);
    rig.run_until("the time is up", |rig| rig.server.is_drained());
    rig.assert_replicates();
}

fn ask(address: SocketAddr, request: &[u8]) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

fn checked_rig() -> (Rig, SocketAddr) {
    let mut config = server_config();
    config.health = Some(config.listen);
    let rig = Rig::with(ServerConfig::default(), config);
    let address = rig.server.health_addr().unwrap();
    (rig, address)
}

#[test]
fn the_health_check_is_ready_from_the_first_frame_until_the_drain() {
    let (mut rig, address) = checked_rig();
    let statuses = || {
        ["/live", "/ready?probe=1"]
            .map(|path| ask(address, format!("GET {path} HTTP/1.1\r\nHost: game\r\n\r\n").as_bytes())[9..12].to_owned())
    };
    assert_eq!(statuses(), ["200", "503"]);
    rig.step();
    assert_eq!(statuses(), ["200", "200"]);
    rig.server.drain(Duration::MAX);
    assert_eq!(statuses(), ["200", "503"]);
    drop(rig);
    TcpListener::bind(address).unwrap();
}

#[test]
fn the_health_check_answers_past_silent_and_senseless_callers() {
    let (_rig, address) = checked_rig();
    let _silent: Vec<_> = (0..100).map(|_| TcpStream::connect(address).unwrap()).collect();
    assert_says(ask(address, &[0xff; 100]), &["400"]);
    assert_says(ask(address, &[b'A'; 8 * 1024]), &["400"]);
    assert_says(ask(address, b"GET / HTTP/1.0\r\n\r\n"), &["404", "/live and /ready"]);
    assert!(ask(address, b"HEAD /live HTTP/1.0\r\n\r\n").ends_with("\r\n\r\n"));
}

#[test]
fn a_health_port_in_use_is_named() {
    let (taken, mut config) = (TcpListener::bind("127.0.0.1:0").unwrap(), server_config());
    config.health = taken.local_addr().ok();
    let error = QuicServer::bind(engine(ServerConfig::default()), config).unwrap_err();
    assert_says(error, &["health check", &taken.local_addr().unwrap().to_string()]);
}
