//! What a player would feel: how far from the truth, and how long after it, other players are drawn.

use hdrhistogram::Histogram;
use repgraph::{Client, Role};
use repgraph_sim::scenes::Game;
use serde::Serialize;

/// A thousand kilometres, or eleven days.
const MAX_MICROS: u64 = 1_000_000_000_000;

/// One sample for each mover that a client draws, in each tick.
pub(super) struct Drawn {
    error_micrometres: Histogram<u64>,
    delay_microseconds: Histogram<u64>,
}

/// Each is `None` if no client had a mover to draw.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct DrawnReport {
    pub(super) drawn_error_cm: Option<Spread>,
    pub(super) drawn_delay_ms: Option<Spread>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Spread {
    pub(super) median: f64,
    pub(super) p99: f64,
}

/// When a client draws, in the server's ticks.
#[derive(Clone, Copy)]
pub(super) struct DrawTime {
    pub(super) tick: f64,
    /// The tick that sent the world as it was before the game's first step.
    pub(super) start_tick: f64,
    pub(super) tick_ms: f64,
}

impl Drawn {
    pub(super) fn new() -> Self {
        let histogram = || Histogram::new_with_max(MAX_MICROS, 3).expect("these bounds are valid");
        Self { error_micrometres: histogram(), delay_microseconds: histogram() }
    }

    /// A pawn that the client possesses is left out, since a game predicts that one.
    pub(super) fn sample(&mut self, game: &dyn Game, client: &Client, now: DrawTime) {
        for id in client.actors().filter(|actor| actor.role() != Role::Autonomous).map(|actor| actor.id()) {
            if let Some(tick) = client.render_tick(id)
                && let Some(metres) = game.drawn_error(client, id, tick - now.start_tick)
            {
                self.error_micrometres.saturating_record((metres * 1e6) as u64);
                self.delay_microseconds.saturating_record(((now.tick - tick) * now.tick_ms * 1e3) as u64);
            }
        }
    }

    pub(super) fn report(&self) -> DrawnReport {
        DrawnReport {
            drawn_error_cm: spread(&self.error_micrometres, 1e4),
            drawn_delay_ms: spread(&self.delay_microseconds, 1e3),
        }
    }
}

fn spread(samples: &Histogram<u64>, per_unit: f64) -> Option<Spread> {
    let at = |quantile| (samples.value_at_quantile(quantile) as f64 / per_unit * 100.0).round() / 100.0;
    (!samples.is_empty()).then(|| Spread { median: at(0.5), p99: at(0.99) })
}
