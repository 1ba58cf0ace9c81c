//! The default scene, which has a little of everything that the inspector shows.
//!
//! Players walk from village to village. A village has more going on than the smaller budgets can carry, and houses
//! that wake whenever a door is used.

mod classes;

use std::collections::VecDeque;
use std::f32::consts::TAU;

use fastrand::Rng;
use repgraph::graph::{Graph, RateLimiter};
use repgraph::{Actor, ActorId, Client, ConnectionId, Map, Result, Schema, Server, ServerEvent, Vec2, Viewer};

use self::classes::{Arrow, Chat, House, Knock, Player, Score, Shoot, Tree, Twang, Villager};
use super::stage::Stage;

const PLAYERS: usize = 60;
const TREES: u64 = 2_600;
const HALF_SIZE: Vec2 = Vec2::new(520.0, 290.0);
/// The middle and the radius of each.
const VILLAGES: [(Vec2, f32); 5] = [
    (Vec2::new(-20.0, 10.0), 95.0),
    (Vec2::new(-340.0, 130.0), 65.0),
    (Vec2::new(-270.0, -160.0), 55.0),
    (Vec2::new(300.0, 140.0), 75.0),
    (Vec2::new(330.0, -150.0), 50.0),
];
/// In bytes a second. The players have them in turn.
const BUDGETS: [u32; 5] = [6_000, 64_000, 16_000, 2_500, 32_000];
const LINES: [&str; 3] = ["Anyone for the market?", "Wolves on the north road!", "Selling arrows, two a penny."];

// In steps of a thirtieth of a second, and in metres a step.
const STEPS_BETWEEN_SHOTS: usize = 90;
const STEPS_BETWEEN_LINES: usize = 1_800;
const ARROW_STEPS: usize = 40;
const ARROW_SPEED: f32 = 1.2;
const PLAYER_SPEED: f32 = 0.15;
const VILLAGER_SPEED: f32 = 0.07;

pub(super) struct Town {
    schema: Schema,
    map: Map,
    random: Rng,
    step: usize,
    players: Vec<Walker>,
    /// What each player's client calls its pawn.
    pawn_ids: Vec<ActorId>,
    scores: Vec<Actor>,
    villagers: Vec<Walker>,
    houses: Vec<Actor>,
    /// Oldest first, each with the step in which it falls.
    arrows: VecDeque<(Walker, usize)>,
}

struct Walker {
    actor: Actor,
    at: Vec2,
    goal: Vec2,
    village: usize,
}

impl Walker {
    /// Says whether it has arrived.
    fn walk(&mut self, speed: f32) -> bool {
        self.at = self.at.move_towards(self.goal, speed);
        self.at == self.goal
    }

    fn heading(&self) -> Vec2 {
        (self.goal - self.at).normalize_or(Vec2::X)
    }

    fn yaw(&self) -> f32 {
        self.heading().to_angle().rem_euclid(TAU)
    }
}

fn spot_in(village: usize, random: &mut Rng) -> Vec2 {
    let (middle, radius) = VILLAGES[village];
    middle + Vec2::from_angle(random.f32() * TAU) * radius * random.f32().sqrt()
}

/// Trees grow in patches, and not in villages.
fn is_wooded(at: Vec2) -> bool {
    let patches = (at.x / 70.0 + (at.y / 90.0).sin() * 2.0).sin() + (at.y / 55.0 + (at.x / 130.0).cos()).sin();
    patches > -0.2 && VILLAGES.iter().all(|&(middle, radius)| at.distance(middle) > radius + 10.0)
}

impl Town {
    pub(super) fn new(seed: u64) -> Result<Self> {
        let (schema, mut random) = (classes::schema()?, Rng::with_seed(seed));
        let mut map = Map::builder(&schema);
        let spots = std::iter::repeat_with(|| (Vec2::new(random.f32(), random.f32()) * 2.0 - 1.0) * HALF_SIZE);
        for (id, at) in (1..=TREES).zip(spots.filter(|&at| is_wooded(at))) {
            map.add(ActorId(id), Tree { position: at.extend(0.0) })?;
        }
        let (players, pawn_ids, scores, villagers, houses, arrows) = Default::default();
        Ok(Self { map: map.build()?, schema, random, step: 0, players, pawn_ids, scores, villagers, houses, arrows })
    }

    fn walker(&mut self, village: usize, spawn: impl FnOnce(Vec2) -> Result<Actor>) -> Result<Walker> {
        let (at, goal) = (spot_in(village, &mut self.random), spot_in(village, &mut self.random));
        Ok(Walker { actor: spawn(at)?, at, goal, village })
    }

