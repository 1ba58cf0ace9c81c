//! Change notices.

use repgraph::{Replicate, Schema};

use crate::common::on_each_link;
use crate::{settle_to_one_change, take_changes};

#[derive(Replicate, Default)]
struct Lamp {
    brightness: u32,
    label: String,
    fuel: u8,
    #[net(notify_always)]
    flicker: u8,
}

fn schema() -> Schema {
    Schema::builder().class::<Lamp>().build().unwrap()
}

#[test]
fn one_update_is_one_notice_with_the_old_and_new_values_of_what_changed() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let lamp = rig.server.spawn(Lamp { brightness: 1, label: "hall".into(), fuel: 9, flicker: 1 }).unwrap();
        rig.settle();
        assert!(take_changes(rig, player).is_empty(), "a spawn is not a change");
        rig.events.clear();

        rig.server.set(lamp, Lamp::BRIGHTNESS, 2).unwrap();
        rig.server.set(lamp, Lamp::BRIGHTNESS, 3).unwrap();
        rig.server.set(lamp, Lamp::LABEL, "attic".into()).unwrap();
        let change = settle_to_one_change(rig, player);
        assert_eq!((change.old(Lamp::BRIGHTNESS), change.value(Lamp::BRIGHTNESS)), (Some(1), Some(3)));
        assert_eq!((change.old(Lamp::LABEL), change.value(Lamp::LABEL)), (Some("hall".into()), Some("attic".into())));
        assert_eq!((change.old(Lamp::FUEL), change.has(Lamp::FLICKER)), (None, false));
        assert!(rig.events.is_empty(), "the server gets no notice");
    });
}

#[test]
fn each_old_value_is_the_last_one_that_the_client_was_told() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let lamp = rig.server.spawn(Lamp::default()).unwrap();
        rig.settle();
        for brightness in 1..=100 {
            rig.server.set(lamp, Lamp::BRIGHTNESS, brightness).unwrap();
            rig.tick();
        }
        rig.settle();
        let last = take_changes(rig, player).iter().fold(0, |told, change| {
            assert_eq!(change.old(Lamp::BRIGHTNESS), Some(told));
            change.value(Lamp::BRIGHTNESS).filter(|&new| new > told).unwrap()
        });
        assert_eq!(last, 100);
    });
}

#[test]
fn a_value_that_arrives_unchanged_has_a_notice_only_if_it_asks_for_one() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let lamp = rig.server.spawn(Lamp::default()).unwrap();
        rig.settle();
        for value in [1, 0] {
            rig.server.set_many(Lamp::FUEL, [(lamp, value)]).unwrap();
            rig.server.set_many(Lamp::FLICKER, [(lamp, value)]).unwrap();
        }
        rig.settle();
        let changes = take_changes(rig, player);
        assert!(!changes.is_empty());
        assert!(changes.iter().all(|change| change.old(Lamp::FLICKER) == Some(0) && !change.has(Lamp::FUEL)));
    });
}
