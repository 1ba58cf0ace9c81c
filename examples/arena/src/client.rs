//! The game on a client: it mirrors actors as entities, predicts its own pawn, and smooths the others.

use anyhow::{Context, Result};
use hecs::{Entity, World};
use repgraph::{ActorId, Client, ClientEvent, Notice, Replica, Role, Time, Vec2};

use crate::prediction::Prediction;
use crate::protocol::{Fire, Hurt, Pawn, Pickup, Player, Said, Say, Shot, Step};
use crate::rules::Position;

/// How many lines of chat are kept.
const SCROLLBACK: usize = 1000;

/// What the player does in one frame.
#[derive(Clone, Debug, Default)]
pub struct Controls {
    /// Which way to walk.
    pub step: Step,
    /// The angle to fire at.
    pub fire: Option<f32>,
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
    /// Times that the server had its pawn somewhere other than predicted.
    pub corrections: u32,
}

/// The game on a client.
///
/// Each actor is an entity with its `ActorId` and its [`Player`], [`Pawn`] or [`Pickup`], as the server last sent it.
/// Pawns and pickups also have the [`Position`] to draw them at.
#[derive(Default)]
pub struct GameClient {
    /// What there is to draw.
    pub world: World,
    /// The latest lines of chat.
    pub chat: Vec<Said>,
    /// What it has been through.
    pub tally: ClientTally,
}

impl GameClient {
    /// Where it predicts its own pawn to be, while it has one.
    pub fn position(&self) -> Option<Vec2> {
        self.world.query::<&Prediction>().iter().next().map(|prediction| prediction.position)
    }

    /// Takes in one of the client's events.
    pub fn handle(&mut self, client: &mut Client, event: ClientEvent) -> Result<()> {
        match event {
            ClientEvent::Spawned(notice) => {
                let entity = self.world.spawn((notice.id,));
                client.set_user_data(notice.id, entity.to_bits().get())?;
                self.mirror(entity, client.actor(notice.id).context("an event's actor can be read")?)?;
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
            if let Ok(prediction) = self.world.query_one_mut::<&mut Prediction>(entity) {
                self.tally.corrections += u32::from(prediction.correct(actor.tick(), &pawn));
            } else if actor.role() == Role::Autonomous {
                self.world.insert_one(entity, Prediction::new(actor.tick(), &pawn))?;
                self.tally.lives += 1;
            }
            self.world.insert(entity, (Position(pawn.position), pawn))?;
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
        client.advance_clock(now);
        for (&id, drawn) in self.world.query_mut::<(&ActorId, &mut Position)>().with::<&Pawn>() {
            drawn.0 = client.sample(id, Pawn::POSITION).context("an entity goes when its actor does")?;
        }
        // Its own pawn is drawn ahead of the server, and not behind.
        for (&id, prediction, drawn) in self.world.query_mut::<(&ActorId, &mut Prediction, &mut Position)>() {
            prediction.step(controls.step);
            drawn.0 = prediction.position;
            if let Some(walk) = prediction.call() {
                client.call(id, walk)?;
            }
            if let Some(angle) = controls.fire {
                client.call(id, Fire(angle))?;
            }
        }
        if let Some(line) = controls.say {
            client.send(Say(line))?;
        }
        Ok(())
    }
}

fn entity_of(notice: &Notice) -> Result<Entity> {
    Entity::from_bits(notice.user_data).context("an actor gets its entity when it spawns")
}
