//! Copies of a recorded match, as the movers of a scene.

use std::sync::Arc;

use repgraph::Vec3;

use super::Recording;
use crate::scenes::drift::{Scene, World};
use crate::scenes::play::{Movement, Placement, Pose};

/// Fills a scene's movers with copies of a match. Each copy has a place and a start of its own, and loops.
#[derive(Debug)]
pub struct Replay {
    recording: Arc<Recording>,
    hz: f32,
    copies: Vec<Shift>,
}

#[derive(Clone, Copy, Debug)]
struct Shift {
    first_tick: u64,
    centre: Vec3,
}

impl Replay {
    /// Scatters the copies evenly over the scene's square, and over the match's length.
    pub fn new(recording: Arc<Recording>, hz: f32, scene: Scene, seed: u64) -> Self {
        let (contents, mut random) = (recording.contents(), fastrand::Rng::with_seed(seed));
        let shift = |_| Shift {
            first_tick: random.u64(..contents.ticks),
            centre: Vec3::new(random.f32() * scene.side, random.f32() * scene.side, 0.0),
        };
        Self { recording, hz, copies: (0..scene.movers.div_ceil(contents.most_at_once)).map(shift).collect() }
    }
}

impl Movement for Replay {
    fn place(&self, _world: &World, mover: usize, step: u64) -> Option<Placement> {
        self.recall(mover, step)
    }

    fn recall(&self, mover: usize, step: u64) -> Option<Placement> {
        let (recording, contents) = (&self.recording, self.recording.contents());
        let (copy, slot) = (self.copies[mover / contents.most_at_once], mover % contents.most_at_once);
        let (lap, tick) = ((copy.first_tick + step) / contents.ticks, (copy.first_tick + step) % contents.ticks);
        let now = recording.at(slot, tick)?;

        let is_teleport = now.is_teleport || tick == 0;
        let has_walked = !is_teleport && recording.stays_before(slot, tick - 1) == recording.stays_before(slot, tick);
        let before = if has_walked { recording.at(slot, tick - 1) } else { None };
        let velocity = before.map_or(Vec3::ZERO, |before| (now.position - before.position) * self.hz);
        let position = now.position + copy.centre;
        let pose = Pose { position: position.into(), velocity: velocity.into(), yaw: now.yaw, pitch: now.pitch };

        // An actor that is there throughout lives on into the next lap.
        let life = if recording.is_unbroken(slot) {
            0
        } else {
            let stays_so_far = lap * recording.stays(slot) as u64 + recording.stays_before(slot, tick) as u64;
            stays_so_far - recording.stays_before(slot, copy.first_tick) as u64
        };
        Some(Placement { pose, life, is_teleport })
    }
}
