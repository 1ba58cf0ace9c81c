//! A child never reaches a client ahead of its parent. The rig panics if one does.

use super::fixture::{Flicker, Lamp, ON_MAP, map_with_a_chest, rig_with};

#[test]
fn a_child_that_waits_for_a_channel_stops_waiting_when_it_becomes_a_parent() {
    let mut rig = rig_with(|config| config.max_channels = 2);
    let [top, bottom, middle] = [(); 3].map(|()| rig.server.spawn(Lamp::default()).unwrap());
    rig.server.attach(middle, top).unwrap();
    rig.run(5);
    assert!(!rig.holds(0, middle));

    rig.server.attach(bottom, middle).unwrap();
    rig.settle();
    assert_eq!(rig.client(0).actor(rig.id(bottom)).unwrap().parent(), Some(rig.id(middle)));
}

#[test]
fn a_call_brings_a_parent_from_a_map_that_the_client_has_not_loaded() {
    let mut rig = rig_with(|_| ());
    rig.server.reset_world(Some(map_with_a_chest())).unwrap();
    rig.server.move_viewer(rig.connection(0), [0.0; 3], [0.0; 3]).unwrap();
    let (chest, lamp) = (rig.server.world().find(ON_MAP).unwrap(), rig.server.spawn(Lamp::default()).unwrap());
    rig.server.attach(lamp, chest).unwrap();
    rig.server.call(lamp, Flicker(1)).unwrap();
    rig.run(5);
    assert!(rig.holds(0, lamp) && rig.holds(0, chest));
}
