//! A drift scene as a game plays it. The movers' class and their movement can each be swapped.

mod classes;
mod movement;

use std::fmt;

use repgraph::{Actor, ActorId, Client, ConnectionId, Result, Schema, Server, ServerEvent, Vec3, Viewer};

pub use self::classes::{Character, Figure, Input, Mover};
pub use self::movement::{Movement, Placement, Pose, Walk};
use super::check::{Audit, is_within};
use super::drift::{self, Prop, RADIUS, Scene, World};
use super::{Game, Mismatch, Viewpoint};

/// The classes and the call of a [`Play`], for a client that has no world of its own.
pub fn schema<M: Mover>() -> Result<Schema> {
    Schema::builder().class::<M>().class::<Prop>().call::<Input>().build()
}

/// The props and the hits of a drift [`World`], around movers of the class `M`. Player `i` is mover `i`.
pub struct Play<M> {
    world: World,
    movement: Box<dyn Movement>,
    schema: Schema,
    steps: u64,
    /// The game's copy of each mover. That of an absent one is as it last was.
    movers: Vec<M>,
    /// The last pose of each mover.
    poses: Vec<Pose>,
    /// The id of each mover that is in the game.
    ids: Vec<Option<ActorId>>,
    /// The server's handle to each actor that it has, movers first.
    handles: Vec<Option<Actor>>,
    /// The movers that came, went or changed actor in the last step.
    replaced: Vec<usize>,
    /// The movers that jumped in the last step.
    teleported: Vec<usize>,
    seats: Vec<Seat>,
}

#[derive(Clone, Copy, Default)]
struct Seat {
    connection: Option<ConnectionId>,
    /// The number of the last input that the server took for the present pawn.
    last_input: u16,
}

impl<M> fmt::Debug for Play<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Play({:?})", self.world.scene)
    }
}

impl<M: Mover> Play<M> {
    /// Scatters the props, and puts the movers where they start. The scene needs a mover for each connection.
    pub fn new(scene: Scene, seed: u64, movement: impl Movement + 'static) -> Result<Self> {
        assert!(scene.connections <= scene.movers, "every player is a mover");
        let world = World::new(scene, seed);
        let poses: Vec<Pose> = world.actors[..scene.movers].iter().map(Pose::walking).collect();
        let mut play = Self {
            movers: poses.iter().enumerate().map(|(index, &pose)| M::new(index, pose, 0)).collect(),
            poses,
            world,
            movement: Box::new(movement),
            schema: schema::<M>()?,
            steps: 0,
            ids: vec![None; scene.movers],
            handles: vec![None; scene.actors],
            replaced: Vec::new(),
            teleported: Vec::new(),
            seats: vec![Seat::default(); scene.connections],
        };
        play.place_movers();
        Ok(play)
    }

    /// The props, and the walk that [`Walk`] follows.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// The server's handle to an actor of the world, while the server has it.
    pub fn handle(&self, index: usize) -> Option<Actor> {
        self.handles[index]
    }

    /// Shows the number of a player's latest input on their pawn, if they have one.
    pub fn take_input(&mut self, server: &mut Server, player: usize, number: u16) -> Result<()> {
        let Some((pawn, property)) = self.handles[player].zip(M::INPUT_PROPERTY) else { return Ok(()) };
        self.seats[player].last_input = number;
        server.set(pawn, property, number)
    }

    fn place_movers(&mut self) {
        self.replaced.clear();
        self.teleported.clear();
        for index in 0..self.movers.len() {
            let placement = self.movement.place(&self.world, index, self.steps);
            let id = placement.map(|placement| self.id_of(index, placement.life));
            let is_replaced = std::mem::replace(&mut self.ids[index], id) != id;
            if is_replaced {
                self.replaced.push(index);
            }
            let Some(Placement { pose, is_teleport, .. }) = placement else { continue };
            let health = self.world.actors[index].health;
            self.poses[index] = pose;
            if is_replaced {
                self.movers[index] = M::new(index, pose, health);
            } else {
                self.movers[index].step(pose, health);
                self.teleported.extend(is_teleport.then_some(index));
            }
        }
    }

    /// Despawns the actor that was this mover, and spawns the one that is now.
    fn replace(&mut self, server: &mut Server, index: usize) -> Result<()> {
        if let Some(actor) = self.handles[index].take() {
            server.despawn(actor)?;
        }
        if let Some(id) = self.ids[index] {
            let actor = server.spawn_with_id(id, self.movers[index])?;
            server.set_user_data(actor, index as u64)?;
            self.handles[index] = Some(actor);
        }
        let Some(seat) = self.seats.get_mut(index) else { return Ok(()) };
        seat.last_input = 0;
        seat.connection.map_or(Ok(()), |connection| self.seat(server, index, connection))
    }

    fn id_of(&self, index: usize, life: u64) -> ActorId {
        ActorId(life * self.world.scene.actors as u64 + index as u64 + 1)
    }

