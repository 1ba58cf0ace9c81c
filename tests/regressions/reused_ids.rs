//! A client tells an actor from an earlier one with its id, and from itself.

use repgraph::RemoveReason::{Destroyed, TornOff};
use repgraph::{Actor, ActorId, ClientEvent, ServerEvent};
use repgraph_sim::Rig;

use super::fixture::{Chest, Flicker, Lamp, Mural, Switch, Told, rig_with, told};

const ID: ActorId = ActorId(77);

#[test]
fn a_sleeper_with_a_reused_id_that_is_hidden_and_shown_is_not_called_destroyed() {
    let mut rig = rig_with(|_| ());
    let first = rig.server.spawn_with_id(ID, Chest::default()).unwrap();
    rig.server.despawn(first).unwrap();
    let second = rig.server.spawn_with_id(ID, Chest::default()).unwrap();
    rig.settle();
    assert_eq!(told(&mut rig), [Told::Spawned]);

    rig.server.set_hidden(second, true).unwrap();
    rig.tick_and_lose_downlink();
    rig.server.set_hidden(second, false).unwrap();
    rig.settle();
    assert_eq!(told(&mut rig), []);
}

#[test]
fn calls_on_two_actors_with_one_id_in_one_tick_each_find_their_own_actor() {
    let mut rig = rig_with(|_| ());
    let first = rig.server.spawn_with_id(ID, Lamp { glow: 1 }).unwrap();
    rig.server.call(first, Flicker(1)).unwrap();
    rig.server.despawn(first).unwrap();
    let second = rig.server.spawn_with_id(ID, Lamp { glow: 2 }).unwrap();
    rig.server.call(second, Flicker(2)).unwrap();
    rig.settle();
    assert_eq!(told(&mut rig), [Told::Spawned, Told::Called, Told::Removed(Destroyed), Told::Spawned, Told::Called]);
    assert_eq!(rig.client(0).get(ID, Lamp::GLOW), Some(2));
}

#[test]
fn a_client_that_missed_the_second_of_three_actors_with_one_id_still_sees_the_first_end() {
    let mut rig = rig_with(|_| ());
    let first = rig.server.spawn_with_id(ID, Lamp { glow: 1 }).unwrap();
    rig.settle();
    rig.take_events(0);
    rig.server.despawn(first).unwrap();
    let second = rig.server.spawn_with_id(ID, Lamp { glow: 2 }).unwrap();
    rig.server.despawn(second).unwrap();
    (0..3).for_each(|_| rig.tick_and_lose_downlink());

    rig.server.spawn_with_id(ID, Lamp { glow: 3 }).unwrap();
    rig.settle();
    assert_eq!(told(&mut rig), [Told::Removed(Destroyed), Told::Spawned]);
}

#[test]
fn a_tear_off_keeps_its_last_state_when_its_successor_is_called_in_the_same_tick() {
    let mut rig = rig_with(|_| ());
    let first = rig.server.spawn_with_id(ID, Lamp { glow: 1 }).unwrap();
    rig.settle();
    rig.server.set(first, Lamp::GLOW, 2).unwrap();
    rig.server.tear_off(first).unwrap();
    let second = rig.server.spawn_with_id(ID, Lamp { glow: 3 }).unwrap();
    rig.server.call(second, Flicker(1)).unwrap();
    rig.settle();
    let removal = rig.take_events(0).into_iter().find_map(|event| match event {
        ClientEvent::Removed(_, reason, remains) => Some((reason, remains.replica().get(Lamp::GLOW))),
        _ => None,
    });
    assert_eq!(removal, Some((TornOff, Some(2))));
    assert_eq!(rig.client(0).get(ID, Lamp::GLOW), Some(3));
}

#[test]
fn a_call_on_a_successor_that_leaves_before_it_came_does_not_run_on_the_first() {
    let mut rig = rig_with(|_| ());
    let first = rig.server.spawn_with_id(ID, Lamp { glow: 1 }).unwrap();
    rig.settle();
    rig.server.despawn(first).unwrap();
    let second = rig.server.spawn_with_id(ID, Lamp { glow: 2 }).unwrap();
    rig.peers[0].down.set_partitioned(true);
    rig.run(2);
    rig.server.call(second, Flicker(2)).unwrap();
    rig.server.set_hidden(second, true).unwrap();
    rig.tick();
    rig.peers[0].down.set_partitioned(false);
    rig.settle();
    assert_eq!(told(&mut rig), [Told::Spawned, Told::Removed(Destroyed)]);
}

