//! Plays a server of one build against the clients of another, and checks that they understand each other.
//!
//! The game in `game/` is compiled once against each build. The two copies share no type of repgraph, so they meet
//! only in datagrams, and in the plain text that they write in a [`Ledger`].

mod ledger;
mod play;

use std::net::SocketAddr;
use std::time::Duration;

pub use ledger::{Calls, Ledger};
pub use play::{play_in_virtual_time, play_over_quic};
use repgraph_sim::Link;

/// Two players, so that every owner has a stranger beside it.
pub const SEATS: usize = 2;
/// Only a failing match waits this long, so it can be generous to a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The game, as compiled against one build.
#[derive(Clone, Copy)]
pub struct Build {
    pub host: fn(seed: u64, over_quic: bool) -> Box<dyn Host>,
    pub player: fn(seed: u64, seat: usize, quic: Option<QuicAddress>) -> Box<dyn Player>,
}

/// The server's side of the game.
pub trait Host {
    fn quic_address(&self) -> Option<QuicAddress>;
    fn tick(&mut self, phase: Phase, now: Duration, seats: &mut [Seat]);
}

/// A client's side of the game.
pub trait Player {
    fn frame(&mut self, phase: Phase, now: Duration, seat: &mut Seat);
}

#[derive(Clone)]
pub struct QuicAddress {
    pub socket: SocketAddr,
    pub fingerprint: String,
}

/// What the game does in a tick.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// Resets the world and fills it.
    NewRound,
    /// Writes and calls at random.
    Play,
    /// Changes nothing, so that the clients can catch up.
    Rest,
    /// The server dismisses the first player, and the second quits.
    Leave,
}

/// One connection: its links, which a match over QUIC leaves unused, and what its two ends report.
pub struct Seat {
    pub up: Link,
    pub down: Link,
    pub ledger: Ledger,
}
