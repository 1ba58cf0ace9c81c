//! An edit of a list or a map costs its elements, however many others there are.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use repgraph::{Actor, ActorId, ActorRef, ClientEvent, Dormancy, Replicate, Schema};
use repgraph_sim::{LinkConfig, Rig};

use crate::frame;

#[derive(Replicate, Clone, Default, PartialEq)]
struct Ledger {
    list: Vec<u32>,
    map: BTreeMap<u32, u32>,
    hashed: HashMap<u32, u32>,
    friends: Vec<ActorRef>,
}

fn ledger(len: u32) -> Ledger {
    let pairs = (0..len).map(|key| (key, key));
    let friends = (1..=len).map(|id| ActorId(id.into()).into()).collect();
    Ledger { list: (0..len).collect(), map: pairs.clone().collect(), hashed: pairs.collect(), friends }
}

fn show(ledger: Ledger, round_trip_ms: u64) -> (Rig, Actor) {
    let schema = Schema::builder().class::<Ledger>().build().unwrap();
    let mut rig = Rig::with_config(schema, |config| config.budget = None);
    rig.link = LinkConfig::perfect().with_delay(Duration::from_millis(round_trip_ms / 2));
    rig.join();
    let actor = rig.server.spawn(ledger).unwrap();
    rig.settle();
    (rig, actor)
}

/// The bytes a tick while a list and a map of `len` each lose their oldest `edits` and gain as many.
fn bytes_of_churn(len: u32, edits: u32, round_trip_ms: u64) -> usize {
    const TICKS: u32 = 90;
    let mut ledger = Ledger { hashed: HashMap::new(), friends: Vec::new(), ..ledger(len) };
    let (mut rig, actor) = show(ledger.clone(), round_trip_ms);
    let mut bytes = 0;
    for tick in 0..TICKS {
        let new = len + tick * edits..len + (tick + 1) * edits;
        ledger.list.extend(new.clone());
        ledger.map.extend(new.map(|key| (key, key)));
        ledger.list.drain(..edits as usize).for_each(|key| _ = ledger.map.remove(&key));
        rig.server.write(actor, ledger.clone()).unwrap();
        rig.tick();
        bytes += rig.peers[0].last_sent.iter().map(Vec::len).sum::<usize>();
    }
    rig.settle();
    assert!(rig.client(0).actor(rig.id(actor)).unwrap().read() == Some(ledger));
    bytes / TICKS as usize
}

#[test]
fn bytes_follow_the_edits_however_far_behind_the_client_is() {
    for (edits, round_trip_ms) in [(40, 200), (40, 1000), (200, 200)] {
        let bytes = bytes_of_churn(10_000, edits, round_trip_ms);
        println!("{edits} edits at {round_trip_ms} ms: {bytes} bytes a tick");
        // An edit is three keys and two values of the map and the list, of under three bytes each.
        assert!(bytes < 15 * edits as usize);
    }
}

#[test]
fn writing_what_is_already_there_allocates_nothing() {
    // The longer is near enough to the limit on an actor's state to be measured.
    for len in [1000, 30_000] {
        let ledger = ledger(len);
        let (mut rig, actor) = show(ledger.clone(), 0);
        let mut write = |[whole, parts]: [Ledger; 2]| {
            let cost = allocation_counter::measure(|| {
                rig.server.write(actor, whole).unwrap();
                rig.server.set(actor, Ledger::LIST, parts.list).unwrap();
                rig.server.set(actor, Ledger::MAP, parts.map).unwrap();
                rig.server.set(actor, Ledger::HASHED, parts.hashed).unwrap();
            });
            cost.count_total
        };
        write([ledger.clone(), ledger.clone()]);
        assert_eq!(write([ledger.clone(), ledger]), 0);
    }
}

#[test]
fn a_client_copies_only_what_is_near_an_edit() {
    let [short, long] = [1000, 30_000].map(|len| {
        let mut ledger = ledger(len);
        let (mut rig, actor) = show(ledger.clone(), 0);
        ledger.list[500] = 7;
        ledger.map.remove(&500);
        ledger.friends.insert(500, ActorId(1 << 40).into());
        rig.server.write(actor, ledger).unwrap();
        let mut edits = 0;
        let cost = frame(&mut rig, |_, event| {
            if let ClientEvent::Changed(_, change) = event {
                edits += change.elements(Ledger::LIST).len()
                    + change.elements(Ledger::MAP).len()
                    + change.elements(Ledger::FRIENDS).len();
            }
        });
        assert_eq!(edits, 3);
        cost.bytes_total
    });
    println!("{short} bytes for 1,000 elements, and {long} for 30,000");
    assert!(long < 2 * short && long < 30_000);
}

#[test]
fn a_server_copies_only_what_is_near_an_element_that_is_written() {
    for manual_flush in [false, true] {
        let schema = Schema::builder().class_with::<Ledger>(|class| class.manual_flush = manual_flush).build();
        let mut server = Rig::new(schema.unwrap()).server;
        let actor = server.spawn(ledger(30_000)).unwrap();
        server.set_dormancy(actor, Dormancy::All).unwrap();
        let cost = allocation_counter::measure(|| {
            server.push_element(actor, Ledger::LIST, 7).unwrap();
            server.remove_element(actor, Ledger::LIST, 15_000).unwrap();
            server.set_element(actor, Ledger::MAP, 15_000, 7).unwrap();
            server.flush(actor).unwrap();
        });
        assert!(cost.bytes_total < 50_000, "{} bytes", cost.bytes_total);
    }
}

#[test]
fn the_log_of_removals_stays_within_the_size_of_its_list() {
    let mut server = Rig::new(Schema::builder().class::<Ledger>().build().unwrap()).server;
    let actor = server.spawn(Ledger::default()).unwrap();
    let mut play = |pushes: u32, removals: u32| {
        let cost = allocation_counter::measure(|| {
            (0..pushes).for_each(|value| _ = server.push_element(actor, Ledger::LIST, value).unwrap());
            (0..removals).for_each(|_| _ = server.remove_element(actor, Ledger::LIST, 0).unwrap());
        });
        cost.bytes_current
    };
    let list = play(10_000, 0);
    let log: i64 = (0..1000).map(|_| play(100, 100)).sum();
    let left = list + log + play(0, 10_000);
    assert!(log < list && left < 50_000, "{list} bytes of list, {log} of log, and {left} when empty");
}
