//! The shipped protocol under loom:
//!
//! ```sh
//! RUSTFLAGS="--cfg repgraph_loom" cargo test --lib --target-dir target/loom loom
//! ```

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use loom::sync::Notify;
use loom::thread;

use super::{Drain, Outbound, Outbox};
use crate::ids::ConnectionId;

#[test]
fn a_publish_wakes_a_drain_that_is_falling_asleep() {
    race_with_sleep(Drain::wake_when_ready, publish_one);
}

#[test]
fn a_shutdown_wakes_a_drain_that_is_falling_asleep() {
    race_with_sleep(Drain::wake_when_ready, shut_down);
}

#[test]
#[should_panic(expected = "a wake-up was lost")]
fn canary_looking_before_registering_loses_the_wake_up_of_a_publish() {
    race_with_sleep(look_then_register, publish_one);
}

#[test]
#[should_panic(expected = "a wake-up was lost")]
fn canary_looking_before_registering_loses_the_wake_up_of_a_shutdown() {
    race_with_sleep(look_then_register, shut_down);
}

#[test]
fn a_drain_closes_only_after_the_last_datagram() {
    model(|| {
        let mut outbound = Outbound::new(1);
        let reader = spawn_reader(&mut outbound, usize::MAX);
        publish(&outbound, 1);
        publish(&outbound, 2);
        drop(outbound);
        assert_eq!(reader.join().unwrap(), [1, 2]);
    });
}

#[test]
fn two_workers_reach_one_sleeping_drain() {
    model(|| {
        let mut outbound = Outbound::new(1);
        let reader = spawn_reader(&mut outbound, 2);
        let outbound = Arc::new(outbound);
        let lent = Arc::clone(&outbound);
        let worker = thread::spawn(move || publish(&lent, 1));
        publish(&outbound, 2);
        worker.join().unwrap();
        let mut read = reader.join().unwrap();
        read.sort_unstable();
        assert_eq!(read, [1, 2]);
    });
}

#[test]
fn each_datagram_is_reclaimed_once_while_batches_are_reused() {
    model(|| {
        let mut outbound = Outbound::new(1);
        let mut reclaimed = Vec::new();
        let reader = spawn_reader(&mut outbound, 2);
        for tag in [1, 2] {
            publish(&outbound, tag);
            outbound.reclaim(|connection| reclaimed.push(connection.index));
        }
        assert_eq!(reader.join().unwrap(), [1, 2]);
        outbound.reclaim(|connection| reclaimed.push(connection.index));
        assert_eq!(reclaimed, [1, 2]);
    });
}

#[test]
fn two_workers_never_share_a_pooled_batch() {
    model(|| {
        let mut outbound = Outbound::new(1);
        publish(&outbound, 0);
        outbound.poll().unwrap();
        outbound.reclaim(drop);
        let outbound = Arc::new(outbound);
        let lent = Arc::clone(&outbound);
        let worker = thread::spawn(move || publish(&lent, 1));
        publish(&outbound, 2);
        worker.join().unwrap();
        let mut outbound = Arc::into_inner(outbound).unwrap();
        let mut read: Vec<_> = std::iter::from_fn(|| outbound.poll().map(|datagram| datagram.bytes.to_vec())).collect();
        read.sort_unstable();
        assert_eq!(read, [[1], [2]]);
    });
}

/// Three preemptions keep the longer stories to seconds. `LOOM_MAX_PREEMPTIONS` goes deeper.
fn model(story: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(story);
}

/// Runs every interleaving of `event` with a drain that prepares to sleep.
fn race_with_sleep(prepare_to_sleep: fn(&mut Drain, &Waker) -> bool, event: fn(&mut Option<Outbound>)) {
    let lost = Arc::new(Flag::default());
    let report = Arc::clone(&lost);
    loom::model(move || {
        let mut outbound = Outbound::new(1);
        let mut drain = outbound.take_drains().remove(0);
        let woken = Arc::new(Flag::default());
        let waker = Waker::from(Arc::clone(&woken));
        let sleeper = thread::spawn(move || prepare_to_sleep(&mut drain, &waker));
        let mut server = Some(outbound);
        event(&mut server);
        if sleeper.join().unwrap() && !woken.is_raised() {
            report.raise();
        }
    });
    // Outside the model, where unwinding drops none of loom's objects.
    assert!(!lost.is_raised(), "a wake-up was lost");
}

/// The sleeper's two steps in the wrong order, which the model must catch.
fn look_then_register(drain: &mut Drain, waker: &Waker) -> bool {
    let is_idle = !drain.load() && !drain.is_closed();
    let _ = drain.wake_when_ready(waker);
    is_idle
}

fn publish_one(server: &mut Option<Outbound>) {
    publish(server.as_ref().unwrap(), 1);
}

fn shut_down(server: &mut Option<Outbound>) {
    *server = None;
}

fn publish(outbound: &Outbound, tag: u8) {
    let mut outbox = Outbox::default();
    outbox.push(outbound, 0, ConnectionId { index: tag.into(), generation: 0 }, &[tag]);
    outbox.flush(outbound);
}

fn spawn_reader(outbound: &mut Outbound, wanted: usize) -> thread::JoinHandle<Vec<u8>> {
    let drain = outbound.take_drains().remove(0);
    thread::spawn(move || read(drain, wanted))
}

/// Reads `wanted` datagrams, or until the drain closes. Its sleep has no timeout, so a lost wake-up is a deadlock.
fn read(mut drain: Drain, wanted: usize) -> Vec<u8> {
    let alarm = Arc::new(Alarm(Notify::new()));
    let waker = Waker::from(Arc::clone(&alarm));
    let mut tags = Vec::new();
    while tags.len() < wanted && !drain.is_closed() {
        if let Some(datagram) = drain.poll_datagram() {
            tags.extend_from_slice(datagram.bytes);
        } else if drain.wake_when_ready(&waker) {
            alarm.0.wait();
        } else {
            thread::yield_now();
        }
    }
    tags
}

struct Alarm(Notify);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

/// Hidden from loom, so that it adds no ordering to the model.
#[derive(Default)]
struct Flag(AtomicBool);

impl Flag {
    fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.raise();
    }
}
