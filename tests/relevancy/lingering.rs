//! How actors leave: after a moment if it is by distance, at once if not, and always with the reason.

use repgraph::{GroupId, LevelId, SpaceId};

use super::*;

#[test]
fn an_actor_out_of_range_lingers_with_updates_for_a_quarter_of_a_second() {
    under_both_drivers(|rig| {
        let pawn = rig.spawn::<Pawn>(NEAR);
        rig.settle();
        rig.server.set_position(pawn, FAR).unwrap();
        // A quarter of a second is seven and a half ticks.
        for mark in 1..=8 {
            rig.server.set(pawn, Pawn::MARK, mark).unwrap();
            rig.tick();
            assert_eq!(rig.client(ME).get(rig.id(pawn), Pawn::MARK), Some(mark));
        }
        rig.tick();
        assert_eq!(rig.removals(ME), [(rig.id(pawn), RemoveReason::NotRelevant)]);
    });
}

#[test]
fn an_actor_on_the_boundary_does_not_flicker() {
    under_both_drivers(|rig| {
        let actors = [rig.spawn::<Pawn>(Vec3::X * 150.0), rig.spawn::<Rock>(Vec3::X * 150.0)];
        for tick in 0..60 {
            rig.look(ME, &[Viewer::at(if tick % 6 == 0 { Vec3::X } else { -Vec3::X })]);
            assert_eq!(rig.sees(ME, actors), [true; 2]);
        }
        assert_eq!(rig.removals(ME), []);
    });
}

#[test]
fn a_class_may_linger_not_at_all_or_for_ever() {
    under_both_drivers(|rig| {
        let actors = [rig.spawn::<Prop>(NEAR), rig.spawn::<Landmark>(NEAR), rig.spawn::<Landmark>(-FAR)];
        rig.settle();
        rig.look(ME, &[Viewer::at(FAR)]);
        assert_eq!(rig.sees(ME, actors), [false, true, false]);
        rig.run(600);
        assert_eq!(rig.sees(ME, actors), [false, true, false]);
    });
}

#[test]
fn any_other_loss_is_immediate_even_while_an_actor_lingers() {
    let losses: [fn(&mut Rig, Actor); 5] = [
        |rig, pawn| rig.server.set_hidden(pawn, true).unwrap(),
        |rig, pawn| rig.server.set_space(pawn, SpaceId(1)).unwrap(),
        |rig, pawn| rig.server.set_level(pawn, Some(LevelId(1))).unwrap(),
        |rig, _| rig.server.set_filter::<Pawn>(|_, _| false).unwrap(),
        |rig, _| rig.look(ME, &[Viewer::at(Vec3::ZERO).in_space(SpaceId(1))]),
    ];
    for (lose, place) in losses.into_iter().flat_map(|lose| [(lose, NEAR), (lose, FAR)]) {
        under_both_drivers(|rig| {
            let pawn = rig.spawn::<Pawn>(NEAR);
            rig.settle();
            rig.server.set_position(pawn, place).unwrap();
            assert_eq!(rig.sees(ME, [pawn]), [true]);
            lose(rig, pawn);
            assert_eq!(rig.sees(ME, [pawn]), [false]);
        });
    }
}

#[test]
fn a_far_team_mate_does_not_linger_after_leaving_the_team() {
    under_both_drivers(|rig| {
        let mate = rig.spawn::<Pawn>(FAR);
        rig.server.add_to_group(mate, GroupId(1)).unwrap();
        rig.server.subscribe(rig.connection(ME), GroupId(1)).unwrap();
        assert_eq!(rig.sees(ME, [mate]), [true]);
        rig.server.remove_from_group(mate, GroupId(1)).unwrap();
        assert_eq!(rig.sees(ME, [mate]), [false]);
    });
}

#[test]
fn a_reason_that_comes_and_goes_between_two_ticks_does_not_stop_an_actor_from_lingering() {
    under_both_drivers(|rig| {
        let (pawn, other, me) = (rig.spawn::<Pawn>(NEAR), rig.spawn::<Pawn>(NEAR), rig.connection(ME));
        rig.server.set_listed(me, other, true).unwrap();
        rig.settle();
        rig.server.set_listed(me, pawn, true).unwrap();
        rig.server.set_listed(me, pawn, false).unwrap();
        rig.server.set_position(pawn, FAR).unwrap();
        assert_eq!(rig.sees(ME, [pawn]), [true]);
    });
}

#[test]
fn followers_linger_exactly_as_long_as_their_leader() {
    under_both_drivers(|rig| {
        let all @ [pawn, hat, gun] = [rig.spawn::<Pawn>(NEAR), rig.spawn::<Prop>(NEAR), rig.spawn::<Weapon>(NEAR)];
        rig.server.attach(hat, pawn).unwrap();
        rig.server.set_owner(gun, pawn).unwrap();
        rig.settle();
        rig.server.set_position(pawn, FAR).unwrap();
        (0..8).for_each(|_| assert_eq!(rig.sees(ME, all), [true; 3]));
        assert_eq!(rig.sees(ME, all), [false; 3]);
    });
}

#[test]
fn the_client_is_told_why_each_actor_left() {
    under_both_drivers(|rig| {
        let actors @ [gone, destroyed, unloaded, torn] = [(); 4].map(|()| rig.spawn::<Prop>(NEAR));
        let ids = actors.map(|actor| rig.id(actor));
        rig.server.set_level(unloaded, Some(LevelId(1))).unwrap();
        rig.peers[ME].client.set_level_loaded(LevelId(1), true).unwrap();
        rig.settle();

        rig.server.set_position(gone, FAR).unwrap();
        rig.server.despawn(destroyed).unwrap();
        rig.peers[ME].client.set_level_loaded(LevelId(1), false).unwrap();
        rig.server.tear_off(torn).unwrap();
        rig.settle();
        let mut removals = rig.removals(ME);
        removals.sort_by_key(|removal| removal.0);
        let reasons =
            [RemoveReason::NotRelevant, RemoveReason::Destroyed, RemoveReason::LevelUnloaded, RemoveReason::TornOff];
        assert_eq!(removals, Vec::from_iter(ids.into_iter().zip(reasons)));
    });
}

#[test]
fn a_final_state_and_a_tear_off_deliver_the_last_write() {
    under_both_drivers(|rig| {
        let (rocket, ragdoll) = (rig.spawn::<Rocket>(NEAR), rig.spawn::<Pawn>(NEAR));
        rig.settle();
        rig.take_events(ME);
        rig.server.set(rocket, Rocket::MARK, 7).unwrap();
        rig.server.despawn(rocket).unwrap();
        rig.server.set(ragdoll, Pawn::MARK, 9).unwrap();
        rig.server.tear_off(ragdoll).unwrap();
        rig.tick_and_lose_downlink();
        rig.settle();
        let last_mark = |event| match event {
            ClientEvent::Removed(_, _, remains) => {
                remains.replica().get(Rocket::MARK).or(remains.replica().get(Pawn::MARK))
            }
            _ => None,
        };
        let mut marks: Vec<u8> = rig.take_events(ME).into_iter().filter_map(last_mark).collect();
        marks.sort_unstable();
        assert_eq!(marks, [7, 9]);
    });
}
