//! The server's API for looking inside.

use std::any::Any;

use super::Server;
use super::tick::shared;
use crate::error::{Error, Result};
use crate::graph::NodeInfo;
use crate::ids::{Actor, ConnectionId};
use crate::link::LinkStats;
use crate::replication::explain::{Explanation, Presence, Wait};
use crate::session::Session;
use crate::session::inputs::InputTally;

/// How one connection is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ConnectionStats {
    /// Its round trip, bytes and losses.
    pub link: LinkStats,
    /// Its bytes a second now. `None` is no limit.
    pub budget: Option<u32>,
    /// How many actors it is offered or holds, asleep or awake.
    pub slots: usize,
    /// How many channels are open.
    pub channels: usize,
    /// The most ticks that any change has waited to be sent while the budget was tight.
    pub longest_wait: u32,
    /// The calls and messages that the client made.
    pub calls_received: u64,
    /// Those that were dropped: on an actor that it did not own, or unreliable and over the rate.
    pub calls_dropped: u64,
    /// How many [inputs](Server::poll_input) the game has been given for it.
    pub inputs: u64,
    /// Those that were stand-ins, since its own came late or never.
    pub stand_ins: u64,
    /// How many ticks its newest input came before it had to. Below zero, it was late.
    pub input_lead: i32,
    /// Whether the last tick had more to send than there was room for.
    pub is_saturated: bool,
    /// Whether it has acked everything, and nothing waits to be sent.
    pub is_settled: bool,
}

/// One actor that a connection holds or is being sent, from [`Server::holdings`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holding {
    /// The actor.
    pub actor: Actor,
    /// Where it stands.
    pub presence: Presence,
    /// What it waits for, if anything.
    pub wait: Option<Wait>,
}

impl Server {
    /// Why an actor is, or is not, on a client. What it holds is as of the last tick. Fails for a client behind a
    /// gateway, as [`holdings`](Self::holdings) does.
    pub fn explain(&self, connection: ConnectionId, actor: Actor) -> Result<Explanation> {
        self.explain_with(connection, actor, &())
    }

    /// As [`explain`](Self::explain), for a game whose filters need what it lends to [`tick_with`](Self::tick_with).
    pub fn explain_with(
        &self,
        connection: ConnectionId,
        actor: Actor,
        context: &(impl Any + Sync),
    ) -> Result<Explanation> {
        let (peer, row) = (self.served_here(connection)?, self.world.living_row(actor)?);
        let frame = shared!(self, context).frame_for(peer);
        Ok(peer.replication().explain(&frame, row, peer.wait(&frame, row)))
    }

    /// Each living actor that a connection holds or is being sent, in no order, with where it stands and what it
    /// waits for. Map actors that need no correction are left out.
    pub fn holdings(&self, connection: ConnectionId) -> Result<impl Iterator<Item = Holding>> {
        let peer = self.served_here(connection)?;
        let frame = shared!(self, &()).frame_for(peer);
        let living =
            peer.replication().rows().map(|row| self.world.handle(row)).filter(|&actor| self.world.contains(actor));
        let all = living.map(move |actor| Holding {
            actor,
            presence: peer.replication().presence(frame.world, actor.row),
            wait: peer.wait(&frame, actor.row),
        });
        Ok(all.filter(|holding| !matches!(holding.presence, Presence::Absent | Presence::OnMap)))
    }

    fn served_here(&self, connection: ConnectionId) -> Result<&Session> {
        match self.gateway_of(connection) {
            Some(name) => {
                Err(Error::Invalid(format!("only the gateway {name:?} knows what connection {connection} holds")))
            }
            None => self.connections.open(connection),
        }
    }

    /// How a connection is doing. A gateway reports on a few of its own in each tick, so its figures can be old.
    pub fn connection_stats(&self, connection: ConnectionId) -> Result<ConnectionStats> {
        let InputTally { inputs, stand_ins, lead: input_lead } = self.inputs.tally(connection);
        if let Some(player) = self.remote(connection) {
            let (stats, (_, dropped_here)) = (player.stats(), self.connections.inbound(connection).counts());
            let calls_dropped = stats.calls_dropped.saturating_add(dropped_here);
            return Ok(ConnectionStats { calls_dropped, inputs, stand_ins, input_lead, ..stats });
        }
        let peer = self.connections.open(connection)?;
        let (replication, (calls_received, calls_dropped)) =
            (peer.replication(), self.connections.inbound(connection).counts());
        Ok(ConnectionStats {
            link: peer.link().sent.stats(),
            budget: peer.link().budget.rate,
            slots: replication.rows().len(),
            channels: replication.open_channels(),
            longest_wait: replication.longest_wait(),
            calls_received,
            calls_dropped,
            inputs,
            stand_ins,
            input_lead,
            is_saturated: replication.is_saturated(),
            is_settled: peer.is_settled(),
        })
    }

    #[cfg(feature = "internals")]
    pub(crate) fn validate(&self) {
        self.world.validate();
        self.connections.iter().for_each(|session| session.replication().validate(&self.world));
    }

    /// The graph as a tree, with each node's count of actors. That of `ForConnection` is those that some connection
    /// owns, has listed or views. It takes a pass over them, and over the members of groups.
    pub fn graph_info(&self) -> NodeInfo {
        let mut info = self.driver.info_any();
        info.count_in(&self.world);
        info
    }
}
