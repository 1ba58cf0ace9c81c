//! A played `medium`, with other classes for its characters and other ways to write them.

use repgraph::{Actor, ActorRef, Quat, Replicate, Result, Schema, SchemaBuilder, Server};
use repgraph_sim::scenes::drift::{Prop, RADIUS, Scene, World};
use repgraph_sim::scenes::play::{Character, Input, Mover, Pose};

use crate::Ratio;
use crate::stage::{MAX_LAG, Stage, Times, alternate_servers};

/// Each of the extras changes on one character in this many, in each tick.
const SELDOM: usize = 1000;

type Write = fn(&mut Server, &[(Actor, Character)]) -> Result<()>;

/// How a game declares, spawns and writes its characters.
#[derive(Clone, Copy)]
struct Style {
    declare: fn(SchemaBuilder) -> SchemaBuilder,
    spawn: fn(&mut Server, usize, Character) -> Result<Actor>,
    write: Write,
    on_input: fn(&mut Server, Actor, u16) -> Result<()>,
}

const BULK: Style = Style {
    declare: |schema| schema.class::<Character>(),
    spawn: |server, _, character| server.spawn(character),
    write: |server, all| Character::write(server, all.iter().map(|(actor, character)| (*actor, character))),
    on_input: |server, actor, number| server.set(actor, Character::LAST_INPUT, number),
};

struct Match {
    stage: Stage,
    world: World,
    characters: Vec<(Actor, Character)>,
    write: Write,
}

impl Match {
    fn new(style: Style) -> Result<Self> {
        let world = World::new(Scene::named("medium").expect("it is a scene"), 1);
        let schema = (style.declare)(Schema::builder()).class::<Prop>().call::<Input>().build()?;
        let lags = (0..world.scene.connections).map(|index| index % (MAX_LAG + 1));
        let (mut stage, mut characters) = (Stage::with_lags(schema, lags, |_| ())?, Vec::new());
        for (index, it) in world.actors.iter().enumerate() {
            if index < world.scene.movers {
                let character = Character::new(index, Pose::walking(it), it.health);
                characters.push((stage.act(|server| (style.spawn)(server, index, character))?, character));
            } else {
                stage.act(|server| server.spawn(Prop { position: it.position, yaw: it.yaw, health: it.health }))?;
            }
        }
        for (index, connection) in stage.connections().into_iter().enumerate() {
            let pawn = characters[index].0;
            stage.act(|server| server.possess(connection, pawn))?;
            stage.peers[index].pawn = Some(stage.server().id(pawn)?);
        }
        stage.on_input = style.on_input;
        let mut played = Self { stage, world, characters, write: style.write };
        (0..40).try_for_each(|_| played.frame().map(drop))?;
        Ok(played)
    }

    fn frame(&mut self) -> Result<Times> {
        self.world.step();
        for ((_, character), it) in self.characters.iter_mut().zip(&self.world.actors) {
            character.step(Pose::walking(it), character.health);
        }
        self.stage.frame(|server| (self.write)(server, &self.characters))
    }
}

#[derive(Replicate)]
#[net(cull_distance = RADIUS, linger = 0, routing = moving)]
struct Hero {
    name: String,
    bag: Vec<u16>,
    stance: Quat,
    target: ActorRef,
    #[net(component)]
    character: Character,
}

fn write_heroes(server: &mut Server, all: &[(Actor, Character)]) -> Result<()> {
    let tick = server.world().tick().0 as usize;
    for &(actor, _) in all.iter().skip(tick * 7 % SELDOM).step_by(SELDOM) {
        server.set(actor, Hero::NAME, format!("Player {tick}"))?;
        server.update(actor, Hero::BAG, |bag| bag[tick % 8] = tick as u16)?;
        server.set(actor, Hero::STANCE, Quat::from_rotation_z(tick as f32))?;
        server.set(actor, Hero::TARGET, server.id(all[tick % all.len()].0)?.into())?;
    }
    (BULK.write)(server, all)
}

const HEROES: Style = Style {
    declare: |schema| schema.class::<Hero>(),
    spawn: |server, index, character| {
        let (name, bag) = (format!("Player {index}"), (0..8).collect());
        server.spawn(Hero { name, bag, stance: Quat::IDENTITY, target: ActorRef::NONE, character })
    },
    write: write_heroes,
    ..BULK
};

#[derive(Replicate)]
struct Body {
    #[net(position, precision = 0.01)]
    position: [f32; 3],
    #[net(precision = 0.01)]
    velocity: [f32; 3],
}

#[derive(Replicate)]
struct Aim {
    #[net(angle, bits = 8)]
    yaw: f32,
    #[net(angle, bits = 12)]
    pitch: f32,
}

