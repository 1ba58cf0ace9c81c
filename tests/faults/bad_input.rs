//! Damaged and forged datagrams, and calls that a client has no right to.

use repgraph::internals::reseal;
use repgraph::{Actor, Client, DisconnectReason, ServerEvent};
use repgraph_sim::Rig;

use crate::fixture::{Order, Parcel, Ping, Scenario, Seen, Unit, schema, with_unit};

/// Every truncation, down to nothing; every flipped bit; and from each byte on, the runs that read as huge lengths.
fn damaged(datagram: &[u8]) -> Vec<Vec<u8>> {
    let cut = (0..datagram.len()).map(|len| datagram[..len].to_vec());
    let flipped = (0..datagram.len() * 8).map(|bit| {
        let mut bytes = datagram.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    let runs = [&[0xff; 12][..], &[0, 0, 0xff, 0xff, 0xff, 0xff], &[0, 0, 0, 0x80, 0xff, 0xff, 0xff, 0xff, 0xff]];
    let huge = (0..datagram.len()).flat_map(|len| runs.map(|run| [&datagram[..len], run].concat()));
    cut.chain(flipped).chain(huge).collect()
}

/// Two clients, and a datagram each way between the server and the first, which neither has been given yet.
struct Exchange {
    rig: Rig,
    units: [Actor; 2],
    down: Vec<u8>,
    up: Vec<u8>,
}

const VICTIM: usize = 0;
const BYSTANDER: usize = 1;

impl Exchange {
    fn new() -> Self {
        let (mut rig, _, unit) = with_unit(|_| ());
        let (id, doomed) = (rig.id(unit), rig.spawn_unit());
        rig.join();
        rig.server.set_owner(unit, rig.connection(VICTIM)).unwrap();
        rig.settle();
        rig.events.clear();
        rig.take_events(VICTIM);
        rig.server.set(unit, Unit::FRIENDS, vec![id.into(); 2]).unwrap();
        rig.server.call(unit, Ping(1)).unwrap();
        rig.server.despawn(doomed).unwrap();
        let newborn = rig.server.spawn(Unit { cargo: vec![1, 2, 3], ..Unit::default() }).unwrap();
        let down = rig.tick_and_hold(VICTIM).remove(0);
        let (time, client) = (rig.time(), &mut rig.peers[VICTIM].client);
        client.call(id, Order(2)).unwrap();
        client.send(Parcel(vec![1, 2, 3])).unwrap();
        let up = client.poll_datagram(time).unwrap().to_vec();
        Self { rig, units: [unit, newborn], down, up }
    }

    fn give(&mut self, to_server: bool, datagram: &[u8]) -> repgraph::Result<()> {
        give(&mut self.rig, VICTIM, to_server, datagram)
    }
}

fn give(rig: &mut Rig, peer: usize, to_server: bool, datagram: &[u8]) -> repgraph::Result<()> {
    let (connection, time) = (rig.connection(peer), rig.time());
    if to_server {
        rig.server.handle_datagram(connection, datagram, time)
    } else {
        rig.peers[peer].client.handle_datagram(datagram, time)
    }
}

#[track_caller]
fn assert_all_refused(rig: &mut Rig, peer: usize, to_server: bool, valid: &[u8]) {
    let datagrams = damaged(valid);
    let heap = allocation_counter::measure(|| {
        for datagram in &datagrams {
            assert!(give(rig, peer, to_server, datagram).is_err(), "{datagram:?} passed for {valid:?}");
        }
    });
    assert_eq!(heap.bytes_current, 0);
}

#[test]
fn damaged_datagrams_are_errors_that_change_nothing() {
    let Exchange { mut rig, units, down, up } = Exchange::new();
    assert_all_refused(&mut rig, VICTIM, false, &down);
    assert_all_refused(&mut rig, VICTIM, true, &up);
    rig.assert_converges(VICTIM, &units);
    rig.assert_converges(BYSTANDER, &units);
    assert_eq!(rig.orders(), [2]);
    assert_eq!(rig.seen(VICTIM).iter().filter(|&&seen| seen == Seen::Called(1)).count(), 1);
}

#[test]
fn damaged_datagrams_do_not_disturb_a_handshake() {
    let (mut rig, bystander, unit) = with_unit(|_| ());
    let joiner = rig.connect(Client::new(schema(), rig.client_config()).unwrap());
    rig.look_from(joiner, repgraph::Vec3::ZERO);
    for _ in 0..4 {
        let time = rig.time();
        while let Some(datagram) = rig.peers[joiner].client.poll_datagram(time).map(<[u8]>::to_vec) {
            assert_all_refused(&mut rig, joiner, true, &datagram);
            give(&mut rig, joiner, true, &datagram).unwrap();
        }
        for datagram in rig.tick_and_hold(joiner) {
            assert_all_refused(&mut rig, joiner, false, &datagram);
            give(&mut rig, joiner, false, &datagram).unwrap();
        }
    }
    assert!(rig.client(joiner).is_connected());
    rig.assert_converges(joiner, &[unit]);
    rig.assert_converges(bystander, &[unit]);
}

#[test]
fn forged_datagrams_cost_at_most_their_own_connection() {
    for to_server in [true, false] {
        let Exchange { down, up, .. } = Exchange::new();
        let mut refused = 0;
        for mut datagram in damaged(if to_server { &up } else { &down }) {
            let mut exchange = Exchange::new();
            reseal(exchange.rig.client(VICTIM), to_server, &mut datagram);
            let heap = allocation_counter::measure(|| drop(exchange.give(to_server, &datagram)));
            assert!(heap.bytes_max < 8 << 20, "{datagram:?} took {} bytes", heap.bytes_max);

            let Exchange { mut rig, units, .. } = exchange;
            rig.trusts_server = false;
            rig.server.set(units[0], Unit::X, 7).unwrap();
            rig.run(5);
            refused += usize::from(!rig.client(VICTIM).is_connected());
            rig.peers[VICTIM].is_stalled = true;
            rig.assert_converges(BYSTANDER, &units);
        }
        assert!(refused > 10, "only {refused} got past the check");
    }
}

#[test]
fn forged_handshakes_cost_at_most_their_own_connection() {
    // The hello, the challenge and the join.
    for forged_step in 0..3 {
        let start = || {
            let (mut rig, _, unit) = with_unit(|_| ());
            let joiner = rig.connect(Client::new(schema(), rig.client_config()).unwrap());
            let time = rig.time();
            let mut datagram = rig.peers[joiner].client.poll_datagram(time).unwrap().to_vec();
            if forged_step > 0 {
                give(&mut rig, joiner, true, &datagram).unwrap();
                datagram = rig.tick_and_hold(joiner).remove(0);
            }
            if forged_step > 1 {
                give(&mut rig, joiner, false, &datagram).unwrap();
                let time = rig.time();
                datagram = rig.peers[joiner].client.poll_datagram(time).unwrap().to_vec();
            }
            (rig, joiner, unit, datagram)
        };
        for mut datagram in damaged(&start().3) {
            let (mut rig, joiner, unit, _) = start();
            reseal(rig.client(joiner), forged_step != 1, &mut datagram);
            let heap = allocation_counter::measure(|| drop(give(&mut rig, joiner, forged_step != 1, &datagram)));
            assert!(heap.bytes_max < 64 << 10, "{datagram:?} took {} bytes", heap.bytes_max);
            rig.trusts_server = false;
            rig.server.set(unit, Unit::X, 7).unwrap();
            rig.run(5);
            rig.peers[joiner].is_stalled = true;
            rig.assert_converges(0, &[unit]);
        }
    }
}

#[test]
fn an_ack_of_a_datagram_that_was_never_sent_ends_that_connection_alone() {
    // A twin with the same seed has the same keys, and is sent more.
    let (mut exchange, Exchange { rig: mut twin, units, .. }) = (Exchange::new(), Exchange::new());
    twin.settle();
    twin.server.set(units[0], Unit::X, 7).unwrap();
    let update = twin.tick_and_hold(VICTIM).remove(0);
    give(&mut twin, VICTIM, false, &update).unwrap();
    let time = twin.time();
    let error = exchange.give(true, twin.peers[VICTIM].client.poll_datagram(time).unwrap()).unwrap_err();
    assert!(error.to_string().contains("never sent"), "{error}");

    let Exchange { mut rig, .. } = exchange;
    rig.trusts_server = false;
    rig.assert_converges(BYSTANDER, &units);
    assert!(matches!(&rig.events[0], ServerEvent::Disconnected { reason: DisconnectReason::Protocol(_), .. }));
}

#[test]
fn a_call_on_anothers_actor_is_dropped_and_counted_and_the_next_one_runs() {
    let (mut rig, caller, own) = with_unit(|_| ());
    let (other, theirs, unowned) = (rig.join(), rig.spawn_unit(), rig.spawn_unit());
    rig.server.set_owner(own, rig.connection(caller)).unwrap();
    rig.server.set_owner(theirs, rig.connection(other)).unwrap();
    rig.settle();
    for (id, number) in [theirs, unowned, own].map(|unit| rig.id(unit)).into_iter().zip(1..) {
        rig.peers[caller].client.call(id, Order(number)).unwrap();
    }
    rig.settle();
    assert_eq!(rig.orders(), [3]);
    let dropped = |peer| rig.server.connection_stats(rig.connection(peer)).unwrap().calls_dropped;
    assert_eq!([dropped(caller), dropped(other)], [2, 0]);
}
