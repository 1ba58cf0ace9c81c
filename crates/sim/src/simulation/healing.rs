//! The promise of convergence: the world stops and the links deliver. Clients must become exact, and traffic must end.

use std::time::Duration;

use repgraph::Wait;

use super::players::Stage;
use super::report::{Checked, Path, ensure};
use super::run::Run;

/// Enough for the longest backlog at the smallest budget.
const PATIENCE: Duration = Duration::from_secs(300);
/// Longer than any linger or hold.
const REST: Duration = Duration::from_millis(1_100);
/// A header, a summary, and an ack that tells of many losses. A smaller update shows by awaiting an ack of its own.
const KEEP_ALIVE_BYTES: usize = 64;

impl Run {
    pub(super) fn heal(&mut self) -> Checked {
        self.trace.note(None, None, || "the world stops, and the links heal".into());
        self.lines.iter_mut().for_each(|line| line.make_perfect(self.model.tick));
        let (deadline, mut rested) = (self.model.tick + self.plan.ticks_in(PATIENCE), 0);
        while rested < self.plan.ticks_in(REST) / 8 {
            for seat in 0..self.plan.seats {
                if self.peers[seat].as_ref().is_some_and(|peer| peer.is_dismissed) {
                    self.dismiss(seat, 0)?;
                }
                self.tend_seat(seat)?;
            }
            self.tick()?;
            let busy = (0..self.plan.seats).find(|&seat| !self.is_settled(seat));
            rested = if busy.is_some() { 0 } else { rested + 1 };
            self.trace.subject = (busy, None);
            ensure!(self.model.tick < deadline, "convergence", "client {busy:?} never settled");
        }
        self.ask_the_oracle()?;
        self.check_silence()?;
        (0..self.plan.seats).try_for_each(|seat| self.check_exact(seat))
    }

    fn is_settled(&self, seat: usize) -> bool {
        let (peer, line) = (self.peer(seat), &self.lines[seat]);
        peer.stage == Stage::Joined
            && peer.client.is_connected()
            && peer.client.is_settled()
            && line.up.in_flight() + line.down.in_flight() == 0
            && self.server.connection_stats(peer.connection).is_ok_and(|stats| stats.is_settled)
    }

    /// Only keep-alives may flow now, even while things change that no client may see.
    fn check_silence(&mut self) -> Checked {
        let mut datagrams = vec![0; self.plan.seats];
        let most = REST.div_duration_f32(self.server.config().keep_alive).ceil() as usize * 2;
        for _ in 0..self.plan.ticks_in(REST) {
            let tag = self.any_actor();
            self.write_in_secret(tag)?;
            self.tick()?;
            for (seat, count) in datagrams.iter_mut().enumerate() {
                let (bytes, sent) = self.peer(seat).sent;
                *count += sent;
                self.trace.subject = (Some(seat), Some(tag));
                let is_silent = bytes <= KEEP_ALIVE_BYTES && *count <= most && self.is_settled(seat);
                ensure!(is_silent, "silence", "a settled client was sent {bytes} bytes, in datagram {count}");
            }
        }
        Ok(())
    }

    fn check_exact(&mut self, seat: usize) -> Checked {
        self.reassess_all(seat);
        let (connection, mut is_starved) = (self.peer(seat).connection, false);
        let is_full = self.server.connection_stats(connection)?.channels >= self.server.config().max_channels;
        for tag in self.peer(seat).waits.tags().collect::<Vec<_>>() {
            self.trace.subject = (Some(seat), Some(tag));
            let explained = self.server.explain_with(connection, self.model.entity(tag).actor, &self.model.fog);
            is_starved = is_full && explained.is_ok_and(|explanation| explanation.wait == Some(Wait::Channel));
            ensure!(is_starved, "convergence", "{}", self.describe(seat, tag));
            self.paths.count(Path::ChannelsRanOut);
        }
        (0..self.model.round.entities.len()).try_for_each(|tag| self.audit(seat, tag))?;
        self.close_ledgers(seat)?;
        self.trace.subject = (Some(seat), None);
        let (peer, client) = (self.peer(seat), &self.peer(seat).client);
        let counts = [client.len(), client.actors().count()];
        ensure!(counts == [peer.mirror.len(); 2], "convergence", "it has {counts:?} actors of {}", peer.mirror.len());
        ensure!(peer.round == self.model.past_rounds.len(), "convergence", "it missed a reset");
        ensure!(peer.levels == self.model.sights[seat].levels, "convergence", "the server missed a level");
        ensure!(client.is_playing() == self.is_playing, "convergence", "it is wrong about the start of the match");
        ensure!(client.is_caught_up() || is_starved || is_full, "convergence", "it does not know that it caught up");
        self.paths.count(Path::Converged);
        Ok(())
    }
}
