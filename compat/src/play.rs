//! A match from the handshake to the goodbye: two rounds, each of which must end exact.

use std::time::Duration;

use repgraph_quic::relay::{Conditions, Relay};
use repgraph_sim::{Link, LinkConfig};

use crate::{Build, Host, Ledger, PATIENCE, Phase, Player, QuicAddress, SEATS, Seat};

const TICK: Duration = Duration::from_millis(20);
const ROUND_TICKS: u32 = 200;

/// Plays on seeded links that lose, repeat and reorder. Returns those of `events` that no player saw.
pub fn play_in_virtual_time<'a>(server: Build, client: Build, seed: u64, events: &[&'a str]) -> Vec<&'a str> {
    let delay = Duration::from_millis([10, 50, 150][seed as usize % 3]);
    let link = LinkConfig::lossy(0.15).with_delay(delay).with_duplicates(0.05).with_reordering(0.05, 3 * TICK);
    let mut game = Match::new((server.host)(seed, false), client, seed, link, None);
    game.play();
    assert!(game.seats.iter().all(|seat| seat.up.counters().lost > 0 && seat.down.counters().lost > 0));
    game.missed(events)
}

/// Plays in real time on loopback, through a relay that loses packets. Returns those of `events` that no player saw.
pub fn play_over_quic<'a>(server: Build, client: Build, events: &[&'a str]) -> Vec<&'a str> {
    let host = (server.host)(0, true);
    let address = host.quic_address().expect("the host listens");
    let relay = Relay::start(address.socket, 0).expect("the relay has a port");
    let lossy = Conditions::default().with_loss(0.03);
    relay.set_conditions(lossy, lossy);
    let address = QuicAddress { socket: relay.local_addr(), ..address };
    let mut game = Match::new(host, client, 0, LinkConfig::perfect(), Some(address));
    game.play();
    game.missed(events)
}

struct Match {
    host: Box<dyn Host>,
    players: Vec<Box<dyn Player>>,
    seats: Vec<Seat>,
    now: Duration,
    is_real_time: bool,
}

impl Match {
    fn new(host: Box<dyn Host>, client: Build, seed: u64, link: LinkConfig, quic: Option<QuicAddress>) -> Self {
        let link = |number: usize| Link::new(link, seed << 8 | number as u64).expect("the link is valid");
        let seat = |seat| Seat { up: link(2 * seat), down: link(2 * seat + 1), ledger: Ledger::default() };
        Self {
            host,
            players: (0..SEATS).map(|seat| (client.player)(seed, seat, quic.clone())).collect(),
            seats: (0..SEATS).map(seat).collect(),
            now: Duration::ZERO,
            is_real_time: quic.is_some(),
        }
    }

    fn play(&mut self) {
        self.rest_until_seen("connected");
        for _ in 0..2 {
            self.tick(Phase::NewRound);
            self.rest_until(Ledger::difference);
            (0..ROUND_TICKS).for_each(|_| self.tick(Phase::Play));
            self.rest_until(Ledger::difference);
        }
        self.tick(Phase::Leave);
        self.rest_until_seen("the client knows why it ended");
        self.rest_until_seen("the server knows why it ended");
    }

    fn tick(&mut self, phase: Phase) {
        self.now += TICK;
        self.host.tick(phase, self.now, &mut self.seats);
        for (player, seat) in self.players.iter_mut().zip(&mut self.seats) {
            player.frame(phase, self.now, seat);
        }
        if self.is_real_time {
            std::thread::sleep(TICK);
        }
    }

    /// Rests until no seat has a complaint. The links go on losing.
    fn rest_until(&mut self, complaint: impl Fn(&Ledger) -> Option<String>) {
        let deadline = self.now + PATIENCE;
        while let Some(complaint) = self.seats.iter().find_map(|seat| complaint(&seat.ledger)) {
            assert!(self.now < deadline, "after {PATIENCE:?} of rest, {complaint}");
            self.tick(Phase::Rest);
        }
    }

    fn rest_until_seen(&mut self, event: &str) {
        self.rest_until(|ledger| (!ledger.has_seen(event)).then(|| format!("`{event}` has not happened")));
    }

    fn missed<'a>(&self, events: &[&'a str]) -> Vec<&'a str> {
        events.iter().copied().filter(|event| !self.seats.iter().any(|seat| seat.ledger.has_seen(event))).collect()
    }
}
