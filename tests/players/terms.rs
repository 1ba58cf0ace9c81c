//! What is set for one connection: its send rate, the groups that it is in, and reading them back.

use repgraph::{ActorId, Dormancy, GroupId, Wait};

use crate::*;

#[test]
fn a_slow_connection_is_sent_its_share_of_the_datagrams_and_misses_nothing() {
    let mut rig = Rig::new(schema());
    rig.tick_length = Duration::from_secs(1) / 60;
    let [(phone, pawn), (desk, _)] = [(); 2].map(|()| join_with_pawn(&mut rig));
    rig.server.set_send_rate(rig.connection(phone), Some(10.0)).unwrap();
    let sent = |rig: &Rig, peer| rig.server.connection_stats(rig.connection(peer)).unwrap().link.datagrams_sent;
    let before = [phone, desk].map(|peer| sent(&rig, peer));
    let mut waited = 0;
    for tick in 1..=600 {
        rig.server.set_position(pawn, Vec3::X * (tick % 100) as f32).unwrap();
        rig.server.broadcast(Ping(tick)).unwrap();
        rig.tick();
        waited += u32::from(rig.server.explain(rig.connection(phone), pawn).unwrap().wait == Some(Wait::SendRate));
    }
    assert!((99..=101).contains(&(sent(&rig, phone) - before[0])), "{}", sent(&rig, phone) - before[0]);
    assert_eq!(sent(&rig, desk) - before[1], 600);
    assert!(waited >= 490, "{waited}");

    rig.settle();
    assert_eq!(pings(rig.take_events(phone)), Vec::from_iter(1..=600));
    rig.server.set_send_rate(rig.connection(phone), None).unwrap();
    let before = sent(&rig, phone);
    for tick in 1..=10 {
        rig.server.set_position(pawn, Vec3::Y * tick as f32).unwrap();
        rig.tick();
    }
    assert_eq!(sent(&rig, phone) - before, 10);
}

#[test]
fn a_send_rate_that_cannot_be_kept_is_refused() {
    let mut rig = Rig::new(schema());
    let player = rig.join();
    for hertz in [0.5, 0.0, -1.0, f32::NAN, f32::INFINITY] {
        assert!(rig.server.set_send_rate(rig.connection(player), Some(hertz)).is_err(), "{hertz}");
    }
}

#[test]
fn a_property_can_have_another_group_than_its_actor() {
    let (team, squad) = (GroupId(1), GroupId(2));
    let mut rig = Rig::new(schema());
    let [(teammate, _), (squadmate, _)] = [(); 2].map(|()| join_with_pawn(&mut rig));
    for (peer, group) in [(teammate, team), (squadmate, team), (squadmate, squad)] {
        rig.server.subscribe(rig.connection(peer), group).unwrap();
    }
    let soldier = rig.server.spawn(Soldier { health: 90, orders: 3 }).unwrap();
    rig.server.set_property_group(soldier, Some(team)).unwrap();
    for (group, seen_by_team) in [(Some(squad), 0), (None, 3)] {
        rig.server.set_group_override(soldier, Soldier::ORDERS, group).unwrap();
        rig.settle();
        let shown = |peer| rig.client(peer).actor(rig.id(soldier)).unwrap().read::<Soldier>().unwrap();
        assert_eq!(shown(teammate), Soldier { health: 90, orders: seen_by_team });
        assert_eq!(shown(squadmate), Soldier { health: 90, orders: 3 });
    }
}

#[test]
fn what_is_set_for_a_connection_reads_back() {
    let mut rig = Rig::new(schema());
    let (player, pawn) = join_with_pawn(&mut rig);
    let connection = rig.connection(player);
    let read = |server: &repgraph::Server| {
        let marks = [
            server.is_listed(connection, pawn).unwrap(),
            server.is_concealed(connection, pawn).unwrap(),
            server.is_dormant_for(connection, pawn).unwrap(),
        ];
        let scales = [server.priority_scale(connection, pawn).unwrap(), server.cull_scale(connection).unwrap()];
        (marks, scales, server.send_rate(connection).unwrap())
    };
    assert_eq!(read(&rig.server), ([false; 3], [1.0; 2], None));
    rig.server.set_listed(connection, pawn, true).unwrap();
    rig.server.set_concealed(connection, pawn, true).unwrap();
    rig.server.set_dormancy(pawn, Dormancy::Partial).unwrap();
    rig.server.set_dormant_for(connection, pawn, true).unwrap();
    rig.server.set_priority_scale(connection, pawn, 3.0).unwrap();
    rig.server.set_cull_scale(connection, 2.0).unwrap();
    rig.server.set_send_rate(connection, Some(20.0)).unwrap();
    assert_eq!(read(&rig.server), ([true; 3], [3.0, 2.0], Some(20.0)));
    assert_eq!(rig.server.subscriptions(connection).unwrap(), []);
    rig.server.subscribe(connection, GroupId(4)).unwrap();
    assert_eq!(rig.server.subscriptions(connection).unwrap(), [GroupId(4)]);
}

#[test]
fn an_unreliable_call_that_waits_for_its_turn_never_runs_on_the_next_actor_with_that_id() {
    let mut rig = Rig::new(schema());
    let (player, _) = join_with_pawn(&mut rig);
    let (connection, id) = (rig.connection(player), ActorId(77));
    let first = rig.server.spawn_with_id(id, Pawn::default()).unwrap();
    rig.settle();
    rig.server.set_send_rate(connection, Some(1.0)).unwrap();
    rig.server.set_position(first, Vec3::X).unwrap();
    rig.tick_until(|rig| !rig.peers[player].last_sent.is_empty());
    rig.take_events(player);

    rig.server.call(first, Glance(id.into())).unwrap();
    rig.tick();
    rig.server.despawn(first).unwrap();
    rig.server.spawn_with_id(id, Car::default()).unwrap();
    rig.run(90);
    let events = rig.take_events(player);
    let spawned = events.iter().position(|event| matches!(event, ClientEvent::Spawned(_))).unwrap();
    assert!(!events[spawned..].iter().any(|event| matches!(event, ClientEvent::Call(..))), "{events:?}");
}

#[test]
fn a_send_rate_that_changes_in_every_tick_still_sends() {
    let mut rig = Rig::new(schema());
    let [_, (player, pawn)] = [(); 2].map(|()| join_with_pawn(&mut rig));
    let mut turns = 0;
    for tick in 0..90 {
        rig.server.set_send_rate(rig.connection(player), Some(5.0 + (tick % 2) as f32)).unwrap();
        rig.server.set_position(pawn, Vec3::X * tick as f32).unwrap();
        rig.tick();
        turns += usize::from(!rig.peers[player].last_sent.is_empty());
    }
    assert!(turns >= 14, "{turns} turns in three seconds");
}

#[test]
fn a_datagram_that_is_a_whole_turn_late_still_runs_its_calls() {
    let mut rig = Rig::new(schema());
    rig.tick_length = Duration::from_secs(1) / 128;
    let (player, _) = join_with_pawn(&mut rig);
    rig.server.set_send_rate(rig.connection(player), Some(3.0)).unwrap();
    rig.set_links(LinkConfig::perfect().with_reordering(0.2, Duration::from_millis(400)));
    for number in 0..2_000 {
        rig.server.send(rig.connection(player), Ping(number)).unwrap();
        rig.tick();
    }
    rig.run(200);
    assert_eq!(pings(rig.take_events(player)).len(), 2_000);
}
