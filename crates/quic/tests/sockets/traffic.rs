use std::net::UdpSocket;
use std::time::{Duration, Instant};

use repgraph::ServerConfig;
use repgraph_quic::relay::Conditions;
use repgraph_quic::{ClientPool, Identity, QuicServerConfig};

use crate::rig::{Beacon, Letter, Rig, new_client, server_config};

fn long_letter() -> Letter {
    Letter { bytes: (0..30_000_u32).map(|at| (at % 251) as u8).collect() }
}

#[test]
fn a_server_is_reachable_only_from_its_own_machine_by_default() {
    assert!(QuicServerConfig::new(Identity::generate().unwrap()).listen.ip().is_loopback());
}

#[test]
fn state_goes_down_and_messages_come_up() {
    let mut rig = Rig::new();
    rig.join(1);
    rig.clients[0].send(long_letter()).unwrap();
    rig.run_until("the letter arrives", |rig| !rig.letters.is_empty());
    assert_eq!(rig.letters, [long_letter()]);
}

#[test]
fn a_tick_of_many_full_datagrams_arrives() {
    let mut config = ServerConfig::default();
    config.budget = None;
    let mut rig = Rig::with(config, server_config());
    rig.join(1);
    (0..5_000).for_each(|value| _ = rig.server.spawn(Beacon { value: u64::MAX - value }).unwrap());
    rig.run_until("the client has them all", |rig| rig.clients[0].len() == 5_001);
    assert_eq!(rig.server.transport_stats().dropped_out, 0);
}

#[test]
fn a_pool_of_clients_is_served_by_several_threads() {
    let mut rig = Rig::with_threads(3);
    let mut pool = ClientPool::new(rig.client_config(rig.server.local_addr())).unwrap();
    (0..100).for_each(|index| assert_eq!(pool.connect(new_client()).unwrap(), index));
    let (beacon, mut has_beacon) = (rig.beacon_id(), [false; 100]);
    rig.run_until("each is reported with the beacon", |_| {
        pool.receive();
        while let Some(index) = pool.poll_active() {
            has_beacon[index] = pool[index].contains(beacon);
        }
        pool.transmit();
        has_beacon == [true; 100]
    });
    assert_eq!(rig.server.connections().count(), 100);
}

#[test]
fn a_lossy_slow_link_still_delivers_everything() {
    let mut rig = Rig::new();
    let (relay, bad) = (rig.relay(), Conditions::default().with_delay(Duration::from_millis(20)));
    relay.set_conditions(bad.with_loss(0.1), bad.with_loss(0.1));
    rig.join_via(relay.local_addr(), 1);
    relay.set_conditions(bad.with_loss(0.3), bad.with_loss(0.3));
    rig.clients[0].send(long_letter()).unwrap();
    rig.run_until("the letter arrives", |rig| !rig.letters.is_empty());
    (0..10).for_each(|_| rig.assert_replicates());
    assert_eq!(rig.letters, [long_letter()]);
}

#[test]
fn a_slow_link_lowers_the_budget_until_it_recovers() {
    let mut rig = Rig::new();
    let (relay, clear) = (rig.relay(), Conditions::default().with_delay(Duration::from_millis(20)));
    relay.set_conditions(clear, clear);
    rig.join_via(relay.local_addr(), 1);
    let beacons: Vec<_> = (0..500).map(|_| rig.server.spawn(Beacon { value: 0 }).unwrap()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut churn = |rig: &mut Rig| {
        rig.server.set_many(Beacon::VALUE, beacons.iter().map(|&beacon| (beacon, random.u64(..)))).unwrap();
        rig.server.connection_stats(rig.joined[0]).unwrap().budget.unwrap()
    };
    relay.set_conditions(clear, clear.with_rate(24_000, Duration::from_secs(1)));
    let mut fits_since = None;
    rig.run_until("the budget has fitted the link for a second", |rig| {
        fits_since = (12_000..24_000).contains(&churn(rig)).then(|| fits_since.unwrap_or_else(Instant::now));
        fits_since.is_some_and(|since| since.elapsed() >= Duration::from_secs(1))
    });
    relay.set_conditions(clear, clear);
    rig.run_until("the budget is whole again", |rig| churn(rig) == 64_000);
}

#[test]
fn stray_packets_disturb_nobody() {
    let mut rig = Rig::with_threads(2);
    rig.join(1);
    let (stray, mut random) = (UdpSocket::bind("127.0.0.1:0").unwrap(), fastrand::Rng::with_seed(1));
    for size in (0..2_000).step_by(7) {
        let mut packet = vec![0; size];
        random.fill(&mut packet);
        if size % 2 == 0 && size > 6 {
            // The start of a client's first packet.
            packet[..6].copy_from_slice(&[0xc0, 0, 0, 0, 1, 8]);
        }
        stray.send_to(&packet, rig.server.local_addr()).unwrap();
    }
    rig.join(1);
    rig.run_until("only the two clients are held", |rig| rig.server.transport_stats().connections == 2);
}

#[test]
fn a_long_fat_link_is_kept_full_and_loses_nothing() {
    const RATE: u32 = 1_000_000;
    let mut config = ServerConfig::default();
    config.budget = Some(RATE);
    let mut rig = Rig::with(config, server_config());
    let (relay, long) = (rig.relay(), Conditions::default().with_delay(Duration::from_millis(150)));
    relay.set_conditions(long, long.with_rate(RATE, Duration::from_millis(300)));
    rig.join_via(relay.local_addr(), 1);
    let beacons: Vec<_> = (0..3_000).map(|_| rig.server.spawn(Beacon { value: 0 }).unwrap()).collect();
    let (mut random, mut most_in_flight) = (fastrand::Rng::with_seed(1), 0);
    let mut ack_only = None;
    rig.run_until("3 MB have gone, with a window that was nearly full", |rig| {
        rig.server.set_many(Beacon::VALUE, beacons.iter().map(|&beacon| (beacon, random.u64(..)))).unwrap();
        let link = rig.server.connection_stats(rig.joined[0]).unwrap().link;
        let unanswered = link.datagrams_sent - link.datagrams_acked;
        most_in_flight = most_in_flight.max(unanswered.saturating_sub(*ack_only.get_or_insert(unanswered)));
        link.bytes_sent > 3 * u64::from(RATE) && most_in_flight > 230
    });
    let pairs: Vec<_> =
        beacons.iter().map(|&it| (rig.server.id(it).unwrap(), rig.server.get(it, Beacon::VALUE).ok())).collect();
    rig.run_until("the client is exact", |rig| {
        pairs.iter().all(|&(id, value)| rig.clients[0].get(id, Beacon::VALUE) == value)
    });
    assert_eq!(rig.server.connection_stats(rig.joined[0]).unwrap().link.datagrams_lost, 0);
}
