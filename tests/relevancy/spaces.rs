//! Spaces share coordinates and nothing else.

use repgraph::SpaceId;

use super::*;

const DUNGEON: SpaceId = SpaceId(5);

#[test]
fn spaces_overlap_without_seeing_each_other() {
    under_both_drivers(|rig| {
        let mut fill =
            || [rig.spawn::<Pawn>(NEAR), rig.spawn::<Rock>(NEAR), rig.server.spawn(Weather { rain: 0 }).unwrap()];
        let (outside, inside) = (fill(), fill());
        inside.into_iter().for_each(|actor| rig.server.set_space(actor, DUNGEON).unwrap());
        rig.look(ME, &[Viewer::at(Vec3::ZERO).in_space(DUNGEON)]);
        assert_eq!((rig.sees(ME, inside), rig.sees(ME, outside)), ([true; 3], [false; 3]));
        assert_eq!((rig.sees(OTHER, inside), rig.sees(OTHER, outside)), ([false; 3], [true; 3]));
        rig.look(ME, &[Viewer::at(Vec3::ZERO).in_space(DUNGEON), Viewer::at(Vec3::ZERO)]);
        assert_eq!((rig.sees(ME, inside), rig.sees(ME, outside)), ([true; 3], [true; 3]));
    });
}

#[test]
fn a_pawn_takes_its_viewer_and_its_hat_to_another_space_and_keeps_its_identity() {
    under_both_drivers(|rig| {
        let [pawn, hat, tree, troll] = [(); 4].map(|()| rig.spawn::<Pawn>(NEAR));
        rig.server.attach(hat, pawn).unwrap();
        rig.server.set_space(troll, DUNGEON).unwrap();
        rig.look(ME, &[Viewer::following(pawn)]);
        rig.settle();
        rig.server.set_space(pawn, DUNGEON).unwrap();
        assert_eq!(rig.sees(ME, [pawn, hat, tree, troll]), [true, true, false, true]);
        assert_eq!(rig.removals(ME), [(rig.id(tree), RemoveReason::NotRelevant)]);
        assert_eq!(rig.sees(OTHER, [pawn, hat]), [false; 2]);
        assert_eq!(rig.server.world().space(hat), Some(DUNGEON));
    });
}

#[test]
fn a_thousand_instances_at_one_spot_offer_a_connection_only_its_own() {
    let mut rig = two_players();
    for space in (1..=1000).map(SpaceId) {
        for actor in [rig.spawn::<Pawn>(NEAR), rig.spawn::<Rock>(NEAR)] {
            rig.server.set_space(actor, space).unwrap();
        }
    }
    rig.look(ME, &[Viewer::at(Vec3::ZERO).in_space(DUNGEON)]);
    rig.settle();
    let slots = [ME, OTHER].map(|peer| rig.server.connection_stats(rig.connection(peer)).unwrap().slots);
    assert_eq!((slots, rig.client(ME).len()), ([2, 0], 2));
}
