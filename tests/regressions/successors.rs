//! An actor's end reaches the client whole, however a successor with its id is brought there.

use repgraph::RemoveReason::{Destroyed, NotRelevant, TornOff};
use repgraph::{Actor, ActorId, ClientEvent, Dormancy, RemoveReason, Vec3};
use repgraph_sim::Rig;

use super::fixture::{Beacon, Flicker, Lamp, Mural, Told, rig_with, told};

const ID: ActorId = ActorId(77);

#[derive(Debug, PartialEq)]
enum Lit {
    Called(u8),
    Removed(RemoveReason),
}

/// The client takes its datagrams, and does not yet answer.
fn deliver_downlink(rig: &mut Rig) {
    let (now, peer) = (rig.now, &mut rig.peers[0]);
    while let Some(datagram) = peer.down.receive(now) {
        peer.client.handle_datagram(&datagram, now.into()).unwrap();
    }
}

/// Each call and removal, with the glow of its actor at that point.
fn settle_and_tell(rig: &mut Rig) -> Vec<(Lit, Option<u8>)> {
    let mut story = Vec::new();
    for _ in 0..10 {
        rig.tick_server();
        deliver_downlink(rig);
        let peer = &mut rig.peers[0];
        while let Some(event) = peer.client.poll_event() {
            story.extend(match event {
                ClientEvent::Call(notice, call) => {
                    Some((Lit::Called(call.get::<Flicker>().unwrap().0), peer.client.get(notice.id, Lamp::GLOW)))
                }
                ClientEvent::Removed(_, reason, last) => Some((Lit::Removed(reason), last.replica().get(Lamp::GLOW))),
                _ => None,
            });
        }
        rig.tick_clients();
    }
    rig.settle();
    story
}

/// Tears `first` off with a glow of 2, and returns its successor, whose glow is 3.
fn succeed(rig: &mut Rig, first: Actor) -> Actor {
    rig.server.set(first, Lamp::GLOW, 2).unwrap();
    rig.server.tear_off(first).unwrap();
    rig.server.spawn_with_id(ID, Lamp { glow: 3 }).unwrap()
}

/// A child with a glow of 9, and the first to have the id. The client may not have heard of them.
fn child_and_first(are_held: bool) -> (Rig, Actor, Actor) {
    let mut rig = rig_with(|_| ());
    let child = rig.server.spawn(Lamp { glow: 9 }).unwrap();
    let first = rig.server.spawn_with_id(ID, Lamp { glow: 1 }).unwrap();
    if are_held {
        rig.settle();
    }
    (rig, child, first)
}

#[test]
fn the_last_state_of_a_successors_child_does_not_cost_the_predecessor_its_own() {
    for are_held in [true, false] {
        let (mut rig, child, first) = child_and_first(are_held);
        let second = succeed(&mut rig, first);
        rig.server.attach(child, second).unwrap();
        rig.server.tear_off(child).unwrap();
        let mut story = settle_and_tell(&mut rig);
        story.sort_by_key(|line| line.1);
        assert_eq!(story, [(Lit::Removed(TornOff), Some(2)), (Lit::Removed(TornOff), Some(9))]);
        assert_eq!(rig.client(0).get(ID, Lamp::GLOW), Some(3));
    }
}

#[test]
fn calls_on_a_successors_child_and_on_the_predecessor_run_in_order_and_on_their_own_actors() {
    for are_held in [true, false] {
        let (mut rig, child, first) = child_and_first(are_held);
        rig.server.call(child, Flicker(0)).unwrap();
        rig.server.call(first, Flicker(1)).unwrap();
        let second = succeed(&mut rig, first);
        rig.server.attach(child, second).unwrap();
        rig.server.call(second, Flicker(2)).unwrap();
        let story = [
            (Lit::Called(0), Some(9)),
            (Lit::Called(1), Some(2)),
            (Lit::Removed(TornOff), Some(2)),
            (Lit::Called(2), Some(3)),
        ];
        assert_eq!(settle_and_tell(&mut rig), story);
        assert_eq!(rig.client(0).actor(rig.id(child)).unwrap().parent(), Some(ID));
    }
}

#[test]
fn a_call_on_an_actor_whose_parent_is_then_given_to_its_successor_runs_on_that_actor() {
    for are_held in [true, false] {
        let (mut rig, parent, first) = child_and_first(are_held);
        rig.server.attach(first, parent).unwrap();
        rig.server.call(first, Flicker(0)).unwrap();
        let second = succeed(&mut rig, first);
        rig.server.attach(parent, second).unwrap();
        let story = [(Lit::Called(0), Some(2)), (Lit::Removed(TornOff), Some(2))];
        assert_eq!(settle_and_tell(&mut rig), story);
        assert_eq!(rig.client(0).get(ID, Lamp::GLOW), Some(3));
        assert_eq!(rig.client(0).actor(rig.id(parent)).unwrap().parent(), Some(ID));
    }
}

