//! Every queue has a limit. A full one refuses or holds back, and loses nothing that it took.

use repgraph::{DatagramError, DisconnectReason, Error, Vec3};
use repgraph_sim::Rig;

use crate::fixture::*;

/// Sends counts until the queue is full, and returns those that it took.
fn fill(mut send: impl FnMut(Count) -> repgraph::Result<()>, limit: usize) -> Vec<u32> {
    let taken: Vec<u32> = (0..10_000).take_while(|&count| send(Count(count)).is_ok()).collect();
    assert!(
        matches!(send(Count(u32::MAX)), Err(Error::Limit { name: "max_reliable_queue", limit: named, .. }) if named == limit)
    );
    assert!(taken.len() > limit / 10);
    taken
}

#[test]
fn a_full_reliable_queue_refuses_the_send_and_delivers_what_it_took() {
    let (mut rig, barrel) = two_clients(|config| config.max_reliable_queue = 2000);
    rig.peers[SUSPECT].is_stalled = true;
    let connection = rig.connection(SUSPECT);
    let taken = fill(|count| rig.server.send(connection, count), 2000);
    assert_bystander_is_served(&mut rig, barrel);
    rig.peers[SUSPECT].is_stalled = false;
    rig.settle();
    assert_eq!(counts_on_client(rig.take_events(SUSPECT)), taken);
    rig.server.send(connection, Count(0)).unwrap();
}

#[test]
fn so_does_a_clients() {
    let mut rig = Rig::new(schema());
    let player = join_with(&mut rig, |config| config.max_reliable_queue = 2000);
    let taken = fill(|count| rig.peers[player].client.send(count), 2000);
    rig.settle();
    assert_eq!(counts_on_server(&mut rig), taken);
}

