//! What a seed picks before its first tick, and the link faults that it picks as it goes.

use std::sync::Arc;
use std::time::Duration;

use repgraph::{
    ActorId, ClassSettings, Dormancy, Result, Routing, Schema, ServerConfig, SimdLevel, Tick, UpAxis, Vec3, rayon,
};

use super::calls;
use super::classes::KINDS;
use super::graphs::ROUTED_CLASSES;
use super::inputs::Steer;
use crate::LinkConfig;
use crate::portable::Rng;

/// Sets of seats are bits of a byte.
pub(super) const MAX_SEATS: usize = 6;
pub(super) const GROUPS: u8 = 3;
pub(super) const LEVELS: u8 = 3;

pub(super) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub(super) fn one_in(rng: &mut Rng, odds: u32) -> bool {
    rng.u32(..odds) == 0
}

#[derive(Debug)]
pub(super) struct Plan {
    pub ticks_a_second: u32,
    pub seats: usize,
    pub population: usize,
    pub map_actors: usize,
    /// How many actors move on every tick.
    pub movers: usize,
    /// Half the side of the square where most actors are.
    pub reach: i32,
    /// Many movers on a small budget and mostly good links, which is where an actor could starve.
    pub is_crush: bool,
    /// The most bytes in a large call or property.
    pub largest: usize,
    pub classes: Vec<ClassSettings>,
    pub fogged_class: Option<usize>,
    /// The last ten seeds of each hundred serve their players on two threads.
    pub is_threaded: bool,
    /// Whether the players send an input for each tick. Half of the threaded seeds do.
    pub has_inputs: bool,
    /// Whether its journal is followed, and if so whether that records all sight. One seed in twenty-five is.
    pub journal: Option<bool>,
    /// The clients' cap on their packets. Six seeds in a hundred have one, and half of those have inputs.
    pub client_send_rate: Option<f32>,
    /// Whether the players are behind gateways. Twelve seeds in a hundred are, and half of those have inputs.
    pub has_gateways: bool,
}

impl Plan {
    pub fn new(seed: u64, rng: &mut Rng) -> Self {
        let is_crush = one_in(rng, 8);
        Self {
            ticks_a_second: pick(rng, &[20, 30, 30, 60]),
            seats: pick(rng, &[4, 4, 4, 5, MAX_SEATS]),
            population: rng.usize(200..240),
            map_actors: pick(rng, &[0, 10, 40, 80]),
            movers: if is_crush { pick(rng, &[30, 150]) } else { rng.usize(1..6) },
            reach: if is_crush { 25 } else { pick(rng, &[80, 120, 200]) },
            is_crush,
            largest: if is_crush { 40 } else { pick(rng, &[300, 1_500, 1_500, 4_000, 4_000, 20_000]) },
            classes: (0..KINDS.len()).map(|class| class_settings(rng, class)).collect(),
            fogged_class: one_in(rng, 4).then(|| rng.usize(..KINDS.len())),
            is_threaded: seed % 100 >= 90,
            has_inputs: matches!(seed % 100, 20..45 | 95..),
            journal: (seed % 25 == 17).then_some(seed % 100 < 60),
            client_send_rate: matches!(seed % 100, 42..48).then_some([10.0, 20.0][seed as usize % 2]),
            has_gateways: matches!(seed % 100, 24..30 | 70..76),
        }
    }

    pub fn tick_length(&self) -> Duration {
        Duration::from_secs(1) / self.ticks_a_second
    }

    pub fn ticks_in(&self, span: Duration) -> u64 {
        (span.as_secs_f64() * f64::from(self.ticks_a_second)).ceil() as u64
    }

    /// An update frequency as a number of ticks.
    pub fn period(&self, frequency: Option<f32>) -> u32 {
        frequency.map_or(1, |frequency| (self.ticks_a_second as f32 / frequency).ceil() as u32)
    }

    pub fn schema(&self) -> Result<Schema> {
        let classes = KINDS.iter().zip(&self.classes);
        let schema =
            calls::declare(classes.fold(Schema::builder(), |schema, (kind, tuned)| (kind.declare)(schema, tuned)));
        if self.has_inputs { schema.input::<Steer>() } else { schema }.build()
    }

    pub fn server_config(&self, rng: &mut Rng) -> ServerConfig {
        let mut config = ServerConfig::default();
        (config.budget, config.datagram_size) = (self.budget(rng), datagram_size(rng));
        // A connection can save up for one datagram, so an unspent budget shows only when more than that is due.
        if self.is_crush && rng.bool() {
            config.datagram_size = 256;
        }
        config.timeout = Duration::from_secs(pick(rng, &[5, 10, 10]));
        config.up_axis = pick(rng, &[UpAxis::Z, UpAxis::Y]);
        config.simd = pick(rng, &[SimdLevel::Auto, SimdLevel::Auto, SimdLevel::Portable, SimdLevel::Scalar]);
        if !one_in(rng, 4) {
            config.first_tick = Tick((1 << pick(rng, &[15, 16, 24, 31, 32, 32, 48])) - rng.u64(1..1_500));
        }
        config.first_actor_id = ActorId(pick(rng, &[1_000, (1 << 32) - 300, 1 << 62]));
        config.max_channels = if one_in(rng, 8) { rng.usize(8..60) } else { config.max_channels };
        config.congestion_control = one_in(rng, 4);
        config.outbound_shards = pick(rng, &[1, 1, 3]);
        config.max_kept_actors = pick(rng, &[0, 3, 4096, 4096]);
        if self.is_threaded {
            config.thread_pool = thread_pool(2);
            // Bystanders wait to be let in for the whole run.
            config.login_timeout = Duration::MAX;
        }
        config
    }