#[test]
fn a_call_on_a_predecessor_that_goes_out_of_sight_as_it_dies_never_runs_on_the_successor() {
    for is_acked in [true, false] {
        let (mut rig, child, first) = child_and_first(is_acked);
        if !is_acked {
            rig.tick_and_lose_downlink();
        }
        rig.server.call(child, Flicker(0)).unwrap();
        rig.server.call(first, Flicker(1)).unwrap();
        rig.server.set_hidden(first, true).unwrap();
        let second = succeed(&mut rig, first);
        rig.server.attach(child, second).unwrap();
        let story = [(Lit::Called(0), Some(9)), (Lit::Called(1), Some(1)), (Lit::Removed(Destroyed), Some(1))];
        assert_eq!(settle_and_tell(&mut rig), story[..if is_acked { 3 } else { 1 }]);
    }
}

#[test]
fn a_predecessor_with_nothing_left_to_say_does_not_bring_back_a_parent_that_left_with_it() {
    let (mut rig, child, first) = child_and_first(true);
    let parent = rig.server.spawn(Beacon { position: Vec3::X * 1e5 }).unwrap();
    rig.server.attach(first, parent).unwrap();
    rig.server.set_always_relevant(first, true).unwrap();
    rig.tick_and_lose_downlink();
    rig.server.despawn(first).unwrap();
    let second = rig.server.spawn_with_id(ID, Lamp { glow: 3 }).unwrap();
    rig.server.attach(child, second).unwrap();
    rig.server.call(child, Flicker(0)).unwrap();
    rig.settle();
    assert_eq!([parent, second].map(|actor| rig.holds(0, actor)), [false, true]);
}

#[test]
fn a_tear_off_is_told_as_one_though_the_close_that_arrives_is_its_successors() {
    let (mut rig, child, first) = child_and_first(true);
    let second = succeed(&mut rig, first);
    rig.server.attach(child, second).unwrap();
    rig.server.call(child, Flicker(0)).unwrap();
    rig.tick();
    rig.tick_and_lose_downlink();
    assert_eq!(rig.client(0).get(ID, Lamp::GLOW), Some(2));
    // So that the child's close comes last.
    rig.server.call(child, Flicker(1)).unwrap();
    rig.server.set_hidden(second, true).unwrap();
    let story = settle_and_tell(&mut rig);
    assert!(story.contains(&(Lit::Removed(TornOff), Some(2))), "{story:?}");
}

#[test]
fn a_tear_off_is_told_as_one_though_its_close_is_lost() {
    let (mut rig, _, first) = child_and_first(true);
    rig.server.tear_off(first).unwrap();
    rig.tick_and_lose_downlink();
    rig.server.spawn_with_id(ID, Lamp { glow: 3 }).unwrap();
    assert_eq!(settle_and_tell(&mut rig), [(Lit::Removed(TornOff), Some(1))]);
}

#[test]
fn a_tear_off_is_told_as_one_though_its_close_waits_for_a_large_state() {
    let mut rig = rig_with(|config| config.budget = Some(8_000));
    let first = rig.server.spawn_with_id(ID, Mural { pixels: Vec::new() }).unwrap();
    rig.settle();
    rig.server.set(first, Mural::PIXELS, vec![1; 30_000]).unwrap();
    rig.run(5);
    rig.server.set(first, Mural::PIXELS, vec![2]).unwrap();
    rig.server.tear_off(first).unwrap();
    let second = rig.server.spawn_with_id(ID, Lamp::default()).unwrap();
    rig.server.call(second, Flicker(0)).unwrap();
    rig.settle();
    assert_eq!(told(&mut rig), [Told::Spawned, Told::Removed(TornOff), Told::Spawned, Told::Called]);
}

#[test]
fn a_predecessor_that_the_client_may_lack_and_may_not_be_given_does_not_stand_in_for_a_parent() {
    let (mut rig, child, first) = child_and_first(false);
    rig.tick_and_lose_downlink();
    rig.server.call(child, Flicker(0)).unwrap();
    rig.server.call(first, Flicker(1)).unwrap();
    rig.server.set_hidden(first, true).unwrap();
    let second = succeed(&mut rig, first);
    rig.server.attach(child, second).unwrap();
    rig.tick_server();
    deliver_downlink(&mut rig);
    let client = &mut rig.peers[0].client;
    let mut spawns = Vec::new();
    while let Some(event) = client.poll_event() {
        if let ClientEvent::Spawned(notice) = event {
            spawns.push(client.get(notice.id, Lamp::GLOW));
        }
    }
    assert_eq!(spawns, [Some(3), Some(9)]);
}

