//! Entities and their components, from the server's world to a client's.

use bevy::ecs::entity_disabling::Disabled;
use bevy::prelude::*;
use repgraph::GroupId;
use repgraph_bevy::prelude::*;

use crate::rig::*;

/// One, several and a fraction of a tick.
fn at_each_frame_rate(test: impl Fn(&mut Rig)) {
    for frame in [TICK, TICK * 3, TICK / 5] {
        let mut rig = Rig::with_frames_of(frame, 1);
        test(&mut rig);
        assert_eq!(take_heard(&mut rig.server), [""; 0], "with frames of {frame:?}");
    }
}

#[test]
fn a_component_is_added_changed_and_removed() {
    at_each_frame_rate(|rig| {
        let entity = rig.spawn(1, ());
        let mut leaves = |edit: &dyn Fn(&mut EntityWorldMut)| {
            // Each phase of the tick is met.
            rig.frame();
            edit(&mut rig.world().entity_mut(entity));
            assert_eq!(rig.seen(), [[1]]);
            get::<Health>(&mut rig.clients[0], 1)
        };
        assert_eq!(leaves(&|_| ()), None);
        assert_eq!(leaves(&|it| _ = it.insert(Health(50))), Some(Health(50)));
        assert_eq!(leaves(&|it| it.get_mut::<Health>().unwrap().0 = 40), Some(Health(40)));
        assert_eq!(leaves(&|it| _ = it.remove::<Health>().insert(Health(30))), Some(Health(30)));
        assert_eq!(leaves(&|it| _ = it.insert(Health(20)).remove::<Health>()), None);
        assert_eq!(leaves(&|it| _ = it.insert(Health(0))), Some(Health(0)));
        assert_eq!(leaves(&|it| _ = it.remove::<Replicated>().remove::<Health>().insert(Replicated)), None);
    });
}

#[test]
fn a_transform_comes_whole_and_can_go() {
    at_each_frame_rate(|rig| {
        let entity = rig.spawn(1, ());
        let turned = at(3.0).with_rotation(Quat::from_rotation_y(1.0)).with_scale(Vec3::splat(2.0));
        for transform in [Some(turned), Some(at(-4.0)), None, Some(at(-4.0))] {
            match transform {
                Some(transform) => _ = rig.world().entity_mut(entity).insert(transform),
                None => _ = rig.world().entity_mut(entity).remove::<Transform>(),
            }
            rig.settle();
            let seen = get::<Transform>(&mut rig.clients[0], 1);
            assert_eq!(seen.is_some(), transform.is_some());
            let is_close = |(a, b): (Transform, Transform)| a.to_matrix().abs_diff_eq(b.to_matrix(), 0.005);
            assert!(seen.zip(transform).is_none_or(is_close), "{seen:?}");
        }
    });
}

#[test]
fn a_hierarchy_comes_turns_over_and_is_despawned_as_one() {
    at_each_frame_rate(|rig| {
        let root = rig.spawn(1, at(5.0));
        let child = rig.spawn(2, (at(1.0), ChildOf(root)));
        rig.spawn(3, ChildOf(child));
        let survivor = rig.spawn(4, (at(2.0), ChildOf(root)));
        let parent = |rig: &mut Rig, tag| {
            rig.settle();
            get::<ChildOf>(&mut rig.clients[0], tag).map(|it| rig.clients[0].world().get::<Tag>(it.0).unwrap().0)
        };
        assert_eq!([1, 2, 3].map(|tag| parent(rig, tag)), [None, Some(1), Some(2)]);

        rig.world().entity_mut(child).remove::<ChildOf>().add_child(root);
        assert_eq!([1, 2].map(|tag| parent(rig, tag)), [Some(2), None]);

        rig.world().entity_mut(survivor).remove::<ChildOf>();
        rig.world().despawn(child);
        assert_eq!(rig.seen(), [[4]]);
        assert_eq!(get::<Transform>(&mut rig.clients[0], 4), Some(at(2.0)));
    });
}

