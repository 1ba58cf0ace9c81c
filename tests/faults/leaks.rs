//! Memory over many connections. The count is of this thread, on which a server with so few connections runs alone.

use std::time::Duration;

use repgraph::{Actor, Client, DisconnectReason, Dormancy, Error, ServerEvent, Vec3};
use repgraph_sim::Rig;

use crate::fixture::{FAR, Order, Parcel, Ping, Scenario, Unit, noise, schema_with, with_unit};

const AT_ONCE: usize = 10;

/// Clients join, get sleepers and a pawn, and go with calls unacked both ways: half say so, and half time out.
fn come_and_go(rig: &mut Rig, sleepers: &[Actor]) {
    rig.seed += 1;
    for _ in 0..AT_ONCE {
        let peer = rig.connect(Client::new(rig.server.world().schema().clone(), rig.client_config()).unwrap());
        rig.look_from(peer, Vec3::ZERO);
    }
    let pawns: Vec<_> = (0..AT_ONCE).map(|_| rig.spawn_unit()).collect();
    (0..AT_ONCE).for_each(|peer| rig.server.set_owner(pawns[peer], rig.connection(peer)).unwrap());
    rig.settle();
    assert_eq!(rig.client(0).len(), sleepers.len() + AT_ONCE);
    rig.look_from(1, FAR);
    for (peer, &pawn) in pawns.iter().enumerate() {
        let id = rig.id(pawn);
        rig.peers[peer].client.call(id, Order(1)).unwrap();
        rig.server.send(rig.connection(peer), Parcel(noise(3000))).unwrap();
        rig.peers[peer].is_stalled = peer % 2 == 1;
    }
    rig.server.update(sleepers[0], Unit::X, |x| *x += 1).unwrap();
    rig.server.call(sleepers[1], Ping(1)).unwrap();
    rig.tick_and_lose_downlink();
    pawns.into_iter().for_each(|pawn| rig.server.despawn(pawn).unwrap());
    rig.peers.iter_mut().step_by(2).for_each(|peer| peer.client.disconnect("bye"));

    let count = |rig: &Rig, test: fn(&ServerEvent) -> bool| rig.events.iter().filter(|event| test(event)).count();
    rig.tick_until(|rig| count(rig, |event| matches!(event, ServerEvent::Released { .. })) == AT_ONCE);
    let timed_out =
        count(rig, |event| matches!(event, ServerEvent::Disconnected { reason: DisconnectReason::TimedOut, .. }));
    assert_eq!(timed_out, AT_ONCE / 2);
    rig.events.clear();
    rig.peers.clear();
    rig.run(2);
}

#[test]
fn ten_thousand_joins_and_leaves_leave_no_memory_behind() {
    let mut rig = Rig::new(schema_with(|class| (class.dormancy, class.keep) = (Dormancy::All, true)));
    rig.tick_length = Duration::from_secs(1);
    let sleepers: Vec<_> = (0..20).map(|_| rig.spawn_unit()).collect();
    // The server's own pools fill first.
    (0..50).for_each(|_| come_and_go(&mut rig, &sleepers));
    let heap = allocation_counter::measure(|| (0..10_000 / AT_ONCE).for_each(|_| come_and_go(&mut rig, &sleepers)));
    assert!(heap.bytes_total > 10_000_000, "the count sees the server");
    assert!(heap.bytes_current < 10_000, "{} bytes are left, which is one for each join", heap.bytes_current);
}

#[test]
fn a_client_that_never_acks_is_capped_and_then_dropped() {
    // It falls silent, or goes on talking and hears nothing.
    for is_silent in [true, false] {
        let (mut rig, bystander, unit) = with_unit(|_| ());
        let mut config = rig.client_config();
        config.timeout *= 10;
        let deaf = rig.connect(Client::new(rig.server.world().schema().clone(), config).unwrap());
        rig.look_from(deaf, Vec3::ZERO);
        rig.settle();
        rig.peers[deaf].is_stalled = is_silent;
        rig.peers[deaf].down.set_partitioned(true);
        rig.events.clear();

        let (connection, limit, mut refusals) = (rig.connection(deaf), rig.server.config().max_reliable_queue, 0);
        let heap = allocation_counter::measure(|| {
            let ticks = rig.tick_until(|rig| {
                match rig.server.send(connection, Parcel(vec![0; 100_000])) {
                    Ok(()) => assert!(rig.server.backlog::<Parcel>(connection).unwrap() <= limit),
                    Err(Error::Limit { name: "max_reliable_queue", .. }) => refusals += 1,
                    Err(error) => assert_eq!(error, Error::StaleConnection(connection)),
                }
                rig.server.update(unit, Unit::X, |x| *x += 1).unwrap();
                rig.take_events(bystander);
                !rig.events.is_empty()
            });
            assert!((290..=310).contains(&ticks), "{ticks} ticks");
        });
        assert!(matches!(rig.events[0], ServerEvent::Disconnected { reason: DisconnectReason::TimedOut, .. }));
        // 30 MB were offered. A queue that doubles holds its old and its new buffer for a moment.
        assert!(refusals > 200 && heap.bytes_max < 3 * limit as u64, "{refusals} refusals, {heap:?}");
        assert!(heap.bytes_current < 100_000, "{heap:?}");
        rig.peers[deaf].is_stalled = true;
        rig.assert_converges(bystander, &[unit]);
    }
}
