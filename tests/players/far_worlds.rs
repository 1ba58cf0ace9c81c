//! Worlds whose positions need 64 bits.

use repgraph::glam::DVec3;
use repgraph::{Replicate, Schema, Viewer};
use repgraph_sim::Rig;

#[derive(Replicate)]
struct Ship {
    #[net(position, precision = 0.01)]
    position: DVec3,
}

#[test]
fn a_marked_move_is_a_jump_to_the_centimetre_and_an_unmarked_one_is_drawn_between() {
    let (start, end) = (DVec3::X * 3_000_000.01, DVec3::X * 3_000_040.07);
    for is_marked in [true, false] {
        let mut rig = Rig::new(Schema::builder().class::<Ship>().build().unwrap());
        let (player, ship) = (rig.join(), rig.server.spawn(Ship { position: start }).unwrap());
        rig.server.set_viewers(rig.connection(player), &[Viewer::at(start.as_vec3())]).unwrap();
        let frame = |rig: &mut Rig| {
            rig.tick();
            let (id, now) = (rig.id(ship), rig.time());
            let client = &mut rig.peers[player].client;
            client.advance_clock(now);
            client.sample(id, Ship::POSITION)
        };
        (0..60).for_each(|_| _ = frame(&mut rig));
        rig.server.set(ship, Ship::POSITION, end).unwrap();
        if is_marked {
            rig.server.mark_teleport(ship).unwrap();
        }
        let drawn: Vec<_> = (0..60).map(|_| frame(&mut rig).unwrap()).collect();
        let is_at_an_end = |at: &DVec3| at.distance(start).min(at.distance(end)) < 0.005;
        assert_eq!(drawn.iter().all(is_at_an_end), is_marked, "{drawn:?}");
        assert!(drawn[59].distance(end) < 0.005);
    }
}