    fn walk(&mut self, server: &mut Server) -> Result<()> {
        for villager in &mut self.villagers {
            if villager.walk(VILLAGER_SPEED) {
                villager.goal = spot_in(villager.village, &mut self.random);
                server.set(villager.actor, Villager::YAW, villager.yaw())?;
            }
        }
        for player in &mut self.players {
            if player.walk(PLAYER_SPEED) {
                if self.random.u8(..4) == 0 {
                    player.village = self.random.usize(..VILLAGES.len());
                }
                player.goal = spot_in(player.village, &mut self.random);
                server.set(player.actor, Player::YAW, player.yaw())?;
            }
        }
        while self.arrows.front().is_some_and(|&(_, end)| end <= self.step)
            && let Some((arrow, _)) = self.arrows.pop_front()
        {
            server.despawn(arrow.actor)?;
        }
        self.arrows.iter_mut().for_each(|(arrow, _)| _ = arrow.walk(ARROW_SPEED));
        let all = self.villagers.iter().chain(&self.players).chain(self.arrows.iter().map(|(arrow, _)| arrow));
        server.set_positions(all.map(|walker| (walker.actor, walker.at.extend(0.0))))
    }

    fn shoot(&mut self, server: &mut Server, player: usize) -> Result<()> {
        let shooter @ &Walker { actor: pawn, at, village, .. } = &self.players[player];
        let goal = at + shooter.heading() * ARROW_SPEED * ARROW_STEPS as f32;
        let actor = server.spawn(Arrow { position: at.extend(0.0) })?;
        self.arrows.push_back((Walker { actor, at, goal, village }, self.step + ARROW_STEPS));
        server.update(pawn, Player::ARROWS_SHOT, |shot| *shot = shot.wrapping_add(1))?;
        server.update(self.scores[player], Score::POINTS, |points| *points = points.wrapping_add(10))?;
        server.call(pawn, Twang { pitch: self.random.u8(..) })
    }
}

impl Stage for Town {
    fn schema(&self) -> Schema {
        self.schema.clone()
    }

    fn map(&self) -> Option<Map> {
        Some(self.map.clone())
    }

    fn players(&self) -> usize {
        PLAYERS
    }

    fn populate(&mut self, server: &mut Server) -> Result<()> {
        let mut graph = Graph::new(&self.schema);
        let scoreboard = graph.add_node(RateLimiter::new(4));
        graph.route::<Score>(scoreboard)?;
        server.set_driver(graph);

        for (village, (_, radius)) in VILLAGES.into_iter().enumerate() {
            for _ in 0..(radius * radius / 50.0) as usize {
                let spawn = |at: Vec2| server.spawn(Villager { position: at.extend(0.0), yaw: 0.0 });
                self.walker(village, spawn).map(|villager| self.villagers.push(villager))?;
            }
            for _ in 0..(radius * radius / 110.0) as usize {
                let position = spot_in(village, &mut self.random).extend(0.0);
                self.houses.push(server.spawn(House { position, is_open: false })?);
            }
        }
        for player in 0..PLAYERS {
            let spawn = |at: Vec2| server.spawn(Player { position: at.extend(0.0), yaw: 0.0, arrows_shot: 0 });
            let pawn = self.walker(player / 2 % VILLAGES.len(), spawn)?;
            self.pawn_ids.push(server.id(pawn.actor)?);
            self.scores.push(server.spawn(Score { points: 0 })?);
            self.players.push(pawn);
        }
        Ok(())
    }

    fn seat(&mut self, server: &mut Server, player: usize, connection: ConnectionId) -> Result<()> {
        server.set_budget(connection, Some(BUDGETS[player % BUDGETS.len()]))?;
        server.set_viewers(connection, &[Viewer::at(self.players[player].at.extend(0.0))])?;
        server.possess(connection, self.players[player].actor)
    }

    fn play(&mut self, server: &mut Server, seats: &[(usize, ConnectionId)]) -> Result<()> {
        self.step += 1;
        self.walk(server)?;
        let house = self.houses[self.random.usize(..self.houses.len())];
        server.update(house, House::IS_OPEN, |is_open| *is_open = !*is_open)?;
        if self.random.u8(..4) == 0 {
            server.call(house, Knock { times: self.random.u8(1..=3) })?;
        }
        seats.iter().try_for_each(|&(player, connection)| {
            let pawn = &self.players[player];
            server.move_viewer(connection, pawn.at.extend(0.0), pawn.heading().extend(0.0))
        })
    }

    fn answer(&mut self, server: &mut Server, event: ServerEvent) -> Result<()> {
        match event {
            ServerEvent::Call { connection, payload, .. } if payload.is::<Shoot>() => {
                self.shoot(server, connection.index())
            }
            ServerEvent::Message { payload, .. } => payload.get::<Chat>().map_or(Ok(()), |line| server.broadcast(line)),
            _ => Ok(()),
        }
    }

    fn act(&self, player: usize, client: &mut Client) -> Result<()> {
        let pawn = self.pawn_ids[player];
        let is_turn = |period: usize| self.step % period == player * period / PLAYERS;
        if !client.actor(pawn).is_some_and(|pawn| pawn.is_owned()) {
            return Ok(());
        }
        if is_turn(STEPS_BETWEEN_SHOTS) {
            client.call(pawn, Shoot)?;
        }
        if is_turn(STEPS_BETWEEN_LINES) {
            client.send(Chat { text: LINES[player % LINES.len()].into() })?;
        }
        Ok(())
    }
}
