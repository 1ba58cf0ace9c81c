//! References resolve each time that their target comes.

use std::collections::BTreeMap;

use repgraph::{ActorId, ActorRef, ClientEvent, Replicate, Schema, Vec3};
use repgraph_sim::Rig;

use crate::common::on_each_link;
use crate::seen;

const FAR: Vec3 = Vec3::new(1000.0, 0.0, 0.0);

#[derive(Replicate, Default)]
struct Hunter {
    target: ActorRef,
    trophies: BTreeMap<u8, Option<(u8, ActorRef)>>,
}

#[derive(Replicate)]
struct Deer {
    #[net(position)]
    position: Vec3,
}

fn schema() -> Schema {
    Schema::builder().class::<Hunter>().class::<Deer>().build().unwrap()
}

/// Settles, and gives each notice as whether it resolved, the holder, and the target.
fn settle_to_notices(rig: &mut Rig, peer: usize) -> Vec<(bool, ActorId, ActorId)> {
    rig.settle();
    let notice = |event| match event {
        ClientEvent::Resolved(notice, target) => Some((true, notice.id, target)),
        ClientEvent::Unresolved(notice, target) => Some((false, notice.id, target)),
        _ => None,
    };
    rig.take_events(peer).into_iter().filter_map(notice).collect()
}

#[test]
fn a_reference_is_unresolved_while_its_target_is_absent_and_resolves_each_time_it_comes() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let deer = rig.server.spawn(Deer { position: FAR }).unwrap();
        let hunter = rig.server.spawn(Hunter { target: rig.id(deer).into(), ..Hunter::default() }).unwrap();
        assert_eq!(settle_to_notices(rig, player), []);
        let target = seen::<Hunter>(rig, player, hunter).target;
        assert_eq!(target.id(), Some(rig.id(deer)));
        for is_near in [true, false, true, false] {
            assert_eq!(rig.client(player).resolve(target).is_some(), !is_near);
            rig.server.set_position(deer, if is_near { Vec3::X } else { FAR }).unwrap();
            assert_eq!(settle_to_notices(rig, player), [(is_near, rig.id(hunter), rig.id(deer))]);
        }
    });
}

#[test]
fn a_reference_deep_in_a_collection_resolves_to_an_actor_that_is_spawned_later() {
    on_each_link(&schema(), |rig| {
        let (player, unborn) = (rig.join(), ActorId(77));
        let hunter = rig.server.spawn(Hunter::default()).unwrap();
        rig.settle();
        rig.server.set(hunter, Hunter::TROPHIES, [(1, None), (2, Some((3, unborn.into())))].into()).unwrap();
        rig.settle();
        let deer = rig.server.spawn_with_id(unborn, Deer { position: Vec3::X }).unwrap();
        assert_eq!(settle_to_notices(rig, player), [(true, rig.id(hunter), unborn)]);

        rig.server.set(hunter, Hunter::TROPHIES, BTreeMap::new()).unwrap();
        rig.settle();
        rig.server.despawn(deer).unwrap();
        assert_eq!(settle_to_notices(rig, player), [], "it no longer refers to it");
    });
}

#[test]
fn a_reference_to_a_destroyed_actor_never_resolves_to_a_newer_one() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let deer = rig.server.spawn(Deer { position: Vec3::X }).unwrap();
        let target = rig.id(deer).into();
        rig.server.spawn(Hunter { target, ..Hunter::default() }).unwrap();
        rig.settle();
        rig.server.despawn(deer).unwrap();
        rig.settle();
        let fawn = rig.server.spawn(Deer { position: Vec3::X }).unwrap();
        rig.settle();
        assert!(rig.holds(player, fawn) && rig.client(player).resolve(target).is_none());
    });
}
