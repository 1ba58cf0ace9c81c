use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::task::{Wake, Waker};
use std::thread;
use std::time::Duration;

use super::batch::{BATCH_BYTES, BATCH_DATAGRAMS, Batch};
use super::shared::{IDLE_BATCHES, POOL_BATCHES};
use super::{Drain, Outbound, Outbox};
use crate::ids::ConnectionId;

#[test]
fn both_ends_can_cross_threads() {
    fn crosses<T: Send + Sync + 'static>(value: T) -> T {
        value
    }
    let mut outbound = crosses(Outbound::new(3));
    assert_eq!(crosses(outbound.take_drains()).len(), 3);
    assert!(outbound.take_drains().is_empty());
    assert_eq!(outbound.shards(), 3);
}

#[test]
fn poll_gives_every_shard_and_every_size_in_order() {
    let (mut outbound, mut outbox) = (Outbound::new(3), Outbox::default());
    let sent = [0, 1, 1200, BATCH_BYTES, 0, BATCH_BYTES + 1, 7].map(|length| vec![length as u8; length]);
    for bytes in &sent {
        outbox.push(&outbound, 0, connection(0), bytes);
        outbox.push(&outbound, 2, connection(1), bytes);
    }
    outbox.flush(&outbound);
    let mut received = [Vec::new(), Vec::new()];
    while let Some(datagram) = outbound.poll() {
        received[datagram.connection.index as usize].push(datagram.bytes.to_vec());
    }
    assert!(received.iter().all(|received| *received == sent));
}

#[test]
fn a_full_batch_leaves_without_a_flush() {
    for (length, fit) in [(1024, BATCH_BYTES / 1024), (1, BATCH_DATAGRAMS)] {
        let (mut outbound, mut outbox) = (Outbound::new(1), Outbox::default());
        (0..=fit).for_each(|_| outbox.push(&outbound, 0, connection(0), &vec![0; length]));
        assert_eq!(poll_all(&mut outbound), fit);
    }
}

#[test]
fn a_batch_is_reclaimed_once_after_its_last_datagram() {
    let mut outbound = Outbound::new(1);
    publish(&outbound, 0, &[4, 5]);
    outbound.poll().unwrap();
    assert!(reclaim(&mut outbound).is_empty());
    outbound.poll().unwrap();
    assert_eq!(reclaim(&mut outbound), [4, 5]);
    assert!(reclaim(&mut outbound).is_empty());
}

#[test]
fn a_taken_shard_goes_to_its_drain_alone() {
    let mut outbound = Outbound::new(2);
    let mut drains = outbound.take_drains();
    publish(&outbound, 1, &[9]);
    assert_eq!(outbound.poll(), None);
    assert_eq!(drains[0].poll_datagram(), None);
    assert_eq!(drains[1].poll_datagram().unwrap().connection, connection(9));
}

#[test]
fn a_dropped_drain_hands_its_batch_back() {
    let mut outbound = Outbound::new(1);
    let mut drain = outbound.take_drains().remove(0);
    publish(&outbound, 0, &[4, 5]);
    drain.poll_datagram().unwrap();
    drop(drain);
    assert_eq!(reclaim(&mut outbound), [4, 5]);
}

#[test]
fn steady_ticks_reuse_their_batches() {
    let mut outbound = Outbound::new(1);
    for _ in 0..10 {
        (0..40).for_each(|_| publish(&outbound, 0, &[0]));
        assert_eq!(outbound.shared.pooled(), 0);
        poll_all(&mut outbound);
        reclaim(&mut outbound);
        assert_eq!(outbound.shared.pooled(), 40);
    }
}

#[test]
fn the_pool_is_bounded_and_shrinks_after_a_burst() {
    let mut outbound = Outbound::new(1);
    (0..2 * POOL_BATCHES).for_each(|_| outbound.shared.recycle(Batch::default()));
    assert_eq!(outbound.shared.pooled(), POOL_BATCHES);
    (0..POOL_BATCHES).for_each(|_| outbound.reclaim(drop));
    assert_eq!(outbound.shared.pooled(), IDLE_BATCHES);
}

#[test]
fn a_publish_wakes_the_latest_waker_once() {
    let mut outbound = Outbound::new(1);
    let mut drain = outbound.take_drains().remove(0);
    let (earlier, latest) = (Arc::new(Wakes::default()), Arc::new(Wakes::default()));
    assert!(drain.wake_when_ready(&Arc::clone(&earlier).into()));
    assert!(drain.wake_when_ready(&Arc::clone(&latest).into()));
    publish(&outbound, 0, &[0]);
    publish(&outbound, 0, &[0]);
    assert_eq!((earlier.count(), latest.count()), (0, 1));
    assert!(!drain.wake_when_ready(Waker::noop()));
}

