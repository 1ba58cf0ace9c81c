//! A client that predicts must round each kind of number to the very bits that the server does.

use anyhow::Result;
use repgraph::glam::DVec3;
use repgraph::{Quat, Replicate, Schema, Vec3};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(crate) const PINNED: &str = "98fc083589015f4f";

#[derive(Replicate)]
struct Numbers {
    #[net(position, precision = 0.01)]
    position: Vec3,
    #[net(precision = 0.001)]
    far: DVec3,
    #[net(precision = 0.1, range = -100.0..=100.0)]
    ranged: f32,
    /// It is given ties, which must all go the same way.
    #[net(precision = 0.5)]
    halves: f32,
    #[net(angle, bits = 12)]
    angle: f32,
    rotation: Quat,
    #[net(bits = 24)]
    fine_rotation: Quat,
}

pub(crate) fn digest() -> Result<String> {
    let (schema, mut random) = (Schema::builder().class::<Numbers>().build()?, fastrand::Rng::with_seed(1));
    let mut digest = 0;
    for case in 0..50_000 {
        // Every size from the subnormal up, and both zeros.
        let scale = [100.0, 1.0, 1e-3, 1e-40, 0.0][case % 5];
        let [x, y, z, w] = [0; 4].map(|_| (random.f32() * 2.0 - 1.0) * scale);
        let rotation = Quat::from_xyzw(x, y, z, w + 0.5);
        let Numbers { position, far, ranged, halves, angle, rotation, fine_rotation } = schema.quantize(&Numbers {
            position: Vec3::new(x, y, z),
            far: Vec3::new(y, z, w).as_dvec3() * 1e4,
            ranged: x,
            halves: f32::from(random.i8(..)) * 0.25,
            angle: w,
            rotation,
            fine_rotation: rotation,
        })?;
        let floats = [&position.to_array()[..], &[ranged, halves, angle], rotation.as_ref(), fine_rotation.as_ref()];
        for number in floats.concat().into_iter().map(f64::from).chain(far.to_array()) {
            digest = xxh3_64_with_seed(&number.to_le_bytes(), digest);
        }
    }
    Ok(format!("{digest:016x}"))
}
