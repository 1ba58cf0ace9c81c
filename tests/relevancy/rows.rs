//! Each row of the table, and that it beats the rows below.

use repgraph::{GroupId, LevelId};

use super::*;

const TEAM: GroupId = GroupId(7);
const CELLAR: LevelId = LevelId(3);

#[test]
fn an_unloaded_level_beats_every_reason_to_be_relevant() {
    under_both_drivers(|rig| {
        let (storm, pawn) = (rig.spawn::<Storm>(NEAR), rig.spawn::<Pawn>(NEAR));
        rig.server.possess(rig.connection(ME), pawn).unwrap();
        for actor in [storm, pawn] {
            rig.server.set_level(actor, Some(CELLAR)).unwrap();
        }
        assert_eq!(rig.sees(ME, [storm, pawn]), [false; 2]);

        rig.peers[ME].client.set_level_loaded(CELLAR, true).unwrap();
        rig.tick();
        assert_eq!(rig.sees(ME, [storm, pawn]), [true; 2]);
        assert_eq!(rig.sees(OTHER, [storm, pawn]), [false; 2]);
    });
}

#[test]
fn a_filter_beats_every_reason_to_be_relevant_and_is_asked_on_every_tick() {
    under_both_drivers(|rig| {
        let (storm, other) = (rig.spawn::<Storm>(NEAR), rig.connection(OTHER));
        assert_eq!(rig.sees(ME, [storm]), [true]);
        let is_revealed = move |view: &repgraph::graph::View, actor| {
            view.connection() == other || view.world().user_data(actor) == Ok(1)
        };
        rig.server.set_filter::<Storm>(is_revealed).unwrap();
        assert_eq!(rig.sees(ME, [storm]), [false]);
        assert!(rig.holds(OTHER, storm));
        rig.server.set_user_data(storm, 1).unwrap();
        assert_eq!(rig.sees(ME, [storm]), [true]);
    });
}

#[test]
fn an_always_relevant_actor_is_seen_at_any_distance_even_hidden() {
    under_both_drivers(|rig| {
        let (storm, prop) = (rig.spawn::<Storm>(FAR), rig.spawn::<Prop>(FAR));
        rig.server.set_hidden(storm, true).unwrap();
        assert_eq!(rig.sees(ME, [storm, prop]), [true, false]);
        rig.server.set_always_relevant(storm, false).unwrap();
        rig.server.set_always_relevant(prop, true).unwrap();
        assert_eq!(rig.sees(ME, [storm, prop]), [false, true]);
    });
}

#[test]
fn a_group_reaches_its_subscribers_alone() {
    under_both_drivers(|rig| {
        let mate = rig.spawn::<Pawn>(FAR);
        rig.server.add_to_group(mate, TEAM).unwrap();
        rig.server.subscribe(rig.connection(ME), TEAM).unwrap();
        assert_eq!(rig.sees(ME, [mate]), [true]);
        assert!(!rig.holds(OTHER, mate));
        rig.server.unsubscribe(rig.connection(ME), TEAM).unwrap();
        assert_eq!(rig.sees(ME, [mate]), [false]);
    });
}

#[test]
fn a_listed_actor_reaches_that_connection_even_if_it_is_owner_only() {
    under_both_drivers(|rig| {
        let controller = rig.spawn::<Controller>(FAR);
        rig.server.set_listed(rig.connection(ME), controller, true).unwrap();
        assert_eq!(rig.sees(ME, [controller]), [true]);
        assert!(!rig.holds(OTHER, controller));
        rig.server.set_listed(rig.connection(ME), controller, false).unwrap();
        assert_eq!(rig.sees(ME, [controller]), [false]);
    });
}

#[test]
fn the_controller_and_the_view_target_are_relevant() {
    under_both_drivers(|rig| {
        let (controller, target) = (rig.spawn::<Controller>(FAR), rig.spawn::<Pawn>(FAR));
        rig.look(ME, &[Viewer::at(Vec3::ZERO).with_controller(controller).with_target(target)]);
        assert_eq!(rig.sees(ME, [controller, target]), [true; 2]);
        assert_eq!(rig.sees(OTHER, [controller, target]), [false; 2]);
    });
}

#[test]
fn a_chain_of_owners_is_relevant_and_follows_a_change_at_its_top() {
    under_both_drivers(|rig| {
        let chain = [rig.spawn::<Controller>(FAR), rig.spawn::<Pawn>(FAR), rig.spawn::<Prop>(FAR)];
        rig.server.set_owner(chain[2], chain[1]).unwrap();
        rig.server.set_owner(chain[1], chain[0]).unwrap();
        rig.server.set_owner(chain[0], rig.connection(ME)).unwrap();
        assert_eq!(rig.sees(ME, chain), [true; 3]);
        rig.server.set_owner(chain[0], rig.connection(OTHER)).unwrap();
        assert_eq!(rig.sees(ME, chain), [false; 3]);
        assert_eq!(rig.sees(OTHER, chain), [true; 3]);
    });
}

