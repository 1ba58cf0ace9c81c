//! The "forest" world: players walk among dormant trees, and each fells one about every two seconds.

use std::f32::consts::TAU;
use std::fmt;

use fastrand::Rng;
use repgraph::{ActorId, Client, ConnectionId, Map, Replicate, Result, Schema, Server};

use super::check::{Audit, distance_squared, is_same_place, is_same_yaw, is_within};
use super::drift::{self, Drift, Prop, RADIUS, TICK_HZ, Walker};
use super::{Game, Mismatch, Viewpoint};

/// How far away a player can fell a tree, in metres.
const REACH: f32 = 16.0;
const STEPS_BETWEEN_FELLINGS: u32 = 2 * TICK_HZ;
/// Between the square and the far trees, in metres.
const FAR_GAP: f32 = 1_000.0;
/// The ground that each far tree has, in square metres: that of a tree in the default forest.
const FAR_AREA: f32 = 64.0;

/// A forest's sizes. The default has 1,000 players and a million trees, on a square of 8 km.
#[derive(Clone, Copy, Debug)]
pub struct Scene {
    /// The players, who walk as in a drift world, and the square.
    pub walkers: drift::Scene,
    /// How many trees stand on the square.
    pub trees: usize,
    /// How many more stand where nobody goes.
    pub far_trees: usize,
    /// Whether the trees are spawned, and so must be sent. Otherwise they are on the map.
    pub is_spawned: bool,
}

impl Default for Scene {
    fn default() -> Self {
        let walkers = drift::Scene { connections: 1_000, actors: 1_000, movers: 1_000, side: 8_000.0 };
        Self { walkers, trees: 1_000_000, far_trees: 0, is_spawned: false }
    }
}

/// It sleeps until it is felled, which destroys it.
#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(cull_distance = RADIUS, linger = 0, dormancy = initial)]
#[doc(hidden)]
pub struct Tree {
    /// In metres.
    #[net(position, precision = 0.01)]
    pub position: [f32; 3],
    /// In radians.
    #[net(angle, bits = 8)]
    pub yaw: f32,
    /// Always 100.
    pub health: u8,
}

/// A forest as a [`Game`].
pub struct Forest {
    scene: Scene,
    seed: u64,
    walkers: Drift,
    schema: Schema,
    map: Option<Map>,
    /// The trees on the square, in the order of their cells.
    plots: Vec<Plot>,
    /// Those that the last step felled.
    falling: Vec<ActorId>,
    random: Rng,
}

struct Plot {
    /// Row, then column. A cell is as wide as a player's reach.
    cell: [i32; 2],
    id: ActorId,
    tree: Tree,
    is_felled: bool,
}

impl fmt::Debug for Forest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Forest({:?})", self.scene)
    }
}

impl Forest {
    /// Scatters the players and the trees.
    pub fn new(scene: Scene, seed: u64) -> Result<Self> {
        Self::unmapped(scene, seed, scatter(scene, seed))?.mapped()
    }

    /// A forest that plays the same for this many steps, and has only the trees that fall in them. Whatever more the
    /// whole forest costs is spent on dormant actors that do not change.
    pub fn without_idle_trees(scene: Scene, seed: u64, steps: usize) -> Result<Self> {
        let mut rehearsal = Self::unmapped(scene, seed, scatter(scene, seed))?;
        (0..steps).for_each(|_| rehearsal.step());
        let doomed = rehearsal.plots.into_iter().filter(|plot| plot.is_felled);
        let plots = doomed.map(|plot| Plot { is_felled: false, ..plot }).collect();
        Self::unmapped(Scene { far_trees: 0, ..scene }, seed, plots)?.mapped()
    }

    fn unmapped(scene: Scene, seed: u64, plots: Vec<Plot>) -> Result<Self> {
        let schema = Schema::builder().class::<Walker>().class::<Prop>().class::<Tree>().build()?;
        let (walkers, random) = (Drift::new(scene.walkers, seed)?, Rng::with_seed(seed).fork().fork());
        Ok(Self { scene, seed, walkers, schema, map: None, plots, falling: Vec::new(), random })
    }

    fn mapped(mut self) -> Result<Self> {
        if !self.scene.is_spawned {
            let mut map = Map::builder(&self.schema);
            self.trees().try_for_each(|(id, tree)| map.add(id, tree).map(drop))?;
            self.map = Some(map.build()?);
        }
        Ok(self)
    }

    /// The far ones are made on the fly, since there may be millions and the game never looks at them.
    fn trees(&self) -> impl Iterator<Item = (ActorId, Tree)> {
        let Scene { walkers, trees, far_trees, .. } = self.scene;
        let (mut random, side) = (Rng::with_seed(self.seed).fork(), (far_trees as f32 * FAR_AREA).sqrt());
        let far = (trees..trees + far_trees)
            .map(move |index| (tree_id(self.scene, index), plant(&mut random, walkers.side + FAR_GAP, side)));
        self.plots.iter().map(|plot| (plot.id, plot.tree)).chain(far)
    }

