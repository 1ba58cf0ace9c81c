//! Where the time and the bits go.

use std::sync::Arc;
use std::time::Duration;

use super::Stage;
use super::ledger::Ledger;
use super::probe::{Probe, Sample};
use crate::graph::timer::{Clock, Timer};
use crate::ids::ConnectionId;
use crate::server::Server;
use crate::server::tick::unlocked;

/// Where the time and the bits went, summed over some ticks. See [`Server::start_profiling`].
///
/// The names of the engine's own parts are for people to read, and may change between releases.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// How many ticks it covers.
    pub ticks: u64,
    /// Whether every connection was measured in every tick. If not, [`bits`](Self::bits) and the parts of `serve` are
    /// scaled up from those that were.
    pub is_exact: bool,
    /// The ticks' time by phase, with the graph's nodes under `prepare` and under `serve`, `gather`.
    ///
    /// The parts of `serve` are summed over its threads, so they can come to more than it does.
    pub time: Cost<Duration>,
    /// The bits that were sent: `classes` by class and property, `calls` by type, and `overhead`. What went to
    /// clients of an earlier build is one part, `earlier schemas`.
    ///
    /// Parts add up to their whole, and those of zero are left out. What goes in a reliable stream is counted when it
    /// is queued, and so may be ahead of the datagrams.
    pub bits: Cost<u64>,
    /// The same for each connection that was given to [`Server::profile_apart`]. These are never scaled.
    pub bits_apart: Vec<(ConnectionId, Cost<u64>)>,
    /// How much of `serve`'s own time went to counting bits, which is not spent while profiling is off. The readings
    /// of the clock are not in it.
    pub measuring: Duration,
}

/// An amount with a name, and what it is made of.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cost<T> {
    /// What it was spent on.
    pub name: String,
    /// How much, its parts included.
    pub amount: T,
    /// Its parts. Two nodes of one type give two with the same name.
    pub parts: Vec<Cost<T>>,
}

impl<T> Cost<T> {
    /// The part that these names lead down to, such as `["classes", "Soldier", "Soldier.health"]`.
    pub fn part(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |cost, name| cost.parts.iter().find(|part| part.name == *name))
    }
}

impl Cost<Duration> {
    fn named(name: &str) -> Self {
        Self { name: name.into(), amount: Duration::ZERO, parts: Vec::new() }
    }

    /// Adds the parts of one of a timer's spans to those with the same names, the second to the second and so on.
    fn add_parts(&mut self, timer: &Timer, span: usize) {
        let (parts, mut next) = (&timer.spans[span].parts, 0);
        for (index, &part) in parts.iter().enumerate() {
            let name = timer.spans[part].name;
            let nth = parts[..index].iter().filter(|&&earlier| timer.spans[earlier].name == name).count();
            let place = (0..self.parts.len()).filter(|&place| self.parts[place].name == name).nth(nth);
            let place = place.unwrap_or_else(|| {
                self.parts.insert(next, Self::named(name));
                next
            });
            let cost = &mut self.parts[place];
            cost.amount = cost.amount.saturating_add(timer.spans[part].time);
            cost.add_parts(timer, part);
            next = next.max(place + 1);
        }
    }
}

pub(in crate::server) struct Profiler {
    clock: Clock,
    /// For the stages. Each worker's probe has its own for the connections.
    pub(in crate::server) timer: Timer,
    connections_per_tick: usize,
    apart: Vec<ConnectionId>,
    ticks: u64,
    is_exact: bool,
}

impl Profiler {
    /// Tells each worker's probe which connections to measure in this tick.
    #[cold]
    pub(in crate::server) fn equip<'a>(
        &mut self,
        probes: impl Iterator<Item = &'a mut Option<Box<Probe>>>,
        connections: usize,
        tick: u64,
    ) {
        self.ticks += 1;
        self.is_exact &= connections <= self.connections_per_tick;
        let sample = (self.connections_per_tick > 0)
            .then(|| Sample::new(connections.div_ceil(self.connections_per_tick).max(1) as u32, tick));
        if sample.is_some() || !self.apart.is_empty() {
            for probe in probes {
                let probe = probe.get_or_insert_with(|| Box::new(Probe::new(self.clock.clone())));
                probe.sample = sample;
                probe.apart.extend(self.apart[probe.apart.len()..].iter().map(|&it| (it, Ledger::default())));
            }
        }
    }
}

