//! The authority's side of the steps: it sends each once, and keeps the latest for whoever missed them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::letters::{Clock, Letter, Tally};
use super::parcels::Parcels;
use super::{Address, Bus, MAX_GATEWAYS, Seats};
use crate::bits::ones;
use crate::ids::Time;

/// One request is answered with about this much, so that it cannot flood the bus.
const MAX_RESENT_BYTES: usize = 8 << 20;
/// A gateway that is further behind is sent only seals, and asks for the rest at its own pace. A broker would
/// otherwise hold it all, and NATS slows down everyone's messages for one subscriber that is that slow.
const MAX_UNCONFIRMED_BYTES: usize = 16 << 20;
/// Both of those allow so many steps, however large.
const STEPS_IN_FLIGHT: usize = 4;

/// What it keeps does not depend on what was acked, so a gateway that is frozen changes nothing here.
pub(crate) struct StepLog {
    epoch: u64,
    chunk_bytes: usize,
    steps: VecDeque<Step>,
    next: u64,
    bytes: usize,
}

struct Step {
    made: Time,
    chunks: Vec<(Seats, Arc<[u8]>)>,
    seal: Arc<[u8]>,
    bytes: usize,
}

impl StepLog {
    pub(crate) fn new(epoch: u64, chunk_bytes: usize) -> Self {
        Self { epoch, chunk_bytes, steps: VecDeque::new(), next: 0, bytes: 0 }
    }

    /// The number of the step that is being made.
    pub(crate) fn next(&self) -> u64 {
        self.next
    }

    fn oldest(&self) -> u64 {
        self.next - self.steps.len() as u64
    }

    /// The oldest step that a gateway may be waiting for, and still be sent new ones unasked.
    pub(crate) fn horizon(&self) -> u64 {
        let sums = self.steps.iter().rev().scan(0, |sum, step| {
            *sum += step.bytes;
            Some(*sum)
        });
        let steps = sums.take_while(|&sum| sum <= MAX_UNCONFIRMED_BYTES).count().max(STEPS_IN_FLIGHT);
        self.next.saturating_sub(steps as u64)
    }

    /// Sends a step to the gateways that have a tally, which is given by seat and lacks its count of chunks.
    pub(crate) fn publish(
        &mut self,
        bus: &mut dyn Bus,
        parcels: &mut Parcels,
        tallies: impl Iterator<Item = (usize, Tally)> + Clone,
        behind: Seats,
        (clock, now): (Option<Clock>, Time),
    ) {
        let seated = tallies.clone().fold(0, |seats, (seat, _)| seats | 1 << seat);
        let (step, mut chunks, mut counts) = (self.next, Vec::new(), [0; MAX_GATEWAYS]);
        parcels.empty_into(|audience, parcel| {
            let audience = audience & seated;
            for bytes in parcel.chunks(self.chunk_bytes).filter(|_| audience != 0) {
                chunks.push((audience, Letter::Chunk { step, index: chunks.len() as u32, bytes }.seal(self.epoch)));
                ones(audience).for_each(|seat| counts[seat] += 1);
            }
        });
        let tallies = tallies.map(|(seat, tally)| Tally { chunks: counts[seat], ..tally }).collect();
        let seal = Letter::Seal { step, clock, tallies }.seal(self.epoch);
        for (audience, chunk) in chunks.iter().filter(|(audience, _)| audience & !behind != 0) {
            bus.send(Address::Seats(audience & !behind), chunk);
        }
        if seated != 0 {
            bus.send(Address::Seats(seated), &seal);
        }
        let bytes = seal.len() + chunks.iter().map(|(_, chunk)| chunk.len()).sum::<usize>();
        self.bytes += bytes;
        self.steps.push_back(Step { made: now, chunks, seal, bytes });
        self.next += 1;
    }

    /// The newest step stays, whatever its size.
    pub(crate) fn trim(&mut self, now: Time, max_age: Duration, max_bytes: usize) {
        while self.steps.len() > 1 && (self.bytes > max_bytes || now.since(self.steps[0].made) > max_age) {
            self.bytes -= self.steps.pop_front().map_or(0, |step| step.bytes);
        }
    }

    /// `wanted` has steps, each with a bitmap of the chunks that need not be sent. Fails if one is no longer kept.
    pub(crate) fn resend(&self, bus: &mut dyn Bus, seat: Seats, wanted: &[(u64, Vec<u8>)]) -> Result<(), TooOld> {
        let usual_step = self.steps.iter().rev().take(STEPS_IN_FLIGHT).map(|step| step.bytes).min().unwrap_or(0);
        let (mut sent, most) = (0, MAX_RESENT_BYTES.max(STEPS_IN_FLIGHT * usual_step));
        for (number, has) in wanted.iter().filter(|(number, _)| *number < self.next) {
            let step = &self.steps[number.checked_sub(self.oldest()).ok_or(TooOld)? as usize];
            let lacks = |index: usize| has.get(index / 8).is_none_or(|byte| byte >> (index % 8) & 1 == 0);
            let chunks = step.chunks.iter().enumerate().filter(|&(index, chunk)| chunk.0 & seat != 0 && lacks(index));
            for message in chunks.map(|(_, (_, chunk))| chunk).chain([&step.seal]) {
                bus.send(Address::Seats(seat), message);
                sent += message.len();
                if sent > most {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

pub(crate) struct TooOld;
