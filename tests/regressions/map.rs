//! Map actors, and the wait for a new map.

use super::fixture::{Chest, Flicker, Lamp, ON_MAP, map_with_a_chest, rig_with};

#[test]
fn a_hidden_write_to_a_map_actor_that_lacks_a_component_sends_nothing() {
    let mut rig = rig_with(|config| config.map = Some(map_with_a_chest()));
    rig.settle();
    let chest = rig.server.world().find(ON_MAP).unwrap();
    rig.server.set(chest, Chest::KEY, 9).unwrap();
    rig.settle();
    assert_eq!(rig.client(0).actor(ON_MAP).unwrap().tick().0, 0);
}

#[test]
fn a_change_that_waited_for_a_map_to_load_is_not_confirmed_before_it_comes() {
    let mut rig = rig_with(|_| ());
    rig.server.reset_world(Some(map_with_a_chest())).unwrap();
    rig.server.move_viewer(rig.connection(0), [0.0; 3], [0.0; 3]).unwrap();
    let lamp = rig.server.spawn(Lamp { glow: 1 }).unwrap();
    let id = rig.id(lamp);
    // More than a tick's budget of spawns, which all go first.
    rig.server.set_priority(lamp, 0.001).unwrap();
    (0..2_000).for_each(|_| rig.server.spawn(Lamp::default()).map(drop).unwrap());
    rig.server.call(lamp, Flicker(1)).unwrap();
    rig.run(5);
    let changed_at = rig.server.world().tick();
    rig.server.set(lamp, Lamp::GLOW, 2).unwrap();
    rig.run(10);

    rig.peers[0].client.load_map(map_with_a_chest()).unwrap();
    rig.tick_until(|rig| {
        let replica = rig.client(0).actor(id).unwrap();
        let has_come = replica.get(Lamp::GLOW) == Some(2);
        assert!(has_come || replica.confirmed_tick() < changed_at);
        has_come
    });
}
