//! One player's inputs, from their arrival to their tick.

use std::collections::VecDeque;

use crate::ids::ConnectionId;
use crate::wire::extension::InputReport;
use crate::wire::inputs::{MAX_TICKS_AHEAD, RawInput};

/// A report covers about this many inputs.
const REPORT_PERIOD: u64 = 4;

pub(crate) struct InputQueue {
    connection: ConnectionId,
    /// By tick. Of those that are due only the newest is kept, to stand in.
    inputs: VecDeque<RawInput>,
    /// The last tick for which the game has had its input.
    given: u64,
    newest: u64,
    reported: u64,
    report: Option<InputReport>,
}

impl InputQueue {
    pub(super) fn new(connection: ConnectionId) -> Self {
        Self { connection, inputs: VecDeque::new(), given: 0, newest: 0, reported: 0, report: None }
    }

    /// `coming` is the tick that the server will run next. The first input for a tick is the one that counts.
    pub(crate) fn insert(&mut self, input: &RawInput, coming: u64) {
        if input.tick >= coming + MAX_TICKS_AHEAD {
            return;
        }
        if input.tick > self.newest {
            self.newest = input.tick;
            let report = InputReport::new(input.tick, input.tick as i64 - coming.max(self.given + 1) as i64);
            self.report = Some(report.following(self.report));
            self.inputs.push_back(input.clone());
        } else if let Err(place) = self.inputs.binary_search_by_key(&input.tick, |held| held.tick)
            && (place > 0 || input.tick >= coming)
        {
            self.inputs.insert(place, input.clone());
        }
        self.drop_overtaken(coming);
    }

    fn drop_overtaken(&mut self, coming: u64) {
        while self.inputs.get(1).is_some_and(|next| next.tick <= coming) {
            self.inputs.pop_front();
        }
    }

    /// The input for the coming tick or its stand-in, once.
    pub(crate) fn take(&mut self, coming: u64) -> Option<(ConnectionId, &RawInput)> {
        self.drop_overtaken(coming);
        let input = self.inputs.front().filter(|input| input.tick <= coming && self.given < coming)?;
        self.given = coming;
        Some((self.connection, input))
    }

    pub(crate) fn take_report(&mut self) -> Option<InputReport> {
        let report = self.report.take_if(|_| self.newest >= self.reported + REPORT_PERIOD)?;
        self.reported = self.newest;
        Some(report)
    }
}
