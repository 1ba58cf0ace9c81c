//! The game on the server, which has the last word on everything.

use std::collections::HashMap;

use anyhow::{Context, Result};
use hecs::{Entity, World};
use repgraph::{Actor, ConnectionId, Replicate, Server, ServerEvent, Tick, Vec2};

use crate::protocol::{
    Fire, Hurt, Item, MAX_ITEMS, MAX_NAME, MAX_STEPS_AHEAD, Pawn, Pickup, Player, Said, Say, Shot, Walk,
};
use crate::rules::{WEAPON_RANGE, anywhere, place, walk};

const FULL_HEALTH: u8 = 100;
const DAMAGE: u8 = 25;
const PAWN_RADIUS: f32 = 1.0;
/// How far a hit throws its victim. No client can predict that, so it causes a correction.
const KNOCKBACK: f32 = 0.75;
const RELOAD_TICKS: u64 = 8;
const RESPAWN_TICKS: u64 = 45;
const RESTOCK_TICKS: u64 = 30;
const STOCK: usize = 8;

/// What has happened in the match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ServerTally {
    /// Shots fired.
    pub shots: u32,
    /// Hits that their victim survived.
    pub wounds: u32,
    /// Hits that their victim did not.
    pub kills: u32,
    /// Items picked up.
    pub pickups: u32,
    /// Lines of chat.
    pub lines: u32,
}

/// On a player's entity, while it has no pawn.
struct Respawn(Tick);

/// What only the server knows of a pawn.
struct Body {
    player: Entity,
    /// It earns one step a tick, so a client that sends more goes no faster.
    steps_earned: usize,
    reloaded_at: Tick,
}

/// The game on the server.
///
/// Each entity has its `Actor`, and the [`Player`], [`Pawn`] or [`Pickup`] that the game changes and then publishes.
pub struct GameServer {
    /// The game's own entities.
    pub world: World,
    /// What has happened so far.
    pub tally: ServerTally,
    players: HashMap<ConnectionId, Entity>,
    random: fastrand::Rng,
}

impl GameServer {
    /// An empty arena. The seed picks where things spawn.
    pub fn new(seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { world: World::new(), tally: ServerTally::default(), players: HashMap::new(), random }
    }

    /// Takes in one of the server's events. Handle each before you poll the next.
    pub fn handle(&mut self, server: &mut Server, event: ServerEvent) -> Result<()> {
        match event {
            ServerEvent::Login { connection, payload, .. } => self.log_in(server, connection, payload)?,
            // The server has checked that the sender owns the actor, but that may be its `Player`.
            ServerEvent::Call { actor, user_data, payload, .. } if server.world().has::<Pawn>(actor) => {
                let pawn = entity_of(user_data)?;
                if let Some(call) = payload.get::<Walk>() {
                    self.walk(pawn, &call)?;
                } else if let Some(Fire(angle)) = payload.get() {
                    self.fire(server, pawn, angle)?;
                }
            }
            ServerEvent::Message { connection, payload, .. } => {
                if let (Some(Say(line)), Some(&player)) = (payload.get(), self.players.get(&connection)) {
                    server.broadcast(Said { name: self.world.get::<&Player>(player)?.name.clone(), line })?;
                    self.tally.lines += 1;
                }
            }
            ServerEvent::Disconnected { connection, .. } => self.log_out(server, connection)?,
            _ => {}
        }
        Ok(())
    }

    /// Plays one frame, and writes its outcome to the server. Call it after the events, and before `Server::tick`.
    pub fn step(&mut self, server: &mut Server) -> Result<()> {
        self.respawn(server)?;
        self.pick_up(server)?;
        let stock = self.world.query_mut::<&Pickup>().into_iter().count();
        if stock < STOCK && server.world().tick().0.is_multiple_of(RESTOCK_TICKS) {
            let item = if self.random.u32(..3) == 0 { Item::Medkit } else { Item::Gem };
            let position = anywhere(&mut self.random);
            self.spawn(server, Pickup { position, item })?;
        }
        for body in self.world.query_mut::<&mut Body>() {
            body.steps_earned = MAX_STEPS_AHEAD.min(body.steps_earned + 1);
        }
        self.publish::<Pawn>(server)?;
        self.publish::<Player>(server)
    }

