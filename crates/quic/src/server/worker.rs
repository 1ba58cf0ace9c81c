//! One I/O thread. It owns a shard of the connections, and passes on what it reads of the others'.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::SyncSender;
use std::task::Waker;
use std::time::{Duration, Instant};

use repgraph::{ConnectionId, Drain};
use rustc_hash::FxHashMap;

use super::mailbox::{Command, Mailbox};
use crate::io::admission::Admission;
use crate::io::endpoint::Endpoint;
use crate::io::events::PeerId;
use crate::io::routing::shard_of;
use crate::io::socket::{Packet, Reader, Socket};

/// A round reads more than it sends, because the engine's queue can wait and the socket's overflows.
const READS_PER_ROUND: usize = 16;
const SENDS_PER_ROUND: usize = 128;
/// The pause after a round that found work. Being woken for each packet would cost more than the packet does.
const NAP: Duration = Duration::from_micros(500);
/// How often to look whether another thread has freed a place for a waiting client.
const WAITING_INTERVAL: Duration = Duration::from_millis(5);
/// How long an ending waits for the engine's queue to empty, which under overload it never does.
const ENDING_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Worker {
    shard: usize,
    mailboxes: Vec<Arc<Mailbox>>,
    poll: mio::Poll,
    reader: Option<Watched>,
    /// Packets just read, by the shard that owns them.
    for_others: Vec<Vec<Packet>>,
    endpoint: Endpoint,
    admission: Admission,
    drain: Drain,
    orders: Orders,
}

/// The socket's reader, with a second handle on the socket by which a poll watches it.
pub(super) struct Watched {
    reader: Reader,
    handle: mio::net::UdpSocket,
}

/// What the game's thread has said so far.
#[derive(Default)]
struct Orders {
    destinations: FxHashMap<ConnectionId, Destination>,
    /// To be carried out once the engine's queue has been seen empty, so that its last datagrams go first.
    /// Each has the time when it will wait no longer.
    endings: Vec<(Command, Instant)>,
    stopped: bool,
}

#[derive(Clone)]
enum Destination {
    Peer(PeerId),
    Local(SyncSender<(ConnectionId, Vec<u8>)>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    None,
    Done,
    MoreWaiting,
}

/// What a worker is built from.
pub(super) struct Parts {
    pub(super) poll: mio::Poll,
    pub(super) reader: Option<Watched>,
    pub(super) endpoint: Endpoint,
    pub(super) admission: Admission,
    pub(super) drain: Drain,
}

impl Worker {
    pub(super) fn new(shard: usize, mailboxes: Vec<Arc<Mailbox>>, parts: Parts) -> Self {
        let Parts { poll, reader, endpoint, admission, drain } = parts;
        let for_others = mailboxes.iter().map(|_| Vec::new()).collect();
        Self { shard, mailboxes, poll, reader, for_others, endpoint, admission, drain, orders: Orders::default() }
    }

    pub(super) fn run(mut self) {
        let waker = Waker::from(self.mailboxes[self.shard].clone());
        let mut wake_ups = mio::Events::with_capacity(2);
        while !self.is_finished() {
            self.orders.fetch(&self.mailboxes[self.shard]);
            let work = self.receive().max(self.admit()).max(self.send());
            self.endpoint.flush(Instant::now());
            self.report();
            match work {
                Work::MoreWaiting => {}
                Work::Done => std::thread::sleep(NAP),
                Work::None if self.orders.stopped => std::thread::sleep(NAP),
                Work::None if self.drain.wake_when_ready(&waker) => {
                    if let Some(watched) = &mut self.reader {
                        watched.rearm(&self.poll);
                    }
                    // An interrupted wait only makes for an early round.
                    self.poll.poll(&mut wake_ups, self.time_to_sleep()).ok();
                }
                // A closed drain never lets its thread sleep, and the order to stop may still be on its way.
                Work::None if self.drain.is_closed() => std::thread::sleep(NAP),
                Work::None => {}
            }
        }
    }

    /// Closed connections linger to repeat their reason, and the reader stays until every shard's are gone.
    fn is_finished(&self) -> bool {
        let others_linger = || self.mailboxes.iter().any(|mailbox| mailbox.counters.held.load(Relaxed) > 0);
        self.orders.stopped && self.endpoint.len() == 0 && !(self.reader.is_some() && others_linger())
    }

    fn time_to_sleep(&self) -> Option<Duration> {
        if self.admission.has_waiting() {
            return Some(WAITING_INTERVAL);
        }
        self.endpoint.next_timer().map(|timer| timer.saturating_duration_since(Instant::now()))
    }

    fn receive(&mut self) -> Work {
        let mut work = Work::None;
        for _ in 0..READS_PER_ROUND {
            let (count, more) = self.receive_batch(Instant::now());
            if !more {
                return if count > 0 { Work::Done } else { work };
            }
            work = Work::Done;
        }
        Work::MoreWaiting
    }

