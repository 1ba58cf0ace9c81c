//! Holds the server and the clients against the model. The checker only reads the other parts.

mod calls;
mod convergence;
mod mirror;
mod reads;
mod second_opinion;
mod waits;

use std::time::Duration;

use repgraph::{ConnectionId, DisconnectReason, Explanation, Result, Server, ServerEvent};

use self::calls::Ledger;
use self::mirror::Mirror;
pub(super) use self::second_opinion::ask_the_oracle;
use self::waits::Waits;
use super::Context;
use super::game::Game;
use super::gateways::Gateways;
use super::model::{Life, Model, Round, Seats, Tag};
use super::network::{Line, Network};
use super::plan::{MAX_SEATS, one_in};
use super::players::{Player, Players, Stage};
use super::report::{Checked, Path, ensure};
use crate::BudgetMeter;

/// What the checker remembers of one connection.
#[derive(Default)]
struct Account {
    meter: BudgetMeter,
    /// How many channels are open, and the most that ever were.
    channels: (usize, usize),
    mirror: Mirror,
    waits: Waits,
    to_client: Ledger,
    to_server: Ledger,
}

/// An account for each seat.
#[derive(Default)]
pub(super) struct Checker([Account; MAX_SEATS]);

impl Checker {
    /// Runs after every tick of the server, before any client hears of it. Gateways that are late have old budgets.
    pub fn after_tick(
        &mut self,
        cx: &mut Context,
        game: &Game,
        network: &Network,
        players: &Players,
        is_late: bool,
    ) -> Checked {
        repgraph::internals::validate(game.server());
        for (seat, account) in self.0.iter_mut().enumerate() {
            let Some(player) = players.get(seat) else { continue };
            let (sent, size, budget) =
                (&network.line(seat).sent, player.datagram_size, player.budget.filter(|_| !is_late));
            ensure!(is_late || sent.largest <= size, "budget", "a datagram has {} of {size} bytes", sent.largest);
            let send_rate = game.server().send_rate(player.connection).unwrap_or_default();
            let elapsed = account.meter.time_for(sent.bytes, cx.plan.tick_length(), send_rate);
            let holds = account.meter.record(sent.bytes, elapsed, budget, player.largest_datagram_size);
            ensure!(holds, "budget", "connection {} passed its {budget:?} bytes a second", player.connection);
        }
        if one_in(&mut cx.rng, 16) { reads::check_query(cx, game) } else { Ok(()) }
    }

    /// Starts every wait afresh, since a new driver owes nothing for the old one's delays.
    pub fn restart_waits(&mut self) {
        self.0.iter_mut().for_each(|account| account.waits.restart());
    }

    pub fn seat<'a>(
        &'a mut self,
        cx: &'a mut Context,
        (game, gateways): (&'a Game, Option<&'a Gateways>),
        seat: usize,
        player: &'a Player,
        line: &'a Line,
    ) -> SeatCheck<'a> {
        let model = game.model();
        let (account, round) = (&mut self.0[seat], model.round(player.round));
        SeatCheck { account, cx, game, gateways, model, round, seat, player, line }
    }
}

/// One seat's account, beside everything that it is checked against.
pub(super) struct SeatCheck<'a> {
    account: &'a mut Account,
    cx: &'a mut Context,
    game: &'a Game,
    gateways: Option<&'a Gateways>,
    model: &'a Model,
    /// The round that the client is in, which may be behind the server's.
    round: &'a Round,
    seat: usize,
    player: &'a Player,
    line: &'a Line,
}

impl<'a> SeatCheck<'a> {
    /// The server that holds the connection, and its id there. `None` if that is a gateway which has lost it.
    fn host(&self) -> Option<(&'a Server, ConnectionId)> {
        let Some((gateways, door)) = self.gateways.zip(self.player.door) else {
            return Some((self.game.server(), self.player.connection));
        };
        Some((gateways.server(door).filter(|server| server.send_rate(door.connection).is_ok())?, door.connection))
    }

    fn explain(&self, tag: Tag) -> Result<Explanation> {
        let (entity, (server, connection)) =
            (self.model.entity(tag), self.host().unwrap_or((self.game.server(), self.player.connection)));
        let twin = server.world().find(entity.id).ok_or(repgraph::Error::UnknownActor(entity.id));
        server.explain_with(connection, if self.gateways.is_some() { twin? } else { entity.actor }, &self.model.fog)
    }

    fn is_among(&self, seats: Seats) -> bool {
        seats >> self.seat & 1 != 0
    }

    fn note(&mut self, tag: Option<Tag>, text: impl FnOnce() -> String) {
        self.cx.trace.note(Some(self.seat), tag, text);
    }

    /// Forgets the seat's last player.
    pub fn see_new_player(&mut self) {
        *self.account = Account::default();
        self.see_map();
    }

    /// Must come before the game and the players follow the event.
    pub fn see_server_event(&mut self, event: &ServerEvent) -> Checked {
        self.cx.trace.subject = (Some(self.seat), None);
        match event {
            ServerEvent::Login { payload, .. } => {
                let is_its_own = payload.iter().all(|&byte| usize::from(byte) == self.seat);
                ensure!(self.player.stage == Stage::Greeting && is_its_own, "connections", "a wrong login");
            }
            ServerEvent::Call { actor, payload, .. } => self.run_on_server(Some(*actor), payload)?,
            ServerEvent::Message { payload, .. } => self.run_on_server(None, payload)?,
            ServerEvent::Disconnected { reason, owned, .. } => {
                self.note(None, || format!("has ended: {reason}"));
                self.check_ending(reason)?;
                self.cx.paths.count_if(*reason == DisconnectReason::TimedOut, Path::TimedOut);
                let tags = self.model.find(|entity| entity.now.seat == Some(self.seat) && entity.life == Life::Alive);
                let mut expected: Vec<_> = tags.into_iter().map(|tag| self.model.entity(tag).actor).collect();
                expected.sort_unstable();
                ensure!(*owned == expected, "connections", "it owned {expected:?}, and the event has {owned:?}");
            }
            _ => {}
        }
        Ok(())
    }

    /// A connection may end only because the game said so, or by a timeout on a link that had trouble.
    fn check_ending(&self, reason: &DisconnectReason) -> Checked {
        let patience = self.cx.plan.ticks_in(self.game.server().config().timeout + Duration::from_secs(3));
        let was_troubled = self.model.tick <= self.line.troubled_at + patience;
        let is_expected = match reason {
            DisconnectReason::Protocol(_) | DisconnectReason::Limit(_) | DisconnectReason::Mismatch(_) => false,
            reason => self.player.is_dismissed || *reason == DisconnectReason::TimedOut && was_troubled,
        };
        ensure!(is_expected, "connections", "client {} was cut off: {reason}", self.seat);
        Ok(())
    }
}
