//! Whole ticks. Each stage is built when it is first needed, so that a filter skips its cost.

use std::cell::LazyCell;
use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use repgraph::graph::NaiveDriver;
use repgraph_sim::scenes::drift::{Scene, Walker};

use crate::stage::{DUNGEONS, Layout, Stage};

/// One client that sees every actor move, so that nothing is shared and nearly all of a tick is encoding and packing.
const SOLO: Scene = Scene { connections: 1, actors: 2_000, movers: 2_000, side: 100.0 };
/// Twice a large L3.
const SWEEP_BYTES: usize = 64 << 20;

pub(crate) fn pack(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("pack");
    group.throughput(Throughput::Elements(SOLO.movers as u64));
    for (name, budget) in [("everything", None), ("within_budget", Some(64_000))] {
        let mut stage = LazyCell::new(|| {
            Stage::new(SOLO, Layout::Plain, |server| {
                let connection = server.connections().next().unwrap();
                server.set_budget(connection, budget)
            })
        });
        group.bench_function(name, |bencher| {
            LazyCell::force(&stage);
            bencher.iter_custom(|frames| (0..frames).map(|_| stage.frame(|| ()).tick).sum());
        });
    }
}

pub(crate) fn decode(criterion: &mut Criterion) {
    let mut stage = LazyCell::new(|| plain(SOLO, Layout::Plain));
    let mut group = criterion.benchmark_group("decode");
    group.throughput(Throughput::Elements(SOLO.movers as u64)).bench_function("updates", |bencher| {
        LazyCell::force(&stage);
        bencher.iter_custom(|frames| (0..frames).map(|_| stage.frame(|| ()).clients).sum());
    });
}

pub(crate) fn drivers(criterion: &mut Criterion) {
    compare(criterion, "medium", ["graph", "naive"], || {
        let medium = Scene::named("medium").unwrap();
        let naive = Stage::new(medium, Layout::Plain, |server| {
            server.set_driver(NaiveDriver::new());
            Ok(())
        });
        let graph = plain(medium, Layout::Plain);
        assert_eq!(graph.held(), naive.held());
        [graph, naive]
    });
}

/// One actor that is seen from 10 km, and one that is 1,000 km outside the map, should cost the others nothing.
pub(crate) fn outliers(criterion: &mut Criterion) {
    compare(criterion, "large", ["plain", "with_outliers"], || {
        let large = Scene::named("large").unwrap();
        let with_outliers = Stage::new(large, Layout::Plain, |server| {
            let at = |position| Walker { position, yaw: 0.0, health: 100 };
            let beacon = server.spawn(at([large.side / 2.0, large.side / 2.0, 0.0]))?;
            server.spawn(at([large.side + 1e6, large.side / 2.0, 0.0]))?;
            server.set_cull_distance(beacon, 10_000.0)
        });
        let plain = plain(large, Layout::Plain);
        assert_eq!(plain.held() + large.connections, with_outliers.held());
        [plain, with_outliers]
    });
}

/// A thousand dungeons of 2 players, 8 more movers and 30 props should cost what their actors cost.
pub(crate) fn spaces(criterion: &mut Criterion) {
    compare(criterion, "dungeons", ["one_space", "a_space_each"], || {
        let scene = Scene { connections: 2 * DUNGEONS, actors: 40 * DUNGEONS, movers: 10 * DUNGEONS, side: 100.0 };
        let stages = [Layout::Lattice, Layout::Spaces].map(|layout| plain(scene, layout));
        assert_eq!(stages.each_ref().map(Stage::held), [scene.connections * 40; 2]);
        stages
    });
}

fn plain(scene: Scene, layout: Layout) -> Stage {
    Stage::new(scene, layout, |_| Ok(()))
}

/// Times two servers with cold caches. They take turns tick by tick, whichever is being reported, so that both see the
/// same world and the same noise. The median ratio of those pairs is printed at the end.
fn compare(criterion: &mut Criterion, title: &str, names: [&str; 2], build: impl FnOnce() -> [Stage; 2]) {
    let (mut stages, mut sweep, mut ratios) = (LazyCell::new(build), vec![0_u8; SWEEP_BYTES], Vec::new());
    let mut group = criterion.benchmark_group(title);
    group.sampling_mode(SamplingMode::Flat).sample_size(20).measurement_time(Duration::from_secs(8));
    for (reported, name) in names.into_iter().enumerate() {
        group.bench_function(name, |bencher| {
            let stages = &mut *stages;
            let mut pair = |_| {
                let mut sweep = || black_box(&mut sweep).iter_mut().step_by(64).for_each(|byte| *byte ^= 1);
                let times = stages.each_mut().map(|stage| stage.frame(&mut sweep).server);
                ratios.push(times[1].div_duration_f64(times[0]));
                times[reported]
            };
            bencher.iter_custom(|frames| (0..frames).map(&mut pair).sum());
        });
    }
    group.finish();
    ratios.sort_by(f64::total_cmp);
    if let Some(median) = ratios.get(ratios.len() / 2) {
        println!(
            "{title}: {} takes {median:.3} times as long as {}, over {} pairs\n",
            names[1],
            names[0],
            ratios.len()
        );
    }
}