#[test]
fn a_shutdown_wakes_every_drain_and_loses_nothing() {
    let mut outbound = Outbound::new(3);
    let mut drains = outbound.take_drains();
    let wakes = Arc::new(Wakes::default());
    publish(&outbound, 0, &[4, 5]);
    assert!(drains[1..].iter_mut().all(|drain| drain.wake_when_ready(&Arc::clone(&wakes).into())));
    assert!(!drains[1].is_closed());
    drop(outbound);
    assert_eq!(wakes.count(), 2);
    for index in [4, 5] {
        assert!(!drains[0].is_closed());
        assert_eq!(drains[0].poll_datagram().unwrap().connection, connection(index));
    }
    assert!(drains.iter_mut().all(|drain| drain.is_closed() && !drain.wake_when_ready(Waker::noop())));
}

const TICKS: usize = 300;
const WORKERS: usize = 3;
const SHARDS: usize = 2;
const CONNECTIONS: usize = 120;
const PER_TICK: usize = 8;

#[test]
fn real_threads_lose_nothing_and_keep_each_connection_in_order() {
    let mut outbound = Outbound::new(SHARDS);
    let (report, reports) = mpsc::channel();
    let spawn_reader = |drain| {
        let report = report.clone();
        thread::spawn(move || read_until_closed(drain, &report))
    };
    let readers: Vec<_> = outbound.take_drains().into_iter().map(spawn_reader).collect();
    let mut outboxes: [Outbox; WORKERS] = Default::default();
    let (mut read, mut reclaimed) = (0, [0; CONNECTIONS]);
    for tick in 0..TICKS {
        outbound.reclaim(|connection| reclaimed[connection.index as usize] += 1);
        thread::scope(|scope| {
            for (worker, outbox) in outboxes.iter_mut().enumerate() {
                let outbound = &outbound;
                scope.spawn(move || serve(outbound, outbox, worker, tick));
            }
        });
        // Some ticks overlap the readers. The others wait, so that no later publish can cover for a lost wake-up.
        while tick % 3 == 2 && read < (tick + 1) * CONNECTIONS * PER_TICK {
            read += reports.recv_timeout(Duration::from_secs(120)).expect("a reader failed or never woke");
        }
    }
    outbound.reclaim(|connection| reclaimed[connection.index as usize] += 1);
    assert_eq!(reclaimed, [TICKS * PER_TICK; CONNECTIONS]);
    drop(outbound);
    readers.into_iter().for_each(|reader| reader.join().unwrap());
}

/// Each connection moves to another worker every tick.
fn serve(outbound: &Outbound, outbox: &mut Outbox, worker: usize, tick: usize) {
    for index in (0..CONNECTIONS).filter(|index| (index + tick) % WORKERS == worker) {
        for sequence in tick * PER_TICK..(tick + 1) * PER_TICK {
            outbox.push(outbound, index % SHARDS, connection(index as u32), &payload(index, sequence));
        }
    }
    outbox.flush(outbound);
}

fn read_until_closed(mut drain: Drain, report: &Sender<usize>) {
    let mut next = [0; CONNECTIONS];
    while !drain.is_closed() {
        drain.wait(Duration::MAX);
        let mut count = 0;
        while let Some(datagram) = drain.poll_datagram() {
            let index = datagram.connection.index as usize;
            assert_eq!(datagram.bytes, payload(index, next[index]));
            next[index] += 1;
            count += 1;
        }
        report.send(count).unwrap();
    }
}

fn payload(index: usize, sequence: usize) -> Vec<u8> {
    [index as u8, sequence as u8, (sequence >> 8) as u8].repeat(1 + (index * 31 + sequence * 17) % 400)
}

fn connection(index: u32) -> ConnectionId {
    ConnectionId { index, generation: 1 }
}

/// Publishes one batch, with a datagram for each connection.
fn publish(outbound: &Outbound, shard: usize, connections: &[u32]) {
    let mut outbox = Outbox::default();
    connections.iter().for_each(|&index| outbox.push(outbound, shard, connection(index), b"state"));
    outbox.flush(outbound);
}

fn poll_all(outbound: &mut Outbound) -> usize {
    std::iter::from_fn(|| outbound.poll().map(drop)).count()
}

fn reclaim(outbound: &mut Outbound) -> Vec<u32> {
    let mut indices = Vec::new();
    outbound.reclaim(|connection| indices.push(connection.index));
    indices
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wakes {
    fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}