    /// Only what differs from the last write is sent.
    fn publish<C: Replicate + Clone + Send + Sync>(&mut self, server: &mut Server) -> Result<()> {
        for (&actor, state) in self.world.query_mut::<(&Actor, &C)>() {
            server.write(actor, state.clone())?;
        }
        Ok(())
    }

    fn spawn<C: Replicate + Clone + Send + Sync>(&mut self, server: &mut Server, state: C) -> Result<(Entity, Actor)> {
        let actor = server.spawn(state.clone())?;
        let entity = self.world.spawn((actor, state));
        server.set_user_data(actor, entity.to_bits().get())?;
        Ok((entity, actor))
    }

    fn despawn(&mut self, server: &mut Server, entity: Entity) -> Result<()> {
        server.despawn(*self.world.get::<&Actor>(entity)?)?;
        Ok(self.world.despawn(entity)?)
    }

    fn log_in(&mut self, server: &mut Server, connection: ConnectionId, payload: Vec<u8>) -> Result<()> {
        let Some(name) = String::from_utf8(payload).ok().filter(|name| (1..=MAX_NAME).contains(&name.len())) else {
            return Ok(server.refuse(connection, format!("a name is 1 to {MAX_NAME} bytes of UTF-8"))?);
        };
        if self.world.query_mut::<&Player>().into_iter().any(|player| player.name == name) {
            return Ok(server.refuse(connection, format!("the name {name} is taken"))?);
        }
        server.accept(connection)?;
        let (player, actor) = self.spawn(server, Player { name, ..Player::default() })?;
        server.set_owner(actor, connection)?;
        self.world.insert_one(player, Respawn(server.world().tick()))?;
        self.players.insert(connection, player);
        Ok(())
    }

    fn log_out(&mut self, server: &mut Server, connection: ConnectionId) -> Result<()> {
        let Some(player) = self.players.remove(&connection) else { return Ok(()) };
        let mut bodies = self.world.query_mut::<(Entity, &Body)>().into_iter();
        if let Some(pawn) = bodies.find_map(|(pawn, body)| (body.player == player).then_some(pawn)) {
            self.despawn(server, pawn)?;
        }
        self.despawn(server, player)
    }

    fn respawn(&mut self, server: &mut Server) -> Result<()> {
        let now = server.world().tick();
        let waiting = self.world.query_mut::<(Entity, &Actor, &Respawn)>().into_iter();
        let due: Vec<_> = waiting.filter(|(.., at)| at.0 <= now).map(|(player, &actor, _)| (player, actor)).collect();
        for (player, player_actor) in due {
            let Some(connection) = server.world().owning_connection(player_actor) else { continue };
            let state = Pawn {
                position: anywhere(&mut self.random),
                player: server.id(player_actor)?.into(),
                health: FULL_HEALTH,
                inventory: Vec::new(),
                steps_taken: 0,
            };
            let (pawn, actor) = self.spawn(server, state)?;
            server.possess(connection, actor)?;
            self.world.insert_one(pawn, Body { player, steps_earned: 0, reloaded_at: now })?;
            self.world.remove_one::<Respawn>(player)?;
        }
        Ok(())
    }

    fn walk(&mut self, pawn: Entity, call: &Walk) -> Result<()> {
        let (pawn, body) = self.world.query_one_mut::<(&mut Pawn, &mut Body)>(pawn)?;
        let Some(repeated) = pawn.steps_taken.checked_sub(call.first) else { return Ok(()) };
        for &step in call.steps.iter().skip(repeated as usize).take(body.steps_earned) {
            pawn.position = walk(pawn.position, step);
            pawn.steps_taken += 1;
            body.steps_earned -= 1;
        }
        Ok(())
    }

