//! The client's own pawn, which moves at once and is put right when the server disagrees.

use std::collections::VecDeque;

use repgraph::{Tick, Vec2};

use crate::protocol::{MAX_STEPS_AHEAD, Pawn, Step, Walk};
use crate::rules::{place, walk};

pub(crate) struct Prediction {
    pub(crate) position: Vec2,
    /// The server tick of the state that it builds on, and how many steps that state includes.
    tick: Tick,
    confirmed: u32,
    /// The steps since.
    unconfirmed: VecDeque<Step>,
}

impl Prediction {
    pub(crate) fn new(tick: Tick, pawn: &Pawn) -> Self {
        Self { position: place(pawn.position), tick, confirmed: pawn.steps_taken, unconfirmed: VecDeque::new() }
    }

    /// Takes a step without waiting for the server, unless that has been silent for too long.
    pub(crate) fn step(&mut self, step: Step) {
        if step != Step::default() && self.unconfirmed.len() < MAX_STEPS_AHEAD {
            self.position = walk(self.position, step);
            self.unconfirmed.push_back(step);
        }
    }

    /// What the server has yet to confirm.
    pub(crate) fn call(&self) -> Option<Walk> {
        let steps = Vec::from(self.unconfirmed.clone());
        (!steps.is_empty()).then_some(Walk { first: self.confirmed, steps })
    }

    /// Goes back to the server's state at `tick`, and takes the later steps again. Returns whether that moved it.
    pub(crate) fn correct(&mut self, tick: Tick, pawn: &Pawn) -> bool {
        if tick <= self.tick {
            return false;
        }
        let taken = pawn.steps_taken.saturating_sub(self.confirmed) as usize;
        self.unconfirmed.drain(..taken.min(self.unconfirmed.len()));
        (self.tick, self.confirmed) = (tick, pawn.steps_taken);
        let replayed = self.unconfirmed.iter().copied().fold(place(pawn.position), walk);
        std::mem::replace(&mut self.position, replayed) != replayed
    }
}
