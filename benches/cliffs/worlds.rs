//! Small changes to a large world, which should cost only the connections that they concern.

use repgraph::{Actor, GroupId, Replicate, Result, Schema, SchemaBuilder, Server, ServerConfig};
use repgraph_sim::scenes::drift::{self, Prop, RADIUS, Scene, Walker, World};

use crate::Ratio;
use crate::stage::{Stage, Times, alternate_servers};

#[derive(Replicate)]
struct Item {
    charge: u8,
}

#[derive(Replicate)]
struct Unused {
    charge: u8,
}

#[derive(Replicate)]
#[net(cull_distance = RADIUS, dormancy = all, routing = static)]
pub(crate) struct Sleeper {
    #[net(position, precision = 0.01)]
    pub(crate) position: [f32; 3],
}

/// A drift world on a stage. Player `i` is walker `i`.
pub(crate) struct Walk {
    pub(crate) stage: Stage,
    pub(crate) world: World,
    pub(crate) walkers: Vec<Actor>,
}

pub(crate) fn spawn_walker(server: &mut Server, drift::Actor { position, yaw, health }: drift::Actor) -> Result<Actor> {
    server.spawn(Walker { position, yaw, health })
}

impl Walk {
    /// No player has a pawn yet.
    pub(crate) fn new(scene: Scene, schema: SchemaBuilder, configure: impl FnOnce(&mut ServerConfig)) -> Result<Self> {
        let schema = schema.class::<Walker>().class::<Prop>().build()?;
        let (mut stage, world) = (Stage::new(schema, scene.connections, configure)?, World::new(scene, 1));
        let walkers = world.actors[..scene.movers].iter().map(|&it| stage.act(|server| spawn_walker(server, it)));
        let walkers = walkers.collect::<Result<_>>()?;
        for &drift::Actor { position, yaw, health } in &world.actors[scene.movers..] {
            stage.act(|server| server.spawn(Prop { position, yaw, health }))?;
        }
        Ok(Self { stage, world, walkers })
    }

    pub(crate) fn seated(mut self) -> Result<Self> {
        for (connection, &pawn) in self.stage.connections().into_iter().zip(&self.walkers) {
            self.stage.act(|server| server.possess(connection, pawn))?;
        }
        self.stage.settle().map(|()| self)
    }

    /// Moves the walkers a step, and then plays.
    pub(crate) fn frame(&mut self, play: impl FnOnce(&mut Server) -> Result<()>) -> Result<Times> {
        self.world.step();
        let walkers = || self.walkers.iter().copied().zip(&self.world.actors);
        self.stage.frame(|server| {
            server.set_positions(walkers().map(|(actor, it)| (actor, it.position)))?;
            server.set_many(Walker::YAW, walkers().map(|(actor, it)| (actor, it.yaw)))?;
            play(server)
        })
    }
}

/// Walkers with three items attached to each, and a parent and a child 100 km from them all.
fn carriers() -> Result<(Walk, [Actor; 2])> {
    let scene = Scene { connections: 1_000, actors: 5_000, movers: 5_000, side: 3_600.0 };
    let mut walk = Walk::new(scene, Schema::builder().class::<Item>().class::<Unused>(), |_| ())?;
    let far = walk.stage.act(|server| -> Result<_> {
        for &walker in walk.walkers.iter().flat_map(|walker| [walker; 3]) {
            let item = server.spawn(Item { charge: 0 })?;
            server.attach(item, walker)?;
        }
        let mut far = || server.spawn(Walker { position: [1e5; 3], yaw: 0.0, health: 0 });
        Ok([far()?, far()?])
    })?;
    Ok((walk.seated()?, far))
}

pub(crate) fn families() -> Result<Vec<Ratio>> {
    let (mut walk, [parent, child]) = carriers()?;
    let flip = |server: &mut Server, side| match server.world().parent(child) {
        _ if side == 1 => Ok(()),
        Some(_) => server.detach(child),
        None => server.attach(child, parent),
    };
    let walking = alternate_servers(|side| walk.frame(|server| flip(server, side)))?;
    let still = alternate_servers(|side| walk.stage.frame(|server| flip(server, side)))?;
    let mut walks = [carriers()?.0, carriers()?.0];
    walks[0].stage.act(|server| server.set_filter::<Unused>(|_, _| true))?;
    let filtered = alternate_servers(|side| walks[side].frame(|_| Ok(())))?;
    Ok(vec![
        Ratio::of_times("An attachment far from everyone, among walkers", walking, 1.1),
        Ratio::of_times("The same in a still world", still, 1.1),
        Ratio::of_times("A filter on a class that has no actors", filtered, 1.1),
    ])
}

pub(crate) fn groups() -> Result<Vec<Ratio>> {
    let subscribed = |groups: u64| {
        let mut stage = Stage::new(Schema::builder().class::<Sleeper>().build()?, 1, |config| config.budget = None)?;
        let connection = stage.connections()[0];
        let members = stage.act(|server| {
            let join = |group| {
                let member = server.spawn(Sleeper { position: [1e5; 3] })?;
                server.add_to_group(member, group)?;
                server.subscribe(connection, group).map(|()| member)
            };
            (0..groups).map(GroupId).map(join).collect::<Result<Vec<_>>>()
        })?;
        stage.settle().map(|()| (stage, members[3]))
    };
    let mut stages = [subscribed(10_000)?, subscribed(1_000)?];
    let times = alternate_servers(|side| {
        let (stage, member) = &mut stages[side];
        let emptied = stage.frame(|server| server.remove_from_group(*member, GroupId(3)))?;
        let filled = stage.frame(|server| server.add_to_group(*member, GroupId(3)))?;
        Ok(Times { server: emptied.server + filled.server, ..filled })
    })?;
    Ok(vec![Ratio::of_times("An early one of 10,000 groups empties and fills, against 1,000", times, 15.0)])
}

pub(crate) fn town() -> Result<Vec<Ratio>> {
    let scene = Scene { connections: 200, actors: 200, movers: 200, side: 100.0 };
    let mut walk = Walk::new(scene, Schema::builder().class::<Sleeper>(), |_| ())?;
    let mut spots = World::new(Scene { actors: 3_000, ..scene }, 2).actors.into_iter();
    let mut drop_one = |server: &mut Server| {
        server.spawn(Sleeper { position: spots.next().expect("there are enough spots").position }).map(drop)
    };
    walk.stage.act(|server| (0..2_000).try_for_each(|_| drop_one(server)))?;
    let mut walk = walk.seated()?;
    let times = alternate_servers(|side| walk.frame(|server| if side == 0 { drop_one(server) } else { Ok(()) }))?;
    Ok(vec![Ratio::of_times("One sleeper a tick is dropped among 2,000 that 200 players see", times, 1.2)])
}
