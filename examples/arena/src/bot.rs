//! Stands in for a person at the keyboard. It knows only what its client draws.

use hecs::Query;
use repgraph::{ActorId, Vec2};

use crate::client::{Controls, GameClient};
use crate::protocol::{Intent, Pawn, Pickup, Step, Weapon};
use crate::rules::{Position, RIFLE_RANGE, anywhere};

const LINES: [&str; 4] = ["hello", "nice shot", "that gem was mine", "behind you"];

/// Runs for the nearest item, shoots at the nearest enemy, and talks now and then.
pub struct Bot {
    random: fastrand::Rng,
    /// Where it goes when it sees nothing better.
    waypoint: Vec2,
}

impl Bot {
    /// The same seed makes the same choices.
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), waypoint: Vec2::ZERO }
    }

    /// What to do in this frame.
    pub fn play(&mut self, game: &GameClient) -> Controls {
        let Some(here) = game.position() else { return Controls::default() };
        if self.random.u32(..120) == 0 {
            self.waypoint = anywhere(&mut self.random);
        }
        let way = nearest::<&Pickup>(game, here).filter(|way| way.length() > 0.3).unwrap_or(self.waypoint - here);
        let enemy = nearest::<&Pawn>(game, here).filter(|way| way.length() < RIFLE_RANGE);
        let weapon = if self.random.u32(..4) == 0 { Weapon::Grenade } else { Weapon::Rifle };
        Controls {
            intent: Intent {
                step: Step(way.to_array().map(|axis| if axis.abs() < 0.2 { 0 } else { axis.signum() as i8 })),
                aim: enemy.map_or(0.0, Vec2::to_angle),
                trigger: (enemy.is_some() && self.random.u32(..16) == 0).then_some(weapon),
            },
            say: (self.random.u32(..400) == 0).then(|| LINES[self.random.usize(..LINES.len())].into()),
        }
    }
}

/// The way to the nearest entity that matches `Q`, other than its own pawn.
fn nearest<Q: Query>(game: &GameClient, here: Vec2) -> Option<Vec2> {
    let mut all = game.world.query::<(&ActorId, &Position)>().with::<Q>();
    let others = all.iter().filter(|(id, _)| game.pawn.get(**id).is_none());
    others.map(|(_, there)| there.0 - here).min_by(|a, b| a.length().total_cmp(&b.length()))
}
