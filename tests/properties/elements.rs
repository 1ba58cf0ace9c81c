//! Writes of one element of a list or a map.

use std::collections::BTreeMap;

use fastrand::Rng;
use repgraph::ElementChange::{Added, Changed, Removed};
use repgraph::{Actor, ActorId, ActorRef, ClientEvent, Dormancy, Error, Map, Replicate, Schema};
use repgraph_sim::Rig;

use crate::common::{on_each_link, on_each_link_with};
use crate::{bytes_of_a_tick, empty_datagram, seen, settle_to_one_change, take_changes};

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Chest {
    list: Vec<u16>,
    map: BTreeMap<String, u16>,
    #[net(max_len = 2, range = 0..=9)]
    pair: Vec<u16>,
    #[net(max_len = 1)]
    single: BTreeMap<u8, u8>,
    bytes: Vec<u8>,
    friends: Vec<ActorRef>,
    pages: Vec<String>,
    #[net(component)]
    lid: Option<Lid>,
}

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Lid {
    marks: Vec<u16>,
}

fn schema(manual_flush: bool) -> Schema {
    Schema::builder().class_with::<Chest>(|chest| chest.manual_flush = manual_flush).build().unwrap()
}

fn show(rig: &mut Rig, chest: Chest) -> (usize, Actor) {
    let player = rig.join();
    let actor = rig.server.spawn(chest).unwrap();
    rig.settle();
    (player, actor)
}

/// Makes the same edit to the game's copy and on the server.
fn edit_at_random(rig: &mut Rig, actor: Actor, chest: &mut Chest, random: &mut Rng) {
    let (value, at, key) = (random.u16(..4), random.usize(..=chest.list.len()), random.u8(..80).to_string());
    let server = &mut rig.server;
    match random.u8(..40) {
        0..8 if at < chest.list.len() => {
            assert_eq!(server.remove_element(actor, Chest::LIST, at), Ok(chest.list.remove(at)));
        }
        8..12 if at < chest.list.len() => {
            chest.list[at] = value;
            server.set_element(actor, Chest::LIST, at, value).unwrap();
        }
        0..22 => {
            assert_eq!(server.push_element(actor, Chest::LIST, value), Ok(chest.list.len()));
            chest.list.push(value);
        }
        22..30 => assert_eq!(server.remove_element(actor, Chest::MAP, key.clone()).ok(), chest.map.remove(&key)),
        30..39 => {
            server.set_element(actor, Chest::MAP, key.clone(), value).unwrap();
            chest.map.insert(key, value);
        }
        _ => {
            chest.list.insert(at, value);
            server.write(actor, chest.clone()).unwrap();
        }
    }
}

#[test]
fn element_writes_and_whole_writes_mix_whether_awake_dormant_or_flushed_by_hand() {
    for (dormancy, manual_flush) in [(Dormancy::Awake, false), (Dormancy::All, false), (Dormancy::All, true)] {
        on_each_link(&schema(manual_flush), |rig| {
            let mut chest = Chest { list: (0..1100).collect(), ..Chest::default() };
            let (mut random, mut copy) = (Rng::with_seed(rig.seed), chest.list.clone());
            let (player, actor) = show(rig, chest.clone());
            rig.server.set_dormancy(actor, dormancy).unwrap();
            for turn in 0..300 {
                (0..random.u8(..40)).for_each(|_| edit_at_random(rig, actor, &mut chest, &mut random));
                if turn % 3 == 2 {
                    rig.server.flush(actor).unwrap();
                }
                // Long enough for over 256 removals.
                rig.peers[player].down.set_partitioned((100..200).contains(&turn));
                rig.tick();
            }
            rig.settle();
            assert!(seen::<Chest>(rig, player, actor) == chest && rig.server.read(actor) == Ok(chest.clone()));
            for element in take_changes(rig, player).iter().flat_map(|change| change.elements(Chest::LIST)) {
                match element {
                    Added { key, value } => copy.insert(key, value),
                    Changed { key, old, new } => assert_eq!(std::mem::replace(&mut copy[key], new), old),
                    Removed { key, old } => assert_eq!(copy.remove(key), old),
                }
            }
            assert!(copy == chest.list);
        });
    }
}

#[test]
fn element_writes_to_a_manual_sleeper_wait_for_its_flush() {
    on_each_link(&schema(true), |rig| {
        let (player, actor) = show(rig, Chest { list: vec![1, 2], ..Chest::default() });
        rig.server.set_dormancy(actor, Dormancy::All).unwrap();
        rig.server.remove_element(actor, Chest::LIST, 0).unwrap();
        rig.server.push_element(actor, Chest::LIST, 3).unwrap();
        rig.settle();
        assert_eq!(rig.server.get(actor, Chest::LIST).unwrap(), [2, 3]);
        assert_eq!(seen::<Chest>(rig, player, actor).list, [1, 2]);
        rig.server.flush(actor).unwrap();
        let elements = settle_to_one_change(rig, player).elements(Chest::LIST);
        assert_eq!(elements, [Removed { key: 0, old: 1 }, Added { key: 1, value: 3 }]);
    });
}

