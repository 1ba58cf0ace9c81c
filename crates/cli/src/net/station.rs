//! A gateway on a socket, and what it measures of itself.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use repgraph::gateway::{Address, Bus, BusState, GatewayConfig, LocalBus};
use repgraph::{Server, ServerConfig};
use repgraph_quic::QuicServer;
use serde_json::{Value, json};

use super::hosting::Hosting;
use super::listening::{Listening, door_of};
use super::round;

/// The pause between two frames. A tick waits half of it on average.
pub(super) const PAUSE: Duration = Duration::from_millis(1);

pub(super) struct Station {
    pub(super) server: QuicServer,
    bytes_in: Arc<AtomicU64>,
    since: Instant,
}

/// Counts what comes in.
struct Metered<B>(B, Arc<AtomicU64>);

impl Station {
    pub(super) fn open(
        bus: impl Bus,
        (gateway, config): (GatewayConfig, ServerConfig),
        bind: impl FnOnce(Server) -> Result<QuicServer>,
    ) -> Result<Self> {
        let bytes_in = Arc::<AtomicU64>::default();
        let server = bind(Server::new_gateway(Metered(bus, bytes_in.clone()), gateway, config)?)?;
        Ok(Self { server, bytes_in, since: Instant::now() })
    }

    pub(super) fn run_frame(&mut self) {
        self.server.receive();
        while self.server.poll_event().is_some() {}
        self.server.tick();
    }

    pub(super) fn age(&self) -> Duration {
        self.since.elapsed()
    }

    pub(super) fn measure(&mut self) {
        self.bytes_in.store(0, Relaxed);
        self.since = Instant::now();
    }

    /// `cpu` is its processor time since it began to measure, if that can be told apart.
    pub(super) fn report(&self, cpu: Option<Duration>) -> Value {
        let seconds = self.age().as_secs_f64();
        json!({
            "connections": self.server.connections().count(),
            "actors": self.server.world().len(),
            "bus_bytes_per_s": (self.bytes_in.load(Relaxed) as f64 / seconds) as u64,
            "cpu_percent": cpu.map(|cpu| round(100.0 * cpu.as_secs_f64() / seconds)),
        })
    }
}

pub(super) fn describe_station(report: &Value) -> String {
    let (clients, actors, bytes) = (&report["connections"], &report["actors"], &report["bus_bytes_per_s"]);
    let cpu = report["cpu_percent"].as_f64().map_or_else(String::new, |percent| format!(" | {percent}% CPU"));
    format!("{clients} clients | {actors} actors | {bytes} bytes/s from the bus{cpu}")
}

/// Gateways on threads of the server's process. Dropping it stops them.
pub(super) struct LocalStations {
    stations: Vec<Arc<Mutex<Station>>>,
    threads: Vec<JoinHandle<()>>,
    is_over: Arc<AtomicBool>,
}

fn lock(station: &Mutex<Station>) -> MutexGuard<'_, Station> {
    station.lock().unwrap_or_else(PoisonError::into_inner)
}

impl LocalStations {
    pub(super) fn start(
        authority: &mut Server,
        count: u8,
        at: &Listening,
        hosting: &Hosting,
        room: usize,
    ) -> Result<Self> {
        let (bus, mut all) =
            (LocalBus::new(), Self { stations: Vec::new(), threads: Vec::new(), is_over: Arc::default() });
        authority.open_to_gateways(bus.clone())?;
        for number in 0..count {
            let configs = (GatewayConfig::new(number.to_string()), hosting.threads.server_config()?);
            let station =
                Arc::new(Mutex::new(Station::open(bus.clone(), configs, |server| at.bind(server, room, &[]))?));
            let (own, is_over) = (station.clone(), all.is_over.clone());
            all.stations.push(station);
            all.threads.push(thread::spawn(move || {
                while !is_over.load(Relaxed) {
                    lock(&own).run_frame();
                    thread::sleep(PAUSE);
                }
            }));
        }
        Ok(all)
    }

    /// Whether every one has its world.
    pub(super) fn are_live(&self) -> bool {
        self.stations.iter().all(|station| lock(station).server.bus_state() == Some(&BusState::Live))
    }

    pub(super) fn doors(&self) -> Vec<Value> {
        self.stations.iter().map(|station| door_of(&lock(station).server)).collect()
    }

    pub(super) fn measure(&mut self) {
        self.stations.iter().for_each(|station| lock(station).measure());
    }

    pub(super) fn add_to_report(&self, report: &mut Value) {
        report["gateways"] = self.stations.iter().map(|station| lock(station).report(None)).collect();
    }
}

impl Drop for LocalStations {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl<B: Bus> Bus for Metered<B> {
    fn claim(&mut self) -> repgraph::Result<u64> {
        self.0.claim()
    }

    fn epoch(&self) -> u64 {
        self.0.epoch()
    }

    fn listen(&mut self, address: Address) {
        self.0.listen(address);
    }

    fn send(&mut self, to: Address, message: &Arc<[u8]>) {
        self.0.send(to, message);
    }

    fn poll(&mut self) -> Option<Arc<[u8]>> {
        let message = self.0.poll()?;
        self.1.fetch_add(message.len() as u64, Relaxed);
        Some(message)
    }

    fn max_message(&self) -> usize {
        self.0.max_message()
    }
}
