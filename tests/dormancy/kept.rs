//! Spawned sleepers out of range.

use repgraph::RemoveReason::{Destroyed, NotRelevant};
use repgraph::{Dormancy, Presence, SpaceId, Vec3, Viewer};
use repgraph_sim::Rig;

use crate::fixture::{Chest, FAR, NEAR, Seen, Story, chest_at, schema, with_chest};

#[test]
fn a_sleeper_leaves_the_client_out_of_range_and_comes_back_as_it_is_now() {
    let (mut rig, player, chest) = with_chest(|_| ());
    rig.walk(player, FAR);
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.walk(player, NEAR);
    assert_eq!(rig.seen(player), [Seen::Removed(NotRelevant), Seen::Spawned]);
    assert_eq!((rig.gold(player, chest), rig.sleeps(player, chest)), (Some(7), true));
}

#[test]
fn a_kept_sleeper_stays_and_is_not_sent_again() {
    let (mut rig, player, chest) = with_chest(|class| class.keep = true);
    let updated_at = |rig: &Rig| rig.client(player).actor(rig.id(chest)).unwrap().tick();
    let before = updated_at(&rig);
    rig.walk(player, FAR);
    assert_eq!(rig.presence(player, chest), Presence::Kept);
    rig.walk(player, NEAR);
    assert_eq!((rig.seen(player), updated_at(&rig)), (vec![], before));
}

#[test]
fn a_kept_sleeper_that_changed_is_put_right_only_when_the_client_is_back() {
    let (mut rig, player, chest) = with_chest(|class| class.keep = true);
    rig.walk(player, FAR);
    for gold in 0..200 {
        rig.server.write(chest, Chest { position: NEAR, gold, items: (gold..gold + gold % 5).collect() }).unwrap();
        rig.tick();
    }
    rig.run(100);
    assert_eq!(rig.shown(player, chest), Some(chest_at(NEAR)));
    rig.walk(player, NEAR);
    assert_eq!(rig.seen(player), [Seen::Changed]);
    assert_eq!(rig.shown(player, chest), rig.server.world().read(chest).ok());
}

#[test]
fn a_kept_sleeper_that_moves_wakes_hides_or_is_left_in_another_space_leaves_the_client() {
    for case in 0..4 {
        let (mut rig, player, chest) = with_chest(|class| class.keep = true);
        rig.walk(player, FAR);
        match case {
            0 => rig.server.set_position(chest, -FAR),
            1 => rig.server.set_dormancy(chest, Dormancy::Awake),
            2 => rig.server.set_hidden(chest, true),
            _ => rig.server.set_viewers(rig.connection(player), &[Viewer::at(FAR).in_space(SpaceId(1))]),
        }
        .unwrap();
        rig.settle();
        assert_eq!(rig.seen(player), [Seen::Removed(NotRelevant)], "case {case}");
    }
}

#[test]
fn the_death_of_a_kept_sleeper_is_told_only_when_the_client_is_back() {
    let (mut rig, player, chest) = with_chest(|class| class.keep = true);
    rig.walk(player, FAR);
    rig.server.despawn(chest).unwrap();
    rig.run(200);
    assert_eq!(rig.seen(player), []);
    rig.walk(player, NEAR);
    assert_eq!(rig.seen(player), [Seen::Removed(Destroyed)]);
}

#[test]
fn a_sleeper_whose_last_move_was_lost_is_not_kept_at_its_old_place() {
    let (mut rig, player, chest) = with_chest(|class| class.keep = true);
    rig.server.set_position(chest, Vec3::X * 140.0).unwrap();
    rig.tick_and_lose_downlink();
    rig.walk(player, Vec3::X * -20.0);
    assert_eq!(rig.seen(player), [Seen::Removed(NotRelevant)]);
}

#[test]
fn an_awake_actor_is_not_kept() {
    let (mut rig, player, chest) = with_chest(|class| (class.keep, class.dormancy) = (true, Dormancy::Awake));
    rig.walk(player, FAR);
    assert!(!rig.holds(player, chest));
}

#[test]
fn past_the_limit_the_actor_that_was_kept_longest_is_removed() {
    let mut rig = Rig::with_config(schema(|class| class.keep = true), |config| config.max_kept_actors = 2);
    let player = rig.join();
    let places = [0.0, 1.0, 2.0, 3.0].map(|step| Vec3::Y * 400.0 * step);
    let chests = places.map(|place| rig.server.spawn(chest_at(place)).unwrap());
    // The second visit to the first chest makes it the younger of the two.
    [0, 1, 0, 2, 3].into_iter().for_each(|place| rig.walk(player, places[place]));
    assert_eq!(chests.map(|chest| rig.holds(player, chest)), [true, false, true, true]);
    rig.walk(player, places[1]);
    assert_eq!(chests.map(|chest| rig.holds(player, chest)), [false, true, true, true]);
}

#[test]
fn a_client_at_the_limit_loses_nothing_that_it_walks_back_to() {
    for (from, to) in [(NEAR, FAR), (FAR, NEAR)] {
        let mut rig = Rig::with_config(schema(|class| class.keep = true), |config| config.max_kept_actors = 1);
        let player = rig.join();
        [NEAR, FAR].into_iter().for_each(|place| assert!(rig.server.spawn(chest_at(place)).is_ok()));
        [to, from].into_iter().for_each(|place| rig.walk(player, place));
        rig.take_events(player);
        rig.walk(player, to);
        assert_eq!((rig.seen(player), rig.client(player).len()), (vec![], 2));
    }
}
