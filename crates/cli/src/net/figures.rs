//! What `serve` measures of itself.

use std::time::{Duration, Instant};

use cpu_time::{ProcessTime, ThreadTime};
use hdrhistogram::Histogram;
use serde_json::{Value, json};

use super::host::Host;
use super::{milliseconds, new_histogram, round};

/// The server's figures since some moment.
pub(super) struct Figures {
    since: Instant,
    cpu: ProcessTime,
    game_thread: ThreadTime,
    io_cpu: Vec<Duration>,
    scene_cpu: Duration,
    tick_micros: Histogram<u64>,
    ticks: u64,
    late: u64,
    calls: u64,
    packets: [u64; 2],
}

pub(super) fn resident_bytes() -> Option<usize> {
    memory_stats::memory_stats().map(|stats| stats.physical_mem)
}

/// The processor time of each I/O thread so far. Only Linux tells it, so elsewhere there are none.
fn io_thread_times() -> Vec<Duration> {
    let time_of = |task: std::fs::DirEntry| {
        let read = |file| std::fs::read_to_string(task.path().join(file)).ok();
        read("comm").filter(|name| name.starts_with("repgraph-io"))?;
        read("schedstat")?.split(' ').next()?.parse().ok().map(Duration::from_nanos)
    };
    std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(time_of).collect()
}

impl Figures {
    pub(super) fn start(host: &Host) -> Self {
        let transport = host.server.transport_stats();
        let packets = [transport.packets_sent, transport.packets_received];
        Self { calls: host.calls, packets, io_cpu: io_thread_times(), scene_cpu: host.scene_cpu, ..Self::empty() }
    }

    pub(super) fn age(&self) -> Duration {
        self.since.elapsed()
    }

    fn empty() -> Self {
        let (since, cpu) = (Instant::now(), ProcessTime::now());
        let (io_cpu, scene_cpu, ticks, late, calls, packets) = Default::default();
        Self {
            since,
            cpu,
            game_thread: ThreadTime::now(),
            io_cpu,
            scene_cpu,
            tick_micros: new_histogram(),
            ticks,
            late,
            calls,
            packets,
        }
    }

    /// A tick is late if it ends after the next is due. A tick whose whole period has passed is skipped, and is late
    /// too. Returns when the next one is due.
    pub(super) fn count_tick(&mut self, due: Instant, began: Instant, ended: Instant, period: Duration) -> Instant {
        let overrun = (ended.duration_since(due).as_nanos() / period.as_nanos()) as u32;
        self.tick_micros.saturating_record((ended - began).as_micros() as u64);
        self.ticks += u64::from(overrun.max(1));
        self.late += u64::from(overrun);
        due + period * overrun.max(1)
    }

    pub(super) fn report(&self, host: &Host, empty_memory: Option<usize>) -> Value {
        let (seconds, transport, memory) =
            (self.since.elapsed().as_secs_f64(), host.server.transport_stats(), resident_bytes());
        let growth =
            memory.zip(empty_memory).filter(|_| host.players() > 0).map(|(now, then)| now.saturating_sub(then));
        let io: Vec<_> =
            io_thread_times().iter().zip(&self.io_cpu).map(|(now, then)| now.saturating_sub(*then)).collect();
        let (cpu, all_io) = (self.cpu.elapsed(), io.iter().sum::<Duration>());
        let served = (self.tick_micros.len() as f64 * host.players() as f64, !io.is_empty());
        let micros_each =
            |time: Duration| matches!(served, (1.0.., true)).then(|| round(time.as_secs_f64() * 1e6 / served.0));
        json!({
            "connections": host.players(),
            "ticks": self.ticks,
            "ticks_late_percent": round(100.0 * self.late as f64 / self.ticks.max(1) as f64),
            "tick_ms": milliseconds(&self.tick_micros),
            "server_cpu_percent": round(100.0 * cpu.as_secs_f64() / seconds),
            "server_cpu_ms_per_tick": round(cpu.as_secs_f64() * 1e3 / self.tick_micros.len().max(1) as f64),
            "game_thread_cpu_percent": round(100.0 * self.game_thread.elapsed().as_secs_f64() / seconds),
            "io_cpu_percent": io.iter().map(|time| round(100.0 * time.as_secs_f64() / seconds)).collect::<Value>(),
            "io_us_per_conn_tick": micros_each(all_io),
            "engine_us_per_conn_tick": micros_each(cpu.saturating_sub(all_io + (host.scene_cpu - self.scene_cpu))),
            "server_memory_mb": memory.map(|bytes| round(bytes as f64 / 1e6)),
            "server_kb_per_conn": growth.map(|bytes| round(bytes as f64 / 1e3 / host.players() as f64)),
            "calls_per_s": ((host.calls - self.calls) as f64 / seconds) as u64,
            "packets_out_per_s": ((transport.packets_sent - self.packets[0]) as f64 / seconds) as u64,
            "packets_in_per_s": ((transport.packets_received - self.packets[1]) as f64 / seconds) as u64,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_that_overruns_is_late_and_so_is_each_that_it_pushes_out() {
        let (mut figures, start) = (Figures::empty(), Instant::now());
        let at = |millis| start + Duration::from_millis(millis);
        let mut tick = |due, ended| figures.count_tick(at(due), at(due), at(ended), Duration::from_millis(100));
        assert_eq!([tick(0, 99), tick(100, 210), tick(200, 550)], [at(100), at(200), at(500)]);
        assert_eq!((figures.ticks, figures.late), (5, 4));
    }
}
