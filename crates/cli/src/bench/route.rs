//! The way between one client and the server, in both directions.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use repgraph_sim::Link;
use repgraph_sim::scenes::recorded::RecordedLink;

use super::args::Plan;
use crate::scenes::{GAME_LOSS, game_lag_ticks};

pub(super) struct Route {
    up: Link,
    down: Link,
    /// The delay each way, without a recorded link's.
    delay: Duration,
    playback: Option<Playback>,
    lag_ticks: u32,
    /// Datagrams that have crossed the link up, each with the frame in which the server gets it.
    lagging: VecDeque<(u32, Vec<u8>)>,
}

/// A recorded link, as one connection goes through it.
///
/// A recording does not say which way its time was spent. The way up takes half of the best round trip and the way
/// down takes the rest, so that a datagram's ack comes after just the recorded time.
struct Playback {
    link: Arc<RecordedLink>,
    /// How far into the recording it is at time zero.
    offset: Duration,
}

impl Route {
    pub(super) fn new(plan: &Plan, player: usize, seed: u64) -> Result<Self> {
        let (mut down, mut lag_ticks) = (plan.link, 0);
        if plan.is_game {
            down.loss += (1.0 - down.loss) * GAME_LOSS;
            lag_ticks = game_lag_ticks(player);
        }
        Ok(Self {
            up: Link::new(plan.link, seed)?,
            down: Link::new(down, !seed)?,
            delay: plan.link.delay,
            playback: None,
            lag_ticks,
            lagging: VecDeque::new(),
        })
    }

    /// Adds a recorded link's delays and losses from `now`, starting this share of the way into it.
    pub(super) fn start_playback(&mut self, link: Arc<RecordedLink>, share: f64, now: Duration) {
        let laps = now.div_duration_f64(link.length()).ceil();
        let offset = link.length().mul_f64(laps + share).saturating_sub(now);
        set_delay(&mut self.up, self.delay + link.best_round_trip() / 2);
        self.playback = Some(Playback { link, offset });
    }

    /// What is already on its way still takes its time.
    pub(super) fn stop_playback(&mut self) {
        self.playback = None;
        set_delay(&mut self.up, self.delay);
        set_delay(&mut self.down, self.delay);
    }

    pub(super) fn send_up(&mut self, datagram: &[u8], now: Duration) {
        self.up.send(datagram, now);
    }

    pub(super) fn send_down(&mut self, datagram: &[u8], now: Duration) {
        if let Some(Playback { link, offset }) = &self.playback {
            let Some(round_trip) = link.round_trip_at(*offset + now) else { return };
            set_delay(&mut self.down, self.delay + round_trip - link.best_round_trip() / 2);
        }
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

fn set_delay(link: &mut Link, delay: Duration) {
    link.set_config(link.config().with_delay(delay)).expect("any delay is valid");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::tests::plan;

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    #[test]
    fn in_a_game_each_connection_is_late_by_its_own_ticks_and_only_the_way_down_loses() {
        for (player, lag) in [(0, 0), (1, 1), (5, 5), (6, 0)] {
            let mut route = Route::new(&plan("--game"), player, 1).unwrap();
            for _ in 0..2000 {
                route.send_up(b"up", ms(0));
                route.send_down(b"down", ms(0));
            }
            assert_eq!((1..10).find(|&frame| route.receive_up(frame, ms(0)).is_some()), Some(1 + lag));
            assert_eq!(route.up.counters().lost, 0);
            assert!((10..=30).contains(&route.down.counters().lost));
        }
    }

    #[test]
    fn a_datagram_and_its_answer_take_the_recorded_round_trip_and_the_flags() {
        let link = RecordedLink::read(&b"sent_ms,round_trip_ms\n0,20\n1000,\n2000,500\n3000,20"[..]).unwrap();
        let mut route = Route::new(&plan("--rtt-ms 100"), 0, 1).unwrap();
        route.start_playback(Arc::new(link), 0.25, ms(7000));
        route.send_down(b"lost", ms(7000));
        route.send_down(b"slow", ms(8000));
        let arrival = route.next_arrival_down(Duration::MAX).unwrap();
        assert_eq!(route.receive_down(arrival).unwrap(), b"slow");
        route.send_up(b"ack", arrival);
        assert_eq!(route.up.next_arrival(), Some(ms(8600)));
    }
}
