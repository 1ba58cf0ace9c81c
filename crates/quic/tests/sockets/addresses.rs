//! Hosts with several addresses, and clients whose addresses change.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use repgraph::ServerConfig;
use repgraph_quic::relay::Conditions;
use repgraph_quic::{ClientPool, Limits, QuicServer};

use crate::rig::{Letter, Rig, assert_says, engine, new_client, repeat_until, server_config};

fn listening_on(ip: impl Into<IpAddr>, limit: impl FnOnce(&mut Limits)) -> Rig {
    let (mut engine, mut config) = (ServerConfig::default(), server_config());
    engine.outbound_shards = 2;
    config.listen.set_ip(ip.into());
    limit(&mut config.limits);
    Rig::with(engine, config)
}

fn at(rig: &Rig, ip: impl Into<IpAddr>) -> SocketAddr {
    (ip.into(), rig.server.local_addr().port()).into()
}

/// A client drops what comes from any address but the one that it called. Linux has all of 127/8 on loopback.
#[cfg(target_os = "linux")]
fn assert_answers_from_each_ipv4_address(rig: &mut Rig) {
    for last in [1, 2, 3] {
        rig.join_via(at(rig, [127, 0, 0, last]), 3);
    }
    assert!(rig.joined.iter().all(|&id| rig.server.remote_addr(id).unwrap().ip() == Ipv4Addr::LOCALHOST));
}

#[test]
#[cfg(target_os = "linux")]
fn a_wildcard_answers_from_the_address_that_was_called() {
    assert_answers_from_each_ipv4_address(&mut listening_on(Ipv4Addr::UNSPECIFIED, |limits| limits.unproven = 2));
}

#[test]
#[ignore = "needs IPv6 on loopback"]
fn ipv6_works() {
    let mut rig = listening_on(Ipv6Addr::LOCALHOST, |_| ());
    rig.join(2);
    assert!(rig.server.remote_addr(rig.joined[0]).unwrap().is_ipv6());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs IPv6 on loopback"]
fn the_ipv6_wildcard_serves_both_families_side_by_side() {
    let mut rig = listening_on(Ipv6Addr::UNSPECIFIED, |limits| limits.unproven = 2);
    assert_answers_from_each_ipv4_address(&mut rig);
    rig.join_via(at(&rig, Ipv6Addr::LOCALHOST), 3);
    assert_eq!(rig.server.remote_addr(rig.joined[9]).unwrap().ip(), Ipv6Addr::LOCALHOST);
    assert_eq!(rig.server.transport_stats().dropped_out, 0);
}

#[test]
#[ignore = "needs IPv6 on loopback"]
fn a_host_that_stalls_its_handshakes_and_fills_its_line_keeps_no_other_out() {
    let mut rig = listening_on(Ipv6Addr::UNSPECIFIED, |limits| {
        (limits.handshakes, limits.waiting, limits.unproven, limits.joining_per_host) = (8, 16, 0, 4);
    });
    let mut hog = ClientPool::new(rig.client_config(at(&rig, Ipv4Addr::LOCALHOST))).unwrap();
    (0..60).for_each(|_| _ = hog.connect(new_client()).unwrap());
    hog.transmit();
    repeat_until("each was asked for proof", || rig.server.transport_stats().packets_sent == 60);
    hog.receive();
    hog.transmit();
    repeat_until("the hog holds its places", || rig.server.transport_stats().handshakes >= 4);
    rig.join_via(at(&rig, Ipv6Addr::LOCALHOST), 10);
    let stats = rig.server.transport_stats();
    assert_eq!((stats.handshakes, stats.failed_handshakes), (4, 0));
}

#[test]
fn a_port_that_several_threads_share_is_still_in_use_to_another_server() {
    let (first, mut config, mut threaded) = (Rig::with_threads(2), server_config(), ServerConfig::default());
    (config.listen, threaded.outbound_shards) = (first.server.local_addr(), 2);
    assert_says(QuicServer::bind(engine(threaded), config).unwrap_err(), &["already in use"]);
}

#[test]
fn an_address_that_never_answers_is_never_reported() {
    let (mut rig, clear) = (Rig::new(), Conditions::default());
    let relay = rig.relay();
    rig.join_via(relay.local_addr(), 1);
    let proven = rig.server.remote_addr(rig.joined[0]);
    relay.set_conditions(clear, clear.with_loss(1.0));
    for count in 1..=20 {
        if count % 10 == 1 {
            relay.change_addresses().unwrap();
        }
        rig.clients[0].send(Letter { bytes: vec![count as u8; 500] }).unwrap();
        rig.run_until("its letter arrives", |rig| rig.letters.len() == count);
        assert_eq!(rig.server.remote_addr(rig.joined[0]), proven);
    }
    relay.set_conditions(clear, clear);
    rig.run_until("it has proven the address", |rig| rig.server.remote_addr(rig.joined[0]) != proven);
    rig.assert_replicates();
}

#[test]
fn clients_whose_addresses_change_keep_their_connections() {
    let mut rig = Rig::with_threads(4);
    let relay = rig.relay();
    rig.join_via(relay.local_addr(), 6);
    let addresses = |rig: &Rig| rig.joined.iter().map(|&id| rig.server.remote_addr(id).unwrap()).collect::<Vec<_>>();
    for _ in 0..2 {
        let before = addresses(&rig);
        relay.change_addresses().unwrap();
        rig.assert_replicates();
        rig.run_until("each has moved", |rig| addresses(rig).iter().zip(&before).all(|(now, then)| now != then));
    }
    assert_eq!((rig.joined.len(), rig.left.len()), (6, 0));
}
