//! Lists and maps send only what changed, and say what that was.

use std::collections::BTreeMap;

use fastrand::Rng;
use repgraph::ElementChange::{Added, Changed, Removed};
use repgraph::{Actor, Change, ClientEvent, Replicate, Schema, Tick, Value};
use repgraph_sim::Rig;

use crate::common::{is_clean, on_each_link};
use crate::{bytes_of_a_tick, empty_datagram, seen, settle_to_one_change};

#[derive(Value, Clone, Debug, PartialEq)]
struct Item {
    kind: u32,
    count: u16,
    label: String,
}

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Inventory {
    list: Vec<Item>,
    map: BTreeMap<u32, Item>,
}

fn schema() -> Schema {
    Schema::builder().class::<Inventory>().build().unwrap()
}

fn item(kind: u32) -> Item {
    Item { kind, count: 1, label: "sword".into() }
}

fn stock(rig: &mut Rig, items: u32) -> (usize, Actor) {
    let player = rig.join();
    let full =
        Inventory { list: (0..items).map(item).collect(), map: (0..items).map(|key| (key, item(key))).collect() };
    let actor = rig.server.spawn(full).unwrap();
    rig.settle();
    (player, actor)
}

#[test]
fn one_edit_of_a_thousand_items_costs_under_32_bytes_more_than_an_empty_datagram() {
    type Edit = fn(&mut Inventory);
    let edits: [(&str, Edit); 8] = [
        ("change in a list", |bag| bag.list[500].count = 99),
        ("push on a list", |bag| bag.list.push(item(7000))),
        ("insert in a list", |bag| bag.list.insert(300, item(7001))),
        ("insert at a list's front", |bag| bag.list.insert(0, item(7002))),
        ("remove from a list", |bag| drop(bag.list.remove(700))),
        ("change in a map", |bag| bag.map.get_mut(&500).unwrap().count = 99),
        ("insert in a map", |bag| drop(bag.map.insert(7000, item(7000)))),
        ("remove from a map", |bag| drop(bag.map.remove(&700))),
    ];
    on_each_link(&schema(), |rig| {
        let (player, actor) = stock(rig, 1000);
        for (name, edit) in edits {
            let empty = empty_datagram(rig, player);
            let mut bag = rig.server.world().read(actor).unwrap();
            edit(&mut bag);
            rig.server.write(actor, bag.clone()).unwrap();
            let bytes = bytes_of_a_tick(rig, player);
            if is_clean(rig) {
                println!("{name}: {bytes} bytes, where an empty datagram has {empty}");
            }
            assert!(empty < bytes && bytes < empty + 32, "{name}: {bytes} bytes against {empty}");
            rig.settle();
            assert!(seen::<Inventory>(rig, player, actor) == bag);
        }
    });
}

#[test]
fn element_notices_name_what_was_added_changed_and_removed() {
    on_each_link(&schema(), |rig| {
        let (player, actor) = stock(rig, 10);
        let mut bag: Inventory = rig.server.world().read(actor).unwrap();
        bag.list.remove(1);
        bag.list[4] = item(50);
        bag.list.push(item(60));
        bag.map.remove(&1);
        bag.map.extend([(5, item(50)), (20, item(60))]);
        rig.server.write(actor, bag).unwrap();
        let change = settle_to_one_change(rig, player);
        assert_eq!(
            change.elements(Inventory::LIST),
            [
                Removed { key: 1, old: item(1) },
                Changed { key: 4, old: item(5), new: item(50) },
                Added { key: 9, value: item(60) }
            ]
        );
        assert_eq!(
            change.elements(Inventory::MAP),
            [
                Removed { key: 1, old: item(1) },
                Changed { key: 5, old: item(5), new: item(50) },
                Added { key: 20, value: item(60) }
            ]
        );
    });
}

#[test]
fn insertions_that_crowd_one_spot_stay_cheap_and_are_each_one_notice() {
    on_each_link(&schema(), |rig| {
        let (player, actor) = stock(rig, 1000);
        let mut bytes = 0;
        for turn in 0..100 {
            // Each lands beside the one before, on alternate sides.
            let (key, value) = (500 + turn as usize / 2, item(5000 + turn));
            rig.server.update(actor, Inventory::LIST, |list| list.insert(key, value.clone())).unwrap();
            bytes += bytes_of_a_tick(rig, player);
            assert_eq!(settle_to_one_change(rig, player).elements(Inventory::LIST), [Added { key, value }]);
        }
        assert!(bytes < 100 * 100, "{bytes} bytes");
    });
}

