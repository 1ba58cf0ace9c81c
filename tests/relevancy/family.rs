//! Children follow their parents, and bring them along.

use repgraph::{Error, LevelId};

use super::*;

#[test]
fn a_child_is_relevant_as_its_parent_is_wherever_it_is_and_even_hidden() {
    under_both_drivers(|rig| {
        let [cart, attached, dependent] = [NEAR, FAR, FAR].map(|place| rig.spawn::<Prop>(place));
        rig.server.attach(attached, cart).unwrap();
        rig.server.depend_on(dependent, attached).unwrap();
        rig.server.set_hidden(attached, true).unwrap();
        assert_eq!(rig.sees(ME, [cart, attached, dependent]), [true; 3]);
        rig.server.set_positions([(cart, FAR), (attached, NEAR), (dependent, NEAR)]).unwrap();
        assert_eq!(rig.sees(ME, [cart, attached, dependent]), [false; 3]);
    });
}

#[test]
fn an_attached_actor_counts_as_being_where_its_parent_is() {
    under_both_drivers(|rig| {
        let [cart, rider, bystander] = [FAR, Vec3::Z, FAR].map(|place| rig.spawn::<Prop>(place));
        rig.server.attach(rider, cart).unwrap();
        rig.look(ME, &[Viewer::following(rider)]);
        assert_eq!(rig.sees(ME, [bystander]), [true]);
        assert_eq!(rig.client(ME).get(rig.id(rider), Prop::POSITION), Some(Vec3::Z));
        assert!(!rig.holds(OTHER, rider));
        rig.server.detach(rider).unwrap();
        assert_eq!(rig.sees(ME, [bystander, cart]), [false; 2]);
        assert!(rig.holds(OTHER, rider));
    });
}

#[test]
fn a_relevant_child_brings_its_parents_and_their_other_children() {
    under_both_drivers(|rig| {
        let family @ [ship, turret, gunner, flag] = [(); 4].map(|()| rig.spawn::<Prop>(FAR));
        rig.server.attach(turret, ship).unwrap();
        rig.server.depend_on(gunner, turret).unwrap();
        rig.server.attach(flag, ship).unwrap();
        rig.server.set_owner(gunner, rig.connection(ME)).unwrap();
        assert_eq!(rig.sees(ME, family), [true; 4]);
        rig.server.clear_owner(gunner).unwrap();
        assert_eq!(rig.sees(ME, family), [false; 4]);
    });
}

#[test]
fn a_parent_that_is_excluded_takes_its_child_with_it() {
    under_both_drivers(|rig| {
        let [unloaded, hidden] = [(); 2].map(|()| rig.spawn::<Prop>(NEAR));
        let parents = [unloaded, hidden, rig.spawn::<Rock>(NEAR), rig.spawn::<Controller>(NEAR)];
        rig.server.set_level(unloaded, Some(LevelId(1))).unwrap();
        rig.server.set_hidden(hidden, true).unwrap();
        rig.server.set_filter::<Rock>(|_, _| false).unwrap();
        let children = parents.map(|parent| {
            let (between, child) = (rig.spawn::<Prop>(NEAR), rig.spawn::<Storm>(NEAR));
            rig.server.attach(between, parent).unwrap();
            rig.server.depend_on(child, between).unwrap();
            child
        });
        assert_eq!(rig.sees(ME, children), [false; 4]);
        assert!(rig.client(ME).is_empty());
        rig.server.set_hidden(hidden, false).unwrap();
        rig.server.set_owner(parents[3], rig.connection(ME)).unwrap();
        assert_eq!(rig.sees(ME, children), [false, true, false, true]);
    });
}

#[test]
fn a_child_does_not_reveal_a_parent_that_follows_an_excluded_owner() {
    under_both_drivers(|rig| {
        let (controller, bag) = (rig.spawn::<Controller>(NEAR), rig.spawn::<Weapon>(NEAR));
        let beacon = rig.spawn::<Storm>(NEAR);
        rig.server.set_owner(controller, rig.connection(OTHER)).unwrap();
        rig.server.set_owner(bag, controller).unwrap();
        rig.server.attach(beacon, bag).unwrap();
        assert_eq!(rig.sees(ME, [bag, beacon]), [false; 2]);
        assert_eq!(rig.sees(OTHER, [bag, beacon]), [true; 2]);
    });
}

