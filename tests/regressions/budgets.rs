//! Budgets and datagram sizes at the ends of their ranges.

use std::time::Duration;

use repgraph::{ActorId, Call, Client, Replicate, Schema, ServerEvent};
use repgraph_sim::Rig;

#[derive(Replicate, Default)]
struct Sack {
    count: u32,
    cargo: Vec<u8>,
}

#[derive(Call)]
#[net(message, stream = "download")]
struct Download(Vec<u8>);

#[derive(Call)]
#[net(multicast)]
struct Rustle(Vec<u8>);

fn rig_with(budget: u32, datagram_size: usize, ticks_a_second: u32) -> Rig {
    let schema = Schema::builder().class::<Sack>().call::<Download>().call::<Rustle>().build().unwrap();
    let mut rig = Rig::with_config(schema, |config| {
        (config.budget, config.datagram_size, config.congestion_control) = (Some(budget), datagram_size, false);
    });
    rig.tick_length = Duration::from_secs(1) / ticks_a_second;
    rig.join();
    rig
}

/// Whether a large state and a small one that keeps changing both arrive within four seconds.
fn both_arrive(budget: u32, rate: u32, len: usize, download: usize) -> [bool; 2] {
    let mut rig = rig_with(budget, 256, rate);
    let [large, small] = [(); 2].map(|()| rig.server.spawn(Sack::default()).unwrap());
    rig.settle();
    rig.server.send(rig.connection(0), Download(vec![0; download])).unwrap();
    rig.run(rate as usize);
    rig.server.set(large, Sack::CARGO, vec![1; len]).unwrap();
    for count in 0..4 * rate {
        rig.server.set(small, Sack::COUNT, count).unwrap();
        rig.tick();
    }
    let shown = |sack| rig.client(0).actor(rig.id(sack)).unwrap().read::<Sack>().unwrap();
    [shown(large).cargo.len() == len, shown(small).count > 3 * rate]
}

fn assert_every_size_arrives(download: usize) {
    let mut stuck = Vec::new();
    for (budget, rate) in [(1_000, 30), (1_000, 60), (2_000, 60), (1_000, 128), (1_500, 128), (4_000, 128)] {
        let fates = (190..245).map(|len| (len, both_arrive(budget, rate, len, download)));
        stuck.extend(fates.filter(|fate| fate.1 != [true; 2]).map(|fate| (budget, rate, fate)));
    }
    assert_eq!(stuck, []);
}

#[test]
fn a_state_that_just_fits_a_datagram_arrives_though_a_ticks_budget_is_less_than_a_header() {
    assert_every_size_arrives(0);
}

#[test]
fn so_does_it_during_a_download() {
    assert_every_size_arrives(100_000);
}

#[test]
fn spawns_that_wait_for_a_stream_do_not_keep_the_budget_from_it() {
    let mut rig = rig_with(1_000, 256, 30);
    let former = rig.server.spawn_with_id(ActorId(1), Sack::default()).unwrap();
    rig.settle();
    rig.server.call(former, Rustle(vec![0; 2_000])).unwrap();
    rig.server.despawn(former).unwrap();
    // It waits for its predecessor's call, and its children for it.
    let parent = rig.server.spawn_with_id(ActorId(1), Sack::default()).unwrap();
    for _ in 0..30 {
        let child = rig.server.spawn(Sack::default()).unwrap();
        rig.server.attach(child, parent).unwrap();
    }
    rig.run(15 * 30);
    assert_eq!(rig.client(0).actors().count(), 31);
}

#[test]
fn a_tiny_saturated_budget_is_not_spent_on_headers() {
    let mut rig = rig_with(1_000, 1_200, 60);
    let before = rig.server.connection_stats(rig.connection(0)).unwrap().link;
    (0..1_000).for_each(|_| _ = rig.server.spawn(Sack::default()).unwrap());
    // The first datagram has what was saved up.
    rig.run(2 * 60);
    let stats = rig.server.connection_stats(rig.connection(0)).unwrap();
    let datagrams = stats.link.datagrams_sent - before.datagrams_sent;
    assert!(stats.is_saturated && datagrams <= 2_000 / 40, "{datagrams} datagrams");
}

