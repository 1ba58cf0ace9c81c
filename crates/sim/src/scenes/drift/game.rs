//! The drift world on a server.

use std::fmt;

use repgraph::{ActorId, Client, ConnectionId, Replicate, Result, Schema, Server};

use super::{Actor, Interest, RADIUS, Scene, World};
use crate::scenes::check::{Audit, is_same_place, is_same_yaw};
use crate::scenes::{Game, Mismatch, Viewpoint};

/// An actor that walks.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(cull_distance = RADIUS, linger = 0, routing = moving)]
pub struct Walker {
    /// In metres.
    #[net(position, precision = 0.01)]
    pub position: [f32; 3],
    /// In radians.
    #[net(angle, bits = 8)]
    pub yaw: f32,
    /// Starts at 100.
    pub health: u8,
}

/// An actor that stands still, and stays awake.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(cull_distance = RADIUS, linger = 0, routing = static)]
pub struct Prop {
    /// In metres.
    #[net(position, precision = 0.01)]
    pub position: [f32; 3],
    /// In radians.
    #[net(angle, bits = 8)]
    pub yaw: f32,
    /// Starts at 100.
    pub health: u8,
}

impl Prop {
    /// Whether the two are the same, but for quantization.
    pub(in crate::scenes) fn is_same(&self, other: &Self) -> bool {
        is_same_place(self.position, other.position) && is_same_yaw(self.yaw, other.yaw) && self.health == other.health
    }
}

/// A drift [`World`] as a [`Game`]. Its actors' ids count up from 1.
pub struct Drift {
    world: World,
    schema: Schema,
    /// Made when it is first needed, since most hosts count no updates.
    interest: Option<Interest>,
    handles: Vec<repgraph::Actor>,
}

impl fmt::Debug for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Drift({:?})", self.world.scene)
    }
}

impl Drift {
    /// Scatters the actors.
    pub fn new(scene: Scene, seed: u64) -> Result<Self> {
        let schema = Schema::builder().class::<Walker>().class::<Prop>().build()?;
        Ok(Self { world: World::new(scene, seed), schema, interest: None, handles: Vec::new() })
    }

    /// The game's own copy of every actor.
    #[doc(hidden)]
    pub fn world(&self) -> &World {
        &self.world
    }

    /// The server's handle to each actor, once it is populated.
    #[doc(hidden)]
    pub fn handles(&self) -> &[repgraph::Actor] {
        &self.handles
    }

    pub(in crate::scenes) fn audit(&self, player: usize, audit: &mut Audit) -> std::result::Result<(), Mismatch> {
        for index in (0..self.world.scene.actors).filter(|&index| self.world.is_relevant(player, index)) {
            let (id, Actor { position, yaw, health }) = (id_of(index), self.world.actors[index]);
            let is_right = |at, facing, left| is_same_place(at, position) && is_same_yaw(facing, yaw) && left == health;
            if index < self.world.scene.movers {
                audit
                    .expect(id, &Walker { position, yaw, health }, |it, _| is_right(it.position, it.yaw, it.health))?;
            } else {
                audit.expect(id, &Prop { position, yaw, health }, Prop::is_same)?;
            }
        }
        Ok(())
    }
}

impl Game for Drift {
    fn schema(&self) -> Schema {
        self.schema.clone()
    }

    fn players(&self) -> usize {
        self.world.scene.connections
    }

    fn populate(&mut self, server: &mut Server) -> Result<()> {
        let spawn = |(index, &Actor { position, yaw, health })| match index < self.world.scene.movers {
            true => server.spawn_with_id(id_of(index), Walker { position, yaw, health }),
            false => server.spawn_with_id(id_of(index), Prop { position, yaw, health }),
        };
        self.handles = self.world.actors.iter().enumerate().map(spawn).collect::<Result<_>>()?;
        Ok(())
    }

    fn seat(&mut self, server: &mut Server, player: usize, connection: ConnectionId) -> Result<()> {
        server.set_viewers(connection, &[self.viewpoint(player).viewer()])
    }

    fn step(&mut self) {
        self.world.step();
    }

    fn write(&mut self, server: &mut Server) -> Result<()> {
        let World { scene, actors, hurt, .. } = &self.world;
        let movers = || self.handles.iter().copied().zip(&actors[..scene.movers]);
        server.set_positions(movers().map(|(handle, actor)| (handle, actor.position)))?;
        server.set_many(Walker::YAW, movers().map(|(handle, actor)| (handle, actor.yaw)))?;
        hurt.iter().map(|&index| index as usize).try_for_each(|index| match index < scene.movers {
            true => server.set(self.handles[index], Walker::HEALTH, actors[index].health),
            false => server.set(self.handles[index], Prop::HEALTH, actors[index].health),
        })
    }

    fn viewpoint(&self, player: usize) -> Viewpoint {
        let Actor { position, yaw, .. } = self.world.actors[player];
        Viewpoint::level(position, yaw)
    }

    fn mover_position(&self, id: ActorId) -> Option<[f32; 3]> {
        let index = usize::try_from(id.0.checked_sub(1)?).ok()?;
        Some(self.world.actors[..self.world.scene.movers].get(index)?.position)
    }

    fn count_updates(&mut self) -> Option<usize> {
        let interest = self.interest.get_or_insert_with(|| Interest::new(&self.world));
        interest.update(&self.world);
        Some(interest.count_updates(&self.world))
    }

    fn check(&self, player: usize, client: &Client) -> std::result::Result<(), Mismatch> {
        let mut audit = Audit::new(client);
        self.audit(player, &mut audit)?;
        audit.expect_no_other(client.actors().map(|actor| actor.id()))
    }
}

fn id_of(index: usize) -> ActorId {
    ActorId(index as u64 + 1)
}
