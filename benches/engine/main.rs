//! Benchmarks of the engine's parts. `cargo bench --bench engine -- NAME` runs those whose names match.

mod kernels;
mod stage;
mod ticks;

use std::time::Duration;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .sample_size(30)
        .configure_from_args();
    kernels::cull(&mut criterion);
    kernels::score(&mut criterion);
    ticks::pack(&mut criterion);
    ticks::decode(&mut criterion);
    ticks::drivers(&mut criterion);
    ticks::outliers(&mut criterion);
    ticks::spaces(&mut criterion);
    criterion.final_summary();
}
