//! An actor as one player sees it, in text that both builds write alike.

use std::collections::BTreeMap;

use repgraph::{Actor, ActorId, Replica, Replicate, Role, Server};

use crate::classes::{Body, Goods, Guarded, Shield};
use crate::values::Values;

/// How an actor stands to a player and to other actors.
#[derive(Default)]
pub struct Ties {
    pub is_owned: bool,
    pub is_possessed: bool,
    pub owner: Option<u64>,
    pub parent: Option<u64>,
    pub is_attached: bool,
}

pub struct View {
    id: ActorId,
    ties: Ties,
    body: Body,
    guarded: Option<Guarded>,
    shield: Option<Shield>,
    values: Option<Values>,
    goods: Option<Goods>,
}

/// Either side's way to read an actor.
trait Source {
    fn part<C: Replicate>(&self) -> Option<C>;
}

impl Source for Replica<'_> {
    fn part<C: Replicate>(&self) -> Option<C> {
        self.read()
    }
}

impl Source for (&Server, Actor) {
    fn part<C: Replicate>(&self) -> Option<C> {
        self.0.read(self.1).ok()
    }
}

impl View {
    fn read(source: &impl Source, id: ActorId, ties: Ties) -> Self {
        let body = source.part().expect("every class has a body");
        let mut guarded: Option<Guarded> = source.part();
        // These halves depend on when the actor reached the client.
        if let Some(guarded) = &mut guarded {
            guarded.initial.1 = 0;
            if !ties.is_owned {
                guarded.initial_or_owner.1 = 0;
            }
        }
        Self { id, ties, body, guarded, shield: source.part(), values: source.part(), goods: source.part() }
    }

    pub fn on_client(replica: &Replica<'_>) -> Self {
        let ties = Ties {
            is_owned: replica.is_owned(),
            is_possessed: replica.role() == Role::Autonomous,
            owner: replica.owner().map(|id| id.0),
            parent: replica.parent().map(|id| id.0),
            is_attached: replica.is_attached(),
        };
        Self::read(replica, replica.id(), ties)
    }

    /// The server's values, less those whose condition the player does not meet.
    pub fn on_server(server: &Server, actor: Actor, ties: Ties, is_switched_on: bool, is_in_team: bool) -> Self {
        let mut view = Self::read(&(server, actor), server.id(actor).expect("the actor is alive"), ties);
        let Ties { is_owned, is_possessed, .. } = view.ties;
        if let Some(guarded) = &mut view.guarded {
            let conditions = [
                (&mut guarded.owner_only, is_owned),
                (&mut guarded.skip_owner, !is_owned),
                (&mut guarded.autonomous, is_possessed),
                (&mut guarded.simulated, !is_possessed),
                (&mut guarded.switched, is_switched_on),
                (&mut guarded.team, is_in_team),
            ];
            for (value, _) in conditions.into_iter().filter(|(_, is_met)| !is_met) {
                *value = 0;
            }
            if !is_owned {
                guarded.hand.clear();
                view.shield.iter_mut().for_each(|shield| shield.code = 0);
            }
        }
        view
    }

    pub fn serial(&self) -> u32 {
        self.body.serial
    }

    pub fn text(&self) -> String {
        let Self { id, ties, body, guarded, shield, values, goods } = self;
        let ties = (ties.is_owned, ties.is_possessed, ties.owner, ties.parent, ties.is_attached);
        let goods = goods.as_ref().map(|Goods { items, prices, marks, blob, target, friends }| {
            (items, prices, BTreeMap::from_iter(marks), blob, target, friends)
        });
        format!("{:?}", (id.0, ties, body, guarded, shield, values, goods))
    }
}
