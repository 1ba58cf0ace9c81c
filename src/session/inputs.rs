//! The players' inputs, from their arrival to their tick.

use std::collections::VecDeque;

use crate::bits::BitSet;
use crate::ids::ConnectionId;
use crate::prefetch::{LINE, prefetch};
use crate::wire::extension::InputReport;
use crate::wire::inputs::{MAX_TICKS_AHEAD, RawInput};

/// A report covers about this many inputs.
const REPORT_PERIOD: u64 = 4;
/// How many players ahead of the one that is polled an input is fetched.
const FETCH_AHEAD: usize = 6;
/// A shorter queue is tidied only when it is polled, so that an arrival need not wait for its memory.
const UNTIDY_LENGTH: usize = 16;

/// What has become of one player's inputs.
#[derive(Clone, Copy, Default)]
pub(crate) struct InputTally {
    pub(crate) inputs: u64,
    pub(crate) stand_ins: u64,
    pub(crate) lead: i32,
}

/// By the connections' indices. It is empty in a game that has no inputs.
#[derive(Default)]
pub(crate) struct InputTable {
    queues: Vec<Option<InputQueue>>,
    /// The indices that have had a queue, so that a crowd of spectators can be stepped over.
    senders: BitSet,
    /// The tick that is being polled, and the index that is next.
    polled_tick: u64,
    next: usize,
}

impl InputTable {
    pub(crate) fn open(&mut self, connection: ConnectionId) -> &mut InputQueue {
        self.queues.resize_with(self.queues.len().max(connection.index() + 1), || None);
        self.queues[connection.index()].get_or_insert_with(|| {
            self.senders.insert(connection.index);
            InputQueue::new(connection)
        })
    }

    pub(crate) fn close(&mut self, connection: ConnectionId) {
        self.queues.get_mut(connection.index()).and_then(Option::take);
    }

    pub(crate) fn tally(&self, connection: ConnectionId) -> InputTally {
        self.queues.get(connection.index()).and_then(Option::as_ref).map(|queue| queue.tally).unwrap_or_default()
    }

    /// The next player's input for the coming tick, or its stand-in.
    pub(crate) fn take_next(&mut self, coming: u64) -> Option<(ConnectionId, &RawInput)> {
        if std::mem::replace(&mut self.polled_tick, coming) != coming {
            self.next = 0;
        }
        while self.next < self.queues.len() {
            let index = self.next;
            if index.is_multiple_of(64) && self.senders.word(index / 64) == 0 {
                self.next += 64;
                continue;
            }
            self.next += 1;
            let later = self.queues.get(index + FETCH_AHEAD).into_iter().flatten();
            later.flat_map(|queue| queue.inputs.iter().take(3)).for_each(|input| prefetch(input, LINE));
            if self.queues[index].as_mut().is_some_and(|queue| queue.give(coming)) {
                return self.queues[index].as_ref().and_then(|queue| Some((queue.connection, queue.inputs.front()?)));
            }
        }
        None
    }
}

pub(crate) struct InputQueue {
    connection: ConnectionId,
    /// By tick. Of those that are due only the newest is kept, to stand in.
    inputs: VecDeque<RawInput>,
    /// The last tick for which the game has had its input.
    given: u64,
    newest: u64,
    /// Bit `n` says that the input of the tick `newest - n` has come. Most arrivals are repeats.
    arrived: u64,
    reported: u64,
    report: Option<InputReport>,
    tally: InputTally,
}

impl InputQueue {
    fn new(connection: ConnectionId) -> Self {
        let (inputs, tally) = Default::default();
        Self { connection, inputs, given: 0, newest: 0, arrived: 0, reported: 0, report: None, tally }
    }

    /// `coming` is the tick that the server will run next. The first input for a tick is the one that counts.
    /// Returns whether this is it.
    pub(crate) fn insert(&mut self, input: &RawInput, coming: u64) -> bool {
        if input.tick >= coming + MAX_TICKS_AHEAD {
            return false;
        }
        let held = self.inputs.len();
        if input.tick > self.newest {
            self.arrived = self.arrived.unbounded_shl((input.tick - self.newest).min(64) as u32) | 1;
            self.newest = input.tick;
            let report = InputReport::new(input.tick, input.tick as i64 - coming.max(self.given + 1) as i64);
            self.tally.lead = report.ticks_early().0 as i32;
            self.report = Some(report.following(self.report));
            self.inputs.push_back(input.clone());
        } else if self.arrived.unbounded_shr((self.newest - input.tick).min(64) as u32) & 1 == 0
            && let Err(place) = self.inputs.binary_search_by_key(&input.tick, |held| held.tick)
            && (place > 0 || input.tick >= coming)
        {
            self.inputs.insert(place, input.clone());
        }
        let is_new = self.inputs.len() > held;
        if self.inputs.len() > UNTIDY_LENGTH {
            self.drop_overtaken(coming);
        }
        is_new
    }

    fn drop_overtaken(&mut self, coming: u64) {
        while self.inputs.get(1).is_some_and(|next| next.tick <= coming) {
            self.inputs.pop_front();
        }
    }

    /// Brings the input for the coming tick or its stand-in to the front, and says whether there is one, once.
    fn give(&mut self, coming: u64) -> bool {
        self.drop_overtaken(coming);
        let Some(input) = self.inputs.front().filter(|input| self.given < coming && input.tick <= coming) else {
            return false;
        };
        self.given = coming;
        self.tally.inputs += 1;
        self.tally.stand_ins += u64::from(input.tick < coming);
        true
    }

    pub(crate) fn take_report(&mut self) -> Option<InputReport> {
        let report = self.report.take_if(|_| self.newest >= self.reported + REPORT_PERIOD)?;
        self.reported = self.newest;
        Some(report)
    }
}
