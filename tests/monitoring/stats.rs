//! The whole server's counts.

use super::common::LOSSY;
use super::*;

#[test]
fn what_was_sent_is_still_counted_when_its_connection_is_gone() {
    let mut rig = crowd(3);
    rig.set_links(LOSSY);
    let sent = play(&mut rig);
    let before = rig.server.stats();
    let each: Vec<_> = rig.server.connections().map(|id| rig.server.connection_stats(id).unwrap()).collect();
    assert_eq!((before.bytes_sent, before.datagrams_sent), (bytes_in(&sent), sent.len() as u64));
    assert_eq!(before.datagrams_lost, each.iter().map(|stats| stats.link.datagrams_lost).sum());
    assert_eq!(before.datagrams_acked, each.iter().map(|stats| stats.link.datagrams_acked).sum());
    assert_eq!(before.channels, each.iter().map(|stats| stats.channels).sum());
    assert_eq!((before.actors, before.connections, before.connections_opened), (21, 3, 3));

    rig.server.abort(rig.connection(1), "gone").unwrap();
    let mut expected = before;
    (expected.connections, expected.channels) = (2, before.channels - each[1].channels);
    assert_eq!(rig.server.stats(), expected);
}

#[test]
fn ticks_logins_and_what_comes_in_are_counted() {
    let mut rig = crowd(2);
    rig.tick();
    let stats = rig.server.stats();
    assert_eq!((stats.ticks, stats.pending_logins, stats.connections), (1, 2, 0));
    rig.settle();
    rig.peers[0].client.send(Chat("hello".into())).unwrap();
    rig.settle();
    rig.server.handle_datagram(rig.connection(0), &[0; 40], rig.time()).unwrap_err();

    let (stats, links) = (rig.server.stats(), rig.peers.iter().map(|peer| peer.up.counters()));
    assert_eq!(stats.bytes_received, 40 + links.clone().map(|link| link.received_bytes).sum::<u64>());
    assert_eq!(stats.datagrams_received, 1 + links.map(|link| link.received).sum::<u64>());
    assert_eq!((stats.datagrams_rejected, stats.calls_received, stats.pending_logins), (1, 1, 0));
}

#[test]
fn a_connection_is_saturated_while_its_budget_holds_something_back() {
    let mut rig = crowd(2);
    rig.settle();
    rig.server.set_budget(rig.connection(0), Some(1000)).unwrap();
    rig.server.set_budget(rig.connection(1), None).unwrap();
    for _ in 0..50 {
        rig.server.spawn(Soldier { name: "x".repeat(100), ..Soldier::default() }).unwrap();
    }
    rig.tick();
    let is_saturated = [0, 1].map(|peer| rig.server.connection_stats(rig.connection(peer)).unwrap().is_saturated);
    assert_eq!((is_saturated, rig.server.stats().saturated_connections), ([true, false], 1));
    rig.settle();
    assert_eq!(rig.server.stats().saturated_connections, 0);
}
