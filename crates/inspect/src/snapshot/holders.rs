//! Which connections have the picked actor asleep or awake, and which are still owed something.

use std::any::Any;

use repgraph::{Actor, ActorId, ConnectionId, Presence, Server, Wait};
use serde::{Deserialize, Serialize};

use super::Text;
use super::connections::Rounds;

/// How many of a group's connections are named.
const MAX_NAMED: usize = 8;

#[derive(Deserialize)]
pub(crate) struct HoldersRequest {
    actor: u64,
}

/// The page knows them by number.
#[derive(Clone, Copy)]
enum Standing {
    Asleep,
    Awake,
    Unacked,
    Owed,
    Kept,
    BehindGateway,
}

impl Standing {
    const COUNT: usize = 6;

    /// None if the actor is nothing to the connection.
    fn of(server: &Server, context: &(impl Any + Sync), connection: ConnectionId, actor: Actor) -> Option<Self> {
        if server.gateway_of(connection).is_some() {
            return Some(Self::BehindGateway);
        }
        let why = server.explain_with(connection, actor, context).ok()?;
        match (why.presence, why.wait) {
            (_, Some(Wait::Ack)) => Some(Self::Unacked),
            (Presence::Absent | Presence::OnMap, _) if !why.is_relevant => None,
            (Presence::Kept, None) => Some(Self::Kept),
            (Presence::Dormant | Presence::OnMap, None) => Some(Self::Asleep),
            (Presence::Awake | Presence::Pending, None) => Some(Self::Awake),
            _ => Some(Self::Owed),
        }
    }
}

/// By standing.
#[derive(Default, Serialize)]
pub(crate) struct Holders([Group; Standing::COUNT]);

#[derive(Default, Serialize)]
struct Group {
    total: usize,
    first: Vec<Text<ConnectionId>>,
}

pub(crate) struct HoldersBuilder {
    actor: ActorId,
    rounds: Rounds,
    found: Holders,
}

impl HoldersBuilder {
    pub(crate) fn new(request: &HoldersRequest) -> Self {
        Self { actor: ActorId(request.actor), rounds: Rounds::default(), found: Holders::default() }
    }

    /// Asks about the next connections, and says whether those were the last.
    pub(crate) fn advance(&mut self, server: &Server, context: &(impl Any + Sync)) -> bool {
        let Some(actor) = server.world().find(self.actor) else { return true };
        self.rounds.visit(server, |connection| {
            if let Some(standing) = Standing::of(server, context, connection, actor) {
                let group = &mut self.found.0[standing as usize];
                group.total += 1;
                if group.first.len() < MAX_NAMED {
                    group.first.push(Text(connection));
                }
            }
        })
    }

    pub(crate) fn finish(self) -> Holders {
        self.found
    }
}