#[test]
fn removing_a_long_run_from_a_list_reports_just_those_items() {
    on_each_link(&schema(), |rig| {
        let (player, actor) = stock(rig, 1000);
        let mut list: Vec<Item> = rig.server.get(actor, Inventory::LIST).unwrap();
        let mut expected: Vec<_> = list.drain(100..200).map(|old| Removed { key: 100, old }).collect();
        list.push(item(7000));
        expected.push(Added { key: 900, value: item(7000) });
        rig.server.set(actor, Inventory::LIST, list).unwrap();
        let bytes = bytes_of_a_tick(rig, player);
        assert!(bytes < 100, "{bytes} bytes");
        assert!(settle_to_one_change(rig, player).elements(Inventory::LIST) == expected);
    });
}

fn edit_at_random(bag: &mut Inventory, random: &mut Rng) {
    // Few kinds, so that equal neighbours are common.
    let kinds = if random.bool() { 3 } else { 1000 };
    let (new, len) = (item(random.u32(..kinds)), bag.list.len());
    let (at, other, key) = (random.usize(..=len), random.usize(..=len), random.u32(..60));
    match random.u32(..100) {
        0..15 => bag.list.insert(at, new),
        15..30 => bag.list.insert(len.min(3), new),
        30..35 => bag.list.push(new),
        35..50 if at < len => drop(bag.list.remove(at)),
        50..60 if at < len => bag.list[at].count = random.u16(..),
        60..63 if at.max(other) < len => bag.list.swap(at, other),
        63 => bag.list.rotate_left(at),
        64 => bag.list.reverse(),
        65 => drop(bag.list.drain(at.min(other)..at.max(other))),
        66 => drop(bag.list.splice(at..at, (0..random.u32(..400)).map(item))),
        67 => bag.map.retain(|key, _| key % 3 == 0),
        68 if len > 300 => *bag = Inventory::default(),
        69..85 => drop(bag.map.insert(key, new)),
        _ => drop(bag.map.remove(&key)),
    }
}

/// Keeps a copy by the element notices alone, and checks each old value on the way.
fn follow(copy: &mut Inventory, change: &Change) {
    for element in change.elements(Inventory::LIST) {
        match element {
            Added { key, value } => copy.list.insert(key, value),
            Changed { key, old, new } => assert!(old != new && std::mem::replace(&mut copy.list[key], new) == old),
            Removed { key, old } => assert_eq!(copy.list.remove(key), old),
        }
    }
    for element in change.elements(Inventory::MAP) {
        match element {
            Added { key, value } => assert_eq!(copy.map.insert(key, value), None),
            Changed { key, old, new } => assert!(old != new && copy.map.insert(key, new) == Some(old)),
            Removed { key, old } => assert_eq!(copy.map.remove(&key), Some(old)),
        }
    }
}

#[test]
fn random_edits_arrive_whole_and_their_notices_rebuild_each_state() {
    on_each_link(&schema(), |rig| {
        let (mut random, player) = (Rng::with_seed(rig.seed), rig.join());
        let (mut bag, mut history) = (Inventory::default(), BTreeMap::new());
        let actor = rig.server.spawn(bag.clone()).unwrap();
        let (mut copy, mut copied_at) = (Inventory::default(), Tick(0));
        for turn in 0..800 {
            for _ in 0..if turn < 650 { random.u32(..5) } else { 0 } {
                edit_at_random(&mut bag, &mut random);
                rig.server.write(actor, bag.clone()).unwrap();
            }
            history.insert(rig.server.world().tick(), bag.clone());
            // Long enough for its baseline to grow too old, and for removals to be forgotten.
            rig.peers[player].down.set_partitioned((300..400).contains(&turn));
            rig.tick();
            for event in rig.take_events(player) {
                match event {
                    ClientEvent::Spawned(notice) => {
                        let replica = rig.client(player).actor(notice.id).unwrap();
                        (copy, copied_at) = (replica.read().unwrap(), replica.tick());
                    }
                    ClientEvent::Changed(notice, change) if notice.tick > copied_at => {
                        follow(&mut copy, &change);
                        assert!(copy == history[&notice.tick], "tick {}", notice.tick);
                    }
                    _ => {}
                }
            }
        }
        assert!(copy == bag && seen::<Inventory>(rig, player, actor) == bag);
    });
}
