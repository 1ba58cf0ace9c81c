//! Calls on a sleeper, both ways.

use repgraph::{Actor, Dormancy, Presence, RemoveReason, ServerEvent};
use repgraph_sim::Rig;

use crate::fixture::{Chest, Creak, FAR, Hint, Seen, Story, Unlock, with_chest};

/// Leaves the close of an owned chest on the link, and returns it.
fn start_closing(rig: &mut Rig, player: usize, chest: Actor) -> Vec<Vec<u8>> {
    rig.server.set_owner(chest, rig.connection(player)).unwrap();
    rig.server.set_dormancy(chest, Dormancy::Awake).unwrap();
    rig.settle();
    rig.server.set_dormancy(chest, Dormancy::All).unwrap();
    rig.tick_server();
    assert_eq!((rig.presence(player, chest), rig.sleeps(player, chest)), (Presence::Dormant, false));
    rig.peers[player].down.take_in_flight()
}

fn unlocks(rig: &Rig) -> Vec<u32> {
    let calls = rig.events.iter().filter_map(|event| match event {
        ServerEvent::Call { payload, .. } => payload.get::<Unlock>(),
        _ => None,
    });
    calls.map(|unlock| unlock.0).collect()
}

#[test]
fn a_call_brings_a_sleepers_state_first_and_it_sleeps_again() {
    for (manual_flush, is_lost) in [(false, false), (false, true), (true, false), (true, true)] {
        let (mut rig, player, chest) = with_chest(|class| class.manual_flush = manual_flush);
        rig.server.set(chest, Chest::GOLD, 7).unwrap();
        if is_lost {
            rig.tick_and_lose_downlink();
        }
        rig.server.call(chest, Creak(1)).unwrap();
        rig.settle();
        assert_eq!(rig.seen(player), [Seen::Changed, Seen::Called(1)]);
        assert_eq!((rig.sleeps(player, chest), rig.channels(player)), (true, 0));
    }
}

#[test]
fn a_call_on_an_unchanged_sleeper_opens_no_channel() {
    let (mut rig, player, chest) = with_chest(|_| ());
    rig.server.call(chest, Creak(1)).unwrap();
    rig.tick();
    assert_eq!((rig.seen(player), rig.channels(player)), (vec![Seen::Called(1)], 0));
}

#[test]
fn calls_run_both_ways_whether_the_close_in_flight_is_early_late_or_lost() {
    for delay in [Some(0), Some(3), None] {
        let (mut rig, player, chest) = with_chest(|_| ());
        let (close, id) = (start_closing(&mut rig, player, chest), rig.id(chest));
        if let Some(ticks) = delay {
            rig.peers[player].down.inject(&close[0], rig.now + rig.tick_length * ticks);
        }
        rig.peers[player].client.call(id, Unlock(3)).unwrap();
        rig.server.set(chest, Chest::GOLD, 7).unwrap();
        rig.server.call(chest, Creak(1)).unwrap();
        rig.server.call(chest, Hint(2)).unwrap();
        rig.settle();
        assert_eq!(rig.seen(player), [Seen::Changed, Seen::Called(1), Seen::Called(2)]);
        assert_eq!((unlocks(&rig), rig.sleeps(player, chest)), (vec![3], true));
    }
}

#[test]
fn an_owner_can_call_on_its_sleeper_which_sleeps_on() {
    let (mut rig, player, chest) = with_chest(|_| ());
    rig.server.set_owner(chest, rig.connection(player)).unwrap();
    rig.settle();
    assert!(rig.sleeps(player, chest));
    let id = rig.id(chest);
    rig.peers[player].client.call(id, Unlock(3)).unwrap();
    rig.run(2);
    assert_eq!((unlocks(&rig), rig.channels(player)), (vec![3], 0));
}

#[test]
fn a_lost_call_on_a_sleeper_still_runs_before_its_destroy() {
    let (mut rig, player, chest) = with_chest(|_| ());
    rig.server.call(chest, Creak(1)).unwrap();
    rig.tick_and_lose_downlink();
    rig.server.despawn(chest).unwrap();
    rig.settle();
    assert_eq!(rig.seen(player), [Seen::Called(1), Seen::Removed(RemoveReason::Destroyed)]);
}

#[test]
fn a_multicast_does_not_reach_a_client_that_keeps_the_actor_out_of_range() {
    let (mut rig, player, chest) = with_chest(|class| class.keep = true);
    rig.walk(player, FAR);
    rig.server.call(chest, Creak(1)).unwrap();
    rig.settle();
    assert_eq!((rig.seen(player), rig.holds(player, chest)), (vec![], true));
}
