//! A state that a call takes into its stream does not wait for all that is ahead of it there.

use repgraph::{Actor, Call, ClientEvent, Dormancy, Schema};
use repgraph_sim::Rig;

use super::fixture::{Flicker, Lamp};

#[derive(Call)]
#[net(message)]
struct Download(Vec<u8>);

#[derive(Call)]
#[net(multicast, after_state)]
struct Admire;

/// `act` leaves a lamp with a glow of 7, and makes one call on it, behind some seconds of download.
#[track_caller]
fn assert_state_overtakes(act: impl FnOnce(&mut Rig, Actor) -> Actor) {
    let schema = Schema::builder().class::<Lamp>().call::<Download>().call::<Flicker>().call::<Admire>();
    let mut rig = Rig::new(schema.build().unwrap());
    let (player, lamp) = (rig.join(), rig.server.spawn(Lamp::default()).unwrap());
    rig.settle();
    rig.server.send(rig.connection(player), Download(vec![1; 200_000])).unwrap();
    let lamp = act(&mut rig, lamp);
    let ticks = rig.tick_until(|rig| rig.client(player).get(rig.id(lamp), Lamp::GLOW) == Some(7));
    assert_eq!(ticks, 1);

    rig.take_events(player);
    rig.settle();
    let events = rig.take_events(player);
    assert!(matches!(events[..], [ClientEvent::Message { .. }, ClientEvent::Call(..)]), "{events:?}");
}

#[test]
fn a_spawn_with_a_call_overtakes_a_download() {
    assert_state_overtakes(|rig, _| {
        let lamp = rig.server.spawn(Lamp { glow: 7 }).unwrap();
        rig.server.call(lamp, Flicker(1)).unwrap();
        lamp
    });
}

#[test]
fn so_does_a_write_that_a_call_waits_for() {
    assert_state_overtakes(|rig, lamp| {
        rig.server.set(lamp, Lamp::GLOW, 7).unwrap();
        rig.server.call(lamp, Admire).unwrap();
        lamp
    });
}

#[test]
fn so_does_a_write_that_goes_with_a_new_owner() {
    assert_state_overtakes(|rig, lamp| {
        rig.server.set(lamp, Lamp::GLOW, 7).unwrap();
        rig.server.set_owner(lamp, rig.connection(0)).unwrap();
        rig.server.call(lamp, Flicker(1)).unwrap();
        lamp
    });
}

#[test]
fn so_does_the_last_write_before_a_sleep() {
    assert_state_overtakes(|rig, lamp| {
        rig.server.set(lamp, Lamp::GLOW, 7).unwrap();
        rig.server.set_dormancy(lamp, Dormancy::All).unwrap();
        rig.server.call(lamp, Flicker(1)).unwrap();
        lamp
    });
}
