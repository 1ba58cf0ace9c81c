//! Flushes, automatic and manual, and the hold time.

use std::time::Duration;

use repgraph::{Dormancy, Presence, RemoveReason};

use crate::fixture::{Chest, FAR, NEAR, Seen, Story, chest_at, with_chest};

#[test]
fn a_write_flushes_a_sleeper_at_once_and_it_sleeps_again() {
    let (mut rig, player, chest) = with_chest(|_| ());
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.tick();
    assert_eq!(rig.gold(player, chest), Some(7));
    rig.settle();
    assert_eq!((rig.seen(player), rig.channels(player)), (vec![Seen::Changed], 0));
    assert!(rig.sleeps(player, chest));
}

#[test]
fn a_write_of_the_same_value_opens_no_channel() {
    let (mut rig, player, chest) = with_chest(|_| ());
    rig.server.write(chest, chest_at(NEAR)).unwrap();
    rig.server.flush(chest).unwrap();
    rig.tick();
    assert_eq!(rig.channels(player), 0);
}

#[test]
fn a_flush_sends_only_what_changed() {
    let (mut rig, player, chest) = with_chest(|_| ());
    rig.server.set(chest, Chest::ITEMS, (0..200).map(|item| item << 20).collect()).unwrap();
    rig.settle();
    rig.server.update(chest, Chest::ITEMS, |items| items.push(5)).unwrap();
    assert!(rig.bytes_in(player, 1) < 40);
    assert_eq!(rig.shown(player, chest), rig.server.world().read(chest).ok());
}

#[test]
fn a_flushed_actor_keeps_its_channel_for_its_hold_time() {
    for (hold, ticks) in [(None, 30), (Some(3), 90)] {
        let (mut rig, player, chest) = with_chest(|class| class.hold = hold.map_or(class.hold, Duration::from_secs));
        rig.server.set(chest, Chest::GOLD, 7).unwrap();
        rig.tick();
        let held = rig.tick_until(|rig| rig.sleeps(player, chest));
        assert!((ticks..=ticks + 1).contains(&held), "it was held for {held} ticks");
    }
}

#[test]
fn an_actor_that_is_written_now_and_then_does_not_close_in_between() {
    let (mut rig, player, chest) = with_chest(|_| ());
    for tick in 0..200 {
        rig.server.set(chest, Chest::GOLD, 1 + tick / 20).unwrap();
        rig.tick();
        assert_eq!(rig.presence(player, chest), Presence::Pending, "tick {tick}");
    }
}

#[test]
fn staged_writes_reach_nobody_until_the_flush() {
    let (mut rig, early, chest) = with_chest(|class| class.manual_flush = true);
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.server.update(chest, Chest::ITEMS, |items| items.push(4)).unwrap();
    let late = rig.join();
    rig.settle();
    assert_eq!(rig.server.get(chest, Chest::GOLD), Ok(7));
    assert_eq!([early, late].map(|player| rig.shown(player, chest)), [Some(chest_at(NEAR)), Some(chest_at(NEAR))]);

    rig.server.flush(chest).unwrap();
    rig.server.set(chest, Chest::GOLD, 8).unwrap();
    let later = rig.join();
    rig.settle();
    assert_eq!(rig.seen(early), [Seen::Changed]);
    for player in [early, late, later] {
        assert_eq!(rig.shown(player, chest), Some(Chest { position: NEAR, gold: 7, items: vec![1, 2, 3, 4] }));
        assert!(rig.sleeps(player, chest));
    }
}

#[test]
fn a_staged_move_counts_for_relevancy_only_once_it_is_flushed() {
    let (mut rig, player, chest) = with_chest(|class| class.manual_flush = true);
    rig.server.set_position(chest, FAR).unwrap();
    rig.settle();
    assert!(rig.holds(player, chest));
    rig.server.flush(chest).unwrap();
    rig.settle();
    assert_eq!(rig.seen(player), [Seen::Removed(RemoveReason::NotRelevant)]);
}

#[test]
fn a_forced_update_flushes_staged_writes() {
    let (mut rig, player, chest) = with_chest(|class| class.manual_flush = true);
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.server.force_update(chest).unwrap();
    rig.tick();
    assert_eq!(rig.gold(player, chest), Some(7));
}

#[test]
fn waking_flushes_staged_writes_and_later_ones_go_at_once() {
    let (mut rig, player, chest) = with_chest(|class| class.manual_flush = true);
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.server.set_dormancy(chest, Dormancy::Awake).unwrap();
    rig.tick();
    assert_eq!(rig.gold(player, chest), Some(7));
    rig.server.set(chest, Chest::GOLD, 8).unwrap();
    rig.tick();
    assert_eq!(rig.gold(player, chest), Some(8));
}

#[test]
fn a_write_made_just_before_sleep_is_not_staged() {
    let (mut rig, player, chest) = with_chest(|class| (class.manual_flush, class.dormancy) = (true, Dormancy::Awake));
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.server.set_dormancy(chest, Dormancy::All).unwrap();
    rig.server.set(chest, Chest::GOLD, 8).unwrap();
    rig.settle();
    assert_eq!(rig.gold(player, chest), Some(7));
}