#[test]
fn a_large_state_that_is_still_on_its_way_does_not_bring_back_an_actor_whose_successors_are_gone() {
    for successors in 1..=3 {
        let mut rig = rig_with(|config| config.budget = Some(8_000));
        let mut actor = rig.server.spawn_with_id(ID, Mural { pixels: vec![7; 30_000] }).unwrap();
        rig.run(5);
        for glow in 0..successors {
            rig.server.despawn(actor).unwrap();
            actor = rig.server.spawn_with_id(ID, Lamp { glow }).unwrap();
            rig.server.call(actor, Flicker(glow)).unwrap();
            rig.run(15);
            assert_eq!(rig.client(0).get(ID, Lamp::GLOW), Some(glow));
        }
        rig.server.despawn(actor).unwrap();
        rig.settle();
        let lives = (0..successors).flat_map(|_| [Told::Spawned, Told::Called, Told::Removed(Destroyed)]);
        assert_eq!(told(&mut rig), Vec::from_iter(lives));
    }
}

#[test]
fn actors_with_one_id_that_end_in_one_tick_end_in_their_order_whatever_their_rows() {
    for is_called in [false, true] {
        let mut rig = rig_with(|_| ());
        let lower_row = rig.server.spawn(Lamp::default()).unwrap();
        let first = rig.server.spawn_with_id(ID, Lamp { glow: 1 }).unwrap();
        rig.server.despawn(lower_row).unwrap();
        rig.settle();
        rig.run(5);
        rig.take_events(0);

        rig.server.set(first, Lamp::GLOW, 2).unwrap();
        rig.server.tear_off(first).unwrap();
        let second = rig.server.spawn_with_id(ID, Lamp { glow: 3 }).unwrap();
        assert!(second.index() < first.index());
        rig.server.tear_off(second).unwrap();
        let third = rig.server.spawn_with_id(ID, Lamp { glow: 4 }).unwrap();
        if is_called {
            rig.server.call(third, Flicker(0)).unwrap();
        }
        rig.settle();
        let mut story = vec![Told::Removed(TornOff), Told::Spawned, Told::Removed(TornOff), Told::Spawned];
        story.extend(is_called.then_some(Told::Called));
        assert_eq!(told(&mut rig), story);
    }
}

fn spawn_owned(rig: &mut Rig, glow: u8) -> Actor {
    let lamp = rig.server.spawn_with_id(ID, Lamp { glow }).unwrap();
    rig.server.set_owner(lamp, rig.connection(0)).unwrap();
    lamp
}

/// Makes a call on `ID`, and gives the actor that it ran on.
fn switch(rig: &mut Rig) -> Option<Actor> {
    rig.peers[0].client.call(ID, Switch).unwrap();
    rig.settle();
    rig.events.drain(..).find_map(|event| if let ServerEvent::Call { actor, .. } = event { Some(actor) } else { None })
}

#[test]
fn a_call_from_an_owner_that_missed_the_replacement_does_not_run_on_the_successor() {
    let mut rig = rig_with(|_| ());
    let (mut lamp, other) = (spawn_owned(&mut rig, 0), rig.server.spawn(Lamp::default()).unwrap());
    rig.settle();
    for glow in 1..=3 {
        rig.server.despawn(lamp).unwrap();
        lamp = spawn_owned(&mut rig, glow);
        rig.tick_and_lose_downlink();
        // This gives the client a tick from after the replacement.
        rig.server.set(other, Lamp::GLOW, glow).unwrap();
        rig.tick();
        assert_eq!([ID, rig.id(other)].map(|id| rig.client(0).get(id, Lamp::GLOW)), [Some(glow - 1), Some(glow)]);
        assert_eq!(switch(&mut rig), None);
        assert_eq!(switch(&mut rig), Some(lamp));
    }
    assert_eq!(rig.server.connection_stats(rig.connection(0)).unwrap().calls_dropped, 3);
}

#[test]
fn a_call_from_a_late_event_of_an_actor_that_is_gone_does_not_run_on_the_successor() {
    let mut rig = rig_with(|_| ());
    let run_unpolled = |rig: &mut Rig| {
        for _ in 0..10 {
            rig.tick_server();
            let (now, peer) = (rig.now, &mut rig.peers[0]);
            while let Some(datagram) = peer.down.receive(now) {
                peer.client.handle_datagram(&datagram, now.into()).unwrap();
            }
            while let Some(datagram) = peer.client.poll_datagram(now.into()) {
                rig.server.handle_datagram(peer.connection, datagram, now.into()).unwrap();
            }
        }
    };
    let first = spawn_owned(&mut rig, 1);
    run_unpolled(&mut rig);
    rig.server.despawn(first).unwrap();
    run_unpolled(&mut rig);
    let second = spawn_owned(&mut rig, 2);
    run_unpolled(&mut rig);

    assert!(matches!(rig.peers[0].client.poll_event(), Some(ClientEvent::Spawned(_))));
    assert_eq!(rig.client(0).get(ID, Lamp::GLOW), Some(1));
    assert_eq!(switch(&mut rig), None);
    assert_eq!(switch(&mut rig), Some(second));
}
