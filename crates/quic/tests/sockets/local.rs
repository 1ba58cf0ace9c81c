//! A listen server.

use repgraph::{Client, ConnectionId};

use crate::rig::{Beacon, Letter, Rig, assert_says, ending, new_client};

fn exchange(rig: &mut Rig, connection: ConnectionId, client: &mut Client) {
    let now = rig.server.now();
    while let Some((to, bytes)) = rig.server.poll_local_datagram() {
        assert_eq!(to, connection);
        client.handle_datagram(&bytes, now).ok();
    }
    while client.poll_event().is_some() {}
    while let Some(bytes) = client.poll_datagram(now) {
        rig.server.handle_datagram(connection, bytes, now).ok();
    }
}

#[test]
fn a_local_client_plays_beside_remote_ones_and_is_told_why_it_ends() {
    let (mut rig, mut host) = (Rig::with_threads(2), new_client());
    let connection = rig.server.connect_local().unwrap();
    rig.connect();
    rig.connect();
    rig.server.set(rig.beacon, Beacon::VALUE, 7).unwrap();
    let id = rig.beacon_id();
    rig.run_until("all three have the beacon", |rig| {
        exchange(rig, connection, &mut host);
        host.get(id, Beacon::VALUE) == Some(7)
            && rig.clients.iter().all(|client| client.get(id, Beacon::VALUE) == Some(7))
    });
    assert_eq!(rig.server.remote_addr(connection), None);

    host.send(Letter { bytes: vec![3; 5_000] }).unwrap();
    rig.run_until("the host's letter arrives", |rig| {
        exchange(rig, connection, &mut host);
        rig.letters == [Letter { bytes: vec![3; 5_000] }]
    });

    rig.server.disconnect(connection, "the match is over").unwrap();
    rig.run_until("the host is told", |rig| {
        exchange(rig, connection, &mut host);
        ending(&host).is_some()
    });
    assert_says(ending(&host).unwrap(), &["the match is over"]);
    rig.assert_replicates();
}
