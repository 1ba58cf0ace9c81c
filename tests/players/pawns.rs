//! A player's pawns, and the viewer that follows them.

use repgraph::graph::{NaiveDriver, Rule};
use repgraph::{Result, Server};

use crate::*;

#[test]
fn the_viewer_goes_back_to_the_pawn_however_the_car_is_lost() {
    type Lose = fn(&mut Server, Actor) -> Result<()>;
    for lose in [Server::unpossess as Lose, Server::clear_owner, Server::despawn, Server::tear_off] {
        let mut rig = Rig::new(schema());
        let (player, pawn) = join_with_pawn(&mut rig);
        let (connection, car) = (rig.connection(player), rig.server.spawn(Car { position: Vec3::X * 500.0 }).unwrap());
        rig.server.possess(connection, car).unwrap();
        rig.tick();
        assert_eq!(rig.server.viewers(connection).unwrap()[0].position(), Some(Vec3::X * 500.0));
        lose(&mut rig.server, car).unwrap();
        rig.server.set_position(pawn, Vec3::Y).unwrap();
        rig.tick();
        let viewer = rig.server.viewers(connection).unwrap()[0];
        assert_eq!((viewer.target(), viewer.position()), (Some(pawn), Some(Vec3::Y)));
    }
}

#[test]
fn a_viewer_that_is_turned_goes_on_following() {
    let mut rig = Rig::new(schema());
    let (player, pawn) = join_with_pawn(&mut rig);
    let connection = rig.connection(player);
    rig.server.turn_viewer(connection, Vec3::Y * 3.0).unwrap();
    assert!(rig.server.turn_viewer(connection, Vec3::NAN).is_err());
    rig.server.set_position(pawn, Vec3::X).unwrap();
    rig.tick();
    let viewer = rig.server.viewers(connection).unwrap()[0];
    assert_eq!((viewer.position(), viewer.direction()), (Some(Vec3::X), Some(Vec3::Y)));
}

#[test]
fn a_rider_keeps_its_pawn_whatever_hides_it_or_its_car() {
    let hides: [fn(&mut Server, Actor) -> Result<()>; 3] = [
        |server, _| server.set_filter::<Car>(|_, _| false),
        |server, _| server.set_filter::<Pawn>(|_, _| false).and(server.set_filter::<Car>(|_, _| false)),
        |server, car| server.set_hidden(car, true),
    ];
    for (hide, is_naive) in hides.into_iter().flat_map(|hide| [(hide, false), (hide, true)]) {
        let mut rig = Rig::new(schema());
        if is_naive {
            rig.server.set_driver(NaiveDriver::new());
        }
        let ((rider, pawn), stranger) = (join_with_pawn(&mut rig), rig.join());
        let car = rig.server.spawn(Car::default()).unwrap();
        rig.server.attach(pawn, car).unwrap();
        hide(&mut rig.server, car).unwrap();
        rig.settle();
        assert!(
            rig.holds(rider, pawn) && rig.holds(rider, car) && !rig.holds(stranger, pawn) && !rig.holds(stranger, car)
        );
        assert_eq!(rig.server.explain(rig.connection(rider), car).unwrap().rule, Rule::Possessed);
        rig.server.detach(pawn).unwrap();
        rig.settle();
        assert!(rig.holds(rider, pawn) && !rig.holds(rider, car));
    }
}

#[test]
fn the_rig_lends_the_games_data_to_a_filter() {
    let mut rig = Rig::new(schema());
    let (player, car) = (rig.join(), rig.server.spawn(Car::default()).unwrap());
    rig.server.set_filter::<Car>(|view, _| view.context() == Some(&"day")).unwrap();
    for (time, is_seen) in [("day", true), ("night", false)] {
        rig.tick_with(&time);
        assert_eq!(rig.holds(player, car), is_seen);
    }
}

