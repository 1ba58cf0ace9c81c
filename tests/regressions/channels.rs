//! Spawns that wait for a channel.

use super::fixture::{Lamp, rig_with};

#[test]
fn a_free_channel_goes_at_once_to_an_actor_that_waits_behind_many_that_died_waiting() {
    let mut rig = rig_with(|config| config.max_channels = 1);
    let lamps = [(); 50].map(|()| rig.server.spawn(Lamp::default()).unwrap());
    rig.run(3);
    lamps[..49].iter().for_each(|&lamp| rig.server.despawn(lamp).unwrap());
    rig.run(5);
    assert!(rig.holds(0, lamps[49]));
}
