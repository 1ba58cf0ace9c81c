//! The promise of convergence: once the world stops and the links deliver, clients become exact and traffic ends.

use repgraph::Wait;

use super::SeatCheck;
use crate::simulation::players::Stage;
use crate::simulation::report::{Checked, Path, ensure};

/// A header, a summary, and an ack that tells of many losses. A smaller update shows by awaiting an ack of its own.
const KEEP_ALIVE_BYTES: usize = 64;

impl SeatCheck<'_> {
    pub fn is_settled(&self) -> bool {
        self.player.stage == Stage::Joined
            && self.player.client.is_connected()
            && self.player.client.is_settled()
            && self.line.up.in_flight() + self.line.down.in_flight() == 0
            && self.gateways.is_none_or(|gateways| !gateways.is_troubled(self.model.tick))
            && self.host().is_some_and(|(server, it)| server.connection_stats(it).is_ok_and(|stats| stats.is_settled))
    }

    /// Only keep-alives may flow, and no more of them than are `allowed`. This tick's are taken off that.
    pub fn check_silence(&self, allowed: &mut usize) -> Checked {
        let (bytes, datagrams) = (self.line.sent.bytes, self.line.sent.datagrams);
        let is_silent = bytes <= KEEP_ALIVE_BYTES && datagrams <= *allowed && self.is_settled();
        ensure!(is_silent, "silence", "a settled client was sent {bytes} bytes, with {allowed} keep-alives to go");
        *allowed -= datagrams;
        Ok(())
    }

    pub fn check_exact(&mut self) -> Checked {
        self.reassess_all();
        let (player, mut is_starved) = (self.player, false);
        let (server, connection) = self.host().ok_or(repgraph::Error::StaleConnection(player.connection))?;
        let is_full = server.connection_stats(connection)?.channels >= server.config().max_channels;
        for tag in self.account.waits.tags() {
            self.cx.trace.subject = (Some(self.seat), Some(tag));
            is_starved = is_full && self.explain(tag).is_ok_and(|explanation| explanation.wait == Some(Wait::Channel));
            ensure!(is_starved, "convergence", "{}", self.describe(tag));
            self.cx.paths.count(Path::ChannelsRanOut);
        }
        (0..self.model.round.entities.len()).try_for_each(|tag| self.audit(tag))?;
        self.close_ledgers()?;
        self.cx.trace.subject = (Some(self.seat), None);
        let (client, announced) = (&player.client, self.account.mirror.len());
        let counts = [client.len(), client.actors().count()];
        ensure!(counts == [announced; 2], "convergence", "it has {counts:?} actors of {announced}");
        ensure!(player.round == self.model.past_rounds.len(), "convergence", "it missed a reset");
        ensure!(player.levels == self.model.sights[self.seat].levels, "convergence", "the server missed a level");
        ensure!(client.is_playing() == self.game.is_playing(), "convergence", "it is wrong about the match's start");
        ensure!(client.is_caught_up() || is_starved || is_full, "convergence", "it does not know that it caught up");
        self.cx.paths.count(Path::Converged);
        Ok(())
    }
}
