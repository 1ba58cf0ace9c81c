//! A link that is slower than the budget lowers it, and a link that is only bad does not.

use std::time::Duration;

use repgraph::{Actor, Replicate, Schema, ServerConfig};
use repgraph_sim::{LinkConfig, Rig};

const HZ: usize = 30;
const BUDGET: u32 = 64_000;

#[derive(Replicate)]
#[net(always_relevant)]
struct Noise {
    value: u64,
}

/// One client, with more to be sent than its budget. One actor matters most, and holds the time of its last write.
struct Crowd {
    rig: Rig,
    clock: Actor,
    others: Vec<Actor>,
    random: fastrand::Rng,
    policer: Option<Policer>,
}

/// Drops what passes a rate, and delays nothing.
struct Policer {
    rate: usize,
    depth: usize,
    tokens: usize,
}

/// What a stretch of time looked like.
struct Stretch {
    bytes_a_second: usize,
    p99_age: Duration,
    policed: f64,
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn ordinary_link() -> LinkConfig {
    LinkConfig::lossy(0.02).with_delay(millis(50))
}

impl Crowd {
    fn new(link: LinkConfig, seed: u64) -> Self {
        Self::with_config(link, seed, |_| {})
    }

    fn with_config(link: LinkConfig, seed: u64, change: impl FnOnce(&mut ServerConfig)) -> Self {
        let mut rig = Rig::with_config(Schema::builder().class::<Noise>().build().unwrap(), change);
        (rig.link, rig.seed) = (link, seed);
        rig.join();
        let mut others: Vec<_> = (0..400).map(|_| rig.server.spawn(Noise { value: 0 }).unwrap()).collect();
        let clock = others.pop().unwrap();
        rig.server.set_priority(clock, 100.0).unwrap();
        let mut crowd = Self { rig, clock, others, random: fastrand::Rng::with_seed(seed), policer: None };
        crowd.run(2);
        crowd
    }

    fn set_downlink(&mut self, link: LinkConfig) {
        self.rig.peers[0].down.set_config(link).unwrap();
    }

    fn budget(&self) -> Option<u32> {
        self.rig.server.connection_stats(self.rig.connection(0)).unwrap().budget
    }

