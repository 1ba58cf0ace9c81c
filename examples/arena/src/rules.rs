//! The rules that both sides run. Prediction is exact because they run the same code.

use std::time::Duration;

use repgraph::{Input, Vec2, Vec3};
use repgraph_predict::Predict;

use crate::protocol::{Grenade, Intent, Pawn, Weapon};

/// The length of a frame, on both sides.
pub const TICK: Duration = Duration::from_nanos(1_000_000_000 / 60);
/// From the middle of the arena to a wall.
pub const HALF_WIDTH: f32 = 20.0;
/// How far a shot carries.
pub const RIFLE_RANGE: f32 = 12.0;
pub(crate) const RELOAD_TICKS: u8 = 16;
pub(crate) const FUSE_TICKS: u8 = 30;
/// Six metres a second.
const STRIDE: f32 = 0.1;
const GRENADE_STRIDE: f32 = 0.25;
/// The pawn of a player who has not been heard from for this many ticks stands still.
const LONGEST_GUESS: u64 = 10;

/// The component that says where an entity is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position(pub Vec2);

pub(crate) fn step_pawn(pawn: &mut Pawn, input: &Input<Intent>) {
    if input.age <= LONGEST_GUESS {
        let way = Vec2::from(input.value.step.0.map(f32::from)).normalize_or_zero();
        pawn.position = inside(pawn.position + way * STRIDE);
    }
    pawn.reload = pawn.reload.saturating_sub(1);
    if pawn.reload == 0 && input.value.trigger.is_some() && !input.is_stand_in() {
        pawn.reload = RELOAD_TICKS;
    }
}

/// What a pawn fired in the step that it has just taken.
pub(crate) fn fired(pawn: &Pawn, input: &Input<Intent>) -> Option<Weapon> {
    input.value.trigger.filter(|_| pawn.reload == RELOAD_TICKS)
}

pub(crate) fn throw(pawn: &Pawn, input: &Input<Intent>) -> Grenade {
    Grenade { position: pawn.position, heading: input.value.aim, fuse: FUSE_TICKS, thrown: input.tick.0 }
}

pub(crate) fn step_grenade(grenade: &mut Grenade, _: &Input<Intent>) {
    if grenade.fuse > 0 {
        grenade.fuse -= 1;
        // The system's own sine differs between a browser and the server in its last bit.
        let (sin, cos) = libm::sincosf(grenade.heading);
        grenade.position = inside(grenade.position + Vec2::new(cos, sin) * GRENADE_STRIDE);
    }
}

impl Predict for Pawn {
    type Input = Intent;

    fn position(&self) -> Vec3 {
        self.position.extend(0.0)
    }
}

impl Predict for Grenade {
    type Input = Intent;

    fn position(&self) -> Vec3 {
        self.position.extend(0.0)
    }

    fn replaces(&self, predicted: &Self) -> bool {
        self.thrown == predicted.thrown
    }
}

pub(crate) fn inside(point: Vec2) -> Vec2 {
    point.clamp(Vec2::splat(-HALF_WIDTH), Vec2::splat(HALF_WIDTH))
}

pub(crate) fn anywhere(random: &mut fastrand::Rng) -> Vec2 {
    (Vec2::new(random.f32(), random.f32()) * 2.0 - 1.0) * HALF_WIDTH
}