#[test]
fn state_rides_along_with_acks_that_would_take_the_whole_budget() {
    for rate in [60, 90, 128] {
        let mut rig = rig_with(1_000, 1_200, rate);
        (0..1_000).for_each(|_| _ = rig.server.spawn(Sack::default()).unwrap());
        let mut count_after_a_second = || {
            for _ in 0..rate {
                rig.peers[0].client.send(Download(Vec::new())).unwrap();
                rig.tick();
            }
            rig.client(0).actors().count()
        };
        let (first, second) = (count_after_a_second(), count_after_a_second());
        assert!(second > first + 20, "{first} and then {second} at {rate} Hz");
    }
}

#[test]
fn a_saturated_link_uses_95_percent_of_its_rate_at_any_datagram_size() {
    const TICKS: u32 = 90;
    let mut wasteful = Vec::new();
    for (budget, size, cargo) in [
        (8_000, 256, 0),
        (64_000, 256, 0),
        (400_000, 256, 0),
        (400_000, 256, 130),
        (400_000, 400, 0),
        (64_000, 1200, 620),
        (1_000_000, 1200, 620),
        (64_000, 16_384, 0),
    ] {
        let (mut rig, mut random) = (rig_with(budget, size, 30), fastrand::Rng::with_seed(1));
        let count = budget as usize / 30 * 3 / (6 + cargo);
        let sacks: Vec<_> = (0..count).map(|_| rig.server.spawn(Sack::default()).unwrap()).collect();
        rig.settle();
        let mut bytes = 0;
        for _ in 0..TICKS {
            rig.server.set_many(Sack::COUNT, sacks.iter().map(|&sack| (sack, random.u32(..)))).unwrap();
            rig.server.set_many(Sack::CARGO, sacks.iter().map(|&sack| (sack, vec![random.u8(..); cargo]))).unwrap();
            rig.tick();
            rig.take_events(0);
            bytes += rig.peers[0].last_sent.iter().map(Vec::len).sum::<usize>();
        }
        assert!(rig.server.connection_stats(rig.connection(0)).unwrap().is_saturated);
        let used = bytes as f64 / f64::from(budget * TICKS / 30);
        wasteful.extend((used < 0.95).then_some((budget, size, cargo, used)));
    }
    assert_eq!(wasteful, []);
}

#[test]
fn a_saturated_link_uses_its_rate_when_spawns_share_a_parent() {
    const TICKS: u32 = 20;
    let mut wasteful = Vec::new();
    for (budget, size, children) in [(16_000, 256, 5), (64_000, 256, 5), (64_000, 1_200, 30), (400_000, 1_200, 100)] {
        let mut rig = rig_with(budget, size, 20);
        rig.settle();
        for _ in 0..budget as usize * 2 / (100 + 8 * children) {
            let parent = rig.server.spawn(Sack { count: 0, cargo: vec![1; 100] }).unwrap();
            for count in 0..children as u32 {
                let child = rig.server.spawn(Sack { count: !count, cargo: Vec::new() }).unwrap();
                rig.server.attach(child, parent).unwrap();
            }
        }
        let mut bytes = 0;
        for _ in 0..TICKS {
            rig.tick();
            bytes += rig.peers[0].last_sent.iter().map(Vec::len).sum::<usize>();
        }
        assert!(rig.server.connection_stats(rig.connection(0)).unwrap().is_saturated);
        let used = bytes as f64 / f64::from(budget * TICKS / 20);
        wasteful.extend((used < 0.95).then_some((budget, size, used)));
    }
    assert_eq!(wasteful, []);
}

#[test]
fn spawns_that_wait_for_a_stream_do_not_keep_the_budget_from_other_state() {
    let mut rig = rig_with(4_000, 256, 30);
    let former = rig.server.spawn_with_id(ActorId(1), Sack::default()).unwrap();
    let bystander = rig.server.spawn(Sack::default()).unwrap();
    rig.settle();
    rig.server.call(former, Rustle(vec![0; 50_000])).unwrap();
    rig.server.despawn(former).unwrap();
    let parent = rig.server.spawn_with_id(ActorId(1), Sack::default()).unwrap();
    for _ in 0..100 {
        let child = rig.server.spawn(Sack::default()).unwrap();
        rig.server.attach(child, parent).unwrap();
    }
    rig.run(60);
    rig.server.set(bystander, Sack::COUNT, 7).unwrap();
    rig.run(3);
    assert!(rig.client(0).actor(ActorId(1)).is_some() && rig.client(0).actors().count() == 2);
    assert_eq!(rig.client(0).actor(rig.id(bystander)).unwrap().get(Sack::COUNT), Some(7));
}