#[test]
fn a_parent_goes_in_the_tick_that_the_child_which_brought_it_dies() {
    under_both_drivers(|rig| {
        let (cart, beacon) = (rig.spawn::<Prop>(FAR), rig.spawn::<Storm>(FAR));
        rig.server.attach(beacon, cart).unwrap();
        assert_eq!(rig.sees(ME, [cart]), [true]);
        rig.server.despawn(beacon).unwrap();
        assert_eq!(rig.sees(ME, [cart]), [false]);

        let spark = rig.spawn::<Storm>(FAR);
        rig.server.attach(spark, cart).unwrap();
        rig.server.despawn(spark).unwrap();
        assert_eq!(rig.sees(ME, [cart]), [false]);
    });
}

#[test]
fn a_child_that_lives_for_less_than_a_tick_brings_its_parent_for_its_call() {
    under_both_drivers(|rig| {
        let (cart, spark) = (rig.spawn::<Prop>(FAR), rig.spawn::<Storm>(FAR));
        let expected = [rig.id(cart), rig.id(spark), rig.id(spark)];
        rig.server.attach(spark, cart).unwrap();
        rig.server.call(spark, Bang).unwrap();
        rig.server.despawn(spark).unwrap();
        rig.settle();
        let arrival = |event| match event {
            ClientEvent::Spawned(notice) | ClientEvent::Call(notice, _) => Some(notice.id),
            _ => None,
        };
        assert_eq!(Vec::from_iter(rig.take_events(ME).into_iter().filter_map(arrival)), expected);
        assert!(rig.client(ME).is_empty());
    });
}

#[test]
fn a_long_rope_whose_links_each_follow_two_others_is_judged_at_once() {
    under_both_drivers(|rig| {
        let rope = [(); 200].map(|()| rig.spawn::<Weapon>(NEAR));
        for links in rope.windows(3) {
            rig.server.set_owner(links[2], links[0]).unwrap();
            rig.server.attach(links[2], links[1]).unwrap();
        }
        rig.server.set_budget(rig.connection(ME), None).unwrap();
        rig.settle();
        assert_eq!(rig.client(ME).len(), rope.len());
        rig.server.set_hidden(rope[0], true).unwrap();
        rig.settle();
        assert_eq!(rig.client(ME).len(), 1);
    });
}

#[test]
fn the_children_of_a_despawned_parent_are_at_their_own_places() {
    under_both_drivers(|rig| {
        let [cart, near, far] = [NEAR, NEAR, FAR].map(|place| rig.spawn::<Prop>(place));
        [near, far].into_iter().for_each(|child| rig.server.attach(child, cart).unwrap());
        assert_eq!(rig.sees(ME, [near, far]), [true; 2]);
        rig.server.despawn(cart).unwrap();
        assert_eq!(rig.sees(ME, [near, far]), [true, false]);
    });
}

#[test]
fn a_cycle_through_any_mix_of_links_is_refused() {
    let mut rig = two_players();
    let [a, b, c, d] = [(); 4].map(|()| rig.spawn::<Prop>(NEAR));
    rig.server.set_owner(b, a).unwrap();
    rig.server.attach(c, b).unwrap();
    rig.server.depend_on(d, c).unwrap();
    for last in [a, b, c, d] {
        assert_eq!(rig.server.set_owner(a, last), Err(Error::Cycle));
        assert_eq!(rig.server.attach(a, last), Err(Error::Cycle));
        assert_eq!(rig.server.depend_on(a, last), Err(Error::Cycle));
    }
    assert_eq!((rig.server.world().owner(a), rig.server.world().parent(a)), (None, None));
    assert_eq!(rig.sees(ME, [a, b, c, d]), [true; 4]);
}
