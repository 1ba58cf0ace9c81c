//! Line of sight: grace times, events at a place, and a connection's cull scale.

use repgraph::graph::Rule;
use repgraph::{SpaceId, Viewer};

use crate::*;

#[test]
fn a_concealed_actor_stays_for_its_grace_time_so_a_peek_does_not_respawn_it() {
    let mut rig = Rig::new(schema());
    let (player, _) = join_with_pawn(&mut rig);
    let (connection, enemy) = (rig.connection(player), rig.server.spawn(Enemy::default()).unwrap());
    rig.settle();
    rig.take_events(player);
    for _ in 0..5 {
        rig.server.set_concealed(connection, enemy, true).unwrap();
        rig.run(10);
        assert_eq!(rig.server.explain(connection, enemy).unwrap().rule, Rule::Grace);
        rig.server.set_concealed(connection, enemy, false).unwrap();
        rig.tick();
    }
    assert_eq!(rig.take_events(player).len(), 0);

    rig.server.set_concealed(connection, enemy, true).unwrap();
    let stayed = rig.tick_until(|rig| !rig.holds(player, enemy));
    assert!((15..=18).contains(&stayed), "half a second took {stayed} ticks at 30 Hz");
}

#[test]
fn a_grace_time_never_shows_an_actor_that_the_client_did_not_have() {
    let mut rig = Rig::new(schema());
    let (player, _) = join_with_pawn(&mut rig);
    let enemy = rig.server.spawn(Enemy::default()).unwrap();
    rig.server.set_concealed(rig.connection(player), enemy, true).unwrap();
    rig.take_events(player);
    rig.run(30);
    assert_eq!(rig.take_events(player).len(), 0);
}

#[test]
fn an_event_at_a_place_reaches_those_in_its_radius_and_shows_them_no_actor() {
    let mut rig = Rig::new(schema());
    let viewers = [49.0, 50.0, 51.0].map(|x| Viewer::at(Vec3::X * x));
    let peers: Vec<_> =
        viewers.into_iter().chain([Viewer::at(Vec3::ZERO).in_space(SpaceId(1))]).map(|it| rig.join_as(it)).collect();
    let shooter = rig.server.spawn(Pawn::default()).unwrap();
    rig.server.set_hidden(shooter, true).unwrap();
    rig.settle();
    peers.iter().for_each(|&peer| drop(rig.take_events(peer)));

    rig.server.broadcast_near(SpaceId(0), Vec3::ZERO, 50.0, Ping(1)).unwrap();
    rig.settle();
    let heard: Vec<_> = peers.iter().map(|&peer| pings(rig.take_events(peer))).collect();
    assert_eq!(heard, [vec![1], vec![1], vec![], vec![]]);
    assert!(peers.iter().all(|&peer| !rig.holds(peer, shooter)));

    for (position, radius) in [(Vec3::NAN, 1.0), (Vec3::ZERO, -1.0), (Vec3::ZERO, f32::NAN)] {
        assert!(rig.server.broadcast_near(SpaceId(0), position, radius, Ping(2)).is_err());
    }
}

#[test]
fn a_cull_scale_moves_the_edge_for_one_connection() {
    let mut rig = Rig::new(schema());
    let [sniper, other] = [(); 2].map(|()| rig.join_as(Viewer::at(Vec3::ZERO)));
    let places = [50.0, 100.0, 500.0, 700.0].map(|x| Vec3::X * x);
    let pawns = places.map(|position| rig.server.spawn(Pawn { position }).unwrap());
    let walls = places.map(|position| rig.server.spawn(Wall { position }).unwrap());
    for (scale, in_range) in [(4.0, 3), (0.5, 1), (1.0, 2)] {
        rig.server.set_cull_scale(rig.connection(sniper), scale).unwrap();
        rig.run(20);
        for actors in [pawns, walls] {
            let held = |peer| actors.iter().filter(|&&actor| rig.holds(peer, actor)).count();
            assert_eq!((held(sniper), held(other)), (in_range, 2), "at a scale of {scale}");
        }
        assert_eq!(rig.server.explain(rig.connection(sniper), pawns[0]).unwrap().cull_distance, 150.0 * scale);
    }
    for scale in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        assert!(rig.server.set_cull_scale(rig.connection(sniper), scale).is_err(), "{scale}");
    }
}

#[test]
fn an_owner_that_goes_within_its_grace_takes_along_what_uses_its_relevancy() {
    #[derive(repgraph::Replicate)]
    #[net(use_owner_relevancy)]
    struct Drone;

    let schema = repgraph::Schema::builder().class::<Enemy>().class::<Drone>().class::<Pawn>().build().unwrap();
    let mut rig = Rig::new(schema);
    let (player, _) = join_with_pawn(&mut rig);
    let (connection, owner) = (rig.connection(player), rig.server.spawn(Enemy::default()).unwrap());
    let (drone, payload) = (rig.server.spawn(Drone).unwrap(), rig.server.spawn(Pawn::default()).unwrap());
    rig.server.set_owner(drone, owner).unwrap();
    rig.server.attach(payload, drone).unwrap();
    rig.server.set_always_relevant(payload, true).unwrap();
    rig.settle();
    assert!(rig.holds(player, drone));

    rig.server.set_concealed(connection, owner, true).unwrap();
    rig.server.set_position(owner, Vec3::X * 1_000.0).unwrap();
    rig.settle();
    assert_eq!([owner, drone, payload].map(|actor| rig.holds(player, actor)), [false; 3]);
}