#[test]
fn an_entity_that_is_spawned_and_despawned_in_one_frame_is_never_seen() {
    at_each_frame_rate(|rig| {
        rig.clients[0].add_observer(|_: On<Add, Remote>, mut heard: ResMut<Heard>| heard.0.push("came".into()));
        let brief = rig.spawn(1, (at(0.0), Health(1)));
        rig.world().trigger(ToClients::all(Bang(brief)));
        rig.world().despawn(brief);
        rig.spawn(2, at(0.0));
        assert_eq!(rig.seen(), [[2]]);
        assert_eq!(take_heard(&mut rig.clients[0]), ["came"]);
    });
}

#[test]
fn a_mover_is_drawn_between_ticks_and_never_goes_back() {
    let mut rig = Rig::with_frames_of(TICK / 4, 1);
    rig.spawn(1, at(0.0));
    rig.server.add_systems(FixedUpdate, |mut all: Query<&mut Transform, With<Tag>>| {
        all.iter_mut().for_each(|mut it| it.translation.x += 0.4)
    });
    rig.settle();
    let drawn = [(); 40].map(|()| (rig.frame(), get::<Transform>(&mut rig.clients[0], 1).unwrap().translation.x).1);
    assert!(drawn.windows(2).all(|pair| (pair[1] - pair[0] - 0.1).abs() < 0.02), "{drawn:?}");
}

#[test]
fn entity_fields_are_mapped_as_their_targets_come_and_go() {
    let mut rig = Rig::new(1);
    rig.clients[0].world_mut().spawn_batch([(); 7]);
    let (guard, foe) = (rig.spawn(1, at(0.0)), rig.spawn(3, at(900.0)));
    let (ward, posts) = (rig.spawn(2, (at(0.0), Order::Go(Vec3::splat(1.3)))), vec![(Vec2::X, 7)]);
    rig.world().entity_mut(guard).insert(Order::Guard { ward, foe: Some(foe), posts: posts.clone() });
    for x in [900.0, 9.0, 900.0] {
        rig.world().entity_mut(foe).insert(at(x));
        rig.settle();
        let client = &mut rig.clients[0];
        let (ward, foe) = (find(client, 2).unwrap(), find(client, 3));
        assert_eq!(foe.is_some(), x == 9.0);
        assert_eq!(get(client, 1), Some(Order::Guard { ward, foe, posts: posts.clone() }));
    }
    assert_eq!(get(&mut rig.clients[0], 2), Some(Order::Go(Vec3::splat(1.5))));
}

#[test]
fn components_say_who_sees_an_entity() {
    let mut rig = Rig::new(2);
    let (entity, second) = (rig.spawn(1, at(500.0)), rig.players[1]);
    let mut shows = |edit: &dyn Fn(&mut World)| {
        edit(rig.world());
        rig.seen().iter().map(|tags| !tags.is_empty()).collect::<Vec<_>>()
    };
    assert_eq!(shows(&|_| ()), [false, false]);
    assert_eq!(shows(&|world| _ = world.entity_mut(entity).insert(CullDistance(600.0))), [true, true]);
    assert_eq!(shows(&|world| _ = world.entity_mut(entity).insert((Private, OwnedBy(second)))), [false, true]);
    assert_eq!(
        shows(&|world| _ = world.entity_mut(entity).remove::<(OwnedBy, Private, CullDistance)>()),
        [false, false]
    );
    assert_eq!(shows(&|world| _ = world.entity_mut(entity).insert(Groups(vec![GroupId(7)]))), [false, false]);
    assert_eq!(shows(&|world| _ = world.entity_mut(second).insert(Subscriptions(vec![GroupId(7)]))), [false, true]);
    assert_eq!(shows(&|world| world.get_mut::<Subscriptions>(second).unwrap().0.clear()), [false, false]);
    assert_eq!(shows(&|world| _ = world.entity_mut(second).insert(at(490.0))), [false, true]);
    assert_eq!(shows(&|world| _ = world.entity_mut(entity).remove::<Transform>()), [true, true]);
    assert_eq!(shows(&|world| _ = world.entity_mut(entity).remove::<Replicated>()), [false, false]);
}