#[test]
fn a_state_that_just_fits_a_datagram_is_not_kept_waiting_by_larger_ones() {
    let mut stuck = Vec::new();
    for len in 190..230 {
        let mut rig = rig_with(2_000, 256, 60);
        let [first, second, just_fits] = [(); 3].map(|()| rig.server.spawn(Sack::default()).unwrap());
        rig.settle();
        // The first fills the bulk stream, and the second waits for it.
        for large in [first, second] {
            rig.server.set(large, Sack::CARGO, vec![1; 300_000]).unwrap();
            rig.run(10);
        }
        rig.server.set(just_fits, Sack::CARGO, vec![1; len]).unwrap();
        rig.run(2 * 60);
        let shown = rig.client(0).actor(rig.id(just_fits)).unwrap().read::<Sack>().unwrap();
        stuck.extend(shown.cargo.is_empty().then_some(len));
    }
    assert_eq!(stuck, []);
}

#[test]
fn acks_on_every_tick_leave_room_for_a_state_or_a_message_of_any_size() {
    for (len, is_message) in [(100, false), (100, true), (1_100, false), (3_000, true)] {
        let mut rig = rig_with(1_000, 1_200, 128);
        let talk = |rig: &mut Rig, seconds: usize| {
            for _ in 0..seconds * 128 {
                rig.peers[0].client.send(Download(Vec::new())).unwrap();
                rig.tick();
            }
            rig.take_events(0)
        };
        // They spend what the bucket had saved.
        (0..400).for_each(|_| _ = rig.server.spawn(Sack::default()).unwrap());
        talk(&mut rig, 20);
        if is_message {
            rig.server.send(rig.connection(0), Download(vec![1; len])).unwrap();
        } else {
            rig.server.spawn(Sack { count: 0, cargo: vec![1; len] }).unwrap();
        }
        assert_eq!(talk(&mut rig, 12).len(), 1, "{len} bytes, in a message: {is_message}");
    }
}

#[test]
fn a_clients_acks_leave_room_for_its_messages() {
    let mut rig = rig_with(64_000, 1_200, 128);
    let mut config = rig.client_config();
    config.budget = Some(1_000);
    let peer = rig.connect(Client::new(rig.server.world().schema().clone(), config).unwrap());
    rig.tick_until(|rig| rig.client(peer).is_connected());
    let sack = rig.server.spawn(Sack::default()).unwrap();
    rig.peers[peer].client.send(Download(vec![1; 3_000])).unwrap();
    rig.events.clear();
    for count in 0..12 * 128 {
        rig.server.set(sack, Sack::COUNT, count).unwrap();
        rig.tick();
    }
    assert!(matches!(rig.events[..], [ServerEvent::Message { .. }]), "{:?}", rig.events);
}

#[test]
fn children_of_a_state_that_waits_for_a_stream_do_not_starve_others() {
    for is_held_back_itself in [false, true] {
        let mut rig = rig_with(8_000, 1_200, 30);
        let [ahead, parent, bystander] = [(); 3].map(|()| rig.server.spawn(Sack::default()).unwrap());
        let children = [(); 100].map(|()| rig.server.spawn(Sack::default()).unwrap());
        children.iter().for_each(|&child| rig.server.attach(child, parent).unwrap());
        rig.settle();
        rig.server.set(ahead, Sack::CARGO, vec![1; 600_000]).unwrap();
        rig.run(2);
        if is_held_back_itself {
            let top = rig.server.spawn(Sack { count: 0, cargo: vec![1; 2_000] }).unwrap();
            rig.server.attach(parent, top).unwrap();
        } else {
            rig.server.set(parent, Sack::CARGO, vec![1; 2_000]).unwrap();
        }
        let mut random = fastrand::Rng::with_seed(1);
        for tick in 0..60 {
            rig.server.set_many(Sack::COUNT, children.map(|child| (child, random.u32(..)))).unwrap();
            rig.server.set(bystander, Sack::COUNT, u32::from(tick >= 30)).unwrap();
            rig.tick();
        }
        assert_eq!(rig.client(0).get(rig.id(bystander), Sack::COUNT), Some(1), "{is_held_back_itself}");
    }
}
