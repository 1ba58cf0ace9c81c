//! A player's inputs, from the game to the datagrams that repeat them.

use std::collections::VecDeque;
use std::time::Duration;

use super::Client;
use super::clock::ServerClock;
use super::input_clock::InputClock;
use crate::bits::BitWriter;
use crate::error::{Error, Result, ValueError};
use crate::ids::{Tick, Time};
use crate::input::Input;
use crate::link::packer::Packer;
use crate::schema::call::{Call, CallType};
use crate::wire::INPUTS;
use crate::wire::extension::InputReport;
use crate::wire::inputs::{self, MAX_INPUT_WORDS, MAX_INPUTS_IN_BUNCH, MAX_TICKS_AHEAD, RawInput};
use crate::wire::packet::MAX_ACK_BITS;

/// An input that can come `n` ticks early is of use in `n + 1` datagrams. One more allows for a faster trip.
const SPARE_COPIES: i64 = 2;
/// An ack waits for an input for two ticks, but no longer than this.
const LONGEST_ACK_DELAY: Duration = Duration::from_millis(50);

/// # Inputs
impl Client {
    /// The tick, with its fraction, that the player acts in. It is ahead of the server's, by just enough for inputs to
    /// come in time. [`advance_clock`](Self::advance_clock) moves it, and it never runs backwards.
    ///
    /// `None` unless the schema has an [input](crate::SchemaBuilder::input), the client is connected, and it has
    /// learnt the server's clock.
    pub fn input_tick(&self) -> Option<f64> {
        Some(self.inputs.as_ref().filter(|_| self.is_connected())?.clock.tick())
    }

    /// The tick that an input is due for, if any. On each frame, [send](Self::send_input) inputs until none is.
    ///
    /// The ticks follow each other, but for those that lie more than a quarter of a second back after a long frame.
    pub fn next_input_tick(&self) -> Option<Tick> {
        let sender = self.inputs.as_ref().filter(|_| self.is_connected())?;
        let now = sender.clock.tick() as u64;
        let next = sender.leads.back().map_or(now, |(last, _)| (last + 1).max(sender.clock.oldest_useful_tick()));
        (next <= now).then_some(Tick(next))
    }

    /// Sends the input for the [`next_input_tick`](Self::next_input_tick), and returns it as the server will get it.
    ///
    /// Fails if none is due, if a number is out of its range or not finite, or if the value is over 32 words: a number
    /// or a bool takes one, and a 64-bit number two. A server that takes no inputs gets it as an ordinary message.
    pub fn send_input<I: Call>(&mut self, value: I) -> Result<Input<I>> {
        let of = self.store.schema.input_type::<I>()?;
        if value.call_index_in_schema().is_some_and(|index| index != of.index) {
            return Err(Error::Invalid(format!("the schema's input is {}, and this is another call", of.name)));
        }
        let due = self.next_input_tick().ok_or_else(|| Error::invalid("no input is due: ask next_input_tick first"))?;
        let words = of.quantize(&value)?;
        if !of.allows(&words) {
            return Err(of.bad_value(ValueError::NotFinite));
        } else if words.len() > MAX_INPUT_WORDS {
            return Err(Error::Limit { name: "the number of 32-bit words in an input", limit: MAX_INPUT_WORDS });
        }
        let raw = RawInput::new(due.0, self.view_tick(), self.view_states(), &words);
        let input = raw.typed(of, due.0);
        let is_taken = self.terms.is_some_and(|(_, terms)| terms.features & INPUTS != 0);
        if !is_taken {
            self.send(value)?;
        }
        if let Some(sender) = &mut self.inputs {
            sender.note_made(due.0);
            if is_taken {
                sender.queue(raw);
            }
        }
        Ok(input)
    }

    pub(super) fn advance_input_clock(&mut self, server: ServerClock, now: Time) {
        if self.is_connected() && self.store.schema.input().is_some() {
            let start = || InputSender::new(InputClock::new(server, self.link.sent.stats().rtt, now));
            self.inputs.get_or_insert_with(|| Box::new(start())).clock.advance(server, self.tick, now);
        }
    }
}

pub(super) struct InputSender {
    clock: InputClock,
    /// The clock's lead when each of the latest inputs was made.
    leads: VecDeque<(u64, f64)>,
    /// Of consecutive ticks. The last `unsent` have been in no datagram yet.
    unacked: Vec<RawInput>,
    unsent: usize,
    /// In how many datagrams an input can still come in time.
    copies: usize,
    /// An ack waits until then for an input to ride with.
    next_expected: Time,
    bunch: BitWriter,
}

impl InputSender {
    fn new(clock: InputClock) -> Self {
        let (leads, unacked, bunch) = Default::default();
        Self { clock, leads, unacked, unsent: 0, copies: MAX_INPUTS_IN_BUNCH, next_expected: Time::ZERO, bunch }
    }

    fn note_made(&mut self, tick: u64) {
        if self.leads.len() == MAX_TICKS_AHEAD as usize {
            self.leads.pop_front();
        }
        self.leads.push_back((tick, self.clock.lead()));
    }

    fn queue(&mut self, input: RawInput) {
        if self.unacked.last().is_some_and(|last| last.tick + 1 != input.tick) {
            self.unacked.clear();
        }
        self.unacked.push(input);
        self.unsent = (self.unsent + 1).min(self.unacked.len()).min(MAX_INPUTS_IN_BUNCH);
        self.unacked.drain(..self.unacked.len().saturating_sub(self.copies.max(self.unsent)));
    }

    pub(super) fn apply_report(&mut self, report: InputReport) {
        let Some(&(tick, lead)) = self.leads.iter().rev().find(|(tick, _)| report.is_up_to(*tick)) else { return };
        let (least, most) = report.ticks_early();
        self.clock.note_arrival(lead, least as f64);
        self.copies = (most + SPARE_COPIES).clamp(SPARE_COPIES, MAX_INPUTS_IN_BUNCH as i64) as usize;
        self.forget_up_to(tick);
    }

    fn forget_up_to(&mut self, tick: u64) {
        let sent = &self.unacked[..self.unacked.len() - self.unsent];
        self.unacked.drain(..sent.partition_point(|input| input.tick <= tick));
    }

    /// Whether an ack or a keep-alive should wait, since an input is about to make a datagram anyway.
    pub(super) fn is_about_to_send(&self, now: Time) -> bool {
        self.unsent == 0 && now < self.next_expected
    }

    /// Packs the inputs if one is new, or if a datagram is going anyway. `tick` is the newest of the server's.
    pub(super) fn pack(&mut self, of: &CallType, tick: u64, packer: &mut Packer) {
        self.forget_up_to(tick);
        if self.unacked.is_empty() || self.unsent == 0 && packer.room() == 0 {
            return;
        }
        // The oldest are left out of a datagram that cannot hold them all.
        let room = packer.link.bunch_room().saturating_sub(MAX_ACK_BITS);
        for first in 0..self.unacked.len() {
            self.bunch.clear();
            inputs::encode(of, &self.unacked[first..], tick, &mut self.bunch);
            if self.bunch.len() <= room {
                break;
            }
        }
        if packer.make_room(self.bunch.len()) {
            packer.out.write_bits(self.bunch.bytes(), self.bunch.len());
            if std::mem::take(&mut self.unsent) > 0 {
                self.next_expected = packer.now + self.clock.tick_length().saturating_mul(2).min(LONGEST_ACK_DELAY);
            }
        }
    }
}
