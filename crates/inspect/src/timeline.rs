//! A replay's controls, which the page shows and may change.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use repgraph::ConnectionId;
use serde::{Deserialize, Serialize};

const MAX_SPEED: f64 = 64.0;

/// Where a replay stands. See [`Inspector::steer`](crate::Inspector::steer).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Timeline {
    /// How far it has played.
    pub position: Duration,
    /// How long it is.
    pub length: Duration,
    /// Zero while it is paused. The page may ask for up to 64.
    pub speed: f64,
    /// Those that it can be watched as.
    pub players: Vec<ConnectionId>,
    /// The one that it is watched as.
    pub player: Option<ConnectionId>,
}

/// What the page asks for. Of each, the latest counts.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Wishes {
    seconds: Option<f64>,
    speed: Option<f64>,
    /// One that is not among the players stands for none.
    player: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Shown {
    seconds: f64,
    length: f64,
    speed: f64,
    players: Vec<String>,
    player: Option<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Controls(Arc<Mutex<(Option<Timeline>, Wishes)>>);

impl Wishes {
    fn grant(&self, timeline: &mut Timeline) {
        if let Some(position) = self.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
            timeline.position = position.min(timeline.length);
        }
        timeline.speed = self.speed.filter(|speed| (0.0..=MAX_SPEED).contains(speed)).unwrap_or(timeline.speed);
        if let Some(name) = &self.player {
            timeline.player = timeline.players.iter().copied().find(|player| player.to_string() == *name);
        }
    }
}

impl Controls {
    /// For the game's thread, which does not wait for the page's.
    pub(crate) fn exchange(&self, timeline: &mut Timeline) {
        if let Ok(mut state) = self.0.try_lock() {
            std::mem::take(&mut state.1).grant(timeline);
            state.0 = Some(timeline.clone());
        }
    }

    /// For the page. `None` if the game is no replay.
    pub(crate) fn ask(&self, new: Wishes) -> Option<Shown> {
        let (timeline, wishes) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let timeline = timeline.as_mut()?;
        new.grant(timeline);
        *wishes = Wishes {
            seconds: new.seconds.or(wishes.seconds),
            speed: new.speed.or(wishes.speed),
            player: new.player.or(wishes.player.take()),
        };
        Some(Shown {
            seconds: timeline.position.as_secs_f64(),
            length: timeline.length.as_secs_f64(),
            speed: timeline.speed,
            players: timeline.players.iter().map(ToString::to_string).collect(),
            player: timeline.player.map(|player| player.to_string()),
        })
    }
}