#[test]
fn a_spectator_sees_what_the_pawn_owns_and_instigated() {
    under_both_drivers(|rig| {
        let [pawn, turret, shell, rocket] = [(); 4].map(|()| rig.spawn::<Prop>(FAR));
        rig.server.set_owner(turret, pawn).unwrap();
        rig.server.set_owner(shell, turret).unwrap();
        rig.server.set_instigator(rocket, Some(pawn)).unwrap();
        assert_eq!(rig.sees(ME, [turret, shell, rocket]), [false; 3]);
        rig.look(ME, &[Viewer::at(Vec3::ZERO).with_target(pawn)]);
        assert_eq!(rig.sees(ME, [turret, shell, rocket]), [true; 3]);
    });
}

#[test]
fn a_spectator_never_sees_the_owner_only_actors_of_the_pawn() {
    under_both_drivers(|rig| {
        let (pawn, bag) = (rig.spawn::<Pawn>(NEAR), rig.spawn::<Controller>(NEAR));
        rig.server.possess(rig.connection(OTHER), pawn).unwrap();
        rig.server.set_owner(bag, pawn).unwrap();
        rig.server.set_instigator(bag, Some(pawn)).unwrap();
        rig.server.set_base(bag, Some(pawn)).unwrap();
        rig.server.attach(bag, pawn).unwrap();
        rig.look(ME, &[Viewer::following(pawn)]);
        assert_eq!(rig.sees(ME, [pawn, bag]), [true, false]);
        assert!(rig.holds(OTHER, bag));
    });
}

#[test]
fn walls_do_not_follow_their_builder_or_a_spectator() {
    under_both_drivers(|rig| {
        let (pawn, walls) = (rig.spawn::<Pawn>(NEAR), [rig.spawn::<Wall>(NEAR), rig.spawn::<Wall>(FAR)]);
        rig.server.possess(rig.connection(ME), pawn).unwrap();
        walls.into_iter().for_each(|wall| rig.server.set_owner(wall, pawn).unwrap());
        rig.look(OTHER, &[Viewer::following(pawn)]);
        assert_eq!(rig.sees(ME, walls), [true, false]);
        assert_eq!(rig.sees(OTHER, walls), [true, false]);
        assert!(rig.client(ME).actor(rig.id(walls[0])).unwrap().is_owned());
    });
}

#[test]
fn a_rider_sees_the_lift_and_the_lift_sees_its_riders() {
    under_both_drivers(|rig| {
        let [lift, rider, second_rider] = [(); 3].map(|()| rig.spawn::<Prop>(FAR));
        rig.server.set_base(rider, Some(lift)).unwrap();
        rig.server.set_base(second_rider, Some(lift)).unwrap();
        rig.look(ME, &[Viewer::at(Vec3::ZERO).with_target(rider)]);
        rig.look(OTHER, &[Viewer::at(Vec3::ZERO).with_target(lift)]);
        assert_eq!(rig.sees(ME, [lift, second_rider]), [true, false]);
        assert_eq!(rig.sees(OTHER, [rider, second_rider]), [true; 2]);
        rig.server.set_base(rider, None).unwrap();
        assert_eq!(rig.sees(ME, [lift]), [false]);
    });
}

#[test]
fn an_actor_that_uses_its_owners_relevancy_ignores_its_own_place_until_it_has_no_owner() {
    under_both_drivers(|rig| {
        let (near_pawn, far_pawn) = (rig.spawn::<Prop>(NEAR), rig.spawn::<Prop>(FAR));
        let (far_gun, near_gun) = (rig.spawn::<Weapon>(FAR), rig.spawn::<Weapon>(NEAR));
        rig.server.set_owner(far_gun, near_pawn).unwrap();
        rig.server.set_owner(near_gun, far_pawn).unwrap();
        rig.server.set_hidden(far_gun, true).unwrap();
        assert_eq!(rig.sees(ME, [far_gun, near_gun, far_pawn]), [true, false, false]);
        rig.server.clear_owner(far_gun).unwrap();
        rig.server.despawn(far_pawn).unwrap();
        assert_eq!(rig.sees(ME, [far_gun, near_gun]), [false, true]);
    });
}

#[test]
fn an_owner_only_actor_reaches_nobody_else_however_near() {
    under_both_drivers(|rig| {
        let controller = rig.spawn::<Controller>(NEAR);
        assert_eq!(rig.sees(ME, [controller]), [false]);
        rig.server.set_owner(controller, rig.connection(ME)).unwrap();
        assert_eq!(rig.sees(ME, [controller]), [true]);
        assert!(!rig.holds(OTHER, controller));
    });
}