    fn fire(&mut self, server: &mut Server, shooter: Entity, angle: f32) -> Result<()> {
        let now = server.world().tick();
        let (&actor, pawn, body) = self.world.query_one_mut::<(&Actor, &Pawn, &mut Body)>(shooter)?;
        if now < body.reloaded_at {
            return Ok(());
        }
        body.reloaded_at = now + RELOAD_TICKS;
        server.call(actor, Shot(angle))?;
        self.tally.shots += 1;

        let (from, aim, player) = (pawn.position, Vec2::from_angle(angle), body.player);
        let in_line = self.world.query_mut::<(Entity, &Pawn)>().into_iter().filter_map(|(other, pawn)| {
            let (along, across) = (aim.dot(pawn.position - from), aim.perp_dot(pawn.position - from));
            let is_hit = other != shooter && (0.0..WEAPON_RANGE).contains(&along) && across.abs() < PAWN_RADIUS;
            is_hit.then_some((other, along))
        });
        match in_line.min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((victim, _)) => self.hit(server, victim, aim, player),
            None => Ok(()),
        }
    }

    fn hit(&mut self, server: &mut Server, victim: Entity, aim: Vec2, by_player: Entity) -> Result<()> {
        let (&actor, pawn) = self.world.query_one_mut::<(&Actor, &mut Pawn)>(victim)?;
        pawn.health = pawn.health.saturating_sub(DAMAGE);
        if pawn.health == 0 {
            return self.kill(server, victim, by_player);
        }
        pawn.position = place(pawn.position + aim * KNOCKBACK);
        if let Some(medkit) = pawn.inventory.iter().position(|&item| item == Item::Medkit && pawn.health <= DAMAGE) {
            pawn.inventory.remove(medkit);
            pawn.health = FULL_HEALTH;
        }
        self.tally.wounds += 1;
        // Its client may have gone, with the event that says so still to come, or have stopped reading.
        if let Some(connection) = server.world().owning_connection(actor)
            && let Err(error) = server.call(actor, Hurt)
        {
            server.disconnect(connection, error.to_string())?;
        }
        Ok(())
    }

    fn kill(&mut self, server: &mut Server, victim: Entity, by_player: Entity) -> Result<()> {
        let (pawn, body) = self.world.remove::<(Pawn, Body)>(victim)?;
        self.despawn(server, victim)?;
        for item in pawn.inventory {
            let position = place(pawn.position + anywhere(&mut self.random) * 0.1);
            self.spawn(server, Pickup { position, item })?;
        }
        self.world.get::<&mut Player>(by_player)?.kills += 1;
        self.world.get::<&mut Player>(body.player)?.deaths += 1;
        self.tally.kills += 1;
        Ok(self.world.insert_one(body.player, Respawn(server.world().tick() + RESPAWN_TICKS))?)
    }

    fn pick_up(&mut self, server: &mut Server) -> Result<()> {
        let mut taken = Vec::new();
        for (entity, pickup) in &mut self.world.query::<(Entity, &Pickup)>() {
            let mut pawns = self.world.query::<&mut Pawn>();
            let mut near = pawns.iter().filter(|pawn| pawn.position.distance(pickup.position) < PAWN_RADIUS);
            if let Some(pawn) = near.find(|pawn| pawn.inventory.len() < MAX_ITEMS) {
                pawn.inventory.push(pickup.item);
                taken.push(entity);
            }
        }
        self.tally.pickups += taken.len() as u32;
        taken.into_iter().try_for_each(|entity| self.despawn(server, entity))
    }
}

fn entity_of(user_data: u64) -> Result<Entity> {
    Entity::from_bits(user_data).context("an actor gets its entity when it spawns")
}
