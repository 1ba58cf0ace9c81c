//! The grid against brute force.

use std::collections::BTreeSet;

use fastrand::Rng;
use repgraph::graph::Region;
use repgraph::{SimdLevel, SpaceId, UpAxis};

use super::*;

/// Where crowds gather: across the axes, far out, and where floats are coarser than a cell.
const CENTRES: [Vec3; 5] = [
    Vec3::ZERO,
    Vec3::new(-4000.0, -2500.0, -3000.0),
    Vec3::new(1e6, -1e6, 1e6),
    Vec3::new(-3e9, 1e3, 3e9),
    Vec3::new(1e30, -1e30, -1e30),
];
const ACTORS: usize = 1500;

struct Known {
    actor: Actor,
    position: Vec3,
    cull_distance: f32,
}

struct Scene {
    rig: Rig,
    random: Rng,
    actors: Vec<Known>,
    eyes: Vec<Vec3>,
}

impl Scene {
    fn new(seed: u64, up_axis: UpAxis, simd: SimdLevel) -> Self {
        let mut rig = Rig::with_config(schema(), |config| {
            (config.budget, config.up_axis, config.simd) = (None, up_axis, simd);
        });
        for centre in CENTRES {
            rig.join_as(repgraph::Viewer::at(centre));
        }
        let mut scene = Self { rig, random: Rng::with_seed(seed), actors: Vec::new(), eyes: CENTRES.into() };
        (0..ACTORS).for_each(|_| scene.spawn());
        scene
    }

    /// Whole numbers half the time, which land on the edges of cells and on cull distances.
    fn offset(&mut self, reach: f32) -> Vec3 {
        let offset = Vec3::from_array([(); 3].map(|()| (self.random.f32() * 2.0 - 1.0) * reach));
        if self.random.bool() { offset.round() } else { offset }
    }

    fn place(&mut self) -> Vec3 {
        let reach = self.random.choice([10.0, 100.0, 100.0, 300.0, 300.0, 3000.0]).unwrap();
        CENTRES[self.random.usize(..CENTRES.len())] + self.offset(reach)
    }

    /// Mostly the default, so that one layer is crowded. The others cover every tier and the edges between them.
    fn distance(&mut self) -> f32 {
        match self.random.u8(..20) {
            0 => self.random.choice([0.0, 1e-20, 1e20, f32::MAX, f32::INFINITY]).unwrap(),
            1 | 2 => 150.0 * 2_f32.powi(self.random.i32(-6..24)),
            3..=8 => self.random.f32() * 300.0,
            _ => 150.0,
        }
    }

    fn spawn(&mut self) {
        let (position, cull_distance, server) = (self.place(), self.distance(), &mut self.rig.server);
        let actor = match self.random.u8(..5) {
            0 | 1 => server.spawn(Runner { position }),
            2 | 3 => server.spawn(Rock { position }),
            _ => server.spawn(Loot { position }),
        };
        let actor = actor.unwrap();
        server.set_cull_distance(actor, cull_distance).unwrap();
        self.actors.push(Known { actor, position, cull_distance });
    }

    fn change_an_actor(&mut self) {
        let at = self.random.usize(..self.actors.len());
        let actor = self.actors[at].actor;
        match self.random.u8(..6) {
            0 => {
                self.rig.server.despawn(self.actors.swap_remove(at).actor).unwrap();
                self.spawn();
            }
            1 => {
                self.actors[at].cull_distance = self.distance();
                self.rig.server.set_cull_distance(actor, self.actors[at].cull_distance).unwrap();
            }
            kind => {
                let position = if kind == 2 { self.place() } else { self.actors[at].position + self.offset(20.0) };
                self.actors[at].position = position;
                self.rig.server.set_position(actor, position).unwrap();
            }
        }
    }

    /// Short steps stay within what a viewer remembers of the static actors around it.
    fn move_viewers(&mut self) {
        for peer in 0..self.eyes.len() {
            let stride = self.random.choice([0.1, 1.0, 1.0, 3.0, 30.0]).unwrap();
            self.eyes[peer] =
                if self.random.u8(..40) == 0 { self.place() } else { self.eyes[peer] + self.offset(stride) };
            self.rig.server.move_viewer(self.rig.connection(peer), self.eyes[peer], Vec3::X).unwrap();
        }
    }

    fn check_clients(&self, when: &str) -> usize {
        let check = |(peer, &eye): (usize, &Vec3)| {
            let in_range = |known: &&Known| known.position.distance_squared(eye) <= known.cull_distance.powi(2);
            let expected: BTreeSet<_> =
                self.actors.iter().filter(in_range).map(|known| self.rig.id(known.actor)).collect();
            let held: BTreeSet<_> = self.rig.client(peer).actors().map(|actor| actor.id()).collect();
            assert_eq!(held.symmetric_difference(&expected).count(), 0, "{when}, from {eye}");
            held.len()
        };
        self.eyes.iter().enumerate().map(check).sum()
    }

    fn check_queries(&mut self, when: &str) -> usize {
        let (centre, radius, half) = (self.place(), self.distance(), self.offset(400.0).abs());
        let (min, max) = (centre - half, centre + half);
        let check = |region: Region, is_inside: &dyn Fn(Vec3) -> bool| {
            let inside = self.actors.iter().filter(|known| is_inside(known.position)).map(|known| known.actor);
            let expected = Vec::from_iter(inside.collect::<BTreeSet<_>>());
            assert_eq!(self.rig.server.query(SpaceId(0), region), expected, "{when}, in {region:?}");
            expected.len()
        };
        check(Region::sphere(centre, radius), &|point| point.distance_squared(centre) <= radius * radius)
            + check(Region::cuboid(min, max), &|point| point.clamp(min, max) == point)
    }
}

#[test]
fn the_grid_agrees_with_brute_force_on_both_up_axes_at_every_simd_level() {
    let levels = [SimdLevel::Auto, SimdLevel::Portable, SimdLevel::Scalar];
    let settings = [UpAxis::Y, UpAxis::Z].into_iter().flat_map(|up_axis| levels.map(|simd| (up_axis, simd)));
    for (seed, (up_axis, simd)) in (0..).zip(settings) {
        let (mut scene, mut held, mut found) = (Scene::new(seed, up_axis, simd), 0, 0);
        for tick in 0..200 {
            // In quiet spells no change to a cell makes the viewers look again.
            (0..[0, 1, 60, 0][tick / 10 % 4]).for_each(|_| scene.change_an_actor());
            scene.move_viewers();
            scene.rig.tick();
            scene.rig.peers.iter_mut().for_each(|peer| peer.events.clear());
            let when = format!("{up_axis:?} up, {simd:?}, tick {tick}");
            held += scene.check_clients(&when);
            found += scene.check_queries(&when);
        }
        assert!(held > 100_000 && found > 10_000, "the scene was too dull: {held} held, {found} found");
    }
}
