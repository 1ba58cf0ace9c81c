//! The SIMD kernels alone, beside their scalar twins, on data that is in the cache.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use repgraph::internals::{CullKernel, weights};
use repgraph::{SimdLevel, Viewer};
use repgraph_sim::scenes::drift::{RADIUS, Scene, World};

/// A square of which the range of a viewer in the middle covers about a third.
const SIDE: f32 = 3.0 * RADIUS;

fn positions(actors: usize) -> Vec<[f32; 3]> {
    let world = World::new(Scene { connections: 0, actors, movers: 0, side: SIDE }, 1);
    world.actors.iter().map(|actor| actor.position).collect()
}

pub(crate) fn cull(criterion: &mut Criterion) {
    let actors: Vec<_> = positions(2_048).into_iter().map(|position| (position, RADIUS)).collect();
    let mut kernel = CullKernel::new(&actors);
    // The eye moves, or the branch predictor would learn the scalar kernel's every answer.
    let eyes = positions(509).into_iter().map(|position| position.map(|axis| RADIUS + axis / 3.0));
    let mut eyes = eyes.map(|[x, y, _]| [x, y, 0.0]).collect::<Vec<_>>().into_iter().cycle();
    let mut group = criterion.benchmark_group("cull");
    group.throughput(Throughput::Elements(actors.len() as u64));
    for level in [SimdLevel::Auto, SimdLevel::Portable, SimdLevel::Scalar] {
        group.bench_function(level.instruction_set(), |bencher| {
            bencher.iter(|| black_box(kernel.run(level, eyes.next().unwrap())).len());
        });
    }
}

pub(crate) fn score(criterion: &mut Criterion) {
    let positions = positions(2_048);
    let by_axis = |block: &[[f32; 3]; 64]| [0, 1, 2].map(|axis| block.map(|position| position[axis]));
    let blocks: Vec<_> = positions.as_chunks().0.iter().map(by_axis).collect();
    let mut viewers = positions.iter().zip(0..509).cycle().map(|(&eye, turn)| {
        let yaw = turn as f32;
        Viewer::at(eye).facing([yaw.cos(), yaw.sin(), 0.0])
    });
    let mut group = criterion.benchmark_group("score");
    group.throughput(Throughput::Elements(positions.len() as u64));
    for level in [SimdLevel::Portable, SimdLevel::Scalar] {
        group.bench_function(level.instruction_set(), |bencher| {
            bencher.iter(|| {
                let viewer = viewers.next().unwrap();
                for block in &blocks {
                    black_box(weights(level, &viewer, black_box(block)));
                }
            });
        });
    }
}