#[test]
fn a_full_stream_leaves_the_others_open() {
    let (mut rig, barrel) = two_clients(|_| ());
    let connection = rig.connection(BYSTANDER);
    rig.server.send(connection, File(vec![1; 4900])).unwrap();
    let refused = rig.server.send(connection, File(vec![1; 200]));
    assert!(matches!(refused, Err(Error::Limit { name: "the stream's max_queue", limit: 5000, .. })));
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn a_multicast_ends_only_the_connection_whose_queue_is_full() {
    let (mut rig, barrel) = two_clients(|config| config.max_reliable_queue = 2000);
    rig.peers[SUSPECT].is_stalled = true;
    for _ in 0..5 {
        rig.server.call(barrel, Blast(vec![1; 600])).unwrap();
        rig.tick();
    }
    assert_ends_at(&mut rig, SUSPECT, "max_reliable_queue is limited to 2000");
    let events = rig.take_events(BYSTANDER);
    assert_eq!(events.iter().filter(|event| matches!(event, repgraph::ClientEvent::Call(..))).count(), 5);
}

#[test]
fn a_client_waits_while_the_game_does_not_poll_its_calls() {
    let (mut rig, barrel) = two_clients(|config| config.max_queued_call_bytes = 1000);
    let (connection, mut refused) = (rig.connection(SUSPECT), 0);
    for count in 0..100 {
        rig.peers[SUSPECT].client.send(Count(count)).unwrap();
        rig.tick_server();
        let now = rig.time();
        while let Some(datagram) = rig.peers[SUSPECT].client.poll_datagram(now) {
            let used = rig.server.handle_datagram(connection, datagram, now);
            refused += usize::from(used == Err(DatagramError::Backlog.into()));
        }
    }
    assert!(refused > 70 && rig.server.connection_stats(connection).unwrap().calls_received < 30);
    rig.settle();
    assert_eq!(counts_on_server(&mut rig), Vec::from_iter(0..100));
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn the_server_waits_while_a_client_does_not_poll_its_events() {
    let mut rig = Rig::new(schema());
    let player = join_with(&mut rig, |config| config.max_queued_event_bytes = 2000);
    for count in 0..100 {
        rig.server.send(rig.connection(player), Count(count)).unwrap();
        rig.tick_server();
        let (now, peer) = (rig.now, &mut rig.peers[player]);
        while let Some(datagram) = peer.down.receive(now) {
            peer.client.handle_datagram(&datagram, now.into()).ok();
        }
    }
    let mut counts = counts_on_client(std::iter::from_fn(|| rig.peers[player].client.poll_event()).collect());
    assert!(counts.len() < 40);
    rig.settle();
    counts.extend(counts_on_client(rig.take_events(player)));
    assert_eq!(counts, Vec::from_iter(0..100));
}

#[test]
fn an_undrained_connection_sends_no_more_and_then_catches_up() {
    let (mut rig, barrel) = two_clients(|config| config.max_undrained_datagrams = 8);
    for count in 0..60 {
        rig.server.set_position(barrel, Vec3::X * count as f32).unwrap();
        rig.server.send(rig.connection(SUSPECT), Count(count)).unwrap();
        rig.now += rig.tick_length;
        rig.server.tick(rig.time());
    }
    let queued: Vec<_> =
        std::iter::from_fn(|| rig.server.poll_datagram().map(|datagram| datagram.connection)).collect();
    for peer in [BYSTANDER, SUSPECT] {
        assert_eq!(queued.iter().filter(|&&connection| connection == rig.connection(peer)).count(), 8);
    }
    rig.settle();
    assert_eq!(counts_on_client(rig.take_events(SUSPECT)), Vec::from_iter(0..60));
    assert_eq!(rig.client(SUSPECT).get(rig.id(barrel), Barrel::POSITION), Some(Vec3::X * 59.0));
}

#[test]
fn a_shard_that_nobody_drains_costs_only_its_own_connections() {
    let (mut rig, barrel) = two_clients(|config| (config.outbound_shards, config.max_undrained_datagrams) = (2, 8));
    let mut drains = rig.server.take_drains();
    for step in 0..320 {
        rig.server.set_position(barrel, Vec3::X * (step % 100) as f32).unwrap();
        rig.tick_server();
        while let Some(datagram) = drains[0].poll_datagram() {
            rig.peers[BYSTANDER].down.send(datagram.bytes, rig.now);
        }
        rig.tick_clients();
        assert_eq!(rig.client(BYSTANDER).get(rig.id(barrel), Barrel::POSITION), Some(Vec3::X * (step % 100) as f32));
    }
    assert_eq!(ending(&rig, SUSPECT), Some(DisconnectReason::TimedOut));
    assert_eq!(std::iter::from_fn(|| drains[1].poll_datagram().map(drop)).count(), 8);
}

#[test]
fn a_drain_that_lags_holds_only_a_moment_of_the_budget() {
    for (budget, expected) in [(Some(64_000), 16), (Some(192_000), 40), (None, 100)] {
        let (mut rig, barrel) = two_clients(|config| config.budget = budget);
        let (mut drain, suspect) = (rig.server.take_drains().remove(0), rig.connection(SUSPECT));
        for step in 1..=100 {
            rig.server.set_position(barrel, Vec3::X * step as f32).unwrap();
            rig.tick_server();
        }
        let queued = std::iter::from_fn(|| drain.poll_datagram().map(|datagram| datagram.connection));
        assert_eq!(queued.filter(|&connection| connection == suspect).count(), expected, "{budget:?}");
    }
}

/// Sends 400 unreliable messages of a kilobyte in one tick, and returns the numbers of those that arrive.
fn voices_heard(budget: Option<u32>) -> Vec<u32> {
    let (mut rig, barrel) = two_clients(|config| config.budget = budget);
    (0..400).for_each(|number| rig.server.send(rig.connection(SUSPECT), Voice(number, vec![0; 1024])).unwrap());
    assert_bystander_is_served(&mut rig, barrel);
    rig.settle();
    let heard = rig.take_events(SUSPECT).into_iter().filter_map(|event| match event {
        repgraph::ClientEvent::Message { payload, .. } => payload.get().map(|Voice(number, _)| number),
        _ => None,
    });
    heard.collect()
}

#[test]
fn the_oldest_unreliable_calls_are_dropped_past_256_kibibytes() {
    let heard = voices_heard(None);
    assert!((245..256).contains(&heard.len()), "{}", heard.len());
    assert_eq!(heard, Vec::from_iter(400 - heard.len() as u32..400));
}

#[test]
fn unreliable_calls_wait_a_quarter_second_for_the_budget() {
    let heard = voices_heard(Some(40_000)).len();
    assert!((9..=12).contains(&heard), "{heard}");
}

/// A tear-off's last state goes in the calls' stream, and nothing refuses it.
#[test]
fn the_engines_own_messages_end_a_connection_at_twice_the_queue_limit_and_4_mebibytes() {
    let (mut rig, barrel) = two_clients(|config| (config.budget, config.max_reliable_queue) = (None, 100_000));
    rig.peers[SUSPECT].is_stalled = true;
    let mut longest = 0;
    while let Ok(backlog) = rig.server.backlog::<Count>(rig.connection(SUSPECT)) {
        longest = backlog;
        let wreck = rig.server.spawn(Barrel { items: vec![9; 20_000], ..Barrel::default() }).unwrap();
        rig.server.tear_off(wreck).unwrap();
        rig.tick();
    }
    assert!((4 * MIB + 100_000..=4 * MIB + 200_000).contains(&longest), "{longest}");
    assert_ends_at(&mut rig, SUSPECT, "max_reliable_queue is limited to 100000");
    assert_bystander_is_served(&mut rig, barrel);
}