#[test]
fn an_element_write_reaches_a_map_actor_and_leaves_the_map_alone() {
    let (schema, id) = (schema(false), ActorId(7));
    let mut map = Map::builder(&schema);
    map.add(id, Chest { list: vec![1, 2], ..Chest::default() }).unwrap();
    let map = map.build().unwrap();
    let settings = |config: &mut repgraph::ServerConfig| config.map = Some(map.clone());
    on_each_link_with(&schema, settings, |rig| {
        let (player, actor) = (rig.join(), rig.server.world().find(id).unwrap());
        assert_eq!(rig.server.remove_element(actor, Chest::LIST, 0), Ok(1));
        assert_eq!(settle_to_one_change(rig, player).elements(Chest::LIST), [Removed { key: 0, old: 1 }]);
    });
}

#[test]
fn a_bad_element_write_says_why_and_neither_it_nor_an_idle_one_sends_anything() {
    let mut rig = Rig::new(schema(false));
    let chest = Chest { pair: vec![1, 2], single: [(1, 1)].into(), bytes: vec![1], ..Chest::default() };
    let (player, actor) = show(&mut rig, chest.clone());
    let empty = empty_datagram(&mut rig, player);
    let server = &mut rig.server;
    let failures = [
        (server.set_element(actor, Chest::PAIR, 2, 0), "Chest.pair has no element 2; its length is 2"),
        (server.remove_element(actor, Chest::LIST, 0).map(drop), "Chest.list has no element 0; its length is 0"),
        (server.remove_element(actor, Chest::SINGLE, 2).map(drop), "Chest.single has no element with that key"),
        (server.push_element(actor, Chest::PAIR, 3).map(drop), "Chest.pair is 3 elements; its limit is 2"),
        (server.set_element(actor, Chest::SINGLE, 2, 2), "Chest.single is 2 entries; its limit is 1"),
        (server.set_element(actor, Chest::PAIR, 0, 10), "Chest.pair is 10; its range is 0..=9"),
        (server.push_element(actor, Chest::BYTES, 2).map(drop), "Chest.bytes is a byte string"),
        (server.push_element(actor, Lid::MARKS, 2).map(drop), "Lid"),
    ];
    for (result, expected) in failures {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    server.set_element(actor, Chest::SINGLE, 1, 1).unwrap();
    assert_eq!(server.read(actor), Ok(chest));
    assert!(bytes_of_a_tick(&mut rig, player) <= empty);
}

#[test]
fn elements_and_whole_writes_meet_the_limit_on_a_state_at_the_same_byte() {
    let mut server = Rig::new(schema(false)).server;
    let actor = server.spawn(Chest { bytes: vec![0; 1000], ..Chest::default() }).unwrap();
    for len in [4000, 100, 0] {
        while server.push_element(actor, Chest::PAGES, "a".repeat(len)).is_ok() {}
        server.remove_element(actor, Chest::PAGES, 0).unwrap();
        server.set_element(actor, Chest::PAGES, 0, "b".into()).unwrap();
    }
    while server.push_element(actor, Chest::PAGES, String::new()).is_ok() {}
    let mut chest: Chest = server.read(actor).unwrap();
    assert!(server.spawn(chest.clone()).is_ok());
    assert!(matches!(server.set_element(actor, Chest::PAGES, 0, "bb".into()), Err(Error::Limit { .. })));
    chest.pages.push(String::new());
    assert!(matches!(server.write(actor, chest), Err(Error::Limit { .. })));
}

#[test]
fn a_list_refers_to_an_actor_until_its_last_reference_is_removed() {
    for (removed, notices) in [(1, 1), (2, 0)] {
        let mut rig = Rig::new(schema(false));
        let (player, actor) = show(&mut rig, Chest::default());
        let friend = ActorId(99);
        (0..2).for_each(|_| _ = rig.server.push_element(actor, Chest::FRIENDS, friend.into()).unwrap());
        rig.settle();
        (0..removed).for_each(|_| _ = rig.server.remove_element(actor, Chest::FRIENDS, 0).unwrap());
        rig.settle();
        rig.server.spawn_with_id(friend, Chest::default()).unwrap();
        rig.settle();
        let events = rig.take_events(player);
        assert_eq!(events.iter().filter(|event| matches!(event, ClientEvent::Resolved(..))).count(), notices);
    }
}