#[derive(Replicate, Default)]
struct Status {
    health: u8,
    phase: u8,
    stance: u8,
    #[net(condition = owner_only)]
    last_input: u16,
}

#[derive(Replicate)]
#[net(cull_distance = RADIUS, linger = 0, routing = moving)]
struct Assembled {
    #[net(component)]
    body: Body,
    #[net(component)]
    aim: Aim,
    #[net(component)]
    status: Status,
}

const COMPONENTS: Style = Style {
    declare: |schema| schema.class::<Assembled>(),
    spawn: |server, _, Character { position, velocity, yaw, pitch, .. }| {
        server.spawn(Assembled {
            body: Body { position, velocity },
            aim: Aim { yaw, pitch },
            status: Status::default(),
        })
    },
    write: |server, all| {
        server.set_positions(all.iter().map(|(actor, it)| (*actor, it.position)))?;
        server.set_many(Aim::YAW, all.iter().map(|(actor, it)| (*actor, it.yaw)))?;
        server.set_many(Body::VELOCITY, all.iter().map(|(actor, it)| (*actor, it.velocity)))?;
        server.set_many(Aim::PITCH, all.iter().map(|(actor, it)| (*actor, it.pitch)))?;
        server.set_many(Status::PHASE, all.iter().map(|(actor, it)| (*actor, it.phase)))
    },
    on_input: |server, actor, number| server.set(actor, Status::LAST_INPUT, number),
};

macro_rules! kin {
    ($($class:ident)*) => {{
        $(
            #[derive(Replicate)]
            #[net(cull_distance = RADIUS, linger = 0, routing = moving)]
            struct $class {
                #[net(component)]
                character: Character,
            }
        )*
        const SPAWNS: &[fn(&mut Server, Character) -> Result<Actor>] =
            &[$(|server, character| server.spawn($class { character })),*];
        Style {
            declare: |schema| schema$(.class::<$class>())*,
            spawn: |server, index, character| SPAWNS[index % SPAWNS.len()](server, character),
            ..BULK
        }
    }};
}

/// Dealt out in turn, so that no two neighbours in a bulk write have one class.
const TWENTY_CLASSES: Style = kin!(A B C D E F G H I J K L M N O P Q R S T);

macro_rules! wide {
    ($($field:ident)*) => {{
        #[derive(Replicate)]
        #[net(cull_distance = RADIUS, linger = 0, routing = moving)]
        #[allow(dead_code, reason = "the properties only have to be there")]
        struct Wide {
            $($field: u16,)*
            #[net(component)]
            character: Character,
        }
        Style {
            declare: |schema| schema.class::<Wide>(),
            spawn: |server, _, character| server.spawn(Wide { $($field: 1,)* character }),
            ..BULK
        }
    }};
}

const FORTY_PROPERTIES: Style = wide!(a b c d e f g h i j k l m n o p q r s t u v w x y z aa bb cc dd ee ff);

pub(crate) fn classes() -> Result<Vec<Ratio>> {
    let styles = [BULK, HEROES, COMPONENTS, TWENTY_CLASSES, FORTY_PROPERTIES];
    let mut matches = styles.into_iter().map(Match::new).collect::<Result<Vec<_>>>()?;
    let [plain, heroes, components, twenty, forty] = alternate_servers(|side| matches[side].frame())?;
    Ok(vec![
        Ratio::of_times("A name, a list, a Quat and a reference that seldom change", [heroes, plain], 1.15),
        Ratio::of_times("The character in three components", [components, plain], 1.15),
        Ratio::of_times("Twenty classes, mixed", [twenty, plain], 1.25),
        Ratio::of_times("Forty properties, of which five change", [forty, plain], 1.25),
    ])
}

pub(crate) fn writes() -> Result<Vec<Ratio>> {
    let one_by_one: Write = |server, all| {
        all.iter().try_for_each(|&(actor, it)| {
            server.set(actor, Character::POSITION, it.position)?;
            server.set(actor, Character::YAW, it.yaw)?;
            server.set(actor, Character::VELOCITY, it.velocity)?;
            server.set(actor, Character::PITCH, it.pitch)?;
            server.set(actor, Character::PHASE, it.phase)
        })
    };
    let whole: Write = |server, all| all.iter().try_for_each(|&(actor, it)| server.write(actor, it));
    let mut played = Match::new(BULK)?;
    let [bulk, one_by_one, whole] = alternate_servers(|side| {
        played.write = [BULK.write, one_by_one, whole][side];
        played.frame()
    })?;
    Ok(vec![
        Ratio::of_times("One `set` for each value, against the bulk calls", [one_by_one, bulk], 1.25),
        Ratio::of_times("One `write` for each actor, against the bulk calls", [whole, bulk], 1.25),
    ])
}
