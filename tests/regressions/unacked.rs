//! A channel that moves on to a bind or a close must not forget what the client still lacks.

use repgraph::{Dormancy, Replicate, Schema, Vec3};
use repgraph_sim::Rig;

#[derive(Replicate)]
#[net(keep, linger = 0)]
struct Chest {
    #[net(position)]
    position: Vec3,
    note: Vec<u8>,
}

fn chest() -> Chest {
    Chest { position: Vec3::ZERO, note: Vec::new() }
}

fn schema() -> Schema {
    Schema::builder().class::<Chest>().build().unwrap()
}

#[test]
fn a_child_whose_detach_was_lost_is_not_kept_under_its_old_parent() {
    let mut rig = Rig::new(schema());
    let player = rig.join();
    let [cart, cargo] = [(); 2].map(|()| rig.server.spawn(chest()).unwrap());
    rig.server.attach(cargo, cart).unwrap();
    rig.server.set_dormancy(cargo, Dormancy::All).unwrap();
    rig.settle();
    let cart_id = rig.id(cart);
    rig.server.despawn(cart).unwrap();
    rig.tick_and_lose_downlink();
    rig.server.move_viewer(rig.connection(player), [1000.0; 3], Vec3::X).unwrap();
    rig.settle();
    assert!(!rig.client(player).contains(cart_id));
}

#[test]
fn a_lost_write_is_not_confirmed_while_the_bind_after_it_waits_for_the_budget() {
    let mut rig = Rig::with_config(schema(), |config| config.budget = Some(1000));
    let player = rig.join();
    let chest = rig.server.spawn(chest()).unwrap();
    rig.settle();
    rig.run(60);
    rig.server.set(chest, Chest::NOTE, vec![1; 1100]).unwrap();
    let written = rig.server.world().tick();
    rig.tick_and_lose_downlink();
    assert!(rig.peers[player].last_sent[0].len() > 1100);
    rig.server.set_owner(chest, rig.connection(player)).unwrap();
    rig.tick_until(|rig| {
        let held = rig.client(player).actor(rig.id(chest)).unwrap();
        let has_note = held.get(Chest::NOTE).is_some_and(|note| !note.is_empty());
        assert!(has_note || held.confirmed_tick() < written);
        has_note
    });
}
