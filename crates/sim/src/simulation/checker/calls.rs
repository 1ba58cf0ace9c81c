//! Which calls must run, which may, and in what order.

use std::collections::{BTreeSet, VecDeque};

use repgraph::{Actor, Payload};

use super::SeatCheck;
use super::waits::size_of_family;
use crate::simulation::calls::{Lane, Made, body, open};
use crate::simulation::model::Life;
use crate::simulation::report::{Broken, Checked, Path, ensure};

/// The calls that are on their way in one direction of one connection.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    ordered: [VecDeque<Made>; 2],
    unordered: BTreeSet<u32>,
}

impl Ledger {
    fn expect(&mut self, made: Made) {
        match made.lane {
            Lane::Unreliable => drop(self.unordered.insert(made.number)),
            lane => self.ordered[lane as usize].push_back(made),
        }
    }

    /// Returns the reliable calls that were made before this one and have not run, or `None` if it is not expected.
    fn take(&mut self, made: &Made) -> Option<Vec<Made>> {
        let Some(queue) = self.ordered.get_mut(made.lane as usize) else {
            return self.unordered.remove(&made.number).then(Vec::new);
        };
        let place = queue.iter().position(|other| other.number == made.number)?;
        let skipped = queue.drain(..place).collect();
        queue.pop_front();
        Some(skipped)
    }

    fn take_all(&mut self) -> Vec<Made> {
        self.ordered.iter_mut().flat_map(std::mem::take).collect()
    }
}

impl SeatCheck<'_> {
    /// Enters a call of this tick in the ledger, now that it is known who sees its actor.
    pub fn expect_on_client(&mut self, mut made: Made, is_reset: bool) {
        if let Some(entity) = made.tag.map(|tag| self.model.entity(tag)) {
            // An actor that leaves in this tick may still bring the calls that were made while it was in sight.
            if !self.is_among(entity.standing.may | entity.standings.at(made.tick - 1).may) {
                return;
            }
            made.is_required = !is_reset && self.is_among(entity.standing.must);
            self.account.waits.add_backlog(size_of_family(self.model, entity));
        }
        self.account.waits.add_backlog(made.len + 16);
        self.account.to_client.expect(made);
    }

    pub fn expect_on_server(&mut self, made: Made) {
        self.account.to_server.expect(made);
    }

    fn look_up(&mut self, payload: &Payload) -> Checked<Made> {
        let whole = |(number, bytes): (u32, Vec<u8>)| {
            self.game.calls().get(number as usize).filter(|made| bytes.into_iter().eq(body(number, made.len))).copied()
        };
        self.cx.paths.count(Path::CallRun);
        open(payload).and_then(whole).ok_or_else(|| Broken::boxed("calls", format!("{payload:?} came damaged")))
    }

    pub(super) fn run_on_client(&mut self, payload: &Payload) -> Checked<Made> {
        let made = self.look_up(payload)?;
        self.cx.trace.subject.1 = made.tag;
        self.note(made.tag, || format!("runs call {}", made.number));
        let skipped = self.account.to_client.take(&made);
        ensure!(skipped.is_some(), "calls", "{made:?} ran twice, out of order, or where it may not be seen");
        if made.len > self.player.datagram_size {
            let met_loss = self.line.lost_at >= made.tick;
            self.cx.paths.count(if met_loss { Path::SplitCallAfterLoss } else { Path::SplitCall });
        }
        self.check_skipped_on_client(skipped.unwrap_or_default())?;
        Ok(made)
    }

    fn check_skipped_on_client(&mut self, skipped: Vec<Made>) -> Checked {
        let Some(made) = skipped.into_iter().find(|made| made.is_required) else { return Ok(()) };
        self.cx.trace.subject.1 = made.tag;
        Err(Broken::boxed("calls", format!("{made:?} never ran on the client")))
    }

    pub(super) fn run_on_server(&mut self, actor: Option<Actor>, payload: &Payload) -> Checked {
        let made = self.look_up(payload)?;
        self.cx.trace.subject = (Some(self.seat), made.tag);
        let skipped = self.account.to_server.take(&made);
        ensure!(skipped.is_some(), "calls", "{made:?} ran twice or out of order on the server");
        let meant = made.tag.filter(|_| made.round == self.model.past_rounds.len()).map(|tag| self.model.entity(tag));
        let is_meant = |actor| meant.is_some_and(|entity| entity.actor == actor && entity.now.seat == Some(self.seat));
        let is_right = actor.map_or(made.tag.is_none(), is_meant);
        ensure!(is_right, "calls", "{made:?} ran on another actor, or on one that is not the caller's");
        self.check_skipped_on_server(skipped.unwrap_or_default())
    }

    /// A call may be dropped only if its actor was not the caller's at some time since the last tick that it had.
    fn check_skipped_on_server(&mut self, skipped: Vec<Made>) -> Checked {
        for made in skipped {
            let is_excused = made.tag.is_some_and(|tag| {
                let entity = &self.model.round(made.round).entities[tag];
                made.round != self.model.past_rounds.len()
                    || entity.life != Life::Alive
                    || entity.now.seat != Some(self.seat)
                    || entity.handed_over_at > made.tick
            });
            self.cx.trace.subject = (Some(self.seat), made.tag);
            ensure!(is_excused || !made.is_required, "calls", "{made:?} never ran on the server");
            self.cx.paths.count(Path::CallDropped);
        }
        Ok(())
    }

    /// For a connection that has settled: whatever has not run never will.
    pub(super) fn close_ledgers(&mut self) -> Checked {
        let (to_client, to_server) = (self.account.to_client.take_all(), self.account.to_server.take_all());
        self.check_skipped_on_client(to_client)?;
        self.check_skipped_on_server(to_server)
    }
}
