//! How often a client hears of the actors that change in every tick, by their distance.

use std::collections::HashMap;

use repgraph::{ActorId, ClientEvent, Tick, Vec3};
use repgraph_sim::scenes::Game;
use serde::Serialize;

/// Where each band starts, in metres: the distances at which the default weights change.
const BAND_STARTS: [f32; 5] = [0.0, 5.0, 20.0, 32.0, 80.0];

/// One client's record, from a tick in which it had everything.
pub(super) struct Intervals {
    /// The tick of each mover's last update.
    heard: HashMap<ActorId, Tick>,
    bands: [Tally; BAND_STARTS.len()],
}

#[derive(Clone, Copy, Default)]
struct Tally {
    intervals: u64,
    ticks: u64,
    longest: u64,
}

/// The update intervals of the movers that are at least so far away, and nearer than the next band.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Band {
    pub(super) from_m: f32,
    pub(super) mean_ms: f64,
    pub(super) longest_ms: f64,
}

impl Intervals {
    pub(super) fn new(movers: impl Iterator<Item = ActorId>, now: Tick) -> Self {
        Self { heard: movers.map(|id| (id, now)).collect(), bands: Default::default() }
    }

    pub(super) fn observe(&mut self, event: &ClientEvent, game: &dyn Game, player: usize) {
        match event {
            ClientEvent::Spawned(notice) | ClientEvent::Changed(notice, _) => {
                if let Some(band) = band_of(notice.id, game, player)
                    && let Some(before) = self.heard.insert(notice.id, notice.tick)
                {
                    let (tally, ticks) = (&mut self.bands[band], notice.tick.0.saturating_sub(before.0));
                    tally.intervals += 1;
                    tally.ticks += ticks;
                    tally.longest = tally.longest.max(ticks);
                }
            }
            ClientEvent::Removed(notice, ..) => drop(self.heard.remove(&notice.id)),
            _ => {}
        }
    }

    /// Forgets the intervals so far, such as those of the warm-up.
    pub(super) fn restart(&mut self) {
        self.bands = Default::default();
    }

    /// Counts the waits that have not ended, so that a starved actor shows.
    pub(super) fn finish(mut self, game: &dyn Game, player: usize, now: Tick) -> Self {
        for (&id, heard) in &self.heard {
            if let Some(band) = band_of(id, game, player) {
                self.bands[band].longest = self.bands[band].longest.max(now.0.saturating_sub(heard.0));
            }
        }
        self
    }
}

/// The bands of all the clients together, without those that no actor was in.
pub(super) fn summarize(clients: &[Intervals], tick_ms: f64) -> Vec<Band> {
    let band = |(index, &from_m): (usize, &f32)| {
        let tallies = || clients.iter().map(|client| client.bands[index]);
        let longest = tallies().map(|tally| tally.longest).max().filter(|&longest| longest > 0)?;
        let mean = match tallies().map(|tally| tally.intervals).sum::<u64>() {
            0 => longest as f64,
            intervals => tallies().map(|tally| tally.ticks).sum::<u64>() as f64 / intervals as f64,
        };
        Some(Band { from_m, mean_ms: (mean * tick_ms).round(), longest_ms: (longest as f64 * tick_ms).round() })
    };
    BAND_STARTS.iter().enumerate().filter_map(band).collect()
}

fn band_of(id: ActorId, game: &dyn Game, player: usize) -> Option<usize> {
    let distance = Vec3::from(game.mover_position(id)?).distance(game.viewpoint(player).eye.into());
    BAND_STARTS.iter().rposition(|&start| start <= distance)
}
