//! A gateway's end of the bus: finding the authority, and keeping both streams going.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use super::config::GatewayConfig;
use crate::bus::letters::{BUS_VERSION, Envelope, Letter};
use crate::bus::records::Report;
use crate::bus::step_inbox::StepInbox;
use crate::bus::uplink::UplinkSender;
use crate::bus::{Address, Bus, MAX_GATEWAYS, letter_room};
use crate::error::{Error, Result};
use crate::ids::{ConnectionId, Time};

/// How often it says something, even with nothing to say.
const HEARTBEAT: Duration = Duration::from_millis(250);
/// Reports wait up to this long for others, since the authority pays for each message.
const BATCH_PERIOD: Duration = Duration::from_millis(4);
/// In one reading, so that a flood cannot keep the clients waiting.
const MAX_MESSAGES: usize = 1 << 14;

/// Why a gateway cannot go on with its world.
pub(super) enum Break {
    /// It may join again.
    Lost(String),
    Fatal(Error),
}

pub(super) struct Line {
    bus: Box<dyn Bus>,
    room: usize,
    /// The highest that it knows of. Nothing from an earlier one is read.
    epoch: u64,
    /// The nonce of its last visit, for the authority to end that at once.
    former: u64,
    visit: Visit,
}

/// One stay with one authority.
#[derive(Default)]
struct Visit {
    nonce: u64,
    /// When the authority last spoke to it. `None` until it has a seat.
    heard: Option<Time>,
    dismissal: Option<String>,
    steps: StepInbox,
    uplink: UplinkSender,
    /// When it last wrote, and the step that was then next.
    written: Option<(Time, u64)>,
}

impl Visit {
    fn new() -> Self {
        Self { nonce: RandomState::new().hash_one(0) | 1, ..Self::default() }
    }
}

impl Line {
    pub(super) fn new(mut bus: Box<dyn Bus>) -> Result<Self> {
        bus.listen(Address::AllGateways);
        Ok(Self { room: letter_room(&*bus)?, bus, epoch: 0, former: 0, visit: Visit::new() })
    }

    pub(super) fn steps(&mut self) -> &mut StepInbox {
        &mut self.visit.steps
    }

    pub(super) fn is_full(&self) -> bool {
        self.visit.uplink.is_full()
    }

    pub(super) fn report(&mut self, connection: ConnectionId, report: &Report) {
        self.visit.uplink.push(connection.to_bits(), report);
    }

    /// Takes in what has come.
    pub(super) fn read(&mut self, now: Time, timeout: Duration) -> Result<(), Break> {
        self.note_epoch(self.bus.epoch())?;
        for _ in 0..MAX_MESSAGES {
            let Some(message) = self.bus.poll() else { break };
            let Some(envelope) = Envelope::of(&message).filter(|envelope| envelope.epoch >= self.epoch) else {
                continue;
            };
            self.note_epoch(envelope.epoch)?;
            if envelope.version != BUS_VERSION {
                return Err(Break::Fatal(Error::Invalid(format!(
                    "the authority speaks version {} of the bus, and this gateway version {BUS_VERSION}: run the same \
                     release of repgraph on both",
                    envelope.version
                ))));
            }
            envelope.letter().into_iter().for_each(|letter| self.take_letter(letter, now));
        }
        let Visit { heard, dismissal, steps, .. } = &mut self.visit;
        if let Some(reason) = dismissal.take_if(|_| !steps.has_ready(1)) {
            return Err(Break::Lost(reason));
        } else if heard.is_some_and(|heard| now.since(heard) > timeout) {
            return Err(Break::Lost("the world's authority was silent for too long".into()));
        }
        Ok(())
    }

    fn note_epoch(&mut self, epoch: u64) -> Result<(), Break> {
        let is_newer = epoch > self.epoch;
        self.epoch = self.epoch.max(epoch);
        if is_newer && self.visit.heard.is_some() {
            return Err(Break::Lost("the world has a new authority".into()));
        }
        Ok(())
    }

    fn take_letter(&mut self, letter: Letter, now: Time) {
        let visit = &mut self.visit;
        match letter {
            Letter::Offer { nonce, seat } if nonce == visit.nonce && visit.heard.is_none() => {
                self.bus.listen(Address::Seats(1 << (usize::from(seat) % MAX_GATEWAYS)));
                (visit.heard, visit.written) = (Some(now), None);
            }
            Letter::Dismissal { nonce, reason } if nonce.is_none_or(|nonce| nonce == visit.nonce) => {
                visit.dismissal.get_or_insert_with(|| reason.into());
            }
            Letter::Chunk { step, index, bytes } if visit.heard.is_some() => visit.steps.take_chunk(step, index, bytes),
            Letter::Seal { step, clock, tallies } if visit.heard.is_some() => {
                if let Some(tally) = tallies.into_iter().find(|tally| tally.nonce == visit.nonce) {
                    visit.heard = Some(now);
                    visit.uplink.take_ack(tally.received, visit.steps.take_seal(step, clock, tally));
                }
            }
            _ => {}
        }
    }

    /// Sends what is due. `actors` is how many it holds.
    pub(super) fn write(&mut self, now: Time, config: &GatewayConfig, actors: usize) {
        let Visit { nonce, heard, steps, written, uplink, .. } = &mut self.visit;
        let (nonce, next_step) = (*nonce, steps.next());
        let is_due = |period| written.is_none_or(|(then, _)| now.since(then) >= period);
        let has_news =
            written.is_some_and(|(_, step)| step != next_step) || uplink.has_unsent() && is_due(BATCH_PERIOD);
        if let Some(steps) = steps.request(now, self.room) {
            self.bus.send(Address::Authority, &Letter::Request { nonce, steps }.seal(self.epoch));
        }
        if !has_news && !is_due(HEARTBEAT) {
            return;
        }
        *written = Some((now, next_step));
        if heard.is_some() {
            return self.post(actors);
        }
        let hello = Letter::Hello { nonce, former: self.former, name: &config.name, whole_world: config.whole_world };
        self.bus.send(Address::Authority, &hello.seal(self.epoch));
    }

    fn post(&mut self, actors: usize) {
        let Visit { nonce, steps, uplink, .. } = &mut self.visit;
        loop {
            let (offset, bytes) = uplink.cut(self.room);
            let post = Letter::Post { nonce: *nonce, next_step: steps.next(), actors: actors as u64, offset, bytes };
            self.bus.send(Address::Authority, &post.seal(self.epoch));
            if !uplink.has_unsent() {
                return;
            }
        }
    }

    /// Gives up its seat. It asks for another after a heartbeat.
    pub(super) fn hang_up(&mut self) {
        let last = std::mem::replace(&mut self.visit, Visit::new());
        self.visit.written = last.written.map(|(then, _)| (then, 0));
        if last.heard.is_some() {
            self.former = last.nonce;
            self.bus.send(Address::Authority, &Letter::Bye { nonce: last.nonce }.seal(self.epoch));
            self.bus.listen(Address::AllGateways);
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if self.visit.heard.is_some() {
            self.post(0);
        }
        self.hang_up();
    }
}
