//! The game on a client: it mirrors actors as entities, predicts its own pawn, and smooths the others.

use anyhow::{Context, Result};
use hecs::{Entity, World};
use repgraph::{ActorId, Client, ClientEvent, Notice, Replica, Role, Time, Vec2};
use repgraph_predict::Predictor;

use crate::protocol::{Grenade, Hurt, Intent, Pawn, Pickup, Player, Said, Say, Shot, Weapon};
use crate::rules::{Position, fired, step_grenade, step_pawn, throw};

/// How many lines of chat are kept.
const SCROLLBACK: usize = 1000;

/// What the player does in one frame.
#[derive(Clone, Debug, Default)]
pub struct Controls {
    /// The stick and the trigger.
    pub intent: Intent,
    /// A line of chat.
    pub say: Option<String>,
}

/// What a client has been through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClientTally {
    /// Pawns that it has possessed.
    pub lives: u32,
    /// Shots that it saw, its own included.
    pub shots_seen: u32,
    /// Hits that it took and survived.
    pub hurts: u32,
}

/// The game on a client.
///
/// Each actor is an entity with its `ActorId` and its [`Player`], [`Pawn`], [`Grenade`] or [`Pickup`], as the server
/// last sent it. Those that are somewhere also have the [`Position`] to draw them at, except for the player's own
/// grenades, which are drawn from [`grenades`](Self::grenades).
#[derive(Default)]
pub struct GameClient {
    /// What there is to draw.
    pub world: World,
    /// The player's own pawn.
    pub pawn: Predictor<Pawn>,
    /// The player's own grenades, with those that the server has yet to confirm.
    pub grenades: Predictor<Grenade>,
    /// The latest lines of chat.
    pub chat: Vec<Said>,
    /// What it has been through.
    pub tally: ClientTally,
    /// A pull of the trigger and its aim, kept through a frame in which no input is due.
    pull: Option<Intent>,
}

impl GameClient {
    /// Where it predicts its own pawn to be, while it has one.
    pub fn position(&self) -> Option<Vec2> {
        self.pawn.actors().next().map(|pawn| pawn.state.position)
    }

    /// Takes in one of the client's events.
    pub fn handle(&mut self, client: &mut Client, event: ClientEvent) -> Result<()> {
        match event {
            ClientEvent::Spawned(notice) => {
                let entity = self.world.spawn((notice.id,));
                client.set_user_data(notice.id, entity.to_bits().get())?;
                let actor = client.actor(notice.id).context("an event's actor can be read")?;
                self.tally.lives += u32::from(actor.role() == Role::Autonomous);
                self.mirror(entity, actor)?;
            }
            ClientEvent::Changed(notice, _) => {
                self.mirror(entity_of(&notice)?, client.actor(notice.id).context("an event's actor can be read")?)?;
            }
            ClientEvent::Removed(notice, ..) => self.world.despawn(entity_of(&notice)?)?,
            ClientEvent::Call(_, call) if call.is::<Shot>() => self.tally.shots_seen += 1,
            ClientEvent::Call(_, call) if call.is::<Hurt>() => self.tally.hurts += 1,
            ClientEvent::Message { payload: message, .. } => {
                self.chat.extend(message.get::<Said>());
                self.chat.drain(..self.chat.len().saturating_sub(SCROLLBACK));
            }
            _ => {}
        }
        Ok(())
    }

    fn mirror(&mut self, entity: Entity, actor: Replica) -> Result<()> {
        if let Some(pawn) = actor.read::<Pawn>() {
            self.world.insert(entity, (Position(pawn.position), pawn))?;
        } else if let Some(grenade) = actor.read::<Grenade>() {
            if !actor.is_owned() {
                self.world.insert_one(entity, Position(grenade.position))?;
            }
            self.world.insert_one(entity, grenade)?;
        } else if let Some(pickup) = actor.read::<Pickup>() {
            self.world.insert(entity, (Position(pickup.position), pickup))?;
        } else if let Some(player) = actor.read::<Player>() {
            self.world.insert_one(entity, player)?;
        }
        Ok(())
    }

    /// Plays one frame. Call it once every event has been handled.
    pub fn step(&mut self, client: &mut Client, controls: Controls, now: Time) -> Result<()> {
        if !client.is_connected() {
            return Ok(());
        }
        if let Some(line) = controls.say {
            client.send(Say(line))?;
        }
        let Some(clock) = client.advance_clock(now) else { return Ok(()) };
        self.pawn.reconcile(client, clock, step_pawn)?;
        self.grenades.reconcile(client, clock, step_grenade)?;
        self.send_inputs(client, controls.intent)?;
        // Its own pawn is drawn ahead of the server, and all else behind.
        for (&id, drawn) in self.world.query_mut::<(&ActorId, &mut Position)>() {
            let predicted = self.pawn.get(id).map(|pawn| pawn.position);
            let position = predicted.or_else(|| Some(client.sample_position(id)?.as_vec3()));
            drawn.0 = position.context("an entity goes when its actor does")?.truncate();
        }
        Ok(())
    }

    fn send_inputs(&mut self, client: &mut Client, intent: Intent) -> Result<()> {
        self.pull = intent.trigger.map(|_| intent).or(self.pull);
        while client.next_input_tick().is_some() {
            let input = client.send_input(self.pull.take().unwrap_or(Intent { trigger: None, ..intent }))?;
            self.grenades.advance(client, &input, step_grenade)?;
            self.pawn.advance(client, &input, step_pawn)?;
            for pawn in self.pawn.actors().filter(|pawn| fired(pawn.state, &input) == Some(Weapon::Grenade)) {
                self.grenades.spawn(client, &throw(pawn.state, &input))?;
            }
        }
        Ok(())
    }
}

fn entity_of(notice: &Notice) -> Result<Entity> {
    Entity::from_bits(notice.user_data).context("an actor gets its entity when it spawns")
}