    fn fell_nearest(&mut self, from: [f32; 3]) {
        let ([row, column], plots) = (cell_of(from), &self.plots);
        let start = |cell| plots.partition_point(|plot| plot.cell < cell);
        let distance = |index: usize| distance_squared(from, plots[index].tree.position);
        let nearest = (row - 1..=row + 1)
            .flat_map(|row| start([row, column - 1])..start([row, column + 2]))
            .filter(|&index| !plots[index].is_felled && distance(index) <= REACH * REACH)
            .min_by(|&a, &b| distance(a).total_cmp(&distance(b)));
        if let Some(index) = nearest {
            self.plots[index].is_felled = true;
            self.falling.push(self.plots[index].id);
        }
    }
}

impl Game for Forest {
    fn schema(&self) -> Schema {
        self.schema.clone()
    }

    fn map(&self) -> Option<Map> {
        self.map.clone()
    }

    fn is_on_map(&self, id: ActorId) -> bool {
        self.map.is_some() && id >= tree_id(self.scene, 0)
    }

    fn players(&self) -> usize {
        self.walkers.players()
    }

    fn populate(&mut self, server: &mut Server) -> Result<()> {
        self.walkers.populate(server)?;
        if self.scene.is_spawned {
            self.trees().try_for_each(|(id, tree)| server.spawn_with_id(id, tree).map(drop))?;
        }
        Ok(())
    }

    fn seat(&mut self, server: &mut Server, player: usize, connection: ConnectionId) -> Result<()> {
        self.walkers.seat(server, player, connection)
    }

    fn step(&mut self) {
        self.walkers.step();
        self.falling.clear();
        for player in 0..self.players() {
            if self.random.u32(..STEPS_BETWEEN_FELLINGS) == 0 {
                self.fell_nearest(self.viewpoint(player).eye);
            }
        }
    }

    fn write(&mut self, server: &mut Server) -> Result<()> {
        self.walkers.write(server)?;
        for &id in &self.falling {
            // The host may have destroyed it already.
            server.world().find(id).map_or(Ok(()), |tree| server.despawn(tree))?;
        }
        Ok(())
    }

    fn viewpoint(&self, player: usize) -> Viewpoint {
        self.walkers.viewpoint(player)
    }

    fn mover_position(&self, id: ActorId) -> Option<[f32; 3]> {
        self.walkers.mover_position(id)
    }

    fn check(&self, player: usize, client: &Client) -> std::result::Result<(), Mismatch> {
        let (mut audit, eye) = (Audit::new(client), self.viewpoint(player).eye);
        self.walkers.audit(player, &mut audit)?;
        for plot in self.plots.iter().filter(|plot| is_within(RADIUS, eye, plot.tree.position)) {
            match plot.is_felled {
                true => audit.expect_gone(plot.id)?,
                false => audit.expect(plot.id, &plot.tree, |a, b| {
                    is_same_place(a.position, b.position) && is_same_yaw(a.yaw, b.yaw) && a.health == b.health
                })?,
            }
        }
        let Some(map) = &self.map else { return audit.expect_no_other(client.actors().map(|actor| actor.id())) };
        // Far away, a client may not have heard that a tree fell. It must have all that stand.
        let heard_of = self.plots.iter().filter(|plot| plot.is_felled && !client.contains(plot.id)).count();
        let spawned = || client.actors_of::<Walker>().chain(client.actors_of::<Prop>()).map(|actor| actor.id());
        audit.expect_no_other(spawned())?;
        let (held, expected) = (client.len(), spawned().count() + map.len() - heard_of);
        if held == expected { Ok(()) } else { Err(Mismatch::Count { held, expected }) }
    }
}

fn scatter(scene: Scene, seed: u64) -> Vec<Plot> {
    let mut random = Rng::with_seed(seed);
    let plot = |index| {
        let tree = plant(&mut random, 0.0, scene.walkers.side);
        Plot { cell: cell_of(tree.position), id: tree_id(scene, index), tree, is_felled: false }
    };
    let mut plots: Vec<Plot> = (0..scene.trees).map(plot).collect();
    plots.sort_unstable_by_key(|plot| (plot.cell, plot.id));
    plots
}

fn plant(random: &mut Rng, west: f32, side: f32) -> Tree {
    Tree { position: [west + random.f32() * side, random.f32() * side, 0.0], yaw: random.f32() * TAU, health: 100 }
}

/// The trees' ids follow the walkers'.
fn tree_id(scene: Scene, index: usize) -> ActorId {
    ActorId((scene.walkers.actors + 1 + index) as u64)
}

fn cell_of([x, y, _]: [f32; 3]) -> [i32; 2] {
    [(y / REACH) as i32, (x / REACH) as i32]
}
