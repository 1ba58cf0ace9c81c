//! A gateway's side of the steps: it puts each together, and finds out what it has missed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::letters::{Clock, Tally};
use crate::ids::Time;

/// Past this, only the step that is next takes more chunks. The others are asked for again later.
const MAX_WAITING_BYTES: usize = 256 << 20;
/// No step can be larger.
const MAX_STEP_BYTES: usize = 2 << 30;
/// What a chunk or a seal is counted as, besides its bytes.
const OVERHEAD_BYTES: usize = 128;
const MAX_STEPS_IN_REQUEST: usize = 64;
/// How long the answer to a request may take.
const REQUEST_PATIENCE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct StepInbox {
    /// `None` until a seal has said which step is the first.
    next: Option<u64>,
    /// The steps before this have been sealed.
    sealed: u64,
    waiting: BTreeMap<u64, Partial>,
    bytes: usize,
    /// When it last asked, and the last step that it asked for.
    asked: Option<(Time, u64)>,
}

#[derive(Default)]
struct Partial {
    chunks: BTreeMap<u32, Vec<u8>>,
    seal: Option<(Option<Clock>, u32)>,
}

pub(crate) struct Step {
    pub(crate) clock: Option<Clock>,
    pub(crate) records: Vec<u8>,
}

impl Partial {
    fn is_whole(&self) -> bool {
        self.seal.is_some_and(|(_, chunks)| chunks as usize <= self.chunks.len())
    }

    fn bytes(&self) -> usize {
        self.chunks.values().map(|chunk| chunk.len() + OVERHEAD_BYTES).sum::<usize>() + OVERHEAD_BYTES
    }

    /// Of at most so many bytes.
    fn bitmap(&self, room: usize) -> Vec<u8> {
        let mut bitmap = Vec::new();
        for index in self.chunks.keys().map(|&index| index as usize).take_while(|index| index / 8 < room) {
            bitmap.resize(index / 8 + 1, 0);
            bitmap[index / 8] |= 1 << (index % 8);
        }
        bitmap
    }
}

impl StepInbox {
    pub(crate) fn next(&self) -> u64 {
        self.next.unwrap_or(0)
    }

    fn open(&mut self, step: u64) -> Option<&mut Partial> {
        let room = if Some(step) == self.next { MAX_STEP_BYTES } else { MAX_WAITING_BYTES };
        if step < self.next() || self.bytes > room {
            return None;
        }
        Some(self.waiting.entry(step).or_insert_with(|| {
            self.bytes += OVERHEAD_BYTES;
            Partial::default()
        }))
    }

    pub(crate) fn take_chunk(&mut self, step: u64, index: u32, bytes: &[u8]) {
        if let Some(partial) = self.open(step).filter(|partial| !partial.chunks.contains_key(&index)) {
            partial.chunks.insert(index, bytes.to_vec());
            self.bytes += bytes.len() + OVERHEAD_BYTES;
        }
    }

    /// Returns whether it is the newest so far.
    pub(crate) fn take_seal(&mut self, step: u64, clock: Option<Clock>, tally: Tally) -> bool {
        if self.next.is_none() {
            // Earlier chunks were for whoever had the seat before.
            self.next = Some(tally.first_step);
            self.waiting = self.waiting.split_off(&tally.first_step);
            self.bytes = self.waiting.values().map(Partial::bytes).sum();
        }
        if let Some(partial) = self.open(step) {
            partial.seal = Some((clock, tally.chunks));
        }
        let is_newest = step >= self.sealed;
        self.sealed = self.sealed.max(step.saturating_add(1));
        is_newest
    }

    fn is_whole(&self, step: u64) -> bool {
        self.waiting.get(&step).is_some_and(Partial::is_whole)
    }

    /// Whether so many steps are ready to be taken.
    pub(crate) fn has_ready(&self, steps: u64) -> bool {
        (0..steps).all(|ahead| self.is_whole(self.next().saturating_add(ahead)))
    }

    pub(crate) fn pop(&mut self) -> Option<Step> {
        let next = self.next.filter(|&next| self.is_whole(next))?;
        let partial = self.waiting.remove(&next)?;
        self.bytes -= partial.bytes();
        self.next = Some(next.saturating_add(1));
        let (clock, _) = partial.seal?;
        Some(Step { clock, records: partial.chunks.into_values().collect::<Vec<_>>().concat() })
    }

    /// The steps to ask for now, in about `room` bytes, each with a bitmap of its chunks that have come.
    pub(crate) fn request(&mut self, now: Time, mut room: usize) -> Option<Vec<(u64, Vec<u8>)>> {
        let is_awaited =
            |(when, last)| now.since(when) < REQUEST_PATIENCE && last >= self.next() && !self.is_whole(last);
        if self.asked.is_some_and(is_awaited) {
            return None;
        }
        let missing = (self.next?..self.sealed).filter(|&step| !self.is_whole(step)).take(MAX_STEPS_IN_REQUEST);
        room -= 16 * MAX_STEPS_IN_REQUEST;
        let with_bitmap = |step| {
            let bitmap = self.waiting.get(&step).map_or_else(Vec::new, |partial| partial.bitmap(room));
            room -= bitmap.len();
            (step, bitmap)
        };
        let steps: Vec<_> = missing.map(with_bitmap).collect();
        self.asked = Some((now, steps.last()?.0));
        Some(steps)
    }
}