    /// Returns how many packets there were, and whether more may be waiting.
    fn receive_batch(&mut self, now: Instant) -> (usize, bool) {
        let Self { shard, mailboxes, reader, for_others, endpoint, admission, .. } = self;
        let mut take_in = |packet| {
            if let Some(incoming) = endpoint.receive(packet, now) {
                admission.knock(incoming, endpoint, now);
            }
        };
        let (forwarded, mut read) = (mailboxes[*shard].take_forwarded().into_iter().map(&mut take_in).count(), 0);
        let sort = |packet: Packet| {
            read += 1;
            match shard_of(&packet.bytes, mailboxes.len()) {
                owner if owner == *shard => take_in(packet),
                owner => for_others[owner].push(packet),
            }
        };
        let more = reader.as_mut().is_some_and(|watched| watched.reader.read(sort));
        for (packets, mailbox) in for_others.iter_mut().zip(&*mailboxes).filter(|(packets, _)| !packets.is_empty()) {
            mailbox.forward(packets);
        }
        mailboxes[*shard].counters.packets_received.fetch_add(read as u64, Relaxed);
        (forwarded + read, more)
    }

    fn admit(&mut self) -> Work {
        let may_admit = self.admission.has_waiting() && !self.mailboxes[self.shard].inbox().is_full();
        if may_admit && self.admission.admit(&mut self.endpoint, Instant::now()) {
            Work::MoreWaiting
        } else {
            Work::None
        }
    }

    fn send(&mut self) -> Work {
        let now = Instant::now();
        for sent in 0..SENDS_PER_ROUND {
            let Some(datagram) = self.drain.poll_datagram() else {
                self.end_connections(self.orders.endings.len(), now);
                return if sent > 0 { Work::Done } else { Work::None };
            };
            match self.orders.destination_of(datagram.connection, &self.mailboxes[self.shard]) {
                Some(Destination::Peer(peer)) => self.endpoint.send(peer, datagram.bytes, now),
                // A full queue loses the datagram, as a socket's would.
                Some(Destination::Local(queue)) => _ = queue.try_send((datagram.connection, datagram.bytes.to_vec())),
                None => {}
            }
        }
        self.end_connections(self.orders.overdue(now), now);
        Work::MoreWaiting
    }

    fn end_connections(&mut self, count: usize, now: Instant) {
        for (command, _) in self.orders.endings.drain(..count) {
            match command {
                Command::Refuse(peer, reason) => self.endpoint.close(peer, &reason, now),
                Command::Release(connection, reason) => {
                    if let Some(Destination::Peer(peer)) = self.orders.destinations.remove(&connection) {
                        self.endpoint.close(peer, &reason, now);
                    }
                }
                Command::Stop(reason) => {
                    self.orders.stopped = true;
                    self.admission.refuse_all(&mut self.endpoint);
                    self.endpoint.close_all(&reason, now);
                }
                Command::Bind(..) | Command::BindLocal(..) => {}
            }
        }
    }

    /// Tells the game's thread what this round brought.
    fn report(&mut self) {
        let (mailbox, now) = (&self.mailboxes[self.shard], Instant::now());
        let (mut inbox, mut dropped) = (mailbox.inbox(), 0);
        while let Some((peer, event)) = self.endpoint.poll_event() {
            self.admission.observe(peer, &event);
            dropped += u64::from(!inbox.push(peer, event, now));
        }
        drop(inbox);
        mailbox.counters.dropped_in.fetch_add(dropped, Relaxed);
        mailbox.counters.held.store(self.endpoint.len() as u64, Relaxed);
        mailbox.counters.packets_sent.store(self.endpoint.outbox.sent, Relaxed);
        mailbox.counters.dropped_out.store(self.endpoint.outbox.refused, Relaxed);
    }
}

/// A worker that panics must not keep the reader waiting for its connections to go.
impl Drop for Worker {
    fn drop(&mut self) {
        self.mailboxes[self.shard].counters.held.store(0, Relaxed);
    }
}

impl Watched {
    const TOKEN: mio::Token = mio::Token(1);

    pub(super) fn new(socket: &Arc<Socket>, poll: &mio::Poll) -> io::Result<Self> {
        let mut handle = mio::net::UdpSocket::from_std(socket.udp.try_clone()?);
        poll.registry().register(&mut handle, Self::TOKEN, mio::Interest::READABLE)?;
        Ok(Self { reader: Reader::new(socket.clone()), handle })
    }

    /// The reads went through the other handle, so on some systems the poll does not know that they caught up.
    fn rearm(&mut self, poll: &mio::Poll) {
        poll.registry().reregister(&mut self.handle, Self::TOKEN, mio::Interest::READABLE).ok();
    }
}

impl Orders {
    fn fetch(&mut self, mailbox: &Mailbox) {
        for command in mailbox.take_commands() {
            match command {
                Command::Bind(connection, peer) => _ = self.destinations.insert(connection, Destination::Peer(peer)),
                Command::BindLocal(connection, queue) => {
                    self.destinations.insert(connection, Destination::Local(queue));
                }
                ending => self.endings.push((ending, Instant::now() + ENDING_PATIENCE)),
            }
        }
    }

    /// How many of the first endings have waited too long. A stop can wait, since nothing is queued after it.
    fn overdue(&self, now: Instant) -> usize {
        self.endings.iter().take_while(|(command, due)| *due <= now && !matches!(command, Command::Stop(_))).count()
    }

    /// A connection is bound before the engine sends to it, but that may have been since the round began.
    fn destination_of(&mut self, connection: ConnectionId, mailbox: &Mailbox) -> Option<Destination> {
        self.destinations.get(&connection).cloned().or_else(|| {
            self.fetch(mailbox);
            self.destinations.get(&connection).cloned()
        })
    }
}
