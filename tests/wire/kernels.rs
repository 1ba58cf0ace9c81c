//! The kernel that encodes many actors at once gives the bits of its scalar twin.

use std::time::Duration;

use fastrand::Rng;
use repgraph::{Quat, Replicate, Schema, SimdLevel, Vec2, Vec3};
use repgraph_sim::{LinkConfig, Rig};

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
#[net(always_relevant)]
struct Motley {
    #[net(precision = 0.01)]
    point: Vec3,
    byte: u8,
    flag: bool,
    count: u32,
    signed: i16,
    float: f32,
    #[net(condition = switch)]
    switched: u16,
    rotation: Quat,
    #[net(precision = 0.5)]
    flat: Vec2,
    wide: u64,
    #[net(precision = 1.0)]
    far: Vec3,
    name: String,
}

/// Zero, or of any width up to `bits`.
fn step(rng: &mut Rng, bits: u32) -> i32 {
    let limit = 1 << rng.u32(..bits);
    if rng.u8(..4) == 0 { 0 } else { rng.i32(-limit..=limit) }
}

fn change(it: &mut Motley, rng: &mut Rng) {
    let axes = |rng: &mut Rng| Vec3::from([(); 3].map(|()| step(rng, 17) as f32));
    it.point += axes(rng) * 0.01;
    it.far += axes(rng);
    it.byte = it.byte.wrapping_add(step(rng, 8) as u8);
    it.count = it.count.wrapping_add(step(rng, 18) as u32);
    it.signed = it.signed.wrapping_add(step(rng, 15) as i16);
    it.switched = it.switched.wrapping_add(step(rng, 6) as u16);
    match rng.u8(..40) {
        0..6 => it.flag ^= true,
        6..12 => it.float = rng.f32(),
        12..24 => it.rotation *= Quat::from_rotation_y(rng.f32() * rng.f32()),
        24 => it.flat.x += 1.0,
        25 => it.wide += 1,
        26 => it.name = rng.u8(..).to_string(),
        _ => {}
    }
}

fn sent(simd: SimdLevel, actors: usize) -> Vec<Vec<u8>> {
    let mut rig = Rig::with_config(Schema::builder().class::<Motley>().build().unwrap(), |config| {
        config.simd = simd;
        config.budget = Some(10_000_000);
    });
    for delay in [0, 40, 200] {
        rig.link = LinkConfig::perfect().with_delay(Duration::from_millis(delay));
        rig.join();
    }
    let mut all: Vec<_> =
        (0..actors).map(|_| (rig.server.spawn(Motley::default()).unwrap(), Motley::default())).collect();
    let (mut rng, mut sent) = (Rng::with_seed(1), Vec::new());
    for _ in 0..60 {
        for (actor, value) in all.iter_mut().filter(|(actor, _)| actor.index() % 7 != 3 || rig.now.as_secs() > 1) {
            change(value, &mut rng);
            rig.server.write(*actor, value.clone()).unwrap();
        }
        rig.server.set_switch(all[rng.usize(..actors)].0, Motley::SWITCHED, rng.bool()).unwrap();
        rig.tick();
        sent.extend(rig.peers.iter().flat_map(|peer| peer.last_sent.clone()));
    }
    rig.settle();
    for (actor, _) in all {
        let (real, shown) =
            (rig.server.read::<Motley>(actor).unwrap(), rig.client(2).actor(rig.id(actor)).unwrap().read::<Motley>());
        assert_eq!(shown.map(|shown| Motley { switched: real.switched, ..shown }), Some(real));
    }
    sent
}

#[test]
fn every_level_sends_the_same_updates_whatever_the_count_of_actors() {
    for actors in [1, 31, 32, 33, 100] {
        let twin = sent(SimdLevel::Scalar, actors);
        assert!(twin.len() > 100);
        assert!(sent(SimdLevel::Auto, actors) == twin && sent(SimdLevel::Portable, actors) == twin, "{actors} actors");
    }
}