    pub fn budget(&self, rng: &mut Rng) -> Option<u32> {
        let rates = if self.is_crush { [1_000, 1_000, 1_500, 2_000, 4_000] } else { [3_000, 8_000, 20_000, 64_000, 0] };
        Some(pick(rng, &rates)).filter(|&rate| rate != 0)
    }

    pub fn position(&self, rng: &mut Rng) -> Vec3 {
        let reach = if one_in(rng, 40) { 20_000 } else { self.reach * 4 };
        Vec3::new(rng.i32(-reach..reach) as f32, rng.i32(-reach..reach) as f32, rng.i32(-40..40) as f32) * 0.25
    }

    /// Most are small, and some need many datagrams.
    pub fn size(&self, rng: &mut Rng) -> usize {
        if one_in(rng, 12) { rng.usize(..=self.largest) } else { rng.usize(..12) }
    }

    pub fn link(&self, rng: &mut Rng) -> LinkConfig {
        let millis = |rng: &mut Rng, choices: &[u64]| Duration::from_millis(pick(rng, choices));
        let mut link = LinkConfig::perfect().with_delay(millis(rng, &[0, 0, 20, 50, 50, 100, 250]));
        if rng.u8(..10) < if self.is_crush { 9 } else { 3 } {
            return link;
        }
        link.loss = pick(rng, &[0.0, 0.02, 0.1, 0.2, 0.3, 0.5]);
        link.duplicates = pick(rng, &[0.0, 0.0, 0.05, 0.25]);
        link.jitter = millis(rng, &[0, 0, 30, 150]);
        if one_in(rng, 10) {
            link.delay = millis(rng, &[500, 1_000]);
        }
        if one_in(rng, 3) {
            link = link.with_bursts(0.02, 0.15, 0.95);
        }
        if one_in(rng, 2) {
            link = link.with_reordering(pick(rng, &[0.02, 0.1, 0.3]), millis(rng, &[20, 70, 300, 1_000]));
        }
        link
    }
}

/// wasm32 has no threads, and the bytes do not depend on them.
pub(super) fn thread_pool(threads: usize) -> Option<Arc<rayon::ThreadPool>> {
    let build = || rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("the system can start a thread");
    cfg!(not(target_family = "wasm")).then(|| Arc::new(build()))
}

pub(super) fn step(rng: &mut Rng) -> Vec3 {
    Vec3::new(rng.i8(-12..=12).into(), rng.i8(-12..=12).into(), 0.0) * 0.25
}

pub(super) fn datagram_size(rng: &mut Rng) -> usize {
    pick(rng, &[256, 500, 1_200, 1_200, 1_200, 4_000])
}

pub(super) fn cull_distance(rng: &mut Rng) -> f32 {
    if one_in(rng, 12) { pick(rng, &[0.0, 10_000.0]) } else { pick(rng, &[25.0, 40.0, 60.0, 90.0]) }
}

pub(super) fn frequency(rng: &mut Rng) -> Option<f32> {
    one_in(rng, 4).then(|| pick(rng, &[2.0, 7.0, 15.0]))
}

fn class_settings(rng: &mut Rng, class: usize) -> ClassSettings {
    use Dormancy::*;
    let mut settings = ClassSettings::default();
    (settings.cull_distance, settings.frequency) = (cull_distance(rng), frequency(rng));
    settings.priority = pick(rng, &[1.0, 1.0, 2.0, 3.0]);
    settings.routing = pick(rng, &[Routing::Static, Routing::Moving, Routing::DormancyDriven]);
    settings.dormancy = pick(rng, &[Never, Awake, Awake, All, All, Partial, Initial]);
    settings.linger = if one_in(rng, 15) { Duration::MAX } else { Duration::from_millis(pick(rng, &[0, 250, 1_000])) };
    settings.grace = Duration::from_millis(pick(rng, &[0, 0, 100, 600]));
    settings.hold = Duration::from_millis(pick(rng, &[0, 100, 1_000]));
    settings.owner_only = one_in(rng, if KINDS[class].name == "Controller" { 2 } else { 16 });
    if !settings.owner_only {
        settings.always_relevant = class >= ROUTED_CLASSES && one_in(rng, 20);
        settings.use_owner_relevancy = one_in(rng, 5);
        settings.ignore_ownership = !settings.use_owner_relevancy && one_in(rng, 5);
    }
    settings.manual_flush = one_in(rng, 4);
    settings.keep = one_in(rng, 3);
    settings.final_state = one_in(rng, 3);
    settings
}
