//! The way between one client and the server, in both directions.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use repgraph_sim::Link;

use super::args::Plan;

/// With `--game`, connection `i`'s datagrams reach the server `i % GAME_LAGS` ticks late, so that acks are spread out.
pub(crate) const GAME_LAGS: usize = 6;
/// With `--game`, the share of the server's datagrams that is lost.
pub(crate) const GAME_LOSS: f64 = 0.01;

pub(super) struct Route {
    up: Link,
    down: Link,
    lag_ticks: u32,
    /// Datagrams that have crossed the link up, each with the frame in which the server gets it.
    lagging: VecDeque<(u32, Vec<u8>)>,
}

impl Route {
    pub(super) fn new(plan: &Plan, player: usize, seed: u64) -> Result<Self> {
        let (mut down, mut lag_ticks) = (plan.link, 0);
        if plan.is_game {
            down.loss += (1.0 - down.loss) * GAME_LOSS;
            lag_ticks = (player % GAME_LAGS) as u32;
        }
        Ok(Self { up: Link::new(plan.link, seed)?, down: Link::new(down, !seed)?, lag_ticks, lagging: VecDeque::new() })
    }

    pub(super) fn send_up(&mut self, datagram: &[u8], now: Duration) {
        self.up.send(datagram, now);
    }

    pub(super) fn send_down(&mut self, datagram: &[u8], now: Duration) {
        self.down.send(datagram, now);
    }

    /// The next datagram for the server to take in at the start of this frame.
    pub(super) fn receive_up(&mut self, frame: u32, now: Duration) -> Option<Vec<u8>> {
        while let Some(datagram) = self.up.receive(now) {
            self.lagging.push_back((frame + self.lag_ticks, datagram));
        }
        if self.lagging.front()?.0 > frame {
            return None;
        }
        self.lagging.pop_front().map(|(_, datagram)| datagram)
    }

    pub(super) fn receive_down(&mut self, now: Duration) -> Option<Vec<u8>> {
        self.down.receive(now)
    }

    /// When the client's next datagram arrives, if that is before `until`.
    pub(super) fn next_arrival_down(&self, until: Duration) -> Option<Duration> {
        self.down.next_arrival().filter(|&arrival| arrival < until)
    }
}