#[test]
fn a_dormant_entity_sleeps_and_still_gets_its_changes() {
    let mut rig = Rig::new(1);
    let entity = rig.spawn(1, (at(0.0), Dormant, Priority(3.0), Health(9)));
    rig.settle();
    rig.world().get_mut::<Health>(entity).unwrap().0 = 8;
    rig.settle();
    let (server, id) =
        (rig.server.world().resource::<NetServer>(), get::<Remote>(&mut rig.clients[0], 1).unwrap().id());
    assert_eq!(server.world().priority(server.actor(entity).unwrap()), Some(3.0));
    assert!(rig.clients[0].world().resource::<NetClient>().actor(id).unwrap().is_dormant());
    assert_eq!(get(&mut rig.clients[0], 1), Some(Health(8)));
}

#[test]
fn a_class_has_its_own_components_and_settings() {
    let mut rig = Rig::new(1);
    rig.spawn(1, (Mouse, Whiskers(6), at(5.0)));
    rig.spawn(2, (Mouse, at(20.0)));
    rig.spawn(3, (Whiskers(6), at(20.0)));
    assert_eq!(rig.seen(), [[1, 3]]);
    assert_eq!([1, 3].map(|tag| get(&mut rig.clients[0], tag)), [Some(Whiskers(6)), None]);
}

#[test]
fn a_bad_value_is_reported_and_the_rest_goes_on() {
    let mut rig = Rig::new(1);
    let [bad, good] = [1, 2].map(|tag| rig.spawn(tag, (at(0.0), Health(1))));
    rig.settle();
    rig.world().entity_mut(bad).insert((at(f32::NAN), Health(200)));
    rig.world().entity_mut(good).insert(at(2.0));
    rig.settle();
    let heard = take_heard(&mut rig.server).join("; ");
    assert!(heard.contains("Transform.translation") && heard.contains("Health.value of Entity is 200"), "{heard}");
    assert_eq!([1, 2].map(|tag| get(&mut rig.clients[0], tag)), [Some(at(0.0)), Some(at(2.0))]);
}

#[test]
fn a_bad_first_value_is_absent_until_it_is_mended() {
    let mut rig = Rig::new(1);
    let entity = rig.spawn(1, Health(150));
    assert_eq!((rig.seen(), get::<Health>(&mut rig.clients[0], 1)), (vec![vec![1]], None));
    rig.world().entity_mut(entity).insert(Health(15));
    rig.settle();
    assert_eq!(get(&mut rig.clients[0], 1), Some(Health(15)));
}

#[test]
fn a_private_child_and_its_own_children_go_only_to_its_owner_and_its_groups() {
    let mut rig = Rig::new(3);
    let [owner, friend, _] = rig.players[..] else { unreachable!() };
    rig.world().entity_mut(friend).insert(Subscriptions(vec![GroupId(7)]));
    let pawn = rig.spawn(1, at(0.0));
    let bag = rig.spawn(2, (ChildOf(pawn), Private, OwnedBy(owner), Groups(vec![GroupId(7)])));
    rig.spawn(3, ChildOf(bag));
    for _ in 0..100 {
        rig.frame();
        assert!(tags(&mut rig.clients[2]).len() <= 1);
    }
    assert_eq!(rig.seen(), [vec![1, 2, 3], vec![1, 2, 3], vec![1]]);
    rig.world().entity_mut(bag).remove::<Private>();
    assert_eq!(rig.seen()[2], [1, 2, 3]);
}

#[test]
fn a_disabled_entity_is_not_sent_and_comes_back_whole() {
    let mut rig = Rig::new(1);
    let entity = rig.spawn(1, (Health(7), Disabled));
    for health in [7, 8] {
        assert_eq!(rig.seen(), [[0_u32; 0]]);
        rig.world().entity_mut(entity).remove::<Disabled>();
        rig.settle();
        assert_eq!(get(&mut rig.clients[0], 1), Some(Health(health)));
        rig.world().entity_mut(entity).insert((Disabled, Health(8)));
    }
}