#[test]
fn riders_stay_where_they_were_when_their_car_goes() {
    let mut rig = Rig::new(schema());
    let (player, pawn) = join_with_pawn(&mut rig);
    let [ferry, car] = [Vec3::X * 900.0, Vec3::Y * 5.0].map(|position| rig.server.spawn(Car { position }).unwrap());
    rig.server.set_space(ferry, repgraph::SpaceId(3)).unwrap();
    rig.server.attach(car, ferry).unwrap();
    rig.server.attach(pawn, car).unwrap();
    rig.server.set_position(pawn, Vec3::Z).unwrap();
    rig.settle();
    rig.server.despawn(car).unwrap();
    rig.settle();
    let (world, place) = (rig.server.world(), Vec3::new(900.0, 5.0, 1.0));
    assert_eq!((world.position(pawn), world.space(pawn)), (Some(place), Some(repgraph::SpaceId(3))));
    assert!(rig.client(player).get(rig.id(pawn), Pawn::POSITION) == Some(place) && rig.holds(player, ferry));
}

#[test]
fn added_filters_must_all_pass_and_only_by_their_own_class() {
    let mut rig = Rig::new(schema());
    let (player, _) = join_with_pawn(&mut rig);
    let cars = [1.0, 2.0, 3.0].map(|x| rig.server.spawn(Car { position: Vec3::X * x }).unwrap());
    let bystander = rig.server.spawn(Pawn::default()).unwrap();
    for hidden in [cars[0], cars[2], bystander] {
        rig.server.add_filter::<Car>(move |_, actor| actor != hidden).unwrap();
    }
    rig.settle();
    assert_eq!(cars.map(|car| rig.holds(player, car)), [false, true, false]);
    assert!(rig.holds(player, bystander));
    assert_eq!(rig.server.explain(rig.connection(player), cars[0]).unwrap().rule, Rule::Filtered);
    rig.server.set_filter::<Car>(move |_, actor| actor != cars[1]).unwrap();
    rig.settle();
    assert_eq!(cars.map(|car| rig.holds(player, car)), [true, false, true]);
}

#[test]
fn a_concealed_car_and_its_rider_are_kept_from_one_player_with_their_later_calls() {
    for is_naive in [false, true] {
        let mut rig = Rig::new(schema());
        if is_naive {
            rig.server.set_driver(NaiveDriver::new());
        }
        let ((blind, _), (rider, pawn)) = (join_with_pawn(&mut rig), join_with_pawn(&mut rig));
        let car = rig.server.spawn(Car::default()).unwrap();
        rig.server.attach(pawn, car).unwrap();
        rig.settle();
        for player in [blind, rider] {
            rig.server.set_concealed(rig.connection(player), car, true).unwrap();
        }
        rig.server.call(car, Hit(Vec::new())).unwrap();
        rig.settle();
        let seen = |rig: &Rig, player| [car, pawn].map(|actor| rig.holds(player, actor));
        assert_eq!((seen(&rig, blind), seen(&rig, rider)), ([false; 2], [true; 2]));
        let heard = [blind, rider].map(|at| rig.take_events(at).iter().any(|it| matches!(it, ClientEvent::Call(..))));
        assert_eq!(heard, [false, true]);
        let rules = [car, pawn].map(|actor| rig.server.explain(rig.connection(blind), actor).unwrap().rule);
        assert_eq!(rules, [Rule::Concealed, Rule::ParentExcluded]);

        rig.server.set_concealed(rig.connection(blind), car, false).unwrap();
        rig.server.detach(pawn).unwrap();
        rig.settle();
        assert_eq!((seen(&rig, blind), seen(&rig, rider)), ([true; 2], [false, true]));
    }
}

#[test]
fn an_actor_stays_concealed_in_the_tick_of_its_death() {
    let mut rig = Rig::new(schema());
    let ((player, pawn), car) = (join_with_pawn(&mut rig), rig.server.spawn(Car::default()).unwrap());
    let connection = rig.connection(player);
    rig.server.set_concealed(connection, car, true).unwrap();
    rig.settle();
    rig.take_events(player);
    rig.server.call(car, Hit(Vec::new())).unwrap();
    rig.server.despawn(car).unwrap();
    // Any preference may sweep out those of dead actors.
    rig.server.set_concealed(connection, pawn, false).unwrap();
    rig.settle();
    assert!(rig.take_events(player).is_empty());
}
