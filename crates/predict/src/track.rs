//! One predicted actor's states, from the last that the server confirmed.

use std::collections::VecDeque;

use repgraph::glam::Vec3;
use repgraph::{ActorId, Input, Result, Schema};

use crate::predictor::{HISTORY, Predict};

pub(crate) struct Track<C> {
    id: Option<ActorId>,
    spawned: Option<u64>,
    /// What its position is relative to.
    carrier: Option<ActorId>,
    /// Its states before `state`, each with the tick after which it held.
    earlier: VecDeque<(u64, C)>,
    tick: u64,
    state: C,
    /// What is still shown of the predictions that were wrong.
    error: Vec3,
}

impl<C: Predict> Track<C> {
    pub(crate) fn of_actor(id: ActorId, carrier: Option<ActorId>, tick: u64, state: C) -> Self {
        Self { id: Some(id), spawned: None, carrier, ..Self::of_spawn(tick, state) }
    }

    pub(crate) fn of_spawn(tick: u64, state: C) -> Self {
        Self { id: None, spawned: Some(tick), carrier: None, earlier: VecDeque::new(), tick, state, error: Vec3::ZERO }
    }

    pub(crate) fn id(&self) -> Option<ActorId> {
        self.id
    }

    pub(crate) fn spawned(&self) -> Option<u64> {
        self.spawned
    }

    pub(crate) fn state(&self) -> &C {
        &self.state
    }

    pub(crate) fn step(
        &mut self,
        schema: &Schema,
        input: &Input<C::Input>,
        step: &mut impl FnMut(&mut C, &Input<C::Input>),
    ) -> Result<()> {
        // A client that has fallen behind already has the server's state for this tick.
        if input.tick.0 <= self.tick {
            return Ok(());
        }
        let mut next = self.state.clone();
        step(&mut next, input);
        let before = std::mem::replace(&mut self.state, schema.quantize(&next)?);
        if self.earlier.len() == HISTORY {
            self.earlier.pop_front();
        }
        self.earlier.push_back((std::mem::replace(&mut self.tick, input.tick.0), before));
        Ok(())
    }

    /// Whether the server's state for a tick is the one that was predicted. If so, the ticks before it are done with.
    pub(crate) fn confirm(&mut self, id: ActorId, carrier: Option<ActorId>, tick: u64, state: &C) -> bool {
        let predicted = match self.earlier.iter().rfind(|(at, _)| *at <= tick) {
            _ if self.tick <= tick => Some(&self.state),
            found => found.map(|(_, state)| state),
        };
        let is_right = predicted == Some(state);
        if is_right {
            (self.id, self.carrier, self.tick) = (Some(id), carrier, self.tick.max(tick));
            while self.earlier.get(1).is_some_and(|(at, _)| *at <= tick) {
                self.earlier.pop_front();
            }
        }
        is_right
    }

    /// Goes over to a replay, without moving on the screen. Returns whether the present state changed.
    pub(crate) fn replace(&mut self, replayed: Self, now: f64) -> bool {
        // Of a clock that is past the latest input, both are drawn at their end, and will go on from there.
        let error = self.drawn(now) - replayed.drawn(now);
        let has_changed = self.state != replayed.state;
        let is_smoothed = error.length() <= C::SNAP_DISTANCE && self.carrier == replayed.carrier;
        let error = if is_smoothed { error } else { Vec3::ZERO };
        *self = Self { spawned: self.spawned, error, ..replayed };
        has_changed
    }

    pub(crate) fn fade_error(&mut self, kept: f32) {
        self.error *= kept;
    }

    /// The input for a tick is made as the clock reaches it, and its step is shown until the next.
    pub(crate) fn drawn(&self, now: f64) -> Vec3 {
        let to = self.state.position();
        let from = self.earlier.back().map_or(to, |(_, state)| state.position());
        self.error + from.lerp(to, (now - self.tick as f64).clamp(0.0, 1.0) as f32)
    }
}