/// A parent and its child, any news of which takes seconds. A parent's removal waits for that on the client.
fn parent_of_a_slow_child(has_replaced_another: bool) -> (Rig, Actor, Actor) {
    let mut rig = rig_with(|config| config.budget = Some(8_000));
    if has_replaced_another {
        let former = rig.server.spawn_with_id(ID, Lamp::default()).unwrap();
        rig.settle();
        rig.server.despawn(former).unwrap();
    }
    let parent = rig.server.spawn_with_id(ID, Lamp { glow: 1 }).unwrap();
    let child = rig.server.spawn(Mural { pixels: Vec::new() }).unwrap();
    rig.server.attach(child, parent).unwrap();
    rig.settle();
    told(&mut rig);
    rig.server.set(child, Mural::PIXELS, vec![1; 30_000]).unwrap();
    (rig, parent, child)
}

#[test]
fn a_dead_parent_that_waits_for_its_child_is_not_taken_for_a_later_actor_with_its_id() {
    for reason in [Destroyed, TornOff] {
        let (mut rig, first, _) = parent_of_a_slow_child(false);
        if reason == TornOff { rig.server.tear_off(first) } else { rig.server.despawn(first) }.unwrap();
        // Long enough for the server to forget it.
        rig.run(20);
        assert_eq!(told(&mut rig), []);
        rig.server.spawn_with_id(ID, Lamp { glow: 3 }).unwrap();
        rig.settle();
        assert_eq!(told(&mut rig), [Told::Removed(reason), Told::Spawned]);
    }
}

#[test]
fn a_dead_parent_that_waits_for_its_child_is_not_changed_by_the_close_of_a_later_actor() {
    for comes_back in [false, true] {
        let (mut rig, first, _) = parent_of_a_slow_child(false);
        rig.server.tear_off(first).unwrap();
        rig.run(20);
        let second = rig.server.spawn_with_id(ID, Lamp { glow: 3 }).unwrap();
        rig.tick_and_lose_downlink();
        rig.tick_and_lose_downlink();
        rig.server.set_hidden(second, true).unwrap();
        rig.run(10);
        rig.server.set_hidden(second, !comes_back).unwrap();
        rig.settle();
        assert_eq!(told(&mut rig), [Told::Removed(TornOff), Told::Spawned][..1 + usize::from(comes_back)]);
    }
}

#[test]
fn a_parent_that_waits_for_its_child_does_not_run_the_call_of_a_later_actor_that_never_came() {
    for is_hidden in [false, true] {
        let (mut rig, first, child) = parent_of_a_slow_child(false);
        rig.server.detach(child).unwrap();
        rig.server.set_hidden(first, is_hidden).unwrap();
        rig.run(usize::from(is_hidden) * 10);
        rig.server.despawn(first).unwrap();
        rig.run(20);
        let second = rig.server.spawn_with_id(ID, Lamp { glow: 3 }).unwrap();
        rig.tick_and_lose_downlink();
        rig.tick_and_lose_downlink();
        rig.server.call(second, Flicker(1)).unwrap();
        rig.server.set_hidden(second, true).unwrap();
        rig.settle();
        assert_eq!(told(&mut rig), [Told::Removed(if is_hidden { NotRelevant } else { Destroyed })]);
    }
}

#[test]
fn a_hidden_parent_that_waits_for_its_child_does_not_keep_a_later_actor_with_its_id_from_leaving() {
    for has_replaced_another in [false, true] {
        let (mut rig, first, child) = parent_of_a_slow_child(has_replaced_another);
        rig.server.detach(child).unwrap();
        rig.server.set_hidden(first, true).unwrap();
        rig.run(10);
        rig.server.despawn(first).unwrap();
        rig.run(10);
        let second = rig.server.spawn_with_id(ID, Lamp { glow: 3 }).unwrap();
        rig.server.set_dormancy(second, Dormancy::All).unwrap();
        rig.settle();
        assert_eq!(rig.client(0).get(ID, Lamp::GLOW), Some(3));
        rig.server.despawn(second).unwrap();
        rig.settle();
        assert_eq!(rig.client(0).get(ID, Lamp::GLOW), None);
    }
}

#[test]
fn a_hidden_parent_that_comes_back_before_its_child_lets_go_is_never_removed() {
    for has_replaced_another in [false, true] {
        for ticks_hidden in [1, 10] {
            let (mut rig, parent, child) = parent_of_a_slow_child(has_replaced_another);
            rig.server.detach(child).unwrap();
            rig.server.set_hidden(parent, true).unwrap();
            rig.run(ticks_hidden);
            rig.server.set_hidden(parent, false).unwrap();
            rig.settle();
            assert_eq!(told(&mut rig), []);
            assert!(rig.holds(0, parent));
        }
    }
}