#[test]
fn a_hidden_actor_reaches_only_its_owner() {
    under_both_drivers(|rig| {
        let pawn = rig.spawn::<Pawn>(NEAR);
        rig.server.set_owner(pawn, rig.connection(OTHER)).unwrap();
        assert_eq!(rig.sees(ME, [pawn]), [true]);
        rig.server.set_hidden(pawn, true).unwrap();
        assert_eq!(rig.sees(ME, [pawn]), [false]);
        assert!(rig.holds(OTHER, pawn));
    });
}

#[test]
fn a_class_with_no_settings_is_seen_up_to_150_metres_in_three_dimensions() {
    under_both_drivers(|rig| {
        let places = [[150.0, 0.0, 0.0], [150.01, 0.0, 0.0], [0.0, 0.0, 150.01], [100.0; 3], [-90.0, 0.0, 120.0]];
        let actors = places.map(|place| rig.server.spawn(Plain { position: place.into() }).unwrap());
        assert_eq!(rig.sees(ME, actors), [true, false, false, false, true]);
    });
}

#[test]
fn an_actor_with_no_position_is_seen_from_anywhere() {
    under_both_drivers(|rig| {
        let (weather, prop) = (rig.server.spawn(Weather { rain: 0 }).unwrap(), rig.spawn::<Prop>(Vec3::ZERO));
        rig.look(ME, &[Viewer::at(FAR)]);
        rig.look(OTHER, &[Viewer::default()]);
        assert_eq!(rig.sees(ME, [weather, prop]), [true, false]);
        assert_eq!(rig.sees(OTHER, [weather, prop]), [true, false]);
    });
}

#[test]
fn a_new_cull_distance_takes_effect_on_the_next_tick() {
    under_both_drivers(|rig| {
        let actors = [rig.spawn::<Prop>(FAR), rig.spawn::<Rock>(FAR), rig.spawn::<Chest>(FAR)];
        rig.settle();
        actors.into_iter().for_each(|actor| rig.server.set_cull_distance(actor, 1000.0).unwrap());
        assert_eq!(rig.sees(ME, actors), [true; 3]);
        rig.server.set_cull_distance(actors[0], 999.0).unwrap();
        assert_eq!(rig.sees(ME, actors), [false, true, true]);
    });
}

#[test]
fn split_screen_sees_what_any_viewer_sees() {
    under_both_drivers(|rig| {
        let props = [NEAR, FAR / 2.0, FAR].map(|place| rig.spawn::<Prop>(place));
        rig.look(ME, &[Viewer::at(Vec3::ZERO), Viewer::at(FAR)]);
        assert_eq!(rig.sees(ME, props), [true, false, true]);
        rig.look(ME, &[Viewer::at(FAR)]);
        assert_eq!(rig.sees(ME, props), [false, false, true]);
    });
}

#[test]
fn an_actor_that_is_relevant_twice_is_sent_once_and_stays_until_both_reasons_are_gone() {
    under_both_drivers(|rig| {
        let mate = rig.spawn::<Prop>(NEAR);
        rig.server.add_to_group(mate, TEAM).unwrap();
        rig.server.subscribe(rig.connection(ME), TEAM).unwrap();
        rig.look(ME, &[Viewer::at(Vec3::ZERO), Viewer::at(NEAR)]);
        rig.take_events(ME);
        rig.settle();
        assert!(matches!(rig.take_events(ME)[..], [ClientEvent::Spawned(_)]));

        rig.server.remove_from_group(mate, TEAM).unwrap();
        rig.settle();
        assert!(rig.take_events(ME).is_empty());
        rig.server.set_position(mate, FAR).unwrap();
        assert_eq!(rig.sees(ME, [mate]), [false]);
    });
}

#[test]
fn bad_distances_and_viewers_are_refused_and_change_nothing() {
    let mut rig = two_players();
    let (prop, me) = (rig.spawn::<Prop>(NEAR), rig.connection(ME));
    for distance in [-1.0, f32::NAN] {
        assert!(rig.server.set_cull_distance(prop, distance).unwrap_err().to_string().contains("cull_distance"));
    }
    assert!(rig.server.set_viewers(me, &[]).is_err());
    assert!(rig.server.set_viewers(me, &[Viewer::at(FAR); 17]).is_err());
    assert!(rig.server.set_viewers(me, &[Viewer::at(FAR), Viewer::at(Vec3::NAN)]).is_err());
    assert!(rig.server.move_viewer(me, FAR, Vec3::INFINITY).is_err());
    assert_eq!(rig.sees(ME, [prop]), [true]);
}