impl Server {
    /// Starts to measure where each tick's time and bits go, afresh. It changes nothing that is sent.
    ///
    /// Measuring a connection costs many times what serving it does. So each tick measures about
    /// `connections_per_tick` of them, in rotation, and scales up what it finds. With zero, only the phases that run
    /// once a tick are timed.
    ///
    /// `clock` gives the time since any fixed moment. It is read from every thread that serves connections.
    ///
    /// ```
    /// use repgraph::{Schema, Server, ServerConfig, Time};
    ///
    /// let mut server = Server::new(Schema::builder().build()?, ServerConfig::default())?;
    /// let start = std::time::Instant::now();
    /// server.start_profiling(16, move || start.elapsed());
    /// server.tick(Time::ZERO);
    /// let profile = server.take_profile().expect("profiling is on");
    /// assert_eq!(profile.ticks, 1);
    /// for phase in &profile.time.parts {
    ///     println!("{}: {:?}", phase.name, phase.amount);
    /// }
    /// # Ok::<(), repgraph::Error>(())
    /// ```
    pub fn start_profiling(
        &mut self,
        connections_per_tick: usize,
        clock: impl Fn() -> Duration + Send + Sync + 'static,
    ) {
        self.stop_profiling();
        let clock: Clock = Arc::new(clock);
        let timer = Timer::new(clock.clone());
        let profiler = Profiler { clock, timer, connections_per_tick, apart: Vec::new(), ticks: 0, is_exact: true };
        self.monitor.profiler = Some(Box::new(profiler));
    }

    /// While profiling, also counts the bits of each of these connections on its own, in every tick from now on: see
    /// [`Profile::bits_apart`]. It replaces the earlier ones. A connection behind a gateway is left out.
    pub fn profile_apart(&mut self, connections: &[ConnectionId]) {
        let mut apart: Vec<_> = connections.iter().copied().filter(|&it| self.gateway_of(it).is_none()).collect();
        apart.sort_unstable();
        apart.dedup();
        if let Some(profiler) = &mut self.monitor.profiler {
            profiler.apart = apart;
            let probes = self.workers.iter_mut().filter_map(|worker| unlocked(worker).probe.as_mut());
            probes.for_each(|probe| probe.apart.clear());
        }
    }

    /// Stops profiling, and drops what was not taken.
    pub fn stop_profiling(&mut self) {
        self.monitor.profiler = None;
        self.workers.iter_mut().for_each(|worker| unlocked(worker).probe = None);
    }

    /// What was measured since profiling started, or since this was last called. `None` while profiling is off.
    pub fn take_profile(&mut self) -> Option<Profile> {
        let profiler = self.monitor.profiler.as_mut()?;
        let (mut root, mut ledger) = (Cost::named(""), Ledger::default());
        root.add_parts(&profiler.timer, 0);
        profiler.timer.clear();
        let mut time = root.parts.pop().unwrap_or_else(|| Cost::named(Stage::Tick.name()));
        let mut apart: Vec<_> = profiler.apart.iter().map(|&connection| (connection, Ledger::default())).collect();
        let (mut measuring, mut threads) = (Duration::ZERO, 0);
        if let Some(serve) = time.parts.iter_mut().find(|stage| stage.name == Stage::Serve.name()) {
            for probe in self.workers.iter_mut().filter_map(|worker| unlocked(worker).probe.take()) {
                ledger.add(&probe.ledger);
                apart.iter_mut().zip(&probe.apart).for_each(|((_, sum), (_, part))| sum.add(part));
                (measuring, threads) = (measuring.saturating_add(probe.reading_time), threads + 1);
                if let Some(timer) = &probe.timer {
                    timer.spans[0].parts.iter().for_each(|&connection| serve.add_parts(timer, connection));
                }
            }
        }
        let (ticks, is_exact) = (std::mem::take(&mut profiler.ticks), std::mem::replace(&mut profiler.is_exact, true));
        let (schema, measuring) = (self.world.schema(), measuring / threads.max(1));
        let bits_apart = apart.iter().map(|(connection, ledger)| (*connection, ledger.to_cost(schema))).collect();
        Some(Profile { ticks, is_exact, time, bits: ledger.to_cost(schema), bits_apart, measuring })
    }
}