    fn run(&mut self, seconds: usize) -> Stretch {
        let (rig, mut bytes, mut ages) = (&mut self.rig, 0, Vec::new());
        let (mut datagrams, mut policed) = (0, 0);
        let hz = rig.tick_length.as_secs_f64().recip().round() as usize;
        for _ in 0..seconds * hz {
            let written = rig.now.as_millis() as u64;
            rig.server.set(self.clock, Noise::VALUE, written).unwrap();
            rig.server.set_many(Noise::VALUE, self.others.iter().map(|&other| (other, self.random.u64(..)))).unwrap();
            rig.tick_server();
            datagrams += rig.peers[0].last_sent.len();
            if let Some(Policer { rate, depth, tokens }) = &mut self.policer {
                *tokens = (*tokens + *rate / hz).min(*depth);
                for datagram in rig.peers[0].down.take_in_flight() {
                    match tokens.checked_sub(datagram.len()) {
                        Some(left) => {
                            *tokens = left;
                            rig.peers[0].down.inject(&datagram, rig.now);
                        }
                        None => policed += 1,
                    }
                }
            }
            rig.tick_clients();
            bytes += rig.peers[0].last_sent.iter().map(Vec::len).sum::<usize>();
            ages.push(written - rig.client(0).get(rig.id(self.clock), Noise::VALUE).unwrap_or(0));
            rig.take_events(0);
        }
        ages.sort_unstable();
        let (p99_age, policed) = (millis(ages[ages.len() * 99 / 100]), f64::from(policed) / datagrams as f64);
        Stretch { bytes_a_second: bytes / seconds, p99_age, policed }
    }
}

#[test]
fn a_link_cut_to_a_quarter_is_fresh_within_three_seconds_whatever_its_queue() {
    for (seed, queue_bytes) in [1_300, 4_000, 16_000, 1_000_000].into_iter().enumerate() {
        let mut crowd = Crowd::new(ordinary_link(), seed as u64);
        crowd.set_downlink(ordinary_link().with_rate_limit(16_000, queue_bytes));
        crowd.run(3);
        let Stretch { bytes_a_second, p99_age, .. } = crowd.run(20);
        assert!(p99_age < millis(250), "{p99_age:?} behind a queue of {queue_bytes}");
        assert!((12_000..17_000).contains(&bytes_a_second), "{bytes_a_second} behind a queue of {queue_bytes}");
    }
}

#[test]
fn a_link_that_drops_what_passes_a_rate_is_used_nearly_in_full_and_loses_little() {
    let mut misses = Vec::new();
    for rate in [8_000, 16_000, 24_000, 32_000, 40_000, 48_000, 56_000, 60_000] {
        for (seed, (depth, loss)) in
            [(3_000, 0.0), (3_000, 0.02), (16_000, 0.0), (64_000, 0.02)].into_iter().enumerate()
        {
            let mut crowd = Crowd::new(ordinary_link().with_delay(millis(100)), seed as u64);
            crowd.set_downlink(LinkConfig::lossy(loss));
            crowd.policer = Some(Policer { rate, depth, tokens: 0 });
            crowd.run(10);
            let Stretch { bytes_a_second, policed, .. } = crowd.run(60);
            if policed >= 0.1 || (bytes_a_second as f64) * (1.0 - policed) < rate as f64 * 0.8 {
                misses.push(format!("{rate} with a depth of {depth}: {bytes_a_second} sent, {policed:.3} dropped"));
            }
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn such_a_link_is_found_at_a_low_tick_rate_too() {
    for (hz, rate) in [10, 20].into_iter().flat_map(|hz| [6_000, 8_000, 10_000, 12_000].map(|rate| (hz, rate))) {
        let mut crowd = Crowd::with_config(ordinary_link(), 1, |config| config.budget = Some(16_000));
        crowd.rig.tick_length = Duration::from_secs(1) / hz;
        crowd.set_downlink(LinkConfig::perfect());
        crowd.policer = Some(Policer { rate, depth: 2_500, tokens: 2_500 });
        crowd.run(15);
        let Stretch { bytes_a_second, policed, .. } = crowd.run(60);
        assert!(
            policed < 0.1 && bytes_a_second > rate * 8 / 10,
            "{bytes_a_second} of {rate} at {hz} Hz, {policed} dropped"
        );
    }
}

#[test]
fn loss_in_bursts_is_not_taken_for_a_rate() {
    for seed in 0..4 {
        let sent = Crowd::new(ordinary_link().with_bursts(0.01, 0.2, 0.9), seed).run(60).bytes_a_second;
        assert!(sent >= BUDGET as usize * 95 / 100, "{sent} bytes a second");
    }
}

#[test]
fn without_congestion_control_the_same_link_goes_stale() {
    let mut crowd = Crowd::with_config(ordinary_link(), 1, |config| config.congestion_control = false);
    crowd.set_downlink(ordinary_link().with_rate_limit(16_000, 16_000));
    crowd.run(3);
    assert!(crowd.run(5).p99_age > millis(900));
    assert_eq!(crowd.budget(), Some(BUDGET));
}

#[test]
fn the_budget_comes_back_when_the_link_does() {
    let mut crowd = Crowd::new(ordinary_link(), 1);
    crowd.set_downlink(ordinary_link().with_rate_limit(16_000, 16_000));
    crowd.run(10);
    assert!(crowd.budget() < Some(20_000));
    crowd.set_downlink(ordinary_link());
    crowd.run(10);
    assert_eq!(crowd.budget(), Some(BUDGET));
}

#[test]
fn loss_jitter_and_reordering_leave_the_budget_whole() {
    for (seed, loss) in [0.0, 0.1, 0.3, 0.5].into_iter().enumerate() {
        for (jitter, reordering) in [(0, 0.0), (40, 0.1), (150, 0.0)] {
            let link = ordinary_link().with_loss(loss).with_jitter(millis(jitter));
            let link = link.with_reordering(reordering, millis(80));
            let sent = Crowd::new(link, seed as u64).run(20).bytes_a_second;
            assert!(sent >= BUDGET as usize * 95 / 100, "{sent} bytes a second on {link:?}");
        }
    }
}

#[test]
fn a_cut_that_does_not_lessen_heavy_loss_is_undone() {
    let mut crowd = Crowd::new(ordinary_link(), 1);
    crowd.set_downlink(ordinary_link().with_loss(0.75));
    assert!(crowd.run(6).bytes_a_second < BUDGET as usize * 95 / 100, "such loss is worth a trial");
    assert!(crowd.run(3).bytes_a_second >= BUDGET as usize * 95 / 100);
}

#[test]
fn a_longer_route_is_not_taken_for_a_queue_for_long() {
    let mut crowd = Crowd::new(ordinary_link(), 1);
    crowd.run(3);
    crowd.set_downlink(ordinary_link().with_delay(millis(300)));
    crowd.run(3);
    assert!(crowd.run(5).bytes_a_second >= BUDGET as usize * 95 / 100);
}

#[test]
fn the_servers_own_queue_is_not_taken_for_the_links() {
    let mut crowd = Crowd::new(ordinary_link(), 1);
    let mut drain = crowd.rig.server.take_drains().remove(0);
    let made = |rig: &Rig| rig.server.connection_stats(rig.connection(0)).unwrap().link.datagrams_sent;
    let (mut made_by_tick, mut passed_on) = (Vec::new(), made(&crowd.rig));
    for tick in 0..5 * HZ {
        let (rig, random) = (&mut crowd.rig, &mut crowd.random);
        rig.server.set_many(Noise::VALUE, crowd.others.iter().map(|&other| (other, random.u64(..)))).unwrap();
        rig.tick_server();
        made_by_tick.push(made(rig));
        let due = tick.checked_sub(5).map_or(passed_on, |earlier| made_by_tick[earlier]);
        for _ in std::mem::replace(&mut passed_on, due)..due {
            rig.peers[0].down.send(drain.poll_datagram().unwrap().bytes, rig.now);
        }
        rig.tick_clients();
        assert_eq!(crowd.budget(), Some(BUDGET), "at tick {tick}");
    }
}

#[test]
fn an_outage_is_not_taken_for_a_slow_link() {
    let mut crowd = Crowd::new(ordinary_link(), 1);
    crowd.set_downlink(LinkConfig::lossy(1.0));
    crowd.run(2);
    crowd.set_downlink(ordinary_link());
    assert!(crowd.run(3).bytes_a_second >= BUDGET as usize * 95 / 100);
}

#[test]
fn the_games_budget_is_a_ceiling_on_a_slow_link_too() {
    let mut crowd = Crowd::new(ordinary_link(), 1);
    let connection = crowd.rig.connection(0);
    crowd.set_downlink(ordinary_link().with_rate_limit(16_000, 16_000));
    crowd.run(5);
    crowd.rig.server.set_budget(connection, Some(1_000_000)).unwrap();
    assert!(crowd.budget() < Some(20_000));
    crowd.rig.server.set_budget(connection, Some(5_000)).unwrap();
    crowd.run(2);
    assert_eq!(crowd.budget(), Some(5_000));
}