    /// The mover that an id is of, or was.
    fn mover_of(&self, id: ActorId) -> Option<usize> {
        Some((id.0.checked_sub(1)? % self.handles.len() as u64) as usize).filter(|&index| index < self.movers.len())
    }

    fn prop(&self, index: usize) -> Prop {
        let drift::Actor { position, yaw, health } = self.world.actors[index];
        Prop { position, yaw, health }
    }
}

impl<M: Mover> Game for Play<M> {
    fn schema(&self) -> Schema {
        self.schema.clone()
    }

    fn players(&self) -> usize {
        self.seats.len()
    }

    fn populate(&mut self, server: &mut Server) -> Result<()> {
        for index in 0..self.movers.len() {
            self.replace(server, index)?;
        }
        for index in self.movers.len()..self.handles.len() {
            self.handles[index] = Some(server.spawn_with_id(self.id_of(index, 0), self.prop(index))?);
        }
        Ok(())
    }

    fn seat(&mut self, server: &mut Server, player: usize, connection: ConnectionId) -> Result<()> {
        self.seats[player].connection = Some(connection);
        match self.handles[player].filter(|_| self.viewers_follow_pawns()) {
            Some(pawn) => {
                server.set_viewers(connection, &[Viewer::following(pawn)])?;
                server.possess(connection, pawn)
            }
            None => server.set_viewers(connection, &[self.viewpoint(player).viewer()]),
        }
    }

    fn viewers_follow_pawns(&self) -> bool {
        M::INPUT_PROPERTY.is_some()
    }

    fn step(&mut self) {
        self.steps += 1;
        self.world.step();
        self.place_movers();
    }

    fn write(&mut self, server: &mut Server) -> Result<()> {
        for at in 0..self.replaced.len() {
            self.replace(server, self.replaced[at])?;
        }
        for &index in &self.teleported {
            self.handles[index].map_or(Ok(()), |actor| server.teleport(actor, self.poses[index].position))?;
        }
        M::write(server, self.handles.iter().zip(&self.movers).filter_map(|(&actor, mover)| Some((actor?, mover))))?;
        for index in self.world.hurt.iter().map(|&index| index as usize) {
            let health = self.world.actors[index].health;
            match self.handles[index] {
                Some(actor) if index < self.movers.len() => server.set(actor, M::HEALTH_PROPERTY, health)?,
                Some(actor) => server.set(actor, Prop::HEALTH, health)?,
                None => {}
            }
        }
        Ok(())
    }

    fn act(&self, player: usize, client: &mut Client) -> Result<()> {
        match self.ids[player].filter(|&pawn| M::INPUT_PROPERTY.is_some() && client.contains(pawn)) {
            Some(pawn) => client.call(pawn, Input::numbered(self.steps as u16)),
            None => Ok(()),
        }
    }

    fn answer(&mut self, server: &mut Server, event: ServerEvent) -> Result<()> {
        match event {
            ServerEvent::Call { user_data, payload, .. } => {
                if let Some(Input { number, .. }) = payload.get() {
                    self.take_input(server, user_data as usize, number)?;
                }
            }
            ServerEvent::Disconnected { connection, .. } => {
                if let Some(seat) = self.seats.iter_mut().find(|seat| seat.connection == Some(connection)) {
                    seat.connection = None;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn viewpoint(&self, player: usize) -> Viewpoint {
        Viewpoint::level(self.poses[player].position, self.poses[player].yaw)
    }

    fn mover_position(&self, id: ActorId) -> Option<[f32; 3]> {
        self.mover_of(id).filter(|&index| self.ids[index] == Some(id)).map(|index| self.poses[index].position)
    }

    fn drawn_error(&self, client: &Client, id: ActorId, steps: f64) -> Option<f32> {
        let (index, steps) = (self.mover_of(id)?, steps.max(0.0));
        let recall = |step| self.movement.recall(index, step).filter(|it| self.id_of(index, it.life) == id);
        let mut truth = Vec3::from(recall(steps as u64)?.pose.position);
        if let Some(next) = recall(steps as u64 + 1).filter(|next| !next.is_teleport) {
            truth = truth.lerp(next.pose.position.into(), steps.fract() as f32);
        }
        Some(truth.distance(client.sample(id, M::POSITION_PROPERTY)?.into()))
    }

    fn check(&self, player: usize, client: &Client) -> std::result::Result<(), Mismatch> {
        let (mut audit, eye) = (Audit::new(client), self.poses[player].position);
        for (index, (mover, pose)) in self.movers.iter().zip(&self.poses).enumerate() {
            if let Some(id) = self.ids[index].filter(|_| is_within(RADIUS, eye, pose.position)) {
                let last_input = if index == player { self.seats[player].last_input } else { 0 };
                audit.expect(id, mover, |shown, mover| mover.is_shown_as(shown, last_input))?;
            }
        }
        for index in self.movers.len()..self.handles.len() {
            if is_within(RADIUS, eye, self.world.actors[index].position) {
                audit.expect(self.id_of(index, 0), &self.prop(index), Prop::is_same)?;
            }
        }
        audit.expect_no_other(client.actors().map(|actor| actor.id()))
    }
}
